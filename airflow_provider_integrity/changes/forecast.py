"""What a list of edits must make of some rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..probe.writing.edits import Edit, Texts
from ..repair.rules.steps import Step
from .rows import Images, TargetTable


class PlannedEdit(NamedTuple):
    step: Step
    edit: Edit


@dataclass(slots=True)
class Fate:
    """What becomes of a set of identical rows."""

    before: Texts
    rows_before: int
    after: Texts
    rows_after: int
    steps: list[Step] = field(default_factory=list)


@dataclass(frozen=True)
class Forecast:
    fates: list[Fate]
    rows: list[int]
    """Changed by each edit."""

    @property
    def rows_changed(self) -> int:
        """Each row once, however many steps change it."""
        return sum(fate.rows_before - fate.rows_after * (fate.after == fate.before) for fate in self.fates)

    @property
    def after(self) -> Images:
        images: Images = Counter()
        for fate in self.fates:
            images[fate.after] += fate.rows_after
        return +images


def forecast(target: TargetTable, images: Images, edits: Sequence[PlannedEdit]) -> Forecast:
    """What the edits' SQL must do to these rows. Worked out apart from that SQL, so each checks the other."""
    fates = [Fate(image, rows, image, rows) for image, rows in images.items()]
    counts = []
    for step, edit in edits:
        locate, width = target.getter(edit.where), len(edit.where)
        values = {line[:width]: line[width:] for line in edit.lines}
        counts.append(0)
        for fate in fates:
            new = values.get(locate(fate.after))
            kept = int(edit.action == "trim")
            if new is None or fate.rows_after <= kept:
                continue
            fate.steps.append(step)
            if edit.action in ("trim", "delete"):
                counts[-1] += fate.rows_after - kept
                fate.rows_after = kept
            else:
                counts[-1] += fate.rows_after
                fate.after = target.with_cells(fate.after, edit.sets, new)
    return Forecast(fates, counts)
