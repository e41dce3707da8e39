"""What a page says about its results as a whole."""

from ...model.audit_result import AuditResult
from ...model.database_result import DatabaseResult
from ...model.doctor_result import DoctorResult
from ...model.listing import listed
from ...model.reconcile_result import ReconcileResult
from ...model.repair_result import RepairResult
from ...model.result import ErrorResult, Result
from ...model.summary_result import SummaryResult
from ...model.sync_result import SyncResult
from ..headlines import headline_parts
from ..wording import count

TITLES = {
    "reconcile": "Reconciliation",
    "reconcile_database": "Sign-off",
    "scd2_audit": "History audit",
    "repair": "Repair",
    "sync": "Sync",
    "summary": "Summary",
    "doctor": "Doctor",
    "error": "Failed run",
}
_WORST_FIRST = ("warn", "bad", "plain", "good")


def subject(result: Result) -> str:
    if isinstance(result, ReconcileResult | DatabaseResult):
        return f"{result.source.name or 'source'} → {result.target.name or 'target'}"
    if isinstance(result, SyncResult):
        return " → ".join(filter(None, (result.source, result.target))) or result.database
    if isinstance(result, AuditResult):
        return listed([dimension.name for dimension in result.dimensions], 6)
    if isinstance(result, SummaryResult):
        return count(sum(result.totals.values()), "table")
    if isinstance(result, ErrorResult) and result.subject:
        return result.subject
    if isinstance(result, RepairResult | DoctorResult):
        return result.database
    return f"run {result.run_id}" * bool(result.run_id)


def worst_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: _WORST_FIRST.index(headline_parts(result).tone))
