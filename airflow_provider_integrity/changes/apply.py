"""Apply an approved plan: confirm the rows, save them, change them, audit them again, and only then commit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..model.errors import RefusedError
from ..probe.engines.registry import script_writer
from ..probe.relation import Relation
from ..probe.types import Column
from ..probe.writing.edits import Edit, Texts
from ..repair.plan import DimensionPlan, RepairPlan, TableChange
from ..repair.rehearsal.local_copy import audit_again, copy_members
from ..repair.tables.dimension import DimensionTables
from .change_log import ChangeLog
from .forecast import Fate, forecast
from .lost_cells import LostCells, Spellings
from .rows import Images, TargetTable, read_rows
from .side_effects import OtherRows
from .transaction import Transaction
from .undo_record import ApplyDetails, BeforeImage, SavedMember, SavedTable

_UNCHANGED = "Nothing was changed."


@dataclass(frozen=True)
class _Job:
    """A part of the plan, on the writing connection."""

    number: int
    dimension: str
    part: TableChange
    target: TargetTable
    relation: Relation
    surrogate: Column | None

    def edits(self) -> Iterator[tuple[Edit, str]]:
        for index, (_, edit) in enumerate(self.part.edits):
            yield replace(edit, table=self.target.table), f"part_{self.number}_step_{index + 1}"

    def losses(self) -> Iterator[LostCells]:
        for planned, (_, label) in zip(self.part.edits, self.edits(), strict=True):
            if planned.step.loses_cells:
                yield LostCells(self.target, self.relation, planned, label)

    def read(self) -> Images:
        return self.target.read(self.relation, self.part.members)


class _AlreadyApplied(Exception):
    pass


def apply_plan(plan: RepairPlan, digest: str, change_log: ChangeLog, actor: str) -> bool:
    """False if the digest turns out to be on record already."""
    changed = [dimension for dimension in plan.dimensions if dimension.parts]
    writable = [dimension.tables.on_connection(change_log.engine, change_log.writer) for dimension in changed]
    if hidden := [spot for tables in writable for spot in tables.blind_spots]:
        raise RefusedError(f"{hidden[0]} {_UNCHANGED}")
    pairs = [(tables, part) for dimension, tables in zip(changed, writable, strict=True) for part in dimension.parts]
    jobs = [_job(number, tables, part) for number, (tables, part) in enumerate(pairs, 1)]
    transaction = Transaction(change_log, digest)
    for edit, label in (pair for job in jobs for pair in job.edits()):
        transaction.prepare(edit, label)
    for lost in (lost for job in jobs for lost in job.losses()):
        transaction.prepare(lost.edit, lost.label)
    # While a version goes, no fact may come to point at it.
    retiring = [tables for dimension, tables in zip(changed, writable, strict=True) if dimension.retired]
    pointing = [table for tables in retiring for table in tables.fact_tables if not table.obstacle]
    progress = change_log.engine.session.progress
    watched = [stored for tables in writable for stored in tables.stored()]
    try:
        with transaction.locking([job.target.table for job in jobs] + pointing, watched) as other_rows:
            progress("confirming the rows")
            _confirm_record(plan, digest, change_log)
            for job in jobs:
                if job.target.state(job.read()) != job.part.state:
                    raise RefusedError(
                        f"Rows of {job.part.label} changed after they were planned. {_UNCHANGED} Plan again."
                    )
            for dimension, tables in zip(changed, writable, strict=True):
                _confirm_pointers(dimension, tables)
            _change(jobs, transaction, other_rows)
            other_rows.confirm()
            progress("auditing again")
            for dimension, tables in zip(changed, writable, strict=True):
                _confirm_findings(dimension, tables)
            saved = sum(len(set(job.part.members.values())) for job in jobs)
            details = ApplyDetails([_saved_table(job) for job in jobs], saved)
            change_log.add(digest, "apply", actor, plan.rows_changed, details)
    except _AlreadyApplied:
        return False
    return True


def _job(number: int, tables: DimensionTables, part: TableChange) -> _Job:
    relation = tables.bound.relation if part.link is None else tables.bound.facts[part.link].relation
    table = tables.target.table if part.link is None else tables.fact_tables[part.link]
    if relation.columns != table.columns:
        raise RefusedError(f"The columns of {part.label} are not those that were planned for. {_UNCHANGED}")
    # The role that writes may see more of the catalog than the one that planned.
    engine = relation.engine
    hazard = script_writer(None, engine.dialect).inspect(engine, table).delete_hazard
    if hazard and any(edit.action == "trim" for _, edit in part.edits):
        raise RefusedError(f"{part.label} {hazard}, so no row is deleted. {_UNCHANGED} Exclude exact_duplicate_row.")
    if hazard and any(edit.action == "delete" for _, edit in part.edits):
        raise RefusedError(f"{part.label} {hazard}, so no row is deleted. {_UNCHANGED} Choose none that removes one.")
    return _Job(number, tables.bound.name, part, replace(part.target, table=table), relation, tables.bound.surrogate)


def _confirm_pointers(dimension: DimensionPlan, tables: DimensionTables) -> None:
    """Before the change, since a foreign key may cascade: each fact on a version that goes must be due to move."""
    for link, facts in enumerate(tables.bound.facts):
        if dimension.retired and facts.surrogate:
            pointer = (tables.fact_tables[link].home, facts.surrogate)
            moving = (part for part in dimension.parts if (part.target.table.home, part.target.picks[0]) == pointer)
            part = next(moving, None)
            named = part.target.picks if part else (facts.surrogate,)
            batches = read_rows(facts.relation, named, [facts.surrogate], dimension.retired)
            if any(part is None or fact not in part.members for batch in batches for fact in batch):
                raise RefusedError(
                    f"New facts of {facts.name} point at a version that the plan removes. {_UNCHANGED} Plan again."
                )


def _confirm_record(plan: RepairPlan, digest: str, change_log: ChangeLog) -> None:
    if own := change_log.last(digest):
        if own.record.action == "apply":
            raise _AlreadyApplied
        raise RefusedError(
            f"The digest {digest} has been used, and a digest is good once. {_UNCHANGED}"
            f" For plans to get new digests, let the role that plans read {change_log.label}."
        )
    last = change_log.last()
    if plan.previous and last and last.number != plan.previous[0]:
        raise RefusedError(f"Another repair was recorded after this one was planned. {_UNCHANGED} Plan again.")


def _change(jobs: list[_Job], transaction: Transaction, other_rows: OtherRows) -> None:
    has_triggers = any(job.target.table.has_triggers for job in jobs)

    def confirm(job: _Job, rows: Images, state: str) -> None:
        if job.target.state(rows) != state:
            cause = " One of the tables' triggers may have changed them." * has_triggers
            raise RefusedError(f"The rows of {job.part.label} did not come out as rehearsed.{cause} {_UNCHANGED}")

    last_on_table: dict[tuple[str, ...], tuple[_Job, str]] = {}
    for job in jobs:
        transaction.engine.session.progress(f"repairing {job.part.label}")
        # Read afresh: an earlier part may have changed another column of the same facts.
        rows, home = job.read(), job.target.table.home
        if has_triggers and home not in last_on_table:
            confirm(job, rows, job.part.state)
        expected = forecast(job.target, rows, job.part.edits)
        spellings: Spellings = {}
        for lost in job.losses():
            lost.save(transaction, job.part.members, expected.fates, spellings)
        transaction.change_log.save(transaction.digest, _saved_members(job, expected.fates, spellings))
        with other_rows.leaving_out(job.target, job.part.members):
            for edit, label in job.edits():
                transaction.perform(edit, label)
        state = job.target.state(expected.after)
        confirm(job, job.read(), state)
        last_on_table[home] = job, state
    transaction.fire_deferred_triggers()
    if has_triggers:
        for job, state in last_on_table.values():
            confirm(job, job.read(), state)


def _confirm_findings(dimension: DimensionPlan, tables: DimensionTables) -> None:
    found = audit_again(copy_members(tables, dimension.changed).bound)
    findings = (finding for key in dimension.changed for finding in found.get(key, []))
    if checks := sorted({finding.check for finding in findings if finding.id not in dimension.remaining}):
        raise RefusedError(
            f"After the repair, {tables.bound.name} had findings that the rehearsal did not ({', '.join(checks)})."
            f" {_UNCHANGED} Plan again."
        )


def _saved_members(job: _Job, fates: list[Fate], spellings: Spellings) -> Iterator[SavedMember]:
    target, members = job.target, job.part.members
    picks_of = target.getter(target.picks)
    watched: dict[Texts, list[Texts]] = defaultdict(list)
    for picks, member in members.items():
        watched[member].append(picks)
    by_member: dict[Texts, list[Fate]] = defaultdict(list)
    for fate in fates:
        by_member[members[picks_of(fate.before)]].append(fate)
    for member, own in by_member.items():
        before, after = Images(), Images()
        for fate in own:
            before[fate.before] += fate.rows_before
            after[fate.after] += fate.rows_after
        # A row that others have come to look like is saved too, so that the undo can tell how many to change back.
        landings = {fate.after for fate in own if fate.steps}
        images = [_image(target, fate, spellings.get(fate.before[:-1], {})) for fate in own if fate.after in landings]
        yield SavedMember(job.number, member, target.state(before), target.state(+after), watched[member], images)


def _image(target: TargetTable, fate: Fate, spelled: dict[str, str]) -> BeforeImage:
    return BeforeImage(
        row=dict(zip(target.places, fate.before, strict=False)),
        fingerprint=str(fate.before[-1]),
        copies=fate.rows_before,
        became={described.name: fate.after[target.places[described.name]] for described in target.changeable},
        copies_kept=fate.rows_after,
        made_current=any(step.makes_current for step in fate.steps),
        spelled=spelled,
    )


def _saved_table(job: _Job) -> SavedTable:
    target = job.target
    schema, name = target.table.home
    roles = (target.table.columns, target.picks, target.locator, target.changeable)
    columns, picks, locator, changeable = ([one.name for one in role] for role in roles)
    deletes = any(edit.action == "delete" for _, edit in job.part.edits)
    surrogate = job.surrogate.name if deletes and job.surrogate else None
    return SavedTable(job.dimension, job.part.label, (schema, name), columns, picks, locator, changeable, surrogate)
