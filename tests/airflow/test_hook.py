"""Airflow connections and object stores, on real servers."""

import json
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.models import Connection
from airflow.sdk import ObjectStoragePath, task
from airflow.utils.session import create_session

from airflow_provider_integrity import audit, reconcile
from airflow_provider_integrity.hooks import IntegrityHook, resolve_location
from airflow_provider_integrity.hooks.integrity import asking_airflow
from airflow_provider_integrity.model.errors import InputError
from airflow_provider_integrity.operators import ReconcileOperator, Scd2AuditOperator
from airflow_provider_integrity.plugin.archive import RunArchive
from tests.support.airflow_data import CONVENTIONS, SECRET_KEY, execute
from tests.support.airflow_runs import RETRIES, alone, new_dag
from tests.support.servers_launch import HOST


def fields(database):
    server = {"host": HOST, "port": database.port, "schema": database.name}
    return {
        "conn_type": database.engine,
        **{
            "postgres": {**server, "login": "postgres"},
            "mysql": {**server, "login": "root"},
            "trino": {**server, "login": "test", "extra": {"catalog": "memory"}},
            "snowflake": {"login": "test", "schema": "PUBLIC", "extra": {"database": database.name, "account": "x"}},
        }.get(database.engine, {"host": database.url}),
    }


@pytest.mark.parametrize(
    ("engine", "extra", "path"),
    [
        ("duckdb", {}, "embedded"),
        ("sqlite", {}, "streamed"),
        ("postgres", {}, "pushdown"),
        ("postgres", {"cursor": "dictcursor"}, "pushdown"),
        ("mysql", {}, "pushdown"),
        ("mysql", {"cursor": "dictcursor"}, "pushdown"),
        ("mysql", {"client": "mysql-connector-python"}, "pushdown"),
        pytest.param("trino", {}, "pushdown", marks=pytest.mark.slow),
        ("snowflake", {}, "pushdown"),
    ],
)
def test_each_kind_of_connection_is_reconciled(new_database, connect, warehouse, engine, extra, path):
    database = new_database(engine)
    database.execute("CREATE TABLE orders (id VARCHAR(20), note VARCHAR(20), n INTEGER)")
    database.execute(f"INSERT INTO orders VALUES ('a', 'x', 1), ('b', 'y', 2), ('{SECRET_KEY}', 'z', 3)")
    hook = IntegrityHook(connect("other", **{"extra": extra} | fields(database)))
    local = IntegrityHook("warehouse")

    same = reconcile(hook.table("orders"), local.table("copy"), key="id")
    different = reconcile(hook.query("SELECT * FROM orders"), local.table("damaged"), key="id")

    assert (same.passed, same.source.path) == (True, path)
    assert [(list(row.key.values()), row.kind) for row in different.differences] == [([SECRET_KEY], "drifted")]


def test_any_other_dbapi_hook_is_streamed(postgres, connect, warehouse):
    postgres.execute("CREATE TABLE orders AS SELECT 'a' AS id, 'x' AS note, 1 AS n")
    hook = IntegrityHook(connect("other", **fields(postgres))).look_up()
    hook.connection.conn_type = "unheard_of"

    result = reconcile(hook.table("orders"), IntegrityHook("warehouse").table("copy"), key="id")

    assert (result.source.path, result.totals["extra"], result.totals["drifted"]) == ("streamed", 2, 0)


def test_the_hook_works_in_a_task_of_the_users_own(run, warehouse):
    with new_dag() as dag:

        @task
        def gate():
            hook = IntegrityHook("warehouse")
            return [reconcile(hook.table("orders"), hook.table("damaged")).passed, audit(CONVENTIONS, hook).passed]

        gate()

    assert run(dag).xcom() == [False, True]


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        (None, "no Airflow connection 'other'"),
        ({"conn_type": "duckdb"}, "names no database file"),
        ({"conn_type": "fs"}, "no SQL database"),
        ({"conn_type": "unheard_of"}, "Install its Airflow provider"),
    ],
)
def test_a_connection_that_cannot_serve_says_why(airflow_home, connect, connection, message):
    if connection:
        connect("other", **connection)
    with pytest.raises(InputError, match=message):
        audit(CONVENTIONS, resolve_location("conn:other"))


