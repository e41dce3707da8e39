"""Patterns in which rows are missing, extra or duplicated."""

from collections.abc import Iterator, Sequence

from ...model.reconcile_result import Pattern
from ...model.spec import DifferenceKind
from ...probe.relation import Relation
from ...probe.sql import column, number, sql, string
from ...probe.types import INSTANTS, Kind
from ..checksums import Scan
from ..columns.pairing import SIDES, SOURCE, TARGET
from ..diff.differences import Differences

_ENOUGH_KEYS = 3
_MAX_DATE_COLUMNS = 10
_SPARSEST_RANGE = 100
_KINDS: tuple[tuple[DifferenceKind, int], ...] = (("missing", SOURCE), ("extra", TARGET), ("duplicated", TARGET))


def row_patterns(differences: Differences, scans: Sequence[Scan]) -> Iterator[Pattern]:
    for kind, side in _KINDS:
        count = differences.counts.totals[kind]
        if count < _ENOUGH_KEYS:
            continue
        keys = differences.settled.where(sql("kind = $kind", kind=string(kind)))
        held = column(f"{SIDES[side]}_rows")
        rows, doubled, single = keys.aggregate(
            sql("SUM($held)", held=held), sql("BOOL_AND(doubled)"), sql("BOOL_AND(ABS(source_rows - target_rows) = 1)")
        )
        whole = rows == scans[side].rows
        places = [] if whole else list(_key_range(differences, keys, kind, side, rows))
        if single and not whole:  # one row of each key is on record, so only then is every row's date known
            places += _one_date(differences, keys, kind, side, scans[side])
        if kind == "duplicated" and doubled and (whole or places):
            what = "The whole table" if whole else "A batch"
            sentence = f"{what} was loaded twice: all {count:,} duplicated keys have each row exactly twice."
            yield Pattern(name="loaded_twice", sentence=sentence, kind=kind, count=count)
        yield from places


def _key_range(
    differences: Differences, keys: Relation, kind: DifferenceKind, side: int, rows: int
) -> Iterator[Pattern]:
    """Claimed when every row of that side between the first key and the last is affected."""
    plan, count = differences.plan, differences.counts.totals[kind]
    pair, relation = plan.keys[0], plan.relations[side]
    of = pair.types(plan.relations)[side]
    if not plan.spec.key or of.kind is not Kind.INTEGER:
        return
    first, last, readable = keys.engine.rows(
        sql(
            "SELECT MIN(k), MAX(k), COUNT(k) FROM (SELECT TRY_CAST($key AS HUGEINT) AS k FROM $keys)",
            key=differences.shown(0, side),
            keys=keys.aliased(),
        )
    )[0]
    if readable != count or last - first >= count * _SPARSEST_RANGE:
        return
    if len(plan.keys) > 1 or last - first + 1 != count:
        key = relation.cell(pair.names[side])
        inside = sql("$key BETWEEN $first AND $last", key=key, first=number(first), last=number(last))
        if of.as_text or relation.where(inside).count_rows() != rows:
            return
    yield Pattern(
        name="key_range",
        sentence=f"All {count:,} {kind} keys form one unbroken range of {pair.name}.",
        detail=f"It runs from {first} to {last}.",
        kind=kind,
        column=pair.name,
        count=count,
    )


def _one_date(
    differences: Differences, keys: Relation, kind: DifferenceKind, side: int, scan: Scan
) -> Iterator[Pattern]:
    """Claimed when the side has other dates too."""
    plan, count = differences.plan, differences.counts.totals[kind]
    relation = plan.relations[side]
    dated = [
        (index, pair, of)
        for index, pair in enumerate(plan.pairs)
        if (of := pair.types(plan.relations)[side]).kind in INSTANTS
    ][:_MAX_DATE_COLUMNS]
    template = "CASE WHEN COUNT($day) = COUNT(*) AND MIN($day) = MAX($day) THEN MIN($day) END"
    outputs = [sql(template, day=sql("LEFT($cell, 10)", cell=differences.shown(index, side))) for index, _, _ in dated]
    for (_, pair, of), day in zip(dated, keys.aggregate(*outputs) if dated else (), strict=True):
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
