"""Respell the parts of a shared expression that engines read in different ways, or that some lack."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from sqlglot import exp

from ...probe.sql import Node, number, sql, string
from ...probe.types import INSTANTS, Kind

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = rf"{_DAY}[ T]\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?(Z|[+-]\d\d(:?\d\d)?)?"
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)
_SKIP_NULLS = (exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max)

KindOf = Callable[[Node], Kind | None]
"""The kind of a node that is one of the side's columns."""


def with_one_meaning(tree: Node, kind_of: KindOf, now: datetime) -> Node:
    """A copy. `now` is the same for both sides and for every query, or they would select different rows."""
    root = exp.Paren(this=tree.copy())
    for node in reversed(list(root.walk())):  # each node after those under it
        respelled = _time(node, kind_of, now) or _boolean(node, kind_of) or _like(node) or _aggregate(node)
        if respelled:
            node.replace(respelled)
    return root


def _time(node: Node, kind_of: KindOf, now: datetime) -> Node | None:
    if isinstance(node, exp.CurrentDate):
        return sql("CAST($day AS DATE)", day=string(now.date().isoformat()))
    if isinstance(node, exp.CurrentTimestamp) or (isinstance(node, exp.Anonymous) and node.name.lower() == "now"):
        return sql("CAST($moment AS TIMESTAMPTZ)", moment=_in_utc(now))
    if isinstance(node, exp.Add | exp.Sub) and node.expression.is_int and _is_date(node.this, kind_of):
        days = node.expression.to_py() * (1 if isinstance(node, exp.Add) else -1)
        return sql("CAST($day + $span AS DATE)", day=node.this, span=_days(days))
    return _time_literal(node, kind_of) if node.is_string else None


def _time_literal(node: Node, kind_of: KindOf) -> Node | None:
    """Beside a column that stores no zone, engines drop a literal's offset instead of applying it."""
    is_cast = isinstance(node.parent, exp.Cast) and node.parent.to.is_type("timestamp", "timestampntz", "timestamptz")
    if not is_cast and not any(kind_of(other) in INSTANTS for other in _compared_with(node)):
        return None
    if re.fullmatch(_DAY, node.name):
        return None if is_cast else sql("CAST($day AS DATE)", day=node)
    try:
        moment = _in_utc(datetime.fromisoformat(node.name)) if re.fullmatch(_MOMENT, node.name) else None
    except (ValueError, OverflowError):
        return None
    return moment if is_cast or not moment else sql("CAST($moment AS TIMESTAMP)", moment=moment)


def _in_utc(moment: datetime) -> Node:
    return string((moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat(sep=" "))


def _is_date(node: Node, kind_of: KindOf) -> bool:
    node = node.unnest()
    return node.to.is_type("date") if isinstance(node, exp.Cast) else kind_of(node) is Kind.DATE


def _days(count: int) -> Node:
    return exp.Interval(this=string(str(count)), unit=exp.var("DAY"))


def _boolean(node: Node, kind_of: KindOf) -> Node | None:
    is_counted = isinstance(node.parent, exp.Sum | exp.Avg) or any(other.is_number for other in _compared_with(node))
    return sql("CAST($flag AS INTEGER)", flag=node) if kind_of(node) is Kind.BOOLEAN and is_counted else None


def _compared_with(node: Node) -> list[Node]:
    operands = node.parent.iter_expressions() if isinstance(node.parent, _COMPARISONS) else ()
    return [other for other in operands if other is not node]


def _like(node: Node) -> Node | None:
    """Unless another escape is named, some engines take a backslash for one."""
    if not isinstance(node, exp.Like | exp.ILike) or isinstance(node.parent, exp.Escape):
        return None
    if not node.expression.is_string or "\\" not in node.expression.name:
        return None
    escaped = node.copy()
    escaped.set("expression", string(node.expression.name.replace("!", "!!")))
    return exp.Escape(this=escaped, expression=string("!"))


def _aggregate(node: Node) -> Node | None:
    if isinstance(node, exp.Stddev):  # to some engines, that of the population
        return exp.StddevSamp(this=node.this)
    if isinstance(node, exp.CountIf) and not isinstance(node.parent, exp.Filter):
        return sql("COUNT(CASE WHEN $condition THEN 1 END)", condition=node.this)
    if not isinstance(node, exp.Filter) or not isinstance(node.this, _SKIP_NULLS) or node.this.expressions:
        return None
    call = node.this.copy()
    value = call.this.expressions[0] if isinstance(call.this, exp.Distinct) else call.this
    if value is None:
        return None
    kept = number(1) if isinstance(value, exp.Star) else value
    value.replace(sql("CASE WHEN $condition THEN $kept END", condition=node.expression.this, kept=kept))
    return call
