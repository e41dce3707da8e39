"""Check a spec against both sides before any scan, and make the sides ready to be compared."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..model.errors import InputError, RefusedError
from ..model.spec import Aggregate, Rule, Spec
from ..probe.equality import common_type
from ..probe.relation import Relation, unused_name
from ..probe.session import Session
from ..probe.sql import Node, all_of, number, sql
from ..probe.types import INSTANTS, NO_VALUES, TEXT, Column, Kind
from ..probe.workspace.transfer import pull
from .change_logs import ChangeLog
from .columns.pairing import SIDES, SOURCE, TARGET, ColumnMap, ColumnPair, Names, Relations
from .columns.parquet_types import check_periods, with_durations, with_geometry_bytes
from .columns.text_types import with_absent_keys, with_json_kinds, with_types
from .expressions.binding import Expression, check_aggregates, parse
from .transforms import parse_transforms, transformed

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
    used: Sequence[Names] = ()
    """Every column that the run reads."""
    transformed: Sequence[Names] = ()
    unfiltered: Sequence[Relation] = ()
    """Of the `whole` sides, typed as `relations` are."""
    filters: Sequence[Sequence[Expression]] = ()
    """Each side's, but for those that were left to the server of a streamed one."""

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


def make_plan(session: Session, relations: Relations, spec: Spec, whole: Collection[int] = ()) -> ComparisonPlan:
    """The `whole` sides keep all their columns, and a whole target also the rows that its filters leave out."""
    if warning := spec.blank_warning():
        session.warn(warning)
    relations = with_absent_keys(relations, spec)
    names = ColumnMap(relations, spec)
    logs = [ChangeLog.of(spec, side, names) for side in (SOURCE, TARGET)]
    pairs = names.compared()
    for index in names.unpaired_indexes():
        session.warn(f"Only one side has the pandas index {index!r}, so it is not compared. List it under exclude.")
    filters = [_filters(spec, side, relations[side], names) for side in (SOURCE, TARGET)]
    transforms = [parse_transforms(spec, side, relations[side], names) for side in (SOURCE, TARGET)]
    mapped = [names.resolve(name, "transformed column") for name in spec.transform]
    aggregates = [_aggregate(aggregate, relations, names) for aggregate in spec.aggregates]
    cutoff = names.resolve(spec.cutoff.column, "cutoff column") if spec.cutoff else (None, None)

    expressions = [*filters[SOURCE], *filters[TARGET], *(part for one in aggregates for part in one.expressions)]
    computed = {column for expression in expressions for column in expression.columns.values()}
    computed |= {column for own in transforms for one in own.values() for column in one.columns.values()} - {*mapped}
    paired = [*pairs, *(group for aggregate in aggregates for group in aggregate.groups)]
    partition = names.pair(spec.partitioning.column, "partition column") if spec.partitioning else None
    paired += filter(None, [partition])
    read: list[Names] = [*(pair.names for pair in paired), cutoff, *sorted(computed, key=str)]
    used = {column: names.rule(column) for column in (*read, *mapped) if any(column)}
    for side, name in (column for log in logs if log for column in log.columns):
        alone: Names = (None, name) if side == TARGET else (name, None)
        # Typed by its own cells, unless an expression reads it on both sides.
        column = next((column for column in used if column[side] == name), alone)
        used.setdefault(column, Rule())
        computed.add(column)
    for side in whole:
        others = {one.name for one in relations[side].readable().columns} - {column[side] for column in used}
        used |= {((None, name) if side == TARGET else (name, None)): Rule() for name in sorted(others)}

    check_periods(relations, [column for column in used if column not in mapped])
    streamed_rows = [0, 0]
    filtered = tuple(map(bool, filters))
    ready = [_only_used(rows, side, used) if rows.is_read_anew else rows for side, rows in enumerate(relations)]
    ready = [rows if rows.untyped else transformed(rows, transforms[side]) for side, rows in enumerate(ready)]
    on_servers = ready[SOURCE], ready[TARGET]
    marks: list[str | None] = [None, None]
    for side, (relation, log) in enumerate(zip(on_servers, logs, strict=True)):
        if relation.engine.is_streamed or (log and not log.groups_in_place(on_servers)):
            own = _condition(on_servers, side, [one for one in filters[side] if one.is_override])
            filters[side] = [one for one in filters[side] if not one.is_override]
            keeps_all = log is not None or (side == TARGET and side in whole)
            relation, marks[side] = _to_stream(relation, side, used, own, keeps_all=keeps_all)
            ready[side], streamed_rows[side] = _streamed(relation, side, spec, sum(streamed_rows))
    as_stored = {column: rule for column, rule in used.items() if column not in mapped}
    untyped = with_json_kinds((ready[SOURCE], ready[TARGET]), as_stored, {*computed, cutoff})
    source, target = (
        transformed(rows, transforms[side]) if rows.untyped else rows for side, rows in enumerate(untyped)
    )
    typed = with_types((source, target), used, {*computed, cutoff})
    typed = with_durations(with_geometry_bytes(typed, used), used)
    source, target = (_selected(typed, side, filters[side], logs[side], marks[side]) for side in (SOURCE, TARGET))
    for log in filter(None, logs):
        log.refuse_soft_deletes((source, target))
    relations = _untyped_if_empty((source, target), paired)

    plan = ComparisonPlan(session, spec, names, relations, pairs, aggregates, cutoff, filtered, streamed_rows)
    plan = replace(plan, partition=partition, used=list(used), transformed=mapped, unfiltered=typed, filters=filters)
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


