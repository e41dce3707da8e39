"""Tables as they really are: with indexes, foreign keys, triggers, generated columns and awkward values."""

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.model.repair_result import NotApprovedError
from tests.support.repairs import DAMAGED, UNCLOSED, WINDOW, Warehouse, build, reasons, sales, versions

pytestmark = pytest.mark.heavy

TWINS = DAMAGED[3:7]
AWKWARD = {
    "duckdb": (
        "rowid INTEGER, f DOUBLE, b BLOB, l VARCHAR[], j JSON",
        """7, '-0.0', '\\xFF\\x00', ['a', NULL], '{"b": 1,  "a": 2}'""",
        "SELECT CAST(dim AS VARCHAR) FROM dim",
    ),
    "postgres": (
        "n NUMERIC, f FLOAT4, b BYTEA, j JSON, i INTERVAL, p POINT",
        """1.500, '-0', '\\xff00', '{"b": 1,  "a": 2}', '24 hours', '(1,2)'""",
        "SELECT CAST(dim AS TEXT) FROM dim",
    ),
    "mysql": (
        "f FLOAT, b BLOB, l TEXT CHARSET latin1, s TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP",
        "1.2345678, X'FF00', 'é ', '2020-01-01'",
        "SELECT id, valid_from, valid_to, f + 0e0, b, HEX(l), s FROM dim",
    ),
}


def test_columns_that_the_audit_does_not_read_come_back_bit_for_bit(database):
    columns, cells, exactly = AWKWARD[database.engine]
    database.execute(f"CREATE TABLE dim (id CHAR(5), valid_from DATE, valid_to DATE, {columns})")
    for start in ("2026-01-01", "2026-01-01", "2026-02-01"):
        database.execute(f"INSERT INTO dim VALUES ('a', '{start}', NULL, {cells})")
    warehouse, before = Warehouse(database, WINDOW), sorted(database.execute(exactly), key=repr)
    applied = warehouse.repair()
    assert applied.rows_changed == 2
    warehouse.undo(applied.digest)
    assert sorted(database.execute(exactly), key=repr) == before


def test_rows_that_are_equal_but_not_stored_alike_are_not_twins(postgres):
    postgres.execute(
        "CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE, price NUMERIC);"
        "INSERT INTO dim VALUES (1, '2026-01-01', NULL, 1.5), (1, '2026-01-01', NULL, 1.50)"
    )
    plan = Warehouse(postgres, WINDOW).plan()
    assert not plan.steps
    assert "not stored alike" in reasons(plan, "exact_duplicate_row")


def test_a_generated_flag_is_left_to_the_engine(database):
    stored = "" if database.engine == "duckdb" else "STORED"
    database.execute(
        "CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE,"
        f" is_current BOOLEAN GENERATED ALWAYS AS (valid_to IS NULL) {stored});"
        "INSERT INTO dim (id, valid_from) VALUES (1, '2026-01-01'), (1, '2026-02-01'), (1, '2026-02-01')"
    )
    warehouse = Warehouse(database, WINDOW | {"current_flag": "is_current"})
    before, applied = warehouse.rows(), warehouse.repair()
    assert ([step.name for step in applied.steps], applied.left) == (["remove_twins", "shorten_overlaps"], [])
    warehouse.undo(applied.digest)
    assert warehouse.rows() == before


def test_a_unique_index_on_current_rows_holds_throughout(postgres):
    rows = [(2, "a", "new", 10, None, "N"), (1, "a", "old", 0, 10, "Y")]
    warehouse = build(postgres, rows)
    postgres.execute("CREATE UNIQUE INDEX ON dim (id) WHERE is_current = 'Y'")
    applied = warehouse.repair()
    assert postgres.execute("SELECT sk FROM dim WHERE is_current = 'Y'") == [(2,)]
    warehouse.undo(applied.digest)
    assert warehouse.rows() == versions(rows)


def test_a_fact_is_not_moved_onto_another_under_a_unique_index(duck):
    facts = [(1, "a", 12, 1), (2, "a", 12, 2), (2, "a", 3, 3)]
    warehouse = build(duck, [(1, "a", "old", 0, 10, "N"), UNCLOSED[1]], facts)
    duck.execute("CREATE UNIQUE INDEX daily ON sales (sk, sold_at)")
    warehouse.repair()
    assert warehouse.rows("sales") == sales([*facts[:2], (1, "a", 3, 3)])


def test_removing_a_twin_does_not_cascade(mysql):
    warehouse = build(mysql, TWINS)
    mysql.execute(
        "CREATE INDEX by_sk ON dim (sk);"
        "CREATE TABLE child (sk INTEGER, FOREIGN KEY (sk) REFERENCES dim (sk) ON DELETE CASCADE);"
        "INSERT INTO child VALUES (4)"
    )
    warehouse.repair()
    assert (warehouse.rows(), warehouse.rows("child")) == (versions(TWINS[2:]), {(4,): 1})


def test_twins_in_a_partition_take_no_row_of_another(postgres):
    postgres.execute(
        "CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE) PARTITION BY LIST (id);"
        "CREATE TABLE one PARTITION OF dim FOR VALUES IN (1); CREATE TABLE rest PARTITION OF dim DEFAULT;"
        "INSERT INTO dim (id, valid_from) SELECT unnest(ARRAY[1, 1, 2, 3]), '2026-01-01'"
    )
    Warehouse(postgres, WINDOW).repair()
    assert postgres.execute("SELECT id FROM dim ORDER BY id") == [(1,), (2,), (3,)]


def test_triggers(postgres):
    warehouse = build(postgres, UNCLOSED + TWINS)
    postgres.execute(
        "CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.segment = 'x'; RETURN NEW; END $$;"
        "CREATE TRIGGER meddle BEFORE UPDATE OR DELETE ON dim FOR EACH ROW EXECUTE FUNCTION meddle()"
    )
    plan = warehouse.plan()
    assert "trigger" in reasons(plan, "exact_duplicate_row")
    assert "has triggers" in plan.warnings[0]
    with pytest.raises(RefusedError, match=r"did not come out as rehearsed.*triggers"):
        warehouse.apply(plan.digest)
    assert warehouse.rows() == versions(UNCLOSED + TWINS)


def test_a_view_gets_only_a_script(database):
    warehouse = build(database, UNCLOSED, table="shown")
    database.execute("CREATE VIEW shown AS SELECT * FROM dim")
    with pytest.raises(NotApprovedError, match="shown is a view"):
        warehouse.apply("0123456789ab")


def test_what_a_column_cannot_hold_is_not_planned(duck):
    duck.execute(
        "CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE NOT NULL);"
        "INSERT INTO dim VALUES (1, '2026-01-01', '9999-12-31');"
        "CREATE TABLE listed AS SELECT [id] AS id, valid_from, valid_to FROM dim"
    )
    for declared, reason in [
        ({}, "cannot be NULL"),
        ({"open_end": "9999-12-31 23:59:59"}, "cannot hold the declared open_end"),
        ({"table": "listed"}, "cannot name rows"),
    ]:
        assert reason in reasons(Warehouse(duck, WINDOW | declared).plan(), "sentinel_inconsistent")


def test_a_zero_date_holds_up_only_its_own_member(mysql):
    warehouse = build(mysql, UNCLOSED)
    mysql.execute("SET sql_mode = ''; INSERT INTO dim VALUES (7, 'z', 'x', '0000-00-00', '9999-12-31', 'Y')")
    assert [(step.name, step.keys) for step in warehouse.repair().steps] == [
        ("shorten_overlaps", 1),
        ("clear_flags", 1),
    ]
