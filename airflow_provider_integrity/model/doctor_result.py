"""The result of `doctor`: how one database answered questions whose answers are known."""

from typing import Literal

from pydantic import Field

from .result import ResultModel, VerdictResult

Status = Literal["works", "slow", "wrong", "skipped"]


class WrongAnswer(ResultModel):
    """Its values are the doctor's own samples, never the user's data."""

    check: str
    value: str | None = None
    expected: str | None
    got: str | None


class DoctorCheck(ResultModel):
    name: str
    """A type as the database names it, or what else was tried."""
    status: Status
    """`slow` is right, but only by fetching the rows. `skipped` is what the server lacks, or has no known answers."""
    note: str = ""
    answers: int = 0
    """How many were compared with known ones."""
    wrong: list[WrongAnswer] = Field(default_factory=list)
    """The first few."""


class DoctorResult(VerdictResult):
    """The verdict is `match` if no answer was wrong."""

    kind: Literal["doctor"] = "doctor"
    database: str
    engine: str
    path: str
    versions: dict[str, str] = Field(default_factory=dict)
    """Of the server, the driver and the libraries that write and compare its SQL."""
    totals: dict[Status, int]
    checks: list[DoctorCheck]
    queries: int = 0
