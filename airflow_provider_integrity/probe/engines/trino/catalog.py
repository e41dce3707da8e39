"""Trino's catalog. It has no keys, and only some connectors have NOT NULL."""

from dataclasses import replace

from ...capacity import Capacity
from ...catalog import DeclaredColumn, ListedTable, Parts, StandardCatalog
from ...sql import name
from ...types import ColumnType

_COLUMNS = """
SELECT column_name, data_type, is_nullable FROM {catalog}.information_schema.columns
WHERE table_schema = {schema} AND table_name = {table}"""
_MATERIALIZED = (
    "SELECT name FROM system.metadata.materialized_views WHERE catalog_name = {catalog} AND schema_name = {schema}"
)


class TrinoCatalog(StandardCatalog):
    def tables(self, schema: Parts) -> list[ListedTable]:
        views = self.ask(_MATERIALIZED, catalog=schema[0], schema=schema[1])  # `information_schema` calls them tables
        return [replace(one, is_view=one.is_view or one.parts[-1:] in views) for one in super().tables(schema)]

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask(_COLUMNS, catalog=name(table[0]), schema=table[1], table=table[2])
        return [DeclaredColumn(column, declared, nullable == "NO" or None) for column, declared, nullable in rows]

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        """Many connectors have only a bare varchar."""
        return replace(super().capacity(of, declared), length_is_chosen=False)
