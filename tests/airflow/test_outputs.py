"""The files of mapped gates, and what a gate that fails leaves behind."""

from pathlib import Path

from airflow_provider_integrity.operators import ReconcileOperator, RepairPlanOperator, Scd2AuditOperator
from tests.support.airflow_runs import new_dag

SIDES = {"source": "conn:warehouse", "source_table": "orders", "target": "conn:warehouse", "key": "id"}


def test_mapped_gates_may_not_write_to_one_file(run, warehouse, tmp_path):
    outputs = {
        "keys": {"differences_out": f"{tmp_path}/{{{{ dag.dag_id }}}}.csv"},
        "known": {"baseline": f"{tmp_path}/known.json", "update_baseline": True},
        "in_turn": {"baseline": f"{tmp_path}/turns.json", "update_baseline": True, "max_active_tis_per_dagrun": 1},
        "apart": {"differences_out": f"{tmp_path}/{{{{ ti.map_index }}}}.csv", "baseline": f"{tmp_path}/none.json"},
    }
    with new_dag() as dag:
        for name, output in outputs.items():
            gate = ReconcileOperator.partial(task_id=name, fail_on_divergence=False, **SIDES, **output)
            gate.expand(target_table=["damaged", "damaged"])
    done = run(dag)

    for name, argument in (("keys", "differences_out"), ("known", "baseline")):
        (refused,) = [index for index in (0, 1) if done.states[f"{name}[{index}]"] == "failed"]
        assert f"{name}[{1 - refused}] has the same {argument}" in done.xcom(name, map_index=refused)["message"]
    assert done.states["in_turn[0]"] == done.states["in_turn[1]"] == "success"
    assert done.states["apart[0]"] == done.states["apart[1]"] == "success"
    assert len({(tmp_path / f"{name}.csv").read_text() for name in (dag.dag_id, 0, 1)}) == 1


def test_an_error_names_what_was_checked_and_leaves_no_earlier_keys(run, closed_port, tmp_path):
    (keys := tmp_path / "keys.csv").write_text("id,difference_kind,differing_columns,source_rows,target_rows\n")
    place = f"127.0.0.1:{closed_port}/shop"
    url = f"postgresql://me:hunter2@{place}"
    with new_dag() as dag:
        sides = {"source_conn_id": "absent", "source_table": "a", "target": url, "target_query": "SELECT 1"}
        ReconcileOperator(task_id="reconcile", differences_out=keys, disclose="counts", **sides)
        Scd2AuditOperator(task_id="audit", conventions={"dimensions": {"dim": {}}}, database=url)
        RepairPlanOperator(task_id="repair", conventions="absent.yml", conn_id="absent")
    done = run(dag)

    subjects = {
        "reconcile": f"a in conn:absent against a query on postgresql://{place}",
        "audit": f"dim in postgresql://{place}",
        "repair": "the dimensions of absent.yml in conn:absent",
    }
    for name, subject in subjects.items():
        assert done.xcom(name)["subject"] == subject
        assert f"While checking: {subject}" in done.log
        assert subject in Path(done.outcome(name)["report_path"]).with_suffix(".html").read_text()
    assert not keys.exists()
