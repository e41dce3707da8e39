"""Snowflake's catalog. Its keys are declared and not enforced."""

from dataclasses import replace

from ...capacity import Capacity
from ...catalog import DeclaredColumn, Parts, StandardCatalog
from ...declared_keys import DeclaredKey, own_keys
from ...types import ColumnType, Kind
from ..base import table_node

_SHOW_KEYS = {"primary": "SHOW PRIMARY KEYS IN TABLE {table}", "unique": "SHOW UNIQUE KEYS IN TABLE {table}"}
_DEFAULT_CHARACTERS, _DEFAULT_OCTETS = 2**24, 2**23


class SnowflakeCatalog(StandardCatalog):
    current_query = "SELECT CURRENT_DATABASE(), CURRENT_SCHEMA()"

    def may_hide_tables(self, schema: Parts) -> bool:
        """A role is told only of the tables on which it has a right, and no right covers a whole schema."""
        return True

    def columns(self, table: Parts) -> list[DeclaredColumn]:
        rows = self.ask("DESCRIBE TABLE {table}", table=table_node(table))
        return [DeclaredColumn(column, declared, nullable == "N") for column, declared, _, nullable, *_ in rows]

    def keys(self, table: Parts) -> list[DeclaredKey] | None:
        parts = sorted(
            (kind, constraint, int(place), column)
            for kind, statement in _SHOW_KEYS.items()
            for _, _, *owner, column, place, constraint in (
                row[:7] for row in self.ask(statement, table=table_node(table))
            )
            if tuple(owner) == table[1:]
        )
        return own_keys(table, ((key, kind, column) for kind, key, _, column in parts))

    def capacity(self, of: ColumnType, declared: DeclaredColumn) -> Capacity:
        held = super().capacity(of, declared)
        if (held.characters or 0) >= _DEFAULT_CHARACTERS or (held.octets or 0) >= _DEFAULT_OCTETS:
            return replace(held, characters=None, octets=None)
        if of.kind is Kind.INTEGER and of.precision in (19, 38):  # as loaders write BIGINT, and as INT is stored
            return replace(held, meant=held.with_bits(64))
        return held
