"""Whether a side has two rows with one key. A join and a tolerance both need to know that it has not."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from ..model.errors import EngineError
from ..probe.sql import Node, any_of, column, numbered, sql
from .checksums import Fingerprints
from .columns.pairing import SOURCE, TARGET
from .plan import ComparisonPlan


def repeats(plan: ComparisonPlan, side: int, key: Sequence[Node], *, or_null: bool = False) -> exp.Select | None:
    """A query for the values of `key` that repeat. None if a quicker count shows that the plan's key never does."""
    rows, own = plan.relations[side], plan.keys[0].operands(plan.relations)[side]
    distinct = [sql("COUNT(DISTINCT $cell)", cell=own.value)]
    if (quicker := rows.engine.quicker_totals(rows, distinct)) != distinct:
        with suppress(EngineError):  # the quicker way may fail, and then the other is taken
            if rows.aggregate(sql("COUNT(*) = $distinct", distinct=quicker[0]))[0]:
                return None
    names = [column(f"c{index}") for index in range(len(key))]
    nulls = [sql("$name IS NULL", name=name) for name in names if or_null]
    query = sql(
        "SELECT $names FROM (SELECT $key FROM $rows) AS k GROUP BY $names HAVING $wanted",
        names=names,
        key=numbered(key),
        rows=rows.aliased(),
        wanted=any_of([sql("COUNT(*) > 1"), *nulls]),
    )
    assert isinstance(query, exp.Select)
    return query


def has_repeats(plan: ComparisonPlan, side: int, key: Sequence[Node], *, or_null: bool = False) -> bool:
    query = repeats(plan, side, key, or_null=or_null)
    return query is not None and bool(plan.relations[side].engine.rows(query.limit(1, copy=False)))


def fingerprints_for(plan: ComparisonPlan) -> Fingerprints:
    """On the tolerances' grids, unless a key may repeat on both sides: its rows are compared exactly."""
    on_grid = Fingerprints.of(plan.relations, plan.pairs, on_grid=True)
    if not on_grid.on_grid:
        return on_grid
    keys = on_grid.integer_keys or on_grid.bucket_inputs
    sides = sorted((SOURCE, TARGET), key=lambda side: not plan.relations[side].engine.is_local)
    if keys and not all(has_repeats(plan, side, [key[side] for key in keys]) for side in sides):
        return on_grid
    return Fingerprints.of(plan.relations, plan.pairs)
