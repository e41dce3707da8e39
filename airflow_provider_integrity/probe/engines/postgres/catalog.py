"""What is asked of PostgreSQL's catalog."""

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
