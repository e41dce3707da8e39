"""How the loader writes the sound part of a table. Each habit costs a query, and is asked for only when in doubt."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from ...probe.sql import Node, sql
from ...probe.types import Column
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.runner import whole
from ...scd2.sql.values import at, cell, col, equal, exact, indicator, named
from ..rules.stored_times import instant_of

ENOUGH = 5
"""Hand-overs, to show a habit."""
_FLOORS_BEFORE = datetime(1902, 1, 1)
_EPOCH = datetime(1970, 1, 1)
_HANDOVERS = """
SELECT COUNT(*), $counts FROM $earlier JOIN $later ON $same_key AND a.end_at = b.start_at
WHERE a.start_at < a.end_at AND b.start_at < b.end_at AND a.deleted + b.deleted = 0"""
_FIRST_STARTS = """
SELECT COUNT(*), SUM(CASE WHEN first_at < $floors OR first_at = $epoch THEN 1 ELSE 0 END)
FROM (SELECT MIN(start_at) AS first_at FROM $members GROUP BY $key HAVING SUM(is_open) < 2) AS firsts"""


class Share(NamedTuple):
    some: int
    of: int


class Habits:
    def __init__(self, bound: BoundDimension) -> None:
        self._bound = bound

    def is_floor(self, start: int | None) -> bool:
        """Whether a start only says `since ever`, as 1900-01-01 does, or 0 in a sequence."""
        if start is None:
            return False
        if not self._bound.axis.has_clock:
            return start <= 0
        return start < instant_of(_FLOORS_BEFORE) or start == instant_of(_EPOCH)

    @cached_property
    def first_starts_are_floors(self) -> bool:
        bound = self._bound
        edges = (str(_FLOORS_BEFORE), str(_EPOCH)) if bound.axis.has_clock else ("0", "0")
        before, epoch = map(bound.axis.literal, edges)
        slots = {"floors": before, "epoch": epoch, "members": at(bound.members(), "v")}
        ((members, floors),) = bound.engine.rows(sql(_FIRST_STARTS, key=bound.keys(), **slots))
        return whole(floors) * 2 > whole(members)

    @cached_property
    def rising_keys(self) -> Share:
        """The hand-overs to a greater surrogate key, which must be a number."""
        assert self._bound.surrogate
        return self._handovers([cell(self._bound.surrogate)], "$a < $b")[0]

    def changes(self, columns: Sequence[Column]) -> list[Share]:
        """For each column, the hand-overs at which it changes."""
        return self._handovers([exact(self._bound.engine, one) for one in columns], "$a IS DISTINCT FROM $b")

    def _handovers(self, values: Sequence[Node], test: str) -> list[Share]:
        bound, names = self._bound, [f"c{n}" for n in range(len(values))]
        rows = bound.members(*map(named, values, names))
        tests = (indicator(sql(test, a=col(name, "a"), b=col(name, "b"))) for name in names)
        query = sql(
            _HANDOVERS,
            counts=[named(sql("SUM($test)", test=test), name) for test, name in zip(tests, names, strict=True)],
            earlier=at(rows, "a"),
            later=at(rows, "b"),
            same_key=equal(bound.keys("a"), bound.keys("b")),
        )
        total, *counts = map(whole, bound.engine.rows(query)[0])
        return [Share(count, total) for count in counts]


class UnknownHabits(Habits):
    """For a preview, which may run no query."""

    first_starts_are_floors = True
    rising_keys = Share(0, 0)
