"""Aggregate probes of a table whose two columns are taken for a validity window. Only counts come back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ...probe.relation import Relation
from ...probe.sql import Node, any_of, numbered, sql
from ...probe.types import Column
from ..queries.nodes import col, indicator, named, present
from ..queries.runner import whole
from ..queries.values import HIGH_DATES_FROM, INSTANT, STEPS, as_text, cell, exact, instant

Key = tuple[Column, ...]


def count_if(condition: Node) -> Node:
    return sql("COUNT(CASE WHEN $condition THEN 1 END)", condition=condition)


def totals(relation: Relation, aggregates: Sequence[Node]) -> list[int]:
    return list(map(whole, relation.engine.rows(relation.select(numbered(aggregates)))[0]))


def filled(columns: Iterable[Column]) -> Node:
    return present(map(cell, columns))


@dataclass(frozen=True)
class Spelling:
    """One way in which a table writes an open end."""

    at: datetime | None
    text: str | None
    rows: int
    last_start: str


@dataclass(frozen=True)
class Chain:
    """How well versions follow one another, if these columns are the business key."""

    key: Key
    versions: int
    members: int
    closed: int
    overlaps: int
    twins: int
    """Versions that start together with the next one."""
    touching: dict[str | None, int]
    """For each step, the versions that end that long before the next one starts."""

    @property
    def touches(self) -> int:
        return sum(self.touching.values())


@dataclass(frozen=True)
class Holes:
    ended: int
    """Members with no open version."""
    interrupted: int
    overlapping: int
    closed_since: int
    """Versions closed after the last hole began."""


class History:
    def __init__(self, relation: Relation, valid_from: Column, valid_to: Column) -> None:
        self.relation, self.engine = relation, relation.engine
        self.valid_from, self.valid_to = valid_from, valid_to
        self.start, self.end = instant(self.engine, valid_from), instant(self.engine, valid_to)
        self.spellings = self._spellings()
        declared = [self.engine.instant_literal(each.at) for each in self.spellings if each.at]
        self.is_open = any_of(
            [
                sql("$end IS NULL OR $end >= $far", end=self.end, far=self.engine.instant_literal(HIGH_DATES_FROM)),
                *(sql("$end = $high", end=self.end, high=high) for high in declared),
            ]
        )
        self.open_rows = sum(each.rows for each in self.spellings)

    def _spellings(self) -> list[Spelling]:
        """The open ends in use, commonest first. A date before 2999 is one only if most remote ends share it."""
        now = self.engine.session.started_at.replace(tzinfo=None)
        remote = sql(
            "$end IS NULL OR $end > $future OR $end < $past",
            end=self.end,
            future=self.engine.instant_literal(now + timedelta(days=3 * 365)),
            past=self.engine.instant_literal(datetime(1900, 1, 2)),
        )
        query = sql(
            "SELECT $end, n, $start, SUM(n) OVER () FROM"
            " (SELECT e, COUNT(*) AS n, MAX(s) AS s FROM ($rows) AS v GROUP BY e) AS g ORDER BY n DESC, e LIMIT 5",
            end=self.engine.text(col("e"), INSTANT),
            start=self.engine.text(col("s"), INSTANT),
            rows=self.relation.where(remote).select([named(self.start, "s"), named(self.end, "e")]),
        )
        spellings = []
        for text, rows, last_start, everything in self.engine.rows(query):
            at = None if text is None else _moment(text)
            if at is None or at >= HIGH_DATES_FROM or (at > datetime.min and 2 * rows > whole(everything)):
                spellings.append(Spelling(at, text, int(rows), last_start or ""))
        return spellings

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

    def _successions(self, key: Key) -> Node:
        """Each version's start s, its end e (NULL if open), its successor's start n, and its member k0, k1..."""
        return self.relation.where(filled([*key, self.valid_from])).select(
            [
                *(named(exact(self.engine, part), f"k{index}") for index, part in enumerate(key)),
                named(self.start, "s"),
                named(sql("CASE WHEN NOT $is_open THEN $end END", is_open=self.is_open, end=self.end), "e"),
                named(self.over(key, sql("LEAD($start)", start=self.start)), "n"),
            ]
        )

    def chain(self, key: Key) -> Chain:
        query = sql(
            "SELECT COUNT(*), COUNT(*) - COUNT(n), COUNT(e), $counts FROM ($rows) AS v",
            counts=[
                count_if(sql("n < e OR (e IS NULL AND n IS NOT NULL)")),
                count_if(sql("n = s")),
                *(count_if(sql("n = $next", next=self._after_end(step))) for step in STEPS.values()),
            ],
            rows=self._successions(key),
        )
        versions, members, closed, overlaps, twins, *touching = map(whole, self.engine.rows(query)[0])
        return Chain(key, versions, members, closed, overlaps, twins, dict(zip(STEPS, touching, strict=True)))

    def holes(self, key: Key, step: timedelta) -> Holes:
        query = sql(
            """
            SELECT SUM(1 - is_open), SUM(CASE WHEN is_open = 1 AND hole IS NOT NULL THEN 1 ELSE 0 END),
                   SUM(overlapping), $last_hole
            FROM (
                SELECT MAX(CASE WHEN e IS NULL THEN 1 ELSE 0 END) AS is_open,
                       MAX(CASE WHEN e >= s AND (n IS NULL OR n > $next) THEN e END) AS hole,
                       MAX(CASE WHEN n < e OR (e IS NULL AND n IS NOT NULL) THEN 1 ELSE 0 END) AS overlapping
                FROM ($rows) AS v GROUP BY $key
            ) AS m
            """,
            last_hole=self.engine.text(sql("MAX(hole)"), INSTANT),
            next=self._after_end(step),
            rows=self._successions(key),
            key=[col(f"k{index}") for index in range(len(key))],
        )
        *counts, last_hole = self.engine.rows(query)[0]
        ended, interrupted, overlapping = map(whole, counts)
        if last_hole is None:
            return Holes(ended, interrupted, overlapping, 0)
        moment = self.engine.instant_literal(_moment(last_hole))
        later = sql("NOT $is_open AND $end > $moment", is_open=self.is_open, end=self.end, moment=moment)
        return Holes(ended, interrupted, overlapping, *totals(self.relation, [count_if(later)]))

    def values(self, flag: Column) -> list[tuple[str | None, int, int]]:
        """The commonest few values of a column, each with its number of open and of closed rows."""
        query = sql(
            "SELECT f, COUNT(NULLIF(o, 0)), COUNT(*) FROM ($rows) AS v GROUP BY f ORDER BY COUNT(*) DESC, f LIMIT 6",
            rows=self.relation.select(
                [
                    named(as_text(self.engine, cell(flag), flag.type), "f"),
                    named(indicator(self.is_open), "o"),
                ]
            ),
        )
        return [(value, int(opened), int(rows - opened)) for value, opened, rows in self.engine.rows(query)]

    def _after_end(self, step: timedelta) -> Node:
        return self.engine.shift(col("e"), step) if step else col("e")


def _moment(text: str) -> datetime:
    """A canonical text as a datetime. Infinity, and years that Python cannot hold, become its last or first."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return datetime.min if text.startswith("-") or "BC" in text else datetime.max
