"""A key may look missing or extra only because its row on the other side has moved out of the filter."""

from collections.abc import Sequence
from dataclasses import replace

from ..model.errors import RefusedError
from ..model.spec import Rule
from ..probe.types import Kind
from ..reconciliation.columns.pairing import SIDES, SOURCE, TARGET
from ..reconciliation.diff.differences import ExactKey
from ..reconciliation.differing_keys import fetch_keys, key_states, near_keys
from ..reconciliation.plan import ComparisonPlan
from . import reasons
from .mending import Mend
from .target import SyncTarget


def check_outside(target: SyncTarget, mends: Sequence[Mend]) -> None:
    plan, width = target.plan, len(target.plan.keys)
    # With a filter on the source alone, the target is meant to hold only what that selects.
    if all(plan.filtered) and not plan.spec.source_latest:
        extra = {mend.rows.target[0].cells.exact[:width]: mend for mend in mends if mend.is_extra}
        for key in _anywhere(plan, SOURCE, list(extra)):
            extra[key].leave(reasons.OUTSIDE_SOURCE_FILTER)
    # `Neighbours` finds a key that is spelled just as the new row's would be.
    if plan.filtered[TARGET] and _has_several_spellings(plan):
        missing = {mend.rows.source[0].exact[:width]: mend for mend in mends if not mend.rows.target}
        for key in _anywhere(plan, TARGET, list(missing)):
            missing[key].leave(reasons.OUTSIDE_FILTER)


def _has_several_spellings(plan: ComparisonPlan) -> bool:
    kinds = ((pair.rule, [of.kind for of in pair.types(plan.relations)]) for pair in plan.keys)
    return any(rule != Rule() or own is Kind.TEXT is not other for rule, (other, own) in kinds)


def _anywhere(plan: ComparisonPlan, side: int, keys: Sequence[ExactKey]) -> list[ExactKey]:
    """Those that the side has, whatever its filters."""
    if not keys:
        return []
    source, target = (plan.unfiltered[own] if own == side else plan.relations[own] for own in (SOURCE, TARGET))
    whole = replace(plan, relations=(source, target), pairs=plan.keys, cutoff=(None, None), partition=None)
    near = near_keys(whole, keys, side)
    if not near.engine.is_local and near.count_rows() > plan.spec.max_rows_moved:
        raise RefusedError(
            f"To look for the differing keys outside the {SIDES[side]}'s filter would pass max_rows_moved"
            f" ({plan.spec.max_rows_moved:,}), so no plan was made. Raise it."
        )
    return list(key_states(whole, fetch_keys(whole, keys, [side]), side))
