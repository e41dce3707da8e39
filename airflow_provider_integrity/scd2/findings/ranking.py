"""Choose the findings that a report lists: the most severe first, then those with the most at risk."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, partial

from ...model.audit_result import Finding, Impact, Incident
from ...model.conventions import SEVERITIES
from ...probe.sql import Node, number, sql
from ..binding.dimension import BoundDimension
from ..checks.unconfirmed_fields import under_finding
from ..detection.detect import Detection
from ..finding_ids import FindingType
from ..sql.nodes import at, col, switch
from .facts_at_risk import FactsAtRisk, gather_facts, impact_size
from .incidents import assign_incidents, find_incidents

_RANKED = """
SELECT id, target, subject, $sums FROM $findings
ORDER BY accepted NULLS FIRST, $severity NULLS FIRST, $weights DESC, target NULLS FIRST,
    LENGTH(subject) NULLS FIRST, subject NULLS FIRST
"""


@dataclass(frozen=True)
class DimensionFindings:
    """A detection, and what several steps need of it. Each is queried once, by the first step that does."""

    declared: BoundDimension
    detection: Detection

    @cached_property
    def at_risk(self) -> FactsAtRisk:
        return gather_facts(self.detection)

    @cached_property
    def assigned(self) -> Node | None:
        return assign_incidents(self.detection)

    @cached_property
    def incidents(self) -> list[Incident]:
        return find_incidents(self.detection, self.assigned, self.at_risk) if self.assigned else []


@dataclass(frozen=True)
class RankedFinding:
    """It has its impact, but not yet its windows and versions."""

    finding: Finding
    subject: str


def rank(dimensions: Sequence[DimensionFindings], limit: int, known: set[str] | None) -> list[RankedFinding]:
    """The first `limit` findings. To put those that a baseline has as `known` last, all have to be read."""

    def order(ranked: RankedFinding) -> tuple[bool, bool, int, Decimal, int]:
        finding = ranked.finding
        measure, facts = impact_size(finding.impact)
        is_known = finding.id in (known or ())
        return finding.accepted is not None, is_known, SEVERITIES.index(finding.severity), -measure, -facts

    findings = (found for each in dimensions for found in read_findings(each, limit if known is None else None))
    return heapq.nsmallest(limit, findings, key=order)


def read_findings(dimension: DimensionFindings, limit: int | None, only: str | None = None) -> Iterator[RankedFinding]:
    """At least the first `limit` findings, or the one whose id is `only`."""
    detection = dimension.detection
    selection, unconfirmed = detection.selection, cache(partial(under_finding, detection.bound))

    def ranked(id_: str, of: FindingType, subject: str, message: str, impact: list[Impact]) -> RankedFinding:
        finding = Finding(
            id=id_,
            check=of.check,
            severity=selection.severity(of.check),
            dimension=detection.bound.name,
            key=detection.key(of, subject),
            column=of.column,
            fact_table=of.fact_table,
            message=message,
            impact=impact,
            accepted=selection.accepted.get(id_),
            unconfirmed=unconfirmed(of),
        )
        return RankedFinding(finding, subject)

    for id_, found in detection.table_findings.items():
        if only in (None, id_):
            yield ranked(id_, found.finding_type, found.subject, found.message, [])
    if (violations := detection.violations) is None or limit == 0:
        return
    runner, at_risk = detection.runner, dimension.at_risk
    if only:
        wanted = number(runner.ids.number_of(only))
        violations = sql("SELECT * FROM $violations WHERE id = $id", violations=at(violations, "d"), id=wanted)
    severities = [(t.number, number(SEVERITIES.index(selection.severity(t.check.id)))) for t in selection.targets]
    query = sql(
        _RANKED + ("" if limit is None else "LIMIT $limit"),
        sums=at_risk.columns,
        findings=at(at_risk.totals(violations, ["id", "target", "subject", "accepted"]), "r"),
        severity=switch(col("target"), severities),
        weights=at_risk.weights(),
        limit=number(limit or 0),
    )
    for id_, target_number, subject, *sums in runner.stream(query):
        target = selection.targets[target_number]
        of, impact = target.finding_type, at_risk.read(sums, target.facts)
        message = f"{target.check.summary} Column: {of.column}." if of.column else target.check.summary
        yield ranked(runner.ids.id_of(id_), of, subject, message, impact)
