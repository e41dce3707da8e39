"""The decisions file: the findings that a repair leaves, and what a person has chosen for them."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .choices import BY_HAND, CAUSES, Choice
from .documents import DocumentSource, FieldError, Section, load_document
from .yaml_tree import Limits

MAX_FINDINGS = 1_000_000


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
