"""Which tasks run after a gate, in DAGs of several shapes."""

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import TaskGroup, task

from airflow_provider_integrity.operators import ReconcileOperator
from tests.support.airflow_runs import BRANCHES, gated, new_dag

JOIN = "none_failed_min_one_success"


@pytest.fixture
def shaped(run, orders):
    """Runs a DAG given as `a>b b>c`. `publish` has the given trigger rule."""

    def build(table, edges, if_match, if_divergent, rule="all_success"):
        follow = {"follow_task_ids_if_match": if_match, "follow_task_ids_if_divergent": if_divergent}
        with new_dag() as dag:
            ReconcileOperator(task_id="gate", **orders(table), **follow)
            EmptyOperator(task_id="publish", trigger_rule=rule)
            for name in set(edges.replace(">", " ").split()) - {"gate", "publish"}:
                EmptyOperator(task_id=name)
        for edge in edges.split():
            dag.set_dependency(*edge.split(">"))
        return run(dag)

    return build


def succeeded(done):
    assert set(done.states.values()) <= {"success", "skipped"}
    return {name for name, state in done.states.items() if state == "success"} - {"gate"}


def test_an_empty_list_follows_nothing_and_a_group_can_be_followed(run, orders):
    with new_dag() as dag:
        for table in ("copy", "damaged"):
            with TaskGroup(f"after_{table}") as group:
                EmptyOperator(task_id="publish")
            follow = {"follow_task_ids_if_match": group.group_id, "follow_task_ids_if_divergent": []}
            ReconcileOperator(task_id=table, **orders(table), **follow) >> group

    assert run(dag).states == {
        "copy": "success",
        "after_copy.publish": "success",
        "damaged": "success",
        "after_damaged.publish": "skipped",
    }


def test_a_mistyped_branch_fails_even_when_it_is_not_taken(run, orders):
    done = run(gated(ReconcileOperator, **orders("copy"), **BRANCHES | {"follow_task_ids_if_divergent": "quarantene"}))

    assert done.states == {"gate": "failed", "publish": "upstream_failed", "quarantine": "upstream_failed"}
    assert "Did you mean 'quarantine'?" in done.xcom()["message"]


def test_a_branch_that_airflow_would_skip_is_refused(run, orders):
    with new_dag() as dag:
        gate = ReconcileOperator(task_id="gate", **orders("damaged"), **BRANCHES)
        gate >> EmptyOperator(task_id="publish")
        gate >> EmptyOperator(task_id="alert") >> EmptyOperator(task_id="quarantine")
    done = run(dag)

    assert done.states["gate"] == "failed"
    assert "'quarantine', which would never run: it waits for 'alert'" in done.xcom()["message"]


def test_a_mapped_task_on_the_other_branch_is_skipped(run, orders):
    with new_dag() as dag:
        publish = task(lambda region: region, task_id="publish").expand(region=["east", "west"])
        quarantine = task(lambda region: region, task_id="quarantine").expand(region=["east"])
        ReconcileOperator(task_id="gate", **orders("damaged"), **BRANCHES) >> [publish, quarantine]

    assert run(dag).states == {
        "gate": "success",
        "publish[0]": "skipped",
        "publish[1]": "skipped",
        "quarantine[0]": "success",
    }


@pytest.mark.parametrize(("table", "taken"), [("copy", "publish"), ("damaged", "quarantine")])
@pytest.mark.parametrize(("edges", "rule"), [("", "all_success"), ("gate>publish gate>quarantine", JOIN)])
def test_a_task_that_both_verdicts_name_does_not_open_both_branches(shaped, table, taken, edges, rule):
    edges += " gate>record record>publish record>quarantine"
    done = shaped(table, edges, ["record", "publish"], ["record", "quarantine"], rule)

    assert succeeded(done) == {"record", taken}


@pytest.mark.parametrize(("table", "ran"), [("copy", {"publish"}), ("damaged", {"mend", "publish"})])
def test_a_task_in_which_the_branches_join_runs_after_either(shaped, table, ran):
    assert succeeded(shaped(table, "gate>publish gate>mend mend>publish", "publish", "mend", JOIN)) == ran


def test_a_task_behind_a_skipped_one_can_be_named_if_its_trigger_rule_lets_it_run(shaped):
    assert succeeded(shaped("copy", "gate>mend mend>publish", "publish", "mend", "none_failed")) == {"publish"}


def test_a_task_that_would_run_only_on_the_other_verdict_is_refused(shaped):
    done = shaped("damaged", "gate>publish gate>alert alert>publish", "publish", "alert")

    assert done.states == {"gate": "failed", "alert": "upstream_failed", "publish": "upstream_failed"}
    assert "'publish', which would never run: it waits for 'alert'" in done.xcom()["message"]
