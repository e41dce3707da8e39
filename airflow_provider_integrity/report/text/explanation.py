"""One finding in full, as text."""

from ...model.audit_result import AuditResult, Finding
from ..escaping import cell_text, row_items
from ..findings import incident_of, remedy, split_columns
from ..timeline import Bar, Stretch, dates, lay_out
from ..wording import count
from .audit import SEVERITY_STYLES, subject, write_impact, write_unconfirmed
from .page import Page

_TRACK = 24
_GLYPHS = {"span": "=", "empty": "|", "inverted": "<"}


def write(page: Page, result: AuditResult, finding: Finding) -> None:
    page.line(
        (finding.severity.upper(), SEVERITY_STYLES[finding.severity]),
        f": {finding.check}, finding {finding.id}",
        indent=0,
    )
    page.items(subject(page, finding))
    if finding.message:
        page.paragraph(finding.message)
    write_impact(page, finding.impact, 2)
    write_unconfirmed(page, finding, 2)
    if finding.accepted is not None:
        page.paragraph(finding.accepted, lead="Accepted: ")
    if finding.versions:
        _write_timeline(page, finding)
        _write_rows(page, finding)
    if incident := incident_of(result, finding):
        page.bullets("Likely cause", [incident.sentence])
    if advice := remedy(result, finding):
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
        track = f"#{number:<8}{_draw(bar, _glyph(bar), length)}  "
        page.items([dates(bar.version.start, bar.version.end), *bar.notes], lead=[track])
    for stretch in timeline.damage:
        track = f"{timeline.damage_name:<9}{_draw(stretch, '^', length)}  "
        page.line((track + timeline.dates(stretch), "bad"))


def _glyph(bar: Bar) -> str:
    return "x" if bar.version.deleted and bar.shape == "span" else _GLYPHS[bar.shape]


def _draw(stretch: Stretch, glyph: str, length: int) -> str:
    first = min(int(stretch.left * length), length - 1)
    body = glyph * max(int(stretch.right * length) - first, 1)
    return (" " * first + (f"{body[:-1]}>" if stretch.right == 1 else body)).ljust(length)


def _write_rows(page: Page, finding: Finding) -> None:
    """The columns that tell the versions apart as a table, and the rest once."""
    rows = [version.cells for version in finding.versions]
    varying, shared = split_columns(finding)
    page.heading(
        "Rows", count(len(rows), "version") + (f" of {finding.versions_total:,}" * (finding.versions_total > len(rows)))
    )
    if varying:
        lines = ([f"#{number}", *(cell_text(row.get(name)) for name in varying)] for number, row in enumerate(rows, 1))
        page.table(["", *varying], lines, align="<" * (len(varying) + 1))
    if shared:
        page.items(row_items(shared), lead=[("In each: ", "dim")] if len(rows) > 1 else [])
