"""Hide the minimums and maximums of a Parquet file that would mislead DuckDB, which skips rows and folds on them.

Those of floats leave NaN out. Old writers ordered bytes and unsigned integers as if they were signed.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import name
from ...probe.types import ColumnType, Kind
from ..source_file import SourceFile
from .metadata import query_footers

_SIGNED_KINDS = {Kind.BOOLEAN, Kind.INTEGER, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP, Kind.TIME}
_LAST_COLUMN_ORDER = b"\x1c\0\0\0"  # in Thrift, with the end of the footer


def without_false_bounds(rows: Relation, files: Sequence[SourceFile]) -> Relation:
    engine = rows.engine
    hidden = {one.name for one in rows.columns if any(of.kind is Kind.FLOAT for of in _leaves(one.type))}
    unsigned = {one.name for one in rows.columns if any(map(_is_unsigned, _leaves(one.type)))}
    if unsigned and _has_old_bounds(engine, files):
        hidden |= unsigned
    if not hidden:
        return rows
    # No statistics pass through TRY. DuckDB's own `can_have_nan` would make every MAX a NaN.
    values = [
        engine.native("TRY({v}) AS {v}" if one.name in hidden else "{v}", v=name(one.name)) for one in rows.columns
    ]
    query = engine.native("SELECT {values} FROM {rows}", values=values, rows=rows.aliased())
    return replace(rows, source=exp.Subquery(this=query))


def _leaves(of: ColumnType) -> list[ColumnType]:
    return [leaf for _, inner in of.fields for leaf in _leaves(inner)] or [of]


def _is_unsigned(of: ColumnType) -> bool:
    return of.kind not in _SIGNED_KINDS or of.native.startswith("U")


def _has_old_bounds(engine: Engine, files: Sequence[SourceFile]) -> bool:
    """The format replaced `min` and `max` with `min_value` and `max_value` for this reason."""
    old = [file for file in files if not _states_orders(file)]
    query = "SELECT 1 FROM parquet_metadata({paths}) WHERE stats_min IS NOT NULL AND stats_min_value IS NULL LIMIT 1"
    return bool(old and query_footers(engine, old, query))


def _states_orders(file: SourceFile) -> bool:
    """Newer writers end the footer with each column's order. To parse each footer again would be slow."""
    with file.path.open("rb") as stream:
        stream.seek(-12, os.SEEK_END)
        return stream.read(4) == _LAST_COLUMN_ORDER
