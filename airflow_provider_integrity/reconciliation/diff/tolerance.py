"""Whether two canonical texts are within a tolerance, decided exactly."""

import re
from datetime import datetime
from fractions import Fraction

from ...model.spec import Tolerant
from ...probe.engines.base import Engine
from ...probe.sql import Node, sql, string
from ...probe.types import NUMBERS, Kind
from ...probe.workspace.python_functions import python_function

_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
_MOMENT = r"([0-9]{4}-[0-9]{2}-[0-9]{2})? ?([0-9]{2}:[0-9]{2}:[0-9]{2})?(\.[0-9]+)?"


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
