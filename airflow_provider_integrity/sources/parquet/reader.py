"""Parquet files, read in place and with nothing rounded."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain, count, islice
from typing import NamedTuple

import duckdb
from sqlglot import exp

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.relation import Relation, name_key
from ...probe.sql import Node, column, name, number, string
from ...probe.types import TEXT, Column, ColumnType
from ...probe.workspace.column_names import check_fields, check_names
from ..column_types import BIGINT, DATE, FINE_TIMESTAMP
from ..source_file import SourceFile
from ..union_by_name import PATH_COLUMN, partition_names, path_list, stacked, with_partitions
from .joined_files import refuse_joined
from .metadata import GeometryFiles, Place, RangeIndex, Units, duration_units, periods, range_indexes, with_units
from .statistics import without_false_bounds

_ROW_NUMBER = "file_row_number"  # DuckDB's, unless the file has a column of that name
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# Whether a plain INT96 column, or one that nests such timestamps, has any finer than a microsecond.
_FINER = {
    True: "bool_or(nanosecond({v}.time) % 1000 <> 0)",
    False: r"bool_or(regexp_matches(CAST({v} AS VARCHAR), ':\d\d\.\d{{7}}'))",
}


class _Field(NamedTuple):
    name: str
    stored: str | None
    repetition: str | None
    children: int | None
    precision: int | None
    read_as: str | None
    may_be_duration: bool

    @property
    def is_geometry(self) -> bool:
        return (self.read_as or "").startswith("GEOMETRY")


def open_parquet(engine: Engine, files: Sequence[SourceFile], *, geometry_as_bytes: bool = False) -> Relation:
    # DuckDB would cast every file to the first one's types, so only files of one schema share a scan.
    alike: dict[tuple[tuple[_Field, ...], Units, RangeIndex | None], list[SourceFile]] = {}
    schemas = _schemas(engine, files)
    refuse_joined(engine, files)
    units = duration_units(engine, files) if any(field.may_be_duration for field in chain(*schemas)) else {}
    indexes = range_indexes(engine, files)
    for file, schema in zip(files, schemas, strict=True):
        alike.setdefault((schema, units.get(str(file.path), ()), indexes.get(str(file.path))), []).append(file)
    partitions = {key: _partition_type([file.partition.get(key) for file in files]) for key in partition_names(files)}
    groups = [
        _group(engine, schema, dict(units), index, members, partitions, geometry_as_bytes)
        for (schema, units, index), members in alike.items()
    ]
    reading = {
        "format": "parquet",
        "files": len(files),
        "schemas": len(groups) > 1 and len(groups),
        "partitions": list(partitions),
        "range_index": sorted({one for group in groups for one in group.reading.get("range_index", ())}),
        "periods": periods(engine, files),
    }
    rows = replace(stacked(groups), reading={key: value for key, value in reading.items() if value})
    if geometry_as_bytes or not any(field.is_geometry for field in chain(*schemas)):
        return rows
    copy = partial(open_parquet, engine, files, geometry_as_bytes=True)
    return GeometryFiles(
        engine, rows.source, rows.columns, rows.label, rows.reading, whole=rows.source, copy_stored=copy
    )


def open_alike(engine: Engine, files: Sequence[SourceFile], partitions: dict[str, ColumnType]) -> Relation | None:
    """Files of one schema, in DuckDB's own types, with these further columns. None if they are not so plain."""
    schema, *others = set(_schemas(engine, files))
    if others or any(field.stored == "INT96" for field in schema):
        return None
    names = [name_key(field.name) for field in schema]
    if len({*names, *map(name_key, partitions)}) < len(names) + len(partitions):  # DuckDB would rename one
        return None
    rows = _scan(engine, files, "timestamp", bool(partitions), None)
    held = tuple(one for one in rows.columns if one.name != PATH_COLUMN)
    return with_partitions(replace(rows, columns=held), files, partitions)


def _schemas(engine: Engine, files: Sequence[SourceFile]) -> list[tuple[_Field, ...]]:
    engine.session.pause(0)
    query = engine.native(
        "SELECT file_name, name, type, repetition_type, num_children, precision, duckdb_type,"
        " type IS NOT DISTINCT FROM 'INT64' AND converted_type IS NULL AND logical_type IS NULL"
        " FROM parquet_schema({paths}) ORDER BY column_id",
        paths=path_list(engine, files),
    )
    try:
        rows = engine.connection.execute(engine.render(query)).fetchall()
    except duckdb.Error as error:
        if len(files) > 1:
            return [_schemas(engine, [file])[0] for file in files]
        files[0].path.open("rb").close()  # a file that is gone or forbidden is not corrupt
        words = str(error).splitlines()[0].replace(str(files[0].path), files[0].name)
        raise InputError(f"{files[0].name} is cut off, corrupt or no Parquet file.", detail=words) from None
    fields: dict[str, list[_Field]] = {}
    for path, *field in rows:
        fields.setdefault(path, []).append(_Field(*field))
    return [tuple(fields[str(file.path)][1:]) for file in files]


