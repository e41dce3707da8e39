"""The ways that people write values, each as SQL that rewrites a cell in ISO format, or gives NULL if it cannot."""

import re
from collections.abc import Iterable, Sequence

from ...model.read_options import ValueFormat
from ...probe.engines.base import Engine
from ...probe.sql import Node, string, verbatim
from ...probe.types import ColumnType, Kind
from ...probe.workspace.casts import read_text

NULL_MARKERS = ("", "NULL", "null", "Null", "(null)", "\\N")
"""NULL in a column of numbers, dates or the like. In a text column they are text."""
PLACEHOLDERS = ("NA", "N/A", "n/a", "#N/A", "None", "<NA>", "NaT", "-")
"""Often meant as NULL, but as often junk that a load has turned into NULL. Only `null_values` makes them so."""
BOOLEAN_WORDS = (("true", "false"), ("t", "f"), ("yes", "no"), ("y", "n"), ("on", "off"))
NOT_FINITE = r"(?i)[-+]?(nan|inf|infinity)"
UNINFORMATIVE = (*NULL_MARKERS, *PLACEHOLDERS)

_SPACES = "\u00a0\u202f\u2009"
CLOCK = rf"(\d\d?)(:\d\d)(:\d\d)?(?:[.,](\d+))?[\s{_SPACES}]*([AaPp][Mm])?"
_ZONE = r"(Z|UTC|GMT|[+-]\d\d(?::?\d\d){0,2})?"
_CLOCK_PARTS = "'hour', 'minute', 'second', 'part', 'half'"
_MONTH = r"[A-Za-z]{3,9}\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}\. \d\d?\. \d\d?\.?|\d{8}"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?\. \d\d?\. \d{4}"
_MONTH_NAMED = rf"\d\d?[-/. ]*{_MONTH}[-/, ]*\d{{4}}|{_MONTH}[-/ ]\d\d?[-/, ]+\d{{4}}"
_NAMED_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y")
_WEEKDAY = r"((?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs?)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? +)?"
DATE = rf"{_WEEKDAY}({_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED})(?:(?:T|,? +){CLOCK}\s*{_ZONE})?"
_EPOCH_MICROSECONDS = {"epoch_seconds": 10**6, "epoch_milliseconds": 10**3, "epoch_microseconds": 1}

_ISO_CLOCK = (
    "(CASE WHEN _cell_.half = '' THEN lpad(_cell_.hour, 2, '0') WHEN TRY_CAST(_cell_.hour AS INTEGER) BETWEEN 1 AND 12"
    " THEN lpad(CAST(TRY_CAST(_cell_.hour AS INTEGER) % 12 + 12 * (upper(_cell_.half) = 'PM')::INTEGER AS VARCHAR),"
    " 2, '0') END || _cell_.minute"
    " || CASE WHEN _cell_.second <> '' THEN _cell_.second WHEN _cell_.part = '' THEN ':00' END"
    " || rtrim('.' || rtrim(_cell_.part, '0'), '.'))"
)


def is_informative(cell: str | None) -> bool:
    """NULL markers, placeholders and NaN could stand in a column of any kind."""
    return cell is not None and cell.strip() not in UNINFORMATIVE and not re.fullmatch(NOT_FINITE, cell)


def among(engine: Engine, cell: Node, texts: Iterable[str]) -> Node:
    return engine.native("({cell} IN ({texts}))", cell=cell, texts=[string(text) for text in texts])


def null_if_among(engine: Engine, cell: Node, markers: Sequence[str]) -> Node:
    if not markers:
        return cell
    return engine.native("CASE WHEN NOT {null} THEN {cell} END", null=among(engine, cell, markers), cell=cell)


def fits(engine: Engine, cell: Node, pattern: str) -> Node:
    return engine.native("regexp_full_match({cell}, {pattern})", cell=cell, pattern=string(pattern))


def trimmed(engine: Engine, cell: Node) -> Node:
    # Trimming is slow, and few cells need it.
    return engine.native(
        "CASE WHEN ascii({cell}) BETWEEN 33 AND 126 AND strlen({cell}) = length({cell})"
        " AND NOT suffix({cell}, ' ') AND NOT suffix({cell}, chr(9)) THEN {cell} ELSE trim({cell}, {spaces}) END",
        cell=cell,
        spaces=string(f" \t{_SPACES}"),
    )


def without_unit(engine: Engine, cell: Node, unit: str) -> Node:
    """The unit is dropped only before or after a number: `1$2` is not 12, and `$` is not NULL."""
    mark = rf"[ {_SPACES}]*{re.escape(unit.strip())}[ {_SPACES}]*"
    return engine.native(
        r"regexp_replace({cell}, {pattern}, '\1\2\3\4')",
        cell=cell,
        pattern=string(rf"^([-+−(]?){mark}(.*\d.*)$|^(.*\d\)?){mark}([-)]?)$"),
    )


