"""Each type's extreme values, as canonical texts. Neighbours are as alike as two different values can be."""

import json
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from ..types import NESTED, ColumnType, Kind


class Sample(NamedTuple):
    text: str
    optional: bool = False
    """A server may well have no such value, as some have no NaN."""


LONG_TEXT = "x" * 4100 + "y"
"""Longer than the casts and hashes that cut a text in silence."""
_TEXTS = ("", "a", "A", " a", "a ", "á", "a\u0301", "~N|", "\\'\"%s", "a\n\tb", "\uff5e", "🚲", "🚳", LONG_TEXT)
_BYTES = ("", "00", "0000", "20", "5c", "c328", "ff")
_DOUBLES = ("0", "0.1", "0.3", "0.30000000000000004", "100", "-1.5e-7", "123456789.125", "2.82879384806159e17", "1e23")
_SINGLES = ("0", "0.1", "1", "1.0000001", "16777215", "16777216", "-1234.5677", "1e10")
_FAR_FLOATS = {64: ("5e-324", "-1.7976931348623157e308"), 32: ("1e-45", "3.4028235e38")}
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_UUIDS = ("11111111-2222-3333-9444-555555555555", "0b6f3c1e-7a52-4d09-9c3e-5fa1d2e4b870")
_JSON = ("[]", "[null]", '{"a":1}', '{"a":"1"}', '{"A":[9007199254740993,0.1,true," é\\""]}', '"null"', "null")
_DAY = 86_400_000_000
_MOST_MEMBERS = 8


def samples(of: ColumnType) -> list[Sample]:
    """There are none for a type that is the engine's own."""
    usual, rare = _values(of)
    return [Sample(text, text not in usual) for text in dict.fromkeys([*usual, *rare])]


def _values(of: ColumnType) -> tuple[list[str], list[str]]:
    """Those that the type must hold, and those that it may."""
    match of.kind:
        case Kind.BOOLEAN:
            return ["0", "1"], []
        case Kind.INTEGER if not re.search("dec|num(?:ber|eric)", of.native, re.IGNORECASE):
            return _integers(of), []
        case Kind.INTEGER | Kind.DECIMAL:
            return _decimals(of)
        case Kind.FLOAT:
            return _plain(_DOUBLES if of.bits == 64 else _SINGLES), [*_plain(_FAR_FLOATS[of.bits]), *_NOT_FINITE]
        case Kind.TEXT:
            texts = [text for text in _TEXTS if not (of.padded and (text.endswith(" ") or text == LONG_TEXT))]
            return [text for text in texts if len(text) <= _length(of)], []
        case Kind.BINARY:
            return [text for text in _BYTES if len(text) // 2 <= _length(of)], []
        case Kind.DATE:
            return ["1969-12-31", "1970-01-01", "2024-02-29"], ["0001-01-01", "1582-10-10", "9999-12-31"]
        case Kind.TIMESTAMP:
            return _timestamps(of)
        case Kind.TIME:
            usual, rare = _clocks("10:20:30", of)
            return ["00:00:00", f"23:59:59{_nines(of)}", *usual], rare
        case Kind.INTERVAL:
            return _intervals(of)
        case Kind.UUID:
            return list(_UUIDS), []
        case Kind.JSON:
            return _json_documents(of), []
    return _nested(of) if of.fields and of.kind in NESTED else [], []


def _plain(numbers: Iterable[str]) -> list[str]:
    return [f"{Decimal(number):f}" for number in numbers]


def _length(of: ColumnType) -> int:
    declared = re.search(r"\((\d+)\)", of.native)
    return int(declared[1]) if declared else len(LONG_TEXT)


def _integers(of: ColumnType) -> list[str]:
    """Of a binary type, whose width follows from its digits."""
    signed = not re.search("^u|unsigned", of.native, re.IGNORECASE)
    limits = [2 ** (bits - signed) - 1 for bits in (1, 8, 16, 24, 32, 64, 128)]
    largest = max(limit for limit in limits if len(str(limit)) <= (of.precision or 19))
    numbers = [0, 1, 10, 2**32 + 1, 2**53, 2**53 + 1, largest - 1, largest, *([-1, -largest - 1] if signed else [])]
    return [str(number) for number in numbers if -largest - 1 <= number <= largest]


def _decimals(of: ColumnType) -> tuple[list[str], list[str]]:
    if of.precision is None:
        return ["0", "1", "-1", "100"], _exact_numbers(28, 10 * (of.kind is Kind.DECIMAL))
    scale = max(of.scale or 0, 0)
    return _exact_numbers(of.precision - scale, scale), []


def _exact_numbers(whole: int, scale: int) -> list[str]:
    largest = ("9" * whole or "0") + ("." + "9" * scale) * bool(scale)
    smallest = f"0.{'0' * (scale - 1)}1" if scale else "1"
    round_ones = ["1", "1" + "0" * (whole - 1)] if whole > 0 else []
    return ["0", smallest, f"-{smallest}", *["0.5"] * bool(scale), *round_ones, largest[:-1] + "8", largest]


def _digits(of: ColumnType) -> int:
    """Of a second's fraction, as far as it is sure. Emulators declare nine and keep six."""
    return min(of.precision or 0, 6)


def _nines(of: ColumnType) -> str:
    return ("." + "9" * _digits(of)).rstrip(".")


def _clocks(second: str, of: ColumnType) -> tuple[list[str], list[str]]:
    def step(digits: int) -> str:
        return f"{second}.{'0' * (digits - 1)}1" if digits else second

    return [second, step(min(_digits(of), 1)), step(_digits(of))], [step(6 if of.precision is None else of.precision)]


def _timestamps(of: ColumnType) -> tuple[list[str], list[str]]:
    usual, rare = _clocks("2026-03-08 02:30:10", of)  # New York has no such time
    repeated = ["2026-10-25 00:30:00", "2026-10-25 01:30:00"] * of.zoned  # in Berlin, both are 02:30
    far = ["0001-01-01 00:00:00", f"9999-12-31 23:59:59{_nines(of)}"]
    return ["2000-01-01 00:00:00", *usual, *repeated], [*rare, f"1969-12-31 23:59:59{_nines(of)}", *far]


def _intervals(of: ColumnType) -> tuple[list[str], list[str]]:
    units = of.native.lower()
    months = [f"{count} months 0 microseconds" for count in (0, 12, -24, 1, -14)]
    spans = [f"0 months {count} microseconds" for count in (0, _DAY, -30 * _DAY, 10**6, 1000, 1)]
    if re.search("year|month", units):
        return months[:3], months[3:]
    if re.search("day|hour|minute|second", units):
        return spans[:3], spans[3:]
    return spans[:3], [*spans[3:], *months]


def _json_documents(of: ColumnType) -> list[str]:
    """Some engines have JSON types that hold only objects, or only arrays."""
    opening = {"OBJECT": "{", "MAP": "{", "ARRAY": "["}.get(of.native.upper(), "")
    return [text for text in _JSON if text.startswith(opening)]


def _nested(of: ColumnType) -> list[str]:
    members = [_members(inner) for _, inner in of.fields]
    if of.kind is Kind.LIST:
        # A careless engine prints a comma or a NULL inside a text as it does those between texts.
        return ["[]", *(f"[{member}]" for member in members[0]), f"[{','.join(members[0][:-1])}]"]
    if of.kind is Kind.MAP:
        keys = [json.dumps(sample.text) for sample in samples(of.fields[0][1]) if not sample.optional][:2]
        return ["{}", *(f"{{{key}:{member}}}" for key in keys[:1] for member in members[1])] + [
            f"{{{key}:{members[1][0]}}}" for key in keys[1:]
        ]
    names = [json.dumps(name) for name, _ in of.fields]
    rows = [[own[min(at, len(own) - 1)] for own in members] for at in range(max(map(len, members)))]
    return ["{" + ",".join(map(":".join, zip(names, row, strict=True))) + "}" for row in rows]


def _members(of: ColumnType) -> list[str]:
    """As JSON, with null last."""
    texts = [sample.text for sample in samples(of) if not sample.optional and sample.text != "null"]
    if of.kind is Kind.TEXT:
        texts = [text for text in ("a", "A", "a ", "", "null", 'a","A', "\\é🚲") if len(text) <= _length(of)]
        texts = [text for text in texts if not (of.padded and text.endswith(" "))]
    if of.kind is Kind.BOOLEAN:
        texts = ["false", "true"]
    elif of.kind not in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.JSON, *NESTED):
        texts = [json.dumps(text, ensure_ascii=False) for text in texts]
    return [*texts[-_MOST_MEMBERS:], "null"]


