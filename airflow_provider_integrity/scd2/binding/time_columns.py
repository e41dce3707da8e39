"""The columns that hold times, however they hold them, and how each is put on its dimension's axis."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from sqlglot import exp

from ...model.conventions import TimeFormat
from ...probe.relation import Relation, unused_name
from ...probe.sql import Node, aliased, column, number, sql
from ...probe.types import Column, Kind
from ..sql.nodes import at, col, named
from ..sql.time_axis import TimeAxis
from ..sql.time_formats import EPOCH_UNITS, number_for, read_number, read_time
from ..sql.time_zones import Conversion, years_of
from ..sql.values import HIGH_DATES_FROM, cell, has_time_of_day, instant
from .join_keys import JoinKey, KeyColumns

FIRST_REAL_DAY = datetime(1900, 1, 2)
"""An earlier date key stands for `unknown`, as one from 2999 on does for `not yet`."""
_MOST_PLACEHOLDERS = 4
_REST_OF_THE_DAY = timedelta(days=1, microseconds=-1)
# One row for each key, so no fact is doubled. A key whose rows disagree tells no time.
_DAYS = """
SELECT day_key, CASE WHEN MIN(moment) = MAX(moment) AND COUNT(moment) = COUNT(*) THEN MIN(moment) END AS moment
FROM $rows GROUP BY day_key
"""


@dataclass(frozen=True)
class TimeColumn:
    table: Relation
    column: Column
    format: TimeFormat | None = None
    timezone: str | None = None
    """As declared. It counts only if the column stores none."""

    @property
    def holds_days(self) -> bool:
        return self.format == "yyyymmdd" or self.column.type.kind is Kind.DATE

    @property
    def zone(self) -> str | None:
        """Of what `read` gives. None is UTC."""
        is_absolute = self.column.type.zoned or self.format in (*EPOCH_UNITS, "sequence")
        return None if is_absolute or self.timezone == "UTC" else self.timezone

    def read(self) -> Node:
        """On the column's own clock. NULL if the cell stands for no time."""
        if self.format is None:
            return instant(self.table.engine, self.column)
        return read_time(self.table.engine, cell(self.column), self.column.type, self.format)

    def number(self) -> Node:
        """The cell of a column that has a format, whether or not it stands for a time."""
        return read_number(cell(self.column), self.column.type)

    def on(self, axis: TimeAxis) -> Node:
        if self.zone == axis.zone or self.column.type.kind is Kind.NULL:
            return self.read()
        conversion = Conversion(self.zone, axis.zone)
        return conversion.in_sql(axis.engine, self.read(), self.years, conversion.plain)

    @cached_property
    def years(self) -> list[int]:
        return years_of(self.table, self.read())

    @cached_property
    def holds_only_midnights(self) -> bool:
        engine = self.table.engine
        timed = has_time_of_day(engine, self.read())
        return not engine.rows(self.table.select([sql("1 AS timed")]).where(timed).limit(1))


@dataclass(frozen=True)
class Lookup:
    """A date dimension."""

    key: Column
    value: TimeColumn

    @property
    def table(self) -> Relation:
        return self.value.table

    @property
    def holds_days(self) -> bool:
        """Many a calendar keeps its days as midnights."""
        if self.value.holds_days or self.value.format or self.value.column.type.zoned:
            return self.value.holds_days
        return self.value.holds_only_midnights

    def moment(self) -> Node:
        """NULL on the rows for `unknown` and `not yet`."""
        moment = _less_placeholders(self.value)
        if self.value.format in ("yyyymmdd", "sequence"):
            return moment
        first, high = map(self.table.engine.instant_literal, (FIRST_REAL_DAY, HIGH_DATES_FROM))
        return sql("CASE WHEN $at >= $first AND $at < $high THEN $at END", at=moment, first=first, high=high)


