"""Reading Trino: its session, catalog and hashes."""

import getpass
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ...catalog import if_readable
from ...relation import Relation
from ...sql import Node, number, string
from ...types import Column, ColumnType, Kind
from ..base import Engine
from ..dbapi import APPLICATION, Batch, Connect, DbApiEngine, Fault
from ..urls import Url
from . import DECLARATION
from .types import SAMPLE_TYPES, canonical_text, interval_literal, logical_type

_LOST = ("TrinoConnectionError", "OperationalError", "Http502Error", "Http503Error", "Http504Error")
_PASSING_NAMES = (
    "USER_CANCELED", "ADMINISTRATIVELY_", "ABANDONED_", "SERVER_", "NO_NODES_", "REMOTE_", "TOO_MANY_REQUESTS_",
    "PAGE_TRANSPORT_", "QUERY_QUEUE_FULL", "CLUSTER_OUT_OF_MEMORY", "EXCEEDED_TIME_LIMIT", "UNKNOWN_TRANSACTION",
)  # fmt: skip
_STATEMENT_NAMES = ("_NOT_FOUND", "_DENIED", "SYNTAX_ERROR", "TYPE_MISMATCH", "_NAME", "_AGGREGATE", "COMPILER_ERROR")
_NULL_SAFE = re.compile(r"\b(DISTINCT\s+FROM|IDENTICAL)\b", re.IGNORECASE)
_FIELDS_PER_METHOD = 16
_MAX_ARGUMENTS = 100


