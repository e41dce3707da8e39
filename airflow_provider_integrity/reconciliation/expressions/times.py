"""Dates and timestamps, as each server must be given them to answer as DuckDB does."""

import re
from dataclasses import replace

from sqlglot import exp

from ...probe.engines.functions import INTERVAL_UNITS
from ...probe.sql import Node, number, sql
from ...probe.types import INSTANTS, ColumnType, Kind
from .terms import DATE, INTEGER, TIMESTAMP, NodeRule, Term, TermBuilder, is_iso_time, require

_FUNCTIONS: dict[type[Node], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week", exp.WeekOfYear: "week",
    exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfYear: "doy", exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow",
    exp.Hour: "hour", exp.Minute: "minute", exp.Second: "second",
}  # fmt: skip
_SYNONYMS = {"dayofweek": "dow", "dayofweekiso": "isodow", "dayofyear": "doy", "weekday": "dow"}


def cast_to_time(builder: TermBuilder, node: Node) -> Term:
    value, to = builder.term(node.this), node.args["to"]
    result = DATE if to.this is exp.DType.DATE else ColumnType(Kind.TIMESTAMP, zoned=to.this is exp.DType.TIMESTAMPTZ)
    require(not to.expressions)
    if value.node.is_string:
        require(is_iso_time(value.node.name))
        if result is DATE:
            value.node.set("this", value.node.name[:10])
        return Term(node, result, is_literal=True)
    require(value.is_literal or builder.is_tested)
    instant = builder.instant(node.this)
    if result is DATE:
        return Term(sql("CAST($instant AS DATE)", instant=instant.node), DATE, value.is_literal)
    return replace(_timestamp(builder, instant), type=result, is_literal=value.is_literal)


def _timestamp(builder: TermBuilder, instant: Term) -> Term:
    return Term(builder.engine.instant(instant.node, DATE), TIMESTAMP) if instant.kind is Kind.DATE else instant


def _date(builder: TermBuilder, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 1)
    return builder.call("to_date", DATE, builder.instant(node.this))


def moved(builder: TermBuilder, node: Node) -> Term:
    """A time plus or minus an interval, or the days between two dates."""
    start, span = builder.term(node.this, INSTANTS), node.expression
    if not isinstance(span, exp.Interval):
        require(isinstance(node, exp.Sub) and start.kind is Kind.DATE)
        return builder.call("subtract_dates", INTEGER, start, builder.term(span, {Kind.DATE}))
    unit, amount = span.text("unit").lower().removesuffix("s"), span.name
    require(not isinstance(node, exp.Mul) and unit in INTERVAL_UNITS and isinstance(span.this, exp.Literal))
    require(re.fullmatch(r"-?\d{1,9}", amount, re.ASCII))
    if not builder.is_tested:
        require(start.is_literal and unit == "day")
        return Term(node, TIMESTAMP, is_literal=True)
    # The open end of a period often lies at the end of the year 9999.
    builder.may_differ = builder.functions.out_of_range_is_null and not start.is_literal
    count = number(int(amount) * (1 if isinstance(node, exp.Add) else -1))
    return _from_instant(builder, f"add_{unit}", node.this, count)


def _from_instant(builder: TermBuilder, operation: str, node: Node, *operands: Node) -> Term:
    """A timestamp computed from another, which has a zone if that one does."""
    start = builder.term(node)
    result = builder.call(operation, TIMESTAMP, _timestamp(builder, builder.instant(node)), *operands)
    return Term(result.node, replace(TIMESTAMP, zoned=start.type.zoned), start.is_literal)


def _part(builder: TermBuilder, part: str, node: Node) -> Term:
    operation = f"extract_{_SYNONYMS.get(part.lower(), part.lower())}"
    return builder.call(operation, INTEGER, _timestamp(builder, builder.instant(node)))


def _part_function(builder: TermBuilder, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 1)
    return _part(builder, _FUNCTIONS[type(node)], node.this)


def _date_part(builder: TermBuilder, node: Node) -> Term:
    """sqlglot has no node of its own for this function."""
    require(node.name.lower() in ("date_part", "datepart") and len(node.expressions) == 2)
    require(node.expressions[0].is_string)
    return _part(builder, node.expressions[0].name, node.expressions[1])


def _truncate(builder: TermBuilder, node: Node) -> Term:
    require(not node.args.get("zone"))
    return _from_instant(builder, f"start_of_{node.text('unit').lower()}", node.this)


def _days_between(builder: TermBuilder, node: Node) -> Term:
    require(node.text("unit").lower() == "day")
    return builder.call("days_between", INTEGER, builder.instant(node.this), builder.instant(node.expression))


RULES: dict[type[Node], NodeRule] = {
    **dict.fromkeys(_FUNCTIONS, _part_function),
    exp.Extract: lambda builder, node: _part(builder, node.name, node.expression),
    exp.Anonymous: _date_part,
    exp.Date: _date,
    **dict.fromkeys((exp.TimestampTrunc, exp.DateTrunc), _truncate),
    exp.DateDiff: _days_between,
}
