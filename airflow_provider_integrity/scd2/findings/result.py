"""Put an audit's result together: the verdict, each dimension's summary, each check's outcome, and the warnings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from ...model.audit_result import AuditResult, CheckResult, DimensionSummary, Finding, Impact, Incident
from ...model.conventions import SEVERITIES, Severity
from ...probe.engines.base import Engine
from ...probe.sql import sql
from ..binding.dimension import BoundDimension
from ..checks import CHECKS, Check
from ..checks.unconfirmed_fields import under_verdict
from ..detection.detect import Detection
from ..detection.table_profile import count_members
from ..sql.nodes import at
from .baseline_entries import fails
from .facts_at_risk import impact_size
from .ranking import DimensionFindings


def make_result(
    dimensions: Sequence[DimensionFindings],
    listed: list[Finding],
    database: Engine | None,
    fail_on: Severity,
    since: datetime | None,
) -> AuditResult:
    detections = [each.detection for each in dimensions]
    checks = [check for detection in detections for check in _check_results(detection)]
    failed = sorted((check for check in checks if check.findings), key=lambda check: SEVERITIES.index(check.severity))
    totals: Counter[str] = Counter()
    for check in failed:
        totals[check.check] += check.findings
    accepted = sum(detection.accepted for detection in detections)
    incidents = [incident for each in dimensions for incident in each.incidents]
    return AuditResult(
        verdict="divergent" if fails([check.severity for check in failed], fail_on) else "match",
        fail_on=fail_on,
        since=since and f"{since.isoformat()}Z",
        dimensions=[_summary(each, database) for each in dimensions],
        totals=dict(totals),
        accepted=accepted,
        checks=checks,
        incidents=_worst_first(incidents, checks),
        findings=listed,
        truncated=len(listed) < totals.total() + accepted,
        warnings=[warning for detection in detections for warning in _warnings(detection)],
    )


def _worst_first(incidents: list[Incident], checks: list[CheckResult]) -> list[Incident]:
    severities = {(check.dimension, check.check): SEVERITIES.index(check.severity) for check in checks}

    def weight(incident: Incident) -> tuple[int, Decimal, int, int]:
        worst = min(severities[incident.dimension, check] for check in incident.checks)
        return -worst, *impact_size(incident.impact), incident.keys

    return sorted(incidents, key=weight, reverse=True)


def _summary(dimension: DimensionFindings, database: Engine | None) -> DimensionSummary:
    declared, detection = dimension.declared, dimension.detection
    conventions, scope = declared.conventions, detection.inputs.scope
    home = database if conventions.table and database else declared.engine
    return DimensionSummary(
        name=declared.name,
        table=declared.relation.label,
        database=database.label if conventions.table and database else "",
        engine=home.name,
        path=home.path if declared.engine.path == home.path else "streamed",
        rows=detection.profile.rows,
        keys=detection.members,
        keys_in_scope=count_members(scope.rows, detection.inputs.runner) if scope else None,
        impact=_joint_impact(dimension),
        conventions=conventions.model_dump(mode="json", exclude_defaults=True)
        | conventions.model_dump(mode="json", include={"interval", "open_end", "deletes"}),
        reading=declared.relation.reading | _other_versions(declared),
        unconfirmed=[each.name(declared) for each in under_verdict(declared)],
    )


def _other_versions(dimension: BoundDimension) -> dict[str, Any]:
    """Of the lake tables that it was checked against."""
    others = [*(facts.relation for facts in dimension.facts), *dimension.calendars, dimension.source]
    versions = {one.label: one.reading["version"] for one in others if one and "version" in one.reading}
    return {"against": [{"table": name, "version": at} for name, at in versions.items()]} if versions else {}


def _joint_impact(dimension: DimensionFindings) -> list[Impact]:
    """Of all the findings that are not accepted."""
    violations = dimension.detection.violations
    if violations is None or not (at_risk := dimension.at_risk).columns:
        return []
    totals = at(at_risk.totals(violations, ["accepted"]), "r")
    query = sql("SELECT $sums FROM $totals WHERE accepted = 0", sums=at_risk.columns, totals=totals)
    rows = dimension.detection.runner.rows(query)
    return at_risk.read(rows[0]) if rows else []


def _check_results(detection: Detection) -> list[CheckResult]:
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


def _warnings(detection: Detection) -> Iterator[str]:
    bound, profile, in_force = detection.bound, detection.profile, detection.selection.accepted
    for acceptance in bound.conventions.accept:
        if acceptance.id not in in_force:
            yield f"The acceptance of {acceptance.id} in {bound.name} expired on {acceptance.expires}."
    if detection.inputs.scope is None and (unused := len(in_force) - detection.accepted) > 0:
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
