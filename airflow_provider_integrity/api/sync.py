"""Plan a sync of a target from its source, apply an approved one, or undo one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..changes.interlock import ChangeRunner, Destination, MakePlan, PlanContext
from ..changes.plan import ChangePlan
from ..changes.transaction import writing_session
from ..model.documents import DocumentSource
from ..model.locations import Side
from ..model.settings import Settings
from ..model.spec import Spec, load_spec
from ..model.sync_result import SyncResult, SyncStep
from ..probe.engines.registry import script_writer
from ..probe.session import Session
from ..reconciliation.columns.pairing import TARGET
from ..reconciliation.diff.differences import ExactKey, exact_cells
from ..sources.locations import is_database, rereadable
from ..storage.files import Location
from ..storage.overwrite_guard import withdraw_keys
from ..sync.options import SyncOptions
from ..sync.planner import SyncRequest, make_sync_plan
from ..sync.rows_out import check_location
from ..sync.safeguards import target_names, undo_scope
from ..sync.target import refuse_computed
from .reconcile import as_side, last_look, open_sides, overridden


def plan_sync(
    source: Any,
    target: Any,
    spec: DocumentSource | Spec | None = None,
    *,
    key: str | Sequence[str] | None = None,
    delete_extra: bool = False,
    max_change: int | str | None = None,
    keep_first: str | None = None,
    keep_last: str | None = None,
    max_keys: int | None = None,
    max_rows_moved: int | None = None,
    dialect: str | None = None,
    rows_out: Location | None = None,
    undo_schema: str | None = None,
    settings: Settings | None = None,
) -> SyncResult:
    """Reconcile, and return the script and digest of a plan that mends the target. It writes nothing to either side.

    `max_change` is a count of rows or a share of the target. `keep_first` and `keep_last` name the column that orders
    copies which differ outside the compared columns. `rows_out` is a Parquet file for the source's differing rows.
    """
    limits = {"key": key or None, "max_keys": max_keys, "max_rows_moved": max_rows_moved}
    options = SyncOptions(delete_extra, max_change, keep_first, keep_last)
    request = _request(source, target, spec, limits, options, rows_out)
    with Session(settings) as session:
        runner = _runner(session, request.sides[TARGET], Destination(None, undo_schema))
        return session.run(lambda: runner.plan(_planner(session, request, dialect)))


def apply_sync(
    source: Any,
    target: Any,
    spec: DocumentSource | Spec | None = None,
    *,
    approval: str | None,
    key: str | Sequence[str] | None = None,
    delete_extra: bool = False,
    max_change: int | str | None = None,
    keep_first: str | None = None,
    keep_last: str | None = None,
    max_keys: int | None = None,
    max_rows_moved: int | None = None,
    dialect: str | None = None,
    rows_out: Location | None = None,
    undo_schema: str | None = None,
    write_database: Any = None,
    allow_untested_engine: bool = False,
    actor: str | None = None,
    settings: Settings | None = None,
) -> SyncResult:
    """Plan again and, if `approval` is that plan's digest, apply it in one transaction. Else raise NotApprovedError."""
    limits = {"key": key or None, "max_keys": max_keys, "max_rows_moved": max_rows_moved}
    options = SyncOptions(delete_extra, max_change, keep_first, keep_last)
    request = _request(source, target, spec, limits, options, rows_out)
    destination = Destination(None, undo_schema, write_database, allow_untested_engine, actor)
    with writing_session(settings) as session:
        runner = _runner(session, request.sides[TARGET], destination)
        result = session.run(lambda: runner.apply(_planner(session, request, dialect), approval))
    if result.already_done:
        result.steps, result.samples, result.inserted, result.updated, result.deleted = [], [], 0, 0, 0
    return _naming(request.sides[TARGET], result)


def undo_sync(
    digest: str,
    target: Any,
    *,
    approval: str | None,
    skip_changed: bool = False,
    undo_schema: str | None = None,
    write_database: Any = None,
    allow_untested_engine: bool = False,
    actor: str | None = None,
    settings: Settings | None = None,
) -> SyncResult:
    """Restore the rows that a sync changed, if `approval` is `undo:DIGEST`. It needs no source and no spec."""
    side = as_side(target)
    destination = Destination(None, undo_schema, write_database, allow_untested_engine, actor)
    with writing_session(settings) as session:
        runner = _runner(session, side, destination)
        result, restored = session.run(lambda: runner.undo(digest, approval, undo_scope(side.table), skip_changed))
    description = "Restore the rows from their before-images, and delete those that were added."
    result.steps = [SyncStep(name="restore", description=description, rows=one.rows, keys=one.keys) for one in restored]
    return _naming(side, result)


def _request(
    source: Any, target: Any, spec: Any, limits: dict[str, Any], options: SyncOptions, rows_out: Location | None
) -> SyncRequest:
    if rows_out is not None:
        check_location(rows_out)
        withdraw_keys(rows_out, [source, target, spec])
    applied, sides = overridden(load_spec(spec), **limits), (as_side(source), as_side(target))
    refuse_computed(sides[TARGET], applied)
    return SyncRequest(
        (rereadable(sides[0]), rereadable(sides[1])) if applied.recheck else sides, applied, options, rows_out
    )


def _runner(session: Session, target: Side, destination: Destination) -> ChangeRunner[SyncResult]:
    destination = destination._replace(database=target.location if is_database(target.location) else None)
    names = partial(target_names, target.table)
    return ChangeRunner(session, destination, SyncResult, names, "target", "sync", by_table=True)


def _planner(session: Session, request: SyncRequest, dialect: str | None) -> MakePlan[SyncResult]:
    """Under `recheck` it looks and waits here, before the runner opens the target: that could lock a loader out."""
    script_writer(dialect, "duckdb", for_sync=True)
    if request.spec.recheck:
        request = replace(request, lasting=_lasting_keys(session, request))

    def make_plan(context: PlanContext) -> tuple[ChangePlan, SyncResult]:
        given = open_sides(session, request.sides, request.spec)
        printer = script_writer(dialect, given[TARGET].engine.dialect, for_sync=True)
        return make_sync_plan(context, given, request, printer)

    return make_plan


def _lasting_keys(session: Session, request: SyncRequest) -> set[ExactKey]:
    comparison, keys = last_look(session, request.sides, request.spec), set[ExactKey]()
    if comparison.differences:
        settled = comparison.differences.settled
        keys.update(settled.engine.rows(settled.select(exact_cells(comparison.plan.keys))))
    session.release()
    return keys


def _naming(target: Side, result: SyncResult) -> SyncResult:
    """A run that made no plan has not opened the target."""
    result.target = result.target or f"{target.table} in {result.database}"
    return result
