"""`main`, and the process around a command: it takes the signals first, starts quickly, and is sure to end."""

import gc
import io
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

from .exit_codes import EXIT_NO_VERDICT
from .signals import Signals

_SECONDS_TO_EXIT = 1


def main(argv: Sequence[str] | None = None) -> int:
    """Run `integrity` and return the exit code. Given arguments, it leaves the calling program's state as it was."""
    if argv is not None:
        return _run(argv, own_process=False)
    _tune_process()
    try:
        code = _run(sys.argv[1:], own_process=True)
    except Exception as error:  # such as a broken installation, where Python itself would exit with 1
        code = EXIT_NO_VERDICT
        with suppress(OSError):
            os.write(2, f"error: The command could not start ({type(error).__name__}).\n".encode())
    if code == EXIT_NO_VERDICT:
        _abandon_stuck_queries()
    gc.freeze()  # spares a last collection of everything that was imported
    return code


def _run(words: Sequence[str], *, own_process: bool) -> int:
    signals = Signals()
    with signals.caught():
        from .command_line import parse
        from .command_run import CommandRun

        try:
            args = parse(words)
        except SystemExit as stop:
            return int(stop.code or 0)
        return CommandRun(args, signals, own_process=own_process).execute(words)


def _tune_process() -> None:
    # A short run is mostly imports. Collecting during them, and pydantic's search of every installed
    # package for plugins, would take a fifth of its time.
    gc.set_threshold(200_000)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _abandon_stuck_queries() -> None:
    """Python waits for every thread as it exits, and one whose server does not answer a cancel may never end."""
    for thread in threading.enumerate():
        if thread is not threading.current_thread() and not thread.daemon:
            thread.join(_SECONDS_TO_EXIT)
            if thread.is_alive():
                os._exit(EXIT_NO_VERDICT)
