"""A role that may read only some columns of a table."""

import pytest

from airflow_provider_integrity import Side, audit, plan_repair, reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.sources.locations import open_database
from tests.support.repairs import DAMAGED, FACTS, Warehouse, build, day
from tests.support.roles import as_role

PEOPLE = """
CREATE TABLE a (id int, "Tax No" text, amount int); CREATE TABLE b (LIKE a);
INSERT INTO a VALUES (1, 'x', 10), (2, 'x', 20), (3, 'x', 30); INSERT INTO b VALUES (1, 'y', 10), (2, 'y', 21)"""
TOTAL = [{"name": "total", "expr": "SUM(amount)"}]


@pytest.fixture
def url(postgres):
    postgres.execute(PEOPLE)
    return as_role(postgres, "GRANT SELECT (id, amount) ON a, b TO {role}").url


def test_the_compared_columns_are_enough(url):
    for choice in ({"columns": ["amount"]}, {"exclude": ["Tax No"]}):
        spec = {"key": "id", "where": "id < 3", "aggregates": TOTAL, **choice}
        result = reconcile(Side(url, "a"), Side(url, "public.B"), spec)
        assert [(one.key, list(one.columns)) for one in result.differences] == [({"id": 2}, ["amount"])]
        assert (int(result.aggregates[0].source), int(result.aggregates[0].target)) == (30, 31)


def test_a_column_that_may_not_be_read_never_drops_out_in_silence(url, tmp_path):
    (file := tmp_path / "b.csv").write_text("id,Tax No,amount\n1,y,10\n")
    uses = [
        {},
        {"key": "id"},
        {"key": "Tax No"},
        {"columns": ["tax no"]},
        {"columns": ["id"], "where": "\"Tax No\" = 'x'"},
        {"columns": ["id"], "aggregates": [{"name": "most", "expr": 'MAX("Tax No")'}]},
        {"columns": ["id"], "aggregates": [{**TOTAL[0], "group_by": ["Tax No"]}]},
        {"key": "id", "columns": ["amount"], "cutoff": {"column": "Tax No", "at": "2026-01-01"}},
    ]
    for target, spec in [*((Side(url, "b"), spec) for spec in uses), (file, {"key": "id"})]:
        with pytest.raises(InputError, match=r"may not read the column 'Tax No' of a .*Grant it SELECT"):
            reconcile(Side(url, "a"), target, spec)


def test_a_table_that_is_reloaded_as_the_run_starts_does_not_look_empty(postgres, url):
    """LOCK TABLE is refused to this role, so its snapshot comes before its lock."""
    waiting = "SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database AND datname = current_database()"

    def reload():
        while not postgres.execute(f"{waiting} WHERE NOT granted"):
            session.pause(0.05)
        loader.execute("INSERT INTO a VALUES (1), (2); COMMIT")

    with Session() as session, postgres.connect() as loader:
        relation = open_database(session, url).table("a")
        relation.engine.recover()  # lets go of the lock that describing took
        loader.execute("BEGIN; TRUNCATE a")
        assert session.together(relation.count_rows, reload)[0] == 2


def test_an_audit_needs_only_the_declared_columns_but_a_repair_needs_whole_rows(postgres):
    warehouse = build(postgres, DAMAGED, FACTS, source={"table": "crm"})
    postgres.execute("CREATE TABLE crm AS SELECT DISTINCT id, segment FROM dim WHERE valid_to IS NULL")
    conventions = warehouse.conventions
    expected = [audit(conventions, postgres.url, since=since).findings for since in (None, day(4))]
    postgres.execute("; ".join(f"ALTER TABLE {table} ADD email text" for table in ("dim", "sales", "crm")))
    limited = as_role(
        postgres,
        "GRANT SELECT (sk, id, segment, valid_from, valid_to, is_current) ON dim TO {role};"
        "GRANT SELECT (sk, id, sold_at, amount) ON sales TO {role}; GRANT SELECT (id, segment) ON crm TO {role}",
    )
    for since, findings in zip((None, day(4)), expected, strict=True):
        result = audit(conventions, limited.url, since=since)
        assert [one.id for one in result.findings] == [one.id for one in findings] != []
        assert "may not read email of dim" in result.warnings[0]
    with pytest.raises(InputError, match="may not read the type2 column 'email' of dim"):
        Warehouse(limited, warehouse.dimension | {"type2": ["email"]}).findings()
    with pytest.raises(RefusedError, match=r"whole rows.*may not read email of dim"):
        Warehouse(limited, warehouse.dimension).plan()


@pytest.mark.parametrize("engine", ["mysql", "mysql9"])
def test_a_server_that_does_not_name_the_withheld_columns(engine, new_database):
    database = new_database(engine)
    warehouse, user = build(database, DAMAGED), f"role_{database.name}"
    findings = [one.id for one in warehouse.findings()]
    database.execute(
        PEOPLE.replace('"Tax No"', "tax") + f"; ALTER TABLE dim ADD email text; CREATE USER {user};"
        f"GRANT SELECT (id, amount) ON a TO {user}; GRANT SELECT (id, amount) ON b TO {user};"
        f"GRANT SELECT (sk, id, segment, valid_from, valid_to, is_current) ON dim TO {user}"
    )
    url = database.url.replace("//root@", f"//{user}@")
    source, part, whole = Side(url, "a"), Side(url, "b"), Side(database.url, "b")
    for target, choice in ((part, {"columns": ["amount"]}), (whole, {"exclude": ["tax"]})):
        result = reconcile(source, target, {"key": "id", "where": "id < 3", "aggregates": TOTAL, **choice})
        assert [(one.key, list(one.columns)) for one in result.differences] == [({"id": 2}, ["amount"])]
    for target, spec in ((part, {}), (whole, {}), (part, {"columns": ["tax"]}), (whole, {"columns": ["tax"]})):
        with pytest.raises(InputError, match="may not read some columns"):
            reconcile(source, target, spec)
    result = audit(warehouse.conventions, url)
    assert [one.id for one in result.findings] == findings
    assert "may not read some columns of dim" in result.warnings[0]
    with pytest.raises(RefusedError, match="whole rows"):
        plan_repair(warehouse.conventions, url)
