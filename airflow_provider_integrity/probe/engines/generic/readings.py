"""How a streamed column is selected and read so that nothing is lost, where its database or driver tells its type."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from ...sql import Node
from ...types import ColumnType, Kind

UNTYPED = ColumnType(Kind.NULL, "unknown until read")
_MOMENT = re.compile(r"\s*(\d{4,}-\d\d-\d\d)(?: (\d\d:\d\d:\d\d)(\.\d+)?)? ?(?:([+-])(\d\d)(?::(\d\d))?)?( BC)?")
_CLOCK = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")
_FINE_TIME = re.compile(r"TIME\w*(\(\s*([7-9]|1\d)\b|_NS)")
_PADDED = re.compile(r"(BP|N)?CHAR(ACTER)?(\(\d+\))?")
_TOLD_DIGITS = re.compile(r"\(\s*\d")
_FLOAT = re.compile(r"FLOAT|DOUBLE|REAL")
_DECIMAL = re.compile(r"DECIMAL|NUMERIC|NUMBER")
# DuckDB's Arrow drops a time's offset, overflows on the widest integers and gives the others as bytes.
_NOT_IN_ARROW = re.compile(r"TIME WITH TIME ZONE|HUGEINT|BIGNUM|\bBIT\b")
_DIGITS_OF_A_DOUBLE = 15


class InexactError(Exception):
    """Its words say what a column holds that cannot be read exactly. They quote no value."""


class Reading(NamedTuple):
    type: ColumnType
    """If it is of the kind NULL, the column gets the type of its values."""
    select: str | Callable[[Node], Node] = "{v}"
    """A template in the database's SQL."""
    parse: Callable[[Any], Any] | None = None
    """From the driver's value to a plain Python one, or to the canonical text. It never sees None."""
    refusal: str = ""
    """What the column holds, if that cannot be read at all."""
    in_arrow: bool = True
    """Whether a driver's Arrow can stand in for `parse`."""

    def named(self, native: str, **facts: Any) -> "Reading":
        return self._replace(type=replace(self.type, native=native, **facts))


def refused(native: str) -> Reading:
    return Reading(UNTYPED, refusal=f"values of the type {native}").named(native)


def exact_number(value: Any) -> int | Decimal:
    if isinstance(value, float):
        raise InexactError("decimals that its driver gives as floats")
    number = Decimal(value)
    return int(number) if number.is_finite() and number == number.to_integral_value() else number


def number_reading(name: str, precision: int | None, scale: int | None, select: str = "{v}") -> Reading:
    """A decimal with no bounds is measured as it is read."""
    if not precision or scale is None or not 0 <= scale <= precision <= 38:
        return Reading(UNTYPED, select, exact_number).named(name)
    return Reading(ColumnType(Kind.DECIMAL, f"{name}({precision},{scale})", precision, scale), select, exact_number)


def without_padding(value: str) -> str:
    return value.rstrip(" ")


def instant_text(value: Any) -> str:
    """The canonical text of a date or timestamp that is written as in ISO, with any number of digits."""
    if value in ("infinity", "-infinity"):
        return str(value)
    if not (parts := _MOMENT.fullmatch(str(value))):
        raise InexactError("dates in a form that is not ISO's")
    day, clock, fraction, sign, hours, minutes, era = parts.groups("")
    if sign and (offset := timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0")))):
        day, clock = (datetime.fromisoformat(f"{day} {clock}") - offset).isoformat().split("T")
    return f"{day}{' (BC)' if era else ''} {clock}{fraction.rstrip('0').rstrip('.')}".rstrip()


def time_text(value: Any) -> str:
    if not _CLOCK.fullmatch(text := str(value)):
        raise InexactError("times in a form that is not ISO's")
    return text.rstrip("0").rstrip(".") if "." in text else text


def uncut(value: Any) -> Any:
    """For a column that may be finer than Python's own times. Some subclasses, such as pandas', hold nanoseconds."""
    if isinstance(value, datetime | time) and not hasattr(value, "nanosecond"):
        raise InexactError("times finer than the microseconds that its driver gives")
    return value


def _told(description: Sequence[Any]) -> tuple[Any, str, Any, Any]:
    """A type's code, name, precision and scale. The code may be a name, a class or a number."""
    code, _, _, precision, scale = [*description, *[None] * 5][1:6]
    return code, str(getattr(code, "__name__", code)).upper(), precision, scale


def doubted_kinds(description: Sequence[Any]) -> list[Kind]:
    """Python values of these kinds may have been cut or rounded, for all that the driver tells of the column."""
    _, name, precision, scale = _told(description)
    times = [] if isinstance(scale, int) or _TOLD_DIGITS.search(name) else [Kind.TIMESTAMP, Kind.TIME]
    fits_a_float = _FLOAT.search(name) or (isinstance(precision, int) and 0 < precision <= _DIGITS_OF_A_DOUBLE)
    return times if fits_a_float else [*times, Kind.FLOAT]


def described_reading(description: Sequence[Any]) -> Reading:
    """What any driver's description of a column gives away."""
    code, name, precision, scale = _told(description)
    precision, scale = (digits if isinstance(digits, int) else 0 for digits in (precision, scale))
    if _NOT_IN_ARROW.search(name):
        reading = Reading(UNTYPED, in_arrow=False)
    elif _PADDED.fullmatch(name):
        reading = Reading(ColumnType(Kind.TEXT), parse=without_padding, in_arrow=False)
    elif code is float and precision in (7, 24):  # ODBC's REAL, in digits or in bits
        reading = Reading(ColumnType(Kind.FLOAT, bits=32))
    elif _DECIMAL.match(name) and precision > _DIGITS_OF_A_DOUBLE:
        reading = Reading(UNTYPED, parse=_no_float)
    elif _FINE_TIME.search(name) or scale > 6:
        reading = Reading(UNTYPED, parse=uncut)
    else:
        return Reading(UNTYPED)
    return reading.named(f"{name}({precision},{scale})" if precision or scale else name)


def _no_float(value: Any) -> Any:
    return exact_number(value) if isinstance(value, float) else value
