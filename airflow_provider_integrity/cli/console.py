"""What the command says: results on standard output, and progress, SQL and errors on standard error."""

import io
import json
import os
import re
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

from ..model.errors import TransientError
from ..model.passwords import without_secrets

SILENT_SECONDS = 2.0
"""A run shorter than this shows no progress."""
_TICK_SECONDS = 0.25
_REPEAT_SECONDS = 30
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ERASE_LINE = "\r\x1b[K"


class Console:
    def __init__(self, args: Namespace, run_id: str, *, own_process: bool = False) -> None:
        self.as_json = args.log_format == "json"
        self._quiet, self._run_id, self._own_process = args.quiet, run_id, own_process
        self._stdout, self._stderr = sys.stdout, sys.stderr
        self._stdout_taken = any(name.endswith("out") and value == "-" for name, value in vars(args).items())
        self._redraws = bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._lock = threading.RLock()
        self._stage: str | None = "Opening the inputs"
        self._shown: tuple[str | None, float] = (None, 0)

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Show progress, and keep what libraries print, such as Airflow's log, off standard output."""
        done = threading.Event()
        clock = threading.Thread(target=self._tick, args=(done,), daemon=True)
        if not (self._quiet or self.as_json):
            clock.start()
        try:
            with redirect_stdout(self._stderr):
                yield
        finally:
            done.set()
            self._end_stage()

    # Results

    @contextmanager
    def for_people(self) -> Iterator[TextIO]:
        """Standard output, unless a file goes there. Then standard error, unless that holds JSON lines."""
        self._end_stage()
        if not self._stdout_taken:
            with self._output() as stream:
                yield stream
        elif self.as_json or not self._stderr:
            yield io.StringIO()
        else:
            try:
                yield self._stderr
                self._stderr.flush()
            except OSError:  # as for the log: the verdict has been delivered, and stands
                self._discard(self._stderr)

    def say(self, text: str = "") -> None:
        with self.for_people() as stream:
            stream.write(_printable(text) + "\n")

    def pipe(self, text: str) -> None:
        """Write a document to standard output, in UTF-8 whatever the locale."""
        self._end_stage()
        with self._output() as stream:
            stream.flush()
            stream.buffer.write(text.removesuffix("\n").encode(errors="backslashreplace") + b"\n")

    @contextmanager
    def _output(self) -> Iterator[TextIO]:
        if self._stdout is None:
            raise TransientError("Standard output is closed.")
        try:
            yield self._stdout
            self._stdout.flush()
        except OSError as error:
            self._discard(self._stdout)
            raise TransientError(f"Cannot write to standard output: {error.strerror}.") from None

    # The log

    def progress(self, stage: str) -> None:
        self._stage = stage[:1].upper() + stage[1:]
        if not self._quiet:
            self.event("progress", stage=stage)

    def sql(self, engine: str, statement: str) -> None:
        self.event("sql", f"-- on {' '.join(engine.split())}\n{statement};", engine=engine, sql=statement)

    def event(self, name: str, text: str = "", /, **fields: Any) -> None:
        """Log the fields as a JSON line, or else the text if there is one."""
        if self.as_json:
            now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            line = {"time": now, "run_id": self._run_id, "event": name, "seconds": round(self._seconds(), 3), **fields}
            self._log(json.dumps(line) + "\n")
        elif text:
            with self._lock:
                self._erase()
                self._log(_printable(text) + "\n")

    def _tick(self, done: threading.Event) -> None:
        while not done.wait(_TICK_SECONDS):
            with self._lock:
                if self._stage and self._seconds() >= SILENT_SECONDS:
                    self._show(self._stage, self._seconds())

    def _show(self, stage: str, seconds: float) -> None:
        line = f"[{seconds:3.0f} s] {_printable(without_secrets(' '.join(stage.split())))}"
        if self._redraws:
            self._log(_ERASE_LINE + line[:79])
        elif stage != self._shown[0] or seconds - self._shown[1] >= _REPEAT_SECONDS:
            self._log(line + "\n")
        else:
            return
        self._shown = (stage, seconds)

    def _end_stage(self) -> None:
        with self._lock:
            self._stage = None
            self._erase()

    def _erase(self) -> None:
        if self._redraws and self._shown[0]:
            self._log(_ERASE_LINE)
            self._shown = (None, 0)

    def _log(self, text: str) -> None:
        """A log that cannot be written does not change the verdict."""
        with self._lock:
            try:
                if self._stderr:
                    self._stderr.write(text)
                    self._stderr.flush()
            except OSError:
                self._discard(self._stderr)

    def _discard(self, stream: TextIO) -> None:
        """Python flushes the stream again as it exits, and a failure then would replace the exit code."""
        if self._own_process:
            with suppress(OSError, ValueError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())

    def _seconds(self) -> float:
        return time.monotonic() - self._started


def _printable(text: str) -> str:
    """Names and values may hold characters that a terminal would obey."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
