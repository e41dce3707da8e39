"""What a report says about a dimension besides its findings."""

from collections.abc import Iterator
from typing import Literal

from ...model.audit_result import CheckResult, DimensionSummary
from ...probe.engines.base import Engine
from ..binding.dimension import BoundDimension
from ..checks import CHECKS, Check
from ..detection.detect import Detection
from ..detection.table_profile import count_members
from ..unconfirmed import under_verdict
from .ranking import Listing


def dimension_summary(declared: BoundDimension, listing: Listing, database: Engine | None) -> DimensionSummary:
    detection, conventions = listing.detection, declared.conventions
    home = database if conventions.table and database else declared.engine
    path: Literal["embedded", "pushdown", "streamed"] = home.path if declared.engine.path == home.path else "streamed"
    return DimensionSummary(
        name=declared.name,
        table=declared.relation.label,
        engine=home.name,
        path=path,
        rows=detection.profile.rows,
        keys=detection.members,
        keys_in_scope=count_members(detection.scope.rows, detection.runner) if detection.scope else None,
        impact=listing.joint_impact(),
        conventions=conventions.model_dump(mode="json", exclude_defaults=True)
        | conventions.model_dump(mode="json", include={"interval", "open_end", "deletes"}),
        reading=declared.relation.reading,
        unconfirmed=[doubt.name(declared) for doubt in under_verdict(declared)],
    )


def check_results(detection: Detection) -> list[CheckResult]:
    selection = detection.selection
    return [
        CheckResult(
            check=check.id,
            dimension=detection.bound.name,
            severity=selection.severity(check.id),
            outcome="failed" if detection.totals[check.id] else "passed" if selection.runs(check.id) else "not_run",
            findings=detection.totals[check.id],
            reason=selection.not_run.get(check.id) or _partly_run(detection, check),
            summary=check.summary,
            remedy=check.remedy,
            seconds=round(selection.seconds[check.id], 4),
        )
        for check in CHECKS.values()
    ]


def warnings(detection: Detection) -> Iterator[str]:
    bound, profile, in_force = detection.bound, detection.profile, detection.selection.accepted
    for acceptance in bound.conventions.accept:
        if acceptance.id not in in_force:
            yield f"The acceptance of {acceptance.id} in {bound.name} expired on {acceptance.expires}."
    if detection.scope is None and (unused := len(in_force) - detection.accepted) > 0:
        yield f"{unused:,} of the ids that {bound.name} accepts match no finding of this run."
    if bound.current_flag and profile.open_rows and not profile.flagged_rows:
        yield f"{bound.current_flag.name} marks no row of {bound.name} as current. Is current_value right?"
    for link in bound.facts:
        if bound.axis.zone and link.times and link.times.is_taken_for_utc:
            yield f"{bound.name} declares a timezone and {link.name} does not, so its event times were read as UTC."
        if link.times and link.times.days_are_taken_for_utc:
            yield f"{link.name} declares a timezone and {bound.name} does not, so its windows were read as UTC days."
    if profile.too_fine:
        yield f"Some windows of {bound.name} are finer than a microsecond. They were checked to the microsecond."


def _partly_run(detection: Detection, check: Check) -> str | None:
    names = ", ".join(link.name for link in detection.selection.links_left_out(check))
    return f"it did not run on {names}, as it needs {' and '.join(check.link_needs)}" if names else None
