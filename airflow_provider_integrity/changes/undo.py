"""Undo a repair from its before-images, exactly."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from ..model.errors import RefusedError
from ..model.repair_result import RepairStep
from ..probe.relation import Relation
from ..probe.writing.edits import Edit, Table, Texts, read_by_the_engine
from ..repair.tables.catalog import blind_spot
from .change_log import ChangeLog, LogEntry
from .lost_cells import insertion
from .rows import Images, TargetTable, read_rows
from .transaction import Transaction
from .undo_record import BeforeImage, SavedMember, SavedTable, UndoDetails

Member = tuple[str | None, ...]
"""A dimension's name, then a business key."""
Homes = Collection[tuple[str, ...]]


@dataclass
class Undone:
    steps: list[RepairStep] = field(default_factory=list)
    left_out: set[Member] = field(default_factory=set)


@dataclass(frozen=True)
class _Part:
    number: int
    dimension: str
    label: str
    target: TargetTable
    relation: Relation
    saved: list[SavedMember]
    surrogate: str | None

    def member(self, saved: SavedMember) -> Member:
        return (self.dimension, *saved.member)

    def states(self, members: Sequence[SavedMember]) -> list[str]:
        """Of the rows that each of these members has now."""
        owners = {picks: index for index, saved in enumerate(members) for picks in saved.watched}
        rows = [Images() for _ in members]
        picks_of = self.target.getter(self.target.picks)
        for image, copies in self.target.read(self.relation, owners).items():
            rows[owners[picks_of(image)]][image] = copies
        return [self.target.state(own) for own in rows]

    def displaced(self, members: Sequence[SavedMember]) -> set[Member]:
        """Those with a deleted row whose surrogate key another member has been given since."""
        if self.surrogate is None:
            return set()
        gone = ((image, saved) for saved in members for image in saved.images if not image.copies_kept)
        owners: dict[Texts, SavedMember] = {(image.row[self.surrogate],): saved for image, saved in gone}
        owners.pop((None,), None)
        by = [self.relation.column(self.surrogate)]
        rows = (row for batch in read_rows(self.relation, [*by, *self.target.picks], by, owners) for row in batch)
        return {self.member(owners[row[:1]]) for row in rows if row[1:] != owners[row[:1]].member}


class _Overtaken(Exception):
    """Some members have changed since the repair."""

    def __init__(self, members: set[Member]) -> None:
        self.members = members


def undo(
    entries: Sequence[LogEntry],
    change_log: ChangeLog,
    homes: Homes,
    facts_of: Callable[[Homes], Homes],
    actor: str,
    *,
    skip_changed: bool,
) -> Undone:
    """`entries` are a repair and any undos of it that left members out. `homes` are the declared dimensions'."""
    applied, latest = entries[0], entries[-1]
    digest, tables = applied.record.digest, change_log.saved(applied)
    # A record that was copied along with its schema still names the original tables.
    for _, own in groupby((table for table, _ in tables), key=lambda table: table.dimension):
        # Facts are picked by all that names them, and a dimension's rows by their key alone.
        if (home := min(own, key=lambda table: table.picks == table.locator).home) not in homes:
            raise RefusedError(
                f"The repair {digest} changed {'.'.join(home)}, which is no dimension of these conventions."
                " Nothing was changed. To undo it there, give conventions and a database that name that table."
            )
    parts = [_part(number, *saved, change_log) for number, saved in enumerate(tables, 1)]
    watched = [(part.relation, part.target.table) for part in parts]
    if change_log.writer.hides_triggers or any(table.has_triggers for _, table in watched):
        changed = {table.home for _, table in watched}
        watched += [_opened(home, home[-1], change_log) for home in sorted(facts_of(changed)) if home not in changed]
    wanted = {part.member(member) for part in parts for member in part.saved}
    if latest is not applied:
        wanted &= set(change_log.left_out(latest))
    left_out: set[Member] = set()
    while True:
        try:
            return _attempt(parts, watched, wanted - left_out, left_out, latest, change_log, actor)
        except _Overtaken as overtaken:
            # It has been rolled back, since another table's rows of those members may have been restored already.
            if not skip_changed:
                raise RefusedError(
                    f"{len(overtaken.members):,} key(s) of the repair {digest} have changed since it was applied."
                    " Nothing was changed. To restore the other keys, leave those out with skip_changed."
                ) from None
            left_out |= overtaken.members


