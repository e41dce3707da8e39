"""Rows that look wrong but may be right, and facts that a rehearsal could overlook."""

import pytest

from airflow_provider_integrity import plan_repair
from tests.support.repairs import DAMAGED, UNCLOSED, WINDOW, Warehouse, build, day, reasons, sales, versions

pytestmark = pytest.mark.heavy


def test_a_flag_that_is_right_today_stays(duck):
    far = 200 * 365
    rows = [
        *[(1, "price rises later", "x", -999, far, "Y"), (2, "price rises later", "y", far, None, "N")],
        (3, "contract ends later", "x", -999, far, "Y"),
    ]
    warehouse = build(duck, [*rows, (4, "ended", "x", -999, -998, "Y"), DAMAGED[2]], deletes="closes_window")
    result = warehouse.repair()
    assert warehouse.rows() == versions([*rows, (4, "ended", "x", -999, -998, "N"), DAMAGED[2]])
    assert "flag may be what is right" in reasons(result, "current_flag_mismatch")


def test_a_fact_with_only_a_date_stays_on_a_version_of_that_day(duck):
    rows = [(1, "a", "old", 0, 10.5, "N"), (2, "a", "new", 10.5, None, "Y")]
    either = [(1, "a", 10, 1), (2, "a", 10, 2)]
    warehouse = build(duck, rows, [*either, (2, "a", 9, 3), (1, "a", 11, 4)])
    duck.execute("ALTER TABLE sales ALTER sold_at TYPE DATE")
    warehouse.repair()
    duck.execute("ALTER TABLE sales ALTER sold_at TYPE TIMESTAMP")
    assert warehouse.rows("sales") == sales([*either, (1, "a", 9, 3), (2, "a", 11, 4)])


@pytest.mark.parametrize("named", [True, False], ids=["business key", "surrogate key alone"])
@pytest.mark.slow
def test_facts_that_spell_their_key_otherwise_are_not_stranded(database, named):
    other = [(3, "b", "old", 0, None, "Y"), (4, "b", "new", 10, None, "Y")]
    # One fact of "a" is out of place already, so stranding another would make no new finding.
    warehouse = build(database, UNCLOSED + other, [])
    database.execute("ALTER TABLE sales ADD COLUMN padded VARCHAR(9)")
    facts = [("001", "a", 12), ("002", "a", 3), ("3", "b", 12)]
    warehouse.insert("sales", [(None, key, day(time), 1, pointer) for pointer, key, time in facts])
    (link,) = warehouse.dimension["facts"]
    link |= {"surrogate_key": "padded", "business_key": ["id"] * named}
    result = warehouse.repair()
    assert warehouse.rows() == versions([*UNCLOSED, (3, "b", "old", 0, 10, "N"), other[1]])
    assert database.execute("SELECT padded FROM sales ORDER BY 1") == [("001",), ("002",), ("4",)]
    assert "leave facts outside" in reasons(result, "overlapping_windows")


def test_facts_of_a_padded_business_key_count_as_moved(duck):
    warehouse = build(duck, [(1, "007", "old", 0, None, "Y"), (2, "007", "new", 10, None, "Y")])
    duck.execute("CREATE TABLE sales AS SELECT 7 AS id, TIMESTAMP '2026-03-01' AS sold_at")
    warehouse.dimension["facts"] = [{"table": "sales", "business_key": "id", "event_time": "sold_at"}]
    assert [facts.rows for facts in warehouse.plan().moved] == [1]


def test_a_plan_warns_of_facts_that_only_another_name_of_the_table_declares(duck):
    seller = build(duck, UNCLOSED, [(1, "a", 12, 5)]).dimension
    conventions = {"dimensions": {"buyer": seller | {"facts": []}, "seller": seller}}
    (warning,) = plan_repair(conventions, duck.url, only=["buyer"]).warnings
    assert "also declared as seller, whose facts are not rehearsed" in warning
    assert not plan_repair(conventions, duck.url, only=["seller"]).warnings


def test_a_surrogate_key_that_is_another_links_business_key_is_not_repointed(duck):
    dimension = build(duck, [(1, "a", "old", 0, 10, "N"), UNCLOSED[1]], [(1, "a", 12, 5)]).dimension
    link = {"table": "sales", "business_key": "sk", "event_time": "sold_at"}
    conventions = {"dimensions": {"dim": dimension, "other": WINDOW | {"table": "other", "facts": [link]}}}
    plan = plan_repair(conventions, duck.url, only=["dim"])
    assert not plan.steps
    assert "reads sk as a business_key" in reasons(plan, "fact_outside_window")


def test_the_placeholder_is_not_mended_however_its_uuid_is_declared(duck):
    unknown = "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"
    duck.execute(
        "CREATE TABLE dim (sk UUID, id INTEGER, valid_from DATE, valid_to DATE); INSERT INTO dim VALUES"
        f" ('{unknown}', 0, '1970-01-01', NULL), (uuid(), 0, '2026-01-01', NULL), (uuid(), 0, '2026-02-01', NULL)"
    )
    Warehouse(duck, WINDOW | {"surrogate_key": "sk", "unknown_member": unknown}).repair()
    assert duck.execute(f"SELECT valid_to FROM dim WHERE sk = '{unknown}'") == [(None,)]
