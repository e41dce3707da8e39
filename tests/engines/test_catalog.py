"""A schema's tables, and what one table declares."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from airflow_provider_integrity import Side
from airflow_provider_integrity.model.errors import InputError, TransientError
from airflow_provider_integrity.probe.catalog import declared_table, list_schema
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.sources.locations import open_database, open_side
from tests.support.roles import as_role

WITH_KEYS = ["duckdb", "postgres", "mysql", "sqlite"]
WITH_CATALOGS = [*WITH_KEYS, "snowflake", *(pytest.param(one, marks=pytest.mark.slow) for one in ("trino", "spark"))]


@contextmanager
def opened(database):
    with Session(None) as session:
        yield open_database(session, database.url)


def names(listed):
    return [(table.parts[-1].lower(), table.is_view) for table in listed.tables]


def row_keys(engine, table):
    return [tuple(map(str.lower, key.columns)) for key in declared_table(engine.table(table)).row_keys]


@pytest.mark.parametrize("kind", WITH_CATALOGS)
def test_a_schema_lists_its_tables_and_views(new_database, kind):
    required = kind not in ("spark", "trino")  # their plainest tables have no NOT NULL
    database = new_database(kind)
    database.execute(f"CREATE TABLE b (id INT {'NOT NULL' * required}, note VARCHAR(9))")
    database.execute("CREATE VIEW a AS SELECT id FROM b")
    with opened(database) as engine:
        listed = list_schema(engine, None)
        views = [] if kind == "snowflake" else [("a", True)]  # the emulator lists none
        assert names(listed) == [*views, ("b", False)]
        assert listed.may_hide_tables == (kind == "snowflake")
        assert list_schema(engine, listed.name.swapcase()) == listed
        assert list_schema(engine, ".".join(listed.tables[0].parts[:-1])) == listed
        for absent in ("nowhere", f"nowhere.{listed.name}"):
            with pytest.raises(InputError, match=r"There is no schema .*Its schemas are: "):
                list_schema(engine, absent)
        declared = declared_table(engine.table("b"))
        assert {name.lower(): bool(one.not_null) for name, one in declared.columns.items()} == {
            "id": required,
            "note": False,
        }
        assert declared.row_keys == []
        assert declared_table(engine.table("a")) is None
        assert declared_table(engine.query("SELECT * FROM b")) is None
        assert engine.queries == 0


@pytest.mark.parametrize("kind", WITH_KEYS)
def test_row_keys_are_the_primary_and_then_those_never_null(new_database, kind):
    database = new_database(kind)
    database.execute(
        "CREATE TABLE t (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL, d INT UNIQUE, e INT NOT NULL,"
        " UNIQUE (c, a), PRIMARY KEY (b, a))"
    )
    database.execute("CREATE UNIQUE INDEX one ON t (e)")
    database.execute("CREATE INDEX repeats ON t (c)")
    database.execute("CREATE TABLE other (z INT PRIMARY KEY)")
    if kind != "mysql":
        database.execute("CREATE UNIQUE INDEX computed ON t (a, (c + 1))")
    with opened(database) as engine:
        assert row_keys(engine, "T") == [("b", "a"), ("e",), ("c", "a")]


def test_snowflake_declares_a_primary_key(snowflake):
    snowflake.execute("CREATE TABLE t (a INT, b INT PRIMARY KEY)")
    with opened(snowflake) as engine:
        assert row_keys(engine, "t") == [("b",)]


def test_postgres_lists_what_a_role_may_not_read_and_no_partitions(postgres):
    postgres.execute(
        "CREATE TABLE whole (id INT PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF whole DEFAULT;"
        " CREATE SEQUENCE counter; CREATE MATERIALIZED VIEW kept AS SELECT 1 AS id; CREATE TABLE owned (id INT);"
        " ALTER EXTENSION plpgsql ADD TABLE owned; CREATE TABLE secret (id INT PRIMARY KEY, n INT NOT NULL UNIQUE);"
        ' CREATE SCHEMA "Other"; CREATE TABLE "Other"."it\'s {x}" (id INT PRIMARY KEY)'
    )
    with opened(as_role(postgres, "GRANT SELECT ON whole TO {role}; GRANT SELECT (n) ON secret TO {role}")) as engine:
        assert names(list_schema(engine, None)) == [("kept", True), ("secret", False), ("whole", False)]
        assert names(list_schema(engine, "other")) == [("it's {x}", False)]
        assert (row_keys(engine, "whole"), row_keys(engine, "secret")) == ([("id",)], [("n",)])
    with opened(postgres) as engine:
        assert row_keys(engine, '"Other"."it\'s {x}"') == [("id",)]


def test_a_catalog_that_cannot_be_read_is_unknown(postgres):
    postgres.execute("CREATE TABLE t (id INT PRIMARY KEY); REVOKE SELECT ON pg_constraint FROM PUBLIC")
    with opened(as_role(postgres, "GRANT SELECT ON t TO {role}")) as engine:
        table = engine.table("t")
        assert (declared_table(table).keys, declared_table(table).row_keys, table.count_rows()) == (None, [], 0)


def test_a_lost_connection_is_no_unknown_and_a_table_is_looked_up_once(postgres):
    postgres.execute("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT)")
    with opened(postgres) as engine:
        a, b = engine.table("a"), engine.table("b")
        before = declared_table(a)
        engine.connection.close()
        assert declared_table(a) == before
        with pytest.raises(TransientError):
            declared_table(b)


def test_mysql_says_when_it_may_hide_tables(mysql):
    user = f"'{mysql.name}'@'127.0.0.1'"
    for statement in (
        "CREATE TABLE seen (id INT PRIMARY KEY)",
        "CREATE TABLE hidden (id INT)",
        "CREATE SEQUENCE counter",
        f"CREATE USER {user}",
        f"GRANT SELECT ON seen TO {user}",
    ):
        mysql.execute(statement)
    role = replace(mysql, url=mysql.url.replace("//root@", f"//{mysql.name}@"))
    with opened(role) as engine:
        listed = list_schema(engine, None)
        assert (names(listed), listed.may_hide_tables, row_keys(engine, "seen")) == ([("seen", False)], True, [("id",)])
    mysql.execute(f"GRANT SELECT ON {mysql.name}.* TO {user}")
    with opened(replace(role, url=role.url.rpartition("/")[0])) as engine:
        listed = list_schema(engine, mysql.name)
        assert (names(listed), listed.may_hide_tables) == ([("hidden", False), ("seen", False)], False)
        assert row_keys(engine, f"{mysql.name}.seen") == [("id",)]
        with pytest.raises(InputError, match=f"has no schema of its own, so name one. Its schemas are: .*{mysql.name}"):
            list_schema(engine, None)


def test_an_engine_with_no_catalog_falls_back_on_its_tables(new_database):
    database = new_database("sqlite")
    database.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    with opened(database) as engine:
        engine.declaration = None
        assert names(list_schema(engine, None)) == names(list_schema(engine, "MAIN")) == [("t", False)]
        assert declared_table(engine.table("t")) is None


def test_a_file_declares_nothing(tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    with Session(None) as session:
        assert declared_table(open_side(session, Side(tmp_path / "t.csv"))) is None


@pytest.mark.slow
def test_mysql_takes_no_part_of_a_computed_key_for_a_key(mysql9):
    mysql9.execute(
        "CREATE TABLE t (id INT UNSIGNED PRIMARY KEY, a INT NOT NULL, b INT, flag BOOL, UNIQUE (a, (b + 1)))"
    )
    with opened(mysql9) as engine:
        assert (row_keys(engine, "t"), list_schema(engine, None).may_hide_tables) == ([("id",)], False)
        types = [column.type for column in declared_table(engine.table("t")).columns.values()]
        assert types == ["int unsigned", "int", "int", "tinyint(1)"]
