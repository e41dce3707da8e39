"""Streaming from any server that speaks PostgreSQL's protocol. It is sent only what Redshift understands too."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, ClassVar
from uuid import uuid4

from ...declared_keys import DeclaredKey, from_rows
from ...relation import Relation
from ...session import Session
from ...sql import Node, string
from ...types import ColumnType, Kind, NoPortableFormError
from ..base import BATCH_ROWS, Engine
from ..dbapi import Batch, Connect, Fault
from ..generic.engine import GenericEngine
from ..generic.readings import Reading, instant_text, number_reading, refused, time_text, without_padding
from ..redshift import DECLARATION as REDSHIFT
from . import DECLARATION
from .catalog import COLUMN_GRANTS, KEYS, POLICIES_APPLY, TABLES_IN_USE
from .faults import diagnosis
from .types import canonical_text, logical_types

OLDEST_VERSION = 130000
# The drivers fail on, or clamp, a date that Python lacks, and redshift_connector rounds a decimal to 28 digits.
AS_TEXT = "CAST({v} AS VARCHAR)"
_NUMERIC = 1700
# Two is the most that Redshift takes. It prints a double in full, but not a real.
_SETTINGS = {"timezone": "'UTC'", "datestyle": "'ISO'", "extra_float_digits": "2"}
_BY_OID = {
    16: Reading(ColumnType(Kind.BOOLEAN, "boolean")),
    17: Reading(ColumnType(Kind.BINARY, "bytea")),
    20: Reading(ColumnType(Kind.INTEGER, "bigint", 19, 0)),
    21: Reading(ColumnType(Kind.INTEGER, "smallint", 5, 0)),
    23: Reading(ColumnType(Kind.INTEGER, "integer", 10, 0)),
    **dict.fromkeys((19, 25, 705, 1043), Reading(ColumnType(Kind.TEXT, "text"))),
    700: Reading(ColumnType(Kind.FLOAT, "real", bits=32), "CAST({v} AS DOUBLE PRECISION)"),
    701: Reading(ColumnType(Kind.FLOAT, "double precision")),
    1042: Reading(ColumnType(Kind.TEXT, "character", padded=True), parse=without_padding),
    1082: Reading(ColumnType(Kind.DATE, "date"), AS_TEXT, instant_text),
    1083: Reading(ColumnType(Kind.TIME, "time", 6), AS_TEXT, time_text),
    1114: Reading(ColumnType(Kind.TIMESTAMP, "timestamp", 6), AS_TEXT, instant_text),
    1184: Reading(ColumnType(Kind.TIMESTAMP, "timestamptz", 6, zoned=True), AS_TEXT, instant_text),
    1266: Reading(ColumnType(Kind.OTHER, "time with time zone"), AS_TEXT),
    2950: Reading(ColumnType(Kind.UUID, "uuid"), AS_TEXT),
}


class StreamedPostgres(GenericEngine):
    """Only a server that says it is a recent PostgreSQL is asked about its catalog, or for the text of a rare type."""

    declaration = DECLARATION
    name = "postgres"
    dialect = "postgres"
    own_types: ClassVar[Mapping[int, Reading]] = {}
    most_rows_fetched = BATCH_ROWS

    @classmethod
    def open(cls, session: Session, connect: Connect, label: str, *, writable: bool = False) -> Engine:
        engine = cls(session, connect, label, writable=writable)
        if engine.declaration is DECLARATION and "Redshift" in engine._version:
            engine.end_transaction()
            return engine.hand_over(resolve_name(REDSHIFT.engine))
        return engine

    def prepare(self) -> None:
        super().prepare()
        connection = self.connection
        connection.rollback()
        connection.autocommit = True
        if hasattr(connection, "pgconn"):
            from psycopg.rows import tuple_row

            connection.row_factory, connection.prepare_threshold = tuple_row, None
            if connection.pgconn.parameter_status(b"client_encoding") != b"UTF8":
                connection.pgconn.exec_(b"SET client_encoding TO 'UTF8'")  # psycopg has no codec for Redshift's UNICODE
        elif hasattr(connection, "cursor_factory"):
            connection.cursor_factory = None
            connection.set_client_encoding("UTF8")
        self._begin()

    def _begin(self) -> None:
        # Without locks taken beforehand, a table that was reloaded would look empty to a longer snapshot.
        self._send("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
        for setting, value in _SETTINGS.items():
            self._send(f"SET LOCAL {setting} TO {value}")

    def _send(self, statement: str) -> None:
        with closing(self.new_cursor()) as cursor:
            cursor.execute(self.tagged(statement))

    def recover(self) -> None:
        self.end_transaction()
        self._begin()

    def end_transaction(self) -> None:
        self._send("ROLLBACK")

    @cached_property
    def _version(self) -> str:
        return str(self.fetch_all("SELECT version()")[0][0])

    @cached_property
    def _is_postgres(self) -> bool:
        release = re.match(r"PostgreSQL (\d+)", self._version)
        return bool(release and int(release[1]) * 10000 >= OLDEST_VERSION)

    def table(self, text: str) -> Relation:
        return Engine.table(self, text)

    def tables(self) -> list[tuple[str, ...]]:
        return self.fetch_all(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
            " WHERE table_schema NOT IN ('information_schema', 'pg_catalog', 'pg_internal') ORDER BY 2, 3"
        )

    def declared_keys(self) -> list[DeclaredKey]:
        return from_rows(self.fetch_all(KEYS)) if self._is_postgres else []

    def column_grants(self, table: Node) -> dict[str, bool]:
        query = self.native(COLUMN_GRANTS, table=string(self.render(table)))
        return dict(self.execute(self.render(query))) if self._is_postgres else {}

    def readings(self, statement: str, description: list[Any]) -> list[Reading]:
        for _, table, has_policies in self.execute(TABLES_IN_USE) if self._is_postgres else ():
            if has_policies:
                self.session.warn(POLICIES_APPLY.format(table=table, label=self.label))
        return [self._reading_of(entry[1], entry[4], entry[5]) for entry in description]

    def _reading_of(self, oid: int, precision: int | None, scale: int | None) -> Reading:
        if oid == _NUMERIC:
            return number_reading("numeric", precision, scale, AS_TEXT)
        if known := _BY_OID.get(oid) or self.own_types.get(oid):
            return known
        if not self._is_postgres:
            return refused(f"with the OID {oid:d}")
        (of,) = logical_types(self.execute, [SimpleNamespace(type_code=oid, precision=None, scale=None)])
        if of.kind is Kind.DECIMAL:
            return number_reading(of.native, None, None, "CAST(CAST({v} AS numeric) AS VARCHAR)")
        return Reading(of, partial(self.text, of=of))

    def text(self, value: Node, of: ColumnType) -> Node:
        if not self._is_postgres:
            raise NoPortableFormError
        return self.native(AS_TEXT, v=canonical_text(self, value, of))

    def fetch(self, statement: str) -> Iterator[Batch]:
        """Through a cursor, since each of the drivers would hold the whole result."""
        cursor = f"rows_{uuid4().hex}"  # redshift_connector remembers a statement's columns by its text
        self.execute(f"DECLARE {cursor} CURSOR FOR {statement}")
        yield from self.in_batches(
            lambda count: self.execute(f"FETCH FORWARD {min(count, self.most_rows_fetched):d} FROM {cursor}")
        )
        self.execute(f"CLOSE {cursor}")

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        return diagnosis(error, getattr(self, "connection", None))
