"""Trino's types as logical types, and their canonical texts."""

import json
import re
from dataclasses import replace

from ...sql import Node, number, string, verbatim
from ...types import ColumnType, Kind, NoPortableFormError
from ..dbapi import DbApiEngine, boolean_text
from ..nested_json import json_scalar, prints_as_json

SAMPLE_TYPES = (
    "boolean", "tinyint", "integer", "bigint", "decimal(4,4)", "decimal(9,2)", "decimal(38,10)", "real", "double",
    "varchar", "char(5)", "varbinary", "date", "time(6)", "timestamp(3)", "timestamp(12)",
    "timestamp(6) with time zone", "interval day to second", "interval year to month", "uuid", "json",
    "array(varchar)", "row(a bigint, b array(double))", "map(varchar, decimal(9,2))",
)  # fmt: skip
_INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "integer": 10, "bigint": 19}
_TYPES = {
    **{native: ColumnType(Kind.INTEGER, precision=digits, scale=0) for native, digits in _INTEGER_DIGITS.items()},
    "boolean": ColumnType(Kind.BOOLEAN),
    "decimal": ColumnType(Kind.DECIMAL),
    "real": ColumnType(Kind.FLOAT, bits=32),
    "double": ColumnType(Kind.FLOAT),
    "varchar": ColumnType(Kind.TEXT),
    "char": ColumnType(Kind.TEXT, padded=True),
    "varbinary": ColumnType(Kind.BINARY),
    "date": ColumnType(Kind.DATE),
    "timestamp": ColumnType(Kind.TIMESTAMP, precision=3),
    "timestamp with time zone": ColumnType(Kind.TIMESTAMP, precision=3, zoned=True),
    "time": ColumnType(Kind.TIME, precision=3),
    "interval day to second": ColumnType(Kind.INTERVAL),
    "interval year to month": ColumnType(Kind.INTERVAL),
    "uuid": ColumnType(Kind.UUID),
    "json": ColumnType(Kind.JSON),
    "unknown": ColumnType(Kind.NULL),
}
_NESTED = {"array": Kind.LIST, "row": Kind.STRUCT, "map": Kind.MAP}
_FIELD = re.compile(r'"((?:[^"]|"")*)" (.*)|(?!interval (?:day|year) )([^\s(]+) (?!with time zone)(.*)', re.I | re.S)
_QUOTE = "json_format(CAST({text} AS json))"
# Trino has a year 0, and writes a sign before a year that is earlier or that has five digits.
_WITH_ERA = (
    r"regexp_replace(ltrim({text}, '+'), '^(-\d+|0000)(-\d\d-\d\d)',"
    " _m -> format('%04d%s (BC)', 1 - CAST(_m[1] AS integer), _m[2]))"
)
# Java before 19 prints some floats with needless digits, so take the fewest that read back as the same number.
_SHORTEST = (
    "element_at(filter(transform(sequence(0, 17), _n -> format('%.' || CAST(_n AS varchar) || 'e', abs({v}))),"
    " _s -> CAST(_s AS {type}) = abs({v})), 1)"
)
_PLAIN = (
    "transform(ARRAY[split(replace({shortest}, '.'), 'e')], _p -> transform(ARRAY[CAST(_p[2] AS integer)], _e -> CASE"
    " WHEN _e < 0 THEN rpad('0.', 1 - _e, '0') || _p[1] WHEN _e + 1 >= length(_p[1]) THEN rpad(_p[1], _e + 1, '0')"
    " ELSE substr(_p[1], 1, _e + 1) || '.' || substr(_p[1], _e + 2) END)[1])[1]"
)


def logical_type(native: str) -> ColumnType:
    """The logical type of a type's name, such as `array(row(at timestamp(6) with time zone))`."""
    of = parsed_type(native)
    return of if not of.fields or prints_as_json(of) else ColumnType(Kind.OTHER, native)


def parsed_type(native: str) -> ColumnType:
    family, _, rest = native.partition("(")
    inside, _, suffix = rest.rpartition(")")
    if family in _NESTED:
        return _nested(_NESTED[family], native, _arguments(inside))
    of = replace(_TYPES.get((family + suffix).lower(), ColumnType(Kind.OTHER)), native=native)
    if inside and of.kind in (Kind.DECIMAL, Kind.TIMESTAMP, Kind.TIME):
        return replace(of, **dict(zip(("precision", "scale"), map(int, inside.split(",")), strict=False)))  # type: ignore[arg-type]
    return of


def _nested(kind: Kind, native: str, arguments: list[str]) -> ColumnType:
    fields = []
    for position, argument in enumerate(arguments):
        field = "child" if kind is Kind.LIST else ("key", "value")[position] if kind is Kind.MAP else f"_{position}"
        if kind is Kind.STRUCT and (named := _FIELD.fullmatch(argument)):
            field, argument = named[3] or named[1].replace('""', '"'), named[2] or named[4]
        fields.append((field, parsed_type(argument)))
    return ColumnType(kind, native, fields=tuple(fields))


