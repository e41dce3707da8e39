"""What is asked of PostgreSQL's catalog."""

from dataclasses import replace

from sqlglot import exp

from ...capacity import Capacity, Repertoire, family, sizes
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey
from ...types import ColumnType, Kind
from ..base import Engine, table_node
from .plain_catalog import PlainCatalog

_OUR_LOCKS = "pid = pg_backend_pid() AND relation >= 16384"  # lower numbers are the system's own
TABLES_IN_USE = (
    "SELECT CAST(CAST(relation AS regclass) AS text), CAST(relname AS text), row_security_active(relation)"
    f" FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE {_OUR_LOCKS}"
    " AND relkind IN ('r', 'p', 'v') AND NOT relispartition"
)
# pg_class is read as of the snapshot, and the function tells the present.
REPLACED_SINCE_SNAPSHOT = (
    f"SELECT 1 FROM pg_locks WHERE {_OUR_LOCKS} AND NOT EXISTS"
    " (SELECT FROM pg_class c WHERE c.oid = relation AND relfilenode IN (0, pg_relation_filenode(relation)))"
)
COLUMN_GRANTS = (
    "SELECT CAST(attname AS text), has_column_privilege(attrelid, attnum, 'SELECT') FROM pg_attribute"
    " WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
)
# A partition's copy of its table's foreign key is left out, and so is an index that is unique in only some rows.
KEYS = """
SELECT current_database(), own_schema.nspname, own.relname, id, kind, own_column.attname,
  other_schema.nspname, other.relname, other_column.attname
FROM (
  SELECT indexrelid, CASE WHEN indisprimary THEN 'primary' ELSE 'unique' END, indrelid,
    (CAST(indkey AS SMALLINT[]))[0:indnkeyatts - 1], CAST(NULL AS OID), CAST(NULL AS SMALLINT[])
  FROM pg_index WHERE indisunique AND indisvalid AND indpred IS NULL
  UNION ALL SELECT oid, 'foreign', conrelid, conkey, confrelid, confkey
  FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
) AS declared (id, kind, own_id, own_numbers, other_id, other_numbers)
CROSS JOIN unnest(own_numbers, other_numbers) WITH ORDINALITY AS part (own_number, other_number, place)
JOIN pg_class AS own ON own.oid = own_id JOIN pg_namespace AS own_schema ON own_schema.oid = own.relnamespace
LEFT JOIN pg_attribute AS own_column ON own_column.attrelid = own_id AND own_column.attnum = own_number
LEFT JOIN pg_class AS other ON other.oid = other_id
LEFT JOIN pg_namespace AS other_schema ON other_schema.oid = other.relnamespace
LEFT JOIN pg_attribute AS other_column ON other_column.attrelid = other_id AND other_column.attnum = other_number
WHERE own_schema.nspname !~ '^pg_|^information_schema$' ORDER BY 2, 3, 4, 5, place"""
POLICIES_APPLY = (
    "Row-level security applies to {table} in {label}, so the rows that it hides from this role are not checked."
    " To check them all, use a role that it does not apply to."
)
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
_OCTETS = {"name": 63, '"char"': 1}
_ANY_CHARACTER = ("UTF8", "SQL_ASCII")  # the second stores any bytes


class PostgresCatalog(PlainCatalog):
    """It names every table to every role."""

    @classmethod
    def of(cls, engine: Engine) -> Catalog:
        return cls(engine) if getattr(engine, "_is_postgres", True) else PlainCatalog(engine)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable((*schema, table), is_view) for table, is_view in self.ask(_TABLES, schema=schema[-1])]

    def stored_table(self, table: exp.Table) -> Parts | None:
        return next(iter(self.ask(_STORED, table=self.engine.render(table))), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask(_COLUMNS, table=self.engine.render(table_node(table)))
        return [
            DeclaredColumn(column, declared, required, encoding, None if labels is None else tuple(labels))
            for column, declared, required, encoding, labels in rows
        ]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        return self.keys_among(KEYS, table)

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held, size = super().capacity(of, declared), sizes(declared.type)
        if declared.labels is not None:
            return held.with_labels(declared.labels, "enum")
        if of.kind is Kind.LIST and declared.type.endswith("[]"):
            ((field, element),) = of.fields
            return replace(held, fields=((field, self.capacity(element, replace(declared, type=declared.type[:-2]))),))
        if of.kind is Kind.INTERVAL:
            has_seconds = family(declared.type) == declared.type or "second" in declared.type
            return replace(held, scale=size[0] if size else 6 if has_seconds else -1)
        held = replace(held, octets=_OCTETS[declared.type]) if declared.type in _OCTETS else held
        if of.kind is Kind.TEXT and declared.character_set not in _ANY_CHARACTER:
            return held.in_character_set(declared.character_set, Repertoire.REGIONAL, 1)
        if of.kind is Kind.DECIMAL and size:
            return held.with_digits(*size)
        if declared.type == "money":
            return replace(held.with_digits(19, 2), meant=held.with_digits(17, 2))  # it is copied to DECIMAL(19,4)
        if family(declared.type) == "bit" and of.kind is Kind.OTHER and size and size[0] <= 64:
            return held.with_bits(size[0], signed=False)
        return held
