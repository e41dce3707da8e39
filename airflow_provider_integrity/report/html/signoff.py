"""What a page says about its results as a whole."""

from collections.abc import Iterable

from ...model.audit_result import AuditResult
from ...model.database_result import DatabaseResult
from ...model.doctor_result import DoctorResult
from ...model.listing import listed
from ...model.reconcile_result import ReconcileResult
from ...model.repair_result import RepairResult
from ...model.result import ErrorResult, Result
from ...model.summary_result import SummaryResult
from ...model.sync_result import SyncResult
from ..entries import Entry
from ..headlines import Headline, headline_parts, overall
from ..wording import Tone, caveats, count, leniency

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
_WORST_FIRST = ("bad", "warn", "plain", "good")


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


def name(entry: Entry) -> str:
    return entry.table.name if entry.table else subject(entry.result) or TITLES[entry.result.kind]


def is_all_known(result: Result) -> bool:
    """It is divergent, and a match on what its baseline does not know."""
    if not isinstance(result, ReconcileResult | AuditResult) or result.baseline is None:
        return False
    return not result.passed and result.baseline.verdict == "match"


def was_let_through(result: Result) -> bool:
    baseline = getattr(result, "baseline", None)
    return bool(baseline and baseline.only_new and is_all_known(result))


def headline(entry: Entry) -> Headline:
    """Where the task decided otherwise than the data alone would, it says both."""
    own = headline_parts(entry.result)
    if was_let_through(entry.result):
        return Headline("Match on what is new", "warn", f"With what is known, it is divergent. {own.sentence}")
    if entry.stands_in and entry.table and entry.table.verdict:
        return own._replace(word="No report")
    return own


def verdict(entries: list[Entry]) -> Headline:
    results = [entry.result for entry in entries]
    whole = overall(results)
    if known := sum(map(was_let_through, results)):
        others = [result for result in results if not was_let_through(result)]
        tone: Tone = "bad" if others and overall(others).tone == "bad" else "warn"
        which = count(known, "divergent check was", "divergent checks were")
        return Headline(whole.word, tone, f"{whole.sentence} {which} let through, on what is new alone.")
    return whole


def decision(summary: SummaryResult | None, entries: list[Entry]) -> str:
    """What the summary task decided, and why, if this page says otherwise."""
    known = sum(was_let_through(entry.result) for entry in entries)
    unread = sum(bool(entry.stands_in and entry.table and entry.table.verdict) for entry in entries)
    if summary is None or not (known or unread):
        return ""
    said = f"The summary task ended as {summary.verdict}: {headline_parts(summary).sentence}."
    only_new = (
        f" It counts {count(known, 'table')} as a match under only_new, which lets through what the baseline knows."
        " This page counts every difference."
    )
    no_report = f" This page cannot vouch for {count(unread, 'table')} with no report."
    return said + only_new * bool(known) + no_report * bool(unread)


def notes(result: Result) -> list[list[str]]:
    """What limits a verdict: its warnings, and its leniency."""
    return list(filter(None, [caveats(result), leniency(result) if isinstance(result, ReconcileResult) else []]))


def urgency(result: Result) -> int:
    """0 for the worst, which is to have no verdict."""
    if isinstance(result, ErrorResult) or (isinstance(result, DatabaseResult) and result.verdict is None):
        return 0
    return 1 + _WORST_FIRST.index(headline(Entry(result)).tone)


def worst_first(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: urgency(entry.result))


def is_clean(entry: Entry) -> bool:
    return headline(entry).tone == "good" and not notes(entry.result)
