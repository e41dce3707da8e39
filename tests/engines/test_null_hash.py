"""No value hashes as NULL does. These are the ones that the engines' own hashes would take for it."""

import struct

import pytest

from airflow_provider_integrity import Side, reconcile

DUCKDB_NULL = -2930909409056394622
AS_DOUBLE = struct.unpack("<d", struct.pack("<q", DUCKDB_NULL))[0]
AS_HALF = f"{DUCKDB_NULL % 2**64:016x}"


@pytest.mark.parametrize("key", ["id", "v", None])
@pytest.mark.parametrize(
    ("engine", "declared", "value"),
    [
        ("duckdb", "BIGINT", DUCKDB_NULL),
        ("duckdb", "UBIGINT", DUCKDB_NULL % 2**64),
        ("duckdb", "DOUBLE", f"'{AS_DOUBLE!r}'"),
        ("duckdb", "TIMESTAMP", f"make_timestamp({DUCKDB_NULL})"),
        ("duckdb", "TIMESTAMP_NS", f"make_timestamp_ns({DUCKDB_NULL})"),
        ("duckdb", "UUID", f"'{AS_HALF * 2}'"),
        ("postgres", "bigint", 5871781006564002453),
    ],
)
def test_a_value_differs_from_null(new_database, engine, declared, value, key):
    database = new_database(engine)
    for table, cell in (("source", value), ("target", "NULL")):
        database.execute(f"CREATE TABLE {table} (id int, v {declared}); INSERT INTO {table} VALUES (1, {cell})")
    result = reconcile(Side(database.url, "source"), Side(database.url, "target"), key=key)
    expected = {"drifted": 1} if key == "id" else {"missing": 1, "extra": 1}
    assert {kind: count for kind, count in result.totals.items() if count} == expected
