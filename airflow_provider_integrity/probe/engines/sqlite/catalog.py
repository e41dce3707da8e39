"""SQLite's catalog. It has one schema, and its declared types bind no value."""

from sqlglot import exp

from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts

_TABLES = "SELECT name, type = 'view' FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"


class SqliteCatalog(Catalog):
    def schemas(self, catalog: str | None) -> list[Parts]:
        return [("main",)]

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable(("main", table), bool(is_view)) for table, is_view in self.ask(_TABLES)]

    def stored_table(self, table: exp.Table) -> Parts | None:
        rows = self.ask(_TABLES + " AND name = {table} COLLATE NOCASE", table=table.name)
        return next((("main", stored) for stored, is_view in rows if not is_view), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask('SELECT name, "notnull" OR pk FROM pragma_table_xinfo({table})', table=table[-1])
        return [DeclaredColumn(column, "", bool(required)) for column, required in rows]
