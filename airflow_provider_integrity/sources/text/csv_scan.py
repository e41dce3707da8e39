"""The cells of text files as one relation, all text."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from ...model.errors import EngineError, InputError, TransientError
from ...model.read_options import ReadOptions, ValueFormat
from ...probe.engines.base import Engine
from ...probe.relation import Relation, name_key
from ...probe.sql import Node, column, number, sql, string, verbatim
from ...probe.types import TEXT, Column
from ...probe.workspace.transfer import pull
from ..column_types import JsonKind
from ..source_file import USUAL_ROW_BYTES, SourceFile, file_faults
from ..union_by_name import PATH_COLUMN, partition_names, path_list, stacked, with_partitions
from ..values.formats import null_if_among
from .csv_file import CsvFile
from .database_exports import ExportDialect

# Larger files are parsed again for each scan, which spares the disk a copy several times their size.
_MAX_BYTES_KEPT = 256 * 2**20
_LINE_COLUMN = "_integrity_line_"
# DuckDB takes the first line break for the line end even inside quotes, and its threads can lose their place in them.
_CAREFUL = r", new_line = '\n', parallel = false"
_ONLY_EMPTY = " WHERE CASE WHEN coalesce({cells}) IS NULL THEN true ELSE error('A row has too many cells.') END"
_ESCAPED_NULL = "\\N"


class TextScan:
    def __init__(self, engine: Engine, csv_files: Sequence[CsvFile], read: ReadOptions) -> None:
        self._engine, self._read = engine, read
        self._csv_files = [csv.for_duckdb(read) for csv in csv_files]
        _check_headers(csv_files)
        # Where there are escapes, only the rows' reader can tell NULL from text.
        is_plain_csv = csv_files[0].reading["format"] == "csv" and not ExportDialect.serves(read)
        self._usual_nulls = [_ESCAPED_NULL] if is_plain_csv else []
        self._nulls_given = any(value_format.null_values is not None for value_format in (read, *read.columns.values()))
        self.head = self._stack()
        """The columns, known before any scan. Its rows are not yet checked."""
        self.value_formats = self._value_formats()
        # Each file may write a column's name in its own way.
        self.json_kinds: dict[str, frozenset[JsonKind]] = {}
        for written, kinds in (column_kinds for csv in csv_files for column_kinds in csv.json_kinds.items()):
            name = self.head.column(written).name
            self.json_kinds[name] = kinds | self.json_kinds.get(name, kinds)
        self.json_columns = {
            name
            for name, kinds in self.json_kinds.items()
            if kinds == {JsonKind.NESTED} and self.value_formats[name].infer_types is not False
        }
        self.raw_encoding = _raw_encoding(csv_files, read)
        """If the file may hold bytes that are no text: the encoding that gives a cell's bytes back."""
        self.string_columns = {self.head.column(name).name for csv in csv_files for name in csv.string_columns}
        if csv_files[0].reading["format"] != "csv":
            self._protect_stored_numbers()

    @cached_property
    def rows(self) -> Relation:
        """The cells, once every row is known to be sound. Raises, with the line, if one is not."""
        with file_faults(self._engine.label):
            if (rows := self._as_they_stand()) is None:
                self._csv_files = [csv.tidied(self._read) for csv in self._csv_files]
                rows = self._kept(self._stack())
        if not self._nulls_given:
            return rows
        return rows.derive([(held, self._unless_null(held.name)) for held in rows.columns])

    def place_of(self, name: str, cell: str) -> str:
        return next(filter(None, (csv.place_of(name, cell) for csv in self._csv_files)), self._engine.label)

    def _protect_stored_numbers(self) -> None:
        """A decimal comma is how text writes numbers. It must not turn a stored 1.234 into 1234."""
        with_commas = {name for name, of in self.value_formats.items() if of.decimal == "," or of.thousands == "."}
        for name in with_commas - self.string_columns:
            self.value_formats[name] = self.value_formats[name].model_copy(update={"decimal": None, "thousands": None})
        if mixed := with_commas & self.string_columns:
            self._csv_files = [
                csv.tidied(self._read).with_decimal_commas(
                    {name for name in csv.layout.names if self.head.column(name).name in mixed}
                )
                for csv in self._csv_files
            ]
            self.head = self._stack()

    def _as_they_stand(self) -> Relation | None:
        """None if DuckDB fails on the files or may have misread one: only a closer look tells what is wrong."""
        groups = self._groups()
        try:
            rows = self._kept(self.head)
            blank_rows = [
                self._blank_rows(rows if len(groups) == 1 else self._scan(csv_files, False), csv_files)
                for csv_files in groups
                if not csv_files[0].is_sound
            ]
        except TransientError:
            raise
        except EngineError:
            return None
        if all(count == 0 for count in blank_rows):
            return rows
        if len(self._csv_files) == 1 and blank_rows[0]:
            return self._without_blank_rows(rows, blank_rows[0])
        if rows is not self.head:
            self._engine.session.workspace.drop(rows)
        return None

    def _blank_rows(self, rows: Relation, csv_files: Sequence[CsvFile]) -> int | None:
        """None unless every delimiter is accounted for, since DuckDB drops surplus cells that are NULL."""
        engine, layout = self._engine, csv_files[0].scanned.layout
        counts = [count for csv in csv_files if (count := csv.scanned.count_delimiters())]
        if len(counts) < len(csv_files):
            return None
        cells, delimiter = [column(name) for name in layout.names], string(layout.dialect.delimiter)
        inside = "sum(CASE WHEN contains({v}, {mark}) THEN strlen({v}) - strlen(replace({v}, {mark}, '')) END)"
        may_hold_one = cells if any(has_quotes for _, has_quotes in counts) else []
        total, filled, *quoted = rows.aggregate(
            sql("COUNT(*)"),
            engine.native("count(coalesce({cells}))", cells=cells),
            *(engine.native(inside, v=cell, mark=delimiter) for cell in may_hold_one),
        )
        explained = total * (len(cells) + layout.spare - 1) + sum(filter(None, quoted))
        if explained != sum(count for count, _ in counts):
            return None
        # To DuckDB, `\N` is as empty as a blank row's cell, or a spare one.
        if (filled < total or layout.spare) and any(csv.scanned.holds(_ESCAPED_NULL) for csv in csv_files):
            return None
        return int(total - filled)

    def _without_blank_rows(self, rows: Relation, count: int) -> Relation:
        (csv,) = self._csv_files
        if self._read.keep_blank_rows:
            csv.note_blank_rows(kept=count, skipped=0)
            return rows
        filled = self._engine.native("coalesce({cells}) IS NOT NULL", cells=list(map(column, csv.layout.names)))
        return replace(rows.where(filled), reading=rows.reading | csv.note_blank_rows(kept=0, skipped=count))

    def _kept(self, rows: Relation) -> Relation:
        return pull(rows) if sum(csv.size for csv in self._csv_files) <= _MAX_BYTES_KEPT else rows

    def _groups(self) -> list[list[CsvFile]]:
        alike: dict[object, list[CsvFile]] = {}
        for csv in self._csv_files:
            alike.setdefault(csv.form, []).append(csv)
        return list(alike.values())

    def _stack(self) -> Relation:
        partitions = dict.fromkeys(partition_names([csv.file for csv in self._csv_files]), TEXT)
        groups = [
            with_partitions(self._scan(csv_files, bool(partitions)), _scanned(csv_files), partitions)
            for csv_files in self._groups()
        ]
        reading = _merged([csv.reading for csv in self._csv_files]) | {"files": len(self._csv_files)}
        return replace(stacked(groups), reading=reading | ({"partitions": list(partitions)} if partitions else {}))

    def _scan(self, csv_files: Sequence[CsvFile], with_paths: bool) -> Relation:
        first = csv_files[0]
        query = first.own_query(self._engine, _scanned(csv_files), with_paths) or self._csv_query(csv_files, with_paths)
        columns = tuple(Column(name, TEXT) for name in first.layout.names)
        return Relation(self._engine, exp.Subquery(this=query), columns, first.file.name, loose_names=True)

    def _csv_query(self, csv_files: Sequence[CsvFile], with_paths: bool) -> Node:
        engine, layout = self._engine, csv_files[0].scanned.layout
        longest = max(USUAL_ROW_BYTES, *(csv.longest_row for csv in csv_files))
        # `\N` is NULL only when bare, and only the reader sees quotes.
        nulls = ["", *([] if self._nulls_given else self._usual_nulls)]
        spare = [f"_integrity_spare_{place}" for place in range(layout.spare)]
        stored = [*[_LINE_COLUMN] * layout.numbered, *layout.names, *spare]
        return engine.native(
            "SELECT {kept} FROM read_csv({paths}, auto_detect = false, header = {header}, delim = {delimiter},"
            " quote = '\"', escape = '\"', comment = '', strict_mode = true, compression = 'none',"
            " hive_partitioning = false, nullstr = [{nulls}], allow_quoted_nulls = false, max_line_size = {longest},"
            " buffer_size = {buffer}, filename = {filename}, columns = {{{columns}}}{careful}){checked}",
            checked=engine.native(_ONLY_EMPTY, cells=list(map(column, spare))) if spare else verbatim(""),
            careful=verbatim(_CAREFUL if csv_files[0].is_tidy else ""),
            kept=[column(name) for name in (*layout.names, *[PATH_COLUMN] * with_paths)],
            paths=path_list(engine, _scanned(csv_files)),
            header=exp.Boolean(this=layout.header),
            delimiter=string(layout.dialect.delimiter),
            nulls=[string(marker) for marker in nulls],
            longest=number(longest),
            buffer=number(4 * longest),
            filename=string(PATH_COLUMN) if with_paths else exp.false(),
            columns=[engine.native("{name}: 'VARCHAR'", name=string(name)) for name in stored],
        )

    def _value_formats(self) -> dict[str, ValueFormat]:
        """For each column, the file's options overlaid with its own."""
        shared = ValueFormat(**{option: getattr(self._read, option) for option in ValueFormat.model_fields})
        value_formats = dict.fromkeys((held.name for held in self.head.columns), shared)
        for name, own in self._read.columns.items():
            given = own.model_dump(exclude_none=True)
            implied: dict[str, Any] = {"infer_types": True} if own.date_format else {}
            for related in ({"decimal", "thousands"}, {"date_order", "date_format"}):
                implied |= dict.fromkeys(related) if given.keys() & related else {}
            found = self.head.column(name, "column of the read options")
            value_formats[found.name] = shared.model_copy(update=implied | given)
        return value_formats

    def _unless_null(self, name: str) -> Node:
        given = self.value_formats[name].null_values
        if self._read.written_by and given == self._read.null_values:
            return column(name)
        return null_if_among(self._engine, column(name), self._usual_nulls if given is None else given)


