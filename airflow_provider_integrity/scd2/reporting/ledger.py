"""Every finding of an audit, in the form that a baseline keeps."""

from collections.abc import Sequence
from functools import cache

from ...model.conventions import SEVERITIES, Severity
from ...model.ledger import Entry, Ledger
from ..checks import CHECKS, Reads
from ..examining.examination import Examination
from ..finding_ids import Topic, digest
from .extents import find_extents

SUBJECT = "a Type 2 audit"
"""One for all audits, so that a dimension can join the conventions. Each entry's scope names its dimension."""


def fails(severities: Sequence[str], fail_on: Severity) -> bool:
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    return any(severity in failing for severity in severities)


def make_ledger(examinations: Sequence[Examination], fail_on: Severity) -> Ledger:
    """Accepted findings stay out of it, so that they are new when their acceptance expires."""
    entries = {}
    for examination in examinations:
        extents = find_extents(examination)
        for found in examination.subjects():
            if found.accepted is None:
                topic = Topic(found.check, found.column, found.fact_table).prefix(examination.bound.name)
                scope = f"{topic}:{digest(found.member)}"
                entries[found.id] = Entry(scope, found.signature, found.severity, extents.get(found.id, ""))
    ran = {topic.prefix(each.bound.name): (each, topic) for each in examinations for topic in _topics(each)}

    def covers(id_: str, entry: Entry) -> bool:
        prefix, _, member = entry.scope.partition(":")
        if prefix not in ran:
            return False
        examination, topic = ran[prefix]
        if id_ in examination.selection.accepted:
            return False
        narrowed = CHECKS[topic.check].reads is not Reads.TABLE or topic.check == "convention_mismatch"
        return not (examination.scope and narrowed) or member in in_scope(examination)

    @cache
    def in_scope(examination: Examination) -> set[str]:
        assert examination.scope
        return examination.scope.stored_members(examination.runner)

    return Ledger(SUBJECT, entries, [], covers, lambda new: fails([entry.category for entry in new], fail_on))


def _topics(examination: Examination) -> list[Topic]:
    selection = examination.selection
    topics = [target.topic for target in selection.targets]
    topics += [Topic(check.id) for check in CHECKS.values() if check.reads is Reads.TABLE]
    topics += [Topic("type2_column_never_changes", column=name) for name in examination.bound.conventions.type2]
    return [topic for topic in topics if selection.runs(topic.check)]
