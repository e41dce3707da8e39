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


def pytest_collection_modifyitems(config, items):
    """Keep all that needs the live Airflow on one worker, so that it starts once."""
    for item in items:
        if "live_server" in item.fixturenames and config.pluginmanager.has_plugin("xdist"):
            item.own_markers = [mark for mark in item.own_markers if mark.name != "xdist_group"]
            item.add_marker(pytest.mark.xdist_group("live_server"))


@pytest.fixture(scope="session")
def live_server(tmp_path_factory):
    """A real Airflow behind a path prefix, with the DAGs of dags/ and of live_dags/."""
    from tests.support.airflow_server import run_airflow

    home = tmp_path_factory.mktemp("airflow")
    transport = {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
    with run_airflow(home, "/team/airflow", AIRFLOW__OPENLINEAGE__TRANSPORT=json.dumps(transport)) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, nothing else in the thread can start an event loop."""
    from tests.support.servers_launch import find_program

    playwright = pytest.importorskip("playwright.sync_api")
    chromium = find_program("Chromium", "chromium", "chromium-browser")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab in which nobody is logged in. See `live_server.log_in`."""
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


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
