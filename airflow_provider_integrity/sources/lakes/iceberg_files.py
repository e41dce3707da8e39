"""The rows of an Iceberg table's data files, less the deleted ones, in the columns and types of its schema.

pyiceberg's own reader holds whole files in memory, cuts nanoseconds off, and turns a NULL list of structs into an empty
one. So the files that it names are read here, by the rules of column projection in Iceberg's specification.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any
from uuid import UUID

import numpy
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, FileFormat
from pyiceberg.table import FileScanTask
from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.puffin import PuffinFile
from pyiceberg.transforms import IdentityTransform
from pyiceberg.types import GeographyType, GeometryType, ListType, MapType, NestedField, StructType

from .snapshot import unsupported

_BATCH_ROWS = 2**15
_BUFFER_BYTES = 2**20
_DELETE_FILES_KEPT = 64

Mapped = Sequence[Any] | None
"""A level of the table's name mapping, which gives ids to the fields of files that were written without."""


def _members(of: Any) -> Sequence[NestedField]:
    if isinstance(of, ListType):
        return [of.element_field]
    if isinstance(of, MapType):
        return [of.key_field, of.value_field]
    return of.fields if isinstance(of, StructType) else ()


def inexact_type(of: Any) -> str | None:
    """The name of a type in it that would arrive as bare bytes."""
    if isinstance(of, GeometryType | GeographyType):
        return str(of)
    return next(filter(None, (inexact_type(field.field_type) for field in _members(of))), None)


def arrow_type(of: Any) -> Any:
    """With every field nullable, as those below a NULL struct are."""
    inner = [arrow_type(field.field_type) for field in _members(of)]
    if isinstance(of, StructType):
        return pa.struct(zip((field.name for field in of.fields), inner, strict=True))
    if inner:
        return pa.large_list(*inner) if isinstance(of, ListType) else pa.map_(*inner)
    return pa.large_binary() if inexact_type(of) else schema_to_pyarrow(of, include_field_ids=False)


class DataFiles:
    def __init__(self, metadata: TableMetadata, io: FileIO, label: str, names: Sequence[str]) -> None:
        by_name = {field.name: field for field in metadata.schema().fields}
        self._wanted = [by_name[name] for name in names]
        self._specs, self._io, self._label = metadata.specs(), io, label
        self._mapped: Mapped = mapping.root if (mapping := metadata.name_mapping()) else None
        self._positions = lru_cache(_DELETE_FILES_KEPT)(self._read_positions)

    def read(self, task: FileScanTask) -> Iterator[Any]:
        file = task.file
        if file.file_format != FileFormat.PARQUET:
            raise unsupported(self._label, f"data files in {file.file_format.name}")
        partition = {
            field.source_id: file.partition[index]
            for index, field in enumerate(self._specs[file.spec_id].fields)
            if isinstance(field.transform, IdentityTransform)
        }
        projection = _Projection(partition, self._label)
        with self._io.new_input(file.file_path).open() as stream:
            parquet = ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us")
            kept = self._kept(task, parquet.metadata.num_rows)
            stored = projection.by_id(parquet.schema_arrow, self._mapped)
            names = [stored[field.field_id][0] for field in self._wanted if field.field_id in stored]
            start = 0
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=names):
                by_name = dict(zip(batch.schema.names, batch.columns, strict=True))
                arrays = projection.fields(self._wanted, stored, by_name, len(batch))
                rows = pa.record_batch(arrays, [field.name for field in self._wanted])
                yield rows if kept is None else rows.filter(kept[start : start + len(batch)])
                start += len(batch)

    def is_whole(self, task: FileScanTask) -> bool:
        """Whether the file has no deleted row, and holds each column under its present name."""
        if task.delete_files or task.file.file_format != FileFormat.PARQUET:
            return False
        with self._io.new_input(task.file.file_path).open() as stream:
            stored = _Projection({}, self._label).by_id(ParquetFile(stream).schema_arrow, self._mapped)
        names = {field_id: name for field_id, (name, _) in stored.items()}
        return all(field.field_type.is_primitive and names.get(field.field_id) == field.name for field in self._wanted)

    def _kept(self, task: FileScanTask, rows: int) -> Any:
        if not task.delete_files:
            return None
        kept = numpy.ones(rows, bool)
        for deletes in task.delete_files:
            kept[self._positions(deletes).get(task.file.file_path, [])] = False
        return kept

    def _read_positions(self, deletes: DataFile) -> dict[str, Any]:
        """The deleted rows' numbers, for each data file."""
        if deletes.file_format not in (FileFormat.PARQUET, FileFormat.PUFFIN):
            raise unsupported(self._label, f"delete files in {deletes.file_format.name}")
        with self._io.new_input(deletes.file_path).open() as stream:
            if deletes.file_format == FileFormat.PUFFIN:
                vectors = deletion_vectors_from_puffin_file(PuffinFile(stream.read()))
                return {one.referenced_data_file: one.to_vector().cast(pa.int64()).to_numpy() for one in vectors}
            rows = ParquetFile(stream, read_dictionary=["file_path"]).read(["file_path", "pos"])
        grouped = rows.unify_dictionaries().group_by("file_path").aggregate([("pos", "list")])
        return {path.as_py(): one.values.to_numpy() for path, one in zip(*grouped.columns, strict=True)}