def test_the_command_finds_a_connection_in_airflows_database(airflow_home, warehouse):
    with create_session() as session:
        session.add(Connection(conn_id="stored", conn_type="duckdb", host=str(warehouse)))
    sides = ["--source", "conn:stored", "--source-table", "orders", "--target", "conn:stored", "--target-table", "copy"]
    environment = {name: value for name, value in os.environ.items() if name != "_AIRFLOW_PROCESS_CONTEXT"}
    command = [sys.executable, "-m", "airflow_provider_integrity", "reconcile", *sides, "--json-out", "-"]

    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == "match"


def test_a_program_finds_connections_in_airflows_database_and_keeps_its_environment(airflow_home, warehouse, s3):
    execute(warehouse, f"COPY orders TO '{warehouse.parent}/orders.parquet'")
    s3.filesystem.put(str(warehouse.parent / "orders.parquet"), f"{s3.name}/orders.parquet")
    login = {"login": "stored-key", "password": "test", "extra": json.dumps({"endpoint_url": s3.endpoint})}
    with create_session() as session:
        session.add(Connection(conn_id="stored_file", conn_type="duckdb", host=str(warehouse)))
        session.add(Connection(conn_id="stored_lake", conn_type="aws", **login))
    program = f"""
import os
from airflow_provider_integrity import reconcile
from airflow_provider_integrity.hooks import IntegrityHook, resolve_location
before = dict(os.environ)
files = resolve_location("s3://stored_lake@{s3.name}/orders.parquet")
assert files.filesystem.endpoint_url == "{s3.endpoint}"
assert files.filesystem.session._credentials.access_key == "stored-key"
assert reconcile(files, IntegrityHook("stored_file").table("orders"), key="id").passed
assert dict(os.environ) == before, os.environ.keys() ^ before.keys()
"""

    done = run_program(program)

    assert done.returncode == 0, done.stderr


def run_program(program, **variables):
    """Outside any task, where Airflow does not look in its own database unless it is told to."""
    environment = {name: value for name, value in os.environ.items() if name != "_AIRFLOW_PROCESS_CONTEXT"}
    return subprocess.run([sys.executable, "-c", program], env=environment | variables, capture_output=True, text=True)


def test_a_program_that_makes_its_own_path_gets_the_connections_login_and_not_the_machines(airflow_home, s3):
    login = {"login": "stored-key", "password": "test", "extra": json.dumps({"endpoint_url": s3.endpoint})}
    with create_session() as session:
        session.add(Connection(conn_id="path_lake", conn_type="aws", **login))
    program = f"""
from airflow.sdk import ObjectStoragePath
from airflow_provider_integrity.hooks import IntegrityHook, resolve_location
IntegrityHook("path_lake").connection
files = resolve_location(ObjectStoragePath("s3://path_lake@{s3.name}/orders.parquet"))
assert (key := files.filesystem.session._credentials.access_key) == "stored-key", key
"""
    machine = {"AWS_ACCESS_KEY_ID": "machine-key", "AWS_SECRET_ACCESS_KEY": "test", "AWS_ENDPOINT_URL": s3.endpoint}

    done = run_program(program, **machine, AWS_EC2_METADATA_DISABLED="true")

    assert done.returncode == 0, done.stderr


def test_a_program_cannot_write_through_a_stored_connection_that_is_read_only(airflow_home, warehouse):
    """DuckDB's hook reads its connection only when asked, and takes a default one that it cannot find for none."""
    with create_session() as session:
        session.query(Connection).filter_by(conn_id="duckdb_default").delete()
        session.add(Connection(conn_id="duckdb_default", conn_type="duckdb", extra='{"read_only": true}'))
    program = f"""
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.probe.session import Session
with Session() as session:
    IntegrityHook("duckdb_default", {{"database": "{warehouse}"}}).open_engine(session, writable=True)
"""

    assert "is marked read_only" in run_program(program).stderr


@pytest.mark.parametrize("context", [None, "client"])
def test_lookups_that_overlap_leave_the_process_context_as_it_was(monkeypatch, context):
    monkeypatch.setattr("airflow.sdk.execution_time.task_runner.SUPERVISOR_COMMS", None, raising=False)
    monkeypatch.delenv("_AIRFLOW_PROCESS_CONTEXT", raising=False)
    if context:
        monkeypatch.setenv("_AIRFLOW_PROCESS_CONTEXT", context)
    first, second = asking_airflow(), asking_airflow()

    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert os.environ["_AIRFLOW_PROCESS_CONTEXT"] == (context or "server")

    assert os.environ.get("_AIRFLOW_PROCESS_CONTEXT") == context


