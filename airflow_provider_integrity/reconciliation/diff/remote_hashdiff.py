"""Find the rows that may differ between sides on other engines, and bring only those to the workspace.

Each level is one query a side that groups into finer buckets, so the number of queries does not grow
with the number of defects.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...model.errors import TransientError
from ...probe.relation import Relation
from ...probe.sql import Node, number, sql
from ...probe.workspace.transfer import pull
from ..checksums import Fingerprints, Scan
from ..columns.pairing import SIDES, SOURCE, TARGET, Relations
from ..plan import ComparisonPlan

_MAX_LEVELS = 3
_FEW_ROWS = 100
_ROWS_PER_BUCKET = 8
_FIRST_BITS = 16
_MAX_SUMMARIES = 2**19
_MAX_LISTED_BUCKETS = 100_000  # keeps the SQL under Trino's 1 MB
_SCANNED_PER_MOVED = 10  # scanning ten rows costs about as much as moving one
_SAMPLE_ROWS = 200_000
RUN_LENGTH = 8
_PRIME = 2**31 - 1
_MULTIPLIER = 1_103_515_245  # a product of two numbers under _PRIME fits in a BIGINT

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
class _Buckets:
    """Give a key the same bucket on any two engines. With no bits there is one, and each `split` divides them all.

    Integer keys go by arithmetic, which is cheaper than any hash that two engines share. A lone one goes in runs of
    neighbours: rows are often stored in key order, so grouping stays in the cache, and a lost batch fills few buckets.
    """

    fingerprints: Fingerprints
    bits: int = 0
    first_bits: int = 0

    def split(self, more_bits: int) -> "_Buckets":
        return replace(self, bits=self.bits + more_bits, first_bits=self.first_bits or more_bits)

    @property
    def count(self) -> int:
        return self._first_count << (self.bits - self.first_bits)

    @property
    def _first_count(self) -> int:
        """A prime spreads keys that go up in steps."""
        return prime_below(2**self.first_bits) if self._in_runs else 1 << self.first_bits

    @property
    def _in_runs(self) -> bool:
        return self.bits > 0 and len(self.fingerprints.integer_keys) == 1

    def of(self, side: int) -> Node:
        engine = self.fingerprints.relations[side].engine
        keys = [_reduced(key[side]) for key in self.fingerprints.integer_keys]
        if not self._in_runs:
            return engine.low_bits(_mixed(keys) if keys else self.fingerprints.key_hash(side), self.bits)
        count = number(self._first_count)
        first = sql("($key & $run) % $count", key=keys[0], run=number(2**31 - RUN_LENGTH), count=count)
        if self.bits == self.first_bits:
            return first
        finer = engine.low_bits(_mixed(keys), self.bits - self.first_bits)
        return sql("$first + $count * $finer", first=first, count=count, finer=finer)


@dataclass(frozen=True)
class _Selection:
    """The buckets that differ, each with both sides' summaries."""

    buckets: _Buckets
    differing: dict[int, tuple[Summary, Summary]]

    @property
    def is_everything(self) -> bool:
        return len(self.differing) == self.buckets.count

    def rows(self, side: int) -> Relation:
        relation = self.buckets.fingerprints.relations[side]
        if self.is_everything:
            return relation
        if not self.differing:
            return relation.where(sql("1 = 0"))
        return relation.where(relation.engine.among(self.buckets.of(side), sorted(self.differing)))

    def total(self, side: int) -> Summary:
        summaries = [both[side] for both in self.differing.values()]
        return sum(rows for rows, _ in summaries), sum(checksum for _, checksum in summaries)


@dataclass(frozen=True)
class DifferingBuckets:
    selection: _Selection
    remote: list[int]
    """The sides that are on servers."""
    budget: int
    summaries_moved: list[int]

    @property
    def rows_to_move(self) -> int:
        return sum(self.selection.total(side)[0] for side in self.remote)


def changed_during_run(side: int | None) -> TransientError:
    which = "One side" if side is None else f"The {SIDES[side]}"
    return TransientError(
        f"{which} gave different rows from one query to the next. Either it is being written to on an engine"
        " with no snapshots, or its query is not deterministic."
    )


def find_buckets(plan: ComparisonPlan, fingerprints: Fingerprints, scans: Sequence[Scan]) -> DifferingBuckets:
    remote = [side for side in (SOURCE, TARGET) if not plan.relations[side].engine.is_local]
    summaries_moved = [0, 0]
    budget = plan.spec.max_rows_moved - sum(plan.streamed_rows)
    source, target = ((scan.rows, scan.checksum or 0) for scan in scans)
    selection = _Selection(_Buckets(fingerprints), {0: (source, target)})
    can_split = fingerprints.bucket_inputs and not fingerprints.unhashable
    for _ in range(_MAX_LEVELS if can_split and remote else 0):
        more_bits = _bits_to_split_by(selection, remote, sum(scan.rows for scan in scans), budget)
        if not more_bits:
            break
        plan.session.progress("Comparing buckets")
        finer = _split(plan, selection, selection.buckets.split(more_bits), summaries_moved)
        if len(finer.differing) > _MAX_LISTED_BUCKETS:
            break
        selection = finer
    return DifferingBuckets(selection, remote, budget, summaries_moved)


