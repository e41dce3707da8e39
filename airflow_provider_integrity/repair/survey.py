"""Audit the dimensions in scope, and plan each one's repair."""

from collections import Counter

from ..model.conventions import Conventions
from ..model.errors import InputError, nearest
from ..model.repair_result import RepairResult
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..probe.writers import Writer
from ..scd2.examining.examination import examine
from ..scd2.opening.tables import open_dimensions
from . import reasons
from .plan import DimensionPlan, Plan
from .planning import Planner
from .record import Logbook
from .scope import Scope, by_member
from .script import print_script
from .site import locate, own_writer

MAX_LEFT_LISTED = 10_000


def survey(
    session: Session, conventions: Conventions, database: Engine | None, scope: Scope, book: Logbook | None
) -> Plan:
    in_scope = {name: conventions.dimensions[name] for name in scope.dimensions}
    dimensions, ids = [], set[str]()
    for bound in open_dimensions(session, conventions.model_copy(update={"dimensions": in_scope}), database):
        session.progress(f"auditing {bound.name}")
        examination = examine(bound)
        findings = by_member(examination.subjects(), bound)
        ids.update(finding.id for own in findings.values() for finding in own)
        session.progress(f"rehearsing {bound.name}")
        site = locate(bound, conventions, database)
        dimensions.append(Planner(site, findings, scope, examination.misdeclared).plan())
    _warn_of_unknown_ids(session, scope, ids)
    _refuse_a_table_twice(dimensions)
    for part in (part for dimension in dimensions for part in dimension.parts):
        if part.edits and part.target.table.has_triggers:
            session.warn(f"{part.label} has triggers. They are not rehearsed, and an undo does not reverse their work.")
    writer, last = own_writer(database), book.last() if book else None
    identity = f"{database.name} {writer.identify(database)}" if database and writer else ""
    return Plan(identity, dimensions, last and (last.number, last.record))


def as_result(plan: Plan, database: Engine | None, scope: Scope, printer: Writer) -> RepairResult:
    digest = plan.digest()
    left = [finding for dimension in plan.dimensions for finding in dimension.left]
    left.sort(key=lambda finding: finding.reason in (reasons.OUT_OF_SCOPE, reasons.ACCEPTED))
    return RepairResult(
        digest=digest,
        rows_changed=plan.rows_changed,
        previous=plan.previous[1] if plan.previous else None,
        database=database.label if database else "",
        dialect=printer.dialect,
        close_gaps=scope.close_gaps,
        cannot_apply=plan.obstacles,
        steps=plan.steps,
        closed=dict(sorted(sum((dimension.closed for dimension in plan.dimensions), Counter[str]()).items())),
        left_totals=dict(sorted(Counter(finding.check for finding in left).items())),
        left=left[:MAX_LEFT_LISTED],
        truncated=len(left) > MAX_LEFT_LISTED,
        moved=[facts for dimension in plan.dimensions for facts in dimension.moved],
        sql=print_script(plan, digest, printer),
    )


def _warn_of_unknown_ids(session: Session, scope: Scope, known: set[str]) -> None:
    # No error, since the same options must still work once the repair has closed the finding.
    for unknown in sorted(scope.ids - known):
        hint = nearest(unknown, known)
        session.warn(f"No finding has the id {unknown}. {hint if hint.startswith('Did') else 'It may be closed.'}")


def _refuse_a_table_twice(dimensions: list[DimensionPlan]) -> None:
    seen: dict[tuple[str, ...], str] = {}
    for dimension in dimensions:
        home, name = dimension.site.target.table.home, dimension.site.bound.name
        if dimension.parts and home and seen.setdefault(home, name) != name:
            raise InputError(f"{seen[home]} and {name} are the same table. Repair one at a time, with only.")
