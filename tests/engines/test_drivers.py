"""Connections as Airflow's hooks give them, from every driver, and servers that go away."""

import threading
from contextlib import closing
from dataclasses import dataclass

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, InputError, TransientError
from airflow_provider_integrity.model.settings import Settings
from airflow_provider_integrity.probe.engines.registry import open_connection
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import sql
from tests.support.cases import nonzero_totals
from tests.support.servers import mysql_database, postgres_database
from tests.support.servers_launch import HOST, free_port, run_mysql, run_postgres

ENGINE_OF = {"psycopg": "postgres", "psycopg2": "postgres", "MySQLdb": "mysql", "pymysql": "mysql", "mysql": "mysql"}
MANY_ROWS = {
    "postgres": "SELECT generate_series(1, 1000000000) AS id",
    "mysql": "SELECT seq AS id FROM seq_1_to_1000000000",
}


def connect_awkwardly(driver, database):
    """With dictionary rows, another encoding and session settings that change how SQL is read."""
    pytest.importorskip(driver)
    if ENGINE_OF[driver] == "postgres":
        options = "-c standard_conforming_strings=off -c DateStyle=German -c extra_float_digits=-9"
        place = {"host": HOST, "port": database.port, "user": "postgres", "dbname": database.name, "options": options}
        if driver == "psycopg":
            import psycopg.rows

            return psycopg.connect(**place, client_encoding="LATIN1", row_factory=psycopg.rows.dict_row)
        import psycopg2.extras

        return psycopg2.connect(**place, client_encoding="LATIN1", cursor_factory=psycopg2.extras.RealDictCursor)
    place = {"host": HOST, "port": database.port, "user": "root", "database": database.name, "charset": "latin1"}
    place["init_command"] = "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH', sql_select_limit = 1"
    if driver == "mysql":
        import mysql.connector

        return mysql.connector.connect(**place, buffered=True)
    module = __import__(f"{driver}.cursors")
    return module.connect(**place, cursorclass=module.cursors.DictCursor)


@dataclass
class Hook:
    driver: str
    database: object

    def open_engine(self, session, writable=False):
        return open_connection(
            session, self.database.engine, lambda: connect_awkwardly(self.driver, self.database), "the hook"
        )


@pytest.mark.server
@pytest.mark.parametrize("driver", ENGINE_OF)
def test_each_driver_gives_the_same_verdict(driver, new_database):
    database, local = new_database(ENGINE_OF[driver]), new_database("duckdb")
    table = "CREATE TABLE t (id INT, word CHAR(9), amount DECIMAL(38,2), ratio DOUBLE PRECISION, day DATE);"
    rows = "INSERT INTO t VALUES (1, '東京 🚲', 1.5, 0.30000000000000004, '2026-03-08'), (2, 'a', {}, 1, NULL)"
    database.execute(table + rows.format(2))
    local.execute(table + rows.format(3))
    spec = {"key": "id", "where": r"word <> '\'", "aggregates": [{"name": "total", "expr": "SUM(amount)"}]}
    result = reconcile(Side(Hook(driver, database), "t"), Side(local.url, "t"), spec)
    assert [(one.key, list(one.columns)) for one in result.differences] == [({"id": 2}, ["amount"])]
    assert (float(result.aggregates[0].source), result.source.path) == (3.5, "pushdown")
    with pytest.raises(InputError, match="Choose from: t"):
        reconcile(Side(Hook(driver, database), "absent"), Side(local.url, "t"))


@pytest.mark.server
@pytest.mark.parametrize("driver", ENGINE_OF)
def test_rows_are_streamed_and_can_be_left_unread(driver, new_database):
    database = new_database(ENGINE_OF[driver])
    with Session() as session:
        engine = Hook(driver, database).open_engine(session)
        with closing(engine.batches(engine.query(MANY_ROWS[database.engine]).select([sql("id")]))) as batches:
            assert next(batches)[:2] == [(1,), (2,)]
        assert engine.rows(sql("SELECT 5")) == [(5,)]


@pytest.mark.server
@pytest.mark.parametrize(
    ("run", "make"),
    [(run_postgres, postgres_database), pytest.param(run_mysql, mysql_database, marks=pytest.mark.slow)],
)
def test_a_server_that_stops_mid_query_is_a_retryable_error(run, make):
    with run() as server, Session() as session:
        database = make(server)
        drivers = [driver for driver, engine in ENGINE_OF.items() if engine == database.engine]
        engines = [Hook(driver, database).open_engine(session) for driver in drivers]
        streams = [engine.batches(engine.query(MANY_ROWS[database.engine]).select([sql("id")])) for engine in engines]
        assert all(next(stream) for stream in streams)
        endless = Side(database.url, query=MANY_ROWS[database.engine])
        stopper = threading.Timer(0.3, server.stop)
        started = threading.Semaphore()
        with pytest.raises(TransientError):
            reconcile(endless, endless, settings=Settings(on_sql=lambda *_: started.acquire(False) and stopper.start()))
        stopper.join()
        for engine, stream in zip(engines, streams, strict=True):
            with pytest.raises(TransientError):
                list(stream)
            with pytest.raises(TransientError):
                engine.tables()
            with pytest.raises(TransientError, match="Cannot connect to the hook"):
                Hook(drivers[engines.index(engine)], database).open_engine(session)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "trino"])
def test_a_server_that_is_down_is_retryable(scheme):
    side = Side(f"{scheme}://someone@{HOST}:{free_port()}/db", "t")
    with pytest.raises(TransientError, match=f"{scheme}://{HOST}"):
        reconcile(side, side)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_wrong_database_is_not_retried(engine, new_database):
    side = Side(new_database(engine).url + "_absent", "t")
    with pytest.raises(EngineError, match=r"Cannot connect.*_absent") as failure:
        reconcile(side, side)
    assert not failure.value.retryable


def test_trino_through_a_connection_with_its_own_zone_and_isolation_level(trino):
    from trino.dbapi import Connection

    trino.execute("CREATE TABLE t AS SELECT TIMESTAMP '2026-03-08 23:30:00 UTC' AS seen")
    place = {"host": HOST, "port": trino.port, "user": "test", "catalog": "memory", "schema": trino.name}
    with Session() as session:
        engine = open_connection(
            session, "trino", lambda: Connection(**place, timezone="Asia/Tokyo", isolation_level=4), "the hook"
        )
        assert count_of(engine.table("t").where(sql("seen = TIMESTAMP '2026-03-08 23:30:00'"))) == 1


def test_trino_carries_on_with_a_warning_when_its_transaction_has_expired(trino):
    with Session() as session:
        engine = open_connection(session, "trino", trino.connect, "the hook")
        engine.execute("ROLLBACK")  # the client still names the transaction, as it would after an expiry
        assert engine.rows(sql("SELECT 5")) == [(5,)]
        assert "more than one snapshot" in session.warnings[0]


def test_postgresql_databases_with_different_encodings_match(postgres, postgres_server):
    latin = postgres_database(postgres_server, "ENCODING 'LATIN1' TEMPLATE template0")
    for database in (postgres, latin):
        database.execute("CREATE TABLE t (id int, town text); INSERT INTO t VALUES (1, 'Gießen')")
    result = reconcile(Side(postgres.url, "t"), Side(latin.url, "t"), key="id")
    assert (nonzero_totals(result), result.source.rows_moved) == ({}, 0)


def count_of(relation):
    return relation.engine.rows(relation.select([sql("COUNT(*)")]))[0][0]
