"""The spec's filters and aggregates: checked, written once, and bound to each side's columns."""

from dataclasses import dataclass

from sqlglot import exp

from ..model.errors import InputError
from ..probe.engines.duckdb_types import storage_type
from ..probe.guard import checked_expression
from ..probe.relation import Relation
from ..probe.sql import TEMPLATE_DIALECT, Node, any_of, column, sql, verbatim
from ..probe.types import INSTANTS, NUMBERS, Column, ColumnType, Kind
from .columns import ColumnMap, Names


@dataclass(frozen=True)
class Expression:
    """One of the user's expressions, for one side."""

    tree: Node
    side: int
    columns: dict[str, Names]
    """By the name as written."""
    is_override: bool

    def bind(self, relation: Relation) -> Node:
        root = exp.Paren(this=self.tree.copy())
        for reference in _own_columns(root):
            described = self._column(relation, reference.name)
            # An override is the user's own SQL for that engine, so its collation is theirs to choose.
            as_stored = self.is_override and not _is_read_from_text(described)
            reference.replace(column(described.name) if as_stored else _value(relation, described))
        return root

    def bind_filter(self, relation: Relation) -> Node:
        """A cell that cannot be read is a difference, so the filter must not hide its row."""
        unreadable = [
            sql("$cell IS NOT NULL AND $value IS NULL", cell=column(described.name), value=_value(relation, described))
            for described in (self._column(relation, name) for name in self.columns)
            if _is_read_from_text(described)
        ]
        return any_of([self.bind(relation), *unreadable])

    def _column(self, relation: Relation, written: str) -> Column:
        return relation.column(self.columns[written][self.side] or written)


def parse(
    shared: str | None, override: str | None, side: int, relation: Relation, names: ColumnMap, what: str
) -> Expression | None:
    """An override is in its side's own dialect. A shared expression is in DuckDB's, and is transpiled."""
    text = shared if override is None else override
    if text is None:
        return None
    tree = checked_expression(text, TEMPLATE_DIALECT if override is None else relation.engine.dialect, what)
    if any(node.find_ancestor(exp.Select) is None for node in tree.find_all(exp.Window, exp.Columns, exp.Placeholder)):
        raise InputError(f"The {what} cannot hold a window function, COLUMNS() or a parameter: {text}")
    tree = tree.transform(lambda node: _as_struct_field(node, relation))
    columns = {}
    for reference in _own_columns(tree):
        names.on_side(reference.name, side, f"{what}'s column")
        columns[reference.name] = names.resolve(reference.name, "column")
    return Expression(tree, side, columns, override is not None)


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
    return [node for node in tree.find_all(exp.Column) if not node.find_ancestor(exp.Select)]


def _is_read_from_text(described: Column) -> bool:
    return bool(described.meant) or (described.type.as_text and described.type.kind in NUMBERS | INSTANTS)


def _value(relation: Relation, described: Column) -> Node:
    cell = column(described.name)
    if _is_read_from_text(described):
        wide = verbatim(_wide_type(described.meant or described.type))
        return relation.engine.native("TRY_CAST({cell} AS {type})", cell=cell, type=wide)
    return relation.engine.text(cell, described.type) if described.type.kind is Kind.TEXT else cell


def _wide_type(of: ColumnType) -> str:
    if of.kind in (Kind.INTEGER, Kind.DECIMAL):
        return f"DECIMAL(38,{min(max(of.scale or 0, 10), 20):d})"
    return "TIMESTAMPTZ" if of.kind in INSTANTS else storage_type(of) or "VARCHAR"
