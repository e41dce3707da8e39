"""Undo a repair from its before-images, exactly."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...model.errors import RefusedError
from ...model.repair_result import RepairStep
from ...probe.relation import Relation
from ...probe.writers.edits import Edit, Table, Texts
from ..tables.rows import Images, Target, state_of
from .logbook import Entry, Logbook, SavedMember
from .transaction import Transaction

Member = tuple[str | None, ...]
"""A dimension's name, then a business key."""


@dataclass
class Undone:
    steps: list[RepairStep] = field(default_factory=list)
    left_out: set[Member] = field(default_factory=set)


@dataclass(frozen=True)
class _Part:
    number: int
    dimension: str
    label: str
    target: Target
    relation: Relation
    saved: list[SavedMember]

    def member(self, saved: SavedMember) -> Member:
        return (self.dimension, *saved.member)

    def states(self, members: Sequence[SavedMember]) -> list[str]:
        """Of the rows that each of these members has now."""
        owners = {tuple(picks): index for index, saved in enumerate(members) for picks in saved.watched}
        rows = [Images() for _ in members]
        picks_of = self.target.getter(self.target.picks)
        for image, copies in self.target.read(self.relation, owners).items():
            rows[owners[picks_of(image)]][image] = copies
        return [state_of(self.target.comparable(own)) for own in rows]


class _Overtaken(Exception):
    """Some members have changed since the repair."""

    def __init__(self, members: set[Member]) -> None:
        self.members = members


def undo(applied: Entry, latest: Entry, logbook: Logbook, actor: str, *, skip_changed: bool) -> Undone:
    """`latest` is the last entry about the digest: the repair itself, or an undo that left members out."""
    digest = applied.record.digest
    saved = logbook.saved(digest)
    if len(saved) != applied.details["saved"]:
        raise RefusedError(
            f"Before-images of {digest} have been removed from {logbook.schema}, so it cannot be undone."
        )
    parts = [_part(number, told, saved, logbook) for number, told in enumerate(applied.details["parts"], 1)]
    wanted = {part.member(member) for part in parts for member in part.saved}
    if latest is not applied:
        wanted &= set(map(tuple, latest.details["left_out"]))
    left_out: set[Member] = set()
    while True:
        try:
            return _attempt(parts, wanted - left_out, left_out, latest, logbook, actor)
        except _Overtaken as overtaken:
            # It has been rolled back, since another table's rows of those members may have been restored already.
            if not skip_changed:
                raise RefusedError(
                    f"{len(overtaken.members):,} key(s) of the repair {digest} have changed since it was applied."
                    " Nothing was changed. To restore the other keys, leave those out with skip_changed."
                ) from None
            left_out |= overtaken.members


def _attempt(
    parts: list[_Part], wanted: set[Member], left_out: set[Member], latest: Entry, logbook: Logbook, actor: str
) -> Undone:
    transaction, digest = Transaction(logbook), latest.record.digest
    jobs = []
    for part in reversed(parts):
        members = [saved for saved in part.saved if part.member(saved) in wanted]
        edits = {f"undo_{part.number}_{phase}": edit for phase, edit in _reversal(part, members).items() if edit.lines}
        for label, edit in edits.items():
            transaction.prepare(edit, label)
        jobs.append((part, members, edits))
    undone, overtaken = Undone(left_out=left_out), set[Member]()
    with transaction.locking([part.target.table for part in parts]):
        if logbook.last(digest) != latest:
            raise RefusedError(f"Another run has just undone {digest}. This one changed nothing.")
        for part, members, edits in jobs:
            logbook.engine.session.progress(f"restoring {part.label}")
            states = zip(members, part.states(members), strict=True)
            changed = {part.member(saved) for saved, state in states if state != saved.state_after}
            # Facts that two dimensions share look changed until the later part has been restored.
            if overtaken and any(other.target.table.home == part.target.table.home for other in parts[part.number :]):
                continue
            if overtaken := overtaken | changed:
                continue
            for label, edit in edits.items():
                transaction.perform(edit, label)
            if part.states(members) != [saved.state_before for saved in members]:
                raise RefusedError(f"The rows of {part.label} did not come back exactly. Nothing was changed.")
            undone.steps += [_step(part, members)] * bool(edits)
        if overtaken:
            raise _Overtaken(overtaken)
        rows = sum(step.rows for step in undone.steps)
        logbook.add(digest, "undo", actor, rows, {"left_out": sorted(left_out, key=repr)})
    return undone


def _part(number: int, told: dict[str, Any], saved: list[SavedMember], logbook: Logbook) -> _Part:
    engine, writer = logbook.engine, logbook.writer
    name = writer.qualified(engine, *told["home"])
    relation = engine.relation(writer.table(name), told["label"])
    table = writer.inspect(engine, Table(name, relation.columns))
    if [described.name for described in relation.columns] != told["columns"]:
        raise RefusedError(
            f"The columns of {told['label']} have changed since the repair, so it cannot be undone exactly."
        )
    if table.obstacle:
        raise RefusedError(f"{told['label']} {table.obstacle}, so the repair cannot be undone safely.")
    target = Target(table, *(tuple(map(relation.column, told[role])) for role in ("picks", "locator", "changeable")))
    own = [member for member in saved if member.part == number]
    return _Part(number, told["dimension"], told["label"], target, relation, own)


def _reversal(part: _Part, members: Sequence[SavedMember]) -> dict[str, Edit]:
    """Edits that turn each set of rows that are now identical back into the rows that it was made from.

    Rows that stop being current go back before those that become current, as a unique index may demand.
    """
    target = part.target
    blank = Edit("update", target.table, target.locator, target.changeable, [], target.fingerprint(part.relation))
    copy, trim = replace(blank, action="copy", lines=[]), replace(blank, action="trim", sets=(), lines=[])
    first, second = replace(blank, lines=[]), replace(blank, lines=[])
    groups: dict[Texts, list[dict[str, Any]]] = defaultdict(list)
    for image in (image for saved in members for image in saved.images):
        now = image["row"] | image["became"]
        groups[(*(now[described.name] for described in target.locator), image["fingerprint"])].append(image)
    for (*where, fingerprint), images in groups.items():
        # The rows that are there become the first image's, which is an unchanged one if any is. The rest are inserted.
        images.sort(key=_was_changed)
        present = sum(image["copies_kept"] for image in images)
        staying = min(present, images[0]["copies"])
        for image in images:
            old = [image["row"][described.name] for described in target.changeable]
            for _ in range(image["copies"] - staying * (image is images[0])):
                copy.lines.append((*where, *old, str(len(copy.lines)), fingerprint))
            if image is images[0] and _was_changed(image):
                (first if image["made_current"] else second).lines.append((*where, *old, fingerprint))
        if staying < present:
            trim.lines.append((*where, str(staying), fingerprint))
    if trim.lines and target.table.delete_hazard:
        raise RefusedError(f"{part.label} {target.table.delete_hazard}, and this undo would have to delete rows.")
    return {"copy": copy, "trim": trim, "first": first, "second": second}


def _was_changed(image: dict[str, Any]) -> bool:
    return any(image["row"][name] != cell for name, cell in image["became"].items())


def _step(part: _Part, members: Sequence[SavedMember]) -> RepairStep:
    images = [image for saved in members for image in saved.images]
    rows = sum(image["copies"] - (0 if _was_changed(image) else image["copies_kept"]) for image in images)
    keys = sum(bool(saved.images) for saved in members)
    description = "Restore the rows from their before-images."
    return RepairStep(
        name="restore", dimension=part.dimension, table=part.label, description=description, rows=rows, keys=keys
    )
