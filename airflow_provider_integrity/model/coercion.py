"""Coerce what a person typed to the types of a model's fields, before pydantic validates it."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from numbers import Number
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from unicodedata import normalize

from pydantic import BaseModel

from .errors import nearest
from .yaml_parser import DocumentError, Text

FieldPath = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to one of its values."""

_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_WHOLE_NUMBER = re.compile(r"[+-]?(\d{1,3}([,_]\d{3}){1,9}|\d{1,30}(\.0*)?|\d(\.\d{1,9})?[eE]\+?\d{1,2})")
_SEQUENCES = (list, tuple, set, frozenset)


def folded(word: object) -> str:
    """What is left of a field or a choice when two are compared: `Closed-Open` is `closed_open`."""
    return re.sub(r"[\s_-]", "", normalize("NFKC", str(word))).casefold()


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Text) and not value.quoted and value in _NULLS)


def _as_bool(value: object) -> bool | None:
    """`on`, `no`, `True` and the like as a boolean; None for anything else."""
    return _BOOLEANS.get(str(value).strip().casefold())


def shown(value: object) -> str:
    if isinstance(value, (Mapping, *_SEQUENCES)):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def path_text(path: FieldPath) -> str:
    return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


class Coercer:
    """Turns a parsed document or a dict into plain input for pydantic, and notes the line of each part."""

    def __init__(self) -> None:
        self.lines: dict[FieldPath, int] = {}

    def coerce(self, value: Any, annotation: Any, path: FieldPath = ()) -> Any:
        self._note(value, path)
        options = [option for option in _options(annotation) if option is not NoneType]
        options = [option for option in options if _has_shape(value, option)] or options
        if all(get_origin(option) is Literal for option in options):
            return self._choice(value, [choice for option in options for choice in get_args(option)], path)
        if len(options) > 1:
            return self._scalar(value, object, path) if any(map(_is_compound, options)) else _plain(value)
        wanted = options[0]
        origin, arguments = get_origin(wanted), get_args(wanted)
        if origin in _SEQUENCES:
            return self._list(value, arguments[0], path)
        if origin is dict:
            return self._dict(value, *arguments, path=path)
        if _is_section(wanted):
            return value if isinstance(value, wanted) else self._section(value, wanted, path)
        return self._scalar(value, wanted, path)

    def _section(self, value: Any, model: type[BaseModel], path: FieldPath) -> dict[str, Any]:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        names = {folded(name): name for name in fields}
        coerced: dict[str, Any] = {}
        seen: set[str] = set()
        for key, item in self._pairs(value, path):
            if (name := names.get(folded(key))) is None:
                hint = nearest(str(key)[:80], fields)
                if item == "" and is_null(item):
                    hint += " Inside { }, put quotes around a value that holds a comma."
                raise self._error(f"unknown field {shown(key)}. {hint}", path, key)
            self._note_key(key, (*path, name), seen)
            if not is_null(item):
                coerced[name] = self.coerce(item, fields[name].annotation, (*path, name))
            elif NoneType in _options(fields[name].annotation):
                coerced[name] = None
        return coerced

    def _dict(self, value: Any, key_type: Any, item_type: Any, *, path: FieldPath) -> dict[Any, Any]:
        coerced = {}
        seen: set[str] = set()
        for key, item in self._pairs(value, path):
            name = self.coerce(key, key_type, (*path, str(key)))
            self._note_key(key, (*path, name), seen)
            coerced[name] = self.coerce(item, item_type, (*path, name))
        return coerced

    def _list(self, value: Any, item_type: Any, path: FieldPath) -> list[Any]:
        if isinstance(value, set | frozenset):
            value = sorted(value, key=str)
        is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | BaseModel)
        items = [item for item in (value if is_many else [value]) if not (is_null(item) and item == "")]
        return [self.coerce(item, item_type, (*path, index)) for index, item in enumerate(items)]

    def _choice(self, value: Any, choices: list[Any], path: FieldPath) -> Any:
        word = self._scalar(value, object, path)
        if (truth := _as_bool(word)) is not None and "off" in choices:
            word = "on" if truth else "off"
        for same in (str, folded):
            if matches := [choice for choice in choices if same(choice) == same(word)]:
                return matches[0]
        raise self._error(f"unknown value {shown(word)}. {nearest(str(word)[:80], map(str, choices))}", path)

    def _scalar(self, value: Any, wanted: Any, path: FieldPath) -> Any:
        if isinstance(value, (Mapping, *_SEQUENCES)):
            raise self._error(f"expected one value, found {shown(value)}", path)
        if value is None or (is_null(value) and value == ""):
            raise self._error("a value is missing", path)
        if wanted is str:
            return self._text(value, path)
        if wanted is bool:
            if (truth := _as_bool(value)) is None:
                raise self._error(f"expected true or false, found {shown(value)}", path)
            return truth
        if wanted is int:
            text = str(value).strip()
            if not _WHOLE_NUMBER.fullmatch(text) or (count := Decimal(text.replace(",", ""))) != int(count):
                raise self._error(f"expected a whole number, found {shown(value)}", path)
            return int(count)
        return _plain(value)

    def _text(self, value: Any, path: FieldPath) -> str:
        if isinstance(value, bool):
            problem = f"expected text, found {value}. Other YAML readers make that of a bare on, off, yes or no"
            raise self._error(f"{problem}: put it in quotes, or pass the file's path", path)
        if isinstance(value, timedelta):
            return f"{Decimal(value // timedelta(microseconds=1)) / 10**6:f} seconds"
        if not isinstance(value, str | Number | date | os.PathLike):
            raise self._error(f"expected text, found {type(value).__name__}", path)
        return str(value)

    def _pairs(self, value: Any, path: FieldPath) -> Iterable[tuple[Any, Any]]:
        if isinstance(value, Mapping):
            return value.items()
        if is_null(value):
            return ()
        raise self._error(f"expected lines of the form 'name: value', found {shown(value)}", path)

    def _note(self, value: Any, path: FieldPath) -> None:
        if line := getattr(value, "line", None):
            self.lines.setdefault(path, line)

    def _note_key(self, key: Any, path: FieldPath, seen: set[str]) -> None:
        if str(path[-1]) in seen:
            raise self._error(f"{shown(key)} repeats {path[-1]!r}", path[:-1], key)
        seen.add(str(path[-1]))
        self._note(key, path)

    def _error(self, problem: str, path: FieldPath, key: Any = None) -> DocumentError:
        where = f"{path_text(path)}: " if path else ""
        return DocumentError(where + problem, getattr(key, "line", self.lines.get(path)))


def _options(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without its unions and metadata."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _options(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [option for argument in get_args(annotation) for option in _options(argument)]
    return [annotation]


def _is_compound(option: Any) -> bool:
    return get_origin(option) in _SEQUENCES or _is_section(option)


def _is_section(option: Any) -> bool:
    return isinstance(option, type) and issubclass(option, BaseModel)


def _has_shape(value: Any, option: Any) -> bool:
    """A field may take one value, or else a list or a section."""
    if isinstance(value, Mapping | BaseModel):
        return _is_section(option)
    return get_origin(option) in _SEQUENCES if isinstance(value, _SEQUENCES) else not _is_compound(option)


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Text) else value
