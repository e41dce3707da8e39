"""Plan a repair, apply an approved one, or undo one."""

from collections.abc import Callable, Iterable
from typing import Any

from ..changes.interlock import Destination
from ..changes.transaction import writing_session
from ..model.conventions import Conventions, load_conventions
from ..model.decisions import Decisions, load_decisions
from ..model.documents import DocumentSource
from ..model.repair_result import LeftGroup, RepairResult
from ..model.settings import Settings
from ..probe.session import Session
from ..repair import run
from ..repair.rules.scope import read_scope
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
    scope = read_scope(declared, only, exclude, close_gaps, None if decisions is None else load_decisions(decisions))
    write = _decisions_writer(decisions_out, declared, conventions, database, decisions)
    request = run.RepairRequest(declared, scope, dialect, write)
    with Session(settings) as session:
        return session.run(lambda: run.plan(session, Destination(database, undo_schema), request))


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
    scope = read_scope(declared, only, exclude, close_gaps, None if decisions is None else load_decisions(decisions))
    write = _decisions_writer(decisions_out, declared, conventions, database, write_database, decisions)
    request = run.RepairRequest(declared, scope, dialect, write)
    destination = Destination(database, undo_schema, write_database, allow_untested_engine, actor)
    with writing_session(settings) as session:
        return session.run(lambda: run.apply(session, destination, request, approval))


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
        return session.run(lambda: run.undo(session, destination, declared, digest, approval, skip_changed))


def _decisions_writer(
    output: Location | None, declared: Conventions, *inputs: object
) -> Callable[[list[LeftGroup]], None] | None:
    """Refuses at once an output that would overwrite an input, or someone's edits."""
    if output is None:
        return None
    parts = (part for one in declared.dimensions.values() for part in (one, one.source, *one.facts))
    refuse_overwrite(output, [*inputs, *(part.file for part in parts if part)])
    refuse_losing_decisions(output, whatever_it_holds=True)

    def write(groups: list[LeftGroup]) -> None:
        text = render_decisions(groups)
        refuse_losing_decisions(output, whatever_it_holds=True)  # it may have been edited since the start
        write_atomically(output, text.encode())

    return write
