"""Snowflake. DDL commits, and rows have no ids. It has been tried on an emulator only."""

from dataclasses import replace

from ...sql import Node, string, verbatim
from ...types import NESTED, ColumnType, Kind
from ...writing.edits import Table
from ...writing.writer import Writer, names_where
from ..base import Engine

_THE_TABLE = "table_catalog = CURRENT_DATABASE() AND table_schema = {schema} AND table_name = {table}"
_TABLE = f"SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE {_THE_TABLE}"
_COLUMNS = f"SELECT column_name, is_nullable = 'NO' FROM information_schema.columns WHERE {_THE_TABLE}"


class SnowflakeWriter(Writer):
    dialect = "snowflake"
    ranks_need_order = True
    exact_text = "COLLATE(CAST({value} AS VARCHAR), '')"
    binary = "TO_BINARY({hex}, 'HEX')"
    insert_characters = 900_000  # Snowflake advises against statements over 1 MB
    untested = True
    ddl_commits = True
    # There is no LOCK TABLE. A DELETE takes the lock that UPDATE, DELETE and MERGE wait for.
    lock = "DELETE FROM {table} WHERE FALSE"
    temporary_schema = ()  # the session's: a temporary table needs no right there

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
        if elsewhere or not found:
            return replace(table, obstacle="is not in the connection's database")
        columns = self.ask(engine, _COLUMNS, schema=schema, table=string(table.parts[-1]))
        obstacle = None if found[0][2] == "BASE TABLE" else "is a view"
        return replace(table, full_name=found[0][:2], obstacle=obstacle, required=names_where(columns, 1))
