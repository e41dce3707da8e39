"""Reading MySQL and MariaDB: the session, catalog, cursors and hashes."""

import re
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from math import ceil
from typing import Any

from sqlglot import exp

from ...relation import Relation, SystemVersions
from ...sql import Node, name, number, sql, string, verbatim
from ...types import Column, ColumnType, Kind
from ..base import needs_escape
from ..dbapi import CONNECT_SECONDS, Connect, DbApiEngine, Fault
from ..urls import Url
from . import DECLARATION
from .types import OVERFLOW, SAMPLE_TYPES, STRING_CODES, canonical_text, literal, logical_type

_SETTINGS = (
    "time_zone = '+00:00'",
    # With no ANSI_QUOTES, NO_BACKSLASH_ESCAPES or PAD_CHAR_TO_FULL_LENGTH, the server reads SQL as we write it.
    "sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'",
    "sql_select_limit = 18446744073709551615",
    "sql_big_selects = 1",
    "sql_auto_is_null = 0",
    "autocommit = 1",
    "max_sort_length = 65536",  # sorts and windows see no more of a value than this
    "group_concat_max_len = CAST(GREATEST(@@group_concat_max_len, 1073741824) AS UNSIGNED)",  # else cut in silence
    "sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 33554432) AS UNSIGNED)",
    # A window's rows go to a temporary table, which is several times slower once it is on disk.
    "tmp_table_size = CAST(GREATEST(@@tmp_table_size, 67108864) AS UNSIGNED)",
    "max_heap_table_size = CAST(GREATEST(@@max_heap_table_size, 67108864) AS UNSIGNED)",
    "net_write_timeout = CAST(GREATEST(@@net_write_timeout, 3600) AS UNSIGNED)",
)
_HASH_JOINS = ("join_cache_level = 8", "join_buffer_size = CAST(GREATEST(@@join_buffer_size, 16777216) AS UNSIGNED)")
# Out of room, shut down, locked, killed, timed out, and the client's own codes for a lost connection.
_PASSING_CODES = {
    1021, 1037, 1040, 1041, 1053, 1114, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1412, 1927, 1969, 3024,
    4031, 2002, 2003, 2005, 2006, 2013, 2026, 2055,
}  # fmt: skip
_STATEMENT_CODES = {
    1044, 1045, 1046, 1049, 1052, 1054, 1055, 1056, 1060, 1064, 1102, 1103, 1111, 1140, 1142, 1143, 1146, 1235, 1267,
    1305, 1356, 1370, 1582, 1630, 1698, 1792,
}  # fmt: skip
_UNSIGNED_FLAG = 32
_FIRST_WITHOUT_MD5 = (9, 6)  # MySQL moved it to an optional component
_KEYS = """
SELECT table_schema, table_name, constraint_name,
  CASE WHEN referenced_table_name IS NOT NULL THEN 'foreign' WHEN constraint_name = 'PRIMARY' THEN 'primary'
    ELSE 'unique' END,
  column_name, referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE DATABASE() IN (table_schema, referenced_table_schema)
  OR DATABASE() IS NULL AND table_schema NOT IN ('mysql', 'performance_schema', 'sys')
ORDER BY 1, 2, 3, 4, ordinal_position"""
_TABLE_TYPE = "SELECT table_type FROM information_schema.tables WHERE table_schema = $schema AND table_name = $table"
_PERIOD = """
SELECT generation_expression, column_name FROM information_schema.columns
WHERE table_schema = $schema AND table_name = $table AND generation_expression IN ('ROW START', 'ROW END')"""


