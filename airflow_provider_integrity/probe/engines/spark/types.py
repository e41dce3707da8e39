"""Spark's types as logical types, and their canonical texts.

The SQL rests on one setting, the time zone, since a Databricks warehouse lets few be changed.
"""

import json
import re
from dataclasses import replace

from ....model.errors import EngineError
from ...sql import Node, name, string, verbatim
from ...types import ColumnType, Kind
from ..dbapi import DbApiEngine, boolean_text
from ..nested_json import json_scalar, prints_as_json
from .floats import float_text

_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
_TYPES = {
    **{native: ColumnType(Kind.INTEGER, precision=digits, scale=0) for native, digits in _INTEGER_DIGITS.items()},
    "boolean": ColumnType(Kind.BOOLEAN),
    "decimal": ColumnType(Kind.DECIMAL),
    "float": ColumnType(Kind.FLOAT, bits=32),
    "double": ColumnType(Kind.FLOAT),
    **dict.fromkeys(("string", "varchar"), ColumnType(Kind.TEXT)),
    "char": ColumnType(Kind.TEXT, padded=True),
    "binary": ColumnType(Kind.BINARY),
    "date": ColumnType(Kind.DATE),
    **dict.fromkeys(("timestamp", "timestamp_ltz"), ColumnType(Kind.TIMESTAMP, precision=6, zoned=True)),
    "timestamp_ntz": ColumnType(Kind.TIMESTAMP, precision=6),
    "time": ColumnType(Kind.TIME, precision=6),
    "interval": ColumnType(Kind.INTERVAL),
    "variant": ColumnType(Kind.JSON),
    "void": ColumnType(Kind.NULL),
}
_NESTED = {"array": Kind.LIST, "map": Kind.MAP, "struct": Kind.STRUCT}
_HEAD = re.compile(r"(\w+)(?:\(([^)]*)\))?[\w .]*")
# Spark does not quote a field's name, so it ends at the first colon that a type follows.
_FIELD = re.compile(rf"(.*?):(?=(?:{'|'.join([*_TYPES, *_NESTED])})[,>(< ])", re.S)

_QUOTE = "regexp_extract(to_json(array({text})), '(?s)^.(.*).$', 1)"
_NULL_OR_QUOTE = f"nullif({_QUOTE}, 'null')"
# Spark has a year 0, and writes a sign before a year that is earlier or that has five digits.
_WITH_ERA = (
    "CASE WHEN year({v}) < 1 THEN format_string('%04d%s (BC)%s', 1 - year({v}), right(CAST(CAST({v} AS DATE) AS"
    " STRING), 6), regexp_extract(CAST({v} AS STRING), ' .*', 0)) ELSE replace(CAST({v} AS STRING), '+') END"
)
_MONTHS = "CAST(CAST({v} AS INTERVAL MONTH) AS BIGINT)"
_MICROSECONDS = "CAST(CAST(CAST({v} AS INTERVAL SECOND) AS DECIMAL(19, 6)) * 1000000 AS BIGINT)"
_CALENDAR_MONTHS = "extract(YEAR FROM {v}) * 12 + extract(MONTH FROM {v})"
_CALENDAR_MICROSECONDS = (
    "((CAST(extract(DAY FROM {v}) AS DECIMAL(12, 0)) * 24 + extract(HOUR FROM {v})) * 60 + extract(MINUTE FROM {v}))"
    " * 60000000 + CAST(extract(SECOND FROM {v}) * 1000000 AS BIGINT)"
)


def logical_type(native: str) -> ColumnType:
    """The logical type of a type's name, such as `array<struct<at:timestamp_ntz,price:decimal(9,2)>>`."""
    of = parsed_type(native)
    return of if not of.fields or prints_as_json(of) else ColumnType(Kind.OTHER, native)


def parsed_type(native: str) -> ColumnType:
    try:
        of, end = _type_at(native, 0)
    except ValueError:
        return ColumnType(Kind.OTHER, native)
    return of if end == len(native) else ColumnType(Kind.OTHER, native)


