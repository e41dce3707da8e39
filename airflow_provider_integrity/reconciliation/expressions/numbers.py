"""Arithmetic, rounding and sums, as each server must be given them to answer as DuckDB does."""

from dataclasses import replace

from sqlglot import exp

from ...probe.sql import Node, number, sql
from ...probe.types import INSTANTS, ColumnType, Kind
from .rewrites import COMPARISONS
from .terms import BOOLEAN, DOUBLE, EXACT, INTEGER, NUMERIC, Rule, Server, Term, exact_type, require, whole_number
from .times import moved

_WIDEST_DECIMAL = 38
_EXACT_IN_A_DOUBLE = 1e15
_PRODUCT_SCALES = {"mysql": 30, "snowflake": 12}  # past which a product is rounded
_INTEGERS = ("tinyint", "smallint", "int", "bigint", "int128", "utinyint", "usmallint", "uint", "ubigint")
_SPREADS: dict[type[Node], str] = {
    exp.StddevSamp: "STDDEV_SAMP",
    exp.StddevPop: "STDDEV_POP",
    exp.Variance: "VAR_SAMP",
    exp.VariancePop: "VAR_POP",
}


def number_literal(server: Server, node: Node) -> Term:
    whole, _, fraction = node.name.lower().partition(".")
    if "e" not in whole + fraction:
        require(len(whole + fraction) <= _WIDEST_DECIMAL)
        return Term(node, ColumnType(Kind.DECIMAL, scale=len(fraction)) if "." in node.name else INTEGER)
    # 1e3 is a float in DuckDB, and exact on some servers. A cast where that cannot matter would cost an index.
    is_plain = isinstance(node.parent, COMPARISONS) and float(node.name) < _EXACT_IN_A_DOUBLE
    return Term(node, DOUBLE) if is_plain else server.double(Term(node, DOUBLE))


def _operands(server: Server, node: Node) -> list[Term]:
    """Servers compute with a 32-bit float at 64 bits, so it passes only where DuckDB widens it too."""
    terms = [server.term(part, NUMERIC) for part in (node.this, node.expression)]
    if any(term.kind is Kind.FLOAT for term in terms):
        terms, shared = server.unify_in_place(node, [node.this, node.expression])
        require(shared.bits == 64)
    return terms


def _negative(server: Server, node: Node) -> Term:
    return replace(server.term(node.this, NUMERIC), node=node)


def _sum_or_product(server: Server, node: Node) -> Term:
    if isinstance(node.expression, exp.Interval) or server.term(node.this).kind in INSTANTS:
        return moved(server, node)
    terms = _operands(server, node)
    require(server.is_tested)
    if any(term.kind is Kind.FLOAT for term in terms):
        return Term(node, DOUBLE)
    result = exact_type([term.type.scale for term in terms], sum if isinstance(node, exp.Mul) else max)
    if isinstance(node, exp.Mul) and server.name in _PRODUCT_SCALES:
        require((result.scale or 0) <= _PRODUCT_SCALES[server.name])
    return Term(node, result)


def _may_be_zero(divisor: Node) -> bool:
    divisor = divisor.unnest()
    if isinstance(divisor, exp.Nullif):
        return not (divisor.expression.is_number and divisor.expression.to_py() == 0)
    if isinstance(divisor, exp.Count):
        return not isinstance(divisor.this, exp.Star)
    return not divisor.is_number or divisor.to_py() == 0


def _divide(server: Server, node: Node) -> Term:
    """In DuckDB a quotient is a float, and infinite for a zero divisor. MySQL has no infinity, and gives NULL."""
    may_be_zero = _may_be_zero(node.expression)
    terms = [server.double(term) for term in _operands(server, node)]
    server.doubted = may_be_zero and server.name == "mysql"
    infinite = "CASE WHEN {b} = 0 THEN {a} * CAST('Infinity' AS float8) ELSE {a} / NULLIF({b}, 0) END"
    return server.spell(server.choose("{a} / {b}", postgres=infinite if may_be_zero else "{a} / {b}"), DOUBLE, *terms)


def _divide_whole(server: Server, node: Node) -> Term:
    terms = [server.term(part, {Kind.INTEGER}) for part in (node.this, node.expression)]
    server.doubted = server.name == "mysql" and _may_be_zero(node.expression)
    by_remainder = "({a} - MOD({a}, {b})) / {b}"  # exact even where an integer is a decimal, and would be rounded
    return server.spell(server.choose(by_remainder, postgres="div({a}, {b})", mysql="{a} DIV {b}"), INTEGER, *terms)


def _remainder(server: Server, node: Node) -> Term:
    terms = [server.term(part, EXACT) for part in (node.this, node.expression)]
    server.doubted = server.name == "mysql" and _may_be_zero(node.expression)
    return server.spell(server.choose("MOD({a}, {b})"), exact_type([term.type.scale for term in terms], max), *terms)


def _absolute(server: Server, node: Node) -> Term:
    value = server.term(node.this, NUMERIC)
    return server.spell(server.choose("ABS({a})"), value.type, value)


def _floor_or_ceiling(server: Server, node: Node) -> Term:
    value = server.term(node.this, NUMERIC)
    require(len(list(node.iter_expressions())) == 1 and not value.is_single)
    if value.kind is Kind.INTEGER:
        value = server.double(value)
    result = DOUBLE if value.kind is Kind.FLOAT else ColumnType(Kind.DECIMAL, scale=0)
    return server.spell(server.choose(f"{node.key.upper()}({{a}})"), result, value)


