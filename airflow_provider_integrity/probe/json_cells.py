"""The cells of JSON Lines, which unlike a CSV file's have kinds of their own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum, auto

from .relation import Relation, UntypedCells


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
    """What each column holds. One is left out if the spec says to read its strings as what they spell."""
    as_json: Callable[[set[str]], Relation]
    """The same rows, with these columns' cells as JSON: a string keeps its quotes."""
