"""Which kind of value a text column holds, when no typed side says."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from sqlglot import exp

from ...model.reading import COUNTED_DATES, Spelling
from ..relation import Relation
from ..sql import Node, column, sql, string
from ..types import TEXT, ColumnType, Kind
from . import spellings
from .plain_cells import BOOLEAN, DATE, Facts, gather
from .respelling import AMOUNTS, Cells

_NO_VALUES = ColumnType(Kind.NULL, "NULL")
_ANY_NUMBER = ColumnType(Kind.DECIMAL, "DECIMAL")
_NUMBER = r"[-−(]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)]?"
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?"
# What a number would not give back, and so marks a code: 007, +4930123, 12E3, `1.`, or padding around bare digits.
_CODE = r"^\s*[-−(]?0\d|^\s*\+|^\s*-?\d+[eE]\d+\s*$|\.\s*$|^\s+\d+\s*$|^\d+\s+$"


def likely_types(rows: Relation, spelled: Mapping[str, Spelling]) -> dict[str, ColumnType]:
    """For each column, the only kind that it could have, told by its first cells. All the others must bear that out."""
    top = replace(rows, source=exp.Subquery(this=rows.select([sql("*")]).limit(1000)))
    facts = gather(top, {name: _examples(rows, name) for name in spelled})
    facts |= gather(rows, {name: _examples(rows, name) for name in spelled if facts[name]["first"] is None})
    return {name: _likely_type(facts[name], spelling) for name, spelling in spelled.items()}


def _examples(rows: Relation, name: str) -> dict[str, Node]:
    engine = rows.engine
    bare = spellings.trimmed(engine, column(name))
    telling = engine.native(
        "CASE WHEN NOT {null} AND NOT {special} THEN {v} END",
        null=spellings.among(engine, bare, spellings.NULL_MARKERS),
        special=spellings.fits(engine, bare, spellings.NOT_FINITE),
        v=column(name),
    )
    return {
        "first": engine.native("min({v})", v=telling),
        "last": engine.native("max({v})", v=telling),
        "cells": engine.native("count({v})", v=column(name)),
    }


def _likely_type(facts: Facts, spelling: Spelling) -> ColumnType:
    if not facts["cells"]:
        return _NO_VALUES
    if facts["first"] is None or spelling.infer_types is False:
        return TEXT
    first, last = (_type_of(facts[end], spelling) for end in ("first", "last"))
    return first if first == last else TEXT


def _type_of(raw: str, spelling: Spelling) -> ColumnType:
    cell = raw.replace(spelling.unit or "", "").strip()
    words = [*(spelling.true_values or ()), *(spelling.false_values or ())]
    if cell.lower() in map(str.lower, words or [word for pair in spellings.BOOLEAN_WORDS for word in pair]):
        return BOOLEAN
    if _is_date(cell, spelling):
        return DATE
    if re.fullmatch(_TIME, cell):
        return ColumnType(Kind.TIME, "TIME")
    return _ANY_NUMBER if re.fullmatch(_NUMBER, cell) and not re.search(_CODE, raw) else TEXT


def _is_date(cell: str, spelling: Spelling) -> bool:
    if spelling.date_format in COUNTED_DATES:
        if spelling.infer_types:  # set for this column: an option for the whole file does not make every number a date
            return True
    elif spelling.date_format:
        with suppress(ValueError, re.error):
            return bool(datetime.strptime(cell, spelling.date_format.replace("%-", "%")))
    return bool(re.fullmatch(spellings.DATE, cell)) and not cell.isdigit()


def loss_checks(cells: Cells) -> dict[str, Node]:
    """The aggregates that `loses_nothing` needs, for a column that is not all in ISO spelling."""
    engine = cells.engine
    readable = engine.native("(coalesce({readings}) IS NOT NULL)", readings=list(cells.readings.values()))
    if cells.wanted.kind in AMOUNTS:
        template = "({readable} AND NOT regexp_matches({v}, {code}))"
        readable = engine.native(template, readable=readable, v=cells.raw, code=string(_CODE))
    asked = {"sound": engine.native("bool_and({v} IS NULL OR {readable})", v=cells.bare, readable=readable)}
    if cells.wanted.kind is Kind.BOOLEAN:
        asked["words"] = engine.native("list(DISTINCT {v}) FILTER ({readable})", readable=readable, v=cells.raw)
    return asked


def loses_nothing(cells: Cells, facts: Facts) -> bool:
    if not facts["sound"] or cells.wanted.kind is not Kind.BOOLEAN or cells.spelling.true_values:
        return bool(facts["sound"])
    # One spelling each for true and false. A lone `F` or `NO` is more likely a code.
    words = sorted(word.lower() for word in facts["words"] or ())
    return words in (["true"], ["false"], *map(sorted, spellings.BOOLEAN_WORDS))