def as_number(engine: Engine, cell: Node, decimal: str, thousands: str | None) -> Node:
    """`1.234,5`, `1 234,5`, `(1234,5)` and `1234,5-`, or the same with a decimal point. Leading zeros are kept."""
    other = "." if decimal == "," else ","
    classes = {other: f"[{other}]", " ": f"[ {_SPACES}]", "'": "['’]"}
    marks = {mark: pattern for mark, pattern in classes.items() if thousands in (None, mark)}
    size = rf"(?:(?:\d+{_grouped(marks.values())})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d{{1,3}})?"
    iso = engine.native(
        "(CASE WHEN regexp_matches({cell}, '^[-−(]|-$') THEN '-' ELSE '' END"
        " || replace(regexp_replace({cell}, {noise}, '', 'g'), ',', '.'))",
        cell=cell,
        noise=string(f"^[-+−(]|[-)]$|[{other} {_SPACES}'’]"),
    )
    return engine.native(
        r"CASE WHEN regexp_full_match({cell}, {simple}) THEN replace(replace({cell}, {other}, ''), ',', '.')"
        r" WHEN regexp_full_match({cell}, {any}) THEN list_transform([{iso}], lambda _iso_:"
        r" CASE WHEN regexp_matches(_iso_, '^-?0\d') THEN _iso_ ELSE {canonical} END)[1]"
        " WHEN regexp_full_match({cell}, {not_finite}) THEN {special} END",
        cell=cell,
        simple=string(rf"-?(?:\d+{_grouped([f'[{other}]']) if other in marks else ''})(?:[{decimal}]\d+)?"),
        other=string(other),
        any=string(rf"[-+−]?{size}|\({size}\)|{size}-"),
        iso=iso,
        canonical=read_text(engine, verbatim("_iso_"), ColumnType(Kind.DECIMAL)),
        not_finite=string(NOT_FINITE),
        special=engine.native(
            "CASE WHEN suffix(lower({v}), 'nan') THEN 'NaN' WHEN prefix({v}, '-') THEN '-Infinity' ELSE 'Infinity' END",
            v=cell,
        ),
    )


def as_large_float(engine: Engine, cell: Node, of: ColumnType) -> Node:
    """PostgreSQL prints some with more digits than they need: 9.999999999999999e+22 is the float 1e23."""
    stored, digits, least = ("FLOAT", "5,8", "1e7") if of.bits == 32 else ("DOUBLE", "14,16", "1e16")
    value = engine.native("TRY_CAST({cell} AS {type})", cell=cell, type=verbatim(stored))
    return engine.native(
        "CASE WHEN {fits} THEN CASE WHEN abs({value}) >= {least} AND {cell} = format('{{:.{{}}e}}',"
        " CAST({value} AS DOUBLE), instr({cell}, 'e') - instr({cell}, '.') - 1) THEN {shortest} END END",
        fits=fits(engine, cell, rf"-?\d\.\d{{{digits}}}e\+\d+"),
        cell=cell,
        value=value,
        least=verbatim(least),
        shortest=engine.text(value, of),
    )


def _grouped(marks: Iterable[str]) -> str:
    """Further alternatives for a pattern: digits in threes. With commas also in lakhs, as in 12,34,567."""
    lakhs = {"[,]": r"|[1-9]\d?(?:,\d\d)+,\d{3}"}
    return "".join(rf"|[1-9]\d{{0,2}}(?:{mark}\d{{3}})+{lakhs.get(mark, '')}" for mark in marks)


def as_instant(engine: Engine, cell: Node, order: str) -> Node:
    """Any date with a four-digit year, and its time if it has one. `order` is that of day and month in digits."""
    formats = ["%Y %m %d", "%d %m %Y" if order == "dmy" else "%m %d %Y", *_NAMED_FORMATS]
    # strptime would take a day for a year, so the shape picks the format.
    day = engine.native(
        "CASE WHEN regexp_full_match(_cell_.day, '\\d{{8}}') THEN try_strptime(_cell_.day, '%Y%m%d')"
        " WHEN regexp_full_match(_cell_.day, {year_first}) THEN try_strptime({words}, {iso})"
        " ELSE try_strptime({words}, [{others}]) END",
        words=verbatim("replace(regexp_replace(lower(_cell_.day), '[-/., ]+', ' ', 'g'), 'sept ', 'sep ')"),
        year_first=string(_YEAR_FIRST),
        iso=string(formats[0]),
        others=[string(pattern) for pattern in formats[1:]],
    )
    # A weekday is dropped only if the date gives it back.
    day = engine.native(
        "list_filter([{day}], lambda _day_: prefix(strftime(_day_, '%a'), left(_cell_.weekday, 3)))[1]", day=day
    )
    body = engine.native(
        "(strftime({day}, '%Y-%m-%d') || CASE WHEN _cell_.hour = '' THEN '' ELSE ' ' || {clock}"
        " || CASE WHEN _cell_.zone IN ('UTC', 'GMT') THEN 'Z' ELSE _cell_.zone END END)",
        day=day,
        clock=verbatim(_ISO_CLOCK),
    )
    finite = _with_parts(engine, cell, DATE, f"'weekday', 'day', {_CLOCK_PARTS}, 'zone'", body)
    return engine.native("CASE WHEN {v} IN ('infinity', '-infinity') THEN {v} ELSE {finite} END", v=cell, finite=finite)


