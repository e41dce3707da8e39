"""Trino. It has no transaction that spans statements, so a plan is only ever a script."""

from collections.abc import Collection
from dataclasses import replace

from ...sql import Node, verbatim
from ...types import INSTANTS, Column, ColumnType, Kind
from ...writing.edits import Table
from ...writing.typed_writer import TypedWriter
from ..base import Engine
from .types import parsed_type

_BIGINTS = range(-(2**63), 2**63)


class TrinoWriter(TypedWriter):
    dialect = "trino"
    utc_suffix = " UTC"
    null_safe_joins = False  # its dynamic filters lose them, as on Iceberg
    insert_characters = 900_000  # query.max-length is 1,000,000 by default
    create = "CREATE TABLE {work} AS SELECT {columns} FROM {table} WITH NO DATA"
    delete = "MERGE INTO {table} AS {t}\nUSING {work} AS {c} ON {match}\nWHEN MATCHED AND {guard} THEN DELETE"
    list_of = "ARRAY[{}]"

    def scalar(self, text: str, of: ColumnType) -> str | None:
        if of.kind is Kind.FLOAT:
            return f"{'REAL' if of.bits == 32 else 'DOUBLE'} {self.quoted(self.short_float(text))}"
        if of.kind is Kind.INTEGER and text.removeprefix("-").isdecimal() and int(text) not in _BIGINTS:
            return f"DECIMAL '{text}'"
        if of.kind is Kind.INTERVAL:
            return self.interval(text, of)
        if of.kind is Kind.OTHER and self.read_dialect == self.dialect:
            return f"CAST({self.quoted(text)} AS {of.native})"
        is_typed = of.kind in INSTANTS | {Kind.DECIMAL, Kind.UUID, Kind.TIME, Kind.JSON}
        return f"{of.kind.name} {self.quoted(text)}" if is_typed else None

    def struct_of(self, members: dict[str, str]) -> str:
        return f"ROW({', '.join(members.values())})"

    def map_of(self, keys: list[str], members: list[str]) -> str:
        return f"MAP(ARRAY[{', '.join(keys)}], ARRAY[{', '.join(members)}])"

    def parsed(self, native: str) -> ColumnType:
        return parsed_type(native)

    def picks(self, described: Column, listed: Column, texts: Collection[str | None], lines: int) -> Node:
        equal = super().picks(described, listed, texts, lines)
        if described.type.kind is not Kind.FLOAT or "NaN" not in texts:
            return equal
        cells = {"own": self.column(described, "t"), "listed": self.column(listed, "c")}
        return verbatim(self.native("({equal} OR (is_nan({own}) AND is_nan({listed})))", equal=equal, **cells))

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        return verbatim(self.native("JSON_FORMAT({value})", value=value)) if of.kind is Kind.JSON else value

    def identify(self, engine: Engine) -> str:
        return "/".join(map(str, self.ask(engine, "SELECT current_catalog, current_schema")[0]))

    def inspect(self, engine: Engine, table: Table) -> Table:
        obstacle = "is read through Trino, which has no transaction that spans statements"
        return replace(self.with_required(engine, table), obstacle=obstacle)
