"""Count the windows that hold each fact by putting both in order of time. A join would pair each with each."""

from collections.abc import Mapping, Sequence

from ...probe.sql import Node, number, sql
from .nodes import at, col, cols, named, numbers, union_all

MOST_PAIRED = 100
"""Up to this many windows for a fact, or facts for a window, the join is the quicker."""
# At one instant the order is: windows end (side 0), windows start (1), facts begin (2), facts finish (3).
_FACT_EVENTS = """
SELECT $columns, CASE WHEN side = 2 THEN event_at ELSE event_last END AS moment, side, 0 AS step
FROM $facts CROSS JOIN $sides
"""
_WINDOW_EVENTS = """
SELECT $columns, CASE WHEN side = 0 THEN end_at ELSE start_at END AS moment, side,
    CASE WHEN start_at < end_at THEN 2 * side - 1 ELSE 0 END AS step
FROM $windows CROSS JOIN $sides
"""
# Only sums: for MIN or MAX, MariaDB reads the whole frame again for each row.
_SO_FAR = """
SUM($step) OVER (PARTITION BY $by ORDER BY moment NULLS FIRST, side NULLS FIRST
    ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
"""
_AT_AN_INSTANT = "SELECT $kept, depth AS holding, depth - 1 AS doubled FROM $events WHERE side = 2"
_IN_A_STRETCH = """
SELECT $kept,
    SUM(CASE WHEN side = 2 THEN depth - started ELSE started END) AS holding,
    SUM(CASE WHEN side = 3 THEN stacked WHEN depth > 1 THEN 1 - stacked ELSE 0 - stacked END) AS doubled
FROM (SELECT e.*, $started AS started, $stacked AS stacked FROM $events) AS e WHERE side > 1 GROUP BY $kept
"""


def sweep(
    facts: Node,
    windows: Node,
    by: Sequence[str],
    carried: Sequence[str],
    *,
    exact: bool,
    totals: Mapping[str, Node] | None = None,
) -> Node:
    """A query for the facts' columns `by` and `carried`, which must tell them apart, and these:

    `holding` counts the windows with the fact's `by` that hold some instant from its event_at to its event_last.
    `doubled` is above 0 if two of them hold the same such instant. `totals` are sums over all windows with that `by`.
    If `exact`, event_last is event_at.
    """
    sums = totals or {}
    of_facts = [*cols([*by, *carried]), *(named(number(0), f"own_{name}") for name in sums)]
    of_windows = [*cols(by), *(named(sql("NULL"), name) for name in carried)]
    of_windows += [named(sql("side * $value", value=value), f"own_{name}") for name, value in sums.items()]
    events = [
        sql(_FACT_EVENTS, columns=of_facts, facts=at(facts, "f"), sides=numbers("side", [2] if exact else [2, 3])),
        sql(_WINDOW_EVENTS, columns=of_windows, windows=at(windows, "w"), sides=numbers("side", [0, 1])),
    ]

    def so_far(step: str) -> Node:
        return sql(_SO_FAR, step=sql(step), by=cols(by))

    added = [named(sql("SUM($own) OVER (PARTITION BY $by)", own=col(f"own_{n}"), by=cols(by)), n) for n in sums]
    added.append(named(so_far("step"), "depth"))
    deep = at(sql("SELECT e.*, $added FROM $events", added=added, events=at(union_all(events), "e")), "e")
    kept = cols([*by, *carried, *sums])
    if exact:
        return sql(_AT_AN_INSTANT, kept=kept, events=deep)
    started = so_far("CASE WHEN step = 1 THEN 1 ELSE 0 END")
    stacked = so_far("CASE WHEN step = 1 AND depth > 1 THEN 1 ELSE 0 END")
    return sql(_IN_A_STRETCH, kept=kept, events=deep, started=started, stacked=stacked)
