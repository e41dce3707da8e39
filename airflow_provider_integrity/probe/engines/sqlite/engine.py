"""Reading SQLite: its snapshot, catalog and declared types."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlglot import exp

from ....model.errors import InputError
from ...session import Session
from ...sql import Node, string
from ...types import Column, ColumnType, Kind
from ..base import Engine
from ..dbapi import Connect, Fault
from ..generic.engine import GenericEngine
from ..generic.readings import UNTYPED, Reading
from . import DECLARATION

# A declared type binds no value, so it is only a hint. The first word that it holds counts.
_DECLARED = {
    "BOOL": ColumnType(Kind.BOOLEAN),
    "DATETIME": ColumnType(Kind.TIMESTAMP, precision=6),
    "TIMESTAMP": ColumnType(Kind.TIMESTAMP, precision=6),
    "DATE": ColumnType(Kind.DATE),
    "INT": ColumnType(Kind.INTEGER, precision=19, scale=0),
    **dict.fromkeys(("REAL", "FLOA", "DOUB"), ColumnType(Kind.FLOAT)),
}
_DECIMAL = re.compile(r"(?:DECIMAL|NUMERIC)(?:\s*\(\s*\d+\s*,\s*(\d\d?)\s*\))?")
_PASSING = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_INTERRUPT", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_NOMEM")
# A foreign key that names no columns refers to the primary key.
_KEYS = """
WITH tables AS (SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL %')
SELECT 'main', owner, id, kind, part, 'main', other, other_part FROM (
  SELECT t.name AS owner, '' AS id, 'primary' AS kind, c.name AS part, NULL AS other, NULL AS other_part, c.pk AS place
  FROM tables AS t, pragma_table_info(t.name) AS c WHERE c.pk
  UNION ALL SELECT t.name, i.name, 'unique', c.name, NULL, NULL, c.seqno
  FROM tables AS t, pragma_index_list(t.name) AS i, pragma_index_info(i.name) AS c
  WHERE i."unique" AND i.origin <> 'pk' AND NOT i.partial
  UNION ALL SELECT t.name, f.id, 'foreign', f."from", other.name,
    COALESCE(f."to", (SELECT name FROM pragma_table_info(other.name) WHERE pk = f.seq + 1), ''), f.seq
  FROM tables AS t, pragma_foreign_key_list(t.name) AS f, tables AS other WHERE other.name = f."table" COLLATE NOCASE
) ORDER BY owner, kind, id, place"""


class SqliteEngine(GenericEngine):
    declaration = DECLARATION
    name = "sqlite"
    dialect = "sqlite"
    holds_one_snapshot = True
    version_query = "SELECT sqlite_version()"
    keys_query = _KEYS
    reuses_connections = False  # one would go on reading a file that has since been replaced

    @classmethod
    def open_file(cls, session: Session, path: Path, *, writable: bool = False, label: str | None = None) -> Engine:
        if not path.is_file():
            raise InputError(f"There is no database file at {path}.")
        uri = f"{path.resolve().as_uri()}?mode={'rw' if writable else 'ro'}"

        def connect() -> sqlite3.Connection:
            wait = session.settings.lock_wait
            return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None, check_same_thread=False)

        return cls(session, connect, label or str(path), writable=writable)

    @classmethod
    def open(cls, session: Session, connect: Connect, label: str, *, writable: bool = False) -> Engine:
        """Another's connection can write, and is bound to one thread, so open its file anew."""
        try:
            with closing(connect()) as connection:
                file = connection.execute("PRAGMA database_list").fetchone()[2]
        except sqlite3.Error as error:
            raise InputError(f"Cannot open {label}: {error}.") from None
        if not file:
            raise InputError(f"{label} is an in-memory SQLite database, which has no tables. Give it a file.")
        return cls.open_file(session, Path(file), writable=writable, label=label)

    def prepare(self) -> None:
        super().prepare()
        self.connection.text_factory = _text_or_bytes
        if not self.writable:
            self.execute("BEGIN")
        self.execute("SELECT COUNT(*) FROM sqlite_master")  # takes the snapshot, and finds a file that is no database

    def recover(self) -> None:
        """A failed SELECT leaves the transaction as it was."""

    def readings(self, statement: str, description: list[Any]) -> list[Reading]:
        """Its driver describes nothing, and changes nothing."""
        return [Reading(UNTYPED)] * len(description)

    def describe(self, source: Node) -> list[Column]:
        columns = super().describe(source)
        if not isinstance(source, exp.Table):
            return columns
        rows = self.fetch_all(f"SELECT name, type FROM pragma_table_xinfo({self.render(string(source.name))})")
        declared = {row[0]: row[1] for row in rows}
        return [Column(column.name, _hinted(declared.get(column.name, "").upper())) for column in columns]

    def tables(self) -> list[tuple[str, ...]]:
        return self.fetch_all(
            "SELECT 'main', name FROM sqlite_master WHERE type IN ('table', 'view')"
            " AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )

    def cancel(self) -> None:
        self.connection.interrupt()

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        passing = getattr(error, "sqlite_errorname", "").startswith(_PASSING)
        about_data = "JSON" in str(error)
        return (Fault.PASSING if passing else Fault.OTHER if about_data else Fault.STATEMENT), str(error)


def _hinted(declared: str) -> ColumnType:
    if decimal := _DECIMAL.match(declared):
        return ColumnType(Kind.DECIMAL, declared, 38, int(decimal[1] or 0))
    return next((of for word, of in _DECLARED.items() if word in declared), UNTYPED)


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored
