"""Text cells that stand for a list, struct or map, as JSON, PostgreSQL, DuckDB and Python write one."""

import json
import re
from ast import literal_eval
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from ...probe.engines.base import Engine
from ...probe.sql import Node, string
from ...probe.types import ColumnType, Kind
from ...probe.workspace.python_functions import canonical_json_text, python_function

_Shape = tuple[str, bool, bool, Sequence[tuple[str, "_Shape"]]]
"""A type's kind, whether it is zoned, whether it is padded, and its fields."""
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity"}
_TRUTH = {"t": "true", "true": "true", "f": "false", "false": "false"}
_MOMENT = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)[ T](?P<clock>\d\d:\d\d:\d\d)(?P<part>\.\d+)?"
    r"(?:Z| UTC|(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?(?::(?P<seconds>\d\d))?)?"
)


class Word(str):
    """A value written with no type of its own. It may be text, a number or a whole nested value."""

    __slots__ = ()


class Number(str):
    """A JSON number, with all its digits."""

    __slots__ = ()


@dataclass(frozen=True)
class Members:
    """Of an object, struct or map, as written."""

    pairs: list[tuple[Any, Any]]


@dataclass(frozen=True)
class Composite:
    """PostgreSQL's composite value, whose fields go by their order."""

    fields: list[Word | None]


