"""How a column stores the points of its dimension's axis: nanoseconds since 1970, or a sequence's own numbers."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

from ...model.conventions import TimeFormat
from ...probe.types import ColumnType, Kind
from ...scd2.binding.dimension import BoundDimension
from ...scd2.binding.time_columns import TimeColumn
from ...scd2.sql.time_formats import EPOCH_UNITS, number_for
from ...scd2.sql.time_zones import Conversion

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_SECOND = 10**9
DAY = 86_400 * _SECOND
FOREVER = 10**30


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


def write_instant(instant: int, of: ColumnType) -> str:
    """The canonical text."""
    seconds, fraction = divmod(instant, _SECOND)
    moment = _EPOCH + timedelta(0, seconds)
    if of.kind is Kind.DATE:
        return moment.date().isoformat()
    return moment.isoformat(sep=" ") + f".{fraction:09d}".rstrip("0").rstrip(".")


EARLIEST = read_instant("0001-01-01")
FLOORS_BEFORE = read_instant("1902-01-01")  # an earlier time only says `since ever`
LATEST_END = read_instant("2999-01-01")  # from here on, an end would read as open


@dataclass(frozen=True)
class TimeCodec:
    """Reads a time column's cells as points, and writes points as its cells."""

    type: ColumnType
    format: TimeFormat | None = None
    zone: str | None = None
    axis_zone: str | None = None

    @classmethod
    def of(cls, held: TimeColumn, bound: BoundDimension) -> "TimeCodec":
        return cls(held.column.type, held.format, held.zone, bound.axis.zone)

    @property
    def resolution(self) -> int:
        """The distance from one value of the column to the next."""
        if self.format in EPOCH_UNITS:
            places = 9 if self.type.kind is Kind.FLOAT else self.type.scale or 0
            return max(1000, nanoseconds(EPOCH_UNITS[self.format]) // int(10 ** max(places, 0)))
        if self.format is not None:
            return DAY if self.format == "yyyymmdd" else 1
        digits = min(9, 6 if self.type.precision is None else self.type.precision)
        return DAY if self.type.kind is Kind.DATE else int(10 ** (9 - digits))

    def read(self, text: str) -> int:
        """A cell's canonical text as a point. Raises ValueError if it stands for none."""
        if self.format is None:
            point = read_instant(text)
        elif self.format == "yyyymmdd":
            digits = f"{int(text):08d}"
            point = read_instant(f"{digits[:-4]}-{digits[-4:-2]}-{digits[-2:]}")
        elif self.format == "sequence":
            point = int(text)
        else:
            point = round(Fraction(text) * (EPOCH_UNITS[self.format] // _MICROSECOND)) * 1000
        return _converted(point, self.zone, self.axis_zone)

    def write(self, point: int) -> str:
        """The canonical text of the cell that holds a point."""
        point = self.on_own_clock(point)
        if self.format is None:
            return write_instant(point, self.type)
        if self.format == "yyyymmdd":
            return self.write_number(number_for(moment_of(point), self.format))
        if self.format == "sequence":
            return str(point)
        with localcontext(prec=40):
            return f"{Decimal(point) / nanoseconds(EPOCH_UNITS[self.format]):f}"

    def write_number(self, number: int) -> str:
        return f"{number:08d}" if self.format == "yyyymmdd" and self.type.kind is Kind.TEXT else str(number)

    def on_own_clock(self, point: int) -> int:
        return _converted(point, self.axis_zone, self.zone)

    def can_hold(self, point: int) -> bool:
        """Whether it can be written without rounding, and would not then be read as an open end."""
        if self.format != "sequence" and not EARLIEST <= point < LATEST_END:
            return False
        if self.on_own_clock(point) % self.resolution:
            return False
        return (self.format is None or self.has_room_for(self.write(point))) and self.read(self.write(point)) == point

    def has_room_for(self, number: str) -> bool:
        of, size = self.type, abs(Fraction(number))
        if of.kind is Kind.FLOAT:
            return size < 2**24 if of.bits == 32 else Fraction(repr(float(number))) == Fraction(number)
        if of.kind is Kind.TEXT or of.precision is None:
            return True
        unsigned = of.native.startswith("U") or "UNSIGNED" in of.native
        if of.kind is Kind.INTEGER and of.precision in _BITS and not unsigned:
            return bool(size < 2 ** _BITS[of.precision])
        return bool(size < 10 ** (of.precision - (of.scale or 0)))


_BITS = {3: 7, 5: 15, 10: 31, 19: 63}
"""Of a signed integer type, by its digits."""


def step_of(bound: BoundDimension) -> int:
    return nanoseconds(bound.step) if bound.axis.has_clock else bound.step // _MICROSECOND


def now_of(bound: BoundDimension) -> int:
    """A sequence has no clock, so its present lies after all of its numbers."""
    return instant_of(bound.axis.local(bound.engine.session.started_at)) if bound.axis.has_clock else FOREVER - 1


def point_of(bound: BoundDimension, text: str) -> int | None:
    """What the axis' `text` stands for. None for a date outside the calendar."""
    try:
        return read_instant(text) if bound.axis.has_clock else int(text)
    except ValueError:
        return None


def load_time(bound: BoundDimension, cell: str | None) -> int | None:
    """What a cell of loaded_at stands for, if anything."""
    try:
        return TimeCodec.of(bound.loads, bound).read(cell) if bound.loads and cell else None
    except ValueError:
        return None


def _converted(point: int, source: str | None, target: str | None) -> int:
    if source == target or not EARLIEST <= point < LATEST_END:
        return point
    return instant_of(Conversion(source, target).plain(moment_of(point))) + point % 1000
