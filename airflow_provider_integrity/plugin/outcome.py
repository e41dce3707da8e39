"""What a task leaves in XCom for the pages: how each of its tables ended, or what it did to them."""

import re
from datetime import UTC
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from ..model.audit_result import AuditResult, DimensionSummary
from ..model.change_result import ChangeResult
from ..model.conventions import SEVERITIES
from ..model.database_result import DatabaseResult
from ..model.quantities import parse_instant
from ..model.reconcile_result import ReconcileResult
from ..model.repair_result import RepairResult
from ..model.result import Result, Verdict
from ..model.sync_result import SyncResult
from ..report import disclosed, headlines, wording

CHANGE_KEY = "integrity_change"
"""A key of its own, since XCom is indexed by key and a table's page looks for changes in every DAG."""
_MOST_TABLES = 2000
_ATTEMPT = re.compile(r"/attempt=(\d{1,9})\.json$")

# With a bound, pydantic also refuses text that is not Unicode.
Text = Annotated[str, Field(max_length=100_000)]
Amount = Annotated[float, Field(ge=0, le=1e18)]


class TableOutcome(BaseModel):
    name: Text = ""
    """Empty where the task checks one table."""
    place: Text = ""
    """The table and its database, as every kind of task words them."""
    verdict: Verdict | None = None
    only_new: bool = False
    """It matches only because its differences are in the baseline."""
    summary: Text = ""
    detail: Text = ""
    differences: Amount | None = None
    seconds: Amount | None = None


class Outcome(BaseModel):
    """Version 1.0 wrote only the first four fields."""

    verdict: Verdict | None = None
    headline: Text = ""
    subject: Text = ""
    report_path: Text | None = None
    role: Literal["gate", "summary", "change"] | None = None
    try_number: int | None = None
    tables: tuple[TableOutcome, ...] = ()
    counted: dict[Text, int] = Field(default_factory=dict)
    """Of a summary: the try of each instance whose verdict it took, as `task` or `task[index]`."""
    interlock: Text | None = None
    approvers: tuple[Text, ...] = ()

    @property
    def of_try(self) -> int | None:
        if self.try_number is None and (found := _ATTEMPT.search(self.report_path or "")):
            return int(found[1])
        return self.try_number


class Change(BaseModel):
    kind: Literal["repair", "sync"]
    action: Literal["planned", "applied", "undone", "rejected", "timed out", "stale", "refused"]
    digest: Text
    rows: Amount = 0
    actor: Text = ""
    places: list[Text] = Field(default_factory=list)
    """Empty for an undo that names no table. Its digest ties it to them."""
    try_number: int
    on_record_since: AwareDatetime | None = None
    """Set if the task wrote nothing, since the database had the change on record."""


def table_outcomes(result: Result, verdict: str | None, disclose: str) -> list[dict[str, Any]]:
    """`verdict` is the one that the task acted on."""
    tables, shown = [], disclosed(result, disclose)
    if isinstance(shown, ReconcileResult):
        tables = [_reconciled(shown, verdict)]
    elif isinstance(shown, AuditResult):
        tables = [_audited(shown, dimension, verdict) for dimension in shown.dimensions]
    elif isinstance(shown, DatabaseResult):
        tables = _of_database(shown)
    return [table.model_dump(exclude_defaults=True) for table in tables]


def change_of(result: ChangeResult, try_number: int) -> dict[str, Any] | None:
    """None if there was nothing to change."""
    if not isinstance(result, RepairResult | SyncResult) or not (result.steps or result.applied or result.undone):
        return None
    record = (
        result.previous if result.already_done and result.previous and result.previous.digest == result.digest else None
    )
    if isinstance(result, SyncResult):
        places = [result.target]
    else:
        places = [f"{step.table} in {result.database}" for step in result.steps]
    return Change(
        kind=result.kind,
        action="undone" if result.undone else "applied" if result.applied else "planned",
        digest=result.digest,
        rows=record.rows_changed if record else result.rows_changed,
        actor=record.actor if record else result.actor or "",
        places=sorted(set(filter(None, places))),
        try_number=try_number,
        on_record_since=parse_instant(record.at).replace(tzinfo=UTC) if record else None,
    ).model_dump(mode="json")


