"""Asking Airflow for a connection: from a task, from its worker threads, or from no task at all."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.RLock()
_LONGEST_LOOKUP_SECONDS = 10


@contextmanager
def asking_airflow() -> Iterator[None]:
    """One thread at a time: a task has one socket to its supervisor, and Airflow 3.1 does not guard it."""
    if getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None) is None:
        # What `airflow connections get` sets. Without it, connections in Airflow's database are not found.
        os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
    # A thread that holds it for longer is waiting for a database, and must not hold up a cancel.
    held = _LOCK.acquire(timeout=_LONGEST_LOOKUP_SECONDS)
    try:
        yield
    finally:
        if held:
            _LOCK.release()
