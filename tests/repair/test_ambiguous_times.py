"""A repair takes no step on a time that may well mean something else."""

from datetime import date, datetime

import pytest

from airflow_provider_integrity import audit
from airflow_provider_integrity.model.errors import InputError
from tests.support.repairs import WINDOW, Warehouse
from tests.support.scd2_tables import create
from tests.support.time_stars import LOOKUP, NEW_YORK, YYYYMMDD, star

pytestmark = pytest.mark.heavy

slow = pytest.mark.slow
MORNING, JUNE = datetime(2025, 3, 1, 8), datetime(2025, 6, 1)
VERSIONS = [(1, 1, datetime(1900, 1, 1), MORNING), (2, 1, MORNING, JUNE), (3, 1, JUNE, None)]
MILLISECONDS = {"event_time": {"column": "sold", "format": "epoch_milliseconds"}}
CALENDAR = [(7, date(1900, 1, 1)), (8, date(9999, 12, 31)), (-1, date(2000, 1, 1)), (9, date(2025, 7, 1))]
# The facts' type, times that stay on the second version, one that moves to the third, and the link's and the
# dimension's settings.
CASES = {
    "calendar": ("INTEGER", [7, 8, -1], 9, {"event_time": LOOKUP}, {}),
    "date_key": ("INTEGER", [19000101, 99991231, 19700101], 20250701, {"event_time": YYYYMMDD}, {}),
    "floor": ("DATE", [date(1900, 1, 1), date(9999, 12, 30)], date(2025, 7, 1), {}, {}),
    "unit": ("BIGINT", [1_743_500_000], 1_753_500_000_000, MILLISECONDS, {}),
    "midnights": ("TIMESTAMP", [datetime(2025, 3, 1)], datetime(2025, 7, 1), {}, {}),
    "one_zone": ("TIMESTAMP", [datetime(2025, 3, 1, 9)], datetime(2025, 6, 1, 5), {}, {"timezone": NEW_YORK}),
}


def warehouse_of(database, *star_arguments, **settings):
    return Warehouse(database, star(database, *star_arguments, **settings)["dimensions"]["dim"])


def pointers(database):
    return [sk for (sk,) in database.execute("SELECT sk FROM sales ORDER BY amount")]


def doubtful(database, case):
    time, staying, moving, link, settings = CASES[case]
    create(database, "calendar", {"day_key": "INTEGER", "full_date": "DATE"}, CALENDAR)
    facts = [(2, 1, one) for one in (*staying, moving)]
    return warehouse_of(database, "TIMESTAMP", VERSIONS, time, facts, link, **settings)


@pytest.mark.parametrize("engine", ["duckdb", *(pytest.param(one, marks=slow) for one in ("postgres", "mysql"))])
@pytest.mark.parametrize("case", CASES)
def test_a_fact_whose_time_is_in_doubt_stays(new_database, engine, case):
    warehouse = doubtful(new_database(engine), case)
    warehouse.repair()
    assert pointers(warehouse.database) == [2] * len(CASES[case][1]) + [3]


@pytest.mark.parametrize("case", ["calendar", "date_key"])
def test_a_date_key_for_unknown_is_no_time(duck, case):
    result = audit(doubtful(duck, case).conventions, duck.url)
    assert [finding.impact[0].measure for finding in result.findings] == ["12"]
    assert any(warning.startswith("2 rows of sales have no") for warning in result.warnings)
    duck.execute(result.findings[0].repair_sql)
    assert [pointers(duck)[n] for n in (0, 1, 3)] == [2, 2, 3]


@slow
def test_a_midnight_among_other_times_is_an_instant(duck):
    facts = [(2, 1, datetime(2025, 3, 1)), (2, 1, MORNING)]
    warehouse_of(duck, "TIMESTAMP", VERSIONS, "TIMESTAMP", facts).repair()
    assert pointers(duck) == [1, 2]


def test_an_evening_fact_stays_if_the_days_have_no_zone(duck):
    versions = [(1, 1, date(2025, 1, 1), date(2025, 3, 1)), (2, 1, date(2025, 3, 1), None)]
    facts = [(1, 1, datetime(2025, 2, 28, 21)), (1, 1, datetime(2025, 3, 1, 1))]
    warehouse = warehouse_of(duck, "DATE", versions, "TIMESTAMP", facts, {"timezone": NEW_YORK})
    assert any("read as UTC days" in warning for warning in audit(warehouse.conventions, duck.url).warnings)
    warehouse.repair()
    assert pointers(duck) == [1, 2]