def _round(server: Server, node: Node) -> Term:
    value, decimals = server.term(node.this, NUMERIC), node.args.get("decimals")
    require(not node.args.get("truncate"))
    places = whole_number(decimals, 0, 15) if decimals else 0
    if value.kind is Kind.FLOAT:
        server.doubted = places > 0  # 2.675 is a little less than that, but a hundred times it is 267.5
        return server.spell("{a} / {b}", DOUBLE, _scaled(server, value, places), _power(server, places))
    if value.kind is Kind.INTEGER:
        return server.spell(server.choose("{a}"), INTEGER, value)
    result = ColumnType(Kind.DECIMAL, scale=places)
    return server.spell(server.choose("ROUND({a}, {b})"), result, value, number(places))


def _scaled(server: Server, value: Term, places: int) -> Term:
    """The float times a power of ten, halves rounded away from zero. Servers round its digits, or to even."""
    require(not value.is_single)
    scaled = server.spell("{a} * {b}", DOUBLE, value, _power(server, places))
    template = server.choose(
        "CASE WHEN ABS({a}) < 1e16 THEN TRUNC({a} * 2) - TRUNC({a}) ELSE {a} END",
        mysql="IF(ABS({a}) < 1e16, TRUNCATE({a} * 2, 0) - TRUNCATE({a}, 0), {a})",
        trino="IF(abs({a}) < 1e16, truncate({a} * 2) - truncate({a}), {a})",
    )
    return server.spell(template, DOUBLE, scaled)


def _power(server: Server, places: int) -> Term:
    return server.double(Term(number(10**places), INTEGER))


def cast_to_number(server: Server, value: Term, to: exp.DataType) -> Term:
    """To the widest type of its kind, since MySQL would clamp a value that DuckDB refuses."""
    if value.kind is Kind.BOOLEAN:
        value = _counted(server, value)
    if (
        value.kind is Kind.TEXT
    ):  # MySQL reads `12abc` as 12, and the others take no spelling that DuckDB reads otherwise
        require(server.name in ("postgres", "trino"))
    else:
        require(value.kind in NUMERIC)
    if to.is_type("double"):
        return server.double(value)
    if to.is_type(*_INTEGERS):
        if value.kind is Kind.INTEGER:
            return server.spell(server.choose("{a}"), INTEGER, value)
        if value.kind is Kind.FLOAT:  # halves go to the even neighbour
            template = server.choose(
                postgres="CAST(CAST({a} AS float8) AS bigint)", mysql="CAST(ROUND({a}) AS DECIMAL(65, 0))"
            )
        else:
            template = server.choose("CAST({a} AS BIGINT)", mysql="CAST({a} AS DECIMAL(65, 0))")
        return server.spell(template, INTEGER, value)
    require(to.is_type("decimal") and to.expressions)
    digits, scale = (*(int(part.name) for part in to.expressions), 0)[:2]
    require(scale <= _PRODUCT_SCALES["mysql"])
    if value.kind is Kind.FLOAT:
        require(scale <= 15)
        template = server.choose(
            "CAST({a} AS BIGINT) * {b}",
            mysql="CAST({a} AS DECIMAL(65, 0)) * {b}",
            snowflake="CAST({a} AS NUMBER) * {b}",
        )
        value = server.spell(template, INTEGER, _scaled(server, value, scale), number(f"{10**-scale:.{scale}f}"))
    template = server.choose("CAST({a} AS DECIMAL({b}, {c}))", mysql="CAST({a} AS DECIMAL(65, {c}))")
    return server.spell(template, ColumnType(Kind.DECIMAL, scale=scale), value, number(digits), number(scale))


def _counted(server: Server, flag: Term) -> Term:
    if not server.is_tested:
        return Term(sql("CAST($flag AS INTEGER)", flag=flag.node), INTEGER)
    return server.spell(server.choose("CAST({a} AS INTEGER)", mysql="{a} + 0"), INTEGER, flag)


def _summed(server: Server, node: Node) -> tuple[str, Term]:
    """An aggregate's operand, and the word before it."""
    is_distinct = isinstance(node.this, exp.Distinct)
    value = server.term(node.this.expressions[0] if is_distinct else node.this, NUMERIC | {Kind.BOOLEAN})
    if value.kind is Kind.BOOLEAN:
        value = _counted(server, value)
    return "DISTINCT " * is_distinct, server.double(value) if value.is_single else value


def _sum(server: Server, node: Node) -> Term:
    distinct, value = _summed(server, node)
    return server.spell(f"SUM({distinct}{{a}})", value.type, value)


def _average(server: Server, node: Node) -> Term:
    """Most servers round the mean of exact numbers to a few places."""
    distinct, value = _summed(server, node)
    plain, divided = f"AVG({distinct}{{a}})", f"CAST(SUM({distinct}{{a}}) AS DOUBLE) / COUNT({distinct}{{a}})"
    is_plain = value.kind is Kind.FLOAT or (server.name == "trino" and value.kind is Kind.INTEGER)
    return server.spell(server.choose(plain if is_plain else divided, postgres=plain), DOUBLE, value)


def _spread(server: Server, node: Node) -> Term:
    value = server.double(server.term(node.this, NUMERIC))
    return server.spell(server.choose(f"{_SPREADS[type(node)]}({{a}})"), DOUBLE, value)


def _is_nan(server: Server, node: Node) -> Term:
    template = server.choose("{a} = CAST('NaN' AS FLOAT)", mysql="{a} <> {a}", trino="is_nan({a})")
    return server.spell(template, BOOLEAN, server.term(node.this, {Kind.FLOAT}))


RULES: dict[type[Node], Rule] = {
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
