"""Cells that a repair deletes or overwrites: read them as they are stored, and prove that they can be put back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..model.errors import RefusedError
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.sql import Node, column, numbered, sql
from ..probe.types import Column, Kind
from ..probe.writing.edits import SPELLED_KINDS, Edit, Table, Texts, read_by_the_engine
from .forecast import Fate, PlannedEdit
from .rows import TargetTable, read_rows
from .transaction import Transaction

Spellings = dict[Texts, dict[str, str]]
"""By a row's cells, then by column."""


def insertion(table: Table) -> Edit:
    """The edit that puts whole rows back."""
    return Edit("insert", table, tuple(map(read_by_the_engine, table.stored)))


class LostCells:
    """What one edit loses. The cells are written to a work table as an undo would write them, and compared there."""

    def __init__(self, target: TargetTable, relation: Relation, planned: PlannedEdit, label: str) -> None:
        self._target, self._relation, self._step = target, relation, planned.step
        self._deletes = planned.edit.action == "delete"
        lost = {described.name for described in planned.edit.sets or target.table.stored}
        columns = tuple(described for described in target.table.stored if described.name in lost)
        self._table = replace(target.table, columns=columns)
        self.edit, self.label = insertion(self._table), f"{label}_lost"

    def save(self, transaction: Transaction, members: Collection[Texts], fates: Sequence[Fate], to: Spellings) -> None:
        target, relation = self._target, self._relation
        spelled = [described for described in self._table.columns if described.type.kind in SPELLED_KINDS]
        texts = [_as_stored(relation.engine, described) for described in spelled]
        extras = (self._hash(relation), *texts)
        # An undo writes an overwritten column back in every row that it restores.
        losing = {fate.before[:-1] for fate in fates if not (self._deletes and fate.rows_after)}
        width = len(target.table.columns)
        hashes: dict[Texts, set[str | None]] = defaultdict(set)
        for batch in read_rows(relation, target.table.columns, target.picks, members, *extras):
            for row in (row for row in batch if row[:width] in losing):
                hashes[row[:width]].add(row[width])
                to.setdefault(row[:width], {}).update(
                    (described.name, str(text))
                    for described, text in zip(spelled, row[width + 1 :], strict=True)
                    if row[target.places[described.name]] is not None
                )
        names = [described.name for described in self._table.columns]
        lines = [tuple(to[image].get(name, image[target.places[name]]) for name in names) for image in hashes]
        work = replace(relation, source=transaction.stage(replace(self.edit, lines=lines), self.label))
        restored = {str(hashed) for (hashed,) in relation.engine.rows(work.select(numbered([self._hash(work)])))}
        if restored != set().union(*hashes.values()):
            raise RefusedError(
                f"{self._step.name} would lose a cell of {relation.label} that an undo could not put back exactly."
                " Nothing was changed. Take that choice out of the decisions."
            )

    def _hash(self, relation: Relation) -> Node:
        return TargetTable(self._table, picks=(), locator=(), changeable=()).fingerprint(relation)


def _as_stored(engine: Engine, described: Column) -> Node:
    value: Node = column(described.name, "t")
    if described.type.kind is Kind.FLOAT:  # some engines print only six digits of a narrow one
        value = engine.widen_float(value)
    return sql("CAST($value AS TEXT)", value=value)
