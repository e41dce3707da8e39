"""What a page says about its results as a whole."""

from ...model.audit_result import AuditResult
from ...model.doctor_result import DoctorResult
from ...model.reconcile_result import ReconcileResult
from ...model.repair_result import RepairResult
from ...model.result import ErrorResult, Result, VerdictResult
from ...model.summary_result import SummaryResult
from ..headlines import Headline, headline_parts
from ..wording import count

TITLES = {
    "reconcile": "Reconciliation",
    "scd2_audit": "History audit",
    "repair": "Repair",
    "summary": "Summary",
    "doctor": "Doctor",
    "error": "Failed run",
}
_WORST_FIRST = ("warn", "bad", "plain", "good")


def subject(result: Result) -> str:
    if isinstance(result, ReconcileResult):
        return f"{result.source.name or 'source'} → {result.target.name or 'target'}"
    if isinstance(result, AuditResult):
        names = [dimension.name for dimension in result.dimensions]
        return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
    if isinstance(result, SummaryResult):
        return count(sum(result.totals.values()), "table")
    if isinstance(result, ErrorResult) and result.subject:
        return result.subject
    if isinstance(result, RepairResult | DoctorResult):
        return result.database
    return f"run {result.run_id}" * bool(result.run_id)


def worst_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: _WORST_FIRST.index(headline_parts(result).tone))


def overall(results: list[Result]) -> Headline:
    """A repair is no check of the data, so it neither passes nor fails. Nor is a doctor's, but it can fail."""
    counted = [one for one in results if not (isinstance(one, RepairResult) or _is_healthy(one))]
    checks, gates = len(counted), [result.passed for result in counted if isinstance(result, VerdictResult)]
    match, divergent, no_verdict = gates.count(True), gates.count(False), checks - len(gates)
    if not checks:
        only = "" if any(map(_is_healthy, results)) else "These reports are repairs only. "
        return Headline("No verdict", "warn", f"{only}None is a reconcile or an audit.")
    if match == checks:
        return Headline("All match", "good", f"{checks:,} of {count(checks, 'check')} passed.")
    problems = [
        count(divergent, "is divergent", "are divergent") if divergent else "",
        f"{no_verdict:,} ended with no verdict" if no_verdict else "",
    ]
    sentence = f"{match:,} of {count(checks, 'check')} passed; {' and '.join(filter(None, problems))}."
    return Headline("Not ready to sign", "bad", sentence)


def _is_healthy(result: Result) -> bool:
    return isinstance(result, DoctorResult) and result.passed
