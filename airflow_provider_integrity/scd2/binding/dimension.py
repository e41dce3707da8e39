"""A dimension's conventions bound to real columns, and its rows in the one layout that the checks read."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from sqlglot import exp

from ...model.conventions import Dimension, FactLink
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, all_of, any_of, number, sql, string, verbatim
from ...probe.types import Column, Kind
from ..sql.key_tokens import token
from ..sql.nodes import col, indicator, named_all
from ..sql.time_axis import TimeAxis
from ..sql.time_formats import is_endless, number_for, position
from ..sql.time_zones import skips
from ..sql.values import (
    HIGH_DATES_FROM,
    LAST_IN_NANOSECONDS,
    cell,
    cell_text,
    filled,
    folded,
    holds,
    is_finer,
    is_set,
    text_of,
)
from .join_keys import JoinKey, KeyColumns
from .time_columns import EventTimes, TimeColumn


@dataclass(frozen=True)
class BoundFacts:
    name: str
    link: FactLink
    relation: Relation
    key: list[Column]
    surrogate: Column | None
    event_time: Column | None
    measure: Column | None
    from_text_file: bool
    times: EventTimes | None = None
    """What the `event_time` column stands for."""

    @property
    def is_exact(self) -> bool:
        """False if a fact's time, such as a date, may span several versions that follow one another."""
        return self.times is None or self.times.is_exact

    def in_force(self) -> Node:
        """Whether the version `v` was in force at any instant at which the fact `f` may have happened."""
        if self.is_exact:
            return sql("f.event_at >= v.start_at AND f.event_at < v.end_at")
        return sql("f.event_last >= v.start_at AND f.event_at < v.end_at AND v.start_at < v.end_at")

    @property
    def key_side(self) -> KeyColumns:
        return KeyColumns(self.key, self.from_text_file)

    @property
    def surrogate_side(self) -> KeyColumns:
        return KeyColumns([self.surrogate] if self.surrogate else [], self.from_text_file)


