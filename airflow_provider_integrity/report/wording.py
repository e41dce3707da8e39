"""The words and phrases that the text and the HTML report share."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from ..model.audit_result import AuditResult, CheckResult, Impact
from ..model.conventions import SEVERITIES
from ..model.database_result import TableResult
from ..model.reconcile_result import AggregateResult, Difference, GroupValue, ReconcileResult, SchemaDifference
from ..model.repair_result import FactMovement, RepairResult
from ..model.result import BaselineSummary, Result, Verdict
from ..model.summary_result import SummaryResult, TableVerdict
from ..model.sync_result import SyncResult
from .escaping import amount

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
VERDICT_LABELS: dict[Verdict | None, tuple[str, Tone]] = {
    None: ("No verdict", "warn"),
    "divergent": ("Divergent", "bad"),
    "match": ("Match", "good"),
}
"""Worst first."""
_SCHEMA_KINDS = {
    "missing_column": "missing column",
    "narrower_type": "narrower type",
    "lost_key": "lost key",
    "lost_not_null": "lost NOT NULL",
    "extra_column": "extra column",
}
TIER_NAMES = {"counts": "row counts", "checksums": "checksums", "aggregates": "aggregates", "rows": "row by row"}

DOCTOR_STATUSES: dict[str, tuple[str, Tone]] = {
    "wrong": ("Wrong", "bad"),
    "slow": ("Right, on the slow path", "warn"),
    "works": ("Works", "good"),
    "skipped": ("Not checked", "plain"),
}


def quoted_answer(text: str | None) -> str:
    """So that its spaces show, and NULL is told from a text."""
    return "NULL" if text is None else f'"{text}"'


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def tally(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def caveats(result: Result) -> list[str]:
    """What limits the verdict, then the run's warnings."""
    lines = []
    if isinstance(result, ReconcileResult | SyncResult) and result.in_flight:
        lines.append(f"In flight, with a row later than the cutoff, and not counted: {count(result.in_flight, 'key')}.")
    if isinstance(result, ReconcileResult):
        lines += recheck_sentences(result)
    if isinstance(result, AuditResult):
        lines += [
            f"{dimension.name}: the per-key checks saw the {count(dimension.keys_in_scope, 'key')} touched since "
            f"{result.since}. The other {dimension.keys - dimension.keys_in_scope:,} were out of scope."
            for dimension in result.dimensions
            if dimension.keys_in_scope is not None
        ]
    if isinstance(result, RepairResult | SyncResult):
        lines += result.cannot_apply
    return [*lines, *result.warnings]


def recheck_sentences(result: ReconcileResult) -> list[str]:
    if not (recheck := result.recheck) or not recheck.looks:
        return []
    lines = [
        f"{count(recheck.keys, 'key')} differed at first, and {result.settled:,} settled in"
        f" {count(recheck.looks, 'more look')}."
    ]
    if recheck.vanished:
        lines.append(f"Settled only by leaving the source: {count(recheck.vanished, 'key')}.")
    if recheck.changing:
        lines.append(f"Still differing, but also still changing in the source: {count(recheck.changing, 'key')}.")
    return lines


def baseline_sentence(baseline: BaselineSummary) -> str:
    counts = f"{baseline.new:,} new, {baseline.known:,} known, {baseline.resolved:,} resolved"
    unchecked = f", {baseline.unchecked:,} not checked by this run" if baseline.unchecked else ""
    updated = " This run updated the baseline." if baseline.updated else ""
    return f"{counts}{unchecked}. Verdict on what is new alone: {baseline.verdict}.{updated}"


def aggregate_outcome(aggregate: AggregateResult) -> tuple[str, Tone]:
    if aggregate.passed:
        return "passed", "good"
    return ("failed", "bad") if aggregate.decides else ("undecided", "warn")


def amounts(value: AggregateResult | GroupValue) -> list[str]:
    """The source's, the target's and their difference."""
    only_in = value.only_in if isinstance(value, GroupValue) else None
    return [
        "no rows" if only_in == "target" else amount(value.source),
        "no rows" if only_in == "source" else amount(value.target),
        "" if value.difference is None else amount(value.difference, signed=True),
    ]


def row_counts(difference: Difference) -> str:
    """Empty where the kind of difference says it all."""
    if max(difference.source_rows, difference.target_rows) <= 1:
        return ""
    return f"{count(difference.source_rows, 'row')} in the source, {difference.target_rows:,} in the target"


