"""One transaction on the user's database: it commits whole, or leaves nothing behind."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from decimal import Decimal

from ..model.errors import IntegrityError, RefusedError, TransientError
from ..model.settings import Settings
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import Node, numbered, sql, string
from ..probe.writing.edits import Edit, Statements, Table, Texts
from ..probe.writing.writer import run
from .target_table import OpenTable, TargetTable, read_rows, row_hash
from .undo_records import UndoLog

_UNCONFIRMED = (
    "The commit was not confirmed, so either all of it or none of it took effect."
    " Run it again with the same approval: what is on record is not done twice."
)


class Transaction:
    def __init__(self, log: UndoLog, digest: str) -> None:
        self.digest = digest
        self.log = log
        self.engine = log.engine
        self.writer = copy(log.writer)
        self.writer.work_schema = log.schema
        self._work: list[Statements] = []
        # An engine may try out its hash function on first use, and a failed try would spoil an open transaction.
        self.engine.digest(string(""))
        if self.writer.ddl_commits:
            log.create()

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
    def locking(
        self, tables: Sequence[Table], watched: Sequence[OpenTable], *, deletes_parents: bool = False
    ) -> Iterator["OtherRows"]:
        """`tables` are to change. No other rows may, in any of the `watched`."""
        engine, writer = self.engine, self.writer
        # Always in one order, so that two plans cannot wait for each other.
        in_order = sorted({table.parts: table for table in tables}.values(), key=lambda table: table.parts)
        try:
            run(engine, writer.start(in_order, deletes_parents=deletes_parents))
            if not writer.ddl_commits:
                self.log.create()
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


def _require_rollback(watched: Sequence[OpenTable]) -> None:
    """To notice afterwards that a trigger changed such a table would be too late."""
    for relation, table in watched:
        if "has no transactions" in (table.obstacle or ""):
            raise RefusedError(
                f"{relation.label} {table.obstacle}, so what a trigger did to it could not be rolled back."
                " Nothing was changed. Convert it to InnoDB, or drop the triggers for this run."
            )


class OtherRows:
    """Notices a trigger or rule that changes rows which the plan leaves alone. No undo could restore those.

    Each table's checksum may move only by as much as that of the rows that are changed on purpose.
    """

    def __init__(self, tables: Iterable[OpenTable]) -> None:
        # A view may rightly follow a table that changes.
        self._tables = {table.full_name: (relation, table) for relation, table in tables if not table.obstacle}
        self._expected = {name: _checksum(*stored) for name, stored in self._tables.items()}

    @contextmanager
    def leaving_out(self, target: TargetTable, changing: Collection[Texts]) -> Iterator[None]:
        """Around a change to these rows, whose every cell the caller confirms."""
        name = target.table.full_name
        if name not in self._tables:
            yield
            return
        before = _checksum_of(*self._tables[name], target, changing)
        yield
        after = _checksum_of(*self._tables[name], target, changing)
        rows, hashes = self._expected[name]
        self._expected[name] = rows + after[0] - before[0], hashes + after[1] - before[1]

    def confirm(self) -> None:
        for name, (relation, table) in self._tables.items():
            if _checksum(relation, table) != self._expected[name]:
                raise RefusedError(
                    f"A trigger or rule changed other rows of {relation.label}, which no undo could restore, so the"
                    " transaction was rolled back. Nothing was changed. Disable it for this run, and try again."
                )


def _checksum(relation: Relation, table: Table) -> tuple[int, int]:
    """A count of rows, and the sum of their hashes."""
    totals = [sql("COUNT(*)"), relation.engine.hash_sum(row_hash(relation, table))]
    ((rows, hashes),) = relation.engine.rows(relation.select(numbered(totals)))
    return int(rows), int(Decimal(str(hashes or 0)))


def _checksum_of(relation: Relation, table: Table, target: TargetTable, wanted: Collection[Texts]) -> tuple[int, int]:
    batches = read_rows(relation, target.read_by, target.read_by, wanted, row_hash(relation, table))
    hashes = [int(Decimal(str(row[-1]))) for batch in batches for row in batch]
    return len(hashes), sum(hashes)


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
