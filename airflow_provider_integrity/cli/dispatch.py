"""Run a command so that it exits with 0 or 1 only on a verdict."""

from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from ..model.errors import IntegrityError, TransientError
from .grammar import parse
from .passwords import without_passwords
from .process import EXIT_NO_VERDICT
from .run import Run
from .signals import Signals


def run_command(words: Sequence[str], signals: Signals) -> int:
    try:
        args = parse(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    run = Run(args, signals)
    try:
        code = _attempt(run, signals)
    except BaseException as error:  # even a library's SystemExit must not pass for a verdict
        code = EXIT_NO_VERDICT
        _give_up(run, _explained(error, signals.received), error, words)
    run.console.event("finish", exit_code=code)
    return code


def _attempt(run: Run, signals: Signals) -> int:
    run.console.event("start", command=run.args.parser.prog.removeprefix("integrity "))
    # Made before a signal can raise: an import that was cut short might leave no way to write the error.
    unfinished = run.error_report("The run has not finished, or it was killed.", retryable=True)
    with run.console.attending(), signals.raising():
        run.start(unfinished)
        module, function = run.args.handler.split(":")
        code: int = getattr(import_module(f".{module}", __package__), function)(run)
    return code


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


def _give_up(run: Run, error: IntegrityError, cause: BaseException, words: Sequence[str]) -> None:
    message = without_passwords(f"{run.already_done} {error.message}".strip(), words)
    shows_data = run.disclose == "values"
    detail = without_passwords(error.detail, words) if shows_data else ""
    if run.args.traceback:
        import traceback

        # The exception's own words are the detail again.
        lines = traceback.format_exception(cause) if shows_data else traceback.format_tb(cause.__traceback__)
        text = without_passwords("".join(lines).rstrip(), words)
        run.console.event("traceback", text, traceback=text)
    said = f"{message} {detail}".strip()
    line = f"error: {said}" + f" While checking: {run.subject}" * bool(run.subject)
    run.console.event("error", line, message=said, subject=run.subject, retryable=error.retryable)
    with suppress(Exception):
        run.outputs.write_error(run.error_report(message, detail, retryable=error.retryable))
