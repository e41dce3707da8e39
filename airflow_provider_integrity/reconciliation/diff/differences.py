"""Every differing key of a run, kept in the workspace however many there are."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, islice
from typing import Any

from ...model.baseline_entries import extent_of
from ...model.reconcile_result import CellPair, Difference
from ...model.result import Row
from ...model.spec import KINDS, DifferenceKind
from ...probe.hash_inputs import Operand
from ...probe.relation import Relation
from ...probe.report_values import report_cell
from ...probe.sql import Node, aliased, all_of, column, number, numbered, sql
from ...probe.types import NUMBERS, Column, ColumnType, Kind
from ..columns.pairing import SOURCE, TARGET, ColumnPair
from ..plan import ComparisonPlan
from .tolerance import converts_float

ExactKey = tuple[str | None, ...]
# What a report holds of the rows that one side lacks: so many of each kind, columns of each, and characters of each.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 100, 40, 120
_MOST_ROW_IDS = 10_000
# A drifted key with one row a side is left out, since its cells say more.
_UNMATCHED = """
    SELECT $keys, u.mark, u.copies FROM $unmatched SEMI JOIN $differences
    ON $same_key AND NOT (d.kind = 'drifted' AND d.source_rows = 1 AND d.target_rows = 1) ORDER BY $keys
"""


def exact_column(index: int) -> str:
    return f"exact_{index}"


def exact_cells(pairs: Sequence[ColumnPair], table: str | None = None) -> list[Node]:
    return [column(exact_column(index), table) for index in range(len(pairs))]


def shown_column(index: int, side: int) -> str:
    return f"shown_{side}_{index}"


def stored_column(index: int, side: int | None = None) -> str:
    return f"stored_{index}" if side is None else f"stored_{side}_{index}"


def changed_column(index: int) -> str:
    return f"changed_{index}"


def typed_column(index: int, side: int) -> str:
    return f"typed_{side}_{index}"


def differs_from_stored(operands: Sequence[Operand]) -> bool:
    """Whether an equality text may be another than the value's own, which a report shows."""
    source, target = (operand.type_pair for operand in operands)
    kinds = {source.own.kind, target.own.kind}
    plain = kinds <= NUMBERS or (len(kinds) == 1 and not source.own.fields and not source.as_json)
    return not plain or any(side.normalises or side.zone or converts_float(side) for side in (source, target))


@dataclass(frozen=True)
class DifferenceCounts:
    totals: dict[DifferenceKind, int]
    rows: dict[DifferenceKind, int]
    """The differing rows of those keys."""
    in_flight: int
    rows_in_flight: int
    """More than `in_flight` where a key repeats, or with no key, a row does."""
    column_counts: dict[str, int]
    row_gap: int
    """How many more rows the source has than the target, over all differing keys."""


@dataclass(frozen=True)
class DifferingKey:
    difference: Difference
    exact_key: ExactKey
    doubled: bool
    surplus: int
    unmatched: int
    row_id: int


