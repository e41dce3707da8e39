"""Screens, fetched suspects and sweeps, held equal to the plain queries and to the oracle."""

import random
import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
import sqlglot
from sqlglot import exp

from airflow_provider_integrity import Settings, audit
from airflow_provider_integrity.scd2 import audit as audit_steps
from airflow_provider_integrity.scd2.detection import fact_joins, screens
from airflow_provider_integrity.scd2.detection.detect import detect
from airflow_provider_integrity.scd2.findings import facts_at_risk
from airflow_provider_integrity.scd2.sql import fetching
from benchmark.audit_data import write_warehouse
from benchmark.warehouse_audit_data import copy_to, write_long_history
from tests.scd2.test_oracle import SHAPES, assert_agrees
from tests.support.scd2_oracle import OPEN, Fact
from tests.support.scd2_tables import DATES, FEB, JAN, MAR, WINDOW, Shape, create, dimension, random_tables, subjects

SLOW = pytest.mark.slow
WAYS = {
    "plain": [(audit_steps, "detect", partial(detect, prefiltered=False))],
    "as usual": [],
    "swept": [(fact_joins, "MOST_PAIRED", 0), (facts_at_risk, "MOST_PAIRED", 0)],
    "too many to fetch": [(fetching, "MOST_CELLS", 0)],
    "too many to list": [(screens, "_most_listed", lambda engine: 2)],
}
WAYS["swept on the server"] = WAYS["swept"] + WAYS["too many to fetch"]


def audited(way, conventions, database, **options):
    with pytest.MonkeyPatch.context() as patch:
        for setting in WAYS[way]:
            patch.setattr(*setting)
        return audit(conventions, database.url, **options)


def essence(result):
    findings = [finding.model_dump(exclude={"repair_sql", "versions"}) for finding in result.findings]
    summary = result.dimensions[0]
    return result.totals, findings, result.incidents, summary.impact, summary.keys, sorted(result.warnings)


def cases(engine, default, seeds, ways):
    return [
        pytest.param(engine, seed, way, marks=[] if (seed, way) in default else SLOW) for seed in seeds for way in ways
    ]


SERVER_WAYS = [way for way in WAYS if way != "plain"]


@pytest.mark.parametrize(
    ("engine", "seed", "way"),
    [
        *cases("duckdb", [(9, "swept")], range(24), ["swept"]),
        *cases("postgres", [(7, "too many to fetch"), (5, "too many to list")], range(8), SERVER_WAYS),
        *cases("mysql", [(8, "swept")], range(8, 16), SERVER_WAYS),
        *(
            case
            for engine in ("mysql9", "trino", "spark", "snowflake")
            for case in cases(engine, [], [17], ["as usual", "swept", "too many to list"])
        ),
    ],
)
def test_each_way_gives_the_plain_report_and_the_oracles(new_database, engine, seed, way):
    shape, database = SHAPES[seed], new_database(engine)
    rows, facts = random_tables(shape, random.Random(seed), members=60, damage=0.4)
    conventions = shape.write(database, rows, facts)
    result = audited(way, conventions, database)
    assert_agrees(result, rows, facts, shape)
    if engine in ("trino", "spark"):  # they take minutes to plan the plain queries
        database = new_database("duckdb")
        shape.write(database, rows, facts)
    assert essence(result) == essence(audited("plain", conventions, database))


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=SLOW) for seed in range(2, 24))])
def test_one_stray_fact_is_found_beside_healthy_keys(new_database, engine, seed):
    choose, shape, database = random.Random(seed), SHAPES[seed], new_database(engine)
    rows, facts = random_tables(shape, choose, members=8, damage=0)
    changes = [{"key": shape.key(500), "sk": 9999}, {"sk": facts[-1].sk}, {"sk": -1}, {"at": None}]
    facts[0] = replace(facts[0], **changes[seed % 4])
    facts += [Fact(row.key, row.sk, row.start, facts[0].amount) for row in rows if row.end == OPEN and row.start][1:]
    assert_agrees(audit(shape.write(database, rows, facts), database.url), rows, facts, shape)


