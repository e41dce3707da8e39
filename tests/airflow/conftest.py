"""One throwaway Airflow home for the session. Airflow reads its settings on import, so they are set first."""

import atexit
import json
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

assert "airflow.settings" not in sys.modules, "Airflow was imported before its test home was set"
HOME = Path(tempfile.mkdtemp(prefix="test-airflow-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
(HOME / "dags").mkdir()
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ.update(AIRFLOW_HOME=str(HOME), AIRFLOW__CORE__LOAD_EXAMPLES="false")


@pytest.fixture(scope="session")
def airflow_home():
    from airflow.utils.db import initdb

    initdb()
    return HOME


@pytest.fixture
def run(airflow_home, capfd):
    """Runs a DAG in this process, with Airflow's own task runner and dependency rules."""
    from tests.support.airflow_runs import run_dag

    return lambda dag, **options: run_dag(dag, capfd, **options)


@pytest.fixture
def connect(monkeypatch):
    """Defines an Airflow connection, and returns its id."""

    def define(conn_id, **fields):
        monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(fields))
        return conn_id

    return define


@pytest.fixture
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def warehouse(tmp_path, connect):
    """A DuckDB file, which is also the connection `warehouse`."""
    from tests.support import airflow_data

    path = airflow_data.warehouse(tmp_path)
    connect("warehouse", conn_type="duckdb", host=str(path))
    return path


@pytest.fixture
def orders(warehouse):
    """ReconcileOperator's arguments, for `orders` against the given table."""
    sides = {"source_conn_id": "warehouse", "source_table": "orders", "target_conn_id": "warehouse"}
    return lambda table: {**sides, "target_table": table, "key": "id"}
