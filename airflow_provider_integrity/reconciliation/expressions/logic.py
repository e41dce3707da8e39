"""Literals, comparisons, conditions, choices, casts and the plain aggregates, as each server must be given them."""

import re

from sqlglot import exp

from ...probe.sql import Node
from ...probe.types import TEXT, ColumnType, Kind
from .numbers import cast_to_number, number_literal
from .rewrites import COMPARISONS, LONG_LIST, TIMESTAMPS
from .terms import BOOLEAN, CLOCK_TEXT, INTEGER, UUID_TEXT, NodeRule, Term, TermBuilder, require
from .text import printed
from .times import cast_to_time

_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_MOST_EXTREMES = 10


def _literal(builder: TermBuilder, node: Node) -> Term:
    return Term(node, TEXT) if node.is_string else number_literal(builder, node)


def _parenthesised(builder: TermBuilder, node: Node) -> Term:
    inner = builder.term(node.this)
    is_literal = isinstance(inner.node, exp.Literal)
    return Term(inner.node.pop() if is_literal else node, inner.type)


def _condition(builder: TermBuilder, node: Node | None) -> None:
    builder.term(node, {Kind.BOOLEAN, Kind.NULL, Kind.INTEGER})  # some engines' booleans are integers


def _connective(builder: TermBuilder, node: Node) -> Term:
    for part in node.iter_expressions():
        _condition(builder, part)
    return Term(node, BOOLEAN)


def _is(builder: TermBuilder, node: Node) -> Term:
    value = builder.term(node.this)
    _require_parentheses(node)
    prefix = "not_" if node.args.get("negate") else ""
    if not isinstance(node.expression, exp.Null):
        _condition(builder, node.this)
        require(isinstance(node.expression, exp.Boolean))
        if builder.has("is_true"):
            return builder.call(f"{prefix}is_true", BOOLEAN, value, node.expression)
    elif builder.has("row_is_null") and value.kind in (Kind.STRUCT, Kind.OTHER):
        return builder.call(f"{prefix}row_is_null", BOOLEAN, value)
    return Term(node, BOOLEAN)


def _require_parentheses(node: Node) -> None:
    """Engines bind `a = b IS NULL` in different ways."""
    require(not any(isinstance(part, exp.Predicate | exp.Not) for part in node.iter_expressions()))


def _comparison(builder: TermBuilder, node: Node) -> Term:
    require(not node.args.get("symmetric"))
    _require_parentheses(node)
    terms, shared = builder.unify_in_place(
        node, [node.this, *(one for one in node.iter_expressions() if one is not node.this)]
    )
    if isinstance(node, _ORDERINGS):
        _require_order(builder, terms, shared)
    if builder.functions.nan_is_unordered and shared.kind is Kind.FLOAT:
        return _with_nan(builder, node, terms)
    if len(node.expressions) > LONG_LIST:
        builder.functions.tune_long_list(node, terms[0].type, shared)
    return Term(node, BOOLEAN)


def _require_order(builder: TermBuilder, terms: list[Term], shared: ColumnType) -> None:
    require(shared.kind is not Kind.UUID or builder.functions.orders_uuids)
    if shared.kind is Kind.TEXT and not all(
        term.node.is_string and term.node.name.isascii() for term in terms[1:] or terms
    ):
        require(builder.is_unicode)


def _with_nan(builder: TermBuilder, node: Node, terms: list[Term]) -> Term:
    may_be_nan = [term.kind is Kind.FLOAT and not term.is_constant for term in terms]
    if isinstance(node, exp.Between) and any(may_be_nan[1:]):
        value, low, high = (builder.term(node.args[key]) for key in ("this", "low", "high"))
        above, below = (str(builder.functions.templates[f"{key}_of_float"]) for key in ("gte", "lte"))
        return builder.fill(f"({above}) AND ({below.replace('{b}', '{c}')})", BOOLEAN, value, low, high)
    if isinstance(node, exp.In):
        require(not (may_be_nan[0] and any(may_be_nan[1:])))
    greater = (
        may_be_nan[0] if isinstance(node, exp.GT | exp.GTE) else isinstance(node, exp.LT | exp.LTE) and may_be_nan[1]
    )
    if greater or (isinstance(node, exp.EQ | exp.NEQ) and all(may_be_nan)):
        return builder.call(f"{node.key}_of_float", BOOLEAN, *terms)
    return Term(node, BOOLEAN)


