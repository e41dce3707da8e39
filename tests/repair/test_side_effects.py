"""Tables where a change that looks right in the rehearsal would do harm that the rehearsal cannot see."""

from dataclasses import replace
from uuid import uuid4

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from tests.support.repairs import DAMAGED, UNCLOSED, WINDOW, Warehouse, build, reasons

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


def test_an_undo_on_a_copy_of_a_schema_leaves_the_original_alone(database, new_database):
    original = build(database, UNCLOSED)
    digest = original.repair().digest
    repaired = original.rows()
    if database.engine == "mysql":
        copy = new_database("mysql").name
    else:
        database.execute(f"CREATE SCHEMA {(copy := 'staging')}")
    for table in ("dim", "integrity_repairs", "integrity_repair_images"):
        database.execute(f"CREATE TABLE {copy}.{table} AS SELECT * FROM {table}")
    with pytest.raises(RefusedError, match=r"changed \w+\.dim, which is no dimension of these conventions"):
        Warehouse(database, original.dimension | {"table": f"{copy}.dim"}).undo(digest)
    assert original.rows() == repaired


COUNT_INSERTS = {
    "duckdb": "CREATE TRIGGER tally AFTER INSERT ON dim FOR EACH STATEMENT INSERT INTO tally VALUES (1)",
    "mysql": "CREATE TRIGGER tally AFTER INSERT ON dim FOR EACH ROW INSERT INTO tally VALUES (1)",
    "postgres": "CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$"
    " BEGIN INSERT INTO tally VALUES (1); RETURN NULL; END $$;"
    "CREATE TRIGGER tally AFTER INSERT ON dim FOR EACH ROW EXECUTE FUNCTION tally()",
}


def test_an_undo_does_not_pass_for_a_load_to_a_trigger_on_insert(database):
    warehouse = build(database, DAMAGED[3:7])
    digest = warehouse.repair().digest
    database.execute("CREATE TABLE tally (n INTEGER)")
    database.execute(COUNT_INSERTS[database.engine])
    with pytest.raises(RefusedError, match=r"INSERT.*would have to insert or delete rows"):
        warehouse.undo(digest)
    assert not warehouse.rows("tally")

    database.execute("INSERT INTO dim SELECT * FROM dim")
    assert "INSERT" in reasons(warehouse.plan(), "exact_duplicate_row")


def test_a_new_end_does_not_cascade_through_a_generated_column_on_mysql(mysql):
    mysql.execute(
        GENERATED + TWO_OPEN_VERSIONS + "CREATE TABLE child (sk INTEGER,"
        " FOREIGN KEY (sk) REFERENCES dim (live_sk) ON UPDATE CASCADE); INSERT INTO child VALUES (1)"
    )
    result = Warehouse(mysql, WINDOW).repair()
    assert mysql.execute("SELECT sk FROM child") == [(1,)]
    assert "foreign key depends on valid_to" in reasons(result, "overlapping_windows")


def test_an_invisible_time_stamp_keeps_its_value(mysql):
    warehouse = build(mysql, UNCLOSED)
    mysql.execute("ALTER TABLE dim ADD touched DATETIME INVISIBLE DEFAULT '2020-01-01' ON UPDATE CURRENT_TIMESTAMP")
    assert warehouse.repair().rows_changed == 1
    assert mysql.execute("SELECT DISTINCT YEAR(touched) FROM dim") == [(2020,)]
