"""A repair plan, an applied repair or an undo, as text. The script itself is too long for a log."""

from ...model.repair_result import RepairResult, Sample, SampleRow
from ...model.result import Row
from ..escaping import cell_text, row_items
from ..wording import count, fact_impact, repair_details, tally
from .layout import Page, Span


def write_subject(page: Page, result: RepairResult) -> None:
    page.line()
    for name, value in repair_details(result).items():
        page.paragraph(value, lead=f"{name:<10}")


def write(page: Page, result: RepairResult) -> None:
    _write_steps(page, result)
    if checks := list(dict.fromkeys([*result.closed, *result.left_totals])):
        page.heading("Findings")
        rows = (
            [check, f"{result.closed.get(check, 0):,}", f"{result.left_totals.get(check, 0):,}"] for check in checks
        )
        page.table(["", "closed", "left"], rows, align="<>>")
    if result.info_totals:
        page.line()
        page.paragraph(tally(result.info_totals), lead=("For information only: ", "dim"))
    page.bullets(
        "Facts that move to another version",
        [f"{each.dimension}: {fact_impact(each)}" for each in result.moved if each.rows],
    )
    _write_samples(page, result)
    _write_left(page, result)


def _write_steps(page: Page, result: RepairResult) -> None:
    if result.steps:
        page.heading("Steps")
    for number, step in enumerate(result.steps, 1):
        page.paragraph(f"{step.table}, {count(step.rows, 'row')}: {step.description}", lead=f"{number:>2}. ")
        if step.decided:
            page.line((f"Decided: {step.name}", "dim"), indent=6)
        if step.guess:
            page.line(("A guess: it lengthens or reopens versions.", "warn"), indent=6)


def _write_samples(page: Page, result: RepairResult) -> None:
    shown, seen = [], set[tuple[str, str, str]]()
    for sample in result.samples if page.top else ():
        steps = {(sample.dimension, sample.table, step) for step in sample.steps}
        if not steps <= seen:
            shown.append(sample)
            seen |= steps
    if shown:
        page.heading("Sample rows", "- before, + after")
    for number, sample in enumerate(shown):
        if number:
            page.line()
        _write_sample(page, sample)


def _write_sample(page: Page, sample: Sample) -> None:
    page.items([sample.table, *row_items(sample.key)])
    page.line((", ".join(sample.steps), "dim"))
    if sample.rows:
        names = list(sample.rows[0].before)
        lines = [line for row in sample.rows for line in _before_and_after(row, names)]
        page.table(["", *names], lines, align="<" * (1 + len(names)), indent=4)
    page.more(sample.more, 0, indent=4)


def _before_and_after(row: SampleRow, names: list[str]) -> list[list[Span]]:
    def line(mark: str, cells: Row, copies: int) -> list[Span]:
        texts = [(cell_text(cells.get(n), 30), "differs" * (cells.get(n) != row.before.get(n))) for n in names]
        return [mark + f" {copies:,}x" * (copies > 1), *texts]

    if row.after is None:
        return [line("- deleted", row.before, row.rows_before)]
    if (row.before, row.rows_before) == (row.after, row.rows_after):
        return [line("", row.before, row.rows_before)]
    return [line("-", row.before, row.rows_before), line("+", row.after, row.rows_after)]


def _write_left(page: Page, result: RepairResult) -> None:
    shown = [finding for finding in result.left[: page.top] if finding.needs_a_person]
    if shown:
        page.heading("Left for a person", f"{len(shown):,} of {sum(result.left_totals.values()):,}")
    for reason in dict.fromkeys(finding.reason for finding in shown):
        page.paragraph(reason, lead="- ")
        for finding in shown:
            if finding.reason == reason:
                page.items(
                    [finding.check, finding.dimension, *row_items(finding.key or {})],
                    lead=[f"{finding.id}  "],
                    indent=4,
                )
