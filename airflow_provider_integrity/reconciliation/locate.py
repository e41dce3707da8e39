"""Find the rows that may differ between sides on other engines, and bring only those to the workspace.

Each level is one query a side that groups by more bits of the key's hash, so the number of queries does not grow
with the number of defects.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.errors import TransientError
from ..probe.relation import Relation
from ..probe.sql import sql
from ..probe.transfer import is_local, pull
from .columns import SIDES, SOURCE, TARGET, Relations
from .fingerprints import Fingerprints
from .plan import Plan
from .scan import Scan

_MAX_LEVELS = 3
_FEW_ROWS = 100
_ROWS_PER_BUCKET = 8
_FIRST_BITS = 16
_MAX_SUMMARIES = 2**19
_MAX_LISTED_BUCKETS = 100_000  # keeps the SQL under Trino's 1 MB
_SCANNED_PER_MOVED = 10  # scanning ten rows costs about as much as moving one
_SAMPLE_ROWS = 200_000

Summary = tuple[int, int]
"""A count and a checksum."""


@dataclass
class Suspects:
    """Every row of every key that may differ, or of some of those keys if not `complete`."""

    relations: Relations
    rows: list[int]
    complete: bool = True
    rows_moved: list[int] = field(default_factory=lambda: [0, 0])
    summaries_moved: list[int] = field(default_factory=lambda: [0, 0])


@dataclass(frozen=True)
class _Selection:
    """The buckets that differ, each with both sides' summaries. With no bits, the one bucket is everything."""

    bits: int
    buckets: dict[int, tuple[Summary, Summary]]

    def total(self, side: int) -> Summary:
        summaries = [both[side] for both in self.buckets.values()]
        return sum(rows for rows, _ in summaries), sum(checksum for _, checksum in summaries)


def changed_during_run(side: int | None) -> TransientError:
    which = "One side" if side is None else f"The {SIDES[side]}"
    return TransientError(
        f"{which} gave different rows from one query to the next. Either it is being written to on an engine"
        " with no snapshots, or its query is not deterministic."
    )


def locate(plan: Plan, fingerprints: Fingerprints, scans: Sequence[Scan]) -> Suspects:
    remote = [side for side in (SOURCE, TARGET) if not is_local(plan.relations[side])]
    suspects = Suspects(plan.relations, [scan.rows for scan in scans])
    if not remote:
        return suspects
    budget = plan.spec.max_rows_moved - sum(plan.streamed_rows)
    source, target = ((scan.rows, scan.checksum or 0) for scan in scans)
    selection = _Selection(0, {0: (source, target)})
    can_split = fingerprints.bucket_forms and not fingerprints.unhashable
    for _ in range(_MAX_LEVELS if can_split else 0):
        bits = _next_bits(selection, remote, sum(suspects.rows), budget)
        if bits is None:
            break
        plan.session.progress("Comparing buckets")
        finer = _split(plan, fingerprints, selection, bits, suspects)
        if len(finer.buckets) > _MAX_LISTED_BUCKETS:
            break
        selection = finer
    if sum(selection.total(side)[0] for side in remote) > budget:
        selection, suspects.complete = _sample(selection, remote, min(budget, _SAMPLE_ROWS)), False
    plan.session.progress("Fetching the suspect rows")
    pulled = plan.on_both(lambda side: _pull(plan, fingerprints, selection, side))
    suspects.relations = pulled[SOURCE], pulled[TARGET]
    for side in (SOURCE, TARGET):
        suspects.rows[side] = selection.total(side)[0]
        suspects.rows_moved[side] = suspects.rows[side] if side in remote else 0
    return suspects


def _next_bits(selection: _Selection, remote: list[int], table_rows: int, budget: int) -> int | None:
    """How finely to split next, or None if moving the rows is cheaper."""
    moving = sum(selection.total(side)[0] for side in remote)
    largest = max(selection.total(side)[0] for side in (SOURCE, TARGET))
    if not selection.bits:
        wanted = math.ceil(math.log2(max(largest / _ROWS_PER_BUCKET, 256)))
        return min(wanted, _FIRST_BITS) if moving > min(_FEW_ROWS, budget) else None
    if moving <= budget and moving * _SCANNED_PER_MOVED < max(table_rows, 1_000_000):
        return None
    buckets = len(selection.buckets)
    if buckets == 2**selection.bits:  # so many differ that finer buckets would too
        return None
    more = int(math.log2(max(min(_MAX_SUMMARIES, largest / 2) / max(buckets, 1), 1)))
    return selection.bits + more if more >= 2 else None


def _selected(plan: Plan, fingerprints: Fingerprints, selection: _Selection, side: int) -> Relation:
    relation = plan.relations[side]
    if len(selection.buckets) == 2**selection.bits:
        return relation
    if not selection.buckets:
        return relation.where(sql("1 = 0"))
    return relation.where(relation.engine.among(fingerprints.bucket(side, selection.bits), sorted(selection.buckets)))


def _split(plan: Plan, fingerprints: Fingerprints, selection: _Selection, bits: int, suspects: Suspects) -> _Selection:
    def summarise(side: int) -> dict[int, Summary]:
        relation = _selected(plan, fingerprints, selection, side)
        query = fingerprints.bucket_summaries(side, relation, fingerprints.bucket(side, bits))
        summaries = {int(bucket): (int(rows), int(checksum)) for bucket, rows, checksum in relation.engine.rows(query)}
        total = sum(rows for rows, _ in summaries.values()), sum(checksum for _, checksum in summaries.values())
        if total != selection.total(side):
            raise changed_during_run(side)
        suspects.summaries_moved[side] += 0 if is_local(relation) else len(summaries)
        return summaries

    source, target = plan.on_both(summarise)
    differing = {bucket for bucket, _ in source.items() ^ target.items()}
    return _Selection(bits, {bucket: (source.get(bucket, (0, 0)), target.get(bucket, (0, 0))) for bucket in differing})


def _sample(selection: _Selection, remote: list[int], budget: int) -> _Selection:
    """As many whole buckets as may be moved: what differs in them is still proved by its values."""
    kept = {}
    for bucket, both in sorted(selection.buckets.items()):
        if (rows := sum(both[side][0] for side in remote)) <= budget:
            kept[bucket] = both
            budget -= rows
    return _Selection(selection.bits, kept)


def _pull(plan: Plan, fingerprints: Fingerprints, selection: _Selection, side: int) -> Relation:
    pulled = pull(plan.needed(_selected(plan, fingerprints, selection, side), side))
    if pulled.count_rows() != selection.total(side)[0]:
        raise changed_during_run(side)
    return pulled
