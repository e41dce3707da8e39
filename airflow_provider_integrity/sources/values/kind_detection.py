"""Which kind of value a text column holds, when no typed side says."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from ...model.read_options import COUNTED_DATES, ValueFormat
from ...probe.relation import Relation
from ...probe.sql import Node, column, string
from ...probe.types import NO_VALUES, TEXT, ColumnType, Kind
from ..column_types import BOOLEAN, DATE, Ambiguity
from . import formats
from .format_detection import AMOUNTS, TextColumn
from .iso import Stats, column_stats

_FIRST_ROWS = 20
_ANY_NUMBER = ColumnType(Kind.DECIMAL, "DECIMAL")
_NUMBER = r"[-−(]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)]?"
_WHOLE_NUMBER = r"\d+([\pZ.]\d{3})*"
_SHORTEST_SPACED_CODE, _SHORTEST_DOTTED_CODE = 6, 9
# What a number would not give back, and so marks a code: 007, +4930123, 12E3 or `1.`.
_CODE = r"^\s*[-−(]?0\d|^\s*\+|^\s*-?\d+[eE]\d+\s*$|\.\s*$"


def likely_types(rows: Relation, value_formats: Mapping[str, ValueFormat]) -> dict[str, ColumnType]:
    """For each column, the only kind that it could have, told by its first cells. All the others must bear that out."""
    if not value_formats:
        return {}
    top = rows.engine.rows(rows.select([column(name) for name in value_formats]).limit(_FIRST_ROWS))
    examples = {
        name: {row[at] for row in top if formats.is_informative(row[at])} for at, name in enumerate(value_formats)
    }
    later = column_stats(rows, {name: _any_example(rows, name) for name, cells in examples.items() if not cells})
    types = {}
    for name, value_format in value_formats.items():
        found = {_type_of(cell, value_format) for cell in examples[name] or filter(None, [later[name]["example"]])}
        if name in later and not later[name]["cells"]:
            types[name] = NO_VALUES
        else:
            types[name] = found.pop() if len(found) == 1 and value_format.infer_types is not False else TEXT
    return types


def _any_example(rows: Relation, name: str) -> dict[str, Node]:
    engine, cell = rows.engine, column(name)
    example = engine.native(
        "any_value(CASE WHEN NOT {null} AND NOT {special} THEN {cell} END)",
        null=formats.among(engine, engine.native("trim({cell})", cell=cell), formats.UNINFORMATIVE),
        special=formats.fits(engine, cell, formats.NOT_FINITE),
        cell=cell,
    )
    return {"example": example, "cells": engine.native("count({cell})", cell=cell)}


def _type_of(raw: str, value_format: ValueFormat) -> ColumnType:
    cell = raw.replace(value_format.unit or "", "").strip()
    words = [*(value_format.true_values or ()), *(value_format.false_values or ())]
    if cell.lower() in map(str.lower, words or [word for pair in formats.BOOLEAN_WORDS for word in pair]):
        return BOOLEAN
    if _is_date(cell, value_format):
        return DATE
    if re.fullmatch(formats.CLOCK, cell):
        return ColumnType(Kind.TIME, "TIME")
    return _ANY_NUMBER if re.fullmatch(_NUMBER, cell) and not re.search(_CODE, raw) else TEXT


def _is_date(cell: str, value_format: ValueFormat) -> bool:
    if value_format.date_format in COUNTED_DATES:
        # Only if it is set for this column: an option for the whole file does not make every number a date.
        if value_format.infer_types:
            return True
    elif value_format.date_format:
        with suppress(ValueError, re.error):
            to_microseconds = re.sub(r"([.,]\d{6})\d{1,3}", r"\1", cell)
            return bool(datetime.strptime(to_microseconds, value_format.date_format.replace("%-", "%")))
    return bool(re.fullmatch(formats.DATE, cell)) and not cell.isdigit()


def loss_checks(cells: TextColumn, iso: Node) -> dict[str, Node]:
    """The aggregates that `is_sound` and `ambiguities` need, for a column whose cells are not all `iso` already."""
    engine = cells.engine
    readable = engine.native("(coalesce({readings}) IS NOT NULL)", readings=list(cells.readings.values()))
    if cells.wanted.kind in AMOUNTS:
        template = "({readable} AND NOT regexp_matches({v}, {code}))"
        readable = engine.native(template, readable=readable, v=cells.raw, code=string(_CODE))
    # A placeholder is not lost: it stays as it was written, and equals only itself.
    sound = "bool_and({v} IS NULL OR {readable} OR {placeholder})"
    asked = {"sound": engine.native(sound, v=cells.bare, readable=readable, placeholder=cells.is_placeholder)}
    padded = "bool_or({v} <> {trimmed})"
    asked["padded"] = engine.native(padded, v=cells.raw, trimmed=formats.trimmed(engine, cells.raw))
    asked["reformatted"] = engine.native("bool_or(trim({v}, ' ') IS DISTINCT FROM {iso})", v=cells.raw, iso=iso)
    if cells.wanted.kind is Kind.BOOLEAN and not cells.value_format.true_values:
        asked["words"] = engine.native("list(DISTINCT {v}) FILTER ({readable})", readable=readable, v=cells.bare)
    if cells.wanted.kind in AMOUNTS and cells.value_format.thousands is None:
        asked |= _grouping_checks(cells, readable)
    return asked


def _grouping_checks(cells: TextColumn, readable: Node) -> dict[str, Node]:
    digits = r"strlen(regexp_replace({v}, '\D', '', 'g'))"
    templates = {
        "whole": "bool_and(regexp_full_match({v}, {whole}))",
        "grouped": r"bool_or(regexp_matches({v}, '\D'))",
        "spaced": r"bool_or(regexp_matches({v}, '[^\d.]'))",
        "fewest digits": f"min({digits})",
        "most digits": f"max({digits})",
    }
    number = cells.engine.native("CASE WHEN {readable} THEN {v} END", readable=readable, v=cells.bare)
    return {
        stat: cells.engine.native(template, v=number, whole=string(_WHOLE_NUMBER))
        for stat, template in templates.items()
    }


def is_sound(checks: Stats) -> bool:
    """Whether every cell can be read. Booleans must also have one word each for true and false."""
    words = _words(checks)
    one_pair = len(words) < 2 or set(words) <= {"true", "false"} or words in map(sorted, formats.BOOLEAN_WORDS)
    return bool(checks["sound"]) and one_pair


def ambiguities(checks: Stats, *, has_fractions: bool) -> set[Ambiguity]:
    """What a sound reading would still drop or assume."""
    found = {Ambiguity.PADDING} if checks["padded"] else set()
    if len(words := _words(checks)) == 1 and words[0] not in ("true", "false"):
        found.add(Ambiguity.LONE_WORD)
    if checks.get("whole") and checks["grouped"] and not has_fractions:
        shortest = _SHORTEST_SPACED_CODE if checks["spaced"] else _SHORTEST_DOTTED_CODE
        is_code = checks["fewest digits"] == checks["most digits"] >= shortest
        found.add(Ambiguity.GROUPED_CODE if is_code else Ambiguity.GROUPING)
    return found


def _words(checks: Stats) -> list[str]:
    return sorted(word.lower() for word in checks.get("words") or ())
