"""One delimited file: DuckDB reads it as it stands if it is strict CSV, and else a tidied copy of it."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...model.errors import InputError
from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from ...probe.session import Session
from ...probe.sql import Node
from ..column_types import JsonKind
from ..source_file import SourceFile, file_faults, line_chunks, scratch_path
from ..values.formats import is_informative
from .csv_body import cut_out
from .csv_layout import DELIMITERS, Layout
from .csv_rows import END_OF_FILE, Dialect, Quoted, QuoteError, is_blank, plain_line, used_width
from .to_utf8 import open_utf8

# DuckDB reads `"a" "b"` as `a b`, and drops a space that follows a stray carriage return.
_MISREAD = {b'"': re.compile(b'" +"'), b"\r": re.compile(b"\r ")}
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_SMALL_BYTES = 2**19
_Row = tuple[int, list[str] | None]


def is_small(file: SourceFile) -> bool:
    """Whether Python rewrites it in less time than it takes to show that there is no need."""
    return file.path.stat().st_size < _SMALL_BYTES


@dataclass(frozen=True)
class CsvFile:
    session: Session
    file: SourceFile
    """Its path holds UTF-8."""
    layout: Layout
    reading: dict[str, Any]
    is_tidy: bool = False
    """We wrote it, so it is strict CSV."""
    json_kinds: Mapping[str, frozenset[JsonKind]] = field(default_factory=dict)
    """What each column of JSON Lines holds."""
    string_columns: frozenset[str] = frozenset()
    """The columns that hold text, in a format that tells it from numbers."""
    unit: str = "line"
    longest_row: int = 0
    """In bytes at most, if it is known."""
    advice: str = ""
    """What may be wrong with how it is read, should a row not fit."""
    body: "CsvFile | None" = None
    """A copy of its rows' bytes, without what stands above and below them."""

    @property
    def size(self) -> int:
        with file_faults(self.file.name):
            return self.file.path.stat().st_size

    @property
    def scanned(self) -> "CsvFile":
        """What DuckDB reads. Messages take their lines from the file itself."""
        return self.body or self

    @property
    def form(self) -> object:
        """The same for files that one query can read."""
        return self.scanned.layout

    @property
    def is_sound(self) -> bool:
        """Whether it is known that DuckDB reads all of it rightly."""
        return self.is_tidy

    def own_query(self, engine: Engine, files: Sequence[SourceFile], with_paths: bool) -> Node | None:
        """The cells of files of its form, if they are not read as CSV."""
        return None

    def for_duckdb(self, read: ReadOptions) -> "CsvFile":
        if self.looks_strict(read):
            return self
        # A sheet's rows are not numbered by line.
        may_cut = self._has_usual_dialect and self.unit == "line" and not is_small(self.file)
        if may_cut and (cut := cut_out(self.session, self.file, self.layout, self.rows(), read)):
            return replace(self, body=replace(self, file=cut[0], layout=cut[1]))
        return self.tidied(read)

    def looks_strict(self, read: ReadOptions) -> bool:
        """Whether its first rows are CSV that DuckDB reads as `rows` does."""
        simple = self.layout.plain and not self.layout.skipped and not read.skip_footer
        return self.is_tidy or (self._has_usual_dialect and simple)

    @property
    def _has_usual_dialect(self) -> bool:
        dialect = self.layout.dialect
        return dialect == Dialect(dialect.delimiter) and dialect.delimiter in DELIMITERS and len(self.layout.names) > 1

    def count_delimiters(self) -> tuple[int, bool] | None:
        """How many stand below the header, and whether any quote does. None if DuckDB may misread the file."""
        delimiter, count, quoted = self.layout.dialect.delimiter, 0, False
        for chunk in line_chunks(self.session, self.file.path):
            if any(mark in chunk and pattern.search(chunk) for mark, pattern in _MISREAD.items()):
                return None
            count, quoted = count + chunk.count(delimiter.encode()), quoted or b'"' in chunk
        with self.file.path.open(encoding="utf-8") as lines:
            return count - lines.readline().count(delimiter) * self.layout.header, quoted

    def holds(self, text: str) -> bool:
        return any(text.encode() in chunk for chunk in line_chunks(self.session, self.file.path))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, each with its line."""
        with open_utf8(self.session, self.file.path) as stream:
            rows = self.layout.dialect.rows(stream, self.file.name, self.layout.skipped)
            if self.unit == "row" and not self.is_tidy:  # a sheet's row is one row, whatever line breaks it holds
                rows = enumerate((cells for _, cells in rows), self.layout.skipped + 1)
            if self.layout.header:
                next(rows, None)
            yield from rows

    def place_of(self, name: str, cell: str) -> str | None:
        """Where a column first holds this cell, for a message."""
        if name not in self.layout.names:
            return None
        numbered = self.layout.numbered
        at = self.layout.names.index(name) + numbered
        lines = (cells[0] if numbered else line for line, cells in self.rows() if cells[at : at + 1] == [cell])
        return next((f"{self.file.name}, {self.unit} {line}" for line in lines), None)

    def quoted_columns(self, read: ReadOptions) -> frozenset[str]:
        """The columns in which some value stands in quotes."""
        return frozenset(
            name
            for _, cells in _above_footer(self._data_rows(keep_blank=False), read.skip_footer)
            for name, cell in zip(self.layout.names, cells or (), strict=False)
            if type(cell) is Quoted and is_informative(cell)
        )

    def tidied(self, read: ReadOptions) -> "CsvFile":
        """A copy in strict CSV. Raises, with the line, if a row is malformed."""
        try:
            return self if self.is_tidy else self._copy(read)
        except QuoteError as error:
            if read.escape is not None:
                raise
            layout = replace(self.layout, dialect=replace(self.layout.dialect, escape="\\"))
            try:
                return replace(self, layout=layout, reading={**self.reading, "escape": "\\"})._copy(read)
            except InputError:
                raise error from None

    def with_decimal_commas(self, names: Collection[str]) -> "CsvFile":
        """A copy of a tidy file, with a comma in each bare number of these columns whose point could mark thousands."""
        path = scratch_path(self.session)
        places = [at for at, name in enumerate(self.layout.names, self.layout.numbered) if name in names]
        with path.open("w", encoding="utf-8", newline="") as copy:
            for _, cells in self.rows():
                for at in places:
                    if type(cells[at]) is not Quoted and _LIKE_THOUSANDS.fullmatch(cells[at]):
                        cells[at] = cells[at].replace(".", ",")
                copy.write(plain_line(cells))
        return replace(self, file=replace(self.file, path=path))

    def _copy(self, read: ReadOptions) -> "CsvFile":
        path, width = scratch_path(self.session), len(self.layout.names)
        blank_rows = null_rows = longest = 0
        with path.open("w", encoding="utf-8", newline="") as copy:
            rows = self._exported_rows() if read.written_by else self._data_rows(bool(read.keep_blank_rows))
            for line, cells in _above_footer(rows, read.skip_footer) if read.skip_footer else rows:
                if cells is None:
                    blank_rows += 1
                    continue
                if len(cells) != width:
                    if not used_width(cells) <= width < len(cells) <= width + self.layout.spare:
                        raise self._ragged(line, len(cells))
                    del cells[width:]
                null_rows += not any(cells) and Quoted not in map(type, cells)
                longest = max(longest, copy.write(f"{line},{plain_line(cells)}"))
        reading = self.reading | self.note_blank_rows(kept=0 if read.written_by else null_rows, skipped=blank_rows)
        layout = Layout(Dialect(), self.layout.names, skipped=0, header=False, numbered=True)
        copied = replace(self.file, path=path)
        return replace(
            self, file=copied, layout=layout, reading=reading, is_tidy=True, longest_row=4 * longest, body=None
        )

    def note_blank_rows(self, *, kept: int, skipped: int) -> dict[str, int]:
        """Warn of them, and give what the report's `reading` gains."""
        if kept:
            self.session.warn(
                f"{self.file.name} has blank rows ({kept:,}), which were read as rows of NULLs."
                " To skip them, set keep_blank_rows to false."
            )
        if skipped:
            self.session.warn(
                f"{self.file.name} has blank rows ({skipped:,}), which were skipped."
                " To read them as rows of NULLs, set keep_blank_rows."
            )
        return {"blank_rows_skipped": skipped} if skipped else {}

    def _exported_rows(self) -> Iterator[_Row]:
        """A tool's blank row is a row. An empty line in a wider table is an editor's."""
        is_wide = len(self.layout.names) > 1
        return ((line, cells) for line, cells in self.rows() if not (is_wide and cells in ([""], ["\r"])))

    def _data_rows(self, keep_blank: bool) -> Iterator[_Row]:
        """None stands for a blank row that is skipped, but could have been one of NULLs."""
        width, gap = len(self.layout.names), 0
        for line, cells in self.rows():
            if is_blank(cells):
                if len(cells) < width or cells == END_OF_FILE:
                    continue
                # Spaces and quoted empty cells are values.
                if not keep_blank and not any(cell or type(cell) is Quoted for cell in cells):
                    if width == 1:  # there an empty line is NULL, unless nothing follows
                        gap += 1
                    else:
                        yield line, None
                    continue
            if gap:
                for empty in range(line - gap, line):
                    self.session.pause(0)
                    yield empty, [""]
                gap = 0
            yield line, cells
        for _ in range(gap):
            self.session.pause(0)
            yield 0, None

    def _ragged(self, line: int, found: int) -> InputError:
        width = len(self.layout.names)
        if found < width:
            cause = "The file may be cut off; if the row is a footer, set skip_footer."
        elif self.unit == "row":
            cause = "Name the columns to the right, or clear them."
        else:
            cause = f"A cell may hold an unquoted {self.layout.dialect.delimiter!r}; else set delimiter or skip_rows."
        problem = f"the row has {found} cell{'s' * (found != 1)}, but the header has {width}"
        return InputError(f"{self.file.name}, {self.unit} {line}: {problem}. {cause} {self.advice}".rstrip())


def _above_footer(rows: Iterator[_Row], footer: int) -> Iterator[_Row]:
    held: deque[_Row] = deque()
    for row in rows:
        if row[1] is None:
            yield row
        else:
            held.append(row)
            if len(held) > footer:
                yield held.popleft()
