"""What makes a reconcile divergent, and what its reader should be warned of."""

import re
from collections.abc import Sequence

from ..model.errors import InputError, RefusedError
from ..model.reconcile_result import ReconcileResult
from ..model.spec import KINDS, DifferenceKind, Spec
from ..probe.types import ColumnType, Kind
from .checksums import Fingerprints, Scan
from .columns.pairing import SIDES, SOURCE, TARGET, Relations, some_names
from .plan import ComparisonPlan

_TEMPLATE = re.compile(r"\{\{\s*[A-Za-z_][^{}]*\}\}")


def decide(
    plan: ComparisonPlan, result: ReconcileResult, fingerprints: Fingerprints, rows: dict[DifferenceKind, int]
) -> None:
    """Set the verdict and its reasons, or raise if the rows that would settle it may not be moved.

    `allow` limits the differing `rows` and not the keys, since one key, such as NULL, may hold most of a table.
    """
    warn, limit = plan.session.warn, f"max_rows_moved ({plan.spec.max_rows_moved:,})"
    inexact = ", ".join(map(repr, [*fingerprints.unhashable, *fingerprints.incomplete][:12]))
    slow_path = f" The engines share no exact form of {inexact}." if inexact else ""
    result.reasons = _failures(plan, result, fingerprints, rows)
    if not result.reasons and not result.totals_complete:
        raise RefusedError(
            f"A verdict would move more rows than {limit} allows, and no failing difference is proved without them."
            f" Raise it, or narrow the run with where.{slow_path}"
        )
    result.verdict = "divergent" if result.reasons else "match"
    if not result.totals_complete:
        warn(f"The totals are incomplete: finding every difference would pass {limit}.")
    moved = result.source.rows_moved + result.target.rows_moved - sum(plan.streamed_rows)
    if moved and slow_path and (fingerprints.unhashable or not any(result.totals.values())):
        warn(f"{moved:,} rows were moved to be compared exactly.{slow_path}")
    if result.in_flight and result.aggregates:
        warn("Keys are in flight, so the aggregates are shown but do not decide.")


def limit_in_flight(plan: ComparisonPlan, rows: int, result: ReconcileResult) -> None:
    """A cutoff is for the last few rows of a live table. It must not excuse a load that lost most of its own."""
    cutoff, total = plan.spec.cutoff, result.source.rows
    if cutoff is None or rows <= (most := cutoff.most_in_flight(total)):
        return
    raise RefusedError(
        f"Too much is in flight for a verdict. {'' if result.totals_complete else 'At least '}{rows:,} differing"
        f" {'rows are' if rows > 1 else 'row is'} later than the cutoff, the source has {total:,}, and"
        f" cutoff.max_in_flight allows {most:,}{' by default' * (cutoff.max_in_flight is None)}."
        " See whether the load lost them. If not, run again when the target has caught up, or raise max_in_flight."
    )


def _failures(
    plan: ComparisonPlan, result: ReconcileResult, fingerprints: Fingerprints, rows: dict[DifferenceKind, int]
) -> list[str]:
    """One sentence for each failing difference that is proved. There are none in a match."""
    spec, noun = plan.spec, "key" if plan.spec.key else "distinct row"
    reasons = []
    for kind in KINDS:
        count, allowed = result.totals[kind], spec.allowance(kind, result.source.rows)
        if rows[kind] > allowed:
            amount = f"{'' if result.totals_complete else 'At least '}{count:,} {noun}{'s are' if count > 1 else ' is'}"
            in_rows = f" in {rows[kind]:,} rows" * (rows[kind] > count)
            reasons.append(f"{amount} {kind}{f'{in_rows}, and the spec allows {allowed:,}' if allowed else ''}.")
    if not result.totals_complete and not reasons and _checksums_prove(plan, result, fingerprints):
        reasons.append("The two sides' checksums differ.")
    reasons += [f"Aggregate {one.name!r} differs." for one in result.aggregates if one.decides and not one.passed]
    return reasons + whole_table_failures(plan, result)


def whole_table_failures(plan: ComparisonPlan, result: ReconcileResult) -> list[str]:
    """Those that belong to no key, and that neither `allow` nor a baseline excuses."""
    return _too_few_rows(plan, result) + _schema_failures(plan, result)


def _schema_failures(plan: ComparisonPlan, result: ReconcileResult) -> list[str]:
    reasons = []
    if lost := [one.column for one in result.schema_differences if one.kind == "missing_column"]:
        reasons.append(f"The target lacks the column{'s' * (len(lost) > 1)} {some_names(lost)}.")
    kinds = {one.kind for one in result.schema_differences}
    if plan.spec.schema_check == "fail" and kinds - {"missing_column", "extra_column"}:
        reasons.append("The target's schema is weaker than the source's, and the spec has schema: fail.")
    return reasons


def _too_few_rows(plan: ComparisonPlan, result: ReconcileResult) -> list[str]:
    return [
        f"The {side} has {summary.rows:,} rows, and min_rows is {plan.spec.min_rows:,}."
        for side, summary in zip(SIDES, (result.source, result.target), strict=True)
        if summary.rows < plan.spec.min_rows
    ]


def _checksums_prove(plan: ComparisonPlan, result: ReconcileResult, fingerprints: Fingerprints) -> bool:
    """Whether unequal counts or checksums mean a failing difference, with no look at the rows."""
    spec = plan.spec
    if spec.cutoff or any(spec.allowance(kind, result.source.rows) for kind in KINDS):
        return False
    strict = {pair.name for pair in plan.pairs if not pair.rule.tolerates}
    return (
        fingerprints.is_exact
        or result.source.rows != result.target.rows
        or bool(strict & set(result.differing_columns))
    )


def warn_about_inputs(plan: ComparisonPlan, given: Relations, scans: Sequence[Scan]) -> None:
    warn = plan.session.warn
    if not scans[SOURCE].rows and not scans[TARGET].rows:
        warn("Both sides are empty. Set min_rows to make that a divergence.")
    for side, scan in enumerate(scans):
        if plan.filtered[side] and not scan.rows:
            warn(f"The filter selects no rows of the {SIDES[side]}.")
        for name in scan.zero_padded:
            warn(f"The {SIDES[side]}'s {name!r} has leading zeros, which do not count against a number: 007 equals 7.")
        for pair in () if given[side].engine.is_local else plan.pairs:
            if _nests_json(given[side].column(pair.names[side]).type):
                warn(f"{pair.name!r} has JSON inside an array, struct or map. There, JSON's null is taken for NULL.")
    source, target = plan.relations
    same_place = given[SOURCE].engine.label == given[TARGET].engine.label
    if same_place and source.source == target.source and not plan.spec.rename:
        warn("The source and the target are the same table.")


def _nests_json(of: ColumnType) -> bool:
    return any(inner.kind is Kind.JSON or _nests_json(inner) for _, inner in of.fields)


def refuse_unrendered(result: ReconcileResult, spec: Spec, queries: Sequence[str | None] = (None, None)) -> None:
    """A spec that is written for an operator may filter on `{{ ds }}`, which as plain text selects nothing."""
    if result.source.rows or result.target.rows:
        return
    filters = {"where": spec.where, "source_where": spec.source_where, "target_where": spec.target_where}
    filters |= {"source_and_where": spec.source_and_where, "target_and_where": spec.target_and_where}
    for name, text in {**filters, "the source's query": queries[0], "the target's query": queries[1]}.items():
        if _TEMPLATE.search(text or ""):
            raise InputError(
                f"No row was selected, and {name} holds a template in {{{{ }}}}, which only the operators render."
                " Put the value in its place."
            )
