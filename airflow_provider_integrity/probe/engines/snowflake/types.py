"""Snowflake's types as logical types, and their canonical texts."""

from dataclasses import replace
from typing import Any

from ...sql import Node, number, string
from ...types import ColumnType, Kind, NoPortableFormError
from ..base import Engine
from ..dbapi import DbApiEngine, boolean_text

SAMPLE_TYPES = (
    "BOOLEAN", "NUMBER(38,0)", "NUMBER(4,4)", "NUMBER(9,2)", "NUMBER(38,10)", "FLOAT", "VARCHAR", "BINARY", "DATE",
    "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_TZ", "TIMESTAMP_LTZ", "VARIANT", "OBJECT", "ARRAY",
)  # fmt: skip
_TYPES = {
    "FIXED": ColumnType(Kind.DECIMAL),
    "REAL": ColumnType(Kind.FLOAT),
    "TEXT": ColumnType(Kind.TEXT),
    "BINARY": ColumnType(Kind.BINARY),
    "BOOLEAN": ColumnType(Kind.BOOLEAN),
    "DATE": ColumnType(Kind.DATE),
    "TIME": ColumnType(Kind.TIME),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_NTZ"), ColumnType(Kind.TIMESTAMP)),
    **dict.fromkeys(("TIMESTAMP_LTZ", "TIMESTAMP_TZ"), ColumnType(Kind.TIMESTAMP, zoned=True)),
    **dict.fromkeys(("VARIANT", "OBJECT", "ARRAY", "MAP"), ColumnType(Kind.JSON)),
}
_TEXTS = {
    Kind.INTEGER: "TO_VARCHAR({v})",
    Kind.BINARY: "HEX_ENCODE({v}, 0)",
    Kind.DATE: "TO_VARCHAR({v}, 'YYYY-MM-DD')",
    Kind.JSON: "TO_JSON(CAST({v} AS VARIANT))",
}
_CLOCK = "TO_VARCHAR(TIMESTAMP_NTZ_FROM_PARTS(CAST('1970-01-01' AS DATE), {v}), 'HH24:MI:SS.FF9')"


def logical_type(native: str, described: Any) -> ColumnType:
    of = replace(_TYPES.get(native, ColumnType(Kind.OTHER)), native=native)
    if of.kind is Kind.DECIMAL:
        precision, scale = described.precision, described.scale
        return ColumnType(Kind.DECIMAL if scale else Kind.INTEGER, f"NUMBER({precision},{scale})", precision, scale)
    if of.kind in (Kind.TIMESTAMP, Kind.TIME):
        return replace(of, precision=described.scale)
    return replace(of, native={"REAL": "FLOAT"}.get(native, native))


def literal(engine: DbApiEngine, text: str, of: ColumnType) -> Node:
    if of.kind is Kind.BINARY:
        return engine.native("TO_BINARY({text}, 'HEX')", text=string(text))
    if of.kind is Kind.JSON:
        return engine.native("PARSE_JSON({text})", text=string(text))
    if of.kind is Kind.FLOAT:
        text = repr(float(text)).replace("nan", "NaN")
    if of.kind is Kind.INTEGER:  # a bare number is a NUMBER already, and the emulator would cast it to 64 bits
        return number(text)
    return Engine.literal(engine, text, of)


def canonical_text(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    if of.kind in _TEXTS:
        return engine.native(_TEXTS[of.kind], v=value)
    match of.kind:
        case Kind.TEXT | Kind.NULL:
            return engine.exact_text(value)
        case Kind.BOOLEAN:
            return boolean_text(value)
        case Kind.DECIMAL:
            wide = engine.native("TO_VARCHAR(CAST({v} AS NUMBER(38, {scale})))", v=value, scale=number(of.scale or 0))
            return engine.without_trailing_zeros(wide) if of.scale else wide
        case Kind.TIME:
            return engine.without_trailing_zeros(engine.native(_CLOCK, v=value))
        case Kind.TIMESTAMP:
            template = "TO_VARCHAR({v}, 'YYYY-MM-DD HH24:MI:SS.FF9')"
            return engine.without_trailing_zeros(engine.native(template, v=engine.instant(value, of)))
    raise NoPortableFormError