class _Projection:
    """Columns are found by their ids, so that one that was renamed is found, and one that was added again is not."""

    def __init__(self, partition: Mapping[int, Any], label: str) -> None:
        self._partition, self._label = partition, label

    def by_id(self, stored: Any, mapped: Mapped) -> dict[int, tuple[str, Mapped]]:
        found = {}
        for field in stored:
            mapped_id, inner = _entry(mapped, field.name)
            own = (field.metadata or {}).get(b"PARQUET:field_id")
            if own is None and mapped is None:
                raise unsupported(self._label, "a data file with no field ids and no name mapping")
            if (field_id := int(own) if own else mapped_id) is not None:
                found[field_id] = field.name, inner
        return found

    def fields(
        self, wanted: Sequence[NestedField], stored: dict[int, tuple[str, Mapped]], arrays: Mapping[str, Any], rows: int
    ) -> list[Any]:
        return [
            self._converted(arrays[found[0]], field.field_type, found[1])
            if (found := stored.get(field.field_id))
            else self._constant(field, rows)
            for field in wanted
        ]

    def _constant(self, field: NestedField, rows: int) -> Any:
        value, of = self._partition.get(field.field_id, field.initial_default), arrow_type(field.field_type)
        if value is None:
            if field.required:
                raise unsupported(self._label, f"a data file without the required column {field.name!r}")
            return pa.nulls(rows, of)
        value = value.bytes if isinstance(value, UUID) else value
        return pa.repeat(pa.scalar(value, getattr(of, "storage_type", of)), rows).cast(of)

    def _converted(self, array: Any, of: Any, mapped: Mapped) -> Any:
        target = arrow_type(of)
        if isinstance(of, StructType):
            children = {field.name: child for field, child in zip(array.type, array.flatten(), strict=True)}
            arrays = self.fields(of.fields, self.by_id(array.type, mapped), children, len(array))
            return pa.StructArray.from_arrays(arrays, fields=list(target), mask=pc.is_null(array))
        if isinstance(of, ListType):
            array = array.cast(pa.large_list(array.type.value_field))
            values = self._member(array.values, of.element_field, mapped)
        elif isinstance(of, MapType):
            pairs = zip(array.values.flatten(), _members(of), strict=True)
            members = [self._member(part, field, mapped) for part, field in pairs]
            values = pa.StructArray.from_arrays(members, fields=[target.key_field, target.item_field])
        else:
            return array.cast(target)  # which fails sooner than change a value
        return pa.Array.from_buffers(target, len(array), array.buffers()[:2], offset=array.offset, children=[values])

    def _member(self, values: Any, field: NestedField, mapped: Mapped) -> Any:
        return self._converted(values, field.field_type, _entry(mapped, field.name)[1])


def _entry(mapped: Mapped, name: str) -> tuple[int | None, Mapped]:
    return next(((one.field_id, one.fields) for one in mapped or () if name in one.names), (None, None))
