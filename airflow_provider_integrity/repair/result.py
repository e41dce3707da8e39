"""A plan as users see it, with a few members' rows before and after, so that a reviewer need not read its SQL."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..changes.forecast import Fate
from ..changes.rows import TargetTable
from ..model.repair_result import RepairResult, Sample, SampleRow
from ..model.result import Row
from ..probe.engines.base import Engine
from ..probe.report_values import report_cell
from ..probe.types import Column
from ..probe.writing.edits import Texts
from ..probe.writing.writer import Writer
from ..scd2.binding.dimension import BoundDimension
from .plan import RepairPlan, TableChange
from .rules import reasons
from .rules.scope import RepairScope
from .script import print_script

_MEMBERS_PER_STEP = 2
_MOST_VERSIONS, _MOST_FACTS = 8, 3
_TRACKED_COLUMNS = 2
MAX_LEFT_LISTED = 10_000


def samples(bound: BoundDimension, part: TableChange, fates: Sequence[Fate]) -> Iterator[Sample]:
    picks_of = part.target.getter(part.target.picks)
    by_member: dict[Texts, list[Fate]] = defaultdict(list)
    for fate in fates:
        by_member[part.members[picks_of(fate.before)]].append(fate)
    chosen: dict[Texts, None] = {}
    for step, edit in part.edits:
        members = dict.fromkeys(part.members[line[: len(part.target.picks)]] for line in edit.lines)
        taken = (member for member in members if any(step in fate.steps for fate in by_member[member]))
        chosen |= dict.fromkeys(member for member, _ in zip(taken, range(_MEMBERS_PER_STEP), strict=False))
    return (_sample(bound, part, member, by_member[member]) for member in chosen)


def shown_row(target: TargetTable, columns: Sequence[Column], image: Texts) -> Row:
    return {one.name: report_cell(image[target.places[one.name]], one.type) for one in columns}


def telling_columns(
    target: TargetTable, candidates: Sequence[Column], images: Sequence[Texts], most: int
) -> list[Column]:
    """The first few, with those in front in which the rows differ."""
    return sorted(candidates, key=lambda one: len({image[target.places[one.name]] for image in images}) == 1)[:most]


def _sample(bound: BoundDimension, part: TableChange, member: Texts, fates: list[Fate]) -> Sample:
    target = part.target
    steps = [step.name for step, _ in part.edits if any(step in fate.steps for fate in fates)]
    if part.link is None:
        time, most = bound.valid_from, _MOST_VERSIONS
        tracked = telling_columns(target, bound.type2 or bound.attributes, [f.before for f in fates], _TRACKED_COLUMNS)
        changed = [
            c for c in bound.type1 if any(len(set(map(target.getter([c]), (f.before, f.after)))) > 1 for f in fates)
        ]
        wanted = [bound.surrogate, bound.valid_from, bound.valid_to, bound.current_flag, bound.deleted_flag]
        window_of = target.getter([bound.valid_from, bound.valid_to])
        retimed = any(not fate.rows_after or window_of(fate.before) != window_of(fate.after) for fate in fates)
        wanted += [*changed, *(tracked if retimed or not changed else ())]
    else:
        facts, fates = bound.facts[part.link], [fate for fate in fates if fate.steps]
        time, most = facts.event_time or target.picks[0], _MOST_FACTS
        wanted = [facts.surrogate, facts.event_time, facts.measure]
    columns = list(dict.fromkeys(filter(None, wanted)))
    time_of = target.getter([time])

    def in_time(fate: Fate) -> tuple[int, str, str]:
        text = time_of(fate.before)[0] or ""
        return len(text) * text.isdecimal(), text, repr(fate.before)

    shown = sorted(sorted(fates, key=lambda fate: (not fate.steps, in_time(fate)))[:most], key=in_time)
    rows = [
        SampleRow(
            before=shown_row(target, columns, fate.before),
            after=shown_row(target, columns, fate.after) if fate.rows_after else None,
            rows_before=fate.rows_before,
            rows_after=fate.rows_after,
        )
        for fate in shown
    ]
    parts = zip(bound.conventions.business_key, member, bound.key, strict=True)
    key = {name: report_cell(text, described.type) for name, text, described in parts}
    more = sum(fate.rows_before for fate in fates) - sum(fate.rows_before for fate in shown)
    return Sample(
        dimension=bound.name, table=part.label, key=key, steps=list(dict.fromkeys(steps)), rows=rows, more=more
    )


def as_result(plan: RepairPlan, database: Engine | None, scope: RepairScope, printer: Writer) -> RepairResult:
    digest = plan.digest()
    left = [finding for dimension in plan.dimensions for finding in dimension.left]
    left.sort(key=lambda one: (not one.needs_a_person, one.reason in (reasons.OUT_OF_SCOPE, reasons.ACCEPTED)))
    return RepairResult(
        digest=digest,
        rows_changed=plan.rows_changed,
        previous=plan.previous[1] if plan.previous else None,
        database=database.label if database else "",
        dialect=printer.dialect,
        close_gaps=scope.close_gaps,
        cannot_apply=plan.obstacles,
        steps=plan.steps,
        samples=[sample for dimension in plan.dimensions for sample in dimension.samples],
        closed=dict(sorted(sum((dimension.closed for dimension in plan.dimensions), Counter[str]()).items())),
        left_totals=dict(sorted(Counter(finding.check for finding in left if finding.needs_a_person).items())),
        info_totals=dict(sorted(Counter(finding.check for finding in left if not finding.needs_a_person).items())),
        left=left[:MAX_LEFT_LISTED],
        truncated=len(left) > MAX_LEFT_LISTED,
        moved=[facts for dimension in plan.dimensions for facts in dimension.moved],
        sql=print_script(plan, digest, printer),
    )
