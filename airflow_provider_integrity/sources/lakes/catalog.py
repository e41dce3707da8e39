"""Lake tables by name, as a database: an Iceberg catalog, or tables that were given names in Python."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...model.errors import InputError, RefusedError, nearest
from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.session import Session
from ...probe.user_sql import table_name
from ...probe.workspace.named_tables import NamedTables
from .opening import open_lake
from .options import refuse_versions
from .snapshot import reader_faults, secrets_in


class LakeTables:
    """Give it to `audit` or `infer` as the database, or put it in a `Side` with a table's name.

    :param tables: a pyiceberg `Catalog`, or a mapping of names to Delta and Iceberg tables, each a table object, a path
        or `StoredFiles`.
    :param label: its name in messages.
    """

    def __init__(self, tables: Any, label: str = "the lake") -> None:
        if not isinstance(tables, Mapping) and not hasattr(tables, "load_table"):
            raise InputError(f"LakeTables takes a pyiceberg Catalog or a mapping, not {type(tables).__name__}.")
        self.tables = tables
        self.label = label

    def open_engine(self, session: Session, writable: bool = False) -> Engine:
        if writable:
            raise RefusedError(f"The tables of {self.label} can only be read. Run the script through Trino or Spark.")
        return NamedTables(session, self.label, self._names, partial(self._open, session))

    def _names(self) -> list[tuple[str, ...]]:
        if isinstance(catalog := self.tables, Mapping):
            return [tuple(name.split(".")) for name in catalog]
        with reader_faults(self.label, secrets_in(catalog.properties)):
            return sorted(table for namespace in catalog.list_namespaces() for table in catalog.list_tables(namespace))

    def _open(self, session: Session, text: str, read: ReadOptions) -> Relation:
        parts = tuple(part.name for part in table_name(text, "duckdb"))
        table = self._load(parts)
        if table is None:
            names = self._names()
            alike = [name for name in names if ".".join(name[-len(parts) :]).casefold() == ".".join(parts).casefold()]
            if len(alike) != 1 or (table := self._load(alike[0])) is None:
                raise InputError(f"There is no table {text!r} in {self.label}. {nearest(text, map('.'.join, names))}")
        if rows := open_lake(session.workspace.new_engine(self.label), table, read, text):
            return rows
        raise InputError(f"{text!r} of {self.label} is no Delta or Iceberg table.")

    def _load(self, parts: tuple[str, ...]) -> Any:
        if isinstance(catalog := self.tables, Mapping):
            return catalog.get(".".join(parts))
        from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

        with reader_faults(f"{'.'.join(parts)} in {self.label}", secrets_in(catalog.properties)):
            try:
                return catalog.load_table(parts) if parts[1:] else None
            except (NoSuchNamespaceError, NoSuchTableError):
                return None


def at_version(engine: Engine, read: ReadOptions) -> Engine:
    """The database, with its tables as they were at the version that the options name."""
    if isinstance(engine, NamedTables):
        engine.read = read
    else:
        refuse_versions(read, engine.label)
    return engine
