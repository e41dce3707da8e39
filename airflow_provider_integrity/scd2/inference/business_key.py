"""Choose the business key, or a bridge's pair of keys: the columns under which versions follow one another best."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, islice
from math import prod

from ...probe.sql import column, sql
from ...probe.types import Column, Kind
from ..sql.values import exact
from . import name_hints
from .catalog import CatalogTable
from .window_statistics import History, Key, KeyStatistics, totals

_MOST_COLUMNS = 40
_MOST_KEYS = 32
_LEADING = 3
_MOST_ENDS = 4


@dataclass(frozen=True)
class Cardinality:
    filled: int
    distinct: int


class KeyFinder:
    def __init__(self, history: History, table: CatalogTable, rows: int, counted: dict[Column, Cardinality]) -> None:
        self._history, self._table, self.rows, self._counts = history, table.name, rows, counted
        self._primary = next((key[0] for key in table.keys("primary") if len(key) == 1), None)
        self._referred = [each for each in counted if each.name in table.referred]
        self._tried: list[KeyStatistics] = []
        self._changes = cache(history.changes)
        unique = table.keys("primary") + table.keys("unique")
        self.declared = next(filter(None, map(self._less_the_version, unique)), ())
        """The business key, if the catalog has a key of it and of what tells its versions apart."""
        self._usable = [each for each in self._counts if self._may_be_key(each)]
        natural = [each for each in self._usable if not self._is_unlikely(each)]
        self._parts = [each for each in natural if name_hints.is_key(each) or each in natural[:_LEADING]][:6]

    @cached_property
    def bridge(self) -> KeyStatistics | None:
        """The history of its pairs, if it is a bridge."""
        pair = self._pair
        if pair is None or name_hints.is_bridge(self._table, self._history.relation.columns):
            return pair
        # Its name or its history must say so: a customer's segments are pairs too, and would never overlap as such.
        single = self._history.stats(pair.key[:1])
        are_simultaneous = 4 * single.same_start >= single.versions
        are_unrelated = 10 * single.overlaps >= single.versions and single.closed >= max(3, 4 * single.touches)
        come_and_go = 2 * pair.touches < pair.closed or name_hints.names_two(self._table, pair.key)
        is_bridge = (are_simultaneous or are_unrelated) and come_and_go and 10 * pair.overlaps < single.overlaps
        return pair if is_bridge else None

    @cached_property
    def _pair(self) -> KeyStatistics | None:
        """The history of its likeliest pair of keys, but for its own, if it may be a bridge."""
        table, columns = self._table, self._history.relation.columns
        about = name_hints.subject(table)
        keys = [each for each in self._usable if name_hints.is_key(each) and not name_hints.is_bookkeeping(each)]
        own = [each for each in keys if self._is_unique(each) and name_hints.stem(each) in ("", "bridge", about)]
        ends = [each for each in keys if each not in (*own, self._primary)]
        if len(ends) < 2 or not (name_hints.is_bridge(table, columns) or _looks_like_bridge(table, columns, ends)):
            return None
        options = [self._history.stats(key) for size in (2, 3) for key in combinations(ends[:_MOST_ENDS], size)]
        return max(options, key=lambda stats: (stats.touches, len(stats.key) == 2, -stats.overlaps))

    def business_key(self) -> KeyStatistics | None:
        """The likeliest key by its name, unless another one explains the history clearly better."""
        if self.declared:
            return self._history.stats(self.declared)
        if self.bridge:
            return self.bridge
        best = None
        for key in islice(self._candidates(), _MOST_KEYS):
            best = self._better(key, best)
            if not best.overlaps and best.touches == best.closed:
                return best
        if best and best.overlaps:
            for each in [each for each in self._separators(best) if each in self._usable][:2]:
                best = self._better((*best.key, each), best)
        return best

    def rival(self, stats: KeyStatistics) -> Key:
        """Another key, under which the rows that overlap under this one may be different members."""
        if not stats.overlaps:
            return ()
        if self._pair and 10 * self._pair.overlaps < stats.overlaps:
            return self._pair.key
        neater = (
            each for each in self._tried if each.touches >= stats.touches > 0 and each.overlaps < stats.overlaps / 10
        )
        wider = ((*stats.key, each) for each in self._separators(stats))
        return next((each.key for each in neater), None) or next(wider, ())

    def is_widened(self, stats: KeyStatistics) -> bool:
        """Whether a part of the key would order the versions as well, and have overlaps to report."""
        return any(
            set(each.key) < set(stats.key) and each.touches >= stats.touches and each.overlaps > stats.overlaps
            for each in self._tried
        )

    def surrogate_keys(self, stats: KeyStatistics) -> list[Column]:
        """The columns that tell one version from another, likeliest first. One that fails to is kept for its name."""
        first = self._history.relation.columns[0]

        def fits(each: Column) -> bool:
            counts = self._counts[each]
            if each == first and counts.distinct == self.rows > stats.members and each.type.kind is Kind.INTEGER:
                return True
            if not (
                name_hints.may_be_surrogate(each)
                or (each == first and name_hints.is_key(each) and self._is_unique(each))
            ):
                return False
            is_damaged = name_hints.is_own_key(each, self._table) and counts.distinct not in (0, stats.members)
            return self.tells_versions_apart(each, stats) or (
                is_damaged and (each == first or name_hints.is_surely_surrogate(each))
            )

        def rank(each: Column) -> tuple[bool, ...]:
            named = name_hints.is_own_key(each, self._table), name_hints.is_surely_surrogate(each)
            return each in self._referred, each == self._primary, self.tells_versions_apart(each, stats), *named

        matching = [each for each in self._counts if each not in stats.key and (self.is_declared(each) or fits(each))]
        return sorted(matching, key=rank, reverse=True)

    def is_declared(self, each: Column) -> bool:
        """Whether the catalog has it as the key of a row."""
        return each == self._primary or each in self._referred

    def tells_versions_apart(self, each: Column, stats: KeyStatistics) -> bool:
        counts = self._counts[each]
        enough = (stats.members + stats.versions - stats.same_start) / 2 * counts.filled / max(self.rows, 1)
        return counts.distinct >= max(enough, min(self.rows, 1))

    def distinct(self, each: Column) -> int:
        return self._counts[each].distinct

    def _less_the_version(self, unique: Key) -> Key:
        window = self._history.valid_from, self._history.valid_to
        rest = tuple(each for each in unique if each not in window and not name_hints.is_counter(each))
        is_surrogate = any(map(name_hints.is_surely_surrogate, rest)) and len(rest) == 1
        return rest if rest != unique and all(each in self._counts for each in rest) and not is_surrogate else ()

    def _better(self, key: Key, best: KeyStatistics | None) -> KeyStatistics:
        stats = self._history.stats(key)
        self._tried.append(stats)
        return stats if best is None or (self._beats(stats, best) and not self._is_padded(stats)) else best

    def _separators(self, stats: KeyStatistics) -> list[Column]:
        """Columns that stay the same where versions hand over, but differ where they overlap."""
        if not stats.touches:
            return []
        changes = self._changes(stats.key, tuple(each for each in self._counts if each not in stats.key))
        found = {
            each: differs
            for each, differs in changes.items()
            if differs.at_handovers <= stats.touches / 20 and 2 * differs.at_overlaps >= stats.overlaps
        }
        # One tracked column that seldom changes may differ in an overlap or two by chance.
        is_chance = len(found) == 1 and stats.touches < 20 and all(map(name_hints.is_key, stats.key))
        return [
            each
            for each, differs in found.items()
            if not is_chance or differs.at_overlaps >= 3 or self.distinct(each) >= stats.members
        ]

    def _candidates(self) -> Iterator[Key]:
        def rank(each: Column) -> tuple[bool, bool, int]:
            named = name_hints.key_rank(each, self._table)
            return (
                self._is_unlikely(each),
                name_hints.is_descriptive(each),
                min(named, 2) if self._parts[:1] == [each] else named,
            )

        singles = sorted(self._usable, key=rank)
        likeliest = [(each,) for each in singles[:1]]
        # A table's key comes first in it, so of two that fit equally, the one that is complete sooner is taken.
        of_parts = [key for size in (1, 2, 3, 4) for key in combinations(self._parts, size)]
        of_parts.sort(key=lambda key: (not any(map(name_hints.is_key, key)), self._parts.index(key[-1])))
        others = [(each,) for each in singles if each not in self._parts and self.distinct(each) < self.rows]
        rivals = [key for key in of_parts if len(key) <= 2 or key[-1] in self._parts[:4]] + others
        yield from likeliest
        yield from (key for key in rivals if key not in likeliest and self._has_enough_values(key))

    def _has_enough_values(self, key: Key) -> bool:
        return 4 * prod(self.distinct(part) for part in key) >= min(self._history.open_rows, self.rows / 4)

    def _beats(self, other: KeyStatistics, best: KeyStatistics) -> bool:
        gained = other.touches - best.touches
        # Rows whose key is NULL break the sequence too. That is damage, and no merit of a column that is always set.
        excused = best.touches * max(0, (other.versions / max(best.versions, 1)) ** 2 - 1)
        if gained > excused + best.touches * (0.05 if any(map(name_hints.is_key, other.key)) else 0.25):
            # However many versions were left open, those that were closed hand over under the right key.
            is_named = name_hints.is_own_key(other.key[0], self._table)
            is_borne_out = is_named or other.touches >= max(3, 0.8 * other.closed)
            return other.overlaps - best.overlaps <= 3 * gained or (is_borne_out and not best.touches)
        if gained < 0 or other.overlaps >= best.overlaps / (2 if gained else 10):
            return False
        # Any column that differs between two overlapping rows would explain the overlap away. Only one that is named
        # or placed like a key may, and only if it explains nearly all of them.
        first = min(map(self._usable.index, best.key))
        added = set(other.key) - set(best.key)
        comes_first = all(self._usable.index(part) < first for part in added)
        looks_like_key = all(name_hints.is_key(part) or self._usable.index(part) < first for part in added)
        is_own = any(name_hints.is_own_key(part, self._table) for part in best.key)
        if set(other.key) > set(best.key):
            # With no handover to show for it, the overlaps must be the rule, and look like a first load.
            is_first_load = not is_own and (
                2 * best.same_start >= best.overlaps or not any(map(name_hints.is_key, best.key))
            )
            return looks_like_key and (
                gained > 0 or (4 * best.overlaps >= best.versions and (comes_first or is_first_load))
            )
        if any(map(name_hints.is_descriptive, best.key)) and not any(map(name_hints.is_descriptive, other.key)):
            return other.touches > 0 or looks_like_key
        is_as_likely = added <= set(self._parts) and not name_hints.names_the_subject(best.key[0], self._table)
        return looks_like_key and not is_own and best.overlaps > best.touches and (other.touches > 0 or is_as_likely)

    def _is_padded(self, stats: KeyStatistics) -> bool:
        """Whether one part of a composite key would do alone."""
        return len(stats.key) > 1 and any(self.distinct(part) >= stats.members for part in stats.key)

    def _is_unique(self, each: Column) -> bool:
        return self.distinct(each) >= 0.9 * self.rows

    def _may_be_key(self, each: Column) -> bool:
        counts = self._counts[each]
        is_flag = counts.distinct <= 3 and (name_hints.says_current(each) or name_hints.says_deleted(each))
        is_technical = name_hints.is_bookkeeping(each) and not name_hints.is_key(each)
        is_filled = 2 * counts.filled >= self.rows or (counts.filled > 0 and name_hints.is_own_key(each, self._table))
        return is_filled and not (is_flag or is_technical)

    def _is_unlikely(self, each: Column) -> bool:
        """A loader's own id, or a surrogate key. A plain `id` is one only beside another key with many values."""
        if name_hints.is_bookkeeping(each):
            return not name_hints.names_the_subject(each, self._table)
        if not (self.is_declared(each) or name_hints.may_be_surrogate(each)) or not self._is_unique(each):
            return False
        if name_hints.is_surely_surrogate(each):
            return True
        # A table has one surrogate key. A second key that nearly never repeats is of members that seldom change.
        is_second = any(
            self.distinct(other) > self.distinct(each)
            and (self.is_declared(other) or name_hints.may_be_surrogate(other))
            for other in self._usable[: self._usable.index(each)]
        )
        has_rival = any(
            6 * self.distinct(other) >= self.rows or name_hints.is_own_key(other, self._table)
            for other in self._usable
            if other != each
            and name_hints.is_key(other)
            and not (name_hints.is_surely_surrogate(other) or name_hints.is_bookkeeping(other))
        )
        return has_rival and not is_second