def _arguments(text: str) -> list[str]:
    """Split at the commas that are in neither parentheses nor quotes."""
    arguments, depth = [""], 0
    for token in re.findall(r'"[^"]*"|.', text, re.S):
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return [argument.strip() for argument in arguments]


def interval_literal(text: str, of: ColumnType) -> Node:
    months, _, microseconds, _ = text.split()
    if int(microseconds) % 1000:
        raise NoPortableFormError
    if "month" in of.native.lower():
        return verbatim(f"INTERVAL '{int(months):d}' MONTH")
    return verbatim(f"INTERVAL '{int(microseconds) / 1e6:.3f}' SECOND")


def canonical_text(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    plain = engine.exact_text(value)
    if (nested := parsed_type(of.native) if of.kind is Kind.OTHER else of).fields:
        return _json(engine, value, nested, depth=0)
    match of.kind:
        case Kind.BOOLEAN:
            return boolean_text(value)
        case Kind.DECIMAL if of.scale:
            return engine.without_trailing_zeros(plain)
        case Kind.FLOAT:
            return _float(engine, value, of)
        case Kind.TEXT if of.padded:
            return engine.native("rtrim({plain}, ' ')", plain=plain)
        case Kind.BINARY:
            return engine.native("lower(to_hex({v}))", v=value)
        case Kind.DATE:
            return engine.native(_WITH_ERA, text=plain)
        case Kind.TIMESTAMP:
            utc = engine.instant(value, replace(of, precision=12))
            return engine.native(_WITH_ERA, text=engine.without_trailing_zeros(engine.exact_text(utc)))
        case Kind.TIME:
            return engine.without_trailing_zeros(engine.native("CAST(CAST({v} AS time(12)) AS varchar)", v=value))
        case Kind.INTERVAL:
            return _interval(engine, value, of)
        case Kind.JSON:
            return engine.native("json_format({v})", v=value)
    return plain


def _float(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    # A cast to varchar keeps seven digits of a real.
    shortest = engine.native(_SHORTEST, v=verbatim("_v"), type=verbatim("real" if of.bits == 32 else "double"))
    return engine.native(
        "CASE WHEN abs({v}) >= 1e-3 AND abs({v}) < 1e7 THEN {usual} ELSE transform(ARRAY[{v}], _v -> CASE WHEN _v = 0"
        " THEN '0' WHEN is_finite(_v) THEN if(_v < 0, '-', '') || {plain} ELSE CAST(_v AS varchar) END)[1] END",
        v=value,
        usual=engine.without_trailing_zeros(engine.native("json_format(CAST({v} AS json))", v=value)),
        plain=engine.native(_PLAIN, shortest=shortest),
    )


def _interval(engine: DbApiEngine, value: Node, of: ColumnType) -> Node:
    if "month" in of.native.lower():
        months = "date_diff('month', DATE '2000-01-01', DATE '2000-01-01' + {v})"
        return engine.native(f"(CAST({months} AS varchar) || ' months 0 microseconds')", v=value)
    microseconds = "CAST(to_milliseconds({v}) AS decimal(19, 0)) * 1000"
    return engine.native(f"('0 months ' || CAST({microseconds} AS varchar) || ' microseconds')", v=value)


def _json(engine: DbApiEngine, value: Node, of: ColumnType, depth: int) -> Node:
    if not of.fields:
        return json_scalar(engine, value, of, _QUOTE)

    def as_json(member: Node, inner: ColumnType) -> Node:
        return engine.native("coalesce({json}, 'null')", json=_json(engine, member, inner, depth + 1))

    item = verbatim(f"_item{depth:d}")
    if of.kind is Kind.LIST:
        template = "('[' || array_join(transform({v}, {item} -> {json}), ',') || ']')"
        return engine.native(template, v=value, item=item, json=as_json(item, of.fields[0][1]))
    if of.kind is Kind.MAP:
        key, mapped = (engine.native("{item}[{at}]", item=item, at=number(at)) for at in (1, 2))
        return engine.native(
            "('{{' || array_join(array_sort(transform(map_entries({v}), {item} -> {key} || ':' || {json})),"
            " ',') || '}}')",
            v=value,
            item=item,
            key=engine.native(_QUOTE, text=engine.text(key, of.fields[0][1])),
            json=as_json(mapped, of.fields[1][1]),
        )
    members = [
        engine.concat(
            [
                string(json.dumps(field, ensure_ascii=False) + ":"),
                as_json(engine.native("{v}[{at}]", v=value, at=number(at)), inner),
            ]
        )
        for at, (field, inner) in enumerate(of.fields, start=1)
    ]
    template = "CASE WHEN {v} IS NOT NULL THEN '{{' || array_join(ARRAY[{members}], ',') || '}}' END"
    return engine.native(template, v=value, members=members)
