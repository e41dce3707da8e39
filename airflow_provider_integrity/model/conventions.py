"""The conventions file: how each Type 2 dimension is meant to look, and the presets for dbt, dlt and SQLMesh."""

import os
import re
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from .documents import DocumentSource, FieldError, Names, Section, expanded, load_document
from .errors import nearest
from .quantities import known_zone, parse_instant, parse_seconds
from .read_options import ReadOptions

Preset = Literal["dbt", "dlt", "sqlmesh"]
PRESETS: dict[Preset, dict[str, str]] = {
    # dbt_updated_at is no `loaded_at`: it stays as it was when its row is closed.
    "dbt": {
        "valid_from": "dbt_valid_from",
        "valid_to": "dbt_valid_to",
        "surrogate_key": "dbt_scd_id",
        "deleted_flag": "dbt_is_deleted",
    },
    # _dlt_id is no surrogate key: it hashes the row, so it repeats when a member returns to an earlier state.
    "dlt": {"valid_from": "_dlt_valid_from", "valid_to": "_dlt_valid_to", "deletes": "closes_window"},
    "sqlmesh": {"valid_from": "valid_from", "valid_to": "valid_to"},
}
Severity = Literal["critical", "high", "medium", "low", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Interval = Literal["closed_open", "closed_closed"]
Deletes = Literal["ignored", "closes_window", "tombstone"]
TimeFormat = Literal["yyyymmdd", "epoch_seconds", "epoch_milliseconds", "epoch_microseconds", "sequence"]
_FILE = re.compile(r"/|\.(parquet|pq|csv|tsv|txt|jsonl?|ndjson|xlsx|gz|zst|bz2|xz|zip)$", re.IGNORECASE)
_Zone = Annotated[str, AfterValidator(known_zone)]


def _step_size(step: str) -> timedelta:
    microseconds = parse_seconds(step) * 10**6
    if not 1 <= microseconds <= 366 * 86400 * 10**6 or microseconds % 1:
        raise ValueError(f"{step!r} must be a whole number of microseconds, from one up to a year")
    return timedelta(microseconds=int(microseconds))


def _valid_step(step: str, info: ValidationInfo) -> str:
    if info.data.get("time_format") != "sequence":
        _step_size(step)
    elif not re.fullmatch(r"[1-9][0-9]{0,11}", step.strip()):
        raise ValueError("the step of a sequence is a whole number, such as 1")
    return step.strip()


def _open_end(value: object, info: ValidationInfo) -> datetime | int | None:
    word, held_as = str(value).strip().casefold(), info.data.get("time_format")
    if held_as and re.fullmatch(r"-?[0-9]{1,28}", word):
        return int(word)
    if word in ("null", "none", ""):
        return None
    if held_as == "sequence":
        raise ValueError("the open end of a sequence is null or a whole number")
    return datetime.max if word == "infinity" else parse_instant(value)


class Located(Section):
    table: str | None = None
    file: str | None = None
    """Absolute once loaded; written relative to the conventions file."""
    read: ReadOptions | None = None

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        places = [name for name in ("table", "file", "query") if name in type(self).model_fields]
        given = [name for name in places if getattr(self, name)]
        if not given:
            raise ValueError(f"say where it is, with {' or '.join(places)}")
        if len(given) > 1:
            raise FieldError(f"give {given[0]} or {given[1]}, not both", given[1])
        if self.read and self.read.stream and not self.file:
            raise FieldError("to stream the database, put 'stream: true' at the top, beside 'dimensions'", "read")
        names_version = self.table and self.read and self.read.model_fields_set in ({"version"}, {"as_of"})
        if self.read and not self.file and not names_version:
            raise FieldError("it says how to read a file, but no file is given", "read")
        return self


class Inferred(Located):
    """A section that `infer` writes."""

    unconfirmed: Names = Field(default_factory=list)
    """The fields that infer could not be sure of. Whoever has checked one removes it from this list."""

    @field_validator("unconfirmed")
    @classmethod
    def _names_fields(cls, names: list[str]) -> list[str]:
        fields = [name for name in cls.model_fields if name != "unconfirmed"]
        if unknown := next((name for name in names if name not in fields), None):
            raise ValueError(f"there is no field {unknown!r}. {nearest(unknown, fields)}")
        return names


class EventTime(Section):
    """A fact's time, where its column is no date or timestamp."""

    column: str
    format: TimeFormat | None = None
    """Of the column or, with a lookup, of its value."""
    lookup: str | None = None
    """A date dimension, in which `key` is the column that the fact refers to, and `value` holds the time."""
    key: str | None = None
    value: str | None = None

    @property
    def calendar(self) -> Located | None:
        """Where the lookup is. It is a file if it has a slash or a data file's suffix."""
        if self.lookup is None:
            return None
        return Located(file=self.lookup) if _FILE.search(self.lookup) else Located(table=self.lookup)

    @model_validator(mode="after")
    def _lookup_is_whole(self) -> Self:
        if len({self.lookup is None, self.key is None, self.value is None}) > 1:
            raise ValueError("give lookup, key and value together")
        if self.lookup == "":
            raise FieldError("name the date dimension's table or file", "lookup")
        return self


class FactLink(Inferred):
    surrogate_key: str | None = None
    business_key: Names = Field(default_factory=list)
    event_time: str | EventTime | None = None
    timezone: _Zone | None = None
    """Of an event time that stores none."""
    measure: str | None = None

    @property
    def time(self) -> EventTime | None:
        """The event time as a section, also where only a column was named."""
        return EventTime(column=self.event_time) if isinstance(self.event_time, str) else self.event_time

    @property
    def time_column(self) -> str | None:
        return self.time.column if self.time else None

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        if not (self.surrogate_key or self.business_key):
            raise ValueError("a fact needs surrogate_key, business_key or both, to be joined to its dimension")
        return self


class DimensionSource(Located):
    """What the current rows should equal."""

    query: str | None = None
    columns: Names | None = None
    rename: dict[str, str] = Field(default_factory=dict)


class Acceptance(Section):
    id: Annotated[str, AfterValidator(lambda text: text.strip().lower())]
    reason: str
    expires: Annotated[date, BeforeValidator(lambda value: parse_instant(value).date())] | None = None

    @field_validator("reason")
    @classmethod
    def _is_given(cls, reason: str) -> str:
        if not reason.strip():
            raise ValueError("say why the finding is accepted")
        return reason


class Dimension(Inferred):
    preset: Preset | None = None
    business_key: Names
    surrogate_key: str | None = None
    valid_from: str
    valid_to: str
    time_format: TimeFormat | None = None
    """Of windows that are held as numbers."""
    timezone: _Zone | None = None
    """Of windows that store none."""
    current_flag: str | None = None
    current_value: str | int | bool | None = None
    interval: Interval = "closed_open"
    step: Annotated[str, AfterValidator(_valid_step)] | None = None
    open_end: Annotated[datetime | int | None, BeforeValidator(_open_end, json_schema_input_type=str | int | None)] = (
        None
    )
    """A number only under a time_format."""
    deletes: Deletes = "ignored"
    deleted_flag: str | None = None
    loaded_at: str | None = None
    unknown_member: str | int | list[str | int] | None = None
    """The surrogate key of each placeholder member."""
    type1: Names = Field(default_factory=list)
    type2: Names = Field(default_factory=list)
    facts: list[FactLink] = Field(default_factory=list)
    source: DimensionSource | None = None
    checks: dict[str, Severity | Literal["off", "on"]] = Field(default_factory=dict)
    """Once loaded, holds no `on`: that is the default."""
    accept: list[Acceptance] = Field(default_factory=list)

    @property
    def placeholders(self) -> list[str | int]:
        unknown = self.unknown_member
        return unknown if isinstance(unknown, list) else [] if unknown is None else [unknown]

    @property
    def places(self) -> list[Located]:
        """Every table, file and query that it reads."""
        calendars = (link.time.calendar for link in self.facts if link.time)
        return list(filter(None, [self, self.source, *self.facts, *calendars]))

    @property
    def step_size(self) -> timedelta:
        """How far a version's end lies before its successor's start: zero unless the interval is closed_closed."""
        if not self.step or self.interval != "closed_closed":
            return timedelta()
        return timedelta(microseconds=int(self.step)) if self.time_format == "sequence" else _step_size(self.step)

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        preset = next((dict(PRESETS[name]) for name in PRESETS if name == fields.get("preset")), {})
        if fields.get("deletes") != "tombstone":
            preset.pop("deleted_flag", None)
        return preset | fields

    @field_validator("checks")
    @classmethod
    def _normalize_checks(cls, checks: dict[str, str]) -> dict[str, str]:
        settings: dict[str, str] = {}
        for written, setting in checks.items():
            if (check := re.sub(r"[\s-]+", "_", written.strip()).lower()) in settings:
                raise FieldError(f"{check!r} is repeated", written)
            settings[check] = setting
        return {check: setting for check, setting in settings.items() if setting != "on"}

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        key = self.business_key
        if not key or len(set(key)) < len(key):
            raise FieldError("name the column or columns that identify a member, each once", "business_key")
        if self.valid_from == self.valid_to:
            raise FieldError("it names the same column as valid_from", "valid_to")
        if self.interval == "closed_closed" and not self.step:
            example = "'step: 1'" if self.time_format == "sequence" else "'step: 1 day' or 'step: 1 second'"
            raise FieldError(f"closed_closed needs a step, such as {example}", "interval")
        if self.deletes == "tombstone" and not self.deleted_flag:
            raise FieldError("tombstone needs deleted_flag, the column that marks a deleted member", "deletes")
        if self.current_value is not None and not self.current_flag:
            raise FieldError("it needs current_flag, the column that holds this value", "current_value")
        if both := sorted(set(self.type1) & set(self.type2)):
            raise FieldError(f"{both[0]!r} is also in type1, but a column is either overwritten or tracked", "type2")
        for index, fact in enumerate(self.facts):
            if fact.business_key and len(fact.business_key) != len(key):
                problem = f"it has {len(fact.business_key)} column(s), but the dimension's business_key has {len(key)}"
                raise FieldError(problem, "facts", index, "business_key")
        return self


class Conventions(Section):
    format: Literal[1] = 1
    stream: bool = False
    """Fetch the database's rows and audit them here, though its engine could run the checks."""
    dimensions: dict[str, Dimension]

    @field_validator("dimensions")
    @classmethod
    def _is_not_empty(cls, dimensions: dict[str, Dimension]) -> dict[str, Dimension]:
        if not dimensions:
            raise ValueError("declare at least one. 'integrity infer' can write them for you")
        return dimensions


def load_conventions(source: DocumentSource | Conventions) -> Conventions:
    conventions = load_document(source, Conventions, "conventions")
    if conventions is source:
        return conventions
    folder = expanded(source).absolute().parent if isinstance(source, str | os.PathLike) else Path.cwd()
    for dimension in conventions.dimensions.values():
        for section in (dimension, dimension.source, *dimension.facts):
            if section and section.file and "://" not in section.file:
                section.file = str(folder / expanded(section.file))
        for time in filter(None, (link.time for link in dimension.facts)):
            if (file := time.calendar and time.calendar.file) and "://" not in file:
                time.lookup = str(folder / expanded(file))
    return conventions
