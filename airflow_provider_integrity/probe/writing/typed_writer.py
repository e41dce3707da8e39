"""For the engines that take no text for a value of another type, and have no transaction: Trino and Spark."""

import json
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, ClassVar

from ..capacity import Capacity
from ..catalog import declared_table
from ..engines.base import Engine
from ..relation import Relation
from ..types import INSTANTS, NESTED, NUMBERS, Column, ColumnType, Kind
from .edits import Table
from .writer import Writer

_BEFORE_CHRIST = re.compile(r"(\d+)(-\d\d-\d\d) \(BC\)")
_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3]):.*")
_INTERVAL = re.compile(r"(-?\d+) months (-?\d+) microseconds")


class TypedWriter(Writer):
    update = "MERGE INTO {table} AS {t}\nUSING {work} AS {c} ON {match}\nWHEN MATCHED THEN UPDATE SET {assignments}"
    begin = None
    list_of: ClassVar[str]
    """With its `{}` for the members."""

    @abstractmethod
    def scalar(self, text: str, of: ColumnType) -> str | None:
        """None if a plain literal will do."""

    @abstractmethod
    def struct_of(self, members: dict[str, str]) -> str: ...

    @abstractmethod
    def map_of(self, keys: list[str], members: list[str]) -> str: ...

    @abstractmethod
    def parsed(self, native: str) -> ColumnType:
        """One of this engine's types, with its fields even if no other engine could compare them."""

    def literal(self, text: str | None, of: ColumnType) -> str:
        if text is None:
            return "NULL"
        if (of := self._in_full(of)).kind in NESTED:
            return self.nested(text, of)
        if of.kind in INSTANTS:  # these engines have a year 0
            text = _BEFORE_CHRIST.sub(lambda date: f"{1 - int(date[1]):05d}{date[2]}", text)
            text = text.removeprefix("0") if text.startswith("00000-") else text
            return str(self.scalar(text + self.utc_suffix * of.zoned, of))
        return self.scalar(text, of) or super().literal(text, of)

    def nested(self, text: str, of: ColumnType) -> str:
        return self._member(json.loads(text, parse_float=Decimal, parse_int=Decimal, parse_constant=Decimal), of)

    def _member(self, value: Any, of: ColumnType) -> str:
        """Raises ValueError for what that type does not hold."""
        if value is None:
            return "NULL"
        if of.kind is Kind.LIST and isinstance(value, list):
            return self.list_of.format(", ".join(self._member(item, of.fields[0][1]) for item in value))
        if of.kind is Kind.STRUCT and isinstance(value, dict) and value.keys() == dict(of.fields).keys():
            return self.struct_of({field: self._member(value[field], inner) for field, inner in of.fields})
        if of.kind is Kind.MAP and isinstance(value, dict):
            (_, keys), (_, mapped) = of.fields
            members = [self._member(member, mapped) for member in value.values()]
            return self.map_of([self._member(key, keys) for key in value], members)
        # Each engine has its own way to print those in JSON.
        is_foreign = of.kind in (Kind.BINARY, Kind.INTERVAL, Kind.OTHER) and self.read_dialect != self.dialect
        if is_foreign or of.kind in (*NESTED, Kind.JSON) or isinstance(value, list | dict):
            raise ValueError(of)
        text = f"{value:f}" if isinstance(value, Decimal) else str(value)
        if of.kind is Kind.BOOLEAN:
            text = {"true": "1", "false": "0"}.get(text.lower(), text)
        text = text.removesuffix("+00") if of.zoned else text
        if not self._holds_scalar(text, of):
            raise ValueError(of)
        return self.literal(text, of)

    def _in_full(self, of: ColumnType) -> ColumnType:
        return self.parsed(of.native) if of.kind is Kind.OTHER and self.read_dialect == self.dialect else of

    def holds(self, text: str, of: ColumnType, capacity: Capacity) -> bool:
        if (of := self._in_full(of)).kind not in NESTED:
            return self._holds_scalar(text, of)
        try:
            return self.nested(text, of) != "NULL"
        except ValueError:
            return False

    def _holds_scalar(self, text: str, of: ColumnType) -> bool:
        if of.kind is Kind.INTERVAL:
            return bool(span := _INTERVAL.fullmatch(text)) and "0" in span.groups()  # type: ignore[union-attr]
        if of.kind is Kind.TIME:
            return bool(_TIME_OF_DAY.fullmatch(text))
        if of.kind in (NUMBERS | INSTANTS) - {Kind.FLOAT}:
            return text[-1:].isdigit() or text.endswith("(BC)")
        return of.kind is not Kind.OTHER or self.read_dialect == self.dialect

    def interval(self, text: str, of: ColumnType) -> str:
        """It has months or seconds, and never both."""
        months, microseconds = map(int, text.split()[::2])
        if months or (not microseconds and re.search("year|month", of.native, re.IGNORECASE)):
            return f"INTERVAL '{months:d}' MONTH"
        return f"INTERVAL '{Decimal(microseconds).scaleb(-6).normalize():f}' SECOND"

    def read_back(self, table: Relation, described: Column, texts: Sequence[str]) -> list[str | None] | None:
        of = described.type
        values = (f"TRY_CAST({self.literal(text, of)} AS {self.type_name(table.engine, of)})" for text in texts)
        return self._selected(table.engine, values, of)

    def type_name(self, engine: Engine, of: ColumnType) -> str:
        return of.native

    def with_required(self, engine: Engine, table: Table) -> Table:
        """Nothing would roll back the earlier steps of a script that met a NOT NULL."""
        declared = declared_table(engine.relation(self.table(table.parts), ".".join(table.parts)))
        columns = declared.columns.values() if declared else ()
        return replace(table, required=frozenset(one.name for one in columns if one.not_null))
