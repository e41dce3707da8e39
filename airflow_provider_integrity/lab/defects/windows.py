"""Defects in when a member's versions start and end."""

from datetime import datetime

from ..daily_loads import AFTER_LAST_DAY, DAY
from .victim import Victim

_FAR_FUTURE = datetime(2200, 1, 1)


def overlap(victim: Victim) -> None:
    """A version ends two days into the next one, and a fact falls there."""
    _, start, _ = victim.long_version(1)
    victim.require(victim.facts_in(start, start + 2 * DAY))
    victim.change(victim.versions[0], end=start + 2 * DAY)
    victim.doubled(start, start + 2 * DAY)


def spanning_version(victim: Victim) -> None:
    """A version runs over the whole of the next one, and into the one after."""
    _, start, _ = victim.long_version(2)
    victim.doubled(victim.versions[1].start, start + DAY)
    victim.change(victim.versions[0], end=start + DAY)


def gap(victim: Victim) -> None:
    """A version ends two days early, and a fact falls there."""
    version, _, end = victim.long_version(0)
    victim.require(victim.facts_in(end - 2 * DAY, end))
    victim.change(version, end=end - 2 * DAY)
    victim.uncovered(end - 2 * DAY, end)
    if victim.design.deletes != "closes_window":
        victim.expect("history_gap")


def never_closed(victim: Victim) -> None:
    """The last merge left the version before it open."""
    *_, before, last = victim.plain_history(2)
    before.end, before.current, before.loaded_at = None, True, before.start or before.loaded_at
    victim.change(last)
    victim.expect("multiple_current_rows")
    victim.doubled(last.start, None)
    victim.current_rows_changed()


def never_reopened(victim: Victim) -> None:
    """The last version was closed, and no new one came."""
    victim.require(victim.design.deletes != "closes_window")
    victim.change(victim.plain_history(1)[-1], end=AFTER_LAST_DAY + DAY, current=False)
    victim.expect("no_current_row")


def closed_after_current(victim: Victim) -> None:
    """A closed version starts later than the open one."""
    victim.insert(victim.plain_history(1)[-1], start=AFTER_LAST_DAY + DAY, end=AFTER_LAST_DAY + 3 * DAY, current=False)
    victim.expect("current_not_latest", "overlapping_windows")


def inverted(victim: Victim) -> None:
    """An added version ends before it starts."""
    version, start, _ = victim.long_version(0)
    victim.insert(version, start=start + 2 * DAY, end=start - 2 * DAY)
    victim.expect("inverted_interval")


def zero_length(victim: Victim) -> None:
    """An added version covers no instant."""
    version, start, _ = victim.long_version(0)
    victim.insert(version, start=start + DAY, end=start + DAY)
    victim.expect("zero_length_interval")


def same_start(victim: Victim) -> None:
    """Two different versions have one window."""
    version, start, end = victim.long_version(0)
    victim.insert(version)
    victim.expect("duplicate_valid_from")
    victim.doubled(start, end)


def no_start(victim: Victim) -> None:
    """The first version has lost its start."""
    first = victim.plain_history(2)[0]
    victim.uncovered(first.start, first.end)
    victim.change(first, start=None)
    victim.expect("null_valid_from")


def future_start(victim: Victim) -> None:
    """A version starts in the year 2200."""
    last = victim.plain_history(1)[-1]
    victim.insert(last, start=_FAR_FUTURE)
    victim.change(last, end=_FAR_FUTURE, current=False)
    victim.expect("future_valid_from")


def misspelled_end(victim: Victim) -> None:
    """The open end is NULL in place of the high date, or the other way round."""
    victim.change(victim.plain_history(1)[-1], misspelled_end=True)
    victim.expect("sentinel_inconsistent")


DEFECTS = (
    overlap,
    spanning_version,
    gap,
    never_closed,
    never_reopened,
    closed_after_current,
    inverted,
    zero_length,
    same_start,
    no_start,
    future_start,
    misspelled_end,
)
