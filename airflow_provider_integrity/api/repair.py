"""Plan a repair, apply an approved one, or undo one."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from ..changes.interlock import ChangeRunner, Destination, MakePlan, PlanContext
from ..changes.plan import ChangePlan
from ..changes.transaction import writing_session
from ..model.conventions import Conventions, load_conventions
from ..model.decisions import Decisions
from ..model.documents import DocumentSource
from ..model.repair_result import RepairResult, RepairStep
from ..model.settings import Settings
from ..probe.engines.registry import script_writer
from ..probe.session import Session
from ..repair.left_groups import left_groups
from ..repair.plan_summary import as_result
from ..repair.planner import plan_dimensions
from ..repair.rules.scope import RepairScope, read_scope
from ..repair.safeguards import guarded_plan, undo_scope
from ..repair.tables import dimension_names
from ..report.decisions_file import refuse_losing_decisions, render_decisions
from ..storage.files import Location, write_atomically
from ..storage.overwrite_guard import refuse_overwrite


def plan_repair(
    conventions: DocumentSource | Conventions,
    database: Any = None,
    *,
    dialect: str | None = None,
    only: Iterable[str] = (),
    exclude: Iterable[str] = (),
    close_gaps: bool = False,
    decisions: DocumentSource | Decisions | None = None,
    decisions_out: Location | None = None,
    undo_schema: str | None = None,
    settings: Settings | None = None,
) -> RepairResult:
    """Audit, rehearse the repair on a copy, and return its script and digest. It writes nothing to the database.

    `decisions_out` is a file for the findings that are left, with their choices. `decisions` takes it once edited.
    """
    declared = load_conventions(conventions)
    scope = read_scope(declared, only, exclude, close_gaps, decisions)
    planner = _planner(declared, scope, dialect, decisions_out, [conventions, database, decisions])
    with Session(settings) as session:
        return session.run(lambda: _runner(session, Destination(database, undo_schema), declared).plan(planner))


def apply_repair(
    conventions: DocumentSource | Conventions,
    database: Any,
    *,
    approval: str | None,
    dialect: str | None = None,
    only: Iterable[str] = (),
    exclude: Iterable[str] = (),
    close_gaps: bool = False,
    decisions: DocumentSource | Decisions | None = None,
    decisions_out: Location | None = None,
    undo_schema: str | None = None,
    write_database: Any = None,
    allow_untested_engine: bool = False,
    actor: str | None = None,
    settings: Settings | None = None,
) -> RepairResult:
    """Plan again and, if `approval` is that plan's digest, apply it in one transaction. Else raise NotApprovedError."""
    declared = load_conventions(conventions)
    scope = read_scope(declared, only, exclude, close_gaps, decisions)
    planner = _planner(declared, scope, dialect, decisions_out, [conventions, database, write_database, decisions])
    destination = Destination(database, undo_schema, write_database, allow_untested_engine, actor)
    with writing_session(settings) as session:
        result = session.run(lambda: _runner(session, destination, declared).apply(planner, approval))
    if result.already_done:
        result.steps, result.samples = [], []
    return result


def undo_repair(
    digest: str,
    conventions: DocumentSource | Conventions,
    database: Any,
    *,
    approval: str | None,
    skip_changed: bool = False,
    undo_schema: str | None = None,
    write_database: Any = None,
    allow_untested_engine: bool = False,
    actor: str | None = None,
    settings: Settings | None = None,
) -> RepairResult:
    """Restore the rows that a repair changed, if `approval` is `undo:DIGEST`."""
    declared = load_conventions(conventions)
    destination = Destination(database, undo_schema, write_database, allow_untested_engine, actor)
    with writing_session(settings) as session:
        runner = _runner(session, destination, declared)
        result, restored = session.run(lambda: runner.undo(digest, approval, undo_scope(declared), skip_changed))
    description = "Restore the rows from their before-images."
    result.steps = [
        RepairStep(name="restore", dimension=group, table=label, description=description, rows=rows, keys=keys)
        for group, label, rows, keys in restored
    ]
    return result


def _runner(session: Session, destination: Destination, declared: Conventions) -> ChangeRunner[RepairResult]:
    return ChangeRunner(session, destination, RepairResult, partial(dimension_names, declared), "dimension", "repair")


def _planner(
    declared: Conventions, scope: RepairScope, dialect: str | None, decisions_out: Location | None, inputs: list[object]
) -> MakePlan[RepairResult]:
    """Refuses at once a `decisions_out` that would overwrite an input, or someone's edits."""
    if decisions_out is not None:
        parts = (part for one in declared.dimensions.values() for part in (one, one.source, *one.facts))
        refuse_overwrite(decisions_out, [*inputs, *(part.file for part in parts if part)])
        refuse_losing_decisions(decisions_out, whatever_it_holds=True)

    def make_plan(context: PlanContext) -> tuple[ChangePlan, RepairResult]:
        database = context.engine
        printer = script_writer(dialect, database.dialect if database else "duckdb")
        dimensions = plan_dimensions(context.session, declared, database, scope)
        plan = guarded_plan(context, dimensions)
        if decisions_out is not None:
            text = render_decisions(left_groups(dimensions))
            refuse_losing_decisions(decisions_out, whatever_it_holds=True)  # it may have been edited since the start
            write_atomically(decisions_out, text.encode())
        return plan, as_result(plan, dimensions, database, scope, printer)

    return make_plan
