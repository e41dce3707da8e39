"""An Airflow connection as a database that the checks can open."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowException, AirflowNotFoundException
from airflow.sdk import BaseHook

from ..model.errors import InputError, RefusedError
from ..model.locations import Side
from ..probe.engines.declaration import for_connection_type

if TYPE_CHECKING:
    from airflow.sdk import Connection

    from ..probe.engines.base import Engine
    from ..probe.session import Session

_LOCK = threading.RLock()
_LONGEST_LOOKUP_SECONDS = 10
_CONTEXT = "_AIRFLOW_PROCESS_CONTEXT"
_CONTEXT_LOCK = threading.Lock()
_context_users: list[None] = []


class IntegrityHook(BaseHook):
    """Give it to `audit` as the database, or give its tables and queries to `reconcile`.

    :param conn_id: a DuckDB, SQLite or Iceberg connection, or any other whose hook is a `DbApiHook`.
    :param hook_params: passed to that hook, such as Snowflake's `warehouse` or `role`.
    """

    def __init__(self, conn_id: str, hook_params: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.hook_params = hook_params or {}

    def __repr__(self) -> str:
        return f"conn:{self.conn_id}"

    def __eq__(self, other: object) -> bool:
        """Two sides on equal hooks are in one database, where they can be joined."""
        if not isinstance(other, IntegrityHook):
            return NotImplemented
        return (type(self), self.conn_id, self.hook_params) == (type(other), other.conn_id, other.hook_params)

    def __hash__(self) -> int:
        return hash(self.conn_id)

    def table(self, name: str) -> Side:
        return Side(self, table=name)

    def query(self, sql: str) -> Side:
        return Side(self, query=sql)

    def look_up(self) -> IntegrityHook:
        """Read the connection now, in this thread, so that a wrong id stops the run before any work starts."""
        if self.connection.conn_type == "iceberg":
            _ = self.catalog
        elif self.connection.conn_type != "sqlite":
            _ = self.database_hook
        return self

    @cached_property
    def connection(self) -> Connection:
        try:
            with asking_airflow():
                return self.get_connection(self.conn_id)
        except AirflowNotFoundException:
            raise InputError(
                f"There is no Airflow connection {self.conn_id!r}. `airflow connections list` shows those there are."
            ) from None

    @cached_property
    def database_hook(self) -> Any:
        """The hook of the database's own provider, which knows its ways to log in."""
        from airflow.providers.common.sql.hooks.sql import DbApiHook

        from .pymysql import PyMySqlHook, provider_can_open

        kind = self.connection.conn_type
        if kind == "mysql" and not provider_can_open(self.connection):
            return PyMySqlHook(self.connection, **self.hook_params)
        declared = for_connection_type(kind)
        try:
            with asking_airflow():
                if declared and declared.hook:
                    of = resolve_name(declared.hook)
                    return of(**{of.conn_name_attr: self.conn_id}, **self.hook_params)
                hook = self.connection.get_hook(hook_params=self.hook_params)  # type: ignore[no-untyped-call]
        except (AirflowException, ImportError) as error:
            extra = declared and declared.extra
            package = f"airflow-provider-integrity[{extra}]" if extra else "its Airflow provider"
            raise InputError(f"{self!r} is of type {kind!r}, which has no hook: {error}. Install {package}.") from None
        if not isinstance(hook, DbApiHook):
            raise InputError(
                f"{self!r} is of type {kind!r}, which is no SQL database."
                f" For files on an object store, give a URL such as s3://{self.conn_id}@bucket/key."
            )
        return hook

    @cached_property
    def catalog(self) -> Any:
        """The pyiceberg catalog of an `iceberg` connection."""
        from ..sources.lakes.snapshot import needing_extra, reader_faults, secrets_in

        secrets = secrets_in({**self.connection.extra_dejson, "password": self.connection.password})
        with reader_faults(repr(self), secrets), needing_extra("iceberg", repr(self)), asking_airflow():
            from airflow.providers.apache.iceberg.hooks.iceberg import IcebergHook

            return IcebergHook(self.conn_id, **self.hook_params).catalog

    @property
    def file(self) -> Path | None:
        """Where a DuckDB or SQLite database is on disk. None for a server."""
        connection = self.connection
        if connection.conn_type == "sqlite":
            path = connection.host or connection.schema or ":memory:"
        elif connection.conn_type == "duckdb":
            with asking_airflow():
                path = self.database_hook.get_database()
        else:
            return None
        if path.startswith(":memory:"):
            raise InputError(f"{self!r} names no database file. Put the file's path in the connection's host.")
        return None if path.startswith("md:") else Path(path.removeprefix("file:")).expanduser()

    def open_engine(self, session: Session, writable: bool = False) -> Engine:
        """A new connection, read-only unless asked otherwise. The session closes it."""
        from ..probe.engines.registry import open_connection, open_file

        kind, file = self.connection.conn_type or "", self.file
        if kind == "iceberg":
            from ..sources.lakes.catalog import LakeTables

            return LakeTables(self.catalog, repr(self)).open_engine(session, writable)
        if file is None:
            return open_connection(session, kind, self.get_conn, repr(self), writable=writable)
        with asking_airflow():  # DuckDB's hook may not have read its connection yet
            if writable and kind == "duckdb" and self.database_hook.read_only:
                raise RefusedError(f"{self!r} is marked read_only. Give a connection that may write, as write_conn_id.")
        return open_file(session, file, for_connection_type(kind), writable=writable)

    def get_conn(self) -> Any:
        """A new DB-API connection."""
        from ..probe.engines.registry import connect_by_hook

        with asking_airflow():
            return connect_by_hook(self.connection.conn_type or "", self.database_hook)


@contextmanager
def asking_airflow() -> Iterator[bool]:
    """One thread at a time: a task has one socket to its supervisor, and Airflow 3.1 does not guard it.

    Yields whether Airflow's stored connections can be found only inside this block.
    """
    # A thread that holds it for longer is waiting for a database, and must not hold up a cancel.
    held = _LOCK.acquire(timeout=_LONGEST_LOOKUP_SECONDS)
    try:
        with _server_context() as ours:
            yield ours
    finally:
        if held:
            _LOCK.release()


@contextmanager
def _server_context() -> Iterator[bool]:
    """Outside a task, Airflow looks in its own database only while this is set. The last lookup to end unsets it."""
    in_task = getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None) is not None
    with _CONTEXT_LOCK:
        if ours := bool(_context_users) or not (in_task or _CONTEXT in os.environ):
            _context_users.append(None)
            os.environ[_CONTEXT] = "server"
    try:
        yield ours
    finally:
        if ours:
            with _CONTEXT_LOCK:
                _context_users.pop()
                if not _context_users:
                    os.environ.pop(_CONTEXT, None)
