"""Every finding of an audit as a baseline keeps it, so that damage that grew or changed is told from what it knows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ...model.baseline_entries import BaselineEntry, CountedHash, RunEntries, extent_of
from ...model.conventions import SEVERITIES, Severity
from ...probe.sql import Node, number, sql
from ...probe.types import ColumnType, Kind
from ..checks import CHECKS, Reads
from ..detection.checked_rows import CheckedRows, checked_rows, finish_hash
from ..detection.detect import Detection
from ..detection.violations import violations_table
from ..finding_ids import FindingType, digest
from ..sql.nodes import at, col
from ..sql.runner import QueryRunner, whole

_MOST_HASHES = 1_000_000
"""Of one dimension. Past it, the largest findings have only their checksums."""
_HASH = ColumnType(Kind.INTEGER, "BIGINT", 19)
_HASHES = """
SELECT id, hashed, SUM(times) AS times
FROM (SELECT id, $hashed AS hashed, CAST(times AS BIGINT) AS times FROM $violations) AS p GROUP BY id, hashed
"""
_CHECKSUMS = """
SELECT id, SUM(CAST(hashed AS DECIMAL(19, 0)) * CAST(times AS DECIMAL(19, 0))), COUNT(*), MAX(times)
FROM $hashes GROUP BY id
"""
_LISTED = """
SELECT id, hashed, times FROM (SELECT p.*, COUNT(*) OVER (PARTITION BY id) AS siblings FROM $hashes) AS p
WHERE siblings <= $most AND (siblings > 1 OR times > 1)
"""
SUBJECT = "a Type 2 audit"
"""One for all audits, so that a dimension can join the conventions. Each entry's scope names its dimension."""


def _find_extents(detection: Detection) -> dict[str, str]:
    """By the finding's id."""
    extents = {id_: found.extent or digest(found.message) for id_, found in detection.table_findings.items()}
    if detection.violations is None:
        return extents
    rows = checked_rows(detection.inputs, detection.targets, itemised=True)
    runner, hashes = _violation_hashes(detection, rows)
    id_of, sizes = rows.runner.ids.id_of, Counter[int]()
    for id_, checksum, size, times in runner.stream(sql(_CHECKSUMS, hashes=at(hashes, "p"))):
        extents[id_of(id_)] = f"{whole(checksum):x}"
        if size > 1 or whole(times) > 1:
            sizes[size] += 1
    listed: dict[str, list[CountedHash]] = defaultdict(list)
    if most := _largest_listed(sizes):
        for id_, hashed, times in runner.stream(sql(_LISTED, hashes=at(hashes, "p"), most=number(most))):
            listed[id_of(id_)].append((whole(hashed), whole(times)))
    return extents | {id_: extent_of(own) for id_, own in listed.items()}


def _violation_hashes(detection: Detection, rows: CheckedRows) -> tuple[QueryRunner, Node]:
    violations = violations_table(rows, detection.targets, detection.expiries)
    assert violations is not None
    runner, violations = rows.runner.with_md5(violations)
    engine = runner.engine
    cells = col("cells") if rows.runner.engine.has_md5 else finish_hash(engine, col("cells"))
    axis = replace(detection.bound.axis, engine=engine)
    window = [axis.text(col(edge)) for edge in ("from_at", "to_at")]
    hashed = engine.portable_hash([col("member"), col("pointer"), *window, engine.text(cells, _HASH)])
    return runner, runner.keep("hashes", sql(_HASHES, hashed=hashed, violations=at(violations, "d")))


def _largest_listed(sizes: Counter[int]) -> int:
    """Given how many findings there are of each size, the largest whose hashes there is room for."""
    room, largest = _MOST_HASHES, 0
    for size, findings in sorted(sizes.items()):
        if (room := room - size * findings) < 0:
            break
        largest = size
    return largest


def fails(severities: Sequence[str], fail_on: Severity) -> bool:
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1]
    return any(severity in failing for severity in severities)


def run_entries(detections: Sequence[Detection], fail_on: Severity) -> RunEntries:
    """Accepted findings stay out of it, so that they are new when their acceptance expires."""
    entries = {}
    for detection in detections:
        extents = _find_extents(detection)
        for found in detection.findings():
            if found.accepted is None:
                finding_type = FindingType(found.check, found.column, found.fact_table).prefix(detection.bound.name)
                scope = f"{finding_type}:{digest(found.member)}"
                entries[found.id] = BaselineEntry(scope, found.signature, found.severity, extents.get(found.id, ""))
    ran = {of.prefix(each.bound.name): (each, of) for each in detections for of in _finding_types(each)}

    def covers(id_: str, entry: BaselineEntry) -> bool:
        prefix, _, member = entry.scope.partition(":")
        if prefix not in ran:
            return False
        detection, finding_type = ran[prefix]
        if id_ in detection.selection.accepted:
            return False
        narrowed = CHECKS[finding_type.check].reads is not Reads.TABLE or finding_type.check == "convention_mismatch"
        return not (detection.inputs.scope and narrowed) or member in in_scope(detection)

    @cache
    def in_scope(detection: Detection) -> set[str]:
        assert detection.inputs.scope
        return detection.inputs.scope.stored_members(detection.inputs.runner)

    return RunEntries(SUBJECT, entries, [], covers, lambda new: fails([entry.category for entry in new], fail_on))


def _finding_types(detection: Detection) -> list[FindingType]:
    selection = detection.selection
    types = [target.finding_type for target in selection.targets]
    types += [FindingType(check.id) for check in CHECKS.values() if check.reads is Reads.TABLE]
    types += [FindingType("type2_column_never_changes", column=name) for name in detection.bound.conventions.type2]
    return [finding_type for finding_type in types if selection.runs(finding_type.check)]
