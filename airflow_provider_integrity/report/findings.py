"""Views of an audit that the text and the HTML report share."""

from typing import NamedTuple

from ..model.audit_result import AuditResult, CheckResult, Finding, Incident
from ..model.conventions import SEVERITIES, Severity
from ..model.result import Row


class VersionColumns(NamedTuple):
    varying: list[str]
    """Those that tell a finding's versions apart."""
    shared: Row


class FailedCheck(NamedTuple):
    name: str
    severity: Severity
    findings: int
    dimensions: list[str]


def split_columns(finding: Finding) -> VersionColumns:
    rows = [version.cells for version in finding.versions]
    names = dict.fromkeys(name for row in rows for name in row)
    varying = [name for name in names if len({repr(row.get(name)) for row in rows}) > 1]
    return VersionColumns(varying, {name: rows[0].get(name) for name in names if name not in varying})


def failed_checks(result: AuditResult) -> list[FailedCheck]:
    """Each check that has findings, summed over the dimensions, worst first."""
    groups: dict[tuple[str, Severity], list[CheckResult]] = {}
    for check in result.checks:
        if check.findings:
            groups.setdefault((check.check, check.severity), []).append(check)
    failed = [
        FailedCheck(name, severity, sum(each.findings for each in checks), [each.dimension for each in checks])
        for (name, severity), checks in groups.items()
    ]
    return sorted(failed, key=lambda check: (SEVERITIES.index(check.severity), -check.findings))


def remedy(result: AuditResult, finding: Finding) -> str:
    return next((check.remedy for check in result.checks if check.check == finding.check and check.remedy), "")


def incident_of(result: AuditResult, finding: Finding) -> Incident | None:
    return next((incident for incident in result.incidents if incident.id == finding.incident), None)


def total(result: AuditResult) -> int:
    """Accepted findings are listed, but are not in the totals."""
    return max(sum(result.totals.values()) + result.accepted, len(result.findings))


def found_in(result: AuditResult, dimension: str) -> int:
    return sum(check.findings for check in result.checks if check.dimension == dimension)
