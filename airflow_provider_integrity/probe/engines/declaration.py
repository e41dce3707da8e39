"""What is known of each engine before it is loaded. Every list of schemes, types, extras and dialects comes from here.

A DAG file and `--help` read it, so neither this module nor an engine's `__init__.py` imports a driver or sqlglot.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import NamedTuple


class Declaration(NamedTuple):
    name: str
    engine: str
    """Its class, as `module:name`. What its SQL can do is declared by that class's attributes."""
    writer: str | None = None
    """Its `Writer`, likewise. Without one, the engine is only read."""
    functions: str | None = None
    """Its `Functions`, likewise. Without them, all but the plainest shared filters and aggregates warn."""
    schemes: tuple[str, ...] = ()
    """Of its URLs. The first is the one that help shows."""
    connection_types: tuple[str, ...] = ()
    hook: str | None = None
    """Its provider's hook, as `module:name`, where the connection type's own is no `DbApiHook`."""
    extra: str | None = None
    """The extra of this package that installs its driver."""
    suffixes: tuple[str, ...] = ()
    """Of a database that is a file."""
    magic: bytes = b""
    """How such a file starts, to claim a suffix that another engine has too."""
    default_schema: str | None = None
    """For lineage, which names a table without connecting."""
    upper_case_names: bool = False
    host_is_catalog: bool = False
    """Its URLs name no server, but start with the first part of a table's name."""
    catalog: str | None = None
    """Its `Catalog`, as `module:name`. Without one, its tables declare no keys, lengths or NOT NULL."""
    sync_writer: str | None = None
    """For an engine that is only read: a `Writer` that prints a sync's script, and is never asked to run it."""


@cache
def declarations() -> tuple[Declaration, ...]:
    """Of each folder here, by name."""
    folders = [module.name for module in iter_modules([str(Path(__file__).parent)]) if module.ispkg]
    return tuple(import_module(f".{folder}", __package__).DECLARATION for folder in folders)


def for_scheme(scheme: str) -> Declaration | None:
    """It may name a driver, as SQLAlchemy's `postgresql+psycopg2` does."""
    return next((each for each in declarations() if scheme.lower().partition("+")[0] in each.schemes), None)


def for_connection_type(connection_type: str | None) -> Declaration | None:
    return next((each for each in declarations() if connection_type in each.connection_types), None)


def claiming(file: str) -> list[Declaration]:
    """The engines whose files are named like this one."""
    return [each for each in declarations() if file.lower().endswith(each.suffixes)]
