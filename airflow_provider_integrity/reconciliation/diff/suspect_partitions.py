"""Cut both sides down to the partitions that must be read again, with no change to what the comparison finds.

A partition with equal checksums holds the same rows on both sides, so it holds no difference. But it may hold another
row of a key that differs elsewhere, and that row decides whether the key is extra or duplicated. It is then read too.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from ...probe.sql import aliased, sql
from ..checksums import Fingerprints, PartitionScan, Scan
from ..columns.pairing import SOURCE, TARGET
from ..partitions import Label, Partitioner
from ..plan import ComparisonPlan
from .remote_hashdiff import changed_during_run

_MOST_LISTED_CHARACTERS = 60_000  # a filter lists the labels twice, and the SQL must stay under Trino's 1 MB


@dataclass(frozen=True)
class Scope:
    """The rows that the drill-down reads, and their counts and checksums."""

    plan: ComparisonPlan
    fingerprints: Fingerprints
    scans: Sequence[Scan]


def all_partitions(scans: Sequence[Scan]) -> set[Label]:
    return {*scans[SOURCE].partitions, *scans[TARGET].partitions}


def differing_partitions(scans: Sequence[Scan]) -> set[Label]:
    """Those that their checksums do not clear."""
    source, target = (scan.partitions for scan in scans)
    if scans[SOURCE].checksum is None:
        return all_partitions(scans)
    return {label for label in all_partitions(scans) if source.get(label) != target.get(label)}


def narrowed(whole: Scope) -> Scope:
    plan, scans = whole.plan, whole.scans
    partitioner, labels = Partitioner.of(plan), differing_partitions(scans)
    if partitioner is None or not whole.fingerprints.bucket_inputs or not _can_filter(labels, scans):
        return whole
    labels |= _sharing_keys(whole, partitioner, labels)
    if not _can_filter(labels, scans):
        return whole
    source, target = (_part(scan, labels) for scan in scans)
    relations = (
        partitioner.rows(plan.relations, SOURCE, source.partitions),
        partitioner.rows(plan.relations, TARGET, target.partitions),
    )
    if all(rows.engine.is_local for rows in relations):  # with a server, the fetch counts them
        for side, scan in enumerate((source, target)):
            if relations[side].count_rows() != scan.rows:
                raise changed_during_run(side)
    return Scope(replace(plan, relations=relations), replace(whole.fingerprints, relations=relations), (source, target))


def _can_filter(labels: set[Label], scans: Sequence[Scan]) -> bool:
    return labels != all_partitions(scans) and _can_list(labels)


def _can_list(labels: set[Label]) -> bool:
    listed = "', '".join(label or "" for label in labels)
    return len(listed) <= _MOST_LISTED_CHARACTERS and listed.isprintable()


def _part(scan: Scan, labels: set[Label]) -> Scan:
    kept = {label: one for label, one in scan.partitions.items() if label in labels}
    rows, checksum = sum(one.rows for one in kept.values()), sum(one.checksum for one in kept.values())
    return replace(scan, rows=rows, checksum=checksum, partitions=kept)


def _sharing_keys(whole: Scope, partitioner: Partitioner, differing: set[Label]) -> set[Label]:
    """The other partitions that may hold a key of the differing ones. To find them, only the keys are read."""
    plan, fingerprints = whole.plan, whole.fingerprints
    labels = partitioner.labels(plan.relations)
    if labels.complete and any(pair.names == partitioner.pair.names for pair in plan.keys):
        return set()

    def look(side: int) -> set[Label]:
        partitions = whole.scans[side].partitions
        own = differing & partitions.keys()
        if not (near := _overlapping(partitions, own)):
            return set()
        rows = partitioner.rows(plan.relations, side, near) if _can_list(near) else plan.relations[side]
        integers = fingerprints.integer_keys
        key = sql("COALESCE($key, 0)", key=integers[0][side]) if len(integers) == 1 else fingerprints.key_hash(side)
        query = sql(
            "SELECT DISTINCT $label FROM $rows WHERE $key IN (SELECT $key FROM $differing)",
            label=aliased(labels.nodes[side], "c0"),
            rows=rows.aliased(),
            key=key,
            differing=partitioner.rows(plan.relations, side, own).aliased("d"),
        )
        return {label for (label,) in rows.engine.rows(query)}

    source, target = plan.on_both(look)
    return source | target


def _overlapping(partitions: dict[Label, PartitionScan], differing: set[Label]) -> set[Label]:
    """The others whose range of keys meets that of a differing one. Keys that go up with time leave none."""
    ranges = sorted(partitions[label].keys for label in differing)
    firsts, reach = [first for first, _ in ranges], list(accumulate((last for _, last in ranges), max))

    def meets(first: int, last: int) -> bool:
        before = bisect_right(firsts, last)
        return before > 0 and reach[before - 1] >= first

    return {label for label, one in partitions.items() if label not in differing and meets(*one.keys)}
