"""The decisions file: the findings that a repair leaves, grouped by cause, and what a person has chosen for them."""

from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from .documents import DocumentSource, FieldError, Section, load_document
from .yaml_parser import Limits

Choice = Literal[
    "leave",
    "keep_first",
    "keep_last",
    "drop_empty",
    "start_at_load",
    "fit",
    "extend_earlier",
    "extend_later",
    "reopen",
    "merge",
    "take_current",
    "keep",
    "drop",
    "set_window",
]
BY_HAND: tuple[Choice, ...] = ("keep", "drop", "set_window")
"""These name one version, so they go on a finding and not on a group."""
MEANINGS: dict[Choice, str] = {
    "leave": "Change nothing.",
    "keep_first": "Of versions that start together, keep the one loaded first. It takes over their time and facts.",
    "keep_last": "Of versions that start together, keep the one loaded last. It takes over their time and facts.",
    "drop_empty": "Delete the versions that cover no time. Their facts go to the version in force.",
    "start_at_load": "Start the version that was loaded later at its load, or where the older ones end.",
    "fit": "Trust the starts: each version lasts until the next starts, and the latest takes over what is left.",
    "extend_earlier": "Lengthen the version before a gap up to the next one.",
    "extend_later": "Start the version after a gap where the one before it ends.",
    "reopen": "Reopen the member's last version. The next load then adds any change that was lost.",
    "merge": "Merge touching versions into the earliest. It takes their facts and type 1 values, and nothing else.",
    "take_current": "Give every version the current one's value in the type 1 column.",
    "keep": "Keep the named version, of those that start with it. It takes over their time and facts.",
    "drop": "Delete the named version. The one before it takes over its time and facts.",
    "set_window": "Give the named version the window that was set by hand.",
}
MAX_FINDINGS = 1_000_000


class LeftCause(NamedTuple):
    about: str
    choices: tuple[Choice, ...]
    """The likeliest first."""


CAUSES = {
    "repeated_version": LeftCause(
        "Versions start together and agree, as when a retry inserts a version again under a new key.",
        ("keep_first", "keep_last"),
    ),
    "rival_versions": LeftCause(
        "Versions start together and differ, as after two changes on one day.",
        ("keep_last", "keep_first", "start_at_load"),
    ),
    "empty_version": LeftCause(
        "A version ends where it starts, as when a second change on its day replaces it.", ("drop_empty",)
    ),
    "closed_backwards": LeftCause(
        "A version ends before it starts, as when a late change closes the current row.", ("fit",)
    ),
    "missed_lookup": LeftCause(
        "A version was loaded later but starts before all others, as when a known member is inserted as new.",
        ("start_at_load", "fit"),
    ),
    "overlap": LeftCause(
        "Versions overlap, as when a late change goes in without cutting its predecessor.", ("fit", "start_at_load")
    ),
    "gap": LeftCause(
        "No version covers a stretch, as when ends are a day early or an insert came late. It may be a real delete.",
        ("extend_earlier", "extend_later"),
    ),
    "no_current_version": LeftCause(
        "The last version is closed, as when the inserting half of a merge fails. It may be a real delete.",
        ("reopen",),
    ),
    "stale_type1": LeftCause(
        "A type 1 column differs between versions, as when a change reaches only the current row.", ("take_current",)
    ),
    "unchanged_version": LeftCause("A new version changes no tracked column.", ("merge",)),
}
"""A finding with none of these causes is grouped under its check."""


class DecidedFinding(Section):
    id: Annotated[str, AfterValidator(lambda text: text.strip().lower())]
    check: str = ""
    key: str = ""
    seen: str | None = None
    """Hashes of the member's rows, as they were and as the plan would leave them. Other rows are not decided."""
    choice: Choice | None = None
    """In place of the group's, for all of this member's findings in the group."""
    version: str | None = None
    """As the sample names it: its surrogate key or, if there is none, its number."""
    valid_from: str | None = None
    valid_to: str | None = None
    """`open`, or null, for an open end."""

    @property
    def sets_end(self) -> bool:
        return "valid_to" in self.model_fields_set

    @model_validator(mode="after")
    def _fits_its_choice(self) -> Self:
        sets_window = self.valid_from is not None or self.sets_end
        if self.choice in BY_HAND and self.version is None:
            raise FieldError(f"{self.choice} needs a version, as the sample's first column names it", "choice")
        if self.choice not in BY_HAND and self.version is not None:
            raise FieldError(f"it goes with one of these choices: {', '.join(BY_HAND)}", "version")
        if self.choice == "set_window" and not sets_window:
            raise FieldError("set_window needs valid_from, valid_to or both", "choice")
        if self.choice != "set_window" and sets_window:
            raise FieldError("it goes with choice: set_window", "valid_to" if self.sets_end else "valid_from")
        return self


class Group(Section):
    """Of its texts, only the dimension, the cause and the choice are acted on."""

    dimension: str
    cause: str
    about: str = ""
    left_because: list[str] = Field(default_factory=list)
    choices: dict[str, str] = Field(default_factory=dict)
    choice: Choice = "leave"
    sample: str = ""
    findings: list[DecidedFinding]
    """The choice reaches no others."""

    @model_validator(mode="after")
    def _offers_its_choice(self) -> Self:
        if self.choice in BY_HAND:
            raise FieldError(f"{self.choice} is about one version, so add it to a finding's line", "choice")
        offered = CAUSES[self.cause].choices if self.cause in CAUSES else ()
        if self.choice not in (*offered, "leave"):
            raise FieldError(
                f"{self.choice} is not for this cause. Choose {' or '.join([*offered, 'leave'])}", "choice"
            )
        return self


class Decisions(Section):
    limits: ClassVar[Limits] = Limits(size=400 * 2**20, values=16 * MAX_FINDINGS)

    format: Literal[1] = 1
    groups: list[Group]


def load_decisions(source: DocumentSource | Decisions) -> Decisions:
    return load_document(source, Decisions, "decisions")
