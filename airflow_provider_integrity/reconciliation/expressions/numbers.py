"""Arithmetic, rounding and sums, as each server must be given them to answer as DuckDB does."""

from dataclasses import replace

from sqlglot import exp

from ...probe.sql import Node, number, sql, string
from ...probe.types import INSTANTS, ColumnType, Kind
from .rewrites import COMPARISONS
from .terms import (
    BOOLEAN,
    DOUBLE,
    EXACT,
    INTEGER,
    NUMERIC,
    WIDEST_DECIMAL,
    NodeRule,
    Term,
    TermBuilder,
    exact_type,
    require,
    whole_number,
)
from .times import moved

_EXACT_IN_A_DOUBLE = 1e15
_MAX_CAST_SCALE = 30  # the most that every tested engine takes
_INTEGERS = ("tinyint", "smallint", "int", "bigint", "int128", "utinyint", "usmallint", "uint", "ubigint")
_SPREADS: dict[type[Node], str] = {
    exp.StddevSamp: "stddev_samp",
    exp.StddevPop: "stddev_pop",
    exp.Variance: "var_samp",
    exp.VariancePop: "var_pop",
}


def number_literal(builder: TermBuilder, node: Node) -> Term:
    whole, _, fraction = node.name.lower().partition(".")
    if "e" not in whole + fraction:
        require(len(whole + fraction) <= WIDEST_DECIMAL)
        exact = ColumnType(Kind.DECIMAL, scale=len(fraction)) if "." in node.name else INTEGER
        if exact is not INTEGER and builder.has("decimal_literal"):
            return replace(builder.call("decimal_literal", exact, string(node.name)), is_literal=True)
        return Term(node, exact)
    # 1e3 is a float in DuckDB, and exact on some servers. A cast where that cannot matter would cost an index.
    is_plain = isinstance(node.parent, COMPARISONS) and float(node.name) < _EXACT_IN_A_DOUBLE
    return Term(node, DOUBLE) if is_plain else builder.double(Term(node, DOUBLE))


def _operands(builder: TermBuilder, node: Node) -> list[Term]:
    """Servers compute with a 32-bit float at 64 bits, so it passes only where DuckDB widens it too."""
    terms = [builder.term(part, NUMERIC) for part in (node.this, node.expression)]
    if any(term.kind is Kind.FLOAT for term in terms):
        terms, shared = builder.unify_in_place(node, [node.this, node.expression])
        require(shared.bits == 64)
    return terms


def _negative(builder: TermBuilder, node: Node) -> Term:
    return replace(builder.term(node.this, NUMERIC), node=node)


def _sum_or_product(builder: TermBuilder, node: Node) -> Term:
    if isinstance(node.expression, exp.Interval) or builder.term(node.this).kind in INSTANTS:
        return moved(builder, node)
    terms = _operands(builder, node)
    require(builder.is_tested)
    if any(term.kind is Kind.FLOAT for term in terms):
        return Term(node, DOUBLE)
    result = exact_type([term.type.scale for term in terms], sum if isinstance(node, exp.Mul) else max)
    most = builder.functions.max_product_scale if isinstance(node, exp.Mul) else builder.functions.max_sum_scale
    require((result.scale or 0) <= most)
    return Term(node, result)


def _may_be_zero(divisor: Node) -> bool:
    divisor = divisor.unnest()
    if isinstance(divisor, exp.Nullif):
        return not (divisor.expression.is_number and divisor.expression.to_py() == 0)
    if isinstance(divisor, exp.Count):
        return not isinstance(divisor.this, exp.Star)
    return not divisor.is_number or divisor.to_py() == 0


def _divide(builder: TermBuilder, node: Node) -> Term:
    """In DuckDB a quotient is a float, and infinite for a zero divisor."""
    may_be_zero = _may_be_zero(node.expression)
    terms = [builder.double(term) for term in _operands(builder, node)]
    builder.may_differ = may_be_zero and builder.functions.out_of_range_is_null
    return builder.call("divide" if may_be_zero else "divide_by_nonzero", DOUBLE, *terms)


def _divide_whole(builder: TermBuilder, node: Node) -> Term:
    terms = [builder.term(part, {Kind.INTEGER}) for part in (node.this, node.expression)]
    builder.may_differ = builder.functions.out_of_range_is_null and _may_be_zero(node.expression)
    return builder.call("divide_whole", INTEGER, *terms)


def _remainder(builder: TermBuilder, node: Node) -> Term:
    terms = [builder.term(part, EXACT) for part in (node.this, node.expression)]
    builder.may_differ = builder.functions.out_of_range_is_null and _may_be_zero(node.expression)
    return builder.call("mod", exact_type([term.type.scale for term in terms], max), *terms)


def _absolute(builder: TermBuilder, node: Node) -> Term:
    value = builder.term(node.this, NUMERIC)
    return builder.call("abs", value.type, value)


