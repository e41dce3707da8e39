"""Literals, comparisons, conditions, choices, casts and the plain aggregates, as each server must be given them."""

import re

from sqlglot import exp

from ...probe.sql import Node
from ...probe.types import TEXT, ColumnType, Kind
from .numbers import cast_to_number, number_literal
from .rewrites import COMPARISONS, LONG_LIST, TIMESTAMPS
from .terms import BOOLEAN, CLOCK_TEXT, INTEGER, TIMESTAMP, UUID_TEXT, Rule, Server, Term, require
from .text import printed
from .times import cast_to_time

_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_MOST_EXTREMES = 10
# In DuckDB, NaN equals itself and is greater than any number. In Trino, every comparison with it is false.
_WITH_NAN: dict[type[Node], str] = {
    exp.EQ: "{a} = {b} OR is_nan({a}) AND is_nan({b})",
    exp.NEQ: "{a} <> {b} AND NOT (is_nan({a}) AND is_nan({b}))",
    exp.GT: "{a} > {b} OR is_nan({a}) AND NOT is_nan({b})",
    exp.LT: "{a} < {b} OR is_nan({b}) AND NOT is_nan({a})",
    exp.GTE: "{a} >= {b} OR is_nan({a}) AND {b} IS NOT NULL",
    exp.LTE: "{a} <= {b} OR is_nan({b}) AND {a} IS NOT NULL",
}


def _literal(server: Server, node: Node) -> Term:
    return Term(node, TEXT) if node.is_string else number_literal(server, node)


def _parenthesised(server: Server, node: Node) -> Term:
    inner = server.term(node.this)
    is_literal = isinstance(inner.node, exp.Literal)
    return Term(inner.node.pop() if is_literal else node, inner.type)


def _condition(server: Server, node: Node | None) -> None:
    server.term(node, {Kind.BOOLEAN, Kind.NULL, Kind.INTEGER})  # MySQL's booleans are integers


def _connective(server: Server, node: Node) -> Term:
    for part in node.iter_expressions():
        _condition(server, part)
    return Term(node, BOOLEAN)


def _is(server: Server, node: Node) -> Term:
    value = server.term(node.this)
    _require_parentheses(node)
    if not isinstance(node.expression, exp.Null):
        _condition(server, node.this)
        require(isinstance(node.expression, exp.Boolean))
        if server.name in ("trino", "snowflake"):  # they have no IS TRUE
            template = "COALESCE({a} = {b}, FALSE)"
            return server.spell(
                f"NOT {template}" if node.args.get("negate") else template, BOOLEAN, value, node.expression
            )
    elif server.name == "postgres" and value.kind in (Kind.STRUCT, Kind.OTHER):  # a row of NULLs is NULL there
        return server.spell(f"num_nulls({{a}}) = {0 if node.args.get('negate') else 1}", BOOLEAN, value)
    return Term(node, BOOLEAN)


def _require_parentheses(node: Node) -> None:
    """Engines bind `a = b IS NULL` in different ways."""
    require(not any(isinstance(part, exp.Predicate | exp.Not) for part in node.iter_expressions()))


def _comparison(server: Server, node: Node) -> Term:
    require(not node.args.get("symmetric"))
    _require_parentheses(node)
    terms, shared = server.unify_in_place(
        node, [node.this, *(one for one in node.iter_expressions() if one is not node.this)]
    )
    if isinstance(node, _ORDERINGS):
        _require_order(server, terms, shared)
    if server.name == "trino" and shared.kind is Kind.FLOAT:
        return _with_nan(server, node, terms)
    if server.name == "postgres" and len(node.expressions) > LONG_LIST:
        _in_one_type(server, node, terms[0], shared)
    return Term(node, BOOLEAN)


