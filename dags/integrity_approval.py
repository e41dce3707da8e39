"""Repair the history that a damaged run of `integrity_load_gate` leaves, with approval in Airflow's own form.

Trigger it, open the request under **Required Actions**, and choose **Approve**.
To take the repair back, trigger it with `undo` set to `last`, and approve that.
"""

from airflow.sdk import DAG, Param
from example_params import DIGEST, refuse_unknown
from example_paths import WAREHOUSE

from airflow_provider_integrity.operators import RepairPlanOperator, Scd2AuditOperator

TABLES = {"database": WAREHOUSE, "conventions": "conventions/warehouse.yml"}

with DAG(
    "integrity_approval",
    schedule=None,
    max_active_runs=1,
    params={"undo": Param(None, **DIGEST)},
    doc_md=__doc__,
    tags=["integrity"],
) as dag:
    RepairPlanOperator(
        task_id="repair",
        apply="{{ not params.undo }}",
        undo="{{ params.undo }}",
        approvers=["admin"],
        approval_timeout=3600,
        pre_execute=refuse_unknown,
        **TABLES,
    ) >> Scd2AuditOperator(task_id="audit_again", fail_on_divergence=False, **TABLES)
