"""Copy DuckDB's tables to the fake BigQuery, with the types that a load would give them."""

import re
from dataclasses import dataclass, field

import duckdb
from sqlglot import exp

from tests.support.bigquery_server import URL

_TYPES = {
    "boolean": "BOOL", "varchar": "STRING", "enum": "STRING", "uuid": "STRING", "blob": "BYTES", "date": "DATE",
    "time": "TIME", "timestamp": "DATETIME", "timestamp with time zone": "TIMESTAMP", "float": "FLOAT64",
    "double": "FLOAT64", "hugeint": "BIGNUMERIC", "ubigint": "NUMERIC", "json": "JSON", "interval": "INTERVAL",
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"), "INT64"),
}  # fmt: skip


def quoted(text):
    return exp.Literal.string(text).sql("bigquery")


def type_of(stored):
    """It raises KeyError for a type that BigQuery lacks."""
    if stored.id == "decimal":
        digits, scale = (value for _, value in stored.children)
        return "NUMERIC" if scale <= 9 and digits - scale <= 29 else "BIGNUMERIC"
    if stored.id == "list" and stored.children[0][1].id != "list":
        return f"ARRAY<{type_of(stored.children[0][1])}>"
    if stored.id == "struct":
        return f"STRUCT<{', '.join(f'`{name}` {type_of(of)}' for name, of in stored.children)}>"
    return _TYPES["json" if str(stored) == "JSON" else stored.id]


def _literal(value, stored):
    native = type_of(stored)
    if value is None:
        return "NULL"
    if stored.id == "list":
        return f"{native}[{', '.join(_literal(item, stored.children[0][1]) for item in value)}]"
    if stored.id == "struct":
        return f"{native}({', '.join(_literal(value[name], of) for name, of in stored.children)})"
    if native == "BYTES":
        return f"FROM_HEX('{value.hex()}')"
    if native == "INTERVAL":
        raise KeyError(native)  # the driver has lost its months
    return f"JSON {quoted(value)}" if native == "JSON" else f"CAST({quoted(str(value))} AS {native})"


def copy_table(service, name, rows):
    """`rows` is a DuckDB relation."""
    declared = ", ".join(f"`{column}` {type_of(of)}" for column, of in zip(rows.columns, rows.types, strict=True))
    structs = ", ".join(f"STRUCT<{declared}>({', '.join(map(_literal, row, rows.types))})" for row in rows.fetchall())
    service.create(name, f"SELECT * FROM UNNEST(ARRAY<STRUCT<{declared}>>[{structs}])")


@dataclass
class Dataset:
    """Stands in for a `Database` of servers.py. It takes DuckDB's SQL, and copies the tables that this names."""

    service: object
    engine = "duckdb"
    url = URL
    _connection: object = field(default_factory=duckdb.connect)

    def execute(self, statements):
        self._connection.execute(f"SET TimeZone = 'UTC'; {statements}")
        for (name,) in self._connection.execute("SHOW TABLES").fetchall():
            if re.search(rf"\b{name}\b", statements):
                copy_table(self.service, name, self._connection.table(name))
