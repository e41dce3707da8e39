"""Read a time that is held as a number, or as a number's digits."""

from datetime import datetime, timedelta
from string import digits

from ...model.conventions import TimeFormat
from ...model.errors import InputError
from ...probe.engines.base import Engine
from ...probe.sql import Node, any_of, number, sql, string
from ...probe.types import ColumnType, Kind, NoPortableFormError
from .key_casts import without
from .values import no_instant

NUMBERED_KINDS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.TEXT, Kind.NULL})
EPOCH = datetime(1970, 1, 1)
EPOCH_UNITS: dict[TimeFormat, timedelta] = {
    "epoch_seconds": timedelta(seconds=1),
    "epoch_milliseconds": timedelta(milliseconds=1),
    "epoch_microseconds": timedelta(microseconds=1),
}
REAL_EPOCHS_FROM = datetime(1971, 1, 1)
"""A number in a coarser unit than declared, a date key and a batch number all read as a time in 1970."""
POSITION = ColumnType(Kind.DECIMAL, "DECIMAL(38,1)", 38, 1)
"""Of a place in a sequence. With no decimal place, Snowflake's emulator would give it only 64 bits."""
MOST_DIGITS = 28

_LARGEST = (2**63 - 1, 2**64 - 1)
_HIGH_NUMBERS = (2**31 - 1, 2**32 - 1, *(10**nines - 1 for nines in range(6, MOST_DIGITS + 1)))
_DIGITS = """
LENGTH($text) BETWEEN 1 AND $most AND (LENGTH($rest) = 0 OR (LENGTH($rest) = 1 AND $text LIKE '-_%'))
"""
# 10101 is the first day of the year 1. No other short number is a date: 250301 is not in the year 25.
_IS_A_DAY = """
($n BETWEEN 10000101 AND 99991231 OR $n = 10101) AND $n % 100 BETWEEN 1 AND 31 AND $n % 10000 BETWEEN 101 AND 1231
AND $n % 10000 NOT IN (230, 231, 431, 631, 931, 1131)
AND ($n % 10000 <> 229 OR $n % 4000000 < 10000 OR ($n % 40000 < 10000 AND $n % 1000000 >= 10000))
"""


def read_time(engine: Engine, value: Node, of: ColumnType, held_as: TimeFormat) -> Node:
    """The instant that a cell stands for or, for a sequence, its POSITION. NULL if it stands for none."""
    if of.kind is Kind.NULL:
        return position(None) if held_as == "sequence" else no_instant(engine)
    tests, n = _as_number(value, of)
    if unit := EPOCH_UNITS.get(held_as):
        first, last = (number((edge - EPOCH) // unit) for edge in (datetime.min, datetime.max))
        tests.append(sql("$n BETWEEN $first AND $last", n=n, first=first, last=last))
        return _if_all(tests, _from_epoch(engine, n, of, unit))
    if of.kind in (Kind.DECIMAL, Kind.FLOAT):
        tests.append(sql("$n = FLOOR($n)", n=n))
    if held_as == "sequence":
        return _if_all(tests, _wide(n))
    if of.kind is not Kind.INTEGER or of.as_text:
        tests.append(sql("$n BETWEEN 0 AND 99991231", n=n))
        n = sql("CAST($n AS BIGINT)", n=n)
    return _if_all([*tests, sql(_IS_A_DAY, n=n)], engine.from_yyyymmdd(n))


def read_number(value: Node, of: ColumnType) -> Node:
    """A cell as a POSITION. NULL if it is no number."""
    if of.kind is Kind.NULL:
        return position(None)
    tests, n = _as_number(value, of)
    return _if_all(tests, _wide(n))


def position(whole: int | None) -> Node:
    return _wide(sql("NULL") if whole is None else string(f"{whole:d}"))


def number_for(moment: datetime, held_as: TimeFormat) -> int:
    """How a format writes an instant, less what it is too coarse for."""
    if unit := EPOCH_UNITS.get(held_as):
        return (moment - EPOCH) // unit
    return moment.year * 10000 + moment.month * 100 + moment.day


def is_endless(n: Node, held_as: TimeFormat) -> Node:
    """Whether a `read_number` is one that can only stand for an open end."""
    endless = [*_LARGEST, *[99999999] * (held_as == "yyyymmdd")]
    if unit := EPOCH_UNITS.get(held_as):
        endless += [high for high in _HIGH_NUMBERS if high > (datetime.max - EPOCH) // unit]
    return sql("$n IN ($endless)", n=n, endless=list(map(position, endless)))


def seems_endless(n: Node, held_as: TimeFormat) -> Node:
    """Whether a `read_number` is all nines or an integer type's greatest, which a real end may also be."""
    usual = sql("$n IN ($high)", n=n, high=list(map(position, _HIGH_NUMBERS)))
    return any_of([is_endless(n, held_as), usual])


def _as_number(value: Node, of: ColumnType) -> tuple[list[Node], Node]:
    """The tests that a cell must pass, in order, and its number if it does."""
    if of.kind is Kind.TEXT or of.as_text:
        text = sql("TRIM(CAST($value AS TEXT))", value=value)
        return [sql(_DIGITS, text=text, rest=without(text, digits), most=number(MOST_DIGITS))], _wide(text)
    if of.kind is Kind.INTEGER and (of.precision or 99) <= MOST_DIGITS:
        return [], value
    return [sql("ABS(CAST($value AS DOUBLE)) < $limit", value=value, limit=number(f"1e{MOST_DIGITS}"))], value


def _from_epoch(engine: Engine, n: Node, of: ColumnType, unit: timedelta) -> Node:
    has_fraction = of.kind in (Kind.DECIMAL, Kind.FLOAT)
    template = "CAST(ROUND($n * CAST($unit AS BIGINT)) AS BIGINT)" if has_fraction else "CAST($n AS BIGINT) * $unit"
    try:
        return engine.from_epoch(sql(template, n=n, unit=number(unit // timedelta(microseconds=1))))
    except NoPortableFormError:
        raise InputError(f"The {engine.name} engine cannot read epoch numbers. Audit a view that casts them.") from None


def _wide(value: Node) -> Node:
    return sql("CAST($value AS DECIMAL(38, 1))", value=value)


def _if_all(tests: list[Node], value: Node) -> Node:
    """Nested, since an engine may work out the operands of an AND in any order."""
    for test in reversed(tests):
        value = sql("CASE WHEN $test THEN $value END", test=test, value=value)
    return value
