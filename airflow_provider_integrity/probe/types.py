"""Logical types: what a column holds, whichever engine stores it."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """Each kind has one *canonical text*: two values of a kind are the same exactly when their texts are."""

    BOOLEAN = "boolean"  # 1, 0
    INTEGER = "integer"  # -12
    DECIMAL = "decimal"  # -0.5, 100: no exponent, no trailing zeros; NaN, Infinity, -Infinity
    FLOAT = "float"  # its shortest round-trip decimal, written as DECIMAL; -0.0 is 0
    TEXT = "text"  # itself, less the padding of CHAR(n)
    BINARY = "binary"  # lower-case hex
    DATE = "date"  # 2026-03-08; 0044-03-15 (BC); infinity, -infinity
    TIMESTAMP = "timestamp"  # 2026-03-08 01:02:03.5 in UTC: no trailing zeros in the fraction, no bare point
    TIME = "time"  # 01:02:03.5
    INTERVAL = "interval"  # 14 months 86400000000 microseconds
    UUID = "uuid"  # lower case, with hyphens
    JSON = "json"  # any valid text of the value; the workspace canonicalises it
    LIST = "list"  # as JSON
    STRUCT = "struct"  # as JSON
    MAP = "map"  # as JSON
    NULL = "null"  # a column with no type, all NULL
    OTHER = "other"  # the engine's own lossless text


NUMBERS = frozenset({Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
INSTANTS = frozenset({Kind.DATE, Kind.TIMESTAMP})
NESTED = frozenset({Kind.LIST, Kind.STRUCT, Kind.MAP})


@dataclass(frozen=True)
class ColumnType:
    kind: Kind
    native: str = ""
    """The engine's own name for it."""
    precision: int | None = None
    """Digits that a number may have (None is unbounded), or of a second's fraction."""
    scale: int | None = None
    bits: int = 64
    """The width of a float."""
    zoned: bool = False
    padded: bool = False
    """CHAR(n)."""
    fields: tuple[tuple[str, "ColumnType"], ...] = ()
    """A struct's fields, a list's one element, or a map's key and value."""
    as_text: bool = False
    """The workspace holds it as its canonical text, because no type there is wide enough."""
    unit: str | None = None
    """Of an integer that a Parquet file calls a duration: s, ms, us or ns."""

    def __str__(self) -> str:
        return f"a duration in {self.unit}" if self.unit else self.native or self.kind.value


TEXT = ColumnType(Kind.TEXT, "VARCHAR")
WIDE_DECIMAL = ColumnType(Kind.DECIMAL, "DECIMAL", as_text=True)
NO_VALUES = ColumnType(Kind.NULL, "NULL")


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    meant: ColumnType | None = None
    """For a TEXT column of a text file: the type that most of its cells have, when some cannot be read as it."""
    alias: str | None = None
    """Its name in SQL, where the workspace would take its own name for another column's, as with `a` and `A`."""


class NoPortableFormError(Exception):
    """An engine cannot compute a canonical text itself, so its rows must be compared in the workspace."""