def _scanned(csv_files: Sequence[CsvFile]) -> list[SourceFile]:
    return [csv.scanned.file for csv in csv_files]


def _raw_encoding(csv_files: Sequence[CsvFile], read: ReadOptions) -> str | None:
    if not (read.tool and read.tool.raw_bytes):
        return None
    encoding: str = csv_files[0].reading.get("encoding", "utf-8")
    return "utf-8" if encoding.startswith("utf") else encoding


def _check_headers(csv_files: Sequence[CsvFile]) -> None:
    """Of a file that was split, only the first has a header, and each other would lose a row to one."""
    headed = [
        (csv, {name_key(name, loose=True) for name in csv.layout.names}) for csv in csv_files if csv.layout.header
    ]
    if unrelated := next((csv for csv, names in headed if names.isdisjoint(headed[0][1])), None):
        raise InputError(
            f"{unrelated.file.name} has no column in common with {headed[0][0].file.name}."
            " Give each file a header, or a glob that picks the files of one table."
        )


def _merged(readings: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each value once, or a list where the files differ."""
    found: dict[str, list[Any]] = {}
    for reading in readings:
        for key, value in reading.items():
            found.setdefault(key, []).append(value)
    if "blank_rows_skipped" in found:
        found["blank_rows_skipped"] = [sum(found["blank_rows_skipped"])]
    return {key: values[0] if len(set(values)) == 1 else sorted(set(values)) for key, values in found.items()}
