"""The dimensions of `audit_data`, copied to a server, and one member with a long history."""

from contextlib import closing
from pathlib import Path

import duckdb

from tests.support.servers import Database

from .audit_data import Warehouse, write_warehouse

_TABLES = {
    "dim_customer": "customer_sk bigint, customer_id bigint, email varchar(80), segment varchar(20),"
    " region varchar(20), valid_from {time}, valid_to {time}, is_current boolean, loaded_at {time}",
    "fact_sales": "customer_sk bigint, customer_id bigint, sold_at {time}, amount decimal(12, 2)",
}
# A version lasts a day, so the history is moved into the past.
_MOVED_BACK = """
UPDATE dim_customer SET valid_from = valid_from - to_days({days:d}), valid_to = valid_to - to_days({days:d}),
    loaded_at = loaded_at - to_days({days:d});
UPDATE fact_sales SET sold_at = sold_at - to_days({days:d})
"""
_NEVER_CLOSED = """
UPDATE dim_customer SET valid_to = NULL, is_current = true, customer_sk = 0; UPDATE fact_sales SET customer_sk = 0
"""
_ITS_FINDINGS = ("overlapping_windows", "multiple_current_rows", "duplicate_surrogate_key", "fact_fanout")


def write_long_history(database: Path, versions: int, *, damaged: bool = False) -> Warehouse:
    """One member, with as many facts as versions. If `damaged`, none was closed and all have one surrogate key."""
    healthy = write_warehouse(database, 1, versions, versions)
    with duckdb.connect(database) as connection:
        connection.execute(_MOVED_BACK.format(days=versions))
        if damaged:
            connection.execute(_NEVER_CLOSED)
    return Warehouse(database, healthy.conventions, dict.fromkeys(_ITS_FINDINGS, 1) if damaged else {})


def copy_to(database: Database, warehouse: Path) -> str:
    """With no index, as in most warehouses. Returns the database's URL."""
    is_postgres = database.engine == "postgres"
    with duckdb.connect(warehouse, read_only=True) as source, closing(database.connect()) as connection:
        cursor = connection.cursor()
        for table, columns in _TABLES.items():
            cursor.execute(f"CREATE TABLE {table} ({columns.format(time='timestamp' if is_postgres else 'datetime')})")
            rows = source.table(table).fetchall()
            if is_postgres:
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
            else:
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows)
            cursor.execute(f"VACUUM ANALYZE {table}" if is_postgres else f"ANALYZE TABLE {table}")
    return database.url
