"""Rows that are written out in a query, so that it needs no table and no right but to SELECT."""

from collections.abc import Sequence
from itertools import zip_longest

from sqlglot import exp

from ..engines.base import Engine
from ..relation import Relation
from ..sql import Node, name, verbatim

_NO_TABLE = {"oracle": " FROM DUAL"}


def _inline_sql(engine: Engine, columns: dict[str, Sequence[Node]]) -> str:
    """A column that is shorter than others ends in NULLs."""
    names = [engine.render(name(alias)) for alias in columns]
    rows = list(zip_longest(*(map(engine.render, cells) for cells in columns.values()), fillvalue="NULL"))
    if engine.has_values:
        values = ", ".join(f"({', '.join(row)})" for row in rows)
        return f"SELECT * FROM (VALUES {values}) AS inline ({', '.join(names)})"
    rows[0] = tuple(f"{cell} AS {alias}" for cell, alias in zip(rows[0], names, strict=True))
    return " UNION ALL ".join(f"SELECT {', '.join(row)}{_NO_TABLE.get(engine.dialect, '')}" for row in rows)


def inline_rows(engine: Engine, columns: dict[str, Sequence[Node]]) -> Relation:
    """Its columns are not described, which would take a query."""
    return Relation(engine, exp.Table(this=verbatim(f"({_inline_sql(engine, columns)})")), (), "inline rows")