def key_finder(history: History, table: CatalogTable) -> KeyFinder:
    """Count the values of each column that may be part of a key."""
    relation, window, unique = history.relation, (history.valid_from, history.valid_to), table.keys("primary", "unique")
    columns = [each for each in relation.columns if name_hints.has_key_type(each) and each not in window]
    columns = sorted(columns, key=lambda each: not (name_hints.is_key(each) or (each,) in unique))[:_MOST_COLUMNS]
    counts = [sql("COUNT($value)", value=column(each.name)) for each in columns]
    counts += [sql("COUNT(DISTINCT $value)", value=exact(relation.engine, each)) for each in columns]
    rows, *found = totals(relation, [sql("COUNT(*)"), *counts])
    counted = dict(zip(columns, map(Cardinality, found, found[len(columns) :]), strict=True))
    return KeyFinder(history, table, rows, {each: counted[each] for each in relation.columns if each in counted})


def _looks_like_bridge(table: str, columns: Sequence[Column], ends: Sequence[Column]) -> bool:
    """It is about none of its keys alone, and describes nothing."""
    stems = set(map(name_hints.stem, ends))
    if "dim" in name_hints.words(table) or len(stems) < 2 or stems & {"", name_hints.subject(table)}:
        return False
    texts = [each for each in columns if each.type.kind is Kind.TEXT and not name_hints.is_key(each)]
    return name_hints.names_two(table, ends) or not texts
