"""What Type 2 adds to the safeguards of `changes/`, when a repair is applied or undone."""

from functools import partial
from itertools import groupby

from ..changes.interlock import PlanContext
from ..changes.plan import ChangePlan, Safeguards
from ..changes.target_table import read_rows
from ..changes.undo import UndoScope
from ..changes.undo_records import SavedTable, UndoLog
from ..model.conventions import Conventions
from ..model.errors import RefusedError
from ..probe.engines.base import Engine
from .local_copy import audit_again, copy_members
from .planner import DimensionPlan
from .tables import DimensionTables, dimension_names, fact_names


def guarded_plan(context: PlanContext, dimensions: list[DimensionPlan]) -> ChangePlan:
    changed = [dimension for dimension in dimensions if dimension.parts]
    return context.plan(
        [part for dimension in changed for part in dimension.parts],
        partial(_safeguards, changed),
        [warning for dimension in changed for warning in dimension.tables.hidden_rows],
    )


def undo_scope(conventions: Conventions) -> UndoScope:
    return UndoScope(partial(_require_dimensions, conventions), partial(fact_names, conventions))


def _safeguards(dimensions: list[DimensionPlan], log: UndoLog) -> Safeguards:
    pairs = [(dimension, dimension.tables.on_connection(log)) for dimension in dimensions]
    if hidden := [warning for _, tables in pairs for warning in tables.hidden_rows]:
        raise RefusedError(f"{hidden[0]} Nothing was changed.")

    def precheck() -> None:
        for pair in pairs:
            _confirm_no_fact_is_stranded(*pair)

    def verify() -> None:
        log.engine.session.progress("auditing again")
        for pair in pairs:
            _confirm_findings(*pair)

    # While a version goes, no fact may come to point at it.
    locked = [table for plan, tables in pairs if plan.retired for table in tables.fact_tables if not table.obstacle]
    return Safeguards(verify, precheck, locked, [stored for _, tables in pairs for stored in tables.stored()])


def _confirm_no_fact_is_stranded(dimension: DimensionPlan, tables: DimensionTables) -> None:
    """Before the change, since a foreign key may cascade: each fact on a version that goes must be due to move."""
    parts = {(part.target.table.full_name, part.target.read_by[0]): part for part in reversed(dimension.parts)}
    for facts, table in zip(tables.bound.facts, tables.fact_tables, strict=True):
        if dimension.retired and facts.surrogate:
            part = parts.get((table.full_name, facts.surrogate))
            named = part.target.read_by if part else (facts.surrogate,)
            batches = read_rows(facts.relation, named, [facts.surrogate], dimension.retired)
            if any(part is None or fact not in part.keys for batch in batches for fact in batch):
                raise RefusedError(
                    f"New facts of {facts.name} point at a version that the plan removes."
                    " Nothing was changed. Plan again."
                )


def _confirm_findings(dimension: DimensionPlan, tables: DimensionTables) -> None:
    found = audit_again(copy_members(tables, dimension.changed).bound)
    findings = (finding for key in dimension.changed for finding in found.get(key, []))
    if checks := sorted({finding.check for finding in findings if finding.id not in dimension.remaining}):
        raise RefusedError(
            f"After the repair, {tables.bound.name} had findings that the rehearsal did not ({', '.join(checks)})."
            " Nothing was changed. Plan again."
        )


def _require_dimensions(conventions: Conventions, database: Engine, digest: str, tables: list[SavedTable]) -> None:
    declared = dimension_names(conventions, database)
    for _, own in groupby(tables, key=lambda table: table.group):
        # Facts are read by all that names them, and a dimension's rows by their key alone.
        if (name := min(own, key=lambda table: table.read_by == table.locator).full_name) not in declared:
            raise RefusedError(
                f"The repair {digest} changed {'.'.join(name)}, which is no dimension of these conventions."
                " Nothing was changed. To undo it there, give conventions and a database that name that table."
            )
