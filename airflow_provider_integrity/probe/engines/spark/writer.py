"""A sync's script for Spark. It needs a table that takes MERGE, as one in Delta or Iceberg does."""

from ...sql import Node, verbatim
from ...types import INSTANTS, NESTED, ColumnType, Kind
from ...writing.edits import Table
from ...writing.typed_writer import TypedWriter
from ..base import Engine
from .literals import quoted, type_name
from .types import parsed_type


class SparkWriter(TypedWriter):
    dialect = "spark"
    binary = "X{hex}"
    ranks_need_order = True
    insert_characters = 900_000
    set_up_session = ("SET TIME ZONE 'UTC'",)  # old Parquet files do not say that their times have a zone
    create = "CREATE TABLE {work} AS SELECT {columns} FROM {table} LIMIT 0"
    # No condition of a MERGE may hold a subquery.
    delete = (
        "MERGE INTO {table} AS {t}\nUSING (SELECT * FROM {work} WHERE {guard}) AS {c} ON {match}"
        "\nWHEN MATCHED THEN DELETE"
    )
    list_of = "array({})"

    def scalar(self, text: str, of: ColumnType) -> str | None:
        # A literal that Spark cannot read is an error, where a cast might be NULL.
        if of.kind in INSTANTS or of.kind is Kind.TIME:
            return f"{of.kind.name}{'_NTZ' * (of.kind is Kind.TIMESTAMP and not of.zoned)} {quoted(text)}"
        if of.kind is Kind.FLOAT:
            return f"{'float' if of.bits == 32 else 'double'}({quoted(self.short_float(text))})"
        if of.kind is Kind.DECIMAL and of.precision:  # a list of bare ones may get a type that rounds some
            return f"CAST({quoted(text)} AS DECIMAL({of.precision:d}, {of.scale or 0:d}))"
        if of.kind is Kind.INTERVAL:
            return self.interval(text, of)
        return f"parse_json({quoted(text)})" if of.kind is Kind.JSON else None

    def quoted(self, text: str) -> str:
        return quoted(text)

    def struct_of(self, members: dict[str, str]) -> str:
        return f"named_struct({', '.join(f'{quoted(field)}, {member}' for field, member in members.items())})"

    def map_of(self, keys: list[str], members: list[str]) -> str:
        return f"map({', '.join(map(', '.join, zip(keys, members, strict=True)))})"

    def parsed(self, native: str) -> ColumnType:
        return parsed_type(native)

    def type_name(self, engine: Engine, of: ColumnType) -> str:
        return type_name(engine, parsed_type(of.native))

    def exact(self, value: Node, of: ColumnType) -> Node:
        """Bytes have no collation, and Spark 3 has no COLLATE."""
        if of.kind is Kind.TEXT:
            template = "CAST(rtrim({v}) AS BINARY)" if of.padded else "CAST({v} AS BINARY)"
        else:
            template = {Kind.JSON: "to_json({v})", Kind.OTHER: "CAST({v} AS STRING)"}.get(of.kind, "{v}")
        return verbatim(self.native(template, v=value))

    def as_stored(self, value: Node, of: ColumnType) -> Node:
        return verbatim(self.native("CAST({v} AS STRING)", v=value)) if of.kind in NESTED else self.exact(value, of)

    def identify(self, engine: Engine) -> str:
        return engine.label

    def inspect(self, engine: Engine, table: Table) -> Table:
        """Its catalog does not tell of defaults, so a required column that is not compared may yet have one."""
        return self.with_required(engine, table)
