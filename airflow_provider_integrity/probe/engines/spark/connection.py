"""A Spark Connect session, as much of a DB-API connection as an engine needs.

It is built on PySpark's client. A `SparkSession` would become the whole process's active one, plan each statement
twice, and wait ten minutes for a server that is down.
"""

import atexit
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any
from unittest.mock import patch

# Under `python -c`, PySpark takes itself to be in its doctests and exits, unless it sees a prompt.
with patch("sys.ps1", "", create=True):
    from pyspark.logger import PySparkLogger
    from pyspark.sql.connect import proto
    from pyspark.sql.connect.client import SparkConnectClient
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.types import StructType

Row = tuple[Any, ...]
_RETRIES = 4  # some four seconds in all
_is_our_call = ContextVar("is_our_call", default=False)
PySparkLogger.getLogger("SQLQueryContextLogger").addFilter(lambda _: not _is_our_call.get())


class Connection:
    def __init__(self, url: str, namespace: Sequence[str] = ()) -> None:
        self.namespace = namespace
        """The catalog and database in which a bare table name is to be found."""
        self.tag: str | None = None
        """Shown with each job in Spark's UI."""
        self.client = SparkConnectClient(url)
        # PySpark would hold every client until the process ends, and then call its server.
        atexit.unregister(getattr(self.client, "_on_exit", self.close))
        self.client.set_retry_policies([])
        try:
            self.version = str(self.client._analyze("spark_version").spark_version)
        except BaseException:
            self.client.close()
            raise
        self.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])

    def configure(self, settings: Mapping[str, str]) -> None:
        pairs = [proto.KeyValue(key=key, value=value) for key, value in settings.items()]
        self.client.config(proto.ConfigRequest.Operation(set=proto.ConfigRequest.Set(pairs=pairs)))

    def schema(self, query: str) -> StructType:
        with _unlogged():
            return self.client.schema(_plan(query))

    def cursor(self) -> "Cursor":
        return Cursor(self)

    def cancel(self) -> None:
        self.client.interrupt_all()

    def close(self) -> None:
        self.client.set_retry_policies([])
        with suppress(Exception):  # the server may be gone
            self.client.release_session()
        self.client.close()


class Cursor:
    """It holds one Arrow batch at a time. The server sends more only as they are read."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.description: list[tuple[str]] = []
        self._tables: Generator[Any] = self._run("")
        self._rows: Iterator[Row] = iter(())

    def execute(self, statement: str) -> None:
        self.close()
        self._tables = self._run(statement)
        self._rows = chain.from_iterable(map(_rows, self._tables))
        with _unlogged():
            next(self._tables)

    def _run(self, statement: str) -> Generator[Any]:
        """None once the statement has been accepted, and then its rows as Arrow tables."""
        client: Any = self.connection.client
        if self.connection.tag:
            client.add_tag(self.connection.tag)  # it holds for this thread only
        with closing(client.to_table_as_iterator(_plan(statement), {})) as replies:
            self.description = [(name,) for name in next(replies).names]
            if not self.description:  # a command, which nobody will fetch from
                list(replies)
            yield None
            yield from filter(len, replies)

    def fetchmany(self, size: int | None) -> Sequence[Row]:
        with _unlogged():
            return list(islice(self._rows, size))

    def fetchmany_arrow(self, _: int) -> Any:
        """The server sizes its batches. After the last, this is empty."""
        with _unlogged():
            return next(self._tables, ())

    def fetchall(self) -> Sequence[Row]:
        return self.fetchmany(None)

    def close(self) -> None:
        self._tables.close()


@contextmanager
def _unlogged() -> Iterator[None]:
    """PySpark logs each error that it raises, with any cell that it quotes."""
    token = _is_our_call.set(True)
    try:
        yield
    finally:
        _is_our_call.reset(token)


def _plan(statement: str) -> Any:
    return proto.Plan(root=proto.Relation(sql=proto.SQL(query=statement)))


def _rows(table: Any) -> Iterator[Row]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)
