"""A dimension's conventions bound to real columns, and its rows in the one form that the checks read."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from sqlglot import exp

from ..model.conventions import Dimension, FactLink
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.sql import Node, all_of, any_of, number, sql, verbatim
from ..probe.types import Column, Kind
from .join_keys import JoinKey, KeyColumns
from .queries import values
from .queries.nodes import col, indicator, named, present
from .queries.tokens import token
from .queries.values import FOREVER, HIGH_DATES_FROM, LAST_IN_NANOSECONDS, cell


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
    source: Relation | None = None

    @property
    def engine(self) -> Engine:
        return self.relation.engine

    @property
    def step(self) -> timedelta:
        return self.conventions.step_size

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
        """The canonical texts of `keys`. A fact's are spelled as those of the member that it joins to."""
        link = facts.key_side if facts else None
        return [self.key_join.text(key, index, link) for index, key in enumerate(self.keys(table))]

    def token(self, table: str | None = None, facts: BoundFacts | None = None) -> Node:
        """`keys` as one text."""
        return token(self.engine, self.key_texts(table, facts))

    def folded_key(self) -> list[Node]:
        """The texts of the business key, without letter case and outer spaces."""
        return [
            values.folded(self.engine, cell(part))
            if part.type.kind is Kind.TEXT
            else values.as_text(self.engine, cell(part), part.type)
            for part in self.key
        ]

    def surrogate_cell(self) -> Node:
        return self.surrogate_join.cells()[0] if self.surrogate else exp.null()

    def is_placeholder(self, facts: BoundFacts | None = None) -> Node:
        """Whether a row is the unknown member, or a fact points at it."""
        described, unknown = (facts or self).surrogate, self.conventions.unknown_member
        if described is None or unknown is None:
            return sql("1 = 0")
        return values.holds(self.engine, described, unknown, "unknown_member")

    def versions(self, *extra: Node) -> exp.Select:
        """Each row as k0..kn, sk, a half-open window from start_at to end_at, and marks that are 0 or 1."""
        return self.relation.select([*self._version_columns, *extra])

    def members(self, *extra: Node) -> Node:
        """`versions`, less the placeholder and the rows with a NULL in their key."""
        return self.versions(*extra).where(self._is_member(), copy=False)

    def fact_rows(self, facts: BoundFacts) -> exp.Select:
        """Each fact as k0..kn, sk, event_at, amount and on_placeholder. Of the keys, only those that are linked."""
        engine, on_placeholder = self.engine, self.is_placeholder(facts)
        keys, joins = self.key_join.fact_cells(facts.key_side, "key_spellings") if facts.key else ([], [])
        columns = {f"k{index}": key for index, key in enumerate(keys)}
        if facts.surrogate:
            (columns["sk"],), more_joins = self.surrogate_join.fact_cells(facts.surrogate_side, "sk_spellings")
            joins += more_joins
            unknown = self.conventions.unknown_member
            if self.surrogate and self.surrogate_join.as_text[0] and unknown is not None:
                respelled = sql("$sk = $unknown", sk=columns["sk"], unknown=values.text_of(unknown, self.surrogate))
                on_placeholder = any_of([on_placeholder, respelled])
        columns["event_at"] = (
            values.instant(engine, facts.event_time) if facts.event_time else values.no_instant(engine)
        )
        columns["amount"] = cell(facts.measure) if facts.measure else number(0)
        columns["on_placeholder"] = indicator(on_placeholder)
        query = facts.relation.select([named(value, name) for name, value in columns.items()])
        query.set("joins", joins)
        return query

    @cached_property
    def _version_columns(self) -> list[Node]:
        engine, conventions = self.engine, self.conventions
        written_end = values.instant(engine, self.valid_to)
        is_open, as_declared = self._open_end(written_end)
        columns = {f"k{index}": key for index, key in enumerate(self.key_join.cells())}
        if self.surrogate:
            columns["sk"] = self.surrogate_cell()
        columns["start_at"] = values.instant(engine, self.valid_from)
        columns["end_at"] = sql(
            "CASE WHEN $is_open THEN $forever ELSE $end END",
            is_open=is_open,
            forever=engine.instant_literal(FOREVER),
            end=engine.shift(written_end, self.step) if self.step else written_end,
        )
        flag, tombstone = self.current_flag, self.deleted_flag
        marks = {
            "is_open": is_open,
            "flagged": values.is_set(engine, flag, conventions.current_value) if flag else is_open,
            "deleted": values.is_set(engine, tombstone) if tombstone else sql("1 = 0"),
            "misspelled": sql(
                "$is_open AND NOT COALESCE($as_declared, FALSE)", is_open=is_open, as_declared=as_declared
            ),
            "is_member": self._is_member(),
        }
        columns |= {name: indicator(condition) for name, condition in marks.items()}
        # Printed once, since nearly every query holds them.
        return [verbatim(engine.render(named(value, name))) for name, value in columns.items()]

    def _open_end(self, end: Node) -> tuple[Node, Node]:
        """Whether an end is open, and whether it is spelled as declared."""
        declared, literal = self.conventions.open_end, self.engine.instant_literal
        is_open = sql("$end IS NULL OR $end >= $high", end=end, high=literal(HIGH_DATES_FROM))
        if declared is None:
            return is_open, sql("$end IS NULL", end=end)
        is_last = declared == datetime.max or (declared == LAST_IN_NANOSECONDS and values.is_finer(self.valid_to))
        template = "$end >= $declared" if is_last else "$end = $declared"  # the last instant takes in infinity
        as_declared = sql(template, end=end, declared=literal(declared))
        return (is_open if declared >= HIGH_DATES_FROM else any_of([is_open, as_declared])), as_declared

    def _is_member(self) -> Node:
        has_key = present(map(cell, self.key))
        if self.conventions.unknown_member is None:
            return has_key
        return all_of([has_key, sql("NOT COALESCE($placeholder, FALSE)", placeholder=self.is_placeholder())])
