"""How far a fact's time can be trusted to say which version is its own."""

from datetime import datetime

from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.time_formats import EPOCH_UNITS, REAL_EPOCHS_FROM
from ...scd2.sql.time_zones import from_utc
from ..rules.stored_times import DAY, LATEST_END, instant_of, moment_of, nanoseconds

_FLOORS_BEFORE = instant_of(datetime(1902, 1, 1))


class FactTimes:
    def __init__(self, bound: BoundDimension, link: int) -> None:
        """`bound` is over the user's own tables."""
        self._times = bound.facts[link].times if bound.axis.has_clock else None

    @property
    def real(self) -> tuple[int, int] | None:
        """From when until when a time is taken at its word. None in a sequence."""
        if self._times is None:
            return None
        return instant_of(REAL_EPOCHS_FROM) if self._times.held.format in EPOCH_UNITS else _FLOORS_BEFORE, LATEST_END

    @property
    def other_zone(self) -> str | None:
        """A zone that only one of the link and the dimension declares, though it may be meant for both."""
        times = self._times
        if times and times.is_taken_for_utc and times.dimension_zone != "UTC":
            return times.dimension_zone
        return times.zone if times and times.days_are_taken_for_utc else None

    def is_stand_in(self, point: int, cell: str | None) -> bool:
        """Whether it may only say `unknown`, as 1900-01-01 does, or the row -1 of a date dimension."""
        if self._times is None or self.real is None:
            return False
        if self._times.lookup and cell and (cell == "0" or cell.startswith("-")):
            return True
        is_epoch_day = bool(self._times.lookup or self._times.own.format) and abs(point) < DAY
        return is_epoch_day or not self.real[0] <= point < self.real[1]

    def on_either_clock(self, first: int, last: int) -> tuple[int, int]:
        """A fact's stretch, widened to where it would lie were the `other_zone` declared for both."""
        if self._times is None or (zone := self.other_zone) is None:
            return first, last
        near = (moment_of(first + days * DAY) for days in (-1, 0, 1))
        sign = -1 if self._times.is_taken_for_utc else 1
        shifts = [0, *(sign * nanoseconds(from_utc(moment, zone) - moment) for moment in near)]
        return first + min(shifts), last + max(shifts)

    def are_days_as_midnights(self) -> bool:
        """Whether the column may hold dates, whatever its type. It may cost a scan."""
        return self._times is not None and not self._times.holds_days and self._times.held.holds_only_midnights
