"""BigQuery's types as logical types, their canonical texts, and the way back from such a text."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from ...sql import Node, name, string, verbatim
from ...types import ColumnType, Kind, NoPortableFormError
from ..base import with_offset
from ..dbapi import DbApiEngine, boolean_text
from ..nested_json import json_scalar, prints_as_json

Field = Mapping[str, Any]
"""A column, as the REST API describes it."""

_LEGACY_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_TYPES = {
    "BOOL": ColumnType(Kind.BOOLEAN),
    "INT64": ColumnType(Kind.INTEGER, precision=19, scale=0),
    "NUMERIC": ColumnType(Kind.DECIMAL, precision=38, scale=9),
    "BIGNUMERIC": ColumnType(Kind.DECIMAL),  # 38 digits or more on each side of the point
    "FLOAT64": ColumnType(Kind.FLOAT),
    "STRING": ColumnType(Kind.TEXT),
    "BYTES": ColumnType(Kind.BINARY),
    "DATE": ColumnType(Kind.DATE),
    "DATETIME": ColumnType(Kind.TIMESTAMP, precision=6),
    "TIMESTAMP": ColumnType(Kind.TIMESTAMP, precision=6, zoned=True),
    "TIME": ColumnType(Kind.TIME, precision=6),
    "INTERVAL": ColumnType(Kind.INTERVAL),
    "JSON": ColumnType(Kind.JSON),
}
SAMPLE_TYPES = (*_TYPES, "ARRAY<INT64>", "ARRAY<STRING>", "STRUCT<a INT64, b STRING>")

_TEXTS = {
    Kind.INTEGER: "CAST({v} AS STRING)",
    Kind.DECIMAL: "CAST({v} AS STRING)",
    Kind.BINARY: "TO_HEX({v})",
    Kind.DATE: "CAST({v} AS STRING)",
    Kind.TIME: "RTRIM(RTRIM(FORMAT_TIME('%H:%M:%E6S', {v}), '0'), '.')",
    Kind.TIMESTAMP: "RTRIM(RTRIM(FORMAT_DATETIME('%E4Y-%m-%d %H:%M:%E6S', {v}), '0'), '.')",
    Kind.JSON: "IF({v} IS NULL, NULL, TO_JSON_STRING({v}))",
    Kind.INTERVAL: (
        "FORMAT('%d months %d microseconds', EXTRACT(YEAR FROM {v}) * 12 + EXTRACT(MONTH FROM {v}),"
        " (((EXTRACT(DAY FROM {v}) * 24 + EXTRACT(HOUR FROM {v})) * 60 + EXTRACT(MINUTE FROM {v})) * 60"
        " + EXTRACT(SECOND FROM {v})) * 1000000 + EXTRACT(MICROSECOND FROM {v}))"
    ),
}


def _first_exact(*texts: str) -> str:
    """SQL for the first of these texts that reads back as the float's size. The last one always does."""
    tests = "".join(f" WHEN SAFE_CAST({text} AS FLOAT64) = ABS({{v}}) THEN {text}" for text in texts[:-1])
    return f"CASE{tests} ELSE {texts[-1]} END"


def _printed(*formats: str) -> list[str]:
    return [f"FORMAT('%.{each}', ABS({{v}}))" for each in formats]


# A cast gives a float 15 digits or else 17, so the shortest are searched for. It takes no subquery, since BigQuery
# limits their number, and allows no aggregate in one.
_E15, _E16, _E17 = _printed("14e", "15e", "16e")
# Floats lie closer below a power of two than above it, so its shortest decimal may not be the nearest of that length.
_E16_ABOVE = f"CONCAT(LEFT({_E16}, 16), TRANSLATE(SUBSTR({_E16}, 17, 1), '012345678', '123456789'), SUBSTR({_E16}, 18))"
_DIGITS = rf"REPLACE(REGEXP_EXTRACT({_first_exact(_E15, _E16, _E16_ABOVE, _E17)}, r'^(.*?)0*e'), '.', '')"
_POWER = f"CAST(SPLIT({_first_exact(_E15, _E17)}, 'e')[OFFSET(1)] AS INT64)"
_FLOAT = (
    "CASE WHEN {v} = 0 THEN '0' WHEN IS_NAN({v}) THEN 'NaN' ELSE CONCAT(IF({v} < 0, '-', ''), CASE"
    f" WHEN ABS({{v}}) >= 1e-4 AND ABS({{v}}) < 1e15 THEN {_first_exact(*_printed('15g', '16g', '17g'))}"
    f" WHEN ABS({{v}}) >= 1e15 AND ABS({{v}}) < 1e16 THEN {_first_exact(*_printed('16g', '17g'))}"
    " WHEN IS_INF({v}) THEN 'Infinity'"
    f" WHEN ABS({{v}}) < 2.2250738585072014e-308 THEN RTRIM({_first_exact(*_printed('323f', '324f'))}, '0')"
    f" WHEN ABS({{v}}) < 1 THEN CONCAT(RPAD('0.', 1 - {_POWER}, '0'), {_DIGITS})"
    f" ELSE RPAD({_DIGITS}, 1 + {_POWER}, '0') END) END"
)


class _Uncollated(ColumnType):
    """A table's text that is known to compare by code point. Left bare, it lets a filter skip a cluster's blocks."""


