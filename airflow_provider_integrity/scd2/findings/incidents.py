"""Group findings that share a likely cause and a load time."""

from datetime import timedelta

from ...model.audit_result import Incident
from ...probe.sql import Node, number, sql
from ..checks.causes import CAUSES, IncidentCause
from ..detection.detect import Detection
from ..finding_ids import digest
from ..sql.nodes import at, col, switch
from ..sql.values import FOREVER, HIGH_DATES_FROM, INSTANT, iso
from .facts_at_risk import FactsAtRisk

MOST_INCIDENTS = 50
"""Of one dimension."""
# Rows of one load are written within minutes. Without a load time, their windows' ends are spread over its extract.
_PAUSE_BETWEEN_LOADS = timedelta(hours=1)
_PAUSE_BETWEEN_EXTRACTS = timedelta(hours=20)

_SHARED_CAUSES = """
SELECT id, target, member_no, from_at, to_at, accepted,
    FIRST_VALUE(d.cause) OVER (PARTITION BY member_no, accepted, $family ORDER BY $best_first NULLS FIRST) AS cause,
    FIRST_VALUE(happened_at) OVER (PARTITION BY member_no, accepted, $family ORDER BY $best_first NULLS FIRST) AS moment
FROM $violations
"""
_LOADS = """
SELECT r.*, MAX(CASE WHEN moment <= $same_load THEN NULL ELSE moment END) OVER (PARTITION BY cause
    ORDER BY moment NULLS FIRST RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS incident_at
FROM (SELECT r.*, LAG(moment) OVER (PARTITION BY cause ORDER BY moment NULLS FIRST) AS moment_before FROM $timed) AS r
"""
_LARGEST = """
SELECT cause, $at, COUNT(DISTINCT member_no), $counts FROM $assigned WHERE cause < $unknown
GROUP BY cause, incident_at HAVING COUNT(*) > 1
ORDER BY 3 DESC, cause NULLS FIRST, incident_at NULLS FIRST LIMIT $most
"""
_OF_LARGEST = """
SELECT b.* FROM $assigned JOIN (
    SELECT cause, incident_at, COUNT(DISTINCT member_no) AS members FROM $assigned WHERE cause < $unknown
    GROUP BY cause, incident_at HAVING COUNT(*) > 1
    ORDER BY 3 DESC, cause NULLS FIRST, incident_at NULLS FIRST LIMIT $most
) AS largest ON b.cause = largest.cause
    AND (b.incident_at = largest.incident_at OR (b.incident_at IS NULL AND largest.incident_at IS NULL))
"""


def assign_incidents(detection: Detection) -> Node | None:
    """The violations, each with the cause and `incident_at` of its incident. None if none has a window or a cause."""
    conditions = [each for target in detection.targets for each in target.conditions]
    has_any = any(each.window or each.cause is not IncidentCause.UNKNOWN for each in conditions)
    if not (detection.violations and has_any):
        return None
    engine, forever = detection.runner.engine, detection.runner.engine.instant_literal(FOREVER)
    families = [(t.number, number(-t.check.family.value)) for t in detection.targets if t.check.family]
    shared = sql(
        _SHARED_CAUSES,
        family=switch(col("target"), families, col("target")) if families else col("target"),
        best_first=[col("cause", "d"), sql("COALESCE(happened_at, $forever)", forever=forever)],
        violations=at(detection.violations, "d"),
    )
    timed = sql(
        "SELECT id, target, member_no, from_at, to_at, CASE WHEN accepted = 1 THEN $unknown ELSE cause END AS cause,"
        " CASE WHEN accepted = 0 AND cause IN ($one_load) AND moment < $high THEN moment END AS moment FROM $shared",
        unknown=number(IncidentCause.UNKNOWN.rank),
        one_load=[number(cause.rank) for cause in CAUSES if cause.value.one_load],
        high=engine.instant_literal(HIGH_DATES_FROM),
        shared=at(shared, "r"),
    )
    pause = _PAUSE_BETWEEN_LOADS if detection.bound.loaded_at else _PAUSE_BETWEEN_EXTRACTS
    loads = sql(_LOADS, same_load=engine.shift(col("moment_before"), pause), timed=at(timed, "r"))
    return detection.runner.keep("causes", loads)


def incident_id(detection: Detection, cause: int, moment: str | None) -> str:
    return digest(f"{detection.bound.name}|{CAUSES[cause].name}|{moment}")[:8]


def find_incidents(detection: Detection, assigned: Node, at_risk: FactsAtRisk) -> list[Incident]:
    runner, bound = detection.runner, detection.bound
    moment, unknown = runner.engine.text(col("incident_at"), INSTANT), number(IncidentCause.UNKNOWN.rank)
    checks = list(dict.fromkeys(target.check.id for target in detection.targets))
    counts = [
        sql(
            "COUNT(DISTINCT CASE WHEN target IN ($numbers) THEN id END)",
            numbers=[number(target.number) for target in detection.targets if target.check.id == check],
        )
        for check in checks
    ]
    largest = sql(
        _LARGEST, at=moment, counts=counts, assigned=at(assigned, "b"), unknown=unknown, most=number(MOST_INCIDENTS)
    )
    is_dbt = bound.conventions.preset == "dbt" or bound.conventions.valid_from.lower().startswith("dbt_")
    incidents = {
        (cause, when): Incident(
            id=incident_id(detection, cause, when),
            dimension=bound.name,
            cause=CAUSES[cause].name.lower(),
            sentence=CAUSES[cause].value.sentence,
            at=bound.axis.shown(when) if bound.axis.has_clock else iso(when),
            keys=keys,
            checks={check: count for check, count in zip(checks, findings, strict=True) if count},
            prevention=CAUSES[cause].value.dbt_prevention if is_dbt else None,
        )
        for cause, when, keys, *findings in runner.rows(largest)
    }
    if incidents and at_risk.columns:
        totals = at(
            at_risk.totals(_of_largest(assigned) if at_risk.sweeps else assigned, ["cause", "incident_at"]), "r"
        )
        query = "SELECT cause, $at, $sums FROM $totals WHERE cause < $unknown"
        for cause, when, *sums in runner.stream(
            sql(query, at=moment, sums=at_risk.columns, totals=totals, unknown=unknown)
        ):
            if incident := incidents.get((cause, when)):
                incident.impact = at_risk.read(sums)
    return list(incidents.values())


def _of_largest(assigned: Node) -> Node:
    """The violations of the incidents that are reported. One member may have thousands, each facing all its facts."""
    unknown = number(IncidentCause.UNKNOWN.rank)
    return sql(_OF_LARGEST, assigned=at(assigned, "b"), unknown=unknown, most=number(MOST_INCIDENTS))
