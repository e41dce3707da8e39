"""Parse a list, struct or map as JSON, PostgreSQL, DuckDB and Python write it, or raise ValueError."""

import json
import re
from ast import literal_eval
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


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
class Record:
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


def from_json(text: str) -> Any:
    return _JSON.decode(text)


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
    return from_json(_PYTHON_TOKEN.sub(_as_json, text))


def is_unlike_duckdb(text: str) -> bool:
    """DuckDB quotes a value only where it must. To it, a bare None is text."""
    return bool(_NEEDLESS_QUOTES.search(text))


def _as_json(token: re.Match[str]) -> str:
    if token[0] in _PYTHON_WORDS:
        return _PYTHON_WORDS[token[0]]
    with suppress(SyntaxError):
        if _PYTHON_TEXT.fullmatch(token[0]):
            return json.dumps(literal_eval(token[0]))
    raise ValueError("not a string as Python writes it")


def _record(text: str) -> Record:
    fields: list[Word | None] = []
    at = 1
    while field := _RECORD_FIELD.match(text, at):
        if field["quoted"] is None:
            fields.append(Word(field["bare"]) if field["bare"] else None)
        else:
            fields.append(Word(_RECORD_ESCAPE.sub(r"\1", field["quoted"])))
        if field["last"]:
            return Record(fields)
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
