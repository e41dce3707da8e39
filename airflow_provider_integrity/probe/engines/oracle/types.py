"""How each of Oracle's types is selected, so that python-oracledb cannot change a value."""

import re
from typing import Any

from ...types import ColumnType, Kind
from ..generic.readings import (
    InexactError,
    Reading,
    exact_number,
    instant_text,
    number_reading,
    refused,
    without_padding,
)

# The driver drops an offset, cuts nanoseconds and fails on a year before Christ. No session setting changes this form.
_ISO = "TO_CHAR({v}, 'SYYYY-MM-DD HH24:MI:SS.FF9', 'NLS_CALENDAR=GREGORIAN')"
_SPAN = re.compile(r"([+-])(\d+) (\d\d):(\d\d):(\d\d)(?:\.(\d*))?")


def _instant(text: str) -> str:
    return instant_text(f"{text[1:]} BC" if text.startswith("-") else text)


def _span(text: str) -> str:
    if not (parts := _SPAN.fullmatch(text)) or (parts[6] or "")[6:].strip("0"):
        raise InexactError("intervals finer than a microsecond")
    days, hours, minutes, seconds = map(int, parts.groups()[1:5])
    whole = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    microseconds = whole * 10**6 + int((parts[6] or "")[:6].ljust(6, "0"))
    return f"0 months {-microseconds if parts[1] == '-' else microseconds} microseconds"


_TEXT, _BINARY = Reading(ColumnType(Kind.TEXT)), Reading(ColumnType(Kind.BINARY))
_ZONED = Reading(ColumnType(Kind.TIMESTAMP, zoned=True), _ISO.replace("{v}", "SYS_EXTRACT_UTC({v})"), _instant)
_READINGS = {
    "BOOLEAN": Reading(ColumnType(Kind.BOOLEAN)),
    "BINARY_FLOAT": Reading(ColumnType(Kind.FLOAT, bits=32)),
    "BINARY_DOUBLE": Reading(ColumnType(Kind.FLOAT)),
    **dict.fromkeys(("VARCHAR", "NVARCHAR", "LONG", "CLOB", "NCLOB", "ROWID", "UROWID", "XMLTYPE"), _TEXT),
    **dict.fromkeys(("CHAR", "NCHAR"), Reading(ColumnType(Kind.TEXT, padded=True), parse=without_padding)),
    **dict.fromkeys(("RAW", "LONG_RAW", "BLOB"), _BINARY),
    "DATE": Reading(ColumnType(Kind.TIMESTAMP, precision=0), _ISO.replace(".FF9", ""), _instant),
    "TIMESTAMP": Reading(ColumnType(Kind.TIMESTAMP), _ISO, _instant),
    **dict.fromkeys(("TIMESTAMP_TZ", "TIMESTAMP_LTZ"), _ZONED),
    "INTERVAL_DS": Reading(ColumnType(Kind.INTERVAL), "TO_CHAR({v})", _span),
    "INTERVAL_YM": Reading(
        ColumnType(Kind.INTERVAL), parse=lambda span: f"{span.years * 12 + span.months} months 0 microseconds"
    ),
    # The driver gives JSON's null as None.
    "JSON": Reading(ColumnType(Kind.JSON), "JSON_SERIALIZE({v} RETURNING CLOB)"),
}


def reading_of(description: Any) -> Reading:
    name, precision, scale = description[1].name.removeprefix("DB_TYPE_"), description[4], description[5]
    if name == "NUMBER" and precision and scale == 0:
        return Reading(ColumnType(Kind.INTEGER, f"NUMBER({precision})", precision, 0), parse=exact_number)
    if name == "NUMBER":
        return number_reading(name, precision, scale)
    if (reading := _READINGS.get(name)) is None:
        return refused(name)
    return reading.named(name, precision=scale or 0) if name.startswith("TIMESTAMP") else reading.named(name)
