"""The columns that may hold a time: as a timestamp, as a number, or as the key of a date dimension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from ...model.conventions import TimeFormat
from ...probe.relation import Relation
from ...probe.sql import sql
from ...probe.types import INSTANTS, Column, Kind
from ..binding.time_columns import TimeColumn
from ..sql.nodes import col, named
from ..sql.runner import whole
from ..sql.time_formats import EPOCH_UNITS, number_for, position
from ..sql.values import exact, instant
from . import name_hints
from .catalog import CatalogTable
from .window_statistics import count_if, totals

_EARLIEST_EPOCH = datetime(1980, 1, 1)
_MOST_DAYS = 400_000
_FEWEST_DAYS = 28
_MOST_TIMES = 12
_MOST_NUMBERS = 40


def may_hold_number(column: Column) -> bool:
    """Text and fractions are read as numbers only under a time's name."""
    kind = column.type.kind
    is_whole = kind is Kind.INTEGER or (kind is Kind.DECIMAL and not column.type.scale)
    is_named = name_hints.says_time(column) or name_hints.may_be_sequence(column)
    return is_whole or (kind in (Kind.TEXT, Kind.DECIMAL, Kind.FLOAT) and is_named)


def number_formats(table: Relation, columns: Sequence[Column]) -> dict[Column, TimeFormat]:
    """The format that most cells of each column have, placeholders such as 0 aside. Any other number is a sequence."""
    if not columns:
        return {}
    latest = table.engine.session.started_at.replace(tzinfo=None) + timedelta(days=3650)
    counts = []
    for each in columns:
        as_day = TimeColumn(table, each, "yyyymmdd")
        n = as_day.number()
        # Cheaper than reading each as a date, and as telling.
        is_day = "$n BETWEEN 19000101 AND 29991231 AND $n % 100 BETWEEN 1 AND 31 AND $n % 10000 BETWEEN 101 AND 1231"
        counts += [count_if(sql("$n > 0", n=n)), count_if(sql(is_day, n=n))]
        for epoch in EPOCH_UNITS:
            first, last = (position(number_for(edge, epoch)) for edge in (_EARLIEST_EPOCH, latest))
            counts.append(count_if(sql("$n BETWEEN $first AND $last", n=n, first=first, last=last)))
    found = iter(totals(table, counts))
    choices: list[TimeFormat] = ["yyyymmdd", *EPOCH_UNITS]
    formats: dict[Column, TimeFormat] = {}
    for each in columns:
        numbers, matching = next(found), {choice: next(found) for choice in choices}
        best = max(choices, key=matching.__getitem__)
        if numbers:
            formats[each] = best if 2 * matching[best] > numbers else "sequence"
    return formats


@dataclass(frozen=True)
class Calendar:
    table: CatalogTable
    rows: Relation
    key: Column
    day: Column


class Calendars:
    def __init__(self, tables: Sequence[CatalogTable]) -> None:
        self._tables, self._read = tables, cache(_as_calendar)
        self.nearest = cache(self._nearest)

    def referred_to(self, facts: CatalogTable, column: Column) -> Calendar | None:
        """The one that the catalog says a column refers to."""
        for key in facts.declared:
            if key.kind == "foreign" and facts.find(key.columns) == (column,):
                for table in self._tables:
                    if table.parts == key.referred_table:
                        return self._read(table, key.referred_columns[0])
        return None

    def _nearest(self, facts: CatalogTable) -> Calendar | None:
        """The likeliest of all, by its name and its schema. A table that must be streamed needs the name."""
        named = [each for each in self._tables if each != facts and name_hints.is_calendar_table(each.name)]
        others = (
            each
            for each in self._tables
            if each not in (facts, *named) and not (name_hints.is_fact_table(each.name) or each.is_streamed)
        )
        ranked = sorted([*named, *others], key=lambda each: (each not in named, each.schema != facts.schema))
        return next(filter(None, (self._read(each, None) for each in ranked)), None)


