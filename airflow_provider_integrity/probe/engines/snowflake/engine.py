"""Reading Snowflake: its session, catalog and hashes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil
from typing import Any

from sqlglot import exp

from ....model.errors import EngineError
from ...sql import Node, number, string, verbatim
from ...types import Column, ColumnType, Kind
from ..dbapi import CONNECT_SECONDS, Batch, Connect, DbApiEngine, Fault
from ..urls import Url
from . import DECLARATION
from .types import SAMPLE_TYPES, canonical_text, literal, logical_type

# A whole number in full. Any other float as it prints or, if that loses digits, to 22 places.
_FLOAT_KEY = (
    "CASE WHEN ABS({v}) < 1e37 AND {v} = FLOOR({v}) THEN TO_VARCHAR(CAST({v} AS NUMBER(37, 0)))"
    " WHEN ABS({v}) BETWEEN 1e-12 AND 1e16 AND TRY_TO_DOUBLE(TO_VARCHAR({v})) <> {v}"
    " THEN TO_VARCHAR(CAST({v} AS NUMBER(38, 22))) ELSE TO_VARCHAR({v}) END"
)
_DIGEST = "BITSHIFTRIGHT(MD5_NUMBER_UPPER64({text}), 4)"
_HEX_DIGIT = "CAST(POSITION(SUBSTR(CAST(_hex AS VARCHAR), {at}, 1), '123456789abcdef') AS NUMBER(38, 0)) * {weight}"
_DIGEST_BY_DIGITS = "CAST(GET(TRANSFORM(ARRAY_CONSTRUCT({hex}), _hex -> {sum}), 0) AS NUMBER(38, 0))"
_SETTINGS = "TIMEZONE = 'UTC', ROWS_PER_RESULTSET = 0, ABORT_DETACHED_QUERY = TRUE"
_NOT_IMPLEMENTED = "99999"
_PASSING_CODES = {604, 625, 630, 390111, 390112, 390114}  # cancelled, locked, timed out, session gone


class SnowflakeEngine(DbApiEngine):
    declaration = DECLARATION
    name = "snowflake"
    dialect = "snowflake"
    sample_types = SAMPLE_TYPES
    collated = "COLLATE({text}, 'en-ci')"
    version_query = "SELECT CURRENT_VERSION()"

    @classmethod
    def connector(cls, url: Url) -> Connect:
        import snowflake.connector

        arguments: dict[str, Any] = replace(url, host="").arguments(
            "database",
            "schema",
            account=url.host.removesuffix(".snowflakecomputing.com"),
            login_timeout=CONNECT_SECONDS,
        )
        parameters = {"CLIENT_TELEMETRY_ENABLED": False}
        return lambda: snowflake.connector.connect(**arguments, session_parameters=dict(parameters))

    def prepare(self) -> None:
        wait = ceil(self.session.settings.lock_wait)
        try:
            self.execute(f"ALTER SESSION SET {_SETTINGS}, LOCK_TIMEOUT = {wait:d}, QUERY_TAG = '{self.tags[:2000]}'")
        except Exception as error:
            if getattr(error, "sqlstate", None) != _NOT_IMPLEMENTED:  # an emulator has no session settings
                raise
            self.collated = ""  # nor Snowflake's collations

    def tagged(self, statement: str) -> str:
        return statement  # the session has a QUERY_TAG

    def columns(self, source: str) -> list[Column]:
        from snowflake.connector.constants import FIELD_ID_TO_NAME

        with self.cursor() as cursor:
            described = cursor.describe(f"SELECT * FROM {source}")
        return [Column(column.name, logical_type(FIELD_ID_TO_NAME[column.type_code], column)) for column in described]

    def tables(self) -> list[tuple[str, ...]]:
        if not self.connection.database:
            return []
        return self.fetch_all(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
            " WHERE table_schema <> 'INFORMATION_SCHEMA' ORDER BY 2, 3"
        )

    def fetch(self, statement: str) -> Iterator[Batch]:
        """Floats come as their exact text, which Snowflake cannot print."""
        for batch in super().fetch(statement):
            yield [tuple(repr(cell) if isinstance(cell, float) else cell for cell in row) for row in batch]

    def fetch_columns(self, statement: str) -> Iterator[Sequence[Any]]:
        self.connection.arrow_number_to_decimal_setter = True  # so the driver names it. Else a NUMBER is a float
        with self.cursor() as cursor:
            cursor.execute(statement)
            if hasattr(cursor, "fetch_arrow_batches"):
                yield from (table.columns for table in cursor.fetch_arrow_batches())
            else:  # an emulator has none
                yield from (list(zip(*batch, strict=True)) for batch in self.in_batches(cursor.fetchmany))

    def cancel(self) -> None:
        self.connection.cursor().execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self.connection.session_id:d})")

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        state, words = getattr(error, "sqlstate", None) or "", " ".join(str(error).split())
        if state.startswith(("42", "28")) or "Incorrect username or password" in words or "compilation error" in words:
            return Fault.STATEMENT, words
        lost = state.startswith(("08", "57")) or type(error).__name__ in ("OperationalError", "InterfaceError")
        return (Fault.PASSING if lost or getattr(error, "errno", None) in _PASSING_CODES else Fault.OTHER), words

    text = canonical_text
    literal = literal

    def transport(self, value: Node, of: ColumnType) -> Node:
        if of.kind is Kind.OTHER:
            raise EngineError(f"A column of {self.label} has the type {of}, which has no exact text. Exclude it.")
        return value if of.kind is Kind.FLOAT else self.text(value, of)

    def distinct_text(self, value: Node, of: ColumnType) -> Node:
        return self.native(_FLOAT_KEY, v=value) if of.kind is Kind.FLOAT else super().distinct_text(value, of)

    def field(self, text: Node) -> Node:
        """A float travels as it is. Snowflake would make this cast itself, but the emulator does not."""
        return super().field(self.exact_text(text) if isinstance(text, exp.Column) else text)

    def exact_text(self, value: Node) -> Node:
        return self.native("COLLATE(CAST({value} AS VARCHAR), '')", value=value)

    def without_trailing_zeros(self, text: Node) -> Node:
        # The emulator keeps RTRIM's second argument only after a cast.
        return self.native("RTRIM(CAST(RTRIM(CAST({text} AS VARCHAR), '0') AS VARCHAR), '.')", text=text)

    def from_zone(self, value: Node, zone: str) -> Node:
        return self.native("CONVERT_TIMEZONE({zone}, 'UTC', CAST({v} AS TIMESTAMP_NTZ))", v=value, zone=string(zone))

    def instant(self, value: Node, of: ColumnType) -> Node:
        # A plain cast would keep the clock time of the value's own offset.
        value = self.native("CONVERT_TIMEZONE('UTC', {v})", v=value) if of.zoned else value
        return self.native("CAST({v} AS TIMESTAMP_NTZ)", v=value)

    def instant_literal(self, moment: datetime) -> Node:
        return self.native("CAST({text} AS TIMESTAMP_NTZ)", text=string(moment.isoformat(sep=" ")))

    def from_epoch(self, microseconds: Node) -> Node:
        return self.native("DATEADD(MICROSECOND, {n}, CAST('1970-01-01' AS TIMESTAMP_NTZ))", n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        return self.native("DATEADD(MICROSECOND, {by}, {at})", at=instant, by=number(by // timedelta(microseconds=1)))

    def digest(self, text: Node) -> Node:
        if self._has_md5_number:
            return self.native(_DIGEST, text=text)
        return self._first_digits(self.native("MD5({text})", text=text))

    def sha256_digest(self, text: Node) -> Node:
        return self._first_digits(self.native("SHA2({text}, 256)", text=text))

    def _first_digits(self, hexadecimal: Node) -> Node:
        digits = " + ".join(_HEX_DIGIT.format(at=at, weight=16 ** (15 - at)) for at in range(1, 16))
        return self.native(_DIGEST_BY_DIGITS, hex=hexadecimal, sum=verbatim(digits))

    @cached_property
    def _has_md5_number(self) -> bool:
        """Whether `_DIGEST` gives the known answer here. Emulators lack it."""
        with suppress(Exception):
            answer = self.execute(f"SELECT {_DIGEST.format(text=repr('Snowflake'))}")[0][0]
            return bool(answer == self.digest_of("Snowflake"))
        return False

    def native_form(self, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
        # As text, a float keeps about ten digits. HASH sees all of it.
        return self.native("TO_VARCHAR(HASH({v}))", v=value) if of.kind is other.kind is Kind.FLOAT else None

    def low_bits(self, hashed: Node, bits: int) -> Node:
        return self.native("MOD({hashed}, {count})", hashed=hashed, count=number(2**bits))