@pytest.mark.parametrize("engine", ["postgres", pytest.param("mysql", marks=SLOW), pytest.param("mysql9", marks=SLOW)])
def test_a_baseline_is_the_same_whether_or_not_the_suspects_were_fetched(new_database, tmp_path, engine):
    shape, database = Shape(key_types=("VARCHAR",)), new_database(engine)
    conventions = shape.write(database, *random_tables(shape, random.Random(4), members=60))
    baseline = tmp_path / "baseline.json"
    first = audited("plain", conventions, database, baseline=baseline, update_baseline=True)
    again = audited("as usual", conventions, database, baseline=baseline)
    assert len(first.totals) > 15
    assert (again.baseline.new, again.baseline.resolved) == (0, 0)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_screen_sees_what_a_collation_or_a_null_would_hide(new_database, engine):
    database, columns = new_database(engine), {"id": "VARCHAR", "sk": "VARCHAR", **WINDOW, "email": "VARCHAR"}
    emails = {"case": ("a", "A"), "space": ("a", "a "), "null": (None, ""), "same": (None, None)}
    rows = [(key, f"{key}1", JAN, FEB, old) for key, (old, _) in emails.items()]
    rows += [(key, f"{key}2", FEB, None, new) for key, (_, new) in emails.items()]
    rows += [("twin", "x", JAN, None, "a"), ("TWIN ", "X", JAN, None, "a")]
    rows += [("startless", f"s{n}", None, end, "a") for n, end in enumerate((JAN, FEB, None))]
    create(database, "dim", columns, rows)
    result = audit(dimension(surrogate_key="sk", type1="email"), database.url)
    assert subjects(result) == {
        *(("type1_column_varies", (key,)) for key in ("case", "space", "null")),
        *(("business_key_variant", (key,)) for key in ("twin", "TWIN ")),
        ("null_valid_from", ("startless",)),
    }
    assert result.dimensions[0].keys == 7


def test_letters_are_folded_by_the_columns_own_collation(postgres):
    create(postgres, "dim", {"id": 'TEXT COLLATE "und-x-icu"', **WINDOW}, [("É", JAN, None), ("é", JAN, None)])
    assert audit(dimension(), postgres.url).totals == {"business_key_variant": 2}


@pytest.mark.parametrize(("engine", "odd"), [("postgres", "-infinity"), ("mysql", "0000-00-00")])
def test_a_time_that_python_lacks_is_reported_as_without_the_screens(new_database, engine, odd):
    database = new_database(engine)
    later = [(1, MAR + timedelta(days=n), MAR + timedelta(days=n + 1)) for n in range(40)]
    create(database, "dim", DATES, [(1, odd, FEB), (1, odd, MAR), *later])
    fast, plain = (audited(way, dimension(), database) for way in ("as usual", "plain"))
    assert "duplicate_valid_from" in fast.totals
    assert fast.findings == plain.findings


def test_amounts_too_wide_for_the_workspace_stay_exact(postgres):
    create(postgres, "dim", DATES, [(1, JAN, MAR), (1, FEB, None)])
    create(postgres, "sales", {"id": "INT", "day": "DATE", "amount": "NUMERIC"}, [(1, FEB, f"{10**40}.5")])
    link = {"table": "sales", "business_key": "id", "event_time": "day", "measure": "amount"}
    assert audit(dimension(facts=[link]), postgres.url).dimensions[0].impact[0].measure == f"{10**40}.5"


@pytest.mark.parametrize("engine", ["duckdb", "mysql", pytest.param("postgres", marks=SLOW)])
def test_a_long_damaged_history_is_swept(new_database, tmp_path, engine):
    warehouse = write_long_history(tmp_path / "long.duckdb", 150, damaged=True)
    url = warehouse.database if engine == "duckdb" else copy_to(new_database(engine), warehouse.database)
    seen = []
    result = audit(warehouse.conventions, url, settings=Settings(on_sql=lambda *sent: seen.append(sent)))
    assert result.totals == warehouse.totals
    assert result.dimensions[0].impact[0].rows == 150
    assert any("member_rows" in text for _, text in seen)
    if engine == "mysql":  # MariaDB reads a whole frame for each row
        sent = [sqlglot.parse_one(text, "mysql") for label, text in seen if label != "the workspace"]
        assert not [w for tree in sent for w in tree.find_all(exp.Window) if isinstance(w.this, exp.Max | exp.Min)]


def reads(statement):
    """Of each table, if the engine works out a named step anew wherever it is used."""
    tree = sqlglot.parse_one(statement, "postgres")
    steps = {step.alias: step.this for step in tree.ctes}
    tree.set("with_", None)

    def within(query):
        tables = [table.name for table in query.find_all(exp.Table)]
        return sum((within(steps[name]) if name in steps else Counter([name]) for name in tables), Counter())

    return within(tree)


@pytest.mark.parametrize("state", ["healthy", "1% damaged"])
def test_each_table_is_read_as_often_as_the_manual_says(postgres, tmp_path, state):
    warehouse = write_warehouse(tmp_path / "warehouse.duckdb", 1200, 3, 1200, damaged=state != "healthy")
    seen = []
    settings = Settings(on_sql=lambda label, text: label == "the workspace" or seen.append(text))
    assert (
        audit(warehouse.conventions, copy_to(postgres, warehouse.database), settings=settings).totals
        == warehouse.totals
    )
    manual = (Path(__file__).parents[2] / "docs/audit.md").read_text()
    stated = re.search(rf"^\| {state} \| (\d+) \| (\d+) \| (\d+) \|", manual, re.MULTILINE)
    read = sum(map(reads, seen), Counter())
    assert (len(seen), read["dim_customer"], read["fact_sales"]) == tuple(map(int, stated.groups()))
