"""A gate whose load can be made to fail or to go wrong, between one try and the next."""

from pathlib import Path

from airflow.sdk import DAG, task

from airflow_provider_integrity.operators import ReconcileOperator

with DAG("home_gate"):

    @task
    def load(folder):
        if Path(folder, "broken").exists():
            raise RuntimeError("The load broke.")

    load("{{ dag_run.conf.folder }}") >> ReconcileOperator(
        task_id="gate",
        source="{{ dag_run.conf.folder }}/source.csv",
        target="{{ dag_run.conf.folder }}/orders.csv",
        key="id",
    )
