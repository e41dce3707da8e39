"""Whether two values are within a tolerance, decided exactly."""

import re
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from ...model.spec import Tolerant
from ...probe.engines.base import Engine
from ...probe.equality import TypePair
from ...probe.sql import Node, all_of, number, sql, string
from ...probe.tolerance_grid import LARGEST, SMALLEST
from ...probe.typed_values import (
    EXACT_NUMBERS,
    MOST_DIGITS,
    as_decimal,
    double,
    has_microseconds,
    is_ordinary_time,
    is_within_size,
)
from ...probe.types import NUMBERS, ColumnType, Kind
from ...probe.workspace.python_functions import python_function

_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:"
_MOMENT = r"([0-9]{4}-[0-9]{2}-[0-9]{2})? ?([0-9]{2}:[0-9]{2}:[0-9]{2})?(\.[0-9]+)?"
_LONGEST_SHIFT = timedelta(days=36_500)


def converts_float(type_pair: TypePair) -> bool:
    """Whether a float's equality text may not be its shortest decimal, which is what a tolerance measures."""
    own, other = type_pair.own, type_pair.other
    two_widths = own.kind is other.kind is Kind.FLOAT and own.bits != other.bits
    return type_pair.rule.tolerates and (two_widths or type_pair.meets_integers)


def quantity(text: str) -> Fraction | None:
    """A canonical number, or a date or time in seconds. None for anything else, such as NaN."""
    try:
        if re.fullmatch(_NUMBER, text):
            return Fraction(text)
        if (moment := re.fullmatch(_MOMENT, text)) and (moment[1] or moment[2]):
            whole = datetime.fromisoformat(f"{moment[1] or '1970-01-01'} {moment[2] or '00:00:00'}") - datetime.min
            return whole.days * 86400 + whole.seconds + Fraction("0" + (moment[3] or ""))
    except ValueError:
        pass
    return None


def is_within(source: str, target: str, absolute: Fraction, relative: Fraction) -> bool:
    # MySQL stores days that no calendar has, and two times on one such day are still so far apart.
    if re.match(_DAY, source) and re.match(_DAY, target) and source[:10] == target[:10]:
        source, target = source[11:], target[11:]
    expected, found = quantity(source), quantity(target)
    if expected is None or found is None:
        return False
    return abs(found - expected) <= max(absolute, relative * abs(expected))


def tolerates(source: str, target: str, absolute: str, relative: str) -> str:
    return "yes" if is_within(source, target, Fraction(absolute), Fraction(relative)) else "no"


def within_tolerance(engine: Engine, source: Node, target: Node, rule: Tolerant, kind: Kind) -> Node:
    """In the workspace. Doubles settle the clear cases, and exact arithmetic those too close to call."""
    absolute, relative = string(f"{rule.absolute:f}"), string(f"{rule.relative:f}")
    expected, found = _approximate(source, kind), _approximate(target, kind)
    limit = sql(
        "GREATEST(CAST($absolute AS DOUBLE), CAST($relative AS DOUBLE) * ABS($expected))",
        absolute=absolute,
        relative=relative,
        expected=expected,
    )
    # Times are cast to microseconds, so they may be off by one each.
    slack = sql("(ABS($a) + ABS($b) + $limit) * 1e-14 + $floor", a=expected, b=found, limit=limit,
                floor=sql("1e-300" if kind in NUMBERS else "3e-6"))  # fmt: skip
    return sql(
        """CASE WHEN NOT COALESCE(REGEXP_FULL_MATCH($source, $shape) AND REGEXP_FULL_MATCH($target, $shape), FALSE)
                THEN FALSE
                WHEN ISFINITE($slack) AND ABS($a - $b) + $slack < $limit THEN TRUE
                WHEN ISFINITE($slack) AND ABS($a - $b) - $slack > $limit THEN FALSE
                ELSE $exactly = 'yes' END""",
        source=source,
        target=target,
        shape=string(_NUMBER if kind in NUMBERS else _MOMENT),
        a=expected,
        b=found,
        slack=slack,
        limit=limit,
        exactly=python_function(engine, tolerates, [source, target, absolute, relative]),
    )


