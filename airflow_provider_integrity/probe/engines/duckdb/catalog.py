"""The catalog of an attached `.duckdb` file."""

from dataclasses import replace

from sqlglot import exp

from ...capacity import Capacity
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey
from ...types import ColumnType
from ..base import table_node

_TABLES = """
SELECT table_name, table_type = 'VIEW' FROM information_schema.tables
WHERE table_catalog = {catalog} AND table_schema = {schema}"""
# Names ignore case here, and the first of two may be a schema or the database. `memory` holds our scratch tables.
_STORED = """
SELECT database_name, schema_name, table_name FROM duckdb_tables()
WHERE database_name = current_database() AND database_name <> 'memory' AND lower(table_name) = lower({table})
  AND (lower(schema_name) = lower({schema}) OR schema_name = 'main' AND lower({schema}) IN ('', lower(database_name)))
ORDER BY table_name <> {table}"""
_UNIQUE_INDEXES = """
SELECT TRY_CAST(expressions AS VARCHAR[]) FROM duckdb_indexes()
WHERE is_unique AND database_name = {catalog} AND schema_name = {schema} AND table_name = {table}"""


class DuckDBCatalog(Catalog):
    def own_schema(self) -> Parts | None:
        return self.ask("SELECT current_database(), current_schema()")[0]

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(
            "SELECT database_name, schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        )

    def tables(self, schema: Parts) -> list[ListedTable]:
        rows = self.ask(_TABLES, catalog=schema[0], schema=schema[1])
        return [ListedTable((*schema, table), is_view) for table, is_view in rows]

    def stored_table(self, table: exp.Table) -> Parts | None:
        return next(iter(self.ask(_STORED, schema=table.db, table=table.name)), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask("DESCRIBE {table}", table=table_node(table))
        return [DeclaredColumn(column, declared, nullable == "NO") for column, declared, nullable, *_ in rows]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        """A unique index is no constraint here, and lists its parts as SQL."""
        keys = super().keys(table) or []
        if indexes := self.ask(_UNIQUE_INDEXES, catalog=table[0], schema=table[1], table=table[2]):
            names = {
                spelled.casefold(): column.name
                for column in self.columns(table)
                for spelled in (column.name, self.engine.render(exp.to_identifier(column.name, quoted=True)))
            }
            columns = [[names.get(part.casefold(), "") for part in parts] for (parts,) in indexes if parts]
            keys += [DeclaredKey("unique", table, tuple(parts)) for parts in columns if all(parts)]
        return keys

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        """It takes VARCHAR(n), and forgets the length."""
        return replace(super().capacity(of, declared), length_is_chosen=False)
