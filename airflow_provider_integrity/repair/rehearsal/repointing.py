"""Decide which facts to point at another version, once the dimension's own steps have been taken."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from ...model.repair_result import FactMovement
from ...probe.sql import sql
from ...probe.writing.edits import Texts
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.measures import measure_text, summable
from ...scd2.sql.nodes import at, equal
from ...scd2.sql.time_formats import EPOCH_UNITS, REAL_EPOCHS_FROM
from ...scd2.sql.time_zones import from_utc
from ..local_copy import LocalCopy, locator_texts
from ..rules.history import Histories, HistoryVersion
from ..rules.stored_times import DAY, FLOORS_BEFORE, LATEST_END, TimeCodec, instant_of, moment_of, nanoseconds, point_of

DISPLACED = "displaced"
"""The cause of a fact that was in place until a step shortened its version."""
_Span = tuple[int, int]
"""The first and the last instant at which a fact may have happened."""
_MISPLACED = """
SELECT DISTINCT on_placeholder, $pointer, $first, $last, COLUMNS('^text') FROM $facts
WHERE sk IS NOT NULL AND event_at IS NOT NULL AND NOT EXISTS (
  SELECT 1 FROM $versions WHERE v.sk = f.sk AND is_member = 1 AND $in_force
)"""
_REPOINTED = """
SELECT COUNT(*), SUM($amount) FROM (
  SELECT sk, event_at, amount FROM $before EXCEPT ALL SELECT sk, event_at, amount FROM $after
) AS f"""
_IN_FORCE = "(SELECT COUNT(DISTINCT start_at) FROM $versions WHERE $same AND $in_force)"


class FactTimes:
    """How far a fact's time can be trusted to say which version is its own."""

    def __init__(self, bound: BoundDimension, link: int) -> None:
        """`bound` is over the user's own tables."""
        self._times = bound.facts[link].times if bound.axis.has_clock else None

    @property
    def real(self) -> tuple[int, int] | None:
        """From when until when a time is taken at its word. None in a sequence."""
        if self._times is None:
            return None
        return instant_of(REAL_EPOCHS_FROM) if self._times.held.format in EPOCH_UNITS else FLOORS_BEFORE, LATEST_END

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


@dataclass
class Repointing:
    """What is to become of one link's misplaced facts. A fact is named by its surrogate key, time and business key."""

    moves: dict[Texts, tuple[Texts, str]] = field(default_factory=dict)
    """For each fact, its member and its new surrogate key."""
    stranded: set[Texts] = field(default_factory=set)
    """Members whose steps would leave a fact outside the version that it points at."""


