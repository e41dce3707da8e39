"""Run a command so that it exits with 0 or 1 only on a verdict."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from urllib.parse import unquote

from ..model.errors import IntegrityError, TransientError, without_secrets
from .grammar import parse
from .process import EXIT_NO_VERDICT
from .run import Run
from .signals import Signals

_URL_PASSWORD = re.compile(r"://[^/:]*:(.{4,})@", re.DOTALL)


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
    message = _without_passwords(f"{run.already_done} {error.message}".strip(), words)
    detail = _without_passwords(error.detail, words) if run.disclose == "values" else ""
    if run.args.traceback:
        import traceback

        text = _without_passwords("".join(traceback.format_exception(cause)).rstrip(), words)
        run.console.event("traceback", text, traceback=text)
    said = f"{message} {detail}".strip()
    run.console.event("error", f"error: {said}", message=said, retryable=error.retryable)
    with suppress(Exception):
        run.outputs.write_error(run.error_report(message, detail, retryable=error.retryable))


def _without_passwords(text: str, words: Sequence[str]) -> str:
    """A driver may quote a password from the command line outside of its URL."""
    for password in (found[1] for found in map(_URL_PASSWORD.search, words) if found):
        for spelling in (password, unquote(password)):
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", text)
    return without_secrets(text)
