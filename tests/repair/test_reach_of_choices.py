"""A choice does what the sample leads a person to expect, and settles nothing else."""

import pytest

from tests.support.decisions import by_hand, choosing, repair_and_undo, written
from tests.support.repairs import build, reasons, versions

pytestmark = pytest.mark.heavy

SINCE_1900 = -46021
MISSED_LOOKUP = [(1, "a", "x", 0, None, "Y"), (2, "a", "y", SINCE_1900, None, "Y")]


def with_emails(duck, rows):
    warehouse = build(duck, rows, type1=["email"])
    duck.execute("ALTER TABLE dim ADD email TEXT; UPDATE dim SET email = 'mail' || sk")
    return warehouse


@pytest.mark.parametrize(
    "rows",
    [MISSED_LOOKUP, pytest.param([(1, "a", "x", 10, 5, "N"), (2, "a", "y", 5, None, "Y")], marks=pytest.mark.slow)],
)
def test_no_type1_value_is_lost_while_it_is_in_doubt_which_version_is_current(duck, tmp_path, rows):
    warehouse = with_emails(duck, rows)
    plan = warehouse.plan(decisions=choosing(warehouse, tmp_path, stale_type1="take_current"))
    assert plan.steps == []
    assert "which version is current" in reasons(plan, "type1_column_varies")


@pytest.mark.slow
def test_a_version_that_the_usual_steps_close_takes_the_current_value(duck, tmp_path):
    warehouse = with_emails(duck, [(1, "a", "x", 0, None, "Y"), (2, "a", "y", 10, None, "Y")])
    _, (dim,) = repair_and_undo(warehouse, choosing(warehouse, tmp_path, stale_type1="take_current"))
    assert {row[-1] for row in dim} == {"mail2"}


def test_start_at_load_with_no_order_to_go_by_does_not_overrule_the_evidence(duck, tmp_path):
    warehouse = build(duck, MISSED_LOOKUP + [(n, f"m{n}", "x", 0, None, "Y") for n in range(3, 9)])
    duck.execute("ALTER TABLE dim ALTER sk TYPE TEXT USING md5(sk::TEXT)")
    assert warehouse.plan().steps == []
    plan = warehouse.plan(decisions=choosing(warehouse, tmp_path, overlap="start_at_load"))
    assert plan.steps == []
    assert "Use set_window" in reasons(plan, "overlapping_windows")


@pytest.mark.slow
@pytest.mark.parametrize("line", [{"choice": "drop"}, {"choice": "set_window", "valid_from": "2026-01-26"}])
def test_a_choice_for_one_version_does_not_settle_the_order_of_others(duck, tmp_path, line):
    warehouse = build(
        duck, [(1, "a", "x", 0, None, "Y"), (2, "a", "z", 20, None, "Y"), (3, "a", "y", SINCE_1900, None, "Y")]
    )
    assert warehouse.plan().steps == []
    plan = warehouse.plan(decisions=by_hand(warehouse, tmp_path, line | {"version": 2}))
    assert "shorten_overlaps" not in {step.name for step in plan.steps}


@pytest.mark.slow
def test_a_missed_lookup_is_not_hidden_among_late_changes(duck, tmp_path):
    rows = [(1, "a", "x", 0, 10, "N"), (2, "a", "y", 10, 5, "N"), (3, "a", "late", 5, None, "Y")]
    warehouse = build(duck, [*rows, (4, "a", "new", SINCE_1900, None, "Y")])
    assert [group["cause"] for group in written(warehouse, tmp_path)["groups"]] == ["missed_lookup"]


def test_a_version_that_ends_a_day_late_takes_over_from_one_that_is_dropped(duck, tmp_path):
    rows = [(1, "a", "x", 0, 11, "N"), (2, "a", "x", 10, None, "Y"), (3, "a", "y", 0, 0, "N")]
    warehouse = build(duck, rows, deletes="closes_window", checks={"convention_mismatch": "off"})
    _, (dim,) = repair_and_undo(warehouse, by_hand(warehouse, tmp_path, {"choice": "drop", "version": 2}))
    assert dim == versions([(1, "a", "x", 0, None, "Y"), rows[2]])


@pytest.mark.slow
def test_merging_tombstones_leaves_live_versions_that_no_finding_lists(duck, tmp_path):
    rows = [(n, "a", "x", n, n + 1 if n < 4 else None, "NY"[n == 4]) for n in range(1, 5)]
    warehouse = build(duck, rows, deletes="tombstone", deleted_flag="gone", checks={"redundant_version": "off"})
    duck.execute("ALTER TABLE dim ADD gone BOOLEAN; UPDATE dim SET gone = sk > 2")
    _, (dim,) = repair_and_undo(warehouse, choosing(warehouse, tmp_path, unchanged_version="merge"))
    assert sorted(row[0] for row in dim) == [1, 2, 3]


def test_overlaps_that_are_left_on_evidence_are_decided_apart(duck, tmp_path):
    nested = [(1, "a", "x", 0, None, "Y"), (2, "a", "y", 3, 4, "N")]
    unflagged = [(3, "b", "x", 0, None, "Y"), (4, "b", "y", 5, None, "N")]
    groups = written(build(duck, nested + unflagged), tmp_path)["groups"]
    assert [{line["key"] for line in group["findings"]} for group in groups] == [{"id='a'"}, {"id='b'"}]


@pytest.mark.slow
def test_a_file_that_shows_earlier_choices_waits_until_they_are_applied(duck, tmp_path):
    rows = [(1, "a", "w", 0, 0, "N"), (2, "a", "x", 0, 5, "N"), (3, "a", "y", 5, 9, "N"), (4, "a", "z", 12, None, "Y")]
    warehouse = build(duck, rows, checks={"convention_mismatch": "off"})
    del warehouse.dimension["surrogate_key"]
    first = choosing(warehouse, tmp_path, empty_version="drop_empty")
    second = written(warehouse, tmp_path, decisions=first)
    second["groups"][0]["findings"][0] |= {"choice": "drop", "version": "no3"}  # z in the sample, and y in the table
    second["groups"][0]["findings"].append(second["groups"][0]["findings"][0] | {"choice": "reopen", "version": None})
    assert warehouse.plan(decisions=second).steps == []
    warehouse.repair(decisions=first)
    assert {row[2] for row in repair_and_undo(warehouse, second)[1][0]} == {"x", "y"}


@pytest.mark.slow
def test_the_version_of_today_keeps_its_type1_value_against_one_loaded_ahead(duck, tmp_path):
    warehouse = with_emails(duck, [(1, "a", "x", 0, 40_000, "Y"), (2, "a", "y", 40_000, None, "N")])
    assert warehouse.plan(decisions=choosing(warehouse, tmp_path, stale_type1="take_current")).steps == []
