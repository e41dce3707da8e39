"""PostgreSQL's types as logical types, and their canonical texts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...sql import Node, name, number, string, verbatim
from ...types import ColumnType, Kind
from ..base import Engine, with_offset
from ..nested_json import json_scalar, prints_as_json

SAMPLE_TYPES = (
    "boolean", "smallint", "integer", "bigint", "numeric(4,4)", "numeric(9,2)", "numeric", "real", "double precision",
    "text", "char(5)", "bytea", "date", "time", "timestamp", "timestamptz", "interval", "uuid", "json", "jsonb",
    "text[]", "bigint[]", "timestamptz[]",
)  # fmt: skip
_BUILT_IN = {
    "boolean": ColumnType(Kind.BOOLEAN),
    "smallint": ColumnType(Kind.INTEGER, precision=5, scale=0),
    "integer": ColumnType(Kind.INTEGER, precision=10, scale=0),
    "oid": ColumnType(Kind.INTEGER, precision=10, scale=0),
    "bigint": ColumnType(Kind.INTEGER, precision=19, scale=0),
    "numeric": ColumnType(Kind.DECIMAL),
    "money": ColumnType(Kind.DECIMAL),
    "real": ColumnType(Kind.FLOAT, bits=32),
    "double precision": ColumnType(Kind.FLOAT),
    "character": ColumnType(Kind.TEXT, padded=True),
    '"char"': ColumnType(Kind.TEXT),
    "bytea": ColumnType(Kind.BINARY),
    "date": ColumnType(Kind.DATE),
    "timestamp without time zone": ColumnType(Kind.TIMESTAMP, precision=6),
    "timestamp with time zone": ColumnType(Kind.TIMESTAMP, precision=6, zoned=True),
    "time without time zone": ColumnType(Kind.TIME, precision=6),
    "interval": ColumnType(Kind.INTERVAL),
    "uuid": ColumnType(Kind.UUID),
    "json": ColumnType(Kind.JSON),
    "jsonb": ColumnType(Kind.JSON),
}
_CATALOG = (
    "SELECT CAST(oid AS bigint), format_type(oid, NULL), CAST(typcategory AS text), CAST(typbasetype AS bigint),"
    " CAST(typelem AS bigint), ARRAY(SELECT CAST(attname AS text) {fields}), ARRAY(SELECT CAST(atttypid AS bigint)"
    " {fields}) FROM pg_type WHERE oid IN ({oids})"
)
_FIELDS = "FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
_TEXTS = {
    Kind.BOOLEAN: "CAST({v} AS integer)",
    Kind.DECIMAL: "trim_scale(CAST({v} AS numeric))",
    Kind.BINARY: "encode({v}, 'hex')",
    Kind.INTERVAL: (
        "CASE WHEN isfinite({v}) THEN (date_part('year', {v})::bigint * 12 + date_part('month', {v})::bigint)"
        " || ' months ' || (((date_part('day', {v})::numeric * 24 + date_part('hour', {v})::bigint) * 60"
        " + date_part('minute', {v})::bigint) * 60000000 + date_part('microseconds', {v})::bigint) || ' microseconds'"
        " ELSE CAST({v} AS text) END"
    ),
    # concat prints as a client sees it, where a cast would add a netmask to an address.
    Kind.OTHER: "CASE WHEN num_nulls({v}) = 0 THEN concat({v}) END",
}
_INSTANT = (
    r"CASE WHEN {v} < '0001-01-01' THEN regexp_replace(CAST({v} AS text), '^(\S+)(.*) BC$', '\1 (BC)\2')"
    " ELSE CAST({v} AS text) END"
)


def logical_types(execute: Callable[[str], list[Any]], described: Sequence[Any]) -> list[ColumnType]:
    """The types of a cursor's description."""
    catalog: dict[int, Any] = {}
    wanted = {column.type_code for column in described}
    while wanted:
        rows = execute(_CATALOG.format(fields=_FIELDS, oids=",".join(f"{oid:d}" for oid in wanted)))
        catalog |= {row[0]: row[1:] for row in rows}
        wanted = {oid for row in rows for oid in (row[3], row[4], *row[6]) if oid} - catalog.keys()
    return [_sized(_logical(catalog, column.type_code), column.precision, column.scale) for column in described]


def _logical(catalog: dict[int, Any], oid: int) -> ColumnType:
    native, category, base, element, names, members = catalog[oid]
    if base:
        return _logical(catalog, base)
    if native in _BUILT_IN:
        return replace(_BUILT_IN[native], native=native)
    if category in ("S", "E"):  # strings, citext among them, and enums
        return ColumnType(Kind.TEXT, native)
    inner = [("child", element)] if category == "A" and element else zip(names, members, strict=True)
    fields = tuple((field, _logical(catalog, member)) for field, member in inner)
    if fields and all(prints_as_json(of) for _, of in fields):
        return ColumnType(Kind.LIST if category == "A" else Kind.STRUCT, native, fields=fields)
    return ColumnType(Kind.OTHER, native)