def _as_calendar(table: CatalogTable, key_name: str | None) -> Calendar | None:
    """A calendar has one row for each key and each day, and is keyed by its first column unless the catalog says."""
    if table.unreadable(rows=True):
        return None
    relation = table.with_dates(name_hints.says_day)
    declared = [key[0] for key in table.keys("primary") if len(key) == 1]
    key = relation.find(key_name) if key_name else next(iter([*declared, *relation.columns]), None)
    days = [each for each in relation.columns if each.type.kind in INSTANTS and each != key][:6]
    if not (key and days and name_hints.has_key_type(key)) or key.type.kind in INSTANTS:
        return None
    engine = relation.engine
    cells = [named(exact(engine, key), "k"), *(named(instant(engine, day), f"d{n}") for n, day in enumerate(days))]
    query = sql(
        "SELECT COUNT(*), COUNT(DISTINCT k), $days FROM ($rows) AS v",
        days=[sql("COUNT(DISTINCT CAST($day AS DATE))", day=col(cell.alias)) for cell in cells[1:]],
        rows=relation.select(cells).limit(_MOST_DAYS),
    )
    rows, keys, *distinct = map(whole, engine.rows(query)[0])
    is_vouched = key_name or name_hints.is_calendar_table(table.name)
    if not (1 if is_vouched else _FEWEST_DAYS) <= rows < _MOST_DAYS or keys < 0.9 * rows:
        return None
    daily = [day for day, count in zip(days, distinct, strict=True) if count >= (0.9 if is_vouched else 1) * keys]
    return Calendar(table, relation, key, daily[0]) if daily else None


@dataclass(frozen=True, eq=False)
class TimeCandidate:
    table: CatalogTable
    column: Column
    held: TimeColumn
    """Where the time itself is: in that column, or in the calendar."""
    calendar: Calendar | None = None
    is_tentative: bool = False
    """Nothing says that its numbers are times, unless they turn out to fit the windows."""

    @property
    def holds_days(self) -> bool:
        return bool(self.calendar) or self.held.holds_days

    @property
    def time_role(self) -> name_hints.TimeRole:
        return name_hints.time_role(self.column, self.table.name)

    @property
    def rank(self) -> tuple[bool, int, bool]:
        """Lower is likelier, by its name and type."""
        return self.is_tentative, self.time_role, self.column.type.kind not in INSTANTS

    @property
    def setting(self) -> str | dict[str, Any]:
        """As an `event_time` in the conventions."""
        if calendar := self.calendar:
            lookup = {"lookup": calendar.table.location()[1], "key": calendar.key.name, "value": calendar.day.name}
            return {"column": self.column.name, **lookup}
        return {"column": self.column.name, "format": self.held.format} if self.held.format else self.column.name


def find_times(table: CatalogTable, calendars: Calendars) -> tuple[Relation, list[TimeCandidate]]:
    """The table's rows, with text that holds dates read as such, and its likeliest times."""
    facts = table.with_dates(name_hints.says_time)
    times = [
        TimeCandidate(table, each, TimeColumn(facts, each)) for each in facts.columns if each.type.kind in INSTANTS
    ]
    times += _in_numbers(table, facts, calendars)
    return facts, sorted(times, key=lambda time: time.rank)[:_MOST_TIMES]


def _in_numbers(table: CatalogTable, facts: Relation, calendars: Calendars) -> Iterator[TimeCandidate]:
    numbers = sorted(filter(may_hold_number, facts.columns), key=lambda each: not name_hints.says_time(each))
    formats = number_formats(facts, numbers[:_MOST_NUMBERS])
    declared = {key[0] for key in table.keys("foreign")}
    for each in facts.columns:
        held_as = formats.get(each, "sequence")
        if held_as != "sequence":
            is_tentative = held_as != "yyyymmdd" and not name_hints.says_time(each)
            yield TimeCandidate(table, each, TimeColumn(facts, each, held_as), is_tentative=is_tentative)
            continue
        is_named = name_hints.says_day(each) and name_hints.has_key_type(each) and each.type.kind not in INSTANTS
        if each in declared:
            calendar = calendars.referred_to(table, each)
        else:
            is_possible = is_named or (each.type.kind is Kind.INTEGER and each in formats)
            calendar = calendars.nearest(table) if is_possible else None
        if calendar:
            is_told = each in declared or (is_named and (name_hints.is_key(each) or each.name == calendar.key.name))
            is_tentative = not (is_told and (name_hints.is_calendar_table(calendar.table.name) or is_named))
            yield TimeCandidate(table, each, TimeColumn(calendar.rows, calendar.day), calendar, is_tentative)
