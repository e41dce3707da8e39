"""The lab's ten loader faults, each finished inside the tool."""

from collections import Counter
from datetime import date

import duckdb
import pytest

from airflow_provider_integrity import lab
from airflow_provider_integrity.lab.loader_faults import COLUMNS, CONVENTIONS_ENTRY, faulty_star
from airflow_provider_integrity.model.errors import InputError, RefusedError
from tests.repair.test_engines import run_by_hand
from tests.support.decisions import repair_and_undo, written
from tests.support.repairs import TIMESTAMPS, Warehouse

pytestmark = pytest.mark.heavy


def load(database, tables):
    warehouse = Warehouse(database, dict(CONVENTIONS_ENTRY))
    for table, columns in COLUMNS.items():
        definition = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        database.execute(f"DROP TABLE IF EXISTS {table}")
        time = TIMESTAMPS.get(database.engine, "TIMESTAMP")
        database.execute(f"CREATE TABLE {table} ({definition.replace('TIMESTAMP', time)})")
        rows = [[str(cell) if type(cell) is date else cell for cell in row.values()] for row in tables[table]]
        warehouse.insert(table, rows)
    return warehouse


def first_choices(warehouse, folder):
    decisions = written(warehouse, folder)
    for group in decisions["groups"]:
        group["choice"] = next(iter(group["choices"]))
    return decisions


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", "mysql9"])
@pytest.mark.slow
def test_all_ten_are_finished_in_one_plan_and_undone(new_database, tmp_path, engine):
    database, star = new_database(engine), faulty_star(copies=2)
    healthy = load(database, star.healthy).state()
    warehouse = load(database, star.damaged)

    result, after = repair_and_undo(warehouse, first_choices(warehouse, tmp_path))

    assert after == healthy
    assert (result.left_totals, result.warnings) == ({}, [])


@pytest.mark.slow
@pytest.mark.parametrize("fault", lab.LOADER_FAULTS)
def test_each_is_found_and_finished_after_the_default_plan(duck, tmp_path, fault):
    star = faulty_star(copies=2, only=[fault], seed=1)
    healthy = load(duck, star.healthy).state()
    warehouse = load(duck, star.damaged)
    assert {finding.key["customer_id"] for finding in warehouse.findings()} == set(star.faulty_members)

    decisions = first_choices(warehouse, tmp_path)
    warehouse.repair()
    if decisions["groups"]:
        warehouse.repair(decisions=decisions)

    assert warehouse.state() == healthy
    assert warehouse.findings() == []


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", "snowflake"])
def test_the_script_does_the_same_by_hand(new_database, tmp_path, engine):
    database, star = new_database(engine), faulty_star(copies=1)
    healthy = load(database, star.healthy).state()
    warehouse = load(database, star.damaged)
    script = warehouse.plan(decisions=first_choices(warehouse, tmp_path)).sql

    for _ in range(2):
        run_by_hand(database, script)
        assert warehouse.state() == healthy


def test_the_lab_writes_both_stars_and_replaces_only_its_own(tmp_path):
    made = lab.plant_faults(tmp_path / "star.duckdb", copies=1)
    made = lab.plant_faults(made.database, copies=2, only="inserted_again")
    with duckdb.connect(made.database, read_only=True) as database:
        assert Counter(database.sql("SELECT fault FROM integrity_lab.faults").fetchall()) == {("inserted_again",): 2}
        assert len(database.sql("FROM dim_customer EXCEPT FROM healthy.dim_customer").fetchall()) == 2

    duckdb.connect(tmp_path / "mine.duckdb").close()
    with pytest.raises(RefusedError, match="was not made by"):
        lab.plant_faults(tmp_path / "mine.duckdb")
    with pytest.raises(InputError, match="Did you mean 'closing_failed'"):
        lab.plant_faults(tmp_path / "other.duckdb", only=["closing_faild"])
