"""When two columns' values are the same: the value rules, as text computed in the workspace.

Two values are the same exactly when their `equality_text` is. Hashes only pick the rows for this comparison.
"""

from dataclasses import dataclass, replace

from ..model.spec import Rule
from .engines.base import Engine
from .sql import Node, sql, string, verbatim
from .types import INSTANTS, NESTED, NUMBERS, ColumnType, Kind
from .workspace.casts import read_text
from .workspace.python_functions import canonical_json

WHITESPACE = " \t\r\n"
LARGEST_EXACT_FLOAT = 2**53
_JSON = ColumnType(Kind.JSON)


def common_type(one: ColumnType, other: ColumnType) -> ColumnType | None:
    """The type that two columns are compared as, or None if no rule relates them."""
    kinds = {one.kind, other.kind}
    for yielding in (Kind.NULL, Kind.TEXT):
        if yielding in kinds:
            return other if one.kind is yielding else one
    if kinds <= NUMBERS or kinds <= INSTANTS:
        return other if one.kind in (Kind.BOOLEAN, Kind.INTEGER, Kind.DATE) else one
    if kinds == {Kind.UUID, Kind.BINARY}:
        return ColumnType(Kind.BINARY)
    for own, wider in ((one, other), (other, one)):
        if _converts(own, wider):
            return wider
    if kinds <= NESTED | {Kind.JSON}:
        if _as_json(one, other):
            return _JSON
        parts = _paired_fields(one, other)
        return one if parts and all(common_type(mine, theirs) for _, mine, theirs in parts) else None
    return one if len(kinds) == 1 else None


@dataclass(frozen=True)
class TypePair:
    """One side's type, seen with what it is compared against."""

    own: ColumnType
    other: ColumnType
    is_source: bool
    rule: Rule

    @property
    def zone(self) -> str | None:
        """The zone to read this side in. Two sides that both store none need no conversion."""
        stores_none = not self.own.zoned and bool({self.own.kind, self.other.kind} & INSTANTS)
        may_differ = self.other.zoned or Kind.TEXT in (self.own.kind, self.other.kind)
        return self.rule.timezone if stores_none and may_differ else None

    @property
    def as_json(self) -> bool:
        return _as_json(self.own, self.other)

    @property
    def reads_text(self) -> bool:
        """Whether this side is text to be read as the other's type."""
        return self.own.kind is Kind.TEXT and self.other.kind not in (Kind.TEXT, Kind.NULL, Kind.OTHER)

    @property
    def converts(self) -> bool:
        return _converts(self.own, self.other)

    @property
    def narrows(self) -> bool:
        """Whether this side is a 64-bit target of a 32-bit source."""
        return self.own.kind is self.other.kind is Kind.FLOAT and not self.is_source and self.own.bits > self.other.bits

    @property
    def meets_integers(self) -> bool:
        return self.own.kind is Kind.FLOAT and self.other.kind in (Kind.INTEGER, Kind.BOOLEAN)

    @property
    def normalises(self) -> bool:
        rule = self.rule
        return self.own.kind is Kind.TEXT and (rule.trim or rule.ignore_case or rule.empty_is_null)


def equality_text(engine: Engine, value: Node, type_pair: TypePair, depth: int = 0) -> Node:
    """The text that decides equality. Text that cannot be read as the other side's type stays as it is."""
    own = type_pair.own
    if own.kind is Kind.TEXT:
        text = _normalised(engine, engine.text(value, own), type_pair)
        if not type_pair.reads_text:
            return text
        read = (
            canonical_json(engine, text)
            if type_pair.as_json
            else read_text(engine, text, type_pair.other, type_pair.zone)
        )
        unread = _invalid_instant(engine, text) if type_pair.other.kind in INSTANTS else text
        return sql("COALESCE($read, $text)", read=read, text=unread)
    if type_pair.converts:
        return _converted(engine, engine.text(value, own), type_pair.other)
    if type_pair.as_json or type_pair.zone:
        text = engine.text(value, own)
        read = canonical_json(engine, text) if type_pair.as_json else read_text(engine, text, own, type_pair.zone)
        return sql("COALESCE($read, $text)", read=read, text=text)
    if own.kind in NESTED and type_pair.other.kind in NESTED:
        return _nested(engine, value, type_pair, depth)
    if type_pair.narrows:
        narrowed = engine.text(engine.native("TRY_CAST({v} AS FLOAT)", v=value), replace(own, bits=32))
        return sql("COALESCE($narrowed, $text)", narrowed=narrowed, text=engine.text(value, own))
    if type_pair.meets_integers:
        return engine.native(
            "CASE WHEN isfinite({v}) AND abs({v}) >= {limit} THEN CAST(CAST({v} AS BIGNUM) AS VARCHAR) ELSE {text} END",
            v=engine.widen_float(value),
            limit=verbatim(str(LARGEST_EXACT_FLOAT)),
            text=widened_text(engine, value, own),
        )
    return plain_text(engine, value, type_pair)


