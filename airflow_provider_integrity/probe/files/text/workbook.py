"""One sheet of an xlsx workbook as delimited text."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from ....model.errors import InputError, IntegrityError, nearest
from ....model.reading import ReadOptions
from ...session import Session
from ..parts import Part, scratch_path
from .csv_rows import Dialect, Quoted, plain_line

_QUIETING = threading.RLock()  # warning filters are shared by all threads
_CONTROL_CHARACTER = re.compile("_x(00[01][0-9A-F])_")


def sheet_as_csv(session: Session, part: Part, read: ReadOptions) -> tuple[Part, str]:
    """A CSV copy with a line for each row of the sheet, and the sheet's name."""
    ragged, used = scratch_path(session), set[int]()
    with _workbook(part, formulas=False) as book, ragged.open("w", encoding="utf-8", newline="") as copy:
        sheet = _chosen_sheet(book, part, read.sheet)
        for cells in _rows(session, part, sheet):
            used.update(place for place, cell in enumerate(cells) if cell)
            copy.write(plain_line(cells))
    # Rows end at their last cell, and a margin of empty columns is no part of the table.
    places, path = sorted(used), scratch_path(session)
    with ragged.open(encoding="utf-8", newline="") as source, path.open("w", encoding="utf-8", newline="") as copy:
        blank, gap = plain_line([""] * len(places)) if read.keep_blank_rows else "\n", 0
        for _, cells in Dialect().rows(source, part.name):
            if any(cells):  # blank rows below the last of these are only formatting
                copy.write(blank * gap + plain_line([cells[place] if place < len(cells) else "" for place in places]))
            gap = 0 if any(cells) else gap + 1
    ragged.unlink()
    return replace(part, path=path), sheet.title


@contextmanager
def _workbook(part: Part, *, formulas: bool) -> Iterator[Any]:
    from openpyxl import load_workbook

    try:
        with part.path.open("rb") as file, _QUIETING, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and other parts that it skips
            with closing(load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)) as book:
                yield book
    except Exception as error:  # openpyxl lets the errors of zipfile, zlib and the XML parser through
        if isinstance(error, IntegrityError) or (isinstance(error, OSError) and error.errno not in (None, 22)):
            raise
        raise InputError(
            f"{part.name} is cut off, corrupt or no xlsx workbook. If it is a zip archive, unpack it.",
            detail=repr(error),
        ) from None


def _chosen_sheet(book: Any, part: Part, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some writers state too small a size, and the rows past it would be lost
    if wanted is not None:
        if named := [sheet for title, sheet in sheets.items() if title.casefold() == wanted.casefold()]:
            return named[0]
        raise InputError(f"{part.name} has no sheet {wanted!r}. {nearest(wanted, sheets)}")
    filled = [
        title
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible" and any(value is not None for row in sheet.values for value in row)
    ]
    if len(filled) > 1:
        raise InputError(f"{part.name} has data on several sheets. Set sheet to one of: {', '.join(filled)}.")
    return sheets[filled[0]] if filled else book.worksheets[0]


def _rows(session: Session, part: Part, sheet: Any) -> Iterator[list[str]]:
    """A formula's result is stored beside it only by a program that calculates, so an empty cell may hide one."""
    from openpyxl.cell.read_only import EMPTY_CELL

    with ExitStack() as stack:
        formula_rows: Iterator[tuple[int, Any]] | None = None
        for number, row in enumerate(sheet.iter_rows()):
            session.pause(0)
            empty = [cell for cell in row if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n"]
            if empty:
                if formula_rows is None:
                    twin = stack.enter_context(_workbook(part, formulas=True))[sheet.title]
                    twin.reset_dimensions()
                    formula_rows = enumerate(twin.iter_rows())
                written = next(cells for at, cells in formula_rows if at == number)
                if hidden := [cell.coordinate for cell in empty if written[cell.column - 1].data_type == "f"]:
                    raise InputError(
                        f"{part.name}, cell {hidden[0]}: a formula has no stored result."
                        " Open the workbook in a spreadsheet program and save it."
                    )
            yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return Quoted(_CONTROL_CHARACTER.sub(lambda code: chr(int(code[1], 16)), value)) if value else ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    if isinstance(value, timedelta):
        minutes, rest = divmod(abs(value), timedelta(minutes=1))
        return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{str(rest).removeprefix('0:00:')}"
    text = str(value).removesuffix(".0")
    # A format such as 00000 is how a spreadsheet keeps the zeros of a postcode.
    return text.zfill(len(cell.number_format)) if text.isdigit() and set(cell.number_format) == {"0"} else text
