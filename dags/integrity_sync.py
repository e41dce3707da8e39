"""Mend the orders that a damaged run of `integrity_load_gate` has quarantined, and then publish them.

1. Trigger it. `sync` is refused, and prints its plan and the command that approves it.
2. Read the plan, run that command, and clear `sync`. It writes, and `publish` runs if the orders now match.

To take it back, do the same with the action `undo` and the digest `last`.
"""

from airflow.sdk import DAG, Param, task
from example_params import DIGEST, refuse_unknown, refuse_unused
from example_paths import DATA, WAREHOUSE

from airflow_provider_integrity.operators import ReconcileOperator, SyncPlanOperator

ORDERS = {
    "source": DATA / "orders" / "source.parquet",
    "target": WAREHOUSE,
    "target_table": "orders",
    "spec": "specs/orders.yml",
}

with DAG(
    "integrity_sync",
    schedule=None,
    max_active_runs=1,
    params={
        "action": Param("apply", enum=["plan", "apply", "undo"], description="Nothing is written unless approved."),
        "delete_extra": Param(False, type="boolean", description="Also delete the orders that the source lacks."),
        "digest": Param(None, **DIGEST),
        "skip_changed": Param(False, type="boolean", description="When undoing, leave out keys changed since."),
    },
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task(pre_execute=refuse_unknown)
    def check_params(params=None):
        refuse_unused(params, plans=["delete_extra"], undoes=["digest", "skip_changed"])

    @task
    def publish():
        print("The orders are right: swap the views, refresh the dashboards.")

    @task
    def quarantine():
        print("The orders still differ. Those that the source lacks are deleted only with delete_extra.")

    sync = SyncPlanOperator(
        task_id="sync",
        apply="{{ params.action == 'apply' }}",
        undo="{{ params.digest }}",
        delete_extra="{{ params.delete_extra }}",
        skip_changed="{{ params.skip_changed }}",
        **ORDERS,
    )
    reconcile_again = ReconcileOperator(
        task_id="reconcile_again",
        follow_task_ids_if_match="publish",
        follow_task_ids_if_divergent="quarantine",
        **ORDERS,
    )

    check_params() >> sync >> reconcile_again >> [publish(), quarantine()]
