"""The database connections that one check of a session leaves for the next."""

import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

_MOST_IDLE = 16

location_being_opened: ContextVar[Any] = ContextVar("location_being_opened", default=None)
"""A label does not identify a database or a role, and `open_engine` has no argument to carry what does."""


class ConnectionPool:
    """It holds only idle connections, each outside any transaction. Keys need not be hashable."""

    def __init__(self) -> None:
        self._idle: list[tuple[object, Any]] = []
        self._capacity = _MOST_IDLE
        self._lock = threading.Lock()

    def take(self, key: object) -> Any | None:
        with self._lock:
            index = next((index for index, (other, _) in enumerate(self._idle) if other == key), None)
            return None if index is None else self._idle.pop(index)[1]

    def put(self, key: object, connection: Any) -> None:
        with self._lock:
            self._idle.append((key, connection))
            self._close_oldest()

    def close(self) -> None:
        with self._lock:
            self._capacity = 0  # a check that is still stopping may put one back later
            self._close_oldest()

    def _close_oldest(self) -> None:
        while len(self._idle) > self._capacity:
            with suppress(Exception):  # the server may have dropped it
                self._idle.pop(0)[1].close()
