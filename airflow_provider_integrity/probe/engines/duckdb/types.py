"""DuckDB's types as logical types."""

from typing import Any

from ...types import ColumnType, Kind

_INTEGER_DIGITS = {
    "tinyint": 3, "utinyint": 3, "smallint": 5, "usmallint": 5, "integer": 10, "uinteger": 10,
    "bigint": 19, "ubigint": 20, "hugeint": 39, "uhugeint": 39, "bignum": None,
}  # fmt: skip
_FRACTION_DIGITS = {"_s": 0, "_ms": 3, "_ns": 9}
_PLAIN_KINDS = {
    "boolean": Kind.BOOLEAN, "varchar": Kind.TEXT, "enum": Kind.TEXT, "blob": Kind.BINARY, "date": Kind.DATE,
    "interval": Kind.INTERVAL, "uuid": Kind.UUID, "json": Kind.JSON, "variant": Kind.JSON, "union": Kind.JSON,
    "null": Kind.NULL,
}  # fmt: skip
_NESTED_KINDS = {"list": Kind.LIST, "array": Kind.LIST, "struct": Kind.STRUCT, "map": Kind.MAP}


def logical_type(stored: Any) -> ColumnType:
    """The logical type of a `DuckDBPyType`."""
    native = str(stored)
    family = "json" if native == "JSON" else stored.id
    if family in _INTEGER_DIGITS:
        return ColumnType(Kind.INTEGER, native, _INTEGER_DIGITS[family], 0)
    if family == "decimal":
        return ColumnType(Kind.DECIMAL, native, **dict(stored.children))
    if family in ("float", "double"):
        return ColumnType(Kind.FLOAT, native, bits=32 if family == "float" else 64)
    if family.startswith("timestamp") or family in ("time", "time_ns"):
        digits = next((digits for unit, digits in _FRACTION_DIGITS.items() if native.lower().endswith(unit)), 6)
        kind = Kind.TIMESTAMP if family.startswith("timestamp") else Kind.TIME
        return ColumnType(kind, native, digits, zoned="ZONE" in native or "TZ" in native)
    if family in _NESTED_KINDS:
        children = stored.children[:1] if family == "array" else stored.children
        return ColumnType(_NESTED_KINDS[family], native, fields=tuple((n, logical_type(t)) for n, t in children))
    return ColumnType(_PLAIN_KINDS.get(family, Kind.OTHER), native)
