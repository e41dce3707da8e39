"""Rows that are written out in a query, so that it needs no table and no right but to SELECT."""

from collections.abc import Sequence

from sqlglot import exp

from ..engines.base import Engine
from ..relation import Relation
from ..sql import Node, name, verbatim

_NO_TABLE = {"oracle": " FROM DUAL"}


def inline_sql(engine: Engine, columns: dict[str, Sequence[Node]]) -> str:
    """A SELECT for each row, as not every dialect has VALUES. A column that is shorter than others ends in NULLs."""
    rows = []
    for at in range(max(map(len, columns.values()))):
        cells = [engine.render(own[at]) if at < len(own) else "NULL" for own in columns.values()]
        if not at:
            cells = [f"{cell} AS {engine.render(name(alias))}" for cell, alias in zip(cells, columns, strict=True)]
        rows.append(f"SELECT {', '.join(cells)}{_NO_TABLE.get(engine.dialect, '')}")
    return " UNION ALL ".join(rows)


def inline_rows(engine: Engine, columns: dict[str, Sequence[Node]]) -> Relation:
    """Its columns are not described, which would take a query."""
    return Relation(engine, exp.Table(this=verbatim(f"({inline_sql(engine, columns)})")), (), "inline rows")
