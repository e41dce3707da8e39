"""How a run may use the machine, and who hears about its progress."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any
from uuid import uuid4


@dataclass(frozen=True, kw_only=True)
class Settings:
    memory_limit: str | None = None
    threads: int | None = None
    temp_directory: str | None = None
    timeout: float | None = None
    """Seconds for the whole run. Past them, running queries are cancelled."""
    lock_wait: float = 30.0
    """Seconds to wait for a lock that another process holds."""
    max_bytes_billed: int | str | None = None
    """For the whole run, on engines that charge for what they read: bytes, or a size such as `10GB`."""
    cancel: Event | None = None
    """Set it from another thread to stop the run."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """Sent with each query, so that a DBA can tell whose it is."""
    run_id: str = field(default_factory=lambda: uuid4().hex[:12])
    on_progress: Callable[[str], None] | None = None
    """Called with the name of each stage as it starts."""
    on_sql: Callable[[str, str], None] | None = None
    """Called with an engine's label and the SQL about to run there."""
    resolve_url: Callable[[str], Any] | None = None
    """Makes `StoredFiles` of a `file` in conventions that is a URL. By default fsspec does, with its own login."""