def test_versions_that_meet_in_a_repeated_hour_are_left(duck):
    first, second, after = (datetime(2025, 11, 2, *time) for time in ((1, 50), (1, 10), (2, 0)))
    versions = [(1, 1, first, None), (2, 1, second, None)]
    versions += [(3, 2, JUNE, first), (4, 2, first, second), (5, 2, second, None)]
    versions += [(6, 3, second, None), (7, 3, after, None)]
    plan = warehouse_of(duck, "TIMESTAMP", versions, timezone=NEW_YORK).plan()
    assert plan.rows_changed == 1
    assert {one.key["id"] for one in plan.left if "shows twice" in one.reason} == {1, 2}


@pytest.mark.parametrize("engine", ["duckdb", *(pytest.param(one, marks=slow) for one in ("postgres", "mysql"))])
def test_a_missed_lookup_starts_a_sequence_at_zero(new_database, engine):
    versions = [(1, 1, 100, None), (2, 1, 0, None), (3, 2, 50, None)]
    warehouse = warehouse_of(new_database(engine), "BIGINT", versions, time_format="sequence")
    assert warehouse.plan().rows_changed == 0
    warehouse.dimension.pop("surrogate_key")
    assert warehouse.plan().rows_changed == 0


def test_since_sees_times_in_a_coarser_unit_than_declared(duck):
    duck.execute(
        "CREATE TABLE loads AS SELECT 1 AS id, 1743500000000 + n AS valid_from, NULL::BIGINT AS valid_to,"
        " 1743500000 AS loaded FROM range(2) t(n)"
    )
    declared = WINDOW | {"table": "loads", "time_format": "epoch_milliseconds", "loaded_at": "loaded"}
    assert not audit({"dimensions": {"dim": declared}}, duck.url, since="2025-01-01").passed
    conventions = star(duck, "TIMESTAMP", VERSIONS, "BIGINT", [(2, 1, 1_753_500_000)], MILLISECONDS)
    assert not audit(conventions, duck.url, since="2025-07-01").passed


def test_an_empty_datetime_column_of_sqlite_may_hold_numbers(new_database):
    versions = [(1, 1, 20250101, None), (2, 1, 20250301, None)]
    warehouse = warehouse_of(new_database("sqlite"), "DATETIME", versions, time_format="yyyymmdd")
    assert warehouse.plan().rows_changed == 1


@pytest.mark.parametrize(
    "engine", ["duckdb", *(pytest.param(one, marks=slow) for one in ("postgres", "mysql", "sqlite", "snowflake"))]
)
@pytest.mark.parametrize("event_time", [{"column": "sold", "format": "epoch_seconds"}, LOOKUP])
def test_facts_of_which_none_has_a_time_are_bad_input(new_database, engine, event_time):
    database, facts = new_database(engine), [(1, 1, 1_753_500_000_000 + n) for n in range(5)]
    create(database, "calendar", {"day_key": "INTEGER", "full_date": "DATE"}, CALENDAR)
    conventions = star(database, "TIMESTAMP", VERSIONS, "BIGINT", facts, {"event_time": event_time})
    with pytest.raises(InputError, match=r"(?i)No row of sales has a sold"):
        audit(conventions, database.url)
    database.execute("UPDATE sales SET sold = -1")
    assert audit(conventions, database.url).passed


@pytest.mark.parametrize(("unconfirmed", "rows_changed"), [([], 1), (["timezone"], 0)])
def test_no_end_is_written_in_a_zone_that_is_unconfirmed(new_database, unconfirmed, rows_changed):
    database = new_database("duckdb")
    database.execute(
        "CREATE TABLE dim (id INTEGER, valid_from TIMESTAMPTZ, valid_to TIMESTAMP);"
        "INSERT INTO dim VALUES (1, '2025-01-01 00:00:00+00', NULL), (1, '2025-03-01 12:00:00+00', NULL)"
    )
    plan = Warehouse(database, WINDOW | {"timezone": NEW_YORK, "unconfirmed": unconfirmed}).plan()
    assert plan.rows_changed == rows_changed
