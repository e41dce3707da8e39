"""The catalogs of the servers that only stream.

Redshift's questions go to PostgreSQL. SQL Server's and Oracle's are translated, and go to made-up system views.
"""

from dataclasses import dataclass

import psycopg
import pytest
import sqlglot

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.probe.catalog import declared_table, list_schema
from airflow_provider_integrity.probe.engines.mssql.engine import SqlServerEngine
from airflow_provider_integrity.probe.engines.oracle.engine import OracleEngine
from airflow_provider_integrity.probe.engines.postgres.streamed import StreamedPostgres
from airflow_provider_integrity.probe.engines.redshift.engine import RedshiftEngine
from airflow_provider_integrity.probe.session import Session
from tests.support import canned


@dataclass(frozen=True)
class Location:
    engine: type
    connect: object

    def open_engine(self, session, *, writable):
        return self.engine(session, self.connect, "the server")


def listing(location, table):
    with Session(None) as session:
        engine = location.open_engine(session, writable=False)
        listed = list_schema(engine, None)
        keys = [key.columns for key in declared_table(engine.table(table)).row_keys]
    return listed.name, [(one.parts[-1], one.is_view) for one in listed.tables], listed.may_hide_tables, keys


def found(source, target):
    return [(one.kind, one.column.lower()) for one in reconcile(source, target).schema_differences]


@pytest.mark.parametrize(("engine", "too_short"), [(StreamedPostgres, []), (RedshiftEngine, ["same"])])
def test_a_server_that_speaks_postgres(postgres, engine, too_short):
    postgres.execute(
        "CREATE TABLE a (id int PRIMARY KEY, same varchar(9) NOT NULL UNIQUE, wide varchar(9), price numeric);"
        " CREATE TABLE b (id int PRIMARY KEY, same varchar(9), wide varchar(27), price real); CREATE VIEW v AS TABLE a"
    )
    location = Location(engine, lambda: psycopg.connect(postgres.url))
    assert listing(location, "a") == ("public", [("a", False), ("b", False), ("v", True)], False, [("id",), ("same",)])
    narrower = [("narrower_type", name) for name in (*too_short, "price")]
    assert found(Side(postgres.url, "a"), Side(location, "b")) == [
        *narrower,
        ("lost_key", "same"),
        ("lost_not_null", "same"),
    ]
    assert ("narrower_type", "price") in found(Side(location, "public.a"), Side(postgres.url, "b"))


def with_system_views(server, views, marks):
    """Answer each statement that holds one of the marks from these views."""
    server.database.execute(views)
    usual = server.answer

    def answer(statement, *others, **options):
        if not any(mark in statement for mark in marks):
            return usual(statement, *others, **options)
        translated = sqlglot.transpile(statement, read=server.dialect, write="duckdb")[0]
        result = server.database.cursor().execute(translated)
        return result.description, result.fetchall()

    server.answer = answer


def test_sql_server(postgres):
    server = canned.SqlServer()
    types = {"id": "bigint", "small": "tinyint", "code": "varchar(9)", "note": "nvarchar(max)", "at": "datetime"}
    server.create("t", types, [[1, None, None, None, None]])
    with_system_views(
        server,
        """CREATE SCHEMA sys; CREATE MACRO db_name() AS 'memory';
        CREATE MACRO object_id(name) AS CASE WHEN name LIKE '%[t]' THEN 7 END; CREATE MACRO type_name(id) AS 'any';
        CREATE MACRO quotename(name) AS name; CREATE MACRO has_perms_by_name(a, b, c) AS 0;
        CREATE TABLE sys.schemas AS FROM (VALUES (1, 'main'), (4, 'sys'), (16384, 'db_owner')) _(schema_id, name);
        CREATE TABLE sys.objects AS FROM (VALUES (7, 1, 't', 'U ', 0), (8, 1, 'v', 'V ', 0), (9, 1, 'spt', 'U ', 1))
          _(object_id, schema_id, name, type, is_ms_shipped); UPDATE sys.objects SET type = trim(type);
        CREATE TABLE sys.columns AS SELECT 7 AS object_id, cid AS column_id, name, 0 AS system_type_id,
          name <> 'id' AS is_nullable, 'Latin1_General_CI_AS' AS collation_name FROM pragma_table_info('t');
        CREATE TABLE sys.indexes AS FROM (VALUES (7, 1, 1, 1, 0, 0), (7, 2, 0, 1, 1, 0))
          _(object_id, index_id, is_primary_key, is_unique, has_filter, is_disabled);
        CREATE TABLE sys.index_columns AS FROM (VALUES (7, 1, 0, 1), (7, 1, 3, 0), (7, 2, 2, 1))
          _(object_id, index_id, column_id, key_ordinal)""",
        (".sys.", "DB_NAME()"),
    )
    location = Location(SqlServerEngine, server.pymssql)
    assert listing(location, "t") == ("main", [("t", False), ("v", True)], True, [("id",)])
    postgres.execute(
        "CREATE TABLE t (id bigint PRIMARY KEY, small smallint, code varchar(9) UNIQUE, note text, at timestamp)"
    )
    assert found(Side(location, "t"), Side(postgres.url, "t")) == []
    narrower = [("narrower_type", name) for name in ("small", "code", "at")]
    assert found(Side(postgres.url, "t"), Side(location, "t")) == [*narrower, ("lost_key", "code")]


