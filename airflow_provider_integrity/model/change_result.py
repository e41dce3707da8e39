"""What the result of planning, applying or undoing holds, for any kind of plan."""

from typing import Any, Literal

from .errors import RefusedError
from .result import Result, ResultModel, Row

RequestState = Literal["waiting", "rejected", "timed out", "stale", "refused"]


class Record(ResultModel):
    """An entry in the database's own log of changes."""

    digest: str
    action: Literal["apply", "undo"]
    actor: str
    at: str
    rows_changed: int


class SampleRow(ResultModel):
    """A row, or a set of identical rows, in the columns that tell what happens to it."""

    before: Row
    after: Row | None
    """None for a row that is deleted."""
    rows_before: int = 1
    """0 for a row that is inserted, whose `before` is empty."""
    rows_after: int = 1


class ChangeResult(Result):
    action: Literal["plan", "apply", "undo"] = "plan"
    digest: str
    applied: bool = False
    undone: bool = False
    already_done: bool = False
    """The digest was on record, as in a retry, so nothing was written."""
    rows_changed: int = 0
    """In a plan, the rows that it would change. A row that two steps change counts once."""
    keys_left_out: int = 0
    """By an undo, because they had changed since the apply."""
    actor: str | None = None
    previous: Record | None = None
    """The last entry on record before this run."""
    database: str = ""
    dialect: str = ""
    request: RequestState | None = None
    """How a request for approval stands that has written nothing. The first warning says why."""

    def mark_request(self, state: RequestState, why: str) -> None:
        self.warnings[: 1 if self.request else 0] = [f"Request {state}: {why}"]
        self.request = state

    @property
    def passed(self) -> bool:
        """A run that fails raises, so one that returns has succeeded."""
        return True


class NotApprovedError(RefusedError):
    """The interlock does not hold the digest of the plan, which this error carries."""

    def __init__(self, message: str, plan: ChangeResult) -> None:
        super().__init__(message)
        self.plan: Any = plan

    def __reduce__(self) -> tuple[type["NotApprovedError"], tuple[str, ChangeResult]]:
        return type(self), (self.message, self.plan)