def logical_type(field: Field, *, of_a_table: bool = False) -> ColumnType:
    if field.get("mode") == "REPEATED":
        element = logical_type({**field, "mode": "NULLABLE"})
        return _nested(Kind.LIST, f"ARRAY<{element.native}>", (("child", element),))
    native = str(_LEGACY_NAMES.get(field["type"], field["type"]))
    if native == "STRUCT":
        members = tuple((member["name"], logical_type(member)) for member in field.get("fields", ()))
        declared = ", ".join(f"{name(text).sql('bigquery')} {of.native}" for text, of in members)
        return _nested(Kind.STRUCT, f"STRUCT<{declared}>", members)
    if native == "RANGE":
        native = f"RANGE<{field['rangeElementType']['type']}>"
    if (digits := int(field.get("timestampPrecision") or 0)) > 6:
        native = f"TIMESTAMP({digits:d})"
    if native == "STRING" and of_a_table and not field.get("collation"):
        return _Uncollated(Kind.TEXT, native)
    of = replace(_TYPES.get(native, ColumnType(Kind.OTHER)), native=native)
    if of.kind is Kind.DECIMAL and field.get("precision"):
        return replace(of, precision=int(field["precision"]), scale=int(field.get("scale") or 0))
    return of


def _nested(kind: Kind, native: str, fields: tuple[tuple[str, ColumnType], ...]) -> ColumnType:
    of = ColumnType(kind, native, fields=fields)
    return of if fields and prints_as_json(of) else _OwnNested(Kind.OTHER, native, shape=of)


@dataclass(frozen=True)
class _OwnNested(ColumnType):
    """It holds values that other engines put in JSON otherwise, such as bytes, so it is compared as its own text."""

    shape: ColumnType | None = None


def canonical_text(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    if isinstance(of, _Uncollated) and isinstance(value, exp.Column):
        return value
    if of.fields or isinstance(of, _OwnNested):
        return _json(engine, value, of, depth=0)
    if of.kind in _TEXTS:
        return engine.native(_TEXTS[of.kind], v=engine.instant(value, of) if of.zoned else value)
    if of.kind is Kind.BOOLEAN:
        return boolean_text(value)
    if of.kind is Kind.FLOAT:
        return engine.native(_FLOAT, v=value)
    if of.kind in (Kind.TEXT, Kind.NULL) or of.native.startswith("RANGE<"):
        return engine.exact_text(value)
    raise NoPortableFormError


def _json(engine: DbApiEngine, value: Node, of: ColumnType, depth: int) -> Node:
    of = of.shape or of if isinstance(of, _OwnNested) else of
    if of.kind not in (Kind.LIST, Kind.STRUCT):
        return json_scalar(engine, value, of, "TO_JSON_STRING({text})")

    def as_json(member: Node, inner: ColumnType) -> Node:
        return engine.native("COALESCE({json}, 'null')", json=_json(engine, member, inner, depth + 1))

    if of.kind is Kind.LIST:
        item, at = verbatim(f"_item_{depth:d}"), verbatim(f"_offset_{depth:d}")
        return engine.native(
            "IF({v} IS NULL, NULL, CONCAT('[', ARRAY_TO_STRING(ARRAY("
            "SELECT {json} FROM UNNEST({v}) AS {item} WITH OFFSET AS {at} ORDER BY {at}), ','), ']'))",
            v=value,
            item=item,
            at=at,
            json=as_json(item, of.fields[0][1]),
        )
    parts: list[Node] = []
    for field, inner in of.fields:
        lead = ("," if parts else "") + json.dumps(field, ensure_ascii=False) + ":"
        parts += [string(lead), as_json(engine.native("({v}).{field}", v=value, field=name(field)), inner)]
    return engine.native(
        "IF({v} IS NULL, NULL, {json})", v=value, json=engine.concat([string("{"), *parts, string("}")])
    )


def literal(engine: DbApiEngine, text: str, of: ColumnType) -> Node:
    if of.fields:
        return _nested_literal(engine, json.loads(text, parse_float=str, parse_int=str, parse_constant=str), of)
    match of.kind:
        case Kind.BOOLEAN:
            return verbatim("TRUE" if text in ("1", "True") else "FALSE")
        case Kind.BINARY:
            return engine.native("FROM_HEX({text})", text=string(text))
        case Kind.JSON:
            return engine.native("PARSE_JSON({text})", text=string(text))
        case Kind.INTERVAL:
            months, microseconds = map(int, re.findall(r"-?\d+", text))
            seconds, fraction = divmod(abs(microseconds), 10**6)
            clock = f"{'-' * (microseconds < 0)}{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{fraction:06d}"
            text = f"{'-' * (months < 0)}{abs(months) // 12}-{abs(months) % 12} 0 {clock}"
    text = with_offset(text) if of.zoned else text
    return engine.native("CAST({text} AS {type})", text=string(text), type=verbatim(of.native))


def _nested_literal(engine: DbApiEngine, value: Any, of: ColumnType) -> Node:
    if value is None:
        return verbatim(f"CAST(NULL AS {of.native})")
    if of.kind is Kind.LIST:
        items = [_nested_literal(engine, item, of.fields[0][1]) for item in value]
        return engine.native("({type}[{items}])", type=verbatim(of.native), items=items)
    if of.kind is Kind.STRUCT:
        members = [_nested_literal(engine, value.get(field), inner) for field, inner in of.fields]
        return engine.native("{type}({members})", type=verbatim(of.native), members=members)
    return literal(engine, str(value), of)
