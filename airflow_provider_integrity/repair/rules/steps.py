"""The kinds of repair, in the order in which they run, and the findings that each is for."""

from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    description: str
    checks: tuple[str, ...]
    """It is tried only on a key with one of these findings, and never if that one is excluded or accepted."""
    also_closes: tuple[str, ...] = ()
    guess: bool = False
    makes_current: bool = False
    decided: bool = False
    """A person chose it."""
    loses_cells: bool = False
    """It deletes a row or overwrites an attribute."""


_SHARED_INSTANTS = ("multiple_current_rows", "fact_fanout")
_CURRENCY = ("multiple_current_rows", "no_current_row", "current_not_latest")

REMOVE_TWINS = Step(
    "remove_twins",
    "Delete all but one of each set of identical rows.",
    ("exact_duplicate_row",),
    ("duplicate_surrogate_key", "duplicate_valid_from", "overlapping_windows", *_SHARED_INSTANTS),
)
SHORTEN = Step(
    "shorten_overlaps",
    "End a version where the next one starts, if that one lasts at least as long.",
    ("overlapping_windows",),
    ("current_not_latest", *_SHARED_INSTANTS),
)
CLOSE_GAPS = Step(
    "close_gaps",
    "Lengthen a version up to the next one. The gap may have been a real delete.",
    ("history_gap",),
    ("fact_no_version", "fact_outside_window"),
    guess=True,
)
REOPEN = Step(
    "reopen_members",
    "Reopen the last version of a member that has no current one. The member may really have been deleted.",
    ("no_current_row",),
    ("fact_no_version", "fact_outside_window"),
    guess=True,
    makes_current=True,
)
RESPELL = Step("respell_open_ends", "Spell open ends as the conventions declare.", ("sentinel_inconsistent",))
CLEAR_FLAGS = Step("clear_flags", "Clear the current flag of closed versions.", ("current_flag_mismatch",), _CURRENCY)
SET_FLAGS = Step(
    "set_flags",
    "Set the current flag of a member's one open version.",
    ("current_flag_mismatch",),
    makes_current=True,
)
REPOINT = Step(
    "repoint_facts",
    "Point facts at the one version of their member that was in force at their event time.",
    ("fact_outside_window", "fact_fk_missing", "fact_on_unknown_member"),
)

STEPS = (REMOVE_TWINS, SHORTEN, CLOSE_GAPS, REOPEN, RESPELL, CLEAR_FLAGS, SET_FLAGS, REPOINT)


@cache
def steps_for(check: str) -> tuple[Step, ...]:
    return tuple(step for step in STEPS if check in step.checks + step.also_closes)
