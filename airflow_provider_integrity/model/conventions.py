"""The conventions file: how each Type 2 dimension is meant to look."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from .documents import DocumentSource, Names, Section, load_document
from .quantities import parse_instant
from .reading import ReadOptions

Severity = Literal["critical", "high", "medium", "low", "info"]
SEVERITIES: tuple[Severity, ...] = ("critical", "high", "medium", "low", "info")


class Located(Section):
    table: str | None = None
    file: str | None = None
    """Absolute once loaded; written relative to the conventions file."""
    read: ReadOptions | None = None


class FactLink(Located):
    surrogate_key: str | None = None
    business_key: Names = Field(default_factory=list)
    event_time: str | None = None
    measure: str | None = None


class DimensionSource(Located):
    """What the current rows should equal."""

    query: str | None = None
    columns: Names | None = None
    rename: dict[str, str] = Field(default_factory=dict)


class Acceptance(Section):
    id: str
    reason: str
    expires: date | None = None


class Dimension(Located):
    preset: Literal["dbt", "dlt", "sqlmesh"] | None = None
    business_key: Names
    surrogate_key: str | None = None
    valid_from: str
    valid_to: str
    current_flag: str | None = None
    current_value: str | int | bool | None = None
    interval: Literal["closed_open", "closed_closed"] = "closed_open"
    step: str | None = None
    open_end: Annotated[datetime, BeforeValidator(parse_instant)] | None = None
    deletes: Literal["ignored", "closes_window", "tombstone"] = "ignored"
    deleted_flag: str | None = None
    loaded_at: str | None = None
    unknown_member: str | int | None = None
    """The surrogate key of the placeholder member."""
    type1: Names = Field(default_factory=list)
    type2: Names = Field(default_factory=list)
    facts: list[FactLink] = Field(default_factory=list)
    source: DimensionSource | None = None
    checks: dict[str, Severity | Literal["off"]] = Field(default_factory=dict)
    accept: list[Acceptance] = Field(default_factory=list)


class Conventions(Section):
    format: Literal[1] = 1
    dimensions: dict[str, Dimension]


def load_conventions(source: DocumentSource | Conventions) -> Conventions:
    return load_document(source, Conventions, "conventions")
