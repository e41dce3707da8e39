"""The dimensions of `audit_data`, copied to a server."""

from contextlib import closing
from pathlib import Path

import duckdb

from tests.support.servers import Database

_TABLES = {
    "dim_customer": "customer_sk bigint, customer_id bigint, email varchar(80), segment varchar(20),"
    " region varchar(20), valid_from {time}, valid_to {time}, is_current boolean, loaded_at {time}",
    "fact_sales": "customer_sk bigint, customer_id bigint, sold_at {time}, amount decimal(12, 2)",
}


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