class Differences:
    """The table has `kind`, `source_rows`, `target_rows`, `late`, `doubled`, `surplus`, `unmatched` (how many of
    the key's rows differ) and, by a pair's index:

    - `exact_column` for each key column;
    - `shown_column` per side: cells of the row that the other side lacks, but of a drifted row only those that changed;
    - `changed_column` for each column outside the key;
    - perhaps `typed_column` per side: the shown cell as a value, in a type that both sides share. The
      `shown_column` may then be NULL. A key of integers has the source's.

    If it `is_computed`, each query makes the texts that it reads.
    """

    def __init__(
        self,
        plan: ComparisonPlan,
        table: Relation,
        unmatched: Relation | None = None,
        partitions: Relation | None = None,
        *,
        is_computed: bool = False,
    ) -> None:
        self.plan = plan
        self._table, self._unmatched, self._partitions = table, unmatched, partitions
        self.settled = table.where(sql("NOT late"))
        """Without the keys in flight."""
        self.value_indexes = range(len(plan.keys), len(plan.pairs))
        self._is_computed = is_computed
        self.listed: Differences = self
        """Those whose cells are in the workspace."""
        self.whole: Differences = self
        """Those of which these are the `listed`."""

    @cached_property
    def counts(self) -> DifferenceCounts:
        return count_differences(self.plan, self._table)[0]

    @cached_property
    def changed_indexes(self) -> list[int]:
        return [index for index in self.value_indexes if self.plan.pairs[index].name in self.counts.column_counts]

    def shown(self, index: int, side: int) -> Node:
        held = self._table.find(shown_column(index, side))
        text = column(held.name if held else exact_column(index))
        if index in self.value_indexes and (typed := self.typed(index, side)):
            # Not in the table's own SQL, where every query would have to plan the texts of all columns.
            return sql(
                "COALESCE($text, $made)", text=text, made=self._table.engine.text(column(typed.name), typed.type)
            )
        return text

    def typed(self, index: int, side: int) -> Column | None:
        return self._table.find(typed_column(index, side))

    def key_cell(self, index: int) -> Node:
        """A key column as the source stores it, or as the target does where the source has no such row."""
        if self._table.find(shown_column(index, SOURCE)) is None:
            return column(exact_column(index))
        template = "CASE WHEN kind IN ('missing', 'drifted') THEN $source ELSE $target END"
        return sql(template, source=self.shown(index, SOURCE), target=self.shown(index, TARGET))

    def key_order(self) -> list[Node]:
        order: list[Node] = []
        for index, pair in enumerate(self.plan.keys):
            cell, kinds = column(exact_column(index)), {of.kind for of in pair.types(self.plan.relations)}
            if typed := self.typed(index, SOURCE):
                order.append(column(typed.name))
            elif pair.compared_as(self.plan.relations).kind in NUMBERS:
                exactly = [sql("TRY_CAST($cell AS INT128)", cell=cell)] * (kinds == {Kind.INTEGER})
                order += [sql("TRY_CAST($cell AS DOUBLE)", cell=cell), *exactly, cell]
            else:
                order.append(cell)
        return order

    def records(self, limit: int | None = None) -> Iterator[DifferingKey]:
        """The settled keys, in key order. With a limit they are for a report, and come `with_cells`."""
        return self._records(None) if limit is None else iter(self.with_cells(list(self._records(limit))))

    def with_cells(self, records: list[DifferingKey]) -> list[DifferingKey]:
        """Give the first keys of each kind the cells of the row that the other side lacks."""
        indexes = self.value_indexes[:_MOST_COLUMNS]
        wanted = {
            record.row_id: record.difference
            for kind in ("missing", "extra", "duplicated")
            for record in islice((each for each in records if each.difference.kind == kind), _MOST_ROWS)
        }
        if not wanted or not indexes:
            return records
        template = "SUBSTRING(CASE WHEN kind = 'missing' THEN $source ELSE $target END, 1, $length)"
        length = number(_LONGEST_CELL + 1)
        cells = [
            sql(template, source=self.shown(i, SOURCE), target=self.shown(i, TARGET), length=length) for i in indexes
        ]
        is_wanted = sql("rowid IN ($ids)", ids=list(map(number, wanted)))
        query = self._table.select([column("rowid"), *numbered(cells)]).where(is_wanted, copy=False)
        columns = [(self.plan.pairs[i].name, self.plan.pairs[i].types(self.plan.relations)) for i in indexes]
        for row_id, *texts in self.plan.session.workspace.engine.rows(query):
            difference = wanted[row_id]
            side = SOURCE if difference.kind == "missing" else TARGET
            difference.cells, difference.cut_cells = {}, []
            for (name, types), text in zip(columns, texts, strict=True):
                is_cut = len(text or "") > _LONGEST_CELL
                difference.cells[name] = text[:_LONGEST_CELL] if is_cut else report_cell(text, types[side])
                difference.cut_cells += [name] * is_cut
        return records

    def _records(self, limit: int | None) -> Iterator[DifferingKey]:
        outputs = [
            *map(column, ("kind", "source_rows", "target_rows", "doubled", "surplus", "unmatched", "rowid")),
            *exact_cells(self.plan.keys),
            *(aliased(self.key_cell(index), f"key_{index}") for index in range(len(self.plan.keys))),
            *(
                node
                for index in self.changed_indexes
                for node in (column(changed_column(index)), self.shown(index, SOURCE), self.shown(index, TARGET))
            ),
        ]
        wanted = sql("NOT late")
        if self._is_computed and limit and limit <= _MOST_ROW_IDS:  # so that only these rows' cells become texts
            row_ids = [row_id for (row_id,) in self._table.engine.rows(self._first([column("rowid")], wanted, limit))]
            wanted = self._table.engine.among(column("rowid"), row_ids) if row_ids else wanted
        query = self._first(outputs, wanted, limit)
        types = [pair.types(self.plan.relations) for pair in self.plan.pairs]
        for batch in self.plan.session.workspace.new_engine("the differences").batches(query):
            for row in batch:
                yield self._record(row, types)

    def _first(self, outputs: list[Node], wanted: Node, limit: int | None) -> Node:
        query = self._table.select(outputs).where(all_of([wanted]), copy=False)  # `settled` may have no rowid
        query = query.order_by(*self.key_order(), copy=False)
        return query if limit is None else query.limit(number(limit), copy=False)

    def extents(self) -> Iterator[tuple[DifferingKey, str]]:
        """`records`, each with all that is wrong with it: its drifted cells, or else the rows that one side lacks."""
        assert self._unmatched is not None, "the run was not itemised"
        query = sql(
            _UNMATCHED,
            keys=exact_cells(self.plan.keys, "u"),
            unmatched=self._unmatched.aliased("u"),
            differences=self.settled.aliased("d"),
            same_key=self._same_key(),
        )
        rows = chain.from_iterable(self.plan.session.workspace.new_engine("the unmatched rows").batches(query))
        of_rows = {key: extent_of(row[-2:] for row in group) for key, group in groupby(rows, lambda row: row[:-2])}
        for record in self.records():
            cells = ((_cell_hash(name, pair), 1) for name, pair in record.difference.columns.items())
            yield record, of_rows.pop(record.exact_key, "") or extent_of(cells)

    def partitions(self) -> list[str | None]:
        """Where a settled key has a row that the other side lacks, or holds in another partition."""
        assert self._partitions is not None, "the spec has no partition_by"
        query = sql(
            "SELECT DISTINCT u.label FROM $partitions SEMI JOIN $differences ON $same_key",
            partitions=self._partitions.aliased("u"),
            differences=self.settled.aliased("d"),
            same_key=self._same_key(),
        )
        return [label for (label,) in self._table.engine.rows(query)]

    def _same_key(self) -> Node:
        ours, theirs = (exact_cells(self.plan.keys, table) for table in "ud")
        return all_of(sql("$u IS NOT DISTINCT FROM $d", u=u, d=d) for u, d in zip(ours, theirs, strict=True))

    def rows_held(self) -> list[int]:
        """How many rows each side has of the differing keys, in flight or not."""
        return [int(rows or 0) for rows in self._table.aggregate(sql("SUM(source_rows)"), sql("SUM(target_rows)"))]

    def keys_in_flight(self) -> list[ExactKey]:
        return self._table.engine.rows(self._table.where(column("late")).select(exact_cells(self.plan.keys)))

    def _record(self, row: Sequence[Any], types: list[tuple[ColumnType, ColumnType]]) -> DifferingKey:
        pairs, width = self.plan.pairs, self.value_indexes.start
        kind, source_rows, target_rows, doubled, surplus, unmatched, row_id, *cells = row
        key_side = SOURCE if kind in ("missing", "drifted") else TARGET
        key: Row = {pairs[i].name: report_cell(cells[width + i], types[i][key_side]) for i in range(width)}
        columns = {}
        for position, index in enumerate(self.changed_indexes):
            differs, source, target = cells[2 * width + 3 * position :][:3]
            if differs:
                columns[pairs[index].name] = CellPair(
                    source=report_cell(source, types[index][SOURCE]), target=report_cell(target, types[index][TARGET])
                )
        difference = Difference(key=key, kind=kind, columns=columns, source_rows=source_rows, target_rows=target_rows)
        return DifferingKey(difference, tuple(cells[:width]), doubled, surplus, unmatched, row_id)


