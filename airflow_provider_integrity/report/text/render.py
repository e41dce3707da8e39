"""Put a text report together: the verdict first, then what differs, how much, and why."""

import os
import sys
from functools import partial
from typing import TextIO

from ...model.audit_result import AuditResult
from ...model.reconcile_result import ReconcileResult
from ...model.result import ErrorResult, Result
from ...model.summary_result import SummaryResult
from ..disclosure import disclosed
from ..headlines import headline_parts
from ..wording import WITHHELD, baseline_sentence, caveats, duration, tables_worst_first
from . import audit, database, doctor, reconcile, repair, sync
from .layout import Page

_SECTIONS = {
    "reconcile": reconcile,
    "reconcile_database": database,
    "scd2_audit": audit,
    "repair": repair,
    "sync": sync,
    "doctor": doctor,
}


def render_text(result: Result, *, disclose: str = "values", top: int = 20, colour: bool = False) -> str:
    """`top` caps the differences or findings shown, never the totals."""
    result = disclosed(result, disclose)
    page = Page(level=result.disclosure, top=top, colour=colour)
    if isinstance(result, ErrorResult):
        _write_error(page, result)
        return str(page)
    word, tone, sentence = headline_parts(result)
    page.paragraph(sentence, lead=(f"{word.upper()}: ", tone), indent=0, hang=2)
    if isinstance(result, SummaryResult):
        _write_tables(page, result)
        return str(page)
    sections = _SECTIONS[result.kind]
    sections.write_subject(page, result)
    if isinstance(result, ReconcileResult | AuditResult) and result.baseline:
        page.heading("Baseline")
        page.paragraph(baseline_sentence(result.baseline))
        page.line((result.baseline.location, "dim"))
    page.bullets("Warnings", caveats(result))
    sections.write(page, result)
    _write_footer(page, result)
    return str(page)


def render_explanation(result: AuditResult, *, disclose: str = "values", colour: bool = False) -> str:
    """Each finding of the result in full, as `explain` gives it: its rows, a timeline and its repair SQL."""
    result = disclosed(result, disclose)
    page = Page(level=result.disclosure, top=0, colour=colour)
    for finding in result.findings:
        audit.write_explanation(page, result, finding)
    page.bullets("Warnings", result.warnings)
    _write_footer(page, result)
    return str(page)


def print_text(result: Result, *, disclose: str = "values", top: int = 20, file: TextIO | None = None) -> None:
    """In colour on a terminal, unless NO_COLOR is set."""
    _print(partial(render_text, result, disclose=disclose, top=top), file or sys.stdout)


def print_explanation(result: AuditResult, *, disclose: str = "values", file: TextIO | None = None) -> None:
    _print(partial(render_explanation, result, disclose=disclose), file or sys.stdout)


def _print(render: partial[str], file: TextIO) -> None:
    text = render(colour=file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb")
    encoding = file.encoding or "utf-8"
    file.write(text.encode(encoding, "backslashreplace").decode(encoding))
    file.flush()


def _write_error(page: Page, result: ErrorResult) -> None:
    """Not wrapped, since a message may hold a command to copy, and people search logs for it."""
    first, *rest = f"{result.message}\n{result.detail}".strip().split("\n")
    page.line(("NO VERDICT: ", "warn"), first, indent=0)
    for line in rest:
        page.line(line)
    if result.subject:
        page.line(("While checking: ", "dim"), result.subject)
    if result.retryable:
        page.line(("Another try may work.", "dim"))


def _write_tables(page: Page, result: SummaryResult) -> None:
    page.bullets("Warnings", result.warnings)
    shown = tables_worst_first(result)[: page.top]
    if shown:
        page.heading("Tables", "worst first")
    for table, word, tone in shown:
        page.line((f"{word.lower():<12}", tone), table.name)
        page.paragraph(table.headline, indent=14, style="dim")
    page.more(sum(result.totals.values()), len(shown))


def _write_footer(page: Page, result: Result) -> None:
    page.line()
    if result.disclosure in WITHHELD:
        page.line((WITHHELD[result.disclosure], "dim"), indent=0)
    details = [
        result.run_id and f"run {result.run_id}",
        result.started_at,
        duration(result.seconds),
        f"integrity {result.version}".strip(),
    ]
    page.paragraph(", ".join(filter(None, details)), indent=0, style="dim")
