"""The same rows mean different things under different conventions."""

from datetime import date, datetime, timedelta

import pytest

from airflow_provider_integrity import audit
from tests.support.scd2_tables import DATES, FEB, JAN, MAR, create, dimension, subjects

DAY = timedelta(days=1)
CLOSED_CLOSED = {"interval": "closed_closed", "step": "1 day"}


@pytest.fixture
def run(new_database):
    def run(rows, columns=DATES, **settings):
        database = new_database("duckdb")
        create(database, "dim", columns, rows)
        return audit(dimension(**settings), database.url)

    return run


def two_versions(keys, end=FEB, open_end=None):
    return [row for key in keys for row in ((key, JAN, end), (key, FEB, open_end))]


def test_touching_dates_are_healthy_when_closed_open_and_overlap_when_closed_closed(run):
    rows = two_versions([1])
    assert run(rows).totals == {}
    assert run(rows, **CLOSED_CLOSED).totals == {"overlapping_windows": 1}


def test_consecutive_dates_are_healthy_when_closed_closed_and_leave_a_gap_when_closed_open(run):
    rows = two_versions([1], FEB - DAY)
    assert run(rows, **CLOSED_CLOSED).totals == {}
    assert run(rows).totals == {"history_gap": 1}


def test_both_settings_wrong_are_one_finding_that_names_both(run):
    (finding,) = run(two_versions(range(50), FEB - DAY, date(9999, 12, 31))).findings
    assert finding.check == "convention_mismatch"
    assert "open_end: 9999-12-31 and interval: closed_closed with step: 1 day" in finding.message


def test_a_wrong_step_is_named(run):
    rows = two_versions(range(20), datetime(2025, 1, 31, 23, 59, 59))
    (finding,) = run(rows, DATES | {"valid_from": "TIMESTAMP", "valid_to": "TIMESTAMP"}, **CLOSED_CLOSED).findings
    assert "step: 1 second" in finding.message


@pytest.mark.parametrize(("stored", "declared"), [("2099-12-31",) * 2, ("infinity", "9999-12-31 23:59:59.999999")])
def test_an_unusual_open_end_is_named_and_can_be_declared(run, stored, declared):
    rows = two_versions(range(20), open_end=stored)
    (finding,) = run(rows).findings
    assert f"open_end: {declared}" in finding.message
    assert run(rows, open_end=declared).totals == {}


def test_damage_in_a_misdeclared_table_is_still_reported(run):
    rows = two_versions(range(99), FEB - DAY) + two_versions([99], MAR)
    assert subjects(run(rows)) == {("convention_mismatch", None), ("overlapping_windows", (99,))}


def test_a_table_that_mixes_two_conventions_is_damaged(run):
    assert run(two_versions(range(90), FEB - DAY) + two_versions(range(90, 100))).totals["history_gap"] == 90
    rows = two_versions(range(90), open_end=date(9999, 12, 31)) + two_versions(range(90, 100))
    assert run(rows).totals == {"sentinel_inconsistent": 90}


def test_a_table_that_is_broken_for_every_key_is_reported_as_broken(run):
    assert run(two_versions(range(50), FEB + 3 * DAY)).totals == {"overlapping_windows": 50}


@pytest.mark.parametrize(
    ("end", "open_end", "check", "setting"),
    [
        (FEB - DAY, None, "history_gap", "step: 1 day"),
        (FEB, date(9999, 12, 31), "sentinel_inconsistent", "open_end: 9999-12-31"),
    ],
)
def test_five_rows_make_a_convention_and_fewer_get_a_hint(run, end, open_end, check, setting):
    assert run(two_versions(range(5), end, open_end)).totals == {"convention_mismatch": 1}
    result = run(two_versions(range(4), end, open_end))
    assert result.totals == {check: 4}
    assert setting in result.warnings[0]


def test_a_wrong_interval_is_one_finding_when_few_keys_are_in_scope(new_database):
    database = new_database("duckdb")
    create(database, "dim", DATES, [*two_versions(range(20), FEB - DAY), (99, JAN, MAR - DAY), (99, MAR, None)])
    assert audit(dimension(), database.url, since=MAR).totals == {"convention_mismatch": 1}


def test_without_the_mismatch_check_the_declaration_stands(run):
    rows = two_versions(range(50))
    assert run(rows, **CLOSED_CLOSED, checks={"convention_mismatch": "off"}).totals == {"overlapping_windows": 50}


