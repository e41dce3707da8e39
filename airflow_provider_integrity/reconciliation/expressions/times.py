"""Dates and timestamps, as each server must be given them to answer as DuckDB does."""

import re
from dataclasses import replace

from sqlglot import exp

from ...probe.sql import Node, number, sql
from ...probe.types import INSTANTS, ColumnType, Kind
from .terms import DATE, INTEGER, TIMESTAMP, Rule, Server, Term, is_iso_time, require

_FUNCTIONS: dict[type[Node], str] = {
    exp.Year: "year", exp.Quarter: "quarter", exp.Month: "month", exp.Week: "week", exp.WeekOfYear: "week",
    exp.Day: "day", exp.DayOfMonth: "day", exp.DayOfYear: "doy", exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow",
    exp.Hour: "hour", exp.Minute: "minute", exp.Second: "second",
}  # fmt: skip
_SYNONYMS = {"dayofweek": "dow", "dayofweekiso": "isodow", "dayofyear": "doy", "weekday": "dow"}
_PLAIN_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "second")
# Where the part is not EXTRACT(part FROM a). Weeks are ISO's, and `dow` counts from Sunday as 0.
_PARTS = {
    "year": {"postgres": "EXTRACT(YEAR FROM {a}) + CAST({a} < '0001-01-01' AS integer)"},  # DuckDB has a year 0
    "second": {"postgres": "floor(EXTRACT(SECOND FROM {a}))"},
    "week": {"mysql": "WEEK({a}, 3)", "snowflake": "WEEKISO({a})"},
    "doy": {"mysql": "DAYOFYEAR({a})", "snowflake": "DAYOFYEAR({a})"},
    "dow": {"mysql": "DAYOFWEEK({a}) - 1", "trino": "day_of_week({a}) % 7", "snowflake": "MOD(DAYOFWEEKISO({a}), 7)"},
    "isodow": {"mysql": "WEEKDAY({a}) + 1", "trino": "day_of_week({a})", "snowflake": "DAYOFWEEKISO({a})"},
}
_MYSQL_STARTS = {
    "year": "DATE_FORMAT({a}, '%Y-01-01')",
    "quarter": "MAKEDATE(YEAR({a}), 1) + INTERVAL (QUARTER({a}) - 1) QUARTER",
    "month": "DATE_FORMAT({a}, '%Y-%m-01')",
    "week": "DATE({a}) - INTERVAL WEEKDAY({a}) DAY",
    "day": "DATE({a})",
    "hour": "DATE_FORMAT({a}, '%Y-%m-%d %H:00:00')",
    "minute": "DATE_FORMAT({a}, '%Y-%m-%d %H:%i:00')",
    "second": "DATE_FORMAT({a}, '%Y-%m-%d %H:%i:%s')",
}
_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")


def cast_to_time(server: Server, node: Node) -> Term:
    value, to = server.term(node.this), node.args["to"]
    result = DATE if to.this is exp.DType.DATE else ColumnType(Kind.TIMESTAMP, zoned=to.this is exp.DType.TIMESTAMPTZ)
    require(not to.expressions)
    if value.node.is_string:
        require(is_iso_time(value.node.name))
        if result is DATE:
            value.node.set("this", value.node.name[:10])
        return Term(node, result, is_literal=True)
    require(value.is_literal or server.is_tested)
    instant = server.instant(node.this)
    if result is DATE:
        return Term(sql("CAST($instant AS DATE)", instant=instant.node), DATE, value.is_literal)
    return replace(_timestamp(server, instant), type=result, is_literal=value.is_literal)


def _timestamp(server: Server, instant: Term) -> Term:
    return Term(server.engine.instant(instant.node, DATE), TIMESTAMP) if instant.kind is Kind.DATE else instant


def _date(server: Server, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 1)
    return server.spell(server.choose("CAST({a} AS DATE)"), DATE, server.instant(node.this))


