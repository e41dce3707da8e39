"""Decide whether a table is a Type 2 dimension, and by which window and key."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from ...probe.sql import any_of, sql
from ...probe.types import Column, Kind
from ..queries.values import TIME_KINDS, holds, instant
from . import naming
from .catalog import Table
from .dbt_manifest import Snapshot
from .formats import may_hold_number, number_formats
from .history import Chain, History, Key, count_if, filled, totals
from .keys import KeyFinder
from .placeholders import find_placeholders

_MOST_WINDOWS = 3


@dataclass(frozen=True)
class Shape:
    history: History
    keys: KeyFinder
    chain: Chain
    surrogates: list[Column]
    """The candidates, likeliest first."""
    placeholders: list[int]
    other_window: History | None = None
    """A second one along which the versions follow one another, as in a bitemporal table."""


def recognise(table: Table, snapshot: Snapshot | None, *, asked_for: bool) -> Shape | str | None:
    """The table's shape; or why it is no dimension though it looks like one; or None if it does not even look so."""
    if not (asked_for or snapshot):
        if naming.is_fact_table(table.name):
            return None
        if problem := table.unreadable():
            return problem
        if table.is_streamed and not naming.named_windows(table.columns):
            return None
        if problem := table.unreadable(rows=True):
            return problem
    relation = table.relation
    if snapshot:
        start, end = (relation.column(snapshot.column(role), role) for role in ("valid_from", "valid_to"))
        if {start.type.kind, end.type.kind} <= TIME_KINDS:
            return _shape(table, History(relation, start, end), snapshot.key(relation)) or "no column can be its key"
    named = naming.named_windows(relation.columns)
    windows = list(islice(_named_windows(table, named, asked_for=asked_for), _MOST_WINDOWS))
    shapes = [shape for history in windows if (shape := _shape(table, history))]
    shapes = [shape for shape in shapes if asked_for or _is_convincing(shape, table)]
    best = max(shapes, key=_merit, default=None)
    if best is None or not (_is_chained(best.chain) or naming.speaks_of_validity(best.history.valid_from)):
        unnamed = (shape for history in _unnamed_windows(table) if (shape := _shape(table, history)))
        best = max(filter(_is_unmistakable, unnamed), key=lambda shape: shape.chain.touches, default=best)
    if best:
        taken = {best.history.valid_from, best.history.valid_to}
        others = (each for each in windows if taken.isdisjoint([each.valid_from, each.valid_to]))
        rivals = (each for each in others if best.chain.overlaps and each.chain(best.chain.key).touches)
        return replace(best, other_window=next(rivals, None))
    if windows:
        start, end = windows[0].valid_from, windows[0].valid_to
        return f"its rows do not follow one another in {start.name} and {end.name} under any key"
    if validity := [pair for pair in named if naming.speaks_of_validity(pair[0])]:
        start, end = validity[0]
        return f"{start.name} and {end.name} are {start.type} and {end.type}, and do not hold times or numbers alike"
    return None


def _named_windows(table: Table, pairs: list[tuple[Column, Column]], *, asked_for: bool) -> Iterator[History]:
    relation = table.relation
    numbered = [pair for pair in pairs if all(may_hold_number(each) or each.type.kind is Kind.NULL for each in pair)]
    formats = cache(lambda: number_formats(relation, list(dict.fromkeys(start for start, _ in numbered))))
    for start, end in pairs:
        if {start.type.kind, end.type.kind} <= TIME_KINDS:
            yield History(relation, start, end)
        elif (start, end) in numbered and (held_as := formats().get(start)):
            # A key to a calendar is in order only by habit, but that is all that a sequence needs.
            is_named = naming.may_be_sequence(start) or (naming.says_day(start) and naming.is_key(start))
            if held_as != "sequence" or asked_for or is_named:
                yield History(relation, start, end, held_as)


