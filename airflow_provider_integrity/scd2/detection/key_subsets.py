"""The rows that need a closer look: some keys with their whole history, and the facts that may concern them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...probe.sql import Node, sql
from ..binding.dimension import BoundDimension
from ..sql.nodes import at, equal
from ..sql.runner import QueryRunner

_ANTI_JOIN = "SELECT r.* FROM $rows ANTI JOIN $keys ON $same_key"
# Servers get that as NOT EXISTS, which some run once for each row.
_OUTER_JOIN = "SELECT r.* FROM $rows LEFT JOIN $keys ON $same_key WHERE other.k0 IS NULL"


@dataclass(frozen=True)
class Subset:
    """Some or all of a dimension's keys, and of its facts."""

    dimension: BoundDimension
    facts: Sequence[Node]
    """For each link, a query or table with the columns of `BoundDimension.fact_rows`."""


def with_keys(bound: BoundDimension, keys: Node, runner: QueryRunner) -> BoundDimension:
    """The dimension with only the rows of `keys`, which holds each key once."""
    rows = sql(
        'SELECT "t".* FROM $table JOIN $keys ON $same_key',
        table=bound.relation.aliased(),
        keys=at(keys, "chosen"),
        same_key=equal(bound.key_join.cells(), bound.keys("chosen")),
    )
    return bound.reading(runner.keep("rows", rows))


def without_keys(bound: BoundDimension, rows: Node, keys: Node, runner: QueryRunner) -> Node:
    """Those of `rows` whose business key is not in `keys`."""
    return sql(
        _ANTI_JOIN if runner.scratch else _OUTER_JOIN,
        rows=at(rows, "r"),
        keys=at(keys if runner.scratch else distinct_keys(bound, keys), "other"),
        same_key=equal(bound.keys("r"), bound.keys("other")),
    )


def distinct_keys(bound: BoundDimension, rows: Node) -> Node:
    return sql("SELECT DISTINCT $key FROM $rows", key=bound.keys(), rows=at(rows, "r"))
