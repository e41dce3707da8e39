"""The script for Trino, run on Iceberg tables."""

import pytest

from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, build, sales, versions
from tests.support.servers import trino_database


@pytest.fixture
def iceberg(trino_server):
    return trino_database(trino_server, "iceberg")


def run_by_hand(database, script):
    database.execute("\n".join(line for line in script.splitlines() if not line.startswith("--")))


@pytest.mark.parametrize("planned_on", ["duckdb", pytest.param("iceberg", marks=pytest.mark.slow)])
def test_trino_takes_every_step_on_rows_that_it_finds_by_a_null(planned_on, iceberg, duck):
    warehouse = build(iceberg, DAMAGED, FACTS)
    planned = warehouse if planned_on == "iceberg" else build(duck, DAMAGED, FACTS)
    run_by_hand(iceberg, planned.plan(dialect="trino").sql)
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]
    assert sorted(iceberg.execute("SHOW TABLES")) == [("dim",), ("sales",)]
