"""Whether one type can hold all that another can. A faithful copy to another engine is never narrower."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from math import floor

from ..probe.capacity import Capacity, Repertoire
from ..probe.types import INSTANTS, NESTED, NUMBERS, Kind

_EXACT_IN_A_FLOAT = {32: 2**24, 64: 2**53}
_MICROSECONDS = 6
_DIGITS_FOR_ANY_NUMBER = 28  # the fewest that a migration tool gives a decimal that has no limit
_SHORTEST_TEXTS = {Kind.BOOLEAN: 1, Kind.DATE: 10, Kind.TIMESTAMP: 19, Kind.TIME: 8, Kind.INTERVAL: 8, Kind.UUID: 32}
_SHORTEST_FLOAT_TEXTS = {32: 12, 64: 22}
_UUID_CHARACTERS, _UUID_OCTETS = (32, 36), 16
_PLAIN = NUMBERS | INSTANTS | {Kind.TIME, Kind.INTERVAL}
_PAST_THE_BASIC_PLANE = re.compile("[\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class TypeMove:
    source: Capacity
    target: Capacity
    same_engine: bool
    """Both are tables of one kind of engine, so the target could have had the very same type."""
    is_loose: bool
    """The source is a file or frame, whose strings, doubles and times stand for anything that its writer had."""

    @property
    def narrows(self) -> bool:
        source, target = self.source, self.target
        if source.meant and not self.same_engine and not replace(self, source=source.meant).narrows:
            return False
        if source.kind in (Kind.TEXT, Kind.BINARY, Kind.JSON) or (source.kind in NESTED and not target.fields):
            return not self.is_loose and self._narrows_string()
        if source.fields:
            return any(move.narrows for move in self._inner())
        if target.kind is Kind.TEXT:
            return self._printed_length() > (target.characters or target.octets or float("inf"))
        if (source.kind, target.kind) == (Kind.UUID, Kind.BINARY):
            return _exceeds(_UUID_OCTETS, target.octets)
        if {source.kind, target.kind} <= NUMBERS:
            return self._narrows_number()
        if (source.kind, target.kind) in ((Kind.TIMESTAMP, Kind.DATE), (Kind.INTERVAL, Kind.TIME)):
            return True
        return target.last_year < source.last_year or self._drops_fraction()

    def _narrows_number(self) -> bool:
        source, target = self.source, self.target
        if target.kind is Kind.FLOAT:
            if _rounds_in_float(source, target.bits):
                return True
        elif source.greatest is None and source.scale is None:
            is_roomy = source.kind is Kind.DECIMAL and target.scale and _digits(target) >= _DIGITS_FOR_ANY_NUMBER
            if self.is_loose or (is_roomy and not self.same_engine):
                return False
        return (
            _exceeds(source.greatest, target.greatest)
            or _exceeds(source.least and -source.least, target.least and -target.least)
            or _exceeds(source.scale, target.scale)
        )

    def _drops_fraction(self) -> bool:
        source, target = self.source, self.target
        if self.is_loose or source.kind is not target.kind or source.scale is None:
            return False
        # Most engines stop at microseconds.
        return _exceeds(source.scale if self.same_engine else min(source.scale, _MICROSECONDS), target.scale)

    def _printed_length(self) -> int:
        """The fewest characters that hold each of the source's values. 0 if that is not known."""
        source = self.source
        if source.kind in _SHORTEST_TEXTS:
            fraction = 0 if self.is_loose else min(max(source.scale or 0, 0), _MICROSECONDS)
            return _SHORTEST_TEXTS[source.kind] + fraction + bool(fraction)
        if source.greatest is not None:
            return _digits(source) + bool(source.least) + bool(source.scale)
        if source.kind is Kind.FLOAT and not self.is_loose:
            return _SHORTEST_FLOAT_TEXTS[source.bits]
        return _DIGITS_FOR_ANY_NUMBER if source.kind is Kind.DECIMAL else 0

    def _narrows_string(self) -> bool:
        source, target = self.source, self.target
        if target.labels is not None:
            return source.labels is None or not _comparable(source.labels) <= _comparable(target.labels)
        if target.kind is Kind.UUID:
            return source.characters not in _UUID_CHARACTERS and source.octets != _UUID_OCTETS
        if target.kind in _PLAIN:
            return source.labels is None
        if target.kind is Kind.TEXT:
            return source.kind is Kind.BINARY or self._lacks_characters() or self._is_shorter()
        return target.kind is Kind.BINARY and self._is_shorter()

    def _lacks_characters(self) -> bool:
        source, target = self.source, self.target
        if source.labels is not None and "".join(source.labels).isascii():
            return False
        if source.repertoire is target.repertoire is Repertoire.REGIONAL:  # each engine has its own names for them
            return self.same_engine and source.character_set != target.character_set
        return target.repertoire < source.repertoire

    def _is_shorter(self) -> bool:
        source, target = self.source, self.target
        length = source.octets if source.characters is None else source.characters
        if length is None:
            return source.length_is_chosen and (target.characters or target.octets) is not None
        if source.octets is not None and (source.kind is Kind.BINARY or source.repertoire >= Repertoire.BASIC_PLANE):
            octets = source.octets
        else:
            widest = {Repertoire.ASCII: 1, Repertoire.UNICODE: 4}.get(source.repertoire, 3)
            octets = length * min(widest, (source if target.kind is Kind.BINARY else target).character_octets)
        return _exceeds(length, target.characters) or _exceeds(octets, target.octets)

    def _inner(self) -> list["TypeMove"]:
        """Few catalogs tell the lengths and digits of what is nested, so they count only within one engine."""
        source, target = self.source, self.target
        if source.kind is not target.kind:
            return []
        theirs = {name.casefold(): held for name, held in target.fields}
        pairs = (
            [(held, theirs[name.casefold()]) for name, held in source.fields if name.casefold() in theirs]
            if source.kind is Kind.STRUCT
            else [(mine, other) for (_, mine), (_, other) in zip(source.fields, target.fields, strict=True)]
        )
        return [TypeMove(*pair, self.same_engine, is_loose=not self.same_engine) for pair in pairs]


def _exceeds(needed: Fraction | int | None, limit: Fraction | int | None) -> bool:
    return limit is not None and (needed is None or needed > limit)


def _rounds_in_float(source: Capacity, bits: int) -> bool:
    if source.kind is Kind.FLOAT:
        return source.bits > bits
    return _exceeds(source.scale, 0) or _exceeds(source.greatest, _EXACT_IN_A_FLOAT[bits])


def _digits(number: Capacity) -> int:
    return len(str(floor(number.greatest or 0))) + max(number.scale or 0, 0)


def _comparable(labels: frozenset[str]) -> set[str]:
    """MySQL's catalog shows such a character as a question mark."""
    return {_PAST_THE_BASIC_PLANE.sub("?", label) for label in labels}
