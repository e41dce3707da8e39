"""Read a Parquet duration as an interval where the other side has one too, and else leave it the integer it is."""

from collections.abc import Iterable
from dataclasses import replace

from ...probe.relation import Relation
from ...probe.sql import Node, all_of, number, sql
from ...probe.types import Column, ColumnType, Kind
from .columns import SOURCE, TARGET, Names, Relations
from .nested_values import Trail, changed, facing_trails, holds_throughout

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_INTERVAL = ColumnType(Kind.INTERVAL, "INTERVAL")
_MICROSECONDS = ColumnType(Kind.DECIMAL, "DECIMAL(38,3)", 38, 3)


def with_durations(relations: Relations, used: Iterable[Names]) -> Relations:
    used = list(used)
    wanted = facing_trails(relations, used, _meets_another_unit)
    for names in used:
        for side in SOURCE, TARGET:
            own, other = names[side], names[1 - side]
            if own and other and relations[side].column(own).type.unit and _spells_clocks(relations[1 - side], other):
                wanted[side][own] = {()}
    return _with_intervals(relations[SOURCE], wanted[SOURCE]), _with_intervals(relations[TARGET], wanted[TARGET])


def _meets_another_unit(own: ColumnType, other: ColumnType) -> bool:
    return bool(own.unit and (other.unit or other.kind is Kind.INTERVAL) and own.unit != other.unit)


def _spells_clocks(rows: Relation, name: str) -> bool:
    """Whether a text file has `1 days 02:00:00`, as pandas writes it, and no bare number, which could be a count."""
    if rows.column(name).meant is None:
        return False
    question = "bool_or(contains({v}, ':')) AND count(TRY_CAST({v} AS DOUBLE)) = 0"
    return bool(rows.engine.rows(rows.select([rows.engine.native(question, v=rows.cell(name))]))[0][0])


def _with_intervals(rows: Relation, trails: dict[str, set[Trail]]) -> Relation:
    if not trails:
        return rows
    return rows.derive(
        [
            _as_interval(rows, one, trails[one.name]) if one.name in trails else (one, rows.cell(one.name))
            for one in rows.columns
        ]
    )


def _as_interval(rows: Relation, counted: Column, trails: set[Trail]) -> tuple[Column, Node]:
    """As canonical text, if DuckDB's own type cannot hold every value."""
    engine, cell = rows.engine, rows.cell(counted.name)
    fitting = all_of(holds_throughout(engine, cell, counted.type, trail, _fits) for trail in sorted(trails))
    all_fit = engine.rows(rows.select([sql("BOOL_AND($fitting) IS NOT FALSE", fitting=fitting)]))[0][0]

    def as_interval(count: Node, of: ColumnType) -> tuple[Node, ColumnType]:
        if all_fit:
            return sql("TO_MICROSECONDS(CAST($span AS BIGINT))", span=_span(count, of)), _INTERVAL
        text = sql("'0 months ' || $span || ' microseconds'", span=engine.text(_span(count, of), _MICROSECONDS))
        return text, replace(_INTERVAL, as_text=True)

    value, of = changed(engine, cell, counted.type, trails, as_interval)
    return Column(counted.name, of), value


def _span(count: Node, of: ColumnType) -> Node:
    return sql("CAST($count AS DECIMAL(35, 0)) * $scale * 0.001", count=count, scale=number(_NANOSECONDS[str(of.unit)]))


def _fits(count: Node, of: ColumnType) -> Node:
    return sql("TRY_CAST($span AS BIGINT) IS NOT DISTINCT FROM $span", span=_span(count, of))
