"""DuckDB's types as logical types, and their canonical texts."""

from typing import Any

from ...sql import Node, string, verbatim
from ...types import NESTED, ColumnType, Kind
from ..base import Engine

SAMPLE_TYPES = (
    "BOOLEAN", "TINYINT", "INTEGER", "BIGINT", "UBIGINT", "HUGEINT", "DECIMAL(4,4)", "DECIMAL(9,2)", "DECIMAL(38,10)",
    "FLOAT", "DOUBLE", "VARCHAR", "BLOB", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ", "INTERVAL",
    "UUID", "JSON", "VARCHAR[]", "STRUCT(a BIGINT, b DOUBLE[])", "MAP(VARCHAR, DECIMAL(9,2))",
)  # fmt: skip
_INTEGER_DIGITS = {
    "tinyint": 3, "utinyint": 3, "smallint": 5, "usmallint": 5, "integer": 10, "uinteger": 10,
    "bigint": 19, "ubigint": 20, "hugeint": 39, "uhugeint": 39, "bignum": None,
}  # fmt: skip
_FRACTION_DIGITS = {"_s": 0, "_ms": 3, "_ns": 9}
_PLAIN_KINDS = {
    "boolean": Kind.BOOLEAN, "varchar": Kind.TEXT, "enum": Kind.TEXT, "blob": Kind.BINARY, "date": Kind.DATE,
    "interval": Kind.INTERVAL, "uuid": Kind.UUID, "json": Kind.JSON, "variant": Kind.JSON, "union": Kind.JSON,
    "null": Kind.NULL,
}  # fmt: skip
_NESTED_KINDS = {"list": Kind.LIST, "array": Kind.LIST, "struct": Kind.STRUCT, "map": Kind.MAP}
_NUMBER = r"^\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,4}))?\s*$"
_SPECIAL_NUMBER = (
    "CASE WHEN ltrim(lower(trim({v})), '+-') = 'nan' THEN 'NaN'"
    " WHEN lower(trim({v})) IN ('inf', '+inf', 'infinity', '+infinity') THEN 'Infinity'"
    " WHEN lower(trim({v})) IN ('-inf', '-infinity') THEN '-Infinity' END"
)
# DuckDB prints about one 32-bit float in a hundred with more digits than it needs.
_SHORTEST_FLOAT = (
    "CASE WHEN length({plain}) <= 8 THEN {plain} ELSE CAST(CAST(list_filter("
    "list_transform([5, 6, 7, 8], lambda _places_: format('{{:.{{}}e}}', CAST({v} AS DOUBLE), _places_)),"
    " lambda _text_: TRY_CAST(_text_ AS FLOAT) = {v})[1] AS DOUBLE) AS VARCHAR) END"
)
_TEXTS = {
    Kind.BOOLEAN: "CAST(CAST({v} AS TINYINT) AS VARCHAR)",
    Kind.BINARY: "lower(hex({v}))",
    Kind.JSON: "CAST(CAST({v} AS JSON) AS VARCHAR)",
    Kind.INTERVAL: (
        "((datepart('year', {v}) * 12 + datepart('month', {v})) || ' months ' ||"
        " (((CAST(datepart('day', {v}) AS HUGEINT) * 24 + datepart('hour', {v})) * 60 + datepart('minute', {v}))"
        " * 60000000 + datepart('microseconds', {v})) || ' microseconds')"
    ),
    **dict.fromkeys(NESTED, "CAST(to_json({v}) AS VARCHAR)"),
}


def logical_type(stored: Any) -> ColumnType:
    """The logical type of a `DuckDBPyType`."""
    native = str(stored)
    family = "json" if native == "JSON" else stored.id
    if family in _INTEGER_DIGITS:
        return ColumnType(Kind.INTEGER, native, _INTEGER_DIGITS[family], 0)
    if family == "decimal":
        return ColumnType(Kind.DECIMAL, native, **dict(stored.children))
    if family in ("float", "double"):
        return ColumnType(Kind.FLOAT, native, bits=32 if family == "float" else 64)
    if family.startswith("timestamp") or family in ("time", "time_ns"):
        digits = next((digits for unit, digits in _FRACTION_DIGITS.items() if native.lower().endswith(unit)), 6)
        kind = Kind.TIMESTAMP if family.startswith("timestamp") else Kind.TIME
        return ColumnType(kind, native, digits, zoned="ZONE" in native or "TZ" in native)
    if family in _NESTED_KINDS:
        children = stored.children[:1] if family == "array" else stored.children
        return ColumnType(_NESTED_KINDS[family], native, fields=tuple((n, logical_type(t)) for n, t in children))
    return ColumnType(_PLAIN_KINDS.get(family, Kind.OTHER), native)


