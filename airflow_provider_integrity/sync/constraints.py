"""Leave the keys that the target's constraints would refuse, or whose change would reach other rows."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from ..changes.foreign_keys import referred_to
from ..changes.target_table import open_by_name, read_rows, row_security
from ..model.errors import EngineError, RefusedError
from ..probe.capacity import family
from ..probe.catalog import declared_capacity, declared_table, if_readable
from ..probe.relation import Relation
from ..probe.sql import sql, string, verbatim
from ..probe.types import Column, Kind
from ..probe.writing.edits import ForeignKey, Texts
from ..probe.writing.writer import Writer
from . import reasons
from .mending import Mend, Write, as_written
from .target import SyncTarget
from .unwritten_rows import failing, new_cells

Fold = Callable[[str], str]
_FOLDS: dict[str, Fold] = {
    "A": str.casefold,
    "á": lambda text: "".join(char for char in unicodedata.normalize("NFD", text) if not unicodedata.combining(char)),
    "a ": lambda text: text.rstrip(" "),
}
"""What a collation ignores, by the text that it then takes for `a`."""


def check_columns(target: SyncTarget, mends: Sequence[Mend]) -> None:
    table, width = target.table, len(target.plan.keys)
    unfilled = [one.name for one in target.uncompared if one.name in table.required - table.defaulted]
    made = [one.name for one in target.compared[:width] if one.name in table.generated]
    for mend in mends:
        if table.delete_hazard and (mend.kept or mend.inserts):
            mend.leave(reasons.side_effects(table.delete_hazard))
        for write in mend.writes:
            if write.row is None and (unfilled or made):
                mend.leave(reasons.generated(made[0]) if made else reasons.no_default(unfilled[0]))
            if write.row and any(target.compared[place] in target.written for place in write.cells):
                for place in [place for place in write.cells if target.compared[place] not in target.written]:
                    del write.cells[place]  # it may follow the others, which the apply confirms
            for place in write.cells:
                name = target.compared[place].name
                if write.row and name in table.generated | table.insert_only:
                    mend.leave(reasons.generated(name))
                elif write.row and name in table.referenced:
                    mend.leave(reasons.referenced_column(name))


def check_nulls(target: SyncTarget, mends: Sequence[Mend]) -> None:
    required = [place for place, one in enumerate(target.compared) if one.name in target.table.required]
    for mend in mends:
        for place in (place for write in mend.writes for place in required if write.cells.get(place, "") is None):
            mend.leave(reasons.not_null(target.compared[place].name))


def check_conditions(target: SyncTarget, writer: Writer, mends: Sequence[Mend]) -> None:
    """An old row may break one too, if it was there first or was loaded unchecked. No undo could put it back."""
    for name, condition in writer.checks(target.rows.engine, target.table):
        columns = [one for one in target.table.columns if _is_named(one, condition)]
        if not columns or any(one.name in target.table.generated for one in columns):
            continue
        holds = sql("COALESCE($condition, TRUE)", condition=verbatim(f"({condition})"))
        old, cells_of = defaultdict[Texts, list[Mend]](list), target.whole.getter(columns)
        for mend in mends:
            for row in mend.changed:
                old[cells_of(row.image)].append(mend)
        new = new_cells(target, columns, mends)
        for owners, reason in ((old, reasons.cannot_return(f"break {name}")), (new, reasons.breaks_check(name))):
            for mend in (mend for cells in failing(target, columns, holds, owners) or () for mend in owners[cells]):
                mend.leave(reason)


def _is_named(described: Column, condition: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(described.name)}(?!\w)", condition, re.IGNORECASE))


def check_old_labels(target: SyncTarget, mends: Sequence[Mend]) -> None:
    """A lenient session of MySQL stores '' for a label that an ENUM lacks, and no strict one can write that back."""
    for place, one in enumerate(target.table.columns):
        held = declared_capacity(target.opened, one.name)
        if held and held.labels and "" not in held.labels and family(held.name) == "enum":
            for mend in (mend for mend in mends if any(row.image[place] == "" for row in mend.changed)):
                mend.leave(reasons.cannot_return(f"hold a value that is no label of {one.name!r}"))


def check_foreign_keys(target: SyncTarget, writer: Writer, mends: Sequence[Mend]) -> None:
    table = target.table
    doomed = {row.image[:-1]: mend for mend in mends for row in mend.deleted}
    if (parents := _parents(target, doomed)) is None:
        for mend in doomed.values():
            mend.leave(reasons.UNSEEN_CHILDREN)
    for row, child in (parents or {}).items():
        doomed[row].leave(reasons.has_children(child))
    for key in writer.foreign_keys(target.rows.engine, table):
        if key.child == table.full_name:
            _check_parents(target, writer, key, [mend for mend in mends if not mend.left])
    _check_rewrites(target, [mend for mend in mends if not mend.left])


def _parents(target: SyncTarget, rows: Collection[Texts]) -> dict[Texts, str] | None:
    """None if this role cannot tell."""
    try:
        return referred_to(target.rows, target.table, target.table.columns, target.whole.read_by, rows)
    except (EngineError, RefusedError) as error:
        if error.retryable:
            raise
        return None


def _check_rewrites(target: SyncTarget, mends: Sequence[Mend]) -> None:
    """One statement updates all the rows, so a column that is set in any of them counts for each."""
    updates = [(write.row.image[:-1], mend, write) for mend in mends for write in mend.writes if write.row]
    places = {place for place, one in enumerate(target.compared) if one.name in target.table.rewriting}
    rewrites = [(row, mend, min(own)) for row, mend, write in updates if (own := places & write.cells.keys())]
    parents = (_parents(target, {row for row, _, _ in updates}) or {}) if rewrites else {}
    for row, mend, place in rewrites:
        if row in parents:
            mend.leave(reasons.rewritten(target.compared[place].name, parents[row]))
    if any(not mend.left for _, mend, _ in rewrites):
        for mend in (mend for row, mend, _ in updates if row in parents):
            mend.leave(reasons.NEXT_PLAN)


def _check_parents(target: SyncTarget, writer: Writer, key: ForeignKey, mends: Sequence[Mend]) -> None:
    """A parent that this role cannot see is taken to be there. If it is not, the engine fails the apply."""
    columns = [target.rows.column(name) for name in key.child_columns]
    cells_of, claims = target.whole.getter(columns), _claims(target, columns, mends)
    places = {place for place, one in enumerate(target.compared) if one in columns}
    old = [(cells_of(row.image), mend) for mend in mends for row in mend.losing(places)]
    old = [(cells, mend) for cells, mend in old if None not in cells]
    opened = if_readable(lambda: open_by_name(target.rows.engine, writer, key.parent)) if claims or old else None
    if opened is None or (parent := opened[1]).unreadable or row_security(parent):
        return
    values = _Values(writer, parent, [parent.column(name) for name in key.parent_columns])
    there = values.among([cells for cells, _, _ in claims] + [cells for cells, _ in old])
    for mend in (mend for cells, mend in old if values.folded(cells) not in there):
        mend.leave(reasons.cannot_return(f"refer to rows that {parent.label} lacks"))
    if key.parent == key.child:
        referred = target.whole.getter(values.columns)
        there -= {values.folded(referred(row.image)) for mend in mends if not mend.left for row in mend.deleted}
    for mend in (mend for cells, mend, _ in claims if values.folded(cells) not in there):
        mend.leave(reasons.no_parent(parent.label))


def check_unique_keys(target: SyncTarget, writer: Writer, mends: Sequence[Mend]) -> None:
    """Rows are deleted, then updated, then inserted, so each may take a value that an earlier step gave up."""
    declared = declared_table(target.rows)
    keys = [[target.rows.column(name) for name in key.columns] for key in (declared and declared.keys) or ()]
    checks = [_UniqueKey(target, _Values(writer, target.rows, columns), mends) for columns in keys]
    while any(check.leave_clashes() for check in checks):  # a key that is left gives up nothing
        pass


class _Values:
    """Some columns of a table, and their values as its constraints see them."""

    def __init__(self, writer: Writer, rows: Relation, columns: Sequence[Column]) -> None:
        self._writer, self._rows, self.columns = writer, rows, columns
        self._folds = [self._ignored(one) if one.type.kind is Kind.TEXT else [] for one in columns]

    def folded(self, cells: Texts) -> Texts:
        texts = list(cells)
        for place, folds in enumerate(self._folds):
            for fold in folds:
                texts[place] = (text := texts[place]) and fold(text)
        return tuple(texts)

    def among(self, wanted: Collection[Texts]) -> set[Texts]:
        """Those that are there, folded."""
        writer, rows, columns = self._writer, self._rows, self.columns
        if not any(self._folds):
            return {row for batch in read_rows(rows, columns, columns, set(wanted)) for row in batch}
        listed, size, found = sorted(set(wanted), key=repr), rows.engine.most_listed // 10 // len(columns), set[Texts]()
        for some in (listed[start : start + size] for start in range(0, len(listed), size)):
            near = rows
            for one, texts in zip(columns, zip(*some, strict=True), strict=True):
                literals = verbatim(", ".join(writer.literal(text, one.type) for text in set(texts)))
                near = near.where(rows.engine.native("({cell} IN ({list}))", cell=rows.cell(one.name), list=literals))
            found.update(self.folded(row) for batch in read_rows(near, columns, (), ()) for row in batch)
        return found

    def _ignored(self, described: Column) -> list[Fold]:
        """Asked of the engine: in a union with no rows of the column, a text takes that column's collation."""
        query = "SELECT cell = {other} FROM (SELECT {cell} AS cell FROM {rows} WHERE 1 = 0 UNION ALL SELECT 'a') AS u"
        slots = {"cell": self._rows.cell(described.name), "rows": self._rows.aliased()}

        def is_equal(other: str) -> bool:
            rows = if_readable(lambda: self._writer.ask(self._rows.engine, query, other=string(other), **slots))
            return bool(rows and rows[0][0])

        return [fold for other, fold in _FOLDS.items() if is_equal(other)]


