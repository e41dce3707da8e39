"""Reading PostgreSQL: its session, catalog and errors.

Nothing outlasts a transaction, since a pooler may then hand the server's connection to another client.
"""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from itertools import islice
from typing import Any, TypeVar

from ....model.errors import InputError
from ...session import Session
from ...sql import Node, string, verbatim
from ...types import Column, ColumnType
from ..base import Engine
from ..dbapi import APPLICATION, CONNECT_SECONDS, Batch, Connect, DbApiEngine, Fault, told_to_stream
from ..urls import Url
from . import DECLARATION
from .catalog import COLUMN_GRANTS, KEYS, POLICIES_APPLY, REPLACED_SINCE_SNAPSHOT, TABLES_IN_USE
from .faults import diagnosis, error_words
from .hashing import cell_bits, chained, text_bits
from .streamed import OLDEST_VERSION, StreamedPostgres
from .types import SAMPLE_TYPES, canonical_text, literal, logical_types

T = TypeVar("T")

_SETTINGS = {
    "TimeZone": "UTC", "DateStyle": "ISO", "IntervalStyle": "postgres", "extra_float_digits": "3",
    "bytea_output": "hex", "standard_conforming_strings": "on", "client_encoding": "UTF8",
    "jit": "off",  # compiling a wide row's expressions takes longer than it saves
    "cursor_tuple_fraction": "1",
}  # fmt: skip
_OUR_NAME = {"application_name": APPLICATION}
# Enough to group 65,536 buckets without spilling to disk.
_RAISE_WORK_MEM = (
    "set_config('work_mem', greatest(pg_size_bytes(current_setting('work_mem')) / 1024, 65536)::text, true)"
)
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_NO_TRANSACTION = 0  # libpq's PQTRANS_IDLE
_STREAM_ROWS = 2000
_LACKING_STATES = ("0A000", "42601", "42704", "42883")  # a feature, a syntax, a setting, a function
_QUOTED = re.compile(r'["«»„“]\s*(.+?)\s*["«»“”][^"«»“”]*$')  # in any of the server's languages


