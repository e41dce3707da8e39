"""A whole database as one gate, and as a task for each table."""

import json
from pathlib import Path

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import task, task_group

from airflow_provider_integrity import pair_tables
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.database_result import DatabaseResult, TableResult
from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileDatabaseOperator, ReconcileOperator
from airflow_provider_integrity.report import parse_report, xcom_payload
from tests.support.airflow_data import SECRET_CELL, execute
from tests.support.airflow_runs import BRANCHES, RETRIES, gated, new_dag

SIDES = {"source_conn_id": "warehouse", "target_conn_id": "warehouse"}


def against(target, **fields):
    return {"only_tables": "orders", "tables": {"orders": {"target": target, "key": "id", **fields}}}


@pytest.mark.parametrize(("target", "skipped"), [("copy", "quarantine"), ("damaged", "publish"), ("lost", "publish")])
def test_the_gate_branches_on_all_the_tables(run, warehouse, target, skipped):
    done = run(gated(ReconcileDatabaseOperator, **SIDES, spec=against(target), **BRANCHES))

    assert [name for name, state in done.states.items() if state != "success"] == [skipped]
    problems = {"copy": [], "damaged": ["divergent"], "lost": ["missing"]}[target]
    assert [table["verdict"] for table in done.xcom()["tables"]] == [*problems, "extra"]  # the target's own `orders`
    assert "Table 1 of 2: orders" in done.log
    assert SECRET_CELL not in done.log + json.dumps(done.xcom())
    assert (SECRET_CELL in Path(done.outcome()["report_path"]).read_text()) == (target == "damaged")


def test_a_table_with_no_verdict_takes_no_branch_and_keeps_the_report(run, warehouse):
    done = run(gated(ReconcileDatabaseOperator, **SIDES, spec=against("copy", key="nope"), **BRANCHES, **RETRIES))

    assert (done.states["gate"], done.tries["gate"]) == ("failed", 1)
    assert {done.states["publish"], done.states["quarantine"]} == {"upstream_failed"}
    assert (done.outcome()["verdict"], done.xcom()["totals"]["no_verdict"]) == (None, 1)


def test_the_pairing_feeds_a_task_for_each_table(run, warehouse):
    execute(warehouse, "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.lost AS FROM orders")
    execute(
        warehouse, 'CREATE TABLE a."Order" (OrderId INT PRIMARY KEY); CREATE TABLE b."order" AS SELECT 1 AS order_id'
    )
    spec = {"source_schema": "a", "target_schema": "b", "names": "snake_case"}
    with new_dag() as dag:
        pairs = task(
            lambda: pair_tables(IntegrityHook("warehouse"), IntegrityHook("warehouse"), spec), task_id="pair"
        )()
        ReconcileOperator.partial(task_id="gate", **SIDES).expand_kwargs(pairs) >> IntegritySummaryOperator(
            task_id="sum"
        )
    done = run(dag)

    assert (done.xcom(map_index=0)["key"], done.xcom(map_index=0)["totals"]["extra"]) == (["OrderId"], 1)
    assert "lost" in done.xcom(map_index=1)["message"]
    assert done.xcom("sum")["totals"] == {"match": 0, "divergent": 1, "no_verdict": 1}


def test_thousands_of_tables_stay_small_in_xcom():
    result = DatabaseResult.of([TableResult(source=f"t{n}", verdict="missing") for n in range(5000)])

    payload = xcom_payload(result, max_bytes=4000)

    assert 2000 < len(json.dumps(payload)) <= 4000
    assert (payload["truncated"], parse_report(payload).totals["missing"]) == (True, 5000)


def test_a_later_task_takes_the_verdict_by_name(run, orders):
    with new_dag() as dag:
        gate = ReconcileOperator(task_id="gate", **orders("damaged"), fail_on_divergence=False)
        task(lambda *given: list(given), task_id="later")(gate.output["verdict"], gate.output["totals"])

    verdict, totals = run(dag).xcom("later")
    assert (verdict, totals["drifted"]) == ("divergent", 1)


def test_a_gate_that_branches_in_a_mapped_group_is_refused_as_the_dag_is_parsed_and_its_advice_works(run, orders):
    def dag_with(**branches):
        with new_dag() as dag:

            @task_group
            def each(table):
                ReconcileOperator(task_id="gate", **orders(table), **branches)

            summary = IntegritySummaryOperator(task_id="summary", **BRANCHES)
            each.expand(table=["copy", "damaged"]) >> summary >> [EmptyOperator(task_id=n) for n in BRANCHES.values()]
        return dag

    with pytest.raises(ValueError, match=r"in the mapped task group 'each'.*IntegritySummaryOperator after the group"):
        dag_with(**BRANCHES)
    states = run(dag_with()).states
    assert (states["each.gate[1]"], states["publish"], states["quarantine"]) == ("failed", "skipped", "success")
