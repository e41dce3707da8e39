"""Compare the two sides' aggregates."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction

from sqlglot import exp

from ..model.reconcile_result import AggregateResult, GroupValue
from ..model.result import Cell
from ..model.spec import Rule
from ..probe.equality import common_type
from ..probe.report_values import report_cell
from ..probe.sql import number, numbered, sql
from ..probe.types import NUMBERS, ColumnType, Kind
from .checksums import Fingerprints, Labels, Scan, group_label
from .columns.pairing import SOURCE, TARGET, ColumnPair
from .diff.tolerance import is_within, quantity
from .expressions.binding import takes_text
from .expressions.rewrites import COMPARISONS
from .plan import ComparisonPlan, PlannedAggregate

_LISTED_GROUPS = 200
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_TAKE_VALUES = (
    *COMPARISONS, exp.Is, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Round, exp.Abs, exp.Count, exp.Min, exp.Max,
    exp.Sum, exp.Avg, exp.Stddev, exp.StddevSamp, exp.StddevPop, exp.Variance, exp.VariancePop,
)  # fmt: skip


Values = Sequence[dict[Labels, str | None]]
Gaps = dict[Labels, tuple[Cell, Cell, Cell]]
"""The `shown_values` of each failed group."""


def compare_aggregate(
    plan: ComparisonPlan, aggregate: PlannedAggregate, scans: Sequence[Scan], rows_agree: bool
) -> tuple[AggregateResult, Gaps]:
    """`rows_agree` says that no key differs, under the rules."""
    name = aggregate.spec.name
    values = [scan.aggregates[name] for scan in scans]
    types = [scan.types[name] for scan in scans]
    if any(of.kind is Kind.FLOAT for of in types) and not aggregate.spec.tolerates:
        plan.session.warn(
            f"Aggregate {name!r} is a float with zero tolerance, and float arithmetic depends on row order."
            " Cast it to DECIMAL, or give it a tolerance."
        )
    if all(of.kind in NUMBERS for of in types) and (blind := _shared_non_number(values)):
        plan.session.warn(
            f"Aggregate {name!r} is {blind} on both sides, which hides any difference in the other rows."
            " Leave such values out of it with FILTER (WHERE ...)."
        )
    groups = {*values[SOURCE], *values[TARGET]}
    failed = {labels for labels in groups if not _agree(aggregate, types, values, labels)}
    excusable = failed and _is_excusable(plan, aggregate, types)
    if excusable and (excused := failed & _groups_with_the_same_rows(plan, aggregate, groups, rows_agree)):
        failed -= excused
        if not any(of.kind is Kind.FLOAT for of in types):
            plan.session.warn(
                f"Aggregate {name!r} reads the same rows on both sides and passes, but the two compute it differently."
                " Cast it to one type to see the same value."
            )
    result = AggregateResult(name=name, passed=not failed, group_by=[pair.name for pair in aggregate.groups])
    if aggregate.groups:
        listed = sorted(groups, key=lambda labels: (labels not in failed, natural_order(labels)))[:_LISTED_GROUPS]
        result.groups = [_group(plan, aggregate, types, values, labels, labels not in failed) for labels in listed]
        result.groups_total, result.groups_failed = len(groups), len(failed)
    else:
        result.source, result.target, result.difference = shown_values(types, values, ())
    return result, {labels: shown_values(types, values, labels) for labels in failed}


def _shared_non_number(values: Values) -> str | None:
    shared = (value for labels, value in values[SOURCE].items() if value == values[TARGET].get(labels))
    return next((value for value in shared if value in _NOT_FINITE), None)


def _agree(aggregate: PlannedAggregate, types: list[ColumnType], values: Values, labels: Labels) -> bool:
    if any(labels not in side for side in values):
        return False
    source, target = (side[labels] for side in values)
    if source is None or target is None or source == target:
        return source == target
    if all(of.kind is Kind.TEXT for of in types) or common_type(*types) is None:
        return False
    return is_within(source, target, Fraction(aggregate.spec.absolute), Fraction(aggregate.spec.relative))


def _is_excusable(plan: ComparisonPlan, aggregate: PlannedAggregate, types: list[ColumnType]) -> bool:
    """One expression over the same rows can differ only by the engines' arithmetic, or by the order of a float sum.

    But text such as 007 is the same as 7 only to the row comparison: an expression may rightly tell them apart.
    """
    source, target = aggregate.expressions
    # `#2` reads a column that it does not name.
    if source.tree != target.tree or source.tree.find(exp.PositionalColumn):
        return False
    rounds = any(of.kind is Kind.FLOAT for of in types) or source.tree.find(exp.Avg, exp.Div) is not None
    for reference in source.tree.find_all(exp.Column):
        kinds = {of.kind for of in plan.names.pair(reference.name, "column").types(plan.relations)}
        if Kind.TEXT in kinds and len(kinds) > 1 and not (rounds and _is_read_by_value(reference)):
            return False
    return True


def _is_read_by_value(reference: exp.Column) -> bool:
    parent = reference.parent
    while isinstance(parent, exp.Paren | exp.Distinct | exp.Coalesce | exp.Nullif | exp.If | exp.Case):
        parent = parent.parent
    if isinstance(parent, exp.Cast):
        return not takes_text(parent)
    return isinstance(parent, _TAKE_VALUES)


def _groups_with_the_same_rows(
    plan: ComparisonPlan, aggregate: PlannedAggregate, groups: set[Labels], rows_agree: bool
) -> set[Labels]:
    read = [plan.names.pair(name, "column") for name in aggregate.expressions[SOURCE].columns]
    as_read = [replace(pair, rule=Rule(timezone=pair.rule.timezone)) for pair in read]  # expressions obey no other rule
    compared = {pair.names for pair in plan.pairs}
    exactly = read == as_read and not any(pair.rule.tolerates for pair in aggregate.groups)
    if rows_agree and exactly and all(pair.names in compared for pair in (*read, *aggregate.groups)):
        return groups
    if not read or not all(common_type(*pair.types(plan.relations)) for pair in read):
        return set()
    fingerprints = Fingerprints.of(plan.relations, as_read)
    if fingerprints.unhashable or not _is_inexact(plan, aggregate, read):
        return set()
    sums = plan.on_both(lambda side: _checksums_by_group(plan, aggregate, fingerprints, side))
    return {labels for labels, summary in sums[SOURCE].items() if sums[TARGET].get(labels) == summary}


def _is_inexact(plan: ComparisonPlan, aggregate: PlannedAggregate, read: list[ColumnPair]) -> bool:
    """Whether the same rows could give two answers. If not, a second scan has nothing to find."""
    exact_functions = (exp.Sum, exp.Count, exp.Min, exp.Max, exp.Cast)
    tree = aggregate.expressions[SOURCE].tree
    return (
        any(not isinstance(node, exact_functions) for node in tree.find_all(exp.Func, exp.Div))
        or any(cast.to.is_type(*exp.DataType.FLOAT_TYPES) for cast in tree.find_all(exp.Cast))
        or any(literal.is_number and not literal.is_int for literal in tree.find_all(exp.Literal))
        or any(
            source.kind is not target.kind or source.kind is Kind.FLOAT
            for source, target in (pair.types(plan.relations) for pair in read)
        )
    )


def _checksums_by_group(
    plan: ComparisonPlan, aggregate: PlannedAggregate, fingerprints: Fingerprints, side: int
) -> dict[Labels, tuple[int, int]]:
    relation = plan.relations[side]
    labels = [group_label(plan, pair, side) for pair in aggregate.groups]
    outputs = [*labels, sql("COUNT(*)"), fingerprints.checksum(side)]
    query = relation.select(numbered(outputs))
    if labels:
        query.set("group", exp.Group(expressions=[number(index + 1) for index in range(len(labels))]))
    return {tuple(row[:-2]): (int(row[-2]), int(row[-1] or 0)) for row in relation.engine.rows(query)}


def _group(
    plan: ComparisonPlan,
    aggregate: PlannedAggregate,
    types: list[ColumnType],
    values: Values,
    labels: Labels,
    passed: bool,
) -> GroupValue:
    source, target, difference = shown_values(types, values, labels)
    group = {
        pair.name: report_cell(label, pair.compared_as(plan.relations))
        for pair, label in zip(aggregate.groups, labels, strict=True)
    }
    value = GroupValue(group=group, source=source, target=target, difference=difference, passed=passed)
    if labels not in values[SOURCE] or labels not in values[TARGET]:
        value.only_in = "source" if labels in values[SOURCE] else "target"
    return value


def shown_values(types: list[ColumnType], values: Values, labels: Labels) -> tuple[Cell, Cell, Cell]:
    """A group's two values, and the second less the first."""
    source, target = (side.get(labels) for side in values)
    difference = None
    if source and target and all(of.kind in NUMBERS for of in types) and None not in map(quantity, (source, target)):
        with localcontext(prec=len(source) + len(target)):
            gap = f"{(Decimal(target) - Decimal(source)).normalize():f}"
        widest = max(types, key=lambda of: (of.kind is Kind.FLOAT, of.kind is Kind.DECIMAL, of.scale or 0))
        difference = report_cell(gap, replace(widest, kind=Kind.INTEGER) if widest.kind is Kind.BOOLEAN else widest)
    return report_cell(source, types[SOURCE]), report_cell(target, types[TARGET]), difference


def natural_order(labels: Labels) -> list[tuple[bool, bool, Fraction, str]]:
    amounts = [quantity(label or "") for label in labels]
    return [
        (label is None, amount is None, amount or Fraction(0), label or "")
        for label, amount in zip(labels, amounts, strict=True)
    ]
