"""One run's connections and scratch space, and the means to stop it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

from ..model.errors import EngineError, IntegrityError, TransientError
from ..model.result import Result
from ..model.settings import Settings
from .billing import Budget
from .workspace.database import Workspace

if TYPE_CHECKING:
    from .engines.base import Engine

T = TypeVar("T")
R = TypeVar("R", bound=Result)
_SECONDS_TO_STOP = 20
_MOST_IDLE_CONNECTIONS = 16


class Session:
    """A context manager: leaving it closes every connection and removes every temporary file.

    Its warnings, timer, engines and workspace are those of one check. For many, give each a `new_check`.
    """

    def __init__(self, settings: Settings | None = None, parent: "Session | None" = None) -> None:
        self.settings = settings or Settings()
        self.budget: Budget = parent.budget if parent else Budget(self.settings.max_bytes_billed)
        self.reuses_connections = parent is not None
        """Until they are cancelled, or may have been lost."""
        self.warnings: list[str] = []
        self.started_at = datetime.now(UTC)
        self.engines: list[Engine] = []
        self.commit_begun = False
        """From then on, a run that is stopped may have changed the user's database all the same."""
        self.at_a_time = 1
        self._parent = parent
        self._idle: list[tuple[object, Any]] = []  # not a dict, since a location need not be hashable
        self._started = time.monotonic()
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._workspace: Workspace | None = None
        self._input_checks: list[Callable[[], None]] = []

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self._close_engines()
        self._stopping.set()  # for checks that still run in other threads
        self._close_surplus()
        if self._workspace:
            self._workspace.close()

    def _close_engines(self) -> None:
        for engine in reversed(self.engines):
            with suppress(Exception):  # a connection that is already lost must not hide the first error
                engine.close()

    def release(self) -> None:
        """Confirm that the inputs held still, then let go of every snapshot, file and lock."""
        self.check_inputs()
        self._close_engines()
        workspace, self._workspace, self.engines, self._input_checks = self._workspace, None, [], []
        if workspace:
            workspace.close()

    def carry_on(self, earlier: "Session") -> None:
        """Be the same check as one that was closed: with its start, which is what `now()` means, and its warnings."""
        self.started_at, self._started, self.warnings = earlier.started_at, earlier._started, earlier.warnings

    def new_check(self, at_a_time: int = 1) -> "Session":
        """A session for one of many checks, which may `run` beside the others and fails alone.

        It shares only this session's settings, time-out, budget and idle connections, and stops when this one does.
        It reports no progress, and gets its part of the memory that so many checks `at_a_time` may use.
        """
        check = Session(replace(self.settings, on_progress=None), self)
        check.at_a_time = at_a_time
        check.raise_if_interrupted()
        return check

    @property
    def workspace(self) -> Workspace:
        """Started on first use, which may come from two sides' threads at once."""
        with self._lock:
            self._workspace = self._workspace or Workspace(self)
            return self._workspace

    def take_connection(self, key: object) -> Any | None:
        """One that an earlier check gave back under an equal key."""
        owner = self._parent or self
        with owner._lock:
            index = next((index for index, (other, _) in enumerate(owner._idle) if other == key), None)
            return None if index is None else owner._idle.pop(index)[1]

    def give_back(self, key: object, connection: Any) -> None:
        owner = self._parent or self
        owner._idle.append((key, connection))
        owner._close_surplus()

    def _close_surplus(self) -> None:
        with self._lock:
            while len(self._idle) > (0 if self.is_stopping else _MOST_IDLE_CONNECTIONS):
                with suppress(Exception):  # the server may have dropped it
                    self._idle.pop(0)[1].close()

    def warn(self, sentence: str) -> None:
        if sentence not in self.warnings:
            self.warnings.append(sentence)

    def progress(self, stage: str) -> None:
        if self.settings.on_progress:
            self.settings.on_progress(stage)

    def announce(self, engine: "Engine", statement: str) -> None:
        self.pause(0)
        if self.settings.on_sql:
            self.settings.on_sql(engine.label, statement)

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def pause(self, seconds: float) -> None:
        """Sleep, but raise as soon as the run is being stopped."""
        if self._stopping.wait(seconds):
            raise TransientError("The run was cancelled.")

    def check_at_end(self, check: Callable[[], None]) -> None:
        """Register a check that raises if an input, such as a file, changed under the run."""
        self._input_checks.append(check)

    def check_inputs(self) -> None:
        for check in self._input_checks:
            check()

    def finish(self, result: R) -> R:
        """Confirm that the inputs held still, and stamp the result with the run's evidence."""
        self.check_inputs()
        result.run_id = self.settings.run_id
        result.started_at = self.started_at.strftime("%Y-%m-%dT%H:%M:%SZ")
        result.seconds = round(time.monotonic() - self._started, 3)
        result.warnings = list(dict.fromkeys([*self.warnings, *result.warnings]))
        return result

    def run(self, work: Callable[[], T]) -> T:
        """Do the work in another thread, so that this one stays free for a time-out, a signal or Ctrl-C."""
        return self.together(work)[0]

    def together(self, *jobs: Callable[[], T]) -> list[T]:
        """Run jobs at the same time, each on engines of its own. If one fails, the others are cancelled."""
        # Made before any thread starts: a signal that lands in `start` must not leave a job that nobody waits for.
        futures: list[Future[T]] = [Future() for _ in jobs]
        try:
            for job, future in zip(jobs, futures, strict=True):
                threading.Thread(target=copy_context().run, args=(_fulfil, future, job), name="integrity").start()
            while True:
                done, pending = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not pending:
                    return [future.result() for future in futures]
                self.raise_if_interrupted()
        except BaseException as error:
            if not isinstance(error, IntegrityError) or error.retryable:
                self.reuses_connections = False
            self._stop(futures)
            if isinstance(error, EngineError) and not error.retryable:
                self.check_inputs()  # a file that is replaced mid-scan looks corrupt
            raise

    def raise_if_interrupted(self) -> None:
        cancel, limit = self.settings.cancel, self.settings.timeout
        if self._parent:
            self._parent.raise_if_interrupted()
            self._parent.pause(0)
        elif cancel and cancel.is_set():
            raise TransientError("The run was cancelled.")
        elif limit is not None and time.monotonic() - self._started > limit:
            raise TransientError(f"The run passed its time-out of {limit:g} s, and its queries were cancelled.")

    def _stop(self, futures: list[Future[Any]]) -> None:
        self._stopping.set()
        futures = [future for future in futures if not future.cancel()]
        give_up = time.monotonic() + _SECONDS_TO_STOP
        # A statement may be on its way to the server when the first cancel arrives.
        while not all(future.done() for future in futures) and time.monotonic() < give_up:
            self.reuses_connections = False  # a cancel that arrives late would hit the next check's query
            for engine in list(self.engines):
                with suppress(Exception):
                    engine.cancel()
            wait(futures, timeout=0.5)


def _fulfil(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
