"""Column pairs that one engine can compare as they are stored, which spares it their canonical texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from .engines.base import Engine
from .hash_inputs import Operand
from .sql import Node, number, sql
from .types import ColumnType, Kind

BIGINT = ColumnType(Kind.INTEGER, "BIGINT", 19, 0)
INSTANT = ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6)
EXACT_NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL})
MOST_DIGITS = 38
_ON_ANY_ENGINE = frozenset({*EXACT_NUMBERS, Kind.FLOAT, Kind.DATE, Kind.TIMESTAMP})
_IN_THE_WORKSPACE = frozenset({*_ON_ANY_ENGINE, Kind.BOOLEAN, Kind.TIME, Kind.UUID})
_ORDINARY_TIMES = datetime(1000, 1, 2), datetime(9000, 1, 1)


@dataclass(frozen=True)
class TypedValues:
    """One expression per side. They are not distinct exactly when the values are the same."""

    nodes: tuple[Node, ...]
    of: ColumnType
    """Of both. As that type, a value has the canonical text that it has as stored."""


def typed_values(operands: Sequence[Operand]) -> TypedValues | None:
    source, target = (side.type_pair.own for side in operands)
    kinds = {source.kind, target.kind}
    if not all(map(computes, operands)) or any(side.type_pair.zone for side in operands):
        return None
    if source == target and kinds <= (_IN_THE_WORKSPACE if operands[0].is_local else _ON_ANY_ENGINE):
        return TypedValues(tuple(side.value for side in operands), source)
    if kinds == {Kind.TIMESTAMP} and all(has_microseconds(of) for of in (source, target)):
        return TypedValues(tuple(side.engine.instant(side.value, side.type_pair.own) for side in operands), INSTANT)
    if not kinds <= EXACT_NUMBERS or source.precision is None or target.precision is None:
        return None
    scale = max(source.scale or 0, target.scale or 0)
    digits = max(source.precision - (source.scale or 0), target.precision - (target.scale or 0)) + scale
    if kinds == {Kind.INTEGER} and digits <= 19:
        return TypedValues(tuple(sql("CAST($value AS BIGINT)", value=side.value) for side in operands), BIGINT)
    if digits > MOST_DIGITS:
        return None
    shared = ColumnType(Kind.DECIMAL, f"DECIMAL({digits},{scale})", digits, scale)
    return TypedValues(tuple(as_decimal(side.value, digits, scale) for side in operands), shared)


def computes(side: Operand) -> bool:
    """Whether its engine casts and compares it as the kind of value that it is."""
    of = side.type_pair.own
    return not of.as_text and of.native not in side.engine.coded_numbers


def has_microseconds(of: ColumnType) -> bool:
    """Whether an `Engine.instant` holds all of its digits."""
    return of.precision is not None and of.precision <= 6


def as_decimal(value: Node, digits: int, scale: int) -> Node:
    return sql(f"CAST($value AS DECIMAL({digits:d}, {scale:d}))", value=value)


def double(value: float) -> Node:
    """With an exponent, or some engines would read it as a decimal. With an 18th digit, Spark refuses the largest."""
    return number(f"{value:.16e}") if value >= 0 else sql("-$size", size=double(-value))


def is_within_size(value: Node, size: float) -> Node:
    """False for NaN. ABS would overflow on the least integer."""
    return sql("$value BETWEEN $least AND $most", value=value, least=double(-size), most=double(size))


def is_ordinary_time(engine: Engine, instant: Node) -> Node:
    """Its year has four digits, also after a shift or in another zone."""
    first, last = map(engine.instant_literal, _ORDINARY_TIMES)
    return sql("$instant BETWEEN $first AND $last", instant=instant, first=first, last=last)