def moved(server: Server, node: Node) -> Term:
    """A time plus or minus an interval, or the days between two dates."""
    start, span = server.term(node.this, INSTANTS), node.expression
    if not isinstance(span, exp.Interval):
        require(isinstance(node, exp.Sub) and start.kind is Kind.DATE)
        template = server.choose("{a} - {b}", mysql="DATEDIFF({a}, {b})", trino="date_diff('day', {b}, {a})")
        return server.spell(template, INTEGER, start, server.term(span, {Kind.DATE}))
    unit, amount = span.text("unit").lower().removesuffix("s"), span.name
    require(not isinstance(node, exp.Mul) and unit in _UNITS and isinstance(span.this, exp.Literal))
    require(re.fullmatch(r"-?\d{1,9}", amount, re.ASCII))
    if not server.is_tested:
        require(start.is_literal and unit == "day")
        return Term(node, TIMESTAMP, is_literal=True)
    # MySQL gives NULL past the year 9999, where the open end of a period often lies.
    server.doubted = server.name == "mysql" and not start.is_literal
    template = server.choose(
        postgres=f"{{a}} + {{b}} * INTERVAL '1 {unit}'",
        mysql=f"{{a}} + INTERVAL {{b}} {unit.upper()}",
        trino=f"date_add('{unit}', {{b}}, {{a}})",
        snowflake=f"DATEADD({unit}, {{b}}, {{a}})",
    )
    count = number(int(amount) * (1 if isinstance(node, exp.Add) else -1))
    result = server.spell(template, TIMESTAMP, _timestamp(server, server.instant(node.this)), count)
    return replace(result, type=replace(TIMESTAMP, zoned=start.type.zoned), is_literal=start.is_literal)


def _part(server: Server, part: str, node: Node) -> Term:
    part = _SYNONYMS.get(part.lower(), part.lower())
    require(part in _PLAIN_PARTS or part in _PARTS)
    template = server.choose(f"EXTRACT({part.upper()} FROM {{a}})", **_PARTS.get(part, {}))
    value = _timestamp(server, server.instant(node))
    return server.spell(f"CAST({template} AS bigint)" if server.name == "postgres" else template, INTEGER, value)


def _part_function(server: Server, node: Node) -> Term:
    require(len(list(node.iter_expressions())) == 1)
    return _part(server, _FUNCTIONS[type(node)], node.this)


def _date_part(server: Server, node: Node) -> Term:
    """sqlglot has no node of its own for this function."""
    require(node.name.lower() in ("date_part", "datepart") and len(node.expressions) == 2)
    require(node.expressions[0].is_string)
    return _part(server, node.expressions[0].name, node.expressions[1])


def _truncate(server: Server, node: Node) -> Term:
    unit = node.text("unit").lower()
    require(unit in _MYSQL_STARTS and not node.args.get("zone"))
    require((server.name, unit) != ("snowflake", "week"))  # an account chooses the day that weeks start on
    template = server.choose(f"DATE_TRUNC('{unit}', {{a}})", mysql=f"CAST({_MYSQL_STARTS[unit]} AS DATETIME(6))")
    start = server.term(node.this)
    result = server.spell(template, TIMESTAMP, _timestamp(server, server.instant(node.this)))
    return replace(result, type=replace(TIMESTAMP, zoned=start.type.zoned), is_literal=start.is_literal)


def _days_between(server: Server, node: Node) -> Term:
    require(node.text("unit").lower() == "day")
    template = server.choose(
        "CAST({a} AS DATE) - CAST({b} AS DATE)",
        mysql="DATEDIFF({a}, {b})",
        trino="date_diff('day', CAST({b} AS date), CAST({a} AS date))",
    )
    return server.spell(template, INTEGER, server.instant(node.this), server.instant(node.expression))


RULES: dict[type[Node], Rule] = {
    **dict.fromkeys(_FUNCTIONS, _part_function),
    exp.Extract: lambda server, node: _part(server, node.name, node.expression),
    exp.Anonymous: _date_part,
    exp.Date: _date,
    **dict.fromkeys((exp.TimestampTrunc, exp.DateTrunc), _truncate),
    exp.DateDiff: _days_between,
}