def as_formatted_instant(engine: Engine, cell: Node, pattern: str) -> Node:
    if pattern == "excel":
        # A day's fraction is a float, good to about a microsecond. Days before March 1900 are off by one in Excel.
        moment = engine.native(
            "CASE WHEN regexp_full_match({cell}, '\\d{{2,7}}([.,]\\d+)?') AND {days} >= 61 THEN"
            " TIMESTAMP '1899-12-30' + to_milliseconds(TRY_CAST({days} * 86400000 AS BIGINT)) END",
            cell=cell,
            days=engine.native("TRY_CAST(replace({cell}, ',', '.') AS DOUBLE)", cell=cell),
        )
    elif factor := _EPOCH_MICROSECONDS.get(pattern):
        places = len(str(factor)) - 1
        moment = engine.native(
            "CASE WHEN {fits} THEN"
            " make_timestamp(TRY_CAST(TRY_CAST({cell} AS DECIMAL(28, 6)) * {factor} AS BIGINT)) END",
            fits=fits(engine, cell, rf"-?\d{{1,{18 - places}}}(\.\d{{0,{places}}}0*)?"),
            cell=cell,
            factor=verbatim(str(factor)),
        )
        return engine.native("(CAST({moment} AS VARCHAR) || 'Z')", moment=moment)
    else:
        moment = _by_pattern(engine, cell, pattern)
    return engine.native("regexp_replace(CAST({moment} AS VARCHAR), ' 00:00:00$', '')", moment=moment)


def _by_pattern(engine: Engine, cell: Node, pattern: str) -> Node:
    """To strptime, %f is six digits at most. %n takes nine, but only from 1677 to 2262."""
    attempts = [(cell, pattern)]
    if "%f" in pattern:
        to_microseconds = engine.native(r"regexp_replace({cell}, '([.,:]\d{{6}})0{{1,3}}\b', '\1')", cell=cell)
        attempts += [(to_microseconds, pattern), (cell, pattern.replace("%f", "%n"))]
    texts = []
    for text, each in attempts:
        moment = engine.native("try_strptime({cell}, {pattern})", cell=text, pattern=string(each))
        if "%Y" in pattern:  # strptime would take 26 for the year 26
            whole_year = "CASE WHEN contains({cell}, strftime({moment}, '%Y')) THEN {moment} END"
            moment = engine.native(whole_year, cell=cell, moment=moment)
        texts.append(engine.native("CAST({moment} AS VARCHAR)", moment=moment))
    return engine.native("coalesce({texts})", texts=texts)


def as_time(engine: Engine, cell: Node) -> Node:
    body = engine.native("CASE WHEN _cell_.hour <> '' THEN {clock} END", clock=verbatim(_ISO_CLOCK))
    return _with_parts(engine, cell, CLOCK, _CLOCK_PARTS, body)


def as_boolean(engine: Engine, cell: Node, value_format: ValueFormat) -> Node:
    trues = value_format.true_values or ["1", "1.0", *(true for true, _ in BOOLEAN_WORDS)]
    falses = value_format.false_values or ["0", "0.0", *(false for _, false in BOOLEAN_WORDS)]
    # MySQL exports a BIT(1) as its byte.
    lowered = engine.native("CASE {cell} WHEN chr(0) THEN '0' WHEN chr(1) THEN '1' ELSE lower({cell}) END", cell=cell)
    return engine.native(
        "CASE WHEN {true} THEN 'true' WHEN {false} THEN 'false' END",
        true=among(engine, lowered, [word.lower() for word in trues]),
        false=among(engine, lowered, [word.lower() for word in falses]),
    )


def _with_parts(engine: Engine, cell: Node, pattern: str, names: str, body: Node) -> Node:
    """`body`, in which `_cell_` holds the pattern's groups, all empty if it does not match."""
    return engine.native(
        "list_transform([regexp_extract({cell}, {pattern}, [{names}])], lambda _cell_: {body})[1]",
        cell=cell,
        pattern=string(f"^{pattern}$"),
        names=verbatim(names),
        body=body,
    )
