"""Ask DuckDB how it would run a query, and allow it quicker ways where they fit in memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..engines.base import Engine
from ..relation import Relation
from ..sql import Node, sql

_BYTES_PER_GROUP = 40
_MOST_UNSPILLABLE_BYTES = 2**29

Step = dict[str, Any]


@contextmanager
def grouping_in_arrays(rows: Relation, bits: int) -> Iterator[None]:
    """Let DuckDB group the rows by an integer of so many bits in an array for each thread, if those are small.

    That is a third faster than a hash table. The setting would reach a GROUP BY in the user's own SQL too,
    whose arrays could be of any size and are not held to the memory limit.
    """
    engine = rows.engine
    fits = 2**bits * _BYTES_PER_GROUP <= unspillable_bytes(engine)
    if fits and not any("GROUP_BY" in step["name"] for step in planned_steps(engine, rows.select([sql("*")]))):
        engine.fetch_all(f"SET SESSION perfect_ht_threshold = {bits:d}")
    yield
    engine.fetch_all("RESET SESSION perfect_ht_threshold")


def unspillable_bytes(engine: Engine) -> int:
    """How much each thread of one query may keep in structures that cannot spill to disk."""
    settings = "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    threads, memory = engine.fetch_all(settings)[0]
    return int(min(memory // 6, _MOST_UNSPILLABLE_BYTES) // (threads + 1))


def planned_steps(engine: Engine, query: Node) -> list[Step]:
    explained = engine.fetch_all(f"EXPLAIN (FORMAT json) {engine.render(query)}")
    return list(_flattened(json.loads(explained[0][1])))


def _flattened(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _flattened(step["children"])
