"""Tables where a change that looks right in the rehearsal would do harm that the rehearsal cannot see."""

from dataclasses import replace
from uuid import uuid4

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from tests.support.repairs import DAMAGED, UNCLOSED, WINDOW, Warehouse, build, reasons, sales, versions

TWO_OPEN_VERSIONS = "INSERT INTO dim (sk, id, valid_from) VALUES (1, 7, '2026-01-01'), (2, 7, '2026-02-01');"
PARTITIONED = """
CREATE TABLE dim (sk INTEGER, id INTEGER, valid_from DATE, valid_to DATE) PARTITION BY LIST ((valid_to IS NULL));
CREATE TABLE live PARTITION OF dim (UNIQUE (sk)) FOR VALUES IN (TRUE);
CREATE TABLE past PARTITION OF dim (UNIQUE (sk)) FOR VALUES IN (FALSE);"""
GENERATED = """
CREATE TABLE dim (sk INTEGER, id INTEGER, valid_from DATE, valid_to DATE,
  live_sk INTEGER GENERATED ALWAYS AS (CASE WHEN valid_to IS NULL THEN sk END) STORED UNIQUE);"""
CHILD = (
    "CREATE TABLE child (sk INTEGER REFERENCES {} ON DELETE CASCADE ON UPDATE CASCADE); INSERT INTO child VALUES (1)"
)


@pytest.mark.parametrize(
    ("table", "parent"), [(PARTITIONED, "live (sk)"), (GENERATED, "dim (live_sk)")], ids=["partition", "generated"]
)
def test_a_new_end_does_not_cascade_through_a_partition_or_a_generated_column(postgres, table, parent):
    postgres.execute(table + TWO_OPEN_VERSIONS + CHILD.format(parent))
    result = Warehouse(postgres, WINDOW).repair()
    assert postgres.execute("SELECT sk FROM child") == [(1,)]
    assert "foreign key depends on valid_to" in reasons(result, "overlapping_windows")


def test_an_undo_does_not_cascade_through_a_foreign_key_that_came_later(postgres):
    postgres.execute(PARTITIONED + TWO_OPEN_VERSIONS)
    warehouse = Warehouse(postgres, WINDOW)
    digest = warehouse.repair().digest
    postgres.execute(CHILD.format("past (sk)"))
    with pytest.raises(RefusedError, match="foreign key now depends on valid_to"):
        warehouse.undo(digest)
    assert postgres.execute("SELECT sk FROM child") == [(1,)]


MEDDLE = """
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN UPDATE dim SET segment = 'x' WHERE sk = 1 AND segment <> 'x'; RETURN NULL; END $$;
CREATE {} FOR EACH ROW EXECUTE FUNCTION meddle()"""


@pytest.mark.parametrize(
    "trigger",
    ["CONSTRAINT TRIGGER late AFTER UPDATE ON dim INITIALLY DEFERRED", "TRIGGER across AFTER UPDATE ON sales"],
)
def test_a_trigger_cannot_change_rows_once_they_have_been_confirmed(postgres, trigger):
    warehouse = build(postgres, UNCLOSED, [(1, "a", 12, 5)])
    before = warehouse.state()
    postgres.execute(MEDDLE.format(trigger))
    with pytest.raises(RefusedError, match=r"rows of dim .*trigger"):
        warehouse.repair()
    assert warehouse.state() == before


def test_nor_can_a_deferred_trigger_spoil_an_undo(postgres):
    warehouse = build(postgres, UNCLOSED)
    digest = warehouse.repair().digest
    repaired = warehouse.state()
    postgres.execute(MEDDLE.format("CONSTRAINT TRIGGER late AFTER UPDATE ON dim INITIALLY DEFERRED"))
    with pytest.raises(RefusedError, match=r"rows of dim .*trigger"):
        warehouse.undo(digest)
    assert warehouse.state() == repaired


def test_nothing_is_written_by_a_role_that_may_not_see_every_row(postgres):
    warehouse, role = build(postgres, UNCLOSED, [(1, "a", 3, 1), (1, "a", 12, 500)]), f"role_{uuid4().hex[:8]}"
    postgres.execute(
        f"CREATE ROLE {role} LOGIN; GRANT ALL ON dim, sales TO {role}; GRANT ALL ON SCHEMA public TO {role};"
        "ALTER TABLE sales ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON sales USING (amount < 100)"
    )
    limited = replace(postgres, url=postgres.url.replace("//postgres@", f"//{role}@"))
    before = warehouse.state()
    with pytest.raises(RefusedError, match="sales has row-level security"):
        Warehouse(limited, warehouse.dimension).repair()
    with pytest.raises(RefusedError, match="sales has row-level security"):
        warehouse.apply(warehouse.plan().digest, write_database=limited.url)
    assert warehouse.state() == before

    digest = warehouse.repair().digest
    postgres.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
    with pytest.raises(RefusedError, match="sales has row-level security"):
        warehouse.undo(digest, write_database=limited.url, skip_changed=True)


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
