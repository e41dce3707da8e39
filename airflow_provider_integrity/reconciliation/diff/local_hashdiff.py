"""In the workspace: cut two relations down to the keys whose hashes differ, in slices that fit in memory.

`remote_hashdiff` does the same for a warehouse, where the cost is what crosses the network. Here nothing leaves DuckDB.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...probe.relation import Relation, unused_name
from ...probe.sql import Node, column, number, sql
from ...probe.workspace.query_plans import grouping_in_arrays
from ...probe.workspace.transfer import pull
from ..checksums import Fingerprints
from ..columns.pairing import Relations
from ..plan import ComparisonPlan
from .remote_hashdiff import RUN_LENGTH, prime_below

BUCKETS_PAY_FROM = 400_000
DENSE = 0.06
"""With this share of the rows differing, most buckets do."""
_ROWS_PER_BUCKET = 16
_MAX_BUCKET_BITS = 21
_WORTH_COPYING = 0.6  # past this share of the rows, a copy of the suspects costs more than it saves
_CELLS_PER_SLICE = 8_000_000
_LEAST_SLICE_ROWS = 5_000
_BITS_PER_CUT = 3


def slices(plan: ComparisonPlan, rows: int) -> Iterator[Relations]:
    """Pairs of relations whose texts fit in memory. All rows of a key are in one pair."""
    slice_rows = max(_CELLS_PER_SLICE // (len(plan.pairs) + 1), _LEAST_SLICE_ROWS)
    bits = math.ceil(math.log2(max(rows / slice_rows, 1)))
    for done, sides in enumerate(_slices(plan, 0, bits)):
        if bits:
            plan.session.progress(f"Comparing rows, part {done + 1} of {2**bits}")
        yield sides


def in_differing_buckets(plan: ComparisonPlan, rows: int, *, on_grid: bool) -> tuple[ComparisonPlan, int]:
    """Sides that hold every key that differs, and how many rows they have together."""
    bits = min(_MAX_BUCKET_BITS, math.ceil(math.log2(rows / 2 / _ROWS_PER_BUCKET)))
    workspace = plan.session.workspace
    fingerprints = Fingerprints.of(plan.relations, plan.pairs, on_grid=on_grid)

    def summarise(side: int) -> Relation:
        relation = plan.relations[side]
        query = fingerprints.bucket_summaries(side, relation, _bucket(fingerprints, side, bits))
        with grouping_in_arrays(relation, bits):
            return workspace.store(query, "bucket summaries", relation.engine)

    summaries = plan.on_both(summarise)
    differing = workspace.store(_differing(*summaries), "differing buckets")
    suspect_rows = int(differing.aggregate(sql("COALESCE(SUM(row_count), 0)"))[0])

    def keep(side: int) -> Relation:
        return pull(_in_buckets(plan.needed(plan.relations[side], side), _bucket(fingerprints, side, bits), differing))

    if suspect_rows <= rows * _WORTH_COPYING:
        plan, rows = replace(plan, relations=plan.on_both(keep)), suspect_rows
    workspace.drop(*summaries, differing)
    return plan, rows


def _bucket(fingerprints: Fingerprints, side: int, bits: int) -> Node:
    """Unlike a mask, a remainder tells DuckDB the range, so that it can group in an array."""
    if len(keys := fingerprints.integer_keys) == 1:
        spread = sql("ABS(COALESCE($key, 0) // $run)", key=keys[0][side], run=number(2 * RUN_LENGTH))
    else:
        spread = fingerprints.key_hash(side)
    return sql("$spread % $count", spread=spread, count=number(prime_below(2**bits)))


def _differing(source: Relation, target: Relation) -> Node:
    return sql(
        """SELECT COALESCE(s.bucket, t.bucket) AS bucket,
                  COALESCE(s.row_count, 0) + COALESCE(t.row_count, 0) AS row_count
           FROM $source FULL JOIN $target ON s.bucket = t.bucket
           WHERE s.row_count IS DISTINCT FROM t.row_count OR s.checksum <> t.checksum""",
        source=source.aliased("s"),
        target=target.aliased("t"),
    )


def _in_buckets(rows: Relation, bucket: Node, buckets: Relation) -> Relation:
    """By a join, which DuckDB runs as a look-up in an array. IN would need a hash table."""
    wanted = unused_name("bucket", rows.columns)
    listed = buckets.derive([(replace(buckets.column("bucket"), name=wanted), column("bucket"))])
    template = "(SELECT t.* FROM $rows JOIN $listed ON $bucket = $wanted)"
    joined = sql(template, rows=rows.aliased(), listed=listed.aliased("b"), bucket=bucket, wanted=column(wanted, "b"))
    return replace(rows, source=joined)


def _slices(plan: ComparisonPlan, bits_used: int, bits: int) -> Iterator[Relations]:
    """Cut by further bits of the key's hash. A part that needs cutting again is copied, so as not to rescan it all."""
    if bits_used == bits:
        yield plan.relations
        return
    bits_now = min(bits_used + _BITS_PER_CUT, bits)
    fingerprints = Fingerprints.of(plan.relations, plan.keys)

    def part(side: int, index: int) -> Relation:
        rows = plan.needed(plan.relations[side], side)
        low_bits = rows.engine.low_bits(fingerprints.key_hash(side), bits_now)
        rows = rows.where(sql("$low >> $used = $index", low=low_bits, used=number(bits_used), index=number(index)))
        return rows if bits_now == bits else pull(rows)

    for index in range(2 ** (bits_now - bits_used)):
        parts = plan.on_both(partial(part, index=index))
        yield from _slices(replace(plan, relations=parts), bits_now, bits)
        if bits_now < bits:
            plan.session.workspace.drop(*parts)
