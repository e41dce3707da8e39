"""The run's own DuckDB: it reads files, attaches databases and holds scratch tables, spilling to a private folder."""

import itertools
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from ..model.errors import InputError, TransientError
from .engines.duckdb import DuckDBEngine
from .relation import Relation
from .sql import Node, name, string, verbatim

if TYPE_CHECKING:
    from .session import Session

_RESERVED_CATALOGS = {"memory", "system", "temp", "main"}


class Workspace:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._serial = itertools.count(1)
        self._attached: dict[Path, tuple[str, list[DuckDBEngine]]] = {}
        self.lock = threading.Lock()
        self.functions: set[str] = set()
        """The Python functions registered so far."""
        settings = session.settings
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="integrity-", dir=settings.temp_directory))
            """Private scratch space, removed when the run ends."""
        except OSError as error:
            raise InputError(f"Cannot use the temp_directory {error.filename}: {error.strerror}.") from None
        limits = {"memory_limit": settings.memory_limit, "threads": settings.threads}
        try:
            self.connection = duckdb.connect(
                config={
                    "temp_directory": str(self.folder / "spill"),
                    "autoinstall_known_extensions": False,
                    "python_enable_replacements": False,
                    **{setting: value for setting, value in limits.items() if value is not None},
                }
            )
        except duckdb.Error as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise InputError(f"The memory_limit or threads setting is not valid: {error}") from None
        self.connection.execute(
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';"
            " SET GLOBAL preserve_insertion_order = false; SET GLOBAL max_expression_depth = 10000"
        )
        self.engine = self.new_engine("the workspace")

    def new_engine(self, label: str) -> DuckDBEngine:
        """A cursor of its own, so that it can run beside the others."""
        cursor = self.connection.cursor()
        cursor.execute("SET enable_progress_bar = false")
        return DuckDBEngine(self._session, cursor, label)

    def new_table(self) -> exp.Table:
        """An unused name for a scratch table."""
        return exp.Table(this=name(f"scratch_{next(self._serial)}"), db=name("main"), catalog=name("memory"))

    def store(self, query: Node, label: str, engine: DuckDBEngine | None = None) -> Relation:
        """Keep a query's rows in a scratch table."""
        engine, table = engine or self.engine, self.new_table()
        engine.rows(engine.native("CREATE TABLE {table} AS {query}", table=table, query=[query]))
        return engine.relation(table, label)

    def drop(self, scratch: Relation) -> None:
        self.engine.rows(self.engine.native("DROP TABLE {table}", table=scratch.source))

    def attach(self, path: Path, *, writable: bool = False) -> DuckDBEngine:
        """An engine on a `.duckdb` file, where unqualified names mean that file's tables."""
        if not path.is_file():
            raise InputError(f"There is no database file at {path}.")
        engine, real = self.new_engine(str(path)), path.resolve()
        if real not in self._attached:
            self._attached[real] = (self._attach(real, self._catalog_for(real), writable), [])
        catalog, engines = self._attached[real]
        engines.append(engine)
        self._use(engine, catalog)
        return engine

    def _catalog_for(self, path: Path) -> str:
        # SQL may name a database by its file's stem. If two files share one, neither gets it, or a view in one
        # could read the other's tables and the two would match.
        stem = path.name.split(".")[0]
        twins = [other for other in self._attached if other.name.split(".")[0].casefold() == stem.casefold()]
        for twin in twins:
            catalog, engines = self._attached[twin]
            if catalog.casefold() == stem.casefold():
                for engine in engines:
                    self._use(engine, "memory")
                self.engine.rows(self.engine.native("DETACH {catalog}", catalog=name(catalog)))
                self._attached[twin] = (self._attach(twin, f"database_{next(self._serial)}", False), engines)
                for engine in engines:
                    self._use(engine, self._attached[twin][0])
        free = stem and not twins and stem.casefold() not in _RESERVED_CATALOGS
        return stem if free else f"database_{next(self._serial)}"

    def _attach(self, path: Path, catalog: str, writable: bool) -> str:
        template = "ATTACH {path} AS {catalog} (TYPE duckdb, {mode})"
        mode = verbatim("READ_WRITE" if writable else "READ_ONLY")
        statement = self.engine.render(
            self.engine.native(template, path=string(str(path)), catalog=name(catalog), mode=mode)
        )
        wait = self._session.settings.lock_wait
        give_up = time.monotonic() + wait
        while True:
            try:
                self.connection.execute(statement)
            except duckdb.Error as error:
                if "lock" not in str(error).replace(str(path), "").lower().split():
                    raise InputError(f"Cannot open {path} as a DuckDB database: {error}") from None
                if time.monotonic() >= give_up:
                    raise TransientError(
                        f"{path} is locked by another process. Let that finish, or raise lock_wait ({wait:g} s)."
                    ) from None
                self._session.pause(0.2)
            else:
                return catalog

    def _use(self, engine: DuckDBEngine, catalog: str) -> None:
        engine.connection.execute(engine.render(engine.native("USE {catalog}.main", catalog=name(catalog))))

    def close(self) -> None:
        try:
            self.connection.close()
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