def _require_equality(builder: TermBuilder, terms: list[Term]) -> None:
    """For a comparison that is implied, and so cannot be rewritten."""
    if builder.functions.nan_is_unordered:
        require(terms[0].kind is not Kind.FLOAT or all(term.is_constant for term in terms[1:]))


def _chosen(builder: TermBuilder, node: Node, choices: list[Node]) -> Term:
    require(builder.is_tested)
    return Term(node, builder.unify_in_place(node, choices)[1])


def _case(builder: TermBuilder, node: Node) -> Term:
    branches: list[Node] = node.args["ifs"]
    if node.this:
        _require_equality(builder, builder.unify_in_place(node, [node.this, *(one.this for one in branches)])[0])
    else:
        for branch in branches:
            _condition(builder, branch.this)
    results = [*(branch.args["true"] for branch in branches), node.args.get("default")]
    return _chosen(builder, node, list(filter(None, results)))


def _if(builder: TermBuilder, node: Node) -> Term:
    _condition(builder, node.this)
    return _chosen(builder, node, list(filter(None, (node.args["true"], node.args.get("false")))))


def _coalesce(builder: TermBuilder, node: Node) -> Term:
    return _chosen(builder, node, [node.this, *node.expressions])


def _nullif(builder: TermBuilder, node: Node) -> Term:
    first = builder.term(node.this)
    terms, _ = builder.unify_in_place(node, [node.this, node.expression])
    require(builder.is_tested and (terms[0].type == first.type or first.kind is Kind.TEXT))
    _require_equality(builder, terms)
    return Term(node, terms[0].type)


def _extreme(builder: TermBuilder, node: Node) -> Term:
    """GREATEST and LEAST skip NULLs in DuckDB. On most servers, one NULL makes the result NULL."""
    terms, shared = builder.unify([node.this, *node.expressions])
    _require_order(builder, terms, shared)
    require(builder.is_tested and len(terms) <= _MOST_EXTREMES)
    require(not (builder.functions.nan_is_unordered and shared.kind is Kind.FLOAT))
    slots = [f"{{{slot}}}" for slot in "abcdefghij"[: len(terms)]]
    if not builder.functions.greatest_skips_nulls:
        slots = [f"COALESCE({', '.join([slot, *slots])})" for slot in slots]
    return builder.fill(f"{node.key.upper()}({', '.join(slots)})", shared, *terms)


def _cast(builder: TermBuilder, node: Node) -> Term:
    value, to = builder.term(node.this), node.args["to"]
    if value.kind is Kind.NULL:
        return Term(node, value.type)
    if to.this in exp.DataType.TEXT_TYPES:
        return printed(builder, value)
    if to.this is exp.DType.DATE or to.this in TIMESTAMPS:
        return cast_to_time(builder, node)
    if to.is_type("time") and value.node.is_string and re.fullmatch(CLOCK_TEXT, value.node.name):
        return Term(node, ColumnType(Kind.TIME))
    if to.is_type("uuid") and value.node.is_string and re.fullmatch(UUID_TEXT, value.node.name):
        return builder.call("to_uuid", ColumnType(Kind.UUID), value)
    if to.is_type("boolean"):
        require(value.kind in (Kind.BOOLEAN, Kind.INTEGER))
        return builder.call("unchanged" if value.kind is Kind.BOOLEAN else "to_boolean", BOOLEAN, value)
    return cast_to_number(builder, value, to)


def _count(builder: TermBuilder, node: Node) -> Term:
    require(not node.expressions)
    if isinstance(node.this, exp.Distinct):
        require(len(node.this.expressions) == 1)
        builder.unify(node.this.expressions)
    elif node.this and not isinstance(node.this, exp.Star):
        builder.term(node.this)
    return Term(node, INTEGER)


def _least_or_most(builder: TermBuilder, node: Node) -> Term:
    require(not node.expressions)
    terms, shared = builder.unify_in_place(node, [node.this])
    _require_order(builder, terms, shared)
    operation = f"{node.key}_of_{shared.kind}"
    return builder.call(operation, shared, *terms) if builder.has(operation) else Term(node, shared)


def _all_or_any(builder: TermBuilder, node: Node) -> Term:
    require(builder.is_tested)
    if builder.has(operation := f"{node.key}_of_{builder.term(node.this).kind}"):
        return builder.call(operation, BOOLEAN, node.this)
    builder.term(node.this, {Kind.BOOLEAN})
    return Term(node, BOOLEAN)


RULES: dict[type[Node], NodeRule] = {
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
