"""JSON Lines as rows of cells. Numbers keep their digits: DuckDB's reader would pass them through floats."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from ....model.errors import InputError, RefusedError
from ...session import Session
from ..limits import MAX_COLUMNS, MAX_ROW_BYTES, check_names, row_too_long
from ..parts import Part, scratch_path
from ..values.spellings import is_telling
from .csv_file import CsvFile
from .csv_layout import Layout
from .csv_rows import Dialect, Quoted, plain_line

_MAX_ARRAY_BYTES = 64 * 2**20
_BARE_EXPONENT = re.compile(r"[eE](?=\d)")  # in a cell, 1e5 could be a code


class _Number(str):
    __slots__ = ()


class _Untelling:
    """Stands for the type of a string, such as "NaN", that could be among values of any kind."""


class _RepeatedKeyError(ValueError):
    pass


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _RepeatedKeyError
    return members


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=_members)


def json_as_csv(session: Session, part: Part, reading: dict[str, Any]) -> CsvFile | None:
    """A copy in strict CSV, with a column for every key of any line. None if there are no objects."""
    names: dict[str, set[type]] = {}  # the types of each column's values
    path = scratch_path(session)
    while True:
        first_width, longest = None, 0
        with path.open("w", encoding="utf-8", newline="") as copy:
            for count, (line, members) in enumerate(_objects(part)):
                if not count % 20_000:
                    session.pause(0)
                try:
                    cells = [str(line), *_cells(members, names)]
                    longest = max(longest, copy.write(plain_line(cells)))
                except (UnicodeEncodeError, RecursionError):
                    raise InputError(
                        f"{part.name}, line {line}: half of a surrogate pair, or nesting too deep."
                    ) from None
                first_width = len(names) if first_width is None else first_width
                if len(names) > MAX_COLUMNS:
                    raise RefusedError(
                        f"{part.name} has more than the limit of {MAX_COLUMNS:,} columns, by line {line}."
                    )
        if first_width is None:
            return None
        if first_width == len(names):  # else a key came late, and the rows before it are short
            break
    check_names(list(names), part.name)
    layout = Layout(Dialect(), tuple(names), skipped=0, header=False, numbered=True)

    def holding(*types: type) -> frozenset[str]:
        return frozenset(name for name, seen in names.items() if seen.intersection(types))

    return CsvFile(
        replace(part, path=path),
        layout,
        reading,
        is_tidy=True,
        json_columns=holding(dict, list),
        flat_columns=holding(str, _Untelling, _Number, bool),
        string_columns=holding(str),
        longest_row=4 * longest,
    )


def _cells(members: dict[str, Any], names: dict[str, set[type]]) -> list[str]:
    """The object as a row. The type of each value is noted in `names`."""
    for name, value in members.items():
        seen = names.setdefault(name, set())
        if type(value) not in seen:
            seen.add(_Untelling if type(value) is str and not is_telling(value) else type(value))
    return [_cell(members.get(name)) for name in names]


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if type(value) is _Number:
        return _BARE_EXPONENT.sub("e+", value)
    return Quoted(value if isinstance(value, str) else _spelled(value))


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_spelled(key)}:{_spelled(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled, value)) + "]"
    return value if type(value) is _Number else json.dumps(value, ensure_ascii=False)


def _objects(part: Part) -> Iterator[tuple[int, dict[str, Any]]]:
    with part.path.open(encoding="utf-8") as file:
        if file.read(4096).lstrip().startswith("["):
            yield from _array(part)
            return
        file.seek(0)
        for line, text in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), ""), 1):
            if len(text) > MAX_ROW_BYTES:
                raise row_too_long(part.name, line)
            if text.strip():
                yield line, _object(_parsed(text.rstrip("\n"), part, line), f"{part.name}, line {line}")


def _array(part: Part) -> Iterator[tuple[int, dict[str, Any]]]:
    if part.path.stat().st_size > _MAX_ARRAY_BYTES:
        raise RefusedError(
            f"{part.name} is one JSON array of more than {_MAX_ARRAY_BYTES // 2**20} MiB. Write one object a line."
        )
    for place, value in enumerate(_parsed(part.path.read_text("utf-8"), part, 1), 1):
        yield place, _object(value, f"{part.name}, item {place}")


def _parsed(text: str, part: Part, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}: column {error.colno}). The file may be cut off"
        raise InputError(
            f"{part.name}, line {line + error.lineno - 1}: {problem}, or not have one object a line."
        ) from None
    except _RepeatedKeyError:
        raise InputError(f"{part.name}, line {line}: an object has one key twice.") from None
    except RecursionError:
        raise InputError(f"{part.name}, line {line}: the JSON is nested too deeply.") from None


def _object(value: Any, place: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: each row must be a JSON object.")
    return cast(dict[str, Any], value)
