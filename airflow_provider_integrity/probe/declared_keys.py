"""The primary, unique and foreign keys that a database's catalog declares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal


@dataclass(frozen=True)
class DeclaredKey:
    kind: Literal["primary", "unique", "foreign"]
    table: tuple[str, ...]
    """The parts of its name, as `Engine.tables` gives them."""
    columns: tuple[str, ...]
    referred_table: tuple[str, ...] = ()
    referred_columns: tuple[str, ...] = ()


def from_rows(rows: Iterable[Sequence[Any]]) -> list[DeclaredKey]:
    """From a row for each column of each key, in order.

    It holds a table's name in parts, the key's name, kind and column, then the schema, table and column referred to.
    """
    keys = []
    for (*table, _, kind), group in groupby(rows, lambda row: tuple(row[:-4])):
        columns, schemas, tables, referred = zip(*(row[-4:] for row in group), strict=True)
        target = ((*table[:-2], schemas[0], tables[0]), referred) if kind == "foreign" else ()
        if None not in columns:  # an index on an expression
            keys.append(DeclaredKey(kind, tuple(table), columns, *target))
    return keys


def own_keys(table: tuple[str, ...], rows: Iterable[Sequence[Any]]) -> list[DeclaredKey]:
    """One table's primary and unique keys, from a row for each column of each: the key's name, kind and column."""
    return from_rows((*table, *row, None, None, None) for row in rows)
