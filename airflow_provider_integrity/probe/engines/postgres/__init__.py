"""PostgreSQL 13 and later, through psycopg 3 or psycopg2."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import timedelta
from itertools import islice
from typing import Any

from ...sql import Node, string, verbatim
from ...types import Column, ColumnType
from ..dbapi import APPLICATION, CONNECT_SECONDS, Batch, Connect, DbApiEngine, Fault
from ..urls import Url
from .hashing import cell_bits, chained, text_bits
from .types import canonical_text, logical_types

_SETTINGS = {
    "TimeZone": "UTC", "DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "3",
    "bytea_output": "hex", "standard_conforming_strings": "on", "client_encoding": "UTF8",
    "jit": "off",  # compiling a wide row's expressions takes longer than it saves
    "cursor_tuple_fraction": "1",
}  # fmt: skip
# Enough to group 65,536 buckets without spilling to disk.
_RAISE_WORK_MEM = (
    "set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 65536)::text, true)"
)
_TABLES_IN_USE = (
    "SELECT CAST(CAST(relation AS regclass) AS text) FROM pg_locks JOIN pg_class c ON c.oid = relation"
    " WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p', 'v') AND NOT relispartition AND relation >= 16384"
)  # lower numbers are the system's own
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58", "25P03")
_STATEMENT_STATES = ("0A", "25", "28", "3D", "3F", "42", "54")
_REFUSED_LOGINS = (
    "authentication failed",
    "does not exist",
    "no password supplied",
    "pg_hba.conf",
    "permission denied",
)
_STREAM_ROWS = 2000


class PostgresEngine(DbApiEngine):
    name = "postgres"
    dialect = "postgres"

    @classmethod
    def connector(cls, url: Url) -> Connect:
        import psycopg

        keepalives = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
        arguments: dict[str, Any] = url.arguments(
            "dbname", connect_timeout=CONNECT_SECONDS, application_name=APPLICATION, **keepalives
        )
        return lambda: psycopg.connect(**arguments)

    def prepare(self) -> None:
        self._psycopg2 = not hasattr(self.connection, "pgconn")
        self._tables: set[str] = set()
        self._in_transaction = self._has_snapshot = False
        self.connection.rollback()
        self.connection.autocommit = True
        if self._psycopg2:
            self.connection.cursor_factory = None
            self.connection.set_client_encoding("UTF8")
        else:
            self.connection.prepare_threshold = None  # a pooler may not support prepared statements
        self._begin()
        encoding, sample = self.execute("SELECT getdatabaseencoding(), hashtextextended('abcdefgh', 0)")[0]
        # The hash reads the stored bytes, in the machine's byte order.
        self.hash_family = f"postgres {encoding} {sample}"

    def _begin(self) -> None:
        settings = {**_SETTINGS, "lock_timeout": str(max(1, round(self.session.settings.lock_wait * 1000)))}
        # SET LOCAL leaves nothing behind on a pooled connection.
        scope = "SESSION" if self.writable else "LOCAL"
        statements = [f"SET {scope} {setting} = '{value}'" for setting, value in settings.items()]
        if not self.writable:
            statements = ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", *statements, "SAVEPOINT probes"]
        self.execute("; ".join(statements))
        self._in_transaction = not self.writable

    def _take_snapshot(self) -> None:
        """Start afresh, and lock before reading: to an older snapshot, a table that was reloaded looks empty."""
        if self._has_snapshot or self.writable:
            return
        self._has_snapshot = True
        self.execute("ROLLBACK")
        self._begin()
        for table in sorted(self._tables):
            try:
                self.execute(f"LOCK TABLE {table} IN ACCESS SHARE MODE; SAVEPOINT probes")
            except Exception as error:  # such as a table that this role reads only through a view
                if self.diagnose(error)[0] is Fault.PASSING:
                    raise
        self.execute(f"SELECT {_RAISE_WORK_MEM}; SAVEPOINT probes")

    def recover(self) -> None:
        if self._in_transaction:
            with closing(self.new_cursor()) as cursor:
                cursor.execute("ROLLBACK TO SAVEPOINT probes")

    def new_cursor(self) -> Any:
        if self._psycopg2:
            return self.connection.cursor()
        from psycopg import Cursor, rows

        return Cursor(self.connection, row_factory=rows.tuple_row)

    def columns(self, source: str) -> list[Column]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(f"SELECT * FROM {source} LIMIT 0"))
            described = list(cursor.description)
        if not (self._has_snapshot or self.writable):
            self._tables.update(table for (table,) in self.execute(_TABLES_IN_USE))
        types = logical_types(self.execute, described)
        return [Column(column.name, of) for column, of in zip(described, types, strict=True)]

    def tables(self) -> list[tuple[str, ...]]:
        with self.translating():
            return self.execute(
                "SELECT current_database(), nspname, relname FROM pg_class c"
                " JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
                " AND nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(n.oid, 'USAGE')"
                " AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 2, 3"
            )

    def rows(self, query: Node) -> Batch:
        statement = self.render(query)
        with self.running(statement):
            self._take_snapshot()
            return self.execute(statement)

    def fetch(self, statement: str) -> Iterator[Batch]:
        self._take_snapshot()
        if self.writable:
            yield from super().fetch(statement)
        elif self._psycopg2:
            yield from self._through_a_cursor(statement)
        else:
            from psycopg import capabilities

            # Unlike a cursor, a stream leaves the server free to use a parallel plan.
            size = _STREAM_ROWS if capabilities.has_stream_chunked() else 1
            with self.cursor() as cursor, closing(cursor.stream(self.tagged(statement), size=size)) as rows:
                yield from self.in_batches(lambda count: list(islice(rows, count)))

    def _through_a_cursor(self, statement: str) -> Iterator[Batch]:
        cursor = f"probe_{self.queries:d}"
        self.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {statement}")
        yield from self.in_batches(lambda count: self.execute(f"FETCH {count:d} FROM {cursor}"))
        self.execute(f"CLOSE {cursor}")

    def cancel(self) -> None:
        getattr(self.connection, "cancel_safe", self.connection.cancel)()

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
        words = getattr(getattr(error, "diag", None), "message_primary", None) or " ".join(str(error).split())
        if state.startswith(_STATEMENT_STATES) or (not state and any(cue in words for cue in _REFUSED_LOGINS)):
            return Fault.STATEMENT, words
        lost = not state and type(error).__name__.endswith(("OperationalError", "InterfaceError", "Timeout"))
        closed = getattr(getattr(self, "connection", None), "closed", False)
        return (Fault.PASSING if lost or closed or state.startswith(_PASSING_STATES) else Fault.OTHER), words

    def text(self, value: Node, of: ColumnType) -> Node:
        return self.exact_text(canonical_text(self, value, of))

    def exact_text(self, value: Node) -> Node:
        return self.native('(CAST({value} AS text) COLLATE "C")', value=value)

    def from_zone(self, value: Node, zone: str) -> Node:
        # A bare name such as CET is first looked up as an abbreviation, which has no summer time.
        zone = zone if "/" in zone else f":{zone}"
        return self.native("timezone('UTC', timezone({zone}, CAST({v} AS timestamp)))", v=value, zone=string(zone))

    def shift(self, instant: Node, by: timedelta) -> Node:
        span = f"{by.days:d} days {by.seconds:d}.{by.microseconds:06d} seconds"
        return self.native("({at} + CAST({span} AS interval))", at=instant, span=string(span))

    def digest(self, text: Node) -> Node:
        template = "CAST(CAST('x' || left(md5(convert_to({text}, 'UTF8')), 15) AS bit(60)) AS bigint)"
        return self.native(template, text=text)

    def sha256_digest(self, text: Node) -> Node:
        template = "CAST(CAST('x' || left(encode(sha256(convert_to({text}, 'UTF8')), 'hex'), 15) AS bit(60)) AS bigint)"
        return self.native(template, text=text)

    def native_form(self, value: Node, of: ColumnType, other: ColumnType) -> Node | None:
        return cell_bits(self, value, of, other)

    def native_text(self, text: Node) -> Node:
        return text_bits(self, text)

    def native_hash(self, forms: Sequence[Node]) -> Node:
        return chained(self, forms)

    def among(self, value: Node, integers: Sequence[int]) -> Node:
        array = verbatim("'{" + ",".join(f"{integer:d}" for integer in integers) + "}'")
        return self.native("({value} = ANY(CAST({array} AS bigint[])))", value=value, array=array)
