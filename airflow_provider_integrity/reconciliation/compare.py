"""One reconcile, from plan to verdict."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.reconcile_result import PartitionSummary, ReconcileResult, SideSummary, Tier
from ..model.result import Outcome
from ..model.spec import KINDS, Spec
from ..probe.billing import bytes_billed
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import numbered
from .aggregates import Gaps, compare_aggregate
from .checked_plan import checked_plan
from .checksums import Fingerprints, Scan, Scanner
from .columns.pairing import SOURCE, TARGET, Relations
from .diff.differences import Differences
from .diff.in_place import DifferencesInPlace, InPlace
from .diff.remote_hashdiff import Suspects, changed_during_run, fetch_suspects, find_buckets
from .diff.suspect_partitions import Scope, all_partitions, differing_partitions, narrowed
from .diff.value_diff import diff_values
from .nested_nulls import check_nested_nulls
from .partitions import Partitioner, partition_names
from .patterns import find_patterns
from .plan import ComparisonPlan
from .repeated_keys import fingerprints_for
from .schema_differences import find_schema_differences
from .verdict import decide, limit_in_flight, warn_about_inputs


@dataclass(frozen=True)
class Comparison:
    plan: ComparisonPlan
    result: ReconcileResult
    differences: Differences | None
    """None when the checksums cleared every row."""
    aggregate_gaps: list[Gaps]
    scans: Sequence[Scan]
    suspects: Relations
    """Where there are `differences`: every row of their keys, and others, in the workspace."""


class _TierTimer:
    """Seconds and queries since the last of the result's `tiers`."""

    def __init__(self, relations: Relations) -> None:
        self._engines = {relation.engine for relation in relations}
        self._time, self._queries = time.perf_counter(), sum(engine.queries for engine in self._engines)

    def tier(self, tier: Tier) -> Tier:
        now, queries = time.perf_counter(), sum(engine.queries for engine in self._engines)
        tier.seconds, tier.queries = round(now - self._time, 4), queries - self._queries
        self._time, self._queries = now, queries
        return tier


def compare(session: Session, source: Relation, target: Relation, spec: Spec, *, itemised: bool = False) -> Comparison:
    """`itemised` keeps what a baseline needs of each difference."""
    given = source, target
    return compare_planned(checked_plan(session, given, spec), given, itemised=itemised)


def compare_planned(
    plan: ComparisonPlan, given: Relations, *, itemised: bool = False, listed_only: bool = False
) -> Comparison:
    """`listed_only` says that the caller reads just the result, so the other keys may stay on a server."""
    session, spec, (source, target) = plan.session, plan.spec, given
    schema_differences = find_schema_differences(plan, given)

    session.progress("Scanning both sides")
    timer = _TierTimer(plan.relations)
    fingerprints = fingerprints_for(plan)
    scanners = [Scanner(plan, fingerprints, side) for side in (SOURCE, TARGET)]
    scans = plan.on_both(lambda side: scanners[side].run())
    same_count = scans[SOURCE].rows == scans[TARGET].rows
    cleared = None if fingerprints.unhashable else same_count and scans[SOURCE].checksum == scans[TARGET].checksum
    checksums = timer.tier(Tier(name="checksums", outcome=_outcome(cleared), rows_moved=sum(plan.streamed_rows)))

    whole = Scope(plan, fingerprints, scans)
    scope = whole if cleared else narrowed(whole)
    suspects, differences = (
        (Suspects(plan.relations, [0, 0]), None) if cleared else _drill_down(plan, scope, itemised, listed_only)
    )
    result = ReconcileResult(
        verdict="divergent",
        source=_summary(given, plan, scans, suspects, SOURCE),
        target=_summary(given, plan, scans, suspects, TARGET),
        key=[pair.name for pair in plan.keys] if spec.key else [],
        columns=[pair.name for pair in plan.pairs],
        spec=spec.model_dump(mode="json", exclude_defaults=True),
        totals=dict.fromkeys(KINDS, 0),
        totals_complete=suspects.complete,
        schema_differences=schema_differences,
    )
    if differences:
        _report_rows(plan, scope, scans, differences, result)
    settled = suspects.complete and not any(result.totals.values())
    rows = timer.tier(
        Tier(name="rows", outcome=_outcome(None if cleared else settled), rows_moved=sum(suspects.rows_moved))
    )

    gaps = _compare_aggregates(plan, scans, result, rows_agree=settled and not result.in_flight)
    all_passed = all(aggregate.passed for aggregate in result.aggregates) if result.aggregates else None
    aggregates = timer.tier(Tier(name="aggregates", outcome=_outcome(all_passed)))

    result.tiers = [Tier(name="counts", outcome=_outcome(same_count)), checksums, aggregates, rows]
    decide(plan, result, fingerprints, differences.counts.rows if differences else result.totals)
    check_nested_nulls(plan, given, passed=result.passed)
    result.source.queries, result.target.queries = source.engine.queries, target.engine.queries
    result.source.bytes_billed, result.target.bytes_billed = (bytes_billed([side.engine]) for side in given)
    _name_partitions(plan, scans, scope, differences, result)
    warn_about_inputs(plan, given, scans)
    return Comparison(plan, result, differences, gaps, scans, suspects.relations)


