"""What a plan does, what it leaves for a person, and how it is narrowed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import sqlglot

from airflow_provider_integrity import plan_repair
from airflow_provider_integrity.model.errors import InputError
from tests.support.repairs import DAMAGED, FACTS, HIGH, UNCLOSED, Warehouse, build, reasons, sales, versions


def steps(plan):
    return [step.name for step in plan.steps]


def test_planning_only_reads_and_accounts_for_every_finding(duck):
    warehouse = build(duck, DAMAGED, FACTS)
    stored = Path(duck.url).read_bytes()
    plan = warehouse.plan()
    assert Path(duck.url).read_bytes() == stored
    assert sum(plan.closed.values()) + len(plan.left) == len(warehouse.findings())
    assert "inside a longer one" in reasons(plan, "overlapping_windows")
    assert plan.digest in plan.sql.splitlines()[0]
    assert "moves 3 fact(s) of sales to another version, with a measure of 340.00" in plan.sql
    assert json.loads(json.dumps(plan.to_dict()))["applied"] is False
    assert plan.to_pandas()["rows"].sum() == 9


def test_what_needs_a_person_is_left_alone(duck):
    rows = [
        (1, "deleted", "old", 0, None, "Y"),  # the textbook repair would close this one and reopen the next
        (2, "deleted", "new", 5, 9, "N"),
        (3, "rivals", "x", 0, None, "Y"),
        (4, "rivals", "y", 0, None, "N"),
        (5, "inverted", "x", 9, 2, "N"),
        (6, None, "x", 0, HIGH, "Y"),
        (7, "third value", "x", 0, None, "DELETED"),
        (8, "flagged but closed", "x", 0, 5, "Y"),
        (9, "would be redundant", "x", 0, None, "Y"),
        (10, "would be redundant", "x", 5, None, "Y"),
        (11, "healthy", "x", 0, 5, "N"),
        (12, "healthy", "y", 5, None, "Y"),
    ]
    plan = build(duck, rows).plan()
    assert (plan.steps, plan.closed) == ([], {})
    assert "nothing to change" in plan.sql
    assert "would make a new finding (no_current_row)" in reasons(plan, "current_flag_mismatch")
    assert "would make a new finding (redundant_version)" in reasons(plan, "overlapping_windows")
    assert "start together" in reasons(plan, "duplicate_valid_from")


def test_a_harmful_step_is_left_out_for_that_member_alone(duck):
    redundant = [(3, "b", "x", 0, None, "Y"), (4, "b", "x", 5, None, "Y")]
    warehouse = build(duck, [*UNCLOSED, *redundant, redundant[1]])
    warehouse.repair()
    assert warehouse.rows() == versions([(1, "a", "old", 0, 10, "N"), UNCLOSED[1], *redundant])


def test_gaps_are_closed_only_on_request_and_labelled(duck):
    rows = [(1, "gap", "x", 0, 3, "N"), (2, "gap", "y", 5, None, "Y"), (3, "gone", "x", 0, 4, "N")]
    warehouse = build(duck, rows)
    plan = warehouse.plan()
    assert not plan.steps
    assert "close_gaps" in reasons(plan, "history_gap") and "close_gaps" in reasons(plan, "no_current_row")
    applied = warehouse.repair(close_gaps=True)
    assert [step.name for step in applied.steps if step.guess] == ["close_gaps", "reopen_members"]
    assert "(A GUESS): reopen_members" in applied.sql
    assert warehouse.rows() == versions([(1, "gap", "x", 0, 5, "N"), rows[1], (3, "gone", "x", 0, None, "Y")])


def test_narrowing(duck):
    warehouse = build(duck, DAMAGED, FACTS)
    ids = {(finding.check, finding.key["id"]): finding.id for finding in warehouse.findings() if finding.key}
    overlap = ids["overlapping_windows", "a"]
    assert steps(warehouse.plan(only=[overlap])) == ["shorten_overlaps", "clear_flags", "repoint_facts"]
    by_check = warehouse.plan(only=["sentinel_inconsistent", "dim"])
    assert steps(by_check) == ["respell_open_ends"]
    assert "scope" in reasons(by_check, "exact_duplicate_row")
    assert "shorten_overlaps" not in steps(warehouse.plan(exclude=[overlap]))
    facts_untouched = warehouse.plan(exclude=["fact_outside_window", "fact_fk_missing"])
    assert not {"shorten_overlaps", "repoint_facts"} & set(steps(facts_untouched))
    nothing = warehouse.plan(exclude="dim", only=["0" * 15])
    assert not nothing.steps and "No finding has the id" in nothing.warnings[0]


def test_nothing_is_planned_for_an_accepted_finding(duck):
    warehouse = build(duck, [*UNCLOSED, *DAMAGED[3:7]])
    overlaps = [finding.id for finding in warehouse.findings() if finding.check == "overlapping_windows"]
    warehouse.dimension["accept"] = [{"id": id_, "reason": "known"} for id_ in overlaps]
    plan = warehouse.plan()
    assert not plan.steps
    assert "accepted" in reasons(plan, "overlapping_windows") and "accepted" in reasons(plan, "exact_duplicate_row")


def test_nothing_is_planned_under_a_wrong_convention(duck):
    plan = build(duck, [*((n, str(n), "x", 0, HIGH, "Y") for n in range(10, 40)), *DAMAGED[3:6]]).plan()
    assert not plan.steps
    assert "another convention" in reasons(plan, "exact_duplicate_row")


@pytest.mark.parametrize(
    ("kind", "on", "off", "declared"),
    [
        ("BOOLEAN", True, False, {}),
        ("INTEGER", 1, 0, {}),
        ("VARCHAR", "True", "False", {}),
        ("VARCHAR", "active", "expired", {"current_value": "active"}),
        ("INTEGER", 1, None, {}),
    ],
)
def test_flags_are_spelled_as_the_table_spells_them(duck, kind, on, off, declared):
    healthy = [(3, "b", "x", 0, 5, off), (4, "b", "y", 5, None, on)] if off in ("expired", None) else []
    warehouse = build(duck, [(*row[:-1], on) for row in UNCLOSED] + healthy, flag=kind, **declared)
    duck.execute(warehouse.plan().sql)
    assert duck.execute("SELECT is_current FROM dim WHERE sk = 1") == [(off,)]


def test_only_sure_facts_are_repointed(duck):
    rows = [
        (-1, "?", "none", 0, None, "Y"),
        *[(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, None, "Y")],
        (3, "b", "x", 5, None, "Y"),
        *[(4, "c", "x", 9, 2, "N"), (5, "c", "y", 0, None, "Y")],
    ]
    unsure = [(3, "a", 1, 1), (3, "b", 1, 2), (4, "c", 5, 3), (77, "nobody", 5, 4), (77, None, 5, 5)]
    warehouse = build(duck, rows, [*unsure, (-1, "a", 11, 6), (2, "a", 3, 7), (1, None, 15, 8)], unknown_member=-1)
    warehouse.repair()
    assert warehouse.rows("sales") == sales([*unsure, (2, "a", 11, 6), (1, "a", 3, 7), (2, None, 15, 8)])


def test_a_version_is_not_shortened_from_under_facts_that_cannot_follow(duck):
    warehouse = build(duck, UNCLOSED, [(1, "a", -5, 1), (1, "a", 12, 2)])  # the first is misplaced already
    duck.execute("CREATE VIEW recent AS FROM sales")
    warehouse.dimension["facts"][0]["table"] = "recent"
    plan = warehouse.plan()
    assert not plan.steps
    assert "leave facts outside" in reasons(plan, "overlapping_windows")


def test_facts_that_join_by_time_move_without_being_changed(duck):
    warehouse = build(duck, UNCLOSED, FACTS[:3])
    del warehouse.dimension["facts"][0]["surrogate_key"]
    assert [(facts.rows, facts.measure) for facts in warehouse.plan().moved] == [(2, "40.00")]


def test_a_member_that_agrees_with_its_source_is_not_made_to_differ(duck):
    rows = [(1, "gone", "x", 0, 4, "N"), (2, "here", "x", 0, 4, "N")]
    warehouse = build(duck, rows, source={"table": "source"})
    duck.execute("CREATE TABLE source AS SELECT 'here' AS id, 'x' AS segment")
    warehouse.repair(close_gaps=True)
    assert warehouse.rows() == versions([rows[0], (2, "here", "x", 0, None, "Y")])


def test_a_source_mismatch_says_whether_the_plan_may_close_it(duck):
    warehouse = build(duck, [*UNCLOSED, (3, "stale", "old", 0, HIGH, "Y")], source={"table": "source"})
    duck.execute("CREATE TABLE source AS SELECT unnest(['a', 'stale']) AS id, 'new' AS segment")
    left = [found for found in warehouse.repair().left if found.check == "source_mismatch"]
    assert {found.key["id"]: "may close" in found.reason for found in left} == {"a": True, "stale": False}
    assert [found.key for found in warehouse.findings() if found.check == "source_mismatch"] == [{"id": "stale"}]


@pytest.mark.parametrize(
    ("sharer", "reason"), [("dimension", "holds the dimension other"), ("link", "has another link by sk")]
)
def test_a_surrogate_key_that_something_else_depends_on_is_not_repointed(duck, sharer, reason):
    # Repointed, the two rows would be twins, and the first would be outside its version at its other time.
    warehouse = build(duck, [(1, "a", "old", 0, 10, "N"), UNCLOSED[1]], [(1, "a", 12, 5), (2, "a", 12, 5)])
    duck.execute("ALTER TABLE sales ADD COLUMN other_time TIMESTAMP")
    conventions, (link,) = warehouse.conventions, warehouse.dimension["facts"]
    warehouse.dimension["facts"].append(link | {"measure": None})
    assert warehouse.plan().rows_changed == 1  # the same link twice wants the same version
    if sharer == "link":
        duck.execute("UPDATE sales SET other_time = '2026-01-02' WHERE sk = 1")
        warehouse.dimension["facts"][1] |= {"table": "main.sales", "event_time": "other_time"}
    else:
        window = {"valid_from": "sold_at", "valid_to": "other_time"}
        conventions["dimensions"]["other"] = {"table": "main.SALES", "business_key": "id", **window}
    plan = plan_repair(conventions, duck.url, only=["dim"])
    assert plan.steps == []
    assert reason in reasons(plan, "fact_outside_window")


def test_facts_stay_where_their_window_check_is_switched_off(duck):
    facts = [(1, "a", 12, 5)]
    warehouse = build(duck, UNCLOSED, facts, checks={"fact_outside_window": "off"})
    warehouse.repair()
    assert warehouse.state() == [versions([(1, "a", "old", 0, 10, "N"), UNCLOSED[1]]), sales(facts)]


def test_the_script_of_a_file_repoints_its_facts_in_the_database(duck, tmp_path):
    warehouse = build(duck, UNCLOSED, [(1, "a", 12, 5)])
    duck.execute(f"COPY dim TO '{tmp_path}/dim.parquet'")
    warehouse.dimension |= {"table": None, "file": str(tmp_path / "dim.parquet")}
    plan = warehouse.plan()
    assert (steps(plan)[-1], plan.cannot_apply) == ("repoint_facts", ["dim is a file."])


def test_no_step_makes_new_twins_where_old_ones_are_removed(duck):
    twin, misspelled = (1, "a", "x", 0, None, "Y"), (1, "a", "x", 0, HIGH, "Y")
    warehouse = build(duck, [twin, twin, misspelled, DAMAGED[2]])
    assert "make different rows identical" in reasons(warehouse.repair(), "sentinel_inconsistent")
    assert warehouse.rows() == versions([twin, misspelled, DAMAGED[2]])
    assert warehouse.plan().steps == []


def test_an_end_is_never_rounded(duck):
    duck.execute(
        "CREATE TABLE dim (id INTEGER, since TIMESTAMP, until DATE);"
        "INSERT INTO dim VALUES (1, '2026-01-01', NULL), (1, '2026-02-01 12:00:00', NULL);"
        "CREATE TABLE fine (id INTEGER, since TIMESTAMP_NS, until TIMESTAMP_NS);"
        "INSERT INTO fine VALUES (1, '2026-01-01', NULL), (1, '2026-02-01 12:00:00.123456789', NULL)"
    )
    declared = {"business_key": "id", "valid_from": "since", "valid_to": "until"}
    assert not Warehouse(duck, declared | {"table": "dim"}).plan().steps
    Warehouse(duck, declared | {"table": "fine"}).repair()
    assert duck.execute("SELECT max(until) = max(since) FROM fine") == [(True,)]


def test_the_digest_covers_the_table_the_changes_and_the_rows_but_no_others(duck, tmp_path):
    warehouse = build(duck, DAMAGED[:3])
    digest = warehouse.plan().digest
    elsewhere = replace(duck, url=shutil.copy(duck.url, tmp_path / "copy.duckdb"))
    assert Warehouse(elsewhere, warehouse.dimension).plan().digest != digest
    duck.execute("UPDATE dim SET segment = 'other' WHERE sk = 3")
    assert warehouse.plan().digest == digest
    duck.execute("UPDATE dim SET segment = 'other' WHERE sk = 2")
    assert warehouse.plan().digest != digest


@pytest.mark.slow
def test_a_hundred_thousand_findings_make_a_few_statements(duck):
    duck.execute(
        "CREATE TABLE dim AS SELECT id, DATE '2026-01-01' + CAST(version AS INTEGER) AS since, NULL::DATE AS until"
        " FROM range(20000) AS members (id), (VALUES (0), (1), (1)) AS versions (version);"
        "UPDATE dim SET until = '9999-12-31' WHERE since = '2026-01-01'"
    )
    warehouse = Warehouse(duck, {"table": "dim", "business_key": "id", "valid_from": "since", "valid_to": "until"})
    applied = warehouse.repair()
    assert (sum(applied.closed.values()), applied.left, applied.rows_changed) == (100_000, [], 40_000)
    assert applied.sql.count(";\n") < 15
    assert duck.execute("SELECT COUNT(*), COUNT(until), MAX(until) = MAX(since) FROM dim") == [(40_000, 20_000, True)]


def test_a_file_is_planned_with_no_database():
    plan = plan_repair(Path(__file__).parents[1] / "cases/scd2/dbt_sentinel_switched_on.yml", dialect="PostgreSQL")
    assert (steps(plan), plan.cannot_apply) == (["respell_open_ends"], ["dbt_sentinel_switched_on is a file."])
    assert sqlglot.parse(plan.sql, read="postgres")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only": ["overlaping_windows"]}, "Did you mean 'overlapping_windows'"),
        ({"dialect": "snowflak"}, "Did you mean 'snowflake'"),
        ({"undo_schema": "a.b"}, "one schema"),
    ],
)
def test_bad_options(duck, options, message):
    with pytest.raises(InputError, match=message):
        build(duck).plan(**options)


def test_one_table_is_not_repaired_under_two_names(duck):
    dimension = build(duck, UNCLOSED).dimension
    with pytest.raises(InputError, match="same table"):
        plan_repair({"dimensions": {"one": dimension, "two": dimension}}, duck.url)
