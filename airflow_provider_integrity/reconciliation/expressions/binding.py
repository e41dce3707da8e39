"""The spec's filters and aggregates: checked, written once, and bound to each side's columns."""

from dataclasses import dataclass

from sqlglot import exp

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.equality import TypePair
from ...probe.hash_inputs import Operand
from ...probe.relation import Relation
from ...probe.sql import TEMPLATE_DIALECT, Node, any_of, column, verbatim
from ...probe.types import Kind
from ...probe.user_sql import check_listed_casts, check_tree, checked_expression, excerpt
from ..columns.pairing import SIDES, SOURCE, ColumnMap, Names, Relations
from .column_values import ColumnValue, own_nodes, takes_text
from .rewrites import LONG_LIST, with_one_meaning
from .translation import translate


@dataclass(frozen=True)
class Expression:
    """One of the user's expressions, for one side."""

    tree: Node
    side: int
    columns: dict[str, Names]
    """By the name as written."""
    names: ColumnMap
    is_override: bool
    what: str
    """Its name in messages."""

    def bind(self, relations: Relations) -> Node:
        values = self._values(relations)
        engine = relations[self.side].engine

        def kind_of(node: Node) -> Kind | None:
            return values[node.name].kind if _is_own_column(node) else None

        if self.is_override:
            root: Node = exp.Paren(this=self.tree.copy())
        else:
            root = with_one_meaning(self.tree, kind_of, engine.session.started_at)
            check_listed_casts(root, self.what)
            check_tree(root.this, self.what)
        if self.is_override or engine.is_local:
            for reference in _own_columns(root):
                reference.replace(values[reference.name].node(as_text=takes_text(reference.parent)))
        else:
            root, unverified = translate(root, engine, values, self.what)
            self._warn(engine, unverified)
        return _with_lists_printed(root, engine)

    def bind_filter(self, relations: Relations) -> Node:
        """A cell that cannot be read is a difference, so the filter must not hide its row."""
        unreadable = (value.unreadable() for value in self._values(relations).values())
        return any_of([self.bind(relations), *filter(None, unreadable)])

    def _warn(self, engine: Engine, unverified: list[str]) -> None:
        side, is_filter = SIDES[self.side], self.what == "filter"
        if unverified:
            risk = "leave out rows that differ" if is_filter else "miss a difference"
            engine.session.warn(
                f"The {self.what} holds {'; '.join(unverified)}, which may not mean on {engine.name} what it does in"
                f" DuckDB, so it may {risk}. Write the {side}'s own in that engine's SQL, as"
                f" {side}_{'where' if is_filter else 'expr'}."
            )

    def _values(self, relations: Relations) -> dict[str, ColumnValue]:
        own, other = relations[self.side], relations[1 - self.side]
        values = {}
        for written, names in self.columns.items():
            described = own.column(names[self.side] or written)
            counterpart = other.column(name) if (name := names[1 - self.side]) else described
            type_pair = TypePair(described.type, counterpart.type, self.side == SOURCE, self.names.rule(names))
            operand = Operand(own.engine, own.cell(described.name), type_pair)
            values[written] = ColumnValue(described, operand, self.is_override)
        return values


def parse(
    shared: str | None, override: str | None, side: int, relation: Relation, names: ColumnMap, what: str
) -> Expression | None:
    """An override is in its side's own dialect. A shared expression is in DuckDB's, and is transpiled."""
    text = shared if override is None else override
    if text is None:
        return None
    tree = checked_expression(text, TEMPLATE_DIALECT if override is None else relation.engine.dialect, what)
    if any(isinstance(node, exp.Window | exp.Columns | exp.Placeholder) for node in own_nodes(tree)):
        raise InputError(f"The {what} cannot hold a window function, COLUMNS() or a parameter: {excerpt(text)}")
    tree = tree.transform(lambda node: _as_struct_field(node, relation), copy=False)
    columns = {}
    for reference in _own_columns(tree):
        names.on_side(reference.name, side, f"{what}'s column")
        columns[reference.name] = names.resolve(reference.name, "column")
    return Expression(tree, side, columns, names, override is not None, what)


def check_aggregates(expression: Expression, what: str) -> None:
    """Some engines would answer a bare column with any one row's value."""
    tree = expression.tree
    summarisers = (exp.AggFunc, exp.Anonymous, exp.Filter, exp.WithinGroup)
    if tree.find(exp.Select):
        raise InputError(f"The {what} cannot hold a subquery.")
    if not tree.find(*summarisers) or any(not node.find_ancestor(*summarisers) for node in _own_columns(tree)):
        raise InputError(f"The {what} must reduce its rows to one value, as SUM(...) or COUNT(...) does.")


def _as_struct_field(node: Node, relation: Relation) -> Node:
    """`address.city` parses as a table's column, but here it is a field of the column `address`."""
    if not isinstance(node, exp.Column) or not node.table or node.find_ancestor(exp.Select):
        return node
    first, *fields = node.parts
    holder = relation.find(first.name)
    if holder is None or holder.type.kind is not Kind.STRUCT:
        return node
    return exp.Dot.build([exp.Paren(this=column(first.name)), *(field.copy() for field in fields)])


def _own_columns(tree: Node) -> list[exp.Column]:
    return [node for node in own_nodes(tree) if isinstance(node, exp.Column)]


def _is_own_column(node: Node) -> bool:
    return isinstance(node, exp.Column) and not node.find_ancestor(exp.Select)


def _with_lists_printed(root: Node, engine: Engine) -> Node:
    """One node for a long IN list, which every query of the run would otherwise copy and print again."""
    for node in list(root.find_all(exp.In)):
        if len(node.expressions) > LONG_LIST and not any(member.find(exp.Column) for member in node.expressions):
            printed = engine.render(exp.Tuple(expressions=node.expressions))
            node.set("expressions", [verbatim(printed[1:-1])])
    return root
