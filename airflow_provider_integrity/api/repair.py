"""Plan a repair, apply an approved one, or undo one."""

import getpass
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..changes.apply import apply_plan
from ..changes.change_log import ChangeLog, find_change_log
from ..changes.transaction import writing_session
from ..changes.undo import Homes, undo
from ..model.conventions import Conventions, load_conventions
from ..model.decisions import Decisions, load_decisions
from ..model.documents import DocumentSource
from ..model.errors import InputError, RefusedError
from ..model.repair_result import NotApprovedError, Record, RepairResult
from ..model.settings import Settings
from ..probe.engines.base import Engine
from ..probe.engines.registry import script_writer
from ..probe.session import Session
from ..repair.decisions.groups import left_groups
from ..repair.plan import DIGEST_DIGITS, RepairPlan
from ..repair.planner import make_plan
from ..repair.result import as_result
from ..repair.rules.scope import RepairScope, read_scope
from ..repair.tables.catalog import dimension_homes, fact_homes
from ..report.decisions_file import refuse_losing_decisions, render_decisions
from ..sources.locations import open_database
from ..storage.files import Location, write_atomically
from ..storage.overwrite_guard import refuse_overwrite

_DIGEST = re.compile(f"[0-9a-f]{{{DIGEST_DIGITS}}}")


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
    _claim(decisions_out, declared, conventions, database, decisions)
    with Session(settings) as session:
        return session.run(
            lambda: session.finish(
                _Run(session, declared, database, undo_schema).plan(scope, dialect, decisions_out)[1]
            )
        )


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
    _claim(decisions_out, declared, conventions, database, write_database, decisions)
    armed = _as_digest(approval)

    def work() -> RepairResult:
        writing = (write_database or database) if armed else None
        run = _Run(session, declared, database, undo_schema, writing)
        change_log = run.writable_log
        if change_log and (done := change_log.last(armed)) and done.record.action == "apply":
            return session.finish(run.already_done(done.record))
        plan, result = run.plan(scope, dialect, decisions_out)
        if plan.parts:
            if not allow_untested_engine and (untested := run.untested()):
                result.cannot_apply.append(untested)
            _refuse_unless_approved(session.finish(result), armed)
            change_log = run.log_for_writing(allow_untested_engine)
            result.actor = actor or _user()
            if not apply_plan(plan, result.digest, change_log, result.actor):
                result.already_done, result.rows_changed, result.steps, result.samples = True, 0, [], []
            result.applied = True
        result.action = "apply"
        return session.finish(result)

    with writing_session(settings) as session:
        return session.run(work)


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
    if not (wanted := _as_digest(digest)):
        raise InputError(f"{digest!r} is not a plan's digest, which is {DIGEST_DIGITS} hexadecimal digits.")
    if (approval or "").strip().lower() != f"undo:{wanted}":
        raise RefusedError(f"The undo is not approved, so nothing was changed. Set the interlock to undo:{wanted}")

    def work() -> RepairResult:
        run = _Run(session, declared, database, undo_schema, write_database or database)
        change_log = run.log_for_writing(allow_untested_engine)
        if not (entries := change_log.entries(wanted)):
            known = [entry.record.digest for entry in reversed(change_log.entries())]
            hint = f" The latest are: {', '.join(list(dict.fromkeys(known))[:5])}." if known else ""
            raise InputError(f"No repair {wanted} is on record in {change_log.label}. Check undo_schema.{hint}")
        latest = entries[-1]
        if latest.record.action == "undo" and not change_log.left_out(latest):
            return session.finish(run.already_done(latest.record))
        result = RepairResult(action="undo", digest=wanted, undone=True, actor=(by := actor or _user()))
        undone = undo(entries, change_log, run.dimension_homes(), run.fact_homes, by, skip_changed=skip_changed)
        result.database, result.previous, result.steps = change_log.engine.label, latest.record, undone.steps
        result.rows_changed, result.keys_left_out = sum(step.rows for step in undone.steps), len(undone.left_out)
        if undone.left_out:
            session.warn(f"{len(undone.left_out):,} key(s) had changed since the repair, and were left as they are.")
        return session.finish(result)

    with writing_session(settings) as session:
        return session.run(work)


