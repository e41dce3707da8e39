"""MySQL's types as logical types, and their canonical texts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...sql import Node, number, string, verbatim
from ...types import ColumnType, Kind, NoPortableFormError
from ..dbapi import DbApiEngine

OVERFLOW = verbatim("(9223372036854775807 + 1)")
"""Raises an error. Past max_allowed_packet a string function gives NULL instead, and two such rows would match."""

# A CAST knows few of the types that a column may have.
SAMPLE_TYPES = (
    "SIGNED", "UNSIGNED", "DECIMAL(4,4)", "DECIMAL(9,2)", "DECIMAL(65,30)", "FLOAT", "DOUBLE", "CHAR", "BINARY", "DATE",
    "TIME(6)", "DATETIME(6)", "UUID", "JSON",
)  # fmt: skip
_CAST_TO = {
    Kind.TEXT: "CHAR", Kind.TIMESTAMP: "DATETIME(6)", Kind.TIME: "TIME(6)", Kind.INTEGER: "SIGNED",
    Kind.DECIMAL: "DECIMAL(65,30)",
}  # fmt: skip

# By the protocol's type codes.
STRING_CODES = frozenset({15, 247, 248, 249, 250, 251, 252, 253, 254})
_INTEGERS = {
    1: ("TINYINT", 3),
    2: ("SMALLINT", 5),
    9: ("MEDIUMINT", 8),
    3: ("INT", 10),
    13: ("YEAR", 4),
    16: ("BIT", 20),
}
_BIGINT, _DECIMALS = 8, (0, 246)
_TYPES = {
    **{code: ColumnType(Kind.INTEGER, native, digits, 0) for code, (native, digits) in _INTEGERS.items()},
    _BIGINT: ColumnType(Kind.INTEGER, "BIGINT", 19, 0),
    4: ColumnType(Kind.FLOAT, "FLOAT", bits=32),
    5: ColumnType(Kind.FLOAT, "DOUBLE"),
    6: ColumnType(Kind.NULL, "NULL"),
    7: ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6, zoned=True),
    10: ColumnType(Kind.DATE, "DATE"),
    11: ColumnType(Kind.TIME, "TIME", 6),
    12: ColumnType(Kind.TIMESTAMP, "DATETIME", 6),
    14: ColumnType(Kind.DATE, "DATE"),
    245: ColumnType(Kind.JSON, "JSON"),
}
_WITH_A_POINT = {
    Kind.DECIMAL: "CONCAT({v} + 0.0)",
    Kind.TIMESTAMP: "CONCAT(CAST({v} AS DATETIME(6)))",
    Kind.TIME: "CONCAT(CAST({v} AS TIME(6)))",
}
_READS_BACK = " WHEN CAST(LEAST(ABS({c}), 3.4028234663852886e38) AS FLOAT) = ABS({v} + 0e0) THEN {c}"
_SMALLEST_FLOAT_PLACE = 45


def logical_type(described: Sequence[Any], *, unsigned: bool) -> ColumnType:
    """The type of an entry in a cursor's description. What is not known here, such as geometry, is its bytes."""
    code, length, scale = described[1], described[4], described[5]
    if code in _DECIMALS:
        if length is None:  # mysql-connector does not tell
            return ColumnType(Kind.DECIMAL, "DECIMAL")
        precision = length - bool(scale) - (not unsigned)
        return ColumnType(Kind.DECIMAL, f"DECIMAL({precision},{scale})", precision, scale)
    if code == _BIGINT and unsigned:
        return replace(_TYPES[code], native="BIGINT UNSIGNED", precision=20)
    return _TYPES.get(code, ColumnType(Kind.BINARY, "BINARY"))


def literal(engine: DbApiEngine, text: str, of: ColumnType) -> Node:
    if of.kind is Kind.BINARY:
        return engine.native("UNHEX({text})", text=string(text))
    if of.kind is Kind.FLOAT:
        if not text[-1].isdigit():
            raise NoPortableFormError
        # The shortest decimal of the largest FLOAT is a hair too large for the server.
        largest = 3.4028234663852886e38 if of.bits == 32 else math.inf
        return verbatim(f"CAST({min(float(text), largest):.17e} AS {of.native})")
    stored = of.native if of.kind is Kind.DECIMAL and of.precision else _CAST_TO.get(of.kind, of.native)
    if of.kind is Kind.INTEGER and int(text) >= 2**63:
        stored = "UNSIGNED"
    return engine.native("CAST({text} AS {type})", text=string(text), type=verbatim(stored))


def canonical_text(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    """An expression that CONVERT turns into the canonical text."""
    if of.kind in _WITH_A_POINT:
        return engine.without_trailing_zeros(engine.native(_WITH_A_POINT[of.kind], v=value))
    if of.kind in (Kind.INTEGER, Kind.BOOLEAN):  # adding zero drops ZEROFILL, and makes a number of BIT and YEAR
        return engine.native("({v} + 0)", v=value)
    if of.kind is Kind.FLOAT:
        return _plain(engine, _shortest(engine, value) if of.bits == 32 else engine.widen_float(value))
    if of.kind is Kind.BINARY:
        template = "CASE WHEN {v} IS NOT NULL THEN IFNULL(LOWER(HEX({v})), {overflow}) END"
        return engine.native(template, v=value, overflow=OVERFLOW)
    return value


def _shortest(engine: DbApiEngine, single: Node) -> Node:
    """The double that prints as a FLOAT's shortest round-trip decimal. The server itself prints six digits."""
    candidates = []
    for digits in (6, 7, 8, 9):
        places = engine.native(
            "LEAST({digits} - FLOOR(LOG10(ABS({v}))), {most})",
            digits=number(digits - 1),
            v=single,
            most=number(_SMALLEST_FLOAT_PLACE - (digits == 6)),
        )
        template = "(CONCAT(ROUND({v} * POW(10, {places})), 'e', 0 - {places}) + 0e0)"
        candidates.append(engine.native(template, v=single, places=places))
    tries = "".join(engine.render(engine.native(_READS_BACK, c=candidate, v=single)) for candidate in candidates[:-1])
    template = "CASE WHEN {v} = 0 THEN 0e0{tries} ELSE {last} END"
    return engine.native(template, v=single, tries=verbatim(tries), last=candidates[-1])


def _plain(engine: DbApiEngine, double: Node) -> Node:
    """A double's text with no exponent. The server writes one only where zeros must be added to the digits."""
    # Outside JSON, MySQL drops digits to keep a double within 22 characters.
    printed = engine.native("NULLIF(REPLACE(SUBSTRING(JSON_ARRAY({v}), 2), ']', ''), 'null')", v=double)
    return engine.native(
        "CASE WHEN LOCATE('e', {printed}) = 0 THEN TRIM(TRAILING '.0' FROM {printed}) ELSE CONCAT(IF({v} < 0, '-', ''),"
        " IF({power} < 0, CONCAT('0.', REPEAT('0', -1 - {power}), {digits}), RPAD({digits}, {power} + 1, '0'))) END",
        v=double,
        printed=printed,
        power=engine.native("CAST(SUBSTRING_INDEX({printed}, 'e', -1) AS SIGNED)", printed=printed),
        digits=engine.native("REPLACE(REPLACE(SUBSTRING_INDEX({printed}, 'e', 1), '.', ''), '-', '')", printed=printed),
    )
