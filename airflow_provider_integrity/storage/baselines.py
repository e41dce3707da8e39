"""Tell new differences and findings from those that a person has already accepted."""

import heapq
import json
import re
from dataclasses import dataclass, field
from typing import Any

from .. import __version__
from ..model.audit_result import AuditResult
from ..model.baseline_entries import BaselineEntry, RunEntries, is_within
from ..model.errors import InputError
from ..model.reconcile_result import ReconcileResult
from ..model.result import BaselineSummary
from .files import Location, MissingFileError, label, read_bytes, write_atomically

FORMAT = 1
_MOST_RESOLVED_IDS = 1000
_EXTENT = re.compile(r"([0-9a-f]+(\*[0-9]{1,40})?( |\Z))*+")
_REMEDY = "Restore it, or delete it and record a new one with update_baseline."


@dataclass(frozen=True)
class Baseline:
    location: Location
    subject: str | None = None
    """None while there is no file."""
    entries: dict[str, BaselineEntry] = field(default_factory=dict)

    def knows(self, entry_id: str, entry: BaselineEntry) -> bool:
        """Whether this is on record, and has neither grown nor changed since."""
        known = self.entries.get(entry_id)
        if known is None or known.category != entry.category:
            return False
        if known.extent and entry.extent:
            return entry.derived or is_within(entry.extent, known.extent)
        return known.signature == entry.signature

    def check_subject(self, subject: str) -> None:
        if self.subject not in (None, subject):
            raise InputError(
                f"The baseline {label(self.location)} was recorded for {self.subject}, but this run checks {subject}. "
                "Give each gate a baseline of its own."
            )


def load_baseline(location: Location) -> Baseline:
    """An empty one if there is no file yet. A file that is not a whole baseline is an error."""
    try:
        data = read_bytes(location)
    except MissingFileError:
        return Baseline(location)
    try:
        return _parse(location, json.loads(data))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"The baseline {label(location)} is damaged, or is no baseline. {_REMEDY}") from None


def apply_baseline(
    result: ReconcileResult | AuditResult, seen: RunEntries, baseline: Baseline, *, update: bool
) -> None:
    """Set `result.baseline` and each listed item's status, against the baseline as it was before any update."""
    baseline.check_subject(seen.subject)
    new = {entry_id: entry for entry_id, entry in seen.entries.items() if not baseline.knows(entry_id, entry)}
    unseen = {entry_id: entry for entry_id, entry in baseline.entries.items() if entry_id not in seen.entries}
    unchecked = {entry_id: entry for entry_id, entry in unseen.items() if not seen.covers(entry_id, entry)}
    listed = result.differences if isinstance(result, ReconcileResult) else result.findings
    for position, entry_id in enumerate(seen.listed):
        if entry_id in seen.entries:
            listed[position].status = "new" if entry_id in new else "known"
    result.baseline = BaselineSummary(
        location=label(baseline.location),
        new=len(new),
        known=len(seen.entries) - len(new),
        resolved=len(unseen) - len(unchecked),
        resolved_ids=heapq.nsmallest(_MOST_RESOLVED_IDS, unseen.keys() - unchecked.keys()),
        unchecked=len(unchecked),
        verdict="divergent" if seen.fails(list(new.values())) else "match",
        updated=update,
    )
    if baseline.subject is None:
        advice = "This run recorded one." if update else "To record one, run with update_baseline."
        result.warnings.append(f"No baseline was at {label(baseline.location)}, so everything counts as new. {advice}")
    known = (baseline.entries[id_] for id_, entry in seen.entries.items() if entry.extent and id_ not in new)
    if not update and (coarse := sum(not entry.extent for entry in known)):
        result.warnings.append(
            f"Release 1.0 recorded {coarse:,} of the baseline's known entries, with too little to see every way in"
            " which their damage can grow or change. Review them, and run once with update_baseline."
        )
    if update:
        write_atomically(baseline.location, _serialize(seen.subject, unchecked | seen.entries, result))


def _parse(location: Location, document: dict[str, Any]) -> Baseline:
    if document["kind"] != "baseline" or document["format"] < 1:
        raise ValueError("not a baseline")
    if document["format"] > FORMAT:
        raise InputError(
            f"The baseline {label(location)} has format {document['format']}, and this release reads up to format "
            f"{FORMAT}. Upgrade airflow-provider-integrity."
        )
    entries = {}
    for group in document["groups"]:
        scope, category = _text(group["scope"]), _text(group["category"])
        extents = group.get("extents", {})
        for entry_id, signature in group["entries"].items():
            if not _EXTENT.fullmatch(extent := extents.get(entry_id, "")):
                raise ValueError("not an extent")
            entries[entry_id] = BaselineEntry(scope, _text(signature), category, extent)
    return Baseline(location, _text(document["subject"]), entries)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def _serialize(subject: str, entries: dict[str, BaselineEntry], result: ReconcileResult | AuditResult) -> bytes:
    groups: dict[tuple[str, str], dict[str, BaselineEntry]] = {}
    for entry_id in sorted(entries):
        entry = entries[entry_id]
        groups.setdefault((entry.scope, entry.category), {})[entry_id] = entry
    document = {
        "format": FORMAT,
        "kind": "baseline",
        "subject": subject,
        "version": __version__,
        "recorded_at": result.started_at,
        "groups": [
            {
                "scope": scope,
                "category": category,
                "entries": {entry_id: entry.signature for entry_id, entry in group.items()},
                "extents": {entry_id: entry.extent for entry_id, entry in group.items() if entry.extent},
            }
            for (scope, category), group in sorted(groups.items())
        ],
    }
    # Sorted, an entry to a line, so that a baseline kept in version control has a readable diff.
    return json.dumps(document, separators=(",\n", ": ")).encode() + b"\n"
