"""Text formats as one relation of untyped cells."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from ...model.errors import EngineError, InputError, TransientError
from ...model.reading import FileFormat, ReadOptions, Spelling
from ..engines.duckdb import DuckDBEngine
from ..relation import Relation, UntypedCells
from ..sql import Node, all_of, column, number, sql, string
from ..types import TEXT, Column, ColumnType, Kind
from .cell_types import CellTypes
from .csv_file import CsvFile
from .csv_layout import find_layout
from .limits import file_faults
from .listing import Part
from .stacking import PART_COLUMN, partition_names, path_list, stacked, with_partitions
from .unpacking import as_utf8

# Larger files are parsed again for each scan, which is quicker than spilling their cells to disk.
_MAX_BYTES_KEPT = 256 * 2**20
_MAX_STRICT_ROW_BYTES = 2_000_000
_JSON = ColumnType(Kind.JSON, "JSON")
_LINE_COLUMN = "_integrity_line_"


def open_text_files(engine: DuckDBEngine, parts: Sequence[Part], kind: FileFormat, read: ReadOptions) -> Relation:
    files = [file for part in parts if (file := _open(engine, part, kind, read))]
    if not files:
        raise InputError(f"{engine.label} is empty: it names no columns. For a table with no rows, write its header.")
    cells = _Cells(engine, files, read)
    types = CellTypes(cells.unchecked, lambda: cells.checked, cells.spellings, cells.place_of)
    nested = {name for file in files for name in file.json_columns}
    nested -= {name for file in files for name in file.layout.names if name not in file.json_columns}

    def infer(names: Sequence[str]) -> dict[str, ColumnType]:
        plain = types.infer([name for name in names if name not in nested])
        return {name: plain.get(name, _JSON) for name in names}

    return replace(cells.unchecked, untyped=UntypedCells(infer, types.read_as))


def _open(engine: DuckDBEngine, part: Part, kind: FileFormat, read: ReadOptions) -> CsvFile | None:
    session = engine.session
    reading: dict[str, Any] = {"format": kind}
    if part.compression != "none":
        reading["compression"] = part.compression
    if kind == "xlsx":
        from .workbook import sheet_as_csv

        part, reading["sheet"] = sheet_as_csv(session, part, read)
        read = read.model_copy(update={"delimiter": ",", "quote": '"', "escape": '"', "space_after_delimiter": False})
    else:
        part, reading["encoding"] = as_utf8(session, part, read)
    if kind == "jsonl":
        from .json_lines import json_as_csv

        return json_as_csv(session, part, reading)
    if (layout := find_layout(part, read)) is None:
        return None
    if layout.titled:
        session.warn(
            f"The header of {part.name} was found on line {layout.skipped + 1}, and what is above it was skipped."
            " To settle that, set skip_rows."
        )
    if kind == "csv":
        reading["delimiter"] = layout.dialect.delimiter
    optional = {
        "skip_rows": layout.skipped,
        "skip_footer": read.skip_footer,
        "space_after_delimiter": layout.dialect.spaced,
    }
    reading |= {key: value for key, value in optional.items() if value}
    return CsvFile(part, layout, reading, unit="row" if kind == "xlsx" else "line")


class _Cells:
    """The files' cells as text. Opening reads only their heads, so that a wrong column name is told at once."""

    def __init__(self, engine: DuckDBEngine, files: Sequence[CsvFile], read: ReadOptions) -> None:
        self._engine, self._read = engine, read
        self._files = [file if file.is_strict(read) else file.tidied(engine.session, read) for file in files]

    @cached_property
    def unchecked(self) -> Relation:
        return self._with_nulls(self._stack())

    @cached_property
    def spellings(self) -> dict[str, Spelling]:
        rows = self._stack()
        shared = Spelling(**{name: getattr(self._read, name) for name in Spelling.model_fields})
        spellings = dict.fromkeys((held.name for held in rows.columns), shared)
        for name, own in self._read.columns.items():
            given = own.model_dump(exclude_none=True)
            unset = {"date_format": None} if "date_order" in given else {}
            unset |= {"decimal": None, "thousands": None} if given.keys() & {"decimal", "thousands"} else {}
            spellings[rows.column(name, "column of the read options").name] = shared.model_copy(update=unset | given)
        return spellings

    @cached_property
    def checked(self) -> Relation:
        """The cells once every row is known to be sound. Raises, with the line, if one is not."""
        if all(file.is_tidy for file in self._files):
            return self._with_nulls(self._kept(self._stack()))
        try:
            rows = self._kept(self._stack())
            blank = all_of(sql("$cell IS NULL", cell=column(name)) for name in self._common_names(rows))
            if not self._engine.rows(rows.select([sql("BOOL_OR($blank)", blank=blank)]))[0][0]:
                return self._with_nulls(rows)
            if isinstance(rows.source, exp.Table):
                self._engine.session.workspace.drop(rows)
        except TransientError:
            raise
        except EngineError:
            pass  # DuckDB's line numbers leave out line breaks in cells, and it fails on some sound files
        with file_faults(self._engine.label):
            self._files = [
                file if file.is_tidy else file.tidied(self._engine.session, self._read) for file in self._files
            ]
        return self._with_nulls(self._kept(self._stack()))

    def place_of(self, name: str, cell: str) -> str:
        return next(filter(None, (file.place_of(name, cell) for file in self._files)), self._engine.label)

    def _common_names(self, rows: Relation) -> list[str]:
        """The columns that the files hold, as opposed to their folders."""
        return list({rows.column(name).name: None for file in self._files for name in file.layout.names})

    def _kept(self, rows: Relation) -> Relation:
        if sum(file.part.path.stat().st_size for file in self._files) > _MAX_BYTES_KEPT:
            return rows
        stored = self._engine.session.workspace.store(rows.select([sql("*")]), rows.label, self._engine)
        return replace(rows, source=stored.source)

    def _stack(self) -> Relation:
        alike: dict[object, list[CsvFile]] = {}
        for file in self._files:
            alike.setdefault(file.layout, []).append(file)
        partitions = dict.fromkeys(partition_names([file.part for file in self._files]), TEXT)
        groups = [
            with_partitions(self._scan(files, bool(partitions)), [file.part for file in files], partitions)
            for files in alike.values()
        ]
        reading = _merged([file.reading for file in self._files]) | {"files": len(self._files)}
        return replace(stacked(groups), reading=reading | ({"partitions": list(partitions)} if partitions else {}))

    def _scan(self, files: Sequence[CsvFile], name_parts: bool) -> Relation:
        engine, first = self._engine, files[0]
        layout = first.layout
        # `\N` is NULL only when bare, and only the reader sees quotes.
        given = self._read.null_values is not None or any(
            own.null_values is not None for own in self._read.columns.values()
        )
        nulls = [""] if given or first.reading["format"] != "csv" or layout.dialect.delimiter in "\\N" else ["", "\\N"]
        query = engine.native(
            "SELECT {kept} FROM read_csv({paths}, auto_detect = false, header = {header}, delim = {delimiter}, quote = '\"',"
            " escape = '\"', comment = '', strict_mode = true, compression = 'none', hive_partitioning = false,"
            " nullstr = [{nulls}], allow_quoted_nulls = false, max_line_size = {longest}, buffer_size = {buffer},"
            " filename = {part}, columns = {{{columns}}})",
            kept=[column(name) for name in (*layout.names, *[PART_COLUMN] * name_parts)],
            paths=path_list(engine, [file.part for file in files]),
            header=exp.Boolean(this=layout.header),
            delimiter=string(layout.dialect.delimiter),
            nulls=[string(marker) for marker in nulls],
            longest=number(longest := max(_MAX_STRICT_ROW_BYTES, *(file.longest_row for file in files))),
            buffer=number(4 * longest),
            part=string(PART_COLUMN) if name_parts else exp.false(),
            columns=[
                engine.native("{name}: 'VARCHAR'", name=string(name))
                for name in (*[_LINE_COLUMN] * layout.numbered, *layout.names)
            ],
        )
        columns = tuple(Column(name, TEXT) for name in layout.names)
        return Relation(engine, exp.Subquery(this=query), columns, first.part.name, loose_names=True)

    def _with_nulls(self, rows: Relation) -> Relation:
        """Apply the NULL markers that the options name."""
        if all(spelling.null_values is None for spelling in self.spellings.values()):
            return rows
        return rows.derive([(held, self._unless_null(held.name)) for held in rows.columns])

    def _unless_null(self, name: str) -> Node:
        markers = self.spellings[name].null_values
        markers = ["\\N"] if markers is None and self._files[0].reading["format"] == "csv" else markers
        if not markers:
            return column(name)
        template = "CASE WHEN {cell} NOT IN ({markers}) THEN {cell} END"
        return self._engine.native(template, cell=column(name), markers=[string(marker) for marker in markers])


def _merged(readings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each fact once, or a list where the files differ."""
    facts: dict[str, list[Any]] = {}
    for reading in readings:
        for key, value in reading.items():
            facts.setdefault(key, []).append(value)
    if "blank_rows_skipped" in facts:
        facts["blank_rows_skipped"] = [sum(facts["blank_rows_skipped"])]
    return {key: values[0] if len(set(values)) == 1 else sorted(set(values)) for key, values in facts.items()}