class _Run:
    """The connection that reads and, if there may be something to write, the one that writes."""

    def __init__(
        self, session: Session, conventions: Conventions, database: Any, undo_schema: str | None, writing: Any = None
    ) -> None:
        self._session, self._conventions = session, conventions
        # First, since a DuckDB file that is open for reading cannot also be opened for writing.
        writing_engine = None if writing is None else open_database(session, writing, writable=True)
        self._reading = None if database is None else open_database(session, database)
        self._change_log: ChangeLog | None = None
        if self._reading and (writer := self._reading.writer):
            self._change_log = find_change_log(self._reading, writer, conventions, undo_schema)
        if self._change_log:
            self._change_log.check()
        self.writable_log = (
            _on_engine(self._change_log, writing_engine) if self._change_log and writing_engine else None
        )

    def plan(
        self, scope: RepairScope, dialect: str | None, decisions_out: Location | None
    ) -> tuple[RepairPlan, RepairResult]:
        reading = self._reading
        printer = script_writer(dialect, reading.dialect if reading else "duckdb")
        last = self._change_log.last() if self._change_log else None
        plan = make_plan(self._session, self._conventions, reading, scope, last and (last.number, last.record))
        if decisions_out is not None:
            text = render_decisions(left_groups(plan))
            refuse_losing_decisions(decisions_out, whatever_it_holds=True)  # it may have been edited since the start
            write_atomically(decisions_out, text.encode())
        return plan, as_result(plan, reading, scope, printer)

    def dimension_homes(self) -> set[tuple[str, ...]]:
        book = self._change_log
        return dimension_homes(book.engine, book.writer, self._conventions) if book else set()

    def fact_homes(self, dimensions: Homes) -> Homes:
        book = self._change_log
        return fact_homes(book.engine, book.writer, self._conventions, dimensions) if book else set()

    def log_for_writing(self, allow_untested_engine: bool) -> ChangeLog:
        change_log = self.writable_log
        if change_log is None:
            raise RefusedError("No dimension is a table in a database that repairs can write to. Nothing was changed.")
        if not allow_untested_engine and (untested := self.untested()):
            raise RefusedError(f"{untested} Nothing was changed.")
        return change_log

    def untested(self) -> str | None:
        if self._change_log is None or not self._change_log.writer.untested:
            return None
        engine = self._change_log.engine.name
        return f"Writing to {engine} has been tried only on an emulator, so it takes allow_untested_engine."

    def already_done(self, record: Record) -> RepairResult:
        self._session.warn(f"The {record.action} of {record.digest} has been on record since {record.at}.")
        return RepairResult(
            action=record.action,
            digest=record.digest,
            applied=record.action == "apply",
            undone=record.action == "undo",
            already_done=True,
            previous=record,
            database=self._reading.label if self._reading else "",
        )


def _claim(decisions_out: Location | None, declared: Conventions, *inputs: object) -> None:
    if decisions_out is not None:
        parts = (part for one in declared.dimensions.values() for part in (one, one.source, *one.facts))
        refuse_overwrite(decisions_out, [*inputs, *(part.file for part in parts if part)])
        refuse_losing_decisions(decisions_out, whatever_it_holds=True)


def _on_engine(book: ChangeLog, writing: Engine) -> ChangeLog:
    if writing.dialect != book.engine.dialect or book.writer.identify(writing) != book.writer.identify(book.engine):
        raise RefusedError(
            f"{writing.label} is not the database that is read, {book.engine.label}. Nothing was changed."
        )
    book = replace(book, engine=writing)
    book.check()  # this role may see a record that the other cannot
    return book


def _refuse_unless_approved(plan: RepairResult, armed: str | None) -> None:
    if plan.cannot_apply:
        raise NotApprovedError(
            f"This plan cannot be applied: {' '.join(plan.cannot_apply)} Nothing was changed."
            " Its script can be reviewed and run by hand.",
            plan,
        )
    if armed != plan.digest:
        held = "holds no digest" if armed is None else f"holds {armed}, the digest of another plan or of older rows"
        raise NotApprovedError(
            f"The interlock {held}, so nothing was changed. Review the plan, then set the interlock to {plan.digest}",
            plan,
        )


def _as_digest(text: str | None) -> str | None:
    digest = str(text or "").strip().lower()
    return digest if _DIGEST.fullmatch(digest) else None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
