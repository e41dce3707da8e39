"""Sort rows into buckets by their keys, so that a key gets the same bucket on both sides.

Integer keys go by arithmetic, which is cheaper than any hash that two engines share. A lone one goes in runs of
neighbours: rows are often stored in key order, so the grouping stays in the cache, and a lost batch fills few buckets.
"""

import math
from dataclasses import dataclass, replace
from typing import Protocol

from ...probe.sql import Node, number, sql
from ..checksums import Fingerprints

_RUN = 8
_PRIME = 2**31 - 1
_MULTIPLIER = 1_103_515_245  # a product of two numbers under _PRIME fits in a BIGINT


class Buckets(Protocol):
    @property
    def bits(self) -> int:
        """Every bucket's number fits in so many."""

    def of(self, side: int) -> Node:
        """The number of a row's bucket."""


@dataclass(frozen=True)
class NestedBuckets:
    """For any two engines. With no bits there is one bucket, and each `split` divides every bucket so far."""

    fingerprints: Fingerprints
    bits: int = 0
    first_bits: int = 0

    def split(self, more_bits: int) -> "NestedBuckets":
        return replace(self, bits=self.bits + more_bits, first_bits=self.first_bits or more_bits)

    @property
    def count(self) -> int:
        return self._first_count << (self.bits - self.first_bits)

    @property
    def _first_count(self) -> int:
        """A prime spreads keys that go up in steps."""
        return _prime_below(2**self.first_bits) if self._in_runs else 1 << self.first_bits

    @property
    def _in_runs(self) -> bool:
        return self.bits > 0 and len(self.fingerprints.integer_keys) == 1

    def of(self, side: int) -> Node:
        engine = self.fingerprints.relations[side].engine
        keys = [_reduced(key[side]) for key in self.fingerprints.integer_keys]
        if not self._in_runs:
            return engine.low_bits(_mixed(keys) if keys else self.fingerprints.key_hash(side), self.bits)
        count = number(self._first_count)
        first = sql("($key & $run) % $count", key=keys[0], run=number(2**31 - _RUN), count=count)
        if self.bits == self.first_bits:
            return first
        finer = engine.low_bits(_mixed(keys), self.bits - self.first_bits)
        return sql("$first + $count * $finer", first=first, count=count, finer=finer)


@dataclass(frozen=True)
class ArrayBuckets:
    """For the workspace. Unlike a mask, a remainder tells DuckDB the range, so that it can group in an array."""

    fingerprints: Fingerprints
    bits: int

    def of(self, side: int) -> Node:
        keys = self.fingerprints.integer_keys
        if len(keys) == 1:
            spread = sql("ABS(COALESCE($key, 0) // $run)", key=keys[0][side], run=number(2 * _RUN))
        else:
            spread = self.fingerprints.key_hash(side)
        return sql("$spread % $count", spread=spread, count=number(_prime_below(2**self.bits)))


@dataclass(frozen=True)
class BucketPerKey:
    fingerprints: Fingerprints
    bits: int = 64

    def of(self, side: int) -> Node:
        return self.fingerprints.key_hash(side)


def _reduced(key: Node) -> Node:
    """Never negative or NULL, which is where engines' arithmetic differs."""
    return sql("ABS(COALESCE($key, 0) % $prime)", key=key, prime=number(_PRIME))


def _mixed(keys: list[Node]) -> Node:
    mixed = number(1)
    for key in keys:
        template = "($mixed + $key) * $multiplier % $prime"
        mixed = sql(template, mixed=mixed, key=key, multiplier=number(_MULTIPLIER), prime=number(_PRIME))
    return mixed


def _prime_below(limit: int) -> int:
    candidates = range(limit - 1, 1, -1)
    return next((n for n in candidates if all(n % divisor for divisor in range(2, math.isqrt(n) + 1))), 1)
