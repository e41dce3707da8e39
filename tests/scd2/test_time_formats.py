"""Times as warehouses keep them: as numbers, through a date dimension, as days and in local time."""

import csv
from datetime import date, datetime, timedelta

import pytest

from airflow_provider_integrity import audit, explain
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.report import render_explanation
from tests.support.scd2_tables import create, dimension, subjects
from tests.support.time_stars import LOOKUP, NEW_YORK, YYYYMMDD, star

ENGINES = ("duckdb", "postgres", "mysql", "sqlite", "trino", "spark", "snowflake")


def engines(*quick):
    """All of them. Besides DuckDB, only the `quick` ones are in every run."""
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in ("duckdb", *quick))) for name in ENGINES]


def at_fault(result, check="fact_outside_window"):
    """The positions of the facts."""
    total = sum(int(finding.impact[0].measure) for finding in result.findings if finding.check == check)
    return [n for n in range(total.bit_length()) if total >> n & 1]


def windows(result, check):
    return [(w.start, w.end) for finding in result.findings if finding.check == check for w in finding.windows]


@pytest.fixture
def duck(new_database):
    return new_database("duckdb")


@pytest.mark.parametrize("engine", engines("mysql"))
@pytest.mark.parametrize(
    "held_in", ["INTEGER", *(pytest.param(of, marks=pytest.mark.slow) for of in ("VARCHAR", "DOUBLE"))]
)
def test_windows_and_facts_as_yyyymmdd(new_database, engine, held_in):
    database, spell = new_database(engine), str if held_in == "VARCHAR" else int
    versions = [
        (1, 1, 20240101, 20240229),
        (2, 1, 20240301, 99991231),
        (3, 2, 10101, 20241230),
        (4, 2, 20250101, 99991231),
    ]
    times = [20240229, 20240301, 0, -1, 20250231, 20230229, 21000229, 20251301, 250301, 202403010, 24000229]
    conventions = star(
        database,
        held_in,
        [(sk, key, spell(start), spell(end)) for sk, key, start, end in versions],
        held_in,
        [(1, 1, spell(time)) for time in times],
        {"event_time": YYYYMMDD},
        time_format="yyyymmdd",
        interval="closed_closed",
        step="1 day",
        open_end=99991231,
    )
    result = audit(conventions, database.url)
    assert subjects(result) == {("history_gap", (2,)), ("fact_outside_window", (1,))}
    assert windows(result, "history_gap") == [("2024-12-31T00:00:00Z", "2025-01-01T00:00:00Z")]
    assert at_fault(result) == [1, 10]
    assert any(warning.startswith("8 rows of sales have no") for warning in result.warnings)


@pytest.mark.parametrize("engine", engines("postgres"))
def test_windows_and_facts_as_epoch_numbers(new_database, engine):
    database, noon = new_database(engine), 1_740_830_400
    change = noon * 10**6 + 1
    versions = [(1, 1, -(10**15), change), (2, 1, change, 2**63 - 1), (3, 2, 5, change + 1), (4, 2, change, 2**63 - 1)]
    facts = [(1, 1, noon), (1, 1, noon + 1), (2, 1, noon + 1), (2, 1, 0), (2, 1, noon * 1000)]
    link = {"event_time": {"column": "sold", "format": "epoch_seconds"}}
    settings = {"time_format": "epoch_microseconds", "open_end": 2**63 - 1}
    result = audit(star(database, "BIGINT", versions, "BIGINT", facts, link, **settings), database.url)
    assert subjects(result) == {("overlapping_windows", (2,)), ("fact_outside_window", (1,))}
    assert windows(result, "overlapping_windows") == [("2025-03-01T12:00:00.000001Z", "2025-03-01T12:00:00.000002Z")]
    assert at_fault(result) == [1]


