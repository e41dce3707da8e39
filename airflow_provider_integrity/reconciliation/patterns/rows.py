"""Patterns in which rows are missing, extra or duplicated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...model.reconcile_result import Pattern
from ...model.spec import DifferenceKind
from ...probe.sql import column, number, numbered, sql, string
from ...probe.types import INSTANTS, Kind
from ..checksums import Scan
from ..columns.pairing import SIDES, SOURCE, TARGET
from ..diff.differences import Differences
from ..plan import ComparisonPlan

_ENOUGH_KEYS = 3
_MAX_DATE_COLUMNS = 10
_SPARSEST_RANGE = 100
_KINDS: tuple[tuple[DifferenceKind, int], ...] = (("missing", SOURCE), ("extra", TARGET), ("duplicated", TARGET))


@dataclass(frozen=True)
class _Keys:
    """Those of one kind, by the rows of the side that has them."""

    kind: DifferenceKind
    side: int
    count: int
    rows: int
    doubled: bool
    single: bool
    """Each has one row that the other side lacks."""
    range: Sequence[Any]
    """Of a key of integers: the first, the last, and how many are not NULL."""
    days: Sequence[str | None]
    """For each dated column, the one day that all fall on."""


def row_patterns(differences: Differences, scans: Sequence[Scan]) -> Iterator[Pattern]:
    plan = differences.plan
    for kind, side in _KINDS:
        if differences.counts.totals[kind] < _ENOUGH_KEYS:
            continue
        is_listed = differences.listed.counts.totals[kind] == differences.counts.totals[kind]
        keys = _summed_up(differences.listed if is_listed else differences, kind, side)
        whole = keys.rows == scans[side].rows
        places = [] if whole else list(_key_range(plan, keys))
        if keys.single and not whole:  # one row of each key is on record, so only then is every row's date known
            places += _one_date(plan, keys, scans[side])
        if kind == "duplicated" and keys.doubled and (whole or places):
            what = "The whole table" if whole else "A batch"
            sentence = f"{what} was loaded twice: all {keys.count:,} duplicated keys have each row exactly twice."
            yield Pattern(name="loaded_twice", sentence=sentence, kind=kind, count=keys.count)
        yield from places


def _summed_up(differences: Differences, kind: DifferenceKind, side: int) -> _Keys:
    """In one query, which a server can run too."""
    plan = differences.plan
    has_integers = plan.spec.key and plan.keys[0].types(plan.relations)[side].kind is Kind.INTEGER
    key = sql("TRY_CAST($key AS DECIMAL(38, 0))", key=differences.shown(0, side))
    ends = [sql(f"{function}($key)", key=key) for function in ("MIN", "MAX", "COUNT") if has_integers]
    template = "CASE WHEN COUNT($day) = COUNT(*) AND MIN($day) = MAX($day) THEN MIN($day) END"
    days = [
        sql(template, day=sql("SUBSTRING($cell, 1, 10)", cell=differences.shown(index, side)))
        for index in _dated(plan, side)
    ]
    rows, doubled, single, *more = differences.settled.where(sql("kind = $kind", kind=string(kind))).aggregate(
        *numbered(
            [
                sql("SUM($held)", held=column(f"{SIDES[side]}_rows")),
                sql("BOOL_AND(doubled)"),
                sql("BOOL_AND(ABS(source_rows - target_rows) = 1)"),
                *ends,
                *days,
            ]
        )
    )
    count = differences.counts.totals[kind]
    return _Keys(kind, side, count, int(rows or 0), doubled, single, more[: len(ends)], more[len(ends) :])


def _dated(plan: ComparisonPlan, side: int) -> list[int]:
    indexes = (index for index, pair in enumerate(plan.pairs) if pair.types(plan.relations)[side].kind in INSTANTS)
    return list(islice(indexes, _MAX_DATE_COLUMNS))


def _key_range(plan: ComparisonPlan, keys: _Keys) -> Iterator[Pattern]:
    """Claimed when every row of that side between the first key and the last is affected."""
    kind, side, count = keys.kind, keys.side, keys.count
    pair, relation = plan.keys[0], plan.relations[side]
    if not keys.range or keys.range[2] != count:
        return
    first, last = map(int, keys.range[:2])
    if last - first >= count * _SPARSEST_RANGE:
        return
    if len(plan.keys) > 1 or last - first + 1 != count:
        key = relation.cell(pair.names[side])
        inside = sql("$key BETWEEN $first AND $last", key=key, first=number(first), last=number(last))
        if pair.types(plan.relations)[side].as_text or relation.where(inside).count_rows() != keys.rows:
            return
    yield Pattern(
        name="key_range",
        sentence=f"All {count:,} {kind} keys form one unbroken range of {pair.name}.",
        detail=f"It runs from {first} to {last}.",
        kind=kind,
        column=pair.name,
        count=count,
    )


def _one_date(plan: ComparisonPlan, keys: _Keys, scan: Scan) -> Iterator[Pattern]:
    """Claimed when the side has other dates too."""
    kind, side, count = keys.kind, keys.side, keys.count
    relation = plan.relations[side]
    for index, day in zip(_dated(plan, side), keys.days, strict=True):
        pair = plan.pairs[index]
        of = pair.types(plan.relations)[side]
        text = relation.engine.transport(relation.cell(pair.names[side]), of)
        if not day:
            continue
        is_partition = plan.partition and plan.partition.names == pair.names and not pair.rule.timezone
        is_known = is_partition and len({label[:10] for label in scan.partitions if label}) > 1  # with no second scan
        if is_known or relation.where(sql("SUBSTRING($text, 1, 10) <> $day", text=text, day=string(day))).count_rows():
            yield Pattern(
                name="one_date",
                sentence=f"All {count:,} {kind} rows fall on one date of {pair.name}.",
                detail=f"It is {day}{' in UTC' * (of.kind is Kind.TIMESTAMP)}.",
                kind=kind,
                column=pair.name,
                count=count,
            )
            return
