"""Split text into rows where an escape works outside quotes too, as in the files that databases export."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from ....model.errors import InputError
from ....model.export_tools import EXPORT_TOOLS, ToolName
from ....model.reading import ReadOptions
from .csv_rows import Dialect, Lines, Quoted

_LINE_ENDS = {"lf": ("\n",), "crlf": ("\r\n",), None: ("\r\n", "\n", "\r")}
_CODES = r"(?:{escape}(?:[0-7]{{1,3}}|x[0-9A-Fa-f]{{1,2}}))+"


@dataclass(frozen=True)
class ExportDialect(Dialect):
    """NULL comes out as a bare empty cell. A cell that must not be taken for NULL comes out `Quoted`."""

    tool: ToolName | None = None
    """With none, an escape counts only before itself, the delimiter or a line break."""
    nulls: frozenset[str] = frozenset({"", "\\N"})
    """As they are written, before any escape is undone."""
    line_ends: tuple[str, ...] = _LINE_ENDS[None]

    @classmethod
    def serves(cls, read: ReadOptions) -> bool:
        return bool(read.written_by or read.line_end or (read.quote == "" and read.escape))

    @classmethod
    def of(cls, delimiter: str, read: ReadOptions) -> "ExportDialect":
        quote, markers = '"' if read.quote is None else read.quote, read.null_values
        usual = {"", *(["\\N"] if markers is None else markers)}
        return cls(
            delimiter,
            quote,
            "" if read.escape in (None, quote) else str(read.escape),
            bool(read.space_after_delimiter),
            read.written_by,
            frozenset(markers or () if read.written_by else usual),
            _LINE_ENDS[read.line_end],
        )

    def rows(self, file: IO[str], label: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
        lines = Lines(file, label)
        lines.skip(skipped)
        special, value = self._special, self._value
        while text := lines.next(0):
            lines.row_start = lines.number
            text = self._whole_row(text, lines)
            try:
                cells = self._split(text, lines) if self._needs_scanning(text) else text.split(self.delimiter)
                if self.spaced:
                    cells[1:] = [cell if type(cell) is Quoted else cell.removeprefix(" ") for cell in cells[1:]]
                escapes = self.escape and self.escape in text
                if escapes or not special.isdisjoint(cells):
                    cells = [cell if type(cell) is Quoted else value(cell) for cell in cells]
            except UnicodeError:
                raise InputError(
                    f"{label}, line {lines.row_start}: an escape spells bytes that are not UTF-8."
                ) from None
            yield lines.row_start, cells

    def _whole_row(self, text: str, lines: Lines) -> str:
        """The row that starts with this line, less its line end."""
        pieces, size, in_quotes = [], 0, False
        while True:
            unescaped = self._escaped.sub("\0", text) if self.escape and self.escape in text else text
            in_quotes ^= bool(self.quote and unescaped.count(self.quote) % 2)
            if not in_quotes and unescaped.endswith(self.line_ends):
                pieces.append(text.removesuffix(next(filter(unescaped.endswith, self.line_ends))))
                return "".join(pieces)
            pieces.append(text)
            size += len(text)
            if not (text := lines.next(size)):
                if in_quotes or (self.escape and unescaped.endswith(self.escape)):
                    raise lines.fault("a quote or an escape is left open, so the file may be cut off")
                return "".join(pieces)

    def _needs_scanning(self, text: str) -> bool:
        return bool((self.quote and self.quote in text) or (self.escape and self.escape + self.delimiter[0] in text))

    def _split(self, text: str, lines: Lines) -> list[str]:
        cells: list[str] = []
        at = 0
        while cell := self._cell.match(text, at):
            inside = cell["quoted"]
            cells.append(cell["bare"] if inside is None else self._unquoted(inside))
            if cell["end"] is not None:
                return cells
            at = cell.end()
        raise lines.fault("a quoted cell has text after its closing quote")

    def _value(self, cell: str) -> str:
        if cell in self.nulls:
            return ""
        if cell in self._special:
            return Quoted()
        return Quoted(self._sequence.sub(self._meaning, cell)) if self.escape and self.escape in cell else cell

    def _unquoted(self, inside: str) -> str:
        if not inside and self.tool and "" in self.nulls:  # such a tool quotes its NULLs too
            return ""
        return Quoted(self._sequence_in_quotes.sub(self._meaning, inside))

    @cached_property
    def _special(self) -> frozenset[str]:
        return self.nulls | {"", EXPORT_TOOLS[self.tool].empty_text if self.tool else ""}

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        return re.compile(f"{re.escape(self.escape)}.", re.DOTALL)

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        delimiter = re.escape(self.delimiter)
        quote, escape = (re.escape(mark) or "(?!)" for mark in (self.quote, self.escape))
        quoted = f"{' ?' * self.spaced}{quote}(?P<quoted>(?:{escape}.|{quote}{quote}|(?!{quote}).)*+){quote}"
        bare = f"(?!{quote})(?P<bare>(?:{escape}.|(?!{delimiter}).)*+)"
        return re.compile(rf"(?:{quoted}|{bare})(?:{delimiter}|(?P<end>\Z))", re.DOTALL)

    @cached_property
    def _sequence(self) -> re.Pattern[str]:
        escape, tool = re.escape(self.escape) or "(?!)", EXPORT_TOOLS[self.tool] if self.tool else None
        protected = "." if tool else f"[{re.escape(self.escape + self.quote + self.delimiter[0])}\r\n]"
        codes = _CODES.format(escape=escape) if tool and tool.numeric_escapes else "(?!)"
        return re.compile(f"(?P<codes>{codes})|{escape}(?P<character>{protected})", re.DOTALL)

    @cached_property
    def _sequence_in_quotes(self) -> re.Pattern[str]:
        return re.compile(f"{self._sequence.pattern}|{re.escape(self.quote) * 2}", re.DOTALL)

    @cached_property
    def _meaning(self) -> Callable[[re.Match[str]], str]:
        letters = EXPORT_TOOLS[self.tool].letters if self.tool else {}

        def meaning(sequence: re.Match[str]) -> str:
            if codes := sequence["codes"]:
                numbers = (
                    int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes.split(self.escape)[1:]
                )
                return bytes(number & 0xFF for number in numbers).decode()
            character = sequence["character"]
            return self.quote if character is None else letters.get(character, character)

        return meaning
