"""What `warehouse_audit_suite` times."""

from contextlib import closing
from urllib.parse import urlsplit

import airflow_provider_integrity as integrity
from tests.support.servers_launch import connect_mysql, connect_postgres

from .audit_data import conventions

_LEAD_WINDOW = """
SELECT COUNT(CASE WHEN next_from < valid_to OR (valid_to IS NULL AND next_from IS NOT NULL) THEN 1 END),
    COUNT(CASE WHEN next_from > valid_to THEN 1 END)
FROM (
    SELECT valid_to, LEAD(valid_from) OVER (PARTITION BY customer_id ORDER BY valid_from) AS next_from FROM dim_customer
) AS pairs
"""
_MEMORY = {
    "postgresql": "SET work_mem = '64MB'",
    "mysql": "SET sort_buffer_size = 33554432, tmp_table_size = 67108864, max_heap_table_size = 67108864",
}


def audit(database: str, without: str | None) -> dict[str, int]:
    """`without` is a setting to leave out of the fact link."""
    declared = conventions()
    declared["dimensions"]["dim_customer"]["facts"][0].pop(without, None)
    return integrity.audit(declared, database).totals


def lead_window(url: str) -> list[int]:
    """On a new connection, with the memory that the audit asks for. Returns the overlaps and the gaps."""
    parts = urlsplit(url)
    connect = connect_mysql if parts.scheme == "mysql" else connect_postgres
    with closing(connect(parts.port, parts.path[1:])) as connection:
        cursor = connection.cursor()
        cursor.execute(_MEMORY[parts.scheme])
        cursor.execute(_LEAD_WINDOW)
        return list(cursor.fetchone())