def count_differences(
    plan: ComparisonPlan, table: Relation, extras: Sequence[Node] = ()
) -> tuple[DifferenceCounts, list[Sequence[Any]]]:
    """In one query, on any engine. It also gives each group of keys' `extras`, which are aggregates."""
    changes = [column(changed_column(index)) for index in range(len(plan.keys), len(plan.pairs))]
    counts = [sql("COUNT(CASE WHEN $changed THEN 1 END)", changed=changed) for changed in changes]
    query = sql(
        """SELECT kind, late, COUNT(*) AS key_count, SUM(unmatched) AS row_count,
                  SUM(source_rows - target_rows) AS row_gap, $more FROM $table GROUP BY kind, late""",
        more=numbered([*counts, *extras]),
        table=table.aliased(),
    )
    groups = table.engine.rows(query)
    totals, rows = dict.fromkeys(KINDS, 0), dict.fromkeys(KINDS, 0)
    in_flight = rows_in_flight = row_gap = 0
    changed: Counter[str] = Counter()
    for kind, late, key_count, row_count, gap, *more in groups:
        row_gap += int(gap)
        if late:
            in_flight, rows_in_flight = in_flight + key_count, rows_in_flight + int(row_count)
        else:
            totals[kind], rows[kind] = key_count, int(row_count)
            changed.update({pair.name: count for pair, count in zip(plan.values, more, strict=False)})
    found = DifferenceCounts(totals, rows, in_flight, rows_in_flight, dict((+changed).most_common()), row_gap)
    return found, [group[5 + len(counts) :] for group in groups]


def _cell_hash(name: str, pair: CellPair) -> int:
    return int(hashlib.sha256(json.dumps([name.casefold(), pair.source, pair.target]).encode()).hexdigest()[:15], 16)