class PostgresEngine(DbApiEngine):
    declaration = DECLARATION
    name = "postgres"
    dialect = "postgres"
    holds_one_snapshot = True
    tried_on_a_real_server = True
    sample_types = SAMPLE_TYPES
    keys_query = KEYS
    most_listed = 2_000_000
    has_values = True
    coded_numbers = ("money", "oid")
    joins_in_place = True

    @classmethod
    def connector(cls, url: Url) -> Connect:
        import psycopg

        keepalives = {"keepalives_idle": 60, "keepalives_interval": 10, "keepalives_count": 6}
        arguments: dict[str, Any] = url.arguments("dbname", connect_timeout=CONNECT_SECONDS, **keepalives)
        return lambda: psycopg.connect(**arguments)

    @classmethod
    def open(cls, session: Session, connect: Connect, label: str, *, writable: bool = False) -> Engine:
        return (
            StreamedPostgres.open(session, connect, label)
            if told_to_stream.get()
            else super().open(session, connect, label, writable=writable)
        )

    def prepare(self) -> None:
        if self.connection.info.server_version < OLDEST_VERSION:  # Redshift calls itself 8.0.2
            raise self._not_postgres()
        try:
            self._prepare()
        except Exception as error:
            if (getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)) in _LACKING_STATES:
                raise self._not_postgres(error_words(error)) from None
            raise

    def _not_postgres(self, words: str = "") -> InputError:
        return InputError(
            f"{self.label} is not PostgreSQL 13 or later. If it is Redshift or the like, stream its rows: put"
            " 'stream: true' in source_read or target_read, or at the top of the conventions, or give infer --stream."
            " It cannot be repaired.",
            detail=words,
        )

    def _prepare(self) -> None:
        self._psycopg2 = not hasattr(self.connection, "pgconn")
        self._tables: set[str] = set()
        self._in_transaction = self._has_snapshot = False
        self._shared_snapshot: str | None = None
        # While policies are off, the server refuses a query that they would filter, and so reveals them.
        self._policies_on = self.writable
        # Not given at login, since PgBouncer would pass that name on to clients that have none.
        self._name = {} if self.connection.info.parameter_status("application_name") else _OUR_NAME
        self.connection.rollback()
        self.connection.autocommit = True
        if self._psycopg2:
            self.connection.cursor_factory = None
            self.connection.set_client_encoding("UTF8")
        else:
            self.connection.prepare_threshold = None  # a pooler may not support prepared statements
        if not self.writable:
            self._begin_reading()
        encoding, sample = self.execute("SELECT getdatabaseencoding(), hashtextextended('abcdefgh', 0)")[0]
        # The hash reads the stored bytes, in the machine's byte order.
        self.hash_family = f"postgres {encoding} {sample}"
        self._is_utf8 = encoding == "UTF8"

    def _with_settings(self, begin: str) -> str:
        settings = {
            **_SETTINGS,
            **self._name,
            "lock_timeout": str(max(1, round(self.session.settings.lock_wait * 1000))),
            "row_security": "on" if self._policies_on else "off",
        }
        return "; ".join([begin, *(f"SET LOCAL {setting} = '{value}'" for setting, value in settings.items())])

    def _send(self, statements: str) -> None:
        with closing(self.new_cursor()) as cursor:
            cursor.execute(self.tagged(statements))

    def _begin_reading(self, first: str = "") -> None:
        """`first` runs before the savepoint, after which no snapshot can be set."""
        self._send(f"{self._with_settings(_BEGIN_READING)}; {first}SAVEPOINT probes")
        self._in_transaction = True

    def share_snapshot(self) -> str | None:
        """It locks no table, since there may be thousands. Each check sees whether its own was replaced since."""
        with self.translating():
            self._send(f"ROLLBACK; {self._with_settings(_BEGIN_READING)}")
            ((snapshot,),) = self.execute("SELECT pg_export_snapshot()")
            self._send("SAVEPOINT probes")
        self._has_snapshot = True
        return str(snapshot)

    def join_snapshot(self, snapshot: str) -> None:
        self._shared_snapshot = snapshot

    def _begin_in_snapshot(self) -> None:
        if self._shared_snapshot:
            try:
                return self._begin_reading(f"SET TRANSACTION SNAPSHOT {self.render(string(self._shared_snapshot))}; ")
            except Exception as error:
                if self.diagnose(error)[0] is Fault.PASSING:
                    raise
            self._leave_snapshot("That of the other tables has ended, or is on another server")
            self._send("ROLLBACK")
        return self._begin_reading()

    def _leave_snapshot(self, cause: str) -> None:
        self._shared_snapshot = None
        self.session.warn(f"This table was read from {self.label} in a snapshot of its own. {cause}.")

    def _take_snapshot(self) -> None:
        """Start afresh, and lock before reading: to an older snapshot, a table that was reloaded looks empty."""
        while not (self._has_snapshot or self.writable):
            self.session.pause(0)
            self.execute("ROLLBACK")
            self._begin_in_snapshot()
            refused = [one for one in sorted(self._tables) if not self._try(f"LOCK TABLE {one} IN ACCESS SHARE MODE")]
            self.execute(f"SELECT {_RAISE_WORK_MEM}; SAVEPOINT probes")
            # LOCK takes a grant on the whole table. A SELECT locks too, but only once the snapshot has been taken.
            for table in refused:
                self._try(f"SELECT FROM {table} LIMIT 0")
            self._has_snapshot = not ((refused or self._shared_snapshot) and self.execute(REPLACED_SINCE_SNAPSHOT))
            if self._shared_snapshot and not self._has_snapshot:
                self._leave_snapshot("It was truncated or replaced after the run began")

    def _try(self, locking: str) -> bool:
        try:
            self.execute(f"{locking}; SAVEPOINT probes")
        except Exception as error:  # such as for a table that this role reads only through a view
            if self.diagnose(error)[0] is Fault.PASSING:
                raise
            return False
        return True

    def recover(self) -> None:
        if self._in_transaction:
            self._send("ROLLBACK TO SAVEPOINT probes")

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """A statement outside any transaction gets one of its own, to hold the settings."""
        alone = self.writable and self.connection.info.transaction_status == _NO_TRANSACTION
        try:
            if alone:
                self._send(self._with_settings("BEGIN"))
            with super().cursor() as cursor:
                yield cursor
        except BaseException:
            if alone:
                with suppress(Exception):  # a lost connection must not hide the first error
                    self._send("ROLLBACK")
            raise
        if alone:
            self._send("COMMIT")

    def execute(self, statement: str) -> Batch:
        if statement.startswith("BEGIN"):
            self._send(self._with_settings(statement))
            return []
        return super().execute(statement)

    def new_cursor(self) -> Any:
        if self._psycopg2:
            return self.connection.cursor()
        from psycopg import Cursor, rows

        return Cursor(self.connection, row_factory=rows.tuple_row)

    def columns(self, source: str) -> list[Column]:
        def description() -> list[Any]:
            with self.cursor() as cursor:
                cursor.execute(self.tagged(f"SELECT * FROM {source} LIMIT 0"))
                return list(cursor.description)

        were_on = self._policies_on
        if secured := self._secured_table(f"{source} LIMIT 0") if were_on and not self.writable else None:
            self._warn_of_policies(secured)
        described = self._noting_policies(description)
        if not (self._has_snapshot or self.writable):
            for table, name, has_policies in self.execute(TABLES_IN_USE):
                # The server's refusal names only the first of a query's tables.
                if has_policies and table not in self._tables and (secured or self._policies_on != were_on):
                    self._warn_of_policies(name)
                self._tables.add(table)
        types = logical_types(self.execute, described)
        return [Column(column.name, of) for column, of in zip(described, types, strict=True)]

    def column_grants(self, table: Node) -> dict[str, bool]:
        return dict(self.execute(self.render(self.native(COLUMN_GRANTS, table=string(self.render(table))))))

    def may_hide_rows(self, source: Node) -> bool:
        with self.translating():
            # A view may read its tables in a function, which does not run until a row is asked for.
            return self._secured_table(f"{self.render(source)} LIMIT 1") is not None

    def _secured_table(self, rows: str) -> str | None:
        try:
            self.execute(f"SET LOCAL row_security = off; SELECT FROM {rows}")
        except Exception as error:
            if table := _policy_table(error):
                return table
            raise
        self.recover()
        return None

    def _noting_policies(self, read: Callable[[], T]) -> T:
        """Read. If row-level security stands in the way, warn of it and read what it lets through."""
        try:
            return read()
        except Exception as error:
            if self._policies_on or not (table := _policy_table(error)):
                raise
        self._warn_of_policies(table)
        self._policies_on = True
        self.execute("SET LOCAL row_security = on; SAVEPOINT probes")
        return read()

    def _warn_of_policies(self, table: str) -> None:
        self.session.warn(POLICIES_APPLY.format(table=table, label=self.label))

    def tables(self) -> list[tuple[str, ...]]:
        return self.fetch_all(
            "SELECT current_database(), nspname, relname FROM pg_class c"
            " JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
            " AND nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(n.oid, 'USAGE')"
            " AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 2, 3"
        )

    def rows(self, query: Node) -> Batch:
        statement = self.render(query)
        with self.running(statement):
            self._take_snapshot()
            return self._noting_policies(lambda: self.execute(statement))

    def fetch(self, statement: str) -> Iterator[Batch]:
        def start() -> tuple[Generator[Batch], list[Batch]]:
            batches = self._stream(statement)
            return batches, list(islice(batches, 1))

        self._take_snapshot()
        rest, first = self._noting_policies(start)
        with closing(rest):
            yield from first
            yield from rest

    def _stream(self, statement: str) -> Generator[Batch]:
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
        return diagnosis(error, getattr(self, "connection", None))

    def text(self, value: Node, of: ColumnType) -> Node:
        return self.exact_text(canonical_text(self, value, of))

    literal = literal

    def exact_text(self, value: Node) -> Node:
        return self.native('(CAST({value} AS text) COLLATE "C")', value=value)

    def from_zone(self, value: Node, zone: str) -> Node:
        # A bare name such as CET is first looked up as an abbreviation, which has no summer time.
        zone = zone if "/" in zone else f":{zone}"
        return self.native("timezone('UTC', timezone({zone}, CAST({v} AS timestamp)))", v=value, zone=string(zone))

    def from_epoch(self, microseconds: Node) -> Node:
        # In two parts, since an interval is multiplied as a float.
        template = "(timestamp 'epoch' + {n} / 1000000 * interval '1 s' + mod({n}, 1000000) * interval '1 us')"
        return self.native(template, n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        span = f"{by.days:d} days {by.seconds:d}.{by.microseconds:06d} seconds"
        return self.native("({at} + CAST({span} AS interval))", at=instant, span=string(span))

    def digest(self, text: Node) -> Node:
        utf8 = self.native("CAST({text} AS text)" if self._is_utf8 else "convert_to({text}, 'UTF8')", text=text)
        return self.native("CAST(CAST('x' || left(md5({utf8}), 15) AS bit(60)) AS bigint)", utf8=utf8)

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


def _policy_table(error: Exception) -> str | None:
    """With `row_security` off, the server refuses a query that a policy would filter. This is the table it names."""
    if getattr(getattr(error, "diag", None), "source_function", None) != "check_enable_rls":
        return None
    quoted = _QUOTED.search(error_words(error))
    return quoted[1] if quoted else "a table"
