"""What the lines of a JSON Lines file were seen to hold, as a pattern that fits only lines which hold nothing else.

A line that fits is valid JSON with no key twice, no half of a surrogate pair, and no key or kind of value that is new.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from ..values.formats import is_informative
from ..values.nested import Number

MARK = "\x7f"
"""No line that fits holds it, so it can mark a number."""
_MAX_DEPTH = 20
_MAX_PIECES = 24
"""Each cut takes a search of the whole line."""
# DuckDB keeps about 3,000 states of a pattern. One that needs more runs hundreds of times as slowly.
_USUAL_STATES, _MAX_STATES = 1_200, 2_600
_STATES = {str: 25, Number: 40, bool: 8}
_STRINGS = re.compile(r'"(?:[^"\\]|\\.)*+"')
_PADDING = re.compile(r"\t|(?<![,:]) ")
_ANY_NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|NaN|-?Infinity"
# DuckDB gives these back as they were written: 64-bit integers, and 15 digits from 0.0001 up, with no needless zero.
_SHORT_NUMBER = (
    r"0|[1-9]\d{0,18}|-[1-9]\d{0,17}|-?(?:0\.0|0\.0{0,3}[1-9](?:\d{0,9}[1-9])?|[1-9]\d{0,4}\.\d{0,9}[1-9]"
    r"|[1-9]\d{0,8}\.\d{0,5}[1-9]|[1-9]\d{0,12}\.(?:0|\d?[1-9]))"
)
_IS_SHORT = re.compile(_SHORT_NUMBER).fullmatch
_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'["\\/bfnrt]|u(?:00(?:[2-689a-fA-F]{_HEX}|7[0-9a-eA-E])|0[1-9a-fA-F]{_HEX}{{2}}|[1-9a-cefA-CEF]{_HEX}{{3}}'
    rf"|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
)
_STRING = rf'"(?:[^"\\\x00-\x1f\x7f]|\\(?:{_ESCAPE}|u00[01]{_HEX}))*"'
# Where a string stays JSON, DuckDB would write a control character's code in capitals.
_STRING_IN_JSON = rf'"(?:[^"\\\x00-\x1f\x7f]|\\(?:{_ESCAPE}|u00[01]\d))*"'


class ShapelessError(Exception):
    """No pattern of a fair size fits these lines."""


class Shape:
    """The values seen at one place: of the lines themselves, of one key, or of an array's items."""

    def __init__(self, depth: int = 0) -> None:
        if depth > _MAX_DEPTH:
            raise ShapelessError
        self._depth = depth
        self.members: dict[str, Shape] = {}
        self.items: Shape | None = None
        self.types: set[type] = set()
        self.has_long_numbers = False
        """Some number would lose digits, or its spelling, as a float."""
        self._orders: set[tuple[str, ...]] = set()
        self._markers: set[str] | None = set() if depth == 1 else None
        """A column's strings, as long as they are all such as `N/A`. Any other changes its kind."""

    def see(self, value: Any) -> None:
        self.types.add(kind := type(value))
        if kind is dict:
            self._orders.add(tuple(value))
            for key, member in value.items():
                if key not in self.members:
                    self.members[key] = Shape(self._depth + 1)
                self.members[key].see(member)
        elif kind is list:
            self.items = self.items or Shape(self._depth + 1)
            for item in value:
                self.items.see(item)
        elif kind is Number:
            self.has_long_numbers = self.has_long_numbers or not _IS_SHORT(value)
        elif kind is str and self._markers is not None:
            self._markers = None if is_informative(value) else self._markers | {value}

    def places(self) -> Iterator["Shape"]:
        yield self
        for inner in (*self.members.values(), *filter(None, [self.items])):
            yield from inner.places()

    def _states(self) -> int:
        """About how many its pattern passes through."""
        inner = sum(map(self._member_states, self.members)) + (2 * self.items._states() if self.items else 0)
        return 4 + inner + sum(_STATES.get(kind, 0) for kind in self.types) + sum(map(len, self._markers or ()))

    def _member_states(self, key: str) -> int:
        return 4 + len(json.dumps(key)) + self.members[key]._states()

    def _member(self, key: str, pad: str, as_json: bool = False) -> str:
        return f"(?:{_spellings(key)}){pad}: ?{pad}{self.members[key]._value(pad, as_json)}{pad}"

    def _any_members(self, keys: Sequence[str], pad: str, as_json: Collection[str] = ()) -> str:
        return "".join(f"(?:, ?{pad}{self._member(key, pad, key in as_json)})?" for key in keys)

    def _key_order(self) -> list[str]:
        """One order for all objects is what rules out a repeated key."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(self.members, ()))
        for order in sorted(self._orders):
            for before, after in pairwise(order):
                sorter.add(after, before)
        try:
            return list(sorter.static_order())
        except CycleError:
            raise ShapelessError from None

    def _value(self, pad: str, as_json: bool = False) -> str:
        choices = ["null"]
        if bool in self.types:
            choices.append("true|false")
        if Number in self.types:
            choices.append(_ANY_NUMBER if self.has_long_numbers else _SHORT_NUMBER)
        if self._markers is not None:
            choices += map(_spellings, sorted(self._markers))
        elif str in self.types:
            choices.append(_STRING_IN_JSON if as_json or self._depth > 1 else _STRING)
        if dict in self.types:
            choices.append(rf"\{{(?:,{pad}|{self._any_members(self._key_order(), pad)})\}}")
        if self.items:
            item = self.items._value(pad) + pad
            choices.append(rf"\[{pad}(?:{item}(?:, ?{pad}{item})*)?\]")
        return f"(?:{'|'.join(choices)})"


class LineShape(Shape):
    is_padded = False
    """Some line has more space between its parts than one after a comma or colon."""

    def see_line(self, line: str, members: dict[str, Any]) -> None:
        self.see(members)
        self.is_padded = self.is_padded or bool(_PADDING.search(line) and _PADDING.search(_STRINGS.sub("s", line)))

    def findable(self) -> set[str]:
        """The keys whose `"key":` stands nowhere else in a line that fits."""
        keys = Counter(key for place in self.places() for key in place.members)
        if self.is_padded or any('"' in key for key in keys):
            return set()
        return {key for key in self.members if keys[key] == 1 and re.fullmatch(r"\w[\w .-]*", key, re.ASCII)}

    def patterns(self, as_json: Collection[str]) -> dict[str | None, str]:
        """For a line with a comma put after each `{`. Then every member starts with one, and any may be absent.

        A wide line is cut before some keys. Each has the pattern of its piece, and None has the first.
        """
        pad, pieces = r"[ \t]*" * self.is_padded, self._pieces()
        patterns: dict[str | None, str] = {}
        for at, keys in enumerate(pieces):
            end = rf"\}}{pad}" if keys is pieces[-1] else ", ?"
            if at:
                first = self._member(keys[0], pad, keys[0] in as_json)
                patterns[keys[0]] = first + self._any_members(keys[1:], pad, as_json) + end
            else:
                empty = f",{pad}|" * (len(pieces) == 1)
                patterns[None] = rf"{pad}\{{(?:{empty}{self._any_members(keys, pad, as_json)}){end}"
        return patterns

    def _pieces(self) -> list[list[str]]:
        in_every_line = self.findable().intersection(*self._orders)
        pieces: list[list[str]] = [[]]
        states = 0
        for key in self._key_order():
            added = self._member_states(key)
            if pieces[-1] and states + added > _USUAL_STATES and key in in_every_line:
                pieces.append([])
                states = 0
            pieces[-1].append(key)
            if (states := states + added) > _MAX_STATES or len(pieces) > _MAX_PIECES:
                raise ShapelessError
        return pieces


def _spellings(text: str) -> str:
    """Of a string, as the usual tools escape it."""
    escaped = json.dumps(text)
    if not re.fullmatch(_STRING_IN_JSON, escaped):
        raise ShapelessError
    written = {escaped, escaped.replace("/", r"\/"), json.dumps(text, ensure_ascii=False)}
    return "|".join(re.escape(spelling.replace("{", "{,")) for spelling in sorted(written))
