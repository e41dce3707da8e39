"""One transaction on the user's database: it commits whole, or leaves nothing behind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy

from ..model.errors import IntegrityError, RefusedError, TransientError
from ..model.settings import Settings
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import Node, string
from ..probe.writing.edits import Edit, Statements, Table
from ..probe.writing.writer import run
from .change_log import ChangeLog
from .side_effects import OtherRows

_UNCONFIRMED = (
    "The commit was not confirmed, so either all of it or none of it took effect."
    " Run it again with the same approval: what is on record is not done twice."
)


class Transaction:
    def __init__(self, change_log: ChangeLog, digest: str) -> None:
        self.digest = digest
        self.change_log = change_log
        self.engine = change_log.engine
        self.writer = copy(change_log.writer)
        self.writer.work_schema = change_log.schema
        self._work: list[Statements] = []
        # An engine may try out its hash function on first use, and a failed try would spoil an open transaction.
        self.engine.digest(string(""))
        if self.writer.ddl_commits:
            change_log.create()

    def prepare(self, edit: Edit, label: str) -> None:
        """Ask for an edit's work tables. Do it before `locking`, since DDL would commit on some engines."""
        statements = self._statements(edit, label)
        if self.writer.ddl_commits:
            run(self.engine, statements.prepare)
        else:  # a pooler may give each transaction another connection, so they must live and die within ours
            self._work.append(statements)

    def perform(self, edit: Edit, label: str) -> None:
        if edit.lines:
            self.stage(edit, label)
            run(self.engine, self._statements(edit, label).change)

    def stage(self, edit: Edit, label: str) -> Node:
        """Fill an edit's work table, and go no further."""
        statements = self._statements(edit, label)
        self.writer.load(self.engine, statements.work, statements.work_columns, edit.lines)
        return statements.work

    def fire_deferred_triggers(self) -> None:
        """They would otherwise run at the commit, after every check."""
        run(self.engine, self.writer.fire_deferred_triggers)

    @contextmanager
    def locking(self, tables: Sequence[Table], watched: Sequence[tuple[Relation, Table]]) -> Iterator[OtherRows]:
        """`tables` are to change. No other rows may, in any of the `watched`."""
        engine, writer = self.engine, self.writer
        # Always in one order, so that two repairs cannot wait for each other.
        in_order = sorted({table.parts: table for table in tables}.values(), key=lambda table: table.parts)
        try:
            run(engine, writer.start(in_order))
            if not writer.ddl_commits:
                self.change_log.create()
            run(engine, (statement for work in self._work for statement in work.prepare))
            # Asked again, now that no trigger can be added, and by the role that writes.
            if has_triggers := any(writer.inspect(engine, one).has_triggers for one in in_order):
                _require_rollback(watched)
            yield OtherRows(watched if has_triggers or writer.hides_triggers else [])
            run(engine, (statement for work in self._work for statement in work.clean))
            engine.session.commit_begun = True
            run(engine, ["COMMIT"])
        except BaseException:
            with suppress(Exception):  # if the connection is lost, the server rolls back by itself
                list(engine.fetch("ROLLBACK"))
            raise

    def _statements(self, edit: Edit, label: str) -> Statements:
        # A work table is dropped before it is made, so the digest keeps its name apart from any of the user's.
        return self.writer.statements(edit, f"{self.digest}_{label}")


def _require_rollback(watched: Sequence[tuple[Relation, Table]]) -> None:
    """To notice afterwards that a trigger changed such a table would be too late."""
    for relation, table in watched:
        if "has no transactions" in (table.obstacle or ""):
            raise RefusedError(
                f"{relation.label} {table.obstacle}, so what a trigger did to it could not be rolled back."
                " Nothing was changed. Convert it to InnoDB, or drop the triggers for this run."
            )


@contextmanager
def writing_session(settings: Settings | None) -> Iterator[Session]:
    """A session that, if it is cut short once the commit has begun, does not let that pass for a rollback."""
    session = Session(settings)
    try:
        with session:
            yield session
    except IntegrityError as error:
        if session.commit_begun and error.retryable:
            raise TransientError(f"{error.message} {_UNCONFIRMED}", detail=error.detail) from None
        raise
    except BaseException as stop:
        if session.commit_begun:
            stop.add_note(_UNCONFIRMED)
        raise
