"""Reading Spark through Spark Connect: its session and its schemas."""

import re
import warnings
from typing import Any
from urllib.parse import quote

from ....model.errors import EngineError, InputError
from ...sql import name
from ...types import Column
from ..dbapi import APPLICATION, Connect, Fault
from ..urls import Url, parse_url
from . import DECLARATION
from .spark_sql import SparkSqlEngine
from .types import logical_type

_OLDEST_RELEASE = 4
# Each changes what our SQL means, or lets a scan skip rows in silence.
_SETTINGS = {
    "session.timeZone": "UTC",
    "timestampType": "TIMESTAMP_LTZ",
    "ansi.enabled": "true",
    "ansi.doubleQuotedIdentifiers": "false",
    "ansi.enforceReservedKeywords": "false",
    "caseSensitive": "false",
    "variable.substitute": "false",
    "parser.escapedStringLiterals": "false",
    "parser.quotedRegexColumnNames": "false",
    "groupByOrdinal": "true",
    "orderByOrdinal": "true",
    "decimalOperations.allowPrecisionLoss": "false",
    "legacy.decimal.retainFractionDigitsOnTruncate": "true",
    "legacy.exponentLiteralAsDecimal.enabled": "false",
    "legacy.interval.enabled": "false",
    "legacy.statisticalAggregate": "false",
    "files.ignoreCorruptFiles": "false",
    "files.ignoreMissingFiles": "false",
    "optimizer.metadataOnly": "false",
}
_DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
_STATUS = re.compile(r'status = StatusCode\.(\w+)\s+details = "(.*?)"\s+debug_error_string', re.S)
_FAULTS = {
    **dict.fromkeys(("UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED", "ABORTED"), Fault.PASSING),
    **dict.fromkeys(("UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED"), Fault.STATEMENT),
}


class SparkEngine(SparkSqlEngine):
    declaration = DECLARATION
    name = "spark"
    dialect = "spark"
    tried_on_a_real_server = True
    joins_in_place = True

    @classmethod
    def connector(cls, url: Url) -> Connect:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # we pass it none
            from .connection import Connection

        if url.user or not url.host or len(url.path) > 2:
            raise InputError("Write a Spark URL as sc://HOST:PORT/CATALOG/DATABASE;user_id=USER;token=TOKEN.")
        if "session_id" in url.options:
            raise InputError("Leave session_id out of the Spark URL. A run needs a session of its own.")
        options = {"user_agent": APPLICATION, **url.options}
        address = url.label.split("/")[2]
        target = f"sc://{address}/" + "".join(f";{key}={quote(value, safe='')}" for key, value in options.items())
        return lambda: Connection(target, url.path)

    @classmethod
    def connect_by_hook(cls, hook: Any) -> Any:
        return cls.connector(parse_url(hook.get_connection_url()))()

    def prepare(self) -> None:
        connection = self.connection
        if int(connection.version.partition(".")[0]) < _OLDEST_RELEASE:
            raise EngineError(f"{self.label} runs Spark {connection.version}. It must be {_OLDEST_RELEASE} or later.")
        connection.tag = self.tags
        connection.configure({f"spark.sql.{setting}": value for setting, value in _SETTINGS.items()})
        if connection.namespace:
            self.execute("USE " + ".".join(self.render(name(part)) for part in connection.namespace))

    def columns(self, source: str) -> list[Column]:
        return [
            Column(field.name, logical_type(field.metadata.get(_DECLARED_TYPE) or field.dataType.simpleString()))
            for field in self.connection.schema(f"SELECT * FROM {source}")
        ]

    def cancel(self) -> None:
        self.connection.cancel()

    def diagnose(self, error: Exception) -> tuple[Fault, str]:
        if status := _STATUS.search(str(error)):  # from gRPC itself, and not from Spark
            return _FAULTS.get(status[1], Fault.OTHER), f"{status[1]}: {status[2]}"
        return super().diagnose(error)
