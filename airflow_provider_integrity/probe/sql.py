"""Build probes as sqlglot trees. Names and values enter as nodes, never as formatted text."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import sqlglot
from sqlglot import exp

Node = exp.Expr
Slot = Node | Sequence[Node]

TEMPLATE_DIALECT = "duckdb"
_POSITIONS = ("line", "col", "start", "end")


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(text: str, table: str | None = None) -> exp.Column:
    return exp.Column(this=name(text), table=name(table) if table else None)


def aliased(node: Node, alias: str) -> exp.Alias:
    return exp.Alias(this=node.copy(), alias=name(alias))


def numbered(nodes: Iterable[Node]) -> list[Node]:
    """Aliased c0, c1 and so on."""
    return [aliased(node, f"c{index}") for index, node in enumerate(nodes)]


def string(value: str) -> exp.Literal:
    return exp.Literal.string(value)


def number(value: object) -> Node:
    return exp.Literal.number(value)


def verbatim(text: str) -> Node:
    """SQL that is already in the engine's dialect, and safe as an operand."""
    return exp.Var(this=text)


def operand(node: Node) -> Node:
    """The node, in parentheses if an operator beside it could bind tighter."""
    return exp.Paren(this=node.copy()) if _is_operator(node) else node.copy()


def _is_operator(node: Node | None) -> bool:
    return isinstance(node, exp.Binary | exp.Unary | exp.Predicate) and not isinstance(node, exp.Paren)


def all_of(conditions: Iterable[Node]) -> Node:
    return _balanced([operand(node) for node in conditions], exp.And) or exp.true()


def any_of(conditions: Iterable[Node]) -> Node:
    return _balanced([operand(node) for node in conditions], exp.Or) or exp.false()


def _balanced(nodes: list[Node], join: Callable[..., Node]) -> Node | None:
    # A chain of 1,000 operators would pass the engines' limits on nesting.
    while len(nodes) > 1:
        pairs = [nodes[index : index + 2] for index in range(0, len(nodes), 2)]
        nodes = [exp.Paren(this=join(this=pair[0], expression=pair[1])) if pair[1:] else pair[0] for pair in pairs]
    if not nodes:
        return None
    # sqlglot's compiled build checks that what it is given as a condition is one.
    return nodes[0] if isinstance(nodes[0], exp.Condition) else exp.Paren(this=nodes[0])


def bare(tree: Node) -> Node:
    """The tree, stripped of comments and of positions in its text, which would be half the cost of each copy."""
    for node in tree.walk():
        node.comments = None
        node._meta = {key: value for key, value in node.meta.items() if key not in _POSITIONS} or None
    return tree


@lru_cache(maxsize=1024)
def _parsed(template: str) -> Node:
    return bare(sqlglot.parse_one(template, read=TEMPLATE_DIALECT))


def sql(template: str, /, **slots: Slot) -> Node:
    """Parse a constant template and put nodes in its `$slots`. The tree prints in any engine's dialect.

    A slot that stands in a list (of a SELECT, GROUP BY or call) takes a sequence. One that stands for a table
    takes `Relation.aliased(...)`.
    """
    root = exp.Paren(this=_parsed(template).copy())
    for placeholder in list(root.find_all(exp.Placeholder)):
        filling, parent = slots[placeholder.name], placeholder.parent
        if isinstance(filling, Node):
            if isinstance(parent, exp.Table):
                parent.replace(filling.copy())
            else:
                placeholder.replace(operand(filling) if _is_operator(parent) else filling.copy())
        elif isinstance(parent, exp.Ordered):
            parent.replace([_ordered_like(parent, node) for node in filling])
        elif placeholder.index is None:
            raise TypeError(f"${placeholder.name} does not stand in a list: {template}")
        else:
            placeholder.replace([node.copy() for node in filling])
    filled: Node = root.this
    return filled.pop()


def _ordered_like(pattern: exp.Ordered, node: Node) -> Node:
    ordered = pattern.copy()
    ordered.set("this", node.copy())
    return ordered
