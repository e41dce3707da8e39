"""A check's own DuckDB: it reads files, attaches databases and holds scratch tables, spilling to a private folder."""

import itertools
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from ...model.errors import InputError, TransientError
from ..engines.base import Engine
from ..engines.duckdb.engine import DuckDBEngine
from ..relation import Relation
from ..sql import Node, name, sql, string, verbatim

if TYPE_CHECKING:
    from ..session import Session

_RESERVED_CATALOGS = {"memory", "system", "temp", "main"}


class AttachedEngine(DuckDBEngine):
    """On a user's `.duckdb` file, whose views and queries may read Parquet."""

    def relation(self, source: Node, label: str) -> Relation:
        rows = super().relation(source, label)
        if self._reads_parquet(rows):
            # The bounds of floats leave NaN out, and the user's SQL is beyond our reach. With only the first setting,
            # every MAX would be NaN. The second slows other queries, so it waits until it is needed.
            self.fetch_all(
                "SET GLOBAL parquet_can_have_nan = true; SET GLOBAL disabled_optimizers = 'statistics_propagation'"
            )
        return rows

    def _reads_parquet(self, rows: Relation) -> bool:
        self.fetch_all("SET explain_output = 'all'")  # the final plan may have lost the scan
        try:
            plans = self.fetch_all(f"EXPLAIN (FORMAT json) {self.render(rows.select([sql('*')]))}")
        finally:
            self.fetch_all("RESET explain_output")
        return any(scan in plan for _, plan in plans for scan in ('"READ_PARQUET"', '"PARQUET_SCAN"'))


class Workspace:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._serial = itertools.count(1)
        self._attached: dict[Path, tuple[duckdb.DuckDBPyConnection, str]] = {}
        self._instances: list[duckdb.DuckDBPyConnection] = []
        self.lock = threading.Lock()
        self.functions: set[str] = set()
        """The Python functions registered so far."""
        settings = session.settings
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="integrity-", dir=settings.temp_directory))
            """Private scratch space, removed when the check ends."""
        except OSError as error:
            raise InputError(f"Cannot use the temp_directory {error.filename}: {error.strerror}.") from None
        try:
            self.connection = self._start_instance()
        except duckdb.Error as error:
            self.close()
            raise InputError(f"The memory_limit or threads setting is not valid: {error}") from None
        self.engine = self.new_engine("the workspace")

    def _start_instance(self) -> duckdb.DuckDBPyConnection:
        settings = self._session.settings
        limits = {"memory_limit": settings.memory_limit, "threads": settings.threads}
        instance = duckdb.connect(
            config={
                "temp_directory": str(self.folder / f"spill_{len(self._instances)}"),
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
                **{setting: value for setting, value in limits.items() if value is not None},
            }
        )
        self._instances.append(instance)
        instance.execute(
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';"
            " SET GLOBAL preserve_insertion_order = false; SET GLOBAL max_expression_depth = 10000"
        )
        if (checks := self._session.at_a_time) > 1:
            ((whole,),) = instance.execute("SELECT parse_formatted_bytes(current_setting('memory_limit'))").fetchall()
            instance.execute(f"SET GLOBAL memory_limit = '{whole // checks:d}B'")
        return instance

    def new_engine(self, label: str) -> DuckDBEngine:
        """A cursor of its own, so that it can run beside the others."""
        return self._engine_on(self.connection, label, DuckDBEngine)

    def _engine_on(self, instance: duckdb.DuckDBPyConnection, label: str, kind: type[DuckDBEngine]) -> DuckDBEngine:
        engine = kind(self._session, instance.cursor(), label)
        engine.connection.execute("SET enable_progress_bar = false")
        if instance is not self.connection:
            engine.path = "pushdown"
        return engine

    def new_table(self) -> exp.Table:
        """An unused name for a scratch table."""
        return exp.Table(this=name(f"scratch_{next(self._serial)}"), db=name("main"), catalog=name("memory"))

    def store(self, query: Node, label: str, engine: Engine | None = None) -> Relation:
        """Keep a query's rows in a scratch table."""
        engine, table = engine or self.engine, self.new_table()
        engine.rows(engine.native("CREATE TABLE {table} AS {query}", table=table, query=[query]))
        return engine.relation(table, label)

    def drop(self, *scratch: Relation) -> None:
        for rows in scratch:
            self.engine.rows(self.engine.native("DROP TABLE {table}", table=rows.source))

    def attach(self, path: Path, *, writable: bool = False) -> DuckDBEngine:
        """An engine on a `.duckdb` file, where unqualified names mean that file's tables."""
        if not path.is_file():
            raise InputError(f"There is no database file at {path}.")
        real = path.resolve()
        if real not in self._attached:
            stem = real.name.lstrip(".").split(".")[0]
            catalog = f"{stem}_db" if stem.casefold() in _RESERVED_CATALOGS else stem
            # A view may name its database by the file's stem, so two files with one stem cannot share an instance.
            taken = any(catalog.casefold() == other.casefold() for _, other in self._attached.values())
            instance = self._start_instance() if taken else self.connection
            self._attach(instance, real, catalog, writable)
            self._attached[real] = instance, catalog
        instance, catalog = self._attached[real]
        engine = self._engine_on(instance, str(path), AttachedEngine)
        engine.location = real
        engine.connection.execute(engine.render(engine.native("USE {catalog}.main", catalog=name(catalog))))
        return engine

    def _attach(self, instance: duckdb.DuckDBPyConnection, path: Path, catalog: str, writable: bool) -> None:
        template = "ATTACH {path} AS {catalog} (TYPE duckdb, {mode})"
        mode = verbatim("READ_WRITE" if writable else "READ_ONLY")
        statement = self.engine.render(
            self.engine.native(template, path=string(str(path)), catalog=name(catalog), mode=mode)
        )
        wait = self._session.settings.lock_wait
        give_up = time.monotonic() + wait
        while True:
            try:
                instance.execute(statement)
                return
            except duckdb.Error as error:
                if "lock" not in str(error).replace(str(path), "").lower().split():
                    raise InputError(f"Cannot open {path} as a DuckDB database: {error}") from None
                if time.monotonic() >= give_up:
                    raise TransientError(
                        f"{path} is locked by another process. Let that finish, or raise lock_wait ({wait:g} s)."
                    ) from None
                self._session.pause(0.2)

    def close(self) -> None:
        try:
            for instance in self._instances:
                # Still busy after a second Ctrl-C or a job that would not stop. It closes when that job lets go of it.
                with suppress(duckdb.ResourceInUseException):
                    instance.close()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
