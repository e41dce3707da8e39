"""A repair reads times in the table's own format and zone, and writes them back so."""

from datetime import date, datetime

import pytest

from airflow_provider_integrity import audit
from tests.support.repairs import WINDOW, Warehouse
from tests.support.scd2_tables import create
from tests.support.time_stars import LOOKUP, NEW_YORK, YYYYMMDD, star

HIGH = 2**63 - 1
JAN, NOON = datetime(2025, 1, 1), datetime(2025, 3, 1, 12)
WHOLE_DAYS = {"interval": "closed_closed", "step": "1 day"}
EPOCH = {"event_time": {"column": "sold", "format": "epoch_seconds"}}
# The windows' type, two starts, the open end, the first version's right end, and the settings.
# Then the facts' type, times that stay on that version, one that moves to the next, and the link's settings.
CASES = {
    "date_key": (
        ("DATE", date(2025, 1, 1), date(2025, 3, 1), None, date(2025, 3, 1), {}),
        ("INTEGER", [20250228, -1, 20250231], 20250301, {"event_time": YYYYMMDD}),
    ),
    "yyyymmdd": (
        ("INTEGER", 20240101, 20240301, 99991231, 20240229, {"time_format": "yyyymmdd", **WHOLE_DAYS}),
        ("INTEGER", [20240229], 20240301, {"event_time": YYYYMMDD}),
    ),
    "yyyymmdd_as_text": (
        ("VARCHAR", "20240101", "20250101", "99999999", "20241231", {"time_format": "yyyymmdd", **WHOLE_DAYS}),
        ("VARCHAR", ["20241231"], "20250101", {"event_time": YYYYMMDD}),
    ),
    "epoch": (
        ("BIGINT", 5, 1_740_830_400_001, HIGH, 1_740_830_400_001, {"time_format": "epoch_milliseconds"}),
        ("BIGINT", [1_740_830_400], 1_740_830_401, EPOCH),
    ),
    "sequence": (
        ("BIGINT", 1, HIGH - 5, None, HIGH - 6, {"time_format": "sequence", "interval": "closed_closed", "step": 1}),
        ("BIGINT", [HIGH - 6], HIGH - 5, {}),
    ),
    "lookup": (("TIMESTAMP", JAN, NOON, None, NOON, {}), ("INTEGER", [1, 2, 99], 3, {"event_time": LOOKUP})),
    "local_facts": (
        ("TIMESTAMP", JAN, NOON, None, NOON, {}),
        ("TIMESTAMP", [datetime(2025, 3, 1, 6, 59)], datetime(2025, 3, 1, 7), {"timezone": NEW_YORK}),
    ),
    "local_windows": (
        ("TIMESTAMP", JAN, datetime(2025, 3, 9, 2, 30), None, datetime(2025, 3, 9, 2, 30), {"timezone": NEW_YORK}),
        ("BIGINT", [1_741_503_599], 1_741_505_400, EPOCH),  # the clocks go from 02:00 to 03:00
    ),
}
QUICK = {("duckdb", "sequence"), ("postgres", "yyyymmdd"), ("mysql", "local_facts")}


def unclosed(database, case):
    (window, first, second, open_end, end, settings), (time, staying, moving, link) = CASES[case]
    create(
        database,
        "calendar",
        {"day_key": "INTEGER", "full_date": "DATE"},
        [(1, date(2025, 2, 28)), (2, date(2025, 3, 1)), (3, date(2025, 3, 2))],
    )
    versions, facts = [(1, 1, first, open_end), (2, 1, second, open_end)], [(1, 1, one) for one in (*staying, moving)]
    versions += [(3, 2, first, end), (4, 2, second, open_end)]
    conventions = star(database, window, versions, time, facts, link, open_end=open_end, **settings)
    return Warehouse(database, conventions["dimensions"]["dim"])


def assert_mended(database, case):
    (*_, open_end, end, _), (_, staying, _, _) = CASES[case]
    assert database.execute("SELECT valid_to FROM dim ORDER BY sk") == [(end,), (open_end,)] * 2
    assert database.execute("SELECT sk FROM sales ORDER BY amount") == [(1,)] * len(staying) + [(2,)]


@pytest.mark.parametrize(
    ("engine", "case"),
    [
        pytest.param(engine, case, marks=[pytest.mark.slow] * ((engine, case) not in QUICK))
        for engine in ("duckdb", "postgres", "mysql", "snowflake")
        for case in CASES
    ],
)
def test_an_unclosed_version_is_mended_and_restored(new_database, engine, case):
    warehouse, options = unclosed(new_database(engine), case), {"allow_untested_engine": True}
    before, plan = warehouse.state(), warehouse.plan()
    assert (plan.rows_changed, plan.left) == (2, [])
    warehouse.apply(plan.digest, **options)
    assert_mended(warehouse.database, case)
    assert warehouse.findings() == []
    warehouse.undo(plan.digest, **options)
    assert warehouse.state() == before


