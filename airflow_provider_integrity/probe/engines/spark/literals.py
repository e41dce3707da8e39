"""Values written in Spark's SQL."""

import json
import re
from decimal import Decimal
from typing import Any

from ...sql import Node, name, number, string, verbatim
from ...types import INSTANTS, ColumnType, Kind
from ..base import Engine, with_offset
from .types import counts_months, parsed_type

# sqlglot writes some control characters in ways that Spark reads as others, and Spark fills in a `${variable}`.
NEEDS_CODE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]|\$(?=\{)")
_BEFORE_CHRIST = re.compile(r"(\d+)(-\d\d-\d\d) \(BC\)")


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return "'" + NEEDS_CODE.sub(lambda found: f"\\u{ord(found[0]):04x}", escaped) + "'"


def literal(engine: Engine, text: str, of: ColumnType) -> Node:
    if (nested := parsed_type(of.native)).fields:
        return _member(engine, json.loads(text, parse_float=Decimal), nested)
    if of.kind is Kind.BINARY:
        return engine.native("unhex({text})", text=string(text))
    if of.kind is Kind.JSON:
        return engine.native("parse_json({text})", text=string(text))
    if of.kind is Kind.INTERVAL:
        return _interval(engine, text, of)
    if of.kind in INSTANTS:
        text = _BEFORE_CHRIST.sub(lambda date: f"{1 - int(date[1]):+05d}{date[2]}", text)
        text = with_offset(text) if of.zoned else text
    return engine.native("CAST({text} AS {type})", text=string(text), type=verbatim(of.native))


def _interval(engine: Engine, text: str, of: ColumnType) -> Node:
    months, microseconds = map(int, text.split()[::2])
    seconds = f"{Decimal(microseconds).scaleb(-6):f}"
    if of.native == "interval":
        return engine.native("make_interval(0, {m}, 0, 0, 0, 0, {s})", m=number(months), s=number(seconds))
    span = f"INTERVAL '{months:d}' MONTH" if counts_months(of) else f"INTERVAL '{seconds}' SECOND"
    return engine.native("CAST({span} AS {type})", span=verbatim(span), type=verbatim(of.native))


def _member(engine: Engine, value: Any, of: ColumnType) -> Node:
    """From what the JSON of a nested value holds."""
    if value is None:
        return engine.native("CAST(NULL AS {type})", type=verbatim(type_name(engine, of)))
    if not of.fields:
        text = json.dumps(value, default=float) if of.kind is Kind.JSON else str(value)
        return literal(engine, text.removesuffix("+00") if of.zoned else text, of)
    if of.kind is Kind.LIST:
        function, parts = "array", [_member(engine, item, of.fields[0][1]) for item in value]
    elif of.kind is Kind.STRUCT:
        function, parts = "struct", [_member(engine, value[field], inner) for field, inner in of.fields]
    else:
        (_, keys), (_, mapped) = of.fields
        function, parts = "map", []
        for key, member in value.items():  # in JSON, a key of any type is its own canonical text
            parts += [literal(engine, key, keys), _member(engine, member, mapped)]
    return engine.native(f"CAST({function}({{parts}}) AS {{type}})", parts=parts, type=verbatim(type_name(engine, of)))


def type_name(engine: Engine, of: ColumnType) -> str:
    """With its fields' names quoted, as the catalog's are not."""
    members = [
        f"{engine.render(name(field))}: " * (of.kind is Kind.STRUCT) + type_name(engine, inner)
        for field, inner in of.fields
    ]
    return f"{of.native.partition('<')[0]}<{', '.join(members)}>" if members else of.native
