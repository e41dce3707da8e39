"""Aggregate probes of a table whose two columns are taken for a validity window. Only counts come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from ...model.conventions import TimeFormat
from ...probe.relation import Relation
from ...probe.sql import Node, any_of, numbered, sql
from ...probe.types import Column
from ..binding.time_columns import TimeColumn
from ..sql.nodes import col, indicator, named
from ..sql.runner import whole
from ..sql.time_axis import SequenceAxis, TimeAxis
from ..sql.time_formats import POSITION, is_endless, position, seems_endless
from ..sql.values import HIGH_DATES_FROM, cell, cell_text, exact, filled

Key = tuple[Column, ...]
_OVERLAPS = "n < e OR (e IS NULL AND n IS NOT NULL)"
_REMOTE_ENDS = """
SELECT $end, n, $start, surely, SUM(n) OVER () FROM (
    SELECT e, COUNT(*) AS n, MAX(s) AS s, MAX(surely) AS surely FROM ($rows) AS v GROUP BY e
) AS g ORDER BY n DESC, e LIMIT 5
"""


def names(columns: Sequence[Column]) -> list[str]:
    return [each.name for each in columns]


def count_if(condition: Node) -> Node:
    return sql("COUNT(CASE WHEN $condition THEN 1 END)", condition=condition)


def totals(relation: Relation, aggregates: Sequence[Node]) -> list[int]:
    return list(map(whole, relation.engine.rows(relation.select(numbered(aggregates)))[0]))


@dataclass(frozen=True)
class OpenEnd:
    """One way in which a table writes an open end."""

    at: datetime | int | None
    text: str | None
    rows: int
    last_start: tuple[int, str]


@dataclass(frozen=True)
class KeyStatistics:
    """How well versions follow one another, if these columns are the business key."""

    key: Key
    versions: int
    members: int
    closed: int
    overlaps: int
    same_start: int
    """Versions that start together with the next one."""
    touching: dict[str | None, int]
    """For each step, the versions that end that long before the next one starts."""

    @property
    def touches(self) -> int:
        return sum(self.touching.values())


@dataclass(frozen=True)
class ChangeCounts:
    """In how many pairs of neighbouring versions a column differs."""

    at_handovers: int
    at_overlaps: int


@dataclass(frozen=True)
class GapStatistics:
    ended: int
    """Members with no open version."""
    interrupted: int
    overlapping: int
    closed_since: int
    """Versions closed after the last gap began."""
    ended_at_once: int
    """The most members that ended for good at one instant."""


class History:
    """A table's rows, read as versions. `read_history` makes one, with its open ends, commonest first."""

    def __init__(
        self, relation: Relation, starts: TimeColumn, ends: TimeColumn, axis: TimeAxis, open_ends: list[OpenEnd]
    ) -> None:
        self.relation, self.whole, self.engine = relation, starts.table, relation.engine
        self.starts, self._ends, self.axis, self.open_ends = starts, ends, axis, open_ends
        self.valid_from, self.valid_to, self.time_format = starts.column, ends.column, starts.format
        self.start, self.end, self.open_rows = starts.read(), ends.read(), sum(each.rows for each in open_ends)
        self.is_open = self._is_open()

    def _is_open(self) -> Node:
        ways = [sql("$end IS NULL", end=cell(self.valid_to))]
        if self.axis.has_clock:
            far = self.engine.instant_literal(HIGH_DATES_FROM)
            ways.append(sql("$end >= $far", end=self.end, far=far))
        if self.time_format:
            ways.append(is_endless(self._ends.number(), self.time_format))
        for at in (each.at for each in self.open_ends):
            if isinstance(at, datetime):
                ways.append(sql("$end = $high", end=self.end, high=self.engine.instant_literal(at)))
            elif at is not None:
                ways.append(sql("$end = $high", end=self._ends.number(), high=position(at)))
        return sql("COALESCE($is_open, FALSE)", is_open=any_of(ways))

    def over(self, key: Key, call: Node) -> Node:
        """A window function along each member's versions."""
        window = sql(
            "f() OVER (PARTITION BY $key ORDER BY $start, CASE WHEN $is_open THEN 1 ELSE 0 END, $end)",
            key=[exact(self.engine, part) for part in key],
            start=self.start,
            is_open=self.is_open,
            end=self.end,
        )
        window.set("this", call)
        return window

    def _successions(self, key: Key, *more: Node) -> Node:
        """Each version's start s, its end e (NULL if open), its successor's start n, and its member k0, k1..."""
        return self.relation.where(filled([*key, self.valid_from])).select(
            [
                *(named(exact(self.engine, part), f"k{index}") for index, part in enumerate(key)),
                named(self.start, "s"),
                named(sql("CASE WHEN NOT $is_open THEN $end END", is_open=self.is_open, end=self.end), "e"),
                named(self.over(key, sql("LEAD($start)", start=self.start)), "n"),
                *more,
            ]
        )

    def stats(self, key: Key) -> KeyStatistics:
        query = sql(
            "SELECT COUNT(*), COUNT(*) - COUNT(n), COUNT(e), $counts FROM ($rows) AS v",
            counts=list(map(count_if, [sql(_OVERLAPS), sql("n = s"), *self._handovers()])),
            rows=self._successions(key),
        )
        versions, members, closed, overlaps, same_start, *touching = map(whole, self.engine.rows(query)[0])
        return KeyStatistics(
            key, versions, members, closed, overlaps, same_start, dict(zip(self.axis.steps, touching, strict=True))
        )

    def ends_that_start(self) -> int:
        """How many of the instants at which a version ends are, or come a step before, one at which another starts."""
        rows = self.relation.select([named(self.start, "s"), named(self.end, "e")])
        query = sql(
            "SELECT COUNT(*) FROM (SELECT DISTINCT e FROM ($rows) AS v) AS ends WHERE $any",
            rows=rows,
            any=any_of(
                sql("$next IN (SELECT s FROM ($rows) AS v)", next=self._after_end(step), rows=rows)
                for step in list(self.axis.steps.values())[:3]
            ),
        )
        return whole(self.engine.rows(query)[0][0])

    def changes(self, key: Key, columns: Sequence[Column]) -> dict[Column, ChangeCounts]:
        marks, counts = [], []
        for index, value in enumerate(exact(self.engine, each) for each in columns):
            following = self.over(key, sql("LEAD($value)", value=value))
            marks.append(named(indicator(sql("$a IS DISTINCT FROM $b", a=value, b=following)), f"c{index}"))
            for pairs in (any_of(self._handovers()), sql(_OVERLAPS)):
                counts.append(count_if(sql("$differs = 1 AND $pairs", differs=col(f"c{index}"), pairs=pairs)))
        query = sql("SELECT COUNT(*), $counts FROM ($rows) AS v", counts=counts, rows=self._successions(key, *marks))
        _, *found = map(whole, self.engine.rows(query)[0])
        return dict(zip(columns, map(ChangeCounts, found[::2], found[1::2]), strict=True))

    def _handovers(self) -> list[Node]:
        return [sql("n = $next", next=self._after_end(step)) for step in self.axis.steps.values()]

    def gaps(self, key: Key, step: timedelta) -> GapStatistics:
        query = sql(
            """
            SELECT SUM(1 - is_open), SUM(CASE WHEN is_open = 1 AND gap IS NOT NULL THEN 1 ELSE 0 END),
                   SUM(overlapping), MAX(together), $last_gap
            FROM (
                SELECT m.*, SUM(1 - is_open) OVER (PARTITION BY gap) AS together FROM (
                    SELECT MAX(CASE WHEN e IS NULL THEN 1 ELSE 0 END) AS is_open,
                           MAX(CASE WHEN e >= s AND (n IS NULL OR n > $next) THEN e END) AS gap,
                           MAX(CASE WHEN $overlaps THEN 1 ELSE 0 END) AS overlapping
                    FROM ($rows) AS v GROUP BY $key
                ) AS m
            ) AS h
            """,
            last_gap=self.axis.text(sql("MAX(gap)")),
            overlaps=sql(_OVERLAPS),
            next=self._after_end(step),
            rows=self._successions(key),
            key=[col(f"k{index}") for index in range(len(key))],
        )
        *counts, last_gap = self.engine.rows(query)[0]
        ended, interrupted, overlapping, together = map(whole, counts)
        if last_gap is None:
            return GapStatistics(ended, interrupted, overlapping, 0, together)
        moment = self.axis.literal(str(_moment(last_gap)) if self.axis.has_clock else last_gap)
        later = sql("NOT $is_open AND $end > $moment", is_open=self.is_open, end=self.end, moment=moment)
        return GapStatistics(ended, interrupted, overlapping, totals(self.relation, [count_if(later)])[0], together)

    def values(self, flag: Column) -> list[tuple[str | None, int, int]]:
        """The commonest few values of a column, each with its number of open and of closed rows."""
        query = sql(
            "SELECT f, COUNT(NULLIF(o, 0)), COUNT(*) FROM ($rows) AS v GROUP BY f ORDER BY COUNT(*) DESC, f LIMIT 6",
            rows=self.relation.select([named(cell_text(self.engine, flag), "f"), named(indicator(self.is_open), "o")]),
        )
        return [(value, int(opened), int(rows - opened)) for value, opened, rows in self.engine.rows(query)]

    def _after_end(self, step: timedelta) -> Node:
        return self.axis.shift(col("e"), step) if step else col("e")


