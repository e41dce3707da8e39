"""A plan as the result that users see."""

from collections import Counter

from ...model.repair_result import RepairResult
from ...probe.engines.base import Engine
from ...probe.writers import Writer
from ..plan import Plan
from ..rules import reasons
from ..rules.scope import Scope
from .script import print_script

MAX_LEFT_LISTED = 10_000


def as_result(plan: Plan, database: Engine | None, scope: Scope, printer: Writer) -> RepairResult:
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