def _attempt(
    parts: list[_Part],
    watched: list[tuple[Relation, Table]],
    wanted: set[Member],
    left_out: set[Member],
    latest: LogEntry,
    change_log: ChangeLog,
    actor: str,
) -> Undone:
    digest = latest.record.digest
    transaction = Transaction(change_log, digest)
    jobs = []
    for part in reversed(parts):
        members = [saved for saved in part.saved if part.member(saved) in wanted]
        edits = {f"undo_{part.number}_{phase}": edit for phase, edit in _reversal(part, members).items() if edit.lines}
        for label, edit in edits.items():
            transaction.prepare(edit, label)
        jobs.append((part, members, edits))
    has_triggers = any(part.target.table.has_triggers for part in parts)
    undone, overtaken = Undone(left_out=left_out), set[Member]()
    with transaction.locking([part.target.table for part in parts], watched) as other_rows:
        if change_log.last(digest) != latest:
            raise RefusedError(f"Another run has just undone {digest}. This one changed nothing.")
        for part, members, edits in jobs:
            change_log.engine.session.progress(f"restoring {part.label}")
            states = zip(members, part.states(members), strict=True)
            changed = {part.member(saved) for saved, state in states if state != saved.state_after}
            changed |= part.displaced(members)
            # Facts that two dimensions share look changed until the later part has been restored.
            if overtaken and any(other.target.table.home == part.target.table.home for other in parts[part.number :]):
                continue
            if overtaken := overtaken | changed:
                continue
            changing = {picks for saved in members for picks in saved.watched}
            with other_rows.leaving_out(part.target, changing):
                for label, edit in edits.items():
                    transaction.perform(part.target.for_server(edit, part.relation, changing), label)
            _confirm_restored(part, members, has_triggers)
            undone.steps += [_step(part, members)] * bool(edits)
        if overtaken:
            raise _Overtaken(overtaken)
        transaction.fire_deferred_triggers()
        if has_triggers:
            for part, members in {part.target.table.home: (part, members) for part, members, _ in jobs}.values():
                _confirm_restored(part, members, has_triggers)
        other_rows.confirm()
        rows = sum(step.rows for step in undone.steps)
        change_log.add(digest, "undo", actor, rows, UndoDetails(sorted(left_out, key=repr)))
    return undone


def _confirm_restored(part: _Part, members: Sequence[SavedMember], has_triggers: bool) -> None:
    if part.states(members) != [saved.state_before for saved in members]:
        cause = " One of the tables' triggers may have changed them." * has_triggers
        raise RefusedError(f"The rows of {part.label} did not come back exactly.{cause} Nothing was changed.")


def _opened(home: tuple[str, ...], label: str, change_log: ChangeLog) -> tuple[Relation, Table]:
    engine, writer = change_log.engine, change_log.writer
    name = writer.qualified(engine, *home)
    relation = engine.relation(writer.table(name), label)
    return relation, writer.inspect(engine, Table(name, relation.columns))


def _part(number: int, told: SavedTable, saved: list[SavedMember], change_log: ChangeLog) -> _Part:
    relation, table = _opened(told.home, told.label, change_log)
    if [described.name for described in relation.columns] != told.columns:
        raise RefusedError(
            f"The columns of {told.label} have changed since the repair, so it cannot be undone exactly."
        )
    if table.obstacle:
        raise RefusedError(f"{told.label} {table.obstacle}, so the repair cannot be undone safely.")
    if hidden := blind_spot(relation):
        raise RefusedError(f"{hidden} Nothing was changed.")
    target = TargetTable(
        table, *(tuple(map(relation.column, role)) for role in (told.picks, told.locator, told.changeable))
    )
    return _Part(number, told.dimension, told.label, target, relation, saved, told.surrogate)


def _reversal(part: _Part, members: Sequence[SavedMember]) -> dict[str, Edit]:
    """Edits that turn each set of rows that are now identical back into the rows that it was made from.

    Rows that stop being current go back before those that become current, as a unique index may demand. Deleted rows
    return last, when nothing stands in their place.
    """
    target = part.target
    every = [image for saved in members for image in saved.images]
    changed = {name for image in every for name in image.changed_columns}
    # DuckDB takes any assignment to an indexed column for a delete, which a foreign key then refuses.
    sets = tuple(read_by_the_engine(described) for described in target.changeable if described.name in changed)
    blank = Edit("update", target.table, target.locator, sets, [], target.fingerprint(part.relation))
    copy, trim = replace(blank, action="copy", lines=[]), replace(blank, action="trim", sets=(), lines=[])
    first, second = replace(blank, lines=[]), replace(blank, lines=[])
    insert = insertion(target.table)
    groups: dict[Texts, list[BeforeImage]] = defaultdict(list)
    for image in every:
        if not image.copies_kept:
            insert.lines.extend([tuple(image.stored(described.name) for described in insert.where)] * image.copies)
            continue
        now = image.row | image.became
        groups[(*(now[described.name] for described in target.locator), image.fingerprint)].append(image)
    for (*where, fingerprint), images in groups.items():
        # The rows that are there become the first image's, which is an unchanged one if any is. The rest are inserted.
        images.sort(key=lambda image: bool(image.changed_columns))
        present = sum(image.copies_kept for image in images)
        staying = min(present, images[0].copies)
        for image in images:
            old = [image.stored(described.name) for described in sets]
            for _ in range(image.copies - staying * (image is images[0])):
                copy.lines.append((*where, *old, str(len(copy.lines)), fingerprint))
            if image is images[0] and image.changed_columns:
                (first if image.made_current else second).lines.append((*where, *old, fingerprint))
        if staying < present:
            trim.lines.append((*where, str(staying), fingerprint))
    if (copy.lines or trim.lines or insert.lines) and (hazard := target.table.delete_hazard):
        raise RefusedError(f"{part.label} {hazard}, and this undo would have to insert or delete rows.")
    if referenced := sorted(changed & target.table.referenced):
        raise RefusedError(
            f"A foreign key now depends on {referenced[0]} of {part.label}, so this undo could change other tables."
        )
    return {"copy": copy, "trim": trim, "first": first, "second": second, "insert": insert}


def _step(part: _Part, members: Sequence[SavedMember]) -> RepairStep:
    images = [image for saved in members for image in saved.images]
    rows = sum(image.copies - (0 if image.changed_columns else image.copies_kept) for image in images)
    keys = sum(bool(saved.images) for saved in members)
    description = "Restore the rows from their before-images."
    return RepairStep(
        name="restore", dimension=part.dimension, table=part.label, description=description, rows=rows, keys=keys
    )
