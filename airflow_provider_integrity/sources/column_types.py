"""The types in which the workspace holds a file's columns, and why a text column's type may be ambiguous."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from ..probe.relation import Relation, UntypedCells
from ..probe.types import TEXT, ColumnType, Kind

BIGINT = ColumnType(Kind.INTEGER, "BIGINT", 19, 0)
BOOLEAN = ColumnType(Kind.BOOLEAN, "BOOLEAN")
DATE = ColumnType(Kind.DATE, "DATE")
JSON = ColumnType(Kind.JSON, "JSON")
TIMESTAMP = ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6)
FINE_TIMESTAMP = ColumnType(Kind.TIMESTAMP, "TIMESTAMP(9)", 9, as_text=True)
"""DuckDB's nanoseconds reach only from 1677 to 2262, so they cannot stand beside a high date."""


class Ambiguity(Enum):
    PADDING = auto()
    """Some cells have spaces around them."""
    GROUPED_CODE = auto()
    """Long whole numbers of one length, some with spaces or points inside, as phone and tax numbers are."""
    GROUPING = auto()
    """Other whole numbers with spaces or points inside. Most are amounts."""
    STRINGS = auto()
    """The format has numbers and booleans of its own, and stores these cells as text all the same."""
    LONE_WORD = auto()
    """One word such as `Y` or `F`, and never its opposite."""


@dataclass(frozen=True)
class AmbiguousType(ColumnType):
    """The type that is safe for the column by itself, and the one that another file or the spec could bear out."""

    meant: ColumnType = TEXT
    ambiguities: frozenset[Ambiguity] = frozenset()
    reformatted: bool = False
    """Some cells are not in ISO format, even once trimmed."""


def with_ambiguities(meant: ColumnType, ambiguities: set[Ambiguity], *, reformatted: bool) -> ColumnType:
    if not ambiguities or meant.kind is Kind.TEXT:
        return meant
    loses_zeros = Ambiguity.STRINGS in ambiguities and meant.kind is Kind.DECIMAL
    safe = TEXT if loses_zeros or ambiguities - {Ambiguity.GROUPING, Ambiguity.STRINGS} else meant
    return AmbiguousType(**vars(safe), meant=meant, ambiguities=frozenset(ambiguities), reformatted=reformatted)


class JsonKind(IntEnum):  # hashed for every cell, which is slow for a plain Enum
    STRING = auto()
    MARKER = auto()
    """A string such as "NaN" or "N/A", which could stand among values of any kind."""
    NUMBER = auto()
    BOOLEAN = auto()
    NESTED = auto()


@dataclass(frozen=True)
class JsonCells(UntypedCells):
    kinds: Mapping[str, frozenset[JsonKind]]
    """What each column holds. One is left out if the spec says to read its strings as typed values."""
    as_json: Callable[[set[str]], Relation]
    """The same rows, with these columns' cells as JSON: a string keeps its quotes."""
