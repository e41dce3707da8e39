"""Audit the dimensions in scope, and plan each one's repair."""

from ...model.conventions import Conventions
from ...model.errors import InputError, nearest
from ...model.repair_result import Record
from ...probe.engines.base import Engine
from ...probe.session import Session
from ...scd2.examining.examination import examine
from ...scd2.opening.tables import open_dimensions
from ...scd2.unconfirmed import warn_of_unconfirmed
from ..plan import DimensionPlan, Plan
from ..rules.scope import Scope, by_member
from ..tables.catalog import own_writer
from ..tables.dimension import inspect_tables
from ..tables.shared_links import other_names
from .one_dimension import Planner


def make_plan(
    session: Session,
    conventions: Conventions,
    database: Engine | None,
    scope: Scope,
    previous: tuple[int, Record] | None,
) -> Plan:
    in_scope = {name: conventions.dimensions[name] for name in scope.dimensions}
    dimensions, ids = [], set[str]()
    for bound in open_dimensions(session, conventions.model_copy(update={"dimensions": in_scope}), database):
        session.progress(f"auditing {bound.name}")
        warn_of_unconfirmed(bound, conventions)
        examination = examine(bound)
        findings = by_member(examination.subjects(), bound)
        ids.update(finding.id for own in findings.values() for finding in own)
        session.progress(f"rehearsing {bound.name}")
        tables = inspect_tables(bound, conventions, database)
        dimensions.append(Planner(tables, findings, scope, examination.misdeclared).plan())
    _warn_of_unknown_ids(session, scope, ids)
    _refuse_a_table_twice(dimensions)
    _warn_of_the_unrehearsed(session, conventions, database, dimensions)
    writer = own_writer(database)
    identity = f"{database.name} {writer.identify(database)}" if database and writer else ""
    return Plan(identity, dimensions, previous)


def _warn_of_unknown_ids(session: Session, scope: Scope, known: set[str]) -> None:
    # No error, since the same options must still work once the repair has closed the finding.
    for unknown in sorted(scope.ids - known):
        hint = nearest(unknown, known)
        session.warn(f"No finding has the id {unknown}. {hint if hint.startswith('Did') else 'It may be closed.'}")


def _warn_of_the_unrehearsed(
    session: Session, conventions: Conventions, database: Engine | None, dimensions: list[DimensionPlan]
) -> None:
    for part in (part for dimension in dimensions for part in dimension.parts):
        if part.edits and part.target.table.has_triggers:
            session.warn(f"{part.label} has triggers. They are not rehearsed, and an undo does not reverse their work.")
    for name in (dimension.tables.bound.name for dimension in dimensions if dimension.parts):
        for other in other_names(conventions, name, database) if database else ():
            session.warn(
                f"The table of {name} is also declared as {other}, whose facts are not rehearsed and may be left"
                " outside their versions. Declare the table once, with all of its fact links."
            )


def _refuse_a_table_twice(dimensions: list[DimensionPlan]) -> None:
    seen: dict[tuple[str, ...], str] = {}
    for dimension in dimensions:
        home, name = dimension.tables.target.table.home, dimension.tables.bound.name
        if dimension.parts and home and seen.setdefault(home, name) != name:
            raise InputError(f"{seen[home]} and {name} are the same table. Repair one at a time, with only.")
