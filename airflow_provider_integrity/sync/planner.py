"""Reconcile two sides, and turn what differs into a plan."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..changes.interlock import PlanContext
from ..changes.plan import ChangePlan, Safeguards, TableChange
from ..changes.undo_records import UndoLog
from ..model.errors import RefusedError
from ..model.locations import Side
from ..model.spec import KINDS, Spec
from ..model.sync_result import SyncResult
from ..probe.writing.writer import Writer
from ..reconciliation.checked_plan import checked_plan
from ..reconciliation.columns.pairing import SOURCE, TARGET, Relations
from ..reconciliation.compare import Comparison, compare_planned
from ..reconciliation.diff.differences import ExactKey
from ..reconciliation.verdict import refuse_unrendered
from ..storage.files import Location
from . import constraints
from .differing_rows import read_differing_rows
from .edits import Neighbours, table_change
from .mending import Mend, Mender
from .options import SyncOptions
from .outside_filters import check_outside
from .plan_summary import as_result
from .rehearsal import aggregate_moves, check_filters
from .rows_out import export_rows
from .safeguards import safeguards
from .target import SyncTarget, check_sides, open_target
from .values import store_values


@dataclass(frozen=True)
class SyncRequest:
    sides: tuple[Side, Side]
    spec: Spec
    options: SyncOptions
    rows_out: Location | None = None
    lasting: Collection[ExactKey] | None = None
    """Under `recheck`, the keys that differed at every look. The others may only be late."""


def make_sync_plan(
    context: PlanContext, given: Relations, request: SyncRequest, printer: Writer
) -> tuple[ChangePlan, SyncResult]:
    session, options = context.session, request.options
    source_tables = check_sides(request.sides, given)
    whole = [TARGET, *[SOURCE] * (request.rows_out is not None)]
    compared = checked_plan(session, given, request.spec.model_copy(update={"max_keys": 0}), whole)
    target = open_target(compared, request.sides[TARGET], given[TARGET], printer)
    mender = Mender(target, options)
    comparison = compare_planned(compared, given)
    _check_totals(comparison, request)

    session.progress("Planning the sync")
    differing = read_differing_rows(comparison, target, request.lasting)
    mends = {key: mender.mend(rows) for key, rows in differing.by_key.items()}
    part = _change(target, list(mends.values()))
    options.check_size(part.rows_changed if part else 0, comparison.result.target.rows)
    mended = [key for key, mend in mends.items() if not mend.left]

    def guards(log: UndoLog) -> Safeguards:
        assert part
        return safeguards(target, part, differing.source, mended, source_tables, log)

    plan = context.plan([part] if part else [], guards, target.obstacles)
    in_flight = comparison.result.in_flight + sum(comparison.result.totals.values()) - len(mends)
    moves = aggregate_moves(comparison, target, part, mends_all=len(mended) == len(mends) and not in_flight)
    result = as_result(plan, comparison, target, list(mends.values()), request.spec.max_keys, printer)
    result.delete_extra, result.in_flight, result.aggregates = options.delete_extra, in_flight, moves
    if request.rows_out is not None:
        session.progress("Writing the source's rows")
        keys = [key for key, rows in differing.by_key.items() if rows.source]
        result.rows_exported = sum(len(differing.by_key[key].source) for key in keys)
        export_rows(compared, given[SOURCE], keys, result.rows_exported, request.rows_out)
    return plan, result


def _check_totals(comparison: Comparison, request: SyncRequest) -> None:
    """Before any row is read for the plan."""
    result, options, spec = comparison.result, request.options, request.spec
    refuse_unrendered(result, spec, [side.query for side in request.sides])
    if not result.totals_complete:
        raise RefusedError(
            f"The reconcile passed max_rows_moved ({spec.max_rows_moved:,}), so not every difference is known and no"
            " plan was made. Raise that limit, or narrow the spec with where."
        )
    options.check_source(result.source.rows, result.target.rows)
    if result.source.rows < spec.min_rows:
        raise RefusedError(
            f"The source has {result.source.rows:,} rows, fewer than min_rows ({spec.min_rows:,}), so no plan was made."
        )
    if request.lasting is None:
        keys = sum(result.totals[kind] for kind in KINDS if options.delete_extra or kind != "extra")
        options.check_size(keys, result.target.rows)


def _change(target: SyncTarget, mends: Sequence[Mend]) -> TableChange | None:
    """Each check sees the keys that those before it have not left."""

    def live() -> list[Mend]:
        return [mend for mend in mends if not mend.left]

    if not live():
        return None
    checks = (check_outside, constraints.check_columns, constraints.check_old_labels, store_values)
    for check in (*checks, constraints.check_nulls, check_filters):
        check(target, live())
    neighbours = Neighbours(target, live())
    neighbours.leave_filtered_keys(live())
    locator = neighbours.locator(live())
    if (writer := target.rows.engine.writer) and not target.table.obstacle:
        constraints.check_conditions(target, writer, live())
        constraints.check_foreign_keys(target, writer, live())
        constraints.check_unique_keys(target, writer, live())
    return table_change(target, live(), neighbours, locator) if live() else None
