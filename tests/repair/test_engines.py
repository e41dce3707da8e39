"""The same repair on each engine: applied, undone, and run by hand."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
import sqlglot

from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.model.repair_result import NotApprovedError
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, Warehouse, build, sales, versions

BLIND_TO_CASE = {"duckdb": "VARCHAR COLLATE NOCASE", "postgres": "TEXT COLLATE blind", "mysql": "VARCHAR(60)"}
ZONED = {"duckdb": "TIMESTAMPTZ", "postgres": "TIMESTAMPTZ", "mysql": "TIMESTAMP(6) NULL"}
SET_ZONE = {"mysql": "SET time_zone = '+09:00';"}


def damaged(database):
    if database.engine == "postgres":
        database.execute("CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    return build(database, DAMAGED, FACTS, text=BLIND_TO_CASE.get(database.engine, "VARCHAR(60)"))


def run_by_hand(database, script):
    if database.engine == "snowflake":
        database.connect().execute_string(script)
    else:
        database.execute(script)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql", pytest.param("snowflake", marks=pytest.mark.slow)])
def test_apply_and_undo(new_database, engine):
    warehouse = damaged(new_database(engine))
    opt_in = {"allow_untested_engine": engine == "snowflake"}
    plan = warehouse.plan()
    assert warehouse.state() == [versions(DAMAGED), sales(FACTS)]
    assert [(step.name, step.rows) for step in plan.steps] == [
        ("remove_twins", 2),
        ("shorten_overlaps", 1),
        ("respell_open_ends", 1),
        ("clear_flags", 1),
        ("set_flags", 1),
        ("repoint_facts", 3),
    ]
    assert [(facts.table, facts.rows, facts.measure) for facts in plan.moved] == [("sales", 3, "340.00")]

    applied = warehouse.apply(plan.digest, actor="ada", **opt_in)
    assert (applied.applied, applied.digest, applied.rows_changed) == (True, plan.digest, 8)
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]
    assert {finding.id for finding in warehouse.findings()} == {finding.id for finding in plan.left}

    undone = warehouse.undo(plan.digest, actor="bo", **opt_in)
    assert (undone.undone, undone.rows_changed) == (True, 8)
    assert warehouse.state() == [versions(DAMAGED), sales(FACTS)]
    log = warehouse.database.execute("SELECT digest, action, actor, rows_changed FROM integrity_repairs ORDER BY entry")
    assert log == [(plan.digest, "apply", "ada", 8), (plan.digest, "undo", "bo", 8)]


@pytest.mark.heavy
def test_a_plan_made_on_one_engine_runs_by_hand_on_each_and_twice(duck, new_database):
    planned, digests = damaged(duck), set()
    for engine in ("postgres", "mysql", "snowflake", "duckdb"):
        plan, warehouse = planned.plan(dialect=engine), damaged(new_database(engine))
        digests.add(plan.digest)
        for _ in range(2):
            run_by_hand(warehouse.database, plan.sql)
            assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)], engine
        assert all(sqlglot.parse(plan.sql, read=engine)[:-1])
    assert len(digests) == 1


def test_a_script_spares_a_row_that_has_come_to_share_the_window_of_twins(database):
    warehouse = build(database, DAMAGED[3:7])
    script, newcomer = warehouse.plan().sql, (4, "twin", "OLD", 0, 5, "N")
    warehouse.insert("dim", list(versions([newcomer])))
    run_by_hand(database, script)
    assert warehouse.rows() == versions([*DAMAGED[5:7], newcomer])


def test_a_script_means_the_same_instants_in_any_session_zone(database):
    time = ZONED[database.engine]
    database.execute(f"CREATE TABLE dim (id INTEGER, valid_from {time}, valid_to {time})")
    suffix = "" if database.engine == "mysql" else "+00"
    database.execute(f"INSERT INTO dim VALUES (1, '2026-01-01 00:00:00{suffix}', NULL)")
    database.execute(f"INSERT INTO dim VALUES (1, '2026-03-29 01:30:00.25{suffix}', NULL)")
    declared = {"table": "dim", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}
    script = Warehouse(database, declared).plan().sql
    run_by_hand(database, SET_ZONE.get(database.engine, "SET TimeZone = 'Asia/Tokyo';") + script)
    ((end,),) = database.execute("SELECT valid_to FROM dim WHERE valid_to IS NOT NULL")
    assert (end if end.tzinfo else end.replace(tzinfo=UTC)) == datetime(2026, 3, 29, 1, 30, 0, 250000, UTC)


def test_names_and_values_stay_text(database):
    quote = "`" if database.engine == "mysql" else '"'
    table, key, end = (quote + name + quote for name in ("x\nDROP TABLE y; --", "it's {t} 100%", "order"))
    database.execute(f"CREATE TABLE {table} ({key} VARCHAR(60), t DATE, {end} DATE, c DECIMAL(6, 2))")
    keys = ["'); DROP TABLE y; --", "back\\slash\\", "two\nlines;\n", "trailing ", "é☃😀", "%s {0} $1 :x", ""]
    declared = {"table": table, "business_key": key[1:-1], "valid_from": "t", "valid_to": "order"}
    warehouse = Warehouse(database, declared | {"interval": "closed_closed", "step": "1 day", "open_end": "9999-12-31"})
    rows = [(key, start, "9999-12-31", Decimal("1.50")) for key in keys for start in ("2026-01-01", "2026-02-01")]
    warehouse.insert(table, [*rows, rows[0], ("trailing", "2026-01-01", "9999-12-31", 1)])
    before, plan = warehouse.rows(table), warehouse.plan()
    warehouse.apply(plan.digest)
    after = warehouse.rows(table)
    assert {row[0] for row in after if row[2] == date(2026, 1, 31)} == set(keys)
    assert after.total() == 2 * len(keys) + 1
    warehouse.undo(plan.digest)
    assert warehouse.rows(table) == before
    run_by_hand(database, plan.sql)
    assert warehouse.rows(table) == after


def test_snowflake_needs_an_opt_in(snowflake):
    warehouse = build(snowflake, DAMAGED[:3])
    with pytest.raises(NotApprovedError, match=r"emulator.*allow_untested_engine") as refusal:
        warehouse.repair()
    assert "UPDATE" in refusal.value.plan.sql
    with pytest.raises(RefusedError, match="allow_untested_engine"):
        warehouse.undo(refusal.value.plan.digest)
    assert warehouse.rows() == versions(DAMAGED[:3])


@pytest.mark.parametrize(
    ("engine", "options", "cause"),
    [("mysql", "ENGINE = MyISAM", "MyISAM"), ("sqlite", "", "cannot write to")],
)
def test_without_transactions_there_is_only_the_script(new_database, engine, options, cause):
    warehouse = build(new_database(engine), options=options)
    before = warehouse.rows()
    with pytest.raises(NotApprovedError, match=cause) as refusal:
        warehouse.repair()
    plan = refusal.value.plan
    assert (warehouse.rows(), plan.rows_changed) == (before, 5)
    assert cause in plan.cannot_apply[0]
    if engine == "mysql":
        run_by_hand(warehouse.database, plan.sql)
        assert warehouse.rows() == versions(REPAIRED)


@pytest.mark.slow
def test_trino_gets_only_a_script_which_runs_as_far_as_its_memory_connector_allows(trino):
    from trino.exceptions import TrinoUserError

    with pytest.raises(NotApprovedError, match="Trino, which has no transaction") as refusal:
        build(trino).apply("0123456789ab")
    script = refusal.value.plan.sql
    statements = "\n".join(line for line in script.splitlines() if not line.startswith("--")).split(";\n")
    merges = 0
    for statement in statements:
        if statement.strip().startswith("MERGE"):
            merges += 1
            with pytest.raises(TrinoUserError, match="does not support modifying table rows"):
                trino.execute(statement)
        else:
            trino.execute(statement)
    assert merges == 5
