"""Split delimited text into rows, strictly and with line numbers.

Python's `csv` module cannot tell a quoted empty cell from a bare one, which is the difference between '' and NULL.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from ...model.errors import InputError
from ..source_file import MAX_ROW_BYTES, row_too_long

END_OF_FILE = ["\x1a"]
"""The row that DOS tools end a file with."""
_QUOTE_OR_BREAK = re.compile('["\r\n]').search


class Quoted(str):
    """A cell that stood in quotes."""

    __slots__ = ()


class QuoteError(InputError):
    """A row whose quotes do not pair up."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    quote: str = '"'
    escape: str = '"'
    """What stands before a quote inside a quoted cell."""
    spaced: bool = False
    """A space follows each delimiter."""

    @cached_property
    def _padding(self) -> str:
        return "" if " " in self.delimiter else " "

    @cached_property
    def _inside(self) -> re.Pattern[str]:
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        if self.escape == self.quote:
            return re.compile(f"(?:[^{quote}]++|{quote}{quote})*+")
        return re.compile(f"(?:[^{quote}{escape}]++|{escape}.)*+" if self.escape else f"[^{quote}]*+", re.DOTALL)

    def rows(self, stream: IO[str], label: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line and cells, after `skipped` lines. The file must be open with `newline=""`."""
        lines = Lines(stream, label)
        for text in lines.first_of_rows(skipped):
            if self.quote and self.quote in text:
                yield lines.row_start, self._split_quoted(text, lines)
            else:
                cells = text.rstrip("\r\n").split(self.delimiter)
                yield lines.row_start, [cells[0], *(c.removeprefix(" ") for c in cells[1:])] if self.spaced else cells

    def _split_quoted(self, text: str, lines: "Lines") -> list[str]:
        cells: list[str] = []
        at = 0
        while True:
            opening = at + bool(self._padding and text.startswith(" ", at))
            if text.startswith(self.quote, opening):
                cell, text, at = self._quoted_cell(text, opening + 1, lines)
                cells.append(cell)
                while self._padding and text.startswith(" ", at):
                    at += 1
                if not text.startswith(self.delimiter, at):
                    if text[at:].rstrip("\r\n"):
                        raise lines.fault("a quoted cell has text after its closing quote")
                    return cells
                at += len(self.delimiter)
            else:
                end = text.find(self.delimiter, at)
                start = opening if self.spaced and cells else at
                if end < 0:
                    return [*cells, text[start:].rstrip("\r\n")]
                cells.append(text[start:end])
                at = end + len(self.delimiter)

    def _quoted_cell(self, text: str, at: int, lines: "Lines") -> tuple[Quoted, str, int]:
        """The cell, the line that it ends on, and the place after its closing quote."""
        segments, size = [], 0
        while True:
            inside = self._inside.match(text, at)
            end = inside.end() if inside else at
            segments.append(text[at:end])
            if text.startswith(self.quote, end):
                return Quoted(self._unescaped("".join(segments))), text, end + 1
            size += len(text)
            text, at = lines.next(size), 0
            if not text:
                raise lines.fault("a quote is never closed, so the file may be cut off")

    def _unescaped(self, text: str) -> str:
        if self.escape == self.quote:
            return text.replace(self.quote * 2, self.quote)
        if not self.escape or self.escape not in text:
            return text
        return re.sub(f"{re.escape(self.escape)}([{re.escape(self.escape + self.quote)}])", r"\1", text)


class Lines:
    def __init__(self, stream: IO[str], label: str) -> None:
        self._stream, self._label = stream, label
        self.number = self.row_start = 0

    def first_of_rows(self, skipped: int) -> Iterator[str]:
        while text := self.next(0):
            self.row_start = self.number
            if self.number > skipped:
                yield text

    def next(self, row_size: int) -> str:
        text = self._stream.readline(MAX_ROW_BYTES + 1)
        self.number += 1
        if row_size + len(text) > MAX_ROW_BYTES:
            raise row_too_long(self._label, self.row_start if row_size else self.number)
        return text

    def fault(self, problem: str) -> QuoteError:
        return QuoteError(f"{self._label}, line {self.row_start}: {problem}. If it is sound, set quote or escape.")


def is_empty(cell: str) -> bool:
    return not cell.strip()


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells)) or cells == END_OF_FILE


def used_width(cells: list[str]) -> int:
    """How many cells there are, less the empty ones at the end."""
    width = len(cells)
    while width and is_empty(cells[width - 1]):
        width -= 1
    return width


def plain_line(cells: list[str]) -> str:
    """A row as strict comma-separated text."""
    line = ",".join(cells)
    if line.count(",") < len(cells) and not _QUOTE_OR_BREAK(line) and Quoted not in map(type, cells):
        return line + "\n"
    quoted = [
        '"' + cell.replace('"', '""') + '"' if type(cell) is Quoted or "," in cell or _QUOTE_OR_BREAK(cell) else cell
        for cell in cells
    ]
    return ",".join(quoted) + "\n"
