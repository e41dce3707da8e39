"""What the steps would end in a member's history, with the rows that the evidence is read from."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ...probe.writing.edits import Texts
from ..rehearsal.local_copy import LocalCopy
from ..rules.history import Histories, HistoryVersion
from ..rules.loader_style import LoaderStyle
from ..rules.steps import SHORTEN, Step, mend
from ..rules.stored_times import now_of


class VersionRow(NamedTuple):
    version: HistoryVersion
    cells: Mapping[str, str | None]
    """Canonical texts, by column."""


class Closing(NamedTuple):
    """A version that would be ended where another starts."""

    old: VersionRow
    successor: VersionRow
    overruns: bool
    """The loader has closed it, and only a little late: inside the successor, where no other version starts."""
    is_last: bool
    """No version starts after the successor."""


@dataclass(frozen=True)
class Ending:
    closings: list[Closing]
    retired: list[VersionRow]
    """The live rows that would stop being current."""
    staying: list[VersionRow]
    """Those that would be current afterwards."""


Endings = Mapping[Texts, Ending]
"""By member."""


def find_endings(
    local: LocalCopy, histories: Histories, spelling: LoaderStyle, allowed: Mapping[Texts, Collection[Step]]
) -> Endings:
    target, now = local.tables.target, now_of(local.bound)
    endings = {}
    for key, steps in allowed.items():
        history = histories[key]
        mended = mend(history, spelling, steps, now).versions
        if all(
            new.end >= old.end and _is_current(new) >= _is_current(old)
            for old, new in zip(history, mended, strict=True)
        ):
            continue
        rows = [VersionRow(version, dict(zip(target.places, version.image, strict=False))) for version in history]
        live = [(row, new) for row, new in zip(rows, mended, strict=True) if not new.deleted]
        retired = [row for row, new in live if _is_current(row.version) and not _is_current(new)]
        endings[key] = Ending(list(_closings(rows, mended)), retired, [row for row, new in live if _is_current(new)])
    return endings


def _closings(rows: list[VersionRow], mended: list[HistoryVersion]) -> Iterator[Closing]:
    starting: dict[int, list[VersionRow]] = {}
    for row in rows:
        if row.version.start is not None and row.version.has_length:
            starting.setdefault(row.version.start, []).append(row)
    last = max(starting, default=None)
    for row, new in zip(rows, mended, strict=True):
        end = row.version.end
        for successor in starting.get(new.end, ()) if new.end < end else ():
            yield Closing(row, successor, end < successor.version.end and end not in starting, new.end == last)


def closings_of(rows: list[VersionRow], spelling: LoaderStyle, now: int) -> Iterator[Closing]:
    """Those of one history, were it shortened."""
    return _closings(rows, mend([row.version for row in rows], spelling, [SHORTEN], now).versions)


def _is_current(version: HistoryVersion) -> bool:
    # Where there is no flag, `flagged` only says that the version was open when it was read.
    return version.is_open or (version.flagged and version.flag is not None)
