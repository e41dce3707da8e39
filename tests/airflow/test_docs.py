"""The examples on the operators' pages are run, and their tables are complete."""

import inspect
import re
import runpy
from datetime import UTC, datetime

import pytest
import yaml
from airflow.sdk import DAG

from airflow_provider_integrity import operators
from airflow_provider_integrity.operators.base import IntegrityOperator
from airflow_provider_integrity.provider_info import get_provider_info
from tests.support.airflow_data import CONVENTIONS, execute
from tests.support.airflow_server import PROJECT

DOCS = PROJECT / "docs"


@pytest.fixture
def example(tmp_path, warehouse, connect, monkeypatch):
    """Loads a page's Python example, amid the tables, connections and files that the pages speak of."""
    execute(warehouse, "CREATE TABLE customers AS SELECT 1 AS order_id")
    for schema in ("analytics", "raw", "mart"):
        execute(warehouse, f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.orders AS FROM customers")
    for conn_id in ("old", "new"):
        connect(conn_id, conn_type="duckdb", host=str(warehouse))
    (tmp_path / "conventions.yml").write_text(yaml.safe_dump(CONVENTIONS))
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs" / "orders.yml").write_text("key: order_id")
    execute(warehouse, f"COPY customers TO '{tmp_path}/orders_2026-03-08.parquet'")
    monkeypatch.chdir(tmp_path)

    def load(page, index=0):
        code = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[index]
        (tmp_path / "example.py").write_text(code.replace("/data/exports", str(tmp_path)))
        return runpy.run_path(str(tmp_path / "example.py"))

    return load


@pytest.mark.parametrize(
    ("page", "index", "skipped"),
    [
        ("operators/reconcile.md", 0, ["quarantine"]),
        ("operators/audit.md", 0, []),
        ("operators/repair.md", 0, []),
        ("operators/sync.md", 0, []),
        ("approval.md", 0, []),
        ("operators/summary.md", 0, ["hold"]),
        ("operators/reconcile-database.md", 0, ["hold"]),
        ("operators/reconcile-database.md", 1, []),
        ("operators/common.md", 0, ["quarantine"]),
        ("airflow.md", 0, []),
        ("airflow.md", 1, []),
    ],
)
def test_a_pages_dag_runs(run, example, page, index, skipped):
    done = run(example(page, index)["dag"], logical_date=datetime(2026, 3, 8, tzinfo=UTC))

    assert {task: state for task, state in done.states.items() if state != "success"} == dict.fromkeys(
        skipped, "skipped"
    )


def test_the_hooks_example_passes(example, airflow_home):
    assert example("python.md", -1)["check"].function() is True


def test_the_notifiers_example_renders(example):
    notifier = example("airflow.md", 2)["tell_the_team"]

    notifier.render_template_fields({"dag": DAG("orders"), "integrity": {"headline": "DIVERGENT", "report_url": "/r"}})

    assert notifier.subject == "orders: DIVERGENT"


def test_every_argument_and_setting_is_documented():
    text = "".join(page.read_text() for page in [DOCS / "airflow.md", *DOCS.glob("operators/*.md")])
    ours = {
        base
        for name in operators.__all__
        for base in getattr(operators, name).mro()
        if issubclass(base, IntegrityOperator)
    }
    names = {name for operator in ours for name in inspect.signature(operator.__init__).parameters}
    names |= get_provider_info()["config"]["integrity"]["options"].keys()

    assert {name for name in names if f"`{name}`" not in text} == {"self", "kwargs"}
