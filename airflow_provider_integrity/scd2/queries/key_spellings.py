"""Read a text key as the number, time or UUID that it spells, so that `007` meets 7."""

from string import digits

from ...probe.engines.base import Engine
from ...probe.engines.duckdb.text import read_text
from ...probe.sql import Node, sql, string
from ...probe.types import INSTANTS, NUMBERS, ColumnType, Kind

READABLE = NUMBERS | INSTANTS | {Kind.UUID}

_NUMBER = """
CASE WHEN $marks IN ('', '.', '-', '-.', '+', '+.') AND $marks <> $text
    AND $unsigned NOT LIKE '%-%' AND $unsigned NOT LIKE '%+%'
THEN CASE WHEN $significant = '' THEN '0' ELSE $spelled END END
"""
_BOOLEAN = """
CASE WHEN LOWER($text) IN ('true', 't', 'yes', 'y') THEN '1'
    WHEN LOWER($text) IN ('false', 'f', 'no', 'n') THEN '0' ELSE $number END
"""
_INSTANT = """
CASE WHEN $text LIKE '____-__-__' THEN $midnight WHEN $time LIKE '____-__-__ __:__:__' THEN $time
    WHEN $time LIKE '____-__-__ __:__:__.%' AND $marks = '-- ::.' THEN $shortened END
"""


def read_as(engine: Engine, text: Node, meant: ColumnType) -> Node:
    """The canonical text of the value that `text` spells, never rounded. One that spells none stays as it is."""
    if engine.path == "embedded":
        read = read_text(engine, text, meant)
    else:
        read = _read_on_a_server(engine, sql("TRIM($text)", text=text), meant)
    if meant.kind is Kind.DATE:
        read = sql("CASE WHEN $read LIKE '% 00:00:00' THEN REPLACE($read, ' 00:00:00', '') ELSE $read END", read=read)
    return engine.exact_text(sql("COALESCE($read, $text)", read=read, text=text))


def _read_on_a_server(engine: Engine, text: Node, meant: ColumnType) -> Node:
    """`read_text` for the usual spellings. Servers agree on neither regular expressions nor a cast that may fail."""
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
    spelled = engine.concat([sign, zero, significant])
    marks = without(text, digits)
    return sql(_NUMBER, text=text, marks=marks, unsigned=unsigned, significant=significant, spelled=spelled)


def _uuid(engine: Engine, text: Node) -> Node:
    bare = without(sql("LOWER($text)", text=text), "{-}")
    groups = ("1, 8", "9, 4", "13, 4", "17, 4", "21, 12")
    pieces = [piece for group in groups for piece in (string("-"), sql(f"SUBSTRING($bare, {group})", bare=bare))]
    return sql(
        "CASE WHEN LENGTH($bare) = 32 AND $rest = '' THEN $spelled END",
        bare=bare,
        rest=without(bare, digits + "abcdef"),
        spelled=engine.concat(pieces[1:]),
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
