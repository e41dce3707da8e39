"""Text formats as one relation of untyped cells. JSON Lines and xlsx get there by way of a CSV copy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ....model.errors import InputError
from ....model.reading import FileFormat, ReadOptions
from ...engines.base import Engine
from ...relation import Relation, UntypedCells
from ...session import Session
from ..held_types import JSON
from ..limits import check_names
from ..parts import Part, scratch_path
from ..values.typed_columns import TypedColumns
from .csv_file import CsvFile
from .csv_layout import Layout, find_layout
from .csv_rows import Dialect
from .encoding import as_utf8
from .scan import TextScan

_SHEET_DIALECT = {"delimiter": ",", "quote": '"', "escape": '"', "space_after_delimiter": False}


def open_text_files(engine: Engine, parts: Sequence[Part], kind: FileFormat, read: ReadOptions) -> Relation:
    opened = [_open(engine.session, part, kind, read) for part in parts]
    files = [file for file in opened if file] or [_no_rows(engine, parts[0], kind, read)]
    if empty := [part for part, file in zip(parts, opened, strict=True) if not file]:
        engine.session.warn(f"{empty[0].name} is empty{f', as are {len(empty) - 1:,} more' * (len(empty) > 1)}.")
    scan = TextScan(engine, files, read)
    types = TypedColumns(scan)
    columns = tuple(replace(held, meant=JSON) if held.name in scan.json_columns else held for held in scan.head.columns)
    return replace(scan.head, columns=columns, untyped=UntypedCells(types.infer, types.read_as))


def _open(session: Session, part: Part, kind: FileFormat, read: ReadOptions) -> CsvFile | None:
    reading: dict[str, Any] = {"format": kind}
    if part.compression != "none":
        reading["compression"] = part.compression
    if kind == "xlsx":
        from .workbook import sheet_as_csv

        part, reading["sheet"] = sheet_as_csv(session, part, read)
        read = read.model_copy(update=_SHEET_DIALECT)
    else:
        part, reading["encoding"] = as_utf8(session, part, read)
    if kind == "jsonl":
        from .json_lines import json_as_csv

        return json_as_csv(session, part, reading)
    if (layout := find_layout(part, read)) is None:
        return None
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
    file = CsvFile(part, layout, reading | {key: value for key, value in found.items() if value}, unit=unit)
    return replace(file, string_columns=file.quoted_columns(read)) if kind == "xlsx" else file


def _no_rows(engine: Engine, part: Part, kind: FileFormat, read: ReadOptions) -> CsvFile:
    if not read.column_names:
        raise InputError(f"{engine.label} is empty, and names no columns. If it may have no rows, set column_names.")
    check_names(read.column_names, part.name)
    (path := scratch_path(engine.session)).touch()
    layout = Layout(Dialect(), tuple(read.column_names), skipped=0, header=False)
    return CsvFile(replace(part, path=path), layout, {"format": kind}, is_tidy=True)