@dataclass(frozen=True)
class BoundDimension:
    name: str
    conventions: Dimension
    relation: Relation
    key: list[Column]
    surrogate: Column | None
    valid_from: Column
    valid_to: Column
    current_flag: Column | None
    deleted_flag: Column | None
    loaded_at: Column | None
    type1: list[Column]
    type2: list[Column]
    facts: list[BoundFacts]
    key_join: JoinKey
    surrogate_join: JoinKey
    axis: TimeAxis
    starts: TimeColumn
    ends: TimeColumn
    loads: TimeColumn | None
    """What valid_from, valid_to and loaded_at stand for."""
    source: Relation | None = None

    @property
    def engine(self) -> Engine:
        return self.relation.engine

    @property
    def step(self) -> timedelta:
        return self.conventions.step_size

    @property
    def calendars(self) -> list[Relation | None]:
        """The date dimension that each link's times are looked up in."""
        return [link.times.lookup.table if link.times and link.times.lookup else None for link in self.facts]

    @property
    def time_slots(self) -> dict[str, Node]:
        return {"forever": self.axis.forever, "now": self.axis.at(self.engine.session.started_at)}

    @property
    def open_number(self) -> int | None:
        """The declared open end, as windows that have a time_format write it."""
        declared, held_as = self.conventions.open_end, self.conventions.time_format
        if isinstance(declared, datetime):
            return number_for(declared, held_as) if held_as else None
        return declared

    @cached_property
    def skips(self) -> dict[datetime, datetime]:
        """The clock's jumps that a step may span: when 02:00 becomes 03:00, the second before that is 01:59:59."""
        spans_them = self.axis.zone and timedelta() < self.step < timedelta(days=1)
        return skips(self.axis.zone, {*self.starts.years, *self.ends.years}) if spans_them else {}

    @property
    def attributes(self) -> list[Column]:
        """The columns that describe a member, as opposed to identifying or dating a version."""
        roles = (self.surrogate, self.valid_from, self.valid_to, self.current_flag, self.deleted_flag, self.loaded_at)
        return [described for described in self.relation.columns if described not in (*self.key, *roles)]

    def reading(self, rows: Node) -> "BoundDimension":
        """The same dimension over a table that holds some of its rows."""
        return replace(self, relation=replace(self.relation, source=rows))

    def keys(self, table: str | None = None) -> list[Node]:
        """The business key's columns, as `versions` and `fact_rows` name them."""
        return [col(f"k{index}", table) for index in range(len(self.key))]

    def key_texts(self, table: str | None = None, facts: BoundFacts | None = None) -> list[Node]:
        """The canonical texts of `keys`. A fact's are written as those of the member that it joins to."""
        link = facts.key_side if facts else None
        return [self.key_join.text(key, index, link) for index, key in enumerate(self.keys(table))]

    def token(self, table: str | None = None, facts: BoundFacts | None = None) -> Node:
        """`keys` as one text."""
        return token(self.engine, self.key_texts(table, facts))

    def folded_key(self) -> list[Node]:
        """The texts of the business key, without letter case and outer spaces."""
        return [
            folded(self.engine, cell(part)) if part.type.kind is Kind.TEXT else cell_text(self.engine, part)
            for part in self.key
        ]

    def surrogate_cell(self) -> Node:
        return self.surrogate_join.cells()[0]

    def is_placeholder(self, facts: BoundFacts | None = None) -> Node:
        """Whether a row is a placeholder member, or a fact points at one."""
        described, placeholders = (facts or self).surrogate, self.conventions.placeholders
        if described is None or not placeholders:
            return sql("1 = 0")
        return any_of(holds(self.engine, described, one, "unknown_member") for one in placeholders)

    def placeholder_texts(self) -> list[str]:
        """The canonical texts of the placeholders' surrogate keys."""
        surrogate = self.surrogate
        return [text_of(one, surrogate).name for one in self.conventions.placeholders] if surrogate else []

    def versions(self, *extra: Node) -> exp.Select:
        """Each row as k0..kn, sk, a half-open window from start_at to end_at, and marks that are 0 or 1."""
        return self.relation.select([*self._version_columns, *extra])

    def members(self, *extra: Node) -> Node:
        """`versions`, less the placeholder and the rows with a NULL in their key."""
        return self.versions(*extra).where(self._is_member(), copy=False)

    def fact_rows(self, facts: BoundFacts) -> exp.Select:
        """Each fact as k0..kn, sk, event_at, event_last, amount and on_placeholder. Of the keys, only the linked ones.

        It happened at some instant from event_at to event_last, both included.
        """
        on_placeholder = self.is_placeholder(facts)
        keys, joins = self.key_join.fact_cells(facts.key_side, "key_spellings") if facts.key else ([], [])
        columns = {f"k{index}": key for index, key in enumerate(keys)}
        if facts.surrogate:
            (columns["sk"],), more_joins = self.surrogate_join.fact_cells(facts.surrogate_side, "sk_spellings")
            joins += more_joins
            if (unknown := self.placeholder_texts()) and self.surrogate_join.as_text[0]:
                by_text = sql("$sk IN ($unknown)", sk=columns["sk"], unknown=list(map(string, unknown)))
                on_placeholder = any_of([on_placeholder, by_text])
        columns["event_at"], columns["event_last"] = facts.times.span if facts.times else [self.axis.nowhere] * 2
        columns["amount"] = cell(facts.measure) if facts.measure else number(0)
        columns["on_placeholder"] = indicator(on_placeholder)
        rows = facts.times.rows if facts.times else facts.relation
        query = rows.select(named_all(columns))
        query.set("joins", joins)
        return query

    @cached_property
    def _version_columns(self) -> list[Node]:
        engine, axis, written_end = self.engine, self.axis, self.ends.on(self.axis)
        is_open, as_declared = self._open_number() if self.ends.format else self._open_end(self.ends.read())
        columns = {f"k{index}": key for index, key in enumerate(self.key_join.cells())}
        if self.surrogate:
            columns["sk"] = self.surrogate_cell()
        columns["start_at"] = self._past_skips(self.starts.on(axis))
        columns["end_at"] = sql(
            "CASE WHEN $is_open THEN $forever ELSE $end END",
            is_open=is_open,
            forever=axis.forever,
            end=self._past_skips(axis.shift(written_end, self.step)) if self.step else written_end,
        )
        flag, tombstone = self.current_flag, self.deleted_flag
        marks = {
            "is_open": is_open,
            "flagged": is_set(engine, flag, self.conventions.current_value) if flag else is_open,
            "deleted": is_set(engine, tombstone) if tombstone else sql("1 = 0"),
            "misspelled": sql(
                "$is_open AND NOT COALESCE($as_declared, FALSE)", is_open=is_open, as_declared=as_declared
            ),
            "is_member": self._is_member(),
        }
        columns |= {name: indicator(condition) for name, condition in marks.items()}
        # Printed once, since nearly every query holds them.
        return [verbatim(engine.render(each)) for each in named_all(columns)]

    def _past_skips(self, edge: Node) -> Node:
        literal = self.engine.instant_literal
        jumps = [exp.If(this=literal(start), true=literal(end)) for start, end in sorted(self.skips.items())]
        return exp.Case(this=edge, ifs=jumps, default=edge.copy()) if jumps else edge

    def _open_end(self, end: Node) -> tuple[Node, Node]:
        """Whether an end is open, and whether it is written as declared."""
        declared, literal = self.conventions.open_end, self.engine.instant_literal
        is_open = sql("$end IS NULL OR $end >= $high", end=end, high=literal(HIGH_DATES_FROM))
        if not isinstance(declared, datetime):
            return is_open, sql("$end IS NULL", end=end)
        is_last = declared == datetime.max or (declared == LAST_IN_NANOSECONDS and is_finer(self.valid_to))
        template = "$end >= $declared" if is_last else "$end = $declared"  # the last instant takes in infinity
        as_declared = sql(template, end=end, declared=literal(declared))
        return (is_open if declared >= HIGH_DATES_FROM else any_of([is_open, as_declared])), as_declared

    def _open_number(self) -> tuple[Node, Node]:
        """As `_open_end`. A cell that cannot be read is not open."""
        ends, declared = self.ends, self.open_number
        assert ends.format
        is_null, written = sql("$end IS NULL", end=cell(ends.column)), ends.number()
        as_declared = is_null if declared is None else sql("$end = $declared", end=written, declared=position(declared))
        is_open = [is_null, as_declared, is_endless(written, ends.format)]
        if self.axis.has_clock:
            is_open.append(sql("$end >= $high", end=ends.read(), high=self.engine.instant_literal(HIGH_DATES_FROM)))
        return any_of(is_open), as_declared

    def _is_member(self) -> Node:
        has_key = filled(self.key)
        if not self.conventions.placeholders:
            return has_key
        return all_of([has_key, sql("NOT COALESCE($placeholder, FALSE)", placeholder=self.is_placeholder())])
