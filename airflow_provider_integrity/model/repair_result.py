"""The result of planning, applying or undoing a repair."""

from typing import Literal

from pydantic import Field

from .result import Part, Result, Row


class RepairStep(Part):
    name: str
    dimension: str
    table: str
    description: str
    rows: int
    guess: bool = False
    """True for a step that lengthens or reopens a version."""


class LeftFinding(Part):
    """A finding that needs a person."""

    id: str
    check: str
    dimension: str
    key: Row | None = None
    reason: str


class FactMovement(Part):
    """Facts that join to another version after the repair than before it."""

    dimension: str
    table: str
    rows: int
    measure: str | None = None


class RepairResult(Result):
    kind: Literal["repair"] = "repair"
    action: Literal["plan", "apply", "undo"] = "plan"
    digest: str
    applied: bool = False
    undone: bool = False
    rows_changed: int = 0
    database: str = ""
    dialect: str = ""
    steps: list[RepairStep] = Field(default_factory=list)
    closed: dict[str, int] = Field(default_factory=dict)
    """Findings closed, per check."""
    left_totals: dict[str, int] = Field(default_factory=dict)
    left: list[LeftFinding] = Field(default_factory=list)
    moved: list[FactMovement] = Field(default_factory=list)
    truncated: bool = False
    sql: str | None = None

    @property
    def passed(self) -> bool:
        """A repair step that fails raises, so one that returns has succeeded."""
        return True
