"""A whole database as text."""

from ...model.database_result import DatabaseResult, TableResult
from ...model.quantities import size
from ..headlines import table_sentence
from ..tables import TABLE_LABELS, key_words, left_out, own_caveats, shared_leniency, table_name, worst_first
from ..wording import partition_sentence, schema_sentence
from .layout import Page
from .reconcile import write_difference

_KEYS_PER_TABLE = 3
_NOTES_PER_TABLE = 6
_PARTITIONS_PER_TABLE = 10


def write_subject(page: Page, result: DatabaseResult) -> None:
    page.line()
    for name, side in (("source", result.source), ("target", result.target)):
        page.paragraph(side.name + ", in one snapshot" * side.one_snapshot, lead=f"{name}  ")
    if result.bytes_billed is not None:
        page.paragraph(size(result.bytes_billed), lead="billed  ")


def write(page: Page, result: DatabaseResult) -> None:
    tables, shared = worst_first(result), shared_leniency(result)
    each = [(table, [*map(schema_sentence, table.schema_differences), *own_caveats(table, shared)]) for table in tables]
    noted = [(table, notes) for table, notes in each if table.verdict != "match" or notes]
    if noted:
        page.heading("To look at", "worst first")
    for table, notes in noted[: page.top]:
        _write_table(page, table, notes)
    page.more(len(noted), page.top)
    if matched := [table for table in tables if table.verdict == "match"]:
        page.heading("Tables that match")
        rows = ([table_name(table), f"{table.source_rows or 0:,}", key_words(table)] for table in matched[: page.top])
        page.table(["table", "rows", "key"], rows, align="<><")
        page.more(len(matched), page.top)
    page.bullets("Scope and leniency", shared)
    page.bullets("Not checked", left_out(result))


def _write_table(page: Page, table: TableResult, notes: list[str]) -> None:
    word, tone = TABLE_LABELS[table.verdict]
    by = f"  by {key_words(table)}" if table.verdict == "divergent" else ""
    page.line((f"{word.lower():<12}", tone), table_name(table), (by, "dim"))
    if table.verdict != "match" or table.report:
        page.paragraph(table_sentence(table), indent=4)
    if partitions := partition_sentence(table, _PARTITIONS_PER_TABLE):
        page.paragraph(partitions, indent=4)
    if table.error and table.error.detail:
        page.paragraph(table.error.detail, indent=4, style="dim")
    if table.report:
        for difference in table.report.differences[:_KEYS_PER_TABLE]:
            write_difference(page, table.report, difference, indent=4)
    for note in notes[:_NOTES_PER_TABLE]:
        page.paragraph(note, lead="- ", indent=4)
    page.more(len(notes), _NOTES_PER_TABLE, indent=4)
