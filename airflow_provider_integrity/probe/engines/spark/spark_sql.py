"""What Spark and Databricks share: their SQL, their catalog and their errors."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from ....model.errors import EngineError, InputError, IntegrityError
from ...relation import Relation
from ...sql import Node, string, verbatim
from ...types import INSTANTS, NUMBERS, ColumnType, Kind
from ..dbapi import DbApiEngine, Fault
from .literals import NEEDS_CODE, literal, quoted
from .plans import as_planned
from .types import canonical_text

_SQLSTATE = re.compile(r"SQLSTATE: (\w{5})")
_NO_SUCH_TABLE = re.compile(r"\[(TABLE_OR_VIEW|SCHEMA|CATALOG)_NOT_FOUND")
_PASSING_STATES = ("08", "40", "53", "57", "HY008")  # connection, conflict, resources, operator, cancel
_STATEMENT_STATES = ("0A", "28", "3D", "3F", "42")
_PASSING_WORDS = ("INVALID_HANDLE", "ExecutorLostFailure", "FetchFailed", "was shut down", "FILE_NOT_EXIST")
# Where clocks go back, Java takes the earlier instant, and DuckDB the later: that of the next day's offset.
_FROM_ZONE = (
    "transform(array(convert_timezone({zone}, 'UTC', {v} + INTERVAL 24 HOURS) - INTERVAL 24 HOURS), _later -> CASE"
    " WHEN convert_timezone('UTC', {zone}, _later) = {v} THEN _later ELSE convert_timezone({zone}, 'UTC', {v}) END)[0]"
)


class SparkSqlEngine(DbApiEngine):
    reuses_connections = False  # a session remembers which files a table had
    collated = "({text} COLLATE UNICODE_CI_AI)"
    sample_types = (
        "BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "DECIMAL(9,2)", "DECIMAL(38,0)", "DECIMAL(38,10)", "FLOAT",
        "DOUBLE", "STRING", "STRING COLLATE UTF8_LCASE", "BINARY", "DATE", "TIMESTAMP", "TIMESTAMP_NTZ",
        "INTERVAL YEAR TO MONTH", "INTERVAL DAY TO SECOND", "VARIANT", "ARRAY<STRING>", "MAP<STRING, DOUBLE>",
        "STRUCT<a: INT, b: TIMESTAMP>",
    )  # fmt: skip

    def table(self, text: str) -> Relation:
        return as_planned(super().table(text))

    def query(self, text: str) -> Relation:
        return as_planned(super().query(text))

    def relation(self, source: Node, label: str) -> Relation:
        """Only the current database is listed, so a table that fails elsewhere must not pass for a missing one."""
        try:
            return super().relation(source, label)
        except EngineError as error:
            is_table = isinstance(source.this, exp.Identifier)
            if error.retryable or not is_table or _NO_SUCH_TABLE.search(error.message):
                raise
            raise InputError(f"The table {label!r} cannot be read. {error.message}", detail=error.detail) from None

    def tables(self) -> list[tuple[str, ...]]:
        catalog = self.fetch_all("SELECT current_catalog()")[0][0]
        listed = self.fetch_all("SHOW TABLES")
        return sorted((catalog, schema, table) for schema, table, is_temporary in listed if not is_temporary)

    def arrives_exactly(self, of: ColumnType) -> bool:
        return of.kind in (*NUMBERS, *INSTANTS, Kind.TEXT, Kind.BINARY)

    def fetch_columns(self, statement: str) -> Iterator[Sequence[Any]]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(statement))
            yield from (table.columns for table in self.in_arrow_batches(cursor.fetchmany_arrow))

    def render(self, node: Node) -> str:
        if any(map(_needs_codes, node.find_all(exp.Literal))):
            node = node.transform(lambda part: verbatim(quoted(part.name)) if _needs_codes(part) else part)
        return super().render(node)

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        whole = str(error).partition("JVM stacktrace:")[0]
        found = _SQLSTATE.search(whole)
        # The plan and the statement follow the state. They are long, and the statement may hold keys.
        state, words = (found[1], whole[: found.end()]) if found else ("", whole)
        words = " ".join(words.split())
        if state.startswith(_STATEMENT_STATES):
            return Fault.STATEMENT, words
        passing = state.startswith(_PASSING_STATES) or any(mark in words for mark in _PASSING_WORDS)
        return (Fault.PASSING if passing and not state.startswith("22") else Fault.OTHER), words

    def translate(self, error: Exception) -> IntegrityError:
        if isinstance(error, UnicodeDecodeError) or "[INVALID_UTF8_STRING]" in str(error):
            return EngineError(
                f"A STRING column of {self.label} holds bytes that are not UTF-8. Exclude it, or cast it to BINARY in"
                " a query. is_valid_utf8() finds the rows.",
                detail=self.diagnose(error)[1],
            )
        return super().translate(error)

    text = canonical_text
    literal = literal

    def exact_text(self, value: Node) -> Node:
        return self.native("(CAST({value} AS STRING) COLLATE UTF8_BINARY)", value=value)

    def without_trailing_zeros(self, text: Node) -> Node:
        return self.native("trim(TRAILING '.' FROM trim(TRAILING '0' FROM {text}))", text=text)

    def instant(self, value: Node, of: ColumnType) -> Node:
        return self.native("CAST({v} AS TIMESTAMP_NTZ)", v=value) if of.zoned or of.kind is Kind.DATE else value

    def from_zone(self, value: Node, zone: str) -> Node:
        return self.native(_FROM_ZONE, v=value, zone=string(zone))

    def from_epoch(self, microseconds: Node) -> Node:
        return self.native("CAST(timestamp_micros(CAST({n} AS BIGINT)) AS TIMESTAMP_NTZ)", n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        seconds = Decimal(by // timedelta(microseconds=1)).scaleb(-6)
        return self.native("({at} + INTERVAL {seconds} SECOND)", at=instant, seconds=string(f"{seconds:f}"))

    def concat(self, texts: Sequence[Node]) -> Node:
        return self.native("concat({texts})", texts=texts)

    def digest(self, text: Node) -> Node:
        return self.native("CAST(conv(substr(md5({text}), 1, 15), 16, 10) AS BIGINT)", text=text)

    def sha256_digest(self, text: Node) -> Node:
        return self.native("CAST(conv(substr(sha2({text}, 256), 1, 15), 16, 10) AS BIGINT)", text=text)

    def hash_sum(self, hashed: Node) -> Node:
        return self.native("sum(CAST({hashed} AS DECIMAL(38, 0)))", hashed=hashed)


def _needs_codes(node: Node) -> bool:
    return isinstance(node, exp.Literal) and node.is_string and bool(NEEDS_CODE.search(node.name))
