"""One run of a command: what its handler is given, and how any failure becomes an error report and exit code 3."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..model import error_subjects
from ..model.errors import IntegrityError, TransientError
from ..model.locations import Side
from ..model.passwords import passwords_in, without_secrets
from ..model.settings import Settings
from .console import Console
from .exit_codes import EXIT_NO_VERDICT, VERDICT_EXITS
from .locations import resolve
from .outputs import Outputs
from .signals import Signals

if TYPE_CHECKING:
    from ..model.audit_result import AuditResult
    from ..model.reconcile_result import ReconcileResult
    from ..model.result import Result


class CommandRun:
    def __init__(self, args: Namespace, signals: Signals, *, own_process: bool) -> None:
        self.args = args
        self._signals = signals
        run_id = args.run_id or Settings().run_id
        self.console = Console(args, run_id, own_process=own_process)
        self.outputs = Outputs(args, self.console)
        self.settings = Settings(
            **self.given("memory_limit", "threads", "temp_directory", "timeout", "lock_wait", "max_bytes_billed"),
            run_id=run_id,
            resolve_url=resolve,
            on_progress=self.console.progress,
            on_sql=self.console.sql if args.show_sql else None,
        )
        self.disclose = getattr(args, "disclose", "values")
        self.already_done = ""
        """A change that a later error does not take back. The error's message starts with it."""

    def execute(self, words: Sequence[str]) -> int:
        """Call the handler. `words` is the command line, whose passwords no error may show."""
        try:
            self.console.event("start", command=self.args.parser.prog.removeprefix("integrity "))
            # Made before a signal can raise: an import that was cut short might leave no way to write the error.
            unfinished = self._error_report("The run has not finished, or it was killed.", retryable=True)
            with self.console.showing_progress(), self._signals.raising():
                self._load_conventions()
                self.outputs.claim(unfinished)
                code: int = self.args.handler(self)
        except BaseException as error:  # even a library's SystemExit must not pass for a verdict
            code = EXIT_NO_VERDICT
            self._report_error(error, words)
        self.console.event("finish", exit_code=code)
        return code

    def given(self, *names: str) -> dict[str, Any]:
        """The named flags as keyword arguments, less those left out, so that the API's defaults hold."""
        return {name: value for name in names if (value := getattr(self.args, name)) is not None}

    def show(self, result: Result, top: int | None = None) -> None:
        from ..report import print_text

        with self.console.for_people() as stream:
            print_text(result, disclose=self.disclose, top=self.args.top if top is None else top, file=stream)

    def write(self, results: Sequence[Result]) -> None:
        self._signals.check()
        self.outputs.write(results)

    def publish(self, results: Sequence[Result]) -> None:
        """Write the reports, and show them."""
        self.write(results)
        for number, result in enumerate(results):
            if number:
                self.console.say()
            self.show(result)

    def publish_verdict(self, result: ReconcileResult | AuditResult) -> int:
        """Publish a gate's result, and return its exit code."""
        if result.baseline and result.baseline.updated:
            self.already_done = "The baseline was updated, but the run then failed."
        if result.baseline:
            result.baseline.only_new = self.args.only_new
        verdict = result.baseline.verdict if self.args.only_new and result.baseline else result.verdict
        self.publish([result])
        if verdict != result.verdict:
            self.console.say("\nNothing new fails the gate, so with --only-new it passes.")
        self.console.event("verdict", verdict=verdict, totals=result.totals, warnings=result.warnings)
        return VERDICT_EXITS[verdict]

    def _load_conventions(self) -> None:
        """They name further inputs, which no output may replace."""
        if path := getattr(self.args, "conventions", None):
            from ..model.conventions import load_conventions

            self.conventions = load_conventions(path)
            dimensions = self.conventions.dimensions.values()
            self.outputs.inputs += [place.file for one in dimensions for place in one.places if place.file]

    def _report_error(self, cause: BaseException, words: Sequence[str]) -> None:
        error, passwords = _explained(cause, self._signals.received), passwords_in(*words)
        message = without_secrets(f"{self.already_done} {error.message}".strip(), passwords)
        shows_data = self.disclose == "values"
        detail = without_secrets(error.detail, passwords) if shows_data else ""
        if self.args.traceback:
            import traceback

            # The exception's own words are the detail again.
            lines = traceback.format_exception(cause) if shows_data else traceback.format_tb(cause.__traceback__)
            text = without_secrets("".join(lines).rstrip(), passwords)
            self.console.event("traceback", text, traceback=text)
        said = f"{message} {detail}".strip()
        line = f"error: {said}" + f" While checking: {self._subject}" * bool(self._subject)
        self.console.event("error", line, message=said, subject=self._subject, retryable=error.retryable)
        with suppress(Exception):
            self.outputs.write_error(self._error_report(message, detail, retryable=error.retryable))

    def _error_report(self, message: str, detail: str = "", *, retryable: bool) -> Result:
        from ..model.result import ErrorResult

        run_id = self.settings.run_id
        return ErrorResult(subject=self._subject, message=message, detail=detail, retryable=retryable, run_id=run_id)

    @property
    def _subject(self) -> str:
        """What the command checks. Empty for one that checks nothing."""
        given = vars(self.args)
        if given.get("source") and given.get("target"):
            sides = (Side(given[side], given[f"{side}_table"], given[f"{side}_query"]) for side in ("source", "target"))
            return error_subjects.of_reconcile(*sides)
        if given.get("conventions"):
            return error_subjects.of_dimensions(given["conventions"], given.get("database"))
        return error_subjects.place(given["database"]) if given.get("database") else ""


def _explained(error: BaseException, signal: str | None) -> IntegrityError:
    if signal or isinstance(error, KeyboardInterrupt):
        return TransientError(f"Stopped by {signal or 'Ctrl-C'}. Any running query was cancelled.")
    if isinstance(error, IntegrityError):
        return error
    if isinstance(error, MemoryError):
        return TransientError("The process ran out of memory. Set --memory-limit to less than it may use.")
    if isinstance(error, OSError) and error.strerror:
        return TransientError(f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}.")
    advice = "This is a bug: please report it, with the output of the same command and --traceback."
    return IntegrityError(f"Unexpected {type(error).__name__}. {advice}", detail=f"It said: {error}")
