"""Repair the history that a damaged run of `integrity_load_gate` leaves.

1. Trigger it. `plan` prints the plan and the command that approves it, and `apply` is refused.
2. Read the plan, run that command, and clear `apply`. It writes, and `audit_again` checks the result.

To take it back, do the same with the action `undo` and the digest `last`. `integrity_approval` needs no command.
"""

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, Param, task
from example_params import DIGEST, refuse_unknown, refuse_unused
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
        "digest": Param(None, **DIGEST),
        "skip_changed": Param(False, type="boolean", description="When undoing, leave out keys changed since."),
    },
    doc_md=__doc__,
    tags=["integrity"],
) as dag:

    @task.branch(pre_execute=refuse_unknown)
    def choose(params=None):
        refuse_unused(params, plans=SCOPE, undoes=["digest", "skip_changed"])
        if params["only"] and set(params["only"]) <= set(params["exclude"] or ()):
            raise AirflowFailException("exclude leaves out all that only names. Nothing was changed.")
        return "undo" if params["action"] == "undo" else "plan"

    @task.short_circuit
    def go_on(params=None):
        return params["action"] == "apply"

    plan = RepairPlanOperator(task_id="plan", **TABLES, **SCOPE)
    apply = RepairPlanOperator(task_id="apply", apply=True, **TABLES, **SCOPE)
    undo = RepairPlanOperator(
        task_id="undo", undo="{{ params.digest }}", skip_changed="{{ params.skip_changed }}", **TABLES
    )
    # Findings that need a person are no failure of the repair.
    audit_again = Scd2AuditOperator(
        task_id="audit_again", fail_on_divergence=False, trigger_rule="none_failed_min_one_success", **TABLES
    )

    choose() >> [plan, undo]
    plan >> go_on() >> apply
    [apply, undo] >> audit_again
