"""Apply an approved plan: confirm the rows, save them, change them, audit them again, and only then commit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...model.errors import RefusedError
from ...probe.relation import Relation
from ...probe.writers import writer_for
from ...probe.writers.edits import Edit, Texts
from ..plan import DimensionPlan, Part, Plan
from ..rehearsal.local_copy import audit_again, copy_members
from ..tables.dimension import DimensionTables
from ..tables.forecast import Fate, forecast
from ..tables.rows import Images, Target, state_of
from .logbook import Logbook, SavedMember
from .transaction import Transaction

_UNCHANGED = "Nothing was changed."


@dataclass(frozen=True)
class _Job:
    """A part of the plan, on the writing connection."""

    number: int
    dimension: str
    part: Part
    target: Target
    relation: Relation

    def edits(self) -> Iterator[tuple[Edit, str]]:
        for index, (_, edit) in enumerate(self.part.edits):
            yield replace(edit, table=self.target.table), f"part_{self.number}_step_{index + 1}"

    def read(self) -> Images:
        return self.target.read(self.relation, self.part.members)


class _AlreadyApplied(Exception):
    pass


def apply_plan(plan: Plan, digest: str, logbook: Logbook, actor: str) -> bool:
    """False if the digest turns out to be on record already."""
    changed = [dimension for dimension in plan.dimensions if dimension.parts]
    writable = [dimension.tables.on_connection(logbook.engine, logbook.writer) for dimension in changed]
    pairs = [(tables, part) for dimension, tables in zip(changed, writable, strict=True) for part in dimension.parts]
    jobs = [_job(number, tables, part) for number, (tables, part) in enumerate(pairs, 1)]
    transaction = Transaction(logbook)
    for edit, label in (pair for job in jobs for pair in job.edits()):
        transaction.prepare(edit, label)
    progress = logbook.engine.session.progress
    try:
        with transaction.locking([job.target.table for job in jobs]):
            progress("confirming the rows")
            _confirm_record(plan, digest, logbook)
            for job in jobs:
                if state_of(job.target.comparable(job.read())) != job.part.state:
                    raise RefusedError(
                        f"Rows of {job.part.label} changed after they were planned. {_UNCHANGED} Plan again."
                    )
            for job in jobs:
                progress(f"repairing {job.part.label}")
                _change(job, transaction, digest)
            progress("auditing again")
            for dimension, tables in zip(changed, writable, strict=True):
                _confirm_findings(dimension, tables)
            saved = sum(len(set(job.part.members.values())) for job in jobs)
            details = {"parts": [_described(job) for job in jobs], "saved": saved}
            logbook.add(digest, "apply", actor, plan.rows_changed, details)
    except _AlreadyApplied:
        return False
    return True


def _job(number: int, tables: DimensionTables, part: Part) -> _Job:
    relation = tables.bound.relation if part.link is None else tables.bound.facts[part.link].relation
    table = tables.target.table if part.link is None else tables.fact_tables[part.link]
    if relation.columns != table.columns:
        raise RefusedError(f"The columns of {part.label} are not those that were planned for. {_UNCHANGED}")
    # The role that writes may see more of the catalog than the one that planned.
    engine = relation.engine
    hazard = writer_for(None, engine.dialect).inspect(engine, table).delete_hazard
    if hazard and any(edit.action == "trim" for _, edit in part.edits):
        raise RefusedError(f"{part.label} {hazard}, so no row is deleted. {_UNCHANGED} Exclude exact_duplicate_row.")
    return _Job(number, tables.bound.name, part, replace(part.target, table=table), relation)


def _confirm_record(plan: Plan, digest: str, logbook: Logbook) -> None:
    if own := logbook.last(digest):
        if own.record.action == "apply":
            raise _AlreadyApplied
        raise RefusedError(
            f"The digest {digest} has been used, and a digest is good once. {_UNCHANGED}"
            f" For plans to get new digests, let the role that plans read {logbook.label}."
        )
    last = logbook.last()
    if plan.previous and last and last.number != plan.previous[0]:
        raise RefusedError(f"Another repair was recorded after this one was planned. {_UNCHANGED} Plan again.")


def _change(job: _Job, transaction: Transaction, digest: str) -> None:
    # Read afresh: an earlier part may have changed another column of the same facts.
    expected = forecast(job.target, job.read(), job.part.edits)
    transaction.logbook.save(digest, _saved_members(job, expected.fates))
    for edit, label in job.edits():
        transaction.perform(edit, label)
    if job.target.comparable(job.read()) != job.target.comparable(expected.after):
        cause = " One of its triggers may have changed them." * job.target.table.has_triggers
        raise RefusedError(f"The rows of {job.part.label} did not come out as rehearsed.{cause} {_UNCHANGED}")


def _confirm_findings(dimension: DimensionPlan, tables: DimensionTables) -> None:
    found = audit_again(copy_members(tables, dimension.changed).bound)
    findings = (finding for key in dimension.changed for finding in found.get(key, []))
    if checks := sorted({finding.check for finding in findings if finding.id not in dimension.remaining}):
        raise RefusedError(
            f"After the repair, {tables.bound.name} had findings that the rehearsal did not ({', '.join(checks)})."
            f" {_UNCHANGED} Plan again."
        )


def _saved_members(job: _Job, fates: list[Fate]) -> Iterator[SavedMember]:
    target, members = job.target, job.part.members
    picks_of = target.getter(target.picks)
    watched: dict[Texts, list[list[str | None]]] = defaultdict(list)
    for picks, member in members.items():
        watched[member].append(list(picks))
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
        images = [_image(target, fate) for fate in own if fate.after in landings]
        states = (state_of(target.comparable(rows)) for rows in (before, after))
        yield SavedMember(job.number, list(member), next(states), next(states), watched[member], images)


def _image(target: Target, fate: Fate) -> dict[str, Any]:
    return {
        "row": dict(zip(target.places, fate.before, strict=False)),
        "fingerprint": fate.before[-1],
        "copies": fate.rows_before,
        "became": {described.name: fate.after[target.places[described.name]] for described in target.changeable},
        "copies_kept": fate.rows_after,
        "made_current": any(step.makes_current for step in fate.steps),
    }


def _described(job: _Job) -> dict[str, Any]:
    """All that an undo needs to know of a table, so that it does not depend on the conventions of its day."""
    target = job.target
    roles = {"columns": target.table.columns, "picks": target.picks, "locator": target.locator}
    names = {
        role: [one.name for one in columns] for role, columns in (roles | {"changeable": target.changeable}).items()
    }
    return {"dimension": job.dimension, "label": job.part.label, "home": target.table.home, **names}
