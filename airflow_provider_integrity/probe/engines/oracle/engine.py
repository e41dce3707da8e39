"""Reading Oracle: its session, its catalog, and a cursor that rounds no number."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from ...relation import Relation
from ..base import Engine
from ..dbapi import Batch, Fault
from ..generic.engine import GenericEngine
from ..generic.readings import Reading
from . import DECLARATION
from .types import reading_of

_ROWS_PER_TRIP = 1000
_LOBS = ("DB_TYPE_CLOB", "DB_TYPE_NCLOB", "DB_TYPE_BLOB")
_STATEMENT_ERRORS = ("ORA-009", "ORA-01017", "ORA-01031")
_PASSING_ERRORS = (
    "ORA-00054", "ORA-00060", "ORA-01013", "ORA-01033", "ORA-01089", "ORA-01466", "ORA-01555", "ORA-03113", "ORA-03114",
    "ORA-03135", "ORA-08176", "DPY-1001", "DPY-4011", "DPY-4024", "DPY-6005",
)  # fmt: skip


class OracleEngine(GenericEngine):
    declaration = DECLARATION
    name = "oracle"
    dialect = "oracle"

    def prepare(self) -> None:
        super().prepare()
        self.connection.autocommit = False
        self.execute("ALTER SESSION SET TIME_ZONE = '+00:00'")
        if not self.writable:
            self.execute("SET TRANSACTION READ ONLY")

    def recover(self) -> None:
        """A failed SELECT leaves the transaction as it was."""

    def new_cursor(self) -> Any:
        cursor = super().new_cursor()
        cursor.arraysize, cursor.outputtypehandler = _ROWS_PER_TRIP, _exactly
        return cursor

    def table(self, text: str) -> Relation:
        return Engine.table(self, text)

    def tables(self) -> list[tuple[str, ...]]:
        return self.fetch_all(
            "SELECT owner, object_name FROM all_objects WHERE object_type IN ('TABLE', 'VIEW')"
            " AND owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N') ORDER BY 1, 2"
        )

    def readings(self, statement: str, description: list[Any]) -> list[Reading]:
        return list(map(reading_of, description))

    def in_batches(self, fetch_rows: Any) -> Iterator[Batch]:
        """Each LOB is read at once, so that it counts towards the size of its batch."""

        def with_contents(size: int) -> list[list[Any]]:
            return [[cell.read() if hasattr(cell, "read") else cell for cell in row] for row in fetch_rows(size)]

        has_lobs = any(entry[1].name in _LOBS for entry in self._cursor.description)
        return super().in_batches(with_contents if has_lobs else fetch_rows)

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        fault, words = super().diagnose(error)
        if words.startswith(_PASSING_ERRORS):
            return Fault.PASSING, words
        return (Fault.STATEMENT if words.startswith(_STATEMENT_ERRORS) else fault), words


def _exactly(cursor: Any, described: Any) -> Any:
    """By the driver's defaults a NUMBER is a float, an empty LOB may be None, and text that IS JSON is parsed."""
    if described.type_code.name == "DB_TYPE_NUMBER":
        return cursor.var(Decimal, arraysize=cursor.arraysize)
    if described.type_code.name in _LOBS:
        return cursor.var(described.type_code, arraysize=cursor.arraysize)
    if getattr(described, "is_json", False) and described.type_code.name in ("DB_TYPE_VARCHAR", "DB_TYPE_RAW"):
        return cursor.var(described.type_code, size=described.internal_size, arraysize=cursor.arraysize)
    return None
