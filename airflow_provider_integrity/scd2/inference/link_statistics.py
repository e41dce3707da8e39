"""Join a table to a dimension once, and count how its rows fit the windows by each time that it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from sqlglot import exp

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import Column
from ..binding.join_keys import meet_as_text
from ..sql.runner import whole
from ..sql.time_formats import EPOCH_UNITS
from ..sql.values import as_text, at, cell, col, equal, exact, indicator, named
from .time_candidates import Clock
from .window_statistics import History, Key, filled

_DAY = timedelta(days=1)
_FITS = "SELECT COUNT(*), $marks FROM ($rows) AS m GROUP BY $marks"
_LIFETIMES = """
SELECT $keys, 1 AS n, MIN(s) AS s, CASE WHEN COUNT(e) = COUNT(*) THEN MAX(e) END AS e, MAX(several) AS several,
       MIN(whose) AS whose
FROM ($versions) AS v GROUP BY $keys
"""


class Place(IntEnum):
    """Of a fact's time, against its window."""

    UNKNOWN = 0
    INSIDE = 1
    NEAR = 2  # so near that another time zone could put it inside
    EARLY = 3
    LATE = 4


@dataclass(frozen=True)
class FactGroup:
    """Facts that fit alike."""

    rows: int
    found: bool
    on_closed: bool
    has_choice: bool
    """Their member has several versions."""
    other_member: bool
    places: dict[Clock, Place]


@dataclass(frozen=True)
class Fit:
    groups: list[FactGroup]

    def count(self, holds: Callable[[FactGroup], object]) -> int:
        return sum(group.rows for group in self.groups if holds(group))

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    @property
    def found(self) -> int:
        return self.count(lambda group: group.found)

    def inside(self, clock: Clock) -> int:
        return self.count(lambda group: group.places[clock] is Place.INSIDE)

    def outside(self, clock: Clock) -> int:
        return self.count(lambda group: group.places[clock] > Place.INSIDE)

    def only_misses_late(self, clock: Clock) -> bool:
        return bool(self.outside(clock)) and not self.count(lambda group: group.places[clock] is Place.EARLY)

    def inside_closed(self, clock: Clock) -> int:
        """Any late enough time is inside an open window, so only these show that a time is the right one."""
        return self.count(lambda group: group.on_closed and group.places[clock] is Place.INSIDE)

    def only_by(self, clock: Clock, rival: Clock) -> int:
        return self.count(lambda group: group.places[clock] is Place.INSIDE and group.places[rival] > Place.INSIDE)

    def where_it_matters(self) -> "Fit":
        return Fit([group for group in self.groups if group.has_choice])


@dataclass(frozen=True)
class DimensionSide:
    """The dimension's side of the join."""

    history: History
    key: Key
    surrogate: Column | None
    step: timedelta

    def fit(self, facts: Relation, pointer: Column | None, key: Key, clocks: Sequence[Clock]) -> Fit:
        """By the surrogate key if there is a `pointer`; else by the business key, against its member's lifetime."""
        theirs, own = ((pointer,), (self.surrogate,)) if pointer and self.surrogate else (key, self.key)
        keys = [col(f"k{index}") for index in range(len(own))]
        moments = [named(clock.held.read(), f"t{n}") for n, clock in enumerate(clocks) if not clock.calendar]
        moments += [
            named(self._joinable(clock.column, clock.calendar.key), f"t{n}")
            for n, clock in enumerate(clocks)
            if clock.calendar
        ]
        rows = facts.where(filled(theirs)).select([*self._keys(theirs, own), self._member(key), *moments])
        marks = {
            "is_found": indicator(sql("d.n = 1")),
            "on_closed": indicator(sql("d.e IS NOT NULL")),
            "has_choice": indicator(sql("d.several > 1")),
            "other_member": indicator(sql("f.whose <> d.whose")),
            **{f"p{n}": self._place(clock, n) for n, clock in enumerate(clocks)},
        }
        same = equal([col(each.name, "f") for each in keys], [col(each.name, "d") for each in keys])
        lifetimes = sql(_LIFETIMES, keys=keys, versions=self._versions(own, theirs))
        joins = [exp.Join(this=at(lifetimes, "d"), on=same, side="LEFT")]
        joins += [self._days(clock, n) for n, clock in enumerate(clocks) if clock.calendar]
        marked = exp.Select(
            expressions=[named(mark, name) for name, mark in marks.items()],
            from_=exp.From(this=at(rows, "f")),
            joins=joins,
        )
        groups = []
        for row in self.history.engine.rows(sql(_FITS, marks=list(map(col, marks)), rows=marked)):
            count, found, on_closed, has_choice, other_member, *places = map(whole, row)
            placed = dict(zip(clocks, map(Place, places), strict=True))
            groups.append(FactGroup(count, bool(found), bool(on_closed), bool(has_choice), bool(other_member), placed))
        return Fit(groups)

    def _versions(self, own: Key, theirs: Key) -> Node:
        history = self.history
        end = history.axis.shift(history.end, self.step) if self.step else history.end
        several = sql("COUNT(*) OVER (PARTITION BY $key)", key=[exact(history.engine, part) for part in self.key])
        return history.whole.where(filled(own)).select(
            [
                *self._keys(own, theirs),
                self._member(self.key),
                named(history.start, "s"),
                named(sql("CASE WHEN NOT $is_open THEN $end END", is_open=history.is_open, end=end), "e"),
                named(several, "several"),
            ]
        )

    def _keys(self, columns: Key, others: Key) -> list[Node]:
        return [named(self._joinable(*pair), f"k{n}") for n, pair in enumerate(zip(columns, others, strict=True))]

    def _joinable(self, column: Column, other: Column) -> Node:
        engine = self.history.engine
        return as_text(engine, cell(column), column.type) if meet_as_text([column, other]) else exact(engine, column)

    def _member(self, key: Key) -> Node:
        engine = self.history.engine
        texts = [as_text(engine, cell(part), part.type) for part in key]
        return named(engine.concat(texts) if texts else sql("CAST(NULL AS TEXT)"), "whose")

    def _days(self, clock: Clock, n: int) -> exp.Join:
        assert clock.calendar
        cells = [named(self._joinable(clock.calendar.key, clock.column), "k"), named(clock.held.read(), "t")]
        days = sql("SELECT k, MIN(t) AS t FROM ($rows) AS v GROUP BY k", rows=clock.held.table.select(cells))
        on = equal([col(f"t{n}", "f")], [col("k", f"c{n}")])
        return exp.Join(this=at(days, f"c{n}"), on=on, side="LEFT")

    def _place(self, clock: Clock, n: int) -> Node:
        shift = self.history.engine.shift
        first = col("t", f"c{n}") if clock.calendar else col(f"t{n}", "f")
        last = shift(first, _DAY - timedelta(microseconds=1)) if clock.holds_days else first
        sides = clock.held, self.history.starts
        is_zoned = all(side.column.type.zoned or side.format in EPOCH_UNITS for side in sides)
        slack = timedelta() if is_zoned or (clock.holds_days and self.history.starts.holds_days) else _DAY
        return sql(
            """
            CASE WHEN $first IS NULL OR d.s IS NULL THEN 0 WHEN $last >= d.s AND (d.e IS NULL OR $first < d.e) THEN 1
                 WHEN $later >= d.s AND (d.e IS NULL OR $earlier < d.e) THEN 2
                 WHEN $first < d.s THEN 3 ELSE 4 END
            """,
            first=first,
            last=last,
            earlier=shift(first, -slack),
            later=shift(last, slack),
        )