def _group(
    engine: Engine,
    schema: Sequence[_Field],
    units: dict[Place, str],
    index: RangeIndex | None,
    files: Sequence[SourceFile],
    partitions: dict[str, ColumnType],
    geometry_as_bytes: bool,
) -> Relation:
    engine.session.pause(0)
    label = files[0].name
    fields = iter(schema)
    names = [_checked_name(field, fields, field.name, label) for field in fields]
    check_names(names, label)
    taken = {name_key(one) for one in names}
    if index and name_key(index.name) in taken:
        index = None
    is_wide = any(field.read_as == "DOUBLE" and field.stored != "DOUBLE" for field in schema)
    needs_copy = {
        "decimals of more than 38 digits": is_wide,
        "geometry that is compared as bytes": geometry_as_bytes and any(field.is_geometry for field in schema),
        f"an index beside a column named {_ROW_NUMBER}": index and _ROW_NUMBER in taken,
    }
    if reason := next(filter(needs_copy.get, needs_copy), None):
        rows = _copy(engine, files, bool(partitions), reason, index)
    else:
        rows = _scan(engine, files, "timestamp", bool(partitions), index)
        if any(field.stored == "INT96" for field in schema):
            rows = _with_nanoseconds(rows, _scan(engine, files, "struct", bool(partitions), index))
    held = tuple(
        replace(one, type=with_units(one.type, (one.name,), units)) for one in rows.columns if one.name != PATH_COLUMN
    )
    reading = {"range_index": [index.name]} if index else {}
    return with_partitions(replace(rows, columns=held, label=label, reading=reading), files, partitions)


def _scan(
    engine: Engine, files: Sequence[SourceFile], int96_as: str, with_paths: bool, index: RangeIndex | None
) -> Relation:
    values: list[Node] = [exp.Star()]
    if index:
        template = "CAST({start} + CAST({row} AS HUGEINT) * {step} AS BIGINT) AS {name}"
        start, step = number(index.start), number(index.step)
        values.insert(0, engine.native(template, start=start, row=name(_ROW_NUMBER), step=step, name=name(index.name)))
    query = engine.native(
        "SELECT {values}"
        " FROM read_parquet({paths}, hive_partitioning = false, int96_as = {int96_as}, filename = {filename})",
        values=values,
        paths=path_list(engine, files),
        int96_as=string(int96_as),
        filename=string(PATH_COLUMN) if with_paths else exp.false(),
    )
    return without_false_bounds(engine.relation(exp.Subquery(this=query), files[0].name), files)


def _copy(
    engine: Engine, files: Sequence[SourceFile], with_paths: bool, reason: str, index: RangeIndex | None
) -> Relation:
    """Files of one schema with values that DuckDB would change as it reads them, which `reason` names."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from ...probe.workspace.arrow import durations_as_counts, load_batches

    def batches() -> Iterator[pa.RecordBatch]:
        for file in files:
            labels = count(index.start, index.step) if index else None
            with ParquetFile(file.path) as parquet:
                for batch in parquet.iter_batches():
                    batch = batch.cast(schema)
                    if index and labels:
                        batch = batch.add_column(0, index.name, pa.array(islice(labels, len(batch)), pa.int64()))
                    if with_paths:
                        batch = batch.append_column(PATH_COLUMN, pa.repeat(str(file.path), len(batch)))
                    yield batch

    with ParquetFile(files[0].path) as first:
        schema = pa.schema(map(durations_as_counts, first.schema_arrow))
        if any(leaf.physical_type == "INT96" for leaf in first.schema):
            raise InputError(
                f"{files[0].name} has both INT96 timestamps and {reason},"
                " which cannot be read exactly together. Write its timestamps as INT64."
            )
    whole = schema.insert(0, pa.field(index.name, pa.int64())) if index else schema
    return load_batches(engine, whole.append(pa.field(PATH_COLUMN, pa.string())) if with_paths else whole, batches())


def _checked_name(field: _Field, rest: Iterator[_Field], top: str, label: str) -> str:
    """The schema is a tree, listed depth first. The fields below this one are taken from `rest`."""
    check_fields([_checked_name(next(rest), rest, top, label) for _ in range(field.children or 0)], top, label)
    return field.name


def _with_nanoseconds(cut: Relation, whole: Relation) -> Relation:
    """INT96 has both nanoseconds and years past 2262, and no DuckDB timestamp has both."""
    engine = cut.engine
    pairs = list(zip(cut.columns, whole.columns, strict=True))
    stamps = [short for short, long in pairs if short.type != long.type]
    checks = [engine.native(_FINER[not stamp.type.fields], v=column(stamp.name)) for stamp in stamps]
    answers = engine.rows(whole.select(checks))[0]
    too_fine = {stamp.name for stamp, answer in zip(stamps, answers, strict=True) if answer}
    if not too_fine:
        return cut
    if nested := next((stamp for stamp in stamps if stamp.type.fields), None):
        raise InputError(
            f"The column {nested.name!r} of {cut.label} nests INT96 timestamps, and the file has some with nanoseconds,"
            " which cannot be read exactly. Write them as INT64."
        )
    values: list[tuple[Column, Node]] = []
    for short, long in pairs:
        value = column(short.name)
        if short.name in too_fine:
            values.append((Column(short.name, FINE_TIMESTAMP), engine.native("({v}.date || ' ' || {v}.time)", v=value)))
        elif short in stamps:
            values.append((short, engine.native("({v}.date + CAST({v}.time AS TIME))", v=value)))
        else:
            values.append((long, value))
    return whole.derive(values)


def _partition_type(values: Sequence[str | None]) -> ColumnType:
    """Folder names are text, unless all of them are integers or dates exactly as those are printed."""
    texts = {value for value in values if value is not None}
    if texts and all(map(_WHOLE_NUMBER.fullmatch, texts)):
        return BIGINT
    with suppress(ValueError):
        if texts and all(date.fromisoformat(text).isoformat() == text for text in texts):
            return DATE
    return TEXT
