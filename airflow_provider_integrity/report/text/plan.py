"""What a repair and a sync have in common as text. The script itself is too long for a log."""

from collections.abc import Sequence
from typing import TypeVar

from ...model.change_result import ChangeResult, SampleRow
from ...model.repair_result import Sample
from ...model.result import Row
from ...model.sync_result import SyncSample
from .. import plans
from ..escaping import cell_text, joined, pair_segments
from .layout import Page, Span

_CELL_WIDTH = 30
S = TypeVar("S", Sample, SyncSample)


def write_subject(page: Page, result: ChangeResult) -> None:
    page.line()
    for name, value in plans.details(result).items():
        page.paragraph(value, lead=f"{name:<10}")


def one_for_each_step(samples: Sequence[S]) -> list[S]:
    shown, seen = [], set[tuple[str, ...]]()
    for sample in samples:
        place: tuple[str, ...] = (sample.dimension, sample.table) if isinstance(sample, Sample) else ()
        steps = {(*place, step) for step in sample.steps}
        if not steps <= seen:
            shown.append(sample)
            seen |= steps
    return shown


def write_sample(page: Page, title: list[str], sample: Sample | SyncSample, names: list[str], *, first: bool) -> None:
    if first:
        page.heading("Sample rows", "- before, + after")
    else:
        page.line()
    page.items(title)
    page.line((", ".join(sample.steps), "dim"))
    if sample.rows:
        lines = [line for row in sample.rows for line in _before_and_after(row, names)]
        page.table(["", *names], lines, align="<" * (1 + len(names)), indent=4)


def _before_and_after(row: SampleRow, names: list[str]) -> list[list[Span]]:
    def line(mark: str, cells: Row, copies: int, marked: dict[str, Span]) -> list[Span]:
        texts = [marked.get(name) or cell_text(cells.get(name), _CELL_WIDTH) for name in names]
        return [mark + f" {copies:,}x" * (max(row.rows_before, row.rows_after) > 1), *texts]

    if row.after is None:
        return [line("- deleted", row.before, row.rows_before, {})]
    if not row.before:
        return [line("+ inserted", row.after, row.rows_after, {})]
    if plans.fate(row) == "stays":
        return [line("", row.before, row.rows_before, {})]
    changed = plans.changed_columns([row])
    pairs = {name: pair_segments(row.before[name], row.after.get(name), _CELL_WIDTH) for name in changed}
    return [
        line("-", row.before, row.rows_before, {name: joined(old) for name, (old, _) in pairs.items()}),
        line("+", row.after, row.rows_after, {name: (joined(new), "differs") for name, (_, new) in pairs.items()}),
    ]