class MySqlEngine(DbApiEngine):
    declaration = DECLARATION
    name = "mysql"
    dialect = "mysql"
    holds_one_snapshot = True
    tried_on_a_real_server = True
    coded_numbers = ("BIT", "YEAR")
    sample_types = SAMPLE_TYPES
    collated = "(CONVERT({text} USING utf8mb4) COLLATE utf8mb4_general_ci)"
    keys_query = _KEYS
    rough_hash = "IFNULL(CRC32(CONCAT_WS('|', {texts})), 0)"
    most_listed = 200_000
    rounds_bare_timestamps = True
    hides_withheld_columns = True

    @classmethod
    def connector(cls, url: Url) -> Connect:
        driver = import_module("MySQLdb" if find_spec("MySQLdb") else "pymysql")
        arguments = url.arguments("database", connect_timeout=CONNECT_SECONDS, charset="utf8mb4")
        return lambda: driver.connect(**arguments)

    def prepare(self) -> None:
        self._driver = type(self.connection).__module__.partition(".")[0]
        if self._driver in ("MySQLdb", "pymysql"):
            self.connection.set_character_set("utf8mb4")
        else:
            self.connection.set_charset_collation("utf8mb4", "utf8mb4_general_ci")
            self.connection._buffered = False  # its C extension lets this override a cursor's own setting
        version, self._connection_id = self.execute("SELECT VERSION(), CONNECTION_ID()")[0]
        mariadb = "mariadb" in version.lower()
        self._joins_by_hash = mariadb
        built_in = mariadb or tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_WITHOUT_MD5
        # In FIPS mode it gives every text the same hash.
        self.has_md5 = built_in and self.execute("SELECT MD5('a') <> MD5('b')") == [(1,)]
        self._collation = verbatim("utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin")
        wait = max(1, ceil(self.session.settings.lock_wait))
        waits = (f"lock_wait_timeout = {wait:d}", f"innodb_lock_wait_timeout = {wait:d}")
        self.execute(f"SET SESSION {', '.join((*_SETTINGS, *waits, *_HASH_JOINS * mariadb))}")
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        if not self.writable:
            self.execute("START TRANSACTION READ ONLY")

    def new_cursor(self) -> Any:
        """One that streams, and gives tuples whatever the connection prefers."""
        if self._driver in ("MySQLdb", "pymysql"):
            return self.connection.cursor(import_module(f"{self._driver}.cursors").SSCursor)
        return self.connection.cursor(buffered=False)

    def recover(self) -> None:
        if getattr(self.connection, "unread_result", False):
            self.connection.consume_results()

    def describe(self, source: Node) -> list[Column]:
        # MariaDB's hash joins speed up the audit but lose the NULLs that `<=>` matches, which a user's SQL may do.
        if self._joins_by_hash and self._holds_users_sql(source):
            self._joins_by_hash = False
            self.fetch_all("SET SESSION join_cache_level = 2")
        return super().describe(source)

    def _holds_users_sql(self, source: Node) -> bool:
        if not isinstance(source, exp.Table):
            return source.find(exp.NullSafeEQ, exp.NullSafeNEQ) is not None
        if not isinstance(source.this, exp.Identifier):
            return True
        return ("VIEW",) in self._ask_about(source, _TABLE_TYPE)

    def _ask_about(self, table: exp.Table, question: str) -> list[tuple[Any, ...]]:
        schema = string(table.db) if table.db else verbatim("DATABASE()")
        return self.fetch_all(self.render(sql(question, schema=schema, table=string(table.name))))

    def system_versions(self, table: Relation) -> SystemVersions | None:
        stored = table.source.find(exp.Table)  # inside a subquery, if some columns are withheld
        if stored is None or ("SYSTEM VERSIONED",) not in self._ask_about(stored, _TABLE_TYPE):
            return None
        period = {"ROW START": "row_start", "ROW END": "row_end"} | dict(self._ask_about(stored, _PERIOD))
        shown = [described.name for described in table.readable().columns]
        names = [*shown, *(edge for edge in period.values() if edge not in shown)]
        bare = exp.Table(this=stored.this.copy(), db=name(stored.db) if stored.db else None)
        query = sql(
            "SELECT $columns FROM $history",
            columns=[exp.Column(this=name(text)) for text in names],
            history=verbatim(f"{self.render(bare)} FOR SYSTEM_TIME ALL"),
        )
        return SystemVersions(partial(self.relation, exp.Subquery(this=query), table.label), *period.values())

    def columns(self, source: str) -> list[Column]:
        with self.cursor() as cursor:
            cursor.execute(self.tagged(f"SELECT * FROM {source} LIMIT 0"))
            described, flags = cursor.description, self._flags(cursor)
            cursor.fetchall()
        strings = self._kinds_of_strings(source, [column[0] for column in described if column[1] in STRING_CODES])
        return [
            Column(column[0], strings.get(column[0]) or logical_type(column, unsigned=bool(flag & _UNSIGNED_FLAG)))
            for column, flag in zip(described, flags, strict=True)
        ]

    def column_grants(self, table: Node) -> dict[str, bool]:
        described = self.execute(f"SHOW FULL COLUMNS FROM {self.render(table)}")
        return {text: "select" in rights for text, *_, rights, _comment in described}

    def _flags(self, cursor: Any) -> list[int]:
        if self._driver == "MySQLdb":
            return list(cursor.description_flags)
        if self._driver == "pymysql":
            return [field.flags for field in cursor._result.fields]
        return [column[7] for column in cursor.description]

    def _kinds_of_strings(self, source: str, names: Sequence[str]) -> dict[str, ColumnType]:
        """The protocol has the same codes for text, for binary and for MariaDB's UUID, which adds hyphens."""
        if not names:
            return {}
        question = (
            "CASE WHEN CHARSET(MAX({c})) = 'binary' THEN 'BINARY'"
            " WHEN CHAR_LENGTH(COALESCE(MAX({c}), REPEAT('0', 32))) = 36 THEN 'UUID' ELSE 'TEXT' END"
        )
        questions = ", ".join(self.render(self.native(question, c=name(text))) for text in names)
        answers = self.execute(f"SELECT {questions} FROM {source} WHERE FALSE")[0]
        return {text: ColumnType(Kind[kind], kind) for text, kind in zip(names, answers, strict=True)}

    def tables(self) -> list[tuple[str, ...]]:
        return self.fetch_all(
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
            " OR DATABASE() IS NULL AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema',"
            " 'sys') ORDER BY 1, 2"
        )

    def arrives_exactly(self, of: ColumnType) -> bool:
        # The server prints a DOUBLE(9,2) rounded, and the drivers differ on BIT, SET and geometry.
        return of.kind in (Kind.INTEGER, Kind.DECIMAL) and of.native != "BIT"

    def cancel(self) -> None:
        with closing(self.connect()) as other:
            other.cursor().execute(f"KILL QUERY {self._connection_id:d}")

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        code = getattr(error, "errno", None) or next(iter(error.args), None)
        words = str(error.args[1]) if len(error.args) > 1 else str(error)
        if code == 1690 and "9223372036854775807 + 1" in words:
            return Fault.STATEMENT, "a row's text is longer than the server's max_allowed_packet. Raise that setting."
        if code in _PASSING_CODES or type(error).__name__ == "InterfaceError" or "not available" in words:
            return Fault.PASSING, words or "the connection is lost"
        return (Fault.STATEMENT if code in _STATEMENT_CODES else Fault.OTHER), words

    def text(self, value: Node, of: ColumnType) -> Node:
        return self.exact_text(canonical_text(self, value, of))

    literal = literal

    def exact_text(self, value: Node) -> Node:
        return self.native("(CONVERT({v} USING utf8mb4) COLLATE {collation})", v=value, collation=self._collation)

    def without_trailing_zeros(self, text: Node) -> Node:
        return self.native("TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text}))", text=text)

    def widen_float(self, value: Node) -> Node:
        return self.native("({value} + 0e0)", value=value)

    def instant(self, value: Node, of: ColumnType) -> Node:
        return self.native("CAST({value} AS DATETIME(6))", value=value)

    def instant_literal(self, moment: datetime) -> Node:
        # MariaDB would parse the text of a CAST again for each row.
        return self.native("(TIMESTAMP {text})", text=string(moment.isoformat(" ", "microseconds")))

    def from_epoch(self, microseconds: Node) -> Node:
        return self.native("(CAST('1970-01-01' AS DATETIME(6)) + INTERVAL {n} MICROSECOND)", n=microseconds)

    def shift(self, instant: Node, by: timedelta) -> Node:
        microseconds = number(by // timedelta(microseconds=1))
        return self.native("({at} + INTERVAL {by} MICROSECOND)", at=instant, by=microseconds)

    def concat(self, texts: Sequence[Node]) -> Node:
        return self.native("CONCAT({texts})", texts=texts)

    def field(self, text: Node) -> Node:
        if not needs_escape(text):
            return self.native("CONCAT(IFNULL(CONVERT({text} USING binary), '~N'), '|')", text=text)
        # NULL becomes a byte that UTF-8 never holds before REPLACE runs, so that an overflow is not taken for it.
        return self.native(
            "CONCAT(REPLACE(REPLACE(REPLACE(IFNULL(CONVERT(CONVERT({text} USING utf8mb4) USING binary), X'FF'),"
            " '~', '~~'), '|', '~!'), X'FF', '~N'), '|')",
            text=text,
        )

    def digest(self, text: Node) -> Node:
        if not self.has_md5:
            return self.sha256_digest(text)
        return self.native("CAST(CONV(LEFT(MD5({text}), 15), 16, 10) AS SIGNED)", text=text)

    def sha256_digest(self, text: Node) -> Node:
        return self.native("CAST(CONV(LEFT(SHA2({text}, 256), 15), 16, 10) AS SIGNED)", text=text)

    def joined(self, texts: Sequence[Node]) -> Node:
        return self.native("IFNULL({text}, {overflow})", text=super().joined(texts), overflow=OVERFLOW)
