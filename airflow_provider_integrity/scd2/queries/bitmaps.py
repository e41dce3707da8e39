"""Count distinct integers by a bit for each, in blocks of 32. Keys are dense, so that makes far fewer groups."""

from ...probe.sql import Node, sql
from ...probe.types import ColumnType, Kind
from .nodes import at, col

_BLOCKS = """
SELECT $value >> 5 AS block, COUNT($value) AS holders,
    BIT_COUNT(BIT_OR(CAST(1 AS BIGINT) << CAST($value & 31 AS BIGINT))) AS keys
FROM $rows GROUP BY block
"""


def fits_in_blocks(of: ColumnType) -> bool:
    return of.kind is Kind.INTEGER and not of.as_text and (of.precision or 99) <= 20


def blocks(rows: Node, column: str) -> Node:
    """A query for the workspace: each block, how many rows are in it (`holders`), and how many distinct `keys`."""
    return sql(_BLOCKS, value=col(column), rows=at(rows, "r"))


def in_blocks(rows: Node, column: str, chosen: Node) -> Node:
    query = "SELECT * FROM $rows WHERE $value >> 5 IN (SELECT block FROM $chosen)"
    return sql(query, rows=at(rows, "r"), value=col(column), chosen=at(chosen, "b"))
