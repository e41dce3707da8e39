"""A plan as users see it, with a few members' rows before and after, so that a reviewer need not read its SQL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from .. import __version__
from ..changes.plan import ChangePlan, RowChange
from ..changes.script import print_script
from ..changes.target_table import TargetTable
from ..model.repair_result import RepairResult, RepairStep, Sample, SampleRow
from ..model.result import Row
from ..probe.engines.base import Engine
from ..probe.report_values import report_cell
from ..probe.types import Column
from ..probe.writing.edits import Texts
from ..probe.writing.writer import Writer
from ..scd2.binding.dimension import BoundDimension
from .planner import DimensionPlan, RepairChange
from .rules import reasons
from .rules.scope import RepairScope

_MEMBERS_PER_STEP = 2
_MOST_VERSIONS, _MOST_FACTS = 8, 3
_TRACKED_COLUMNS = 2
MAX_LEFT_LISTED = 10_000


def as_result(
    plan: ChangePlan, dimensions: list[DimensionPlan], database: Engine | None, scope: RepairScope, printer: Writer
) -> RepairResult:
    steps = [step for dimension in dimensions for part in dimension.parts for step in part.steps]
    titles = list(_titles(steps))
    # A dimension comes before its facts, though it may be changed after them.
    shown = ((one, part) for one in dimensions for part in sorted(one.parts, key=lambda part: part.link is not None))
    left = [finding for dimension in dimensions for finding in dimension.left]
    left.sort(key=lambda one: (not one.needs_a_person, one.reason in (reasons.OUT_OF_SCOPE, reasons.ACCEPTED)))
    return RepairResult(
        digest=plan.digest,
        rows_changed=plan.rows_changed,
        previous=plan.previous.record if plan.previous else None,
        database=database.label if database else "",
        dialect=printer.dialect,
        close_gaps=scope.close_gaps,
        cannot_apply=plan.obstacles,
        steps=steps,
        samples=[sample for dimension, part in shown for sample in _samples(dimension.tables.bound, part)],
        closed=dict(sorted(sum((dimension.closed for dimension in dimensions), Counter[str]()).items())),
        left_totals=dict(sorted(Counter(finding.check for finding in left if finding.needs_a_person).items())),
        info_totals=dict(sorted(Counter(finding.check for finding in left if not finding.needs_a_person).items())),
        left=left[:MAX_LEFT_LISTED],
        truncated=len(left) > MAX_LEFT_LISTED,
        moved=[facts for dimension in dimensions for facts in dimension.moved],
        sql=print_script(plan, printer, _summary(plan.digest, dimensions, titles, printer), titles),
    )


def _samples(bound: BoundDimension, part: RepairChange) -> Iterator[Sample]:
    by_member = part.by_key(part.expected.changes)
    chosen: dict[Texts, None] = {}
    for step, edit in part.edits:
        members = dict.fromkeys(part.keys[line[: len(part.target.read_by)]] for line in edit.lines)
        taken = (member for member in members if any(step in row.steps for row in by_member[member]))
        chosen |= dict.fromkeys(islice(taken, _MEMBERS_PER_STEP))
    return (_sample(bound, part, member, by_member[member]) for member in chosen)


def shown_row(target: TargetTable, columns: Sequence[Column], image: Texts) -> Row:
    return {one.name: report_cell(image[target.positions[one.name]], one.type) for one in columns}


def sample_columns(
    target: TargetTable, candidates: Sequence[Column], images: Sequence[Texts], most: int
) -> list[Column]:
    """The first few, with those in front in which the rows differ."""
    return sorted(candidates, key=lambda one: len({image[target.positions[one.name]] for image in images}) == 1)[:most]


def _sample(bound: BoundDimension, part: RepairChange, member: Texts, changes: list[RowChange]) -> Sample:
    target = part.target
    steps = [step.name for step, _ in part.edits if any(step in row.steps for row in changes)]
    if part.link is None:
        time, most = bound.valid_from, _MOST_VERSIONS
        tracked = sample_columns(target, bound.type2 or bound.attributes, [r.before for r in changes], _TRACKED_COLUMNS)
        changed = [
            c for c in bound.type1 if any(len(set(map(target.getter([c]), (r.before, r.after)))) > 1 for r in changes)
        ]
        wanted = [bound.surrogate, bound.valid_from, bound.valid_to, bound.current_flag, bound.deleted_flag]
        window_of = target.getter([bound.valid_from, bound.valid_to])
        retimed = any(not row.rows_after or window_of(row.before) != window_of(row.after) for row in changes)
        wanted += [*changed, *(tracked if retimed or not changed else ())]
    else:
        facts, changes = bound.facts[part.link], [row for row in changes if row.steps]
        time, most = facts.event_time or target.read_by[0], _MOST_FACTS
        wanted = [facts.surrogate, facts.event_time, facts.measure]
    columns = list(dict.fromkeys(filter(None, wanted)))
    time_of = target.getter([time])

    def in_time(row: RowChange) -> tuple[int, str, str]:
        text = time_of(row.before)[0] or ""
        return len(text) * text.isdecimal(), text, repr(row.before)

    shown = sorted(sorted(changes, key=lambda row: (not row.steps, in_time(row)))[:most], key=in_time)
    rows = [
        SampleRow(
            before=shown_row(target, columns, row.before),
            after=shown_row(target, columns, row.after) if row.rows_after else None,
            rows_before=row.rows_before,
            rows_after=row.rows_after,
        )
        for row in shown
    ]
    parts = zip(bound.conventions.business_key, member, bound.key, strict=True)
    key = {name: report_cell(text, described.type) for name, text, described in parts}
    more = sum(row.rows_before for row in changes) - sum(row.rows_before for row in shown)
    return Sample(
        dimension=bound.name, table=part.label, key=key, steps=list(dict.fromkeys(steps)), rows=rows, more=more
    )


def _titles(steps: list[RepairStep]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        size = f"{step.rows:,} row(s) of {step.keys:,} member(s)"
        kind = " (A GUESS)" * step.guess + " (DECIDED)" * step.decided
        yield f"Step {number}{kind}: {step.name} in {step.table}, {size}."


def _summary(digest: str, dimensions: list[DimensionPlan], titles: list[str], writer: Writer) -> Iterator[str]:
    yield f"Repair plan {digest}, in the {writer.dialect} dialect, by airflow-provider-integrity {__version__}."
    yield ""
    yield from titles or ["There is nothing to change."]
    yield ""
    for dimension in dimensions:
        name = dimension.tables.bound.name
        left = Counter(finding.check for finding in dimension.left if finding.needs_a_person)
        for verb, counts in (("closes", dimension.closed), ("leaves for a person", left)):
            yield from (f"In {name} it {verb}: {count:,} {check}" for check, count in sorted(counts.items()))
        for facts in (facts for facts in dimension.moved if facts.rows):
            measure = f", with a measure of {facts.measure}" if facts.measure else ""
            yield f"In {name} it moves {facts.rows:,} fact(s) of {facts.table} to another version{measure}."
