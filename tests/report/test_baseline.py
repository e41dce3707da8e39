import json

import pytest

from airflow_provider_integrity.model.baseline_entries import BaselineEntry, RunEntries
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.model.locations import StoredFiles
from airflow_provider_integrity.storage.baselines import apply_baseline, load_baseline
from tests.report import samples

A, B = BaselineEntry("here", "a", "drifted"), BaselineEntry("here", "b", "missing")
ELSEWHERE = BaselineEntry("there", "c", "missing")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.json"


def run(location, entries, *, update=False, subject="orders", listed=None, scopes=("here",)):
    listed = list(entries) if listed is None else listed
    seen = RunEntries(subject, entries, listed, covers=lambda _, entry: entry.scope in scopes, fails=bool)
    result = samples.drifted(*[(1, 2)] * len(listed))
    apply_baseline(result, seen, load_baseline(location), update=update)
    return result


def standing(result):
    return result.baseline.new, result.baseline.known, result.baseline.resolved, result.baseline.unchecked


def test_with_no_file_everything_is_new_and_nothing_is_written(path):
    result = run(path, {"1": A})
    assert (standing(result), result.baseline.verdict) == ((1, 0, 0, 0), "divergent")
    assert "No baseline" in result.warnings[0]
    assert not path.exists()


def test_the_run_that_updates_reports_against_the_old_baseline(path):
    first, second = run(path, {"1": A}, update=True), run(path, {"1": A})
    assert (standing(first), first.baseline.verdict, first.baseline.updated) == ((1, 0, 0, 0), "divergent", True)
    assert (standing(second), second.baseline.verdict, second.warnings) == ((0, 1, 0, 0), "match", [])
    assert second.verdict == "divergent"


def test_new_known_and_resolved_are_told_apart_and_the_file_stays(path):
    run(path, {"1": A, "2": B}, update=True)
    before = path.read_bytes()
    result = run(path, {"3": B, "1": A})
    assert (standing(result), result.baseline.resolved_ids) == ((1, 1, 1, 0), ["2"])
    assert [difference.status for difference in result.differences] == ["new", "known"]
    assert path.read_bytes() == before


@pytest.mark.parametrize("changed", [BaselineEntry("here", "other", "drifted"), BaselineEntry("here", "a", "missing")])
def test_a_known_key_that_goes_wrong_in_a_new_way_is_new(path, changed):
    run(path, {"1": A}, update=True)
    assert standing(run(path, {"1": changed})) == (1, 0, 0, 0)


def test_what_is_out_of_scope_is_not_resolved_and_outlives_an_update(path):
    run(path, {"1": A, "2": ELSEWHERE}, update=True)
    result = run(path, {"3": B}, update=True)
    assert (standing(result), result.baseline.resolved_ids) == ((1, 0, 1, 1), ["1"])
    assert load_baseline(path).entries == {"2": ELSEWHERE, "3": B}


def test_damage_that_was_resolved_is_new_when_it_returns(path):
    run(path, {"1": A}, update=True)
    run(path, {}, update=True)
    assert standing(run(path, {"1": A})) == (1, 0, 0, 0)


def test_one_new_entry_far_past_the_listing_cap_decides(path):
    known = {f"{number:016x}": A for number in range(50_000)}
    run(path, known, update=True, listed=[])
    result = run(path, known | {"last": B}, listed=list(known)[:3])
    assert (standing(result), result.baseline.verdict) == ((1, 50_000, 0, 0), "divergent")


def test_the_file_does_not_depend_on_the_order_of_entries(path):
    run(path, {"1": A, "2": B, "3": A}, update=True)
    before = path.read_bytes()
    run(path, {"3": A, "2": B, "1": A}, update=True)
    assert path.read_bytes() == before


def test_a_baseline_of_another_subject_is_an_error_and_is_not_replaced(path):
    run(path, {"1": A}, update=True)
    with pytest.raises(InputError, match="recorded for orders, but this run checks returns"):
        run(path, {"1": A}, subject="returns", update=True)
    assert load_baseline(path).subject == "orders"


WHOLE = {"format": 1, "kind": "baseline", "subject": "orders", "groups": []}


@pytest.mark.parametrize(
    "content",
    [
        "",
        "[]",
        "\xff",
        json.dumps(WHOLE)[:-2],
        json.dumps(WHOLE | {"kind": "reconcile"}),
        json.dumps(WHOLE | {"format": "1"}),
        json.dumps(WHOLE | {"subject": None}),
        json.dumps(WHOLE | {"groups": [{"scope": "s", "category": "c", "entries": {"1": 5}}]}),
        json.dumps(WHOLE | {"groups": [{"scope": "s", "category": "c", "entries": []}]}),
    ],
)
def test_a_damaged_baseline_is_an_error_and_not_an_empty_one(path, content):
    path.write_text(content, encoding="latin-1")
    with pytest.raises(InputError, match="is damaged"):
        load_baseline(path)


def test_a_newer_format_is_refused(path):
    path.write_text(json.dumps({"format": 2, "kind": "baseline"}))
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        load_baseline(path)


def test_a_baseline_on_an_object_store(s3):
    location = StoredFiles(f"{s3.url}/known.json", s3.filesystem)
    assert standing(run(location, {"1": A}, update=True)) == (1, 0, 0, 0)
    assert standing(run(location, {"1": A, "2": B})) == (1, 1, 0, 0)
