"""The text that databases export, where an escape works outside quotes too: split it, or warn that a file looks so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from ...model.errors import InputError
from ...model.read_options import EXPORT_TOOLS, ExportTool, ReadOptions
from ...probe.session import Session
from ..source_file import SourceFile, line_chunks
from .csv_rows import Dialect, Lines, Quoted

_LINE_ENDS = {"lf": ("\n",), "crlf": ("\r\n",), None: ("\r\n", "\n", "\r")}
_CODES = r"(?:{escape}(?:[0-7]{{1,3}}|x[0-9A-Fa-f]{{1,2}}))+"


@dataclass(frozen=True)
class ExportDialect(Dialect):
    """NULL comes out as a bare empty cell. A cell that must not be taken for NULL comes out `Quoted`."""

    tool: ExportTool | None = None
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
            read.tool,
            frozenset(markers or () if read.written_by else usual),
            _LINE_ENDS[read.line_end],
        )

    def rows(self, stream: IO[str], label: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
        lines = Lines(stream, label)
        special, value = self._special, self._value
        for text in lines.first_of_rows(skipped):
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
        segments, size, in_quotes = [], 0, False
        while True:
            unescaped = self._escaped.sub("\0", text) if self.escape and self.escape in text else text
            in_quotes ^= bool(self.quote and unescaped.count(self.quote) % 2)
            if not in_quotes and unescaped.endswith(self.line_ends):
                segments.append(text.removesuffix(next(filter(unescaped.endswith, self.line_ends))))
                return "".join(segments)
            segments.append(text)
            size += len(text)
            if not (text := lines.next(size)):
                if in_quotes or (self.escape and unescaped.endswith(self.escape)):
                    raise lines.fault("a quote or an escape is left open, so the file may be cut off")
                return "".join(segments)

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
        return self.nulls | {"", self.tool.empty_text if self.tool else ""}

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
        escape, tool = re.escape(self.escape) or "(?!)", self.tool
        protected = "." if tool else f"[{re.escape(self.escape + self.quote + self.delimiter[0])}\r\n]"
        codes = _CODES.format(escape=escape) if tool and tool.numeric_escapes else "(?!)"
        return re.compile(f"(?P<codes>{codes})|{escape}(?P<character>{protected})", re.DOTALL)

    @cached_property
    def _sequence_in_quotes(self) -> re.Pattern[str]:
        return re.compile(f"{self._sequence.pattern}|{re.escape(self.quote) * 2}", re.DOTALL)

    def _meaning(self, sequence: re.Match[str]) -> str:
        if codes := sequence["codes"]:
            numbers = (int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in codes.split(self.escape)[1:])
            return bytes(number & 0xFF for number in numbers).decode()
        if (character := sequence["character"]) is None:
            return self.quote
        return self.tool.letters.get(character, character) if self.tool else character


def export_advice(session: Session, file: SourceFile, delimiter: str | None, *, nulls_given: bool) -> str:
    """What to say of the file, after its name: the tools whose escapes fit all of it, or else their NULL."""
    shown, ruled_out, has_null = set(), set(), False
    edge = re.escape(delimiter or "\t") + r"|\r|\n"
    bare_null = re.compile(rf"(^|{edge})\\N($|{edge})".encode())
    for chunk in line_chunks(session, file.path):
        if b"\\" not in chunk and b"\0" not in chunk:
            continue
        has_null = has_null or bool(b"\\N" in chunk and bare_null.search(chunk))
        unpaired = chunk.replace(b"\\\\", b"")
        # With another delimiter, only an escape other than NULL's changes how the file is read.
        evidence = chunk if delimiter in (None, "\t") else chunk.replace(b"\\N", b"")
        shown |= {name for name, tool in EXPORT_TOOLS.items() if re.search(tool.sign.encode(), evidence)}
        ruled_out |= {name for name, tool in EXPORT_TOOLS.items() if re.search(tool.never.encode(), unpaired)}
    candidates = [name for name in EXPORT_TOOLS if name in shown - ruled_out]
    usual = [name for name in candidates if EXPORT_TOOLS[name].options["delimiter"] == delimiter]
    if not candidates:
        advice = r"has cells in which \N stands for NULL. To settle that, list it in null_values, or give [] for text."
        return advice if has_null and not nulls_given else ""
    titles = " or ".join(EXPORT_TOOLS[name].title for name in usual or candidates)
    return (
        f"looks like {titles}, whose escapes and empty cells mean something else in CSV."
        f" If it is, set written_by to {' or '.join(usual or candidates)}. If not, set escape to none."
    )
