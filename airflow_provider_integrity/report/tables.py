"""What the text and the HTML report say of each table of a whole database."""

from collections.abc import Callable

from ..model.database_result import DatabaseResult, KeyOrigin, TableOutcome, TableResult
from ..model.listing import listed
from .wording import Tone, count, leniency, recheck_sentences

TABLE_LABELS: dict[TableOutcome, tuple[str, Tone]] = {
    "missing": ("Missing", "bad"),
    "divergent": ("Divergent", "bad"),
    "no_verdict": ("No verdict", "warn"),
    "extra": ("Extra", "plain"),
    "match": ("Match", "good"),
}
"""Worst first."""
KEY_ORIGINS: dict[KeyOrigin, str] = {
    "spec": "from the spec",
    "source_primary": "primary key",
    "source_unique": "unique key",
    "target_primary": "the target's primary key",
    "target_unique": "the target's unique key",
    "whole_rows": "whole rows",
}
_MOST_NAMES = 12


def worst_first(result: DatabaseResult) -> list[TableResult]:
    order = list(TABLE_LABELS)
    return sorted(
        result.tables, key=lambda one: (order.index(one.verdict), not _is_in_doubt(one), not one.schema_differences)
    )


def _is_in_doubt(table: TableResult) -> bool:
    """It matches with a warning, other than the one that every empty table has."""
    return table.verdict == "match" and len(table.warnings) > (not table.source_rows)


def table_name(table: TableResult) -> str:
    is_renamed = table.source and table.target and table.source.casefold() != table.target.casefold()
    return f"{table.source} → {table.target}" if is_renamed else table.name


def key_words(table: TableResult) -> str:
    if table.key_from is None:
        return ""
    return f"{', '.join(table.key)} ({KEY_ORIGINS[table.key_from]})" if table.key else KEY_ORIGINS[table.key_from]


def database_sentence(result: DatabaseResult) -> str:
    totals = {outcome: result.totals.get(outcome, 0) for outcome in TABLE_LABELS}
    ours = sum(totals.values()) - totals["extra"]
    problems = [
        (totals["divergent"], "is divergent", "are divergent"),
        (totals["missing"], "is missing from the target", "are missing from the target"),
        (totals["no_verdict"], "has no verdict", "have no verdict"),
    ]
    said = ", ".join(count(*problem) for problem in problems if problem[0])
    sentences = [f"{totals['match']:,} of {count(ours, 'table')} {'matches' if totals['match'] == 1 else 'match'}"]
    sentences[0] += f"; {said}." if said else "."
    if totals["extra"]:
        sentences.append(f"The target has {count(totals['extra'], 'more table')}.")
    if differing := sum(bool(table.schema_differences) for table in result.tables):
        sentences.append(f"The schemas differ in {count(differing, 'table')}.")
    if doubted := sum(map(_is_in_doubt, result.tables)):
        sentences.append(f"{count(doubted, 'match comes', 'matches come')} with a warning.")
    if result.excluded:
        sentences.append(f"The spec leaves out {count(len(result.excluded), 'table')}.")
    if result.other_schemas:
        sentences.append(f"The source's other schemas were not checked: {listed(result.other_schemas, _MOST_NAMES)}.")
    if result.rerun:
        earlier = count(result.rerun.tables_not_read, "table")
        sentences.append(f"This rerun did not read the {earlier} that matched before.")
    return " ".join(sentences)


def shared_leniency(result: DatabaseResult) -> list[str]:
    """What holds for every table that was compared, and so is said once."""
    each = [leniency(table) for table in result.tables if table.key_from]
    return [line for line in each[0] if all(line in lines for lines in each)] if each else []


def own_caveats(table: TableResult, shared: list[str]) -> list[str]:
    return [
        *(recheck_sentences(table.report) if table.report else ()),
        *table.warnings,
        *(line for line in leniency(table) if line not in shared),
    ]


def is_clean(shared: list[str]) -> Callable[[TableResult], bool]:
    return lambda table: (
        table.verdict == "match"
        and not (table.schema_differences or any(table.totals.values()) or own_caveats(table, shared))
    )


def left_out(result: DatabaseResult, most: int | None = _MOST_NAMES) -> list[str]:
    """A match says nothing of these."""
    lists = {
        "Left out by the spec": result.excluded,
        "Views, which were not compared": result.views,
        f"Not read again since run {result.rerun and result.rerun.of_run} or before": (
            list(result.rerun.matched_before) if result.rerun else []
        ),
    }
    return [f"{title}: {listed(names, most or len(names))}" for title, names in lists.items() if names]
