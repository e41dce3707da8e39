"""What a filter says of single columns, in a form that lets a reader skip files.

The bounds hold every row that the filter keeps, and may hold more: the filter itself still runs in DuckDB. Floats get
none, since their statistics leave NaN out, and nor do decimals, whose statistics Delta's writers round.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from ...model.errors import EngineError
from ...probe.relation import Relation
from ...probe.sql import Node, column, sql
from ...probe.types import INSTANTS, Column, Kind

Operator = Literal["=", "<", "<=", ">", ">="]

_OPERATORS: dict[type[Node], Operator] = {exp.EQ: "=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MIRRORED: dict[Operator, Operator] = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_CONSTANT = (
    exp.Literal, exp.Cast, exp.DataType, exp.DataTypeParam, exp.Interval, exp.Var, exp.Add, exp.Sub, exp.Neg, exp.Paren,
    exp.DateTrunc, exp.TimestampTrunc,
)  # fmt: skip
_PLAIN_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
# Statistics of text are cut short, and writers order and round up what is past ASCII in different ways.
_PLAIN_TEXT = re.compile(r"[ -~]{1,32}")
_DAY = 86_400_000_000
_YEARS_1_TO_9999 = range(-719_162 * _DAY, 2_932_897 * _DAY)
_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_MOST_PARTS = 100


@dataclass(frozen=True)
class Comparison:
    column: Column
    operator: Operator
    value: int | str
    """A date is in days since 1970, and a timestamp in microseconds."""


@dataclass(frozen=True)
class Junction:
    word: Literal["AND", "OR"]
    parts: tuple["Bounds", ...]


Bounds = Comparison | Junction


def _all_of(parts: Iterable[Bounds | None]) -> Bounds | None:
    known = tuple(filter(None, parts))[:_MOST_PARTS]
    return Junction("AND", known) if len(known) > 1 else next(iter(known), None)


def _any_of(parts: list[Bounds | None]) -> Bounds | None:
    known = tuple(filter(None, parts))
    return Junction("OR", known) if 0 < len(known) == len(parts) <= _MOST_PARTS else None


class BoundsFinder:
    def __init__(self, rows: Relation) -> None:
        self._engine = engine = rows.engine
        self._columns = {engine.render(column(one.name)): one for one in rows.columns}
        texts = (one for one in rows.columns if one.type.kind is Kind.TEXT)
        self._columns |= {engine.render(engine.text(column(one.name), one.type)): one for one in texts}

    def find(self, condition: Node) -> Bounds | None:
        """None if any row may pass."""
        while isinstance(condition, exp.Paren):
            condition = condition.this
        if isinstance(condition, exp.And):
            return _all_of(map(self.find, condition.flatten(unnest=False)))
        if isinstance(condition, exp.Or):
            return _any_of(list(map(self.find, condition.flatten(unnest=False))))
        value = condition.this
        if isinstance(condition, exp.Between) and not condition.args.get("symmetric"):
            low, high = condition.args["low"], condition.args["high"]
            return _all_of([self._compared(value, ">=", low), self._compared(value, "<=", high)])
        if isinstance(condition, exp.In):
            return _any_of([self._compared(value, "=", member) for member in condition.expressions])
        if operator := _OPERATORS.get(type(condition)):
            other = condition.expression
            return self._compared(value, operator, other) or self._compared(other, _MIRRORED[operator], value)
        return None

    def _compared(self, value: Node, operator: Operator, constant: Node) -> Bounds | None:
        is_day = isinstance(value, exp.Cast) and value.to.is_type("date")
        described = self._columns.get(self._engine.render(value.this if is_day else value))
        if described is None or described.type.as_text or not all(isinstance(n, _CONSTANT) for n in constant.walk()):
            return None
        of = described.type
        if of.kind in INSTANTS and (of.precision or 0) <= 6:
            return self._in_time(described, operator, constant, is_day or of.kind is Kind.DATE)
        if is_day:
            return None
        if of.kind is Kind.TEXT and constant.is_string and _PLAIN_TEXT.fullmatch(constant.name):
            return Comparison(described, operator, constant.name)
        if (bits := _INTEGER_BITS.get(of.native)) and constant.is_int and abs(constant.to_py()) < 2 ** (bits - 1):
            return Comparison(described, operator, constant.to_py())
        return None

    def _in_time(self, described: Column, operator: Operator, constant: Node, by_day: bool) -> Bounds | None:
        if (moment := self._microseconds(constant, by_day)) is None or (by_day and moment % _DAY):
            return None
        step = _DAY if by_day else 1
        unit = _DAY if described.type.kind is Kind.DATE else 1
        first = {"=": moment, ">=": moment, ">": moment + step}.get(operator)
        last = {"=": moment + step - 1, "<=": moment + step - 1, "<": moment - 1}.get(operator)
        ends: list[tuple[Operator, int | None]] = [(">=", first), ("<=", last)]
        known = [(sign, end) for sign, end in ends if end is not None and end in _YEARS_1_TO_9999]
        return _all_of(Comparison(described, sign, end // unit) for sign, end in known)

    def _microseconds(self, constant: Node, by_day: bool) -> int | None:
        """Since 1970, as DuckDB works it out. Its time zone is UTC."""
        engine = self._engine
        if constant.is_string:  # it takes the column's type, which may drop an offset or the time of day
            if not _PLAIN_TIME.fullmatch(constant.name):
                return None
            constant = sql("CAST($text AS DATE)" if by_day else "CAST($text AS TIMESTAMP)", text=constant)
        query = engine.native("SELECT typeof({c}), epoch_us(CAST({c} AS TIMESTAMP))", c=constant)
        try:
            ((of, moment),) = engine.fetch_all(engine.render(query))
        except EngineError:  # it is no time, which the filter itself will show
            return None
        return moment if of in ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE") else None