def fetch_suspects(plan: ComparisonPlan, buckets: DifferingBuckets) -> Suspects:
    selection, remote, budget = buckets.selection, buckets.remote, buckets.budget
    rows = [selection.total(side)[0] for side in (SOURCE, TARGET)]
    suspects = Suspects(plan.relations, rows, summaries_moved=buckets.summaries_moved)
    if not remote:
        return suspects
    if buckets.rows_to_move > budget:
        selection, suspects.complete = _sample(selection, remote, min(budget, _SAMPLE_ROWS)), False
    plan.session.progress("Fetching the suspect rows")
    suspects.relations = plan.on_both(lambda side: _pull(plan, selection, side))
    for side in (SOURCE, TARGET):
        suspects.rows[side] = selection.total(side)[0]
        suspects.rows_moved[side] = suspects.rows[side] if side in remote else 0
    return suspects


def _bits_to_split_by(selection: _Selection, remote: list[int], table_rows: int, budget: int) -> int:
    """How finely to split next, or 0 if moving the rows is cheaper."""
    moving = sum(selection.total(side)[0] for side in remote)
    largest = max(selection.total(side)[0] for side in (SOURCE, TARGET))
    if not selection.buckets.bits:
        wanted = math.ceil(math.log2(max(largest / _ROWS_PER_BUCKET, 256)))
        return min(wanted, _FIRST_BITS) if moving > min(_FEW_ROWS, budget) else 0
    if moving <= budget and moving * _SCANNED_PER_MOVED < max(table_rows, 1_000_000):
        return 0
    if selection.is_everything:  # so many differ that finer buckets would too
        return 0
    wanted = largest * 8 if moving > budget else largest // 2  # to get under the limit, give each key a bucket
    more = int(math.log2(max(min(_MAX_SUMMARIES, wanted) / max(len(selection.differing), 1), 1)))
    return more if more >= 2 else 0


def _split(plan: ComparisonPlan, selection: _Selection, finer: _Buckets, summaries_moved: list[int]) -> _Selection:
    def summarise(side: int) -> dict[int, Summary]:
        relation = selection.rows(side)
        query = finer.fingerprints.bucket_summaries(side, relation, finer.of(side))
        summaries = {int(bucket): (int(rows), int(checksum)) for bucket, rows, checksum in relation.engine.rows(query)}
        total = sum(rows for rows, _ in summaries.values()), sum(checksum for _, checksum in summaries.values())
        if total != selection.total(side):
            raise changed_during_run(side)
        summaries_moved[side] += 0 if relation.engine.is_local else len(summaries)
        return summaries

    source, target = plan.on_both(summarise)
    differing = {bucket for bucket, _ in source.items() ^ target.items()}
    return _Selection(finer, {bucket: (source.get(bucket, (0, 0)), target.get(bucket, (0, 0))) for bucket in differing})


def _sample(selection: _Selection, remote: list[int], budget: int) -> _Selection:
    """As many whole buckets as may be moved: what differs in them is still proved by its values."""
    kept = {}
    for bucket, both in sorted(selection.differing.items()):
        if (rows := sum(both[side][0] for side in remote)) <= budget:
            kept[bucket] = both
            budget -= rows
    return _Selection(selection.buckets, kept)


def _pull(plan: ComparisonPlan, selection: _Selection, side: int) -> Relation:
    pulled = pull(plan.needed(selection.rows(side), side))
    if pulled.count_rows() != selection.total(side)[0]:
        raise changed_during_run(side)
    return pulled


def _reduced(key: Node) -> Node:
    """Never negative or NULL, which is where engines' arithmetic differs."""
    return sql("ABS(COALESCE($key, 0) % $prime)", key=key, prime=number(_PRIME))


def _mixed(keys: list[Node]) -> Node:
    mixed = number(1)
    for key in keys:
        template = "($mixed + $key) * $multiplier % $prime"
        mixed = sql(template, mixed=mixed, key=key, multiplier=number(_MULTIPLIER), prime=number(_PRIME))
    return mixed


def prime_below(limit: int) -> int:
    candidates = range(limit - 1, 1, -1)
    return next((n for n in candidates if all(n % divisor for divisor in range(2, math.isqrt(n) + 1))), 1)
