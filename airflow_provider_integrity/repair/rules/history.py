"""A member's versions on a line of nanoseconds, as the cells of its rows tell them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter

from ...probe.types import Column, Kind
from ...probe.writing.edits import Table, Texts
from ...scd2.binding.dimension import BoundDimension
from .stored_times import FOREVER, load_time


@dataclass(slots=True)
class HistoryVersion:
    """A row, or a set of identical rows. Its window is half-open, whatever the table's convention."""

    start: int | None
    end: int
    valid_from: str | None
    valid_to: str | None
    flag: str | None = None
    flagged: bool = False
    odd_open_end: bool = False
    deleted: bool = False
    surrogate: str | None = None
    loaded_at: str | None = None
    """As it was read. A preview has this cell, and no `image`."""
    copies: int = 1
    image: Texts = ()
    """The row as it was read, whatever has become of the version since."""

    def clone(self) -> "HistoryVersion":
        return HistoryVersion(*_FIELDS(self))  # many times quicker than copy.copy

    @property
    def is_open(self) -> bool:
        return self.end == FOREVER

    @property
    def is_current(self) -> bool:
        # Where there is no flag, `flagged` only says that the version was open when it was read.
        return self.is_open or (self.flagged and self.flag is not None)

    @property
    def has_length(self) -> bool:
        return self.start is not None and self.start < self.end

    def covers(self, instant: int) -> bool:
        return self.start is not None and self.start <= instant < self.end

    def meets(self, first: int, last: int) -> bool:
        """Whether it covers any instant from the first to the last."""
        return self.start is not None and self.has_length and self.start <= last and first < self.end


_FIELDS = attrgetter(*(field.name for field in fields(HistoryVersion)))

Histories = dict[Texts, list[HistoryVersion]]
"""By business key."""


class VersionReader:
    def __init__(self, bound: BoundDimension) -> None:
        self._bound = bound
        self._places = {described.name: place for place, described in enumerate(bound.relation.columns)}
        self._loads = bound.loads if "loaded_at" not in bound.conventions.unconfirmed else None
        self.loads_date_windows = bound.axis.has_clock or bool(self._loads and self._loads.format)
        """False for load times beside windows that are a bare sequence."""

    def cells(self, version: HistoryVersion, columns: Iterable[Column]) -> Texts:
        return tuple(version.image[self._places[described.name]] for described in columns)

    def tracked(self, version: HistoryVersion) -> tuple[bool, Texts]:
        """Equal for two versions that say the same of their member."""
        return version.deleted, self.cells(version, self._bound.type2 or self._bound.attributes)

    def loaded(self, version: HistoryVersion) -> int | None:
        column = self._bound.loaded_at
        return load_time(self._bound, *self.cells(version, [column])) if self._loads and column else None

    def came_before(self, one: HistoryVersion, other: HistoryVersion) -> bool:
        """By their load times or, where those do not tell, by surrogate keys that count up. False if nothing tells."""
        first, second = self.loaded(one), self.loaded(other)
        if first is not None and second is not None and first != second:
            return first < second
        counts = self._bound.surrogate and self._bound.surrogate.type.kind is Kind.INTEGER
        return bool(counts and one.surrogate and other.surrogate and int(one.surrogate) < int(other.surrogate))

    def named(self, history: Sequence[HistoryVersion]) -> list[tuple[str, HistoryVersion]]:
        """In order of time, each with its surrogate key or, unless all have one of their own, its number from 1."""
        dated = (self._bound.valid_to, self._bound.current_flag)
        steady = [described for described in self._bound.relation.columns if described not in dated]
        ordered = sorted(history, key=lambda one: (start_of(one), repr(self.cells(one, steady)), one.end))
        keys = [one.surrogate for one in ordered if one.surrogate is not None]
        names = keys if len(set(keys)) == len(ordered) else [f"no{n}" for n in range(1, len(ordered) + 1)]
        return list(zip(names, ordered, strict=True))


def start_of(version: HistoryVersion) -> int:
    return -FOREVER if version.start is None else version.start


def state_hash(history: Iterable[HistoryVersion], table: Table) -> str:
    """Tells whether a member's rows are still those that a person saw."""
    stored = [place for place, described in enumerate(table.columns) if described.name not in table.generated]
    rows = ([version.image[place] for place in stored] for version in history)
    return hashlib.sha256("\n".join(sorted(map(json.dumps, rows))).encode()).hexdigest()[:8]
