"""A DAG maps over the partitions that a gate names."""

import duckdb
import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import TaskGroup, task

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.operators import ReconcileOperator
from tests.support.airflow_runs import alone, new_dag


@pytest.fixture
def sides(tmp_path):
    def make(lost, rows=3):
        for name, first in (("source", 0), ("target", lost)):
            query = f"SELECT range AS id, DATE '2026-03-01' + range::INTEGER AS d FROM range({first}, {rows})"
            duckdb.sql(query).write_parquet(str(tmp_path / f"{name}.parquet"))
        files = {name: str(tmp_path / f"{name}.parquet") for name in ("source", "target")}
        return {**files, "spec": {"key": "id", "partition_by": "d"}}

    return make


@pytest.mark.parametrize(
    ("lost", "succeeded"),
    [
        pytest.param(0, {"g.publish"}, marks=pytest.mark.slow),
        (2, {"g.gate_divergent_partitions", "g.reload[0]", "g.reload[1]"}),
    ],
)
def test_a_branch_may_map_over_the_partitions(run, sides, lost, succeeded):
    with new_dag() as dag, TaskGroup("g"):
        follow = {"follow_task_ids_if_match": "g.publish", "follow_task_ids_if_divergent": "g.reload"}
        gate = ReconcileOperator(task_id="gate", **sides(lost), **follow)
        gate >> EmptyOperator(task_id="publish")
        task(lambda day: day, task_id="reload").expand(day=gate.output["divergent_partitions"])
    assert gate.output["divergent_partitions"].operator is dag.get_task("g.gate_divergent_partitions")

    done = run(dag)
    assert {name for name, state in done.states.items() if state != "skipped"} == {"g.gate", *succeeded}
    assert done.xcom("g.reload", map_index=1) == ("2026-03-02" if lost else None)


@pytest.mark.slow
def test_after_a_match_there_is_nothing_to_map_over(run, sides):
    with new_dag() as dag:
        gate = ReconcileOperator(task_id="gate", **sides(0))
        task(lambda day: day, task_id="reload").expand(day=gate.output["divergent_partitions"])
    assert run(dag).states == {"gate": "success", "gate_divergent_partitions": "success", "reload": "skipped"}


def test_the_list_is_whole_at_any_size_and_level_and_stays_out_of_the_log(run, sides):
    done = run(alone(ReconcileOperator, **sides(5000, 5001), disclose="counts"))
    assert (done.states["gate"], len(done.xcom(key="divergent_partitions"))) == ("failed", 5000)
    assert "divergent_partitions" not in done.xcom()
    assert "5,000 of 5,001 partitions" in done.log
    assert "2026-03-02" not in done.log


@pytest.mark.slow
def test_a_match_on_what_is_new_names_no_partition(run, sides, tmp_path):
    arguments = {**sides(1), "baseline": str(tmp_path / "known.json")}
    assert reconcile(**arguments, update_baseline=True).divergent_partitions == ["2026-03-01"]
    assert run(alone(ReconcileOperator, **arguments, only_new=True)).xcom(key="divergent_partitions") == []