@pytest.mark.parametrize("engine", engines("postgres"))
def test_a_sequence_is_exact_and_shown_as_its_numbers(new_database, engine):
    database, high = new_database(engine), 2**63 - 10
    versions = [(1, 1, 9, 100), (2, 1, 100, high), (3, 1, high + 1, None), (4, 2, 0, None), (5, 2, 7, None)]
    facts = [(2, 1, high - 1), (3, 1, high), (4, 2, 0)]
    conventions = star(database, "BIGINT", versions, "BIGINT", facts, time_format="sequence")
    result = audit(conventions, database.url)
    assert result.totals == dict.fromkeys(
        ["history_gap", "fact_outside_window", "overlapping_windows", "multiple_current_rows"], 1
    )
    assert windows(result, "history_gap") == [(str(high), str(high + 1))]
    assert windows(result, "overlapping_windows") == [("7", None)]
    assert at_fault(result) == [1]
    gap = next(finding for finding in result.findings if finding.check == "history_gap")
    assert [version.start for version in gap.versions] == ["9", "100", str(high + 1)]
    assert next(one.outcome for one in result.checks if one.check == "future_valid_from") == "not_run"
    if engine == "duckdb":
        assert f"{high} to {high + 1}" in render_explanation(explain(gap.id, conventions, database.url))


def test_a_sequence_that_is_closed_at_both_ends_and_open_at_a_high_number(duck):
    versions = [(key * 2 + n, key, key + n * 50, 999_999_999 if n else key + 49) for key in range(6) for n in (0, 1)]
    conventions = star(duck, "INTEGER", versions, time_format="sequence")
    (finding,) = audit(conventions, duck.url).findings
    assert "open_end: 999999999 and interval: closed_closed with step: 1." in finding.message
    conventions["dimensions"]["dim"] |= {"open_end": 999_999_999, "interval": "closed_closed", "step": 1}
    assert audit(conventions, duck.url).findings == []


def test_since_cannot_narrow_a_sequence_without_load_times(duck):
    conventions = star(duck, "INTEGER", [(1, 1, 1, None), (2, 1, 2, None)], time_format="sequence")
    result = audit(conventions, duck.url, since="2026-01-01")
    assert "multiple_current_rows" in result.totals
    assert any("all of it was checked" in warning for warning in result.warnings)


def test_a_mass_expiry_in_a_sequence(duck):
    conventions = star(duck, "INTEGER", [(n, n, n, 100) for n in range(6)], time_format="sequence")
    assert windows(audit(conventions, duck.url), "mass_expiry") == [("100", None)]


@pytest.mark.parametrize(
    ("held_as", "held_in", "window"),
    [
        ("yyyymmdd", "INTEGER", (20250101, 20250231)),
        ("yyyymmdd", "INTEGER", (20250101, 0)),
        ("yyyymmdd", "INTEGER", (20250101, 202503011)),
        ("yyyymmdd", "INTEGER", (0, None)),
        ("yyyymmdd", "VARCHAR", ("20250101", "open")),
        ("yyyymmdd", "VARCHAR", ("20250101", "")),
        ("epoch_seconds", "BIGINT", (1_700_000_000, 1_700_000_000_000)),
        ("sequence", "DOUBLE", (1, 2.5)),
    ],
)
def test_an_unreadable_window_is_bad_input(duck, held_as, held_in, window):
    with pytest.raises(InputError, match=f"1 cells of 'valid_.*' in dim cannot be read as {held_as}"):
        audit(star(duck, held_in, [(1, 1, *window)], time_format=held_as), duck.url)


