"""Count how a table's rows fit a dimension's windows by each time that it holds, and choose its event time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import IntEnum

from sqlglot import exp

from ...probe.relation import Relation
from ...probe.sql import Node, sql
from ...probe.types import Column
from ..binding.join_keys import meet_as_text
from ..sql.nodes import at, col, cols, equal, indicator, named, named_all
from ..sql.runner import whole
from ..sql.time_formats import EPOCH_UNITS
from ..sql.values import cell_text, exact, filled
from . import name_hints
from .conventions_file import Proposal
from .name_hints import TimeRole
from .time_candidates import TimeCandidate
from .window_statistics import History, Key

_DAY = timedelta(days=1)
_FITS = "SELECT COUNT(*), $marks FROM ($rows) AS m GROUP BY $marks"
_LIFETIMES = """
SELECT $keys, 1 AS n, MIN(s) AS s, CASE WHEN COUNT(e) = COUNT(*) THEN MAX(e) END AS e, MAX(several) AS several,
       MIN(whose) AS whose
FROM ($versions) AS v GROUP BY $keys
"""
GOOD_FIT = 0.8


class Position(IntEnum):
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
    positions: dict[TimeCandidate, Position]


@dataclass(frozen=True)
class LinkFit:
    groups: list[FactGroup]

    def count(self, holds: Callable[[FactGroup], object]) -> int:
        return sum(group.rows for group in self.groups if holds(group))

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    @property
    def found(self) -> int:
        return self.count(lambda group: group.found)

    def inside(self, time: TimeCandidate) -> int:
        return self.count(lambda group: group.positions[time] is Position.INSIDE)

    def outside(self, time: TimeCandidate) -> int:
        return self.count(lambda group: group.positions[time] > Position.INSIDE)

    def only_misses_late(self, time: TimeCandidate) -> bool:
        return bool(self.outside(time)) and not self.count(lambda group: group.positions[time] is Position.EARLY)

    def inside_closed(self, time: TimeCandidate) -> int:
        """Any late enough time is inside an open window, so only these show that a time is the right one."""
        return self.count(lambda group: group.on_closed and group.positions[time] is Position.INSIDE)

    def only_by(self, time: TimeCandidate, rival: TimeCandidate) -> int:
        return self.count(
            lambda group: group.positions[time] is Position.INSIDE and group.positions[rival] > Position.INSIDE
        )

    def multi_version(self) -> "LinkFit":
        return LinkFit([group for group in self.groups if group.has_choice])


@dataclass(frozen=True)
class DimensionSide:
    """The dimension's side of the join."""

    history: History
    key: Key
    surrogate: Column | None
    step: timedelta

    def fit(self, facts: Relation, pointer: Column | None, key: Key, times: Sequence[TimeCandidate]) -> LinkFit:
        """By the surrogate key if there is a `pointer`; else by the business key, against its member's lifetime."""
        theirs, own = ((pointer,), (self.surrogate,)) if pointer and self.surrogate else (key, self.key)
        keys = [f"k{index}" for index in range(len(own))]
        moments = [named(time.held.read(), f"t{n}") for n, time in enumerate(times) if not time.calendar]
        moments += [
            named(self._joinable(time.column, time.calendar.key), f"t{n}")
            for n, time in enumerate(times)
            if time.calendar
        ]
        rows = facts.where(filled(theirs)).select([*self._keys(theirs, own), self._member(key), *moments])
        marks = {
            "is_found": indicator(sql("d.n = 1")),
            "on_closed": indicator(sql("d.e IS NOT NULL")),
            "has_choice": indicator(sql("d.several > 1")),
            "other_member": indicator(sql("f.whose <> d.whose")),
            **{f"p{n}": self._position(time, n) for n, time in enumerate(times)},
        }
        lifetimes = sql(_LIFETIMES, keys=cols(keys), versions=self._versions(own, theirs))
        joins = [exp.Join(this=at(lifetimes, "d"), on=equal(cols(keys, "f"), cols(keys, "d")), side="LEFT")]
        joins += [self._days(time, n) for n, time in enumerate(times) if time.calendar]
        marked = exp.Select(expressions=named_all(marks), from_=exp.From(this=at(rows, "f")), joins=joins)
        groups = []
        for row in self.history.engine.rows(sql(_FITS, marks=cols(marks), rows=marked)):
            count, found, on_closed, has_choice, other_member, *positions = map(whole, row)
            by_time = dict(zip(times, map(Position, positions), strict=True))
            groups.append(FactGroup(count, bool(found), bool(on_closed), bool(has_choice), bool(other_member), by_time))
        return LinkFit(groups)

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
        return cell_text(engine, column) if meet_as_text([column, other]) else exact(engine, column)

    def _member(self, key: Key) -> Node:
        engine = self.history.engine
        texts = [cell_text(engine, part) for part in key]
        return named(engine.concat(texts) if texts else sql("CAST(NULL AS TEXT)"), "whose")

    def _days(self, time: TimeCandidate, n: int) -> exp.Join:
        assert time.calendar
        cells = [named(self._joinable(time.calendar.key, time.column), "k"), named(time.held.read(), "t")]
        days = sql("SELECT k, MIN(t) AS t FROM ($rows) AS v GROUP BY k", rows=time.held.table.select(cells))
        on = equal([col(f"t{n}", "f")], [col("k", f"c{n}")])
        return exp.Join(this=at(days, f"c{n}"), on=on, side="LEFT")

    def _position(self, time: TimeCandidate, n: int) -> Node:
        shift = self.history.engine.shift
        first = col("t", f"c{n}") if time.calendar else col(f"t{n}", "f")
        last = shift(first, _DAY - timedelta(microseconds=1)) if time.holds_days else first
        sides = time.held, self.history.starts
        is_zoned = all(side.column.type.zoned or side.format in EPOCH_UNITS for side in sides)
        slack = timedelta() if is_zoned or (time.holds_days and self.history.starts.holds_days) else _DAY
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


