"""Read a Parquet duration as an interval where the other side has one too, and else leave it the integer it is."""

from collections.abc import Iterable
from dataclasses import replace

from ...probe.relation import Relation
from ...probe.sql import Node, number, sql
from ...probe.types import Column, ColumnType, Kind
from .columns import SOURCE, TARGET, Names, Relations

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_INTERVAL = ColumnType(Kind.INTERVAL, "INTERVAL")
_MICROSECONDS = ColumnType(Kind.DECIMAL, "DECIMAL(38,3)", 38, 3)


def with_durations(relations: Relations, used: Iterable[Names]) -> Relations:
    wanted: tuple[set[str], set[str]] = set(), set()
    for source, target in used:
        if source is None or target is None:
            continue
        columns = relations[SOURCE].column(source), relations[TARGET].column(target)
        both_durations = all(one.type.unit or one.type.kind is Kind.INTERVAL for one in columns)
        if both_durations and columns[SOURCE].type.unit != columns[TARGET].type.unit:
            for side, one in enumerate(columns):
                wanted[side].update([one.name] if one.type.unit else [])
    return _with_intervals(relations[SOURCE], wanted[SOURCE]), _with_intervals(relations[TARGET], wanted[TARGET])


def _with_intervals(rows: Relation, names: set[str]) -> Relation:
    if not names:
        return rows
    return rows.derive(
        [_as_interval(rows, one) if one.name in names else (one, rows.cell(one.name)) for one in rows.columns]
    )


def _as_interval(rows: Relation, counted: Column) -> tuple[Column, Node]:
    """As canonical text, if DuckDB's own type cannot hold every value."""
    scale = number(_NANOSECONDS[str(counted.type.unit)])
    span = sql("CAST($count AS DECIMAL(35, 0)) * $scale * 0.001", count=rows.cell(counted.name), scale=scale)
    fits = sql("BOOL_AND(TRY_CAST($span AS BIGINT) IS NOT DISTINCT FROM $span)", span=span)
    if rows.engine.rows(rows.select([fits]))[0][0]:
        return Column(counted.name, _INTERVAL), sql("TO_MICROSECONDS(CAST($span AS BIGINT))", span=span)
    text = sql("'0 months ' || $span || ' microseconds'", span=rows.engine.text(span, _MICROSECONDS))
    return Column(counted.name, replace(_INTERVAL, as_text=True)), text
