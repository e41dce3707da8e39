"""Rank a dimension's findings, and fill in the ones that are listed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, partial

from ...model.audit_result import Finding, Impact, Incident, Window
from ...model.conventions import SEVERITIES
from ...probe.sql import Node, number, sql
from ..checks.causes import IncidentCause
from ..detection.detect import Detection
from ..finding_ids import Topic
from ..sql.values import INSTANT, at, col, switch
from ..unconfirmed import under_finding
from .impact import Exposure, at_risk
from .incidents import blame, find_incidents, incident_id
from .timelines import Timelines

MOST_WINDOWS = 20
_RANKED = """
SELECT id, target, subject, $sums FROM $findings
ORDER BY accepted NULLS FIRST, $severity NULLS FIRST, $weights DESC, target NULLS FIRST,
    LENGTH(subject) NULLS FIRST, subject NULLS FIRST
"""
_PLACES = """
SELECT id, cause, $texts FROM (
    SELECT r.*, ROW_NUMBER() OVER (PARTITION BY id ORDER BY $order NULLS FIRST) AS nth
    FROM (SELECT DISTINCT id, cause, incident_at, from_at, to_at FROM $blamed WHERE $listed) AS r
) AS r WHERE nth <= $most ORDER BY id NULLS FIRST, nth NULLS FIRST
"""


@dataclass(frozen=True)
class Candidate:
    """A finding that may be listed. It has its impact, but not yet its rows."""

    finding: Finding
    subject: str
    listing: "Listing"

    def rank(self, is_known: Callable[[str], bool]) -> tuple[bool, bool, int, Decimal, int]:
        finding = self.finding
        measure, facts = at_risk(finding.impact)
        return finding.accepted is not None, is_known(finding.id), SEVERITIES.index(finding.severity), -measure, -facts


class Listing:
    def __init__(self, detection: Detection) -> None:
        self.detection = detection
        self._runner, self._damage = detection.runner, detection.damage
        self._unconfirmed = cache(partial(under_finding, detection.bound))

    def candidates(self, limit: int | None, only: str | None = None) -> Iterator[Candidate]:
        """At least the first `limit` findings, or the one whose id is `only`."""
        for id_, note in self.detection.notes.items():
            if only in (None, id_):
                yield self._candidate(id_, note.topic, note.subject, note.message, [])
        if self._damage is None or limit == 0:
            return
        for id_, target_number, subject, *sums in self._runner.stream(self._ranked(self._damage, limit, only)):
            target = self.detection.selection.targets[target_number]
            impact = self._exposure.read(sums, target.facts)
            message = f"{target.check.summary} Column: {target.topic.column}." if target.topic.column else ""
            id_ = self._runner.ids.id_of(id_)
            yield self._candidate(id_, target.topic, subject, message or target.check.summary, impact)

    @cached_property
    def incidents(self) -> list[Incident]:
        return find_incidents(self.detection, self._blamed, self._exposure) if self._blamed else []

    def joint_impact(self) -> list[Impact]:
        """Of all the findings that are not accepted."""
        if self._damage is None or not self._exposure.columns:
            return []
        totals = at(self._exposure.totals(self._damage, ["accepted"]), "r")
        rows = self._runner.rows(
            sql("SELECT $sums FROM $totals WHERE accepted = 0", sums=self._exposure.columns, totals=totals)
        )
        return self._exposure.read(rows[0]) if rows else []

    def complete(self, listed: Sequence[Candidate], *, every_version: bool = False) -> None:
        """Give each finding its windows, its incident and its versions."""
        detection = self.detection
        in_damage = {each.finding.id: each for each in listed if each.finding.id not in detection.notes}
        if in_damage and self._blamed:
            self._add_places({id_: each.finding for id_, each in in_damage.items()}, self._blamed)
        timelines = Timelines(detection.bound, self._runner, everything=every_version)
        with_rows = [each for each in listed if each.subject.count("|") == len(detection.bound.key)]
        suspects = detection.evidence.history if self._runner.scratch else None
        latest = timelines.latest({each.subject for each in with_rows}, suspects)
        for each in with_rows:
            each.finding.versions, each.finding.versions_total = latest.get(each.subject, ([], 0))
        cut = {
            id_: each.subject
            for id_, each in in_damage.items()
            if each.finding.windows and len(each.finding.versions) < each.finding.versions_total
        }
        if self._damage:
            for id_, versions in timelines.around_the_damage(cut, self._damage).items():
                in_damage[id_].finding.versions = versions

    @cached_property
    def _exposure(self) -> Exposure:
        detection, evidence = self.detection, self.detection.evidence
        return Exposure(detection.bound, evidence.placed, detection.targets, evidence.slots, self._runner)

    @cached_property
    def _blamed(self) -> Node | None:
        """None if no finding has a window or a cause."""
        rules = [rule for target in self.detection.targets for rule in target.rules]
        if self._damage is None or not any(rule.window or rule.cause is not IncidentCause.UNKNOWN for rule in rules):
            return None
        return blame(self.detection, self._damage)

    def _ranked(self, damage: Node, limit: int | None, only: str | None) -> Node:
        selection = self.detection.selection
        if only:
            wanted = number(self._runner.ids.number_of(only))
            damage = sql("SELECT * FROM $damage WHERE id = $id", damage=at(damage, "d"), id=wanted)
        severities = [(t.number, number(SEVERITIES.index(selection.severity(t.check.id)))) for t in selection.targets]
        return sql(
            _RANKED + ("" if limit is None else "LIMIT $limit"),
            sums=self._exposure.columns,
            findings=at(self._exposure.totals(damage, ["id", "target", "subject", "accepted"]), "r"),
            severity=switch(col("target"), severities),
            weights=self._exposure.weights(),
            limit=number(limit or 0),
        )

    def _add_places(self, findings: dict[str, Finding], blamed: Node) -> None:
        engine, incidents = self._runner.engine, {incident.id for incident in self.incidents}
        axis = self.detection.bound.axis
        query = sql(
            _PLACES,
            texts=[engine.text(col("incident_at"), INSTANT), axis.text(col("from_at")), axis.text(col("to_at"))],
            order=[col(name) for name in ("from_at", "to_at", "cause", "incident_at")],
            blamed=at(blamed, "b"),
            listed=engine.among(col("id"), [self._runner.ids.number_of(id_) for id_ in findings]),
            most=number(MOST_WINDOWS),
        )
        for id_, cause, moment, start, end in self._runner.stream(query):
            finding = findings[self._runner.ids.id_of(id_)]
            if start is not None:
                finding.windows.append(Window(start=axis.shown(start), end=axis.shown(end)))
            if finding.incident is None and (incident := incident_id(self.detection, cause, moment)) in incidents:
                finding.incident = incident

    def _candidate(self, id_: str, topic: Topic, subject: str, message: str, impact: list[Impact]) -> Candidate:
        detection = self.detection
        finding = Finding(
            id=id_,
            check=topic.check,
            severity=detection.selection.severity(topic.check),
            dimension=detection.bound.name,
            key=detection.key(topic, subject),
            column=topic.column,
            fact_table=topic.fact_table,
            message=message,
            impact=impact,
            accepted=detection.selection.accepted.get(id_),
            unconfirmed=self._unconfirmed(topic),
        )
        return Candidate(finding, subject, self)
