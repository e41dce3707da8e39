"""Oracle's catalog, which names a table only to a role with some right on it."""

from dataclasses import replace

from sqlglot import exp

from ...capacity import Capacity, standard_capacity
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey, own_keys
from ...types import ColumnType, Kind

_OWN = "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"
_SCHEMAS = f"SELECT username FROM all_users WHERE oracle_maintained = 'N' OR username = {_OWN}"
# A materialized view is among the tables too. The rest that is left out is the server's own storage.
_TABLES = """
SELECT table_name, (SELECT COUNT(*) FROM all_mviews m WHERE m.owner = t.owner AND m.mview_name = t.table_name)
FROM all_tables t WHERE owner = {schema} AND temporary = 'N' AND nested = 'NO' AND secondary = 'N' AND dropped = 'NO'
  AND iot_name IS NULL"""
_VIEWS = " UNION ALL SELECT view_name, 1 FROM all_views WHERE owner = {schema}"
_READS_ALL = """
SELECT 1 FROM dual WHERE USER = {schema}
  OR EXISTS (SELECT 1 FROM session_privs WHERE privilege IN ('SELECT ANY TABLE', 'READ ANY TABLE'))"""
_COLUMNS = """
SELECT column_name, data_type, char_used, char_length, data_length, nullable FROM all_tab_columns
WHERE owner = {schema} AND table_name = {table}"""
_KEYS = """
SELECT k.constraint_name, CASE k.constraint_type WHEN 'P' THEN 'primary' ELSE 'unique' END, c.column_name, c.position
FROM all_constraints k JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
WHERE k.owner = {schema} AND k.table_name = {table} AND k.constraint_type IN ('P', 'U') AND k.status = 'ENABLED'
UNION ALL SELECT i.owner || '.' || i.index_name, 'unique', c.column_name, c.column_position
FROM all_indexes i JOIN all_ind_columns c ON c.index_owner = i.owner AND c.index_name = i.index_name
WHERE i.table_owner = {schema} AND i.table_name = {table} AND i.uniqueness = 'UNIQUE' ORDER BY 1, 4"""


class OracleCatalog(Catalog):
    def own_schema(self) -> Parts:
        return self.ask(f"SELECT {_OWN} FROM dual")[0]

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(_SCHEMAS)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [
            ListedTable((*schema, table), bool(view)) for table, view in self.ask(_TABLES + _VIEWS, schema=schema[0])
        ]

    def may_hide_tables(self, schema: Parts) -> bool:
        return not self.ask(_READS_ALL, schema=schema[0])

    def stored_table(self, table: exp.Table) -> Parts | None:
        schema = table.db or self.own_schema()[0]
        rows = self.ask(_TABLES + " AND table_name = {table}", schema=schema, table=table.name)
        return next(((schema, stored) for stored, is_view in rows if not is_view), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        columns = []
        for column, kind, unit, characters, octets, nullable in self.ask(_COLUMNS, schema=table[0], table=table[1]):
            size = f"({characters} CHAR)" if unit == "C" else f"({octets} BYTE)" if unit or kind == "RAW" else ""
            columns.append(DeclaredColumn(column, kind + size, nullable == "N"))
        return columns

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        return own_keys(table, (row[:3] for row in self.ask(_KEYS, schema=table[0], table=table[1])))

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held = standard_capacity(of, "" if declared.type == "NUMBER" else declared.type)
        if of.kind is Kind.TEXT and declared.type.endswith("BYTE)"):
            return replace(held, characters=None, octets=held.characters)
        if of.kind is Kind.INTEGER and of.precision in (1, 19, 38):  # as a boolean, BIGINT and INTEGER are stored
            return replace(held, meant=held.between(0, 1) if of.precision == 1 else held.with_bits(64))
        return held
