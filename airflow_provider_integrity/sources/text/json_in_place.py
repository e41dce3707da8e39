"""JSON Lines that DuckDB reads as they stand, once a pattern has shown that it reads each line as Python would."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from typing import Any

from ...model.errors import EngineError, InputError, RefusedError, TransientError
from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from ...probe.sql import Node, column, number, string
from ...probe.workspace.column_names import check_names
from ..source_file import USUAL_ROW_BYTES, SourceFile, line_chunks
from .csv_file import CsvFile
from .csv_layout import Layout
from .csv_rows import Dialect
from .json_cells import LINE, Extraction, lines_of
from .json_lines import JsonRows, json_as_csv, line_of, parsed_object
from .json_shape import LineShape, ShapelessError
from .to_utf8 import open_utf8

_SAMPLE_LINES, _ROUNDS = 1_000, 5
_SAMPLE_BYTES = 2**25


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

    def own_query(self, engine: Engine, files: Sequence[SourceFile], with_paths: bool) -> Node:
        return self.extraction.query(engine, files, with_paths)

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
    shape, tried = LineShape(), None
    room = min(max(file.path.stat().st_size // 16, 2**16), _SAMPLE_BYTES)
    with open_utf8(engine.session, file.path, newline=None) as stream:
        share = _learn(shape, rows, iter(lambda: stream.readline(USUAL_ROW_BYTES), ""), file, room)
    for _ in range(_ROUNDS):
        check_names(list(rows.kinds), file.name)
        as_json = frozenset(filter(rows.stays_json, rows.kinds))
        if (patterns := shape.patterns(as_json)) == tried:
            return None
        tried = patterns
        counts = "SELECT count(CASE WHEN misfit THEN 1 END), sum(strlen(line)), max(strlen(line)) FROM {lines}"
        ((misfits, size, longest),) = engine.rows(engine.native(counts, lines=_held_to(engine, file, patterns)))
        if not misfits:
            break
        first = engine.native(
            "SELECT line FROM {lines} WHERE misfit LIMIT {most}",
            lines=_held_to(engine, file, patterns, in_order=True),
            most=number(min(misfits, _SAMPLE_LINES, _SAMPLE_BYTES // longest)),
        )
        _learn(shape, rows, (text for (text,) in engine.rows(first)), file, room)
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


def _held_to(engine: Engine, file: SourceFile, patterns: Mapping[str | None, str], *, in_order: bool = False) -> Node:
    """Each `line`, and whether it is a `misfit`: one that is not blank, and has a piece that fails its pattern."""
    pieces = engine.native("replace({line}, '{{', '{{,')", line=column(LINE))
    for key in filter(None, patterns):
        pieces = engine.native(
            "replace({line}, {key}, {cut})", line=pieces, key=string(f'"{key}":'), cut=string(f'\1"{key}":')
        )
    if len(patterns) == 1:
        fits = [engine.native("regexp_full_match(pieces, {pattern})", pattern=string(patterns[None]))]
    else:
        pieces = engine.native("string_split({line}, chr(1))", line=pieces)
        fits = [engine.native("len(pieces) = {count}", count=number(len(patterns)))] + [
            engine.native("regexp_full_match(pieces[{at}], {pattern})", at=number(at), pattern=string(pattern))
            for at, pattern in enumerate(patterns.values(), 1)
        ]
    return engine.native(
        r"(SELECT line, CASE WHEN {fits} THEN false ELSE NOT regexp_full_match(line, '[ \t]*') END AS misfit"
        " FROM (SELECT {line} AS line, {pieces} AS pieces FROM {lines}))",
        fits=reduce(lambda one, other: engine.native("{one} AND {other}", one=one, other=other), fits),
        line=column(LINE),
        pieces=pieces,
        lines=lines_of(engine, [file], in_order=in_order),
    )


def _learn(shape: LineShape, rows: JsonRows, lines: Iterable[str], file: SourceFile, room: int) -> float:
    """From the first lines, up to `room` characters. Gives the share of them that is cells."""
    size = in_cells = 0
    for line in islice(filter(str.strip, lines), _SAMPLE_LINES):
        shape.see_line(line, members := parsed_object(line, file, 0))
        size, in_cells = size + len(line), in_cells + sum(len(cell) + 1 for cell in rows.cells(members))
        if size > room:
            break
    return in_cells / max(size, 1)


def _bytes_in_lines(engine: Engine, file: SourceFile) -> int:
    chunks = line_chunks(engine.session, file.path)
    return sum(len(chunk) - sum(chunk.count(end) for end in (b"\n", b"\r") if end in chunk) for chunk in chunks)