def test_a_server_that_is_down_is_retried(run, connect, orders, closed_port):
    connect("down", conn_type="postgres", host=HOST, port=closed_port, login="ann", password="hunter2-pass")
    done = run(alone(ReconcileOperator, **orders("copy") | {"source_conn_id": "down"}, **RETRIES))

    assert (done.states["gate"], done.tries["gate"], done.xcom()["retryable"]) == ("failed", 2, True)
    assert "hunter2-pass" not in done.log + json.dumps(done.xcom())


def test_a_time_out_cancels_the_tagged_query_on_the_server(run, postgres, connect):
    connect("slow", **fields(postgres))
    postgres.execute("CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(300)")
    sleeping = "SELECT query || application_name FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    sides = {"source": "conn:slow", "source_table": "slow", "target": "conn:slow", "target_table": "slow"}
    dag = alone(ReconcileOperator, **sides, execution_timeout=timedelta(seconds=4))
    seen = []
    watcher = threading.Thread(target=lambda: seen.extend(until(lambda: postgres.execute(sleeping))))

    watcher.start()
    done = run(dag)
    watcher.join()

    assert done.states == {"gate": "failed"}
    assert dag.dag_id in seen[0][0]
    assert "gate" in seen[0][0]
    assert postgres.execute(sleeping) == []


def until(found):
    for _ in range(600):
        if rows := found():
            return rows
        time.sleep(0.1)
    return []


def test_inputs_reports_baselines_and_differences_live_on_an_object_store(run, s3, connect, warehouse, tmp_path):
    execute(warehouse, f"COPY orders TO '{tmp_path}/orders.parquet'")
    s3.filesystem.put(str(tmp_path / "orders.parquet"), f"{s3.name}/lake/orders-1.parquet")
    connect("lake", conn_type="aws", login="test", password="test", extra={"endpoint_url": s3.endpoint})
    root = f"s3://lake@{s3.name}"
    done = run(
        alone(
            ReconcileOperator,
            source=f"{root}/lake/orders-?.parquet",
            target=IntegrityHook("warehouse").table("damaged"),
            key="id",
            report_dir=ObjectStoragePath(f"{s3.url}/reports", conn_id="lake"),
            differences_out=ObjectStoragePath(f"{root}/{{{{ task.task_id }}}}.csv"),
            baseline=f"{root}/baseline.json",
            update_baseline=True,
        )
    )

    assert done.xcom()["totals"]["drifted"] == 1
    assert SECRET_KEY.encode() in s3.filesystem.cat(f"{s3.name}/gate.csv")
    assert s3.filesystem.exists(f"{s3.name}/baseline.json")
    assert sorted(path[-4:] for path in s3.filesystem.find(f"{s3.name}/reports")) == ["html", "json"]
    assert RunArchive(done.dag_id, done.run_id).read(done.outcome()["report_path"])[0].verdict == "divergent"


def test_other_locations_come_back_as_given(tmp_path):
    for location in ("a.csv", tmp_path, "postgresql://u@h/d", "file:///a.csv", None):
        assert resolve_location(location) is location
    assert resolve_location(ObjectStoragePath(f"file://{tmp_path}")) == str(tmp_path)


def test_a_store_whose_provider_is_missing_names_it(monkeypatch):
    monkeypatch.setattr("airflow.sdk.io.fs._register_filesystems", dict)
    with pytest.raises(InputError, match="needs apache-airflow-providers-google"):
        resolve_location("gs://bucket/key")


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://typo@bucket/key", "no Airflow connection 'typo'"),
        ("s3://id:hunter2@bucket/key", r"s3://id:\*\*\*@bucket/key holds a login"),
    ],
)
def test_a_store_that_cannot_be_reached_says_why(airflow_home, url, message):
    with pytest.raises(InputError, match=message):
        resolve_location(url)


def test_a_connections_password_that_a_driver_quotes_reaches_no_xcom_or_report(run, connect, closed_port, monkeypatch):
    def refuse(hook):
        raise OSError(f"the login ann/{hook.connection.password} was refused")

    connect("shop", conn_type="postgres", host="127.0.0.1", port=closed_port, login="ann", password="sesame-4410")
    monkeypatch.setattr(IntegrityHook, "get_conn", refuse)
    done = run(alone(Scd2AuditOperator, conn_id="shop", conventions=CONVENTIONS, disclose="values"))

    report = Path(done.outcome()["report_path"]).read_text()
    assert "ann/*** was refused" in report
    assert "sesame" not in f"{done.xcom()} {done.outcome()} {report}"
