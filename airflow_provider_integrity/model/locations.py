"""Where data lives. These only describe it; the probe engine opens it."""

import re
import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote


@dataclass(frozen=True)
class StoredFiles:
    """A file, glob or folder on an fsspec file system, such as an object store."""

    url: str
    filesystem: Any


@dataclass(frozen=True)
class Side:
    """A table or query at a location.

    The location is a path, glob or URL, `StoredFiles`, a DataFrame, an Arrow, Delta or Iceberg table, or an object with
    an `open_engine(session, writable=False)` method, such as `IntegrityHook`.
    """

    location: Any
    table: str | None = None
    query: str | None = None

    def __repr__(self) -> str:
        # The location may be a URL with a password.
        return f"Side(table={self.table!r}, query={self.query!r})"


def lake_address(location: Any) -> str | None:
    """The folder of a `DeltaTable` or of a pyiceberg `Table`. None for anything else."""
    if _is_a(location, "deltalake", "DeltaTable"):
        address = unquote(location.table_uri)
    elif _is_a(location, "pyiceberg.table", "Table"):
        address = location.location()
    else:
        return None
    return re.sub("^file:(//)?", "", address).rstrip("/")


def _is_a(thing: object, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, nothing is of its classes."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))
