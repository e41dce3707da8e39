"""What every result shares: evidence of the run, and a stored JSON form."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .. import __version__

FORMAT = 1
"""Of the JSON report. Within a format, fields are only added."""

Cell = str | int | float | bool | None
"""A value in a report. Decimals, dates, NaN and integers past 2^53 are strings."""
Row = dict[str, Cell]
Verdict = Literal["match", "divergent"]
Outcome = Literal["passed", "failed", "not_run"]
Novelty = Literal["new", "known"]


class ResultModel(BaseModel):
    model_config = ConfigDict(defer_build=True)


class BaselineSummary(ResultModel):
    """How this run's differences or findings stand against the accepted ones."""

    location: str
    new: int
    known: int
    resolved: int
    resolved_ids: list[str] = Field(default_factory=list)
    """Capped."""
    unchecked: int = 0
    """In the baseline, but out of this run's scope."""
    verdict: Verdict
    """The verdict on what is new alone."""
    updated: bool = False
    only_new: bool | None = None
    """Whether the task or the command acted on this verdict, and not on the result's own. None if not recorded."""


class Result(ResultModel):
    format: int = FORMAT
    kind: str
    version: str = __version__
    disclosure: Literal["counts", "keys", "values"] = "values"
    """How much of the data this copy holds."""
    run_id: str = ""
    started_at: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
    seconds: float = 0.0
    warnings: list[str] = Field(default_factory=list)
    """Sentences that name tables and columns, never cells."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return self.model_dump(mode="json")


class VerdictResult(Result):
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return self.verdict == "match"


class ErrorResult(Result):
    kind: Literal["error"] = "error"
    subject: str = ""
    """What was being checked."""
    message: str
    detail: str = ""
    """May quote data."""
    retryable: bool = False