_JSON = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=Members)
_BOUNDS = re.compile(r"(\[-?\d+:-?\d+\])+=")
_POSTGRES_TOKEN = re.compile(r' *(?:(?P<mark>[{},])|"(?P<quoted>(?:[^"\\]|\\.)*+)"|(?P<bare>[^{},"\\]+))', re.DOTALL)
_DUCKDB_TOKEN = re.compile(
    r""" *(?:(?P<mark>[][{},:=])|'(?P<quoted>(?:[^'\\]|\\['\\])*+)'|(?P<bare>[^][{},:='"]+))""", re.DOTALL
)
_PYTHON_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|None|True|False|nan|inf|["']""",
    re.DOTALL,
)
_PYTHON_WORDS = {"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity"}
_PYTHON_TEXT = re.compile(r"""(['"])(?:[^\\\n\r\0]|\\[\\'nrtxuU])*\1""")
_NEEDLESS_QUOTES = re.compile(r"(?<!\\)'(?!(?i:null)')\w[\w .@/-]*+(?<! )'(?!:)")
_RECORD_FIELD = re.compile(r'(?:"(?P<quoted>(?:[^"\\]|\\.|"")*+)"|(?P<bare>[^,()"\\]*))(?:,|(?P<last>\)\Z))', re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_RECORD_ESCAPE = re.compile(r'[\\"](.)', re.DOTALL)


def from_postgres(text: str) -> Any:
    """`{1,"a b",NULL}` or `(1,"a b",)`. An array's bounds do not count."""
    if text.startswith("("):
        return _record(text)
    bounds = _BOUNDS.match(text)
    return _Tokens(text[bounds.end() if bounds else 0 :], _POSTGRES_TOKEN, "{}").whole()


def from_duckdb(text: str) -> Any:
    """`[1, 'a,b', NULL]`, `{'x': 1}` or `{k=v}`."""
    return _Tokens(text, _DUCKDB_TOKEN, "[]").whole()


def from_python(text: str) -> Any:
    """`['a', None]` or `{'x': True}`, as pandas writes a cell."""
    return _JSON.decode(_PYTHON_TOKEN.sub(_as_json, text))


def _as_json(token: re.Match[str]) -> str:
    if token[0] in _PYTHON_WORDS:
        return _PYTHON_WORDS[token[0]]
    with suppress(SyntaxError):
        if _PYTHON_TEXT.fullmatch(token[0]):
            return json.dumps(literal_eval(token[0]))
    raise ValueError("not a string as Python writes it")


def _record(text: str) -> Composite:
    fields: list[Word | None] = []
    at = 1
    while field := _RECORD_FIELD.match(text, at):
        if field["quoted"] is None:
            fields.append(Word(field["bare"]) if field["bare"] else None)
        else:
            fields.append(Word(_RECORD_ESCAPE.sub(r"\1", field["quoted"])))
        if field["last"]:
            return Composite(fields)
        at = field.end()
    raise ValueError("not a composite value")


class _Tokens:
    def __init__(self, text: str, token: re.Pattern[str], list_brackets: str) -> None:
        self._text, self._token, self._at = text, token, 0
        self._opens_list, self._closes_list = list_brackets[0], list_brackets[1]

    def whole(self) -> Any:
        value = self._value()
        if self._at < len(self._text) or not isinstance(value, list | Members):
            raise ValueError("not one nested value")
        return value

    def _value(self) -> Any:
        if self._takes(self._opens_list):
            return self._items(self._value, self._closes_list)
        if self._takes("{"):
            return Members(self._items(self._member, "}"))
        token = self._token.match(self._text, self._at)
        if token is None or token["mark"]:
            raise ValueError("a value is missing")
        self._at = token.end()
        if token["quoted"] is not None:
            return Word(_ESCAPE.sub(r"\1", token["quoted"]))
        if token["bare"] != token["bare"].strip(" "):
            raise ValueError("the spaces may be part of the value")
        return None if token["bare"] == "NULL" else Word(token["bare"])

    def _member(self) -> tuple[Any, Any]:
        key = self._value()
        if not self._takes(":="):
            raise ValueError("a key has no value")
        return key, self._value()

    def _items(self, item: Any, closing: str) -> list[Any]:
        items: list[Any] = []
        while not self._takes(closing):
            if items and not self._takes(","):
                raise ValueError("a comma is missing")
            items.append(item())
        return items

    def _takes(self, marks: str) -> bool:
        token = self._token.match(self._text, self._at)
        if token and token["mark"] and token["mark"] in marks:
            self._at = token.end()
            return True
        return False


def as_nested(engine: Engine, cell: Node, of: ColumnType, *, only_json: bool) -> Node:
    """NULL for a cell that holds no value of that type."""
    return python_function(
        engine, read_json_as if only_json else read_nested_as, [cell, string(json.dumps(_shape(of)))]
    )


def read_json_as(text: str, shape: str) -> str | None:
    return _read(text, _loaded(shape), _JSON.decode)


def read_nested_as(text: str, shape: str) -> str | None:
    # DuckDB quotes a value only where it must. To it, a bare None is text.
    alike = (from_python, from_duckdb) if _NEEDLESS_QUOTES.search(text) else (from_duckdb, from_python)
    return _read(text, _loaded(shape), _JSON.decode, from_postgres, *alike)


def _shape(of: ColumnType) -> _Shape:
    return of.kind, of.zoned, of.padded, [(name, _shape(inner)) for name, inner in of.fields]


_loaded = lru_cache(json.loads)


def _read(text: str, shape: _Shape, *parsers: Callable[[str], Any]) -> str | None:
    for parse in parsers:
        with suppress(ValueError, OverflowError, RecursionError):
            return _canonical_json(parse(text), shape)
    return None


def _canonical_json(value: Any, shape: _Shape) -> str:
    kind, _, _, fields = shape
    if value is None:
        return "null"
    if kind == Kind.JSON:
        return _found(canonical_json_text(value)) if type(value) is Word else _as_written(value)
    if not fields:
        return _scalar(value, shape)
    if type(value) is Word:  # PostgreSQL quotes a composite value inside another
        return _canonical_json(from_postgres(value), shape)
    if kind == Kind.LIST and isinstance(value, list):
        element = fields[0][1]
        # PostgreSQL's arrays have any number of dimensions.
        shapes = (
            shape if isinstance(item, list) and element[0] not in (Kind.LIST, Kind.JSON) else element for item in value
        )
        return "[" + ",".join(map(_canonical_json, value, shapes)) + "]"
    if kind == Kind.MAP and isinstance(value, Members):
        return _object([(_key(key), _canonical_json(member, fields[1][1])) for key, member in value.pairs])
    if kind == Kind.STRUCT and isinstance(value, Members | Composite):
        members = value.fields if isinstance(value, Composite) else _in_order(value, [name for name, _ in fields])
        return _object(
            [(name, _canonical_json(member, of)) for (name, of), member in zip(fields, members, strict=True)]
        )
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
    if isinstance(value, Word | Composite):
        raise ValueError("not JSON")
    return value if type(value) is Number else json.dumps(value)


def _object(members: Sequence[tuple[str, str]]) -> str:
    return "{" + ",".join(f"{_quoted(key)}:{member}" for key, member in members) + "}"


def _key(key: Any) -> str:
    return _found(key if isinstance(key, str) else None)


def _quoted(text: str) -> str:
    text.encode()  # raises on half of a surrogate pair, which JSON can hold
    return json.dumps(text, ensure_ascii=False)


def _found(text: str | None) -> str:
    if text is None:
        raise ValueError("no such value")
    return text
