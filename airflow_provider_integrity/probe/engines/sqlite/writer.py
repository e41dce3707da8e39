"""A sync's script for SQLite, where a column's type is only that of the values that were read from it."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from decimal import Decimal

from ...sql import Node, string, verbatim
from ...types import INSTANTS, NUMBERS, Column, ColumnType, Kind
from ...writing.edits import Edit, Statements, Table
from ...writing.writer import Writer, names_where, work_columns
from ..base import Engine

# A lone INTEGER PRIMARY KEY is the row id, which fills itself.
_COLUMNS = """
SELECT name, hidden > 1, "notnull" OR pk, dflt_value IS NOT NULL OR (pk AND upper(type) = 'INTEGER'), type
FROM pragma_table_xinfo({table})"""
_CHILDREN = """
SELECT COALESCE(f."to", (SELECT name FROM pragma_table_info({table}) WHERE pk = f.seq + 1)), f.on_delete
FROM sqlite_master AS m, pragma_foreign_key_list(m.name) AS f
WHERE m.type = 'table' AND f."table" = {table} COLLATE NOCASE"""
_TRIGGERS = "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = {table} COLLATE NOCASE"
_EVENT = re.compile(r"\b(DELETE|INSERT)\s+ON\b", re.IGNORECASE)
# Its own functions stop at milliseconds, so the fraction is carried past them.
_INSTANT = (
    "CASE WHEN substr({v}, 20, 1) = '.' THEN datetime(substr({v}, 1, 19) || ltrim(substr({v}, 21), '0123456789'))"
    " || rtrim(substr(printf('%.6f', CAST(substr({v}, 20) AS REAL)), 2), '.0') ELSE datetime({v}) END"
)
_EXACT = {
    Kind.TIMESTAMP: _INSTANT,
    Kind.TEXT: "iif(typeof({v}) = 'integer', CAST({v} AS TEXT), {v})",  # which also sheds its collation
    Kind.BINARY: "CAST({v} AS BLOB)",
}
_INFINITIES = {"Infinity": "9e999", "-Infinity": "-9e999"}
_READ_AS_INSTANT = re.compile(r"(?!0000)\d{4}-\d\d-\d\d( [\d:]{8}(\.\d{1,6})?)?")
_KEEPS_TEXT = re.compile(r"(?!.*INT)(.*(CHAR|CLOB|TEXT|BLOB).*|)", re.IGNORECASE | re.DOTALL)
_MAKES_REALS = re.compile(r"(?!.*(INT|CHAR|CLOB|TEXT|BLOB)).*(REAL|FLOA|DOUB).*", re.IGNORECASE | re.DOTALL)
_LOOKS_LIKE_A_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.IGNORECASE)


class SqliteWriter(Writer):
    dialect = "sqlite"
    binary = "X{hex}"
    # OR ABORT, since a table's own ON CONFLICT could delete another row, or skip ours.
    update = "UPDATE OR ABORT {table} AS {t}\nSET {assignments}\nFROM {work} AS {c}\nWHERE {match}"
    insert = "INSERT OR ABORT INTO {table} ({columns})"
    delete = "DELETE FROM {table} AS {t}\nWHERE EXISTS (SELECT 1 FROM {work} AS {c} WHERE {match})\n  AND {guard}"
    set_up_session = ("PRAGMA foreign_keys = ON",)
    begin = "BEGIN IMMEDIATE"
    temporary_schema = ()

    def __init__(self, read_dialect: str) -> None:
        super().__init__(read_dialect)
        self._declared: dict[str, str] = {}

    def identify(self, engine: Engine) -> str:
        return engine.label

    def inspect(self, engine: Engine, table: Table) -> Table:
        own = string(table.parts[-1])
        columns, children = self.ask(engine, _COLUMNS, table=own), self.ask(engine, _CHILDREN, table=own)
        triggers = [text for (text,) in self.ask(engine, _TRIGGERS, table=own)]
        self._declared = {row[0]: row[4] for row in columns}
        hazard = "has a trigger on DELETE or INSERT" if any(map(_EVENT.search, triggers)) else None
        if {action for _, action in children} - {"NO ACTION", "RESTRICT"}:
            hazard = "is the parent of a foreign key with an action on DELETE"
        referred = {str(name).casefold() for name, _ in children}
        return replace(
            table,
            delete_hazard=hazard,
            generated=names_where(columns, 1),
            required=names_where(columns, 2),
            defaulted=names_where(columns, 3),
            referenced=frozenset(name for name in self._declared if name.casefold() in referred),
        )

    def literal(self, text: str | None, of: ColumnType) -> str:
        if text is not None and of.kind in NUMBERS:
            if text in _INFINITIES:
                return _INFINITIES[text]
            if of.kind is Kind.FLOAT and text != "NaN":
                return repr(float(text))
            of = replace(of, kind=Kind.FLOAT)  # a boolean is its number
        return super().literal(text, of)

    def quoted(self, text: str) -> str:
        """Its shell ends a line at a NUL, and drops a return that ends one."""
        parts = re.split(r"([\0\r])", text)
        printed = [f"char({ord(p):d})" if at % 2 else "'" + p.replace("'", "''") + "'" for at, p in enumerate(parts)]
        return " || ".join(printed)

    def writes(self, text: str, described: Column) -> bool:
        """A column's declared type turns a value into another if it can, as INTEGER does '007'."""
        kind, declared = described.type.kind, self._declared.get(described.name, "")
        if kind in INSTANTS:
            return bool(_READ_AS_INSTANT.fullmatch(text))
        if kind not in NUMBERS:
            return (
                kind is Kind.BINARY or bool(_KEEPS_TEXT.fullmatch(declared)) or not _LOOKS_LIKE_A_NUMBER.fullmatch(text)
            )
        with closing(sqlite3.connect(":memory:")) as scratch:
            (stored,) = scratch.execute(f"SELECT {self.literal(text, described.type)}").fetchone()
        if isinstance(stored, str):
            return False
        if kind is Kind.FLOAT:
            return bool(stored == float(text))
        return Decimal(repr(float(stored) if _MAKES_REALS.fullmatch(declared) else stored)) == Decimal(text)

    def exact(self, value: Node, of: ColumnType) -> Node:
        """A time may be stored in any form of ISO 8601."""
        template = _EXACT.get(of.kind, "{v}") + f" || '{self.utc_suffix}'" * of.zoned
        return verbatim(self.native(template, v=value))

    def listed(self, described: Column) -> Node:
        return self.column(described, "c")

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        return self.exact(value, of)

    def same(self, left: Node, right: Node, *, nullable: bool, lines: int = 0) -> Node:
        return verbatim(self.native("{left} IS {right}" if nullable else "{left} = {right}", left=left, right=right))

    def row_id(self, edit: Edit) -> list[str]:
        """A table WITHOUT ROWID has a primary key, and so no copies."""
        taken = {one.name.lower() for one in edit.table.columns}
        return [name for name in ("rowid", "_rowid_", "oid") if name not in taken][:1]

    def statements(self, edit: Edit, label: str) -> Statements:
        """Without an index, each row of the table would be put to every line."""
        plain = super().statements(edit, label)
        columns = [self.column(one) for one in work_columns(edit).where]
        name = self.name(f"integrity_{label}_index")
        index = self.native("CREATE INDEX {name} ON {work} ({columns})", name=name, work=plain.work, columns=columns)
        return replace(plain, prepare=[*plain.prepare, index])