class Repointer:
    def __init__(self, local: LocalCopy, before: Histories, after: Histories) -> None:
        self._local = local
        self._after = after
        self._holders: dict[str | None, list[tuple[Texts, HistoryVersion]]] = {}
        for key, history in before.items():
            for version in history:
                self._holders.setdefault(version.surrogate, []).append((key, version))
        self._elsewhere = {sk for sk, members in local.members_by_surrogate.items() if not before.keys() >= members}

    def decide(self, repaired: BoundDimension, link: int, allowed: Callable[[Texts, str], bool]) -> Repointing:
        """`allowed` says whether a member's facts may be moved for a cause: a check's name, or DISPLACED."""
        decided, displaced, tables = Repointing(), [], self._local.tables
        precision, times = _time_resolution(tables.bound, link), FactTimes(tables.bound, link)
        for on_placeholder, pointer, span, fact in _misplaced(repaired, link):
            holders = self._holders.get(pointer, [])
            displacing = {key for key, version in holders if span is None or version.meets(*span)}
            displaced += [(fact, key) for key in displacing]
            # A fact that writes 7 as 007 may be joined by that text elsewhere, and no rule says how it would write 8.
            if span is None or pointer != fact[0] or not (found := self._member(fact, on_placeholder)):
                continue
            # A time that is cut to the second may be right about a version that starts within that second.
            if any(span[0] < start < span[0] + precision for _, one in holders if (start := one.start) is not None):
                continue
            member, cause = found
            surrogate = allowed(member, DISPLACED if displacing else cause) and self._in_force(member, span)
            if surrogate and tables.can_hold(link, surrogate) and self._is_sure(member, span, fact[1], times):
                decided.moves[fact] = (member, surrogate)
        self._drop_collisions(decided, link)
        decided.stranded = {key for fact, key in displaced if fact not in decided.moves}
        return decided

    def _member(self, fact: Texts, on_placeholder: bool) -> tuple[Texts, str] | None:
        """Whose fact it is, and what is wrong with it. None if the evidence disagrees."""
        surrogate, named_member = fact[0], fact[2:]
        is_named = bool(named_member) and None not in named_member
        if on_placeholder:
            return (named_member, "fact_on_unknown_member") if is_named else None
        if surrogate in self._elsewhere:
            return None
        if not (holders := self._holders.get(surrogate)):
            return (named_member, "fact_fk_missing") if is_named else None
        members = {key for key, _ in holders} | ({named_member} if is_named else set())
        # If the version has lost its window, the fact may be right and the version wrong.
        sound = all(version.has_length for _, version in holders)
        return (members.pop(), "fact_outside_window") if sound and len(members) == 1 else None

    def _in_force(self, member: Texts, span: _Span) -> str | None:
        """The surrogate key of the one live version of that time, if no other row has it."""
        versions = [version for version in self._after.get(member, []) if version.meets(*span)]
        if len(versions) != 1 or versions[0].deleted or versions[0].copies > 1:
            return None
        surrogate = versions[0].surrogate
        return surrogate if len(self._holders[surrogate]) == 1 and surrogate not in self._elsewhere else None

    def _is_sure(self, member: Texts, span: _Span, cell: str | None, times: FactTimes) -> bool:
        """Whether no other likely reading of the fact's time finds another version."""
        if times.is_stand_in(span[0], cell):
            return False
        first, last = times.on_either_clock(*span)

        def is_alone(until: int) -> bool:
            return sum(version.meets(first, until) for version in self._after[member]) == 1

        return is_alone(last) and (is_alone(last + DAY - 1) or not times.are_days_as_midnights())

    def _drop_collisions(self, decided: Repointing, link: int) -> None:
        copy = self._local.bound
        if decided.moves and self._local.tables.must_stay_distinct(link):
            taken = Counter(copy.engine.rows(copy.facts[link].relation.select(locator_texts(copy, link)).distinct()))
            moved_to = {fact: (surrogate, *fact[1:]) for fact, (_, surrogate) in decided.moves.items()}
            taken.update(moved_to.values())
            decided.moves = {fact: move for fact, move in decided.moves.items() if taken[moved_to[fact]] == 1}


def movement(before: BoundDimension, after: BoundDimension, link: int) -> FactMovement | None:
    """The facts that are repointed or, where they join by business key and time, find other versions."""
    facts, engine = before.facts[link], after.engine
    if facts.event_time is None:
        return None
    amount = summable(engine, sql("amount"), facts.measure) if facts.measure else sql("0")
    rows = at(before.fact_rows(facts), "f")
    if facts.surrogate:
        query = sql(_REPOINTED, amount=amount, before=rows, after=at(after.fact_rows(after.facts[link]), "g"))
    else:
        same = equal(before.keys("v"), before.keys("f"))
        was, now = (
            sql(_IN_FORCE, versions=at(bound.versions(), "v"), same=same, in_force=facts.in_force())
            for bound in (before, after)
        )
        query = sql("SELECT COUNT(*), SUM($amount) FROM $f WHERE $was <> $now", amount=amount, f=rows, was=was, now=now)
    ((count, total),) = engine.rows(query)
    measure = measure_text(Decimal(total or 0), facts.measure) if facts.measure else None
    return FactMovement(dimension=before.name, table=facts.name, rows=count, measure=measure)


def _misplaced(copy: BoundDimension, link: int) -> Iterator[tuple[bool, str, _Span | None, Texts]]:
    """Whether each is on the placeholder, its surrogate key as the dimension writes it, its time, and the fact."""
    facts = copy.fact_rows(copy.facts[link]).select(*locator_texts(copy, link))
    pointer = copy.surrogate_join.text(sql("sk"), 0, copy.facts[link].surrogate_side)
    query = sql(
        _MISPLACED,
        pointer=pointer,
        first=copy.axis.text(sql("event_at")),
        last=copy.axis.text(sql("event_last")),
        facts=at(facts, "f"),
        versions=at(copy.versions(), "v"),
        in_force=copy.facts[link].in_force(),
    )
    times = copy.facts[link].times
    # SQL holds microseconds, so a timestamp that needs no reading is taken as it is written.
    as_written = times and times.is_exact and not (times.lookup or times.own.format)
    for on_placeholder, surrogate, first, last, *fact in copy.engine.rows(query):
        start, end = (point_of(copy, text) for text in ([fact[1]] * 2 if as_written else (first, last)))
        yield bool(on_placeholder), surrogate, None if start is None or end is None else (start, end), tuple(fact)


def _time_resolution(bound: BoundDimension, link: int) -> int:
    times = bound.facts[link].times
    return 1 if times is None or times.holds_days else TimeCodec.of(times.held, bound).resolution