def choose_event_time(fit: LinkFit, times: Sequence[TimeCandidate]) -> TimeCandidate | None:
    """The likeliest by name, unless another fits far better. However badly it fits, it is kept: that is the damage."""
    candidates = [each for each in _plausible(fit, times) if each.time_role is not TimeRole.LOAD]
    candidates = [each for each in candidates if 2 * _timed(fit, each) >= fit.found] or candidates
    if not candidates:
        return None
    named = candidates[0]
    # Where facts took the current key, the latest date fits best, but on open versions only.
    telling = [each for each in candidates if fit.inside_closed(each) or not fit.multi_version().rows]
    best = min(telling, key=lambda each: _misfit(fit, each), default=named)
    return best if 4 * _misfit(fit, best) < _misfit(fit, named) else named


def guess_event_time(link: Proposal, fit: LinkFit, chosen: TimeCandidate, times: Sequence[TimeCandidate]) -> None:
    inside, outside = fit.inside(chosen), fit.outside(chosen)
    link.guess("event_time", chosen.setting, f"By it, {inside:,} of {inside + outside:,} rows fall in their window.")
    telling = fit if chosen.time_role is TimeRole.EVENT else fit.multi_version()
    if not (fits_well(fit, chosen) and fits_well(telling, chosen)):
        link.unsure("event_time", "whether so many facts are on the wrong version, or were keyed as of another time.")
    elif rivals := [each.column.name for each in _plausible(fit, times) if _rivals(fit, each, chosen)]:
        link.unsure("event_time", f"it from {', '.join(rivals)}.")
    elif outside and (chosen.time_role is TimeRole.SECONDARY or chosen.is_tentative):
        link.unsure(
            "event_time", "that facts are keyed as of it, since it is not named as the time when they happened."
        )
    near = fit.count(lambda group: group.positions[chosen] is Position.NEAR)
    if outside and 10 * near >= 9 * outside and "surrogate_key" in link.fields:
        link.unsure("event_time", "whether the others are damaged: they miss by less than a day.")
        link.unsure("timezone", "whether the facts and the windows are in one time zone.")


def fits_well(fit: LinkFit, time: TimeCandidate) -> bool:
    return _misfit(fit, time) <= 1 - GOOD_FIT


def _plausible(fit: LinkFit, times: Sequence[TimeCandidate]) -> list[TimeCandidate]:
    def is_borne_out(time: TimeCandidate) -> bool:
        is_read = _timed(fit, time) >= GOOD_FIT * fit.found
        return is_read and fit.inside_closed(time) > 0 and fits_well(fit.multi_version(), time)

    return [each for each in times if (is_borne_out(each) if each.is_tentative else _timed(fit, each) or not fit.found)]


def _rivals(fit: LinkFit, other: TimeCandidate, chosen: TimeCandidate) -> bool:
    if other is chosen or 2 * _timed(fit, other) < _timed(fit, chosen):
        return False
    won, lost = fit.only_by(chosen, other), fit.only_by(other, chosen)
    if won or lost:
        is_overruled = other.rank[:2] < chosen.rank[:2] and fit.outside(chosen) and fits_well(fit, other)
        return won <= 2 * lost or bool(is_overruled)
    is_same_time = name_hints.stem(other.column) == name_hints.stem(chosen.column)
    return not (is_same_time or other.time_role is TimeRole.LOAD)


def _timed(fit: LinkFit, time: TimeCandidate) -> int:
    return fit.inside(time) + fit.outside(time)


def _misfit(fit: LinkFit, time: TimeCandidate) -> float:
    return fit.outside(time) / max(_timed(fit, time), 1)