@pytest.mark.parametrize(
    ("window", "time", "link", "settings", "words"),
    [
        ("INTEGER", None, None, {}, "time_format: yyyymmdd"),
        ("DATE", None, None, {"time_format": "yyyymmdd"}, "leave time_format out"),
        ("DATE", "INTEGER", None, {}, "format: yyyymmdd"),
        ("INTEGER", "DATE", None, {"time_format": "sequence"}, "leave event_time out"),
        ("INTEGER", "INTEGER", {"event_time": YYYYMMDD}, {"time_format": "sequence"}, "both be a sequence"),
        ("DATE", "INTEGER", {"event_time": LOOKUP}, {}, "no table 'calendar'"),
        ("INTEGER", None, None, {"time_format": "sequence", "open_end": "9999-12-31"}, "null or a whole number"),
        ("INTEGER", None, None, {"time_format": "sequence", "step": "1 day"}, "whole number"),
    ],
)
def test_a_format_that_does_not_fit_is_refused(duck, window, time, link, settings, words):
    with pytest.raises(InputError, match=words):
        audit(star(duck, window, [], time, [], link, **settings), duck.url)


MORNING = [(1, 1, datetime(2025, 1, 1), datetime(2025, 3, 1, 8)), (2, 1, datetime(2025, 3, 1, 8), None)]


@pytest.mark.parametrize("engine", engines("sqlite"))
def test_a_date_dimension_never_doubles_a_fact_or_guesses_its_day(new_database, engine):
    database = new_database(engine)
    days = [(1, (2, 28)), (2, (3, 1)), (3, (3, 2)), (3, (3, 2)), (4, (1, 5)), (4, (5, 5))]
    create(
        database,
        "calendar",
        {"day_key": "INTEGER", "full_date": "TIMESTAMP"},
        [(k, datetime(2025, *d)) for k, d in days],
    )
    facts = [(1, 1, 1), (1, 1, 2), (2, 1, 2), (1, 1, 3), (2, 1, 1), (1, 1, 4), (2, 1, 4), (1, 1, 99)]
    result = audit(star(database, "TIMESTAMP", MORNING, "INTEGER", facts, {"event_time": LOOKUP}), database.url)
    assert at_fault(result) == [3, 4]
    assert result.findings[0].impact[0].rows == 2
    assert any(warning.startswith("3 rows of sales have no") for warning in result.warnings)


