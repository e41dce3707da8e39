"""Decide whether a table is a Type 2 dimension: by which window and key, and with which placeholder members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from ...probe.sql import Node, any_of, number, sql, string
from ...probe.types import Column, Kind
from ..sql.values import TIME_KINDS, as_text, cell, exact, folded, holds, indicator, instant, named
from . import name_hints
from .business_key import KeyFinder
from .catalog import CatalogTable
from .dbt_manifest import Snapshot
from .time_candidates import may_hold_number, number_formats
from .window_statistics import Chain, History, Key, count_if, filled, totals

_USUAL = -1
_KEYS = (*range(0, -10, -1), -99, -999, -9999)
_WORDS = ("unknown", "n/a", "na", "not applicable", "not available", "none", "missing", "unassigned", "undefined")
_QUERY = """
SELECT sk, COUNT(*), MAX(unnamed), MAX(says_so), MAX(alone), MAX(negatives) FROM ($rows) AS v
WHERE sk IN ($keys) GROUP BY sk
"""
_MOST_WINDOWS = 3


def find_placeholders(history: History, key: Key, surrogate: Column) -> list[int]:
    """The audit passes over these rows, so but for -1 a key counts only if its row is no version of a real member."""
    engine, texts = history.engine, [string(str(each)) for each in _KEYS]
    own = as_text(engine, cell(surrogate), surrogate.type)
    is_real = indicator(sql("NOT $own IN ($keys)", own=own, keys=texts))
    alone = sql("MAX($real) OVER (PARTITION BY $key) = 0", real=is_real, key=[exact(engine, part) for part in key])
    rows = history.whole.select(
        [
            named(own, "sk"),
            named(indicator(any_of([sql("NOT $keyed", keyed=filled(key)), *map(_is_negative, key)])), "unnamed"),
            named(indicator(_says_so(history)), "says_so"),
            named(indicator(alone), "alone"),
            named(sql("SUM($mark) OVER ()", mark=indicator(_is_negative(surrogate))), "negatives"),
        ]
    )
    found = engine.rows(sql(_QUERY, rows=rows, keys=texts))
    reserved = sum(count for text, count, *_ in found if int(text) < 0)
    placeholders = [
        int(text)
        for text, _, unnamed, says_so, is_alone, negatives in found
        if int(text) == _USUAL or unnamed or (is_alone and (says_so or (int(text) and negatives <= reserved)))
    ]
    return sorted(placeholders, reverse=True)


def _is_negative(column: Column) -> Node:
    is_number = column.type.kind in (Kind.INTEGER, Kind.DECIMAL) and not column.type.as_text
    return sql("$cell < $zero", cell=cell(column), zero=number(0)) if is_number else sql("1 = 0")


def _says_so(history: History) -> Node:
    texts = [each for each in history.whole.columns if each.type.kind is Kind.TEXT][:5]
    words = list(map(string, _WORDS))
    return any_of(sql("$text IN ($words)", text=folded(history.engine, cell(each)), words=words) for each in texts)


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


def recognise(table: CatalogTable, snapshot: Snapshot | None, *, asked_for: bool) -> Shape | str | None:
    """The table's shape; or why it is no dimension though it looks like one; or None if it does not even look so."""
    if not (asked_for or snapshot):
        if name_hints.is_fact_table(table.name):
            return None
        if problem := table.unreadable():
            return problem
        if table.is_streamed and not name_hints.named_windows(table.columns):
            return None
        if problem := table.unreadable(rows=True):
            return problem
    relation = table.relation
    if snapshot:
        start, end = (relation.column(snapshot.column(role), role) for role in ("valid_from", "valid_to"))
        if {start.type.kind, end.type.kind} <= TIME_KINDS:
            return _shape(table, History(relation, start, end), snapshot.key(relation)) or "no column can be its key"
    named = name_hints.named_windows(relation.columns)
    windows = list(islice(_named_windows(table, named, asked_for=asked_for), _MOST_WINDOWS))
    shapes = [shape for history in windows if (shape := _shape(table, history))]
    shapes = [shape for shape in shapes if asked_for or _is_convincing(shape, table)]
    best = max(shapes, key=_merit, default=None)
    if best is None or not (_is_chained(best.chain) or name_hints.speaks_of_validity(best.history.valid_from)):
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
    if validity := [pair for pair in named if name_hints.speaks_of_validity(pair[0])]:
        start, end = validity[0]
        return f"{start.name} and {end.name} are {start.type} and {end.type}, and do not hold times or numbers alike"
    return None


