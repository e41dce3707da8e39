"""The result of a Type 2 audit."""
# ruff: noqa: RUF012 (pydantic copies a default)

from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from .conventions import Severity
from .result import BaselineSummary, Novelty, Outcome, ResultModel, Row, VerdictResult

if TYPE_CHECKING:
    import pandas

_FRAME_FIELDS = (
    "id",
    "check",
    "severity",
    "dimension",
    "key",
    "column",
    "fact_table",
    "incident",
    "accepted",
    "status",
)


class Impact(ResultModel):
    """The facts inside a damaged window, each counted once."""

    table: str
    rows: int
    measure: str | None = None
    measure_column: str | None = None


class Window(ResultModel):
    """A half-open stretch of time, in ISO UTC, or of a sequence, in its numbers. None is unbounded."""

    start: str | None = None
    end: str | None = None


class Version(ResultModel):
    """One row of a dimension. `start` and `end` place it on a timeline, half-open whatever the convention."""

    start: str | None = None
    end: str | None = None
    current: bool = False
    deleted: bool = False
    cells: Row = {}


class Finding(ResultModel):
    id: str
    check: str
    severity: Severity
    dimension: str
    key: Row | None = None
    column: str | None = None
    fact_table: str | None = None
    message: str = ""
    """Names and counts only."""
    impact: list[Impact] = []
    windows: list[Window] = []
    """Where the damage is."""
    versions: list[Version] = []
    versions_total: int = 0
    incident: str | None = None
    accepted: str | None = None
    """The reason that it was accepted for."""
    status: Novelty | None = None
    repair_sql: str | None = None
    unconfirmed: list[str] = []
    """The unconfirmed fields of the conventions that it rests on, as `business_key` or `event_time of sales`."""


class CheckResult(ResultModel):
    check: str
    dimension: str
    severity: Severity
    outcome: Outcome
    findings: int = 0
    reason: str | None = None
    """Why it did not run."""
    summary: str = ""
    remedy: str = ""
    seconds: float = 0.0


class Incident(ResultModel):
    """Findings that share a load time and a pattern."""

    id: str
    dimension: str
    cause: str
    sentence: str
    at: str | None = None
    keys: int
    checks: dict[str, int]
    impact: list[Impact] = []
    prevention: str | None = None


class DimensionSummary(ResultModel):
    name: str
    table: str
    database: str = ""
    """Empty for a file."""
    engine: str = ""
    path: Literal["embedded", "pushdown", "streamed"] = "embedded"
    rows: int = 0
    keys: int = 0
    keys_in_scope: int | None = None
    """Set when `since` narrowed the audit."""
    impact: list[Impact] = []
    """Of all its findings together, each fact counted once."""
    conventions: dict[str, Any] = {}
    reading: dict[str, Any] = {}
    unconfirmed: list[str] = []
    """The unconfirmed fields of its conventions that the verdict rests on."""


class AuditResult(VerdictResult):
    kind: Literal["scd2_audit"] = "scd2_audit"
    fail_on: Severity = "critical"
    since: str | None = None
    dimensions: list[DimensionSummary] = []
    totals: dict[str, int]
    accepted: int = 0
    checks: list[CheckResult] = []
    incidents: list[Incident] = []
    findings: list[Finding] = []
    truncated: bool = False
    queries: int = 0
    bytes_billed: int | None = None
    """On engines that charge for what they read."""
    baseline: BaselineSummary | None = None

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per listed finding, or per fact table where it has an impact on several."""
        import pandas

        records = [
            {name: getattr(finding, name) for name in _FRAME_FIELDS} | _frame_cells(impact)
            for finding in self.findings
            for impact in (*finding.impact,) or (None,)
        ]
        return pandas.DataFrame(records, columns=[*_FRAME_FIELDS, *_frame_cells(None)], dtype=object)


def _frame_cells(impact: Impact | None) -> dict[str, Any]:
    measure = Decimal(impact.measure) if impact and impact.measure else None
    return {"impact_table": impact and impact.table, "impact_rows": impact and impact.rows, "measure": measure}