def test_oracle(postgres):
    server = canned.Oracle()
    types = {"ID": ("NUMBER", 38, 0), "PRICE": ("NUMBER", 0, -127), "CODE": ("VARCHAR", 0, 0), "DAY": ("DATE", 0, 0)}
    server.create("T", types, [[1, None, None, None]])
    with_system_views(
        server,
        """CREATE MACRO sys_context(a, b) AS 'APP'; CREATE TABLE dual AS SELECT 'APP' AS user;
        CREATE TABLE session_privs (privilege TEXT);
        CREATE TABLE all_mviews AS SELECT 'APP' AS owner, 'M' AS mview_name;
        CREATE TABLE all_users AS SELECT 'APP' AS username, 'N' AS oracle_maintained;
        CREATE TABLE all_views AS SELECT 'APP' AS owner, 'V' AS view_name;
        CREATE TABLE all_tables AS SELECT 'APP' AS owner, unnest(['T', 'M']) AS table_name, 'N' AS temporary,
          'NO' AS nested, 'N' AS secondary, 'NO' AS dropped, NULL AS iot_name;
        CREATE TABLE all_tab_columns AS SELECT 'APP' AS owner, 'T' AS table_name, * FROM (VALUES
          ('ID', 'NUMBER', NULL, 0, 22, 'N'), ('PRICE', 'NUMBER', NULL, 0, 22, 'Y'),
          ('CODE', 'VARCHAR2', 'B', 9, 9, 'Y'),
          ('DAY', 'DATE', NULL, 0, 7, 'Y')) _(column_name, data_type, char_used, char_length, data_length, nullable);
        CREATE TABLE all_constraints AS SELECT 'APP' AS owner, 'T' AS table_name, 'PK' AS constraint_name,
          'P' AS constraint_type, 'ENABLED' AS status;
        CREATE TABLE all_cons_columns AS SELECT 'APP' AS owner, 'PK' AS constraint_name, 'ID' AS column_name,
          1 AS position;
        CREATE TABLE all_indexes AS SELECT 'APP' AS owner, 'I' AS index_name, 'APP' AS table_owner, 'T' AS table_name,
          'UNIQUE' AS uniqueness;
        CREATE TABLE all_ind_columns AS SELECT 'APP' AS index_owner, 'I' AS index_name, 'CODE' AS column_name,
          1 AS column_position""",
        (" all_", " dual"),
    )
    location = Location(OracleEngine, server.oracledb)
    assert listing(location, "t") == ("APP", [("M", True), ("T", False), ("V", True)], False, [("ID",)])
    postgres.execute(
        "CREATE TABLE same (id bigint PRIMARY KEY, price numeric, code varchar(9) UNIQUE, day timestamp(0));"
        " CREATE TABLE weak (id bigint PRIMARY KEY, price float8, code varchar(8), day date)"
    )
    assert found(Side(location, "t"), Side(postgres.url, "same")) == []
    narrower = [("narrower_type", name) for name in ("price", "code", "day")]
    assert found(Side(location, "t"), Side(postgres.url, "weak")) == [*narrower, ("lost_key", "code")]
    assert found(Side(postgres.url, "same"), Side(location, "t")) == [("narrower_type", "code")]
