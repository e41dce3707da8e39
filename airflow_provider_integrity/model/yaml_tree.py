"""Parse YAML or JSON into dicts, lists and text that remember their lines.

No scalar is interpreted here. Whether `off`, `007` or `1:30` is a name, a number or a setting depends on its field.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

MAX_DEPTH = 32
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|timestamp|seq|map)")
_INDENT = re.compile(r"^(?:[ \t]|-(?=[ \t]))++", re.MULTILINE)
_LINE_START = re.compile(r"^(?:[ \t\xa0]|-(?=[ \t\xa0]))*+(?:\w++:[ \xa0]+)?", re.MULTILINE)
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_JSON_COMMENT = re.compile(r"^[ \t]*+//.*", re.MULTILINE)
_JSON_ESCAPE = re.compile(r"\\\\|\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.IGNORECASE)
_BOMS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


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


LIMITS = Limits()


class DocumentError(Exception):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line


class Text(str):
    line: int
    quoted: bool


class Items(list[Any]):
    line: int


class Fields(dict[Text, Any]):
    line: int


def parse(data: bytes, limits: Limits = LIMITS) -> Any:
    """The document's one value, or None if it has none."""
    if len(data) > limits.size:
        raise DocumentError(limits.too_large)
    text = _tidied(_decode(data))
    try:
        return _Builder(text, limits).document()
    except yaml.YAMLError as error:
        if "\t" not in text:
            raise _syntax_error(error, text) from None
    return _parse_with_tabs(text, limits)


def _decode(data: bytes) -> str:
    encodings = [encoding for marks, encoding in _BOMS if data.startswith(marks)][:1]
    if not encodings and b"\0" in data[:2]:
        encodings = ["utf-16-le" if data[0] else "utf-16-be"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise DocumentError("it is not text. Save it as YAML or JSON in UTF-8")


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
    """JSON spells an emoji as two escapes, which YAML does not know."""
    return bytes.fromhex(escape[1] + escape[2]).decode("utf-16-be") if escape[1] else escape[0]


def _parse_with_tabs(text: str, limits: Limits) -> Any:
    """YAML forbids indenting with tabs. Accept them where the usual tab widths agree on the meaning."""
    readings, errors = [], []
    for width in (2, 4, 8):
        spaced = _expand_indents(text, width)
        try:
            readings.append(_Builder(spaced, limits).document())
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


class _Builder:
    """Builds the tree from the parser's events, so that a limit stops the parser as soon as it is passed."""

    def __init__(self, text: str, limits: Limits) -> None:
        self._limits = limits
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def document(self) -> Any:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        documents = (value for _ in starts if (value := self._value(next(self._events), 1)) != "")
        first = next(documents, None)
        if (second := next(documents, None)) is not None:
            raise DocumentError("a second document starts here. Remove the '---' above it", second.line)
        return first

    def _value(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise DocumentError(TOO_DEEP, line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            raise DocumentError(f"the tag {event.tag!r} is not supported. Put quotes around text with a '!'", line)
        before = self._values
        self._count(1, line)
        value: Text | Items | Fields
        if isinstance(event, yaml.ScalarEvent):
            value = Text(event.value)
            value.quoted = bool(event.style) or str(event.tag).endswith(":str")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Items(self._children(depth))
        else:
            value = self._fields(list(self._children(depth)))
        value.line = line
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, anchor: str, line: int) -> Any:
        if anchor not in self._anchors:
            raise DocumentError(f"the alias *{anchor} has no complete anchor &{anchor} before it", line)
        value, size = self._anchors[anchor]
        self._count(size, line)
        return value

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > self._limits.values:
            raise DocumentError(self._limits.too_many, line)

    def _children(self, depth: int) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._value(event, depth + 1)

    def _fields(self, children: list[Any]) -> Fields:
        fields, lines, inherited = Fields(), dict[str, int](), []
        for key, value in zip(children[::2], children[1::2], strict=True):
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
