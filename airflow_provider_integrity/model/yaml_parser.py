"""Parse YAML or JSON into dicts, lists and text that remember their lines.

No scalar is interpreted here. Whether `off`, `007` or `1:30` is a name, a number or a setting depends on its field.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import yaml
from yaml.composer import Composer

from .encoding import decode_document

MAX_DEPTH = 32
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

_BaseLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|seq|map)")
_INDENT = re.compile(r"^(?:[ \t]|-(?=[ \t]))++", re.MULTILINE)
_LINE_START = re.compile(r"^(?:[ \t\xa0]|-(?=[ \t\xa0]))*+(?:\w++:[ \xa0]+)?", re.MULTILINE)
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_JSON_COMMENT = re.compile(r"^[ \t]*+//.*", re.MULTILINE)
_JSON_ESCAPE = re.compile(r"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)


class Limits(NamedTuple):
    """By default, those of a document that is written by hand."""

    size: int = 4 * 2**20
    values: int = 200_000

    @property
    def too_large(self) -> str:
        return f"it is larger than the limit of {self.size // 2**20} MiB"

    @property
    def too_many(self) -> str:
        return f"it has more than the limit of {self.values:,} values, counting each use of an alias in full"


class DocumentError(Exception):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


class Text(str):
    __slots__ = ("line", "quoted")
    line: int
    quoted: bool


class Items(list[Any]):
    line: int


class Fields(dict[Text, Any]):
    line: int


def parse(data: bytes, limits: Limits) -> Any:
    """The document's one value, or None if it has none."""
    if len(data) > limits.size:
        raise DocumentError(limits.too_large)
    try:
        text = _tidied(decode_document(data))
        return _document(text, limits)
    except UnicodeDecodeError:
        raise DocumentError("it is not text. Save it as YAML or JSON in UTF-8") from None
    except yaml.YAMLError as error:
        if "\t" not in text:
            raise _syntax_error(error, text) from None
    return _parse_with_tabs(text, limits)


def _tidied(text: str) -> str:
    """Undo what editors, chats and web pages do to a document. Every line keeps its number."""
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")
    if text.lstrip().startswith("```"):
        text = _FENCE.sub("", text)
    if text.lstrip().startswith(("{", "//")):
        text = _JSON_ESCAPE.sub(_join_surrogates, _JSON_COMMENT.sub("", text))
    # YAML takes a no-break space for a letter.
    return _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)


def _join_surrogates(escape: re.Match[str]) -> str:
    """JSON writes an emoji as two escapes, which YAML does not know."""
    return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be") if escape[1] else escape[0]


def _parse_with_tabs(text: str, limits: Limits) -> Any:
    """YAML forbids indenting with tabs. Accept them where the usual tab widths agree on the meaning."""
    readings, errors = [], []
    for width in (2, 4, 8):
        spaced = _expand_indents(text, width)
        try:
            readings.append(_document(spaced, limits))
        except yaml.YAMLError as error:
            errors.append(_syntax_error(error, spaced))
    if not readings:
        raise max(errors, key=lambda error: error.line or 0)
    if len({"".join(repr(reading).split()) for reading in readings}) > 1:
        line = text.count("\n", 0, text.index("\t")) + 1
        raise DocumentError("tabs and spaces are mixed, and the meaning depends on a tab's width. Use spaces", line)
    return readings[0]


def _expand_indents(text: str, width: int) -> str:
    return _INDENT.sub(lambda indent: indent[0].expandtabs(width), text)


def _syntax_error(error: yaml.YAMLError, text: str) -> DocumentError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        unprintable = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, unprintable.start()) + 1 if unprintable else None
        return DocumentError("it holds a control character, so it is not YAML or JSON", line)
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, so its own limit can come first
        return DocumentError(TOO_DEEP, error.problem_mark.line + 1)
    context = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
    return DocumentError(
        f"this is not valid YAML or JSON: {error.problem}{context}. "
        "Check the indentation, and put quotes around a value that holds ': ' or starts with a symbol",
        error.problem_mark.line + 1,
    )


def _document(text: str, limits: Limits) -> Any:
    loader: Any = partial(_Loader, limits=limits)
    values: Iterator[Any] = yaml.compose_all(text, loader)
    documents = (value for value in values if value != "")
    first = next(documents, None)
    if (second := next(documents, None)) is not None:
        raise DocumentError("a second document starts here. Remove the '---' above it", second.line)
    return first


class _Loader(_BaseLoader, Composer):  # type: ignore[misc]
    """Gives values in place of nodes. It composes in Python, since the composer in C cannot be stopped at a limit."""

    check_node, get_node = Composer.check_node, Composer.get_node

    def __init__(self, text: str, limits: Limits) -> None:
        _BaseLoader.__init__(self, text)
        self.anchors, self._anchored = {}, dict[str, tuple[Any, int]]()
        self._limits, self._values, self._depth = limits, 0, 1

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._values
        line = event.start_mark.line + 1
        if self._depth > MAX_DEPTH:
            raise DocumentError(TOO_DEEP, line)
        if isinstance(event, yaml.AliasEvent):
            if (anchor := self.get_event().anchor) not in self._anchored:
                raise DocumentError(f"the alias *{anchor} has no complete anchor &{anchor} before it", line)
            value, size = self._anchored[anchor]
            self._count(size, line)
            return value
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise DocumentError(f"the tag {event.tag!r} is not supported. Put quotes around text with a '!'", line)
        self._count(1, line)
        self.anchors.clear()  # YAML lets an anchor be defined again, and PyYAML does not
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        value = _BUILDERS[node.id](node.value)
        value.line = line
        if isinstance(value, Text):
            value.quoted = bool(node.style) or str(event.tag).endswith(":str")
        if event.anchor:
            self._anchored[event.anchor] = value, self._values - before
        return value

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > self._limits.values:
            raise DocumentError(self._limits.too_many, line)


def _fields(pairs: list[tuple[Any, Any]]) -> Fields:
    fields, lines, inherited = Fields(), dict[str, int](), []
    for key, value in pairs:
        if not isinstance(key, Text):
            raise DocumentError("a key must be a name. Put quotes around a value that starts with '{{'", key.line)
        if key in lines:
            raise DocumentError(f"{key!r} is repeated; it is also on line {lines[key]}", key.line)
        lines[key] = key.line
        if key == "<<" and not key.quoted:
            inherited = value if isinstance(value, Items) else [value]
        else:
            fields[key] = value
    for parent in inherited:
        if not isinstance(parent, Fields):
            raise DocumentError("'<<' takes an alias of a mapping", lines["<<"])
        fields.update({key: value for key, value in parent.items() if key not in fields})
    return fields


_BUILDERS: dict[str, Any] = {"scalar": Text, "sequence": Items, "mapping": _fields}
