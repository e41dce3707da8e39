"""Surrogate keys that are missing, or that belong to another member than a fact names."""

from decimal import Decimal

import pytest

from airflow_provider_integrity import audit
from tests.support.repairs import UNCLOSED, build, day, reasons, sales
from tests.support.scd2_tables import APR, DATES, FEB, JAN, MAR, create, dimension, subjects

SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("trino", "spark", "snowflake")]
LINK = {"table": "sales", "surrogate_key": "sk", "business_key": "id", "measure": "amount"}
SALES = {"sk": "INTEGER", "id": "INTEGER", "sold_at": "DATE", "amount": "INTEGER"}
QUIET = {"unreferenced_member": "off"}


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", "sqlite", *SLOW])
def test_swapped_and_missing_keys_are_found(new_database, engine):
    database = new_database(engine)
    rows = [(1, 2, JAN, None), (2, 1, JAN, None), (3, 3, JAN, MAR), (None, 3, MAR, None), (None, 4, JAN, None)]
    create(database, "dim", {"sk": "INTEGER"} | DATES, [*rows, (-1, 0, JAN, None)])
    exempt = [(3, 3, FEB, 1), (1, None, FEB, 1), (-1, 9, FEB, 1)]
    create(database, "sales", SALES, [(1, 1, FEB, 1000), (1, 1, APR, 200), (2, 1, FEB, 7), (2, 2, FEB, 5), *exempt])
    link = LINK | {"event_time": "sold_at"}
    result = audit(dimension(surrogate_key="sk", unknown_member=-1, facts=[link], checks=QUIET), database.url)
    assert result.verdict == "divergent"
    assert [(f.check, f.key["id"], f.impact[0].rows, Decimal(f.impact[0].measure)) for f in result.findings] == [
        ("fact_wrong_member", 1, 2, 1200),
        ("fact_wrong_member", 2, 1, 5),
        ("null_surrogate_key", 3, 0, 0),
        ("null_surrogate_key", 4, 0, 0),
    ]
    assert [(each.cause, each.keys) for each in result.incidents] == [
        ("surrogates_reassigned", 2),
        ("null_surrogates", 2),
    ]


def test_a_wrong_member_needs_no_event_time_and_is_told_by_value(new_database):
    database = new_database("duckdb")
    create(database, "dim", {"sk": "INTEGER"} | DATES, [(1, 7, JAN, None), (2, 8, JAN, None)])
    create(database, "sales", SALES | {"id": "VARCHAR"}, [(1, "007", FEB, 1), (1, "008", FEB, 1), (2, "9", FEB, 1)])
    result = audit(dimension(surrogate_key="sk", facts=[LINK]), database.url)
    assert subjects(result) == {("fact_wrong_member", (8,)), ("fact_wrong_member", (9,))}


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_since_sees_an_old_fact_whose_key_the_last_load_gave_away(new_database, engine):
    database = new_database(engine)
    create(database, "dim", {"sk": "INTEGER"} | DATES, [(5, 1, JAN, None), (1, 2, APR, None)])
    create(database, "sales", SALES, [(1, 1, FEB, 10)])
    conventions = dimension(surrogate_key="sk", facts=[LINK | {"event_time": "sold_at"}])
    assert ("fact_wrong_member", (1,)) in subjects(audit(conventions, database.url, since=MAR))


def test_a_repair_moves_no_fact_of_the_wrong_member(new_database):
    rows = [*UNCLOSED, (3, "b", "old", 0, 10, "N"), (4, "b", "new", 10, None, "Y"), (None, "c", "old", 0, None, "Y")]
    astray = [(3, "a", 12, 1), (4, "a", 3, 2), (3, "nobody", 12, 3)]
    warehouse = build(new_database("duckdb"), rows, [*astray, (1, "a", 12, 4), (3, "b", 12, 5)])
    result = warehouse.repair()
    assert warehouse.rows("sales") == sales([*astray, (2, "a", 12, 4), (4, "b", 12, 5)])
    assert (1, "a", "old", day(0), day(10), "N") in warehouse.rows()
    assert "name different members" in reasons(result, "fact_wrong_member")
    assert "loader makes the surrogate keys" in reasons(result, "null_surrogate_key")
