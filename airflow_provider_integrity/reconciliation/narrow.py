"""In the workspace: cut two relations down to the keys whose hashes differ, in pieces that fit in memory."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ..probe.relation import Relation
from ..probe.sql import Node, number, sql
from ..probe.transfer import pull
from ..probe.types import Kind
from .columns import SOURCE, TARGET, Relations
from .fingerprints import Fingerprints
from .plan import Plan

_FEW_ROWS = 5_000
_ROWS_PER_BUCKET = 16
_MAX_BITS = 21
_WHOLE_HASH = 60
_MOST_FOR_WHOLE_HASH = 12_000_000  # a group for each key must fit in memory
_BUCKETS_PAY_FROM = 400_000
_CELLS_PER_PIECE = 8_000_000


def suspect_pieces(plan: Plan, relations: Relations, rows: int) -> Iterator[Relations]:
    """Pairs of relations that together hold every key that differs. All rows of a key are in one pair."""
    if rows > _BUCKETS_PAY_FROM:
        bits = min(_MAX_BITS, round(math.log2(rows / 2 / _ROWS_PER_BUCKET)))
        relations, rows = _narrowed(plan, relations, rows, bits)
    if _FEW_ROWS < rows <= _MOST_FOR_WHOLE_HASH:
        relations, rows = _narrowed(plan, relations, rows, _WHOLE_HASH)
    if rows <= _piece_rows(plan):
        yield relations
        return
    bits = math.ceil(math.log2(rows / _piece_rows(plan)))
    fingerprints = Fingerprints.of(relations, plan.keys)
    for piece in range(2**bits):
        plan.session.progress(f"Comparing rows, part {piece + 1} of {2**bits}")
        source, target = (
            relations[side].where(sql("$bucket = $piece", bucket=fingerprints.bucket(side, bits), piece=number(piece)))
            for side in (SOURCE, TARGET)
        )
        yield source, target


def _piece_rows(plan: Plan) -> int:
    return max(_CELLS_PER_PIECE // (len(plan.pairs) + 1), _FEW_ROWS)


def _narrowed(plan: Plan, relations: Relations, rows: int, bits: int) -> tuple[Relations, int]:
    workspace = plan.session.workspace
    fingerprints = Fingerprints.of(relations, plan.pairs)

    def bucket(side: int) -> Node:
        runs = _bucket_of_neighbours(plan, relations, side, bits) if bits < _WHOLE_HASH else None
        return runs or fingerprints.bucket(side, bits)

    def summarise(side: int) -> Relation:
        query = fingerprints.bucket_summaries(side, relations[side], bucket(side))
        return workspace.store(query, "bucket summaries", relations[side].engine)

    both = replace(plan, relations=relations).on_both
    summaries = both(summarise)
    buckets = workspace.store(_differing(*summaries), "differing buckets")
    suspect_rows = int(buckets.engine.rows(buckets.select([sql("COALESCE(SUM(row_count), 0)")]))[0][0])

    def keep(side: int) -> Relation:
        condition = sql(
            "$bucket IN (SELECT b.bucket FROM $buckets)",
            bucket=bucket(side),
            buckets=buckets.aliased("b"),
        )
        return pull(plan.needed(relations[side].where(condition), side))

    if suspect_rows <= rows * 0.6:  # past that, copying the rows costs more than it saves
        source, target = both(keep)
        relations, rows = (source, target), suspect_rows
    for scratch in (*summaries, buckets):
        workspace.drop(scratch)
    return relations, rows


def _bucket_of_neighbours(plan: Plan, relations: Relations, side: int, bits: int) -> Node | None:
    """Rows are often stored in key order, so grouping runs of integer keys stays in the cache: twice as fast."""
    key, *others = plan.keys
    if others or any(
        of.kind is not Kind.INTEGER or of.as_text or (of.precision or 99) > 19 for of in key.types(relations)
    ):
        return None
    engine = relations[side].engine
    run = sql("CAST($key AS BIGINT) >> 4", key=relations[side].cell(key.names[side]))
    return engine.low_bits(engine.native_hash([run]), bits)


def _differing(source: Relation, target: Relation) -> Node:
    return sql(
        """SELECT COALESCE(s.bucket, t.bucket) AS bucket,
                  COALESCE(s.row_count, 0) + COALESCE(t.row_count, 0) AS row_count
           FROM $source FULL JOIN $target ON s.bucket = t.bucket
           WHERE s.row_count IS DISTINCT FROM t.row_count OR s.checksum <> t.checksum""",
        source=source.aliased("s"),
        target=target.aliased("t"),
    )
