"""Which unconfirmed fields each kind of edit depends on. No such edit is planned or previewed."""

from enum import Enum, unique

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

_TO_MOVE_FACTS = POINTER | MEMBER | EVENT_TIME | {"facts", "deleted_flag", "unknown_member"}


@unique
class EditKind(Enum):
    """The fields of the dimension, then those of it and of each link whose facts may point at versions."""

    REMOVE_TWINS = TABLE, ()
    RESPELL = OPEN_END, ()
    SET_FLAG = HISTORY | FLAG, ()
    LENGTHEN = HISTORY | FLAG | {"deletes", "deleted_flag"}, ()
    SHORTEN_UNUSED = HISTORY | FLAG | {"facts"}, POINTER
    """Of a version that no fact points at, which only a confirmed pointer can say."""
    SET_WINDOW = HISTORY | FLAG | {"facts"}, _TO_MOVE_FACTS
    """Any change to a window, and the deletion of a version. Facts may have to move."""
    MERGE = HISTORY | FLAG | {"facts", "type2", "deleted_flag"}, _TO_MOVE_FACTS
    """Of versions that agree on the tracked columns."""
    SET_TYPE1 = HISTORY | FLAG | {"type1"}, ()
    REPOINT = HISTORY, _TO_MOVE_FACTS


STEP_KINDS = {
    REMOVE_TWINS: EditKind.REMOVE_TWINS,
    SHORTEN: EditKind.SHORTEN_UNUSED,  # `evidence.objections` looks at the others
    CLOSE_GAPS: EditKind.LENGTHEN,
    REOPEN: EditKind.LENGTHEN,
    RESPELL: EditKind.RESPELL,
    CLEAR_FLAGS: EditKind.SET_FLAG,
    SET_FLAGS: EditKind.SET_FLAG,
    REPOINT: EditKind.REPOINT,
}


def barring(bound: BoundDimension, kind: EditKind, link: int | None = None) -> list[UnconfirmedField]:
    """The unconfirmed fields that such an edit depends on. With `link`, no other link counts."""
    links = [
        position
        for position, facts in enumerate(bound.conventions.facts)
        if link in (None, position) and (facts.surrogate_key or "surrogate_key" in facts.unconfirmed)
    ]
    fields, with_links = kind.value
    shared = frozenset(with_links if links else ())
    # A start is copied to an end as it stands, unless just one stores a zone or a step may cross a clock change.
    converts = bound.starts.zone != bound.ends.zone or bool(bound.skips)
    zone = {"timezone"} if converts and fields >= HISTORY else set()
    own = unconfirmed_among(bound, fields | shared | zone)
    return own + [one for position in links for one in unconfirmed_among(bound, shared, position)]
