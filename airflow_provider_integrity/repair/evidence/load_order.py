"""The versions that a step would close, and whether one is in truth newer than its successor, and must stay."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from ...probe.sql import Node, sql
from ...probe.types import Column, Kind
from ...probe.writing.edits import Texts
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.nodes import at, col, equal, indicator, named
from ...scd2.sql.runner import whole
from ...scd2.sql.time_zones import may_be_swapped
from ...scd2.sql.values import cell, exact
from ..rules import reasons
from ..rules.history import Histories, HistoryVersion
from ..rules.loader_style import LoaderStyle
from ..rules.steps import Steps, by_start, take_steps
from ..rules.stored_times import DAY, EARLIEST, FLOORS_BEFORE, LATEST_END, load_time, moment_of, now_of, point_of

MIN_SAMPLE = 5
"""Transitions from one version to the next, to show what the loader usually does."""
_TRANSITIONS = """
SELECT COUNT(*), $counts FROM $earlier JOIN $later ON $same_key AND a.end_at = b.start_at
WHERE a.start_at < a.end_at AND b.start_at < b.end_at AND a.deleted + b.deleted = 0"""
_FIRST_STARTS = """
SELECT COUNT(*), SUM(CASE WHEN first_at < $floors OR first_at = $epoch THEN 1 ELSE 0 END)
FROM (SELECT MIN(start_at) AS first_at FROM $members GROUP BY $key HAVING SUM(is_open) < 2) AS firsts"""
_ONE_LOAD = DAY // 24
_REPEATED_HOUR = (
    "The versions meet in an hour that the clock shows twice, so their times do not give their order."
    " A person must say which came first."
)
_FACT_TIMES = "SELECT $pointer, $first, $last FROM $facts WHERE sk IS NOT NULL AND event_at IS NOT NULL GROUP BY sk"


class Closing(NamedTuple):
    """A version that would be ended where another starts."""

    old: HistoryVersion
    successor: HistoryVersion
    overruns: bool
    """The loader has closed it, and only a little late: inside the successor, where no other version starts."""
    is_last: bool
    """No version starts after the successor."""


class Ending(NamedTuple):
    closings: list[Closing]
    retired: list[HistoryVersion]
    """The live rows that would stop being current."""
    staying: list[HistoryVersion]
    """Those that would be current afterwards."""


Endings = Mapping[Texts, Ending]
"""By member."""


def find_endings(histories: Histories, style: LoaderStyle, allowed: Mapping[Texts, Steps], now: int) -> Endings:
    endings = {}
    for key, steps in allowed.items():
        history = histories[key]
        repaired = take_steps(history, style, steps, now).versions
        pairs = list(zip(history, repaired, strict=True))
        if any(new.end < old.end or (old.is_current and not new.is_current) for old, new in pairs):
            retired = [old for old, new in pairs if old.is_current and not new.is_current and not new.deleted]
            staying = [old for old, new in pairs if new.is_current and not new.deleted]
            endings[key] = Ending(list(find_closings(history, repaired)), retired, staying)
    return endings


def find_closings(history: list[HistoryVersion], repaired: list[HistoryVersion]) -> Iterator[Closing]:
    starting = dict(by_start(history))
    last = max(starting, default=None)
    for old, new in zip(history, repaired, strict=True):
        for successor in starting.get(new.end, ()) if new.end < old.end else ():
            yield Closing(old, successor, old.end < successor.end and old.end not in starting, new.end == last)


class Share(NamedTuple):
    some: int
    of: int


class LoaderStatistics:
    """How the loader writes the sound part of a table. Each costs a query, so it is asked for only when needed."""

    def __init__(self, bound: BoundDimension) -> None:
        self._bound = bound

    def is_floor(self, start: int | None) -> bool:
        """Whether a start only says `since ever`, as 1900-01-01 does, or 0 in a sequence."""
        if start is None:
            return False
        if not self._bound.axis.has_clock:
            return start <= 0
        return start < FLOORS_BEFORE or start == 0

    @cached_property
    def first_starts_are_floors(self) -> bool:
        bound = self._bound
        edges = (str(moment_of(FLOORS_BEFORE)), str(moment_of(0))) if bound.axis.has_clock else ("0", "0")
        before, epoch = map(bound.axis.literal, edges)
        slots = {"floors": before, "epoch": epoch, "members": at(bound.members(), "v")}
        ((members, floors),) = bound.engine.rows(sql(_FIRST_STARTS, key=bound.keys(), **slots))
        return whole(floors) * 2 > whole(members)

    @cached_property
    def rising_keys(self) -> Share:
        """The transitions to a greater surrogate key, which must be a number."""
        assert self._bound.surrogate
        return self._transitions([cell(self._bound.surrogate)], "$a < $b")[0]

    def changes(self, columns: Sequence[Column]) -> list[Share]:
        """For each column, the transitions at which it changes."""
        return self._transitions([exact(self._bound.engine, one) for one in columns], "$a IS DISTINCT FROM $b")

    def _transitions(self, values: Sequence[Node], test: str) -> list[Share]:
        bound, names = self._bound, [f"c{n}" for n in range(len(values))]
        rows = bound.members(*map(named, values, names))
        tests = (indicator(sql(test, a=col(name, "a"), b=col(name, "b"))) for name in names)
        query = sql(
            _TRANSITIONS,
            counts=[named(sql("SUM($test)", test=test), name) for test, name in zip(tests, names, strict=True)],
            earlier=at(rows, "a"),
            later=at(rows, "b"),
            same_key=equal(bound.keys("a"), bound.keys("b")),
        )
        total, *counts = map(whole, bound.engine.rows(query)[0])
        return [Share(count, total) for count in counts]


class NoStatistics(LoaderStatistics):
    """For a preview, which may run no query."""

    first_starts_are_floors = True
    rising_keys = Share(0, 0)


class LoadOrder:
    def __init__(self, bound: BoundDimension, stats: LoaderStatistics, copy: BoundDimension | None = None) -> None:
        """`copy` holds the members' facts."""
        self._bound, self._stats, self._copy = bound, stats, copy
        self._now = now_of(self._bound)

    def objection(self, closing: Closing) -> str | None:
        """The surest sign decides: the flags, the load times, the surrogate keys, and then the start and the facts."""
        old, new = closing.old, closing.successor
        if old.is_open and new.is_open and old.flagged != new.flagged:
            if new.flagged:
                return None
            if closing.is_last and (new.start or 0) <= self._now:
                return reasons.FLAGGED_CURRENT
        if self._may_be_swapped(old.start, new.start) or self._may_be_swapped(new.start, old.end):
            return _REPEATED_HOUR
        lag, keyed_later = self._lag(closing), self._is_keyed_later(closing)
        if lag is not None:
            if self._was_loaded_later(closing, lag, keyed_later):
                return reasons.LOADED_LATER
            if lag < (0 if old.is_open else -_ONE_LOAD) and "loaded_at" not in self._bound.conventions.unconfirmed:
                return None
        if closing.overruns or (keyed_later is False and not self._stats.is_floor(old.start)):  # spares the queries
            return None
        return self._without_load_times(closing, keyed_later, one_load=lag == 0 and old.is_open)

    def _may_be_swapped(self, early: int | None, late: int | None) -> bool:
        zone = self._bound.axis.zone
        if zone is None or early is None or late is None or not EARLIEST <= early <= late < LATEST_END:
            return False
        return may_be_swapped(moment_of(early), moment_of(late), zone)

    def _was_loaded_later(self, closing: Closing, lag: int, keyed_later: bool | None) -> bool:
        old = closing.old
        if old.is_open:
            return lag > (_ONE_LOAD if keyed_later is False else 0)
        # Many loaders stamp a row again when they close it, which is about when it ends, or after.
        stamped_at_closing = not self._bound.axis.has_clock or (self._loaded(closing.old) or 0) >= old.end - DAY
        return lag > _ONE_LOAD and (not stamped_at_closing or bool(keyed_later and self._keys_may_rise))

    def _without_load_times(self, closing: Closing, keyed_later: bool | None, *, one_load: bool) -> str | None:
        is_floor = self._stats.is_floor(closing.old.start)
        if keyed_later is not None and self._keys_may_rise:
            if not keyed_later:
                return None
            if is_floor or (self._stats.rising_keys.of >= MIN_SAMPLE and not one_load):
                return reasons.KEYED_LATER
        if is_floor and not self._stats.first_starts_are_floors:
            return reasons.FLOOR_START
        return reasons.USED_LATER if self._is_used_later(closing) else None

    def _lag(self, closing: Closing) -> int | None:
        """How long after its successor the version was loaded."""
        old, new = self._loaded(closing.old), self._loaded(closing.successor)
        return None if old is None or new is None else old - new

    def _loaded(self, version: HistoryVersion) -> int | None:
        return load_time(self._bound, version.loaded_at)

    def _is_keyed_later(self, closing: Closing) -> bool | None:
        """None if the surrogate keys have no order."""
        surrogate, old, new = self._bound.surrogate, closing.old.surrogate, closing.successor.surrogate
        if surrogate is None or surrogate.type.kind not in (Kind.INTEGER, Kind.DECIMAL):
            return None
        if old is None or new is None or old == new or "NaN" in (old, new):
            return None
        return Decimal(old) > Decimal(new)

    @property
    def _keys_may_rise(self) -> bool:
        """False for keys that are hashes. Late changes make a sequence fall now and then."""
        rising = self._stats.rising_keys
        return rising.some * 5 >= rising.of * 4

    def _is_used_later(self, closing: Closing) -> bool:
        """Whether facts first point at the version after the last one has pointed at its successor."""
        old, new = (self._fact_times.get(one.surrogate) for one in (closing.old, closing.successor))
        return bool(old and new and min(old) > max(new))

    @cached_property
    def _fact_times(self) -> dict[str | None, list[int]]:
        """By surrogate key, the first and last time in each link."""
        copy, times = self._copy, dict[str | None, list[int]]()
        if copy is None:
            return times
        first, last = (copy.axis.text(sql(edge)) for edge in ("MIN(event_at)", "MAX(event_at)"))
        for link in (link for link in copy.facts if link.surrogate and link.event_time):
            pointer = copy.surrogate_join.text(col("sk"), 0, link.surrogate_side)
            query = sql(_FACT_TIMES, pointer=pointer, first=first, last=last, facts=at(copy.fact_rows(link), "f"))
            for surrogate, *edges in copy.engine.rows(query):
                points = (point_of(copy, edge) for edge in edges)
                times.setdefault(surrogate, []).extend(point for point in points if point is not None)
        return times
