"""SQL Server's catalog, which names a table only to a role with some right on it."""

from dataclasses import replace
from typing import Any

from sqlglot import exp

from ...capacity import Capacity, Repertoire, family, standard_capacity
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey, own_keys
from ...sql import name
from ...types import ColumnType
from ..base import table_node

_OBJECTS = "{db}.sys.objects AS o JOIN {db}.sys.schemas AS s ON s.schema_id = o.schema_id"
# The fixed roles have schemas too, numbered from 16384.
_SCHEMAS = "SELECT name FROM {db}.sys.schemas WHERE schema_id < 16384 AND name NOT IN ('sys', 'INFORMATION_SCHEMA')"
_TABLES = (
    f"SELECT o.name, o.type FROM {_OBJECTS} WHERE s.name = N{{schema}} AND o.type IN ('U', 'V') AND is_ms_shipped = 0"
)
_STORED = f"SELECT s.name, o.name FROM {_OBJECTS} WHERE o.object_id = OBJECT_ID(N{{table}}) AND o.type = 'U'"
_READS_ALL = "SELECT HAS_PERMS_BY_NAME(QUOTENAME(N{schema}), 'SCHEMA', 'SELECT') AS may WHERE DB_NAME() = N{catalog}"
_COLUMNS = """
SELECT name, TYPE_NAME(system_type_id) AS type_name, is_nullable, collation_name
FROM {db}.sys.columns WHERE object_id = OBJECT_ID(N{table})"""
_KEYS = """
SELECT i.index_id, CASE WHEN i.is_primary_key = 1 THEN 'primary' ELSE 'unique' END AS kind, c.name
FROM {db}.sys.indexes AS i
JOIN {db}.sys.index_columns AS p ON p.object_id = i.object_id AND p.index_id = i.index_id
JOIN {db}.sys.columns AS c ON c.object_id = i.object_id AND c.column_id = p.column_id
WHERE i.object_id = OBJECT_ID(N{table}) AND i.is_unique = 1 AND i.has_filter = 0 AND i.is_disabled = 0
  AND p.key_ordinal > 0 ORDER BY i.index_id, p.key_ordinal"""


class SqlServerCatalog(Catalog):
    def own_schema(self) -> Parts | None:
        own = self._current()
        return own if all(own) else None

    def _current(self) -> Parts:
        return self.ask("SELECT DB_NAME() AS own_database, SCHEMA_NAME() AS own_schema")[0]

    def schemas(self, catalog: str | None) -> list[Parts]:
        database = catalog or self._current()[0]
        return [(database, schema) for (schema,) in self.ask(_SCHEMAS, db=name(database))]

    def tables(self, schema: Parts) -> list[ListedTable]:
        rows = self.ask(_TABLES, db=name(schema[0]), schema=schema[1])
        return [ListedTable((*schema, table), kind.strip() == "V") for table, kind in rows]

    def may_hide_tables(self, schema: Parts) -> bool:
        return self.ask(_READS_ALL, catalog=schema[0], schema=schema[1]) != [(1,)]

    def stored_table(self, table: exp.Table) -> Parts | None:
        database = table.catalog or self._current()[0]
        rows = self.ask(_STORED, db=name(database), table=self.engine.render(table))
        return next(((database, *row) for row in rows), None)

    def _about(self, table: Parts, question: str) -> list[tuple[Any, ...]]:
        return self.ask(question, db=name(table[0]), table=self.engine.render(table_node(table)))

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        return [
            DeclaredColumn(column, declared or "", not nullable, collation or "")
            for column, declared, nullable, collation in self._about(table, _COLUMNS)
        ]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        return own_keys(table, self._about(table, _KEYS))

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held = standard_capacity(of)  # the engine's own name for the type has its sizes
        match family(of.native):
            case "tinyint":
                return held.with_bits(8, signed=False)
            case "smallmoney":
                return held.with_digits(10, 4)
            case "smalldatetime":
                return replace(held, last_year=2079)
            case "timestamp" | "rowversion":
                return replace(held, octets=8)
            case "char" | "varchar" | "text" if declared.character_set.endswith("_UTF8"):
                return replace(held, characters=None, octets=held.characters)
            case "char" | "varchar" | "text":
                return replace(held, repertoire=Repertoire.REGIONAL, character_octets=1)
        return held
