"""A result's verdict in a word and a sentence, which hold names and counts only."""

import re
from collections.abc import Sequence
from typing import NamedTuple, get_args

from ..model.audit_result import AuditResult
from ..model.change_result import ChangeResult
from ..model.database_result import DatabaseResult, TableResult
from ..model.doctor_result import DoctorResult, Status
from ..model.reconcile_result import ReconcileResult
from ..model.repair_result import RepairResult
from ..model.result import ErrorResult, Result, Verdict
from ..model.summary_result import SummaryResult
from ..model.sync_result import SyncResult
from .escaping import printable
from .tables import database_sentence
from .wording import KIND_MEANINGS, VERDICT_LABELS, Tone, by_severity, count, schema_tally, tally

_RESTATES_A_TABLE = re.compile(rf".* (is|are) ({'|'.join(KIND_MEANINGS)})\.|Aggregate .* differs\.")


class Headline(NamedTuple):
    word: str
    tone: Tone
    sentence: str


def headline(result: Result) -> str:
    """The verdict and its size on one line, safe at every disclosure level."""
    word, _, sentence = headline_parts(result)
    return printable(f"{word.upper()}: {sentence}")


def headline_parts(result: Result) -> Headline:
    if isinstance(result, ReconcileResult | AuditResult):
        sentence = _reconcile_sentence(result) if isinstance(result, ReconcileResult) else _audit_sentence(result)
        if isinstance(result, ReconcileResult) and result.schema_differences:
            sentence += f" Schema: {schema_tally(result.schema_differences)}."
        if result.baseline and (result.baseline.new or result.baseline.known):
            sentence += f" Against the baseline: {result.baseline.new:,} new, {result.baseline.known:,} known."
        if isinstance(result, AuditResult) and (fields := sum(len(each.unconfirmed) for each in result.dimensions)):
            sentence += f" The conventions have {count(fields, 'unconfirmed field')}, which this may rest on."
        return Headline(*VERDICT_LABELS[result.verdict], sentence)
    if isinstance(result, SummaryResult):
        match, divergent, other = (result.totals.get(name, 0) for name in ("match", "divergent", "no_verdict"))
        sentence = f"{match} of {match + divergent + other} match, {divergent} divergent, {other} with no verdict"
        return Headline(*VERDICT_LABELS[result.verdict], sentence)
    if isinstance(result, DatabaseResult):
        return Headline(*VERDICT_LABELS[result.verdict], database_sentence(result))
    if isinstance(result, DoctorResult):
        return _doctor_headline(result)
    if isinstance(result, ChangeResult) and result.request:
        return _unapproved_headline(result, result.request)
    if isinstance(result, ChangeResult) and (result.already_done or result.action == "undo"):
        return _record_headline(result)
    if isinstance(result, RepairResult):
        return _repair_headline(result)
    if isinstance(result, SyncResult):
        return _sync_headline(result)
    return Headline(*VERDICT_LABELS[None], result.message if isinstance(result, ErrorResult) else "")


def overall(results: Sequence[Result]) -> Headline:
    """Of several results."""
    verdicts = _verdicts(results)
    checks, (match, divergent, no_verdict) = len(verdicts), map(verdicts.count, ("match", "divergent", None))
    if not checks:
        kinds = " and ".join(sorted({f"{one.kind}s" for one in results}))
        only = f"These reports are {kinds} only. " * all(isinstance(one, ChangeResult) for one in results)
        return Headline("No verdict", "warn", f"{only}None is a reconcile or an audit.")
    if match == checks:
        passed = f"{checks:,} of {count(checks, 'check')} passed."
        if any(isinstance(one, DatabaseResult) and one.rerun for one in results):
            return Headline(
                "Not ready to sign", "warn", f"{passed} A rerun reads only some tables: end with a whole run."
            )
        return Headline("All match", "good", passed)
    problems = [
        count(divergent, "is divergent", "are divergent") if divergent else "",
        f"{no_verdict:,} ended with no verdict" if no_verdict else "",
    ]
    sentence = f"{match:,} of {count(checks, 'check')} passed; {' and '.join(filter(None, problems))}."
    return Headline("Not ready to sign", "bad", sentence)


def overall_verdict(results: Sequence[Result]) -> Verdict | None:
    verdicts = set(_verdicts(results))
    return "divergent" if "divergent" in verdicts else "match" if verdicts == {"match"} else None


def _verdicts(results: Sequence[Result]) -> list[Verdict | None]:
    """A plan is no check of the data, so it neither passes nor fails. Nor is a doctor's, but it can fail."""
    passed_over = (isinstance(one, ChangeResult) or (isinstance(one, DoctorResult) and one.passed) for one in results)
    return [getattr(one, "verdict", None) for one, skip in zip(results, passed_over, strict=True) if not skip]


def table_sentence(table: TableResult) -> str:
    """Of one table of a whole database."""
    if part := table.report or table.error:
        return headline_parts(part).sentence
    if table.verdict in ("missing", "extra"):
        return f"This table is {KIND_MEANINGS[table.verdict]}."
    if table.verdict != "match":  # read back from XCom, which leaves its report out
        return f"{tally(table.totals).capitalize() or 'See the full report'}."
    return f"The sides agree on {count(table.source_rows, 'row')}." if table.source_rows else "Both sides are empty."


def further_reasons(result: ReconcileResult) -> list[str]:
    """The reasons for the verdict that the headline and the tables do not already give."""
    said = _reconcile_sentence(result)
    return [reason for reason in result.reasons if reason not in said and not _RESTATES_A_TABLE.fullmatch(reason)]


