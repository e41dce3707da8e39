"""Check a spec against both sides before any scan, and make the sides ready to be compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from ..model.errors import InputError, RefusedError
from ..model.spec import Aggregate, Rule, Spec
from ..probe.equality import common_type
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import number, sql
from ..probe.types import INSTANTS, NO_VALUES, Kind
from ..probe.workspace.transfer import pull
from .columns.pairing import SIDES, SOURCE, TARGET, ColumnMap, ColumnPair, Names, Relations
from .columns.parquet_types import with_durations, with_geometry_bytes
from .columns.text_types import with_absent_keys, with_json_kinds, with_types
from .expressions.binding import Expression, check_aggregates, parse

T = TypeVar("T")


@dataclass(frozen=True)
class PlannedAggregate:
    spec: Aggregate
    expressions: tuple[Expression, ...]
    groups: tuple[ColumnPair, ...]


@dataclass(frozen=True)
class ComparisonPlan:
    session: Session
    spec: Spec
    names: ColumnMap
    relations: Relations
    """Typed and filtered."""
    pairs: list[ColumnPair]
    aggregates: list[PlannedAggregate]
    cutoff: Names
    filtered: tuple[bool, ...]
    streamed_rows: list[int]
    partition: ColumnPair | None = None

    @property
    def keys(self) -> list[ColumnPair]:
        return [pair for pair in self.pairs if pair.is_key]

    @property
    def values(self) -> list[ColumnPair]:
        return [pair for pair in self.pairs if not pair.is_key]

    def needed(self, relation: Relation, side: int) -> Relation:
        """The relation with only the columns that the row comparison reads."""
        pairs = filter(None, [*self.pairs, self.partition])
        names = dict.fromkeys([*(pair.names[side] for pair in pairs), self.cutoff[side]])
        return relation.only([relation.column(name) for name in names if name is not None])

    def on_both(self, work: Callable[[int], T]) -> tuple[T, T]:
        """Do the work for each side, at the same time unless they share a connection."""
        if self.relations[SOURCE].engine is self.relations[TARGET].engine:
            return work(SOURCE), work(TARGET)
        source, target = self.session.together(lambda: work(SOURCE), lambda: work(TARGET))
        return source, target


def make_plan(session: Session, relations: Relations, spec: Spec) -> ComparisonPlan:
    if warning := spec.blank_warning():
        session.warn(warning)
    relations = with_absent_keys(relations, spec)
    names = ColumnMap(relations, spec)
    pairs = names.compared()
    for index in names.unpaired_indexes():
        session.warn(f"Only one side has the pandas index {index!r}, so it is not compared. List it under exclude.")
    overrides = spec.source_where, spec.target_where
    filters = [parse(spec.where, overrides[side], side, relations[side], names, "filter") for side in (SOURCE, TARGET)]
    aggregates = [_aggregate(aggregate, relations, names) for aggregate in spec.aggregates]
    cutoff = names.resolve(spec.cutoff.column, "cutoff column") if spec.cutoff else (None, None)

    expressions = [*filter(None, filters), *(part for one in aggregates for part in one.expressions)]
    computed = {column for expression in expressions for column in expression.columns.values()}
    paired = [*pairs, *(group for aggregate in aggregates for group in aggregate.groups)]
    partition = names.pair(spec.partition_by.column, "partition column") if spec.partition_by else None
    paired += filter(None, [partition])
    read: list[Names] = [*(pair.names for pair in paired), cutoff, *sorted(computed, key=str)]
    used = {column: names.rule(column) for column in read if any(column)}

    streamed_rows = [0, 0]
    filtered = tuple(map(bool, filters))
    ready = list(relations)
    for side, relation in enumerate(relations):
        if relation.engine.is_streamed:
            if (condition := filters[side]) and condition.is_override:
                relation, filters[side] = _filtered(relations, side, condition), None
            ready[side], streamed_rows[side] = _streamed(relation, side, used, spec, sum(streamed_rows))
        elif relation.is_read_anew:
            ready[side] = _only_used(relation, side, used)
    untyped = with_json_kinds((ready[SOURCE], ready[TARGET]), used, {*computed, cutoff})
    typed = with_types(untyped, used, {*computed, cutoff})
    typed = with_durations(with_geometry_bytes(typed, used), used)
    source, target = (_filtered(typed, side, filters[side]) for side in (SOURCE, TARGET))
    relations = _untyped_if_empty((source, target), paired)

    plan = ComparisonPlan(session, spec, names, relations, pairs, aggregates, cutoff, filtered, streamed_rows)
    plan = replace(plan, partition=partition)
    for pair in paired:
        pair.check_rule(plan.relations)
    _check_cutoff(plan)
    return plan


def _aggregate(aggregate: Aggregate, relations: Relations, names: ColumnMap) -> PlannedAggregate:
    what = f"aggregate {aggregate.name!r}"
    parsed = (
        parse(aggregate.expr, aggregate.override(SIDES[side]), side, relation, names, what)
        for side, relation in enumerate(relations)
    )
    expressions = tuple(expression for expression in parsed if expression)
    for expression in expressions:
        check_aggregates(expression)
    return PlannedAggregate(aggregate, expressions, tuple(names.pair(name, "group") for name in aggregate.group_by))


def _filtered(relations: Relations, side: int, condition: Expression | None) -> Relation:
    relation = relations[side].to_compare(condition.bind_filter(relations) if condition else None)
    if condition:
        relation.engine.describe(relation.aliased())  # a filter that the engine rejects stops the run here
    return relation


def _untyped_if_empty(relations: Relations, pairs: list[ColumnPair]) -> Relations:
    """A writer must give some type to a column with no values, as pandas gives DOUBLE. That stops no comparison."""
    sides = list(relations)
    for pair in (pair for pair in pairs if common_type(*pair.types(relations)) is None):
        for side, (rows, name) in enumerate(zip(sides, pair.names, strict=True)):
            filled = rows.where(sql("$cell IS NOT NULL", cell=rows.cell(name))).select([number(1)]).limit(1)
            if not rows.engine.rows(filled):
                empty = rows.column(name)
                columns = (replace(one, type=NO_VALUES) if one == empty else one for one in rows.columns)
                sides[side] = replace(rows, columns=tuple(columns))
    return sides[SOURCE], sides[TARGET]


def _streamed(relation: Relation, side: int, used: dict[Names, Rule], spec: Spec, moved: int) -> tuple[Relation, int]:
    """An engine that cannot run the probes sends its rows to the workspace."""
    rows = relation.count_rows()
    if moved + rows > spec.max_rows_moved:
        raise RefusedError(
            f"{relation.label} can only be compared by streaming its {rows:,} rows, which passes max_rows_moved"
            f" ({spec.max_rows_moved:,}). Raise that, or narrow it with {SIDES[side]}_where or a query."
        )
    relation.engine.session.progress(f"Streaming {rows:,} rows of the {SIDES[side]}")
    return replace(pull(_only_used(relation, side, used)), label=relation.label), rows


def _only_used(relation: Relation, side: int, used: dict[Names, Rule]) -> Relation:
    return relation.only([relation.column(name) for names in used if (name := names[side]) is not None])


def _check_cutoff(plan: ComparisonPlan) -> None:
    for relation, name in zip(plan.relations, plan.cutoff, strict=True):
        if name is None:
            continue
        relation.cell(name)  # refuses a column that the role may not read, which only a divergent run would come to
        if (of := relation.column(name).type).kind not in (*INSTANTS, Kind.TEXT, Kind.NULL):
            raise InputError(f"The cutoff column must hold dates or timestamps, but {name!r} is {of}.")
