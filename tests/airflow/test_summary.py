"""Mapped gates, and the task that sums them up."""

import json
from pathlib import Path

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import task, task_group

from airflow_provider_integrity.model.summary_result import SummaryResult, TableVerdict
from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileOperator
from airflow_provider_integrity.report import load_report, xcom_payload
from tests.support.airflow_data import SECRET_KEY
from tests.support.airflow_runs import BRANCHES, alone, new_dag

SIDES = {"source": "conn:warehouse", "source_table": "orders", "target": "conn:warehouse", "key": "id"}


def mapped(tables, *, load=lambda: None, **arguments):
    with new_dag() as dag:
        names = task(lambda: load() or tables, task_id="load")()
        gates = ReconcileOperator.partial(task_id="gate", **SIDES, **arguments).expand(target_table=names)
        summary = IntegritySummaryOperator(task_id="summary", **BRANCHES)
        gates >> summary >> [EmptyOperator(task_id=name) for name in ("publish", "quarantine")]
    return dag


def branch_taken(done):
    states = {name: done.states[name] for name in ("summary", "publish", "quarantine")}
    assert sorted(states.values()) == ["skipped", "success", "success"]
    return "publish" if states["publish"] == "success" else "quarantine"


def test_tables_that_all_match_are_published(run, warehouse):
    done = run(mapped(["copy", "orders"]))

    assert branch_taken(done) == "publish"
    assert done.xcom("summary")["totals"] == {"match": 2, "divergent": 0, "no_verdict": 0}
    assert done.outcome("summary")["counted"] == {"gate[0]": 1, "gate[1]": 1}


def test_a_table_that_differs_or_fails_is_named_and_on_the_page(run, warehouse):
    done = run(mapped(["copy", "damaged", "lost"]))

    assert [done.states[f"gate[{index}]"] for index in range(3)] == ["success", "failed", "failed"]
    assert branch_taken(done) == "quarantine"
    problems = [(problem["name"], problem["verdict"]) for problem in done.xcom("summary")["problems"]]
    assert problems == [("damaged (gate[1])", "divergent"), ("lost (gate[2])", None)]
    assert all(len(json.dumps(done.xcom(map_index=index))) <= 2048 for index in range(3))
    page = Path(done.outcome("summary")["report_path"]).with_suffix(".html").read_text()
    assert SECRET_KEY in page
    assert "lost (gate[2])" in page
    assert SECRET_KEY not in json.dumps(done.xcom("summary"))
    assert xcom_payload(load_report(done.outcome("summary")["report_path"])) == done.xcom("summary")


@pytest.mark.parametrize(
    ("tables", "load", "state"), [([], lambda: None, "skipped"), (["copy"], lambda: 1 / 0, "upstream_failed")]
)
def test_a_gate_that_did_not_run_is_no_match(run, warehouse, tables, load, state):
    done = run(mapped(tables, load=load))

    assert done.states["gate"] == state
    assert branch_taken(done) == "quarantine"


def test_a_gate_marked_successful_by_hand_is_no_match(run, warehouse):
    assert branch_taken(run(mapped(["copy"]), mark_success_pattern="gate")) == "quarantine"


def test_a_match_from_a_task_that_then_failed_is_no_match(run, warehouse):
    done = run(mapped(["copy"], post_execute=lambda context, result: 1 / 0))

    assert (done.outcome(map_index=0)["verdict"], done.states["gate[0]"]) == ("match", "failed")
    assert branch_taken(done) == "quarantine"


def test_another_task_that_failed_beside_the_gates_is_no_match(run, warehouse):
    dag = mapped(["copy"])
    with dag:
        others = [task(lambda: 1 / 0, task_id="broken")(), task(lambda: None, task_id="sound")()]
        others >> dag.get_task("summary")
    done = run(dag)

    assert branch_taken(done) == "quarantine"
    assert done.xcom("summary")["totals"] == {"match": 1, "divergent": 0, "no_verdict": 1}
    assert [problem["name"] for problem in done.xcom("summary")["problems"]] == ["broken"]


def test_a_summary_in_a_mapped_group_sums_up_its_own_gates_and_can_be_summed_up(run, warehouse):
    @task_group
    def each(table):
        gate = ReconcileOperator(task_id="gate", **SIDES, target_table=table)
        gate >> IntegritySummaryOperator(task_id="summary")

    with new_dag() as dag:
        each.expand(table=["copy", "damaged"]) >> IntegritySummaryOperator(task_id="summary")
    done = run(dag)

    assert [done.outcome("each.summary", index)["verdict"] for index in (0, 1)] == ["match", "divergent"]
    assert done.xcom("summary")["totals"] == {"match": 1, "divergent": 1, "no_verdict": 0}
    assert SECRET_KEY in Path(done.outcome("summary")["report_path"]).with_suffix(".html").read_text()


def test_a_mapped_gate_refuses_to_branch(run, warehouse):
    done = run(mapped(["copy"], follow_task_ids_if_match="summary", follow_task_ids_if_divergent=[]))

    assert done.states["gate[0]"] == "failed"
    assert "A mapped task cannot branch" in done.xcom(map_index=0)["message"]


def test_hundreds_of_problems_are_cut_to_fit_xcom():
    problems = [TableVerdict(name=f"table_{n}", verdict=None, headline="x" * 300) for n in range(200)]

    payload = xcom_payload(SummaryResult.of(problems), max_bytes=4000)

    assert 2000 < len(json.dumps(payload)) <= 4000
    assert (payload["totals"], payload["truncated"]) == ({"match": 0, "divergent": 0, "no_verdict": 200}, True)


def test_a_summary_of_nothing_is_an_error(run):
    done = run(alone(IntegritySummaryOperator))

    assert done.states == {"gate": "failed"}
    assert "no gate to sum up" in done.xcom()["message"]
