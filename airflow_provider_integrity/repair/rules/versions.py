"""What the cells of a dimension's rows say about its versions."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...probe.types import Column, Kind
from ...probe.writers.edits import Table, Texts
from ...scd2.dimension import BoundDimension
from .history import Version
from .instants import FOREVER
from .notation import Notation


class Reader:
    def __init__(self, bound: BoundDimension) -> None:
        self._bound = bound
        self._places = {described.name: place for place, described in enumerate(bound.relation.columns)}
        known = bound.loads if "loaded_at" not in bound.conventions.unconfirmed else None
        self._loads = Notation.of(known, bound) if known else None
        self.loads_date_windows = bound.axis.has_clock or bool(known and known.format)
        """False for load times beside windows that are a bare sequence."""

    def cells(self, version: Version, columns: Iterable[Column]) -> Texts:
        return tuple(version.image[self._places[described.name]] for described in columns)

    def tracked(self, version: Version) -> tuple[bool, Texts]:
        """Equal for two versions that say the same of their member."""
        return version.deleted, self.cells(version, self._bound.type2 or self._bound.attributes)

    def loaded(self, version: Version) -> int | None:
        if self._loads and self._bound.loaded_at:
            with suppress(ValueError):
                return self._loads.read(self.cells(version, [self._bound.loaded_at])[0] or "")
        return None

    def came_before(self, one: Version, other: Version) -> bool:
        """By their load times or, where those do not tell, by surrogate keys that count up. False if nothing tells."""
        first, second = self.loaded(one), self.loaded(other)
        if first is not None and second is not None and first != second:
            return first < second
        counts = self._bound.surrogate and self._bound.surrogate.type.kind is Kind.INTEGER
        return bool(counts and one.surrogate and other.surrogate and int(one.surrogate) < int(other.surrogate))

    def named(self, history: Sequence[Version]) -> list[tuple[str, Version]]:
        """In order of time, each with its surrogate key or, unless all have one of their own, its number from 1."""
        dated = (self._bound.valid_to, self._bound.current_flag)
        steady = [described for described in self._bound.relation.columns if described not in dated]
        ordered = sorted(history, key=lambda one: (start_of(one), repr(self.cells(one, steady)), one.end))
        keys = [one.surrogate for one in ordered if one.surrogate is not None]
        names = keys if len(set(keys)) == len(ordered) else [f"no{n}" for n in range(1, len(ordered) + 1)]
        return list(zip(names, ordered, strict=True))


def start_of(version: Version) -> int:
    return -FOREVER if version.start is None else version.start


def stamp(history: Iterable[Version], table: Table) -> str:
    """Tells whether a member's rows are still those that a person saw."""
    stored = [place for place, described in enumerate(table.columns) if described.name not in table.generated]
    rows = ([version.image[place] for place in stored] for version in history)
    return hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:8]
