"""Put the spec's filters and aggregates to the rows as they will be. The target's engine does it, with SELECT alone."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from ..changes.plan import TableChange
from ..changes.target_table import hashes_among
from ..model.errors import EngineError
from ..model.sync_result import AggregateMove, GroupMove
from ..probe.report_values import report_cell
from ..probe.sql import sql
from ..probe.types import Column, NoPortableFormError
from ..reconciliation.aggregates import natural_order, shown_values
from ..reconciliation.baseline_entries import follows_from_rows
from ..reconciliation.checksums import Fingerprints, Scan, Scanner
from ..reconciliation.columns.pairing import SOURCE, TARGET, Names
from ..reconciliation.compare import Comparison
from ..reconciliation.plan import PlannedAggregate
from . import reasons
from .mending import Mend
from .target import SyncTarget
from .unwritten_rows import MOST_CHARACTERS, as_relation, characters, failing, new_cells, raise_if_passing

MOST_REHEARSED = 50_000
_LISTED_GROUPS = 200


def check_filters(target: SyncTarget, mends: Sequence[Mend]) -> None:
    """Leave the keys whose rows the filter would lose: they would be missing from every later reconcile."""
    columns = _read_by(target, (names for one in target.plan.filters[TARGET] for names in one.columns.values()))
    if (condition := target.condition) is None or not columns:
        return
    if (unknown := target.defaulted(columns)) and any(mend.inserts for mend in mends):
        target.plan.session.warn(
            f"The target's filter reads {unknown!r}, which new rows get from its default."
            " If that puts them outside the filter, the apply is rolled back."
        )
    new = new_cells(target, columns, mends)
    if (outside := failing(target, columns, condition, new)) is None:
        target.plan.session.warn("The target's filter could not be tried on the new values. The apply checks it.")
    for mend in (mend for cells in outside or () for mend in new[cells]):
        mend.leave(reasons.LEAVES_FILTER)


def aggregate_moves(
    comparison: Comparison, target: SyncTarget, part: TableChange | None, *, mends_all: bool
) -> list[AggregateMove]:
    plan, (source, before) = comparison.plan, comparison.scans
    after: dict[str, Scan | str] = {}
    rehearsed = []
    for aggregate in plan.aggregates:
        if part is None or (mends_all and follows_from_rows(plan, aggregate)):
            after[aggregate.spec.name] = source if part else before
        elif part.added_columns and (name := target.defaulted(_columns_of(target, [aggregate]))):
            after[aggregate.spec.name] = f"It depends on {name!r}, which new rows get from its default."
        else:
            rehearsed.append(aggregate)
    if part and rehearsed:
        after |= dict.fromkeys((one.spec.name for one in rehearsed), _scan_afterwards(target, part, rehearsed))
    return [_move(comparison, aggregate, after[aggregate.spec.name]) for aggregate in plan.aggregates]


def _scan_afterwards(target: SyncTarget, part: TableChange, aggregates: list[PlannedAggregate]) -> Scan | str:
    """Of the rows that stay as they are, together with the others as they will be. Or else why not."""
    plan, engine, changes = target.plan, target.rows.engine, part.expected.changes
    if max(len(part.keys), len(changes) + len(part.expected.added)) > min(engine.most_listed, MOST_REHEARSED):
        return "The plan changes too many rows to work it out."
    if plan.filtered[TARGET] and len(plan.unfiltered[TARGET].columns) > len(target.table.columns):
        return "The target's own filter cannot be tried on the new rows."
    columns = _columns_of(target, aggregates) or list(part.target.read_by[:1])
    images = [change.after for change in changes for _ in range(change.rows_after)]
    blank = (None,) * len(target.table.columns)
    images += [part.target.with_cells(blank, part.added_columns, cells) for cells in part.expected.added.elements()]
    lines = list(map(part.target.getter(columns), images))
    if sum(map(characters, lines)) > MOST_CHARACTERS:
        return "The plan's values are too long to work it out."
    changing = hashes_among(target.rows, part.target.read_by, part.keys)
    try:
        rows = target.rows.where(sql("NOT $changing", changing=changing)).only(columns)
        if images:
            new = as_relation(target, columns, lines)
            both = exp.Union(this=rows.select([sql("*")]), expression=new.select([sql("*")]), distinct=False)
            rows = replace(rows, source=exp.Subquery(this=both))
        rows = rows if target.condition is None else rows.where(target.condition)
        relations = plan.relations[SOURCE], rows
        only = replace(plan, relations=relations, pairs=[], aggregates=aggregates, partition=None)
        return Scanner(only, Fingerprints(relations, False, {}, [], ["no checksum"], []), TARGET).run()
    except (EngineError, NoPortableFormError) as error:
        raise_if_passing(error)
        return f"{engine.label} could not work it out."


def _move(comparison: Comparison, aggregate: PlannedAggregate, after: Scan | str) -> AggregateMove:
    name, relations = aggregate.spec.name, comparison.plan.relations
    scans = [*comparison.scans, comparison.scans[TARGET] if isinstance(after, str) else after]
    values, types = [scan.aggregates[name] for scan in scans], [scan.types[name] for scan in comparison.scans]
    types.append(types[TARGET])
    move = AggregateMove(name=name, group_by=[pair.name for pair in aggregate.groups])
    if not aggregate.groups:
        move.source = report_cell(values[SOURCE].get(()), types[SOURCE])
        move.before, move.after, move.change = shown_values(types[1:], values[1:], ())
    if isinstance(after, str):
        move.after, move.change, move.unknown = None, None, after
    elif aggregate.groups:
        moved = {labels for labels, _ in values[1].items() ^ values[2].items()}
        move.groups_moved = len(moved)
        for labels in sorted(moved, key=natural_order)[:_LISTED_GROUPS]:
            parts = zip(aggregate.groups, labels, strict=True)
            group = {pair.name: report_cell(label, pair.compared_as(relations)) for pair, label in parts}
            source, before, then = (report_cell(own.get(labels), of) for own, of in zip(values, types, strict=True))
            move.groups.append(GroupMove(group=group, source=source, before=before, after=then))
    return move


def _columns_of(target: SyncTarget, aggregates: Sequence[PlannedAggregate]) -> list[Column]:
    """Those that the aggregates and the filters read."""
    expressions = [*target.plan.filters[TARGET], *(one.expressions[TARGET] for one in aggregates)]
    groups = [pair.names for one in aggregates for pair in one.groups]
    return _read_by(target, [*groups, *(names for one in expressions for names in one.columns.values())])


def _read_by(target: SyncTarget, pairs: Iterable[Names]) -> list[Column]:
    wanted = {names[TARGET] for names in pairs}
    return [one for one in target.table.columns if one.name in wanted]
