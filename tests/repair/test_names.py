"""No name of the user's may clash with one that a repair makes up."""

import pytest

from airflow_provider_integrity.model.errors import InputError
from tests.support.repairs import (
    DAMAGED,
    FACTS,
    REPAIRED,
    REPOINTED,
    WINDOW,
    Warehouse,
    build,
    reasons,
    sales,
    versions,
)

pytestmark = pytest.mark.heavy

# For the surrogate key, business key, start, end, flag and event time, and then columns that have no role.
OURS = [
    "INTEGRITY_NEW_VALUE integrity_number integrity_fingerprint integrity_new_value2 integrity_rank integrity_limit"
    " integrity_new_value_ integrity_rank_ ranked c0 k0",
    "text0 c1 c0 end_at is_open t c v f sk start_at flag_text integrity_rank integrity_limit integrity_number rowid",
]


@pytest.mark.parametrize(("engine", "names"), [("duckdb", 0), ("duckdb", 1), ("postgres", 0), ("mysql", 0)])
@pytest.mark.slow
def test_columns_with_our_names(new_database, engine, names):
    database = new_database(engine)
    warehouse = build(database, DAMAGED, FACTS)
    sk, key, start, end, flag, time, *others = OURS[names].split()
    renames = {
        "dim": {"sk": sk, "id": key, "valid_from": start, "valid_to": end, "is_current": flag},
        "sales": {"sk": sk, "id": key, "sold_at": time},
    }
    for (table, columns), declared in zip(
        renames.items(), [warehouse.dimension, *warehouse.dimension["facts"]], strict=True
    ):
        changes = [f"RENAME COLUMN {old} TO {new}" for old, new in columns.items()]
        changes += [f"ADD COLUMN {name} INTEGER DEFAULT 7" for name in others]
        database.execute(";".join(f"ALTER TABLE {table} {change}" for change in changes))
        declared |= {
            role: columns[name] for role, name in declared.items() if isinstance(name, str) and name in columns
        }
    before, applied = warehouse.state(), warehouse.repair()
    assert warehouse.state() == [
        {(*row, *[7] * len(others)): copies for row, copies in rows.items()}
        for rows in (versions(REPAIRED), sales(REPOINTED))
    ]
    warehouse.undo(applied.digest)
    assert warehouse.state() == before


def test_columns_whose_names_differ_in_case_alone(postgres):
    postgres.execute(
        'CREATE TABLE dim (id INTEGER, valid_from DATE, valid_to DATE, "ID" TEXT, "VALID_TO" TEXT);'
        "INSERT INTO dim VALUES (1, '2026-01-01', NULL, 'x', 'p'), (1, '2026-02-01', NULL, 'y', 'q');"
        "INSERT INTO dim SELECT * FROM dim WHERE valid_from = '2026-02-01'"
    )
    warehouse = Warehouse(postgres, WINDOW)
    before, applied = warehouse.rows(), warehouse.repair()
    found = postgres.execute('SELECT "ID", "VALID_TO", CAST(valid_to AS TEXT) FROM dim ORDER BY 1')
    assert found == [("x", "p", "2026-02-01"), ("y", "q", None)]
    warehouse.undo(applied.digest)
    assert warehouse.rows() == before


def test_one_column_in_two_roles(duck):
    duck.execute(
        "CREATE TABLE dim (sk INTEGER, id DATE, valid_from DATE, valid_to DATE);"
        "INSERT INTO dim VALUES (1, '2026-03-01', '2026-01-01', NULL), (2, '2026-03-01', '2026-02-01', NULL);"
        "CREATE TABLE sales AS SELECT 1 AS sk, DATE '2026-03-01' AS day"
    )
    link = {"table": "sales", "surrogate_key": "sk", "business_key": "day", "event_time": "day"}
    warehouse = Warehouse(duck, WINDOW | {"surrogate_key": "sk", "facts": [link]})
    before, applied = warehouse.state(), warehouse.repair()
    assert duck.execute("SELECT sk FROM sales") == [(2,)]
    warehouse.undo(applied.digest)
    assert warehouse.state() == before


def test_a_business_key_is_not_repointed_as_a_surrogate_key(duck):
    duck.execute(
        "CREATE TABLE dim (sk INTEGER, id INTEGER, valid_from DATE, valid_to DATE);"
        "INSERT INTO dim VALUES (1, 1, '2026-01-01', '2026-02-01'), (2, 1, '2026-02-01', NULL);"
        "CREATE TABLE sales AS SELECT 1 AS id, DATE '2026-03-01' AS day"
    )
    link = {"table": "sales", "surrogate_key": "id", "business_key": "id", "event_time": "day"}
    plan = Warehouse(duck, WINDOW | {"surrogate_key": "sk", "facts": [link]}).plan()
    assert not plan.steps
    assert "also its business_key" in reasons(plan, "fact_outside_window")


@pytest.mark.parametrize("table", ["integrity_repairs", "integrity_repair_images"])
def test_a_table_of_the_users_is_not_taken_for_the_record(duck, table):
    warehouse = build(duck, DAMAGED[:2])
    duck.execute(f"CREATE TABLE {table} AS SELECT 'mine' AS note")
    with pytest.raises(InputError, match=f"main.{table} is not a record of repairs.*undo_schema"):
        warehouse.repair()
    assert warehouse.repair(undo_schema="elsewhere").applied
    assert warehouse.rows(table) == {("mine",): 1}
