"""What a declared type can hold, in terms that every engine shares."""

import re
from dataclasses import dataclass, field, replace
from enum import IntEnum
from fractions import Fraction

from .types import ColumnType, Kind

_INTEGER_BITS = {
    "tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64, "int64": 64, "hugeint": 128,
}  # fmt: skip
_SIZES = re.compile(r"\((\d+)(?:\s*,\s*(-?\d+))?[^()]*\)")
_LABEL = re.compile(r"'((?:[^']|'')*)'")


class Repertoire(IntEnum):
    """The characters that a character set has."""

    ASCII = 0
    REGIONAL = 1
    BASIC_PLANE = 2
    UNICODE = 3


@dataclass(frozen=True)
class Capacity:
    """A limit of None is no limit, or the greatest that the engine has."""

    kind: Kind
    name: str
    """For reports. It holds no enum's labels, which are data."""
    least: Fraction | None = None
    greatest: Fraction | None = None
    scale: int | None = None
    """Digits after the point, of a number or of a second."""
    bits: int = 64
    """The width of a float."""
    last_year: int = 9999
    characters: int | None = None
    octets: int | None = None
    """Its length, where that is counted in bytes."""
    length_is_chosen: bool = True
    """False where the engine has one type for text of any length, so that to have no limit says nothing."""
    character_set: str = ""
    repertoire: Repertoire = Repertoire.UNICODE
    character_octets: int = 4
    """The most bytes that one character takes."""
    labels: frozenset[str] | None = None
    label_order: tuple[str, ...] = field(default=(), compare=False)
    fields: tuple[tuple[str, "Capacity"], ...] = ()
    meant: "Capacity | None" = None
    """What it stands for, and so becomes on another engine, as TINYINT(1) does a boolean."""

    def between(self, least: int, greatest: int) -> "Capacity":
        return replace(self, kind=Kind.INTEGER, least=Fraction(least), greatest=Fraction(greatest), scale=0)

    def with_bits(self, bits: int, *, signed: bool = True) -> "Capacity":
        return self.between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else self.between(0, 2**bits - 1)

    def with_digits(self, precision: int, scale: int) -> "Capacity":
        greatest = (10**precision - 1) / Fraction(10) ** scale
        return replace(self, least=-greatest, greatest=greatest, scale=scale)

    def with_labels(self, labels: tuple[str, ...], family: str) -> "Capacity":
        name = f"{family} of {len(labels):,} label{'s' * (len(labels) != 1)}"
        longest = max(map(len, labels), default=0)
        return replace(self, name=name, labels=frozenset(labels), label_order=labels, characters=longest)

    def in_character_set(self, name: str, repertoire: Repertoire, character_octets: int) -> "Capacity":
        shown = self.name if repertoire is Repertoire.UNICODE else f"{self.name} in {name}"
        return replace(self, name=shown, character_set=name, repertoire=repertoire, character_octets=character_octets)


def standard_capacity(of: ColumnType, declared: str = "") -> Capacity:
    """From a column's logical type, and the sizes in the name that it was declared with."""
    name = declared or str(of)
    held = Capacity(of.kind, name, bits=of.bits, fields=tuple((n, standard_capacity(t)) for n, t in of.fields))
    size = next(iter(sizes(name)), None)
    match of.kind:
        case Kind.BOOLEAN:
            return replace(held.between(0, 1), kind=Kind.BOOLEAN)
        case Kind.INTEGER if bits := _INTEGER_BITS.get(family(name).removeprefix("u")):
            return held.with_bits(bits, signed=not family(name).startswith("u") and "unsigned" not in name.lower())
        case Kind.INTEGER | Kind.DECIMAL if of.precision and not of.unit:
            return held.with_digits(of.precision, of.scale or 0)
        case Kind.NULL if family(name) in ("numeric", "number"):  # a streamed one has no type until it is read
            held = replace(held, kind=Kind.DECIMAL)
            return held.with_digits(*sizes(name)) if sizes(name)[1:] else held
        case Kind.INTEGER:
            return replace(held, scale=0)
        case Kind.TIMESTAMP | Kind.TIME:
            return replace(held, scale=of.precision if size is None else size)
        case Kind.TEXT if family(name) == "enum":
            return held.with_labels(quoted_labels(name), name[:4])
        case Kind.TEXT:
            return replace(held, characters=size)
        case Kind.BINARY:
            return replace(held, octets=size)
    return replace(held, name=_LABEL.sub("...", name))


def family(declared: str) -> str:
    """The first word of a type's name, in lower case."""
    return re.split(r"[ (]", declared, maxsplit=1)[0].lower()


def sizes(declared: str) -> list[int]:
    """Its length, or its precision and scale."""
    found = _SIZES.search(declared)
    return [int(size) for size in found.groups() if size] if found else []


def quoted_labels(declared: str) -> tuple[str, ...]:
    return tuple(label.replace("''", "'") for label in _LABEL.findall(declared))
