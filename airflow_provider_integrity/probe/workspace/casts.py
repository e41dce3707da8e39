"""How the workspace holds another engine's types, and reads a text as the value that it stands for."""

from sqlglot import exp

from ..engines.base import Engine
from ..engines.duckdb.types import let, number_text
from ..sql import Node, string, verbatim
from ..types import INSTANTS, NUMBERS, ColumnType, Kind

_STORAGE = {
    Kind.BOOLEAN: "BOOLEAN", Kind.TEXT: "VARCHAR", Kind.BINARY: "BLOB", Kind.DATE: "DATE", Kind.UUID: "UUID",
    Kind.JSON: "JSON", Kind.NULL: "VARCHAR",
}  # fmt: skip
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


def storage_type(of: ColumnType) -> str | None:
    """The DuckDB type that holds every value of another engine's type, if there is one."""
    if of.kind is Kind.FLOAT:
        return "FLOAT" if of.bits == 32 else "DOUBLE"
    if of.kind is Kind.INTEGER and of.precision is not None and of.precision <= 38:
        return "BIGINT" if of.precision <= 19 else "HUGEINT"
    if of.kind is Kind.DECIMAL and of.precision is not None and of.scale is not None:
        return f"DECIMAL({of.precision:d},{of.scale:d})" if 0 <= of.scale <= of.precision <= 38 else None
    if of.kind in (Kind.TIMESTAMP, Kind.TIME):
        digits = 6 if of.precision is None else of.precision
        return None if digits > 9 else of.kind.upper() + ("_NS" if digits > 6 else "")
    if not of.fields:
        return _STORAGE.get(of.kind)
    inner = [storage_type(field) or "VARCHAR" for _, field in of.fields]
    if of.kind is Kind.STRUCT:
        names = [exp.to_identifier(field, quoted=True).sql("duckdb") for field, _ in of.fields]
        return f"STRUCT({', '.join(map(' '.join, zip(names, inner, strict=True)))})"
    return f"{inner[0]}[]" if of.kind is Kind.LIST else f"MAP({inner[0]}, {inner[1]})"


def read_text(engine: Engine, text: Node, meant: ColumnType, zone: str | None = None) -> Node:
    """The canonical text of the value written in `text`, never rounded; NULL if it is no such value.

    A date or timestamp comes out as a timestamp. `zone` is that of a time that names none.
    """
    if meant.kind is Kind.BOOLEAN:
        return engine.native(
            "CASE WHEN lower(trim({v})) IN ('true', 't', 'yes', 'y') THEN '1'"
            " WHEN lower(trim({v})) IN ('false', 'f', 'no', 'n') THEN '0' ELSE {number} END",
            v=text,
            number=number_text(engine, text),
        )
    if meant.kind in NUMBERS:
        return engine.native(
            r"CASE WHEN regexp_full_match({v}, '-?[1-9]\d*|0') THEN {v}"
            r" WHEN regexp_full_match({v}, '(-?[1-9]\d*|0)\.\d+') THEN rtrim(rtrim({v}, '0'), '.') ELSE {rest} END",
            v=text,
            rest=number_text(engine, text),
        )
    if meant.kind in INSTANTS:
        return _instant(engine, text, zone)
    if meant.kind is Kind.TIME:
        parts = engine.native("regexp_extract({v}, {pattern}, ['clock', 'part'])", v=text, pattern=string(_TIME))
        return let(engine, parts, _with_fraction(engine, verbatim("TRY_CAST(_read_.clock AS TIME)")))
    if meant.kind is Kind.UUID:
        template = "CASE WHEN regexp_full_match({v}, {pattern}) THEN CAST(TRY_CAST(trim({v}) AS UUID) AS VARCHAR) END"
        return engine.native(template, v=text, pattern=string(_UUID))
    if meant.kind is Kind.BINARY:
        return engine.native("lower(hex(encode({v})))", v=text)
    if meant.kind is Kind.INTERVAL:
        return let(engine, _interval(engine, text), engine.text(verbatim("_read_"), ColumnType(Kind.INTERVAL)))
    return text


def _interval(engine: Engine, text: Node) -> Node:
    """Units, then a clock with its own sign, as in `-1 days +23:00:00`. A bare number is seconds."""
    parts = engine.native(
        "regexp_extract({v}, {pattern}, ['units', 'sign', 'hours', 'minutes', 'seconds', 'part', 'bare'])",
        v=text,
        pattern=string(_INTERVAL),
    )
    hours, minutes, seconds = (f"TRY_CAST('0' || _read_.{unit} AS HUGEINT)" for unit in ("hours", "minutes", "seconds"))
    clock = f"(({hours} * 60 + {minutes}) * 60 + {seconds}) * 1000000 + CAST(rpad(_read_.part, 6, '0') AS INTEGER)"
    return let(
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
        finite=let(engine, parts, _with_fraction(engine, seconds)),
    )


def _with_fraction(engine: Engine, seconds: Node) -> Node:
    return engine.native("(CAST({seconds} AS VARCHAR) || rtrim('.' || rtrim(_read_.part, '0'), '.'))", seconds=seconds)
