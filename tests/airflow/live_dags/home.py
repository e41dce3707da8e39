"""A gate whose load can be made to fail or to go wrong, between one try and the next, and one with a summary."""

from pathlib import Path

from airflow.sdk import DAG, task

from airflow_provider_integrity.operators import IntegritySummaryOperator, ReconcileOperator

FOLDER = "{{ dag_run.conf.folder }}"
SIDES = {"source": f"{FOLDER}/source.csv", "target": f"{FOLDER}/orders.csv", "key": "id"}

with DAG("home_gate"):

    @task
    def load(folder):
        if Path(folder, "broken").exists():
            raise RuntimeError("The load broke.")

    load(FOLDER) >> ReconcileOperator(task_id="gate", **SIDES)

with DAG("home_summary"):
    ReconcileOperator(task_id="gate", **SIDES) >> IntegritySummaryOperator(task_id="summary")
