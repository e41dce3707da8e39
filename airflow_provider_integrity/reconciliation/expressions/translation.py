"""Write a shared expression for a server. A part that has no rule is left to sqlglot, and is named in a warning."""

from collections.abc import Callable

from sqlglot import exp

from ...probe.engines.base import Engine
from ...probe.sql import TEMPLATE_DIALECT, Node
from ...probe.types import ColumnType, Kind
from ...probe.user_sql import MAX_CHARACTERS, excerpt, too_involved
from . import logic, numbers, text, times
from .rewrites import COMPARISONS, own_nodes
from .terms import MayDifferError, Term, TermBuilder, require

_RULES = logic.RULES | numbers.RULES | text.RULES | times.RULES
# Not values. The rule of the node above reads them, or else fails.
_CLAUSES = (
    exp.Identifier, exp.DataType, exp.DataTypeParam, exp.Var, exp.Star, exp.Distinct, exp.Interval, exp.Order,
    exp.Ordered, exp.Where, exp.Subquery, exp.JSONPath, exp.JSONPathPart,
)  # fmt: skip
# Not worth naming beside an operand that may differ.
_PLAIN = (*COMPARISONS, exp.Connector, exp.Not, exp.Paren, exp.Is, exp.Escape, exp.Case, exp.Count, exp.Sum)
_QUOTED_LENGTH = 100

ValueOf = Callable[[Node], tuple[Node, ColumnType | None]]
"""What a column reference stands for on the server, and its type if that is DuckDB's too."""


def translate(root: Node, engine: Engine, value_of: ValueOf, what: str) -> tuple[Node, list[str]]:
    """The tree for that engine, and the parts of it that may mean something else there, one of each sort."""
    builder, holder = TermBuilder(engine), exp.Paren(this=root.copy())
    named: dict[str, str] = {}
    affected: set[int] = set()
    pairs = list(zip(own_nodes(root), own_nodes(holder.this), strict=True))
    for written, node in reversed(pairs):  # each node after those under it
        inherited = any(id(operand) in affected for operand in written.iter_expressions())
        builder.may_differ = False
        try:
            _translate_node(builder, node, value_of)
        except MayDifferError:
            builder.may_differ = True
            # Some of sqlglot's own translations repeat an operand.
            if inherited and _is_call(node) and len(engine.render(node)) > MAX_CHARACTERS:
                raise too_involved(what) from None
        if builder.may_differ or inherited:
            affected.add(id(written))
        if builder.may_differ and not (inherited and isinstance(written, _PLAIN)) and _sort(written) not in named:
            named[_sort(written)] = _named(written)
    return holder.this.pop(), list(named.values())


def _translate_node(builder: TermBuilder, node: Node, value_of: ValueOf) -> None:
    if isinstance(node, exp.Column):
        _column(builder, node, *value_of(node))
    elif not isinstance(node, _CLAUSES) and not (node.arg_key == "ifs" and isinstance(node.parent, exp.Case)):
        require(type(node) in _RULES)
        term = _RULES[type(node)](builder, node)
        if builder.keep(term) is not node:
            _put(term.node, node)


def _column(builder: TermBuilder, reference: Node, node: Node, of: ColumnType | None) -> None:
    if of and of.native in builder.functions.coerced_integer_types:
        node = builder.call("flag_to_integer", of, node).node
    elif of and of.kind is Kind.FLOAT and builder.has("float_column"):
        node = builder.call("float_column", of, node).node
    _put(node, reference)
    if of is None:
        raise MayDifferError
    builder.keep(Term(node, of))


def _put(new: Node, old: Node) -> None:
    """As `replace`, which would visit every member of the list that holds it."""
    if old.parent is None or old.index is None:
        old.replace(new)
    else:
        old.parent.args[old.arg_key or ""][old.index] = new
        new.parent, new.arg_key, new.index = old.parent, old.arg_key, old.index


def _is_call(node: Node) -> bool:
    return isinstance(node, exp.Func) and not isinstance(node, exp.Connector)


def _sort(node: Node) -> str:
    if isinstance(node, exp.Cast):
        return f"{node.key} {node.to.this}"
    if isinstance(node, exp.Anonymous | exp.Column | exp.Extract):
        return f"{node.key} {node.name.lower()}"
    return node.key


def _named(node: Node) -> str:
    quoted = f"`{excerpt(node.sql(TEMPLATE_DIALECT, normalize_functions='lower'), _QUOTED_LENGTH)}`"
    if isinstance(node, exp.Column):
        return f"the text column {quoted} as a number or a time"
    return f"the subquery {quoted}" if isinstance(node, exp.Select) else quoted
