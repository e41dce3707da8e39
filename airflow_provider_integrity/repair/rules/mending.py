"""What each step does to one member's history. When in doubt, a rule does nothing."""

from collections.abc import Callable, Collection, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from ...probe.writers.edits import Texts
from .history import Version
from .instants import FOREVER
from .spelling import Spelling
from .steps import CLEAR_FLAGS, CLOSE_GAPS, REMOVE_TWINS, REOPEN, RESPELL, SET_FLAGS, SHORTEN, Step


class Change(NamedTuple):
    step: Step
    where: Texts
    """The valid_from and valid_to of the rows, as the earlier steps leave them, and for a flag step the flag."""
    value: str | None
    """The new valid_to or flag, or the copies to keep."""


class Mended(NamedTuple):
    versions: list[Version]
    changes: list[Change]


def mend(history: list[Version], spelling: Spelling, steps: Collection[Step], now: int) -> Mended:
    """Take the steps on a copy of the history. A version that opens or closes takes its flag along."""
    versions = [version.clone() for version in history]
    changes = []
    if REMOVE_TWINS in steps:
        for version in versions:
            if version.copies > 1:
                changes.append(Change(REMOVE_TWINS, (version.valid_from, version.valid_to), "1"))
                version.copies = 1
    for step, rule in _END_RULES.items():
        for version, end in list(rule(versions)) if step in steps else ():
            if spelling.can_end_at(end) and (valid_to := spelling.spell_end(end)) != version.valid_to:
                changes.append(Change(step, (version.valid_from, version.valid_to), valid_to))
                version.end, version.valid_to, version.misspelled = end, valid_to, False
    flags_are_right = _flags_follow_the_clock(versions, now)
    for version, was in zip(versions, history, strict=True):
        step = SET_FLAGS if version.is_open else CLEAR_FLAGS
        asked = step in steps or version.is_open != was.is_open
        if asked and not flags_are_right and _may_reset_flag(version, versions, spelling):
            where = (version.valid_from, version.valid_to, version.flag)
            version.flag, version.flagged = spelling.flags[version.is_open], version.is_open
            changes.append(Change(step, where, version.flag))
    return Mended(versions, list(dict.fromkeys(changes)))


def _by_start(versions: list[Version]) -> list[tuple[int, list[Version]]]:
    """The versions of positive length, in order, grouped by their start."""
    placed = [(version.start, version) for version in versions if version.start is not None and version.has_length]
    placed.sort(key=lambda pair: pair[0])
    return [(start, [version for _, version in pairs]) for start, pairs in groupby(placed, key=lambda pair: pair[0])]


def _shorten(versions: list[Version]) -> Iterator[tuple[Version, int]]:
    # The next version takes over all that is cut off, so no instant loses its version and no deleted member returns.
    for (_, (version, *rivals)), (next_start, followers) in pairwise(_by_start(versions)):
        if not rivals and next_start < version.end <= max(follower.end for follower in followers):
            yield version, next_start


def _lengthenable(versions: list[Version]) -> Iterator[tuple[Version, int]]:
    """Each version that is followed by uncovered time, and where that time ends."""
    if not all(version.has_length for version in versions):
        return  # the version that has lost its window may be the one that belongs there
    groups = _by_start(versions)
    reach = -FOREVER
    for index, (_, (version, *rivals)) in enumerate(groups):
        reach = max(reach, version.end, *(rival.end for rival in rivals))
        next_start = groups[index + 1][0] if index + 1 < len(groups) else FOREVER
        if not rivals and version.end == reach < next_start:
            yield version, next_start


def _close_gaps(versions: list[Version]) -> Iterator[tuple[Version, int]]:
    return ((version, end) for version, end in _lengthenable(versions) if end != FOREVER)


def _reopen(versions: list[Version]) -> Iterator[tuple[Version, int]]:
    return ((version, end) for version, end in _lengthenable(versions) if end == FOREVER)


def _respell(versions: list[Version]) -> Iterator[tuple[Version, int]]:
    return ((version, FOREVER) for version in versions if version.misspelled)


def _flags_follow_the_clock(versions: list[Version], now: int) -> bool:
    """Where changes are loaded ahead of time, the flag may mark the version of today, and not the open one."""
    return any(one.flagged for one in versions) and all(one.flagged == one.covers(now) for one in versions)


def _may_reset_flag(version: Version, versions: list[Version], spelling: Spelling) -> bool:
    if version.flagged == version.is_open or version.is_open not in spelling.flags:
        return False
    if not version.is_open:
        return True
    # Among several open versions, or before a later one, a cleared flag is the only sign that this one is over.
    latest = max((other.start for other in versions if other.start is not None), default=None)
    alone = sum(other.is_open for other in versions) == 1
    return alone and version.start == latest and spelling.says_not_current(version.flag)


_END_RULES: dict[Step, Callable[[list[Version]], Iterator[tuple[Version, int]]]] = {
    SHORTEN: _shorten,
    CLOSE_GAPS: _close_gaps,
    REOPEN: _reopen,
    RESPELL: _respell,
}
