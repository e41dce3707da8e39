"""How a dimension's key meets its facts' columns, whose types may differ from its own.

A member is always named as the dimension writes it, since ids and repairs rest on that. The facts' keys are converted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import INSTANTS, TEXT, Column, ColumnType, Kind
from ..sql import key_casts, values
from ..sql.key_casts import READABLE, read_as
from ..sql.nodes import at, col, equal, named
from ..sql.values import cell, cell_text, exact

_MOST_DIGITS = 38
# A value that the dimension writes in two ways, as 07 and 007, is left out: its facts keep their own text.
_MEMBER_TEXTS = """
SELECT $values, $texts FROM (SELECT DISTINCT * FROM $keys) AS k GROUP BY $values HAVING COUNT(*) = 1
"""


@dataclass(frozen=True)
class KeyColumns:
    """One table's columns for a key."""

    columns: Sequence[Column]
    from_text_file: bool
    """Then their types are only a reading of text, and no other text is read as them."""


class JoinKey:
    """A dimension's business key or its surrogate key."""

    def __init__(self, table: Relation, own: KeyColumns, links: Sequence[KeyColumns]) -> None:
        self._table, self._engine, self._own = table, table.engine, own
        self.as_text = [meet_as_text(part) for part in zip(own.columns, *(link.columns for link in links), strict=True)]
        """For each part, whether all sides are joined by their canonical texts."""

    def type(self, index: int, link: KeyColumns | None = None) -> ColumnType:
        """The type of one of `cells`, or of `fact_cells`."""
        return TEXT if self.as_text[index] else (link or self._own).columns[index].type

    def cells(self) -> list[Node]:
        """The dimension's side of the join."""
        parts = zip(self._own.columns, self.as_text, strict=True)
        return [cell_text(self._engine, part) if as_text else exact(self._engine, part) for part, as_text in parts]

    def fact_cells(self, link: KeyColumns, alias: str) -> tuple[list[Node], list[exp.Join]]:
        """A fact table's side of the join, and what must be joined to it as `alias` to work that out."""
        cells = [self._fact_cell(index, link) for index in range(len(link.columns))]
        if not self.reads_members(link):
            return cells, []
        indexes = range(len(cells))
        same_value = equal(cells, [col(f"value{index}", alias) for index in indexes])
        texts = [
            sql("COALESCE($member, $own)", member=col(f"spelling{index}", alias), own=cells[index])
            if self.as_text[index]
            else cells[index]
            for index in indexes
        ]
        return texts, [exp.Join(this=at(self._member_texts(link), alias), on=same_value, side="LEFT")]

    def reads_members(self, link: KeyColumns) -> bool:
        """Whether the dimension's text is read as this link's type. Then several members may have one value."""
        return any(_is_read(self._own.columns[index], link, index) for index in range(len(link.columns)))

    def by_value(self, keys: Sequence[Node], link: KeyColumns) -> list[Node]:
        """Either side of the join, as a value that is the same for all members that one fact finds."""
        return [
            read_as(self._engine, key, link.columns[index].type) if _is_read(part, link, index) else key
            for index, (key, part) in enumerate(zip(keys, self._own.columns, strict=True))
        ]

    def text(self, joinable: Node, index: int, link: KeyColumns | None = None) -> Node:
        """The canonical text of one of `cells`. That of a fact's is written as its member's."""
        own, members = self.type(index, link), self.type(index)
        return joinable if own.kind in values.HELD_AS_TEXT else self._text_like(joinable, own, members)

    def readings(self, link: KeyColumns) -> list[tuple[bool, Column, ColumnType]]:
        """The text columns that are read as another type for this link: whether it is the link's, and as which."""
        return [
            (side is link, part, other.columns[index].type)
            for side, other in ((link, self._own), (self._own, link))
            for index, part in enumerate(side.columns)
            if _is_read(part, other, index)
        ]

    def _fact_cell(self, index: int, link: KeyColumns) -> Node:
        part, members = link.columns[index], self._own.columns[index].type
        if _is_read(part, self._own, index):
            return read_as(self._engine, exact(self._engine, part), members)
        if self.as_text[index]:
            return self._text_like(cell(part), part.type, members)
        return exact(self._engine, part)

    def _member_texts(self, link: KeyColumns) -> Node:
        """A query for each key's value as the link's types read it, and for how the dimension writes it."""
        columns, indexes = [], range(len(link.columns))
        for index, value, text in zip(indexes, self.by_value(self.cells(), link), self.cells(), strict=True):
            columns += [named(value, f"value{index}"), named(text, f"spelling{index}")]
        texts = [f"spelling{index}" for index in indexes if self.as_text[index]]
        return sql(
            _MEMBER_TEXTS,
            values=[col(f"value{index}") for index in indexes],
            texts=[named(sql("MIN($only)", only=col(name)), name) for name in texts],
            keys=at(self._table.select(columns), "k"),
        )

    def _text_like(self, value: Node, of: ColumnType, members: ColumnType) -> Node:
        if {of.kind, members.kind} == INSTANTS:
            return values.instant_text_as(self._engine, value, of, members)
        if key_casts.needs_conversion(of, members):
            return key_casts.text_as(self._engine, value, of, members)
        return values.as_text(self._engine, value, of)


def meet_as_text(columns: Sequence[Column]) -> bool:
    """Whether columns that are joined to each other can be compared only by their canonical texts."""
    types = [part.type for part in columns]
    kinds = {of.kind for of in types}
    if any(of.as_text for of in types):
        return True
    if kinds <= {Kind.INTEGER, Kind.DECIMAL}:
        return len(set(types)) > 1 and _common_digits(types) > _MOST_DIGITS
    if kinds <= INSTANTS:  # a type with nanoseconds may end in 2262
        return len({values.is_finer(part) for part in columns}) > 1
    return len(kinds) > 1


def _common_digits(types: Sequence[ColumnType]) -> int:
    """The width of a decimal that holds them all. Past the widest, an engine fails or compares them as floats."""
    # An engine whose decimals can be unbounded compares any two.
    whole = (_MOST_DIGITS + 1 if of.kind is Kind.INTEGER else 0 for of in types if of.precision is None)
    bounded = (of.precision - (of.scale or 0) for of in types if of.precision is not None)
    return max((*whole, *bounded)) + max(0, *(of.scale or 0 for of in types))


def _is_read(part: Column, other: KeyColumns, index: int) -> bool:
    """Whether a column is text that is read as the type of the other side's."""
    return part.type.kind is Kind.TEXT and other.columns[index].type.kind in READABLE and not other.from_text_file
