"""Decide whether a table is a Type 2 dimension, and by which window and key."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...probe.sql import sql
from ..queries.values import TIME_KINDS, instant
from . import naming
from .catalog import Table
from .dbt_manifest import Snapshot
from .history import Chain, History, Key, count_if, filled, totals
from .keys import KeyFinder

_MOST_WINDOWS = 3


@dataclass(frozen=True)
class Shape:
    history: History
    keys: KeyFinder
    chain: Chain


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
    windows = [pair for pair in named if {each.type.kind for each in pair} <= TIME_KINDS][:_MOST_WINDOWS]
    shapes: list[Shape] = []
    for start, end in windows:
        shape = _shape(table, History(relation, start, end))
        if shape and _is_convincing(shape, vouched=asked_for or naming.is_dimension_table(table.name)):
            shapes.append(shape)
            if naming.speaks_of_validity(start):
                break
    if shapes:
        return max(shapes, key=lambda shape: shape.chain.touches)
    for history in _unnamed_windows(table):
        if (shape := _shape(table, history)) and _is_unmistakable(shape):
            return shape
    if windows:
        return f"its rows do not follow one another in {windows[0][0].name} and {windows[0][1].name} under any key"
    if validity := [pair for pair in named if naming.speaks_of_validity(pair[0])]:
        start, end = validity[0]
        return f"{start.name} and {end.name} are {start.type} and {end.type}, and the audit needs dates or timestamps"
    return None


def _shape(table: Table, history: History, key: Key = ()) -> Shape | None:
    keys = KeyFinder(history, table.name)
    chain = history.chain(key) if key else keys.business_key()
    return Shape(history, keys, chain) if chain else None


def _is_convincing(shape: Shape, *, vouched: bool) -> bool:
    """Trips, contracts and coupons have a start and an end too, so the names alone are not enough."""
    history, chain = shape.history, shape.chain
    has_flag = any(naming.says_current(each) and each not in chain.key for each in history.relation.columns)
    is_chained = chain.touches >= max(1, 0.3 * chain.closed)
    if naming.speaks_of_validity(history.valid_from):
        return vouched or has_flag or is_chained or 2 * history.open_rows >= chain.members
    is_live = 4 * history.open_rows >= chain.members
    return vouched or (is_live and is_chained) or (has_flag and (is_live or is_chained))


def _is_unmistakable(shape: Shape) -> bool:
    chain = shape.chain
    is_chained = chain.touches >= max(3, 0.6 * chain.closed) and 4 * chain.overlaps <= chain.touches
    return is_chained and 2 * shape.history.open_rows >= chain.members


def _unnamed_windows(table: Table) -> Iterator[History]:
    """Pairs of which one is nearly always set, and the other is later or missing, but not always missing."""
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
        if started >= 0.9 * rows and ordered >= max(3, 0.9 * both)
    ]
    histories = (History(relation, start, end) for start, end in plausible)
    yield from islice((history for history in histories if history.open_rows), _MOST_WINDOWS)
