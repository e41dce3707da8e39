"""Repairs that wait for the user `approver`, in the DuckDB file that the run names."""

from airflow.sdk import DAG

from airflow_provider_integrity.operators import RepairPlanOperator

for dag_id, timeout in {"approval_repair": None, "approval_hurried": 5}.items():
    with DAG(dag_id):
        RepairPlanOperator(
            task_id="repair",
            database="{{ dag_run.conf.folder }}/warehouse.duckdb",
            conventions="{{ dag_run.conf.folder }}/conventions.json",
            apply="{{ 'undo' not in dag_run.conf }}",
            undo="{{ dag_run.conf.get('undo') }}",
            approvers=["approver"],
            approval_timeout=timeout,
        )
