"""Which kind of value a text column holds, when no typed side says."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from ....model.reading import COUNTED_DATES, Spelling
from ...relation import Relation
from ...sql import Node, column, string
from ...types import TEXT, ColumnType, Kind
from ..held_types import BOOLEAN, DATE
from . import spellings
from .iso import Facts, gather
from .respelling import AMOUNTS, Cells

_FIRST_ROWS = 20
_NO_VALUES = ColumnType(Kind.NULL, "NULL")
_ANY_NUMBER = ColumnType(Kind.DECIMAL, "DECIMAL")
_NUMBER = r"[-−(]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)]?"
_UNTELLING = (*spellings.NULL_MARKERS, *spellings.PLACEHOLDERS)
_TIME = r"\d\d:\d\d:\d\d(\.\d+)?"
# What a number would not give back, and so marks a code: 007, +4930123, 12E3, `1.`, or padding around bare digits.
_CODE = r"^\s*[-−(]?0\d|^\s*\+|^\s*-?\d+[eE]\d+\s*$|\.\s*$|^\s+\d+\s*$|^\d+\s+$"


def likely_types(rows: Relation, spelled: Mapping[str, Spelling]) -> dict[str, ColumnType]:
    """For each column, the only kind that it could have, told by its first cells. All the others must bear that out."""
    top = rows.engine.rows(rows.select([column(name) for name in spelled]).limit(_FIRST_ROWS)) if spelled else []
    examples = {name: {row[at] for row in top if _is_telling(row[at])} for at, name in enumerate(spelled)}
    later = gather(rows, {name: _any_example(rows, name) for name, cells in examples.items() if not cells})
    types = {}
    for name, spelling in spelled.items():
        found = {_type_of(cell, spelling) for cell in examples[name] or filter(None, [later[name]["example"]])}
        if name in later and not later[name]["cells"]:
            types[name] = _NO_VALUES
        else:
            types[name] = found.pop() if len(found) == 1 and spelling.infer_types is not False else TEXT
    return types


def _is_telling(cell: str | None) -> bool:
    """NULL markers, placeholders and NaN could stand in a column of any kind."""
    return cell is not None and cell.strip() not in _UNTELLING and not re.fullmatch(spellings.NOT_FINITE, cell)


def _any_example(rows: Relation, name: str) -> dict[str, Node]:
    engine, cell = rows.engine, column(name)
    example = engine.native(
        "any_value(CASE WHEN NOT {null} AND NOT {special} THEN {cell} END)",
        null=spellings.among(engine, engine.native("trim({cell})", cell=cell), _UNTELLING),
        special=spellings.fits(engine, cell, spellings.NOT_FINITE),
        cell=cell,
    )
    return {"example": example, "cells": engine.native("count({cell})", cell=cell)}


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
    # A placeholder is not lost: it stays as it was written, and equals only itself.
    sound = "bool_and({v} IS NULL OR {readable} OR {placeholder})"
    asked = {"sound": engine.native(sound, v=cells.bare, readable=readable, placeholder=cells.is_placeholder)}
    if cells.wanted.kind is Kind.BOOLEAN:
        asked["words"] = engine.native("list(DISTINCT {v}) FILTER ({readable})", readable=readable, v=cells.raw)
    return asked


def loses_nothing(cells: Cells, facts: Facts) -> bool:
    if not facts["sound"] or cells.wanted.kind is not Kind.BOOLEAN or cells.spelling.true_values:
        return bool(facts["sound"])
    # One spelling each for true and false. A lone `F` or `NO` is more likely a code.
    words = sorted(word.lower() for word in facts["words"] or ())
    return set(words) <= {"true", "false"} or words in map(sorted, spellings.BOOLEAN_WORDS)
