"""Where data lives. These only describe it; the probe engine opens it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StoredFiles:
    """A file, glob or folder on an fsspec file system, such as an object store."""

    url: str
    filesystem: Any


@dataclass(frozen=True)
class Side:
    """A table or query at a location.

    The location is a path, glob or URL, `StoredFiles`, a DataFrame or Arrow table, or an object with an
    `open_engine(session, writable=False)` method, such as `IntegrityHook`.
    """

    location: Any
    table: str | None = None
    query: str | None = None

    def __repr__(self) -> str:
        # The location may be a URL with a password.
        return f"Side(table={self.table!r}, query={self.query!r})"
