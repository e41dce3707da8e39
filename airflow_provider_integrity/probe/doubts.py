"""Why a text file's column may not be of the type that its cells can be read as."""

from dataclasses import dataclass
from enum import Enum, auto

from .types import TEXT, ColumnType, Kind


class Doubt(Enum):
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
class DoubtfulType(ColumnType):
    """The type that is safe for the column by itself, and the one that another file or the spec could bear out."""

    meant: ColumnType = TEXT
    doubts: frozenset[Doubt] = frozenset()
    respelled: bool = False
    """Some cells are not in ISO spelling, even once trimmed."""


def doubted(meant: ColumnType, doubts: set[Doubt], *, respelled: bool) -> ColumnType:
    if not doubts or meant.kind is Kind.TEXT:
        return meant
    loses_zeros = Doubt.STRINGS in doubts and meant.kind is Kind.DECIMAL
    safe = TEXT if loses_zeros or doubts - {Doubt.GROUPING, Doubt.STRINGS} else meant
    return DoubtfulType(**vars(safe), meant=meant, doubts=frozenset(doubts), respelled=respelled)
