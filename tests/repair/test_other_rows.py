"""Triggers and rules that change rows which the repair leaves alone."""

import pytest

from airflow_provider_integrity import Settings
from airflow_provider_integrity.model.errors import RefusedError
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, build, sales, versions

pytestmark = pytest.mark.heavy

ROWS = DAMAGED[:3]  # the member A is healthy
FUNCTION = (
    "CREATE OR REPLACE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$"
    " BEGIN IF pg_trigger_depth() = 1 THEN {action}; END IF; RETURN NULL; END $$;"
)
TRIGGERS = {
    "duckdb": "CREATE TRIGGER meddle AFTER UPDATE ON {table} FOR EACH STATEMENT {action}",
    "mysql": "CREATE TRIGGER meddle AFTER UPDATE ON {table} FOR EACH ROW {action}",
    "postgres": FUNCTION + "CREATE TRIGGER meddle AFTER UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION meddle()",
}
DEFERRED = (
    FUNCTION + "CREATE CONSTRAINT TRIGGER meddle AFTER UPDATE ON {table} INITIALLY DEFERRED"
    " FOR EACH ROW EXECUTE FUNCTION meddle()"
)
RULE = "CREATE RULE meddle AS ON UPDATE TO {table} DO ALSO {action}"
RESEGMENT = "UPDATE dim SET segment = 'x' WHERE sk = 3"
DOUBLE = "UPDATE sales SET amount = amount * 2 WHERE sk = 3"


def refuses(warehouse, table, run):
    before = warehouse.state()
    with pytest.raises(RefusedError, match=f"trigger or rule changed other rows of {table}.*Nothing was changed"):
        run()
    assert warehouse.state() == before


@pytest.mark.parametrize(
    ("template", "action"),
    [
        (TRIGGERS["postgres"], RESEGMENT),
        (DEFERRED, "DELETE FROM dim WHERE sk = 3"),
        (RULE, "INSERT INTO dim (sk, id) VALUES (50, 'new')"),
    ],
    ids=["trigger", "deferred", "rule"],
)
def test_other_rows_of_the_dimension_on_apply_and_on_undo(postgres, template, action):
    warehouse, meddling = build(postgres, ROWS), template.format(table="dim", action=action)
    digest = warehouse.repair().digest
    postgres.execute(meddling)
    refuses(warehouse, "dim", lambda: warehouse.undo(digest))
    postgres.execute("DROP RULE meddle ON dim" if template is RULE else "DROP TRIGGER meddle ON dim")
    warehouse.undo(digest)
    postgres.execute(meddling)
    refuses(warehouse, "dim", warehouse.repair)


def test_facts_that_the_repair_does_not_repoint(database):
    warehouse = build(database, ROWS, [FACTS[4]])
    database.execute(TRIGGERS[database.engine].format(table="dim", action=DOUBLE))
    refuses(warehouse, "sales", warehouse.repair)


def test_facts_that_the_undo_does_not_restore(database):
    warehouse = build(database, ROWS, [FACTS[4]])
    digest = warehouse.repair().digest
    database.execute(TRIGGERS[database.engine].format(table="dim", action=DOUBLE))
    refuses(warehouse, "sales", lambda: warehouse.undo(digest))


def test_facts_that_no_rollback_would_restore(mysql):
    warehouse = build(mysql, ROWS, [FACTS[4]])
    mysql.execute("ALTER TABLE sales ENGINE = MyISAM")
    digest = warehouse.repair().digest
    for run in (lambda: warehouse.undo(digest), warehouse.repair):
        mysql.execute(TRIGGERS["mysql"].format(table="dim", action=DOUBLE))
        before = warehouse.state()
        with pytest.raises(RefusedError, match=r"sales is stored by MyISAM.*could not be rolled back"):
            run()
        assert warehouse.state() == before
        mysql.execute("DROP TRIGGER meddle")
        run()


def test_an_undo_of_facts_that_changes_the_dimension(database):
    warehouse = build(database, ROWS, FACTS[:2])
    digest = warehouse.repair().digest
    database.execute(TRIGGERS[database.engine].format(table="sales", action=RESEGMENT))
    refuses(warehouse, "dim", lambda: warehouse.undo(digest))


def test_a_trigger_that_only_keeps_a_log_does_not_stand_in_the_way(database):
    warehouse = build(database, DAMAGED, FACTS)
    before = warehouse.state()
    database.execute("CREATE TABLE log (n INTEGER)")
    database.execute(TRIGGERS[database.engine].format(table="dim", action="INSERT INTO log VALUES (1)"))
    digest = warehouse.repair().digest
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]
    warehouse.undo(digest)
    assert (warehouse.state(), bool(warehouse.rows("log"))) == (before, True)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_load_of_facts_meanwhile_is_not_taken_for_a_triggers_work(engine, new_database):
    warehouse = build(database := new_database(engine), ROWS, [FACTS[4]])
    database.execute("CREATE TABLE log (n INTEGER)")
    database.execute(TRIGGERS[engine].format(table="dim", action="INSERT INTO log VALUES (1)"))

    def load(stage):
        if stage.startswith("repairing"):
            warehouse.insert("sales", list(sales([FACTS[4]])))

    assert warehouse.apply(warehouse.plan().digest, settings=Settings(on_progress=load)).rows_changed == 1
    assert warehouse.rows("sales") == sales([FACTS[4]] * 2)
