"""Whether two open rows of one key are two members, as when the key is too short, or was given out again."""

from ...probe.types import Column, Kind
from ...probe.writers.edits import Texts
from ...scd2.dimension import BoundDimension
from .closings import Closing, Endings
from .habits import ENOUGH, Habits

_MOST_COLUMNS = 200


def strangers(bound: BoundDimension, habits: Habits, endings: Endings) -> set[Texts]:
    """The members with two open rows that differ in several columns which otherwise stay as they are."""
    columns = [described for described in bound.attributes if described not in bound.type2][:_MOST_COLUMNS]
    pairs = [
        (key, differing)
        for key, ending in endings.items()
        for closing in ending.closings
        if closing.old.version.is_open and len(differing := _differing(closing, columns)) > 1
    ]
    if not pairs:
        return set()
    changes = dict(zip(columns, habits.changes(columns), strict=True))
    shown = changes[columns[0]].of >= ENOUGH
    # With no history to learn from, numbers and timestamps may be the loader's own.
    steady = {
        described.name
        for described, changed in changes.items()
        if changed.some * 20 <= changed.of and (shown or described.type.kind in (Kind.TEXT, Kind.DATE))
    }
    overwritten = {described.name for described in bound.type1}
    sure = steady | overwritten if shown else overwritten
    steady |= overwritten
    return {
        key
        for key, differing in pairs
        if (len(differing & sure) > 1 or len(differing & steady) > 3) and len(differing & steady) * 3 >= len(steady)
    }


def _differing(closing: Closing, columns: list[Column]) -> set[str]:
    """A value that is filled in, or blanked as in a tombstone, is no sign of another member."""
    old, new = closing.old.cells, closing.successor.cells
    names = (described.name for described in columns)
    return {name for name in names if old[name] != new[name] and old[name] and new[name]}
