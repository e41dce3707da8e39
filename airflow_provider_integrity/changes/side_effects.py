"""Notice a trigger or rule that changes rows which the repair leaves alone. No undo could restore those."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from ..model.errors import RefusedError
from ..probe.relation import Relation
from ..probe.sql import Node, numbered, sql
from ..probe.writing.edits import Table, Texts
from ..scd2.sql.runner import whole
from .rows import TargetTable, read_rows

Checksum = tuple[int, int]
"""A count of rows, and the sum of their hashes."""


class OtherRows:
    """Each table's checksum, which may move only by as much as that of the rows that are changed on purpose."""

    def __init__(self, tables: Iterable[tuple[Relation, Table]]) -> None:
        # A view may rightly follow the dimension.
        self._tables = {table.home: (relation, table) for relation, table in tables if not table.obstacle}
        self._expected = {home: _of_all(*stored) for home, stored in self._tables.items()}

    @contextmanager
    def leaving_out(self, target: TargetTable, changing: Collection[Texts]) -> Iterator[None]:
        """Around a change to these rows, whose every cell the caller confirms."""
        home = target.table.home
        if home not in self._tables:
            yield
            return
        before = _of_some(*self._tables[home], target, changing)
        yield
        after = _of_some(*self._tables[home], target, changing)
        rows, hashes = self._expected[home]
        self._expected[home] = rows + after[0] - before[0], hashes + after[1] - before[1]

    def confirm(self) -> None:
        for home, (relation, table) in self._tables.items():
            if _of_all(relation, table) != self._expected[home]:
                raise RefusedError(
                    f"A trigger or rule changed other rows of {relation.label}, which no undo could restore, so the"
                    " transaction was rolled back. Nothing was changed. Disable it for this run, and try again."
                )


def _row_hash(relation: Relation, table: Table) -> Node:
    return TargetTable(table, picks=(), locator=(), changeable=()).fingerprint(relation)


def _of_all(relation: Relation, table: Table) -> Checksum:
    totals = [sql("COUNT(*)"), relation.engine.hash_sum(_row_hash(relation, table))]
    ((rows, hashes),) = relation.engine.rows(relation.select(numbered(totals)))
    return whole(rows), whole(hashes)


def _of_some(relation: Relation, table: Table, target: TargetTable, wanted: Collection[Texts]) -> Checksum:
    batches = read_rows(relation, target.picks, target.picks, wanted, _row_hash(relation, table))
    hashes = [whole(row[-1]) for batch in batches for row in batch]
    return len(hashes), sum(hashes)
