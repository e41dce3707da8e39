"""Tell from their size and shape what time the numbers in a column stand for."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from ...model.conventions import TimeFormat
from ...probe.relation import Relation
from ...probe.sql import sql
from ...probe.types import Column, Kind
from ..queries.time_formats import EPOCH_UNITS, number_for, position
from ..time_columns import TimeColumn
from . import naming
from .history import count_if, totals

_EARLIEST_EPOCH = datetime(1980, 1, 1)


def may_hold_number(column: Column) -> bool:
    """Text and fractions are read as numbers only under a time's name."""
    kind = column.type.kind
    is_whole = kind is Kind.INTEGER or (kind is Kind.DECIMAL and not column.type.scale)
    is_named = naming.says_time(column) or naming.may_be_sequence(column)
    return is_whole or (kind in (Kind.TEXT, Kind.DECIMAL, Kind.FLOAT) and is_named)


def number_formats(table: Relation, columns: Sequence[Column]) -> dict[Column, TimeFormat]:
    """The format that most cells of each column have, placeholders such as 0 aside. Any other number is a sequence."""
    if not columns:
        return {}
    latest = table.engine.session.started_at.replace(tzinfo=None) + timedelta(days=3650)
    counts = []
    for each in columns:
        as_day = TimeColumn(table, each, "yyyymmdd")
        n = as_day.number()
        # Cheaper than reading each as a date, and as telling.
        is_day = "$n BETWEEN 19000101 AND 29991231 AND $n % 100 BETWEEN 1 AND 31 AND $n % 10000 BETWEEN 101 AND 1231"
        counts += [count_if(sql("$n > 0", n=n)), count_if(sql(is_day, n=n))]
        for epoch in EPOCH_UNITS:
            first, last = (position(number_for(edge, epoch)) for edge in (_EARLIEST_EPOCH, latest))
            counts.append(count_if(sql("$n BETWEEN $first AND $last", n=n, first=first, last=last)))
    found = iter(totals(table, counts))
    choices: list[TimeFormat] = ["yyyymmdd", *EPOCH_UNITS]
    formats: dict[Column, TimeFormat] = {}
    for each in columns:
        numbers, fitting = next(found), {choice: next(found) for choice in choices}
        best = max(choices, key=fitting.__getitem__)
        if numbers:
            formats[each] = best if 2 * fitting[best] > numbers else "sequence"
    return formats
