"""JSON Lines that DuckDB reads as they stand, once a pattern has shown that it reads each line as Python would."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ...model.errors import EngineError, InputError, RefusedError, TransientError
from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from ...probe.sql import column, number, string
from ...probe.workspace.column_names import check_names
from ..source_file import USUAL_ROW_BYTES, SourceFile, line_chunks
from .csv_file import CsvFile
from .csv_layout import Layout
from .csv_rows import Dialect
from .json_cells import LINE, Extraction, lines_of
from .json_lines import JsonRows, json_as_csv, line_of, parsed_object
from .json_shape import LineShape, ShapelessError
from .to_utf8 import open_utf8

_SAMPLE_LINES, _SAMPLE_CHARACTERS, _ROUNDS = 1_000, 2**20, 5


@dataclass(frozen=True, kw_only=True)
class JsonLinesFile(CsvFile):
    """It stands for the CSV copy that was not made."""

    extraction: Extraction
    cell_bytes: int
    """About how large that copy would be."""

    @property
    def size(self) -> int:
        return self.cell_bytes

    @property
    def form(self) -> object:
        return self.extraction

    @property
    def is_sound(self) -> bool:
        return True

    def for_duckdb(self, read: ReadOptions) -> CsvFile:
        return self

    def tidied(self, read: ReadOptions) -> CsvFile:
        return json_as_csv(self.session, self.file, self.reading, self.extraction.as_json) or self

    def place_of(self, name: str, cell: str) -> str | None:
        line = name in self.layout.names and line_of(self.session, self.file, self.extraction.as_json, name, cell)
        return f"{self.file.name}, line {line}" if line else None


def json_in_place(
    engine: Engine, file: SourceFile, reading: dict[str, Any], as_json: Collection[str]
) -> JsonLinesFile | None:
    """None if the file is not of one shape, or has a fault: Python then reads it, and says what is wrong."""
    try:
        return _proven(engine, file, reading, JsonRows(as_json))
    except TransientError:
        raise
    except (ShapelessError, InputError, RefusedError, EngineError, RecursionError, UnicodeEncodeError):
        return None


def _proven(engine: Engine, file: SourceFile, reading: dict[str, Any], rows: JsonRows) -> JsonLinesFile | None:
    """Python reads the first lines, and then the first of those that do not fit what it has seen."""
    shape, tried, line = LineShape(), None, column(LINE)
    with open_utf8(engine.session, file.path, newline=None) as stream:
        share = _learn(shape, rows, iter(lambda: stream.readline(USUAL_ROW_BYTES), ""), file)
    for _ in range(_ROUNDS):
        check_names(list(rows.kinds), file.name)
        as_json = frozenset(filter(rows.stays_json, rows.kinds))
        if (pattern := shape.pattern(as_json)) == tried:
            return None
        tried = pattern
        misfit = engine.native("NOT regexp_full_match(replace({v}, '{{', '{{,'), {fit})", v=line, fit=string(pattern))
        counts = "SELECT count(CASE WHEN {misfit} THEN 1 END), sum(strlen({v})) FROM {lines}"
        ((misfits, size),) = engine.rows(engine.native(counts, misfit=misfit, v=line, lines=lines_of(engine, [file])))
        if not misfits:
            break
        first = engine.native(
            "SELECT {v} FROM {lines} WHERE {misfit} LIMIT {most}",
            v=line,
            lines=lines_of(engine, [file], in_order=True),
            misfit=misfit,
            most=number(min(misfits, _SAMPLE_LINES)),
        )
        _learn(shape, rows, (text for (text,) in engine.rows(first)), file)
    else:
        return None
    if size != _bytes_in_lines(engine, file):  # DuckDB passes over a few, such as its delimiter at the end of a line
        return None
    return JsonLinesFile(
        engine.session,
        file,
        Layout(Dialect(), tuple(rows.kinds), skipped=0, header=False),
        reading,
        json_kinds=rows.column_kinds(),
        string_columns=rows.string_columns(),
        extraction=Extraction.of(shape, as_json),
        cell_bytes=int(size * share),
    )


def _learn(shape: LineShape, rows: JsonRows, lines: Iterable[str], file: SourceFile) -> float:
    """Gives the share of the lines that is cells."""
    size = in_cells = 0
    for line in islice(filter(str.strip, lines), _SAMPLE_LINES):
        shape.see_line(line, members := parsed_object(line, file, 0))
        size, in_cells = size + len(line), in_cells + sum(len(cell) + 1 for cell in rows.cells(members))
        if size > _SAMPLE_CHARACTERS:
            break
    return in_cells / max(size, 1)


def _bytes_in_lines(engine: Engine, file: SourceFile) -> int:
    chunks = line_chunks(engine.session, file.path)
    return sum(len(chunk) - sum(chunk.count(end) for end in (b"\n", b"\r") if end in chunk) for chunk in chunks)
