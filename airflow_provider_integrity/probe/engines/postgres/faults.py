"""What PostgreSQL's errors mean, and a pooler's."""

import re

from ..dbapi import Fault

# These are tried first, since some lie in a class that is otherwise the statement's fault.
_PASSING_STATES = ("08", "25P03", "25P04", "40", "53", "55006", "55P03", "57", "58", "72")
_STATEMENT_STATES = ("0A", "25", "28", "3D", "3F", "42", "54")
_IDLE_IN_TRANSACTION = "25P03"
_IDLE_ADVICE = (
    ". A run keeps its snapshot while it works on the other side."
    " If this recurs, raise idle_in_transaction_session_timeout for the role."
)
# A failed login has no state, and PgBouncer gives one state to all of its errors.
_VAGUE_STATES = ("", "08P01")
_REFUSALS = (
    "authentication failed", "does not exist", "no password supplied", "pg_hba.conf", "permission denied",
    "not permitted to log in", "no such database", "no such user", "unsupported startup parameter",
    "statement pooling mode",
)  # fmt: skip
_QUOTED = re.compile(r'["«»„“]\s*(.+?)\s*["«»“”][^"«»“”]*$')  # in any of the server's languages


def fault_of(error: Exception, *, closed: bool) -> tuple[Fault, str]:
    state, words = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "", _words(error)
    if state in _VAGUE_STATES and any(cue in words for cue in _REFUSALS):
        return Fault.STATEMENT, words
    if state.startswith(_PASSING_STATES):
        return Fault.PASSING, words + _IDLE_ADVICE * (state == _IDLE_IN_TRANSACTION)
    if state.startswith(_STATEMENT_STATES):
        return Fault.STATEMENT, words
    lost = not state and type(error).__name__.endswith(("OperationalError", "InterfaceError", "Timeout"))
    return (Fault.PASSING if lost or closed else Fault.OTHER), words


def secured_table(error: Exception) -> str | None:
    """With `row_security` off, the server refuses a query that a policy would filter. This is the table it names."""
    if getattr(getattr(error, "diag", None), "source_function", None) != "check_enable_rls":
        return None
    quoted = _QUOTED.search(_words(error))
    return quoted[1] if quoted else "a table"


def _words(error: Exception) -> str:
    return getattr(getattr(error, "diag", None), "message_primary", None) or " ".join(str(error).split())
