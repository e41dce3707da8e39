"""Find a delimited file's separator, title and header. DuckDB's sniffer is not used: it may skip rows."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from ...model.errors import InputError, RefusedError
from ...model.read_options import ReadOptions
from ...probe.session import Session
from ...probe.workspace.column_names import check_names
from ..source_file import SourceFile
from .csv_rows import Dialect, Quoted, QuoteError, is_blank, is_empty, used_width
from .database_exports import ExportDialect
from .to_utf8 import open_utf8

_MAX_TITLE_ROWS = 30
_MAX_LABEL_ROWS = 10
_VOTING_ROWS = 20
_VALUE = re.compile(r"\s*[-+(]?[0-9][-0-9.,:/ T+Z]*\)?\s*")
_PERIOD = re.compile(r"\s*(19|20)\d\d([-/]\d\d)?\s*")
DELIMITERS = (",", ";", "\t", "|", "\x01", "\x1f")
_SAMPLE_ROWS = 200
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?\s*', re.IGNORECASE)
_LINE_BREAK = re.compile("[\r\n]").search


class NumberedRow(NamedTuple):
    line: int
    cells: list[str]


def header_row(rows: Sequence[NumberedRow]) -> int:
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


def may_skip_data(rows: Sequence[NumberedRow], at: int) -> bool:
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


def names_values(table: Sequence[NumberedRow]) -> bool:
    """Whether the first row has a word above numbers or dates, which shows that it is a header."""
    return not _reads_as_values(_above_values(table))


def starts_with_data(table: Sequence[NumberedRow]) -> bool:
    """Whether the first row is like those below it. Years and months are usual names, though."""
    cells = _above_values(table)
    return _reads_as_values(table[0].cells) or (_reads_as_values(cells) and not all(map(_PERIOD.fullmatch, cells)))


def _is_evident_header(rows: Sequence[NumberedRow], at: int) -> bool:
    """Names above numbers or dates, after a blank line and a title that is one line, or narrower than they are."""
    cells = rows[at].cells
    title_width = max(used_width(row.cells) for row in rows[:at])
    if not _is_set_apart(rows, at) or _filled(cells) < 2 or title_width + (at > 1) > used_width(cells):
        return False
    if at + 1 < len(rows) and _is_set_apart(rows, at + 1):  # blank lines between all rows set nothing apart
        return False
    names = [cell for cell in cells if not _PERIOD.fullmatch(cell)]
    return names_values(rows[at:]) and _reads_as_names(names) and cells != rows[0].cells


def _is_short_header(rows: Sequence[NumberedRow], at: int) -> bool:
    """Whether the row before is a header that lacks a name, and no title. Among words alone, nothing shows a title."""
    above = rows[at - 1]
    adjacent = at > 0 and not _is_set_apart(rows, at) and len(above.cells) + 1 == len(rows[at].cells) > 2
    named = all(cell and cell == cell.strip() for cell in above.cells)
    return adjacent and named and all(_reads_as_names(row.cells) for row in rows[at - 1 :])


def _is_set_apart(rows: Sequence[NumberedRow], at: int) -> bool:
    """Whether a blank line stands between this row and the one before."""
    return at > 0 and rows[at].line > rows[at - 1].line + 1 + "".join(rows[at - 1].cells).count("\n")


def _value_columns(table: Sequence[NumberedRow]) -> list[int]:
    """The places where the cells below the first row are mostly numbers or dates."""
    votes = [0] * len(table[0].cells)
    for row in table[1 : _VOTING_ROWS + 1]:
        for place, cell in enumerate(row.cells[: len(votes)]):
            if not is_empty(cell):
                votes[place] += 1 if _VALUE.fullmatch(cell) else -1
    return [place for place, vote in enumerate(votes) if vote > 0]


def _above_values(table: Sequence[NumberedRow]) -> list[str]:
    return [cell for place in _value_columns(table) if not is_empty(cell := table[0].cells[place])]


def _filled(cells: Sequence[str]) -> int:
    return sum(not is_empty(cell) for cell in cells)


def _reads_as_names(cells: Sequence[str]) -> bool:
    return not any(map(_VALUE.fullmatch, cells)) and not cells[0].rstrip().endswith(":")


def _reads_as_values(cells: Sequence[str]) -> bool:
    return all(is_empty(cell) or _VALUE.fullmatch(cell) for cell in cells)


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    names: tuple[str, ...]
    skipped: int
    """Lines above the header."""
    header: bool
    titled: bool = False
    """Some of those lines hold text, and no option said to skip them."""
    plain: bool = True
    """Every row seen has one cell for each name, and the first is on one line."""
    spare: int = 0
    """Empty cells that a row may have at its end, since the header or all of the first rows have them."""
    numbered: bool = False
    """Each row starts with one more cell: its line in the file that this is a copy of."""


class _Guess(NamedTuple):
    dialect: Dialect
    rows: list[NumberedRow]
    header: int

    @property
    def score(self) -> tuple[bool, bool, float, int]:
        head, *body = (row.cells for row in self.rows[self.header :])
        matching = sum(used_width(cells) <= len(head) and len(cells) >= used_width(head) for cells in body)
        return len(head) > 1, 2 * matching >= len(body), (1 + matching) / len(self.rows), len(head)


def find_layout(session: Session, file: SourceFile, read: ReadOptions) -> Layout | None:
    """None for a file with nothing in it."""
    if read.written_by:
        return _declared_layout(session, file, read)
    skipped, declared = read.skip_rows or 0, None
    with file.path.open(encoding="utf-8", newline="") as stream:
        if hint := _SEP_LINE.fullmatch(stream.readline(20)):
            skipped, declared = max(skipped, 1), hint[1]
    given = read.delimiter or declared
    guesses = [_guess(session, file, delimiter, skipped, read) for delimiter in ([given] if given else DELIMITERS)]
    if not any(guess.rows for guess in guesses):
        _sample(session, file, guesses[0].dialect, skipped, strict=True)
        return None
    dialect, rows, at = _best([guess for guess in guesses if guess.rows], file)
    header, body = rows[at], [row.cells for row in rows[at + (read.header is not False) :]]
    if read.space_after_delimiter is None and len(header.cells) > 1:
        cells = [cell for row in rows[at:] for cell in row.cells[1:] if cell and not isinstance(cell, Quoted)]
        dialect = replace(dialect, spaced=bool(cells) and all(cell.startswith(" ") for cell in cells))
    if at and may_skip_data(rows, at):
        raise InputError(
            f"{file.name}, line {rows[0].line}: this could be the header, or a title above one at line {header.line}."
            f" Set skip_rows to {rows[0].line - 1} or {header.line - 1}. For a file of one column, set delimiter too."
        )
    names = _names(file, rows[at:], read)
    return Layout(
        dialect,
        names,
        skipped=header.line - 1,
        header=read.header is not False,
        titled=at > 0,
        spare=max(len(header.cells), min(map(len, body), default=0)) - len(names),
        plain=all(len(row.cells) == len(names) for row in rows[at:]) and not _LINE_BREAK("".join(header.cells)),
    )


def _declared_layout(session: Session, file: SourceFile, read: ReadOptions) -> Layout | None:
    """A tool's export: nothing is guessed, and every row has every cell."""
    dialect, skipped = ExportDialect.of(str(read.delimiter), read), read.skip_rows or 0
    with open_utf8(session, file.path) as stream:
        # A header's NULL is a name.
        first = next(replace(dialect, nulls=frozenset()).rows(stream, file.name, skipped), None)
    if first is None:
        return None
    line, cells = first
    names = read.column_names or [cell or f"column_{place}" for place, cell in enumerate(cells, 1)]
    if len(names) != len(cells):
        raise _miscounted(file, line, len(cells), names)
    check_names(names, file.name, "Rename one of them, or set column_names.")
    return Layout(dialect, tuple(names), skipped, header=bool(read.header))


