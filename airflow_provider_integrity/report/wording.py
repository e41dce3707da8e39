"""The sentences that the text report, the HTML report and a notifier share. They hold names and counts only."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..model.audit_result import AuditResult, CheckResult, Impact
from ..model.conventions import SEVERITIES
from ..model.reconcile_result import AggregateResult, Difference, ReconcileResult
from ..model.repair_result import FactMovement, RepairResult
from ..model.result import BaselineSummary, ErrorResult, Result
from .cells import amount, printable

Tone = Literal["good", "bad", "warn", "plain"]

KIND_MEANINGS = {
    "missing": "in the source, but not in the target",
    "extra": "in the target, but not in the source",
    "duplicated": "more often in the target than in the source",
    "drifted": "on both sides, with different values",
}
WITHHELD = {
    "counts": "Keys and values are withheld here (disclosure: counts).",
    "keys": "Values are withheld here (disclosure: keys).",
}
TIER_NAMES = {"counts": "row counts", "checksums": "checksums", "aggregates": "aggregates", "rows": "row by row"}
_RESTATES_A_TABLE = re.compile(rf".* (is|are) ({'|'.join(KIND_MEANINGS)})\.|Aggregate .* differs\.")


class Summary(NamedTuple):
    word: str
    tone: Tone
    sentence: str


def headline(result: Result) -> str:
    """The verdict and its size on one line, safe at every disclosure level."""
    word, _, sentence = summarize(result)
    return printable(f"{word.upper()}: {sentence}")


def summarize(result: Result) -> Summary:
    if isinstance(result, ReconcileResult | AuditResult):
        sentence = _reconcile_sentence(result) if isinstance(result, ReconcileResult) else _audit_sentence(result)
        if result.baseline and (result.baseline.new or result.baseline.known):
            sentence += f" Against the baseline: {result.baseline.new:,} new, {result.baseline.known:,} known."
        return Summary("Match", "good", sentence) if result.passed else Summary("Divergent", "bad", sentence)
    if isinstance(result, RepairResult):
        return _repair_summary(result)
    return Summary("No verdict", "warn", result.message if isinstance(result, ErrorResult) else "")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def setting(value: Any) -> str:
    """A part of a spec or of conventions on one line, much as in YAML."""
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_nested(item)}" for name, item in in_use(value).items())
    if isinstance(value, list):
        return ", ".join(map(_nested, value))
    return value if isinstance(value, str) and value.strip(" ,;|") else json.dumps(value, default=str)


def in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [], {}) and name != "format"}


def leniency(result: ReconcileResult) -> list[str]:
    """Whatever in the spec narrows or softens the comparison: a match means no more than this allows."""
    spec = in_use(result.spec)
    labels = {
        "where": "Only rows where",
        "source_where": "Only source rows where",
        "target_where": "Only target rows where",
        "exclude": "Columns left out:",
        "allow": "Differences allowed:",
        "cutoff": "Later rows do not count:",
    }
    lines = [f"{words} {setting(spec[name])}" for name, words in labels.items() if name in spec]
    if "columns" in spec:
        lines.append(f"Only these columns: {setting(spec['columns'])}")
    for column, rule in spec.get("rules", {}).items():
        lines.append(f"Rule for {column}: {setting({name: value for name, value in rule.items() if value})}")
    for aggregate in spec.get("aggregates", []):
        if tolerances := {name: value for name, value in aggregate.items() if _tolerates(name, value)}:
            lines.append(f"Aggregate {aggregate.get('name')}: {setting(tolerances)}")
    return lines


def further_reasons(result: ReconcileResult) -> list[str]:
    """The reasons for the verdict that the headline and the tables do not already give."""
    said = _reconcile_sentence(result)
    return [reason for reason in result.reasons if reason not in said and not _RESTATES_A_TABLE.fullmatch(reason)]


def caveats(result: Result) -> list[str]:
    """What limits the verdict, then the run's warnings."""
    lines = []
    if isinstance(result, ReconcileResult) and result.in_flight:
        lines.append(f"In flight, with a row later than the cutoff, and not counted: {count(result.in_flight, 'key')}.")
    if isinstance(result, AuditResult):
        lines += [
            f"{dimension.name}: the per-key checks saw the {count(dimension.keys_in_scope, 'key')} touched since "
            f"{result.since}. The other {dimension.keys - dimension.keys_in_scope:,} were out of scope."
            for dimension in result.dimensions
            if dimension.keys_in_scope is not None
        ]
    if isinstance(result, RepairResult):
        lines += result.cannot_apply
    return [*lines, *result.warnings]


