"""Copy the bytes of a delimited file's rows, without its title and footer, for DuckDB to parse.

DuckDB could skip lines itself, but counts them in its own way, and cannot leave a footer out.
"""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from ...model.errors import InputError
from ...model.read_options import ReadOptions
from ...probe.session import Session
from ..source_file import CHUNK_BYTES, SourceFile, scratch_path
from .csv_layout import Layout
from .csv_rows import END_OF_FILE, Quoted, is_blank
from .to_utf8 import open_utf8

_FOOTER_BYTES = 2**16


def cut_out(
    session: Session, file: SourceFile, layout: Layout, rows: Iterator[tuple[int, list[str]]], read: ReadOptions
) -> tuple[SourceFile, Layout] | None:
    """The copy, under a header of one line. None if it takes a reading of all `rows` to find their ends."""
    try:
        if (first := next(rows, None)) is None:
            return None
        width = next((len(cells) for _, cells in chain([first], rows) if not is_blank(cells)), 0)
        footer = _footer(file, layout, read)
    except InputError:
        return None
    spare = width - len(layout.names)
    if footer is None or not 0 <= spare <= layout.spare:
        return None
    with open_utf8(session, file.path) as stream:
        start, line = 0, ""
        for line in islice(stream, first[0] - 1):
            start += len(line.encode())
        line = line or stream.readline()
    end, blank_rows = footer
    if end <= start:
        return None
    header = layout.dialect.delimiter.join("c" * width) + line[len(line.rstrip("\r\n")) :]
    path = scratch_path(session)
    with file.path.open("rb") as stream, path.open("wb") as copy:
        copy.write(header.encode())
        stream.seek(start)
        while chunk := stream.read(min(CHUNK_BYTES, end - stream.tell())):
            session.pause(0)
            copy.write(chunk)
        copy.write(blank_rows)
    return replace(file, path=path), Layout(layout.dialect, layout.names, skipped=0, header=True, spare=spare)


def _footer(file: SourceFile, layout: Layout, read: ReadOptions) -> tuple[int, bytes] | None:
    """Where it starts, and the blank rows in it, which are still to be counted.

    Each line is taken for a row. Should the first be the end of a cell, the copy ends inside quotes, and DuckDB fails.
    """
    end = file.path.stat().st_size
    with file.path.open("rb") as stream:
        stream.seek(max(end - _FOOTER_BYTES, 0))
        lines = stream.read().splitlines(keepends=True)[1:]
    left, blank_rows = read.skip_footer, b""
    while left:
        if not lines or lines[-1].count(b'"') % 2:
            return None
        line = lines.pop()
        end -= len(line)
        ((_, cells),) = layout.dialect.rows(io.StringIO(line.decode(), newline=""), file.name)
        if is_blank(cells) and (len(cells) < len(layout.names) or cells == END_OF_FILE):
            continue
        if read.keep_blank_rows or any(cell or type(cell) is Quoted for cell in cells):
            left -= 1
        else:
            blank_rows = line + blank_rows
    return end, blank_rows
