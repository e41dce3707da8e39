"""Whether a version that starts earlier is in truth the newer one. Closing it would bring back the older values."""

from datetime import timedelta
from decimal import Decimal
from functools import cached_property

from ...probe.sql import sql
from ...probe.types import Kind
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.time_zones import may_be_swapped
from ...scd2.sql.values import at, col
from ..rules import reasons
from ..rules.stored_times import EARLIEST, LATEST_END, load_time, moment_of, nanoseconds, now_of, point_of
from .closings import Closing, VersionRow
from .loader_statistics import ENOUGH, Habits

_ONE_LOAD = nanoseconds(timedelta(hours=1))
_ONE_DAY = nanoseconds(timedelta(days=1))
_REPEATED_HOUR = (
    "The versions meet in an hour that the clock shows twice, so their times do not give their order."
    " A person must say which came first."
)
_FACT_TIMES = "SELECT $pointer, $first, $last FROM $facts WHERE sk IS NOT NULL AND event_at IS NOT NULL GROUP BY sk"


class LoadOrder:
    def __init__(self, bound: BoundDimension, habits: Habits, copy: BoundDimension | None = None) -> None:
        """`copy` holds the members' facts."""
        self._bound, self._habits, self._copy = bound, habits, copy
        self._now = now_of(self._bound)

    def objection(self, closing: Closing) -> str | None:
        """The surest sign decides: the flags, the load times, the surrogate keys, and then the start and the facts."""
        old, new = closing.old.version, closing.successor.version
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
        if closing.overruns or (keyed_later is False and not self._habits.is_floor(old.start)):  # spares the queries
            return None
        return self._without_load_times(closing, keyed_later, one_load=lag == 0 and old.is_open)

    def _may_be_swapped(self, early: int | None, late: int | None) -> bool:
        zone = self._bound.axis.zone
        if zone is None or early is None or late is None or not EARLIEST <= early <= late < LATEST_END:
            return False
        return may_be_swapped(moment_of(early), moment_of(late), zone)

    def _was_loaded_later(self, closing: Closing, lag: int, keyed_later: bool | None) -> bool:
        old = closing.old.version
        if old.is_open:
            return lag > (_ONE_LOAD if keyed_later is False else 0)
        # Many loaders stamp a row again when they close it, which is about when it ends, or after.
        stamped_at_closing = not self._bound.axis.has_clock or (self._loaded(closing.old) or 0) >= old.end - _ONE_DAY
        return lag > _ONE_LOAD and (not stamped_at_closing or bool(keyed_later and self._keys_may_rise))

    def _without_load_times(self, closing: Closing, keyed_later: bool | None, *, one_load: bool) -> str | None:
        is_floor = self._habits.is_floor(closing.old.version.start)
        if keyed_later is not None and self._keys_may_rise:
            if not keyed_later:
                return None
            if is_floor or (self._habits.rising_keys.of >= ENOUGH and not one_load):
                return reasons.KEYED_LATER
        if is_floor and not self._habits.first_starts_are_floors:
            return reasons.FLOOR_START
        return reasons.USED_LATER if self._is_used_later(closing) else None

    def _lag(self, closing: Closing) -> int | None:
        """How long after its successor the version was loaded."""
        old, new = self._loaded(closing.old), self._loaded(closing.successor)
        return None if old is None or new is None else old - new

    def _loaded(self, row: VersionRow) -> int | None:
        return load_time(self._bound, row.cells[self._bound.loaded_at.name]) if self._bound.loaded_at else None

    def _is_keyed_later(self, closing: Closing) -> bool | None:
        """None if the surrogate keys have no order."""
        surrogate, old, new = self._bound.surrogate, closing.old.version.surrogate, closing.successor.version.surrogate
        if surrogate is None or surrogate.type.kind not in (Kind.INTEGER, Kind.DECIMAL):
            return None
        if old is None or new is None or old == new or "NaN" in (old, new):
            return None
        return Decimal(old) > Decimal(new)

    @property
    def _keys_may_rise(self) -> bool:
        """False for keys that are hashes. Late changes make a sequence fall now and then."""
        rising = self._habits.rising_keys
        return rising.some * 5 >= rising.of * 4

    def _is_used_later(self, closing: Closing) -> bool:
        """Whether facts first point at the version after the last one has pointed at its successor."""
        old, new = (self._fact_times.get(row.version.surrogate) for row in (closing.old, closing.successor))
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
