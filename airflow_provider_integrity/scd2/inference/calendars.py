"""Find the date dimensions, in which a fact's key stands for a day."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ...probe.relation import Relation
from ...probe.sql import sql
from ...probe.types import INSTANTS, Column
from ..queries.nodes import col, named
from ..queries.runner import whole
from ..queries.values import exact, instant
from . import naming
from .catalog import Table

_MOST_DAYS = 400_000
_FEWEST_DAYS = 28


@dataclass(frozen=True)
class Calendar:
    table: Table
    rows: Relation
    key: Column
    day: Column


class Calendars:
    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables, self._read = tables, cache(_as_calendar)
        self.nearest = cache(self._nearest)

    def referred_to(self, facts: Table, column: Column) -> Calendar | None:
        """The one that the catalog says a column refers to."""
        for key in facts.declared:
            if key.kind == "foreign" and facts.find(key.columns) == (column,):
                for table in self._tables:
                    if table.parts == key.referred_table:
                        return self._read(table, key.referred_columns[0])
        return None

    def _nearest(self, facts: Table) -> Calendar | None:
        """The likeliest of all, by its name and its schema. A table that must be streamed needs the name."""
        named = [each for each in self._tables if each != facts and naming.is_calendar_table(each.name)]
        others = (
            each
            for each in self._tables
            if each not in (facts, *named) and not (naming.is_fact_table(each.name) or each.is_streamed)
        )
        ranked = sorted([*named, *others], key=lambda each: (each not in named, each.schema != facts.schema))
        return next(filter(None, (self._read(each, None) for each in ranked)), None)


def _as_calendar(table: Table, key_name: str | None) -> Calendar | None:
    """A calendar has one row for each key and each day, and is keyed by its first column unless the catalog says."""
    if table.unreadable(rows=True):
        return None
    relation = table.with_dates([each for each in table.columns if naming.says_day(each)])
    declared = [key[0] for key in table.keys("primary") if len(key) == 1]
    key = relation.find(key_name) if key_name else next(iter([*declared, *relation.columns]), None)
    days = [each for each in relation.columns if each.type.kind in INSTANTS and each != key][:6]
    if not (key and days and naming.has_key_type(key)) or key.type.kind in INSTANTS:
        return None
    engine = relation.engine
    cells = [named(exact(engine, key), "k"), *(named(instant(engine, day), f"d{n}") for n, day in enumerate(days))]
    query = sql(
        "SELECT COUNT(*), COUNT(DISTINCT k), $days FROM ($rows) AS v",
        days=[sql("COUNT(DISTINCT CAST($day AS DATE))", day=col(cell.alias)) for cell in cells[1:]],
        rows=relation.select(cells).limit(_MOST_DAYS),
    )
    rows, keys, *distinct = map(whole, engine.rows(query)[0])
    is_vouched = key_name or naming.is_calendar_table(table.name)
    if not (1 if is_vouched else _FEWEST_DAYS) <= rows < _MOST_DAYS or keys < 0.9 * rows:
        return None
    daily = [day for day, count in zip(days, distinct, strict=True) if count >= (0.9 if is_vouched else 1) * keys]
    return Calendar(table, relation, key, daily[0]) if daily else None
