"""The columns of a fact table that may hold its event time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...probe.relation import Relation
from ...probe.types import INSTANTS, Column, Kind
from ..time_columns import TimeColumn
from . import naming
from .calendars import Calendar, Calendars
from .catalog import Table
from .formats import may_hold_number, number_formats

_MOST_CLOCKS = 12
_MOST_NUMBERS = 40


@dataclass(frozen=True, eq=False)
class Clock:
    table: Table
    column: Column
    held: TimeColumn
    """Where the time itself is: in that column, or in the calendar."""
    calendar: Calendar | None = None
    is_hunch: bool = False
    """Nothing says that its numbers are times, unless they turn out to fit the windows."""

    @property
    def holds_days(self) -> bool:
        return bool(self.calendar) or self.held.holds_days

    @property
    def occasion(self) -> naming.Occasion:
        return naming.occasion(self.column, self.table.name)

    @property
    def rank(self) -> tuple[bool, int, bool]:
        """Lower is likelier, by its name and type."""
        return self.is_hunch, self.occasion, self.column.type.kind not in INSTANTS

    @property
    def setting(self) -> str | dict[str, Any]:
        """As an `event_time` in the conventions."""
        if calendar := self.calendar:
            lookup = {"lookup": calendar.table.place()[1], "key": calendar.key.name, "value": calendar.day.name}
            return {"column": self.column.name, **lookup}
        return {"column": self.column.name, "format": self.held.format} if self.held.format else self.column.name


def find_clocks(table: Table, calendars: Calendars) -> tuple[Relation, list[Clock]]:
    """The table's rows, with text that holds dates read as such, and its likeliest times."""
    facts = table.with_dates([each for each in table.columns if naming.says_time(each)])
    clocks = [Clock(table, each, TimeColumn(facts, each)) for each in facts.columns if each.type.kind in INSTANTS]
    clocks += _in_numbers(table, facts, calendars)
    return facts, sorted(clocks, key=lambda clock: clock.rank)[:_MOST_CLOCKS]


def _in_numbers(table: Table, facts: Relation, calendars: Calendars) -> Iterator[Clock]:
    numbers = sorted(filter(may_hold_number, facts.columns), key=lambda each: not naming.says_time(each))
    formats = number_formats(facts, numbers[:_MOST_NUMBERS])
    declared = {key[0] for key in table.keys("foreign")}
    for each in facts.columns:
        held_as = formats.get(each, "sequence")
        if held_as != "sequence":
            is_hunch = held_as != "yyyymmdd" and not naming.says_time(each)
            yield Clock(table, each, TimeColumn(facts, each, held_as), is_hunch=is_hunch)
            continue
        is_named = naming.says_day(each) and naming.has_key_type(each) and each.type.kind not in INSTANTS
        if each in declared:
            calendar = calendars.referred_to(table, each)
        else:
            is_possible = is_named or (each.type.kind is Kind.INTEGER and each in formats)
            calendar = calendars.nearest(table) if is_possible else None
        if calendar:
            is_told = each in declared or (is_named and (naming.is_key(each) or each.name == calendar.key.name))
            is_hunch = not (is_told and (naming.is_calendar_table(calendar.table.name) or is_named))
            yield Clock(table, each, TimeColumn(calendar.rows, calendar.day), calendar, is_hunch)
