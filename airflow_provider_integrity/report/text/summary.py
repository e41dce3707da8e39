"""A summary as text: the tables that did not match come first."""

from ...model.summary_result import SummaryResult
from ..wording import tables_worst_first
from .layout import Page


def write_subject(page: Page, result: SummaryResult) -> None:
    """Its tables are its subject."""


def write(page: Page, result: SummaryResult) -> None:
    shown = tables_worst_first(result)[: page.top]
    if shown:
        page.heading("Tables", "worst first")
    for table, word, tone in shown:
        page.line((f"{word.lower():<12}", tone), table.name)
        page.paragraph(table.headline, indent=14, style="dim")
    page.more(result.totals.match + result.problem_count, len(shown))
