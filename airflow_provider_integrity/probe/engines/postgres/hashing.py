"""A row hash for two PostgreSQL databases, which prints no value that it can hash as it is stored.

Each cell becomes 64 bits, and these are chained through the seed of the integer hash. PostgreSQL's hash of a bigint
folds its halves together, but a seed is mixed in whole.
"""

from collections.abc import Sequence

from sqlglot import exp

from ...sql import Node, number, sql
from ...types import ColumnType, Kind
from ..base import Engine

_START, _NULL = 7046029254386353131, 5871781006564002453  # arbitrary
_LONGEST_CHAIN = 50  # deeper calls would strain the server's parser
_PRINT_ALIKE = (Kind.TEXT, Kind.BINARY, Kind.TIMESTAMP, Kind.TIME, Kind.UUID)


def cell_bits(engine: Engine, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
    """None where only the canonical text is the same on both sides."""
    kinds = {of.kind, other.kind}
    if kinds == {Kind.INTEGER}:
        return sql("CAST($v AS BIGINT)", v=value)
    if kinds <= {Kind.INTEGER, Kind.DECIMAL}:
        # The hash of a numeric ignores its sign, and takes infinity, which needs a bare numeric, for NaN.
        signed = "hash_numeric_extended({v}, CASE WHEN {v} < 0 THEN 1000 ELSE 2000 END)"
        return engine.native(signed, v=value) if None not in (of.precision, other.precision) else None
    if len(kinds) > 1 or of.padded or other.padded or (of.zoned, of.bits) != (other.zoned, other.bits):
        return None
    if of.kind is Kind.BOOLEAN:
        return engine.native("CAST({v} AS integer)", v=value)
    if of.kind is Kind.DATE:
        days = "CASE WHEN isfinite({v}) THEN {v} - DATE '2000-01-01' ELSE {infinite} END"
        return engine.native(days, v=value, infinite=text_bits(engine, value))
    if of.kind is Kind.FLOAT:  # adding zero turns -0 into 0
        return text_bits(engine, engine.native("({v} + CAST(0 AS real))", v=value))
    return text_bits(engine, value) if of.kind in _PRINT_ALIKE else None


def text_bits(engine: Engine, value: Node) -> Node:
    return engine.native("hashtextextended({text}, 0)", text=engine.exact_text(value))


def chained(engine: Engine, cells: Sequence[Node]) -> Node:
    if len(cells) > _LONGEST_CHAIN:
        starts = range(0, len(cells), _LONGEST_CHAIN)
        return chained(engine, [chained(engine, cells[start : start + _LONGEST_CHAIN]) for start in starts])
    hashed = number(_START)
    for cell in cells:
        # An integer enters as it is, and may be the very one that stands for NULL.
        step = engine.native("1 + num_nulls({cell})", cell=cell) if isinstance(cell, exp.Cast) else number(1)
        template = "hashint4extended({step}, {hashed} # COALESCE({cell}, {null}))"
        hashed = engine.native(template, step=[step], hashed=hashed, cell=cell, null=number(_NULL))
    return hashed
