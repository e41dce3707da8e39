"""Canonical texts in DuckDB: of typed values, and of text that is read as another type."""

from ...sql import Node, string, verbatim
from ...types import INSTANTS, NESTED, NUMBERS, ColumnType, Kind
from ..base import Engine

_NUMBER = r"^\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,4}))?\s*$"
_INSTANT = (
    r"^\s*(\d{4,6}-\d\d-\d\d(?: \(BC\))?)(?:[ T](\d\d?:\d\d(?::\d\d)?)(?:[.,](\d+))?)?"
    r"\s?(Z|UTC|[+-]\d\d(?::?\d\d){0,2})?( BC)?\s*$"
)
# A cast alone would round a fine fraction, and drop whatever follows a clock.
_AMOUNT_OF_TIME = r"[+-]?\d+(?:\s*[a-z]+|\.\d{1,6}0*\s*(?:s|secs?|seconds?|minutes?|mins?|h|hours?|d|days?))"
_INTERVAL = (
    rf"(?i)^\s*@?\s*(?:((?:{_AMOUNT_OF_TIME},?\s*)*(?:\bago$)?)"
    r"(?:([+-]?)(\d+):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6})0*)?)?)?|([+-]?\d+(?:\.\d{1,6}0*)?))\s*$"
)
_TIME = r"^\s*(\d\d?:\d\d(?::\d\d)?)(?:[.,](\d+))?\s*$"
_UUID = r"\s*\{?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\}?\s*"
_SPECIAL_NUMBER = (
    "CASE WHEN ltrim(lower(trim({v})), '+-') = 'nan' THEN 'NaN'"
    " WHEN lower(trim({v})) IN ('inf', '+inf', 'infinity', '+infinity') THEN 'Infinity'"
    " WHEN lower(trim({v})) IN ('-inf', '-infinity') THEN '-Infinity' END"
)
# DuckDB prints about one 32-bit float in a hundred with more digits than it needs.
_SHORTEST_FLOAT = (
    "CASE WHEN length({plain}) <= 8 THEN {plain} ELSE CAST(CAST(list_filter("
    "list_transform([5, 6, 7, 8], lambda _places_: format('{{:.{{}}e}}', CAST({v} AS DOUBLE), _places_)),"
    " lambda _text_: TRY_CAST(_text_ AS FLOAT) = {v})[1] AS DOUBLE) AS VARCHAR) END"
)
_TEXTS = {
    Kind.BOOLEAN: "CAST(CAST({v} AS TINYINT) AS VARCHAR)",
    Kind.BINARY: "lower(hex({v}))",
    Kind.JSON: "CAST(CAST({v} AS JSON) AS VARCHAR)",
    Kind.INTERVAL: (
        "((datepart('year', {v}) * 12 + datepart('month', {v})) || ' months ' ||"
        " (((CAST(datepart('day', {v}) AS HUGEINT) * 24 + datepart('hour', {v})) * 60 + datepart('minute', {v}))"
        " * 60000000 + datepart('microseconds', {v})) || ' microseconds')"
    ),
    **dict.fromkeys(NESTED, "CAST(to_json({v}) AS VARCHAR)"),
}


def canonical_text(engine: Engine, value: Node, of: ColumnType) -> Node:
    if of.as_text or of.kind is Kind.TEXT:
        return engine.exact_text(value)
    if of.zoned:
        value = engine.native("CAST({v} AS TIMESTAMP_NS)", v=value) if of.precision == 9 else engine.instant(value, of)
    plain = engine.native("CAST({v} AS VARCHAR)", v=value)
    if of.kind is Kind.DECIMAL and of.scale:
        if of.scale == of.precision:  # DuckDB leaves out the zero before the point
            plain = engine.native("replace({plain}, '.', '0.')", plain=plain)
        return engine.native("rtrim(rtrim({plain}, '0'), '.')", plain=plain)
    if of.kind is Kind.FLOAT:
        if of.bits == 32:
            plain = _shortest_float(engine, value)
        return engine.native(
            "CASE WHEN {v} = 0 THEN '0' WHEN abs({v}) BETWEEN 0.001 AND 1e14 THEN rtrim(rtrim({plain}, '0'), '.')"
            " ELSE {rest} END",
            v=value,
            plain=plain,
            rest=_any_number(engine, plain),
        )
    if of.kind in NESTED:
        value = _with_shortest_floats(engine, value, of)
    return engine.native(_TEXTS[of.kind], v=value) if of.kind in _TEXTS else plain


