"""The catalog of MySQL and MariaDB, which names a table only to a role with some right on it."""

from dataclasses import replace
from fractions import Fraction
from uuid import uuid4

from sqlglot import exp

from ....model.errors import EngineError
from ...capacity import Capacity, Repertoire, family, quoted_labels, sizes
from ...catalog import Catalog, DeclaredColumn, ListedTable, Parts
from ...declared_keys import DeclaredKey, own_keys
from ...types import NUMBERS, ColumnType, Kind
from ..base import table_node

_NO_SUCH_TABLE = 1146
_SCHEMAS = """
SELECT schema_name FROM information_schema.schemata
WHERE schema_name NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys') OR schema_name = DATABASE()"""
_TABLES = """
SELECT table_schema, table_name, table_type LIKE '%VIEW' FROM information_schema.tables
WHERE table_schema = {schema} AND table_type NOT IN ('SEQUENCE', 'TEMPORARY')"""
_OCTETS = {
    "tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1,
    "tinyblob": 2**8 - 1, "blob": 2**16 - 1, "mediumblob": 2**24 - 1,
}  # fmt: skip
# Each with the most bytes that a character takes. Any other is regional.
_CHARACTER_SETS = {
    **dict.fromkeys(("utf8mb4", "utf16", "utf16le", "utf32", "gb18030"), (Repertoire.UNICODE, 4)),
    **dict.fromkeys(("utf8", "utf8mb3", "ucs2"), (Repertoire.BASIC_PLANE, 3)),
    "ascii": (Repertoire.ASCII, 1),
}


class MySqlCatalog(Catalog):
    has_invisible_columns = True

    def own_schema(self) -> Parts | None:
        own = self.ask("SELECT DATABASE()")[0]
        return own if all(own) else None

    def schemas(self, catalog: str | None) -> list[Parts]:
        return self.ask(_SCHEMAS)

    def tables(self, schema: Parts) -> list[ListedTable]:
        return [ListedTable(row[:2], bool(row[2])) for row in self.ask(_TABLES, schema=schema[0])]

    def may_hide_tables(self, schema: Parts) -> bool:
        """Only a role that may read the whole schema is told that a table is not there. Any other is denied it."""
        try:
            self.ask("SELECT 1 FROM {absent}", absent=table_node((*schema, uuid4().hex)))
        except EngineError as error:
            if error.retryable:
                raise
            return error.__context__ is None or _NO_SUCH_TABLE not in error.__context__.args[:1]
        return True

    def stored_table(self, table: exp.Table) -> Parts | None:
        schema = table.db or exp.Anonymous(this="DATABASE")
        rows = self.ask(_TABLES + " AND table_name = {table}", schema=schema, table=table.name)
        return next((row[:2] for row in rows if not row[2]), None)

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask("SHOW FULL COLUMNS FROM {table}", table=table_node(table))
        return [
            DeclaredColumn(
                column,
                _text(declared),
                not_null=nullable == "NO",
                character_set=(collation or "").partition("_")[0],
                is_counter="auto_increment" in extra,
                is_invisible="INVISIBLE" in extra and not _is_the_servers(column, extra),
            )
            for column, declared, collation, nullable, _, _, extra, *_ in rows
        ]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        # `keys_query` leaves out the part of a key that is an expression, and so makes the rest look unique.
        rows = self.ask("SHOW INDEX FROM {table}", table=table_node(table))
        unique = [(index, column) for _, repeats, index, _, column, *_ in rows if not int(repeats)]
        return own_keys(table, ((key, "primary" if key == "PRIMARY" else "unique", column) for key, column in unique))

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held = super().capacity(of, declared)
        if of.kind in NUMBERS:
            return _number(held, declared)
        if of.kind in (Kind.TIMESTAMP, Kind.TIME):
            digits = next(iter(sizes(declared.type)), 0)
            return replace(held, scale=digits, last_year=2038 if of.zoned else held.last_year)
        return _string(held, declared) if of.kind in (Kind.TEXT, Kind.BINARY) else held


def _is_the_servers(column: str, extra: str) -> bool:
    """Computed, an end of a system-versioned row, or the key that MySQL adds to a table that has none."""
    return "STORED" in extra or "VIRTUAL" in extra or (column == "my_row_id" and "auto_increment" in extra)


def _number(held: Capacity, declared: DeclaredColumn) -> Capacity:
    kind, size = family(declared.type), sizes(declared.type)
    if kind == "year":
        return held.between(0, 2155)
    if kind == "bit":
        return held.with_bits(size[0], signed=False)
    if held.kind is not Kind.INTEGER and size[1:]:  # a float may have digits too
        held = held.with_digits(*size)
    if "unsigned" in declared.type:
        held = replace(held, least=Fraction(0))
    if (kind, size) == ("tinyint", [1]):
        return replace(held, meant=held.between(0, 1))
    if kind == "bigint" and declared.is_counter:  # it never reaches the sign bit
        return replace(held, meant=held.between(0, 2**63 - 1))
    return held


def _string(held: Capacity, declared: DeclaredColumn) -> Capacity:
    kind = family(declared.type)
    if kind in ("enum", "set"):
        labels = tuple(label.replace("\\\\", "\\") for label in quoted_labels(declared.type))
        held = held.with_labels(labels, kind)
        held = replace(held, characters=len(",".join(labels))) if kind == "set" else held
    elif kind in _OCTETS:
        held = replace(held, octets=_OCTETS[kind])
    if not (name := declared.character_set):
        return held
    return held.in_character_set(name, *_CHARACTER_SETS.get(name, (Repertoire.REGIONAL, 1)))


def _text(cell: str | bytes) -> str:
    return cell if isinstance(cell, str) else cell.decode()  # MySQL 8 sends a type as a blob
