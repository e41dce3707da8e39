"""Decide whether a table is a Type 2 dimension: by which window and key, and with which placeholder members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from ...probe.sql import Node, any_of, sql, string
from ...probe.types import Column, Kind
from ..sql.nodes import indicator, named
from ..sql.values import TIME_KINDS, cell, cell_text, exact, filled, folded, holds, instant
from . import name_hints
from .business_key import KeyFinder, key_finder
from .catalog import CatalogTable
from .dbt_manifest import Snapshot
from .time_candidates import may_hold_number, number_formats
from .window_statistics import History, Key, KeyStatistics, count_if, read_history, totals

_MOST_WINDOWS = 3
_USUAL_UNKNOWN = -1
_UNKNOWN_KEYS = (*range(0, -10, -1), -99, -999, -9999)
_WORDS = ("unknown", "n/a", "na", "not applicable", "not available", "none", "missing", "unassigned", "undefined")
"""In a placeholder's texts."""
_PLACEHOLDERS = """
SELECT sk, COUNT(*), MAX(unnamed), MAX(says_so), MAX(alone), MAX(negatives) FROM ($rows) AS v
WHERE sk IN ($keys) GROUP BY sk
"""


@dataclass(frozen=True)
class DimensionCandidate:
    history: History
    keys: KeyFinder
    stats: KeyStatistics
    surrogates: list[Column]
    """The candidates, likeliest first."""
    placeholders: list[int]
    other_window: History | None = None
    """A second one along which the versions follow one another, as in a bitemporal table."""


def recognise(table: CatalogTable, snapshot: Snapshot | None, *, asked_for: bool) -> DimensionCandidate | str | None:
    """The table as a dimension; or why it is none though it looks like one; or None if it does not even look so."""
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
            dim = _candidate(table, read_history(relation, start, end), snapshot.key(relation))
            return dim or "no column can be its key"
    named = name_hints.named_windows(relation.columns)
    windows = list(islice(_named_windows(table, named, asked_for=asked_for), _MOST_WINDOWS))
    candidates = [dim for history in windows if (dim := _candidate(table, history))]
    candidates = [dim for dim in candidates if asked_for or _is_convincing(dim, table)]
    best = max(candidates, key=_score, default=None)
    if best is None or not (_is_contiguous(best.stats) or name_hints.says_validity(best.history.valid_from)):
        unnamed = (dim for history in _unnamed_windows(table) if (dim := _candidate(table, history)))
        best = max(filter(_is_unmistakable, unnamed), key=lambda dim: dim.stats.touches, default=best)
    if best:
        taken = {best.history.valid_from, best.history.valid_to}
        others = (each for each in windows if taken.isdisjoint([each.valid_from, each.valid_to]))
        rivals = (each for each in others if best.stats.overlaps and each.stats(best.stats.key).touches)
        return replace(best, other_window=next(rivals, None))
    if windows:
        start, end = windows[0].valid_from, windows[0].valid_to
        return f"its rows do not follow one another in {start.name} and {end.name} under any key"
    if validity := [pair for pair in named if name_hints.says_validity(pair[0])]:
        start, end = validity[0]
        return f"{start.name} and {end.name} are {start.type} and {end.type}, and do not hold times or numbers alike"
    return None


def _named_windows(table: CatalogTable, pairs: list[tuple[Column, Column]], *, asked_for: bool) -> Iterator[History]:
    relation = table.relation
    numbered = [pair for pair in pairs if all(may_hold_number(each) or each.type.kind is Kind.NULL for each in pair)]
    formats = cache(lambda: number_formats(relation, list(dict.fromkeys(start for start, _ in numbered))))
    for start, end in pairs:
        if {start.type.kind, end.type.kind} <= TIME_KINDS:
            yield read_history(relation, start, end)
        elif (start, end) in numbered and (held_as := formats().get(start)):
            # A key to a calendar is in order only by custom, but that is all that a sequence needs.
            is_named = name_hints.may_be_sequence(start) or (name_hints.says_day(start) and name_hints.is_key(start))
            if held_as != "sequence" or asked_for or is_named:
                yield read_history(relation, start, end, held_as)


def _candidate(table: CatalogTable, history: History, key: Key = ()) -> DimensionCandidate | None:
    keys = key_finder(history, table)
    stats = history.stats(key) if key else keys.business_key()
    if stats is None:
        return None
    surrogates = keys.surrogate_keys(stats)
    placeholders = _find_placeholders(history, stats.key, surrogates[0]) if surrogates else []
    if len(placeholders) > 1:  # they may share a business key, and would seem to overlap
        listed = any_of(holds(history.engine, surrogates[0], each, "unknown_member") for each in placeholders)
        members = sql("NOT COALESCE($listed, FALSE)", listed=listed)
        history = read_history(history.whole, history.valid_from, history.valid_to, history.time_format, members)
        keys = key_finder(history, table)
        again = None if key else keys.business_key()
        stats = again if again and surrogates[0] not in again.key else history.stats(stats.key)
    return DimensionCandidate(history, keys, stats, surrogates, placeholders)


