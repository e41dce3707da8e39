"""A summary of a gate that only_new lets through, one that fails, and one that never runs."""

from airflow.sdk import DAG

from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileOperator

FOLDER = "{{ dag_run.conf.folder }}"
SIDES = {"source": f"{FOLDER}/source.csv", "target": f"{FOLDER}/orders.csv", "key": "id"}

with DAG("sign_off"):
    known = ReconcileOperator(task_id="known", **SIDES, baseline=f"{FOLDER}/known.json", only_new=True)
    damaged = ReconcileOperator(task_id="damaged", **SIDES)
    never = ReconcileOperator(task_id="never", **SIDES)
    damaged >> never
    [known, damaged, never] >> IntegritySummaryOperator(task_id="summary")
