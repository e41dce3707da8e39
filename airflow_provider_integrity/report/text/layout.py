"""Lines of a text report. Everything passes through `Page.line`, which is what keeps users' text inert."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from ..escaping import printable

WIDTH = 80
Span = str | tuple[str, str]
"""Text, or text and the name of a style."""

_STYLES = {"good": "1;32", "bad": "1;31", "warn": "1;33", "plain": "1", "dim": "2", "differs": "1;4"}
# Airflow's log viewer folds the lines between these markers, wherever on a line they stand.
_LOG_MARKER = re.compile(r":(?=:(?:end)?group::)")


class Page:
    def __init__(self, *, level: str, top: int, colour: bool) -> None:
        self.level = level
        self.top = max(top, 0)
        self._colour = colour
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines) + "\n"

    def line(self, *spans: Span, indent: int = 2) -> None:
        text = " " * indent + "".join(map(self._paint, spans))
        self._lines.append(_LOG_MARKER.sub(r"\\u003a", text).rstrip())

    def heading(self, title: str, note: str = "") -> None:
        self.line()
        self.line((title, "plain"), (f" ({note})" if note else "", "dim"), indent=0)

    def paragraph(
        self, text: str, *, lead: Span = "", indent: int = 2, hang: int | None = None, style: str = ""
    ) -> None:
        """Wrapped text. Later lines stand under the first, or at `hang`."""
        start = indent + _width(lead)
        hang = start if hang is None else hang
        first, *rest = textwrap.wrap(
            printable(text),
            WIDTH,
            initial_indent=" " * start,
            subsequent_indent=" " * hang,
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
        self.line(lead, (first[start:], style), indent=indent)
        for line in rest:
            self.line((line, style), indent=0)

    def items(self, texts: Sequence[str], *, lead: Sequence[Span] = (), indent: int = 2) -> None:
        """Like a paragraph, but a line breaks only between items, so that the spaces in a value stay as they are."""
        hang = indent + sum(map(_width, lead))
        lines = [""]
        for position, text in enumerate(texts, 1):
            text += ", " * (position < len(texts))
            if lines[-1] and hang + _width(lines[-1] + text.rstrip()) > WIDTH:
                lines.append("")
            lines[-1] += text
        self.line(*lead, lines[0], indent=indent)
        for line in lines[1:]:
            self.line(line, indent=hang)

    def bullets(self, title: str, sentences: Sequence[str]) -> None:
        if sentences:
            self.heading(title)
        for sentence in sentences:
            self.paragraph(sentence, lead="- ")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Span]], *, align: str, indent: int = 2) -> None:
        """`align` has `<` or `>` for each column. Columns that do not fit go into a further table, after the first."""
        lines = [[(title, "dim") for title in header], *rows] if any(header) else list(rows)
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        for columns in _column_groups(widths, WIDTH - indent):
            for cells in lines:
                spans: list[Span] = []
                for column in columns:
                    padding = " " * (widths[column] - _width(cells[column]))
                    spans += [cells[column], padding, "  "] if align[column] == "<" else [padding, cells[column], "  "]
                self.line(*spans, indent=indent)

    def script(self, sql: str) -> None:
        for line in sql.strip().split("\n"):
            self.line(line)

    def more(self, total: int, shown: int, *, indent: int = 2) -> None:
        if total > shown:
            self.line((f"... and {total - shown:,} more", "dim"), indent=indent)

    def _paint(self, span: Span) -> str:
        text = printable(_text(span))
        style = "" if isinstance(span, str) else span[1]
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self._colour and style and text else text


def _column_groups(widths: list[int], room: int) -> list[list[int]]:
    """The positions of the columns in each table. Every table starts with the first column."""
    tables = [[0]]
    for column in range(1, len(widths)):
        if len(tables[-1]) > 1 and sum(widths[each] + 2 for each in tables[-1]) + widths[column] > room:
            tables.append([0])
        tables[-1].append(column)
    return tables


def _text(span: Span) -> str:
    return span if isinstance(span, str) else span[0]


def _width(span: Span) -> int:
    text = printable(_text(span))
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
