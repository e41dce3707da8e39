"""A member's versions on a line of nanoseconds, and how its table spells ends and flags."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import lru_cache
from operator import attrgetter

from ..probe.types import ColumnType, Kind
from ..probe.writers.edits import Texts

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_SECOND = 10**9
_DAY = 86_400 * _SECOND
FOREVER = 10**30
NO_WORDS = ("0", "F", "FALSE", "N", "NO")
YES_WORDS = ("1", "T", "TRUE", "Y", "YES")


@dataclass(slots=True)
class Version:
    """A row, or a set of identical rows. Its window is half-open, whatever the table's convention."""

    start: int | None
    end: int
    valid_from: str | None
    valid_to: str | None
    flag: str | None = None
    flagged: bool = False
    misspelled: bool = False
    deleted: bool = False
    surrogate: str | None = None
    copies: int = 1

    def clone(self) -> "Version":
        return Version(*_FIELDS(self))  # many times quicker than copy.copy

    @property
    def is_open(self) -> bool:
        return self.end == FOREVER

    @property
    def has_length(self) -> bool:
        return self.start is not None and self.start < self.end

    def covers(self, instant: int) -> bool:
        return self.start is not None and self.start <= instant < self.end


_FIELDS = attrgetter(*(field.name for field in fields(Version)))

Histories = dict[Texts, list[Version]]
"""By business key."""


@dataclass(frozen=True)
class Style:
    end_type: ColumnType
    step: int
    open_end: str | None
    flags: Mapping[bool, str | None]
    """How the flag spells current and not current, as far as that is known. Empty if there is no flag."""

    def says_not_current(self, flag: str | None) -> bool:
        """False for a third value, such as DELETED, which says more than that."""
        return flag is None or flag == self.flags.get(False) or flag.strip().upper() in NO_WORDS

    def window(self, valid_from: str | None, valid_to: str | None, is_open: bool) -> tuple[int | None, int]:
        """Raises ValueError for a date outside the calendar, such as MySQL's 0000-00-00."""
        start = None if valid_from is None else read_instant(valid_from)
        return start, FOREVER if is_open or valid_to is None else read_instant(valid_to) + self.step

    def can_end_at(self, end: int) -> bool:
        """Whether the column can hold that end without rounding it."""
        return end == FOREVER or (_EARLIEST <= end - self.step < _LATEST and fits(end - self.step, self.end_type))

    def spell_end(self, end: int) -> str | None:
        return self.open_end if end == FOREVER else spell_instant(end - self.step, self.end_type)


def fits(instant: int, of: ColumnType) -> bool:
    digits = min(9, 6 if of.precision is None else of.precision)
    return not instant % (_DAY if of.kind is Kind.DATE else 10 ** (9 - digits))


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


_EARLIEST = read_instant("0001-01-01")
_LATEST = read_instant("2999-01-01")  # from here on, an end would read as open