def baseline_sentence(baseline: BaselineSummary) -> str:
    counts = f"{baseline.new:,} new, {baseline.known:,} known, {baseline.resolved:,} resolved"
    unchecked = f", {baseline.unchecked:,} not checked by this run" if baseline.unchecked else ""
    updated = " This run updated the baseline." if baseline.updated else ""
    return f"{counts}{unchecked}. Verdict on what is new alone: {baseline.verdict}.{updated}"


def aggregate_outcome(aggregate: AggregateResult) -> tuple[str, Tone]:
    if aggregate.passed:
        return "passed", "good"
    return ("failed", "bad") if aggregate.decides else ("undecided", "warn")


def row_counts(difference: Difference) -> str:
    """Empty where the kind of difference says it all."""
    if max(difference.source_rows, difference.target_rows) <= 1:
        return ""
    return f"{count(difference.source_rows, 'row')} in the source, {difference.target_rows:,} in the target"


def fact_impact(impact: Impact | FactMovement) -> str:
    rows = f"{count(impact.rows, 'row')} of {impact.table}"
    column = getattr(impact, "measure_column", None) or "measure"
    return rows if impact.measure is None else f"{rows}, {column} {amount(impact.measure)}"


def by_severity(result: AuditResult) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for check in result.checks:
        counts[check.severity] += check.findings
    return {severity: counts[severity] for severity in SEVERITIES}


def check_outcomes(checks: list[CheckResult]) -> str:
    outcomes = Counter(check.outcome for check in checks)
    return tally({"failed": outcomes["failed"], "passed": outcomes["passed"], "not run": outcomes["not_run"]})


def repair_facts(result: RepairResult) -> dict[str, str]:
    last = result.previous
    facts = {
        "database": result.database,
        "digest": result.digest,
        "run by": result.actor,
        "previous": last and f"{last.action} of {last.digest} by {last.actor} at {last.at}",
    }
    return {name: value for name, value in facts.items() if value}


def _tolerates(name: str, value: Any) -> bool:
    return name.endswith("tolerance") and any(digit in str(value) for digit in "123456789")


def _nested(value: Any) -> str:
    brackets = "{}" if isinstance(value, dict) else "[]" if isinstance(value, list) else ("", "")
    return f"{brackets[0]}{setting(value)}{brackets[1]}"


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
    sentence = ", and ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _agreement(result: ReconcileResult) -> str:
    if result.in_flight:
        return f"the sides agree, apart from {count(result.in_flight, 'key')} in flight"
    if result.source.rows == result.target.rows == 0:
        return "both sides are empty"
    rules = " under the spec's rules" if result.spec.get("rules") else ""
    aggregates = f" and {count(len(result.aggregates), 'aggregate')}" if result.aggregates else ""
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


def _repair_summary(result: RepairResult) -> Summary:
    rows, left = count(result.rows_changed, "row"), sum(result.left_totals.values())
    closed = count(sum(result.closed.values()), "finding")
    remainder = f" {count(left, 'finding needs', 'findings need')} a person." if left else ""
    if result.already_done:
        word = "Already undone" if result.action == "undo" else "Already applied"
        return Summary(word, "good", f"Repair {result.digest} is on record as such, so nothing was written.")
    if result.action == "undo":
        skipped = f" Left out, as changed since: {count(result.keys_left_out, 'key')}." * bool(result.keys_left_out)
        return Summary("Undone", "good", f"Restored {rows} of repair {result.digest}.{skipped}")
    if not result.steps and not result.rows_changed:
        return Summary("Nothing to apply", "plain", f"Repair {result.digest} changes no rows.{remainder}")
    if result.applied:
        return Summary("Repaired", "good", f"Repair {result.digest} changed {rows} and closed {closed}.{remainder}")
    sentence = f"Repair {result.digest} would change {rows} and close {closed}.{remainder} Nothing was written."
    return Summary("Planned", "plain", sentence)
