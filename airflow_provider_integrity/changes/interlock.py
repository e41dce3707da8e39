"""The way in for any kind of plan: nothing is written unless its digest is approved, and nothing is done twice."""

import getpass
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

from ..model.change_result import ChangeResult, NotApprovedError, Record
from ..model.errors import InputError, RefusedError
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..sources.locations import open_database
from .apply import apply_plan
from .plan import DIGEST_DIGITS, ChangePlan, Safeguards, TableChange
from .undo import RestoredTable, UndoScope, undo
from .undo_records import UndoLog, open_undo_log

_DIGEST = re.compile(f"[0-9a-f]{{{DIGEST_DIGITS}}}")
R = TypeVar("R", bound=ChangeResult)


class Destination(NamedTuple):
    """The options that every kind of plan takes."""

    database: Any
    undo_schema: str | None = None
    write_database: Any = None
    allow_untested_engine: bool = False
    actor: str | None = None


class PlanContext:
    """The connection that reads, and what a plan starts from."""

    def __init__(
        self, runner: "ChangeRunner[Any]", log: UndoLog | None, engine: Engine | None, untested: list[str]
    ) -> None:
        self.session, self.engine, self._untested = runner.session, engine, untested
        self._kind = runner.kind
        self._follows = runner.tables(engine) if runner.by_table and engine else None
        self._previous = log.last_about(self._follows) if log else None

    def plan(
        self, parts: Sequence[TableChange], safeguards: Callable[[UndoLog], Safeguards], obstacles: Sequence[str] = ()
    ) -> ChangePlan:
        engine = self.engine
        identity = f"{engine.name} {writer.identify(engine)}" if engine and (writer := engine.writer) else ""
        own = [f"{part.label} {obstacle}." for part in parts if (obstacle := part.target.table.obstacle)]
        reasons = list(dict.fromkeys([*own, *obstacles, *self._untested])) if parts else []
        return ChangePlan(identity, self._previous, parts, safeguards, reasons, self._follows, self._kind)


MakePlan = Callable[[PlanContext], tuple[ChangePlan, R]]
"""Gives the plan, and the result that shows it."""