def _type_at(text: str, start: int) -> tuple[ColumnType, int]:
    """The type whose name starts there, and where that ends."""
    if not (head := _HEAD.match(text, start)):
        raise ValueError(text)
    if head[1] not in _NESTED:
        of = replace(_TYPES.get(head[1], ColumnType(Kind.OTHER)), native=head[0])
        if head[2] and of.kind in (Kind.DECIMAL, Kind.TIMESTAMP, Kind.TIME):
            precision, _, scale = head[2].partition(",")
            of = replace(of, precision=int(precision), scale=int(scale) if scale else None)
        return of, head.end()
    kind, at = _NESTED[head[1]], head.end()
    fields: dict[str, ColumnType] = {}
    while text.startswith(("<", ","), at):
        named = _FIELD.match(text, at + 1) if kind is Kind.STRUCT else None
        field = named[1] if named else "child" if kind is Kind.LIST else "value" if fields else "key"
        if field in fields:
            raise ValueError(text)
        fields[field], at = _type_at(text, named.end() if named else at + 1)
    return ColumnType(kind, text[start : at + 1], fields=tuple(fields.items())), at + 1


def canonical_text(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    if (nested := parsed_type(of.native) if of.kind is Kind.OTHER else of).fields:
        return _json(engine, value, nested, depth=0)
    plain = engine.native("TRY_CAST({v} AS STRING)", v=value)  # with ANSI mode off, CAST prints a zero as 0E-10
    match of.kind:
        case Kind.TEXT:
            # A STRING may hold any bytes. LOWER and JSON would turn all stray ones into the same character.
            text = engine.native("validate_utf8({text})", text=engine.exact_text(value))
            return engine.native("rtrim({text})", text=text) if of.padded else text
        case Kind.BOOLEAN:
            return boolean_text(value)
        case Kind.DECIMAL if of.scale:
            return engine.without_trailing_zeros(plain)
        case Kind.FLOAT:
            return float_text(engine, value, of.bits)
        case Kind.BINARY:
            return engine.native("lower(hex({v}))", v=value)
        case Kind.DATE | Kind.TIMESTAMP:
            return engine.native(_WITH_ERA, v=value)
        case Kind.INTERVAL:
            return _interval(engine, value, of)
        case Kind.JSON:
            return engine.native("to_json({v})", v=value)
        case Kind.OTHER:
            raise EngineError(f"A column of {engine.label} holds the type {of}, which has no exact text. Exclude it.")
    return plain


def counts_months(of: ColumnType) -> bool:
    return "year" in of.native or "month" in of.native


def _interval(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    months, microseconds = (_MONTHS, "0") if counts_months(of) else ("0", _MICROSECONDS)
    if of.native == "interval":
        months, microseconds = _CALENDAR_MONTHS, _CALENDAR_MICROSECONDS
    template = f"concat(CAST({months} AS STRING), ' months ', CAST({microseconds} AS STRING), ' microseconds')"
    return engine.native(template, v=value)


def _json(engine: DbApiEngine, value: Node, of: ColumnType, depth: int) -> Node:
    """Spark's own `to_json` leaves out NULL fields, and cuts a timestamp to milliseconds."""
    if not of.fields:
        return json_scalar(engine, value, of, _NULL_OR_QUOTE)

    def as_json(member: Node, inner: ColumnType) -> Node:
        return engine.native("coalesce({json}, 'null')", json=_json(engine, member, inner, depth + 1))

    item = verbatim(f"_item{depth:d}")
    if of.kind is Kind.LIST:
        template = "concat('[', array_join(transform({v}, {item} -> {json}), ','), ']')"
        return engine.native(template, v=value, item=item, json=as_json(item, of.fields[0][1]))
    if of.kind is Kind.MAP:
        key, mapped = (engine.native("{item}.{part}", item=item, part=name(part)) for part in ("key", "value"))
        return engine.native(
            "concat('{{', array_join(array_sort(transform(map_entries({v}), {item} -> concat({key}, ':', {json}))),"
            " ','), '}}')",
            v=value,
            item=item,
            key=engine.native(_QUOTE, text=engine.text(key, of.fields[0][1])),
            json=as_json(mapped, of.fields[1][1]),
        )
    members = [
        part
        for at, (field, inner) in enumerate(of.fields)
        for part in (
            string("," * bool(at) + json.dumps(field, ensure_ascii=False) + ":"),
            # With a dot, Spark would take a struct that is named as its table's alias for that table.
            as_json(engine.native("{v}[{field}]", v=value, field=string(field)), inner),
        )
    ]
    return engine.native("CASE WHEN {v} IS NOT NULL THEN concat('{{', {members}, '}}') END", v=value, members=members)
