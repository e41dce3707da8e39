"""Text cells that stand for a list, struct or map, respelled as the JSON that such a column's values have."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from ...engines.base import Engine
from ...json_text import respell_json
from ...python_functions import python_function
from ...sql import Node, string
from ...types import ColumnType, Kind
from .nested_syntax import (
    Members,
    Number,
    Record,
    Word,
    from_duckdb,
    from_json,
    from_postgres,
    from_python,
    is_unlike_duckdb,
)

_Shape = tuple[str, bool, bool, Sequence[tuple[str, "_Shape"]]]
"""A type's kind, whether it is zoned, whether it is padded, and its fields."""
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity"}
_TRUTH = {"t": "true", "true": "true", "f": "false", "false": "false"}
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)[ T](?P<clock>\d\d:\d\d:\d\d)(?P<part>\.\d+)?"
    r"(?:Z| UTC|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?(?::(?P<seconds>\d\d))?)?"
)


def as_nested(engine: Engine, cell: Node, of: ColumnType, *, only_json: bool) -> Node:
    """NULL for a cell that spells no value of that type."""
    return python_function(
        engine, read_json_as if only_json else read_nested_as, [cell, string(json.dumps(_shape(of)))]
    )


def read_json_as(text: str, shape: str) -> str | None:
    return _read(text, _loaded(shape), from_json)


def read_nested_as(text: str, shape: str) -> str | None:
    alike = (from_python, from_duckdb) if is_unlike_duckdb(text) else (from_duckdb, from_python)
    return _read(text, _loaded(shape), from_json, from_postgres, *alike)


def _shape(of: ColumnType) -> _Shape:
    return of.kind, of.zoned, of.padded, [(name, _shape(inner)) for name, inner in of.fields]


_loaded = lru_cache(json.loads)


def _read(text: str, shape: _Shape, *parsers: Callable[[str], Any]) -> str | None:
    for parse in parsers:
        with suppress(ValueError, OverflowError, RecursionError):
            return _spelled(parse(text), shape)
    return None


def _spelled(value: Any, shape: _Shape) -> str:
    kind, _, _, fields = shape
    if value is None:
        return "null"
    if kind == Kind.JSON:
        return _found(respell_json(value)) if type(value) is Word else _as_written(value)
    if not fields:
        return _scalar(value, shape)
    if type(value) is Word:  # PostgreSQL quotes a composite value inside another
        return _spelled(from_postgres(value), shape)
    if kind == Kind.LIST and isinstance(value, list):
        element = fields[0][1]
        # PostgreSQL's arrays have any number of dimensions.
        shapes = (
            shape if isinstance(item, list) and element[0] not in (Kind.LIST, Kind.JSON) else element for item in value
        )
        return "[" + ",".join(map(_spelled, value, shapes)) + "]"
    if kind == Kind.MAP and isinstance(value, Members):
        return _object([(_key(key), _spelled(member, fields[1][1])) for key, member in value.pairs])
    if kind == Kind.STRUCT and isinstance(value, Members | Record):
        members = value.fields if isinstance(value, Record) else _in_order(value, [name for name, _ in fields])
        return _object([(name, _spelled(member, of)) for (name, of), member in zip(fields, members, strict=True)])
    raise ValueError("another kind of value")


def _in_order(members: Members, names: Sequence[str]) -> list[Any]:
    """Spark and BigQuery leave out a field that is NULL."""
    by_name = {_key(key).casefold(): member for key, member in members.pairs}
    if len(by_name) < len(members.pairs) or not by_name.keys() <= set(map(str.casefold, names)):
        raise ValueError("a field is repeated or unknown")
    return [by_name.get(name.casefold()) for name in names]


def _scalar(value: Any, shape: _Shape) -> str:
    kind, zoned, padded, _ = shape
    if kind == Kind.BOOLEAN:
        return (
            json.dumps(value) if isinstance(value, bool) else _found(_TRUTH.get(value) if type(value) is Word else None)
        )
    if not isinstance(value, str):
        raise ValueError("another kind of value")
    if kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT):  # BigQuery writes a wide number as a string
        return value if _NUMBER.fullmatch(value) else _found(_NOT_FINITE.get(value.lower()))
    if type(value) is Number:
        raise ValueError("a number is no text")
    if kind == Kind.TIMESTAMP and (moment := _MOMENT.fullmatch(value)):
        value = _in_utc(moment) + "+00" * zoned
    elif kind == Kind.TIME and re.fullmatch(r"[\d:]+\.\d+", value):
        value = value.rstrip("0").rstrip(".")
    elif kind == Kind.UUID:
        value = value.lower()
    return _quoted(value.rstrip(" ") if padded else value)


def _in_utc(moment: re.Match[str]) -> str:
    offset = timedelta(**{unit: int(moment[unit] or 0) for unit in ("hours", "minutes", "seconds")})
    local = datetime.fromisoformat(f"{moment['day']} {moment['clock']}")
    in_utc = local + offset if moment["sign"] == "-" else local - offset
    return in_utc.isoformat(sep=" ") + (moment["part"] or "").rstrip("0").rstrip(".")


def _as_written(value: Any) -> str:
    if isinstance(value, Members):
        return _object([(_key(key), _as_written(member)) for key, member in value.pairs])
    if isinstance(value, list):
        return "[" + ",".join(map(_as_written, value)) + "]"
    if isinstance(value, Word | Record):
        raise ValueError("not JSON")
    return value if type(value) is Number else json.dumps(value)


def _object(members: Sequence[tuple[str, str]]) -> str:
    return "{" + ",".join(f"{_quoted(key)}:{member}" for key, member in members) + "}"


def _key(key: Any) -> str:
    return _found(key if isinstance(key, str) else None)


def _quoted(text: str) -> str:
    text.encode()  # raises on half of a surrogate pair, which JSON can spell
    return json.dumps(text, ensure_ascii=False)


def _found(text: str | None) -> str:
    if text is None:
        raise ValueError("no such value")
    return text
