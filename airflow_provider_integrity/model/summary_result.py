"""The result of many checks: one verdict, and a line for each table."""

from collections import Counter
from typing import Any, Literal, Self

from pydantic import AliasChoices, Field, NonNegativeInt, model_serializer, model_validator

from .result import ResultModel, Verdict, VerdictResult

_UNRECORDED = {"disclosure": "values", "run_id": "", "started_at": "", "seconds": 0.0, "warnings": []}


class TableVerdict(ResultModel):
    name: str
    verdict: Verdict | None
    headline: str
    report_path: str | None = None


class SummaryResult(VerdictResult):
    kind: Literal["summary"] = "summary"
    started_at: str = ""
    totals: dict[Literal["match", "divergent", "no_verdict"], NonNegativeInt]
    tables: list[TableVerdict] = Field(validation_alias=AliasChoices("tables", "problems"))
    """An XCom value lists only the first `problems`."""

    @classmethod
    def of(cls, tables: list[TableVerdict]) -> Self:
        counts = Counter(table.verdict for table in tables)
        totals = {"match": counts["match"], "divergent": counts["divergent"], "no_verdict": counts[None]}
        verdict = "match" if set(counts) == {"match"} else "divergent"
        return cls.model_validate({"verdict": verdict, "totals": totals, "tables": tables})

    @property
    def problems(self) -> list[TableVerdict]:
        return [table for table in self.tables if table.verdict != "match"]

    @model_validator(mode="after")
    def _match_needs_every_table(self) -> Self:
        if self.passed and (self.problems or not 0 < self.totals.get("match", 0) == sum(self.totals.values())):
            raise ValueError("a match needs at least one table, and every table to match")
        return self

    @model_serializer(mode="wrap")
    def _recorded_fields(self, serialize: Any) -> dict[str, Any]:
        """A summary of separate tasks is no run, and has no id, start or duration to store."""
        return {name: value for name, value in serialize(self).items() if (name, value) not in _UNRECORDED.items()}
