"""Repairs and a sync that wait for the user `approver`, in the DuckDB file that the run names."""

from airflow.sdk import DAG

from airflow_provider_integrity.operators import RepairPlanOperator, SyncPlanOperator

REPAIR = {
    "task_id": "repair",
    "database": "{{ dag_run.conf.folder }}/warehouse.duckdb",
    "conventions": "{{ dag_run.conf.folder }}/conventions.json",
    "apply": "{{ 'undo' not in dag_run.conf }}",
    "undo": "{{ dag_run.conf.get('undo') }}",
    "approvers": ["approver"],
}

with DAG("approval_repair"):
    RepairPlanOperator(**REPAIR)

with DAG("approval_hurried"):
    RepairPlanOperator(**REPAIR, approval_timeout=5)

with DAG("approval_mapped"):
    RepairPlanOperator.partial(**REPAIR, approval_timeout=600, max_active_tis_per_dagrun=1).expand(only=["one", "two"])

with DAG("approval_sync"):
    SyncPlanOperator(
        **{name: REPAIR[name] for name in ("apply", "undo", "approvers")},
        task_id="sync",
        source=REPAIR["database"],
        source_table="orders",
        target=REPAIR["database"],
        target_table="damaged",
        key="id",
    )
