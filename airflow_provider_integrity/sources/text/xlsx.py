"""One sheet of an xlsx workbook as delimited text, within limits: a small archive can unpack to any size."""

import re
import threading
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime, timedelta
from string import ascii_letters
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse
from xml.parsers import expat

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.xml.constants import SHARED_STRINGS

from ...model.errors import InputError, IntegrityError, RefusedError, nearest
from ...model.read_options import ReadOptions
from ...probe.session import Session
from ...probe.workspace.column_names import MAX_COLUMNS
from ..source_file import MAX_ROW_BYTES, SourceFile, scratch_path
from .csv_rows import Dialect, Quoted, plain_line

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# For what is in memory at once: a row, a shared string, or a member that is parsed whole, such as the styles.
_MAX_BYTES = 2 * MAX_ROW_BYTES
_MAX_TAGS = 1_000_000
# All shared strings stay in memory. Those of real workbooks pack to a fifth or a tenth.
_MANY_STRING_BYTES = 64 * 2**20
_MAX_STRING_RATIO = 100
_CHUNK_BYTES = 2**14
_END_OF_ROWS = re.compile(rb"</(\w+:)?sheetData>")
_QUIETING = threading.RLock()  # warning filters are shared by all threads
_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F)_")  # a control character, or the underscore of text that looks like one
_LAST_ROW, _LAST_COLUMN = 1_048_576, 16_384  # Excel's
# Excel counts a 29 February 1900, which never was. openpyxl reads it as the day before.
_LEAP_DAY, _BEFORE_LEAP_DAY = 60, date(1900, 2, 28)
_CELL, _VALUE, _FORMULA, _TEXT, _RUN = (MAIN + tag for tag in ("c", "v", "f", "t", "r"))
_REMEDY = "Open the workbook in a spreadsheet program and save it."


class Archive(zipfile.ZipFile):
    def __init__(self, session: Session, stream: IO[bytes], label: str) -> None:
        super().__init__(stream)
        self._session, self._label = session, label
        if len(set(self.namelist())) < len(self.namelist()):
            raise zipfile.BadZipFile("two members have one name")

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """How openpyxl gets the members that it parses whole."""
        with self._member(name) as member:
            return b"".join(iter(_Metered(self._session, member, f"{self._label}: its part {name}").read, b""))

    def strings(self, name: str) -> Iterator[Element]:
        size = self.getinfo(name)
        if size.file_size > max(_MANY_STRING_BYTES, _MAX_STRING_RATIO * size.compress_size):
            raise RefusedError(
                f"The text in the cells of {self._label} unpacks to {size.file_size // 2**20:,} MiB, past the limit of"
                f" {_MANY_STRING_BYTES // 2**20} MiB and {_MAX_STRING_RATIO} times its packed size. Export it as CSV."
            )
        return self._elements(name, "si", "sst", "a cell")

    def rows(self, name: str) -> Iterator[Element]:
        return self._elements(name, "row", "sheetData", "a row")

    def _elements(self, name: str, item: str, parent: str, what: str) -> Iterator[Element]:
        item, parent = MAIN + item, MAIN + parent
        with self._member(name) as member:
            source = _Metered(self._session, member, f"{self._label}: {what}")
            for _, element in iterparse(source):
                if element.tag == item:
                    yield element
                    element.clear()
                    source.reset()
                elif element.tag == parent:
                    break
            # The rest is formatting, but the checksum is tested only at its end.
            ends, rest = 0, source.last_chunk
            while rest:
                self._session.pause(0)
                ends, rest = ends + len(_END_OF_ROWS.findall(rest)), member.read(MAX_ROW_BYTES)
            if ends > 1:
                raise zipfile.BadZipFile("a sheet has two sets of rows")

    def _member(self, name: str) -> IO[bytes]:
        if self.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("xlsx allows no compression but deflate")  # zipfile unpacks the others unbounded
        return self.open(name)