def means(got: object, text: str | None, of: ColumnType, *, any_spelling: bool = False) -> bool:
    """Whether an answer is a sample's canonical text. On its way to the workspace, a float may be spelled freely."""
    if text is None or not isinstance(got, str):
        return got is None and text is None
    with suppress(ValueError, ArithmeticError, TypeError, KeyError):
        if of.kind is Kind.JSON or of.kind in NESTED:
            return _same_member(_parsed(got), _parsed(text), of)
        if of.kind is Kind.FLOAT and any_spelling:
            return _float_bits(got, of) == _float_bits(text, of)
    return got == text


def _parsed(text: str) -> Any:
    return json.loads(text, parse_int=Decimal, parse_float=Decimal, parse_constant=Decimal)


def _float_bits(number: str | Decimal, of: ColumnType) -> bytes:
    return struct.pack("d" if of.bits == 64 else "f", float("nan") if number == "-nan" else float(number) + 0.0)


def _same_member(got: Any, wanted: Any, of: ColumnType) -> bool:
    if type(got) is not type(wanted):
        return False
    if isinstance(wanted, list):
        inner = of.fields[0][1] if of.fields else of
        return len(got) == len(wanted) and all(map(_same_member, got, wanted, [inner] * len(got)))
    if isinstance(wanted, dict):
        fields = dict(of.fields) if of.kind is Kind.STRUCT else {}
        inner = of.fields[-1][1] if of.fields else of
        if of.kind is Kind.MAP and of.fields[0][1].kind is not Kind.TEXT and len(got) == len(wanted) == 1:
            ((got_key, member),), (key,) = got.items(), wanted
            got = {key: member} if _same_key(got_key, key, of.fields[0][1]) else got
        return got.keys() == wanted.keys() and all(
            _same_member(got[name], member, fields.get(name, inner)) for name, member in wanted.items()
        )
    if isinstance(wanted, Decimal) and of.kind is Kind.FLOAT:
        return _float_bits(got, of) == _float_bits(wanted, of)
    if isinstance(wanted, str) and of.zoned:
        return bool(got.removesuffix("+00") == wanted)
    return bool(got == wanted)


def _same_key(got: str, wanted: str, of: ColumnType) -> bool:
    """JSON makes a text of any key, and engines spell those of other types in several ways."""
    if of.kind is Kind.BOOLEAN:
        return got in (wanted, ("false", "true")[int(wanted)])
    if of.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT):
        return _same_member(Decimal(got), Decimal(wanted), of)
    return means(got, wanted, of) if of.kind in NESTED else _same_member(got, wanted, of)