def plain_text(engine: Engine, value: Node, type_pair: TypePair) -> Node:
    """The `equality_text` of a typed value that needs no reading, narrowing or zone. Any engine can compute it."""
    own, other = type_pair.own, type_pair.other
    if own.kind is Kind.FLOAT and other.kind is Kind.FLOAT and not type_pair.is_source and own.bits < other.bits:
        return widened_text(engine, value, own)
    text = engine.text(value, own)
    if own.kind is Kind.DATE and other.kind in (Kind.TIMESTAMP, Kind.TEXT):
        midnight = engine.concat([text, string(" 00:00:00")])
        return sql("CASE WHEN $text LIKE '%infinity' THEN $text ELSE $midnight END", text=text, midnight=midnight)
    if own.kind is Kind.UUID and other.kind is Kind.BINARY:
        return sql("REPLACE($text, '-', '')", text=text)
    return text


def widened_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    if of.bits == 64:
        return engine.text(value, of)
    return engine.text(engine.widen_float(value), ColumnType(Kind.FLOAT))


def _normalised(engine: Engine, text: Node, type_pair: TypePair) -> Node:
    rule = type_pair.rule
    if rule.trim:
        text = engine.native("trim({text}, {whitespace})", text=text, whitespace=string(WHITESPACE))
    if rule.ignore_case and not type_pair.reads_text:
        text = engine.native("replace(lower({text}), 'ς', 'σ')", text=text)
    return sql("NULLIF($text, '')", text=text) if rule.empty_is_null else text


def _converts(own: ColumnType, other: ColumnType) -> bool:
    """Whether a type is compared as another kind, as migrations map it.

    MySQL's TIME is a length of time, its BIT is a number, and Parquet marks a plain time as being in UTC.
    """
    native = own.native.lower() if own.kind is Kind.OTHER else ""
    return (
        (own.kind is Kind.TIME and other.kind is Kind.INTERVAL)
        or (native in ("bit", "bit varying") and other.kind in (Kind.INTEGER, Kind.BOOLEAN))
        or (native.startswith("time") and native.endswith("with time zone") and other.kind is Kind.TIME)
    )


def _converted(engine: Engine, text: Node, to: ColumnType) -> Node:
    """A value that the other type cannot hold keeps a text that none of its values has."""
    if to.kind is Kind.INTERVAL:
        return sql("COALESCE($read, $text)", read=read_text(engine, text, to), text=text)
    if to.kind is Kind.TIME:
        return engine.native(r"regexp_replace({text}, '\+00(:00)?$', '')", text=text)
    bits = engine.native("('0b' || {text})", text=text)
    return engine.native("coalesce(CAST(TRY_CAST({bits} AS UBIGINT) AS VARCHAR), {bits})", bits=bits)


def _invalid_instant(engine: Engine, text: Node) -> Node:
    """MySQL stores such dates as 0000-00-00. Their text gets the canonical shape, and any other stays as it is."""
    return engine.native(
        r"CASE WHEN regexp_full_match({v}, '\d{{4}}-\d\d-\d\d') THEN {v} || ' 00:00:00'"
        r" WHEN regexp_full_match({v}, '\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+') THEN rtrim(rtrim({v}, '0'), '.')"
        " ELSE {v} END",
        v=text,
    )


def _as_json(one: ColumnType, other: ColumnType) -> bool:
    """Whether the two are compared as JSON: one is, or they are nested in ways that do not pair up."""
    kinds = {one.kind, other.kind}
    if Kind.JSON in kinds:
        return True
    return bool(kinds & NESTED) and (len(kinds - {Kind.NULL}) > 1 or one.as_text or other.as_text)


def _paired_fields(own: ColumnType, other: ColumnType) -> list[tuple[str, ColumnType, ColumnType]]:
    """Each of this side's fields with its counterpart, in an order that both sides share. Empty if some have none."""
    if own.kind is not Kind.STRUCT:
        return [(name, mine, theirs) for (name, mine), (_, theirs) in zip(own.fields, other.fields, strict=False)]
    theirs_by_name = {name.casefold(): of for name, of in other.fields}
    if sorted(name.casefold() for name, _ in own.fields) != sorted(name.casefold() for name, _ in other.fields):
        return []
    ordered = sorted(own.fields, key=lambda field: field[0].casefold())
    return [(name, mine, theirs_by_name[name.casefold()]) for name, mine in ordered]


def _nested(engine: Engine, value: Node, type_pair: TypePair, depth: int) -> Node:
    item = verbatim(f"_item_{depth:d}")
    parts = []
    for index, (name, mine, theirs) in enumerate(_paired_fields(type_pair.own, type_pair.other)):
        if type_pair.own.kind is Kind.STRUCT:
            part = engine.native("struct_extract({v}, {name})", v=value, name=string(name))
        elif type_pair.own.kind is Kind.MAP:
            part = engine.native("struct_extract({v}, {name})", v=item, name=string(("key", "value")[index]))
        else:
            part = item
        parts.append(equality_text(engine, part, replace(type_pair, own=mine, other=theirs), depth + 1))
    shape = {
        Kind.STRUCT: "[{parts}]",
        Kind.LIST: "list_transform({v}, lambda {item}: {parts})",
        Kind.MAP: "list_sort(list_transform(map_entries({v}), lambda {item}: [{parts}]))",
    }[type_pair.own.kind]
    texts = engine.native(shape, v=value, item=item, parts=parts)
    return engine.native("CASE WHEN {v} IS NOT NULL THEN CAST(to_json({texts}) AS VARCHAR) END", v=value, texts=texts)