def read_text(engine: Engine, text: Node, meant: ColumnType, zone: str | None = None) -> Node:
    """The canonical text of what `text` spells, never rounded; NULL if it spells no such value.

    A date or timestamp comes out as a timestamp. `zone` is that of a time that names none.
    """
    if meant.kind is Kind.BOOLEAN:
        return engine.native(
            "CASE WHEN lower(trim({v})) IN ('true', 't', 'yes', 'y') THEN '1'"
            " WHEN lower(trim({v})) IN ('false', 'f', 'no', 'n') THEN '0' ELSE {number} END",
            v=text,
            number=_any_number(engine, text),
        )
    if meant.kind in NUMBERS:
        return engine.native(
            r"CASE WHEN regexp_full_match({v}, '-?[1-9]\d*|0') THEN {v}"
            r" WHEN regexp_full_match({v}, '(-?[1-9]\d*|0)\.\d+') THEN rtrim(rtrim({v}, '0'), '.') ELSE {rest} END",
            v=text,
            rest=_any_number(engine, text),
        )
    if meant.kind in INSTANTS:
        return _instant(engine, text, zone)
    if meant.kind is Kind.TIME:
        parts = engine.native("regexp_extract({v}, {pattern}, ['clock', 'part'])", v=text, pattern=string(_TIME))
        return _let(engine, parts, _with_fraction(engine, verbatim("TRY_CAST(_read_.clock AS TIME)")))
    if meant.kind is Kind.UUID:
        template = "CASE WHEN regexp_full_match({v}, {pattern}) THEN CAST(TRY_CAST(trim({v}) AS UUID) AS VARCHAR) END"
        return engine.native(template, v=text, pattern=string(_UUID))
    if meant.kind is Kind.BINARY:
        return engine.native("lower(hex(encode({v})))", v=text)
    if meant.kind is Kind.INTERVAL:
        return _let(engine, _interval(engine, text), engine.native(_TEXTS[Kind.INTERVAL], v=verbatim("_read_")))
    return text


def _shortest_float(engine: Engine, value: Node) -> Node:
    return engine.native(_SHORTEST_FLOAT, v=value, plain=engine.native("CAST({v} AS VARCHAR)", v=value))


def _with_shortest_floats(engine: Engine, value: Node, of: ColumnType, depth: int = 0) -> Node:
    """The value, with each 32-bit float in it as the double of its shortest decimal. JSON would add binary noise."""
    if not _holds_narrow_floats(of):
        return value
    if of.kind is Kind.FLOAT:
        return engine.native("CAST({text} AS DOUBLE)", text=_shortest_float(engine, value))
    if of.kind is Kind.STRUCT:
        members = []
        for field, inner in of.fields:
            member = engine.native("struct_extract({v}, {field})", v=value, field=string(field))
            member = _with_shortest_floats(engine, member, inner, depth)
            members.append(engine.native("{field}: {member}", field=string(field), member=member))
        return engine.native("CASE WHEN {v} IS NOT NULL THEN {{{members}}} END", v=value, members=members)
    item = verbatim(f"_member_{depth:d}")
    each = _with_shortest_floats(engine, item, of.fields[-1][1], depth + 1)
    template = "list_transform({v}, lambda {item}: {each})"
    if of.kind is Kind.MAP:  # its keys become text, which is spelled without the noise
        template = "map(map_keys({v}), list_transform(map_values({v}), lambda {item}: {each}))"
    return engine.native(template, v=value, item=item, each=each)


def _holds_narrow_floats(of: ColumnType) -> bool:
    return (of.kind is Kind.FLOAT and of.bits == 32) or any(_holds_narrow_floats(inner) for _, inner in of.fields)


def _let(engine: Engine, value: Node, body: Node) -> Node:
    """`body`, in which `_read_` is `value`, computed once."""
    return engine.native("list_transform([{value}], lambda _read_: {body})[1]", value=value, body=body)