def _in_one_type(server: Server, node: Node, value: Term, shared: ColumnType) -> None:
    """PostgreSQL hashes an IN list only if its type is the value's. Otherwise it reads all of it for each row."""
    if shared.kind is Kind.TIMESTAMP:
        if value.kind is Kind.DATE:
            node.set("this", server.spell("CAST({a} AS timestamp)", TIMESTAMP, value).node)
        for member in node.expressions:
            if isinstance(member, exp.Cast) and member.this.is_string:  # in UTC, as the session is
                member.to.set("this", exp.DType.TIMESTAMPTZ if value.type.zoned else exp.DType.TIMESTAMP)
    elif shared.kind is Kind.INTEGER and value.type.native in ("smallint", "integer"):
        is_wide = any(member.is_int and abs(member.to_py()) >= 2**31 for member in node.expressions)
        if is_wide or value.type.native == "smallint":  # only then, since a cast costs the index
            node.set("this", server.spell("CAST({a} AS bigint)", INTEGER, value).node)


def _require_order(server: Server, terms: list[Term], shared: ColumnType) -> None:
    require(shared.kind is not Kind.UUID or server.name == "postgres")
    if shared.kind is Kind.TEXT and not all(
        term.node.is_string and term.node.name.isascii() for term in terms[1:] or terms
    ):
        require(server.is_unicode)


def _with_nan(server: Server, node: Node, terms: list[Term]) -> Term:
    may_be_nan = [term.kind is Kind.FLOAT and not term.is_constant for term in terms]
    if isinstance(node, exp.Between) and any(may_be_nan[1:]):
        value, low, high = (server.term(node.args[key]) for key in ("this", "low", "high"))
        above, below = _WITH_NAN[exp.GTE], _WITH_NAN[exp.LTE].replace("{b}", "{c}")
        return server.spell(f"({above}) AND ({below})", BOOLEAN, value, low, high)
    if isinstance(node, exp.In):
        require(not (may_be_nan[0] and any(may_be_nan[1:])))
    greater = (
        may_be_nan[0] if isinstance(node, exp.GT | exp.GTE) else isinstance(node, exp.LT | exp.LTE) and may_be_nan[1]
    )
    if greater or (isinstance(node, exp.EQ | exp.NEQ) and all(may_be_nan)):
        return server.spell(_WITH_NAN[type(node)], BOOLEAN, *terms)
    return Term(node, BOOLEAN)


def _require_equality(server: Server, terms: list[Term]) -> None:
    """For a comparison that is implied, and so cannot be respelled."""
    if server.name == "trino":
        require(terms[0].kind is not Kind.FLOAT or all(term.is_constant for term in terms[1:]))


def _chosen(server: Server, node: Node, choices: list[Node]) -> Term:
    require(server.is_tested)
    return Term(node, server.unify_in_place(node, choices)[1])


def _case(server: Server, node: Node) -> Term:
    branches: list[Node] = node.args["ifs"]
    if node.this:
        _require_equality(server, server.unify_in_place(node, [node.this, *(one.this for one in branches)])[0])
    else:
        for branch in branches:
            _condition(server, branch.this)
    results = [*(branch.args["true"] for branch in branches), node.args.get("default")]
    return _chosen(server, node, list(filter(None, results)))


def _if(server: Server, node: Node) -> Term:
    _condition(server, node.this)
    return _chosen(server, node, list(filter(None, (node.args["true"], node.args.get("false")))))


def _coalesce(server: Server, node: Node) -> Term:
    return _chosen(server, node, [node.this, *node.expressions])


def _nullif(server: Server, node: Node) -> Term:
    first = server.term(node.this)
    terms, _ = server.unify_in_place(node, [node.this, node.expression])
    require(server.is_tested and (terms[0].type == first.type or first.kind is Kind.TEXT))
    _require_equality(server, terms)
    return Term(node, terms[0].type)