def read_history(
    table: Relation, start: Column, end: Column, time_format: TimeFormat | None = None, members: Node | None = None
) -> History:
    """`members` picks the rows that are no placeholders."""
    engine, relation = table.engine, table if members is None else table.where(members)
    axis = (SequenceAxis if time_format == "sequence" else TimeAxis)(engine)
    starts, ends = (TimeColumn(table, edge, time_format) for edge in (start, end))
    written, text = ends.read(), axis.text(col("e"))
    remote, surely = [sql("$end IS NULL", end=cell(end))], sql("1 = 0")
    if axis.has_clock:
        now = engine.session.started_at.replace(tzinfo=None)
        edges = now + timedelta(days=3 * 365), datetime(1900, 1, 2), HIGH_DATES_FROM
        future, past, far = map(engine.instant_literal, edges)
        remote.append(sql("$end > $future OR $end < $past", end=written, future=future, past=past))
        surely = sql("$end >= $far", end=written, far=far)
    if time_format:
        written, text = ends.number(), engine.text(col("e"), POSITION)
        remote += [seems_endless(written, time_format), sql("$end IN (0, -1)", end=written)]
        surely = any_of([surely, is_endless(written, time_format)])
    columns = [named(starts.read(), "s"), named(written, "e"), named(indicator(surely), "surely")]
    query = sql(_REMOTE_ENDS, end=text, start=axis.text(col("s")), rows=relation.where(any_of(remote)).select(columns))
    open_ends = []
    for value, rows, last_start, is_sure, everything in engine.rows(query):
        at = None if value is None else int(Decimal(value)) if time_format else _moment(value)
        # One that may be a real end is an open end only if most remote ends share it.
        if at is None or is_sure or (at != datetime.min and 2 * rows > whole(everything)):
            open_ends.append(OpenEnd(at, value, int(rows), axis.order(last_start)))
    return History(relation, starts, ends, axis, open_ends)


def _moment(text: str) -> datetime:
    """A canonical text as a datetime. Infinity, and years that Python cannot hold, become its last or first."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return datetime.min if text.startswith("-") or "BC" in text else datetime.max