@pytest.mark.parametrize(
    ("flag_type", "yes", "no", "declared"),
    [
        ("VARCHAR", "Current", "Expired", "Current"),
        ("VARCHAR", " yes", "no", None),
        ("VARCHAR", "False", "True", False),
        ("BOOLEAN", True, False, "Y"),
        ("BOOLEAN", False, True, "false"),
        ("INTEGER", -1, 0, None),
        ("INTEGER", 1, 2, "1"),
        ("INTEGER", 2, 1, 2),
        ("DOUBLE", 0, 1, "N"),
    ],
)
def test_flags_are_read_however_they_are_spelled(run, flag_type, yes, no, declared):
    rows = [(1, JAN, FEB, no), (1, FEB, None, yes), (2, JAN, None, no)]
    result = run(rows, DATES | {"flag": flag_type}, current_flag="flag", current_value=declared)
    assert subjects(result) == {("current_flag_mismatch", (2,))}


def test_a_flag_that_is_never_set_asks_for_current_value(run):
    result = run([(1, JAN, None, "Current")], DATES | {"flag": "VARCHAR"}, current_flag="flag")
    assert "current_value" in result.warnings[0]


@pytest.mark.parametrize(("closed", "live", "fires"), [(5, 4, True), (5, 5, False), (4, 0, False)])
def test_mass_expiry_takes_a_majority_and_five_members(run, closed, live, fires):
    rows = [(key, JAN, FEB if key < closed else None) for key in range(closed + live)]
    rows += [(key, MAR, None) for key in range(100, 150)]  # not yet alive
    assert run(rows, deletes="closes_window").totals == ({"mass_expiry": 1} if fires else {})


def test_members_that_close_at_different_instants_are_no_mass_expiry(run):
    rows = [(key, JAN, datetime(2025, 2, 1, 0, 0, key)) for key in range(9)]
    columns = DATES | {"valid_to": "TIMESTAMP"}
    assert run(rows, columns, deletes="closes_window").totals == {}
    assert run(rows, columns).totals == {"no_current_row": 9}


def test_mass_expiry_sees_tombstones_and_members_that_came_back(run):
    history = [(JAN, FEB, False), (FEB, MAR, True), (MAR, None, False)]
    rows = [(key, *version) for key in range(8) for version in history]
    (finding,) = run(rows, DATES | {"gone": "BOOLEAN"}, deletes="tombstone", deleted_flag="gone").findings
    assert finding.check == "mass_expiry"
    assert [(window.start[:10], window.end[:10]) for window in finding.windows] == [("2025-02-01", "2025-03-01")]


def test_accepting_a_mass_expiry_does_not_hide_the_next(run):
    def history(end):
        return [row for key in range(6) for row in ((key, JAN, FEB), (key, MAR, end))]

    (first,) = run(history(None), deletes="closes_window").findings
    settings = {"deletes": "closes_window", "accept": [{"id": first.id, "reason": "Undone in March"}]}
    assert run([*history(None), (9, MAR, MAR + DAY)], **settings).passed
    assert run(history(MAR + 9 * DAY), **settings).totals == {"mass_expiry": 1}


def test_a_repeated_placeholder_is_a_duplicate_surrogate_key(run):
    rows, columns = [(1, JAN, None, 1), (None, None, None, -1)], DATES | {"sk": "INTEGER"}
    settings = {"surrogate_key": "sk", "unknown_member": -1}
    assert run(rows, columns, **settings).totals == {}
    assert subjects(run([*rows, rows[1]], columns, **settings)) == {("duplicate_surrogate_key", None)}


def test_the_last_nanosecond_stays_in_its_day_and_can_be_the_open_end(run):
    columns = DATES | {"valid_from": "TIMESTAMP_NS", "valid_to": "TIMESTAMP_NS"}
    rows = two_versions([1], "2025-01-31 23:59:59.999999999", "infinity")  # as DuckDB reads pandas' Timestamp.max
    settings = {"interval": "closed_closed", "step": "1 microsecond", "open_end": "2262-04-11 23:47:16.854775807"}
    assert run(rows, columns, **settings).totals == {}


def test_digits_past_the_microsecond_get_a_warning(run):
    columns = DATES | {"valid_from": "TIMESTAMP_NS", "valid_to": "TIMESTAMP_NS"}
    assert not run([(1, "2025-01-01 00:00:00.000001", None)], columns).warnings
    assert "microsecond" in run([(1, "2025-01-01 00:00:00.000000001", None)], columns).warnings[0]
