"""A reconcile as text."""

from ...model.listing import first_few
from ...model.quantities import size
from ...model.reconcile_result import AggregateResult, CellPair, Difference, ReconcileResult
from ...model.spec import KINDS
from ..escaping import Segment, joined, pair_segments, row_items
from ..headlines import further_reasons
from ..wording import (
    KIND_MEANINGS,
    TIER_NAMES,
    aggregate_outcome,
    amounts,
    count,
    duration,
    leniency,
    partition_sentence,
    row_counts,
    schema_sentence,
    setting,
)
from .layout import WIDTH, Page, Span

_MOST_GROUPS = 5
_MOST_COLUMNS = 8
_MOST_CELLS = 6
_MOST_SCHEMA_LINES = 20
_MOST_PARTITIONS = 40
_OUTCOME_STYLES = {"passed": "good", "failed": "bad", "not_run": "dim"}


def write_subject(page: Page, result: ReconcileResult) -> None:
    page.line()
    width = len(f"{max(result.source.rows, result.target.rows):,}")
    for name, side in (("source", result.source), ("target", result.target)):
        page.paragraph(side.name, lead=f"{name}  {side.rows:>{width},} {'row ' if side.rows == 1 else 'rows'}  ")
    if result.columns:
        key = ", ".join(result.key) or "none, so whole rows are compared"
        page.paragraph(f"{key}; {count(len(result.columns), 'column')} compared", lead="key     ")


def write(page: Page, result: ReconcileResult) -> None:
    _write_totals(page, result)
    if partitions := partition_sentence(result, _MOST_PARTITIONS):
        page.heading("Partitions")
        page.paragraph(partitions)
    page.bullets("Schema", first_few(list(map(schema_sentence, result.schema_differences)), _MOST_SCHEMA_LINES))
    _write_aggregates(page, result)
    _write_patterns(page, result)
    _write_differences(page, result)
    page.bullets("Scope and leniency", leniency(result))
    _write_evidence(page, result)


def _write_totals(page: Page, result: ReconcileResult) -> None:
    reasons = further_reasons(result)
    kinds = [kind for kind in KINDS if result.totals.get(kind)]
    columns = sorted(result.column_counts.items(), key=lambda item: -item[1])
    if not (reasons or kinds or result.differing_columns):
        return
    page.heading("What differs")
    page.table(
        ["", "", ""], ([kind, f"{result.totals[kind]:,}", (KIND_MEANINGS[kind], "dim")] for kind in kinds), align="<><"
    )
    if names := [f"{name} ({keys:,})" for name, keys in columns if keys] or result.differing_columns:
        page.items(first_few(names, 20), lead=["Columns: "])
    for reason in reasons:
        page.paragraph(reason, lead="- ")


def _write_aggregates(page: Page, result: ReconcileResult) -> None:
    if not result.aggregates:
        return
    page.heading("Aggregates")
    plain = [aggregate for aggregate in result.aggregates if not aggregate.group_by]
    if plain and page.level == "counts":
        page.table(["", ""], ([each.name, aggregate_outcome(each)] for each in plain), align="<<")
    elif plain:
        rows: list[list[Span]] = [[each.name, *amounts(each), aggregate_outcome(each)] for each in plain]
        page.table(["", "source", "target", "difference", ""], rows, align="<>>><")
    for aggregate in result.aggregates:
        if aggregate.group_by:
            _write_groups(page, aggregate)


def _write_groups(page: Page, aggregate: AggregateResult) -> None:
    groups = f"{aggregate.groups_failed:,} of " * (not aggregate.passed) + count(aggregate.groups_total, "group")
    outcome, _ = aggregate_outcome(aggregate)
    page.paragraph(f"{aggregate.name}: {outcome} in {groups} by {', '.join(aggregate.group_by)}")
    if failed := [group for group in aggregate.groups if not group.passed][:_MOST_GROUPS]:
        rows = ([", ".join(row_items(group.group, 30)), *amounts(group)] for group in failed)
        page.table(["", "source", "target", "difference"], rows, align="<>>>", indent=4)
        page.more(aggregate.groups_failed, len(failed), indent=4)


