"""Types in which the workspace holds a file's columns, whatever its format."""

from ..types import ColumnType, Kind

BOOLEAN = ColumnType(Kind.BOOLEAN, "BOOLEAN")
DATE = ColumnType(Kind.DATE, "DATE")
JSON = ColumnType(Kind.JSON, "JSON")
TIMESTAMP = ColumnType(Kind.TIMESTAMP, "TIMESTAMP", 6)
FINE_TIMESTAMP = ColumnType(Kind.TIMESTAMP, "TIMESTAMP(9)", 9, as_text=True)
"""DuckDB's nanoseconds reach only from 1677 to 2262, so they cannot stand beside a high date."""
WIDE_DECIMAL = ColumnType(Kind.DECIMAL, "DECIMAL", as_text=True)