def _sized(of: ColumnType, precision: int | None, scale: int | None) -> ColumnType:
    # The drivers give None or nonsense for a bare numeric and for a negative scale.
    if of.native == "numeric" and precision and scale is not None and 0 <= scale <= precision <= 1000:
        return replace(of, native=f"numeric({precision},{scale})", precision=precision, scale=scale)
    return of


def literal(engine: Engine, text: str, of: ColumnType) -> Node:
    if of.kind is Kind.BINARY:
        return engine.native("decode({text}, 'hex')", text=string(text))
    # An enum, money, an oid and a bare `character` hold few of their kind's values.
    wider = {"money": "numeric", "oid": "bigint"}.get(of.native, "text" if of.kind is Kind.TEXT else of.native)
    stored = verbatim("bpchar" if of.padded else wider)
    if of.fields:
        template = "(SELECT v FROM json_to_record(json_build_object('v', CAST({text} AS json))) AS r (v {type}))"
        return engine.native(template, text=string(text), type=stored)
    spelled = with_offset(text) if of.zoned else text + "  " * of.padded
    return engine.native("CAST({text} AS {type})", text=string(spelled), type=stored)


def canonical_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    """An expression that a cast to text turns into the canonical text."""
    if of.kind in (Kind.DATE, Kind.TIMESTAMP):
        return engine.native(_INSTANT, v=engine.native("timezone('UTC', {v})", v=value) if of.zoned else value)
    if of.kind is Kind.FLOAT:
        return _float(engine, value, of)
    if of.kind in (Kind.LIST, Kind.STRUCT):
        return _json(engine, value, of, depth=0)
    return engine.native(_TEXTS[of.kind], v=value) if of.kind in _TEXTS else value


def _float(engine: Engine, value: Node, of: ColumnType) -> Node:
    printed = engine.native("CAST(CAST({v} AS text) AS numeric)", v=value)
    return engine.native(
        "CASE WHEN abs({v}) BETWEEN 0.001 AND 99999 OR abs({v}) >= 'Infinity' THEN CAST({v} AS text)"
        " WHEN abs({v}) BETWEEN {halfway} THEN CAST({shortest} AS text) ELSE CAST({printed} AS text) END",
        v=value,
        halfway=verbatim("1e16 AND 1e40" if of.bits == 64 else "1e7 AND 1e20"),
        shortest=_shortest(engine, value, printed, of),
        printed=printed,
    )


def _shortest(engine: Engine, value: Node, printed: Node, of: ColumnType) -> Node:
    """PostgreSQL passes over a shorter decimal that lies just halfway between two floats, as 1e23 does."""
    stored, candidates = ("float8", (16, 15)) if of.bits == 64 else ("float4", (8, 7, 6))
    shortest = printed
    for digits in candidates:
        rounded = engine.native("round({p}, {n} - length(CAST(abs({p}) AS text)))", p=printed, n=number(digits))
        template = "CASE WHEN CAST({rounded} AS {type}) = {v} THEN {rounded} ELSE {longer} END"
        shortest = engine.native(template, rounded=rounded, type=verbatim(stored), v=value, longer=shortest)
    return shortest


def _json(engine: Engine, value: Node, of: ColumnType, depth: int) -> Node:
    if of.kind is Kind.STRUCT:
        members = []
        for field, inner in of.fields:
            member = _json(engine, engine.native("({v}).{field}", v=value, field=name(field)), inner, depth)
            members.append(
                engine.native("to_json(CAST({k} AS text)) || ':' || {m}", k=string(field), m=_or_null(engine, member))
            )
        template = "CASE WHEN num_nulls({v}) = 0 THEN '{{' || array_to_string(ARRAY[{members}], ',') || '}}' END"
        return engine.native(template, v=value, members=members)
    if of.kind is Kind.LIST:
        # By subscript, since unnest would spread a composite element over several columns.
        index = verbatim(f"_at{depth:d}")
        element = _json(engine, engine.native("({v})[{i}]", v=value, i=index), of.fields[0][1], depth + 1)
        return engine.native(
            "CASE WHEN array_ndims({v}) = 1 THEN (SELECT '[' || string_agg({element}, ',' ORDER BY {i}) || ']'"
            " FROM generate_subscripts({v}, 1) AS {i}) ELSE CAST(to_json({v}) AS text) END",
            v=value,
            element=_or_null(engine, element),
            i=index,
        )
    return json_scalar(engine, value, of, "CAST(to_json({text}) AS text)")


def _or_null(engine: Engine, json: Node) -> Node:
    return engine.native("coalesce({json}, 'null')", json=json)
