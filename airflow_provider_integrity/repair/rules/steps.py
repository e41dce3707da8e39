"""The kinds of repair, in order, and what each does to one member's history. If unsure, a rule does nothing."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from ...changes.plan import Step
from ...probe.writing.edits import Texts
from .history import HistoryVersion, start_of
from .loader_style import LoaderStyle
from .stored_times import FOREVER


@dataclass(frozen=True, eq=False)
class RuleStep(Step):
    checks: tuple[str, ...]
    """It is tried only on a key with one of these findings, and never if that one is excluded or accepted."""
    also_closes: tuple[str, ...] = ()


Steps = Collection[RuleStep]
_NewEnds = Iterator[tuple[HistoryVersion, int]]
_SHARED_INSTANTS = ("multiple_current_rows", "fact_fanout")
_CURRENCY = ("multiple_current_rows", "no_current_row", "current_not_latest")

REMOVE_TWINS = RuleStep(
    "remove_twins",
    "Delete all but one of each set of identical rows.",
    ("exact_duplicate_row",),
    ("duplicate_surrogate_key", "duplicate_valid_from", "overlapping_windows", *_SHARED_INSTANTS),
    opt_out="Exclude exact_duplicate_row.",
)
SHORTEN = RuleStep(
    "shorten_overlaps",
    "End a version where the next one starts, if that one lasts at least as long.",
    ("overlapping_windows",),
    ("current_not_latest", *_SHARED_INSTANTS),
)
CLOSE_GAPS = RuleStep(
    "close_gaps",
    "Lengthen a version up to the next one. The gap may have been a real delete.",
    ("history_gap",),
    ("fact_no_version", "fact_outside_window"),
    guess=True,
)
REOPEN = RuleStep(
    "reopen_members",
    "Reopen the last version of a member that has no current one. The member may really have been deleted.",
    ("no_current_row",),
    ("fact_no_version", "fact_outside_window"),
    guess=True,
    claims_unique=True,
)
RESPELL = RuleStep("respell_open_ends", "Spell open ends as the conventions declare.", ("sentinel_inconsistent",))
CLEAR_FLAGS = RuleStep(
    "clear_flags", "Clear the current flag of closed versions.", ("current_flag_mismatch",), _CURRENCY
)
SET_FLAGS = RuleStep(
    "set_flags",
    "Set the current flag of a member's one open version.",
    ("current_flag_mismatch",),
    claims_unique=True,
)
REPOINT = RuleStep(
    "repoint_facts",
    "Point facts at the one version of their member that was in force at their event time.",
    ("fact_outside_window", "fact_fk_missing", "fact_on_unknown_member"),
)

STEPS = (REMOVE_TWINS, SHORTEN, CLOSE_GAPS, REOPEN, RESPELL, CLEAR_FLAGS, SET_FLAGS, REPOINT)


@cache
def steps_for(check: str) -> tuple[RuleStep, ...]:
    return tuple(step for step in STEPS if check in step.checks + step.also_closes)


class RuleChange(NamedTuple):
    step: RuleStep
    where: Texts
    """The valid_from and valid_to of the rows, as the earlier steps leave them, and for a flag step the flag."""
    value: str | None
    """The new valid_to or flag, or the copies to keep."""


class Repaired(NamedTuple):
    versions: list[HistoryVersion]
    changes: list[RuleChange]


def take_steps(history: list[HistoryVersion], style: LoaderStyle, steps: Steps, now: int) -> Repaired:
    """Take the steps on a copy of the history. A version that opens or closes takes its flag along."""
    versions = [version.clone() for version in history]
    changes = []
    if REMOVE_TWINS in steps:
        for version in versions:
            if version.copies > 1:
                changes.append(RuleChange(REMOVE_TWINS, (version.valid_from, version.valid_to), "1"))
                version.copies = 1
    for step, rule in _END_RULES.items():
        for version, end in list(rule(versions)) if step in steps else ():
            if style.can_end_at(end) and (valid_to := style.write_end(end)) != version.valid_to:
                changes.append(RuleChange(step, (version.valid_from, version.valid_to), valid_to))
                version.end, version.valid_to, version.odd_open_end = end, valid_to, False
    flags_are_right = _flags_follow_the_clock(versions, now)
    for version, was in zip(versions, history, strict=True):
        step = SET_FLAGS if version.is_open else CLEAR_FLAGS
        asked = step in steps or version.is_open != was.is_open
        if asked and not flags_are_right and _may_reset_flag(version, versions, style):
            where = (version.valid_from, version.valid_to, version.flag)
            version.flag, version.flagged = style.flags[version.is_open], version.is_open
            changes.append(RuleChange(step, where, version.flag))
    return Repaired(versions, list(dict.fromkeys(changes)))


def by_start(versions: list[HistoryVersion]) -> list[tuple[int, list[HistoryVersion]]]:
    """The versions of positive length, in order, grouped by their start."""
    placed = sorted((version for version in versions if version.has_length), key=start_of)
    return [(start, list(together)) for start, together in groupby(placed, start_of)]


def _shorten(versions: list[HistoryVersion]) -> _NewEnds:
    # The next version takes over all that is cut off, so no instant loses its version and no deleted member returns.
    for (_, (version, *rivals)), (next_start, followers) in pairwise(by_start(versions)):
        if not rivals and next_start < version.end <= max(follower.end for follower in followers):
            yield version, next_start


def _lengthenable(versions: list[HistoryVersion]) -> _NewEnds:
    """Each version that is followed by uncovered time, and where that time ends."""
    if not all(version.has_length for version in versions):
        return  # the version that has lost its window may be the one that belongs there
    reach = -FOREVER
    for (_, (version, *rivals)), (next_start, _) in pairwise([*by_start(versions), (FOREVER, [])]):
        reach = max(reach, version.end, *(rival.end for rival in rivals))
        if not rivals and version.end == reach < next_start:
            yield version, next_start


def _close_gaps(versions: list[HistoryVersion]) -> _NewEnds:
    return ((version, end) for version, end in _lengthenable(versions) if end != FOREVER)


def _reopen(versions: list[HistoryVersion]) -> _NewEnds:
    return ((version, end) for version, end in _lengthenable(versions) if end == FOREVER)


def _respell(versions: list[HistoryVersion]) -> _NewEnds:
    return ((version, FOREVER) for version in versions if version.odd_open_end)


def _flags_follow_the_clock(versions: list[HistoryVersion], now: int) -> bool:
    """Where changes are loaded ahead of time, the flag may mark the version of today, and not the open one."""
    return any(one.flagged for one in versions) and all(one.flagged == one.covers(now) for one in versions)


def _may_reset_flag(version: HistoryVersion, versions: list[HistoryVersion], style: LoaderStyle) -> bool:
    if version.flagged == version.is_open or version.is_open not in style.flags:
        return False
    if not version.is_open:
        return True
    # Among several open versions, or before a later one, a cleared flag is the only sign that this one is over.
    latest = max((other.start for other in versions if other.start is not None), default=None)
    alone = sum(other.is_open for other in versions) == 1
    return alone and version.start == latest and style.says_not_current(version.flag)


_END_RULES = {SHORTEN: _shorten, CLOSE_GAPS: _close_gaps, REOPEN: _reopen, RESPELL: _respell}
