"""Group the findings that a plan leaves by their cause, each group with a few members' rows."""

from collections import defaultdict
from dataclasses import replace

from ...model.choices import CAUSES
from ...model.decisions import MAX_FINDINGS
from ...model.errors import RefusedError
from ...model.left_groups import LeftGroup, MemberRows
from ...model.repair_result import LeftFinding
from ...probe.types import Kind
from ...probe.writers.edits import Texts
from ...scd2.checks import CHECKS
from ..plan import DimensionPlan, Plan
from ..rehearsal.local_copy import copy_members
from ..rules import reasons
from ..rules.causes import causes
from ..rules.history import Histories, Version
from ..rules.spelling import declared_spelling
from ..rules.versions import Reader, stamp
from ..tables.dimension import DimensionTables
from .samples import shown_row, telling_columns

_SAMPLED_MEMBERS = 3
_MOST_VERSIONS = 30
_MOST_ATTRIBUTES = 3


def left_groups(plan: Plan) -> list[LeftGroup]:
    left = [[finding for finding in dimension.left if _is_undecided(finding)] for dimension in plan.dimensions]
    if (total := sum(map(len, left))) > MAX_FINDINGS:
        raise RefusedError(
            f"{total:,} findings are left, and a decisions file holds {MAX_FINDINGS:,}. Narrow the plan with only."
        )
    return [group for pair in zip(plan.dimensions, left, strict=True) for group in _groups(*pair)]


def _is_undecided(finding: LeftFinding) -> bool:
    return finding.needs_a_person and finding.reason not in (reasons.ACCEPTED, reasons.OUT_OF_SCOPE)


def _groups(plan: DimensionPlan, left: list[LeftFinding]) -> list[LeftGroup]:
    tables, reader = plan.tables, Reader(plan.tables.bound)
    by_member: dict[Texts | None, list[LeftFinding]] = defaultdict(list)
    for finding in left:
        by_member[None if finding.reason == reasons.MISDECLARED else plan.members[finding.id]].append(finding)
    now = _histories(tables, [key for key in by_member if key])
    groups: dict[tuple[str, str | None], LeftGroup] = {}
    sampled: dict[tuple[str, str | None], list[list[Version]]] = defaultdict(list)
    for key in sorted(by_member, key=lambda key: [(len(part or ""), part or "") for part in key or ()]):
        history = plan.afterwards.get(key or (), now.get(key or (), []))
        states = [now[key], history] if key in now else []
        if key in plan.decided:  # without those choices, the rows and their numbers are not the sample's
            states = [history]
        seen = "-".join(dict.fromkeys(stamp(state, tables.target.table) for state in states)) or None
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
    return copy_members(replace(tables, bound=no_facts), keys).histories(declared_spelling(bound, {}))


def _sample(tables: DimensionTables, reader: Reader, cause: str, histories: list[list[Version]]) -> list[MemberRows]:
    bound, target = tables.bound, tables.target
    if not histories:
        return []
    candidates = bound.type1 if cause == "stale_type1" else [*bound.type2, *bound.attributes]
    images = [version.image for version in histories[0]]
    attributes = telling_columns(target, list(dict.fromkeys(candidates)), images, _MOST_ATTRIBUTES)
    dating = (bound.valid_from, bound.valid_to, bound.current_flag, bound.deleted_flag, bound.loaded_at)
    columns = list(dict.fromkeys(filter(None, (*bound.key, *dating, *attributes))))
    return [
        MemberRows(
            [(name, shown_row(target, columns, one.image)) for name, one in reader.named(history)[-_MOST_VERSIONS:]],
            max(len(history) - _MOST_VERSIONS, 0),
        )
        for history in histories
    ]
