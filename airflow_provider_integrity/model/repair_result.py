"""The result of planning, applying or undoing a repair."""
# ruff: noqa: RUF012 (pydantic copies a default)

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from .change_result import ChangeResult
from .change_result import NotApprovedError as NotApprovedError
from .change_result import Record as Record
from .change_result import SampleRow as SampleRow
from .conventions import Severity
from .result import ResultModel, Row

if TYPE_CHECKING:
    import pandas


class RepairStep(ResultModel):
    name: str
    dimension: str
    table: str
    description: str
    rows: int
    keys: int = 0
    guess: bool = False
    """True for a step that lengthens or reopens a version."""
    decided: bool = False
    """True for a step that a person chose in the decisions."""


class Sample(ResultModel):
    """One member's rows in one table, before and after the repair."""

    dimension: str
    table: str
    key: Row
    steps: list[str]
    rows: list[SampleRow]
    more: int = 0
    """Rows of the member that are not shown."""


class LeftFinding(ResultModel):
    """A finding that the plan does not close."""

    id: str
    check: str
    dimension: str
    key: Row | None = None
    reason: str
    severity: Severity | None = None

    @property
    def needs_a_person(self) -> bool:
        return self.severity != "info"


class MemberRows(NamedTuple):
    versions: list[tuple[str, Row]]
    """Each with the name by which a decision refers to it."""
    more: int


@dataclass
class LeftGroup:
    """Findings that a plan leaves, grouped for the person who is to decide them."""

    dimension: str
    cause: str
    summary: str
    """Of the check of its first finding."""
    reasons: list[str] = field(default_factory=list)
    sample: list[MemberRows] = field(default_factory=list)
    findings: list[tuple[LeftFinding, str | None]] = field(default_factory=list)
    """Each with the stamps of its member's rows."""


class FactMovement(ResultModel):
    """Facts that join to another version after the repair than before it."""

    dimension: str
    table: str
    rows: int
    measure: str | None = None


class RepairResult(ChangeResult):
    kind: Literal["repair"] = "repair"
    close_gaps: bool = False
    cannot_apply: list[str] = []
    """Why this plan can only be run by hand, in names alone."""
    steps: list[RepairStep] = []
    samples: list[Sample] = []
    """At least one for each step."""
    closed: dict[str, int] = {}
    """Findings closed, per check."""
    left_totals: dict[str, int] = {}
    """Findings that need a person, per check."""
    info_totals: dict[str, int] = {}
    """The other findings that are left: those of severity info."""
    left: list[LeftFinding] = []
    moved: list[FactMovement] = []
    truncated: bool = False
    sql: str | None = None

    def to_pandas(self) -> "pandas.DataFrame":
        """One row per step."""
        import pandas

        return pandas.DataFrame([step.model_dump() for step in self.steps], columns=list(RepairStep.model_fields))
