"""A sync, in each state and each form of its report."""

import json

import pytest

from airflow_provider_integrity import report
from airflow_provider_integrity.cli import main
from tests.report.samples import matching, repair_result, sync_result
from tests.report.test_html import words

NOTHING = {"steps": [], "samples": [], "rows_changed": 0, "inserted": 0, "updated": 0, "deleted": 0}
NONE_LEFT = {"keys_left": 0, "left": []}
APPLIED = {"action": "apply", "applied": True}
ROWS, LEFT = "7 rows (2 inserted, 4 updated, 1 deleted).", "3 differing keys are left."
STATES = {
    "plan": ({}, f"PLANNED: Sync D would change {ROWS} {LEFT} Nothing was written.", {"apply", "undo"}),
    "nothing to do": (NOTHING | NONE_LEFT, "NOTHING TO APPLY: Sync D changes no rows.", set()),
    "only keys left": (NOTHING, f"NOTHING TO APPLY: Sync D changes no rows. {LEFT}", set()),
    "by hand": (
        NONE_LEFT | {"cannot_apply": ["It is MyISAM."]},
        f"PLANNED: Sync D would change {ROWS} Nothing was written, and its script can only be run by hand.",
        set(),
    ),
    "applied": (APPLIED | NONE_LEFT, f"SYNCED: Sync D changed {ROWS}", {"undo"}),
    "applied in part": (APPLIED, f"PARTLY SYNCED: Sync D changed {ROWS} {LEFT}", {"undo"}),
    "a retry": (
        NOTHING | {"action": "apply", "already_done": True},
        "ALREADY APPLIED: Sync D is on record as such, so nothing was written.",
        {"undo"},
    ),
    "undone": ({"action": "undo", "undone": True}, "UNDONE: Restored 7 rows of sync D.", set()),
}


@pytest.mark.parametrize(("changes", "headline", "offers"), STATES.values(), ids=STATES)
def test_each_state_says_what_happened_and_what_can_be_done_next(changes, headline, offers):
    result = sync_result(digest="D", **changes)
    page = words(result)
    assert report.headline(result) == headline
    assert report.headline(report.parse_report(report.xcom_payload(result, "counts"))) == headline
    assert ("INTEGRITY_ALLOW_APPLY=D integrity sync ... --apply" in page) == ("apply" in offers)
    assert ("INTEGRITY_ALLOW_APPLY=undo:D integrity sync ... --undo D" in page) == ("undo" in offers)
    assert all(reason in page and reason in report.render_text(result) for reason in result.cannot_apply)


def test_the_default_variable_is_not_named_under_a_header_that_knows_the_tasks_own():
    assert "integrity_allow_apply" in report.render_html(sync_result())
    assert "integrity_allow_apply" not in report.render_html(sync_result(), header="Arm orders_allow")


def test_a_repair_says_how_to_arm_it_too():
    assert "INTEGRITY_ALLOW_APPLY=5be0c1d2a9f3 integrity repair ... --apply" in words(repair_result(cannot_apply=[]))


@pytest.mark.parametrize("show", [words, lambda result: " ".join(report.render_text(result).split())])
def test_it_states_the_moves_the_samples_and_what_is_left(show):
    shown = show(sync_result())
    assert "revenue 1,249,000.00 1,250,060.10 +1,060.10 1,250,000.10" in shown
    assert "8 unknown 7" in shown and "It has a subquery." in shown and "NULL" not in shown
    assert "3 groups by region move" in shown and "40 41 41" in shown
    assert "inserted" in shown and "19.90" in shown and "AID" in shown
    assert "The source lacks them." in shown and "X-2" in shown


def test_a_change_at_the_end_of_a_long_cell_is_in_view():
    row = {"before": {"note": "x" * 900 + "old"}, "after": {"note": "x" * 900 + "new"}}
    result = sync_result(samples=[{"key": {"id": 1}, "steps": ["update"], "rows": [row]}])
    assert "xold'" in report.render_text(result) and "<mark>new</mark>" in report.render_html(result)


def test_with_no_key_the_keys_that_are_left_are_values():
    shown = report.xcom_payload(sync_result(key="_whole_row").model_copy(update={"key": []}), "keys")
    assert shown["left"][0]["count"] == 3 and "keys" not in shown["left"][0]


def test_xcom_keeps_the_counts_however_much_is_cut():
    left = [{"reason": "extra", "sentence": "s", "count": 5000, "keys": [{"id": n} for n in range(5000)]}]
    payload = report.xcom_payload(sync_result(left=left, sql="SELECT 1;\n" * 9000), "values", 2048)
    assert len(json.dumps(payload)) <= 2048 and payload["sql"] is None and "left" in payload["cut"]
    assert [payload[name] for name in ("digest", "inserted", "updated", "deleted")] == ["7c1e44b09d2a", 2, 4, 1]


def test_a_sync_is_no_check_on_a_sign_off_page():
    assert "All match 1 of 1 check passed." in words(matching(), sync_result())
    assert "No verdict These reports are repairs and syncs only." in words(repair_result(), sync_result())


def test_the_command_shows_a_stored_one(tmp_path, capsys):
    (tmp_path / "sync.json").write_text(report.render_json(sync_result()))
    assert report.load_report(tmp_path / "sync.json") == sync_result()
    assert main(["report", str(tmp_path / "sync.json")]) == 0
    assert capsys.readouterr().out == report.render_text(sync_result())
