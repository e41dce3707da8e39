"""The result of a whole database: one verdict, and a row for each table."""
# ruff: noqa: RUF012 (pydantic copies a default)

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import NonNegativeInt, model_validator

from .reconcile_result import PartitionSummary, ReconcileResult, SchemaDifference
from .result import ErrorResult, Result, ResultModel, Verdict
from .spec import DifferenceKind

TableOutcome = Literal["match", "divergent", "no_verdict", "missing", "extra"]
"""Only the source has a `missing` table, and only the target an `extra` one."""
KeyOrigin = Literal["spec", "source_primary", "source_unique", "target_primary", "target_unique", "whole_rows"]


class DatabaseSide(ResultModel):
    name: str = ""
    engine: str = ""
    one_snapshot: bool = False
    """Its tables were read as of one moment, but for any that has a warning of its own."""


class TableResult(ResultModel):
    source: str | None = None
    target: str | None = None
    verdict: TableOutcome
    key: list[str] = []
    key_from: KeyOrigin | None = None
    source_rows: int | None = None
    target_rows: int | None = None
    totals: dict[DifferenceKind, int] = {}
    partitions: PartitionSummary | None = None
    divergent_partitions: list[str] = []
    schema_differences: list[SchemaDifference] = []
    spec: dict[str, Any] = {}
    warnings: list[str] = []
    seconds: float = 0.0
    report: ReconcileResult | None = None
    """Left out where it would say no more than this row, so that many clean tables take little room."""
    error: ErrorResult | None = None

    @property
    def name(self) -> str:
        return self.source or self.target or ""

    @property
    def passed(self) -> bool:
        return self.verdict in ("match", "extra")


class Rerun(ResultModel):
    """A run that was limited to the tables that had not matched."""

    of_run: str
    tables_not_read: int
    matched_before: dict[str, str] = {}
    """The source's and the target's name of each table that was not read again."""


class DatabaseResult(Result):
    kind: Literal["reconcile_database"] = "reconcile_database"
    verdict: Verdict | None
    """None if no table is divergent or missing, but one has no verdict."""
    source: DatabaseSide = DatabaseSide()
    target: DatabaseSide = DatabaseSide()
    totals: dict[TableOutcome, NonNegativeInt]
    tables: list[TableResult]
    """An XCom value lists only the first of those that did not match."""
    excluded: list[str] = []
    """The tables that the spec leaves out."""
    views: list[str] = []
    """Those that were not compared, as they have no table on the other side."""
    other_schemas: list[str] = []
    """Of the source, that hold tables too. Empty if the spec chose a schema or some tables."""
    rerun: Rerun | None = None
    bytes_billed: int | None = None

    @classmethod
    def of(cls, tables: list[TableResult], **fields: Any) -> Self:
        counts = Counter(table.verdict for table in tables)
        totals = {outcome: counts[outcome] for outcome in get_args(TableOutcome)}
        return cls(verdict=_verdict(totals), totals=totals, tables=tables, **fields)

    @property
    def passed(self) -> bool:
        return self.verdict == "match"

    @model_validator(mode="after")
    def _match_needs_every_table(self) -> Self:
        if self.passed and (_verdict(self.totals) != "match" or not all(table.passed for table in self.tables)):
            raise ValueError("a match needs at least one table, and every table of the source to match")
        return self


def _verdict(totals: Mapping[TableOutcome, int]) -> Verdict | None:
    if totals.get("divergent") or totals.get("missing"):
        return "divergent"
    return "match" if totals.get("match") and not totals.get("no_verdict") else None