def _extreme(server: Server, node: Node) -> Term:
    """GREATEST and LEAST skip NULLs in DuckDB and PostgreSQL. Elsewhere one NULL makes the result NULL."""
    terms, shared = server.unify([node.this, *node.expressions])
    _require_order(server, terms, shared)
    require(len(terms) <= _MOST_EXTREMES and not (server.name == "trino" and shared.kind is Kind.FLOAT))
    slots = [f"{{{slot}}}" for slot in "abcdefghij"[: len(terms)]]
    filled = ", ".join(f"COALESCE({', '.join([slot, *slots])})" for slot in slots)
    arguments = server.choose(filled, postgres=", ".join(slots))
    return server.spell(f"{node.key.upper()}({arguments})", shared, *terms)


def _cast(server: Server, node: Node) -> Term:
    value, to = server.term(node.this), node.args["to"]
    if value.kind is Kind.NULL:
        return Term(node, value.type)
    if to.this in exp.DataType.TEXT_TYPES:
        return printed(server, value)
    if to.this is exp.DType.DATE or to.this in TIMESTAMPS:
        return cast_to_time(server, node)
    if to.is_type("time") and value.node.is_string and re.fullmatch(CLOCK_TEXT, value.node.name):
        return Term(node, ColumnType(Kind.TIME))
    if to.is_type("uuid") and value.node.is_string and re.fullmatch(UUID_TEXT, value.node.name):
        return server.spell(server.choose("CAST({a} AS UUID)", snowflake=None), ColumnType(Kind.UUID), value)
    if to.is_type("boolean"):
        require(value.kind in (Kind.BOOLEAN, Kind.INTEGER))
        return server.spell(server.choose("{a}" if value.kind is Kind.BOOLEAN else "{a} <> 0"), BOOLEAN, value)
    return cast_to_number(server, value, to)


def _count(server: Server, node: Node) -> Term:
    require(not node.expressions)
    if isinstance(node.this, exp.Distinct):
        require(len(node.this.expressions) == 1)
        server.unify(node.this.expressions)
    elif node.this and not isinstance(node.this, exp.Star):
        server.term(node.this)
    return Term(node, INTEGER)


def _least_or_most(server: Server, node: Node) -> Term:
    require(not node.expressions)
    terms, shared = server.unify_in_place(node, [node.this])
    _require_order(server, terms, shared)
    if server.name == "postgres" and shared.kind is Kind.BOOLEAN:
        return server.spell("bool_or({a})" if isinstance(node, exp.Max) else "bool_and({a})", shared, *terms)
    if server.name == "trino" and shared.kind is Kind.FLOAT and isinstance(node, exp.Max):
        return server.spell("COALESCE(max(IF(is_nan({a}), {a})), max({a}))", shared, *terms)
    return Term(node, shared)


def _all_or_any(server: Server, node: Node) -> Term:
    require(server.is_tested)
    if server.name == "mysql" and server.term(node.this).kind is Kind.INTEGER:
        return server.spell(
            "MIN({a} <> 0)" if isinstance(node, exp.LogicalAnd) else "MAX({a} <> 0)", BOOLEAN, node.this
        )
    server.term(node.this, {Kind.BOOLEAN})
    return Term(node, BOOLEAN)


RULES: dict[type[Node], Rule] = {
    exp.Literal: _literal,
    exp.Boolean: lambda _, node: Term(node, BOOLEAN),
    exp.Null: lambda _, node: Term(node, ColumnType(Kind.NULL)),
    exp.Paren: _parenthesised,
    **dict.fromkeys((exp.And, exp.Or, exp.Not), _connective),
    exp.Is: _is,
    **dict.fromkeys(COMPARISONS, _comparison),
    exp.Case: _case,
    exp.If: _if,
    exp.Coalesce: _coalesce,
    exp.Nullif: _nullif,
    **dict.fromkeys((exp.Greatest, exp.Least), _extreme),
    exp.Cast: _cast,
    exp.Count: _count,
    **dict.fromkeys((exp.Min, exp.Max), _least_or_most),
    **dict.fromkeys((exp.LogicalAnd, exp.LogicalOr), _all_or_any),
}