class _Metered:
    """A stream that refuses to give more than the limits between two resets."""

    def __init__(self, session: Session, member: IO[bytes], what: str) -> None:
        self._session, self._member, self._what = session, member, what
        self.last_chunk = b""
        self._prolog = expat.ParserCreate()  # it watches until the first tag
        self._prolog.StartDoctypeDeclHandler = _refuse_entities
        self._prolog.StartElementHandler = lambda *_: setattr(self._prolog, "StartElementHandler", None)
        self.reset()

    def reset(self) -> None:
        self._bytes = self._tags = 0

    def read(self, _size: int = 0) -> bytes:
        self._session.pause(0)
        # Growing chunks, since the parser starts a long tag or comment anew with each.
        self.last_chunk = chunk = self._member.read(max(_CHUNK_BYTES, self._bytes // 16))
        self._bytes += len(chunk)
        self._tags += chunk.count(b"<")
        if self._bytes > _MAX_BYTES or self._tags > _MAX_TAGS:
            raise RefusedError(
                f"{self._what} is larger than the limit of {_MAX_BYTES // 2**20} MiB or {_MAX_TAGS:,} tags of XML."
                " Make it smaller, or export the sheet as CSV."
            )
        if self._prolog.StartElementHandler:
            self._prolog.Parse(chunk)
        return chunk


def _refuse_entities(*_: object) -> None:
    raise zipfile.BadZipFile("a document type can define entities of any size")


class _Sheet(NamedTuple):
    title: str
    is_visible: bool
    member: str


def sheet_as_csv(session: Session, file: SourceFile, read: ReadOptions) -> tuple[SourceFile, str]:
    """A CSV copy with a line for each row of the sheet, and the sheet's name."""
    sparse, places = scratch_path(session), dict[int, int]()
    with _workbook(session, file) as book, sparse.open("w", encoding="utf-8", newline="") as copy:
        sheet = _chosen_sheet(book, read.sheet)
        for number, cells in book.rows(sheet):
            for column in cells:
                places.setdefault(column, len(places) + 1)
            if len(places) > MAX_COLUMNS:
                raise RefusedError(f"{file.name} has more than the limit of {MAX_COLUMNS:,} columns, by row {number}.")
            copy.write(plain_line([str(number), *(cells.get(column, "") for column in places)]))
    # Only now is it known which columns are used. A margin of empty ones is no part of the table.
    order, path = [places[column] for column in sorted(places)], scratch_path(session)
    with sparse.open(encoding="utf-8", newline="") as source, path.open("w", encoding="utf-8", newline="") as copy:
        blank, written = plain_line([""] * len(order)) if read.keep_blank_rows else "\n", 0
        for _, row in Dialect().rows(source, file.name):
            line = plain_line([row[place] if place < len(row) else "" for place in order])
            while written < int(row[0]):
                if not written % 100:
                    session.pause(0)
                written += 1
                copy.write(line if written == int(row[0]) else blank)
    sparse.unlink()
    return replace(file, path=path), sheet.title


class _Workbook:
    """openpyxl reads the list of sheets, the styles and each cell. Its own loop would drop what is out of order."""

    def __init__(self, reader: Any, label: str) -> None:
        self.label = label
        self._archive: Archive = reader.archive
        reader.read_manifest()
        reader.read_workbook()
        self._book = reader.wb
        apply_stylesheet(self._archive, self._book)
        table = reader.package.find(SHARED_STRINGS)
        self._strings = [] if table is None else list(map(_string, self._archive.strings(table.PartName[1:])))
        self.sheets = [
            _Sheet(sheet.name, sheet.state == "visible", link.target)
            for sheet, link in reader.parser.find_sheets()
            if "chartsheet" not in link.Type
        ]

    def rows(self, sheet: _Sheet, *, strict: bool = True) -> Iterator[tuple[int, dict[int, str]]]:
        """The number of each row that has values, and their texts by column."""
        book, styles = self._book, Worksheet(self._book)
        parser = WorkSheetParser(None, self._strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for row in self._archive.rows(sheet.member):
            parser.row_counter, parser.col_counter = self._number(row, parser.row_counter), 0
            cells: dict[int, str] = {}
            for element in row.iter(_CELL):
                cell = ReadOnlyCell(styles, **self._parsed(parser, element))
                if cell.value is None and strict:
                    self._check_empty(cell, element)
                if text := _text(cell):
                    self._check_place(cell, parser.row_counter, cells)
                    cells[cell.column] = text
                    if len(text) > MAX_ROW_BYTES // MAX_COLUMNS and sum(map(len, cells.values())) > MAX_ROW_BYTES:
                        raise RefusedError(
                            f"{self.label}, row {cell.row} is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB."
                        )
            if cells:
                yield parser.row_counter, cells

    def _number(self, row: Element, previous: int) -> int:
        stated = row.get("r") or next((cell.get("r", "") for cell in row), "").lstrip(ascii_letters)
        number = int(float(stated)) if stated else previous + 1
        if number <= previous:
            raise InputError(f"{self.label} is corrupt: row {number:,} is repeated or out of order. Export it again.")
        if number > max(_LAST_ROW, previous + 1):  # some writers run on past Excel's last row
            raise RefusedError(
                f"{self.label} skips to row {number:,}, past a sheet's limit of {_LAST_ROW:,}. Export it again."
            )
        return number

    def _parsed(self, parser: Any, element: Element) -> dict[str, Any]:
        if len(name := element.get("r", "")) > 4 and name[3].isalpha():
            raise self._too_wide()
        cell: dict[str, Any] = parser.parse_cell(element)
        if cell["data_type"] == "e" and element.get("t") != "e":  # a number too large for its date format
            cell["value"] = float(element.findtext(_VALUE, ""))
        elif element.get("t") == "s" and "-" in element.findtext(_VALUE, ""):
            raise IndexError("a shared string's number is negative")
        elif isinstance(at := cell["value"], datetime) and at.date() == _BEFORE_LEAP_DAY:
            is_serial = element.get("t") != "d"
            if is_serial and float(element.findtext(_VALUE, "")) >= _LEAP_DAY:
                cell["value"] = f"1900-02-29 {at.time()}".removesuffix(" 00:00:00")
        return cell

    def _check_empty(self, cell: Any, element: Element) -> None:
        """A formula's result is stored beside it only by a program that calculates."""
        if cell.data_type == "n" and element.find(_FORMULA) is not None:
            raise InputError(f"{self.label}, cell {cell.coordinate}: a formula has no stored result. {_REMEDY}")
        if any(inner.text for inner in element.iter() if inner.tag in (_VALUE, _TEXT)):
            raise InputError(f"{self.label}, cell {cell.coordinate}: the value is not of the stated type. {_REMEDY}")

    def _check_place(self, cell: Any, row: int, taken: dict[int, str]) -> None:
        if cell.column > _LAST_COLUMN:
            raise self._too_wide()
        if cell.row != row or cell.column in taken:
            problem = "is repeated" if cell.row == row else f"stands in row {row:,}"
            raise InputError(f"{self.label} is corrupt: cell {cell.coordinate} {problem}. Export it again.")

    def _too_wide(self) -> RefusedError:
        return RefusedError(
            f"{self.label} has a cell past a sheet's limit of {_LAST_COLUMN:,} columns. Export it again."
        )


@contextmanager
def _workbook(session: Session, file: SourceFile) -> Iterator[_Workbook]:
    try:
        with file.path.open("rb") as stream, _QUIETING, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and other parts that it skips
            reader = ExcelReader(stream, read_only=True, data_only=True, keep_links=False)
            with reader.archive, Archive(session, stream, file.name) as reader.archive:
                yield _Workbook(reader, file.name)
    except Exception as error:  # openpyxl lets the errors of zipfile, zlib and the XML parser through
        if isinstance(error, IntegrityError) or (isinstance(error, OSError) and error.errno not in (None, 22)):
            raise
        raise InputError(
            f"{file.name} is cut off, corrupt or no xlsx workbook. If it is a zip archive, unpack it.",
            detail=repr(error),
        ) from None


def _chosen_sheet(book: _Workbook, wanted: str | None) -> _Sheet:
    if wanted is not None:
        named = [sheet for sheet in book.sheets if sheet.title.casefold() == wanted.casefold()]
        if len(named) > 1:
            raise InputError(f"{book.label} has several sheets named {wanted!r}. Rename one of them.")
        if named:
            return named[0]
        raise InputError(f"{book.label} has no sheet {wanted!r}. {nearest(wanted, (one.title for one in book.sheets))}")
    filled = [sheet for sheet in book.sheets if sheet.is_visible and next(book.rows(sheet, strict=False), None)]
    if len(filled) > 1:
        titles = ", ".join(sheet.title for sheet in filled)
        raise InputError(f"{book.label} has data on several sheets. Set sheet to one of: {titles}.")
    return (filled or book.sheets)[0]


def _string(item: Element) -> str:
    """Its plain text and its formatted runs, but not the phonetic guides."""
    return "".join(run.findtext(_TEXT, "") for run in (item, *item.findall(_RUN)))


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return Quoted(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)) if value else ""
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
