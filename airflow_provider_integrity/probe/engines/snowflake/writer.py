"""Snowflake. DDL commits, and rows have no ids. It has been tried on an emulator only."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ...capacity import Capacity
from ...relation import Relation
from ...sql import Node, string, verbatim
from ...types import INSTANTS, NESTED, Column, ColumnType, Kind
from ...writing.edits import Table, Texts
from ...writing.writer import Writer, names_where
from ..base import Engine

_THE_TABLE = "table_catalog = CURRENT_DATABASE() AND table_schema = {schema} AND table_name = {table}"
_TABLE = f"SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE {_THE_TABLE}"
_COLUMNS = (
    "SELECT column_name, is_nullable = 'NO', column_default IS NOT NULL OR is_identity = 'YES'"
    f" FROM information_schema.columns WHERE {_THE_TABLE}"
)
_SEMI_STRUCTURED = ("VARIANT", "OBJECT", "ARRAY")
_NOT_FINITE = {"Infinity": "inf", "-Infinity": "-inf"}
_HELD = {
    **dict.fromkeys(INSTANTS, re.compile(r"\d{4}-[\d :.-]*")),
    Kind.TIME: re.compile(r"([01]\d|2[0-3]):.*"),
    Kind.DECIMAL: re.compile(r"[\d.-]*"),
}


class SnowflakeWriter(Writer):
    dialect = "snowflake"
    ranks_need_order = True
    exact_text = "COLLATE(CAST({value} AS VARCHAR), '')"
    binary = "TO_BINARY({hex}, 'HEX')"
    insert_characters = 900_000  # Snowflake advises against statements over 1 MB
    prints_floats = False
    untested = True
    ddl_commits = True
    # There is no LOCK TABLE. A DELETE takes the lock that UPDATE, DELETE and MERGE wait for.
    lock = "DELETE FROM {table} WHERE FALSE"
    temporary_schema = ()  # the session's: a temporary table needs no right there

    def literal(self, text: str | None, of: ColumnType) -> str:
        if text is not None and of.kind is Kind.FLOAT:  # bare ones in a list would share one NUMBER type
            return self.quoted(_NOT_FINITE.get(text) or self.short_float(text))
        return super().literal(text, of)

    def inserts(self, table: Node, columns: Sequence[Column], lines: Sequence[Texts]) -> list[str]:
        """PARSE_JSON is not allowed in a list of values."""
        plain = super().inserts(table, columns, lines)
        if not any(_is_json(one.type) for one in columns):
            return plain
        cells = ", ".join(_parsed(f"column{place:d}", one.type) for place, one in enumerate(columns, 1))
        head = self.native("INSERT INTO {table} ({columns})", table=table, columns=[*map(self.column, columns)])
        return [f"{head}\nSELECT {cells} FROM{statement.removeprefix(head)}" for statement in plain]

    def holds(self, text: str, of: ColumnType, capacity: Capacity) -> bool:
        if of.kind in _HELD:
            return bool(_HELD[of.kind].fullmatch(text))
        return of.kind is not Kind.INTERVAL and of.native != "MAP"

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        """A VARIANT keeps a number of many digits as a float."""
        if not _is_json(of := described.type):
            return None
        rows = verbatim(", ".join(f"({place:d}, {self.quoted(text)})" for place, text in enumerate(texts)))
        text = table.engine.transport(verbatim(_parsed("column2", of)), of)
        found = self.ask(table.engine, "SELECT {text} FROM VALUES {rows} ORDER BY column1", text=text, rows=rows)
        return [text for (text,) in found]

    def exact(self, value: Node, of: ColumnType) -> Node:
        """As text, 1 is "1" and JSON's null is NULL."""
        return verbatim(self.native("TO_JSON({value})", value=value)) if _is_json(of) else super().exact(value, of)

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        if of.kind in NESTED or of.kind is Kind.JSON:
            return verbatim(self.native("MD5(TO_JSON({value}))", value=value))
        # The text of a timestamp or a float is cut short, so those are compared as they are.
        return super().as_stored(value, of) if of.kind is Kind.TEXT else value

    def identify(self, engine: Engine) -> str:
        account = getattr(engine.connection, "account", "")  # the emulator has none
        return f"{str(account).lower()}/{self.ask(engine, 'SELECT CURRENT_DATABASE()')[0][0]}"

    def inspect(self, engine: Engine, table: Table) -> Table:
        schema = string(table.parts[-2]) if table.parts[1:] else verbatim("CURRENT_SCHEMA()")
        found = self.ask(engine, _TABLE, schema=schema, table=string(table.parts[-1]))
        elsewhere = table.parts[2:] and table.parts[0] != self.ask(engine, "SELECT CURRENT_DATABASE()")[0][0]
        if not (elsewhere or found) and self.ask(engine, self.find_view, schema=schema, table=string(table.parts[-1])):
            return replace(table, obstacle="is a view")  # the emulator does not list it as a table
        if elsewhere or not found:
            return replace(table, obstacle="is not in the connection's database")
        columns = self.ask(engine, _COLUMNS, schema=schema, table=string(table.parts[-1]))
        obstacle = None if found[0][2] == "BASE TABLE" else "is a view"
        required, defaulted = names_where(columns, 1), names_where(columns, 2)
        return replace(table, full_name=found[0][:2], obstacle=obstacle, required=required, defaulted=defaulted)


def _is_json(of: ColumnType) -> bool:
    return of.kind in NESTED or of.kind is Kind.JSON or of.native in _SEMI_STRUCTURED


def _parsed(cell: str, of: ColumnType) -> str:
    if of.native in ("OBJECT", "ARRAY"):
        return f"CAST(PARSE_JSON({cell}) AS {of.native})"
    return f"PARSE_JSON({cell})" if _is_json(of) else cell
