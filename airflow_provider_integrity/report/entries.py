"""The results on a sign-off page, with what the summary task knew of each."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.result import Result
from ..model.summary_result import SummaryResult, TableVerdict


@dataclass(frozen=True)
class Entry:
    result: Result
    table: TableVerdict | None = None
    """What its task decided, and by which name."""
    link: str = ""
    """To its own page. It is trusted, so it must not come from a report or from XCom."""
    stands_in: bool = False
    """There is no report to show, and `result` is an error that says why."""


class SignOff(list[Result]):
    """The reports of a summary's tables."""

    def __init__(self, summary: SummaryResult, entries: Iterable[Entry]) -> None:
        self.summary, self.entries = summary, list(entries)
        super().__init__(entry.result for entry in self.entries)
