"""The spec's filters and aggregates: checked, written once, and bound to each side's columns."""

from dataclasses import dataclass, replace

from sqlglot import exp

from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.equality import TypePair, equality_text
from ...probe.hash_inputs import Operand
from ...probe.relation import Relation
from ...probe.sql import TEMPLATE_DIALECT, Node, any_of, column, sql, verbatim
from ...probe.types import INSTANTS, NUMBERS, TEXT, Column, ColumnType, Kind, NoPortableFormError
from ...probe.user_sql import check_listed_casts, check_tree, checked_expression, excerpt
from ...probe.workspace.casts import storage_type
from ..columns.pairing import SIDES, SOURCE, TARGET, ColumnMap, Names, Relations
from .rewrites import LONG_LIST, own_nodes, with_one_meaning
from .translation import translate

_READABLE = NUMBERS | INSTANTS


@dataclass(frozen=True)
class ColumnValue:
    """What a column stands for in an expression: the value that the row comparison takes it to hold."""

    described: Column
    operand: Operand
    is_override: bool
    """An override is the user's own SQL for that engine, so it sees a database's columns as they are stored."""

    @property
    def read_as(self) -> ColumnType | None:
        """The type to read the column as, if the workspace holds it as text."""
        own, other = self.operand.type_pair.own, self.operand.type_pair.other
        if self.described.meant:
            return self.described.meant
        if own.as_text and own.kind in _READABLE:
            return own
        meets_type = own.kind is Kind.TEXT and other.kind in _READABLE
        return other if meets_type and self.operand.is_local and not self.is_override else None

    @property
    def kind(self) -> Kind:
        return (self.read_as or self.described.type).kind

    def type(self, *, as_text: bool = False) -> ColumnType | None:
        """That of a server's `node`. None for text that the workspace would read as a number or a time."""
        own, other = self.operand.type_pair.own, self.operand.type_pair.other
        if own.kind is Kind.TEXT:
            return TEXT if as_text or other.kind not in _READABLE else None
        return ColumnType(Kind.TIMESTAMP) if self.operand.type_pair.zone else own

    def node(self, *, as_text: bool = False) -> Node:
        engine, cell, type_pair = self.operand.engine, self.operand.value, self.operand.type_pair
        if type_pair.own.kind is Kind.NULL and self.operand.is_local:
            return sql("NULL")  # it is stored as text, which would not go with a number or a date
        if (of := self.read_as) and not as_text:
            return engine.native("TRY_CAST({text} AS {type})", text=self._text(of), type=verbatim(_wide_type(of)))
        if self.is_override:
            return cell
        if type_pair.own.kind is Kind.TEXT:
            return engine.text(cell, type_pair.own)
        return self._in_utc(type_pair.zone) if type_pair.zone else cell

    def unreadable(self) -> Node | None:
        """The condition that a cell cannot be read as `read_as`."""
        if (of := self.read_as) is None:
            return None
        return sql("$text IS NOT NULL AND $value IS NULL", text=self._text(of), value=self.node())

    def _text(self, of: ColumnType) -> Node:
        engine, cell, type_pair = self.operand.engine, self.operand.value, self.operand.type_pair
        if of.kind not in _READABLE or (self.described.meant and not type_pair.zone):
            return cell  # a file's reader has written it plainly already
        reading = replace(type_pair, other=of) if type_pair.own.kind is Kind.TEXT else type_pair
        return equality_text(engine, cell, reading)

    def _in_utc(self, zone: str) -> Node:
        engine, type_pair = self.operand.engine, self.operand.type_pair
        try:
            return engine.from_zone(engine.instant(self.operand.value, type_pair.own), zone)
        except NoPortableFormError:
            side = SIDES[SOURCE if type_pair.is_source else TARGET]
            raise InputError(
                f"{engine.label} cannot apply the timezone rule to {self.described.name!r} in a filter or aggregate."
                f" Write that side's own, in its local time, as {side}_where or {side}_expr."
            ) from None


def takes_text(node: Node | None) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEXT_TYPES)
    return isinstance(node, exp.DPipe | exp.Concat | exp.ConcatWs | exp.Like | exp.ILike)


def _wide_type(of: ColumnType) -> str:
    if of.kind in (Kind.INTEGER, Kind.DECIMAL):
        return f"DECIMAL(38,{min(max(of.scale or 0, 10), 20):d})"
    return "TIMESTAMPTZ" if of.kind in INSTANTS else storage_type(of) or "VARCHAR"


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
            is_own = isinstance(node, exp.Column) and not node.find_ancestor(exp.Select)
            return values[node.name].kind if is_own else None

        def value_of(reference: Node) -> tuple[Node, ColumnType | None]:
            value, parent = values[reference.name], reference.parent
            return value.node().copy(), value.type(as_text=takes_text(parent) or isinstance(parent, exp.Cast | exp.Is))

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
            root, unverified = translate(root, engine, value_of, self.what)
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


def check_aggregates(expression: Expression) -> None:
    """Some engines would answer a bare column with any one row's value."""
    tree, what = expression.tree, expression.what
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


def _with_lists_printed(root: Node, engine: Engine) -> Node:
    """One node for a long IN list, which every query of the run would otherwise copy and print again."""
    for node in list(root.find_all(exp.In)):
        if len(node.expressions) > LONG_LIST and not any(member.find(exp.Column) for member in node.expressions):
            printed = engine.render(exp.Tuple(expressions=node.expressions))
            node.set("expressions", [verbatim(printed[1:-1])])
    return root
