"""Cells in ISO format: the narrowest DuckDB type that holds a whole column of them exactly, if there is one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.sql import Node, string, verbatim
from ...probe.types import INSTANTS, ColumnType, Kind
from ...probe.workspace.casts import read_text
from ..column_types import BIGINT, DATE, FINE_TIMESTAMP, TIMESTAMP

Stats = dict[str, Any]

_NUMBER = r"-?(0|[1-9]\d*)(\.\d+)?"
_INSTANT = r"-?infinity|\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-][01]\d(:?[0-5]\d)?)?)?"
_UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_MAX_AGGREGATES = 400

# For each kind: the test that a cell is in ISO format, and what else must be known of the column.
_POINT = "instr({v}, '.')"
_EXACT_NUMBER = {
    "plain": "regexp_full_match({v}, {number})",
    "whole": f"max(CASE {_POINT} WHEN 0 THEN strlen({{v}}) ELSE {_POINT} - 1 END)",
    "scale": f"max(CASE {_POINT} WHEN 0 THEN 0 ELSE strlen({{v}}) - {_POINT} END)",
}
_ANY_INSTANT = {
    "plain": "regexp_full_match({v}, {instant}) AND TRY_CAST({v} AS TIMESTAMP) IS NOT NULL",
    "longest": "max(strlen({v}))",
    "zoned": "count(CASE WHEN strlen({v}) > 19 AND regexp_matches(substr({v}, 20), '[-+Z]') THEN 1 END)",
    "finite": "count(CASE WHEN strlen({v}) >= 10 THEN 1 END)",
    "fine": r"bool_or(CASE WHEN strlen({v}) > 26 THEN regexp_matches({v}, '\.\d{{6}}0*[1-9]') ELSE false END)",
    "in_range": "bool_and({v} >= '1678' AND {v} < '2262')",
}
_MEASURES = {
    Kind.INTEGER: _EXACT_NUMBER,
    Kind.DECIMAL: _EXACT_NUMBER,
    Kind.DATE: _ANY_INSTANT,
    Kind.TIMESTAMP: _ANY_INSTANT,
    # A float must give the cell back as its shortest decimal. One of few digits always does.
    Kind.FLOAT: {
        **_EXACT_NUMBER,
        "plain": "CASE WHEN strlen({v}) <= {digits} AND regexp_full_match({v}, {number}) THEN true"
        " WHEN CAST(TRY_CAST({v} AS {float}) AS VARCHAR) = {v} THEN true ELSE {shortest} = {v} END",
    },
    Kind.BOOLEAN: {"plain": "{v} IN ('true', 'false')"},
    Kind.TIME: {"plain": r"regexp_full_match({v}, '([01]\d|2[0-3])(:[0-5]\d){{2}}(\.\d{{1,6}})?')"},
    Kind.JSON: {"plain": "json_valid({v})"},
    Kind.UUID: {"plain": "regexp_full_match({v}, {uuid})"},
}


def has_iso_format(of: ColumnType) -> bool:
    return of.kind in _MEASURES


def measures(engine: Engine, cell: Node, wanted: ColumnType) -> dict[str, Node]:
    """The aggregates that `holding_type` needs."""
    slots = {"v": cell, "number": string(_NUMBER), "instant": string(_INSTANT), "uuid": string(_UUID)}
    if wanted.kind is Kind.FLOAT:
        held = _float(wanted)
        slots |= {
            "digits": verbatim("6" if wanted.bits == 32 else "15"),
            "float": verbatim(held.native),
            "shortest": engine.text(cast(engine, cell, held, "TRY_CAST"), held),
        }
    templates = {**_MEASURES[wanted.kind], "cells": "count({v})"}
    templates["plain"] = f"count(CASE WHEN {templates['plain']} THEN 1 END)"
    return {
        stat: engine.native(template, **{slot: node for slot, node in slots.items() if f"{{{slot}}}" in template})
        for stat, template in templates.items()
    }


def column_stats(rows: Relation, aggregates: Mapping[str, Mapping[str, Node]]) -> dict[str, Stats]:
    """Answer named aggregates for many columns, in one scan unless they are very many."""
    flat = [(name, stat) for name, asked in aggregates.items() for stat in asked]
    answers: dict[str, Stats] = {name: {} for name in aggregates}
    for start in range(0, len(flat), _MAX_AGGREGATES):
        batch = flat[start : start + _MAX_AGGREGATES]
        values = rows.engine.rows(rows.select([aggregates[name][stat] for name, stat in batch]))[0]
        for (name, stat), value in zip(batch, values, strict=True):
            answers[name][stat] = value
    return answers


def all_iso(stats: Stats) -> bool:
    return bool(stats["plain"] == stats["cells"])


def holding_type(stats: Stats, wanted: ColumnType) -> ColumnType | None:
    if not all_iso(stats):
        return None
    if wanted.kind in (Kind.INTEGER, Kind.DECIMAL):
        return _number(stats["whole"] or 1, stats["scale"] or 0)
    if wanted.kind in INSTANTS:
        return _instant(stats, wanted)
    if wanted.kind is Kind.FLOAT:
        return _float(wanted)
    return ColumnType(wanted.kind, wanted.kind.upper(), 6 if wanted.kind is Kind.TIME else None)


def cast(engine: Engine, cell: Node, to: ColumnType, how: str = "CAST") -> Node:
    if to.as_text:
        return read_text(engine, cell, to)
    return engine.native("{how}({cell} AS {type})", how=verbatim(how), cell=cell, type=verbatim(to.native))


def without_trailing_zeros(engine: Engine, cell: Node) -> Node:
    """For a column that stays text, so that 1.50 still equals another file's 1.5."""
    return engine.native(
        "CASE WHEN contains({v}, '.') AND regexp_full_match({v}, {number}) THEN rtrim(rtrim({v}, '0'), '.')"
        " ELSE {v} END",
        v=cell,
        number=string(_NUMBER),
    )


def _float(like: ColumnType) -> ColumnType:
    return ColumnType(Kind.FLOAT, "FLOAT" if like.bits == 32 else "DOUBLE", bits=like.bits)


def _number(whole: int, scale: int) -> ColumnType | None:
    if not scale and whole <= 18:
        return BIGINT
    digits = whole + scale
    return ColumnType(Kind.DECIMAL, f"DECIMAL({digits},{scale})", digits, scale) if digits <= 38 else None


def _instant(stats: Stats, wanted: ColumnType) -> ColumnType | None:
    if wanted.kind is Kind.DATE and (stats["longest"] or 0) <= len("2026-03-08"):
        return DATE
    zoned = bool(stats["zoned"])
    # Where only some cells name a zone, a `timezone` rule must reach just the others.
    if zoned and stats["zoned"] != stats["finite"]:
        return None
    if stats["fine"] and not stats["in_range"]:
        return replace(FINE_TIMESTAMP, zoned=zoned)
    if stats["fine"]:
        return ColumnType(Kind.TIMESTAMP, "TIMESTAMPTZ_NS" if zoned else "TIMESTAMP_NS", 9, zoned=zoned)
    return ColumnType(Kind.TIMESTAMP, "TIMESTAMP WITH TIME ZONE", 6, zoned=True) if zoned else TIMESTAMP
