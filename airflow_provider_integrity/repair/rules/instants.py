"""Times as nanoseconds since 1970, which a datetime cannot hold, to and from their canonical texts."""

from datetime import datetime, timedelta
from functools import lru_cache

from ...probe.types import ColumnType, Kind

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_SECOND = 10**9
DAY = 86_400 * _SECOND
FOREVER = 10**30


def resolution(of: ColumnType) -> int:
    """The distance from one value of a date or timestamp column to the next."""
    digits = min(9, 6 if of.precision is None else of.precision)
    return DAY if of.kind is Kind.DATE else int(10 ** (9 - digits))


def fits(instant: int, of: ColumnType) -> bool:
    return not instant % resolution(of)


def instant_of(utc: datetime) -> int:
    return nanoseconds(utc.replace(tzinfo=None) - _EPOCH)


def moment_of(instant: int) -> datetime:
    """To the microsecond."""
    return _EPOCH + instant // 1000 * _MICROSECOND


def nanoseconds(length: timedelta) -> int:
    return length // _MICROSECOND * 1000


@lru_cache(maxsize=4096)  # one load gives many rows the same times
def read_instant(text: str) -> int:
    if text.endswith("infinity"):
        return -FOREVER if text.startswith("-") else FOREVER
    seconds, _, fraction = text.partition(".")
    if fraction[9:]:
        raise ValueError("finer than a nanosecond")
    return nanoseconds(datetime.fromisoformat(seconds) - _EPOCH) + int(fraction.ljust(9, "0"))


def spell_instant(instant: int, of: ColumnType) -> str:
    """The canonical text."""
    seconds, fraction = divmod(instant, _SECOND)
    moment = _EPOCH + timedelta(0, seconds)
    if of.kind is Kind.DATE:
        return moment.date().isoformat()
    return moment.isoformat(sep=" ") + f".{fraction:09d}".rstrip("0").rstrip(".")


EARLIEST = read_instant("0001-01-01")
LATEST_END = read_instant("2999-01-01")  # from here on, an end would read as open
