"""A repair plan, an applied repair or an undo, as text."""

from ...model.repair_result import RepairResult
from .. import plans
from ..escaping import row_items
from ..wording import count, fact_impact, tally
from .layout import Page
from .plan import one_for_each_step, write_sample
from .plan import write_subject as write_subject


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
    for number, sample in enumerate(one_for_each_step(result.samples) if page.top else ()):
        write_sample(page, [sample.table, *row_items(sample.key)], sample, plans.columns(sample.rows), first=not number)
        page.more(sample.more, 0, indent=4)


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
