"""Tell a header from the title above it and the rows below it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .csv_rows import is_empty, used_width

_MAX_TITLE_ROWS = 30
_MAX_LABEL_ROWS = 10
_TELLING_ROWS = 20
_VALUE = re.compile(r"\s*[-+(]?[0-9][-0-9.,:/ T+Z]*\)?\s*")
_PERIOD = re.compile(r"\s*(19|20)\d\d([-/]\d\d)?\s*")


class Row(NamedTuple):
    line: int
    cells: list[str]


def header_row(rows: Sequence[Row]) -> int:
    """The first row that is as wide as the data. Rows are passed over only for one that reads as names."""
    top = rows[:_MAX_TITLE_ROWS]
    if evident := next((at for at in range(1, len(top)) if _is_evident_header(rows, at)), None):
        return evident
    usual = max(Counter(len(row.cells) for row in rows).items(), key=lambda pair: pair[::-1])[0]
    width = max(used_width(row.cells) for row in rows if len(row.cells) == usual)
    for at, row in enumerate(top):
        if used_width(row.cells) >= width:
            if _reads_as_names(row.cells):
                return at - _is_short_header(rows, at)
            break
    for at, row in enumerate(top[: _MAX_LABEL_ROWS + 1]):  # below a block of `label,value` lines
        if _is_set_apart(rows, at) and used_width(row.cells) >= width and _reads_as_names(row.cells):
            return at
    return next((at for at, row in enumerate(top) if _filled(row.cells) > 1 and not _reads_as_values(row.cells)), 0)


def may_skip_data(rows: Sequence[Row], at: int) -> bool:
    """Whether what stands above the header could as well be rows of the table, which would then go uncompared."""
    header = rows[at].cells
    unmarked = [row.cells for row in rows[:at] if ":" not in row.cells[0] and not row.cells[0].startswith("#")]
    wide = [cells for cells in unmarked if len(cells) == len(header) and _filled(cells) > 1]
    places = _value_columns(rows[at:])
    if places and any(all(_VALUE.fullmatch(cells[place]) for place in places) for cells in wide):
        return True
    if len(header) > 1 and any(cells[:2] == header[:2] for cells in unmarked):  # two exports, one after the other
        return True
    return not _is_set_apart(rows, at) and not names_values(rows[at:]) and bool(wide or len(unmarked) > 1)


def names_values(table: Sequence[Row]) -> bool:
    """Whether the first row has a word above numbers or dates, which shows that it is a header."""
    return not _reads_as_values(_above_values(table))


def starts_with_data(table: Sequence[Row]) -> bool:
    """Whether the first row is like those below it. Years and months are usual names, though."""
    cells = _above_values(table)
    return _reads_as_values(table[0].cells) or (_reads_as_values(cells) and not all(map(_PERIOD.fullmatch, cells)))


def _is_evident_header(rows: Sequence[Row], at: int) -> bool:
    """Names above numbers or dates, after a blank line and a title that is one line, or narrower than they are."""
    cells = rows[at].cells
    title_width = max(used_width(row.cells) for row in rows[:at])
    if not _is_set_apart(rows, at) or _filled(cells) < 2 or title_width + (at > 1) > used_width(cells):
        return False
    if at + 1 < len(rows) and _is_set_apart(rows, at + 1):  # blank lines between all rows set nothing apart
        return False
    names = [cell for cell in cells if not _PERIOD.fullmatch(cell)]
    return names_values(rows[at:]) and _reads_as_names(names) and cells != rows[0].cells


def _is_short_header(rows: Sequence[Row], at: int) -> bool:
    """Whether the row before is a header that lacks a name, and no title. Among words alone, nothing shows a title."""
    above = rows[at - 1]
    adjacent = at > 0 and not _is_set_apart(rows, at) and len(above.cells) + 1 == len(rows[at].cells) > 2
    named = all(cell and cell == cell.strip() for cell in above.cells)
    return adjacent and named and all(_reads_as_names(row.cells) for row in rows[at - 1 :])


def _is_set_apart(rows: Sequence[Row], at: int) -> bool:
    """Whether a blank line stands between this row and the one before."""
    return at > 0 and rows[at].line > rows[at - 1].line + 1 + "".join(rows[at - 1].cells).count("\n")


def _value_columns(table: Sequence[Row]) -> list[int]:
    """The places where the cells below the first row are mostly numbers or dates."""
    votes = [0] * len(table[0].cells)
    for row in table[1 : _TELLING_ROWS + 1]:
        for place, cell in enumerate(row.cells[: len(votes)]):
            if not is_empty(cell):
                votes[place] += 1 if _VALUE.fullmatch(cell) else -1
    return [place for place, vote in enumerate(votes) if vote > 0]


def _above_values(table: Sequence[Row]) -> list[str]:
    return [cell for place in _value_columns(table) if not is_empty(cell := table[0].cells[place])]


def _filled(cells: Sequence[str]) -> int:
    return sum(not is_empty(cell) for cell in cells)


def _reads_as_names(cells: Sequence[str]) -> bool:
    return not any(map(_VALUE.fullmatch, cells)) and not cells[0].rstrip().endswith(":")


def _reads_as_values(cells: Sequence[str]) -> bool:
    return all(is_empty(cell) or _VALUE.fullmatch(cell) for cell in cells)
