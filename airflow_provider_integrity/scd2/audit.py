"""One audit, from the conventions to the verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from ..model.audit_result import AuditResult, Finding
from ..model.conventions import Conventions, Severity
from ..model.errors import InputError
from ..probe.billing import bytes_billed
from ..probe.session import Session
from ..sources.locations import open_database
from ..storage.baselines import Baseline, apply_baseline
from .binding.dimension import BoundDimension
from .checks.unconfirmed_fields import warn_of_unconfirmed
from .detection.detect import detect
from .findings.baseline_entries import run_entries
from .findings.details import fill_in
from .findings.ranking import DimensionFindings, rank, read_findings
from .findings.result import make_result
from .open_tables import open_dimensions


def run_audit(
    session: Session,
    conventions: Conventions,
    database: object,
    add_previews: Callable[[BoundDimension, Sequence[Finding]], None],
    fail_on: Severity = "critical",
    max_findings: int = 0,
    since: datetime | None = None,
    baseline: Baseline | None = None,
    update_baseline: bool = False,
    only: str | None = None,
) -> AuditResult:
    """Bind, detect, rank, fill in, and make the result. `only` is the id of one finding to list in full."""
    engine = None if database is None else open_database(session, database, stream=conventions.stream)
    dimensions = []
    for bound in open_dimensions(session, conventions, engine):
        session.progress(f"Checking {bound.name}")
        warn_of_unconfirmed(bound, conventions)
        dimensions.append(DimensionFindings(bound, detect(bound, since=since)))
    known = None
    if baseline:
        seen = run_entries([each.detection for each in dimensions], fail_on)
        known = {id_ for id_, entry in seen.entries.items() if baseline.knows(id_, entry)}

    if only is None:
        session.progress("Ranking the findings")
        listed = rank(dimensions, max_findings, known)
    elif not (listed := [found for each in dimensions for found in read_findings(each, None, only)]):
        raise InputError(f"There is no finding {only} now. It was resolved, or is of another dimension.")

    for dimension in dimensions:
        bound = dimension.detection.bound
        if own := [each for each in listed if each.finding.dimension == bound.name]:
            fill_in(dimension, own, every_version=only is not None)
            add_previews(bound, [each.finding for each in own])

    result = make_result(dimensions, [each.finding for each in listed], engine, fail_on, since)
    result.queries = sum(each.queries for each in session.engines)
    result.bytes_billed = bytes_billed(session.engines)
    session.finish(result)
    if baseline:
        seen = replace(seen, listed=[each.finding.id for each in listed])
        apply_baseline(result, seen, baseline, update=update_baseline)
    return result
