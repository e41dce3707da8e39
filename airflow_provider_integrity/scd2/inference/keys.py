"""Choose the business key: the columns under which versions follow one another most neatly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from math import prod

from ...probe.sql import column, sql
from ...probe.types import Column
from ..queries.values import exact
from . import naming
from .history import Chain, History, Key, totals

_MOST_COLUMNS = 40
_MOST_KEYS = 32
_LEADING = 3


@dataclass(frozen=True)
class Spread:
    filled: int
    distinct: int


class KeyFinder:
    def __init__(self, history: History, table: str) -> None:
        self._history, self._table = history, table
        relation, window = history.relation, (history.valid_from, history.valid_to)
        columns = [each for each in relation.columns if naming.has_key_type(each) and each not in window]
        columns = sorted(columns, key=lambda each: not naming.is_key(each))[:_MOST_COLUMNS]
        counts = [sql("COUNT($value)", value=column(each.name)) for each in columns]
        counts += [sql("COUNT(DISTINCT $value)", value=exact(relation.engine, each)) for each in columns]
        self.rows, *found = totals(relation, [sql("COUNT(*)"), *counts])
        self._spreads = {
            each: Spread(found[columns.index(each)], found[len(columns) + columns.index(each)])
            for each in relation.columns
            if each in columns
        }
        self._usable = [each for each in self._spreads if self._may_be_key(each)]
        natural = [each for each in self._usable if not self._is_unlikely(each)]
        self._parts = [each for each in natural if naming.is_key(each) or each in natural[:_LEADING]][:6]

    def business_key(self) -> Chain | None:
        """The likeliest key by its name, unless another one explains the history clearly better."""
        best = None
        for key in islice(self._candidates(), _MOST_KEYS):
            chain = self._history.chain(key)
            if best is None or (self._beats(chain, best) and not self._is_padded(chain)):
                best = chain
            if not best.overlaps and best.touches == best.closed:
                break
        return best

    def surrogate_key(self, chain: Chain) -> tuple[Column, int] | None:
        """A column that tells one version from another, with its number of distinct values."""
        enough = (chain.members + chain.versions - chain.twins) / 2
        first = self._history.relation.columns[0]
        fitting = [
            each
            for each, spread in self._spreads.items()
            if each not in chain.key
            and spread.distinct >= enough
            and (naming.may_be_surrogate(each) or (each == first and naming.is_key(each) and self._is_unique(each)))
        ]
        best = max(fitting, key=naming.is_surely_surrogate, default=None)
        return (best, self._spreads[best].distinct) if best else None

    def _candidates(self) -> Iterator[Key]:
        def rank(each: Column) -> tuple[bool, int]:
            named = naming.key_rank(each, self._table)
            return self._is_unlikely(each), min(named, 2) if self._parts[:1] == [each] else named

        singles = sorted(self._usable, key=rank)
        likeliest = [(each,) for each in singles[:1]]
        # A table's key comes first in it, so of two that fit equally, the one that is complete sooner is taken.
        of_parts = [key for size in (1, 2, 3, 4) for key in combinations(self._parts, size)]
        of_parts.sort(key=lambda key: (not any(map(naming.is_key, key)), self._parts.index(key[-1])))
        others = [(each,) for each in singles if each not in self._parts and self._spreads[each].distinct < self.rows]
        rivals = [key for key in of_parts if len(key) <= 2 or key[-1] in self._parts[:4]] + others
        yield from likeliest
        yield from (key for key in rivals if key not in likeliest and self._has_enough_values(key))

    def _has_enough_values(self, key: Key) -> bool:
        return 4 * prod(self._spreads[part].distinct for part in key) >= min(self._history.open_rows, self.rows / 4)

    def _beats(self, other: Chain, best: Chain) -> bool:
        gained = other.touches - best.touches
        # Rows whose key is NULL break the chain too. That is damage, and no merit of a column that is always set.
        excused = best.touches * max(0, (other.versions / max(best.versions, 1)) ** 2 - 1)
        if gained > excused + best.touches * (0.05 if any(map(naming.is_key, other.key)) else 0.25):
            return other.overlaps - best.overlaps <= 3 * gained
        # Any column that differs between two clashing rows would explain the clash away. Only one that is named or
        # placed like a key may, and only if it explains nearly all of them.
        first = min(map(self._usable.index, best.key))
        added = set(other.key) - set(best.key)
        looks_like_key = all(naming.is_key(part) or self._usable.index(part) < first for part in added)
        extends = set(other.key) > set(best.key)
        is_as_likely = added <= set(self._parts) and not naming.names_the_subject(best.key[0], self._table)
        replaces = best.overlaps > best.touches and (other.touches > 0 or is_as_likely)
        explains = other.overlaps < best.overlaps / (2 if gained else 10)
        return looks_like_key and (extends or replaces) and gained >= 0 and explains

    def _is_padded(self, chain: Chain) -> bool:
        """Whether one part of a composite key would do alone."""
        return len(chain.key) > 1 and any(self._spreads[part].distinct >= chain.members for part in chain.key)

    def _is_unique(self, each: Column) -> bool:
        return self._spreads[each].distinct >= 0.9 * self.rows

    def _may_be_key(self, each: Column) -> bool:
        spread = self._spreads[each]
        is_flag = spread.distinct <= 3 and (naming.says_current(each) or naming.says_deleted(each))
        is_technical = naming.is_bookkeeping(each) and not naming.is_key(each)
        return 2 * spread.filled >= self.rows and not (is_flag or is_technical)

    def _is_unlikely(self, each: Column) -> bool:
        """A loader's own id, or a surrogate key. A plain `id` is one only beside another key with many values."""
        if naming.is_bookkeeping(each):
            return not naming.names_the_subject(each, self._table)
        if not (naming.may_be_surrogate(each) and self._is_unique(each)):
            return False
        rivals = (other for other in self._usable if other != each and naming.is_key(other))
        return naming.is_surely_surrogate(each) or any(
            6 * self._spreads[other].distinct >= self.rows
            for other in rivals
            if not (naming.is_surely_surrogate(other) or naming.is_bookkeeping(other))
        )


def names(columns: Sequence[Column]) -> list[str]:
    return [each.name for each in columns]
