"""Reading DuckDB: its catalog, errors and hashes."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb
from sqlglot import exp

from ....model.errors import EngineError, IntegrityError, TransientError
from ...relation import Relation
from ...sql import Node, number, sql, string, verbatim
from ...types import INSTANTS, NESTED, TEXT, Column, ColumnType, Kind
from ..base import BATCH_ROWS, Engine, escaped
from . import DECLARATION
from .distinct import with_bitmaps
from .types import SAMPLE_TYPES, canonical_text, logical_type

if TYPE_CHECKING:
    from ...session import Session

_ABOUT_THE_QUERY = (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException)
_MOST_NARROWED_SCALE = 12
# A foreign key cannot leave its schema here.
_KEYS = """
SELECT database_name, schema_name, table_name, constraint_index, lower(split_part(constraint_type, ' ', 1)),
  constraint_column_names[n], schema_name, referenced_table, referenced_column_names[n]
FROM duckdb_constraints(), generate_series(1, len(constraint_column_names)) AS places(n)
WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
ORDER BY 2, 3, 4, n"""


class DuckDBEngine(Engine):
    """A cursor on the session's workspace, so every DuckDB relation of a run can meet every other."""

    declaration = DECLARATION
    name = "duckdb"
    dialect = "duckdb"
    tried_on_a_real_server = True
    sample_types = SAMPLE_TYPES
    any_element = "list_bool_or(list_transform({v}, lambda {item}: {holds}))"
    collated = "({text} COLLATE NOCASE)"
    keys_query = _KEYS
    path: Literal["embedded", "pushdown", "streamed"] = "embedded"
    hash_family = "duckdb"
    checks_foreign_keys_early = True
    most_listed = 200_000
    has_values = True
    coded_numbers = ("BIGNUM",)  # past the range of a double, comparing it with one is an error

    @classmethod
    def open_file(cls, session: "Session", path: Path, *, writable: bool = False) -> Engine:
        return session.workspace.attach(path, writable=writable)

    def describe(self, source: Node) -> list[Column]:
        statement = self.render(sql("SELECT * FROM $source", source=source))
        with self.translating():
            bound = self.connection.sql(statement)
        return [Column(name, logical_type(stored)) for name, stored in zip(bound.columns, bound.types, strict=True)]

    def tables(self) -> list[tuple[str, ...]]:
        return self.rows(
            verbatim(
                "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
                " WHERE table_catalog = current_database() ORDER BY ALL"
            )
        )

    def fetch(self, statement: str) -> Iterator[list[tuple[Any, ...]]]:
        self.connection.execute(statement)
        while batch := self.connection.fetchmany(BATCH_ROWS):
            yield batch

    def translate(self, error: Exception) -> IntegrityError:
        words = str(error).split("\n\nLINE ")[0].strip()
        if isinstance(error, duckdb.OutOfMemoryException):
            cause = words.splitlines()[0]
            return TransientError(f"DuckDB ran out of room. Raise memory_limit or free temp_directory. {cause}")
        if isinstance(error, duckdb.InterruptException):
            return TransientError("The query was cancelled.")
        if "No space left on device" in words:
            return TransientError(f"The disk is full. Free some space, or set temp_directory. {words}")
        if isinstance(error, (*_ABOUT_THE_QUERY, duckdb.IOException)):
            return EngineError(f"DuckDB could not read {self.label}: {words}")
        return EngineError(f"DuckDB failed on {self.label} ({type(error).__name__}).", detail=words)

    def cancel(self) -> None:
        self.connection.interrupt()

    text = canonical_text

    def literal(self, text: str, of: ColumnType) -> Node:
        return super().literal(text, TEXT if of.kind is Kind.TEXT else of)  # an ENUM holds none of the samples

    def exact_text(self, value: Node) -> Node:
        return self.native('(CAST({value} AS VARCHAR) COLLATE "binary")', value=value)

    def from_zone(self, value: Node, zone: str) -> Node:
        return self.native("CAST(timezone({zone}, {value}) AS TIMESTAMP)", value=value, zone=string(zone))

    def instant(self, value: Node, of: ColumnType) -> Node:
        if of.zoned and of.precision == 6 and not of.as_text:
            # A plain cast asks the calendar library about every row, and is many times slower.
            return self.native(
                "CASE WHEN isfinite({v}) THEN make_timestamp(epoch_us({v})) ELSE CAST({v} AS TIMESTAMP) END", v=value
            )
        return value if of.native == "TIMESTAMP" else self.native("CAST({value} AS TIMESTAMP)", value=value)

    def from_yyyymmdd(self, day: Node) -> Node:
        return self.native(
            "CAST(make_date({n} // 10000, {n} // 100 % 100, {n} % 100) AS TIMESTAMP)",
            n=sql("CAST($day AS BIGINT)", day=day),
        )

    def from_epoch(self, microseconds: Node) -> Node:
        return self.native("make_timestamp({n})", n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        return self.native("({at} + to_microseconds({by}))", at=instant, by=number(by // timedelta(microseconds=1)))

    def quicker_totals(self, rows: Relation, aggregates: list[Node]) -> list[Node]:
        return with_bitmaps(rows, aggregates)

    def joined(self, texts: Sequence[Node]) -> Node:
        return self.native("concat({parts})", parts=[part for text in texts for part in (escaped(text), string("|"))])

    def digest(self, text: Node) -> Node:
        return self.native("CAST('0x' || left(md5({text}), 15) AS BIGINT)", text=text)

    def sha256_digest(self, text: Node) -> Node:
        return self.native("CAST('0x' || left(sha256({text}), 15) AS BIGINT)", text=text)

    def native_form(self, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
        # DuckDB's hash is sound only on 64 bits or fewer, and only between values of one type.
        kinds = {of.kind, other.kind}
        if of.as_text or other.as_text or kinds & NESTED:
            return None
        if of.kind is Kind.UUID and other.kind is Kind.UUID:
            return self._halves(self.native("CAST({value} AS UHUGEINT)", value=value))
        if kinds <= {Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL}:
            return self._exact_number(value, of, other)
        if kinds == {Kind.FLOAT} and of.bits == other.bits:
            return value
        if kinds <= {*INSTANTS, Kind.TIME} and of.native == other.native:
            return value
        if kinds <= INSTANTS and max(of.precision or 0, other.precision or 0) <= 6:
            return self.instant(value, of)
        return None

    def _exact_number(self, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
        if of.native == other.native and (of.native in ("BIGINT", "UBIGINT") or _digits(of) <= 18):
            return value
        if all(side.native == "BIGINT" or (not side.scale and _digits(side) <= 18) for side in (of, other)):
            return self.native("CAST({value} AS BIGINT)", value=value)
        scale = max(of.scale or 0, other.scale or 0)
        digits = max(_digits(side) - (side.scale or 0) for side in (of, other)) + scale
        if digits <= 18:
            return self.native("CAST({value} AS DECIMAL(18, {scale}))", value=value, scale=number(scale))
        if scale > _MOST_NARROWED_SCALE or None in (of.precision, other.precision):
            return None
        # A wide type mostly holds narrow values, and only the others need their text.
        narrow = self.native("TRY_CAST({value} AS DECIMAL(18, {scale}))", value=value, scale=number(scale))
        template = "{narrow}, {narrow} IS NULL, CASE WHEN {narrow} IS NULL THEN {wide} END"
        parts = self.native(template, narrow=narrow, wide=self.native_text(self.text(value, of)))
        return exp.Anonymous(this="hash", expressions=[parts])

    def _halves(self, wide: Node) -> Node:
        template = "CAST({v} >> 64 AS UBIGINT), CAST({v} & 18446744073709551615 AS UBIGINT), {v} IS NULL"
        return exp.Anonymous(this="hash", expressions=[self.native(template, v=wide)])

    def native_text(self, text: Node) -> Node:
        # DuckDB's own hash of text collides on ordinary ids.
        return exp.Anonymous(this="md5_number", expressions=[text.copy()])

    def native_hash(self, forms: Sequence[Node]) -> Node:
        # The inner hash is linear in its last argument, so a sum of it could miss a swap between two rows.
        # NULL hashes as one 64-bit value does, so a flag follows for each input that is not a hash itself.
        nulls = [sql("$one IS NULL", one=one) for one in forms if not isinstance(one, exp.Anonymous)]
        return self.native("hash(hash({forms}))", forms=[*forms, *nulls])

    def low_bits(self, hashed: Node, bits: int) -> Node:
        return self.native("CAST({hashed} & {mask} AS BIGINT)", hashed=hashed, mask=number(2**bits - 1))


def _digits(of: ColumnType) -> int:
    return 1 if of.kind is Kind.BOOLEAN else of.precision or 99