def _reconciled(result: ReconcileResult, verdict: Any) -> TableOutcome:
    return TableOutcome(
        place=result.target.name,
        verdict=verdict,
        only_new=verdict != result.verdict,
        summary=headlines.headline_parts(result).sentence,
        detail=_columns(result),
        differences=sum(result.totals.values()),
        seconds=round(result.seconds, 3),
    )


def _columns(result: ReconcileResult | None) -> str:
    columns = list(result.column_counts or result.differing_columns) if result else []
    return f"Differs in {_some(columns, 'other column')}." if columns else ""


def _audited(result: AuditResult, dimension: DimensionSummary, verdict: str | None) -> TableOutcome:
    checks = [check for check in result.checks if check.dimension == dimension.name]
    found = sorted((check for check in checks if check.findings), key=lambda check: SEVERITIES.index(check.severity))
    failing, total = _failing_dimensions(result), sum(check.findings for check in found)
    deciding = _failing_on_new(result) or failing
    # An audit that failed for a reason that no dimension owns leaves none of them green.
    fails = verdict != "match" and (dimension.name in deciding or not deciding)
    listed = _some([check.check for check in found], "other check", most=1)
    at_risk = [wording.fact_impact(impact) for impact in dimension.impact if impact.rows]
    return TableOutcome(
        name=dimension.name,
        place=f"{dimension.table} in {dimension.database}" if dimension.database else dimension.table,
        verdict="divergent" if fails else "match",
        only_new=not fails and dimension.name in failing,
        summary=f"{wording.count(total, 'finding')}, by {listed}." if total else "No findings.",
        detail=f"At risk: {_some(at_risk, 'other table')}." if at_risk else "",
        differences=total,
        seconds=round(result.seconds, 3),
    )


def _failing_dimensions(result: AuditResult) -> set[str]:
    deciding = SEVERITIES[: SEVERITIES.index(result.fail_on) + 1]
    return {check.dimension for check in result.checks if check.findings and check.severity in deciding}


def _failing_on_new(result: AuditResult) -> set[str]:
    """Empty unless the task decided on what is new, and all of that is listed."""
    new = [finding for finding in result.findings if finding.status == "new"]
    if not (result.baseline and result.baseline.only_new and len(new) == result.baseline.new):
        return set()
    return {each.dimension for each in new if SEVERITIES.index(each.severity) <= SEVERITIES.index(result.fail_on)}


def _of_database(result: DatabaseResult) -> list[TableOutcome]:
    verdicts: dict[str, Verdict] = {"match": "match", "divergent": "divergent", "missing": "divergent"}
    tables = [
        TableOutcome(
            name=table.name,
            place=f"{table.target or table.name} in {result.target.name}",
            verdict=verdicts.get(table.verdict),
            summary=headlines.table_sentence(table),
            detail=_columns(table.report),
            differences=sum(table.totals.values()) if table.verdict in ("match", "divergent") else None,
            seconds=round(table.seconds, 3),
        )
        for table in sorted(
            result.tables, key=lambda table: list(wording.VERDICT_LABELS).index(verdicts.get(table.verdict))
        )
        if table.verdict != "extra"
    ]
    if rest := tables[_MOST_TABLES:]:
        summary = f"The report has {wording.count(len(rest), 'more table')}. This is the worst verdict among them."
        tables[_MOST_TABLES:] = [TableOutcome(name="(other tables)", verdict=rest[0].verdict, summary=summary)]
    return tables


def _some(names: list[str], noun: str, most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {wording.count(len(names) - most, noun)}" * (len(names) > most)