class TrinoEngine(DbApiEngine):
    declaration = DECLARATION
    name = "trino"
    dialect = "trino"
    tried_on_a_real_server = True
    joins_in_place = True
    sample_types = SAMPLE_TYPES
    has_values = True
    any_element = "any_match({v}, {item} -> {holds})"
    rounds_bare_timestamps = True

    @classmethod
    def connector(cls, url: Url) -> Connect:
        import trino

        arguments: dict[str, Any] = url.arguments("catalog", "schema", source=APPLICATION)
        user = arguments.setdefault("user", url.user or getpass.getuser())
        if password := arguments.pop("password", None):
            arguments["auth"] = trino.auth.BasicAuthentication(user, password)
            arguments.setdefault("http_scheme", "https")
        return lambda: trino.dbapi.Connection(**arguments)

    def prepare(self) -> None:
        self._cursor: Any = None
        self._filters_dynamically = True
        self._transaction = self.connection._create_request()
        self.execute("SET TIME ZONE 'UTC'")
        self._begin()

    def _begin(self) -> None:
        """Connectors with snapshots, such as Iceberg, read one per transaction. The client cannot start ours."""
        if self.writable:
            return
        request = self._transaction
        response = request.post("START TRANSACTION READ ONLY")
        while True:
            if started := response.headers.get("X-Trino-Started-Transaction-Id"):
                request.transaction_id = started
            if not (next_uri := request.process(response).next_uri):
                return
            response = request.get(next_uri)

    def end_transaction(self) -> None:
        if self._transaction.transaction_id not in (None, "NONE"):
            with suppress(Exception):  # it may have expired
                self.new_cursor().execute("ROLLBACK").fetchall()
            self._transaction.transaction_id = "NONE"

    def recover(self) -> None:
        # Any statement that does not finish aborts the transaction.
        self.end_transaction()
        self._begin()

    def close(self) -> None:
        with suppress(Exception):  # closing an HTTP client ends no query
            self.cancel()
        self.end_transaction()
        super().close()

    def new_cursor(self) -> Any:
        from trino.dbapi import Cursor

        self._cursor = Cursor(self.connection, self.connection._create_request())
        return self._cursor

    def fetch(self, statement: str) -> Iterator[Batch]:
        try:
            yield from super().fetch(statement)
        except Exception as error:
            # Raised only as a query starts. A retry of the whole run would wait as long for the other side again.
            if getattr(error, "error_name", None) != "UNKNOWN_TRANSACTION":
                raise
            self.session.warn(f"The idle transaction on {self.label} expired, so the run read more than one snapshot.")
            yield from super().fetch(statement)

    def table(self, text: str) -> Relation:
        return self._keeping_null_matches(super().table(text))

    def query(self, text: str) -> Relation:
        return self._keeping_null_matches(super().query(text))

    def _keeping_null_matches(self, rows: Relation) -> Relation:
        """Dynamic filters lose the rows that a join matches on NULL. Only the plan shows such a join in a view."""
        statement = f"SELECT * FROM {self.render(rows.aliased())}"
        plan = if_readable(lambda: self.fetch_all(f"EXPLAIN {statement}"))
        if plan is None or _NULL_SAFE.search(statement) or _NULL_SAFE.search(plan[0][0]):
            self.fetch_all("SET SESSION enable_dynamic_filtering = false")
            self._filters_dynamically = False
        return rows

    def reaches(self, other: Engine) -> bool:
        needs_them_off = isinstance(other, TrinoEngine) and not other._filters_dynamically
        return super().reaches(other) and not (needs_them_off and self._filters_dynamically)

    def columns(self, source: str) -> list[Column]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(f"SELECT * FROM {source} LIMIT 0")).fetchall()
            return [Column(column.name, logical_type(column.type_code)) for column in cursor.description]

    def tables(self) -> list[tuple[str, ...]]:
        if not self.connection.catalog:
            return []
        return self.fetch_all(
            "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
            " WHERE table_schema = coalesce(current_schema, table_schema)"
            " AND table_schema <> 'information_schema' ORDER BY 2, 3"
        )

    def cancel(self) -> None:
        self._cursor.cancel()

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        code, words = getattr(error, "error_name", None) or "", str(getattr(error, "message", error))
        if (
            type(error).__name__ in _LOST
            or code.startswith(_PASSING_NAMES)
            or words.startswith(("error 404", "error 410"))
        ):
            return Fault.PASSING, words
        about_the_statement = code.endswith(_STATEMENT_NAMES) or words.startswith(("error 401", "error 403"))
        return (Fault.STATEMENT if about_the_statement else Fault.OTHER), words

    text = canonical_text

    def literal(self, text: str, of: ColumnType) -> Node:
        return interval_literal(text, of) if of.kind is Kind.INTERVAL else super().literal(text, of)

    def exact_text(self, value: Node) -> Node:
        return self.native("CAST({value} AS varchar)", value=value)

    def from_zone(self, value: Node, zone: str) -> Node:
        template = "CAST(with_timezone(CAST({v} AS timestamp(12)), {zone}) AT TIME ZONE 'UTC' AS timestamp(12))"
        return self.native(template, v=value, zone=string(zone))

    def instant(self, value: Node, of: ColumnType) -> Node:
        # A plain cast would keep the clock time of the value's own zone.
        value = self.native("({v} AT TIME ZONE 'UTC')", v=value) if of.zoned else value
        return self.native("CAST({v} AS timestamp({digits}))", v=value, digits=number(max(6, of.precision or 0)))

    def from_epoch(self, microseconds: Node) -> Node:
        template = "CAST(from_unixtime_nanos(CAST({n} AS decimal(19, 0)) * 1000) AT TIME ZONE 'UTC' AS timestamp(6))"
        return self.native(template, n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        milliseconds, microseconds = divmod(by.seconds * 10**6 + by.microseconds, 1000)
        template = "date_add('millisecond', {milliseconds}, date_add('day', {days}, {at}))"
        moved = self.native(template, at=instant, days=number(by.days), milliseconds=number(milliseconds))
        return self._add_microseconds(moved, microseconds) if microseconds else moved

    def _add_microseconds(self, instant: Node, microseconds: int) -> Node:
        # Trino's arithmetic stops at milliseconds, so the last three digits are added as text.
        return self.native(
            "transform(ARRAY[CAST(CAST({at} AS timestamp(6)) AS varchar)], _t -> date_add('millisecond',"
            " (CAST(substr(_t, -3) AS integer) + {by}) / 1000, CAST(substr(_t, 1, length(_t) - 3) || lpad(CAST("
            "(CAST(substr(_t, -3) AS integer) + {by}) % 1000 AS varchar), 3, '0') AS timestamp(6))))[1]",
            at=instant,
            by=number(microseconds),
        )

    def concat(self, texts: Sequence[Node]) -> Node:
        return self.native("concat({texts})", texts=texts) if len(texts) > 1 else texts[0]

    def joined(self, texts: Sequence[Node]) -> Node:
        parts = [self.field(text) for text in texts]
        # An expression is compiled to one JVM method, of 64 kB at most. A lambda gets a method of its own.
        size = max(_FIELDS_PER_METHOD, len(parts) // _MAX_ARGUMENTS + 1)
        if len(parts) > size:
            groups = [parts[at : at + size] for at in range(0, len(parts), size)]
            parts = [self.native("transform(ARRAY[0], _ -> {text})[1]", text=self.concat(group)) for group in groups]
        return self.concat(parts)

    def digest(self, text: Node) -> Node:
        template = "bitwise_right_shift(from_big_endian_64(substr(md5(to_utf8({text})), 1, 8)), 4)"
        return self.native(template, text=text)

    def sha256_digest(self, text: Node) -> Node:
        template = "bitwise_right_shift(from_big_endian_64(substr(sha256(to_utf8({text})), 1, 8)), 4)"
        return self.native(template, text=text)

    def hash_sum(self, hashed: Node) -> Node:
        return self.native("sum(CAST({hashed} AS decimal(38, 0)))", hashed=hashed)
