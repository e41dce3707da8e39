"""Users' text, escaped so that every character can be seen and none acts on a terminal, a log or a page."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from ..model.result import Cell, Row

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Python calls these printable, but they draw nothing: fillers, joiners, variation selectors and the blank Braille cell.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_NUMBER_OR_TIME = re.compile(
    r"-?\d+(\.\d+)?([eE][-+]?\d+)?|\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:\d\d)?)?)?", re.ASCII
)
_DECIMAL = re.compile(r"(-?)([1-9]\d{3,60})(\.\d+)?", re.ASCII)
_LATIN_LOOKALIKES = str.maketrans(
    "АВЕКМНОРСТХаеорсухіјѕΑΒΕΖΗΙΚΜΝΟΡΤΥΧο‐‑–−’‘", "ABEKMHOPCTXaeopcyxijsABEZHIKMNOPTYXo----''"
)


class Segment(NamedTuple):
    """A run of characters in a cell as it is shown."""

    text: str
    role: str = "text"
    """`text`, `escape` for a character that cannot be seen as itself, or `syntax` for NULL, quotes and dots."""
    differs: bool = False


def printable(text: str) -> str:
    """For names and sentences."""
    if text.isprintable() and (text.isascii() or not _BLANK.search(text)):
        return text
    return "".join(_escape(character) if _is_hidden(character) else character for character in text)


def cell_segments(cell: Cell, width: int) -> list[Segment]:
    """NULL, numbers and times stand bare; other text is quoted, so that NULL, '' and 'NULL' look different."""
    return _segments(cell, width, range(0), by_code_point=False)


def pair_segments(source: Cell, target: Cell, width: int) -> tuple[list[Segment], list[Segment]]:
    """Both cells with the part that differs marked, and kept in view however long they are."""
    left, right = _text(source), _text(target)
    start = tail = 0
    if source is not None and target is not None:
        start = _shared_length(left, right)
        tail = _shared_length(left[start:][::-1], right[start:][::-1])
    alike = _skeleton(left) == _skeleton(right)
    return (
        _segments(source, width, range(start, len(left) - tail), by_code_point=alike),
        _segments(target, width, range(start, len(right) - tail), by_code_point=alike),
    )


def joined(segments: list[Segment]) -> str:
    return "".join(segment.text for segment in segments)


def cell_text(cell: Cell, width: int = 60) -> str:
    return joined(cell_segments(cell, width))


def row_items(row: Row, width: int = 60) -> list[str]:
    return [f"{printable(name)}={cell_text(cell, width)}" for name, cell in row.items()]


def amount(cell: Cell, *, signed: bool = False) -> str:
    """An aggregate or a measure, with thousands separators and every digit."""
    text = cell_text(cell, 80)
    if match := _DECIMAL.fullmatch(text):
        text = f"{match[1]}{int(match[2]):,}{match[3] or ''}"
    return f"+{text}" if signed and text[0].isdigit() and text.strip("0.") else text


def _text(cell: Cell) -> str:
    if cell is None:
        return "NULL"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _shared_length(left: str, right: str) -> int:
    unequal = (index for index, (one, other) in enumerate(zip(left, right, strict=False)) if one != other)
    return next(unequal, min(len(left), len(right)))


def _skeleton(text: str) -> str:
    """The same for texts that look alike."""
    return unicodedata.normalize("NFKC", text).translate(_LATIN_LOOKALIKES)


def _segments(cell: Cell, width: int, differing: range, *, by_code_point: bool) -> list[Segment]:
    text = _text(cell)
    if cell is None:
        return [Segment(text, "syntax", bool(differing))]
    first = max(0, min(differing.start - width // 3, len(text) - width))
    last = first + width
    edges = [first, *(min(max(edge, first), last) for edge in (differing.start, differing.stop)), last]
    before, changed, after = (text[start:stop] for start, stop in pairwise(edges))
    segments = [
        *_escaped_segments(before),
        *_escaped_segments(changed, differs=True, by_code_point=by_code_point),
        *_escaped_segments(after),
    ]
    quote = "'" if isinstance(cell, str) and not _NUMBER_OR_TIME.fullmatch(cell) else ""
    opening, closing = "..." * (first > 0) + quote, quote + "..." * (last < len(text))
    return [segment for segment in (Segment(opening, "syntax"), *segments, Segment(closing, "syntax")) if segment.text]


def _escaped_segments(text: str, *, differs: bool = False, by_code_point: bool = False) -> Iterator[Segment]:
    text = text.replace("\\", "\\\\").replace("'", "\\'")
    if text.isascii() and text.isprintable():
        yield Segment(text, "text", differs)
        return
    for escaped, run in groupby(text, key=lambda each: _is_hidden(each) or (by_code_point and not each.isascii())):
        yield Segment("".join(map(_escape if escaped else str, run)), "escape" if escaped else "text", differs)


def _is_hidden(character: str) -> bool:
    return not character.isprintable() or _BLANK.match(character) is not None


def _escape(character: str) -> str:
    code = ord(character)
    return _ESCAPES.get(character) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")
