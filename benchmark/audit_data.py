"""Type 2 dimensions with known answers, for timing the audit."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb

LEAD_WINDOW_QUERY = """
SELECT COUNT(*) FILTER (next_from < valid_to OR (valid_to IS NULL AND next_from IS NOT NULL)),
    COUNT(*) FILTER (next_from > valid_to)
FROM (
    SELECT valid_to, LEAD(valid_from) OVER (PARTITION BY customer_id ORDER BY valid_from) AS next_from FROM dim_customer
)
"""
"""The yardstick: the usual hand-written test for overlaps and gaps."""

LAST_LOAD = datetime(2026, 1, 1)
"""Pass it as `since`: the last load touched 1% of the keys."""

# Rows are stored load by load, as a merge leaves them, so one key's versions are far apart.
_DIMENSION = """
CREATE TABLE dim_customer AS
SELECT version * $keys + member AS customer_sk, member AS customer_id,
    'customer' || member || '@example.com' AS email,
    ['retail', 'trade', 'public'][1 + (member + version) % 3] AS segment,
    ['north', 'east', 'south', 'west'][1 + (member + version // 2) % 4] AS region,
    TIMESTAMP '2020-01-01' + to_days(version::INT) + to_seconds(member * 7919 % 43200) AS valid_from,
    CASE WHEN version < $versions - 1 THEN valid_from + INTERVAL 1 DAY END AS valid_to,
    version = $versions - 1 AS is_current,
    CASE WHEN is_current AND member % 100 = 50 THEN $last_load ELSE valid_from END AS loaded_at
FROM (SELECT range // $keys AS version, range * 104729 % $keys AS member FROM range($keys * $versions))
"""
_FACTS = """
CREATE TABLE fact_sales AS
SELECT version * $keys + member AS customer_sk, member AS customer_id,
    TIMESTAMP '2020-01-01 12:00:00' + to_days(version::INT) + to_seconds(member * 7919 % 43200) AS sold_at,
    (sale % 50000 / 100)::DECIMAL(12, 2) AS amount
FROM (SELECT range AS sale, range % $keys AS member, (hash(range) % $versions)::BIGINT AS version FROM range($facts))
"""
# Each kind takes one key in 400. Facts lie half a day into a version.
_FIRST_VERSION = "customer_sk < $keys AND customer_id % 400"
_DAMAGE = (
    f"UPDATE dim_customer SET valid_to = valid_to + INTERVAL 18 HOUR WHERE {_FIRST_VERSION} = 0",
    f"UPDATE dim_customer SET valid_to = valid_to - INTERVAL 18 HOUR WHERE {_FIRST_VERSION} = 100",
    f"UPDATE dim_customer SET is_current = true WHERE {_FIRST_VERSION} = 200",
    f"UPDATE dim_customer SET email = 'old@example.com' WHERE {_FIRST_VERSION} = 300",
)
_FINDINGS_PER_KEY = {
    0: ["overlapping_windows"],
    100: ["history_gap"],
    200: ["current_flag_mismatch", "multiple_current_rows"],
    300: ["type1_column_varies"],
}
_KEYS_WITH_FACTS = """
SELECT COUNT(DISTINCT customer_id) FILTER (customer_id % 400 = 0 AND customer_sk // $keys = 1),
    COUNT(DISTINCT customer_id) FILTER (customer_id % 400 = 100 AND customer_sk // $keys = 0)
FROM fact_sales
"""


@dataclass(frozen=True)
class Warehouse:
    database: Path
    conventions: dict[str, Any]
    totals: dict[str, int]
    """What a full audit must report."""


def write_warehouse(
    database: Path, keys: int = 160_000, versions: int = 8, facts: int = 300_000, *, damaged: bool = False
) -> Warehouse:
    """A new DuckDB file with `keys` members of `versions` (3 or more) each. If `damaged`, 1% of the keys are."""
    totals = Counter({"unreferenced_member": max(keys - facts, 0)})
    with duckdb.connect(database) as connection:
        connection.execute(_DIMENSION, {"keys": keys, "versions": versions, "last_load": LAST_LOAD})
        connection.execute(_FACTS, {"keys": keys, "versions": versions, "facts": facts})
        if damaged:
            for statement in _DAMAGE:
                connection.execute(statement, {"keys": keys})
            for remainder, checks in _FINDINGS_PER_KEY.items():
                totals.update(dict.fromkeys(checks, len(range(remainder, keys, 400))))
            doubled, dropped = connection.execute(_KEYS_WITH_FACTS, {"keys": keys}).fetchall()[0]
            totals.update(fact_fanout=doubled, fact_no_version=dropped, fact_outside_window=dropped)
    return Warehouse(database, conventions(), dict(+totals))


def conventions() -> dict[str, Any]:
    keys = {"business_key": "customer_id", "surrogate_key": "customer_sk"}
    dimension = {
        "table": "dim_customer",
        **keys,
        "valid_from": "valid_from",
        "valid_to": "valid_to",
        "current_flag": "is_current",
        "loaded_at": "loaded_at",
        "type1": ["email"],
        "type2": ["segment", "region"],
        "facts": [{"table": "fact_sales", **keys, "event_time": "sold_at", "measure": "amount"}],
    }
    return {"dimensions": {"dim_customer": dimension}}


def lead_window(database: Path) -> tuple[int, int]:
    """Run the yardstick as the audit runs, on a new connection. Returns the overlaps and the gaps."""
    with duckdb.connect(database, read_only=True) as connection:
        overlaps, gaps = connection.execute(LEAD_WINDOW_QUERY).fetchall()[0]
    return overlaps, gaps
