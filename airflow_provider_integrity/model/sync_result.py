"""The result of planning, applying or undoing a sync."""
# ruff: noqa: RUF012 (pydantic copies a default)

from typing import TYPE_CHECKING, Literal

from .change_result import ChangeResult, SampleRow
from .result import Cell, ResultModel, Row
from .spec import DifferenceKind

if TYPE_CHECKING:
    import pandas


class SyncStep(ResultModel):
    name: Literal["delete_extra", "remove_copies", "update", "insert", "restore"]
    description: str
    rows: int
    keys: int


class SyncSample(ResultModel):
    """One key's rows in the target, before and after the sync."""

    key: Row
    steps: list[str]
    rows: list[SampleRow]
    """In the compared columns, by the target's names."""


class LeftKeys(ResultModel):
    """The differing keys that the plan leaves alone for one reason."""

    reason: str
    """A fixed name, such as `extra` or `does_not_fit`."""
    sentence: str
    """Why, and what to do. It names columns, and quotes no data."""
    column: str | None = None
    count: int
    keys: list[Row] = []
    """Capped by `max_keys`."""


class GroupMove(ResultModel):
    group: Row
    source: Cell = None
    before: Cell = None
    after: Cell = None


class AggregateMove(ResultModel):
    """An aggregate of the spec: the source's value, and the target's before and after the sync."""

    name: str
    source: Cell = None
    before: Cell = None
    after: Cell = None
    change: Cell = None
    """After less before, where both are numbers."""
    group_by: list[str] = []
    groups: list[GroupMove] = []
    """Those that move, capped."""
    groups_moved: int = 0
    unknown: str | None = None
    """Why `after` could not be worked out, if so. It quotes no data."""


class SyncResult(ChangeResult):
    kind: Literal["sync"] = "sync"
    source: str = ""
    target: str = ""
    key: list[str] = []
    delete_extra: bool = False
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    """Surplus copies, and the rows of extra keys."""
    target_rows: int = 0
    """Within the spec's filters, before the sync."""
    totals: dict[DifferenceKind, int] = {}
    """The differing keys that the reconcile found."""
    in_flight: int = 0
    column_counts: dict[str, int] = {}
    """Updated rows per column of the target."""
    cannot_apply: list[str] = []
    """Why this plan can only be run by hand, in names alone."""
    steps: list[SyncStep] = []
    samples: list[SyncSample] = []
    """At least one for each step."""
    aggregates: list[AggregateMove] = []
    keys_left: int = 0
    left: list[LeftKeys] = []
    rows_exported: int | None = None
    """The source's rows that were written to `rows_out`."""
    sql: str | None = None

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per step."""
        import pandas

        return pandas.DataFrame([step.model_dump() for step in self.steps], columns=list(SyncStep.model_fields))
