"""An audit as text: incidents before findings, since one bad load trips many checks."""

from collections import Counter

from ...model.audit_result import AuditResult, Finding, Impact, Incident
from .. import findings
from ..escaping import row_items
from ..timeline import moment
from ..wording import check_outcomes, count, fact_impact, tally
from .page import Page, Span

SEVERITY_STYLES = {"critical": "bad", "high": "warn", "medium": "plain", "low": "", "info": "dim"}
_MOST_INCIDENTS = 5
_MOST_DIMENSIONS = 12


def write(page: Page, result: AuditResult) -> None:
    if result.incidents:
        page.heading("Incidents")
    for incident in result.incidents[:_MOST_INCIDENTS]:
        _write_incident(page, incident)
    page.more(len(result.incidents), _MOST_INCIDENTS)
    _write_checks(page, result)
    _write_findings(page, result)


def write_impact(page: Page, impacts: list[Impact], indent: int) -> None:
    for impact in impacts:
        if impact.rows:
            page.paragraph(fact_impact(impact), lead=("At risk: ", "dim"), indent=indent)


def write_unconfirmed(page: Page, finding: Finding, indent: int) -> None:
    if finding.unconfirmed:
        page.paragraph(", ".join(finding.unconfirmed), lead=("Rests on unconfirmed: ", "warn"), indent=indent)


def subject(page: Page, finding: Finding) -> list[str]:
    key = row_items(finding.key) if finding.key else [] if page.level == "counts" else ["the whole table"]
    column = finding.column and f"column {finding.column}"
    facts = finding.fact_table and f"facts {finding.fact_table}"
    return [finding.dimension, *key, *filter(None, [column, facts])]


def write_subject(page: Page, result: AuditResult) -> None:
    if result.dimensions:
        page.line()
    found = {dimension.name: findings.found_in(result, dimension.name) for dimension in result.dimensions}
    for dimension in sorted(result.dimensions, key=lambda each: not found[each.name])[:_MOST_DIMENSIONS]:
        size = f"{count(dimension.rows, 'version')} of {count(dimension.keys, 'key')}"
        place = "" if dimension.table == dimension.name else f" in {dimension.table}"
        page.paragraph(
            f"{count(found[dimension.name], 'finding')}; {size}{place}", lead=(f"{dimension.name}: ", "plain"), hang=4
        )
        write_impact(page, dimension.impact, 4)
    page.more(len(result.dimensions), _MOST_DIMENSIONS)


def _write_incident(page: Page, incident: Incident) -> None:
    when = f", at {moment(incident.at)}" if incident.at else ""
    page.paragraph(incident.sentence, lead="- ")
    extent = f"{count(incident.keys, 'key')} of {incident.dimension}{when}"
    page.paragraph(f"{extent}: {tally(incident.checks)}", indent=4, style="dim")
    write_impact(page, incident.impact, 4)
    if incident.prevention:
        page.paragraph(incident.prevention, lead=("To prevent it: ", "dim"), indent=4, hang=4)


def _write_checks(page: Page, result: AuditResult) -> None:
    if not result.checks:
        return
    page.heading("Checks", check_outcomes(result.checks))
    rows: list[list[Span]] = [
        [
            check.name,
            (check.severity, SEVERITY_STYLES[check.severity]),
            f"{check.findings:,}",
            count(len(check.dimensions), "dimension") if check.dimensions[1:] else check.dimensions[0],
        ]
        for check in findings.failed_checks(result)
    ]
    page.table([""] * 4, rows, align="<<><")
    not_run = Counter(check.check for check in result.checks if check.outcome == "not_run")
    if not_run:
        everywhere = max(len(result.dimensions), 1)
        names = [name if times >= everywhere else f"{name} (on {times})" for name, times in not_run.items()]
        page.items(names, lead=[("Not run: ", "dim")])


def _write_findings(page: Page, result: AuditResult) -> None:
    shown = result.findings[: page.top]
    if not shown:
        return
    order = "new first" if result.baseline else "worst first"
    page.heading("Findings", f"{len(shown):,} of {findings.total(result):,}, {order}")
    for finding in shown:
        status = "accepted" if finding.accepted is not None else finding.status or ""
        page.line(
            (f"{finding.severity:<10}", SEVERITY_STYLES[finding.severity]),
            f"{finding.id}  {finding.check}  ",
            (status, "bad" if status == "new" else "dim"),
        )
        page.items(subject(page, finding), indent=6)
        if finding.message:
            page.paragraph(finding.message, indent=6)
        write_impact(page, finding.impact, 6)
        write_unconfirmed(page, finding, 6)
    page.line()
    page.line(("To see a finding's rows: ", "dim"), f"integrity explain {shown[0].id} --conventions ...")
