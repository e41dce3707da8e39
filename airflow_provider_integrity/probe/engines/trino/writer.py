"""Trino. It has no transaction that spans statements, so a plan is only ever a script."""

from dataclasses import replace

from ...sql import Node, verbatim
from ...types import INSTANTS, ColumnType, Kind
from ...writing.edits import Table
from ...writing.writer import Writer
from ..base import Engine


class TrinoWriter(Writer):
    dialect = "trino"
    utc_suffix = " UTC"
    null_safe_joins = False  # its dynamic filters lose them, as on Iceberg
    insert_characters = 900_000  # query.max-length is 1,000,000 by default
    create = "CREATE TABLE {work} AS SELECT {columns} FROM {table} WITH NO DATA"
    update = "MERGE INTO {table} AS {t}\nUSING {work} AS {c} ON {match}\nWHEN MATCHED THEN UPDATE SET {assignments}"
    delete = "MERGE INTO {table} AS {t}\nUSING {work} AS {c} ON {match}\nWHEN MATCHED AND {guard} THEN DELETE"
    begin = None

    def literal(self, text: str | None, of: ColumnType) -> str:
        plain = super().literal(text, of)
        typed = text is not None and of.kind in INSTANTS | {Kind.UUID, Kind.TIME, Kind.JSON}
        return f"{of.kind.name} {plain}" if typed else plain

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        return verbatim(self.native("JSON_FORMAT({value})", value=value)) if of.kind is Kind.JSON else value

    def identify(self, engine: Engine) -> str:
        return "/".join(map(str, self.ask(engine, "SELECT current_catalog, current_schema")[0]))

    def inspect(self, engine: Engine, table: Table) -> Table:
        return replace(table, obstacle="is read through Trino, which has no transaction that spans statements")
