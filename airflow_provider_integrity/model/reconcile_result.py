"""The result of a reconcile."""
# ruff: noqa: RUF012 (pydantic copies a default)

from typing import TYPE_CHECKING, Any, Literal

from .result import BaselineSummary, Cell, Novelty, Outcome, ResultModel, Row, VerdictResult
from .spec import DifferenceKind, PartitionUnit

if TYPE_CHECKING:
    import pandas


class SideSummary(ResultModel):
    name: str = ""
    engine: str = ""
    path: Literal["embedded", "pushdown", "streamed"] = "embedded"
    rows: int
    queries: int = 0
    rows_moved: int = 0
    summaries_moved: int = 0
    """Bucket and group summaries, counted apart from table rows."""
    bytes_billed: int | None = None
    """On an engine that charges for what it reads."""
    reading: dict[str, Any] = {}
    """How a file was read."""


class Tier(ResultModel):
    """The first three share one scan, whose time stands under `checksums`. `rows` is the drill-down."""

    name: Literal["counts", "checksums", "aggregates", "rows"]
    outcome: Outcome
    seconds: float = 0.0
    queries: int = 0
    rows_moved: int = 0


class GroupValue(ResultModel):
    group: Row
    source: Cell = None
    target: Cell = None
    difference: Cell = None
    passed: bool
    only_in: Literal["source", "target"] | None = None


class AggregateResult(ResultModel):
    name: str
    source: Cell = None
    target: Cell = None
    difference: Cell = None
    """Target less source."""
    passed: bool
    decides: bool = True
    """False while keys are in flight."""
    group_by: list[str] = []
    groups: list[GroupValue] = []
    """Failed groups first, capped."""
    groups_total: int = 0
    groups_failed: int = 0


class CellPair(ResultModel):
    source: Cell = None
    target: Cell = None


class Difference(ResultModel):
    key: Row
    """The whole row where the spec has no key."""
    kind: DifferenceKind
    columns: dict[str, CellPair] = {}
    source_rows: int = 0
    target_rows: int = 0
    status: Novelty | None = None
    cells: Row = {}
    """Outside the key, of the row that is missing, extra or surplus. Only the first keys and columns have them."""
    cut_cells: list[str] = []
    """The columns of `cells` that hold only the start of a long value."""


class Pattern(ResultModel):
    """Something that holds for `count` of the differing keys."""

    name: str
    sentence: str
    """Names columns and counts only."""
    detail: str | None = None
    """The part that quotes data, such as a date or a key range."""
    kind: DifferenceKind
    column: str | None = None
    count: int
    rule: str | None = None
    """The spec fragment that would accept it, and nothing else."""
    advice: str | None = None
    """What to know of the rule, or what to do where there is none. It quotes no data."""


SchemaKind = Literal["missing_column", "narrower_type", "lost_key", "lost_not_null", "extra_column"]


class SchemaDifference(ResultModel):
    column: str
    """By the source's name, if it has one. A key's columns are joined by commas."""
    kind: SchemaKind
    source: str | None = None
    target: str | None = None
    """What each side declares, such as a type. It quotes no data."""


class PartitionSummary(ResultModel):
    """How many partitions there are. It quotes no data."""

    column: str
    unit: PartitionUnit | None = None
    total: int
    divergent: int = 0
    read_again: int = 0
    confirmed: bool = True
    """False when not every differing row was fetched: every partition that may differ is then listed."""


class RecheckSummary(ResultModel):
    looks: int = 0
    """After the first."""
    keys: int = 0
    """Those that differed at the first look."""
    vanished: int = 0
    """Of those that settled, the ones that left the source, and were never seen to be right in the target."""
    changing: int = 0
    """Of those that still differ, the ones that the source changed between the last two looks."""


class ReconcileResult(VerdictResult):
    kind: Literal["reconcile"] = "reconcile"
    reasons: list[str] = []
    """Why the verdict is divergent, in names and counts."""
    source: SideSummary
    target: SideSummary
    key: list[str] = []
    columns: list[str] = []
    spec: dict[str, Any] = {}
    tiers: list[Tier] = []
    totals: dict[DifferenceKind, int]
    totals_complete: bool = True
    """False when `max_rows_moved` stopped the drill-down: the totals are then lower bounds."""
    in_flight: int = 0
    settled: int = 0
    """Keys that differed at first, and no longer did when `recheck` looked again."""
    recheck: RecheckSummary | None = None
    column_counts: dict[str, int] = {}
    """Drifted keys per column."""
    differing_columns: list[str] = []
    """By per-column checksum where the totals are incomplete."""
    partitions: PartitionSummary | None = None
    divergent_partitions: list[str] = []
    """Sorted as text, and never cut short. Empty in a match."""
    schema_differences: list[SchemaDifference] = []
    aggregates: list[AggregateResult] = []
    patterns: list[Pattern] = []
    differences: list[Difference] = []
    truncated: bool = False
    baseline: BaselineSummary | None = None

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per listed key, or per differing cell where it drifted."""
        import pandas

        fixed = ["kind", "column", "source", "target"]
        keys = self.key or self.columns
        whole_row: list[tuple[str | None, CellPair]] = [(None, CellPair())]
        records = [
            [*(difference.key.get(key) for key in keys), difference.kind, column, cells.source, cells.target]
            for difference in self.differences
            for column, cells in difference.columns.items() or whole_row
        ]
        names = [f"key_{key}" if key in fixed else key for key in keys]
        return pandas.DataFrame(records, columns=[*names, *fixed], dtype=object)
