"""PostgreSQL's catalog, which names every table to every role."""

from dataclasses import replace

from sqlglot import exp

from ...capacity import Capacity, Repertoire, family, sizes
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts, qualified
from ...types import ColumnType, Kind

_SCHEMAS = "SELECT current_database(), nspname FROM pg_namespace WHERE nspname !~ '^pg_|^information_schema$'"
# A partition stands for itself only where its table is in another schema.
_TABLES = """
SELECT relname, relkind IN ('v', 'm') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = {schema} AND relkind IN ('r', 'p', 'f', 'v', 'm') AND NOT (relispartition AND EXISTS (
  SELECT FROM pg_partition_ancestors(c.oid) JOIN pg_class whole ON whole.oid = relid
  WHERE whole.oid <> c.oid AND whole.relnamespace = n.oid))
AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = CAST('pg_class' AS regclass) AND objid = c.oid AND deptype = 'e')
"""
_STORED = """
SELECT current_database(), nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = to_regclass({table}) AND relkind IN ('r', 'p', 'f')"""
# A domain is followed down to its base type.
_COLUMNS = """
WITH RECURSIVE typed (name, type_id, modifier, required) AS (
  SELECT attname, atttypid, atttypmod, attnotnull FROM pg_attribute
  WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped
  UNION ALL SELECT name, typbasetype, typtypmod, required OR typnotnull
  FROM typed JOIN pg_type t ON t.oid = type_id WHERE typtype = 'd')
SELECT name, format_type(type_id, modifier), required, getdatabaseencoding(), CASE WHEN typtype = 'e'
  THEN ARRAY(SELECT CAST(enumlabel AS text) FROM pg_enum WHERE enumtypid = type_id ORDER BY enumsortorder) END
FROM typed JOIN pg_type t ON t.oid = type_id WHERE typtype <> 'd'"""
_ANY_CHARACTER = ("UTF8", "SQL_ASCII")  # the second stores any bytes


class PostgresCatalog(Catalog):
    def own_schema(self) -> Parts | None:
        own = self.ask("SELECT current_database(), current_schema()")[0]
        return own if all(own) else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(_SCHEMAS)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable((*schema, table), is_view) for table, is_view in self.ask(_TABLES, schema=schema[-1])]

    def stored_table(self, table: exp.Table) -> Parts | None:
        return next(iter(self.ask(_STORED, table=self.engine.render(table))), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask(_COLUMNS, table=self.engine.render(qualified(table)))
        return [
            DeclaredColumn(column, declared, required, encoding, None if labels is None else tuple(labels))
            for column, declared, required, encoding, labels in rows
        ]

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held, size = super().capacity(of, declared), sizes(declared.type)
        if declared.labels is not None:
            return held.with_labels(declared.labels, "enum")
        if of.kind is Kind.TEXT and declared.character_set not in _ANY_CHARACTER:
            return held.in_character_set(declared.character_set, Repertoire.REGIONAL, 1)
        if of.kind is Kind.DECIMAL and size:
            return held.with_digits(*size)
        if declared.type == "money":
            return replace(held.with_digits(19, 2), meant=held.with_digits(17, 2))  # it is copied to DECIMAL(19,4)
        if family(declared.type) == "bit" and of.kind is Kind.OTHER and size and size[0] <= 64:
            return held.with_bits(size[0], signed=False)
        return held
