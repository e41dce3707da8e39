"""Join a float key to an integer or a decimal by its exact value.

A float's canonical text is its shortest decimal. That of a large one, such as 2^60, spells another integer.
"""

import sys

from ...probe.engines.base import Engine
from ...probe.sql import Node, sql, string
from ...probe.types import ColumnType, Kind
from .values import as_text

_WHOLE = ColumnType(Kind.DECIMAL, "DECIMAL(38,0)", 38, 0)
_EVERY_INTEGER_UP_TO = {32: 2**24, 64: 2**53}
_HALF = 2**63
# Servers cast a large float to a decimal by way of its digits, but to a BIGINT exactly. So it goes in two halves.
_EXACTLY = """
CAST(CAST(SIGN($value) AS BIGINT) * (CAST(CAST($high AS BIGINT) AS DECIMAL(19, 0)) * CAST($half AS DECIMAL(19, 0))
    + CAST(ABS($value) - $high * CAST($half AS DOUBLE) AS BIGINT)) AS DECIMAL(38, 0))
"""
_AS_A_FLOAT = """
CASE WHEN LENGTH($text) < 8 OR $text LIKE '%.%' OR $text LIKE '%Infinity' THEN $text WHEN LENGTH($text) > 38 THEN $apart
    WHEN $exact = $text THEN $shortest WHEN $shortest = $text THEN $apart ELSE $text END
"""


def needs_respelling(one: ColumnType, other: ColumnType) -> bool:
    return {one.kind, other.kind} in ({Kind.FLOAT, Kind.INTEGER}, {Kind.FLOAT, Kind.DECIMAL})


def is_large(engine: Engine, value: Node, of: ColumnType) -> Node:
    """Whether a float's canonical text may not be that of the integer which it is."""
    return sql("ABS($value) > $limit", value=engine.widen_float(value), limit=_double(_EVERY_INTEGER_UP_TO[of.bits]))


def is_spelled_alike(text: str, one: ColumnType, other: ColumnType) -> bool:
    """Whether one type's canonical text is sure to stand for the same number in the other."""
    if not needs_respelling(one, other):
        return True
    bits = next(of.bits for of in (one, other) if of.kind is Kind.FLOAT)
    return text.removeprefix("-").isdecimal() and abs(int(text)) <= _EVERY_INTEGER_UP_TO[bits]


def respelled(engine: Engine, value: Node, of: ColumnType, like: ColumnType) -> Node:
    """The canonical text of the same number as a `like`. If that type cannot hold it, the text of no such value."""
    if of.kind is Kind.FLOAT:
        return engine.exact_text(_exact_text(engine, value, of))
    text = as_text(engine, value, of)
    nearest = sql("CAST($text AS FLOAT)" if like.bits == 32 else "CAST($text AS DOUBLE)", text=text)
    spellings = {"exact": _exact_text(engine, nearest, like), "shortest": as_text(engine, nearest, like)}
    return engine.exact_text(sql(_AS_A_FLOAT, text=text, apart=_apart(engine, text), **spellings))


def _exact_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    """A float with a fraction keeps its shortest decimal, so that 0.1 meets the decimal 0.1."""
    wide, shortest = engine.widen_float(value), as_text(engine, value, of)
    high = sql("FLOOR(ABS($value) * $scale)", value=wide, scale=_double(1 / _HALF))
    exact = sql(_EXACTLY, value=wide, high=high, half=string(str(_HALF)))
    return sql(
        "CASE WHEN $is_large AND ABS($value) < $huge THEN $exact"
        " WHEN ABS($value) BETWEEN $huge AND $largest THEN $apart ELSE $shortest END",
        value=wide,
        is_large=is_large(engine, value, of),
        huge=_double(_HALF**2),
        largest=_double(sys.float_info.max),
        exact=engine.text(exact, _WHOLE),
        apart=_apart(engine, shortest),
        shortest=shortest,
    )


def _apart(engine: Engine, text: Node) -> Node:
    """The same whole number, spelled as no canonical text is."""
    return engine.concat([text, string(".0")])


def _double(value: float) -> Node:
    return sql("CAST($text AS DOUBLE)", text=string(repr(float(value))))
