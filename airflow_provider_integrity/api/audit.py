"""Audit Type 2 dimensions, and explain one finding."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

from ..model.audit_result import AuditResult, CheckResult, Finding, Incident
from ..model.conventions import SEVERITIES, Conventions, Severity, load_conventions
from ..model.documents import DocumentSource
from ..model.errors import InputError, nearest
from ..model.quantities import parse_instant
from ..model.settings import Settings
from ..probe.engines.registry import script_writer
from ..probe.session import Session
from ..repair.preview import add_previews
from ..scd2.binding.tables import open_dimensions
from ..scd2.detection.detect import detect
from ..scd2.finding_ids import ID_DIGITS, is_id
from ..scd2.findings.baseline_entries import SUBJECT, fails, run_entries
from ..scd2.findings.impact import at_risk
from ..scd2.findings.ranking import Candidate, Listing
from ..scd2.findings.summary import check_results, dimension_summary, warnings
from ..scd2.unconfirmed import warn_of_unconfirmed
from ..sources.locations import open_database
from ..storage.baselines import apply_baseline, load_baseline
from ..storage.files import Location
from ..storage.overwrite_guard import refuse_overwrite


def audit(
    conventions: DocumentSource | Conventions,
    database: Any = None,
    *,
    fail_on: str = "critical",
    max_findings: int = 1000,
    since: str | date | None = None,
    baseline: Location | None = None,
    update_baseline: bool = False,
    settings: Settings | None = None,
) -> AuditResult:
    """Run every check on each dimension of a conventions file (a path or a dict).

    The verdict is `divergent` if a finding is at or above `fail_on`. `max_findings` caps the list, never the totals.
    `since` limits the per-key checks to keys touched since then. Raises `IntegrityError` when there is no verdict.
    """
    loaded, threshold, start = load_conventions(conventions), _severity(fail_on), _instant(since)
    if not isinstance(max_findings, int) or max_findings < 0:
        raise InputError(f"max_findings must be a whole number, zero or more, not {max_findings!r}.")
    if update_baseline:
        if baseline is None:
            raise InputError("update_baseline needs a baseline: give the file to write.")
        refuse_overwrite(baseline, [conventions, database, *_files(loaded)])
    known = None if baseline is None else load_baseline(baseline)
    if known:
        known.check_subject(SUBJECT)

    def work() -> AuditResult:
        run = _Run(session, loaded, database, start)
        if known is None:
            return session.finish(run.result(threshold, run.top(max_findings)))
        seen = run_entries([listing.detection for listing in run.listings], threshold)
        listed = run.top(max_findings, lambda id_: id_ in seen.entries and known.knows(id_, seen.entries[id_]))
        result = session.finish(run.result(threshold, listed))
        apply_baseline(result, replace(seen, listed=[found.id for found in listed]), known, update=update_baseline)
        return result

    with Session(settings) as session:
        return session.run(work)


def explain(
    finding_id: str,
    conventions: DocumentSource | Conventions,
    database: Any = None,
    *,
    dialect: str | None = None,
    settings: Settings | None = None,
) -> AuditResult:
    """The audit with just this finding listed: all of its versions, and a preview of its repair in `dialect`."""
    wanted, loaded = finding_id.strip().lower(), load_conventions(conventions)
    if not is_id(wanted):
        raise InputError(f"{finding_id!r} is not a finding's id. An audit gives each one {ID_DIGITS} hex digits.")
    script_writer(dialect, "duckdb")  # refuses an unknown one before any scan

    def work() -> AuditResult:
        run = _Run(session, loaded, database, None)
        found = [candidate for listing in run.listings for candidate in listing.candidates(None, only=wanted)]
        if not found:
            raise InputError(f"There is no finding {wanted} now. It was resolved, or is of another dimension.")
        return session.finish(run.result("critical", run.completed(found, dialect, every_version=True)))

    with Session(settings) as session:
        return session.run(work)


class _Run:
    """The examined dimensions of one audit."""

    def __init__(self, session: Session, conventions: Conventions, database: Any, since: datetime | None) -> None:
        self._session, self._since = session, since
        self._engine = None if database is None else open_database(session, database)
        self._dimensions = open_dimensions(session, conventions, self._engine)
        self.listings = []
        for bound in self._dimensions:
            session.progress(f"Checking {bound.name}")
            warn_of_unconfirmed(bound, conventions)
            self.listings.append(Listing(detect(bound, since=since)))

    def top(self, limit: int, is_known: Callable[[str], bool] | None = None) -> list[Finding]:
        """The findings to list. To put new ones first, all have to be seen."""
        self._session.progress("Ranking the findings")
        candidates = chain.from_iterable(each.candidates(None if is_known else limit) for each in self.listings)
        first = heapq.nsmallest(limit, candidates, key=lambda candidate: candidate.rank(is_known or (lambda _: False)))
        return self.completed(first)

    def completed(
        self, listed: Sequence[Candidate], dialect: str | None = None, *, every_version: bool = False
    ) -> list[Finding]:
        for listing in self.listings:
            if own := [candidate for candidate in listed if candidate.listing is listing]:
                listing.complete(own, every_version=every_version)
                detection, findings = listing.detection, [candidate.finding for candidate in own]
                add_previews(detection.bound, findings, dialect)
        return [candidate.finding for candidate in listed]

    def result(self, fail_on: Severity, findings: list[Finding]) -> AuditResult:
        detections = [listing.detection for listing in self.listings]
        checks = [check for detection in detections for check in check_results(detection)]
        failed = sorted(
            (check for check in checks if check.findings), key=lambda check: SEVERITIES.index(check.severity)
        )
        totals: Counter[str] = Counter()
        for check in failed:
            totals[check.check] += check.findings
        accepted = sum(detection.accepted for detection in detections)
        incidents = [incident for listing in self.listings for incident in listing.incidents]
        return AuditResult(
            verdict="divergent" if fails([check.severity for check in failed], fail_on) else "match",
            fail_on=fail_on,
            since=self._since and f"{self._since.isoformat()}Z",
            dimensions=[
                dimension_summary(*each, self._engine) for each in zip(self._dimensions, self.listings, strict=True)
            ],
            totals=dict(totals),
            accepted=accepted,
            checks=checks,
            incidents=_ranked(incidents, checks),
            findings=findings,
            truncated=len(findings) < totals.total() + accepted,
            warnings=[warning for detection in detections for warning in warnings(detection)],
            queries=sum(engine.queries for engine in self._session.engines),
        )


def _ranked(incidents: list[Incident], checks: list[CheckResult]) -> list[Incident]:
    severities = {(check.dimension, check.check): SEVERITIES.index(check.severity) for check in checks}

    def weight(incident: Incident) -> tuple[int, Decimal, int, int]:
        worst = min(severities[incident.dimension, check] for check in incident.checks)
        return -worst, *at_risk(incident.impact), incident.keys

    return sorted(incidents, key=weight, reverse=True)


def _severity(fail_on: str) -> Severity:
    for severity in SEVERITIES:
        if severity == str(fail_on).strip().lower():
            return severity
    raise InputError(f"fail_on is {fail_on!r}, which is no severity. {nearest(str(fail_on), SEVERITIES)}")


def _instant(since: str | date | None) -> datetime | None:
    try:
        return None if since is None else parse_instant(since)
    except ValueError as error:
        raise InputError(f"since: {error}.") from None


def _files(conventions: Conventions) -> list[str]:
    return [part.file for each in conventions.dimensions.values() for part in each.places if part.file]
