"""What kind of fault an error of psycopg's is."""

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


def fault_of(state: str) -> Fault:
    if state.startswith(_PASSING_STATES):
        return Fault.PASSING
    return Fault.STATEMENT if state.startswith(_STATEMENT_STATES) else Fault.OTHER


def diagnosis(error: Exception, connection: object) -> tuple[Fault, str]:
    state, words = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "", error_words(error)
    if state in _VAGUE_STATES and any(cue in words for cue in _REFUSALS):
        return Fault.STATEMENT, words
    if (fault := fault_of(state)) is not Fault.OTHER:
        return fault, words + _IDLE_ADVICE * (state == _IDLE_IN_TRANSACTION)
    lost = not state and type(error).__name__.endswith(("OperationalError", "InterfaceError", "Timeout"))
    closed = getattr(connection, "closed", False)
    return (Fault.PASSING if lost or closed else Fault.OTHER), words


def error_words(error: Exception) -> str:
    return getattr(getattr(error, "diag", None), "message_primary", None) or " ".join(str(error).split())
