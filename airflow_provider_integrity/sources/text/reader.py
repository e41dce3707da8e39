"""Text formats as one relation of untyped cells. What DuckDB cannot read as it stands goes by way of a CSV copy."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ...model.errors import InputError
from ...model.read_options import FileFormat, ReadOptions
from ...probe.engines.base import Engine
from ...probe.relation import Relation, UntypedCells
from ...probe.workspace.column_names import check_names
from ..column_types import JSON, JsonCells
from ..source_file import MAX_ROW_BYTES, SourceFile, file_faults, scratch_path
from .csv_file import CsvFile, is_small
from .csv_layout import Layout, find_layout
from .csv_rows import Dialect
from .csv_scan import TextScan
from .database_exports import export_advice
from .to_utf8 import as_utf8
from .typed_columns import TypedColumns

_SHEET_DIALECT = {"delimiter": ",", "quote": '"', "escape": '"', "space_after_delimiter": False}


def open_text_files(
    engine: Engine, files: Sequence[SourceFile], kind: FileFormat, read: ReadOptions, as_json: Collection[str] = ()
) -> Relation:
    if read.written_by and kind == "xlsx":
        raise InputError(f"{files[0].name} is a workbook, and written_by is for delimited text.")
    kind = "csv" if read.written_by else kind  # an export of one JSON column looks like JSON Lines
    opened = [_open(engine, file, kind, read, as_json) for file in files]
    read = read.with_preset()
    csv_files = [csv for csv in opened if csv] or [_no_rows(engine, files[0], kind, read)]
    if empty := [file for file, csv in zip(files, opened, strict=True) if not csv]:
        engine.session.warn(f"{empty[0].name} is empty{f', as are {len(empty) - 1:,} more' * (len(empty) > 1)}.")
    scan = TextScan(engine, csv_files, read)
    types = TypedColumns(scan)
    columns = tuple(replace(held, meant=JSON) if held.name in scan.json_columns else held for held in scan.head.columns)
    cells = UntypedCells(types.infer, types.read_as)
    if kind == "jsonl":

        def reopened(names: set[str]) -> Relation:
            with file_faults(engine.label):
                return open_text_files(engine, files, kind, read, names)

        kinds = {name: held for name, held in scan.json_kinds.items() if not scan.value_formats[name].infer_types}
        cells = JsonCells(types.infer, types.read_as, kinds, reopened)
    return replace(scan.head, columns=columns, untyped=cells)


def _open(
    engine: Engine, file: SourceFile, kind: FileFormat, read: ReadOptions, as_json: Collection[str]
) -> CsvFile | None:
    session = engine.session
    reading: dict[str, Any] = {"format": kind}
    if file.compression != "none":
        reading["compression"] = file.compression
    if kind == "xlsx":
        from .xlsx import sheet_as_csv

        file, reading["sheet"] = sheet_as_csv(session, file, read)
        read = read.model_copy(update=_SHEET_DIALECT)
    else:
        file, reading["encoding"] = as_utf8(session, file, read)
    if kind == "jsonl" and not is_small(file):
        from .json_in_place import json_in_place

        if in_place := json_in_place(engine, file, reading, as_json):
            return in_place
    if kind == "jsonl":
        from .json_lines import json_as_csv

        return json_as_csv(session, file, reading, as_json)
    if read.written_by:
        _check_line_end(file, read)
        read, reading["written_by"] = read.with_preset(), read.written_by

    def advice_for(delimiter: str | None) -> str:
        may_be_export = kind == "csv" and read.escape is None
        return (
            export_advice(session, file, delimiter, nulls_given=read.null_values is not None) if may_be_export else ""
        )

    try:
        layout = find_layout(session, file, read)
    except InputError as error:
        advice = advice_for(read.delimiter)
        raise InputError(f"{error.message}{advice and f' The file {advice}'}", detail=error.detail) from None
    if layout is None:
        return None
    if advice := advice_for(layout.dialect.delimiter):
        session.warn(f"{file.name} {advice}")
    unit = "row" if kind == "xlsx" else "line"
    if layout.titled:
        session.warn(
            f"The header of {file.name} was found at {unit} {layout.skipped + 1}, and what is above it was skipped."
            " To settle that, set skip_rows."
        )
    found = {
        "delimiter": kind == "csv" and layout.dialect.delimiter,
        "skip_rows": layout.skipped,
        "skip_footer": read.skip_footer,
        "space_after_delimiter": layout.dialect.spaced,
    }
    reading |= {key: value for key, value in found.items() if value}
    csv = CsvFile(session, file, layout, reading, unit=unit, advice=advice and f"The file {advice}")
    return replace(csv, string_columns=csv.quoted_columns(read)) if kind == "xlsx" else csv


def _check_line_end(file: SourceFile, read: ReadOptions) -> None:
    """To a tool that does not escape a carriage return, one before each line end could as well be data."""
    if read.line_end or read.with_preset().line_end != "lf":
        return
    with file.path.open("rb") as stream:
        first = stream.readline(MAX_ROW_BYTES)
        stream.seek(max(file.path.stat().st_size - 2, 0))
        if first.endswith(b"\r\n") and stream.read() == b"\r\n":
            raise InputError(
                f"The lines of {file.name} end in CRLF, and {read.written_by} ends them in LF."
                " Set line_end to crlf, or to lf if the carriage return belongs to the last cell."
            )


def _no_rows(engine: Engine, file: SourceFile, kind: FileFormat, read: ReadOptions) -> CsvFile:
    if not read.column_names:
        raise InputError(f"{engine.label} is empty, and names no columns. If it may have no rows, set column_names.")
    check_names(read.column_names, file.name)
    (path := scratch_path(engine.session)).touch()
    layout = Layout(Dialect(), tuple(read.column_names), skipped=0, header=False)
    return CsvFile(engine.session, replace(file, path=path), layout, {"format": kind}, is_tidy=True)