def canonical_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    if of.as_text or of.kind is Kind.TEXT:
        return engine.exact_text(value)
    if of.zoned:
        value = engine.native("CAST({v} AS TIMESTAMP_NS)", v=value) if of.precision == 9 else engine.instant(value, of)
    plain = engine.native("CAST({v} AS VARCHAR)", v=value)
    if of.kind is Kind.DECIMAL and of.scale:
        if of.scale == of.precision:  # DuckDB leaves out the zero before the point
            plain = engine.native("replace({plain}, '.', '0.')", plain=plain)
        return engine.native("rtrim(rtrim({plain}, '0'), '.')", plain=plain)
    if of.kind is Kind.FLOAT:
        if of.bits == 32:
            plain = _shortest_float(engine, value)
        return engine.native(
            "CASE WHEN {v} = 0 THEN '0' WHEN abs({v}) BETWEEN 0.001 AND 1e14 THEN rtrim(rtrim({plain}, '0'), '.')"
            " ELSE {rest} END",
            v=value,
            plain=plain,
            rest=number_text(engine, plain),
        )
    if of.kind in NESTED:
        value = _with_shortest_floats(engine, value, of)
    return engine.native(_TEXTS[of.kind], v=value) if of.kind in _TEXTS else plain


def _shortest_float(engine: Engine, value: Node) -> Node:
    return engine.native(_SHORTEST_FLOAT, v=value, plain=engine.native("CAST({v} AS VARCHAR)", v=value))


def _with_shortest_floats(engine: Engine, value: Node, of: ColumnType, depth: int = 0) -> Node:
    """The value, with each 32-bit float in it as the double of its shortest decimal. JSON would add binary noise."""
    if not _holds_narrow_floats(of):
        return value
    if of.kind is Kind.FLOAT:
        return engine.native("CAST({text} AS DOUBLE)", text=_shortest_float(engine, value))
    if of.kind is Kind.STRUCT:
        members = []
        for field, inner in of.fields:
            member = engine.native("struct_extract({v}, {field})", v=value, field=string(field))
            member = _with_shortest_floats(engine, member, inner, depth)
            members.append(engine.native("{field}: {member}", field=string(field), member=member))
        return engine.native("CASE WHEN {v} IS NOT NULL THEN {{{members}}} END", v=value, members=members)
    item = verbatim(f"_member_{depth:d}")
    each = _with_shortest_floats(engine, item, of.fields[-1][1], depth + 1)
    template = "list_transform({v}, lambda {item}: {each})"
    if of.kind is Kind.MAP:  # its keys become text, which is printed without the noise
        template = "map(map_keys({v}), list_transform(map_values({v}), lambda {item}: {each}))"
    return engine.native(template, v=value, item=item, each=each)


def _holds_narrow_floats(of: ColumnType) -> bool:
    return (of.kind is Kind.FLOAT and of.bits == 32) or any(_holds_narrow_floats(inner) for _, inner in of.fields)


def let(engine: Engine, value: Node, body: Node) -> Node:
    """`body`, in which `_read_` is `value`, computed once."""
    return engine.native("list_transform([{value}], lambda _read_: {body})[1]", value=value, body=body)


def number_text(engine: Engine, text: Node) -> Node:
    parts = engine.native(
        "regexp_extract({v}, {pattern}, ['sign', 'whole', 'part', 'power'])", v=text, pattern=string(_NUMBER)
    )
    # Pad the digits with zeros on both sides, so that the point falls inside them wherever the power moves it.
    power = "coalesce(TRY_CAST(_read_.power AS INTEGER), 0)"
    padded = f"(repeat('0', abs({power})) || _read_.whole || _read_.part || repeat('0', abs({power})))"
    point = f"(abs({power}) + length(_read_.whole) + {power})"
    unsigned = (
        f"rtrim(coalesce(nullif(ltrim(left({padded}, {point}), '0'), ''), '0')"
        f" || '.' || rtrim(substr({padded}, {point} + 1), '0'), '.')"
    )
    sign = "CASE WHEN _read_.sign = '-' AND trim(_read_.whole || _read_.part, '0') <> '' THEN '-' ELSE '' END"
    finite = let(engine, parts, verbatim(f"CASE WHEN _read_.whole || _read_.part <> '' THEN {sign} || {unsigned} END"))
    return engine.native("coalesce({finite}, {special})", finite=finite, special=engine.native(_SPECIAL_NUMBER, v=text))
