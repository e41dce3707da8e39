"""What engines behind a DB-API driver share: connecting, fetching, tagging and the wording of errors."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from enum import Enum, auto
from itertools import islice
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from ...model.errors import EngineError, InputError, IntegrityError, NoConnectionError, TransientError
from ..relation import Relation
from ..session import Session
from ..sql import Node, column, number, sql
from ..types import NESTED, NUMBERS, Column, ColumnType, Kind
from .base import BATCH_ROWS, Engine
from .urls import Url

if TYPE_CHECKING:
    from .arrow_rows import ArrowRows

Connect = Callable[[], Any]
Batch = list[tuple[Any, ...]]

location_being_opened: ContextVar[Any] = ContextVar("location_being_opened", default=None)
"""A label does not identify a database or a role, and `open_engine` has no argument to carry what does."""
told_to_stream: ContextVar[bool] = ContextVar("told_to_stream", default=False)
"""Of the same location. An engine must know before it sends its first statement."""
APPLICATION = "airflow-provider-integrity"
CONNECT_SECONDS = 20
_FIRST_BATCH_ROWS = 100
_BATCH_BYTES = 32 * 2**20
_BYTES_PER_CELL = 64
_TIMESTAMPS = (exp.DType.TIMESTAMP, exp.DType.TIMESTAMPNTZ, exp.DType.DATETIME, exp.DType.TIMESTAMPTZ, exp.DType.TIME)


class Fault(Enum):
    PASSING = auto()  # a lost connection, a lock, a server short of room: another try may work
    STATEMENT = auto()  # about names, rights or syntax, so the driver's words quote no data
    OTHER = auto()


class DbApiEngine(Engine):
    """An engine on a connection of its own. Subclass it, and register the subclass, to add a database."""

    rounds_bare_timestamps = False
    """A cast to TIMESTAMP with no precision keeps less than microseconds here."""
    hides_withheld_columns = False
    """Its catalog does not even name the columns on which a role has no right."""
    reuses_connections = True

    def __init__(self, session: Session, connect: Connect, label: str, *, writable: bool = False) -> None:
        self.label, self.connect, self.writable = label, connect, writable
        if told_to_stream.get() and not self.is_streamed:
            self.path, self.is_told_to_stream = "streamed", True
        self._closed = False
        self._unfinished_results = 0
        self.location = location_being_opened.get()
        location = self.location if self.reuses_connections and not writable else None
        self._reuse_key = None if location is None else (location, self.name, self.path, label)
        idle = session.take_connection(self._reuse_key)
        super().__init__(session, self._connected() if idle is None else idle, label)
        if idle is not None:
            with suppress(Exception):  # the server may have dropped it while it was idle
                self.prepare()
                return
            with suppress(Exception):
                idle.close()
            self.connection = self._connected()
        with self.translating():
            self.prepare()

    @classmethod
    def connector(cls, url: Url) -> Connect:
        """A function that opens a new connection to the URL. Import the driver here."""
        raise InputError(f"{cls.name} cannot be opened from a URL. Use an Airflow connection.")

    @classmethod
    def connect_by_hook(cls, hook: Any) -> Any:
        """A new connection, from the hook of an Airflow connection."""
        return hook.get_conn()

    @classmethod
    def open(cls, session: Session, connect: Connect, label: str, *, writable: bool = False) -> Engine:
        """The engine for the connections that `connect` opens."""
        return cls(session, connect, label, writable=writable)

    def hand_over(self, successor: "type[DbApiEngine]") -> Engine:
        """Another engine on this connection, once the server has said what it is."""
        self.session.engines.remove(self)
        token = location_being_opened.set(None)  # so that it takes no idle connection
        try:
            engine = successor(self.session, lambda: self.connection, self.label, writable=self.writable)
        finally:
            location_being_opened.reset(token)
        engine.connect, engine.location, engine._reuse_key = self.connect, self.location, self._reuse_key
        return engine

    def _connected(self) -> Any:
        try:
            return self.connect()
        except (IntegrityError, ImportError):
            raise
        except Exception as error:
            fault, words = self.diagnose(error)
            passing = fault is Fault.PASSING or isinstance(error, OSError)
            failure = NoConnectionError if passing else EngineError
            raise failure(f"Cannot connect to {self.label}: {words}") from None

    @abstractmethod
    def prepare(self) -> None:
        """Pin the session's settings and, unless `writable`, start the read-only transaction.

        The connection may have served an earlier check, up to its `end_transaction`.
        """

    def end_transaction(self) -> None:
        """Give up the snapshot and its locks. Raise if the connection cannot serve another check."""
        self.execute("ROLLBACK")  # a driver in autocommit mode may not know that `prepare` began one
        self.connection.rollback()

    @abstractmethod
    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        """What kind of fault a driver's error is, and its words."""

    def translate(self, error: Exception) -> IntegrityError:
        fault, words = self.diagnose(error)
        if fault is Fault.PASSING:
            return TransientError(f"The query on {self.label} did not finish: {words}")
        if fault is Fault.STATEMENT:
            return EngineError(f"{self.label} rejected the query: {words}")
        return EngineError(f"The query on {self.label} failed ({type(error).__name__}).", detail=words)

    # Running

    @property
    def tags(self) -> str:
        """Whose query this is, in characters that can end neither a comment nor a string."""
        pairs = {"run": self.session.settings.run_id, **self.session.settings.tags}
        return " ".join(
            [APPLICATION, *(re.sub(r"[^\w.=:+-]", "_", f"{k}={v}", flags=re.ASCII)[:250] for k, v in pairs.items())]
        )

    def tagged(self, statement: str) -> str:
        return f"/* {self.tags} */ {statement}"

    def new_cursor(self) -> Any:
        return self.connection.cursor()

    def recover(self) -> None:
        """Make the connection usable again after a statement failed or was left unread."""

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        cursor = self.new_cursor()
        self._unfinished_results += 1
        try:
            yield cursor
        except BaseException as error:
            # Without the cancel, a driver would read the rest of the rows in order to close.
            steps = [self.cancel] if isinstance(error, GeneratorExit) else []
            if not steps:
                self._unfinished_results -= 1
            for step in [] if self._closed else [*steps, cursor.close, self.recover]:
                with suppress(Exception):  # a lost connection must not hide the first error
                    step()
            raise
        self._unfinished_results -= 1
        cursor.close()

    def execute(self, statement: str) -> Batch:
        """Run a statement and return all of its rows. It is neither counted nor announced."""
        with self.cursor() as cursor:
            cursor.execute(self.tagged(statement))
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def fetch_all(self, statement: str) -> Batch:
        with self.translating():
            return self.execute(statement)

    def fetch(self, statement: str) -> Iterator[Batch]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(statement))
            if cursor.description:
                yield from self.in_batches(cursor.fetchmany)

    def export_arrow(self, relation: Relation) -> "ArrowRows | None":
        if not self.is_told_to_stream:
            return None
        from .arrow_rows import typed_rows

        return typed_rows(self, relation)

    def arrives_exactly(self, of: ColumnType) -> bool:
        return of.kind in (*NUMBERS, Kind.TEXT, Kind.BINARY) and of.bits == 64

    def fetch_columns(self, statement: str) -> Iterator[Sequence[Any]]:
        """`fetch`, with each batch as its columns. Override it to give Arrow arrays, where the driver has them."""
        return (list(zip(*batch, strict=True)) for batch in self.fetch(statement) if batch)

    def in_batches(self, fetch_rows: Callable[[int], Sequence[Sequence[Any]]]) -> Iterator[Batch]:
        """Batches of about the same number of bytes, however wide the rows are."""
        size = _FIRST_BATCH_ROWS
        while rows := fetch_rows(size):
            yield list(map(tuple, rows))
            self.session.pause(0)
            sample = list(islice(rows, 0, None, len(rows) // 20 + 1))
            weight = sum(_BYTES_PER_CELL + _length(cell) for row in sample for cell in row) / len(sample)
            size = min(BATCH_ROWS, size * 10, int(_BATCH_BYTES / (weight + 1)) + 1)
        self.session.pause(0)  # some drivers end a cancelled result as if it were whole

    def in_arrow_batches(self, fetch_table: Callable[[int], Any]) -> Iterator[Any]:
        """`in_batches`, for a driver that gives Arrow."""
        size = _FIRST_BATCH_ROWS
        while len(table := fetch_table(size)):
            yield table
            size = min(BATCH_ROWS, size * 10, _BATCH_BYTES * len(table) // (table.nbytes + 1) + 1)
        self.session.pause(0)

    def close(self) -> None:
        self._closed = True
        if self._reuse_key and self.session.reuses_connections and not self._unfinished_results:
            with suppress(Exception):
                self.end_transaction()
                self.session.give_back(self._reuse_key, self.connection)
                self.connection = None  # it is another check's to use, cancel and close
                return
        super().close()

    def relation(self, source: Node, label: str) -> Relation:
        try:
            return super().relation(source, label)
        except EngineError as error:
            is_table = isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
            if error.retryable or self.writable or not is_table or not (granted := self._granted_part(source, label)):
                raise
            return granted

    def _granted_part(self, table: Node, label: str) -> Relation | None:
        """A table of which this role may read only some columns."""
        try:
            with self.translating():
                grants = self.column_grants(table)
        except EngineError as error:
            if error.retryable:
                raise
            return None
        if not any(grants.values()) or (all(grants.values()) and not self.hides_withheld_columns):
            return None
        query = Relation(self, table, (), label).select([column(text) for text, may in grants.items() if may])
        part = super().relation(exp.Subquery(this=query), label)
        known = {described.name: described for described in part.columns}
        columns = tuple(known.get(text, Column(text, ColumnType(Kind.NULL))) for text in grants)
        withheld = tuple(text for text, may in grants.items() if not may)
        return replace(part, columns=columns, withheld=withheld, has_unseen_columns=self.hides_withheld_columns)

    def column_grants(self, table: Node) -> dict[str, bool]:
        """For each of a table's columns, whether this role may read it. Empty if the engine cannot tell."""
        return {}

    def may_hide_rows(self, source: Node) -> bool:
        """Whether row-level security applies to this role, on any table that an aliased table or subquery reads."""
        return False

    def describe(self, source: Node) -> list[Column]:
        with self.translating():
            return self.columns(self.render(source))

    @abstractmethod
    def columns(self, source: str) -> list[Column]:
        """`describe`, for the source's SQL."""

    def render(self, node: Node) -> str:
        if self.rounds_bare_timestamps and any(map(_is_bare_timestamp, node.find_all(exp.DataType))):
            node = node.transform(_with_microseconds)
        return super().render(node)

    # Values

    def exact(self, value: Node, of: ColumnType) -> Node:
        # Servers hold a month equal to 30 days, and compare the texts in an array by their collation.
        return self.text(value, of) if of.kind in (Kind.INTERVAL, *NESTED) else super().exact(value, of)

    def without_trailing_zeros(self, text: Node) -> Node:
        """A text that has a decimal point, less the zeros that end it and then a bare point."""
        return self.native("rtrim(rtrim({text}, '0'), '.')", text=text)


def boolean_text(value: Node) -> Node:
    return sql("CASE WHEN $value THEN '1' WHEN NOT $value THEN '0' END", value=value)


def _length(cell: object) -> int:
    return len(cell) if isinstance(cell, str | bytes) else 0


def _is_bare_timestamp(node: Node) -> bool:
    return isinstance(node, exp.DataType) and node.this in _TIMESTAMPS and not node.expressions


def _with_microseconds(node: Node) -> Node:
    if _is_bare_timestamp(node):
        node.set("expressions", [exp.DataTypeParam(this=number(6))])
    return node