def _approximate(text: Node, kind: Kind) -> Node:
    if kind in NUMBERS:
        return sql("TRY_CAST($text AS DOUBLE)", text=text)
    return sql(
        "EPOCH(TRY_CAST($text AS TIME))" if kind is Kind.TIME else "EPOCH(TRY_CAST($text AS TIMESTAMP))", text=text
    )


def clearly_within(engine: Engine, source: Node, target: Node, rule: Tolerant, of: ColumnType) -> Node:
    """Of two typed values, on any engine. NULL where only `within_tolerance` can tell."""
    sizes = [size for size in (rule.absolute, rule.relative) if size]
    if all(SMALLEST <= size <= LARGEST for size in sizes):
        if of.kind is Kind.TIMESTAMP and has_microseconds(of) and rule.absolute <= _LONGEST_SHIFT.total_seconds():
            return _times_within(engine, engine.instant(source, of), engine.instant(target, of), rule.absolute)
        is_exact = of.kind in EXACT_NUMBERS and not rule.relative
        if is_exact and (within := _decimals_within(source, target, rule.absolute, of)):
            return within
        if of.kind in (*EXACT_NUMBERS, Kind.FLOAT):
            return _doubles_within(engine, source, target, rule, of)
    return sql("CAST(NULL AS BOOLEAN)")


def _times_within(engine: Engine, expected: Node, found: Node, seconds: Decimal) -> Node:
    span = timedelta(microseconds=int(Fraction(seconds) * 10**6))
    return sql(
        "CASE WHEN $is_ordinary THEN $found BETWEEN $earliest AND $latest END",
        is_ordinary=is_ordinary_time(engine, expected),
        found=found,
        earliest=engine.shift(expected, -span),
        latest=engine.shift(expected, span),
    )


def _decimals_within(source: Node, target: Node, tolerance: Decimal, of: ColumnType) -> Node | None:
    template = "ABS($found - $expected) <= $limit"
    if of.precision is None:  # PostgreSQL's arithmetic has no bounds
        limit = number(f"{tolerance:f}")
        return sql(template, found=target, expected=source, limit=limit) if of.kind is Kind.DECIMAL else None
    scale = of.scale or 0
    units = int(Fraction(tolerance) * 10**scale)  # no difference has finer digits
    needed = max(of.precision, len(str(units))) + 1
    digits = min(needed, MOST_DIGITS - 1)  # with more, an engine may round a difference
    if max(scale, len(str(units))) >= digits and needed > digits:
        return None
    limit = string(f"{Decimal(f'{units}e-{scale}'):f}")
    expected, found, limit = (as_decimal(value, digits, scale) for value in (source, target, limit))
    within = sql(template, found=found, expected=expected, limit=limit)
    fit = all_of(is_within_size(value, 10.0 ** (digits - scale - 1)) for value in (source, target))
    return within if digits == needed else sql("CASE WHEN $fit THEN $within END", fit=fit, within=within)


def _doubles_within(engine: Engine, source: Node, target: Node, rule: Tolerant, of: ColumnType) -> Node:
    # PostgreSQL refuses a cast or a product that underflows.
    template = "CASE WHEN $is_tiny THEN 0 ELSE $size END"
    a, b = (sql(template, is_tiny=is_within_size(v, 1e-200), size=engine.widen_float(v)) for v in (source, target))
    absolute, relative = float(rule.absolute), float(rule.relative)
    limit = double(absolute)
    if relative:
        limit = sql("GREATEST($absolute, $relative * ABS($a))", absolute=limit, relative=double(relative), a=a)
    is_float = of.kind is Kind.FLOAT
    error, floor = double(1e-6 if is_float and of.bits == 32 else 1e-14), double(1e-40 * (1 + relative))
    finite = all_of(is_within_size(value, sys.float_info.max) for value in (source, target) if is_float)
    return sql(
        """CASE WHEN $fit THEN CASE WHEN $gap + $slack < $limit THEN TRUE WHEN $gap - $slack > $limit THEN FALSE END
                WHEN NOT $finite THEN FALSE END""",
        fit=all_of(is_within_size(value, LARGEST) for value in (source, target)),
        gap=sql("ABS($a - $b)", a=a, b=b),
        slack=sql("(ABS($a) + ABS($b) + $limit) * $error + $floor", a=a, b=b, limit=limit, error=error, floor=floor),
        limit=limit,
        finite=finite,
    )