def _write_patterns(page: Page, result: ReconcileResult) -> None:
    if result.patterns:
        page.heading("Why")
    for pattern in result.patterns[:_MOST_COLUMNS]:
        page.paragraph(f"{pattern.sentence} {pattern.detail or ''}", lead="- ")
        if pattern.rule:
            page.paragraph(pattern.rule, lead=("To accept it: ", "dim"), indent=4)
        if pattern.advice:
            page.paragraph(pattern.advice, indent=4, style="dim")
    page.more(len(result.patterns), _MOST_COLUMNS)


def _write_differences(page: Page, result: ReconcileResult) -> None:
    shown = _of_every_kind(result.differences, page.top)
    if not shown:
        return
    total = sum(result.totals.values())
    arrow = "; source -> target" if page.level == "values" and any(each.columns for each in shown) else ""
    page.heading("Differences", f"{len(shown):,} of {total:,}{arrow}")
    for difference in shown:
        write_difference(page, result, difference)


def write_difference(page: Page, result: ReconcileResult, difference: Difference, indent: int = 2) -> None:
    status: list[Span] = (
        [(f"{difference.status:<7}", "bad" if difference.status == "new" else "dim")] if difference.status else []
    )
    page.items(
        first_few(row_items(difference.key), _MOST_COLUMNS), lead=[*status, f"{difference.kind:<12}"], indent=indent
    )
    if rows := row_counts(difference):
        page.line((rows, "dim"), indent=indent + 4)
    if difference.cells:
        columns = len(result.columns) - len(result.key)
        page.items(first_few(row_items(difference.cells, 30), _MOST_CELLS, of=columns), indent=indent + 4)
    if page.level == "values":
        for column, cells in list(difference.columns.items())[:_MOST_COLUMNS]:
            _write_cells(page, column, cells, indent + 4)
        page.more(len(difference.columns), _MOST_COLUMNS, indent=indent + 4)
    elif difference.columns:
        page.items(first_few(list(difference.columns), _MOST_COLUMNS), lead=["in "], indent=indent + 4)


def _of_every_kind(differences: list[Difference], top: int) -> list[Difference]:
    """New ones first, then some of every kind, so that a thousand missing keys do not hide one drifted row."""
    seen = dict.fromkeys(KINDS, 0)
    ranks = []
    for position, difference in enumerate(differences):
        seen[difference.kind] += 1
        ranks.append((difference.status == "known", seen[difference.kind], position))
    return [differences[position] for position in sorted(rank[-1] for rank in sorted(ranks)[:top])]


def _write_cells(page: Page, column: str, cells: CellPair, indent: int) -> None:
    source, target = pair_segments(cells.source, cells.target, 54)
    if indent + len(f"{column}: {joined(source)} -> {joined(target)}") <= WIDTH:
        page.line(f"{column}: ", *_spans(source), (" -> ", "dim"), *_spans(target), indent=indent)
    else:
        page.line(f"{column}:", indent=indent)
        page.line(*_spans(source), indent=indent + 5)
        page.line(("-> ", "dim"), *_spans(target), indent=indent + 2)


def _spans(segments: list[Segment]) -> list[Span]:
    return [(segment.text, "differs" if segment.differs else "") for segment in segments]


def _write_evidence(page: Page, result: ReconcileResult) -> None:
    if not result.tiers:
        return
    page.heading("Tiers")
    rows: list[list[Span]] = [
        [
            TIER_NAMES[tier.name],
            (tier.outcome.replace("_", " "), _OUTCOME_STYLES[tier.outcome]),
            duration(tier.seconds) if tier.seconds else "",
            count(tier.queries, "query", "queries") if tier.queries else "",
            f"{count(tier.rows_moved, 'row')} moved" if tier.rows_moved else "",
        ]
        for tier in result.tiers
    ]
    page.table([""] * 5, rows, align="<<>>>")
    for name, side in (("source", result.source), ("target", result.target)):
        reading = f"; read with {setting(side.reading)}" if side.reading else ""
        work = f"{count(side.queries, 'query', 'queries')}, {count(side.rows_moved, 'row')} moved"
        work += "" if side.bytes_billed is None else f", {size(side.bytes_billed)} billed"
        page.paragraph(f"{side.engine} ({side.path}), {work}{reading}", lead=(f"{name}: ", "dim"), style="dim")
