"""A reconcile's differences as the entries of a baseline."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from sqlglot import exp

from ..model.baseline_entries import BaselineEntry, RunEntries, extent_of
from ..model.errors import RefusedError
from ..model.result import Cell
from ..model.spec import KINDS, Rule
from .compare import Comparison
from .diff.differences import DifferingKey
from .plan import ComparisonPlan, PlannedAggregate
from .verdict import whole_table_failures

MAX_ENTRIES = 5_000_000
_GAP_DIGITS, _STEADY_DIGITS = 6, 10
_ROUND_UP = Decimal("0.4637")  # not a half, on which a sum of cents would fall and then wander to either side
_SCOPE_FIELDS = ("where", "source_where", "target_where", "rules")
# Only where they are set, so that a baseline stored without them keeps its scope.
_OPTIONAL_SCOPE_FIELDS = ("source_and_where", "target_and_where", "source_latest", "target_latest", "transform")


def run_entries(
    comparison: Comparison, subject: str, scope: object, knows: Callable[[str, BaselineEntry], bool]
) -> RunEntries:
    """Also relists the result's differences, new ones first. `scope` is whatever narrows the sides outside the spec."""
    plan, result, differences = comparison.plan, comparison.result, comparison.differences
    if (found := sum(result.totals.values())) > MAX_ENTRIES:
        raise RefusedError(f"{found:,} keys differ, and a baseline holds at most {MAX_ENTRIES:,}. Run without one.")
    narrowing = [scope, *(result.spec.get(field) for field in _SCOPE_FIELDS)]
    narrowing += [{field: result.spec[field]} for field in _OPTIONAL_SCOPE_FIELDS if field in result.spec]
    row_scope = _digest(sorted(name.casefold() for name in result.columns), narrowing)
    entries: dict[str, BaselineEntry] = {}
    shortlists: tuple[list[tuple[str, DifferingKey]], ...] = ([], [])
    all_known = result.totals_complete
    new_rows: Counter[str] = Counter()
    for record, extent in differences.extents() if differences else ():
        entry_id = _digest(record.exact_key)
        entries[entry_id] = entry = BaselineEntry(row_scope, _signature(record), record.difference.kind, extent)
        is_known = knows(entry_id, entry)
        all_known &= is_known
        new_rows[entry.category] += 0 if is_known else record.unmatched
        if len(shortlist := shortlists[is_known]) < plan.spec.max_keys:
            shortlist.append((entry_id, record))
    listed = [*shortlists[0], *shortlists[1]][: plan.spec.max_keys]
    if differences:
        result.differences = [record.difference for record in differences.with_cells([each for _, each in listed])]

    scopes = {row_scope} if result.totals_complete else set()
    for planned, compared, gaps in zip(plan.aggregates, result.aggregates, comparison.aggregate_gaps, strict=True):
        if compared.decides:
            scopes.add(aggregate_scope := _digest(planned.spec.model_dump(exclude_defaults=True), narrowing))
            derived = all_known and any(result.totals.values()) and follows_from_rows(plan, planned)
            for labels, gap in gaps.items():
                signature, extent = _gap_hashes(*gap)
                entry = BaselineEntry(aggregate_scope, signature, "aggregate", extent, derived)
                entries[_digest("aggregate", compared.name, labels)] = entry
    in_flight = {_digest(key) for key in differences.keys_in_flight()} if differences and result.in_flight else set()

    def fails(new: list[BaselineEntry]) -> bool:
        too_many = any(new_rows[kind] > plan.spec.allowance(kind, result.source.rows) for kind in KINDS)
        has_aggregate = any(entry.category == "aggregate" for entry in new)
        return too_many or has_aggregate or not result.totals_complete or bool(whole_table_failures(plan, result))

    return RunEntries(
        subject=subject,
        entries=entries,
        listed=[entry_id for entry_id, _ in listed],
        covers=lambda entry_id, entry: entry.scope in scopes and entry_id not in in_flight,
        fails=fails,
    )


def follows_from_rows(plan: ComparisonPlan, aggregate: PlannedAggregate) -> bool:
    """Whether it can differ only where rows do. Its gap then moves as known damage is mended, or the sides grow."""
    source, target = aggregate.expressions
    if source.is_override or target.is_override or source.tree.find(exp.Select):
        return False
    exact = {
        pair.names
        for pair in plan.pairs
        if pair.rule == Rule() and len({of.kind for of in pair.types(plan.relations)}) == 1
    }
    return exact >= {*source.columns.values(), *(pair.names for pair in aggregate.groups)}


def _gap_hashes(source: Cell, target: Cell, difference: Cell) -> tuple[str, str]:
    """The signature and the extent. They go by the difference where there is one, so that the sides may grow together.

    A float's last digits wander. So its gap has a piece for each decimal place down to the sides' last steady one, and
    sides that have grown give a part of those pieces.
    """
    if not isinstance(difference, float):
        return (whole := _digest((source, target) if difference is None else difference)), whole
    rough = f"{difference:.{_GAP_DIGITS}g}"
    first = Decimal(rough).adjusted() + 1 - _GAP_DIGITS
    last = max(abs(Decimal(side or 0)) for side in (source, target)).adjusted() + 1 - _STEADY_DIGITS
    places = range(min(first, last), first + 1)
    pieces = (_digest(place, math.floor(Decimal(difference).scaleb(-place) + _ROUND_UP)) for place in places)
    return _digest(rough), extent_of((int(piece, 16), 1) for piece in pieces)


def _signature(record: DifferingKey) -> str:
    difference = record.difference
    cells = sorted((name.casefold(), pair.source, pair.target) for name, pair in difference.columns.items())
    # The cells show one row of each side, so a key with more needs the sum over all of them too.
    several = record.surplus if max(difference.source_rows, difference.target_rows) > 1 and not record.doubled else None
    return _digest(difference.source_rows, difference.target_rows, cells, several)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
