"""The fields of the conventions that nobody has confirmed, and which of them a check's findings rest on."""

from collections.abc import Collection
from typing import NamedTuple

from ...model.conventions import Conventions, Dimension, FactLink
from ..binding.dimension import BoundDimension
from ..finding_ids import FindingType
from . import CHECKS, Reads

TABLE = frozenset({"table", "file", "read", "preset"})
MEMBER = TABLE | {"business_key"}
OPEN_END = TABLE | {"valid_to", "open_end", "time_format"}
WINDOW = OPEN_END | {"valid_from", "interval", "step"}
FLAG = frozenset({"current_flag", "current_value"})
HISTORY = MEMBER | WINDOW
POINTER = TABLE | {"surrogate_key"}
"""Of a dimension or a link, as is the next."""
EVENT_TIME = frozenset({"event_time", "timezone"})

_BY_CHECK = {
    "empty_table": TABLE | {"unknown_member"},
    "mass_expiry": HISTORY | {"deleted_flag"},
    "source_mismatch": MEMBER | OPEN_END | FLAG | {"source", "deletes", "deleted_flag", "type1", "type2"},
    "type2_column_never_changes": MEMBER | {"type2"},
    "history_gap": HISTORY | {"deletes"},
    "multiple_current_rows": MEMBER | OPEN_END | FLAG,
    "no_current_row": MEMBER | OPEN_END | FLAG | {"deletes"},
    "current_flag_mismatch": OPEN_END | FLAG,
    "current_not_latest": HISTORY | FLAG,
    "inverted_interval": WINDOW,
    "zero_length_interval": WINDOW,
    "sentinel_inconsistent": OPEN_END,
    "duplicate_valid_from": MEMBER | {"valid_from"},
    "null_valid_from": TABLE | {"valid_from", "unknown_member"},
    "future_valid_from": TABLE | {"valid_from", "time_format", "timezone"},
    "duplicate_surrogate_key": POINTER,
    "null_surrogate_key": POINTER,
    "exact_duplicate_row": TABLE,
    "null_business_key": MEMBER | {"unknown_member"},
    "business_key_variant": MEMBER,
    "type1_column_varies": MEMBER | {"type1"},
    "redundant_version": HISTORY | {"type2", "deleted_flag"},
    "repeated_tombstone": HISTORY | {"deleted_flag"},
}
_BY_LINK_SETTING = {
    "surrogate_key": POINTER | {"unknown_member"},
    "business_key": MEMBER,
    "event_time": WINDOW | EVENT_TIME,
}
_NO_VERDICT_RESTS_ON = {"measure", "checks", "accept"}


class UnconfirmedField(NamedTuple):
    field: str
    link: int | None = None
    """The position of the fact link, if the field is one of its."""

    def name(self, bound: BoundDimension) -> str:
        return self.field if self.link is None else f"{self.field} of {bound.facts[self.link].name}"

    def located(self, bound: BoundDimension, conventions: Conventions) -> str:
        """Its name, and its own line or, if it is not written, the line that calls it unconfirmed."""
        part: Dimension | FactLink = conventions.dimensions[bound.name]
        trail: list[str | int] = ["dimensions", bound.name]
        if self.link is not None:
            part, trail = conventions.dimensions[bound.name].facts[self.link], [*trail, "facts", self.link]
        place = conventions.place(*trail, self.field if self.field in part.model_fields_set else "unconfirmed")
        return f"{self.name(bound)}, in {place}"


def unconfirmed_among(
    bound: BoundDimension, fields: Collection[str], link: int | None = None
) -> list[UnconfirmedField]:
    """Those of the fields that are unconfirmed, in the dimension or else in one of its links."""
    part = bound.conventions if link is None else bound.conventions.facts[link]
    return [UnconfirmedField(field, link) for field in dict.fromkeys(part.unconfirmed) if field in fields]


def under_verdict(bound: BoundDimension) -> list[UnconfirmedField]:
    """Also a field that is not declared: with it, another check might have run."""
    fields = {*Dimension.model_fields, *FactLink.model_fields} - _NO_VERDICT_RESTS_ON
    return [each for link in (None, *range(len(bound.facts))) for each in unconfirmed_among(bound, fields, link)]


def warn_of_unconfirmed(bound: BoundDimension, conventions: Conventions) -> None:
    if fields := [each.located(bound, conventions) for each in under_verdict(bound)]:
        bound.engine.session.warn(
            f"Unconfirmed in {bound.name}: {'; '.join(fields)}. Check that, and take it out of unconfirmed."
            " Until then, no repair that depends on it is planned."
        )


def under_finding(bound: BoundDimension, finding_type: FindingType) -> list[str]:
    """The names of the fields that, were they otherwise, could make the finding go away."""
    check, fact_table = finding_type.check, finding_type.fact_table
    reads = CHECKS[check].reads
    if reads is Reads.FACTS:
        links = [position for position, link in enumerate(bound.facts) if link.name == fact_table]
        fields = frozenset({"facts"}).union(*(_BY_LINK_SETTING[setting] for setting in CHECKS[check].link_needs))
    elif reads is Reads.UNREFERENCED:
        links, fields = list(range(len(bound.facts))), MEMBER | POINTER | {"facts"}
    else:
        links, fields = [], _BY_CHECK.get(check, HISTORY)
    return [each.name(bound) for link in (None, *links) for each in unconfirmed_among(bound, fields, link)]