def _filters(spec: Spec, side: int, relation: Relation, names: ColumnMap) -> list[Expression]:
    own, added = ((spec.source_where, spec.source_and_where), (spec.target_where, spec.target_and_where))[side]
    parsed = (
        parse(shared, text, side, relation, names, "filter") for shared, text in ((spec.where, own), (None, added))
    )
    return list(filter(None, parsed))


def _condition(relations: Relations, side: int, filters: Sequence[Expression], *more: Node) -> Node | None:
    conditions = [*(one.bind_filter(relations) for one in filters), *more]
    return all_of(conditions) if conditions[1:] else next(iter(conditions), None)


def _selected(
    relations: Relations, side: int, filters: Sequence[Expression], log: ChangeLog | None, mark: str | None
) -> Relation:
    relation = relations[side]
    marked = [sql("$mark = 'y'", mark=relation.cell(mark))] if mark else []
    condition = _condition(relations, side, filters, *marked)
    if log:
        return _checked(log.state(relations, condition))
    return relation.to_compare(None) if condition is None else _checked(relation.to_compare(condition))


def _checked(relation: Relation) -> Relation:
    relation.engine.describe(relation.aliased())  # a filter that the engine rejects stops the run here
    return relation


def _to_stream(
    relation: Relation, side: int, used: dict[Names, Rule], own: Node | None, *, keeps_all: bool
) -> tuple[Relation, str | None]:
    """Only its server can run a side's own filter. With `keeps_all`, rows are just marked in the column named."""
    if own is None or not keeps_all:
        return _only_used(relation if own is None else _checked(relation.where(own)), side, used), None
    mark = Column(unused_name("is_selected", relation.columns), TEXT)
    kept = [(one, relation.cell(one.name)) for one in _only_used(relation, side, used).columns]
    marked = relation.derive([*kept, (mark, sql("CASE WHEN $own THEN 'y' ELSE 'n' END", own=own))])
    described = marked.engine.describe(marked.aliased())[-1]
    return replace(marked, columns=(*marked.columns[:-1], replace(mark, type=described.type))), mark.name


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


def _streamed(relation: Relation, side: int, spec: Spec, moved: int) -> tuple[Relation, int]:
    """An engine that cannot run the probes sends its rows to the workspace."""
    rows = relation.count_rows()
    if moved + rows > spec.max_rows_moved:
        raise RefusedError(
            f"{relation.label} can only be compared by streaming its {rows:,} rows, which passes max_rows_moved"
            f" ({spec.max_rows_moved:,}). Raise that, or narrow it with {SIDES[side]}_where or a query."
        )
    relation.engine.session.progress(f"Streaming {rows:,} rows of the {SIDES[side]}")
    return replace(pull(relation), label=relation.label), rows


def _only_used(relation: Relation, side: int, used: dict[Names, Rule]) -> Relation:
    wanted = dict.fromkeys(names[side] for names in used)
    return relation.only([relation.column(name) for name in wanted if name is not None])


def _check_cutoff(plan: ComparisonPlan) -> None:
    for relation, name in zip(plan.relations, plan.cutoff, strict=True):
        if name is None:
            continue
        relation.cell(name)  # refuses a column that the role may not read, which only a divergent run would come to
        if (of := relation.column(name).type).kind not in (*INSTANTS, Kind.TEXT, Kind.NULL):
            raise InputError(f"The cutoff column must hold dates or timestamps, but {name!r} is {of}.")
