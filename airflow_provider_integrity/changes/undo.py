"""Undo a plan from its before-images, exactly."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..model.errors import RefusedError
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.writing.edits import Edit, Table, Texts, as_quoted, insertion
from .foreign_keys import referred_to
from .target_table import Images, OpenTable, TargetTable, open_by_name, read_rows, row_security
from .transaction import Transaction
from .undo_records import BeforeImage, LogEntry, SavedKey, SavedTable, UndoDetails, UndoLog

TableNames = Collection[tuple[str, ...]]


class UndoScope(NamedTuple):
    """What a kind of plan adds to an undo. Both are given the connection that reads."""

    check: Callable[[Engine, str, list[SavedTable]], None]
    """Refuses a digest's tables unless the user means them: a log that was copied still names the originals."""
    watched: Callable[[Engine, TableNames], TableNames] = lambda *_: ()
    """Given the tables that change, the others that no trigger may change."""


class RestoredTable(NamedTuple):
    group: str
    label: str
    rows: int
    keys: int


@dataclass(frozen=True)
class _Part:
    number: int
    recorded: SavedTable
    target: TargetTable
    relation: Relation
    saved: list[SavedKey]

    def key(self, saved: SavedKey) -> Texts:
        return (self.recorded.group, *saved.key)

    def states(self, keys: Sequence[SavedKey]) -> list[str]:
        """Of the rows that each of these keys has now."""
        owners = {cells: index for index, saved in enumerate(keys) for cells in saved.watched}
        rows = [Images() for _ in keys]
        read_by = self.target.getter(self.target.read_by)
        for image, copies in self.target.read(self.relation, owners).items():
            rows[owners[read_by(image)]][image] = copies
        return [self.target.state(own) for own in rows]

    def with_reused_ids(self, keys: Sequence[SavedKey]) -> set[Texts]:
        """Those with a deleted row whose `id_column` another key has been given since."""
        if (name := self.recorded.id_column) is None:
            return set()
        gone = ((image, saved) for saved in keys for image in saved.images if not image.copies_kept)
        owners: dict[Texts, SavedKey] = {(image.row[name],): saved for image, saved in gone}
        owners.pop((None,), None)
        by = [self.relation.column(name)]
        rows = (row for batch in read_rows(self.relation, [*by, *self.target.read_by], by, owners) for row in batch)
        return {self.key(owners[row[:1]]) for row in rows if row[1:] != owners[row[:1]].key}

    def with_new_children(self, keys: Sequence[SavedKey]) -> set[Texts]:
        """Those with an added row that another has come to refer to, which its delete could take along."""
        added = [(image, saved) for saved in keys for image in saved.images if not image.copies]
        owners = {(*map(image.row.get, self.recorded.locator),): saved for image, saved in added}
        parents = referred_to(self.relation, self.target.table, self.target.locator, self.target.read_by, owners)
        return {self.key(owners[cells]) for cells in parents}


class _KeysChanged(Exception):
    """Some keys have changed since the apply."""

    def __init__(self, keys: set[Texts]) -> None:
        self.keys = keys


def undo(
    entries: Sequence[LogEntry], log: UndoLog, reading: Engine, scope: UndoScope, actor: str, skip_changed: bool
) -> tuple[list[RestoredTable], int]:
    """`entries` are an apply and any undos of it that left keys out. Also returns how many this one leaves out."""
    applied, latest = entries[0], entries[-1]
    digest, tables = applied.record.digest, log.saved(applied)
    scope.check(reading, digest, [table for table, _ in tables])
    parts = [_part(number, *saved, log) for number, saved in enumerate(tables, 1)]
    watched = [(part.relation, part.target.table) for part in parts]
    if log.writer.hides_triggers or any(table.has_triggers for _, table in watched):
        changed = {table.full_name for _, table in watched}
        watched += [_opened(name, name[-1], log) for name in sorted({*scope.watched(reading, changed)} - changed)]
    wanted = {part.key(key) for part in parts for key in part.saved}
    if latest is not applied:
        wanted &= set(log.left_out(latest))
    left_out: set[Texts] = set()
    while True:
        try:
            return _attempt(parts, watched, wanted - left_out, left_out, latest, log, actor), len(left_out)
        except _KeysChanged as conflicts:
            # It has been rolled back, since another table's rows of those keys may have been restored already.
            if not skip_changed:
                raise RefusedError(
                    f"{len(conflicts.keys):,} key(s) of the plan {digest} have changed since it was applied."
                    " Nothing was changed. To restore the other keys, leave those out with skip_changed."
                ) from None
            left_out |= conflicts.keys


