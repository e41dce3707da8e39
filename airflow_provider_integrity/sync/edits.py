"""The keys' mends as a few edits, each of which names its rows and no others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..changes.plan import PlannedEdit, Step, TableChange
from ..changes.target_table import Images, TargetTable
from ..probe.types import Column
from ..probe.writing.edits import NON_CANONICAL_KINDS, Edit, Texts
from ..probe.writing.writer import LITERAL_KINDS
from . import reasons
from .differing_rows import TargetRow
from .mending import Mend, Write, as_written
from .target import NAMEABLE, SyncTarget

DELETE_EXTRA = Step(
    "delete_extra",
    "Delete the rows of the keys that the source lacks.",
    loses_cells=True,
    opt_out="Plan without delete_extra.",
)
REMOVE_COPIES = Step("remove_copies", "Delete the rows that a key has in the target and not in the source.")
UPDATE = Step("update", "Give the cells that drifted the source's values.")
INSERT = Step("insert", "Add the rows that the target lacks. Columns that are not compared get their defaults.")
_MOST_SET = 150  # each takes up to three columns of the work table


class _Version(NamedTuple):
    """A row as it is, or as a write leaves it."""

    row: object
    """What tells two rows apart. Both versions of an updated one have the same."""
    image: Texts
    is_written: bool


class Neighbours:
    """All rows that share the key cells of those that change, inside the filters or not."""

    def __init__(self, target: SyncTarget, mends: Sequence[Mend]) -> None:
        self._target, self._key_of = target, target.whole.getter(target.whole.read_by)
        self.rows = defaultdict[Texts, Images](Images)
        for image, copies in target.whole.read(target.rows, self.keys(mends)).items():
            self.rows[self._key_of(image)][image] = copies

    def keys(self, mends: Iterable[Mend]) -> set[Texts]:
        """By which their rows are read, before and after."""
        keys = set[Texts]()
        for mend in mends:
            keys.update(self._key_of(row.image) for row in mend.rows.target)
            keys.update(self._key_of(as_written(self._target, write)) for write in mend.inserts)
        return keys

    def leave_filtered_keys(self, mends: Sequence[Mend]) -> None:
        """A key whose row has drifted out of the filter looks like a missing one."""
        whole_key = self._target.whole.getter(self._target.compared[: len(self._target.plan.keys)])
        for mend in (mend for mend in mends if not mend.rows.target):
            for new in (as_written(self._target, write) for write in mend.writes):
                if any(whole_key(image) == whole_key(new) for image in self.rows[self._key_of(new)]):
                    mend.leave(reasons.OUTSIDE_FILTER)

    def locator(self, mends: Sequence[Mend]) -> tuple[Column, ...]:
        """The columns that tell apart rows with the same key. The keys for which there are none are left."""
        target, whole = self._target, self._target.whole
        versions = {key: [_Version(image, image, False) for image in rows] for key, rows in self.rows.items()}
        owners = defaultdict[Texts, list[Mend]](list)
        for mend in mends:
            for write in mend.writes:
                image = as_written(target, write)
                row = write.row.image if write.row else image
                versions.setdefault(self._key_of(image), []).append(_Version(row, image, True))
            for key in self.keys([mend]):
                owners[key].append(mend)
        shared = {key: versions[key] for key in owners if len({one.row for one in versions[key]}) > 1}
        more = [one for one in target.table.stored if one.type.kind in NAMEABLE and one not in whole.read_by]
        locator = (*whole.read_by, *(one for one in more if any(self._varies(one, own) for own in shared.values())))
        locate, compared = whole.getter(locator), whole.getter(target.written)
        for key, own in shared.items():
            alike = defaultdict[Texts, list[_Version]](list)
            for version in own:
                alike[locate(version.image)].append(version)
            # Rows that a plan makes alike need not be told apart, even by its undo.
            if any(
                len({one.row for one in same}) > 1
                and (sum(not one.is_written for one in same) > 1 or len({compared(one.image) for one in same}) > 1)
                for same in alike.values()
            ):
                for mend in owners[key]:
                    mend.leave(reasons.CANNOT_TELL_APART)
        return locator

    def _varies(self, described: Column, versions: list[_Version]) -> bool:
        place = self._target.whole.positions[described.name]
        known = (one for one in versions if described in self._target.compared or not one.is_written)
        return len({one.image[place] for one in known}) > 1


def table_change(
    target: SyncTarget, mends: Sequence[Mend], neighbours: Neighbours, locator: tuple[Column, ...]
) -> TableChange:
    whole, table, locate = target.whole, target.table, target.whole.getter(locator)
    updates = [write for mend in mends for write in mend.writes if write.row]
    changeable = tuple(target.compared[place] for place in sorted({p for write in updates for p in write.cells}))

    def deleting(rows: Iterable[TargetRow]) -> Edit:
        return Edit("delete", table, locator, (), [locate(row.image) for row in rows])

    trims = [(*locate(row.image), str(kept)) for mend in mends for row, kept in mend.kept.items() if kept]
    surplus = deleting(row for mend in mends if not mend.is_extra for row in mend.deleted)
    edits = [
        PlannedEdit(DELETE_EXTRA, deleting(row for mend in mends if mend.is_extra for row in mend.deleted)),
        PlannedEdit(replace(REMOVE_COPIES, loses_cells=True), surplus),
        PlannedEdit(REMOVE_COPIES, Edit("trim", table, locator, (), trims)),
        *(_update(target, updates, locator, sets) for sets in _column_groups(changeable, locator)),
        PlannedEdit(
            INSERT, Edit("add", table, whole.read_by, target.written, list(_new_rows(target, mends, neighbours)))
        ),
    ]
    keys = {key: key for key in neighbours.keys(mends)}
    changed = TargetTable(table, whole.read_by, locator, changeable)
    if changeable:  # which the fingerprints must leave out
        rows = changed.read(target.rows, keys)
    else:
        rows = Images({image: copies for key in keys for image, copies in neighbours.rows[key].items()})
    planned = [one for one in edits if one.edit.lines]
    return TableChange(target.label, target.label, target.rows, changed, planned, keys, rows)


def _column_groups(changeable: Sequence[Column], locator: Sequence[Column]) -> list[tuple[Column, ...]]:
    """One, unless its work table would be too wide. The columns that name rows then change last."""
    free = [one for one in changeable if one not in locator]
    first = [tuple(free[at - _MOST_SET : at]) for at in range(_MOST_SET, len(free), _MOST_SET)]
    done = {one for group in first for one in group}
    return [*first, tuple(one for one in changeable if one not in done)]


def _update(
    target: SyncTarget, writes: Sequence[Write], locator: Sequence[Column], sets: tuple[Column, ...]
) -> PlannedEdit:
    """One statement, so that no constraint sees a row half changed. The old values keep a script from a newer row."""
    where = (*locator, *(one for one in sets if one.type.kind in LITERAL_KINDS and one not in locator))
    places = {one: target.compared.index(one) for one in sets}
    own = set(places.values())
    writes = [write for write in writes if not own.isdisjoint(write.cells)]
    optional = tuple(one for one, place in places.items() if any(place not in write.cells for write in writes))
    old, new, flagged = target.whole.getter(where), target.whole.getter(sets), [places[one] for one in optional]
    lines = [
        (*old(write.row.image), *new(as_written(target, write)), *(f"{place in write.cells:d}" for place in flagged))
        for write in writes
        if write.row
    ]
    step = replace(UPDATE, loses_cells=any(one.type.kind in NON_CANONICAL_KINDS for one in sets))
    return PlannedEdit(step, Edit("update", target.table, where, sets, lines, optional=optional))


def _new_rows(target: SyncTarget, mends: Sequence[Mend], neighbours: Neighbours) -> Iterator[Texts]:
    key_of, cells_of = target.whole.getter(target.whole.read_by), target.whole.getter(target.written)
    gone = Images()
    for row, kept in (lost for mend in mends for lost in mend.kept.items()):
        gone[key_of(row.image)] += row.copies - kept
    images = (as_written(target, write) for mend in mends for write in mend.inserts)
    for number, image in enumerate(images, 1):
        key = key_of(image)
        yield (*key, *cells_of(image), str(neighbours.rows[key].total() - gone[key]), str(number))
