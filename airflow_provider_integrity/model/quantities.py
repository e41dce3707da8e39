"""Amounts as people write them: `0.01`, `1 second`, `0.5%`, `10GB`, `2026-03-08`."""

import re
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from zoneinfo import available_timezones

from .errors import nearest

_SECONDS_PER_UNIT = {
    **dict.fromkeys(("nanosecond", "ns"), Decimal("1e-9")),
    **dict.fromkeys(("microsecond", "us"), Decimal("1e-6")),
    **dict.fromkeys(("millisecond", "ms"), Decimal("1e-3")),
    **dict.fromkeys(("second", "sec", "s"), Decimal(1)),
    **dict.fromkeys(("minute", "min"), Decimal(60)),
    **dict.fromkeys(("hour", "h"), Decimal(3600)),
    **dict.fromkeys(("day", "d"), Decimal(86400)),
}
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*", re.IGNORECASE)
_BYTES_PER_UNIT = {
    "": 1,
    **{f"{prefix}B".strip(): 1000**power for power, prefix in enumerate(" KMGTP")},
    **{f"{prefix}IB": 1024**power for power, prefix in enumerate("KMGTP", start=1)},
}
_SIZE = re.compile(r"\s*(\d{1,19}(?:\.\d{1,9})?)\s*([A-Z]*)\s*", re.ASCII)


def parse_amount(value: str) -> Decimal:
    """A finite number that is not negative."""
    try:
        amount = Decimal(value)
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number") from None
    if not amount.is_finite() or amount < 0 or abs(amount.adjusted()) > 400:
        raise ValueError(f"{value!r} must be a finite number, zero or more")
    return amount


def parse_share(value: str) -> Decimal:
    """`1%` or `0.01`, as a fraction."""
    text = value.strip()
    return parse_amount(text[:-1]) / 100 if text.endswith("%") else parse_amount(text)


def is_duration(value: object) -> bool:
    return _DURATION.fullmatch(str(value)) is not None


def parse_seconds(value: str) -> Decimal:
    """A duration such as `1 second` or `250 ms`, in seconds."""
    if match := _DURATION.fullmatch(value):
        unit = match[2].lower()
        if per_unit := _SECONDS_PER_UNIT.get(unit) or _SECONDS_PER_UNIT.get(unit.removesuffix("s")):
            return Decimal(match[1]) * per_unit
    raise ValueError(f"{value!r} is not a duration. Write one such as '1 second', '250 ms' or '1 day'")


def parse_bytes(value: object) -> int:
    """A number of bytes, or a size such as `10GB` or `1.5 TiB`."""
    match = _SIZE.fullmatch(str(value).upper())
    if not match or match[2] not in _BYTES_PER_UNIT:
        raise ValueError(f"{value!r} is not a size. Write one such as 500MB, 10GB or 1TiB")
    return min(int(Decimal(match[1]) * _BYTES_PER_UNIT[match[2]]), 2**63 - 1)


def size(amount: int) -> str:
    """Bytes as people read them, in powers of 1,000."""
    power = min((len(str(amount)) - 1) // 3, 5)
    return f"{amount / 1000**power:.4g} {('bytes', 'kB', 'MB', 'GB', 'TB', 'PB')[power]}"


def known_zone(name: str) -> str:
    zones = {zone.casefold(): zone for zone in available_timezones()}
    if name.casefold() not in zones:
        raise ValueError(f"unknown time zone {name!r}. {nearest(name, sorted(zones.values()))}")
    return zones[name.casefold()]


def _as_iso(text: str) -> str:
    """Rewrite 2026/03/08 and 31.12.9999. Where day and month could be either way round, leave it to be refused."""
    if year_first := re.fullmatch(r"(\d{4})[/.](\d\d?)[/.](\d\d?)(\D.*)?", text):
        year, month, day, rest = year_first.groups("")
    elif year_last := re.fullmatch(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})(\D.*)?", text):
        *parts, year, rest = year_last.groups("")
        month, day = sorted(parts, key=int)
        if int(month) < int(day) <= 12:
            return text
    else:
        return text
    return f"{year}-{month:0>2}-{day:0>2}{rest}"


def parse_instant(value: object) -> datetime:
    """A date or time as a UTC datetime with no zone. One given without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(_as_iso(str(value).strip()))
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise ValueError(f"{value!r} is not a date or time. Write one such as 2026-03-08T00:00:00Z") from None
