"""Reading Databricks: its connector, its session and its catalog."""

import re
from copy import copy
from dataclasses import replace
from typing import Any

from sqlglot import exp

from ....model.errors import EngineError, InputError, RefusedError
from ...catalog import if_readable
from ...sql import Node, name
from ...types import Column
from ..dbapi import APPLICATION, Connect, Fault
from ..spark.spark_sql import SparkSqlEngine
from ..spark.types import logical_type
from ..urls import Url
from . import DECLARATION

_OPTIONS = {
    "enable_telemetry": False,
    "_disable_pandas": True,  # it would turn NaN into NULL
    "_retry_stop_after_attempts_count": 4,  # by default, it tries a dead host for fifteen minutes
}
_BUFFER_BYTES = 32 * 2**20
_IS_PINNED = "SELECT current_timezone() = 'UTC' AND CAST(CAST(0 AS DECIMAL(9, 8)) AS STRING) = '0.00000000'"
_CUT_SHORT = re.compile(r"\.\.\. \d+ more fields")
_PASSING_WORDS = ("Invalid SessionHandle", "Invalid OperationHandle", "unexpectedly closed", "timed out", "cancel")


class DatabricksEngine(SparkSqlEngine):
    declaration = DECLARATION
    name = "databricks"
    dialect = "databricks"

    @classmethod
    def connector(cls, url: Url) -> Connect:
        from databricks import sql

        given: dict[str, Any] = replace(url, host="", port=None, user=None, password=None).arguments(
            "catalog", "schema", **_OPTIONS, user_agent_entry=APPLICATION, _port=url.port or 443
        )
        if not (url.host and url.password and "http_path" in given):  # with no token, it would open a browser
            raise InputError("Write a Databricks URL as databricks://token:TOKEN@HOST/CATALOG/SCHEMA?http_path=PATH.")
        return lambda: sql.connect(url.host, access_token=url.password, **given)

    @classmethod
    def connect_by_hook(cls, hook: Any) -> Any:
        extra = hook.databricks_conn.extra_dejson
        own = copy(hook)  # a hook gives every caller the same connection
        own.additional_params = {key: _OPTIONS[key] for key in _OPTIONS if key not in extra} | hook.additional_params
        return own.get_conn()

    def prepare(self) -> None:
        self._cursor: Any = None
        for statement in ("SET TIME ZONE 'UTC'", "SET ANSI_MODE = true", "SET USE_CACHED_RESULT = false"):
            self.execute(statement)
        if not self.execute(_IS_PINNED)[0][0]:
            self.execute("SET spark.sql.ansi.enabled = true")  # a cluster's name for it, which a warehouse refuses
            if not self.execute(_IS_PINNED)[0][0]:
                raise EngineError(f"{self.label} did not take the time zone UTC and ANSI mode, which checksums need.")
        if_readable(self._skip_no_files)

    def _skip_no_files(self) -> None:
        """A cluster may have been set up to. A warehouse cannot be, and refuses these."""
        for files in ("Corrupt", "Missing"):
            self.fetch_all(f"SET spark.sql.files.ignore{files}Files = false")

    def tagged(self, statement: str) -> str:
        if "${" in statement:
            raise RefusedError(
                f"{self.label} would read ${{ in a name or a query as the start of a variable. Rename or exclude"
                " the column. In a quoted text, write \\u0024{."
            )
        return super().tagged(statement)

    def new_cursor(self) -> Any:
        self._cursor = self.connection.cursor(buffer_size_bytes=_BUFFER_BYTES)
        return self._cursor

    def cancel(self) -> None:
        self._cursor.cancel()

    def describe(self, source: Node) -> list[Column]:
        """Only a table's own description tells CHAR from STRING."""
        columns = super().describe(source)
        if not (isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)):
            return columns
        table = ".".join(map(self.render, source.parts))
        padded = {row[0]: row[1] for row in self.fetch_all(f"DESCRIBE TABLE {table}") if _is_padded(row[1] or "")}
        return [Column(one.name, logical_type(padded[one.name])) if one.name in padded else one for one in columns]

    def columns(self, source: str) -> list[Column]:
        """The connector's description has no zone for a timestamp, and no members for an array."""
        columns = []
        for column, native, *_ in self.execute(f"DESCRIBE QUERY SELECT * FROM {source}"):
            is_cut = _CUT_SHORT.search(native)
            columns.append(Column(column, logical_type(self._whole_type(column, source) if is_cut else native)))
        return columns

    def _whole_type(self, column: str, source: str) -> str:
        query = f"SELECT typeof(first({self.render(name(column))})) FROM (SELECT * FROM {source} LIMIT 0)"
        return str(self.execute(query)[0][0])

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        fault, words = super().diagnose(error)
        status = getattr(error, "context", {}).get("http-code")
        if status in (401, 403, 404) or "PERMISSION_DENIED" in words:
            return Fault.STATEMENT, words
        is_lost = type(error).__module__.startswith("urllib3") or any(
            kind.__name__ == "RequestError" for kind in type(error).__mro__
        )
        is_stopped = "SQLSTATE" not in words and any(mark in words for mark in _PASSING_WORDS)
        return (Fault.PASSING if is_lost or is_stopped else fault), words


def _is_padded(native: str) -> bool:
    return bool(re.search(r"\bchar\(", native)) and not _CUT_SHORT.search(native)