@dataclass(frozen=True)
class ChangeRunner(Generic[R]):
    """Plans, applies or undoes. To write, its session must be a `writing_session`."""

    session: Session
    destination: Destination
    result_type: Callable[..., R]
    tables: Callable[[Engine], Collection[tuple[str, ...]]]
    """The full names of the tables beside which the log is kept, unless `undo_schema` is given."""
    subject: str = "target"
    """What a message calls such a table."""
    kind: str = "edit"
    """What a message calls such a plan, as a noun and as a verb."""
    by_table: bool = False
    """The plan depends on no other table, so only an entry on record about its own makes it stale."""

    def plan(self, planner: MakePlan[R]) -> R:
        engine, log, _ = self._connect(writing=False)
        return self.session.finish(planner(PlanContext(self, log, engine, []))[1])

    def apply(self, planner: MakePlan[R], approval: str | None) -> R:
        """Plan again and, if `approval` is that plan's digest, apply it. Else raise NotApprovedError."""
        approved = _as_digest(approval)
        engine, log, writable = self._connect(writing=approved is not None)
        if engine and writable and (done := writable.last(approved)) and done.record.action == "apply":
            return self._already_done(engine, done.record)
        plan, result = planner(PlanContext(self, log, engine, self._untested(log)))
        if plan.parts:
            _require_approval(plan, approved, self.session.finish(result))
            result.actor = self.destination.actor or _user()
            if not apply_plan(plan, self._for_writing(writable), result.actor):
                result.already_done, result.rows_changed = True, 0
            result.applied = True
        result.action = "apply"
        return self.session.finish(result)

    def undo(
        self, digest: str, approval: str | None, scope: UndoScope, skip_changed: bool = False
    ) -> tuple[R, list[RestoredTable]]:
        """Restore the rows that a plan changed, if `approval` is `undo:DIGEST`."""
        if not (wanted := _as_digest(digest)):
            raise InputError(f"{digest!r} is not a plan's digest, which is {DIGEST_DIGITS} hexadecimal digits.")
        if (approval or "").strip().lower() != f"undo:{wanted}":
            raise RefusedError(f"The undo is not approved, so nothing was changed. Set the interlock to undo:{wanted}")
        engine, _, writable = self._connect(writing=True)
        log, actor = self._for_writing(writable), self.destination.actor or _user()
        assert engine
        if not (entries := log.entries(wanted)):
            known = [entry.record.digest for entry in reversed(log.entries())]
            hint = f" The latest are: {', '.join(list(dict.fromkeys(known))[:5])}." if known else ""
            raise InputError(f"No {self.kind} {wanted} is on record in {log.label}. Check undo_schema.{hint}")
        latest = entries[-1]
        if latest.record.action == "undo" and not log.left_out(latest):
            return self._already_done(engine, latest.record), []
        result = self.result_type(action="undo", digest=wanted, undone=True, actor=actor, previous=latest.record)
        restored, result.keys_left_out = undo(entries, log, engine, scope, actor, skip_changed)
        result.database, result.rows_changed = log.engine.label, sum(table.rows for table in restored)
        if left_out := result.keys_left_out:
            self.session.warn(f"{left_out:,} key(s) had changed since the {self.kind}, and were left as they are.")
        return self.session.finish(result), restored

    def _connect(self, *, writing: bool) -> tuple[Engine | None, UndoLog | None, UndoLog | None]:
        """The connection that reads, the log on it, and the log on the connection that writes."""
        database = self.destination.database
        location = (self.destination.write_database or database) if writing else None
        # First, since a DuckDB file that is open for reading cannot also be opened for writing.
        writable = None if location is None else open_database(self.session, location, writable=True)
        engine = None if database is None else open_database(self.session, database)
        log = open_undo_log(engine, self.destination.undo_schema, self.tables) if engine else None
        return engine, log, _on_connection(log, writable) if log and writable else None

    def _for_writing(self, log: UndoLog | None) -> UndoLog:
        if log is None:
            raise RefusedError(
                f"No {self.subject} is a table in a database that {self.kind}s can write to. Nothing was changed."
            )
        if untested := self._untested(log):
            raise RefusedError(f"{untested[0]} Nothing was changed.")
        return log

    def _untested(self, log: UndoLog | None) -> list[str]:
        if log is None or not log.writer.untested or self.destination.allow_untested_engine:
            return []
        return [f"Writing to {log.engine.name} has been tried only on an emulator, so it takes allow_untested_engine."]

    def _already_done(self, engine: Engine, record: Record) -> R:
        self.session.warn(f"The {record.action} of {record.digest} has been on record since {record.at}.")
        result = self.result_type(action=record.action, digest=record.digest, previous=record, database=engine.label)
        result.applied, result.undone, result.already_done = record.action == "apply", record.action == "undo", True
        return self.session.finish(result)


def _on_connection(log: UndoLog, writing: Engine) -> UndoLog:
    if writing.dialect != log.engine.dialect or log.writer.identify(writing) != log.writer.identify(log.engine):
        raise RefusedError(
            f"{writing.label} is not the database that is read, {log.engine.label}. Nothing was changed."
        )
    return replace(log, engine=writing).checked()  # this role may see a record that the other cannot


def _require_approval(plan: ChangePlan, approved: str | None, result: ChangeResult) -> None:
    if plan.obstacles:
        raise NotApprovedError(
            f"This plan cannot be applied: {' '.join(plan.obstacles)} Nothing was changed."
            " Its script can be reviewed and run by hand.",
            result,
        )
    if approved != plan.digest:
        held = f"holds {approved}, the digest of another plan or of older rows" if approved else "holds no digest"
        raise NotApprovedError(
            f"The interlock {held}, so nothing was changed. Review the plan, then set the interlock to {plan.digest}",
            result,
        )


def _as_digest(text: str | None) -> str | None:
    digest = str(text or "").strip().lower()
    return digest if _DIGEST.fullmatch(digest) else None


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
