"""Reading through a plain SELECT, and typing each column by its values."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from sqlglot import exp

from ....model.errors import EngineError, InputError, TransientError
from ...relation import Relation
from ...session import Session
from ...sql import Node, sql
from ...types import Column, ColumnType, Kind, NoPortableFormError
from ...user_sql import table_name
from ..dbapi import Batch, Connect, DbApiEngine, Fault
from . import DECLARATION
from .python_values import ColumnReader

# sqlglot's dialect for an Airflow connection type. Any other is spoken to in standard SQL.
_DIALECTS = {
    "athena": "athena", "clickhouse": "clickhouse", "databricks": "databricks", "drill": "drill", "druid": "druid",
    "exasol": "exasol", "gcpbigquery": "bigquery", "hiveserver2": "hive", "impala": "hive", "mssql": "tsql",
    "oracle": "oracle", "presto": "presto", "redshift": "redshift", "teradata": "teradata", "vertica": "postgres",
}  # fmt: skip
# Drivers raise OperationalError for a lost connection, but some also for a misspelt name.
_LOST = re.compile(r"connect|closed|lost|time.?d?.?out|lock|network|communicat|terminat|shut|cancel", re.IGNORECASE)
UNTYPED = ColumnType(Kind.NULL, "unknown until read")


class GenericEngine(DbApiEngine):
    """It runs nothing but a plain SELECT. A column's type is that of its values, so it is known only after `export`."""

    declaration = DECLARATION
    name = "generic"
    dialect = ""
    path = "streamed"

    def prepare(self) -> None:
        """No statement sets up a session everywhere. Nothing is ever committed."""
        self._cursor: Any = None

    def new_cursor(self) -> Any:
        self._cursor = self.connection.cursor()
        return self._cursor

    def tagged(self, statement: str) -> str:
        return f"{statement} /* {self.tags} */"  # some drivers look at a statement's first word

    def recover(self) -> None:
        if not self.writable:
            self.connection.rollback()

    def table(self, text: str) -> Relation:
        # We do not know how the database folds names, so those that need no quotes get none.
        parts = [exp.to_identifier(part.name, quoted=part.quoted or None) for part in table_name(text, self.dialect)]
        if len(parts) > 3 or not all(part.name for part in parts):
            return super().table(text)
        try:
            return self.relation(exp.Table(**dict(zip(("this", "db", "catalog"), parts[::-1], strict=False))), text)
        except EngineError as error:
            if error.retryable:
                raise
            if not self.tables():
                raise InputError(f"Cannot read the table {text!r}. {error.message}", detail=error.detail) from None
        return super().table(text)

    def columns(self, source: str) -> list[Column]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(f"SELECT * FROM {source} WHERE 1 = 0"))
            return [Column(column[0], UNTYPED) for column in cursor.description]

    def tables(self) -> list[tuple[str, ...]]:
        try:
            return self.execute("SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2")
        except Exception:  # not every database has this view
            return []

    def in_batches(self, fetch_rows: Any) -> Iterator[Batch]:
        # A hook may be set to give rows as dictionaries.
        return super().in_batches(lambda size: [_cells(row) for row in fetch_rows(size)])

    def export(self, relation: Relation) -> tuple[list[Column], Iterator[Batch]]:
        """The rows wait in a private file until the last has been seen, since any of them may change a type."""
        readers = [ColumnReader(described, relation.label) for described in relation.columns]
        spool = self.session.workspace.folder / f"{uuid4().hex}.rows"
        try:
            with spool.open("wb") as file:
                for batch in self.batches(relation.select([sql("*")])):
                    by_column = zip(readers, zip(*batch, strict=True), strict=True)
                    pickle.dump([reader.read(cells) for reader, cells in by_column], file)
        except OSError as error:
            raise TransientError(f"Cannot keep the rows of {relation.label}: {error}. Free temp_directory.") from None
        return [reader.column for reader in readers], _replayed(spool, readers)

    def cancel(self) -> None:
        """DB-API has no cancel, but many drivers have one. Without it, the run stops after the present batch."""
        for holder in (self._cursor, self.connection):
            if hasattr(holder, "cancel"):
                holder.cancel()
                return

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        families, words = {family.__name__ for family in type(error).__mro__}, " ".join(str(error).split())
        if "ProgrammingError" in families:
            return Fault.STATEMENT, words
        lost = families & {"OperationalError", "InterfaceError", "OSError"} and _LOST.search(words + " ".join(families))
        return (Fault.PASSING if lost else Fault.OTHER), words

    def _computes_nothing(self, *_: object, **__: object) -> Node:
        raise NoPortableFormError

    text = exact_text = shift = digest = _computes_nothing


def open_generic(session: Session, conn_type: str, connect: Connect, label: str, *, writable: bool) -> GenericEngine:
    class Typed(GenericEngine):
        name = conn_type
        dialect = _DIALECTS.get(conn_type, "")

    return Typed(session, connect, label, writable=writable)


def _cells(row: Any) -> Any:
    return list(row.values()) if isinstance(row, Mapping) else row


def _replayed(spool: Path, readers: list[ColumnReader]) -> Iterator[Batch]:
    with spool.open("rb") as file:
        while file.peek(1):
            by_column = zip(readers, pickle.load(file), strict=True)
            yield list(zip(*(reader.texts(cells) for reader, cells in by_column), strict=True))
    spool.unlink()
