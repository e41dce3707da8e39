"""One reconcile, from plan to verdict."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..model.errors import RefusedError
from ..model.reconcile_result import ReconcileResult, SideSummary, Tier
from ..model.result import Outcome, Row
from ..model.spec import KINDS, DifferenceKind, Spec
from ..probe.relation import Relation
from ..probe.session import Session
from ..probe.sql import aliased
from .aggregates import judge_aggregate
from .columns import SOURCE, TARGET, Relations
from .differences import Differences, Tally
from .fingerprints import Fingerprints
from .judge import judge
from .locate import Suspects, changed_during_run, locate
from .patterns import find_patterns
from .plan import Plan, make_plan
from .scan import Scan, Scanner
from .verdict import failures, warn_about_inputs


@dataclass(frozen=True)
class Comparison:
    plan: Plan
    result: ReconcileResult
    differences: Differences | None
    """None when the checksums cleared every row."""

    def keys(self) -> Iterator[tuple[DifferenceKind, Row, list[str]]]:
        """Every differing key, past the listing cap, with its kind and the columns that drifted."""
        for record in self.differences.records() if self.differences else ():
            yield record.difference.kind, record.difference.key, list(record.difference.columns)


class _Meter:
    """Seconds and queries since the last reading."""

    def __init__(self, relations: Relations) -> None:
        self._engines = {relation.engine for relation in relations}
        self._time, self._queries = time.perf_counter(), sum(engine.queries for engine in self._engines)

    def tier(self, tier: Tier) -> Tier:
        now, queries = time.perf_counter(), sum(engine.queries for engine in self._engines)
        tier.seconds, tier.queries = round(now - self._time, 4), queries - self._queries
        self._time, self._queries = now, queries
        return tier


def compare(session: Session, source: Relation, target: Relation, spec: Spec) -> Comparison:
    given = source, target
    plan = make_plan(session, given, spec)
    fingerprints = Fingerprints.of(plan.relations, plan.pairs)
    scanners = [Scanner(plan, fingerprints, side) for side in (SOURCE, TARGET)]

    session.progress("Scanning both sides")
    meter = _Meter(plan.relations)
    scans = plan.on_both(lambda side: scanners[side].run())
    same_count = scans[SOURCE].rows == scans[TARGET].rows
    cleared = None if fingerprints.unhashable else same_count and scans[SOURCE].checksum == scans[TARGET].checksum
    checksums = meter.tier(Tier(name="checksums", outcome=_outcome(cleared), rows_moved=sum(plan.streamed_rows)))

    suspects, differences = Suspects(plan.relations, [0, 0]), None
    tally = Tally(dict.fromkeys(KINDS, 0), 0, {}, 0)
    if not cleared:
        suspects = locate(plan, fingerprints, scans)
        session.progress("Comparing the suspect rows")
        differences = judge(plan, suspects.relations, sum(suspects.rows))
        tally = differences.tally
        if suspects.complete and tally.row_gap != scans[SOURCE].rows - scans[TARGET].rows:
            raise changed_during_run(None)
    found = sum(tally.totals.values())
    result = ReconcileResult(
        verdict="divergent",
        source=_summary(given, plan, scans, suspects, SOURCE),
        target=_summary(given, plan, scans, suspects, TARGET),
        key=[pair.name for pair in plan.keys] if spec.key else [],
        columns=[pair.name for pair in plan.pairs],
        spec=spec.model_dump(mode="json", exclude_defaults=True),
        totals=tally.totals,
        totals_complete=suspects.complete,
        in_flight=tally.in_flight,
        column_counts=tally.column_counts,
        differing_columns=list(tally.column_counts),
        truncated=found > spec.max_keys or not suspects.complete,
    )
    if differences and found:
        result.differences = [record.difference for record in differences.records(spec.max_keys)]
        result.patterns = find_patterns(differences, scans) if suspects.complete else []
    if not suspects.complete:
        result.differing_columns = list(
            dict.fromkeys([*result.differing_columns, *_differing_columns(plan, fingerprints)])
        )
    rows_outcome = _outcome(None if cleared else not found and suspects.complete)
    rows = meter.tier(Tier(name="rows", outcome=rows_outcome, rows_moved=sum(suspects.rows_moved)))

    rows_agree = suspects.complete and not found and not tally.in_flight
    result.aggregates = [judge_aggregate(plan, aggregate, scans, rows_agree) for aggregate in plan.aggregates]
    for aggregate in result.aggregates:
        aggregate.decides = not tally.in_flight and (suspects.complete or spec.cutoff is None)
    all_passed = all(aggregate.passed for aggregate in result.aggregates) if result.aggregates else None
    aggregates = meter.tier(Tier(name="aggregates", outcome=_outcome(all_passed)))
    result.tiers = [Tier(name="counts", outcome=_outcome(same_count)), checksums, aggregates, rows]
    result.source.queries, result.target.queries = source.engine.queries, target.engine.queries

    result.reasons = failures(plan, result, fingerprints)
    if not result.reasons and not suspects.complete:
        raise RefusedError(
            f"A verdict would move more rows than max_rows_moved ({spec.max_rows_moved:,}) allows, and no failing"
            f" difference is proved without them. Raise it, or narrow the run with where.{_slow_path(fingerprints)}"
        )
    result.verdict = "divergent" if result.reasons else "match"
    warn_about_inputs(plan, given, scans, result)
    if sum(suspects.rows_moved) and (fingerprints.unhashable or not (found or tally.in_flight)):
        if sentence := _slow_path(fingerprints):
            session.warn(f"{sum(suspects.rows_moved):,} rows were moved to be compared exactly.{sentence}")
    return Comparison(plan, result, differences)


def _outcome(passed: bool | None) -> Outcome:
    return "not_run" if passed is None else "passed" if passed else "failed"


def _slow_path(fingerprints: Fingerprints) -> str:
    names = ", ".join(map(repr, [*fingerprints.unhashable, *fingerprints.incomplete][:12]))
    return f" The engines share no exact form of {names}." if names else ""


def _summary(given: Relations, plan: Plan, scans: Sequence[Scan], suspects: Suspects, side: int) -> SideSummary:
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


def _differing_columns(plan: Plan, fingerprints: Fingerprints) -> list[str]:
    """By a checksum per column. Where keys are missing or extra, that is every column."""
    names = [name for name, form in fingerprints.forms.items() if form.complete]

    def checksums(side: int) -> list[int]:
        relation = plan.relations[side]
        sums = [
            aliased(relation.engine.hash_sum(fingerprints.cell(side, name)), f"c{i}") for i, name in enumerate(names)
        ]
        return [int(checksum or 0) for checksum in relation.engine.rows(relation.select(sums))[0]] if sums else []

    return [name for name, source, target in zip(names, *plan.on_both(checksums), strict=True) if source != target]
