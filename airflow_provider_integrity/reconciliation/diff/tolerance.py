"""Whether two values are within a tolerance, decided exactly."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from ...model.spec import Tolerant
from ...probe.engines.base import Engine
from ...probe.equality import TypePair
from ...probe.sql import Node, sql, string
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
    if of.kind is Kind.TIMESTAMP and has_microseconds(of) and rule.absolute <= _LONGEST_SHIFT.total_seconds():
        span = timedelta(microseconds=int(Fraction(rule.absolute) * 10**6))
        expected, found = (engine.instant(value, of) for value in (source, target))
        return sql(
            "CASE WHEN $is_ordinary THEN $found BETWEEN $earliest AND $latest END",
            is_ordinary=is_ordinary_time(engine, expected),
            found=found,
            earliest=engine.shift(expected, -span),
            latest=engine.shift(expected, span),
        )
    if of.kind in EXACT_NUMBERS and of.precision and not rule.relative:
        scale = of.scale or 0
        units = int(Fraction(rule.absolute) * 10**scale)  # no difference has finer digits
        if (digits := max(of.precision, len(str(units))) + 1) < MOST_DIGITS:
            limit = string(f"{Decimal(f'{units}e-{scale}'):f}")
            expected, found, limit = (as_decimal(value, digits, scale) for value in (source, target, limit))
            return sql("ABS($found - $expected) <= $limit", found=found, expected=expected, limit=limit)
    sizes = [float(size) for size in (rule.absolute, rule.relative)]
    if of.kind not in (*EXACT_NUMBERS, Kind.FLOAT) or any(size and not SMALLEST <= size <= LARGEST for size in sizes):
        return sql("CAST(NULL AS BOOLEAN)")
    # PostgreSQL refuses a cast or a product that underflows.
    template = "CASE WHEN $is_tiny THEN 0 ELSE $size END"
    a, b = (sql(template, is_tiny=is_within_size(v, 1e-200), size=engine.widen_float(v)) for v in (source, target))
    limit = sql("GREATEST($absolute, $relative * ABS($a))", absolute=double(sizes[0]), relative=double(sizes[1]), a=a)
    error = double(1e-14 if of.kind is not Kind.FLOAT or of.bits == 64 else 1e-6)
    floor = double(1e-40 * (1 + sizes[1]))
    slack = sql("(ABS($a) + ABS($b) + $limit) * $error + $floor", a=a, b=b, limit=limit, error=error, floor=floor)
    return sql(
        """CASE WHEN $source_fits AND $target_fits THEN
               CASE WHEN ABS($a - $b) - $slack > $limit THEN FALSE WHEN ABS($a - $b) + $slack < $limit THEN TRUE END
           END""",
        source_fits=is_within_size(source, LARGEST),
        target_fits=is_within_size(target, LARGEST),
        a=a,
        b=b,
        slack=slack,
        limit=limit,
    )
