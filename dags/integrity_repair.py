"""Repair the history that a damaged run of `integrity_load_gate` leaves.

1. Trigger it. `plan` prints the plan and the command that approves it, and `apply` is refused.
2. Read the plan, run that command, and trigger it again. `apply` writes, and `audit_again` checks the result.

To take a repair back, set the Variable `integrity_allow_apply` to `undo:DIGEST` and choose the action `undo`.
"""

from airflow.sdk import DAG, Param, task
from example_paths import WAREHOUSE

from airflow_provider_integrity.operators import RepairPlanOperator, Scd2AuditOperator

NAMES = {"type": ["array", "null"], "items": {"type": "string"}}
TABLES = {"database": WAREHOUSE, "conventions": "conventions/warehouse.yml"}
SCOPE = {
    "only": "{{ (params.only or []) | join(',') }}",
    "exclude": "{{ (params.exclude or []) | join(',') }}",
    "close_gaps": "{{ params.close_gaps }}",
}

with DAG(
    "integrity_repair",
    schedule=None,
    max_active_runs=1,
    params={
        "action": Param("apply", enum=["plan", "apply", "undo"], description="Nothing is written unless approved."),
        "only": Param(None, **NAMES, description="Checks, dimensions or finding ids to repair. Default: all."),
        "exclude": Param(None, **NAMES, description="Those to leave alone."),
        "close_gaps": Param(False, type="boolean", description="Also lengthen versions. This is a guess."),
        "digest": Param(None, type=["string", "null"], pattern="^[0-9a-f]+$", description="The repair to undo."),
        "skip_changed": Param(False, type="boolean", description="When undoing, leave out keys changed since."),
    },
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task.branch
    def choose(params=None):
        if params["action"] == "undo" and not params["digest"]:
            raise ValueError("To undo a repair, give its digest.")
        return {"plan": None, "apply": "apply", "undo": "undo"}[params["action"]]

    plan = RepairPlanOperator(task_id="plan", **TABLES, **SCOPE)
    apply = RepairPlanOperator(task_id="apply", apply=True, **TABLES, **SCOPE)
    undo = RepairPlanOperator(
        task_id="undo", undo="{{ params.digest }}", skip_changed="{{ params.skip_changed }}", **TABLES
    )
    # Findings that need a person are no failure of the repair.
    audit_again = Scd2AuditOperator(
        task_id="audit_again", fail_on_divergence=False, trigger_rule="none_failed_min_one_success", **TABLES
    )

    plan >> choose() >> [apply, undo] >> audit_again