@dataclass(frozen=True)
class EventTimes:
    """When a table's facts happened. A day, or a local time in an hour that repeats, is a stretch of the axis."""

    own: TimeColumn
    """The facts' column. With a lookup, it holds a key."""
    lookup: Lookup | None
    axis: TimeAxis
    windows_hold_days: bool
    dimension_zone: str | None
    """As declared."""

    @property
    def held(self) -> TimeColumn:
        """The column that the time is read from."""
        return self.lookup.value if self.lookup else self.own

    @property
    def holds_days(self) -> bool:
        return (self.lookup or self.own).holds_days

    @property
    def zone(self) -> str | None:
        """A day is a local one, unless the link says otherwise."""
        held = self.held
        if not self.holds_days:
            return held.zone
        if self.windows_hold_days and self.dimension_zone is None:
            return self.axis.zone
        return replace(held, timezone=held.timezone or self.dimension_zone).zone

    @property
    def is_taken_for_utc(self) -> bool:
        """Whether they are timestamps that neither store a zone nor have one declared."""
        held = self.held
        return not (self.holds_days or held.timezone or held.format or held.column.type.zoned)

    @property
    def days_are_taken_for_utc(self) -> bool:
        """Whether they are local timestamps beside windows of days that have no zone declared."""
        return bool(self.windows_hold_days and self.dimension_zone is None and not self.holds_days and self.zone)

    @property
    def is_exact(self) -> bool:
        """Whether no window can start or end between a fact's first instant and its last."""
        return self.zone == self.axis.zone and (self.windows_hold_days or not self.holds_days)

    @property
    def needs(self) -> str:
        """What a fact with no time lacks."""
        name = self.own.column.name
        if self.lookup:
            return f"{name} for which {self.lookup.table.label} gives one time"
        return f"{name} that can be read as {self.own.format}" if self.own.format else name

    @cached_property
    def rows(self) -> Relation:
        """The facts, with whatever `span` reads besides their own columns."""
        table = self.own.table
        if self._reads_in_place:
            return table
        moment, joins = self._looked_up(self.lookup) if self.lookup else (_less_placeholders(self.own), [])
        query = table.select([sql('"t".*'), aliased(moment, self._name)])
        query.set("joins", joins)
        return replace(table, source=exp.Subquery(this=query))

    @cached_property
    def span(self) -> tuple[Node, Node]:
        """The first and the last instant at which a fact may have happened, over `rows`."""
        engine = self.axis.engine
        first = _less_placeholders(self.own) if self._reads_in_place else column(self._name, "t")
        if self.is_exact:
            return first, first
        rest = _REST_OF_THE_DAY if self.holds_days else timedelta()
        last = engine.shift(first, rest) if rest else first
        if self.zone == self.axis.zone:
            return first, last
        conversion, years = Conversion(self.zone, self.axis.zone), years_of(self.rows, first)
        return (
            conversion.in_sql(engine, first, years, conversion.earliest),
            conversion.in_sql(engine, last, years, conversion.latest),
        )

    def are_all_unreadable(self) -> bool:
        """Whether no fact has a time, though they hold more values than could all stand for `unknown`."""
        engine, own = self.axis.engine, self.own
        if not (self.lookup or own.format) or own.column.type.kind is Kind.NULL:
            return False
        moment = _less_placeholders(own) if self._reads_in_place else column(self._name, "t")
        if engine.rows(self.rows.select([sql("1 AS timed")]).where(sql("$at IS NOT NULL", at=moment)).limit(1)):
            return False
        ((held,),) = engine.rows(own.table.select([sql("COUNT(DISTINCT $cell)", cell=cell(own.column))]))
        return int(held) > _MOST_PLACEHOLDERS

    @property
    def _reads_in_place(self) -> bool:
        return self.lookup is None and self.zone == self.axis.zone

    @property
    def _name(self) -> str:
        return unused_name("integrity_moment", self.own.table.columns)

    def _looked_up(self, lookup: Lookup) -> tuple[Node, list[exp.Join]]:
        side = KeyColumns([self.own.column], from_text_file=False)
        key = JoinKey(lookup.table, KeyColumns([lookup.key], from_text_file=False), [side])
        pointer, joins = key.fact_cells(side, "day_spellings")
        (of_fact,), (of_day,) = key.by_value(pointer, side), key.by_value(key.cells(), side)
        days = lookup.table.select([named(of_day, "day_key"), named(lookup.moment(), "moment")])
        on = sql("$of_fact = days.day_key", of_fact=of_fact)
        join = exp.Join(this=at(sql(_DAYS, rows=at(days, "r")), "days"), on=on, side="LEFT")
        return col("moment", "days"), [*joins, join]


def _less_placeholders(held: TimeColumn) -> Node:
    """Loaders write 0, -1 and the like for a fact with no time. Only in a sequence is 0 a real one."""
    if held.format is None:
        return held.read()
    if held.format == "yyyymmdd":
        of = held.column.type
        n = cell(held.column) if of.kind is Kind.INTEGER and not of.as_text else held.number()
        first, high = (number(number_for(edge, held.format)) for edge in (FIRST_REAL_DAY, HIGH_DATES_FROM))
        return sql("CASE WHEN $n >= $first AND $n < $high THEN $at END", n=n, first=first, high=high, at=held.read())
    real = "$n >= 0" if held.format == "sequence" else "$n NOT BETWEEN -9 AND 0"
    return sql("CASE WHEN $real THEN $read END", real=sql(real, n=held.number()), read=held.read())
