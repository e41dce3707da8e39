"""Canonical texts for the Python values that a driver gives, and the type that a column of them has."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any
from uuid import UUID

from ....model.errors import RefusedError
from ...types import INSTANTS, NUMBERS, TEXT, Column, ColumnType, Kind
from .readings import InexactError, Reading

Cell = str | bytes | None
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")


def _decimal(value: Decimal) -> str:
    text = f"{value:f}" if value else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _float(value: float) -> str:
    return "NaN" if math.isnan(value) else _decimal(Decimal(float.__repr__(value)))


def _text(value: str) -> str:
    if not value.isascii() and _SURROGATE.search(value):
        raise InexactError("text that is not valid Unicode")
    return str(value)


def _clock(text: str) -> str:
    return text.rstrip("0") if "." in text else text


def _timestamp(value: datetime) -> str:
    try:
        utc = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    except OverflowError:
        raise InexactError("times that in UTC are outside the years 1 to 9999") from None
    # pandas counts them from the microsecond, and Google's drivers from the second.
    if (finer := getattr(value, "nanosecond", 0) % 1000) > 0:
        return _clock(f"{utc.isoformat(sep=' ', timespec='microseconds')}{finer:03d}")
    return _clock(utc.isoformat(sep=" "))


def _interval(value: timedelta) -> str:
    if getattr(value, "nanoseconds", 0):
        raise InexactError("intervals finer than a microsecond")
    return f"0 months {value // timedelta(microseconds=1):d} microseconds"


def _json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(str(key))}:{_json(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_json, value)) + "]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    kind, convert = _converter(type(value))
    text = convert(value)
    return text if kind in NUMBERS else json.dumps(text.hex() if isinstance(text, bytes) else text)


# A subclass comes before its base.
_CONVERTERS: list[tuple[Any, Kind, Callable[[Any], Any]]] = [
    (bool, Kind.BOOLEAN, lambda value: "01"[value]),
    (int, Kind.INTEGER, int.__repr__),
    (float, Kind.FLOAT, _float),
    (Decimal, Kind.DECIMAL, _decimal),
    (str, Kind.TEXT, _text),
    (bytes | bytearray | memoryview, Kind.BINARY, bytes),
    (datetime, Kind.TIMESTAMP, _timestamp),
    (date, Kind.DATE, date.isoformat),
    (time, Kind.TIME, lambda value: value.isoformat() if value.tzinfo else _clock(value.isoformat())),
    (timedelta, Kind.INTERVAL, _interval),
    (UUID, Kind.UUID, str),
    (dict | list | tuple, Kind.JSON, _json),
]


def _converter(python_type: type) -> tuple[Kind, Callable[[Any], Any]]:
    for known, kind, convert in _CONVERTERS:
        if issubclass(python_type, known):
            return kind, convert
    raise InexactError(f"values of the type {python_type.__name__}")


def refusal(column: str, label: str, holds: object) -> RefusedError:
    return RefusedError(
        f"The column {column!r} of {label} holds {holds}, which cannot be compared exactly."
        " Cast it in a query, or exclude it."
    )


class ColumnReader:
    """Sees all of a column's values, of whatever types, and then gives them the one type that loses none.

    A type that the `reading` knows stands. One that is only declared, as in SQLite, is a hint.
    """

    def __init__(self, declared: Column, label: str, reading: Reading) -> None:
        self._declared, self._label, self._parse = declared, label, reading.parse
        self._is_known = reading.type.kind is not Kind.NULL
        self._kinds: set[Kind] = set()
        self._whole_digits = self._scale = 0
        self._zoned = self._has_clock = self._is_fine = False
        self._fits_declared = True

    def read(self, values: Sequence[Any]) -> list[Cell]:
        try:
            if parse := self._parse:
                values = [None if value is None else parse(value) for value in values]
            converters = {held: _converter(held) for held in set(map(type, values)) - {type(None)}}
            cells = [None if value is None else converters[type(value)][1](value) for value in values]
        except InexactError as holds:
            raise refusal(self._declared.name, self._label, holds) from None
        if self._is_known:
            if self._declared.type.kind is Kind.TIMESTAMP and not self._is_fine:
                self._is_fine = any(len(cell.partition(".")[2]) > 6 for cell in cells if cell)
            return cells
        kinds = {kind for kind, _ in converters.values()}
        self._kinds |= kinds
        self._zoned |= Kind.TIMESTAMP in kinds and any(getattr(value, "tzinfo", None) for value in values)
        if kinds and kinds <= NUMBERS:
            self._measure({cell for cell in cells if cell})
        elif kinds == {Kind.TEXT} and self._declared.type.kind in INSTANTS and self._fits_declared:
            self._try_instants({cell for cell in cells if cell is not None})
        return cells

    def _measure(self, numbers: set[str]) -> None:
        parts = [number.lstrip("-").partition(".") for number in numbers]
        self._whole_digits = max(self._whole_digits, *(len(whole) for whole, _, _ in parts))
        self._scale = max(self._scale, *(len(fraction) for _, _, fraction in parts))
        if self._declared.type.kind is Kind.BOOLEAN:
            self._fits_declared &= numbers <= {"0", "1"}

    def _try_instants(self, texts: set[str]) -> None:
        try:
            for text in texts:
                moment = datetime.fromisoformat(text if _ISO.fullmatch(text) else "")
                _timestamp(moment)
                self._zoned |= moment.tzinfo is not None
                self._has_clock |= ":" in text
        except (ValueError, InexactError):
            self._fits_declared = False

    @cached_property
    def column(self) -> Column:
        """Ask only once every value has been read."""
        return Column(self._declared.name, self._type())

    def _type(self) -> ColumnType:
        kinds, declared = self._kinds, self._declared.type
        if self._is_known and declared.kind is Kind.TIMESTAMP and not self._is_fine:
            return replace(declared, precision=6)  # a type that holds nanoseconds does not reach the year 9999
        if not kinds:
            return declared
        if kinds <= NUMBERS:
            return self._number_type()
        if kinds == {Kind.TEXT} and declared.kind in INSTANTS and self._fits_declared:
            kinds = {Kind.TIMESTAMP if self._has_clock else declared.kind}
        if kinds <= INSTANTS and Kind.TIMESTAMP in kinds:
            return ColumnType(Kind.TIMESTAMP, precision=6, zoned=self._zoned)
        if len(kinds) == 1:
            return ColumnType(next(iter(kinds)))
        # Text is read as whatever it is compared with, and binary holds any text.
        return ColumnType(Kind.BINARY) if Kind.BINARY in kinds else TEXT

    def _number_type(self) -> ColumnType:
        kinds, declared = self._kinds, self._declared.type
        if kinds == {Kind.BOOLEAN} or (declared.kind is Kind.BOOLEAN and self._fits_declared):
            return ColumnType(Kind.BOOLEAN)
        if kinds == {Kind.FLOAT} and declared.kind is not Kind.DECIMAL:
            return ColumnType(Kind.FLOAT)
        if kinds <= {Kind.BOOLEAN, Kind.INTEGER}:
            return ColumnType(Kind.INTEGER, precision=self._whole_digits + 1, scale=0)
        scale = max(self._scale, declared.scale or 0)
        return ColumnType(Kind.DECIMAL, precision=max(18, self._whole_digits + scale), scale=scale)

    def texts(self, cells: list[Any]) -> list[str | None]:
        """What `read` gave, as canonical texts of the column's type."""
        kind = self.column.type.kind
        if kind is Kind.BINARY:
            return [
                cell if cell is None else (cell.encode() if isinstance(cell, str) else cell).hex() for cell in cells
            ]
        if kind is Kind.TIMESTAMP and self._kinds - {Kind.TIMESTAMP}:
            return [cell and _timestamp(datetime.fromisoformat(cell)) for cell in cells]
        return cells
