"""Text formats as one relation of untyped cells. JSON Lines and xlsx get there by way of a CSV copy."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ...model.errors import InputError
from ...model.read_options import FileFormat, ReadOptions
from ...probe.engines.base import Engine
from ...probe.relation import Relation, UntypedCells
from ...probe.session import Session
from ..column_types import JSON, JsonCells
from ..source_file import MAX_ROW_BYTES, SourceFile, check_names, file_faults, scratch_path
from ..values.typed_columns import TypedColumns
from .csv_file import CsvFile
from .csv_layout import Layout, find_layout
from .csv_rows import Dialect
from .csv_scan import TextScan
from .database_exports import export_advice
from .encoding import as_utf8

_SHEET_DIALECT = {"delimiter": ",", "quote": '"', "escape": '"', "space_after_delimiter": False}


def open_text_files(
    engine: Engine, parts: Sequence[SourceFile], kind: FileFormat, read: ReadOptions, as_json: Collection[str] = ()
) -> Relation:
    if read.written_by and kind == "xlsx":
        raise InputError(f"{parts[0].name} is a workbook, and written_by is for delimited text.")
    kind = "csv" if read.written_by else kind  # an export of one JSON column looks like JSON Lines
    opened = [_open(engine.session, part, kind, read, as_json) for part in parts]
    read = read.with_preset()
    files = [file for file in opened if file] or [_no_rows(engine, parts[0], kind, read)]
    if empty := [part for part, file in zip(parts, opened, strict=True) if not file]:
        engine.session.warn(f"{empty[0].name} is empty{f', as are {len(empty) - 1:,} more' * (len(empty) > 1)}.")
    scan = TextScan(engine, files, read)
    types = TypedColumns(scan)
    columns = tuple(replace(held, meant=JSON) if held.name in scan.json_columns else held for held in scan.head.columns)
    cells = UntypedCells(types.infer, types.read_as)
    if kind == "jsonl":

        def reopened(names: set[str]) -> Relation:
            with file_faults(engine.label):
                return open_text_files(engine, parts, kind, read, names)

        kinds = {name: held for name, held in scan.json_kinds.items() if not scan.spellings[name].infer_types}
        cells = JsonCells(types.infer, types.read_as, kinds, reopened)
    return replace(scan.head, columns=columns, untyped=cells)


def _open(
    session: Session, part: SourceFile, kind: FileFormat, read: ReadOptions, as_json: Collection[str]
) -> CsvFile | None:
    reading: dict[str, Any] = {"format": kind}
    if part.compression != "none":
        reading["compression"] = part.compression
    if kind == "xlsx":
        from .xlsx import sheet_as_csv

        part, reading["sheet"] = sheet_as_csv(session, part, read)
        read = read.model_copy(update=_SHEET_DIALECT)
    else:
        part, reading["encoding"] = as_utf8(session, part, read)
    if kind == "jsonl":
        from .json_lines import json_as_csv

        return json_as_csv(session, part, reading, as_json)
    if read.written_by:
        _check_line_end(part, read)
        read, reading["written_by"] = read.with_preset(), read.written_by

    def advice_for(delimiter: str | None) -> str:
        may_be_export = kind == "csv" and read.escape is None
        return (
            export_advice(session, part, delimiter, nulls_given=read.null_values is not None) if may_be_export else ""
        )

    try:
        layout = find_layout(session, part, read)
    except InputError as error:
        advice = advice_for(read.delimiter)
        raise InputError(f"{error.message}{advice and f' The file {advice}'}", detail=error.detail) from None
    if layout is None:
        return None
    if advice := advice_for(layout.dialect.delimiter):
        session.warn(f"{part.name} {advice}")
    unit = "row" if kind == "xlsx" else "line"
    if layout.titled:
        session.warn(
            f"The header of {part.name} was found at {unit} {layout.skipped + 1}, and what is above it was skipped."
            " To settle that, set skip_rows."
        )
    found = {
        "delimiter": kind == "csv" and layout.dialect.delimiter,
        "skip_rows": layout.skipped,
        "skip_footer": read.skip_footer,
        "space_after_delimiter": layout.dialect.spaced,
    }
    reading |= {key: value for key, value in found.items() if value}
    file = CsvFile(session, part, layout, reading, unit=unit, advice=advice and f"The file {advice}")
    return replace(file, string_columns=file.quoted_columns(read)) if kind == "xlsx" else file


def _check_line_end(part: SourceFile, read: ReadOptions) -> None:
    """To a tool that does not escape a carriage return, one before each line end could as well be data."""
    if read.line_end or read.with_preset().line_end != "lf":
        return
    with part.path.open("rb") as file:
        first = file.readline(MAX_ROW_BYTES)
        file.seek(max(part.path.stat().st_size - 2, 0))
        if first.endswith(b"\r\n") and file.read() == b"\r\n":
            raise InputError(
                f"The lines of {part.name} end in CRLF, and {read.written_by} ends them in LF."
                " Set line_end to crlf, or to lf if the carriage return belongs to the last cell."
            )


def _no_rows(engine: Engine, part: SourceFile, kind: FileFormat, read: ReadOptions) -> CsvFile:
    if not read.column_names:
        raise InputError(f"{engine.label} is empty, and names no columns. If it may have no rows, set column_names.")
    check_names(read.column_names, part.name)
    (path := scratch_path(engine.session)).touch()
    layout = Layout(Dialect(), tuple(read.column_names), skipped=0, header=False)
    return CsvFile(engine.session, replace(part, path=path), layout, {"format": kind}, is_tidy=True)
