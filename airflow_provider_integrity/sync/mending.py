"""What one key's rows in the target need, to become the source's."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from ..model.listing import listed
from ..probe.types import NUMBERS
from ..probe.writing.edits import Texts
from ..reconciliation.diff.tolerance import converts_float, is_within
from . import reasons
from .differing_rows import Cells, KeyRows, TargetRow
from .options import SyncOptions
from .reasons import Reason
from .target import SyncTarget

Kept = dict[TargetRow, int]
"""How many of each set of rows stay."""


class Write(NamedTuple):
    """Cells of a row of the source that go to the target."""

    source: Cells
    row: TargetRow | None
    """The rows that it updates, or None for a new one."""
    cells: dict[int, str | None]
    """By the column's place among the compared ones. `store_values` puts them in the target's terms."""


@dataclass(slots=True)
class Mend:
    rows: KeyRows
    kept: Kept = field(default_factory=dict)
    """Only the sets that lose rows."""
    writes: list[Write] = field(default_factory=list)
    left: Reason | None = None
    """If set, nothing is done to the key."""

    @property
    def is_extra(self) -> bool:
        return not self.rows.source

    @property
    def deleted(self) -> list[TargetRow]:
        """The sets of which no row stays."""
        return [row for row, kept in self.kept.items() if not kept]

    @property
    def changed(self) -> list[TargetRow]:
        """The sets that an undo would write again."""
        return [*self.kept, *(write.row for write in self.writes if write.row)]

    def losing(self, places: Set[int]) -> list[TargetRow]:
        """Those that lose rows, or a cell in one of these compared columns."""
        return [*self.kept, *(write.row for write in self.writes if write.row and not places.isdisjoint(write.cells))]

    @property
    def inserts(self) -> list[Write]:
        return [write for write in self.writes if write.row is None]

    def copies_written(self, write: Write) -> int:
        return self.kept.get(write.row, write.row.copies) if write.row else 1

    def leave(self, reason: Reason) -> None:
        self.left = self.left or reason


class _Undecided(Exception):
    """Its argument is the reason."""


class Mender:
    def __init__(self, target: SyncTarget, options: SyncOptions) -> None:
        plan, self._target, self._options = target.plan, target, options
        self._uncompared = target.whole.getter(target.uncompared)
        self._written = [place for place, one in enumerate(target.compared) if one in target.written]
        self._values = range(len(plan.keys), len(plan.pairs))
        self._tolerant = {
            place: [converts_float(operand.type_pair) for operand in pair.operands(plan.relations)]
            for place, pair in enumerate(plan.pairs)
            if pair.rule.tolerates
        }
        ordering = options.keep_first or options.keep_last
        self._ordering = None if ordering is None else target.rows.column(ordering, "column that orders copies")

    def mend(self, rows: KeyRows) -> Mend:
        if not rows.source:
            return Mend(rows, dict.fromkeys(rows.target, 0), left=None if self._options.delete_extra else reasons.EXTRA)
        try:
            kept, writes = self._to_many(rows) if rows.source[1:] or not rows.target else self._to_one(rows)
        except _Undecided as undecided:
            return Mend(rows, left=undecided.args[0])
        mend = Mend(rows, {row: count for row, count in kept.items() if count < row.copies}, writes)
        if not mend.kept and not writes:  # they differ in a way that their canonical texts do not show
            mend.leave(reasons.CANNOT_TELL_APART)
        return mend

    def _to_one(self, rows: KeyRows) -> tuple[Kept, list[Write]]:
        (source,) = rows.source
        drifted = {row: self._drifted(source, row.cells, tolerant=True) for row in rows.target}
        candidates = [row for row in rows.target if not drifted[row]] or rows.target
        nearest = sorted(candidates, key=lambda row: (len(drifted[row]), row.cells.stored != source.stored))
        kept = dict.fromkeys(rows.target, 0) | self._choose(nearest, 1)
        staying = next(row for row in nearest if kept[row])
        return kept, [Write(source, staying, dict.fromkeys(drifted[staying]))] * bool(drifted[staying])

    def _to_many(self, rows: KeyRows) -> tuple[Kept, list[Write]]:
        """A key that repeats in the source has to match exactly, whatever the tolerances."""
        wanted, held = defaultdict[Texts, list[Cells]](list), defaultdict[Texts, list[TargetRow]](list)
        for cells in rows.source:
            wanted[cells.exact].append(cells)
        for row in rows.target:
            held[row.cells.exact].append(row)
        kept: Kept = {}
        for exact, alike in held.items():
            kept |= self._choose(alike, len(wanted[exact]))
            del wanted[exact][: sum(kept[row] for row in alike)]
        missing = [cells for alike in wanted.values() for cells in alike]
        surplus = [row for row in rows.target if kept[row] < row.copies]
        writes = []
        if missing and surplus:
            if not surplus[1:] and not kept[row := surplus[0]] and missing[0].exact == missing[-1].exact:
                kept[row] = min(row.copies, len(missing))
                writes = [Write(missing[0], row, dict.fromkeys(self._drifted(missing[0], row.cells, tolerant=False)))]
                del missing[: kept[row]]
            elif self._target.uncompared:
                raise _Undecided(reasons.which_owner(listed([repr(c.name) for c in self._target.uncompared], 3)))
        return kept, [*writes, *(Write(cells, None, dict.fromkeys(self._written)) for cells in missing)]

    def _choose(self, rows: Sequence[TargetRow], count: int) -> Kept:
        """Which `count` of these stay. The first do, where that loses nothing that the others hold."""
        others = [self._uncompared(row.image) for row in rows]
        if 0 < count < sum(row.copies for row in rows) and len(set(others)) > 1:
            rows = self._in_order(rows, count)
        kept = {}
        for row in rows:
            kept[row] = min(row.copies, count)
            count -= kept[row]
        return kept

    def _in_order(self, rows: Sequence[TargetRow], count: int) -> list[TargetRow]:
        """By the user's column, if that decides."""
        tied = list(rows)
        if ordering := self._ordering:
            cell_of = self._target.whole.getter([ordering])

            def rank(row: TargetRow) -> tuple[bool, Decimal | str]:
                (text,), is_number = cell_of(row.image), ordering.type.kind in NUMBERS
                if text in (None, "NaN"):  # it comes last, from either end
                    return self._options.keep_last is None, ""
                return self._options.keep_last is not None, Decimal(str(text)) if is_number else str(text)

            ranked = sorted(rows, key=rank, reverse=self._options.keep_last is not None)
            each = [row for row in ranked for _ in range(row.copies)]
            tied = [row for row in ranked if rank(row) == rank(each[count - 1]) == rank(each[count])]
            if len({self._uncompared(row.image) for row in tied}) < 2:
                return ranked
        cells = zip(self._target.uncompared, *(self._uncompared(row.image) for row in tied), strict=True)
        differing = [repr(described.name) for described, *texts in cells if len(set(texts)) > 1]
        raise _Undecided(reasons.which_copy(listed(differing, 3)))

    def _drifted(self, source: Cells, target: Cells, *, tolerant: bool) -> list[int]:
        differing = (place for place in self._values if source.exact[place] != target.exact[place])
        return [place for place in differing if not (tolerant and self._is_tolerated(place, source, target))]

    def _is_tolerated(self, place: int, *sides: Cells) -> bool:
        if place not in self._tolerant:
            return False
        rule, by_stored = self._target.plan.pairs[place].rule, self._tolerant[place]
        one, other = ((cells.stored if by_stored[side] else cells.exact)[place] for side, cells in enumerate(sides))
        return bool(one and other and is_within(one, other, Fraction(rule.absolute), Fraction(rule.relative)))


def as_written(target: SyncTarget, write: Write) -> Texts:
    """The row's image afterwards, but for its fingerprint. The cells that the engine gives a new row are NULL here."""
    before = write.row.image if write.row else (None,) * (len(target.table.columns) + 1)
    return target.whole.with_cells(before, (target.compared[place] for place in write.cells), write.cells.values())