def _named_windows(table: CatalogTable, pairs: list[tuple[Column, Column]], *, asked_for: bool) -> Iterator[History]:
    relation = table.relation
    numbered = [pair for pair in pairs if all(may_hold_number(each) or each.type.kind is Kind.NULL for each in pair)]
    formats = cache(lambda: number_formats(relation, list(dict.fromkeys(start for start, _ in numbered))))
    for start, end in pairs:
        if {start.type.kind, end.type.kind} <= TIME_KINDS:
            yield History(relation, start, end)
        elif (start, end) in numbered and (held_as := formats().get(start)):
            # A key to a calendar is in order only by habit, but that is all that a sequence needs.
            is_named = name_hints.may_be_sequence(start) or (name_hints.says_day(start) and name_hints.is_key(start))
            if held_as != "sequence" or asked_for or is_named:
                yield History(relation, start, end, held_as)


def _shape(table: CatalogTable, history: History, key: Key = ()) -> Shape | None:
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
    return _is_chained(shape.chain), name_hints.speaks_of_validity(shape.history.valid_from), shape.chain.touches


def _is_chained(chain: Chain) -> bool:
    return chain.touches >= max(1, 0.3 * chain.closed)


def is_surely_a_dimension(shape: Shape, table: CatalogTable) -> bool:
    """If not, its repeated rows may be events that happened twice."""
    chain = shape.chain
    is_named = _is_named(shape, table)
    has_history = _is_chained(chain) and (chain.touches >= 3 or name_hints.speaks_of_validity(shape.history.valid_from))
    return is_named or has_history or bool(shape.keys.declared) or _has_both_keys(shape, table)


def _is_named(shape: Shape, table: CatalogTable) -> bool:
    """A bridge's shape is not enough, since trips between a driver and a rider have it too."""
    pair = shape.keys.bridge
    is_bridge = pair and (name_hints.is_bridge(table.name, table.columns) or name_hints.names_two(table.name, pair.key))
    return name_hints.is_dimension_table(table.name) or bool(is_bridge)


def _has_both_keys(shape: Shape, table: CatalogTable) -> bool:
    """One for the member and another for the version, which no damage to the windows can hide."""
    is_own = all(name_hints.is_own_key(each, table.name) for each in (*shape.surrogates[:1], *shape.chain.key))
    return is_own and bool(shape.surrogates) and shape.chain.versions > shape.chain.members


def _is_convincing(shape: Shape, table: CatalogTable) -> bool:
    """Trips, contracts and promotions have a start and an end too, so the names alone are not enough."""
    history, chain = shape.history, shape.chain
    has_flag = any(name_hints.says_current(each) and not name_hints.is_key(each) for each in history.relation.columns)
    is_named = _is_named(shape, table)
    has_versions, is_chained = chain.versions > chain.members, _is_chained(chain)
    if _has_both_keys(shape, table):
        return True
    is_mostly_open = 2 * history.open_rows >= chain.members
    if name_hints.speaks_of_validity(history.valid_from):
        is_own = has_versions and all(name_hints.is_own_key(each, table.name) for each in chain.key)
        is_live_bridge = bool(shape.keys.bridge) and 10 * history.open_rows >= chain.members
        return is_named or has_flag or is_chained or is_mostly_open or is_own or is_live_bridge
    if is_named:
        return has_flag or has_versions or is_mostly_open
    is_live = 4 * history.open_rows >= chain.members
    return (is_live and is_chained) or (has_flag and (is_live or is_chained))


def _is_unmistakable(shape: Shape) -> bool:
    chain = shape.chain
    return chain.touches >= max(3, 0.6 * chain.closed) and 2 * shape.history.open_rows >= chain.members


def _unnamed_windows(table: CatalogTable) -> Iterator[History]:
    """Pairs of which one is mostly set, and the other is mostly later or missing, but not always missing."""
    relation = table.relation
    pairs = name_hints.other_windows(relation.columns)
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
