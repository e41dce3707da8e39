"""What a column stands for in a filter or aggregate: the value that the row comparison takes it to hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from ...model.errors import InputError
from ...probe.equality import TypePair, equality_text
from ...probe.hash_inputs import Operand
from ...probe.sql import Node, sql, verbatim
from ...probe.types import INSTANTS, NUMBERS, TEXT, Column, ColumnType, Kind, NoPortableFormError
from ...probe.workspace.casts import storage_type
from ..columns.pairing import SIDES, SOURCE, TARGET

_READABLE = NUMBERS | INSTANTS


@dataclass(frozen=True)
class ColumnValue:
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
        return equality_text(engine, cell, _reading(type_pair, of))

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


def own_nodes(tree: Node) -> Iterator[Node]:
    """Each node before those under it, but none inside a subquery, whose columns are another table's."""
    return tree.walk(prune=lambda node: isinstance(node, exp.Select))


def takes_text(node: Node | None) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEXT_TYPES)
    return isinstance(node, exp.DPipe | exp.Concat | exp.ConcatWs | exp.Like | exp.ILike)


def _reading(type_pair: TypePair, of: ColumnType) -> TypePair:
    return replace(type_pair, other=of) if type_pair.own.kind is Kind.TEXT else type_pair


def _wide_type(of: ColumnType) -> str:
    if of.kind in (Kind.INTEGER, Kind.DECIMAL):
        return f"DECIMAL(38,{min(max(of.scale or 0, 10), 20):d})"
    return "TIMESTAMPTZ" if of.kind in INSTANTS else storage_type(of) or "VARCHAR"
