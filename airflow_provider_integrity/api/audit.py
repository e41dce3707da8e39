"""Audit Type 2 dimensions, and explain one finding."""

from datetime import date, datetime
from functools import partial
from typing import Any

from ..model.audit_result import AuditResult
from ..model.conventions import SEVERITIES, Conventions, Severity, load_conventions
from ..model.documents import DocumentSource
from ..model.errors import InputError, nearest
from ..model.quantities import parse_instant
from ..model.settings import Settings
from ..probe.engines.registry import script_writer
from ..probe.session import Session
from ..repair.preview import add_previews
from ..scd2.audit import run_audit
from ..scd2.finding_ids import ID_DIGITS, is_id
from ..scd2.findings.baseline_entries import SUBJECT
from ..storage.baselines import load_baseline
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
    with Session(settings) as session:
        previews = partial(add_previews, dialect=None)
        return session.run(
            lambda: run_audit(
                session, loaded, database, previews, threshold, max_findings, start, known, update_baseline
            )
        )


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
    with Session(settings) as session:
        previews = partial(add_previews, dialect=dialect)
        return session.run(lambda: run_audit(session, loaded, database, previews, only=wanted))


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
