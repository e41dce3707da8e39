"""How much a cutoff may excuse."""

import pytest

from airflow_provider_integrity import IntegrityError, Side, reconcile

CUTOFF = {"column": "seen", "at": "2026-03-08"}


def rows(first, last, key="range"):
    return f"SELECT {key} AS id, DATE '2026-03-09' AS seen FROM range({first}, {last})"


@pytest.mark.parametrize(
    ("total", "limit", "most"), [(1000, None, 500), (150, None, 100), (1000, "5%", 50), (1000, 7, 7), (1000, 0, 0)]
)
def test_past_the_limit_there_is_no_verdict(compare, total, limit, most):
    cutoff = {**CUTOFF, "max_in_flight": limit}
    result = compare(rows(0, total), rows(most, total), cutoff=cutoff)
    assert (result.passed, result.in_flight) == (True, most)
    with pytest.raises(IntegrityError, match=f" {most + 1} differing row.*max_in_flight allows {most}"):
        compare(rows(0, total), rows(most + 1, total), cutoff=cutoff)


@pytest.mark.parametrize("key", ["id", []])
def test_the_rows_of_a_repeated_key_all_count(compare, key):
    with pytest.raises(IntegrityError, match="999 differing rows"):
        compare(rows(0, 1000, "1"), rows(0, 1, "1"), cutoff=CUTOFF, key=key)
    assert compare(rows(0, 1000, "1"), rows(0, 999, "1"), cutoff={**CUTOFF, "max_in_flight": 1}, key=key).passed


def test_late_rows_that_only_the_target_has_count_too(compare):
    with pytest.raises(IntegrityError, match="999 differing rows"):
        compare(rows(0, 1), rows(0, 1000), cutoff=CUTOFF)


@pytest.mark.parametrize("seen", ["9999-12-31", "58000-01-01", "infinity"])
def test_a_time_in_the_target_that_has_not_come_yet_excuses_nothing(compare, seen):
    target = f"SELECT range AS id, DATE '{seen}' AS seen FROM range(2)"
    result = compare("SELECT 0 AS id, DATE '2026-01-01' AS seen", target, cutoff=CUTOFF)
    assert (result.totals["drifted"], result.totals["extra"], result.in_flight) == (1, 1, 0)


@pytest.mark.parametrize("seen", ["9999-12-31", "infinity"])
def test_nor_does_one_in_the_source(compare, seen):
    source = f"SELECT range AS id, DATE '{seen}' AS seen FROM range(2)"
    result = compare(source, "SELECT 0 AS id, DATE '2026-01-01' AS seen", cutoff=CUTOFF)
    assert (result.totals["drifted"], result.totals["missing"], result.in_flight) == (1, 1, 0)


def test_a_target_may_hold_the_local_time_of_any_zone(compare):
    target = "SELECT 0 AS id, now() + INTERVAL 14 HOUR AS seen"
    assert compare("SELECT 0 AS id, DATE '2019-01-01' AS seen", target, cutoff={**CUTOFF, "at": "2020-01-01"}).passed


def test_such_a_run_records_no_baseline(table, tmp_path):
    sides, known = (table(rows(0, 1000)), table(rows(0, 1))), tmp_path / "known.json"
    with pytest.raises(IntegrityError, match="max_in_flight"):
        reconcile(*sides, {"key": "id", "cutoff": CUTOFF}, baseline=known, update_baseline=True)
    assert not known.exists()


@pytest.mark.parametrize(("moved", "message"), [(700, "At least .* differing rows"), (50, "max_rows_moved")])
def test_with_incomplete_totals_there_is_no_verdict_either(postgres, table, moved, message):
    source = Side(postgres.url, query="SELECT id, DATE '2026-03-09' AS seen FROM generate_series(0, 999) AS id")
    with pytest.raises(IntegrityError, match=message):
        reconcile(source, table(rows(0, 1)), {"key": "id", "cutoff": CUTOFF}, max_rows_moved=moved)


@pytest.mark.parametrize("limit", [0.5, -1, "many"])
def test_a_limit_is_a_count_or_a_share(compare, limit):
    with pytest.raises(IntegrityError, match="max_in_flight"):
        compare(rows(0, 1), rows(0, 1), cutoff={**CUTOFF, "max_in_flight": limit})
