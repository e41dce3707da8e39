"""Parquet has no durations: Arrow's writers store bare integers, and note the unit in a schema of their own."""

from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress

from ..engines.base import Engine
from .parts import Part
from .stacking import path_list

Units = tuple[tuple[str, str], ...]
"""Each duration column's name, with s, ms, us or ns."""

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


def _units(encoded: bytes) -> Units:
    with suppress(ValueError, OSError, NotImplementedError):  # DuckDB reads the rows without this schema
        schema = b64decode(encoded)
        if _DURATION_TAG in schema:  # importing pyarrow would be a third of a small run
            import pyarrow

            fields = pyarrow.ipc.read_schema(pyarrow.py_buffer(schema))
            return tuple((field.name, field.type.unit) for field in fields if pyarrow.types.is_duration(field.type))
    return ()
