"""The result of many checks: one verdict, and a line for each table."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from .result import Result, ResultModel, Verdict

_UNRECORDED = {"disclosure": "values", "run_id": "", "started_at": "", "seconds": 0.0, "warnings": []}


class TableVerdict(ResultModel):
    name: str
    verdict: Verdict | None
    headline: str
    report_path: str | None = None


class SummaryTotals(ResultModel):
    match: int
    divergent: int
    no_verdict: int


class SummaryResult(Result):
    kind: Literal["summary"] = "summary"
    started_at: str = ""
    verdict: Verdict
    totals: SummaryTotals
    tables: list[TableVerdict] = Field(validation_alias=AliasChoices("tables", "problems"))
    """An XCom value lists only the first `problems`."""

    @classmethod
    def of(cls, tables: list[TableVerdict]) -> Self:
        counts = Counter(table.verdict for table in tables)
        totals = SummaryTotals(match=counts["match"], divergent=counts["divergent"], no_verdict=counts[None])
        return cls(verdict="match" if 0 < totals.match == len(tables) else "divergent", totals=totals, tables=tables)

    @property
    def passed(self) -> bool:
        return self.verdict == "match"

    @property
    def problems(self) -> list[TableVerdict]:
        return [table for table in self.tables if table.verdict != "match"]

    @property
    def problem_count(self) -> int:
        """Listed or not."""
        return self.totals.divergent + self.totals.no_verdict

    @model_validator(mode="after")
    def _match_needs_every_table(self) -> Self:
        if self.passed and (self.problems or self.totals.divergent or self.totals.no_verdict or self.totals.match < 1):
            raise ValueError("a match needs at least one table, and every table to match")
        return self

    @model_serializer(mode="wrap")
    def _recorded_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A summary of separate tasks is no run, and has no id, start or duration to store."""
        return {name: value for name, value in serialize(self).items() if (name, value) not in _UNRECORDED.items()}
