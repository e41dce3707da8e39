"""Rewrite the parts of a shared expression that engines read in different ways, or that some lack."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from sqlglot import exp

from ...probe.sql import Node, number, sql, string
from ...probe.types import INSTANTS, Kind

DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = rf"{DAY}[ T]\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?(Z|[+-]\d\d(:?\d\d)?)?"
COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Between, exp.In)
LONG_LIST = 100
TIMESTAMPS = (exp.DType.TIMESTAMP, exp.DType.TIMESTAMPNTZ, exp.DType.TIMESTAMPTZ)
_PRODUCTS = (exp.Mul, exp.Div, exp.IntDiv)
_SKIP_NULLS = (exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max)

KindOf = Callable[[Node], Kind | None]
"""The kind of a node that is one of the side's columns."""


def with_one_meaning(tree: Node, kind_of: KindOf, now: datetime) -> Node:
    """A copy. `now` is the same for both sides and for every query, or they would select different rows."""
    root = exp.Paren(this=tree.copy())
    for remainder in reversed(list(root.find_all(exp.Mod))):
        _bind_tightly(remainder)
    for node in reversed(list(root.walk())):  # each node after those under it
        if isinstance(node, COMPARISONS):
            _compare_alike(node, kind_of)
        elif (
            rewritten := _time(node, kind_of, now) or _summed_boolean(node, kind_of) or _like(node) or _aggregate(node)
        ):
            node.replace(rewritten)
    return root


def own_nodes(tree: Node) -> Iterator[Node]:
    """Each node before those under it, but none inside a subquery, whose columns are another table's."""
    return tree.walk(prune=lambda node: isinstance(node, exp.Select))


def replace_operands(node: Node, rewritten: Callable[[Node], Node]) -> None:
    """All at once, since replacing one member of a list costs as much as replacing all."""
    for key, held in list(node.args.items()):
        if isinstance(held, Node):
            node.set(key, rewritten(held))
        elif isinstance(held, list):
            node.set(key, [rewritten(member) for member in held])


def _bind_tightly(remainder: Node) -> None:
    """Older releases of sqlglot bind `%` as loosely as `+`, and so parse `a + b % c * d` as `(a + b) % (c * d)`."""
    left, right = remainder.this, remainder.expression
    is_sum, is_product = isinstance(left, exp.Add | exp.Sub), isinstance(right, _PRODUCTS)
    if is_sum:
        remainder.replace(left)
        remainder.set("this", left.expression)
        left.set("expression", remainder)
    if is_product:
        remainder.replace(right)
        while isinstance(right.this, _PRODUCTS):
            right = right.this
        remainder.set("expression", right.this)
        right.set("this", remainder)


def _compare_alike(comparison: Node, kind_of: KindOf) -> None:
    operands = list(comparison.iter_expressions())
    if any(kind_of(operand) in INSTANTS for operand in operands):
        replace_operands(comparison, lambda node: _time_literal(node) if node.is_string else node)
    if any(operand.is_number for operand in operands):
        replace_operands(comparison, lambda node: _counted(node) if kind_of(node) is Kind.BOOLEAN else node)


def _time(node: Node, kind_of: KindOf, now: datetime) -> Node | None:
    if isinstance(node, exp.CurrentDate):
        return sql("CAST($day AS DATE)", day=string(now.date().isoformat()))
    if isinstance(node, exp.CurrentTimestamp) or (isinstance(node, exp.Anonymous) and node.name.lower() == "now"):
        return sql("CAST($moment AS TIMESTAMPTZ)", moment=_in_utc(now))
    if isinstance(node, exp.Add | exp.Sub) and node.expression.is_int and _is_date(node.this, kind_of):
        days = node.expression.to_py() * (1 if isinstance(node, exp.Add) else -1)
        return _cast(exp.Add(this=node.this, expression=_days(days)), exp.DType.DATE)
    is_cast = isinstance(node.parent, exp.Cast) and node.parent.to.this in TIMESTAMPS
    return _moment(node.name) if is_cast and node.is_string else None


def _time_literal(text: Node) -> Node:
    if re.fullmatch(DAY, text.name):
        return _cast(text, exp.DType.DATE)
    return _cast(moment, exp.DType.TIMESTAMPNTZ) if (moment := _moment(text.name)) else text


def _moment(text: str) -> Node | None:
    """Beside a column that stores no zone, engines drop a literal's offset instead of applying it."""
    try:
        return _in_utc(datetime.fromisoformat(text)) if re.fullmatch(_MOMENT, text) else None
    except (ValueError, OverflowError):
        return None


def _cast(node: Node, to: exp.DType) -> Node:
    return exp.Cast(this=node, to=exp.DataType(this=to))


def _in_utc(moment: datetime) -> Node:
    return string((moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat(sep=" "))


def _is_date(node: Node, kind_of: KindOf) -> bool:
    node = node.unnest()
    return node.to.is_type("date") if isinstance(node, exp.Cast) else kind_of(node) is Kind.DATE


def _days(count: int) -> Node:
    return exp.Interval(this=string(str(count)), unit=exp.var("DAY"))


def _summed_boolean(node: Node, kind_of: KindOf) -> Node | None:
    return _counted(node) if isinstance(node.parent, exp.Sum | exp.Avg) and kind_of(node) is Kind.BOOLEAN else None


def _counted(flag: Node) -> Node:
    return sql("CAST($flag AS INTEGER)", flag=flag)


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