def write_csv(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.mark.parametrize(
    ("event_time", "times"),
    [
        ("sold", ["2025-03-01", "2025-03-01", "2025-03-02"]),
        ("{column: sold, format: yyyymmdd}", ["20250301", "unknown", "20250302"]),
        ("{column: sold, lookup: days.csv, key: k, value: day}", ["1", "1", "2"]),
        ("{column: sold, lookup: days.csv, key: name, value: number, format: yyyymmdd}", ["a", "a", "b"]),
    ],
)
def test_days_in_text_files(tmp_path, event_time, times):
    write_csv(tmp_path / "dim.csv", ["sk", "id", "a", "b"], *MORNING)
    write_csv(tmp_path / "sales.csv", ["sk", "sold", "amount"], *zip([2, 1, 1], times, [1, 2, 4], strict=True))
    write_csv(
        tmp_path / "days.csv",
        ["k", "name", "day", "number"],
        ["001", "a", "2025-03-01", 20250301],
        ["002", "b", "2025-03-02", 20250302],
    )
    (tmp_path / "conventions.yml").write_text(
        "dimensions: {dim: {file: dim.csv, business_key: id, surrogate_key: sk, valid_from: a, valid_to: b,"
        f" facts: [{{file: sales.csv, surrogate_key: sk, measure: amount, event_time: {event_time}}}]}}}}"
    )
    assert at_fault(audit(tmp_path / "conventions.yml")) == [2]


@pytest.mark.parametrize("engine", engines("postgres"))
def test_a_day_may_belong_to_any_version_in_force_on_it(new_database, engine):
    database, at = new_database(engine), lambda hour: datetime(2025, 3, 1) + timedelta(hours=hour)
    versions = [
        *MORNING,
        *[(3, 2, at(-99), at(10)), (4, 2, at(8), None)],  # an overlap within the day
        *[(5, 3, at(-99), at(0)), (6, 3, at(24), None)],  # a gap of just that day
        (7, 4, at(23), None),
    ]
    day, before, after = (date(2025, 3, 1) + timedelta(days=n) for n in (0, -1, 1))
    facts = [
        (1, 1, day),
        (2, 1, day),
        (2, 1, before),
        (3, 2, day),
        (4, 2, after),
        (5, 3, day),
        (6, 3, after),
        (7, 4, day),
    ]
    conventions = star(database, "TIMESTAMP", versions, "DATE", facts, {"business_key": "id"})
    result = audit(conventions, database.url)
    checks = ("fact_outside_window", "fact_fanout", "overlapping_windows", "fact_no_version", "history_gap")
    assert [at_fault(result, check) for check in checks] == [[2, 5], [3], [3], [5], [5]]


@pytest.mark.parametrize("engine", engines("postgres"))
def test_facts_in_local_time_follow_daylight_saving(new_database, engine):
    database = new_database(engine)
    changes = [datetime(2025, 1, 10, 17), datetime(2025, 7, 10, 16), datetime(2025, 11, 2, 6)]  # noon, noon, and 02:00
    versions = [
        (n, 1, start, end)
        for n, (start, end) in enumerate(zip([datetime(1900, 1, 1), *changes], [*changes, None], strict=True))
    ]
    times = [
        (1, 10, 11, 59),
        (1, 10, 12, 0),
        (7, 10, 11, 59),
        (7, 10, 12, 0),
        (11, 2, 0, 59),
        (11, 2, 1, 30),
        (11, 2, 2, 0),
    ]
    facts = [(sk, 1, datetime(2025, *time)) for time in times for sk in range(4)]
    result = audit(star(database, "TIMESTAMP", versions, "TIMESTAMP", facts, {"timezone": NEW_YORK}), database.url)
    right = [(n // 4, n % 4) for n in range(len(facts)) if n not in at_fault(result)]
    assert right == [(0, 0), (1, 1), (2, 1), (3, 2), (4, 2), (5, 2), (5, 3), (6, 3)]


@pytest.mark.parametrize("engine", ["duckdb", "mysql"])
def test_windows_in_local_days(new_database, engine):
    """The day on which the clocks go forward has 23 hours, and leaves no overlap."""
    database = new_database(engine)
    versions = [(1, 1, date(2025, 1, 1), date(2025, 3, 9)), (2, 1, date(2025, 3, 10), None)]
    versions += [(3, 2, date(2025, 1, 1), date(2025, 6, 30)), (4, 2, date(2025, 7, 2), None)]
    facts = [(sk, 1, datetime(2025, 3, 10, *time)) for time in ((3, 59), (4, 0)) for sk in (1, 2)]
    settings = {"timezone": NEW_YORK, "interval": "closed_closed", "step": "1 day"}
    conventions = star(database, "DATE", versions, "TIMESTAMP", facts, {"timezone": "UTC"}, **settings)
    result = audit(conventions, database.url)
    assert result.totals == {"fact_outside_window": 1, "history_gap": 1}
    assert at_fault(result) == [1, 2]
    assert windows(result, "history_gap") == [("2025-07-01T04:00:00Z", "2025-07-02T04:00:00Z")]
    assert "history_gap" in audit(conventions, database.url, since="2025-07-03T03:00:00Z").totals
    assert "history_gap" not in audit(conventions, database.url, since="2025-07-03T04:00:00Z").totals


@pytest.mark.parametrize("declared_on", ["facts", "dimension"])
def test_days_are_local_days(duck, declared_on):
    versions = [(1, 1, "2025-01-01 00:00:00-05", "2025-03-01 22:00:00-05"), (2, 1, "2025-03-01 22:00:00-05", None)]
    facts = [(sk, 1, day) for day in (20250301, 20250302) for sk in (1, 2)]
    zones = [{"timezone": NEW_YORK}, {}][:: 1 if declared_on == "facts" else -1]
    conventions = star(duck, "TIMESTAMPTZ", versions, "INTEGER", facts, {"event_time": YYYYMMDD} | zones[0], **zones[1])
    assert at_fault(audit(conventions, duck.url)) == [2]


def test_a_declared_zone_is_only_for_the_cells_that_name_none(new_database):
    database = new_database("sqlite")
    facts = [(2, 1, "2025-03-01 03:00:00"), (2, 1, "2025-03-01 03:00:00Z")]
    conventions = star(database, "TIMESTAMP", MORNING, "TIMESTAMP", facts, {"timezone": NEW_YORK})
    assert at_fault(audit(conventions, database.url)) == [1]


def test_since_sees_a_fact_of_its_own_day(duck):
    conventions = star(duck, "TIMESTAMP", MORNING, "INTEGER", [(1, 1, 20250601)], {"event_time": YYYYMMDD})
    assert at_fault(audit(conventions, duck.url, since="2025-06-01T15:00:00Z")) == [0]
    assert at_fault(audit(conventions, duck.url, since="2025-06-02")) == []


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_several_placeholder_members(new_database, engine):
    database, start = new_database(engine), date(1900, 1, 1)
    versions = [(-1, None, start, None), (-2, None, start, None), (-3, 0, None, None), (1, 1, date(2025, 1, 1), None)]
    facts = [(-1, None, start), (-2, 1, date(2025, 2, 1)), (-3, 7, start)]
    conventions = star(database, "DATE", versions, "DATE", facts, {"business_key": "id"}, unknown_member=[-1, -2, -3])
    result = audit(conventions, database.url)
    assert (result.totals, at_fault(result, "fact_on_unknown_member")) == ({"fact_on_unknown_member": 1}, [1])
    database.execute("INSERT INTO dim SELECT * FROM dim WHERE sk = -2")
    assert "duplicate_surrogate_key" in audit(conventions, database.url).totals


def test_the_report_says_when_facts_beside_local_windows_were_read_as_utc(duck):
    conventions = star(duck, "TIMESTAMP", MORNING, "TIMESTAMP", [(1, 1, datetime(2025, 3, 1, 12))], timezone=NEW_YORK)
    result = audit(conventions, duck.url)
    assert result.findings == []
    assert any("read as UTC" in warning for warning in result.warnings)


def test_a_sequence_takes_since_and_incidents_from_its_load_times(duck):
    duck.execute(
        "CREATE TABLE dim AS SELECT id, n AS valid_from, NULL::INT AS valid_to, n AS city,"
        " TIMESTAMP '2025-01-01' + INTERVAL (n * (id // 2 + 1)) DAY AS loaded FROM range(4) a(id), range(2) b(n)"
    )
    conventions = dimension(time_format="sequence", loaded_at="loaded")
    result = audit(conventions, duck.url, since="2025-01-03")
    assert [(incident.at, incident.keys) for incident in result.incidents] == [("2025-01-03T00:00:00Z", 2)]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_local_times_of_many_years(new_database, engine):
    database, years = new_database(engine), range(1970, 2026)
    noons = [datetime(year, 7, 1, 16) for year in years]
    versions = [(start.year, 1, start, end) for start, end in zip(noons, [*noons[1:], None], strict=True)]
    facts = [
        (year - early, 1, datetime(year, 7, 1, 12) - timedelta(seconds=early)) for year in years for early in (0, 1)
    ]
    conventions = star(database, "TIMESTAMP", versions, "TIMESTAMP", [], {"timezone": NEW_YORK, "business_key": "id"})
    database.execute(f"INSERT INTO sales VALUES {', '.join(str((sk, key, str(at), 1)) for sk, key, at in facts)}")
    result = audit(conventions, database.url)
    assert {finding.check: finding.impact[0].rows for finding in result.findings} == {
        "fact_fk_missing": 1,
        "fact_no_version": 1,
    }