def _score(dim: DimensionCandidate) -> tuple[bool, bool, int]:
    return (_is_contiguous(dim.stats), name_hints.says_validity(dim.history.valid_from), dim.stats.touches)


def _is_contiguous(stats: KeyStatistics) -> bool:
    return stats.touches >= max(1, 0.3 * stats.closed)


def is_surely_a_dimension(dim: DimensionCandidate, table: CatalogTable) -> bool:
    """If not, its repeated rows may be events that happened twice."""
    stats = dim.stats
    has_history = _is_contiguous(stats) and (stats.touches >= 3 or name_hints.says_validity(dim.history.valid_from))
    return _is_named(dim, table) or has_history or bool(dim.keys.declared) or _has_both_keys(dim, table)


def _is_named(dim: DimensionCandidate, table: CatalogTable) -> bool:
    """A bridge's structure is not enough, since trips between a driver and a rider have it too."""
    pair = dim.keys.bridge
    is_bridge = pair and (name_hints.is_bridge(table.name, table.columns) or name_hints.names_two(table.name, pair.key))
    return name_hints.is_dimension_table(table.name) or bool(is_bridge)


def _has_both_keys(dim: DimensionCandidate, table: CatalogTable) -> bool:
    """One for the member and another for the version, which no damage to the windows can hide."""
    is_own = all(name_hints.is_own_key(each, table.name) for each in (*dim.surrogates[:1], *dim.stats.key))
    return is_own and bool(dim.surrogates) and dim.stats.versions > dim.stats.members


def _is_convincing(dim: DimensionCandidate, table: CatalogTable) -> bool:
    """Trips, contracts and promotions have a start and an end too, so the names alone are not enough."""
    history, stats = dim.history, dim.stats
    has_flag = any(name_hints.says_current(each) and not name_hints.is_key(each) for each in history.relation.columns)
    is_named = _is_named(dim, table)
    has_versions, is_contiguous = stats.versions > stats.members, _is_contiguous(stats)
    if _has_both_keys(dim, table):
        return True
    is_mostly_open = 2 * history.open_rows >= stats.members
    if name_hints.says_validity(history.valid_from):
        is_own = has_versions and all(name_hints.is_own_key(each, table.name) for each in stats.key)
        is_live_bridge = bool(dim.keys.bridge) and 10 * history.open_rows >= stats.members
        return is_named or has_flag or is_contiguous or is_mostly_open or is_own or is_live_bridge
    if is_named:
        return has_flag or has_versions or is_mostly_open
    is_live = 4 * history.open_rows >= stats.members
    return (is_live and is_contiguous) or (has_flag and (is_live or is_contiguous))


def _is_unmistakable(dim: DimensionCandidate) -> bool:
    stats = dim.stats
    return stats.touches >= max(3, 0.6 * stats.closed) and 2 * dim.history.open_rows >= stats.members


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
    histories = (read_history(relation, start, end) for start, end in plausible)
    live = [history for history in histories if history.open_rows]
    # An end is some version's start, so the pairs that share most instants are tried.
    yield from sorted(live, key=History.ends_that_start, reverse=True)[:_MOST_WINDOWS] if live[_MOST_WINDOWS:] else live


def _find_placeholders(history: History, key: Key, surrogate: Column) -> list[int]:
    """The audit passes over these rows, so but for -1 a key counts only if its row is no version of a real member."""
    engine, texts = history.engine, [string(str(each)) for each in _UNKNOWN_KEYS]
    own = cell_text(engine, surrogate)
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
    found = engine.rows(sql(_PLACEHOLDERS, rows=rows, keys=texts))
    reserved = sum(count for text, count, *_ in found if int(text) < 0)
    placeholders = [
        int(text)
        for text, _, unnamed, says_so, is_alone, negatives in found
        if int(text) == _USUAL_UNKNOWN or unnamed or (is_alone and (says_so or (int(text) and negatives <= reserved)))
    ]
    return sorted(placeholders, reverse=True)


def _is_negative(column: Column) -> Node:
    is_number = column.type.kind in (Kind.INTEGER, Kind.DECIMAL) and not column.type.as_text
    return sql("$cell < 0", cell=cell(column)) if is_number else sql("1 = 0")


def _says_so(history: History) -> Node:
    texts = [each for each in history.whole.columns if each.type.kind is Kind.TEXT][:5]
    words = list(map(string, _WORDS))
    return any_of(sql("$text IN ($words)", text=folded(history.engine, cell(each)), words=words) for each in texts)
