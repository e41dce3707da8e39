"""An audit as text, and one of its findings in full."""

from collections import Counter

from ...model.audit_result import AuditResult, Finding, Impact, Incident
from ...model.quantities import size
from .. import findings
from ..escaping import cell_text, row_items
from ..findings import Interval, dates, lay_out, moment
from ..wording import check_outcomes, count, fact_impact, setting, tally
from .layout import Page, Span

_SEVERITY_STYLES = {"critical": "bad", "high": "warn", "medium": "plain", "low": "", "info": "dim"}
_MOST_INCIDENTS = 5
_MOST_DIMENSIONS = 12
_TRACK = 24
_GLYPHS = {"span": "=", "empty": "|", "inverted": "<"}


def write(page: Page, result: AuditResult) -> None:
    """Incidents come before findings, since one bad load trips many checks."""
    if result.incidents:
        page.heading("Incidents")
    for incident in result.incidents[:_MOST_INCIDENTS]:
        _write_incident(page, incident)
    page.more(len(result.incidents), _MOST_INCIDENTS)
    _write_checks(page, result)
    _write_findings(page, result)
    if result.bytes_billed is not None:
        page.line()
        page.paragraph(f"{count(result.queries, 'query', 'queries')}, {size(result.bytes_billed)} billed", style="dim")


def _write_impact(page: Page, impacts: list[Impact], indent: int) -> None:
    for impact in impacts:
        if impact.rows:
            page.paragraph(fact_impact(impact), lead=("At risk: ", "dim"), indent=indent)


def _write_unconfirmed(page: Page, finding: Finding, indent: int) -> None:
    if finding.unconfirmed:
        page.paragraph(", ".join(finding.unconfirmed), lead=("Rests on unconfirmed: ", "warn"), indent=indent)


def _finding_subject(page: Page, finding: Finding) -> list[str]:
    key = row_items(finding.key) if finding.key else [] if page.level == "counts" else ["the whole table"]
    column = finding.column and f"column {finding.column}"
    facts = finding.fact_table and f"facts {finding.fact_table}"
    return [finding.dimension, *key, *filter(None, [column, facts])]


def write_subject(page: Page, result: AuditResult) -> None:
    if result.dimensions:
        page.line()
    found = {dimension.name: findings.found_in(result, dimension.name) for dimension in result.dimensions}
    for dimension in sorted(result.dimensions, key=lambda each: not found[each.name])[:_MOST_DIMENSIONS]:
        extent = f"{count(dimension.rows, 'version')} of {count(dimension.keys, 'key')}"
        place = "" if dimension.table == dimension.name else f" in {dimension.table}"
        page.paragraph(
            f"{count(found[dimension.name], 'finding')}; {extent}{place}", lead=(f"{dimension.name}: ", "plain"), hang=4
        )
        if pinned := {name: dimension.reading[name] for name in ("version", "against") if name in dimension.reading}:
            page.paragraph(setting(pinned), lead=("Read at ", "dim"), indent=4, style="dim")
        _write_impact(page, dimension.impact, 4)
    page.more(len(result.dimensions), _MOST_DIMENSIONS)


def _write_incident(page: Page, incident: Incident) -> None:
    when = f", at {moment(incident.at)}" if incident.at else ""
    page.paragraph(incident.sentence, lead="- ")
    extent = f"{count(incident.keys, 'key')} of {incident.dimension}{when}"
    page.paragraph(f"{extent}: {tally(incident.checks)}", indent=4, style="dim")
    _write_impact(page, incident.impact, 4)
    if incident.prevention:
        page.paragraph(incident.prevention, lead=("To prevent it: ", "dim"), indent=4, hang=4)


def _write_checks(page: Page, result: AuditResult) -> None:
    if not result.checks:
        return
    page.heading("Checks", check_outcomes(result.checks))
    rows: list[list[Span]] = [
        [
            check.name,
            (check.severity, _SEVERITY_STYLES[check.severity]),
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
            (f"{finding.severity:<10}", _SEVERITY_STYLES[finding.severity]),
            f"{finding.id}  {finding.check}  ",
            (status, "bad" if status == "new" else "dim"),
        )
        page.items(_finding_subject(page, finding), indent=6)
        if finding.message:
            page.paragraph(finding.message, indent=6)
        _write_impact(page, finding.impact, 6)
        _write_unconfirmed(page, finding, 6)
    page.line()
    page.line(("To see a finding's rows: ", "dim"), f"integrity explain {shown[0].id} --conventions ...")


def write_explanation(page: Page, result: AuditResult, finding: Finding) -> None:
    page.line(
        (finding.severity.upper(), _SEVERITY_STYLES[finding.severity]),
        f": {finding.check}, finding {finding.id}",
        indent=0,
    )
    page.items(_finding_subject(page, finding))
    if finding.message:
        page.paragraph(finding.message)
    _write_impact(page, finding.impact, 2)
    _write_unconfirmed(page, finding, 2)
    if finding.accepted is not None:
        page.paragraph(finding.accepted, lead="Accepted: ")
    if finding.versions:
        _write_timeline(page, finding)
        _write_rows(page, finding)
    if incident := findings.incident_of(result, finding):
        page.bullets("Likely cause", [incident.sentence])
    if advice := findings.remedy(result, finding):
        page.bullets("Remedy", [advice])
    if finding.repair_sql:
        page.heading("Repair preview", "nothing was run; `integrity repair` makes the real plan")
        page.script(finding.repair_sql)


def _write_timeline(page: Page, finding: Finding) -> None:
    timeline = lay_out(finding)
    # Each step between two instants needs a character, or a short overlap would vanish.
    length = max(_TRACK, min(len(timeline.ticks) + 2, 200))
    page.heading("Timeline", "in order, not to scale")
    for number, bar in enumerate(timeline.bars, 1):
        glyph = "x" if bar.version.deleted and bar.shape == "span" else _GLYPHS[bar.shape]
        track = f"#{number:<8}{_draw(bar, glyph, length)}  "
        page.items([dates(bar.version.start, bar.version.end), *bar.notes], lead=[track])
    for interval in timeline.damage:
        track = f"{timeline.damage_name:<9}{_draw(interval, '^', length)}  "
        page.line((track + timeline.dates(interval), "bad"))


def _draw(interval: Interval, glyph: str, length: int) -> str:
    first = min(int(interval.left * length), length - 1)
    body = glyph * max(int(interval.right * length) - first, 1)
    return (" " * first + (f"{body[:-1]}>" if interval.right == 1 else body)).ljust(length)


def _write_rows(page: Page, finding: Finding) -> None:
    """The columns that tell the versions apart as a table, and the rest once."""
    rows = [version.cells for version in finding.versions]
    varying, shared = findings.split_columns(finding)
    page.heading(
        "Rows", count(len(rows), "version") + (f" of {finding.versions_total:,}" * (finding.versions_total > len(rows)))
    )
    if varying:
        lines = ([f"#{number}", *(cell_text(row.get(name)) for name in varying)] for number, row in enumerate(rows, 1))
        page.table(["", *varying], lines, align="<" * (len(varying) + 1))
    if shared:
        page.items(row_items(shared), lead=[("In each: ", "dim")] if len(rows) > 1 else [])
