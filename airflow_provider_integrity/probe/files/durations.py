"""Parquet has no durations: Arrow's writers store bare integers, and note the unit in a schema of their own."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..engines.base import Engine
from ..types import ColumnType, Kind
from .parts import Part
from .stacking import path_list

Place = tuple[str | int, ...]
"""A column's name, and then at each level the number of a field."""
Units = tuple[tuple[Place, str], ...]
"""Each duration's place, with s, ms, us or ns."""

_DURATION_TAG = 18  # in Arrow's Schema.fbs


def duration_units(engine: Engine, parts: Sequence[Part]) -> dict[str, Units]:
    """By the file's path."""
    query = engine.native(
        "SELECT value, list(file_name) FROM parquet_kv_metadata({paths}) WHERE key = 'ARROW:schema' GROUP BY value",
        paths=path_list(engine, parts),
    )
    with engine.translating():
        schemas = engine.connection.execute(engine.render(query)).fetchall()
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