def _shape(table: Table, history: History, key: Key = ()) -> Shape | None:
    keys = KeyFinder(history, table)
    chain = history.chain(key) if key else keys.business_key()
    if chain is None:
        return None
    surrogates = keys.surrogate_keys(chain)
    placeholders = find_placeholders(history, chain.key, surrogates[0]) if surrogates else []
    if len(placeholders) > 1:  # they may share a business key, and would seem to clash
        listed = any_of(holds(history.engine, surrogates[0], each, "unknown_member") for each in placeholders)
        members = sql("NOT COALESCE($listed, FALSE)", listed=listed)
        history = History(history.whole, history.valid_from, history.valid_to, history.time_format, members)
        keys = KeyFinder(history, table)
        again = None if key else keys.business_key()
        chain = again if again and surrogates[0] not in again.key else history.chain(chain.key)
    return Shape(history, keys, chain, surrogates, placeholders)


def _merit(shape: Shape) -> tuple[bool, bool, int]:
    return _is_chained(shape.chain), naming.speaks_of_validity(shape.history.valid_from), shape.chain.touches


def _is_chained(chain: Chain) -> bool:
    return chain.touches >= max(1, 0.3 * chain.closed)


def is_surely_a_dimension(shape: Shape, table: Table) -> bool:
    """If not, its repeated rows may be events that happened twice."""
    chain = shape.chain
    is_named = _is_named(shape, table)
    has_history = _is_chained(chain) and (chain.touches >= 3 or naming.speaks_of_validity(shape.history.valid_from))
    return is_named or has_history or bool(shape.keys.declared) or _has_both_keys(shape, table)


def _is_named(shape: Shape, table: Table) -> bool:
    """A bridge's shape is not enough, since trips between a driver and a rider have it too."""
    pair = shape.keys.bridge
    is_bridge = pair and (naming.is_bridge(table.name, table.columns) or naming.names_two(table.name, pair.key))
    return naming.is_dimension_table(table.name) or bool(is_bridge)


def _has_both_keys(shape: Shape, table: Table) -> bool:
    """One for the member and another for the version, which no damage to the windows can hide."""
    is_own = all(naming.is_own_key(each, table.name) for each in (*shape.surrogates[:1], *shape.chain.key))
    return is_own and bool(shape.surrogates) and shape.chain.versions > shape.chain.members


def _is_convincing(shape: Shape, table: Table) -> bool:
    """Trips, contracts and promotions have a start and an end too, so the names alone are not enough."""
    history, chain = shape.history, shape.chain
    has_flag = any(naming.says_current(each) and not naming.is_key(each) for each in history.relation.columns)
    is_named = _is_named(shape, table)
    has_versions, is_chained = chain.versions > chain.members, _is_chained(chain)
    if _has_both_keys(shape, table):
        return True
    is_mostly_open = 2 * history.open_rows >= chain.members
    if naming.speaks_of_validity(history.valid_from):
        is_own = has_versions and all(naming.is_own_key(each, table.name) for each in chain.key)
        is_live_bridge = bool(shape.keys.bridge) and 10 * history.open_rows >= chain.members
        return is_named or has_flag or is_chained or is_mostly_open or is_own or is_live_bridge
    if is_named:
        return has_flag or has_versions or is_mostly_open
    is_live = 4 * history.open_rows >= chain.members
    return (is_live and is_chained) or (has_flag and (is_live or is_chained))


def _is_unmistakable(shape: Shape) -> bool:
    chain = shape.chain
    return chain.touches >= max(3, 0.6 * chain.closed) and 2 * shape.history.open_rows >= chain.members


def _unnamed_windows(table: Table) -> Iterator[History]:
    """Pairs of which one is mostly set, and the other is mostly later or missing, but not always missing."""
    relation = table.relation
    pairs = naming.other_windows(relation.columns)
    if not pairs:
        return
    counts = [sql("COUNT(*)")]
    for start, end in pairs:
        ordered = sql("$start <= $end", start=instant(relation.engine, start), end=instant(relation.engine, end))
        counts += [count_if(filled([start])), count_if(filled([start, end])), count_if(ordered)]
    rows, *found = totals(relation, counts)
    plausible = [
        pair
        for pair, started, both, ordered in zip(pairs, found[::3], found[1::3], found[2::3], strict=True)
        if 2 * started >= rows and ordered >= 3 and 2 * ordered > both
    ]
    histories = (History(relation, start, end) for start, end in plausible)
    live = [history for history in histories if history.open_rows]
    # An end is some version's start, so the pairs that share most instants are tried.
    yield from sorted(live, key=History.ends_that_start, reverse=True)[:_MOST_WINDOWS] if live[_MOST_WINDOWS:] else live
