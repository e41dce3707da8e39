"""Let keys of two types meet exactly: a float and an integer, or `007` and 7.

A float's canonical text is its shortest decimal. That of a large one, such as 2^60, is that of another integer.
"""

import sys
from string import digits

from ...probe.engines.base import Engine
from ...probe.sql import Node, sql, string
from ...probe.types import INSTANTS, NUMBERS, ColumnType, Kind
from ...probe.workspace.casts import read_text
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
READABLE = NUMBERS | INSTANTS | {Kind.UUID}
_NUMBER = """
CASE WHEN $marks IN ('', '.', '-', '-.', '+', '+.') AND $marks <> $text
    AND $unsigned NOT LIKE '%-%' AND $unsigned NOT LIKE '%+%'
THEN CASE WHEN $significant = '' THEN '0' ELSE $canonical END END
"""
_BOOLEAN = """
CASE WHEN LOWER($text) IN ('true', 't', 'yes', 'y') THEN '1'
    WHEN LOWER($text) IN ('false', 'f', 'no', 'n') THEN '0' ELSE $number END
"""
_INSTANT = """
CASE WHEN $text LIKE '____-__-__' THEN $midnight WHEN $time LIKE '____-__-__ __:__:__' THEN $time
    WHEN $time LIKE '____-__-__ __:__:__.%' AND $marks = '-- ::.' THEN $shortened END
"""


def needs_conversion(one: ColumnType, other: ColumnType) -> bool:
    return {one.kind, other.kind} in ({Kind.FLOAT, Kind.INTEGER}, {Kind.FLOAT, Kind.DECIMAL})


def is_large(engine: Engine, value: Node, of: ColumnType) -> Node:
    """Whether a float's canonical text may not be that of the integer which it is."""
    return sql("ABS($value) > $limit", value=engine.widen_float(value), limit=_double(_EVERY_INTEGER_UP_TO[of.bits]))


def has_same_text(text: str, one: ColumnType, other: ColumnType) -> bool:
    """Whether one type's canonical text is sure to stand for the same number in the other."""
    if not needs_conversion(one, other):
        return True
    bits = next(of.bits for of in (one, other) if of.kind is Kind.FLOAT)
    return text.removeprefix("-").isdecimal() and abs(int(text)) <= _EVERY_INTEGER_UP_TO[bits]


def text_as(engine: Engine, value: Node, of: ColumnType, like: ColumnType) -> Node:
    """The canonical text of the same number as a `like`. If that type cannot hold it, the text of no such value."""
    if of.kind is Kind.FLOAT:
        return engine.exact_text(_exact_text(engine, value, of))
    text = as_text(engine, value, of)
    nearest = sql("CAST($text AS FLOAT)" if like.bits == 32 else "CAST($text AS DOUBLE)", text=text)
    texts = {"exact": _exact_text(engine, nearest, like), "shortest": as_text(engine, nearest, like)}
    return engine.exact_text(sql(_AS_A_FLOAT, text=text, apart=_apart(engine, text), **texts))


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
    """The same whole number, written as no canonical text is."""
    return engine.concat([text, string(".0")])


def _double(value: float) -> Node:
    return sql("CAST($text AS DOUBLE)", text=string(repr(float(value))))


def read_as(engine: Engine, text: Node, meant: ColumnType) -> Node:
    """The canonical text of the value that `text` stands for, never rounded. Any other text stays as it is."""
    if engine.is_local:
        read = read_text(engine, text, meant)
    else:
        read = _read_on_a_server(engine, sql("TRIM($text)", text=text), meant)
    if meant.kind is Kind.DATE:
        read = sql("CASE WHEN $read LIKE '% 00:00:00' THEN REPLACE($read, ' 00:00:00', '') ELSE $read END", read=read)
    return engine.exact_text(sql("COALESCE($read, $text)", read=read, text=text))


def _read_on_a_server(engine: Engine, text: Node, meant: ColumnType) -> Node:
    """`read_text` for the usual notations. Servers agree on neither regular expressions nor a cast that may fail."""
    if meant.kind is Kind.UUID:
        return _uuid(engine, text)
    if meant.kind in INSTANTS:
        return _instant(engine, text)
    number = _number(engine, text)
    return sql(_BOOLEAN, text=text, number=number) if meant.kind is Kind.BOOLEAN else number


def _number(engine: Engine, text: Node) -> Node:
    unsigned = _strip_start(_strip_start(text, "-"), "+")
    shortened = sql("CASE WHEN $text LIKE '%.%' THEN $cut ELSE $all END", text=text, cut=_short(unsigned), all=unsigned)
    significant = _strip_start(shortened, "0")
    sign = sql("CASE WHEN $text LIKE '-%' THEN '-' ELSE '' END", text=text)
    zero = sql("CASE WHEN $significant LIKE '.%' THEN '0' ELSE '' END", significant=significant)
    canonical = engine.concat([sign, zero, significant])
    marks = without(text, digits)
    return sql(_NUMBER, text=text, marks=marks, unsigned=unsigned, significant=significant, canonical=canonical)


def _uuid(engine: Engine, text: Node) -> Node:
    bare = without(sql("LOWER($text)", text=text), "{-}")
    groups = ("1, 8", "9, 4", "13, 4", "17, 4", "21, 12")
    parts = [part for group in groups for part in (string("-"), sql(f"SUBSTRING($bare, {group})", bare=bare))]
    return sql(
        "CASE WHEN LENGTH($bare) = 32 AND $rest = '' THEN $canonical END",
        bare=bare,
        rest=without(bare, digits + "abcdef"),
        canonical=engine.concat(parts[1:]),
    )


def _instant(engine: Engine, text: Node) -> Node:
    time = _strip_end(sql("REPLACE($text, 'T', ' ')", text=text), "Z")
    midnight = engine.concat([text, string(" 00:00:00")])
    return sql(_INSTANT, text=text, time=time, midnight=midnight, marks=without(time, digits), shortened=_short(time))


def _short(fractional: Node) -> Node:
    """Without the zeros that end its fraction, or a bare point."""
    return _strip_end(_strip_end(fractional, "0"), ".")


# Snowflake's emulator keeps the character to be trimmed only after a cast.
def _strip_start(text: Node, character: str) -> Node:
    return sql("LTRIM(CAST($text AS TEXT), $character)", text=text, character=string(character))


def _strip_end(text: Node, character: str) -> Node:
    return sql("RTRIM(CAST($text AS TEXT), $character)", text=text, character=string(character))


def without(text: Node, characters: str) -> Node:
    for character in characters:
        text = sql("REPLACE($text, $character, '')", text=text, character=string(character))
    return text
