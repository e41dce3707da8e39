"""Reading through a plain SELECT, and typing each column by its values."""

import pickle
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from sqlglot import exp

from ....model.errors import EngineError, InputError, TransientError
from ...relation import Relation
from ...session import Session
from ...sql import Node, column, numbered
from ...types import Column, ColumnType, Kind, NoPortableFormError
from ...user_sql import table_name
from ..dbapi import Batch, Connect, DbApiEngine, Fault
from . import DECLARATION
from .python_values import ColumnReader, refusal
from .readings import UNTYPED, Reading, described_reading, doubted_kinds

if TYPE_CHECKING:
    from ..arrow_rows import ArrowRows

# sqlglot's dialect for an Airflow connection type. Any other is spoken to in standard SQL.
_DIALECTS = {
    "athena": "athena", "clickhouse": "clickhouse", "drill": "drill", "druid": "druid", "exasol": "exasol",
    "hiveserver2": "hive", "impala": "hive", "presto": "presto", "teradata": "teradata", "vertica": "postgres",
}  # fmt: skip
# Drivers raise OperationalError for a lost connection, but some also for a misspelt name.
_LOST = re.compile(r"connect|closed|lost|time.?d?.?out|lock|network|communicat|terminat|shut|cancel", re.IGNORECASE)
# By a cursor's method: DuckDB's, ADBC's and Databricks'. oracledb's data frames give a bare NUMBER as a float.
_ARROW_METHODS = ("to_arrow_reader", "fetch_record_batch", "fetchmany_arrow")


class GenericEngine(DbApiEngine):
    """It runs nothing but a plain SELECT. A column has the type of its values, unless `readings` knows better."""

    declaration = DECLARATION
    name = "generic"
    dialect = ""
    path = "streamed"

    def prepare(self) -> None:
        """No statement sets up a session everywhere. Nothing is ever committed."""
        self._cursor: Any = None
        self._readings: dict[ColumnType, Reading] = {}
        self._doubts: set[tuple[str, Kind]] = set()
        self._arrow_method: str | None = None

    def end_transaction(self) -> None:
        self.connection.rollback()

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
        return self.columns_of(f"SELECT * FROM {source} WHERE 1 = 0")

    def columns_of(self, statement: str) -> list[Column]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(statement))
            description = list(cursor.description)
            self._arrow_method = next((method for method in _ARROW_METHODS if hasattr(cursor, method)), None)
        readings = self.readings(statement, description)
        self._readings |= {reading.type: reading for reading in readings}
        return [Column(entry[0], reading.type) for entry, reading in zip(description, readings, strict=True)]

    def readings(self, statement: str, description: list[Any]) -> list[Reading]:
        """For each of a statement's columns. Two that differ must have different types, if only in name."""
        self._doubts |= {(entry[0], kind) for entry in description for kind in doubted_kinds(entry)}
        return list(map(described_reading, description))

    def tables(self) -> list[tuple[str, ...]]:
        try:
            return self.execute("SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2")
        except Exception:  # not every database has this view
            return []

    def execute(self, statement: str) -> Batch:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(statement))
            return [tuple(_cells(row)) for row in cursor.fetchall()] if cursor.description else []

    def in_batches(self, fetch_rows: Any) -> Iterator[Batch]:
        # A hook may be set to give rows as dictionaries.
        return super().in_batches(lambda size: [_cells(row) for row in fetch_rows(size)])

    def export(self, relation: Relation) -> tuple[list[Column], Iterator[Batch]]:
        """The rows wait in a private file until the last has been seen, since any of them may change a type."""
        readers = [ColumnReader(one, relation.label, self._reading(one)) for one in relation.columns]
        spool = self.session.workspace.folder / f"{uuid4().hex}.rows"
        try:
            with spool.open("wb") as file:
                for batch in self.batches(self._selected(relation)):
                    by_column = zip(readers, zip(*batch, strict=True), strict=True)
                    pickle.dump([reader.read(cells) for reader, cells in by_column], file)
        except OSError as error:
            raise TransientError(f"Cannot keep the rows of {relation.label}: {error}. Free temp_directory.") from None
        columns = [reader.column for reader in readers]
        if doubted := [repr(one.name) for one in columns if (one.name, one.type.kind) in self._doubts]:
            self.session.warn(
                f"The driver does not tell how many digits are in {', '.join(doubted)} of {relation.label}."
                " If it rounds a decimal, cuts a time or drops an offset, that difference is not seen."
                " To be sure, cast to text in a query."
            )
        return columns, _replayed(spool, readers)

    def export_arrow(self, relation: Relation) -> "ArrowRows | None":
        method = self._arrow_method
        if method is None or not all(self._reading(one).in_arrow for one in relation.columns):
            return None
        from .driver_arrow import arrow_parts, untyped_rows

        def batches(statement: str) -> Iterator[Any]:
            with self.running(statement), self.cursor() as cursor:
                yield from arrow_parts(self, cursor, method, self.tagged(statement))

        readings = list(map(self._reading, relation.columns))
        return untyped_rows(relation, readings, batches(self.render(self._selected(relation))))

    def _reading(self, described: Column) -> Reading:
        return self._readings.get(described.type, Reading(UNTYPED))

    def _selected(self, relation: Relation) -> Node:
        cells = []
        for described in relation.columns:
            reading, cell = self._reading(described), column(described.name)
            if reading.refusal:
                raise refusal(described.name, relation.label, reading.refusal)
            cells.append(reading.select(cell) if callable(reading.select) else self.native(reading.select, v=cell))
        # By place where no cell needs SQL: a query's columns may have no names, or the same one twice.
        is_plain = all(self._reading(described).select == "{v}" for described in relation.columns)
        return relation.select([exp.Star()] if is_plain else numbered(cells))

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

    def text(self, value: Node, of: ColumnType) -> Node:
        raise NoPortableFormError

    exact_text = shift = digest = _computes_nothing


def speaking(engine_name: str, engine_dialect: str) -> type[GenericEngine]:
    class Typed(GenericEngine):
        name = engine_name
        dialect = engine_dialect

    return Typed


def open_generic(session: Session, conn_type: str, connect: Connect, label: str, *, writable: bool) -> GenericEngine:
    return speaking(conn_type, _DIALECTS.get(conn_type, ""))(session, connect, label, writable=writable)


def _cells(row: Any) -> Any:
    return list(row.values()) if isinstance(row, Mapping) else row


def _replayed(spool: Path, readers: list[ColumnReader]) -> Iterator[Batch]:
    with spool.open("rb") as file:
        while file.peek(1):
            by_column = zip(readers, pickle.load(file), strict=True)
            yield list(zip(*(reader.texts(cells) for reader, cells in by_column), strict=True))
    spool.unlink()