def _reconcile_sentence(result: ReconcileResult) -> str:
    clauses = []
    if total := sum(result.totals.values()):
        noun = "row" if result.columns and not result.key else "key"
        differ = f"{count(total, f'{noun} differs', f'{noun}s differ')} ({tally(result.totals)})"
        allowed = ", which the spec allows" if result.passed else ""
        clauses.append(f"{'' if result.totals_complete else 'at least '}{differ}{allowed}")
    if failed := [aggregate.name for aggregate in result.aggregates if aggregate.decides and not aggregate.passed]:
        which = f"{len(failed):,} of {len(result.aggregates):,} aggregates" if failed[1:] else f"aggregate {failed[0]}"
        clauses.append(f"{which} failed")
    if not clauses and not result.passed:
        return " ".join(result.reasons) or "The two sides differ."
    if not clauses:
        clauses.append(_agreement(result))
    if result.settled:
        clauses.append(f"{count(result.settled, 'key')} settled on a recheck")
    sentence = ", and ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _agreement(result: ReconcileResult) -> str:
    if result.in_flight:
        return f"the sides agree, apart from {count(result.in_flight, 'key')} in flight"
    if result.source.rows == result.target.rows == 0:
        return "both sides are empty"
    rules = " under the spec's rules" if result.spec.get("rules") else ""
    passed = sum(aggregate.passed for aggregate in result.aggregates)
    aggregates = f" and {count(passed, 'aggregate')}" if passed else ""
    return f"the sides agree on {count(result.source.rows, 'row')}{aggregates}{rules}"


def _audit_sentence(result: AuditResult) -> str:
    place = _audited(result)
    accepted = f" Accepted: {count(result.accepted, 'finding')}." if result.accepted else ""
    if not (total := sum(result.totals.values())):
        return f"No findings{place}.{accepted}"
    severities = f" ({breakdown})" if (breakdown := tally(by_severity(result))) else ""
    below = f", none at or above {result.fail_on}" if result.passed else ""
    return f"{count(total, 'finding')}{place}{severities}{below}.{accepted}"


def _audited(result: AuditResult) -> str:
    if len(result.dimensions) <= 1:
        return "".join(f" in {dimension.name}" for dimension in result.dimensions)
    damaged = len({check.dimension for check in result.checks if check.findings})
    some = f"{damaged:,} of " if 0 < damaged < len(result.dimensions) else ""
    return f" in {some}{len(result.dimensions):,} dimensions"


def _unapproved_headline(result: ChangeResult, state: str) -> Headline:
    plan = f"{result.kind.capitalize()} {result.digest}"
    if state == "waiting":
        return Headline("Not yet undone", "plain", f"The undo of {plan.lower()} waits for approval.")
    done = "undone" if result.action == "undo" else "applied"
    return Headline(state.capitalize(), "warn", f"{plan} was not {done}, and nothing was written.")


def _record_headline(result: ChangeResult) -> Headline:
    """Of an undo or a retry, which know only what is on record."""
    plan = f"{result.kind} {result.digest}"
    if result.already_done:
        word = "Already undone" if result.action == "undo" else "Already applied"
        return Headline(word, "good", f"{plan[0].upper()}{plan[1:]} is on record as such, so nothing was written.")
    skipped = f" Left out, as changed since: {count(result.keys_left_out, 'key')}." * bool(result.keys_left_out)
    return Headline("Undone", "good", f"Restored {count(result.rows_changed, 'row')} of {plan}.{skipped}")


def _sync_headline(result: SyncResult) -> Headline:
    left = f" {count(result.keys_left, 'differing key is', 'differing keys are')} left." * bool(result.keys_left)
    if not result.steps and not result.rows_changed:
        sentence = f"Sync {result.digest} changes no rows.{left}"
        return Headline("Nothing to apply", "warn" if left else "plain", sentence)
    rows = count(result.rows_changed, "row")
    if split := tally({"inserted": result.inserted, "updated": result.updated, "deleted": result.deleted}):
        rows += f" ({split})"
    if result.applied:
        sentence = f"Sync {result.digest} changed {rows}.{left}"
        return Headline("Partly synced", "warn", sentence) if left else Headline("Synced", "good", sentence)
    by_hand = ", and its script can only be run by hand" * bool(result.cannot_apply)
    return Headline(
        "Planned", "plain", f"Sync {result.digest} would change {rows}.{left} Nothing was written{by_hand}."
    )


def _repair_headline(result: RepairResult) -> Headline:
    rows, left = count(result.rows_changed, "row"), sum(result.left_totals.values())
    closed = count(sum(result.closed.values()), "finding")
    remainder = f" {count(left, 'finding needs', 'findings need')} a person." if left else ""
    if not result.steps and not result.rows_changed:
        return Headline("Nothing to apply", "plain", f"Repair {result.digest} changes no rows.{remainder}")
    if result.applied:
        return Headline("Repaired", "good", f"Repair {result.digest} changed {rows} and closed {closed}.{remainder}")
    sentence = f"Repair {result.digest} would change {rows} and close {closed}.{remainder} Nothing was written."
    return Headline("Planned", "plain", sentence)


def _doctor_headline(result: DoctorResult) -> Headline:
    works, slow, wrong, skipped = (result.totals.get(status, 0) for status in get_args(Status))
    rest = f"{works:,} right, {slow:,} right on the slow path, {skipped:,} not checked."
    if result.passed:
        return Headline("Healthy", "good", f"Every answer from {result.engine} was right: {rest}")
    return Headline(
        "Wrong", "bad", f"{count(wrong, 'check')} on {result.engine} got wrong answers. Of the rest: {rest}"
    )
