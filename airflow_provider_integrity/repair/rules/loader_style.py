"""How a table writes its flags and open ends, so that a repair writes what its loader would."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from ...probe.sql import sql
from ...probe.types import Kind
from ...scd2.binding.dimension import BoundDimension
from ...scd2.sql.nodes import at, named
from ...scd2.sql.values import cell_text
from .stored_times import FOREVER, TimeCodec, instant_of, step_of, write_instant

NO_WORDS = ("0", "F", "FALSE", "N", "NO")
YES_WORDS = ("1", "T", "TRUE", "Y", "YES")
_OPPOSITES = dict(zip(YES_WORDS + NO_WORDS, NO_WORDS + YES_WORDS, strict=True))
_STYLES = """
SELECT flagged, is_open, flag_text, open_text, COUNT(*) FROM (
  SELECT flagged, is_open, flag_text, CASE WHEN is_open = 1 AND misspelled = 0 THEN end_text END AS open_text
  FROM $versions
) AS texts GROUP BY flagged, is_open, flag_text, open_text"""


@dataclass(frozen=True)
class LoaderStyle:
    starts: TimeCodec
    ends: TimeCodec
    step: int
    open_end: str | None
    flags: Mapping[bool, str | None]
    """How the flag says current and not current, as far as that is known. Empty if there is no flag."""
    skips: Mapping[int, int]
    """See `BoundDimension.skips`."""

    def says_not_current(self, flag: str | None) -> bool:
        """False for a third value, such as DELETED, which says more than that."""
        return flag is None or flag == self.flags.get(False) or flag.strip().upper() in NO_WORDS

    def window(self, valid_from: str | None, valid_to: str | None, is_open: bool) -> tuple[int | None, int]:
        """Raises ValueError for a date outside the calendar, such as MySQL's 0000-00-00."""
        start = None if valid_from is None else self.starts.read(valid_from)
        end = FOREVER if is_open or valid_to is None else self.ends.read(valid_to) + self.step
        return start and self.skips.get(start, start), self.skips.get(end, end)

    def can_end_at(self, end: int) -> bool:
        """Whether the column can hold that end without rounding it."""
        return end == FOREVER or self.ends.can_hold(end - self.step)

    def write_end(self, end: int) -> str | None:
        end = next((start for start, after in self.skips.items() if after == end), end)
        return self.open_end if end == FOREVER else self.ends.write(end - self.step)


def declared_style(bound: BoundDimension, seen: Mapping[bool, str | None], open_end: str | None = None) -> LoaderStyle:
    """From the conventions, and whatever flags and open end have been seen in the table."""
    declared, ends = bound.conventions.open_end, TimeCodec.of(bound.ends, bound)
    if open_end is None and bound.open_number is not None:
        open_end = ends.write_number(bound.open_number)
    elif open_end is None and isinstance(declared, datetime):
        open_end = write_instant(instant_of(declared), ends.type)
    skips = {instant_of(start): instant_of(end) for start, end in bound.skips.items()}
    return LoaderStyle(TimeCodec.of(bound.starts, bound), ends, step_of(bound), open_end, _flags(bound, seen), skips)


def observed_style(bound: BoundDimension) -> LoaderStyle:
    """With the commonest flags and open end in the whole table."""
    engine, flag, declared = bound.engine, bound.current_flag, bound.conventions.open_end
    if flag is None and declared != datetime.max:  # which stands for `infinity` too
        return declared_style(bound, {})
    versions = bound.versions(
        named(cell_text(engine, flag) if flag else sql("'-'"), "flag_text"),
        named(cell_text(engine, bound.valid_to), "end_text"),
    )
    rows = engine.rows(sql(_STYLES, versions=at(versions, "v")))
    flags, open_end = {}, None
    # The last one wins: the commonest among the rows whose flag agrees with their end.
    for flagged, is_open, text, end, _ in sorted(rows, key=lambda row: (row[0] == row[1], int(row[4]), repr(row))):
        if int(flagged) or not int(is_open) or (text or "").upper() in NO_WORDS:
            flags[bool(int(flagged))] = text
        open_end = end or open_end
    return declared_style(bound, flags, open_end)


def open_end_fits(style: LoaderStyle, declared: datetime | int | None) -> bool:
    if style.ends.format and style.open_end:
        return style.ends.has_room_for(style.open_end)
    if not isinstance(declared, datetime) or style.open_end == "infinity":
        return True
    return not instant_of(declared) % TimeCodec(style.ends.type).resolution


def _flags(bound: BoundDimension, seen: Mapping[bool, str | None]) -> dict[bool, str | None]:
    flag, value = bound.current_flag, bound.conventions.current_value
    if flag is None or flag.type.kind is Kind.NULL:
        return {}
    flags = dict(seen)
    word = str(True if value is None else value).strip()
    if flag.type.kind is not Kind.TEXT:
        flags.setdefault(True, "1" if word.upper() in YES_WORDS else "0" if word.upper() in NO_WORDS else word)
    elif isinstance(value, str) or type(value) is int:
        flags.setdefault(True, str(value))
    for current, text in list(flags.items()):
        if text and (opposite := _OPPOSITES.get(text.upper())):
            in_like_case = opposite if text.isupper() else opposite.lower() if text.islower() else opposite.title()
            flags.setdefault(not current, in_like_case)
    return flags