def _floor_or_ceiling(builder: TermBuilder, node: Node) -> Term:
    value = builder.term(node.this, NUMERIC)
    require(len(list(node.iter_expressions())) == 1 and not value.is_single)
    if value.kind is Kind.INTEGER:
        value = builder.double(value)
    result = DOUBLE if value.kind is Kind.FLOAT else ColumnType(Kind.DECIMAL, scale=0)
    special = f"{node.key}_of_{value.kind}"
    return builder.call(special if builder.has(special) else node.key, result, value)


def _round(builder: TermBuilder, node: Node) -> Term:
    value, decimals = builder.term(node.this, NUMERIC), node.args.get("decimals")
    require(not node.args.get("truncate"))
    places = whole_number(decimals, 0, 15) if decimals else 0
    if value.kind is Kind.FLOAT:
        builder.may_differ = places > 0  # 2.675 is a little less than that, but a hundred times it is 267.5
        return builder.fill("{a} / {b}", DOUBLE, _scaled(builder, value, places), _power(builder, places))
    if value.kind is Kind.INTEGER:
        return builder.call("unchanged", INTEGER, value)
    result = ColumnType(Kind.DECIMAL, scale=places)
    return builder.call("round", result, value, number(places))


def _scaled(builder: TermBuilder, value: Term, places: int) -> Term:
    """The float times a power of ten, halves rounded away from zero. Servers round its digits, or to even."""
    require(not value.is_single)
    scaled = builder.fill("{a} * {b}", DOUBLE, value, _power(builder, places))
    return builder.call("round_float", DOUBLE, scaled)


def _power(builder: TermBuilder, places: int) -> Term:
    return builder.double(Term(number(10**places), INTEGER))


def cast_to_number(builder: TermBuilder, value: Term, to: exp.DataType) -> Term:
    if value.kind is Kind.BOOLEAN:
        value = _counted(builder, value)
    require(value.kind in NUMERIC or (value.kind is Kind.TEXT and builder.functions.casts_text_strictly))
    if to.is_type("double"):
        return builder.double(value)
    if to.is_type(*_INTEGERS):
        operation = {Kind.INTEGER: "unchanged", Kind.FLOAT: "float_to_integer"}.get(value.kind, "to_integer")
        return builder.call(operation, INTEGER, value)
    require(to.is_type("decimal") and to.expressions)
    digits, scale = (*(int(part.name) for part in to.expressions), 0)[:2]
    require(scale <= _MAX_CAST_SCALE)
    if value.kind is Kind.FLOAT:
        require(scale <= 15)
        unit = number(f"{10**-scale:.{scale}f}")
        value = builder.call("whole_float_times", INTEGER, _scaled(builder, value, scale), unit)
    return builder.call("to_decimal", ColumnType(Kind.DECIMAL, scale=scale), value, number(digits), number(scale))


def _counted(builder: TermBuilder, flag: Term) -> Term:
    if not builder.is_tested:
        return Term(sql("CAST($flag AS INTEGER)", flag=flag.node), INTEGER)
    return builder.call("flag_to_integer", INTEGER, flag)


def _summed(builder: TermBuilder, node: Node) -> tuple[str, Term]:
    """An aggregate's operand, and the word before it."""
    is_distinct = isinstance(node.this, exp.Distinct)
    value = builder.term(node.this.expressions[0] if is_distinct else node.this, NUMERIC | {Kind.BOOLEAN})
    if value.kind is Kind.BOOLEAN:
        value = _counted(builder, value)
    if value.kind in EXACT and builder.has("widen_for_sum"):
        value = builder.call("widen_for_sum", value.type, value)
    return "DISTINCT " * is_distinct, builder.double(value) if value.is_single else value


def _sum(builder: TermBuilder, node: Node) -> Term:
    distinct, value = _summed(builder, node)
    return builder.fill(f"SUM({distinct}{{a}})", value.type, value)


def _average(builder: TermBuilder, node: Node) -> Term:
    """Most servers round the mean of exact numbers to a few places."""
    distinct, value = _summed(builder, node)
    double = builder.engine.render(exp.DataType.build("DOUBLE"))
    plain, divided = f"AVG({distinct}{{a}})", f"CAST(SUM({distinct}{{a}}) AS {double}) / COUNT({distinct}{{a}})"
    require(builder.is_tested)
    return builder.fill(plain if value.kind in builder.functions.unrounded_averages else divided, DOUBLE, value)


def _spread(builder: TermBuilder, node: Node) -> Term:
    value = builder.double(builder.term(node.this, NUMERIC))
    return builder.call(_SPREADS[type(node)], DOUBLE, value)


def _is_nan(builder: TermBuilder, node: Node) -> Term:
    return builder.call("is_nan", BOOLEAN, builder.term(node.this, {Kind.FLOAT}))


RULES: dict[type[Node], NodeRule] = {
    exp.Neg: _negative,
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul), _sum_or_product),
    exp.Div: _divide,
    exp.IntDiv: _divide_whole,
    exp.Mod: _remainder,
    exp.Abs: _absolute,
    **dict.fromkeys((exp.Floor, exp.Ceil), _floor_or_ceiling),
    exp.Round: _round,
    exp.IsNan: _is_nan,
    exp.Sum: _sum,
    exp.Avg: _average,
    **dict.fromkeys(_SPREADS, _spread),
}
