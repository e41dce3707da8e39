"""The catalog of MySQL and MariaDB, which names a table only to a role with some right on it."""

from uuid import uuid4

from sqlglot import exp

from ....model.errors import EngineError
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts, qualified
from ...declared_keys import DeclaredKey, from_rows

_NO_SUCH_TABLE = 1146
_SCHEMAS = """
SELECT schema_name FROM information_schema.schemata
WHERE schema_name NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') OR schema_name = DATABASE()"""
_TABLES = """
SELECT table_schema, table_name, table_type LIKE '%VIEW' FROM information_schema.tables
WHERE table_schema = {schema} AND table_type NOT IN ('SEQUENCE', 'TEMPORARY')"""


class MySqlCatalog(Catalog):
    def own_schema(self) -> Parts | None:
        own = self.ask("SELECT DATABASE()")[0]
        return own if all(own) else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(_SCHEMAS)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable(row[:2], bool(row[2])) for row in self.ask(_TABLES, schema=schema[0])]

    def may_hide_tables(self, schema: Parts) -> bool:
        """Only a role that may read the whole schema is told that a table is not there. Any other is denied it."""
        try:
            self.ask("SELECT 1 FROM {absent}", absent=qualified((*schema, uuid4().hex)))
        except EngineError as error:
            if error.retryable:
                raise
            return error.__context__ is None or _NO_SUCH_TABLE not in error.__context__.args[:1]
        return True

    def stored_table(self, table: exp.Table) -> Parts | None:
        schema = table.db or exp.Anonymous(this="DATABASE")
        rows = self.ask(_TABLES + " AND table_name = {table}", schema=schema, table=table.name)
        return next((row[:2] for row in rows if not row[2]), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask("SHOW FULL COLUMNS FROM {table}", table=qualified(table))
        return [
            DeclaredColumn(column, _text(declared), nullable == "NO", (collation or "").partition("_")[0])
            for column, declared, collation, nullable, *_ in rows
        ]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        # `keys_query` leaves out the part of a key that is an expression, and so makes the rest look unique.
        rows = self.ask("SHOW INDEX FROM {table}", table=qualified(table))
        return from_rows(
            (*table, index, "primary" if index == "PRIMARY" else "unique", column, None, None, None)
            for _, repeats, index, _, column, *_ in rows
            if not int(repeats)
        )


def _text(cell: str | bytes) -> str:
    return cell if isinstance(cell, str) else cell.decode()  # MySQL 8 sends a type as a blob
