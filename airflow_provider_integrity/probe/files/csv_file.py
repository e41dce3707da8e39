"""One delimited file: DuckDB reads it as it stands if it is strict CSV, and else a tidied copy of it."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...model.errors import InputError
from ...model.reading import ReadOptions
from ..session import Session
from .csv_layout import DELIMITERS, Layout
from .csv_rows import Dialect, Quoted, QuoteError, is_blank, is_empty, plain_line, used_width
from .limits import file_faults
from .listing import CHUNK_BYTES, Part, scratch_path

_REOPENED = re.compile(rb'" +"')


@dataclass(frozen=True)
class CsvFile:
    part: Part
    """Its path holds UTF-8."""
    layout: Layout
    reading: dict[str, Any]
    is_tidy: bool = False
    """We wrote it, so it is strict CSV."""
    json_columns: frozenset[str] = frozenset()
    unit: str = "line"
    longest_row: int = 0
    """In bytes at most, if it is known."""

    @cached_property
    def size(self) -> int:
        with file_faults(self.part.name):
            return self.part.path.stat().st_size

    def is_strict(self, read: ReadOptions) -> bool:
        """Whether DuckDB either reads it as `rows` does, or fails."""
        layout, dialect = self.layout, self.layout.dialect
        if self.is_tidy:
            return True
        usual = dialect == Dialect(dialect.delimiter) and dialect.delimiter in DELIMITERS
        simple = layout.plain and not layout.skipped and not read.skip_footer and len(layout.names) > 1
        return usual and simple and not self._reopens_quotes()

    def _reopens_quotes(self) -> bool:
        """DuckDB would read the malformed `"a" "b"` as `a b`."""
        with self.part.path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES):
                if b'"' in chunk and b'" ' in chunk and _REOPENED.search(chunk):
                    return True
        return False

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, each with its line."""
        with self.part.path.open(encoding="utf-8", newline="") as file:
            rows = self.layout.dialect.rows(file, self.part.name, self.layout.skipped)
            if self.unit == "row" and not self.is_tidy:  # a sheet's row is one row, whatever line breaks it holds
                rows = enumerate((cells for _, cells in rows), self.layout.skipped + 1)
            if self.layout.header:
                next(rows, None)
            yield from rows

    def tidied(self, session: Session, read: ReadOptions) -> "CsvFile":
        """A copy in strict CSV. Raises, with the line, if a row is malformed."""
        try:
            return self._tidied(session, read)
        except QuoteError as error:
            if read.escape is not None or self.layout.dialect.escape == "\\":
                raise
            backslashed = replace(self.layout, dialect=replace(self.layout.dialect, escape="\\"))
            try:
                return replace(self, layout=backslashed, reading={**self.reading, "escape": "\\"})._tidied(
                    session, read
                )
            except InputError:
                raise error from None

    def _tidied(self, session: Session, read: ReadOptions) -> "CsvFile":
        path, width = scratch_path(session), len(self.layout.names)
        blank_rows = longest = 0
        with path.open("w", encoding="utf-8", newline="") as copy:
            for count, (line, cells) in enumerate(self._data_rows(read)):
                if not count % 20_000:
                    session.pause(0)
                if cells is None:
                    blank_rows += 1
                    continue
                if len(cells) != width:
                    if len(cells) < width or used_width(cells) > width:
                        raise self._ragged(line, len(cells))
                    del cells[width:]
                longest = max(longest, copy.write(f"{line},{plain_line(cells)}"))
        reading = dict(self.reading)
        if blank_rows:
            reading["blank_rows_skipped"] = blank_rows
            session.warn(
                f"{self.part.name} has blank rows ({blank_rows:,}), which were skipped."
                " To read them as rows of NULLs, set keep_blank_rows."
            )
        layout = Layout(Dialect(), self.layout.names, skipped=0, header=False, numbered=True)
        copied = replace(self.part, path=path)
        return replace(self, part=copied, layout=layout, reading=reading, is_tidy=True, longest_row=4 * longest)

    def _data_rows(self, read: ReadOptions) -> Iterator[tuple[int, list[str] | None]]:
        """The rows above the footer. None stands for a blank row that is skipped, but could have been one of NULLs."""
        width = len(self.layout.names)
        held: deque[tuple[int, list[str] | None]] = deque()
        filled = gap = 0
        for line, cells in self.rows():
            if width == 1 and cells == [""] and type(cells[0]) is not Quoted and not read.keep_blank_rows:
                gap += 1  # with one column, that is how NULL is written, unless nothing follows
                continue
            held.extend((blank, [""]) for blank in range(line - gap, line))
            filled, gap = filled + gap, 0
            if not is_empty(cells[0]) or not is_blank(cells) or (len(cells) >= width and self._is_row(cells, read)):
                held.append((line, cells))
                filled += 1
            elif len(cells) >= width:
                held.append((line, None))
            while held and (filled > read.skip_footer or held[0][1] is None):
                filled -= held[0][1] is not None
                yield held.popleft()
        yield from ((0, None) for _ in range(gap))

    @staticmethod
    def _is_row(blank: list[str], read: ReadOptions) -> bool:
        """Whether a full row with nothing to see is data: spaces and quoted empty cells are values."""
        return read.keep_blank_rows or any(cell != "\x1a" and (cell or type(cell) is Quoted) for cell in blank)

    def _ragged(self, line: int, found: int) -> InputError:
        width = len(self.layout.names)
        cause = (
            "The file may be cut off; if the row is a footer, set skip_footer."
            if found < width
            else f"A cell may hold an unquoted {self.layout.dialect.delimiter!r}; else set delimiter or skip_rows."
        )
        cells = f"{found} cell{'s' * (found != 1)}"
        return InputError(
            f"{self.part.name}, {self.unit} {line}: the row has {cells}, but the header has {width}. {cause}"
        )

    def place_of(self, name: str, cell: str) -> str | None:
        """Where a column first holds this cell, for a message."""
        if name not in self.layout.names:
            return None
        numbered = self.layout.numbered
        at = self.layout.names.index(name) + numbered
        lines = (cells[0] if numbered else line for line, cells in self.rows() if cells[at : at + 1] == [cell])
        return next((f"{self.part.name}, {self.unit} {line}" for line in lines), None)
