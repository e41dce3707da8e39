"""What a Parquet footer notes beside the schema, and DuckDB drops: durations' units, pandas' notes, geometry."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node
from ...probe.types import ColumnType, Kind
from ..source_file import SourceFile
from ..union_by_name import path_list

Place = tuple[str | int, ...]
"""A column's name, and then at each level the number of a field."""
Units = tuple[tuple[Place, str], ...]
"""Each duration's place, with s, ms, us or ns."""
_DURATION_TAG = 18  # in Arrow's Schema.fbs
_NAMED_RANGE = re.compile(rb'"kind": "range", "name": (?!null)')


def query_footers(engine: Engine, files: Sequence[SourceFile], template: str) -> list[Any]:
    query = engine.native(template, paths=path_list(engine, files))
    with engine.translating():
        return list(engine.connection.execute(engine.render(query)).fetchall())


def duration_units(engine: Engine, files: Sequence[SourceFile]) -> dict[str, Units]:
    """By the file's path."""
    query = "SELECT value, list(file_name) FROM parquet_kv_metadata({paths}) WHERE key = 'ARROW:schema' GROUP BY value"
    schemas = query_footers(engine, files, query)
    return {path: units for schema, paths in schemas if (units := _units(schema)) for path in paths}


def with_units(of: ColumnType, place: Place, units: dict[Place, str]) -> ColumnType:
    fields = tuple((name, with_units(inner, (*place, at), units)) for at, (name, inner) in enumerate(of.fields))
    return replace(of, fields=fields, unit=units.get(place) if of.kind is Kind.INTEGER else None)


def _units(encoded: bytes) -> Units:
    with suppress(ValueError, OSError, NotImplementedError):  # DuckDB reads the rows without this schema
        schema = b64decode(encoded)
        if _DURATION_TAG in schema:  # importing pyarrow would be a third of a small run
            import pyarrow

            fields = pyarrow.ipc.read_schema(pyarrow.py_buffer(schema))
            return tuple(found for field in fields for found in _durations(field.type, (field.name,)))
    return ()


def _durations(of: Any, place: Place) -> Iterator[tuple[Place, str]]:
    from pyarrow import types

    of = getattr(of, "storage_type", of)
    if types.is_dictionary(of):
        yield from _durations(of.value_type, place)
    elif types.is_duration(of):
        yield place, of.unit
    else:
        holder = of.field(0).type if types.is_map(of) else of
        for at in range(holder.num_fields):
            yield from _durations(holder.field(at).type, (*place, at))


class RangeIndex(NamedTuple):
    name: str
    start: int
    step: int


def range_indexes(engine: Engine, files: Sequence[SourceFile]) -> dict[str, RangeIndex]:
    """Those that have a name, by the file's path."""
    if not (files := [file for file in files if _NAMED_RANGE.search(_footer(file))]):
        return {}
    query = (
        "SELECT file_name, value, num_rows FROM parquet_kv_metadata({paths})"
        " JOIN parquet_file_metadata({paths}) USING (file_name) WHERE key = 'pandas'"
    )
    return {path: index for path, note, rows in query_footers(engine, files, query) if (index := _index(note, rows))}


def periods(engine: Engine, files: Sequence[SourceFile]) -> dict[str, list[str]]:
    files = [file for file in files if b'"period[' in _footer(file)]
    query = "SELECT DISTINCT value FROM parquet_kv_metadata({paths}) WHERE key = 'pandas'"
    return noted_periods(note for (note,) in query_footers(engine, files, query)) if files else {}


def noted_periods(notes: Iterable[bytes]) -> dict[str, list[str]]:
    """For each column that pandas noted as periods, their types, such as period[Q-MAR]."""
    found: dict[str, set[str]] = {}
    for note in notes:
        with suppress(ValueError, LookupError, TypeError):
            for column in json.loads(note)["columns"]:
                if str(column["numpy_type"]).startswith("period["):
                    found.setdefault(column["field_name"], set()).add(column["numpy_type"])
    return {name: sorted(types) for name, types in found.items()}


def _footer(file: SourceFile) -> bytes:
    """To search its bytes is far quicker than to have it parsed again."""
    with file.path.open("rb") as stream:
        end = stream.seek(-8, os.SEEK_END)
        stream.seek(max(end - int.from_bytes(stream.read(4), "little"), 0))
        return stream.read()


def _index(note: bytes, rows: int) -> RangeIndex | None:
    """Like pandas, pass over a note that was written for other rows."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        [index] = json.loads(note)["index_columns"]
        values = range(index["start"], index["stop"], index["step"])
        if index["name"] is not None and len(values) == rows:
            return RangeIndex(str(index["name"]), values.start, values.step)
    return None


@dataclass(frozen=True, kw_only=True)
class GeometryFiles(Relation):
    whole: Node
    """The `source` that they were opened with."""
    copy_stored: Callable[[], Relation]

    def as_stored(self) -> Relation:
        """With each geometry as the bytes in the files. Rows that were since filtered or derived stay as they are."""
        return self.copy_stored() if self.source is self.whole else self


def is_geometry(of: ColumnType) -> bool:
    return of.kind is Kind.OTHER and of.native.startswith("GEOMETRY")
