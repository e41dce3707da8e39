"""Hide the minimums and maximums of a Parquet file that would mislead DuckDB, which skips rows and folds on them.

Those of floats leave NaN out. Old writers ordered bytes and unsigned integers as if they were signed.
"""

from collections.abc import Sequence

from ..engines.base import Engine
from ..relation import Relation
from ..sql import Node, column
from ..types import Column, ColumnType, Kind
from .parts import Part
from .stacking import path_list

_SIGNED_KINDS = {Kind.BOOLEAN, Kind.INTEGER, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP, Kind.TIME}


def without_false_bounds(rows: Relation, parts: Sequence[Part]) -> Relation:
    hidden = {one.name for one in rows.columns if any(of.kind is Kind.FLOAT for of in _leaves(one.type))}
    unsigned = {one.name for one in rows.columns if any(map(_is_unsigned, _leaves(one.type)))}
    if unsigned and _has_old_bounds(rows.engine, parts):
        hidden |= unsigned

    def value(one: Column) -> Node:
        # No statistics pass through TRY. DuckDB's own `can_have_nan` would make every MAX a NaN.
        return rows.engine.native("TRY({v})", v=column(one.name)) if one.name in hidden else column(one.name)

    return rows.derive([(one, value(one)) for one in rows.columns]) if hidden else rows


def _leaves(of: ColumnType) -> list[ColumnType]:
    return [leaf for _, inner in of.fields for leaf in _leaves(inner)] or [of]


def _is_unsigned(of: ColumnType) -> bool:
    return of.kind not in _SIGNED_KINDS or of.native.startswith("U")


def _has_old_bounds(engine: Engine, parts: Sequence[Part]) -> bool:
    """The format replaced `min` and `max` with `min_value` and `max_value` for this reason."""
    query = engine.native(
        "SELECT 1 FROM parquet_metadata({paths}) WHERE stats_min IS NOT NULL AND stats_min_value IS NULL LIMIT 1",
        paths=path_list(engine, parts),
    )
    with engine.translating():
        return bool(engine.connection.execute(engine.render(query)).fetchall())
