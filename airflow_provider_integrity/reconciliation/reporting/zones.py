"""Which time zones had given offsets from UTC."""

from collections.abc import Iterator, Sequence, Set
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Dozens of zones share each offset. These are the names that people know them by.
_WELL_KNOWN = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Sao_Paulo"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow", "Africa/Lagos", "Africa/Johannesburg"),
    *("Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Bangkok", "Asia/Shanghai", "Asia/Tokyo"),
    *("Australia/Sydney", "Pacific/Auckland", "America/Phoenix", "America/Bogota", "America/Mexico_City"),
)


def zones_with_offsets(offsets: Sequence[tuple[timedelta, timedelta]], among: Set[str]) -> Iterator[str]:
    """Each pair is a time since the epoch and the offset then. The best known zones come first."""
    names = {name for name in among & available_timezones() if "/" in name}
    for name in dict.fromkeys([*filter(names.__contains__, _WELL_KNOWN), *sorted(names)]):
        zone = ZoneInfo(name)
        try:
            if all((_EPOCH + since).astimezone(zone).utcoffset() == offset for since, offset in offsets):
                yield name
        except OverflowError:  # the first or the last day of the calendar
            continue


def changes_clock(zone: str, local: datetime) -> bool:
    """Whether a time in the zone is another in UTC, whichever instant it means."""
    return all(local.replace(tzinfo=ZoneInfo(zone), fold=fold).utcoffset() for fold in (0, 1))
