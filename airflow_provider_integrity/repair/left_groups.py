"""Group the findings that a plan leaves by the fault that they come from, each group with a few members' rows."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations, groupby

from ..model.decisions import CAUSES, MAX_FINDINGS
from ..model.errors import RefusedError
from ..model.repair_result import LeftFinding, LeftGroup, MemberRows
from ..probe.types import Kind
from ..probe.writing.edits import Texts
from ..scd2.checks import CHECKS
from .local_copy import copy_members
from .plan_summary import sample_columns, shown_row
from .planner import DimensionPlan
from .rules import reasons
from .rules.history import Histories, HistoryVersion, VersionReader, start_of, state_hash
from .rules.loader_style import declared_style
from .tables import DimensionTables

_OWN_CAUSE = {
    "type1_column_varies": "stale_type1",
    "redundant_version": "unchanged_version",
    "repeated_tombstone": "unchanged_version",
    "history_gap": "gap",
    "no_current_row": "no_current_version",
}
_TOO_MANY = {"overlapping_windows", "multiple_current_rows", "current_not_latest"}
_FOLLOW_FROM_OTHERS = {"current_flag_mismatch", "fact_fanout", "fact_outside_window", "fact_no_version"}
_SAMPLED_MEMBERS = 3
_MOST_VERSIONS = 30
_MOST_ATTRIBUTES = 3


def causes(checks: Collection[str], history: list[HistoryVersion], reader: VersionReader) -> dict[str, str]:
    """For each of the checks that fire on one member. A check with no known cause is its own."""
    found = {check: cause for check, cause in _OWN_CAUSE.items() if check in checks}
    by_start = groupby(sorted(history, key=start_of), start_of)
    rivals = [pair for _, together in by_start for pair in combinations(together, 2)]
    timeless = [version for version in history if version.start is not None and not version.has_length]
    # An end that is a day early leaves a gap, and nothing at all of a version that lasted a day.
    in_gap = "history_gap" in checks and not any(one.covers(start_of(lost)) for one in history for lost in timeless)
    if rivals and "duplicate_valid_from" in checks:
        differing = [pair for pair in rivals if reader.tracked(pair[0]) != reader.tracked(pair[1])]
        replaced = all(any(version.start == version.end for version in pair) for pair in differing)
        cause = "repeated_version" if not differing else "empty_version" if replaced else "rival_versions"
        found["duplicate_valid_from"] = cause
    if timeless and "inverted_interval" in checks:
        found["inverted_interval"] = "gap" if in_gap else "closed_backwards"
    if timeless and "zero_length_interval" in checks:
        repeated = found.get("duplicate_valid_from") == "repeated_version" and all(
            any(version in pair for pair in rivals) for version in timeless
        )
        found["zero_length_interval"] = "repeated_version" if repeated else "gap" if in_gap else "empty_version"
    if history and _TOO_MANY.intersection(checks):
        shared = found.get("duplicate_valid_from") if any(a.has_length and b.has_length for a, b in rivals) else None
        kind = _kind_of_overlap(history, reader)
        if kind == "missed_lookup" and found.get("inverted_interval") == "closed_backwards":
            found["inverted_interval"] = kind  # or `fit` for the late changes would close the newest version
        cause = found.get("inverted_interval") or shared or kind
        found |= dict.fromkeys(_TOO_MANY, cause)
    leading = ("overlapping_windows", "inverted_interval", "duplicate_valid_from", "zero_length_interval")
    if lead := next((found[check] for check in (*leading, "history_gap", "no_current_row") if check in found), None):
        found |= dict.fromkeys(_FOLLOW_FROM_OTHERS, lead)
    return {check: found.get(check, check) for check in checks}


def _kind_of_overlap(history: list[HistoryVersion], reader: VersionReader) -> str:
    first, *others = sorted(history, key=start_of)
    missed = any(reader.came_before(other, first) and start_of(other) < first.end for other in others)
    is_late_change = any(other.end == first.start for other in others)
    return "missed_lookup" if missed and not is_late_change else "overlap"


def left_groups(dimensions: list[DimensionPlan]) -> list[LeftGroup]:
    left = [[finding for finding in dimension.left if _is_undecided(finding)] for dimension in dimensions]
    if (total := sum(map(len, left))) > MAX_FINDINGS:
        raise RefusedError(
            f"{total:,} findings are left, and a decisions file holds {MAX_FINDINGS:,}. Narrow the plan with only."
        )
    return [group for pair in zip(dimensions, left, strict=True) for group in _groups(*pair)]


def _is_undecided(finding: LeftFinding) -> bool:
    return finding.needs_a_person and finding.reason not in (reasons.ACCEPTED, reasons.OUT_OF_SCOPE)


def _groups(plan: DimensionPlan, left: list[LeftFinding]) -> list[LeftGroup]:
    tables, reader = plan.tables, VersionReader(plan.tables.bound)
    by_member: dict[Texts | None, list[LeftFinding]] = defaultdict(list)
    for finding in left:
        by_member[None if finding.reason == reasons.MISDECLARED else plan.members[finding.id]].append(finding)
    now = _histories(tables, [key for key in by_member if key])
    groups: dict[tuple[str, str | None], LeftGroup] = {}
    sampled: dict[tuple[str, str | None], list[list[HistoryVersion]]] = defaultdict(list)
    for key in sorted(by_member, key=lambda key: [(len(part or ""), part or "") for part in key or ()]):
        history = plan.afterwards.get(key or (), now.get(key or (), []))
        states = [now[key], history] if key in now else []
        if key in plan.decided:  # without those choices, the rows and their numbers are not the sample's
            states = [history]
        seen = "-".join(dict.fromkeys(state_hash(state, tables.target.table) for state in states)) or None
        cause_of = causes({finding.check for finding in by_member[key]}, history, reader) if history else {}
        evidence = next((one.reason for one in by_member[key] if one.reason in reasons.AGAINST_CLOSING), None)
        for finding in by_member[key]:
            cause = cause_of.get(finding.check, finding.check)
            # `fit` overrules the evidence, so each kind of it gets a sample and a choice of its own.
            place = (cause, evidence if cause in ("overlap", "closed_backwards") else None)
            group = groups.setdefault(place, LeftGroup(tables.bound.name, cause, CHECKS[finding.check].summary))
            group.findings.append((finding, seen))
            if finding.reason not in group.reasons:
                group.reasons.append(finding.reason)
            if history and len(sampled[place]) < _SAMPLED_MEMBERS and history not in sampled[place]:
                sampled[place].append(history)
    for place, histories in sampled.items():
        groups[place].sample = _sample(tables, reader, groups[place].cause, histories)
    order = list(CAUSES)
    return sorted(groups.values(), key=lambda group: order.index(group.cause) if group.cause in order else len(order))


def _histories(tables: DimensionTables, keys: list[Texts]) -> Histories:
    bound = tables.bound
    if not keys or Kind.NULL in (bound.valid_from.type.kind, bound.valid_to.type.kind):
        return {}
    no_facts = replace(bound, facts=[], conventions=bound.conventions.model_copy(update={"facts": []}))
    return copy_members(replace(tables, bound=no_facts), keys).histories(declared_style(bound, {}))


def _sample(
    tables: DimensionTables, reader: VersionReader, cause: str, histories: list[list[HistoryVersion]]
) -> list[MemberRows]:
    bound, target = tables.bound, tables.target
    candidates = bound.type1 if cause == "stale_type1" else [*bound.type2, *bound.attributes]
    images = [version.image for version in histories[0]]
    attributes = sample_columns(target, list(dict.fromkeys(candidates)), images, _MOST_ATTRIBUTES)
    dating = (bound.valid_from, bound.valid_to, bound.current_flag, bound.deleted_flag, bound.loaded_at)
    columns = list(dict.fromkeys(filter(None, (*bound.key, *dating, *attributes))))
    return [
        MemberRows(
            [(name, shown_row(target, columns, one.image)) for name, one in reader.named(history)[-_MOST_VERSIONS:]],
            max(len(history) - _MOST_VERSIONS, 0),
        )
        for history in histories
    ]