def _guess(session: Session, file: SourceFile, delimiter: str, skipped: int, read: ReadOptions) -> _Guess:
    quote = '"' if read.quote is None else read.quote
    dialect = Dialect(delimiter, quote, quote if read.escape is None else read.escape, bool(read.space_after_delimiter))
    dialect = ExportDialect.of(delimiter, read) if ExportDialect.serves(read) else dialect
    rows = _sample(session, file, dialect, skipped)
    if read.escape is None and quote and len(rows) < _SAMPLE_ROWS:
        # Only to see further. Whether the file really uses backslashes is decided on all of its rows.
        rows = max(rows, _sample(session, file, replace(dialect, escape="\\"), skipped), key=len)
    settled = read.skip_rows is not None or read.header is False or not rows
    return _Guess(dialect, rows, 0 if settled else header_row(rows))


def _sample(
    session: Session, file: SourceFile, dialect: Dialect, skipped: int, strict: bool = False
) -> list[NumberedRow]:
    """The first rows that are not blank, as far as this dialect can read them."""
    rows: list[NumberedRow] = []
    with open_utf8(session, file.path) as stream, suppress(*(() if strict else (QuoteError, RefusedError))):
        size = 0
        filled = (NumberedRow(*row) for row in dialect.rows(stream, file.name, skipped) if not is_blank(row[1]))
        for row in islice(filled, _SAMPLE_ROWS):
            rows.append(row)
            size += len(row.cells) + sum(map(len, row.cells))
            if size > 2**20:
                break
    return rows


def _best(guesses: list[_Guess], file: SourceFile) -> _Guess:
    # Of guesses that score alike, the first has the more usual delimiter.
    best, *others = sorted(guesses, key=lambda guess: guess.score, reverse=True)
    if others and best.score[0] and best.score == others[0].score:
        if ".tsv" in file.name.lower():
            return next((guess for guess in (best, others[0]) if guess.dialect.delimiter == "\t"), best)
        raise InputError(
            f"{file.name} splits as well at {best.dialect.delimiter!r} as at {others[0].dialect.delimiter!r}."
            " Set delimiter."
        )
    return best


def _names(file: SourceFile, table: Sequence[NumberedRow], read: ReadOptions) -> tuple[str, ...]:
    header = table[0]
    # A delimiter at the end of every line makes no column.
    width = min(len(header.cells), max(used_width(row.cells) for row in table))
    if read.column_names:
        if not width <= len(read.column_names) <= len(header.cells):
            raise _miscounted(file, header.line, width, read.column_names)
        names = read.column_names
        repeated = any(
            name.casefold() == cell.strip().casefold() for name, cell in zip(names, header.cells, strict=False)
        )
        if read.header is None and not repeated and not names_values(table):
            raise InputError(
                f"{file.name}, line {header.line}: the first row could be a header that column_names replace, or data."
                " Set header to true or false."
            )
    elif read.header is None and starts_with_data(table):
        raise InputError(
            f"{file.name}, line {header.line}: the first row holds values, not names."
            " Set header: false and column_names, or header: true if it is the header."
        )
    else:
        cells = (" ".join(cell.lstrip("\ufeff").splitlines()).strip() for cell in header.cells[:width])
        names = [cell or f"column_{place}" for place, cell in enumerate(cells, 1)]
    check_names(names, file.name, "Rename one of them, or set column_names.")
    return tuple(names)


def _miscounted(file: SourceFile, line: int, width: int, names: Sequence[str]) -> InputError:
    return InputError(f"{file.name}, line {line}: there are {width} cells, but {len(names)} column_names.")