class _UniqueKey:
    def __init__(self, target: SyncTarget, values: _Values, mends: Sequence[Mend]) -> None:
        claims, cells_of = _claims(target, values.columns, mends), target.whole.getter(values.columns)
        self._reason = reasons.taken(", ".join(repr(one.name) for one in values.columns))
        self._taken = values.among([cells for cells, _, _ in claims])
        self._claims = defaultdict[Texts, list[tuple[Mend, Write]]](list)
        for cells, mend, write in claims:
            self._claims[values.folded(cells)] += [(mend, write)] * mend.copies_written(write)
        self._given_up: dict[Texts, tuple[Mend, Write | None]] = {}
        for mend in mends:
            self._given_up |= {values.folded(cells_of(row.image)): (mend, None) for row in mend.deleted}
            for write in mend.writes:
                if write.row and cells_of(write.row.image) != cells_of(as_written(target, write)):
                    self._given_up[values.folded(cells_of(write.row.image))] = mend, write

    def leave_clashes(self) -> bool:
        clashing = []
        for value, every in self._claims.items():
            claims = [(mend, write) for mend, write in every if not mend.left]
            if claims[1:] or (claims and value in self._taken and not self._is_free(value, claims[0][1])):
                clashing += [mend for mend, _ in claims]
        for mend in clashing:
            mend.leave(self._reason)
        return bool(clashing)

    def _is_free(self, value: Texts, claim: Write) -> bool:
        mend, update = self._given_up.get(value, (None, None))
        return mend is not None and not mend.left and (update is None or update is claim or claim.row is None)


def _claims(target: SyncTarget, columns: Sequence[Column], mends: Sequence[Mend]) -> list[tuple[Texts, Mend, Write]]:
    """The values that writes put in these columns. One with a NULL, or with a cell that is not known yet, is none."""
    cells_of, places = target.whole.getter(columns), {p for p, one in enumerate(target.compared) if one in columns}
    writes = ((mend, write) for mend in mends for write in mend.writes if not places.isdisjoint(write.cells))
    claims = ((cells_of(as_written(target, write)), mend, write) for mend, write in writes)
    return [claim for claim in claims if None not in claim[0]]