def partition_sentence(result: ReconcileResult | TableResult, most: int) -> str:
    """With the first names, unless they are withheld. Empty if none differs."""
    if (summary := result.partitions) is None or not summary.divergent:
        return ""
    by = f"{summary.unit} of {summary.column}" if summary.unit else summary.column
    verb = "may differ" if not summary.confirmed else "differs" if summary.divergent == 1 else "differ"
    names = [name or "''" for name in result.divergent_partitions[:most]]
    more = f", and {summary.divergent - most:,} more" * (summary.divergent > most)
    listed = f": {', '.join(names)}{more}" if names else ""
    why = " Not all rows were fetched, so these are all that checksums do not clear." * (not summary.confirmed)
    return f"{summary.divergent:,} of {count(summary.total, 'partition')} by {by} {verb}{listed}.{why}"


def schema_sentence(difference: SchemaDifference) -> str:
    column, source, target = difference.column, difference.source, difference.target
    return {
        "missing_column": f"Missing column: only the source has {column}.",
        "narrower_type": f"Narrower type: {column} is {source} in the source, and {target} in the target.",
        "lost_key": f"Lost key: only the source has {source} ({column}).",
        "lost_not_null": f"Lost NOT NULL: {column} may be NULL only in the target.",
        "extra_column": f"Extra column: only the target has {column}.",
    }[difference.kind]


def schema_tally(differences: list[SchemaDifference]) -> str:
    counts = Counter[str](difference.kind for difference in differences)
    return ", ".join(count(counts[kind], noun) for kind, noun in _SCHEMA_KINDS.items() if counts[kind])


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


def tables_worst_first(result: SummaryResult) -> list[tuple[TableVerdict, str, Tone]]:
    return [
        (each, *label) for verdict, label in VERDICT_LABELS.items() for each in result.tables if each.verdict == verdict
    ]


def setting(value: Any) -> str:
    """A part of a spec or of conventions on one line, much as in YAML."""
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_nested(item)}" for name, item in in_use(value).items())
    if isinstance(value, list):
        return ", ".join(map(_nested, value))
    return value if isinstance(value, str) and value.strip(" ,;|") else json.dumps(value, default=str)


def in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value not in (None, [], {}) and name != "format"}


def leniency(result: ReconcileResult | TableResult) -> list[str]:
    """Whatever in the spec narrows or softens the comparison: a match means no more than this allows."""
    spec = in_use(result.spec)
    labels = {
        "exclude": "Columns left out:",
        "allow": "Differences allowed:",
        "cutoff": "Later rows do not count:",
    }
    lines = _filters(spec) + [f"{words} {setting(spec[name])}" for name, words in labels.items() if name in spec]
    for side in ("source", "target"):
        if added := spec.get(f"{side}_and_where"):
            lines.append(f"Only {side} rows where {setting(added)}")
        if latest := spec.get(f"{side}_latest"):
            deleted = f", unless {latest['deleted']} is set" if latest.get("deleted") else ""
            lines.append(f"The {side} is a change log: each key's latest rows by {latest.get('by')} count{deleted}.")
        for column, transform in spec.get("transform", {}).items():
            if transform.get(side):
                lines.append(f"The {side}'s {column} is transformed: {setting(transform[side])}")
    if "columns" in spec:
        lines.append(f"Only these columns: {setting(spec['columns'])}")
    if spec.get("schema") == "ignore":
        lines.append("Declared types, keys and NOT NULL are not compared.")
    for column, rule in spec.get("rules", {}).items():
        lines.append(f"Rule for {column}: {setting({name: value for name, value in rule.items() if value})}")
    for aggregate in spec.get("aggregates", []):
        if tolerances := {name: value for name, value in aggregate.items() if _tolerates(name, value)}:
            lines.append(f"Aggregate {aggregate.get('name')}: {setting(tolerances)}")
    return lines


def _filters(spec: Mapping[str, Any]) -> list[str]:
    """A side's own filter takes the place of `where`."""
    shared = spec.get("where")
    source, target = spec.get("source_where", shared), spec.get("target_where", shared)
    filters = {"rows": source} if source == target else {"source rows": source, "target rows": target}
    return [f"Only {rows} where {setting(condition)}" for rows, condition in filters.items() if condition]


def _tolerates(name: str, value: Any) -> bool:
    return name.endswith("tolerance") and any(digit in str(value) for digit in "123456789")


def _nested(value: Any) -> str:
    brackets = "{}" if isinstance(value, dict) else "[]" if isinstance(value, list) else ("", "")
    return f"{brackets[0]}{setting(value)}{brackets[1]}"
