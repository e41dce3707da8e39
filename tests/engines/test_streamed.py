"""The generic path: SQLite, and connections of a type that no engine knows."""

import sqlite3
from dataclasses import dataclass
from decimal import Decimal

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, InputError, RefusedError, TransientError
from airflow_provider_integrity.probe.engines.registry import open_connection
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column, sql
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.support.cases import nonzero_totals
from tests.support.type_samples import cells, create_samples, families_on


@dataclass
class Hook:
    conn_type: str
    connect: object

    def open_engine(self, session, writable=False):
        return open_connection(session, self.conn_type, self.connect, "the hook")


@pytest.fixture
def sqlite(new_database):
    return new_database("sqlite")


@pytest.mark.parametrize(
    ("declared", "stored", "kind", "texts"),
    [
        ("", "9007199254740993, 0.5", "decimal", ["9007199254740993", "0.5"]),
        ("", "1, 1e40, 9e999", "decimal", ["1", "1" + "0" * 40, "Infinity"]),
        ("INTEGER", "7, 'ask finance', 1.5", "text", ["7", "ask finance", "1.5"]),
        ("", "X'00ff', 'é', 7", "binary", ["00ff", "c3a9", "37"]),
        ("TEXT", "CAST(X'c328' AS TEXT), 'a'", "binary", ["c328", "61"]),
        ("TEXT", "'a' || char(0) || 'b', '007', '2026-03-08'", "text", ["a\0b", "007", "2026-03-08"]),
        ("DECIMAL(9,2)", "0.1, 0.125", "decimal", ["0.1", "0.125"]),
        ("BOOLEAN", "1, 2", "integer", ["1", "2"]),
        ("DATE", "'2026-03-08', '2026-03-08T01:02Z'", "timestamp", ["2026-03-08 00:00:00", "2026-03-08 01:02:00"]),
        ("DATETIME", "'2026-03-08 01:02:03.123456789'", "text", ["2026-03-08 01:02:03.123456789"]),
        ("DATE", "'2026-02-31', '2026-03-08'", "text", ["2026-02-31", "2026-03-08"]),
        ("DATE", "NULL", "date", [None]),
        ("", "NULL", "null", [None]),
    ],
)
def test_a_sqlite_column_gets_the_type_that_loses_none_of_its_values(declared, stored, kind, texts, sqlite):
    sqlite.execute(f"CREATE TABLE t (v {declared});\nINSERT INTO t VALUES ({stored.replace(', ', '), (')})")
    with Session() as session:
        pulled = pull(open_database(session, sqlite.url).table("t"))
        of = pulled.columns[0].type
        found = pulled.engine.rows(pulled.select([pulled.engine.text(column("v"), of)]))
    assert (of.kind, {text for (text,) in found}) == (kind, set(texts))


def test_a_type_that_shows_only_in_the_last_batch_counts(sqlite):
    for table, last in (("a", "2.5"), ("b", "2")):
        sqlite.execute(
            f"CREATE TABLE {table} AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 5000)"
            f" SELECT id, CASE id WHEN 5000 THEN {last} ELSE 2 END AS v FROM n"
        )
    spec = {"key": "id", "aggregates": [{"name": "total", "expr": "SUM(v)"}]}
    result = reconcile(Side(sqlite.url, "a"), Side(f"sqlite:///{sqlite.url}", "b"), spec)
    assert ([one.key for one in result.differences], result.source.path) == ([{"id": 5000}], "streamed")
    assert Decimal(result.aggregates[0].source) == Decimal("10000.5")
    with pytest.raises(RefusedError, match="max_rows_moved"):
        reconcile(Side(sqlite.url, "a"), Side(sqlite.url, "b"), max_rows_moved=100)


def test_batches_shrink_to_hold_long_values(sqlite):
    rows = (
        "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 300) SELECT zeroblob(500000) v FROM n"
    )
    with Session() as session:
        relation = open_database(session, sqlite.url).query(rows)
        sizes = [len(batch) for batch in relation.engine.batches(relation.select([sql("*")]))]
    assert (sum(sizes), max(sizes[1:]) < 70) == (300, True)


def test_a_hooks_sqlite_connection_is_reopened_for_any_thread(sqlite):
    sqlite.execute("CREATE TABLE t AS SELECT 1 AS id")
    side = Side(Hook("sqlite", lambda: sqlite3.connect(sqlite.url)), "t")
    assert reconcile(side, side).verdict == "match"
    with pytest.raises(InputError, match="in-memory"):
        reconcile(side, Side(Hook("sqlite", lambda: sqlite3.connect(":memory:")), "t"))


def test_a_sqlite_file_that_is_missing_or_no_database(tmp_path):
    side = Side(tmp_path / "data.sqlite", "t")
    with pytest.raises(InputError, match="no database file"):
        reconcile(side, side)
    side.location.write_text("id,amount\n" * 50)
    with pytest.raises(EngineError, match="not a database"):
        reconcile(side, side)


def test_an_unknown_connection_type_matches_the_same_table_pushed_down(postgres):
    create_samples(postgres)
    # The driver cannot give these dates, and turns months and JSON's null into other values.
    beyond = ("date_far", "date_infinite", "timestamp_far", "interval", "json", "padded")
    families = [family for family in families_on("postgres") if family.name not in beyond]
    spec = {"key": "id", "columns": [f"c_{family.name}" for family in families]}
    streamed = Side(Hook("odbc", postgres.connect), "original")
    result = reconcile(Side(postgres.url, "original"), streamed, spec)
    assert (result.verdict, result.target.path) == ("match", "streamed")
    assert nonzero_totals(reconcile(Side(postgres.url, "shifted"), streamed, spec)) == {"drifted": len(cells(families))}


def test_containers_durations_and_dictionary_rows(postgres):
    from psycopg.rows import dict_row

    def connect():
        connection = postgres.connect()
        connection.row_factory = dict_row
        return connection

    query = """SELECT ARRAY[1.50, NULL] AS a, CAST('{"k": [true, "x"]}' AS jsonb) AS b, INTERVAL '1 day 0.5 s' AS c"""
    assert reconcile(Side(Hook("redshift", connect), query=query), Side(postgres.url, query=query)).verdict == "match"


def test_a_value_with_no_exact_text_is_refused_by_name(postgres):
    side = Side(Hook("odbc", postgres.connect), query="SELECT int4range(1, 3) AS span")
    with pytest.raises(RefusedError, match=r"'span'.*Range"):
        reconcile(side, side)


def test_generic_errors(postgres, sqlite):
    postgres.execute("CREATE TABLE orders (id int)")
    known = Side(postgres.url, "orders")
    with pytest.raises(InputError, match="Did you mean 'orders'"):
        reconcile(Side(Hook("odbc", postgres.connect), "order_s"), known)
    with pytest.raises(InputError, match=r"Cannot read the table 'absent'.*no such table"):
        reconcile(Side(Hook("odbc", lambda: sqlite3.connect(sqlite.url)), "absent"), known)
    with Session() as session:
        relation = Hook("odbc", postgres.connect).open_engine(session).table("ORDERS")
        postgres.execute(f"SELECT pg_terminate_backend({relation.engine.connection.info.backend_pid})")
        with pytest.raises(TransientError):
            pull(relation)
