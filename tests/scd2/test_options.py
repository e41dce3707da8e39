"""Severities, acceptance, the listing cap, since, baselines and explain."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from airflow_provider_integrity import IntegrityError, audit, explain
from airflow_provider_integrity.scd2.detection.incremental import MOST_FAULTY_MEMBERS
from tests.support.scd2_tables import APR, DATES, FEB, JAN, MAR, create, dimension, subjects

COLUMNS = DATES | {"loaded": "TIMESTAMP"}
SLOW_ENGINES = [pytest.param(engine, marks=pytest.mark.slow) for engine in ("trino", "spark", "snowflake")]
SALES = [{"table": "sales", "business_key": "id", "event_time": "sold_at", "measure": "amount"}]


@pytest.fixture
def database(new_database):
    """Keys 1 and 2 overlap in February, 3 has a gap then, and 4 is healthy. Only 2 and 4 were loaded in April."""
    database = new_database("duckdb")
    rows = [(1, JAN, MAR, JAN), (1, FEB, None, FEB), (2, JAN, MAR, JAN), (2, FEB, None, APR)]
    create(database, "dim", COLUMNS, [*rows, (3, JAN, FEB, JAN), (3, MAR, None, MAR), (4, JAN, None, APR)])
    sales = [(1, JAN, 900), (1, FEB, 5), (2, FEB, 7), (2, FEB, 7), (3, FEB, 100), (4, FEB, 1)]
    create(database, "sales", {"id": "INTEGER", "sold_at": "DATE", "amount": "DECIMAL(9,2)"}, sales)
    return database


def check(result, name):
    return next(each for each in result.checks if each.check == name)


def id_of(database, key):
    return next(finding.id for finding in audit(dimension(), database.url).findings if finding.key == {"id": key})


def test_findings_are_ranked_by_severity_and_then_measure(database):
    off = {"fact_fanout": "off", "fact_no_version": "off"}
    result = audit(dimension(facts=SALES, checks=off), database.url)
    ranked = [(finding.key["id"], finding.impact[0].rows, finding.impact[0].measure) for finding in result.findings]
    assert ranked == [(2, 2, "14.00"), (1, 1, "5.00"), (3, 1, "100.00")]
    assert list(result.to_pandas()["measure"]) == [Decimal(14), Decimal(5), Decimal(100)]


def test_severity_can_be_changed_and_a_check_switched_off(database):
    conventions = dimension(checks={"overlapping_windows": "off"})
    result = audit(conventions, database.url)
    assert (result.verdict, result.totals) == ("match", {"history_gap": 1})
    assert check(result, "overlapping_windows").outcome == "not_run"
    assert audit(conventions, database.url, fail_on="high").verdict == "divergent"

    raised = audit(dimension(checks={"overlapping_windows": "low", "history_gap": "critical"}), database.url)
    assert not raised.passed
    assert [finding.severity for finding in raised.findings] == ["critical", "low", "low"]


def test_a_check_that_lacks_what_it_needs_is_not_run(database):
    result = audit(dimension(facts=[{"table": "sales", "business_key": "id"}]), database.url)
    assert {each.check for each in result.checks if each.outcome == "not_run"} == {
        "current_flag_mismatch", "duplicate_surrogate_key", "business_key_variant", "type1_column_varies",
        "type2_column_never_changes", "redundant_version", "repeated_tombstone", "source_mismatch", "fact_fk_missing",
        "fact_outside_window", "fact_no_version", "fact_fanout", "fact_on_unknown_member", "fact_wrong_member",
        "null_surrogate_key",
    }  # fmt: skip
    assert "event_time" in check(result, "fact_fanout").reason


def test_a_check_says_which_links_it_left_out(database):
    result = audit(dimension(facts=[*SALES, {"table": "sales", "business_key": "id"}]), database.url)
    assert check(result, "fact_fanout").outcome == "failed"
    assert "did not run on sales (id)" in check(result, "fact_fanout").reason


@pytest.mark.parametrize("cap", [0, 1])
def test_the_cap_cuts_the_list_and_never_the_totals(database, cap):
    result = audit(dimension(), database.url, max_findings=cap)
    assert (len(result.findings), result.truncated, result.verdict) == (cap, True, "divergent")
    assert result.totals == {"overlapping_windows": 2, "history_gap": 1}


def test_an_accepted_finding_is_listed_last_and_fails_nothing_until_it_expires(database):
    first, second = id_of(database, 1), id_of(database, 2)
    accept = [{"id": first, "reason": "Known"}, {"id": second, "reason": "Soon", "expires": "2999-01-01"}]
    result = audit(dimension(accept=accept), database.url)
    assert (result.verdict, result.totals, result.accepted, result.warnings) == ("match", {"history_gap": 1}, 2, [])
    assert [finding.accepted for finding in result.findings] == [None, "Known", "Soon"]

    accept[1]["expires"] = "2020-01-01"
    expired = audit(dimension(accept=[*accept, {"id": "9f2c41d07a", "reason": "Gone"}]), database.url)
    assert (expired.verdict, expired.accepted) == ("divergent", 1)
    assert f"{second} in dim expired" in expired.warnings[0]
    assert "match no finding" in expired.warnings[1]


def test_since_reads_loaded_at_and_checks_whole_histories(database):
    result = audit(dimension(loaded_at="loaded"), database.url, since="2025-04-01T02:00:00+02:00")
    assert subjects(result) == {("overlapping_windows", (2,))}
    assert (result.dimensions[0].keys, result.dimensions[0].keys_in_scope, result.warnings) == (4, 2, [])


def test_since_without_loaded_at_reads_the_windows_and_warns(database):
    # A change dated 1 March may have come at any hour of that day.
    database.execute("UPDATE dim SET valid_to = '2025-02-15' WHERE id = 1 AND valid_to IS NOT NULL")
    result = audit(dimension(), database.url, since="2025-03-01T06:00:00Z")
    assert subjects(result) == {("overlapping_windows", (2,)), ("history_gap", (3,))}
    assert "Backdated changes go unseen" in result.warnings[0]


@pytest.mark.parametrize("engine", ["csv", "sqlite", "duckdb", "postgres", "mysql", *SLOW_ENGINES])
@pytest.mark.parametrize("settings", [{"loaded_at": "loaded"}, {}])
def test_since_takes_in_its_whole_day_where_timestamps_hold_only_dates(new_database, tmp_path, engine, settings):
    rows = [(1, JAN, APR, JAN), (1, MAR, None, MAR), (2, JAN, FEB, FEB)]
    columns, url = {"id": "INTEGER"} | dict.fromkeys(["valid_from", "valid_to", "loaded"], "TIMESTAMP"), None
    if engine == "csv":
        lines = [",".join(str(cell or "") for cell in row) for row in (columns, *rows)]
        (tmp_path / "dim.csv").write_text("\n".join(lines))
        settings = settings | {"file": str(tmp_path / "dim.csv")}
    else:
        create(database := new_database(engine), "dim", columns, rows)
        url = database.url
    since = "2025-03-01T06:00:00Z" if "loaded_at" in settings else "2025-04-01T06:00:00Z"
    assert audit(dimension(**settings), url, since=since).totals == {"overlapping_windows": 1}


def test_since_takes_in_its_whole_second_and_no_more_where_there_are_times(database):
    database.execute("UPDATE dim SET loaded = '2025-04-01 06:00:00' WHERE id = 1")
    result = audit(dimension(loaded_at="loaded"), database.url, since="2025-04-01T06:00:00.25Z")
    assert subjects(result) == {("overlapping_windows", (1,))}


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_since_sees_the_old_facts_that_a_reload_with_new_surrogate_keys_left_behind(new_database, engine):
    database = new_database(engine)
    create(database, "dim", COLUMNS | {"sk": "INTEGER"}, [(1, JAN, None, APR, 70), (2, JAN, None, JAN, 8)])
    create(database, "sales", {"sk": "INTEGER", "sold_at": "DATE"}, [(7, FEB), (70, FEB), (8, FEB)])
    facts = [{"table": "sales", "surrogate_key": "sk", "event_time": "sold_at"}]
    result = audit(dimension(surrogate_key="sk", loaded_at="loaded", facts=facts), database.url, since=APR)
    assert subjects(result) == {("fact_fk_missing", (7,))}


def test_since_warns_of_a_row_that_was_closed_with_no_new_load_time(database):
    database.execute("UPDATE dim SET valid_to = '2025-04-02' WHERE id = 1 AND valid_to IS NULL")
    (warning,) = audit(dimension(loaded_at="loaded"), database.url, since=APR).warnings
    assert "a window closed after since: their loaded is older" in warning


def test_since_sees_new_orphans_and_not_old_ones(database):
    database.execute("INSERT INTO sales VALUES (8, '2025-01-01', 1), (9, '2025-04-02', 1)")
    found = subjects(audit(dimension(loaded_at="loaded", facts=SALES), database.url, since=APR))
    assert {key for name, key in found if name == "fact_no_version"} == {(9,)}


def test_since_sees_a_new_bad_fact_of_an_untouched_member_as_a_full_audit_does(database, tmp_path):
    database.execute("INSERT INTO sales VALUES (3, '2025-02-20', 1), (1, '2025-03-20', 1)")
    conventions, baseline = dimension(loaded_at="loaded", facts=SALES), tmp_path / "baseline.json"
    database.execute("UPDATE dim SET loaded = '2025-01-01'")
    audit(conventions, database.url, baseline=baseline, update_baseline=True)
    result = audit(conventions, database.url, since="2025-02-15", baseline=baseline)
    assert subjects(result) == {("fact_no_version", (3,))}
    assert (result.findings[0].impact[0].measure, result.findings[0].status) == ("101.00", "known")
    assert result.baseline.resolved == 0


@pytest.mark.parametrize(("orphans", "old_faults"), [(MOST_FAULTY_MEMBERS, 0), (MOST_FAULTY_MEMBERS + 5, 1)])
def test_since_checks_every_fact_when_very_many_new_ones_are_bad(database, orphans, old_faults):
    database.execute(f"INSERT INTO sales SELECT 100 + range, '2025-04-02', 1 FROM range({orphans})")
    result = audit(dimension(loaded_at="loaded", facts=SALES), database.url, since=APR, max_findings=0)
    assert result.totals["fact_no_version"] == orphans + old_faults


def test_a_baseline_tells_new_from_known_and_resolved_past_the_cap(database, tmp_path):
    baseline = tmp_path / "baseline.json"
    audit(dimension(), database.url, max_findings=0, baseline=baseline, update_baseline=True)
    same = audit(dimension(), database.url, baseline=baseline)
    assert (same.verdict, same.baseline.verdict, same.baseline.known) == ("divergent", "match", 3)

    database.execute(
        "DELETE FROM dim WHERE id = 1; UPDATE dim SET valid_to = '2025-01-15' WHERE id = 3 AND loaded < '2025-02-01'"
    )
    result = audit(dimension(), database.url, max_findings=1, fail_on="high", baseline=baseline)
    summary = result.baseline
    assert (summary.new, summary.known, summary.resolved, summary.verdict) == (1, 1, 1, "divergent")
    assert [(finding.check, finding.status) for finding in result.findings] == [("history_gap", "new")]


def test_what_was_not_looked_at_is_never_resolved(database, tmp_path):
    baseline = tmp_path / "baseline.json"
    audit(dimension(), database.url, baseline=baseline, update_baseline=True)
    accept = [{"id": id_of(database, 1), "reason": "Known"}]
    summary = audit(dimension(checks={"history_gap": "off"}, accept=accept), database.url, baseline=baseline).baseline
    assert (summary.known, summary.resolved, summary.unchecked) == (1, 0, 2)

    database.execute("UPDATE dim SET valid_to = '2025-02-01' WHERE valid_to = '2025-03-01'")
    summary = audit(dimension(loaded_at="loaded"), database.url, since=APR, baseline=baseline).baseline
    assert (summary.resolved, summary.unchecked) == (1, 2)


def test_a_baseline_never_overwrites_an_input(database):
    with pytest.raises(IntegrityError):
        audit(dimension(), database.url, baseline=database.url, update_baseline=True)
    assert audit(dimension(), database.url).totals


def test_explain_gives_one_finding_with_its_rows_and_repair(database):
    (finding,) = explain(id_of(database, 2).upper(), dimension(), database.url, dialect="postgres").findings
    assert [(version.start, version.end) for version in finding.versions] == [
        ("2025-01-01T00:00:00Z", "2025-03-01T00:00:00Z"),
        ("2025-02-01T00:00:00Z", None),
    ]
    assert finding.versions[0].cells["valid_to"] == "2025-03-01"
    assert "UPDATE" in finding.repair_sql
    for unknown in ("0" * 15, "1 OR 1=1"):
        with pytest.raises(IntegrityError, match="finding"):
            explain(unknown, dimension(), database.url)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "mysql"])
def test_a_long_history_is_shown_around_its_damage(new_database, engine):
    database, days = new_database(engine), [JAN + timedelta(days=n) for n in range(101)]
    rows = [(1, days[n], days[n + 1] if n < 99 else None, JAN) for n in range(100) if n != 20]
    create(database, "dim", COLUMNS, rows)
    (finding,) = audit(dimension(), database.url).findings
    assert (len(finding.versions), finding.versions_total) == (30, 99)
    assert {str(days[19]), str(days[21])} <= {version.cells["valid_from"] for version in finding.versions}
    assert len(explain(finding.id, dimension(), database.url).findings[0].versions) == 99


def test_loads_on_different_days_are_different_incidents(new_database):
    database, start = new_database("duckdb"), datetime(2025, 1, 1)
    columns = {"id": "INTEGER", "sk": "INTEGER", **dict.fromkeys(["valid_from", "valid_to", "loaded"], "TIMESTAMP")}
    day = [start + timedelta(days=n) for n in range(9)]
    rerun = [(key, key + 10 * run, day[1], None, day[1] + timedelta(minutes=run)) for key in (1, 2) for run in (0, 5)]
    # The versions after the unclosed ones were themselves closed by later loads, on different days.
    unclosed = [
        (key, key * 100 + n, *version)
        for key in (3, 4, 5)
        for n, version in enumerate([(day[0], None, day[0]), (day[2], day[key], day[key]), (day[key], None, day[key])])
    ]
    shifted = [
        (key, key * 100 + n, *version)
        for key, load in ((6, day[6]), (7, day[6]), (8, day[8]), (9, day[8]))
        for n, version in enumerate([(day[0], load + timedelta(hours=5.5), load), (load, None, load)])
    ]
    rows = [(*row, row[2].day) for row in rerun + unclosed + shifted]
    create(database, "dim", columns | {"segment": "INTEGER"}, rows)
    result = audit(dimension(surrogate_key="sk", loaded_at="loaded"), database.url)
    assert {(incident.cause, incident.at, incident.keys) for incident in result.incidents} == {
        ("merge_ran_twice", "2025-01-02T00:05:00Z", 2),
        ("versions_not_closed", "2025-01-03T00:00:00Z", 3),
        ("time_zone_shift", "2025-01-07T00:00:00Z", 2),
        ("time_zone_shift", "2025-01-09T00:00:00Z", 2),
    }
    assert all(finding.incident for finding in result.findings)