def _any_number(engine: Engine, text: Node) -> Node:
    parts = engine.native(
        "regexp_extract({v}, {pattern}, ['sign', 'whole', 'part', 'power'])", v=text, pattern=string(_NUMBER)
    )
    # Pad the digits with zeros on both sides, so that the point falls inside them wherever the power moves it.
    power = "coalesce(TRY_CAST(_read_.power AS INTEGER), 0)"
    padded = f"(repeat('0', abs({power})) || _read_.whole || _read_.part || repeat('0', abs({power})))"
    point = f"(abs({power}) + length(_read_.whole) + {power})"
    unsigned = (
        f"rtrim(coalesce(nullif(ltrim(left({padded}, {point}), '0'), ''), '0')"
        f" || '.' || rtrim(substr({padded}, {point} + 1), '0'), '.')"
    )
    sign = "CASE WHEN _read_.sign = '-' AND trim(_read_.whole || _read_.part, '0') <> '' THEN '-' ELSE '' END"
    spelled = _let(
        engine, parts, verbatim(f"CASE WHEN _read_.whole || _read_.part <> '' THEN {sign} || {unsigned} END")
    )
    return engine.native(
        "coalesce({spelled}, {special})", spelled=spelled, special=engine.native(_SPECIAL_NUMBER, v=text)
    )


def _interval(engine: Engine, text: Node) -> Node:
    """Units, then a clock with its own sign, as in `-1 days +23:00:00`. A bare number is seconds."""
    parts = engine.native(
        "regexp_extract({v}, {pattern}, ['units', 'sign', 'hours', 'minutes', 'seconds', 'part', 'bare'])",
        v=text,
        pattern=string(_INTERVAL),
    )
    hours, minutes, seconds = (f"TRY_CAST('0' || _read_.{unit} AS HUGEINT)" for unit in ("hours", "minutes", "seconds"))
    clock = f"(({hours} * 60 + {minutes}) * 60 + {seconds}) * 1000000 + CAST(rpad(_read_.part, 6, '0') AS INTEGER)"
    return _let(
        engine,
        parts,
        verbatim(
            "CASE WHEN _read_.units || _read_.hours || _read_.bare <> '' THEN TRY("
            "CAST(coalesce(nullif(translate(_read_.units, ',+', '  ') || _read_.bare, ''), '0') AS INTERVAL)"
            f" + to_microseconds(CAST(({clock}) * CAST(_read_.sign || '1' AS INTEGER) AS BIGINT))) END"
        ),
    )


def _instant(engine: Engine, text: Node, zone: str | None) -> Node:
    parts = engine.native(
        "regexp_extract({v}, {pattern}, ['day', 'clock', 'part', 'zone', 'era'])", v=text, pattern=string(_INSTANT)
    )
    # The fraction stays text, since a cast would cut it to microseconds.
    written = "_read_.day || replace(_read_.era, 'BC', '(BC)') || ' ' || CASE length(_read_.clock)"
    written += " WHEN 0 THEN '00:00:00' WHEN 4 THEN _read_.clock || ':00'"
    written += " WHEN 5 THEN _read_.clock || ':00' ELSE _read_.clock END"
    local = verbatim(f"TRY_CAST({written} AS TIMESTAMP)")
    seconds = engine.native(
        "CASE WHEN _read_.part <> '' AND length(_read_.clock) < 7 THEN NULL WHEN _read_.zone = '' THEN {local}"
        " WHEN _read_.zone IN ('Z', 'UTC', '+00', '+00:00') THEN {utc}"
        " ELSE CAST(TRY_CAST({written} || _read_.zone AS TIMESTAMPTZ) AS TIMESTAMP) END",
        local=engine.from_zone(local, zone) if zone else local,
        utc=local,
        written=verbatim(written),
    )
    return engine.native(
        "CASE WHEN lower({v}) IN ('infinity', '-infinity') THEN lower({v}) ELSE {finite} END",
        v=text,
        finite=_let(engine, parts, _with_fraction(engine, seconds)),
    )


def _with_fraction(engine: Engine, seconds: Node) -> Node:
    return engine.native("(CAST({seconds} AS VARCHAR) || rtrim('.' || rtrim(_read_.part, '0'), '.'))", seconds=seconds)
