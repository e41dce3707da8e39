"""What the command does only when the process is its own: start quickly, and be sure to end."""

import gc
import io
import os
import sys
import threading

_SECONDS_TO_EXIT = 1


def prepare() -> None:
    # A short run is mostly imports. Collecting during them, and pydantic's search of every installed
    # package for plugins, would take a fifth of its time.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def abandon_stuck_queries(exit_code: int) -> None:
    """Python waits for every thread as it exits, and one whose server does not answer a cancel may never end."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join(_SECONDS_TO_EXIT)
            if thread.is_alive():
                os._exit(exit_code)
