"""The catalog of a server that only speaks PostgreSQL's protocol. It is asked only what Redshift understands too."""

from sqlglot import exp

from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey, own_keys

_CLASSES = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_SCHEMAS = "SELECT current_database(), nspname FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'"
# Redshift keeps a materialized view's rows in a table of its own.
_TABLES = f"""
SELECT relname, relkind IN ('v', 'm') FROM {_CLASSES}
WHERE nspname = {{schema}} AND relkind IN ('r', 'p', 'f', 'v', 'm') AND relname !~ '^mv_tbl__'"""
_STORED = f"""
SELECT current_database(), nspname, relname FROM {_CLASSES} WHERE relname = {{table}} AND relkind IN ('r', 'p')
  AND (nspname = {{schema}} OR {{schema}} = '' AND pg_table_is_visible(c.oid))
  AND {{catalog}} IN ('', current_database())"""
_COLUMNS = f"""
SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM {_CLASSES} JOIN pg_attribute ON attrelid = c.oid
WHERE nspname = {{schema}} AND relname = {{table}} AND attnum > 0 AND NOT attisdropped"""
_KEYS = f"""
SELECT conname, CASE WHEN contype = 'p' THEN 'primary' ELSE 'unique' END, attname FROM {_CLASSES}
JOIN pg_constraint ON conrelid = c.oid JOIN pg_attribute ON attrelid = c.oid AND attnum = ANY(conkey)
WHERE nspname = {{schema}} AND relname = {{table}} AND contype IN ('p', 'u') ORDER BY conname, attnum"""


class PlainCatalog(Catalog):
    def own_schema(self) -> Parts | None:
        own = self.ask("SELECT current_database(), current_schema()")[0]
        return own if all(own) else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(_SCHEMAS)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable((*schema, table), is_view) for table, is_view in self.ask(_TABLES, schema=schema[-1])]

    def stored_table(self, table: exp.Table) -> Parts | None:
        return next(iter(self.ask(_STORED, catalog=table.catalog, schema=table.db, table=table.name)), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        return [DeclaredColumn(*row) for row in self.ask(_COLUMNS, schema=table[1], table=table[2])]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        return own_keys(table, self.ask(_KEYS, schema=table[1], table=table[2]))
