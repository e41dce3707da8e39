"""A table, query or set of files that an engine can scan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from ..model.errors import InputError, nearest
from .sql import Node, aliased, column, name, sql
from .types import Column, ColumnType

if TYPE_CHECKING:
    from .engines.base import Engine


@dataclass(frozen=True)
class Relation:
    engine: "Engine"
    source: Node
    """What follows FROM: a table or a subquery, with no alias."""
    columns: tuple[Column, ...]
    label: str
    """Its name in messages and reports. Holds no password."""
    reading: dict[str, Any] = field(default_factory=dict)
    """How a file was read, for the report."""
    untyped: "UntypedCells | None" = None
    """Set while the columns are a text file's cells, still to be given types."""
    loose_names: bool = False
    """People typed the header, so spaces in a name may stand for underscores."""
    withheld: tuple[str, ...] = ()
    """The columns that this role may not read. They can be named, as to exclude them, but `source` lacks them."""
    has_unseen_columns: bool = False
    """More may be withheld, whose names this role is not told."""
    invisible: tuple[str, ...] = ()
    """Those of its columns that the table leaves out of `SELECT *`, so that `source` names every column."""

    @property
    def unreadable(self) -> str:
        """The columns that this role may not read, for a message. Empty if there are none."""
        return "some columns" if self.has_unseen_columns else ", ".join(self.withheld)

    @property
    def grants_hint(self) -> str:
        """To follow a message about a column that is not there."""
        return f" This role may not read some columns of {self.label}, so check its grants." * self.has_unseen_columns

    @property
    def is_read_anew(self) -> bool:
        """Whether each query streams it from a reader, which is spared the columns that `only` leaves out."""
        return False

    def aliased(self, alias: str = "t") -> Node:
        node = self.source.copy()
        node.set("alias", exp.TableAlias(this=name(alias)))
        return node

    def select(self, expressions: Sequence[Node]) -> exp.Select:
        return exp.Select(expressions=[node.copy() for node in expressions], from_=exp.From(this=self.aliased()))

    def where(self, condition: Node) -> "Relation":
        query = sql("SELECT * FROM $rows WHERE $condition", rows=self.aliased(), condition=condition)
        return replace(self, source=exp.Subquery(this=query))

    def to_compare(self, condition: Node | None) -> "Relation":
        """The rows that a reconcile is about to scan, under its filter. A lake table chooses its files here."""
        return self if condition is None else self.where(condition)

    def part(self, condition: Node) -> "Relation":
        """Some of the rows that `to_compare` gave. A lake table chooses its files again."""
        return self.where(condition)

    def aggregate(self, *aggregates: Node) -> tuple[Any, ...]:
        return self.engine.rows(self.select(aggregates))[0]

    def count_rows(self) -> int:
        return int(self.aggregate(sql("COUNT(*)"))[0])

    def derive(self, values: Sequence[tuple[Column, Node]]) -> "Relation":
        """A relation of new columns, each computed from this one's."""
        query = self.select([aliased(value, described.alias or described.name) for described, value in values])
        return replace(self, source=exp.Subquery(this=query), columns=tuple(described for described, _ in values))

    def only(self, columns: Sequence[Column]) -> "Relation":
        return self.derive([(described, self._cell(described)) for described in columns])

    def readable(self) -> "Relation":
        """Without the columns that are withheld."""
        if not self.withheld:
            return self
        return replace(self, columns=tuple(one for one in self.columns if one.name not in self.withheld))

    def find(self, wanted: str) -> Column | None:
        """The column of that name. Letter case counts only where it tells two columns apart."""
        matches = self._by_name.get(name_key(wanted, self.loose_names), [])
        if len(matches) > 1:
            exact = [match for match in matches if match.name == wanted]
            if len(exact) != 1:
                names = ", ".join(repr(match.name) for match in matches)
                raise InputError(f"{wanted!r} could mean several columns of {self.label}: {names}.")
            return exact[0]
        return matches[0] if matches else None

    def column(self, wanted: str, role: str = "column") -> Column:
        if found := self.find(wanted):
            return found
        if name_key(wanted) in map(name_key, self.withheld):
            raise self._not_granted(wanted, role)
        hint = nearest(wanted, (described.name for described in self.columns))
        raise InputError(f"The {role} {wanted!r} is not in {self.label}. {hint}{self.grants_hint}")

    def cell(self, wanted: str) -> Node:
        """The column of that name, for a query on this relation."""
        return self._cell(self.column(wanted))

    def _cell(self, described: Column) -> Node:
        if described.name in self.withheld:
            raise self._not_granted(described.name, "column")
        return column(described.alias or described.name)

    def _not_granted(self, wanted: str, role: str) -> InputError:
        return InputError(
            f"This role may not read the {role} {wanted!r} of {self.label}."
            " Grant it SELECT on that column, or exclude the column from the check."
        )

    @cached_property
    def _by_name(self) -> dict[str, list[Column]]:
        index: dict[str, list[Column]] = {}
        for described in self.columns:
            index.setdefault(name_key(described.name, self.loose_names), []).append(described)
        return index


@dataclass(frozen=True)
class SystemVersions:
    """Every row that a system-versioned table has held."""

    rows: Callable[[], Relation]
    start: str
    end: str
    """The columns in which the server dates them."""


@dataclass(frozen=True)
class UntypedCells:
    """How a text file's columns get their types. Both functions look at every row."""

    infer: Callable[[Sequence[str]], dict[str, ColumnType]]
    """For each named column, the type that loses nothing: TEXT for `007`, NULL if it has no values."""
    read_as: Callable[[Mapping[str, ColumnType]], Relation]
    """The same rows, each named column read as that kind of value, and widened so that nothing is rounded.

    A column with cells that cannot be read so (or that would lose a leading zero) stays TEXT, with its readable cells
    in ISO format and the rest as they were, and has `meant` set. Columns that are not named stay TEXT.
    """


def unused_name(stem: str, columns: Sequence[Column]) -> str:
    """A name for a column of ours that can stand beside these."""
    taken = {text.casefold() for described in columns for text in (described.name, described.alias) if text}
    while stem.casefold() in taken:
        stem += "_"
    return stem


def name_key(text: str, loose: bool = False) -> str:
    """What is left of a column's name when two are compared."""
    return "_".join(text.casefold().split()) if loose else text.casefold()
