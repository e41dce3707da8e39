"""Joins that match on NULL, on Trino's Iceberg tables: in a repair's script, and in a user's query."""

import pytest

from airflow_provider_integrity import Side, reconcile
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, build, sales, versions
from tests.support.servers import trino_database

# Trino loses the matches on NULL only where the work table is the smaller side of the join.
HEALTHY = [(100 + n, f"healthy {n}", "old", 0, None, "Y") for n in range(400)]


@pytest.fixture
def iceberg(trino_server):
    return trino_database(trino_server, "iceberg")


def run_by_hand(database, script):
    database.execute("\n".join(line for line in script.splitlines() if not line.startswith("--")))


@pytest.mark.slow
@pytest.mark.parametrize("planned_on", ["duckdb", "iceberg"])
def test_trino_takes_every_step_on_rows_that_it_finds_by_a_null(planned_on, iceberg, duck):
    warehouse = build(iceberg, DAMAGED + HEALTHY, FACTS)
    planned = warehouse if planned_on == "iceberg" else build(duck, DAMAGED + HEALTHY, FACTS)
    run_by_hand(iceberg, planned.plan(dialect="trino").sql)
    assert warehouse.state() == [versions(REPAIRED + HEALTHY), sales(REPOINTED)]
    assert sorted(iceberg.execute("SHOW TABLES")) == [("dim",), ("sales",)]


@pytest.mark.parametrize("form", ["query", pytest.param("view", marks=pytest.mark.slow)])
def test_trino_keeps_the_rows_that_a_users_query_joins_on_null(iceberg, duck, form):
    iceberg.execute("CREATE TABLE t AS SELECT 1 AS id, CAST(NULL AS integer) AS n")
    duck.execute("CREATE TABLE t (id INTEGER)")
    joined = "SELECT a.id FROM t a JOIN t b ON a.id = b.id AND a.n is not\ndistinct from b.n"
    if form == "view":
        iceberg.execute(f"CREATE VIEW v AS {joined}")
    source = Side(iceberg.url, "v") if form == "view" else Side(iceberg.url, query=joined)
    result = reconcile(source, Side(duck.url, "t"), key="id")
    assert [(one.key, one.kind) for one in result.differences] == [({"id": 1}, "missing")]
