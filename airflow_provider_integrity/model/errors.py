"""The ways that a run ends without a verdict."""

import difflib
from collections.abc import Iterable

from .listing import listed
from .passwords import without_secrets


class IntegrityError(Exception):
    """No verdict. The message names the cause and holds no cell of the user's data.

    `detail` is for what may quote data, such as a driver's own words. It is shown only where values are disclosed.
    """

    retryable = False

    def __init__(self, message: str, *, detail: str = "") -> None:
        self.message = without_secrets(message)
        self.detail = without_secrets(detail)
        super().__init__(f"{self.message} {self.detail}".strip())


class InputError(IntegrityError):
    """A file, table, column, spec or option is wrong."""


class RefusedError(IntegrityError):
    """A guard said no: an interlock, a limit, or a statement that is not read-only."""


class EngineError(IntegrityError):
    """An engine rejected a query."""


class TransientError(EngineError):
    """A lost connection, a lock, a full disk or data that changed mid-run: another try may work."""

    retryable = True


class NoConnectionError(TransientError):
    """A server cannot be reached, or takes no more connections."""


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest valid choice, or lists the choices when none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    if not by_folded:
        return "There are none."
    return f"Choose from: {listed(list(by_folded.values()))}."
