"""`recheck`: look again at the keys that differ, on fresh snapshots, so that a replica's lag is no alarm."""

import time
from dataclasses import replace

from ..model.errors import RefusedError
from ..model.reconcile_result import RecheckSummary, ReconcileResult
from ..model.spec import Spec
from ..probe.billing import bytes_billed
from ..probe.session import Session
from ..probe.sql import sql
from .aggregates import Gaps, compare_aggregate
from .baseline_entries import follows_from_rows
from .checked_plan import checked_plan
from .checksums import Fingerprints, Scan, Scanner
from .columns.pairing import SOURCE, TARGET, Relations
from .compare import Comparison, compare_planned
from .diff.differences import ExactKey, exact_cells
from .diff.remote_hashdiff import changed_during_run
from .differing_keys import KeyState, States, fetch_keys, key_states, only_keys, rows_to_move
from .patterns import find_patterns
from .plan import ComparisonPlan
from .verdict import decide, limit_in_flight

MOST_KEYS = 1_000_000
_ABSENT = KeyState()
_LEAST_KEPT = 0.9  # of a side's other rows. Past that it was truncated or overwritten, which no lag explains


class Looks:
    """The looks at one pair of sides. Between two it holds no connection, file or workspace."""

    def __init__(self, spec: Spec, *, itemised: bool = False, listed_only: bool = False) -> None:
        self.spec, self._itemised, self._listed_only = spec, itemised, listed_only
        self._summary = RecheckSummary()
        self._due = 0.0
        self._held: dict[ExactKey, tuple[KeyState, ...]] = {}
        """For each key that still differs, what the source held at each look."""
        self._surplus: set[ExactKey] = set()
        """Those of which the target had more rows than the source."""
        self._shape: object = None
        self._whole: tuple[ReconcileResult, list[Gaps]] | None = None
        """Of the last look at all rows."""
        self._other_rows = [0, 0]
        """Each side's rows that are no longer looked at."""
        self._moved, self._queries, self._billed = [0, 0], [0, 0], [0, 0]

    def wait(self, session: Session) -> None:
        session.progress(f"Waiting to look again at {len(self._held):,} keys")
        session.pause(max(0.0, self._due - time.monotonic()))

    def take(self, session: Session, given: Relations) -> Comparison | None:
        """One look, at sides that were just opened. None if there is to be another."""
        plan = checked_plan(
            session, given, self.spec.model_copy(update={"max_rows_moved": self._budget}) if self._whole else self.spec
        )
        if self.spec.recheck is None:
            return compare_planned(plan, given, itemised=self._itemised, listed_only=self._listed_only)
        self._summary.looks += self._whole is not None
        looked = self._at_held_keys(plan, given) if self._shape == _shape(plan) else None
        comparison, source = looked or (self._at_all_rows(plan, given), None)
        goes_on = self._prepare_next(comparison, source)
        if not goes_on and looked:
            comparison = self._for_whole_table(comparison)
        for side, relation in enumerate(given):
            self._queries[side] += relation.engine.queries
            self._billed[side] += bytes_billed([relation.engine]) or 0
        self._due = time.monotonic() + self.spec.recheck.seconds
        return None if goes_on else self._summed_up(comparison)

    @property
    def _budget(self) -> int:
        return max(0, self.spec.max_rows_moved - sum(self._moved))

    def _count_moved(self, source: int, target: int) -> None:
        self._moved = [self._moved[SOURCE] + source, self._moved[TARGET] + target]

    def _at_all_rows(self, plan: ComparisonPlan, given: Relations) -> Comparison:
        comparison = compare_planned(plan, given, itemised=self._itemised)
        result = comparison.result
        self._count_moved(result.source.rows_moved, result.target.rows_moved)
        if self._whole is None:
            self._summary.keys = _differing(result)
        self._whole, self._shape, self._held = (result, comparison.aggregate_gaps), _shape(plan), {}
        self._other_rows = [0, 0]
        return comparison

    def _at_held_keys(self, plan: ComparisonPlan, given: Relations) -> tuple[Comparison, States] | None:
        """None if only a look at all rows can tell. The result counts just the rows that were looked at."""
        plan.session.progress(f"Looking again at {len(self._held):,} keys")
        keys = list(self._held)
        moving = rows_to_move(plan, keys)
        if sum(moving) + sum(plan.streamed_rows) > self._budget:
            raise RefusedError(
                f"To look again at {len(keys):,} differing keys would pass max_rows_moved"
                f" ({self.spec.max_rows_moved:,}), since a side has grown. Raise it."
            )
        local = fetch_keys(plan, keys)
        self._count_moved(*moving)
        source, target = (key_states(plan, local, side) for side in (SOURCE, TARGET))
        # A busy key may differ at every look. Its target is right if it has reached what the source held earlier.
        behind = [key for key, held in self._held.items() if target.get(key, _ABSENT) not in held]
        # With no key, a lost or an extra row that is then updated would pass for one that was deleted.
        if not self.spec.key and (
            self._surplus.difference(behind)
            or any(source.get(key, _ABSENT) != held[-1] for key, held in self._held.items())
        ):
            return None
        self._summary.vanished += sum(
            key not in source and key not in target and _ABSENT not in held for key, held in self._held.items()
        )
        if self._lost_other_rows(plan, (source, target)):
            return None
        self._count_moved(*plan.streamed_rows)
        for key in self._held.keys() - behind:
            for side, states in enumerate((source, target)):
                self._other_rows[side] += states.get(key, _ABSENT).rows
        narrow = replace(
            plan,
            spec=_without_limits(plan.spec),
            relations=only_keys(plan, local, behind),
            aggregates=[],
            streamed_rows=[0, 0],
        )
        warnings = list(plan.session.warnings)
        comparison = compare_planned(narrow, given, itemised=self._itemised)
        plan.session.warnings[:] = warnings  # those of a few rows, such as "both sides are empty", would mislead
        if comparison.differences:
            comparison.differences.plan = plan
        return replace(comparison, plan=plan), source

    def _lost_other_rows(self, plan: ComparisonPlan, states: tuple[States, States]) -> bool:
        """Whether the rows that agreed before can no longer be taken to be there."""
        counts = plan.on_both(lambda side: plan.relations[side].count_rows())
        return not any(counts) or any(
            rows - sum(state.rows for state in held.values()) < before * _LEAST_KEPT
            for rows, held, before in zip(counts, states, self._other_rows, strict=True)
        )

    def _prepare_next(self, comparison: Comparison, source: States | None) -> bool:
        """Whether there is to be another look."""
        assert self.spec.recheck
        plan, result, differences = comparison.plan, comparison.result, comparison.differences
        if differences is None or (result.totals_complete and not any(result.totals.values())):
            return False
        if not result.totals_complete or _differing(result) > MOST_KEYS:
            why = f"recheck takes at most {MOST_KEYS:,}" if result.totals_complete else "not all of them were found"
            plan.session.warn(f"The differing keys were not looked at again, since {why}.")
            return False
        settled = differences.settled
        keys = settled.engine.rows(settled.select(exact_cells(plan.keys)))
        if source is not None:
            self._summary.changing = sum(self._held[key][-1] != source.get(key, _ABSENT) for key in keys)
        if self._summary.looks == self.spec.recheck.times:
            return False
        if not self.spec.key:
            surplus = settled.where(sql("target_rows > source_rows"))
            self._surplus = set(surplus.engine.rows(surplus.select(exact_cells(plan.keys))))
        keys += differences.keys_in_flight()
        moving = rows_to_move(plan, keys)
        now = moving[SOURCE] if source is None else 0
        # A target that catches up gains as many rows as the source has.
        expected = moving[SOURCE] + max(moving) * (not plan.relations[TARGET].engine.is_local)
        if now + expected + sum(plan.streamed_rows) > self._budget:
            plan.session.warn(
                f"The differing keys were not looked at {'any more' if self._summary.looks else 'again'}, since that"
                f" would pass max_rows_moved ({self.spec.max_rows_moved:,})."
            )
            return False
        if source is None:
            source = key_states(plan, fetch_keys(plan, keys, [SOURCE]), SOURCE)
            self._count_moved(now, 0)
            if sum(state.rows for state in source.values()) != differences.rows_held()[SOURCE]:
                raise changed_during_run(SOURCE)  # a key that is not found again must not pass for one that has gone
        self._held = {key: (*self._held.get(key, ()), source.get(key, _ABSENT)) for key in keys}
        for side, (summary, rows) in enumerate(
            zip((result.source, result.target), differences.rows_held(), strict=True)
        ):
            self._other_rows[side] += summary.rows - rows
        return True

    def _for_whole_table(self, comparison: Comparison) -> Comparison:
        """The differences of the last look, in a table whose other keys are as they were when they agreed."""
        assert self._whole
        plan, result, differences = comparison.plan, comparison.result, comparison.differences
        first = self._whole[0]
        for summary, before, rows in zip(
            (result.source, result.target), (first.source, first.target), self._other_rows, strict=True
        ):
            summary.rows += rows
            summary.summaries_moved = before.summaries_moved
        result.tiers = first.tiers
        if differences:
            limit_in_flight(plan, differences.counts.rows_in_flight, result)
            result.patterns = find_patterns(differences, [Scan(result.source.rows), Scan(result.target.rows)])
        gaps = self._aggregates(plan, result)
        rows_by_kind = differences.counts.rows if differences else result.totals
        decide(plan, result, Fingerprints.of(plan.relations, plan.pairs), rows_by_kind)
        if not any(result.totals.values()):
            next(tier for tier in result.tiers if tier.name == "rows").outcome = "passed"
        if result.passed:
            result.divergent_partitions = []
        if first.partitions:
            result.partitions = first.partitions.model_copy(update={"divergent": len(result.divergent_partitions)})
        return replace(comparison, aggregate_gaps=gaps)

    def _aggregates(self, plan: ComparisonPlan, result: ReconcileResult) -> list[Gaps]:
        """Each is computed anew unless the rows vouch for it. One that passed has not seen the rows that came late."""
        assert self._whole
        result.aggregates, gaps = list(self._whole[0].aggregates), list(self._whole[1])
        again = {}
        for index, (planned, before) in enumerate(zip(plan.aggregates, result.aggregates, strict=True)):
            before.decides = not result.in_flight
            if before.passed and _differing(result) == _differing(self._whole[0]):
                continue  # no key settled
            if _differing(result) or not follows_from_rows(plan, planned):
                again[index] = planned
            elif not before.passed:
                before.decides = False
                plan.session.warn(
                    f"Aggregate {before.name!r} differed only by keys that settled, so it does not decide."
                )
        if again:
            some = replace(plan, aggregates=list(again.values()), pairs=plan.keys, partition=None)
            fingerprints = Fingerprints.of(some.relations, some.pairs)
            scans = some.on_both(lambda side: Scanner(some, fingerprints, side).run())
            for index, planned in again.items():
                result.aggregates[index], gaps[index] = compare_aggregate(plan, planned, scans, rows_agree=False)
                result.aggregates[index].decides = not result.in_flight
        return gaps

    def _summed_up(self, comparison: Comparison) -> Comparison:
        result = comparison.result
        if result.totals_complete:
            result.settled = max(0, self._summary.keys - _differing(result))
        if not any(result.totals.values()):
            self._summary.changing = 0
        result.recheck = self._summary
        result.spec = self.spec.model_dump(mode="json", exclude_defaults=True)
        for side, summary in enumerate((result.source, result.target)):
            summary.rows_moved, summary.queries = self._moved[side], self._queries[side]
            summary.bytes_billed = None if summary.bytes_billed is None else self._billed[side]
        return comparison


def _differing(result: ReconcileResult) -> int:
    return sum(result.totals.values()) + result.in_flight


def _shape(plan: ComparisonPlan) -> object:
    """A key's text depends on these. If they change, as a file's may, the keys that are held would find no row."""
    types = [[(of.kind, of.zoned, of.bits, of.fields) for of in pair.types(plan.relations)] for pair in plan.keys]
    return [pair.names for pair in plan.pairs], types


def _without_limits(spec: Spec) -> Spec:
    """Those that are measured against the whole table."""
    cutoff = spec.cutoff and spec.cutoff.model_copy(update={"max_in_flight": str(2**62)})
    return spec.model_copy(update={"allow": {}, "min_rows": 0, "cutoff": cutoff})
