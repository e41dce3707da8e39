"""Changes to a table, as data. A writer prints them in its dialect."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ..sql import Node
from ..types import NESTED, Column, Kind

Texts = tuple[str | None, ...]
"""Cells as canonical texts."""
NON_CANONICAL_KINDS = NESTED | {Kind.DECIMAL, Kind.FLOAT, Kind.INTERVAL, Kind.JSON}
"""Values of these kinds can be equal and yet be stored differently, as 1.50 and 1.5 are."""


def as_quoted(described: Column) -> Column:
    """The column, such that its cells are printed in quotes. A bare number would pass through another type first."""
    stored_text = described.type.kind in NON_CANONICAL_KINDS
    return replace(described, type=replace(described.type, kind=Kind.OTHER, zoned=False)) if stored_text else described


@dataclass(frozen=True)
class Table:
    """A table, and what its catalog says about changing it. Sets hold the names of columns."""

    parts: tuple[str, ...]
    """Its name as the user gives it."""
    columns: tuple[Column, ...]
    full_name: tuple[str, ...] = ()
    """Its schema and name, which mean the same to every role."""
    obstacle: str | None = None
    """Why it cannot be changed in a transaction, as in `is a view`."""
    delete_hazard: str | None = None
    """Why deleting a copy of a row, or inserting one to undo that, could harm other data."""
    has_triggers: bool = False
    generated: frozenset[str] = frozenset()
    stamped: frozenset[str] = frozenset()
    """Set by the engine at each update."""
    required: frozenset[str] = frozenset()
    defaulted: frozenset[str] = frozenset()
    """Given a value by the engine, in a new row that has none."""
    counters: frozenset[str] = frozenset()
    """Filled from a sequence that does not notice the values which are written."""
    insert_only: frozenset[str] = frozenset()
    unique: frozenset[str] = frozenset()
    """Part of some unique index."""
    referenced: frozenset[str] = frozenset()
    """Those whose update a foreign key could carry to other tables."""
    rewriting: frozenset[str] = frozenset()
    """Those whose update the engine takes for a delete and an insert, which a foreign key then refuses."""

    @property
    def stored(self) -> tuple[Column, ...]:
        return tuple(described for described in self.columns if described.name not in self.generated)


class Check(NamedTuple):
    name: str
    """For a message, as in `the constraint positive`."""
    condition: str
    """In the engine's own SQL, with bare column names."""


class ForeignKey(NamedTuple):
    """Tables are given by schema and name."""

    child: tuple[str, ...]
    child_columns: tuple[str, ...]
    parent: tuple[str, ...]
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Edit:
    """One change to a set of rows. Each line holds the `where` cells that pick rows, then the `sets` cells.

    | action | for each line |
    |---|---|
    | update | give the rows its `sets` cells. A last cell for each of `optional` is 1 to set that column, or 0 |
    | trim | keep as many of each set of identical rows as a last cell says: one or more |
    | copy | insert a copy of one of the rows, with its `sets` cells; a last cell numbers the line |
    | delete | remove the rows |
    | insert | add a row that holds its `where` cells |
    | add | add a row of its `sets` cells, unless it picks more rows than the next cell says; a last cell numbers it |
    """

    action: Literal["update", "trim", "copy", "delete", "insert", "add"]
    table: Table
    where: tuple[Column, ...]
    sets: tuple[Column, ...] = ()
    lines: list[Texts] = field(default_factory=list)
    fingerprint: Node | None = None
    """An integer computed from the row `t`. If given, each line ends with one more cell, which it must equal."""
    optional: tuple[Column, ...] = ()
    """Those of `sets` that only some lines change."""


def insertion(table: Table) -> Edit:
    """The edit that puts whole rows back."""
    return Edit("insert", table, tuple(map(as_quoted, table.stored)))


@dataclass(frozen=True)
class Statements:
    """An edit in SQL. Its lines go to a work table, so that a few statements change any number of rows."""

    work: Node
    work_columns: list[Column]
    prepare: list[str]
    """DDL, which would commit an open transaction on some engines."""
    change: list[str]
    clean: list[str]
