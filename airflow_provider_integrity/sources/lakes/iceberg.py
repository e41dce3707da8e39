"""An Iceberg table at one snapshot. `pyiceberg` reads its metadata, and says which files a scan needs."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from os.path import realpath
from typing import Any

import pyarrow as pa
from pyiceberg import expressions
from pyiceberg.exceptions import ValidationError
from pyiceberg.io import FileIO
from pyiceberg.io.fsspec import FsspecFileIO, FsspecInputFile
from pyiceberg.manifest import DataFileContent, ManifestContent
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import DataScan
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.snapshots import Snapshot as IcebergSnapshot

from ...model.errors import InputError
from ...model.read_options import ReadOptions
from ...storage.files import protocols
from .iceberg_files import DataFiles, arrow_type, inexact_type
from .pruning import Bounds, Junction
from .snapshot import (
    Snapshot,
    WholeFiles,
    before_history,
    iso_time,
    milliseconds,
    reader_faults,
    secrets_in,
    unsupported,
)

_COMPARISONS: dict[str, Any] = {
    "=": expressions.EqualTo, "<": expressions.LessThan, "<=": expressions.LessThanOrEqual,
    ">": expressions.GreaterThan, ">=": expressions.GreaterThanOrEqual,
}  # fmt: skip
_ON_DISK = re.compile("^(file:(//)?)?(?=/)")
_UNKNOWN = re.compile(r"(?i)(?:type not recognized|unsupported field type|unknown format version):? '?\w+'?")


class _OneStore(FsspecFileIO):
    """Reads every file with the side's own login, whatever the table's properties say."""

    def __init__(self, system: Any, label: str) -> None:
        super().__init__({})
        self._system, self._label = system, label

    def new_input(self, location: str) -> Any:
        return FsspecInputFile(self.path(location), self._system)

    def path(self, location: str) -> str:
        scheme, is_url, rest = location.partition("://")
        scheme = {"s3a": "s3", "s3n": "s3", "abfss": "abfs"}.get(scheme, scheme) if is_url else "file"
        if scheme not in protocols(self._system):
            raise InputError(f"{self._label} keeps its files at {location}. Name its metadata file in that store.")
        return str(self._system._strip_protocol(f"{scheme}://{rest}" if is_url else location))


def iceberg_at(system: Any, url: str, read: ReadOptions, label: str) -> Snapshot:
    """From a metadata file on an fsspec file system."""
    io, secrets = _OneStore(system, label), secrets_in(system.storage_options)
    with reader_faults(label, secrets):
        try:
            metadata = FromInputFile.table_metadata(io.new_input(url))
        except (ValidationError, ValueError) as error:
            if unknown := _UNKNOWN.search(str(error)):
                raise unsupported(label, f"what pyiceberg does not know ({unknown[0]})") from None
            raise InputError(
                f"{label} is no Iceberg metadata file. To read it as rows of JSON, set format to jsonl.",
                detail=str(error),
            ) from None
        _refuse_copy(system, io, url, metadata, label)
        return _snapshot(metadata, io, read, label, secrets)


def iceberg_object(table: Any, read: ReadOptions, label: str) -> Snapshot:
    secrets = secrets_in(table.io.properties)
    with reader_faults(label, secrets):
        return _snapshot(table.metadata, table.io, read, label, secrets)


def _refuse_copy(system: Any, io: _OneStore, url: str, metadata: TableMetadata, label: str) -> None:
    """Iceberg's paths are absolute, so a copied folder would match its original whatever became of its own files."""
    home = metadata.properties.get("write.metadata.path", f"{metadata.location.rstrip('/')}/metadata")
    folders = [io.path(home).rstrip("/"), io.path(url).rpartition("/")[0]]
    if len(set(map(realpath, folders) if "file" in protocols(system) else folders)) > 1:
        raise InputError(
            f"{label} describes the table at {metadata.location}, so it was copied or moved, and would read the files"
            " there. Rewrite the copy's paths, or name the metadata file in its own place."
        )


