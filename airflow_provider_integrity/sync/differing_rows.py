"""Both sides' rows for each differing key: the source's in the compared columns, and the target's whole."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..probe.equality import equality_text
from ..probe.relation import Relation, unused_name
from ..probe.sql import Node, numbered
from ..probe.types import Column, ColumnType, Kind
from ..probe.workspace.transfer import load_texts, pull
from ..probe.writing.edits import Texts
from ..reconciliation.columns.pairing import SOURCE, TARGET, Relations
from ..reconciliation.compare import Comparison
from ..reconciliation.diff.differences import ExactKey, exact_cells
from ..reconciliation.diff.remote_hashdiff import changed_during_run
from ..reconciliation.differing_keys import only_keys
from ..reconciliation.plan import ComparisonPlan
from .target import SyncTarget


class Cells(NamedTuple):
    """A row in the compared columns."""

    stored: Texts
    exact: Texts
    """The texts that decide equality, under the spec's rules."""


class TargetRow(NamedTuple):
    """A set of rows that are stored alike."""

    image: Texts
    copies: int
    cells: Cells


@dataclass(slots=True)
class KeyRows:
    source: list[Cells] = field(default_factory=list)
    target: list[TargetRow] = field(default_factory=list)


@dataclass(frozen=True)
class DifferingRows:
    by_key: dict[ExactKey, KeyRows]
    """In key order."""
    source: Relation
    """The source's rows of those keys, in the workspace."""


def read_differing_rows(
    comparison: Comparison, target: SyncTarget, only: Collection[ExactKey] | None = None
) -> DifferingRows:
    """Of the keys that are not in flight."""
    plan, differences, width = comparison.plan, comparison.differences, len(comparison.plan.keys)
    if differences is None:
        return DifferingRows({}, load_side(plan, SOURCE, []))
    settled = differences.settled
    query = settled.select([*exact_cells(plan.keys), *map(settled.cell, ("source_rows", "target_rows"))])
    listed = settled.engine.rows(query.order_by(*differences.key_order(), copy=False))
    counts = {row[:width]: row[width:] for row in listed if only is None or row[:width] in only}
    source, suspects = (
        pull(plan.needed(rows, side)) for side, rows in enumerate(only_keys(plan, comparison.suspects, list(counts)))
    )
    places = [target.compared.index(one) for one in target.whole.read_by]
    stored_keys = set(suspects.engine.rows(suspects.select(numbered(_stored(plan, suspects, TARGET, places)))))
    images = target.whole.read(plan.relations[TARGET], stored_keys)
    compared = target.whole.getter(target.compared)
    distinct = list(set(map(compared, images)))
    local = source, load_side(plan, TARGET, distinct)
    by_key = {key: KeyRows() for key in counts}
    for cells in sorted(cells_of(plan, local, SOURCE), key=repr):
        by_key[cells.exact[:width]].source.append(cells)
    exact = {given: cells.exact for given, cells in zip(distinct, cells_of(plan, local, TARGET), strict=True)}
    for image, copies in sorted(images.items(), key=repr):
        cells = Cells(compared(image), exact[compared(image)])
        if rows := by_key.get(cells.exact[:width]):
            rows.target.append(TargetRow(image, copies, cells))
    for key, rows in by_key.items():
        for side, found in enumerate((len(rows.source), sum(row.copies for row in rows.target))):
            if found != counts[key][side]:
                raise changed_during_run(side)
    return DifferingRows(by_key, source)


def load_side(plan: ComparisonPlan, side: int, rows: Sequence[Texts]) -> Relation:
    """Rows of that side in the compared columns, from their canonical texts. A last column keeps their order."""
    columns = [replace(plan.relations[side].column(pair.names[side]), alias=None) for pair in plan.pairs]
    columns.append(Column(unused_name("place", columns), ColumnType(Kind.INTEGER, precision=19)))
    lines = [(*row, str(place)) for place, row in enumerate(rows)]
    return load_texts(plan.session, columns, [lines], plan.relations[side].label)


def cells_of(plan: ComparisonPlan, local: Relations, side: int) -> list[Cells]:
    operands = [pair.operands(local)[side] for pair in plan.pairs]
    exact = [equality_text(own.engine, own.value, own.type_pair) for own in operands]
    rows, width = local[side], len(operands)
    query = rows.select(numbered([*_stored(plan, rows, side, range(width)), *exact]))
    in_order = query.order_by(rows.cell(rows.columns[-1].name), copy=False)
    return [Cells(row[:width], row[width:]) for row in rows.engine.rows(in_order)]


def _stored(plan: ComparisonPlan, rows: Relation, side: int, places: Collection[int]) -> list[Node]:
    names = (plan.pairs[place].names[side] for place in places)
    return [rows.engine.text(rows.cell(name), rows.column(name).type) for name in names]
