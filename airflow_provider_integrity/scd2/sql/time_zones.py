"""Move times from one zone's clock to another's. A zone of None is UTC.

The SQL spells out the offsets that Python knows, for the years that occur. So it needs no zone tables on the server,
and every engine agrees with the repair.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, sql

FIRST, LAST = datetime(2, 1, 1), datetime(2999, 1, 1)
"""Times outside these stand for `always` and `forever`, in any zone."""
_TICK, _SECOND, _DAY = timedelta(microseconds=1), timedelta(seconds=1), timedelta(days=1)


class _Change(NamedTuple):
    """Of a zone's offset."""

    at: datetime
    before: timedelta
    after: timedelta


class _Segment(NamedTuple):
    """From `start` on, times are moved by so much, or all become one time."""

    start: datetime
    outcome: timedelta | datetime


def to_utc(local: datetime, zone: str | None, *, late: bool = False) -> datetime:
    """Of a time that the clock shows twice, the first, or the `late` one. One that it skips has the old offset."""
    if zone is None or not FIRST <= local < LAST:
        return local
    first, second = (local.replace(tzinfo=ZoneInfo(zone), fold=fold).utcoffset() or timedelta() for fold in (0, 1))
    return local - (min(first, second) if late else first)


def from_utc(utc: datetime, zone: str | None) -> datetime:
    return utc + _offset(utc, zone) if FIRST <= utc < LAST else utc


def skips(zone: str | None, years: Iterable[int]) -> dict[datetime, datetime]:
    """From which time to which a zone's clock jumps forward."""
    changes = (change for year in years for change in _changes(zone, year))
    return {at + before: at + after for at, before, after in changes if after > before}


def may_be_swapped(early: datetime, late: datetime, zone: str | None) -> bool:
    """Whether two local times are in one hour that the clock shows twice, so that either may have come first."""
    return any(
        at + after <= early and late < at + before for at, before, after in _changes(zone, early.year) if after < before
    )


@dataclass(frozen=True)
class Conversion:
    """An hour that either clock shows twice makes a time ambiguous, so it has an earliest and a latest reading."""

    source: str | None
    target: str | None

    def plain(self, moment: datetime) -> datetime:
        return from_utc(to_utc(moment, self.source), self.target)

    def earliest(self, moment: datetime) -> datetime:
        utc = to_utc(moment, self.source)
        for at, before, after in _changes(self.target, utc.year):
            if at - (before - after) <= utc < at:  # any time in the repeated hour may be still to come
                return at + after - _TICK
        return from_utc(utc, self.target)

    def latest(self, moment: datetime) -> datetime:
        utc = to_utc(moment, self.source, late=True)
        for at, before, after in _changes(self.target, utc.year):
            if at <= utc < at + (before - after):  # any time in the repeated hour may be past
                return at + before - _TICK
        return from_utc(utc, self.target)

    def in_sql(self, engine: Engine, moment: Node, years: Iterable[int], read: Callable[[datetime], datetime]) -> Node:
        """One of the three readings, right for times in `years`."""
        segments = [_Segment(datetime.min, timedelta())]
        for start in sorted({*self._breaks(years), LAST}):
            moved = read(start)
            outcome = moved if read(start + _TICK) == moved else moved - start
            if outcome != segments[-1].outcome:
                segments.append(_Segment(start, outcome))
        return _bisection(engine, moment, segments)

    def _breaks(self, years: Iterable[int]) -> Iterator[datetime]:
        """At least the times at which a reading jumps."""
        for year in years:
            yield datetime(year, 1, 1)
            for at, before, after in (*_changes(self.source, year), *_changes(self.target, year)):
                offsets = {_offset(at + days * _DAY, self.source) for days in (-1, 0, 1)}
                yield from (at + n * (before - after) + offset for n in (-1, 0, 1) for offset in offsets)


def years_of(table: Relation, moment: Node) -> list[int]:
    """The years in which a table has times to convert."""
    engine = table.engine
    first, last = map(engine.instant_literal, (FIRST, LAST))
    year = "CASE WHEN $at >= $first AND $at < $last THEN EXTRACT(YEAR FROM $at) END AS year_number"
    query = table.select([sql(year, at=moment, first=first, last=last)]).distinct()
    return sorted(int(found) for (found,) in engine.rows(query) if found is not None)


def _bisection(engine: Engine, moment: Node, segments: Sequence[_Segment]) -> Node:
    if len(segments) == 1:
        outcome = segments[0].outcome
        if isinstance(outcome, datetime):
            return sql("CASE WHEN $at IS NOT NULL THEN $all END", at=moment, all=engine.instant_literal(outcome))
        return engine.shift(moment, outcome) if outcome else moment
    half, part = len(segments) // 2, partial(_bisection, engine, moment)
    return engine.native(
        "CASE WHEN {at} < {middle} THEN {early} ELSE {late} END",
        at=moment,
        middle=engine.instant_literal(segments[half].start),
        early=part(segments[:half]),
        late=part(segments[half:]),
    )


def _offset(utc: datetime, zone: str | None) -> timedelta:
    return (zone and utc.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).utcoffset()) or timedelta()


@cache
def _changes(zone: str | None, year: int) -> list[_Change]:
    """Those in a year and the days around it. `zoneinfo` does not list them, so they are searched for."""
    if zone is None or not FIRST.year <= year < LAST.year:
        return []
    changes = []
    for day in range(-3, 369):
        early = datetime(year, 1, 1) + day * _DAY
        late = early + _DAY
        if (before := _offset(early, zone)) != (after := _offset(late, zone)):
            while late - early > _SECOND:
                middle = early + (late - early) // _SECOND // 2 * _SECOND
                early, late = (middle, late) if _offset(middle, zone) == before else (early, middle)
            changes.append(_Change(late, before, after))
    return changes