@pytest.mark.parametrize("case", [pytest.param(case, marks=[pytest.mark.slow] * (case != "lookup")) for case in CASES])
def test_the_previews_do_the_same(duck, case):
    warehouse = unclosed(duck, case)
    for check in ("overlapping_windows", "fact_outside_window"):
        duck.execute(next(finding.repair_sql for finding in warehouse.findings() if finding.check == check))
    assert_mended(duck, case)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("engine", ["sqlite", "trino"])
def test_a_plan_is_made_where_none_is_applied(new_database, engine, case):
    plan = unclosed(new_database(engine), case).plan()
    assert (plan.rows_changed, plan.left) == (2, [])


def test_a_dated_fact_moves_only_if_its_day_has_one_version(duck):
    versions = [(1, 1, JAN, datetime(2025, 2, 1)), (2, 1, datetime(2025, 2, 1), NOON), (3, 1, NOON, None)]
    facts = [(1, 1, date(2025, 2, 28)), (1, 1, date(2025, 3, 1)), (1, 1, date(2025, 3, 2))]
    conventions = star(duck, "TIMESTAMP", versions, "DATE", facts)
    Warehouse(duck, conventions["dimensions"]["dim"]).repair()
    assert duck.execute("SELECT sk FROM sales ORDER BY amount") == [(2,), (1,), (3,)]
    assert audit(conventions, duck.url).totals == {"fact_outside_window": 1}


@pytest.mark.slow
def test_an_open_end_is_respelled_as_the_number_that_the_date_stands_for(duck):
    versions = [(1, 1, 20250101, 99991231), (2, 2, 20250101, None)]
    conventions = star(duck, "INTEGER", versions, time_format="yyyymmdd", open_end="9999-12-31")
    Warehouse(duck, conventions["dimensions"]["dim"]).repair()
    assert duck.execute("SELECT valid_to FROM dim") == [(99991231,)] * 2


def test_an_end_that_its_column_cannot_hold_is_left(duck):
    duck.execute("CREATE TABLE dim (id INT, valid_from BIGINT, valid_to INT)")
    duck.execute("INSERT INTO dim VALUES (1, 1, NULL), (1, 3000000000, NULL)")

    assert Warehouse(duck, WINDOW | {"time_format": "sequence"}).plan().rows_changed == 0


def test_facts_leave_any_placeholder(duck):
    versions = [(-1, None, None, None), (-2, None, None, None), (1, 1, JAN, None)]
    facts = [(-1, 1, NOON), (-2, 1, NOON), (-2, 9, NOON)]
    conventions = star(duck, "TIMESTAMP", versions, "TIMESTAMP", facts, {"business_key": "id"}, unknown_member=[-1, -2])
    Warehouse(duck, conventions["dimensions"]["dim"]).repair()
    assert duck.execute("SELECT sk FROM sales ORDER BY amount") == [(1,), (1,), (-2,)]


def test_a_step_spans_the_hour_that_the_clock_skips(duck):
    before, after = datetime(2025, 3, 9, 1, 59, 59), datetime(2025, 3, 9, 3)
    versions = [(1, 1, JAN, before), (2, 1, after, None), (3, 2, JAN, None), (4, 2, after, None)]
    conventions = star(duck, "TIMESTAMP", versions, timezone=NEW_YORK, interval="closed_closed", step="1 second")
    warehouse = Warehouse(duck, conventions["dimensions"]["dim"])
    assert {finding.key["id"] for finding in warehouse.findings()} == {2}
    warehouse.repair()
    assert duck.execute("SELECT valid_to FROM dim ORDER BY sk") == [(before,), (None,)] * 2


@pytest.mark.slow
def test_a_date_dimension_in_a_file_serves_facts_on_a_server(postgres, tmp_path):
    warehouse, days = unclosed(postgres, "lookup"), tmp_path / "days.csv"
    days.write_text("day_key,full_date\n1,2025-02-28\n2,2025-03-01\n3,2025-03-02\n")
    warehouse.dimension["facts"][0]["event_time"] = LOOKUP | {"lookup": str(days)}
    warehouse.repair()
    assert_mended(postgres, "lookup")


@pytest.mark.slow
def test_a_start_with_a_zone_becomes_an_end_in_local_time(duck):
    duck.execute("CREATE TABLE dim (id INT, valid_from TIMESTAMPTZ, valid_to TIMESTAMP)")
    duck.execute("INSERT INTO dim VALUES (1, '1950-01-01 00:00:00+00', NULL), (1, '2025-07-01 16:00:00.5+00', NULL)")
    warehouse = Warehouse(duck, WINDOW | {"timezone": NEW_YORK})
    warehouse.repair()
    assert duck.execute("SELECT MAX(valid_to) FROM dim") == [(datetime(2025, 7, 1, 12, 0, 0, 500_000),)]
    assert warehouse.findings() == []
