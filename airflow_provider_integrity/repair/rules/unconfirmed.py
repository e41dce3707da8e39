"""Which unconfirmed fields each kind of edit depends on. No such edit is planned or previewed."""

from enum import Enum, auto

from ...scd2.binding.dimension import BoundDimension
from ...scd2.checks.unconfirmed_fields import (
    EVENT_TIME,
    FLAG,
    HISTORY,
    MEMBER,
    OPEN_END,
    POINTER,
    TABLE,
    UnconfirmedField,
    unconfirmed_among,
)
from .steps import CLEAR_FLAGS, CLOSE_GAPS, REMOVE_TWINS, REOPEN, REPOINT, RESPELL, SET_FLAGS, SHORTEN


class EditKind(Enum):
    REMOVE_TWINS = auto()
    RESPELL = auto()
    SET_FLAG = auto()
    LENGTHEN = auto()
    SHORTEN_UNUSED = auto()
    """Of a version that no fact points at."""
    SET_WINDOW = auto()
    """Any change to a window, and the deletion of a version. Facts may have to move."""
    MERGE = auto()
    """Of versions that agree on the tracked columns."""
    SET_TYPE1 = auto()
    REPOINT = auto()


STEP_KINDS = {
    REMOVE_TWINS: EditKind.REMOVE_TWINS,
    SHORTEN: EditKind.SHORTEN_UNUSED,  # `evidence.references` looks at the others
    CLOSE_GAPS: EditKind.LENGTHEN,
    REOPEN: EditKind.LENGTHEN,
    RESPELL: EditKind.RESPELL,
    CLEAR_FLAGS: EditKind.SET_FLAG,
    SET_FLAGS: EditKind.SET_FLAG,
    REPOINT: EditKind.REPOINT,
}
_OF_THE_DIMENSION = {
    EditKind.REMOVE_TWINS: TABLE,
    EditKind.RESPELL: OPEN_END,
    EditKind.SET_FLAG: HISTORY | FLAG,
    EditKind.LENGTHEN: HISTORY | FLAG | {"deletes", "deleted_flag"},
    EditKind.SHORTEN_UNUSED: HISTORY | FLAG | {"facts"},
    EditKind.SET_WINDOW: HISTORY | FLAG | {"facts"},
    EditKind.MERGE: HISTORY | FLAG | {"facts", "type2", "deleted_flag"},
    EditKind.SET_TYPE1: HISTORY | FLAG | {"type1"},
    EditKind.REPOINT: HISTORY,
}
_TO_MOVE_FACTS = POINTER | MEMBER | EVENT_TIME | {"facts", "deleted_flag", "unknown_member"}
_WITH_LINKS = {
    EditKind.SHORTEN_UNUSED: POINTER,  # or nothing says that no fact points at it
    EditKind.SET_WINDOW: _TO_MOVE_FACTS,
    EditKind.MERGE: _TO_MOVE_FACTS,
    EditKind.REPOINT: _TO_MOVE_FACTS,
}
"""Of the dimension and of each link whose facts may point at versions."""


def barring(bound: BoundDimension, kind: EditKind, link: int | None = None) -> list[UnconfirmedField]:
    """The unconfirmed fields that such an edit depends on. With `link`, no other link counts."""
    links = [
        position
        for position, facts in enumerate(bound.conventions.facts)
        if link in (None, position) and (facts.surrogate_key or "surrogate_key" in facts.unconfirmed)
    ]
    shared = _WITH_LINKS.get(kind, frozenset()) if links else frozenset()
    # A start is copied to an end as it stands, unless just one stores a zone or a step may cross a clock change.
    converts = bound.starts.zone != bound.ends.zone or bool(bound.skips)
    zone = {"timezone"} if converts and _OF_THE_DIMENSION[kind] >= HISTORY else set()
    own = unconfirmed_among(bound, _OF_THE_DIMENSION[kind] | shared | zone)
    return own + [one for position in links for one in unconfirmed_among(bound, shared, position)]
