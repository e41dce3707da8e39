"""JSON Lines as rows of cells. Numbers keep their digits: DuckDB's reader would pass them through floats."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from ...model.errors import InputError, RefusedError
from ...probe.relation import name_key
from ...probe.session import Session
from ...probe.workspace.column_names import MAX_COLUMNS, check_names
from ..column_types import JsonKind
from ..source_file import (
    MAX_ARRAY_BYTES,
    MAX_ROW_BYTES,
    SourceFile,
    array_too_large,
    row_too_long,
    scratch_path,
)
from ..values.formats import is_informative
from ..values.nested import Number
from .csv_file import CsvFile
from .csv_layout import Layout
from .csv_rows import Dialect, Quoted, plain_line
from .to_utf8 import open_utf8

_BARE_EXPONENT = re.compile(r"[eE](?=\d)")  # in a cell, 1e5 could be a code


_KINDS = {str: JsonKind.STRING, Number: JsonKind.NUMBER, bool: JsonKind.BOOLEAN}


class _RepeatedKeyError(ValueError):
    pass


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError
    return members


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_members)


class JsonRows:
    """Makes rows of objects. The cells of the columns `as_json` are written as JSON, whatever they hold."""

    def __init__(self, as_json: Collection[str]) -> None:
        self._json_keys = {name_key(name, loose=True) for name in as_json}
        self.kinds: dict[str, set[JsonKind]] = {}
        """Every key so far, and what it has held."""

    def column_kinds(self) -> dict[str, frozenset[JsonKind]]:
        return {name: frozenset(kinds) for name, kinds in self.kinds.items()}

    def string_columns(self) -> frozenset[str]:
        return frozenset(name for name, kinds in self.kinds.items() if JsonKind.STRING in kinds)

    def stays_json(self, name: str) -> bool:
        return name_key(name, loose=True) in self._json_keys

    def cells(self, members: dict[str, Any]) -> list[str]:
        if self._json_keys:
            members = {
                name: Quoted(_json_text(value)) if value is not None and self.stays_json(name) else value
                for name, value in members.items()
            }
        for name, value in members.items():
            if (seen := self.kinds.get(name)) is None:
                name.encode()  # raises on half of a surrogate pair
                seen = self.kinds[name] = set()
            if value is not None and (kind := _KINDS.get(type(value), JsonKind.NESTED)) not in seen:
                seen.add(JsonKind.MARKER if kind is JsonKind.STRING and not is_informative(value) else kind)
        return [_cell(members.get(name)) for name in self.kinds]


def json_as_csv(
    session: Session, file: SourceFile, reading: dict[str, Any], as_json: Collection[str]
) -> CsvFile | None:
    """A copy in strict CSV, with a column for every key of any line. None if there are no objects."""
    rows, path = JsonRows(as_json), scratch_path(session)
    names = rows.kinds
    while True:
        first_width, longest = None, 0
        with path.open("w", encoding="utf-8", newline="") as copy:
            for line, members in _objects(session, file):
                try:
                    longest = max(longest, copy.write(plain_line([str(line), *rows.cells(members)])))
                except (UnicodeEncodeError, RecursionError):
                    raise InputError(
                        f"{file.name}, line {line}: half of a surrogate pair, or nesting too deep."
                    ) from None
                first_width = len(names) if first_width is None else first_width
                if len(names) > MAX_COLUMNS:
                    raise RefusedError(
                        f"{file.name} has more than the limit of {MAX_COLUMNS:,} columns, by line {line}."
                    )
        if first_width is None:
            return None
        if first_width == len(names):  # else a key came late, and the rows before it are short
            break
    check_names(list(names), file.name)
    layout = Layout(Dialect(), tuple(names), skipped=0, header=False, numbered=True)
    return CsvFile(
        session,
        replace(file, path=path),
        layout,
        reading,
        is_tidy=True,
        json_kinds=rows.column_kinds(),
        string_columns=rows.string_columns(),
        longest_row=4 * longest,
    )


def line_of(session: Session, file: SourceFile, as_json: Collection[str], name: str, cell: str) -> int | None:
    """Where a column first holds this cell."""
    rows = JsonRows(as_json)
    lines = (line for line, members in _objects(session, file) if rows.cells({name: members.get(name)}) == [cell])
    return next(lines, None)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is Number:
        return _BARE_EXPONENT.sub("e+", value)
    return Quoted(value if isinstance(value, str) else _json_text(value))


def _json_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json_text(key)}:{_json_text(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json_text, value)) + "]"
    return value if type(value) is Number else json.dumps(value, ensure_ascii=False)


def _objects(session: Session, file: SourceFile) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_utf8(session, file.path, newline=None) as stream:
        if stream.read(4096).lstrip().startswith("["):
            yield from _array(session, file)
            return
        stream.seek(0)
        for line, text in enumerate(iter(lambda: stream.readline(MAX_ROW_BYTES + 1), ""), 1):
            if len(text) > MAX_ROW_BYTES:
                raise row_too_long(file.name, line)
            if text.strip():
                yield line, parsed_object(text, file, line)


def parsed_object(text: str, file: SourceFile, line: int) -> dict[str, Any]:
    return _object(_parsed(text.rstrip("\n"), file, line), f"{file.name}, line {line}")


def _array(session: Session, file: SourceFile) -> Iterator[tuple[int, dict[str, Any]]]:
    if file.path.stat().st_size > MAX_ARRAY_BYTES:
        raise array_too_large(file.name)
    for place, value in enumerate(_parsed(file.path.read_text("utf-8"), file, 1), 1):
        session.pause(0)
        yield place, _object(value, f"{file.name}, item {place}")


def _parsed(text: str, file: SourceFile, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}: column {error.colno}). The file may be cut off"
        raise InputError(
            f"{file.name}, line {line + error.lineno - 1}: {problem}, or not have one object a line."
        ) from None
    except _RepeatedKeyError:
        raise InputError(f"{file.name}, line {line}: an object has one key twice.") from None
    except RecursionError:
        raise InputError(f"{file.name}, line {line}: the JSON is nested too deeply.") from None


def _object(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: each row must be a JSON object.")
    return value