def _snapshot(metadata: TableMetadata, io: FileIO, read: ReadOptions, label: str, secrets: list[str]) -> Snapshot:
    if read.version is not None or read.as_of is not None:
        past = _as_of(metadata, read.as_of, label) if read.as_of else _by_id(metadata, read.version or 0, label)
        schema_id = metadata.current_schema_id if past.schema_id is None else past.schema_id
        metadata = metadata.model_copy(update={"current_snapshot_id": past.snapshot_id, "current_schema_id": schema_id})
    reading: dict[str, Any] = {"format": "iceberg", "version": "none yet"}
    if pinned := metadata.current_snapshot():
        reading |= {"version": pinned.snapshot_id, "committed": iso_time(pinned.timestamp_ms)}
        _refuse_equality_deletes(pinned, io, label)
    fields = metadata.schema().fields
    schema = pa.schema([(field.name, arrow_type(field.field_type)) for field in fields])
    unreadable = {field.name: of for field in fields if (of := inexact_type(field.field_type))}
    scan, whole_files = partial(_scan, metadata, io, label), partial(_whole_files, metadata, io, label)
    return Snapshot(label, reading, schema, scan, whole_files, unreadable, secrets)


def _by_id(metadata: TableMetadata, snapshot_id: int, label: str) -> IcebergSnapshot:
    if found := metadata.snapshot_by_id(snapshot_id):
        return found
    current = f" The current one is {metadata.current_snapshot_id}." if metadata.current_snapshot() else ""
    raise InputError(f"{label} has no snapshot with the id {snapshot_id}, or it has expired.{current}")


def _as_of(metadata: TableMetadata, as_of: datetime, label: str) -> IcebergSnapshot:
    """The one that was then current on the main branch."""
    log = metadata.snapshot_log
    reached = [index for index, entry in enumerate(log) if entry.timestamp_ms <= milliseconds(as_of)]
    if not reached:
        raise before_history(label, as_of, log[0].timestamp_ms if log else None)
    then, *later = (_by_id(metadata, entry.snapshot_id, label) for entry in log[reached[-1] :][:2])
    for following in later:
        has_parent = metadata.snapshot_by_id(following.parent_snapshot_id or -1)
        is_next = following.sequence_number == (then.sequence_number or 0) + 1
        is_exact = log[reached[-1]].timestamp_ms == milliseconds(as_of)
        if not (has_parent or is_next or is_exact or following.timestamp_ms < then.timestamp_ms):
            raise InputError(f"Snapshots of {label} from around {as_of.isoformat()}Z have expired. Give a version.")
    return then


def _refuse_equality_deletes(snapshot: IcebergSnapshot, io: FileIO, label: str) -> None:
    """In the whole table: a filter could hide such a file, by statistics that say nothing of the rows it deletes."""
    for manifest in snapshot.manifests(io):
        entries = manifest.fetch_manifest_entry(io) if manifest.content == ManifestContent.DELETES else ()
        if any(entry.data_file.content == DataFileContent.EQUALITY_DELETES for entry in entries):
            raise unsupported(label, "equality deletes")


def _scan(
    metadata: TableMetadata, io: FileIO, label: str, names: Sequence[str], bounds: Bounds | None
) -> Iterator[Any]:
    files = DataFiles(metadata, io, label, names)
    for task in DataScan(metadata, io, _row_filter(bounds)).plan_files():
        yield from files.read(task)


def _whole_files(
    metadata: TableMetadata, io: FileIO, label: str, names: Sequence[str], bounds: Bounds | None
) -> WholeFiles | None:
    if not _ON_DISK.match(metadata.location):
        return None
    files = DataFiles(metadata, io, label, names)
    tasks = list(DataScan(metadata, io, _row_filter(bounds)).plan_files())
    paths = {_ON_DISK.sub("", task.file.file_path) for task in tasks if _ON_DISK.match(task.file.file_path)}
    return {path: {} for path in paths} if len(paths) == len(tasks) and all(map(files.is_whole, tasks)) else None


def _row_filter(bounds: Bounds | None) -> Any:
    if isinstance(bounds, Junction):
        parts = list(map(_row_filter, bounds.parts))
        return (expressions.And if bounds.word == "AND" else expressions.Or)(*parts) if parts[1:] else parts[0]
    if bounds is None or "." in bounds.column.name:  # the name could be taken for a struct's field
        return expressions.AlwaysTrue()
    return _COMPARISONS[bounds.operator](bounds.column.name, bounds.value)