def _attempt(
    parts: list[_Part],
    watched: list[OpenTable],
    wanted: set[Texts],
    left_out: set[Texts],
    latest: LogEntry,
    log: UndoLog,
    actor: str,
) -> list[RestoredTable]:
    digest = latest.record.digest
    transaction = Transaction(log, digest)
    jobs = []
    for part in reversed(parts):
        keys = [saved for saved in part.saved if part.key(saved) in wanted]
        edits = {f"undo_{part.number}_{phase}": edit for phase, edit in _reversal(part, keys).items() if edit.lines}
        for label, edit in edits.items():
            transaction.prepare(edit, label)
        jobs.append((part, keys, edits))
    has_triggers = any(part.target.table.has_triggers for part in parts)
    restored, conflicts = list[RestoredTable](), set[Texts]()
    tables = [part.target.table for part in parts]
    deletes_parents = any(part.target.table.referenced and f"undo_{part.number}_delete" in own for part, _, own in jobs)
    with transaction.locking(tables, watched, deletes_parents=deletes_parents) as other_rows:
        if log.last(digest) != latest:
            raise RefusedError(f"Another run has just undone {digest}. This one changed nothing.")
        for part, keys, edits in jobs:
            log.engine.session.progress(f"restoring {part.relation.label}")
            states = zip(keys, part.states(keys), strict=True)
            changed = {part.key(saved) for saved, state in states if state != saved.state_after}
            changed |= part.with_reused_ids(keys) | part.with_new_children(keys)
            # Rows that two parts share look changed until the later part has been restored.
            shared = any(other.recorded.full_name == part.recorded.full_name for other in parts[part.number :])
            if (conflicts and shared) or (conflicts := conflicts | changed):
                continue
            changing = {cells for saved in keys for cells in saved.watched}
            with other_rows.leaving_out(part.target, changing):
                for label, edit in edits.items():
                    transaction.perform(part.target.for_server(edit, part.relation, changing), label)
            _confirm_restored(part, keys, has_triggers)
            restored += [_restored(part, keys)] * bool(edits)
        if conflicts:
            raise _KeysChanged(conflicts)
        transaction.fire_deferred_triggers()
        if has_triggers:
            for part, keys in {part.recorded.full_name: (part, keys) for part, keys, _ in jobs}.values():
                _confirm_restored(part, keys, has_triggers)
        other_rows.confirm()
        rows = sum(table.rows for table in restored)
        log.add(digest, "undo", actor, rows, UndoDetails(sorted(left_out, key=repr)))
    return restored


def _confirm_restored(part: _Part, keys: Sequence[SavedKey], has_triggers: bool) -> None:
    if part.states(keys) != [saved.state_before for saved in keys]:
        cause = " One of the tables' triggers may have changed them." * has_triggers
        raise RefusedError(f"The rows of {part.relation.label} did not come back exactly.{cause} Nothing was changed.")


def _opened(full_name: tuple[str, ...], label: str, log: UndoLog) -> OpenTable:
    name, relation = open_by_name(log.engine, log.writer, full_name, label)
    return relation, log.writer.inspect(log.engine, Table(name, relation.columns))


def _part(number: int, recorded: SavedTable, saved: list[SavedKey], log: UndoLog) -> _Part:
    relation, table = _opened(recorded.full_name, label := recorded.label, log)
    if [described.name for described in relation.columns] != recorded.columns:
        raise RefusedError(f"The columns of {label} have changed since the apply, so it cannot be undone exactly.")
    if table.obstacle:
        raise RefusedError(f"{label} {table.obstacle}, so the plan cannot be undone safely.")
    if hidden := row_security(relation):
        raise RefusedError(f"{hidden} Nothing was changed.")
    roles = (recorded.read_by, recorded.locator, recorded.changeable)
    target = TargetTable(table, *(tuple(map(relation.column, role)) for role in roles))
    return _Part(number, recorded, target, relation, saved)


def _reversal(part: _Part, keys: Sequence[SavedKey]) -> dict[str, Edit]:
    """Edits that turn each set of rows that are now identical back into the rows that it was made from.

    Added rows go first. Rows that claimed a unique value give it up before others take it back. Deleted rows return
    last, when nothing stands in their place.
    """
    target, label = part.target, part.relation.label
    every = [image for saved in keys for image in saved.images]
    changed = {name for image in every for name in image.changed_columns}
    # DuckDB takes any assignment to an indexed column for a delete, which a foreign key then refuses.
    sets = tuple(as_quoted(described) for described in target.changeable if described.name in changed)
    blank = Edit("update", target.table, target.locator, sets, [], target.fingerprint(part.relation))
    copy, trim = replace(blank, action="copy", lines=[]), replace(blank, action="trim", sets=(), lines=[])
    first, second = replace(blank, lines=[]), replace(blank, lines=[])
    insert, delete = insertion(target.table), replace(trim, action="delete", lines=[])
    groups: dict[Texts, list[BeforeImage]] = defaultdict(list)
    for image in every:
        if not image.copies_kept:
            insert.lines.extend([tuple(image.stored(described.name) for described in insert.where)] * image.copies)
            continue
        now = image.row | image.became
        groups[(*(now[described.name] for described in target.locator), image.fingerprint)].append(image)
    for (*where, fingerprint), images in groups.items():
        # The rows that are there become the first image's, which is an unchanged one if any is. The rest are inserted.
        images.sort(key=lambda image: (not image.copies, bool(image.changed_columns)))
        present = sum(image.copies_kept for image in images)
        staying = min(present, images[0].copies)
        for image in images:
            old = [image.stored(described.name) for described in sets]
            for _ in range(image.copies - staying * (image is images[0])):
                copy.lines.append((*where, *old, str(len(copy.lines)), fingerprint))
            if image is images[0] and image.changed_columns:
                (first if image.claims_unique else second).lines.append((*where, *old, fingerprint))
        if not staying:
            delete.lines.append((*where, fingerprint))
        elif staying < present:
            trim.lines.append((*where, str(staying), fingerprint))
    if (copy.lines or trim.lines or insert.lines or delete.lines) and (hazard := target.table.delete_hazard):
        raise RefusedError(f"{label} {hazard}, and this undo would have to insert or delete rows.")
    if referenced := sorted(changed & target.table.referenced):
        raise RefusedError(
            f"A foreign key now depends on {referenced[0]} of {label}, so this undo could change other tables."
        )
    return {"delete": delete, "copy": copy, "trim": trim, "first": first, "second": second, "insert": insert}


def _restored(part: _Part, keys: Sequence[SavedKey]) -> RestoredTable:
    images = [image for saved in keys for image in saved.images]
    rows = sum(abs(image.copies - (0 if image.changed_columns else image.copies_kept)) for image in images)
    return RestoredTable(part.recorded.group, part.relation.label, rows, sum(bool(saved.images) for saved in keys))
