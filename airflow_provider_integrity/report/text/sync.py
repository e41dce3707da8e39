"""A sync's plan, an applied sync or an undo, as text."""

from ...model.listing import first_few
from ...model.sync_result import AggregateMove, SyncResult
from .. import plans
from ..escaping import row_items
from ..wording import count, tally
from .layout import Page
from .plan import one_for_each_step, write_sample
from .plan import write_subject as write_subject

_MOST_COLUMNS = 8
_MOST_GROUPS = 5
_KEYS_PER_REASON = 5


def write(page: Page, result: SyncResult) -> None:
    _write_steps(page, result)
    _write_aggregates(page, result)
    _write_samples(page, result)
    _write_left(page, result)
    if result.rows_exported is not None:
        page.line()
        page.paragraph(f"Exported from the source: {count(result.rows_exported, 'row')}.")


def _write_steps(page: Page, result: SyncResult) -> None:
    if found := tally(result.totals):
        page.heading("What differed" if result.applied else "What differs")
        page.paragraph(f"{found}; the target {'had' if result.applied else 'has'} {count(result.target_rows, 'row')}")
    if result.steps:
        page.heading("Steps")
    for number, step in enumerate(result.steps, 1):
        page.paragraph(f"{count(step.rows, 'row')}: {step.description}", lead=f"{number:>2}. ")
        if step.name == "update" and result.column_counts:
            names = [f"{name} ({rows:,})" for name, rows in result.column_counts.items()]
            page.items(first_few(names, 20), lead=[("Columns: ", "dim")], indent=6)


def _write_aggregates(page: Page, result: SyncResult) -> None:
    if not result.aggregates or page.level == "counts":
        return
    page.heading("Aggregates", "of the target, beside the source's")
    rows = ([each.name, *plans.moves(each, known=not each.unknown)] for each in result.aggregates if not each.group_by)
    if table := list(rows):
        page.table(["", "before", "after", "change", "source"], table, align="<>>>>")
    for aggregate in result.aggregates:
        if aggregate.unknown:
            page.paragraph(f"{aggregate.name}: {aggregate.unknown}", style="dim")
        elif aggregate.group_by:
            _write_groups(page, aggregate)


def _write_groups(page: Page, aggregate: AggregateMove) -> None:
    page.paragraph(f"{aggregate.name}: {plans.groups_sentence(aggregate)}")
    if groups := aggregate.groups[:_MOST_GROUPS]:
        rows = ([", ".join(row_items(group.group, 30)), *plans.moves(group)] for group in groups)
        page.table(["", "before", "after", "", "source"], rows, align="<>>>>", indent=4)
        page.more(aggregate.groups_moved, len(groups), indent=4)


def _write_samples(page: Page, result: SyncResult) -> None:
    for number, sample in enumerate(one_for_each_step(result.samples) if page.top else ()):
        names = plans.changed_columns(sample.rows)
        if any(plans.fate(row) != "changed" for row in sample.rows):
            names += [name for name in plans.columns(sample.rows) if name not in names and name not in sample.key]
        title = first_few(row_items(sample.key), _MOST_COLUMNS)
        write_sample(page, title, sample, names[:_MOST_COLUMNS], first=not number)
        if names[_MOST_COLUMNS:]:
            page.line((f"... and {count(len(names) - _MOST_COLUMNS, 'more column')}", "dim"), indent=4)


def _write_left(page: Page, result: SyncResult) -> None:
    if result.left:
        page.heading("Left as they are", count(result.keys_left, "key"))
    for left in result.left:
        page.paragraph(f"{count(left.count, 'key')}: {left.sentence}", lead="- ")
        keys = left.keys[: min(page.top, _KEYS_PER_REASON)]
        for key in keys:
            page.items(first_few(row_items(key), _MOST_COLUMNS), indent=6)
        if keys:
            page.more(left.count, len(keys), indent=6)