def _drill_down(plan: ComparisonPlan, scope: Scope, itemised: bool, listed_only: bool) -> tuple[Suspects, Differences]:
    in_place = InPlace(plan, scope) if listed_only else None
    if in_place and (counted := in_place.if_dense()):
        return Suspects(plan.relations, [0, 0], rows_moved=counted.rows_moved), counted
    buckets = find_buckets(scope.plan, scope.fingerprints, scope.scans)
    if in_place and (counted := in_place.rather_than_move(buckets.rows_to_move)):
        return Suspects(plan.relations, [0, 0], True, counted.rows_moved, buckets.summaries_moved), counted
    suspects = fetch_suspects(scope.plan, buckets)
    plan.session.progress("Comparing the suspect rows")
    on_grid = scope.fingerprints.on_grid
    return suspects, diff_values(plan, suspects.relations, sum(suspects.rows), itemised=itemised, on_grid=on_grid)


def _report_rows(
    plan: ComparisonPlan, scope: Scope, scans: Sequence[Scan], differences: Differences, result: ReconcileResult
) -> None:
    counts, complete = differences.counts, result.totals_complete
    if complete and counts.row_gap != scans[SOURCE].rows - scans[TARGET].rows:
        raise changed_during_run(None)
    limit_in_flight(plan, counts.rows_in_flight, result)
    result.totals, result.in_flight, result.column_counts = counts.totals, counts.in_flight, counts.column_counts
    result.differences = [record.difference for record in differences.records(plan.spec.max_keys)]
    result.truncated = sum(counts.totals.values()) > len(result.differences) or not complete
    by_checksum = [] if complete else _differing_columns(scope.plan, scope.fingerprints)
    result.differing_columns = list(dict.fromkeys([*counts.column_counts, *by_checksum]))
    result.patterns = find_patterns(differences, scans) if complete else []


def _name_partitions(
    plan: ComparisonPlan, scans: Sequence[Scan], scope: Scope, differences: Differences | None, result: ReconcileResult
) -> None:
    if (partitioner := Partitioner.of(plan)) is None:
        return
    is_in_place = isinstance(differences, DifferencesInPlace)
    is_by_key = result.totals_complete and not is_in_place
    # A row that moved to another partition is a difference only if that column is compared.
    checksums_tell = scope.fingerprints.is_exact and any(pair.names == partitioner.pair.names for pair in plan.pairs)
    if differences and not result.passed:
        labels = differences.partitions() if is_by_key else differing_partitions(scans)
        result.divergent_partitions = partition_names(labels)
    result.partitions = PartitionSummary(
        column=partitioner.pair.name,
        unit=partitioner.unit,
        total=len(all_partitions(scans)),
        divergent=len(result.divergent_partitions),
        read_again=len(all_partitions(scope.scans)) if differences else 0,
        confirmed=is_by_key or (is_in_place and checksums_tell and not result.in_flight),
    )


def _compare_aggregates(
    plan: ComparisonPlan, scans: Sequence[Scan], result: ReconcileResult, *, rows_agree: bool
) -> list[Gaps]:
    compared = [compare_aggregate(plan, aggregate, scans, rows_agree) for aggregate in plan.aggregates]
    result.aggregates = [aggregate for aggregate, _ in compared]
    for aggregate in result.aggregates:  # with incomplete totals, keys may be in flight unseen
        aggregate.decides = not result.in_flight and (result.totals_complete or plan.spec.cutoff is None)
    return [gaps for _, gaps in compared]


def _outcome(passed: bool | None) -> Outcome:
    return "not_run" if passed is None else "passed" if passed else "failed"


def _summary(
    given: Relations, plan: ComparisonPlan, scans: Sequence[Scan], suspects: Suspects, side: int
) -> SideSummary:
    engine = given[side].engine
    return SideSummary(
        name=given[side].label,
        engine=engine.name,
        path=engine.path,
        rows=scans[side].rows,
        rows_moved=plan.streamed_rows[side] + suspects.rows_moved[side],
        summaries_moved=suspects.summaries_moved[side] + (scans[side].groups_moved if engine.path == "pushdown" else 0),
        reading=plan.relations[side].reading,
    )


def _differing_columns(plan: ComparisonPlan, fingerprints: Fingerprints) -> list[str]:
    """By a checksum per column. Where keys are missing or extra, that is every column."""
    names = [name for name, inputs in fingerprints.inputs.items() if inputs.complete]

    def checksums(side: int) -> list[int]:
        relation = plan.relations[side]
        sums = numbered(relation.engine.hash_sum(fingerprints.cell(side, name)) for name in names)
        return [int(checksum or 0) for checksum in relation.aggregate(*sums)] if sums else []

    return [name for name, source, target in zip(names, *plan.on_both(checksums), strict=True) if source != target]
