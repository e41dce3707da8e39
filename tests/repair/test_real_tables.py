"""Tables that dbt, dlt and SQLMesh really produced, and dbt's next run on a repaired one."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from airflow_provider_integrity import apply_repair, audit, plan_repair
from tests.support.repairs import Warehouse
from tests.support.servers_launch import find_program

pytestmark = pytest.mark.heavy

CASES = Path(__file__).parents[1] / "cases" / "scd2"
EXPECTED = json.loads((CASES / "expected.json").read_text())["tables"]


def load(database, name, table="dim"):
    declared = yaml.safe_load((CASES / f"{name}.yml").read_text())["dimensions"][name]
    database.execute(f"CREATE TABLE {table} AS FROM '{CASES / declared.pop('file')}'")
    for facts in declared.get("facts", ()):
        facts["file"] = str(CASES / facts["file"])
    return Warehouse(database, declared | {"table": table})


@pytest.mark.parametrize(
    "name", ["dbt191_sentinel_never_closed", "dbt_sentinel_switched_on", "dbt_duplicate_source_rows"]
)
def test_a_table_becomes_its_healthy_twin(duck, name):
    warehouse = load(duck, name)
    warehouse.repair()
    assert warehouse.rows() == warehouse.rows(f"'{CASES / EXPECTED[name]['healthy_twin']}.parquet'")


def test_no_default_repair_brings_a_deleted_member_back(duck):
    # A healthy table has no finding that any step is for.
    names = [name for name, expected in EXPECTED.items() if not expected["healthy"]]
    dimensions = {name: load(duck, name, name).dimension | {"facts": []} for name in names}

    def living(name, declared):
        """Who has a live version at each hour of the loads, and long after."""
        hours = (
            "SELECT UNNEST(range(TIMESTAMP '2026-03-01', '2026-03-10', INTERVAL 1 HOUR)) UNION SELECT DATE '2100-01-01'"
        )
        start, end, deleted = declared["valid_from"], declared["valid_to"], declared.get("deleted_flag", "false")
        return duck.execute(
            f"SELECT COUNT(*), SUM(hash(customer_id, hour)) FROM (SELECT DISTINCT customer_id, hour"
            f" FROM {name}, ({hours}) AS hours (hour)"
            f" WHERE {start} <= hour AND hour < COALESCE({end}, '9999-12-31') AND {deleted} = false)"
        )

    before, conventions = [living(*each) for each in dimensions.items()], {"dimensions": dimensions}
    applied = apply_repair(conventions, duck.url, approval=plan_repair(conventions, duck.url).digest)
    assert applied.rows_changed > 500
    assert [living(*each) for each in dimensions.items()] == before
    assert "dbt_invalidate_switched_off" not in {step.dimension for step in applied.steps}


@pytest.mark.server
@pytest.mark.slow
def test_dbt_snapshots_onto_a_repaired_table_and_leaves_it_healthy(duck, tmp_path):
    dbt = find_program("dbt", "dbt")
    warehouse = load(duck, "dbt191_sentinel_never_closed")
    warehouse.repair()
    duck.execute(
        "CREATE TABLE customers AS SELECT customer_id, email, segment, region, updated_at FROM dim"
        " WHERE dbt_valid_to = '9999-12-31';"
        "UPDATE customers SET segment = 'moved', updated_at = '2026-03-09' WHERE customer_id <= 30"
    )
    config = {"strategy": "timestamp", "unique_key": "customer_id", "updated_at": "updated_at"}
    config["dbt_valid_to_current"] = "cast('9999-12-31' as timestamp)"
    files = {
        "dbt_project.yml": {"name": "shop", "profile": "shop", "flags": {"send_anonymous_usage_stats": False}},
        "profiles.yml": {"shop": {"target": "test", "outputs": {"test": {"type": "duckdb", "path": duck.url}}}},
        "snapshots/dim.yml": {
            "sources": [{"name": "main", "tables": [{"name": "customers"}]}],
            "snapshots": [{"name": "dim", "relation": "source('main', 'customers')", "config": config}],
        },
    }
    (tmp_path / "snapshots").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    rows = warehouse.rows().total()

    run = subprocess.run([dbt, "snapshot", "--profiles-dir", "."], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert warehouse.rows().total() == rows + 30
    assert {found.severity for found in audit(warehouse.conventions, duck.url).findings} <= {"info"}
