"""What a page says about its results as a whole."""

from ...model.audit_result import AuditResult
from ...model.database_result import DatabaseResult
from ...model.reconcile_result import ReconcileResult
from ...model.repair_result import RepairResult
from ...model.result import ErrorResult, Result
from ...model.summary_result import SummaryResult
from ..headlines import Headline, headline_parts
from ..wording import count

TITLES = {
    "reconcile": "Reconciliation",
    "reconcile_database": "Sign-off",
    "scd2_audit": "History audit",
    "repair": "Repair",
    "summary": "Summary",
    "error": "Failed run",
}
_WORST_FIRST = ("warn", "bad", "plain", "good")


def subject(result: Result) -> str:
    if isinstance(result, ReconcileResult | DatabaseResult):
        return f"{result.source.name or 'source'} → {result.target.name or 'target'}"
    if isinstance(result, AuditResult):
        names = [dimension.name for dimension in result.dimensions]
        return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)
    if isinstance(result, SummaryResult):
        return count(sum(result.totals.values()), "table")
    if isinstance(result, ErrorResult) and result.subject:
        return result.subject
    return result.database if isinstance(result, RepairResult) else f"run {result.run_id}" * bool(result.run_id)


def worst_first(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: _WORST_FIRST.index(headline_parts(result).tone))


def overall(results: list[Result]) -> Headline:
    """A repair is no check of the data, so it neither passes nor fails."""
    checks = sum(not isinstance(result, RepairResult) for result in results)
    verdicts = [getattr(result, "verdict", None) for result in results]
    match, divergent = verdicts.count("match"), verdicts.count("divergent")
    no_verdict = checks - match - divergent
    if not checks:
        return Headline("No verdict", "warn", "These reports are repairs only. None is a reconcile or an audit.")
    if match == checks:
        return Headline("All match", "good", f"{checks:,} of {count(checks, 'check')} passed.")
    problems = [
        count(divergent, "is divergent", "are divergent") if divergent else "",
        f"{no_verdict:,} ended with no verdict" if no_verdict else "",
    ]
    sentence = f"{match:,} of {count(checks, 'check')} passed; {' and '.join(filter(None, problems))}."
    return Headline("Not ready to sign", "bad", sentence)
