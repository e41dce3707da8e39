"""The reconcile spec: what to compare, and how lenient to be."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from .documents import DocumentSource, Names, Section, load_document
from .quantities import is_duration, known_zone, parse_amount, parse_instant, parse_seconds, parse_share
from .read_options import ReadOptions

DifferenceKind = Literal["missing", "extra", "duplicated", "drifted"]
KINDS: tuple[DifferenceKind, ...] = get_args(DifferenceKind)
PartitionUnit = Literal["hour", "day", "month"]
SideName = Literal["source", "target"]
_ALWAYS_ALLOWED_IN_FLIGHT = 100
_LONGEST_WAIT = 86_400


def _kept_as_written(parse: Callable[[str], object]) -> BeforeValidator:
    def check(value: object) -> str:
        parse(str(value))
        return str(value).strip()

    return BeforeValidator(check, json_schema_input_type=str | float)


def _parse_tolerance(text: str) -> Decimal:
    return parse_seconds(text) if is_duration(text) else parse_amount(text)


def parse_allowance(text: str, source_rows: int = 0) -> Decimal:
    if text.strip().endswith("%"):
        return parse_share(text) * source_rows
    if (count := parse_amount(text)) != count.to_integral_value():
        raise ValueError(f"{text} is neither a whole count nor a share. For a share, write one such as '0.01%'")
    return count


_Allowance = Annotated[str, _kept_as_written(parse_allowance)]


class Tolerant(Section):
    tolerance: Annotated[str, _kept_as_written(_parse_tolerance)] | None = None
    relative_tolerance: Annotated[str, _kept_as_written(parse_share)] | None = None

    @property
    def absolute(self) -> Decimal:
        """The tolerance as a number; seconds for a duration."""
        return _parse_tolerance(self.tolerance or "0")

    @property
    def relative(self) -> Decimal:
        return parse_share(self.relative_tolerance or "0")

    @property
    def tolerates(self) -> bool:
        return bool(self.absolute or self.relative)


class Rule(Tolerant):
    trim: bool = False
    ignore_case: bool = False
    empty_is_null: bool = False
    timezone: Annotated[str, AfterValidator(known_zone)] | None = None


class Aggregate(Tolerant):
    name: str
    expr: str | None = None
    source_expr: str | None = None
    target_expr: str | None = None
    group_by: Names = Field(default_factory=list)

    @model_validator(mode="after")
    def _covers_both_sides(self) -> Self:
        if not (self.expr or (self.source_expr and self.target_expr)):
            raise ValueError(f"aggregate {self.name!r} needs expr, or both source_expr and target_expr")
        return self

    def override(self, side: SideName) -> str | None:
        return self.source_expr if side == "source" else self.target_expr


class Cutoff(Section):
    column: str
    at: Annotated[datetime, BeforeValidator(parse_instant), PlainSerializer(lambda at: f"{at.isoformat()}Z")]
    max_in_flight: _Allowance | None = None

    def most_in_flight(self, source_rows: int) -> int:
        """How many differing rows the cutoff may excuse."""
        if self.max_in_flight is None:
            return max(source_rows // 2, _ALWAYS_ALLOWED_IN_FLIGHT)
        return int(parse_allowance(self.max_in_flight, source_rows))


class Partitioning(Section):
    column: str
    unit: PartitionUnit | None = None


class Latest(Section):
    by: str
    deleted: str | None = None


class Transform(Section):
    source: str | None = None
    target: str | None = None

    @model_validator(mode="after")
    def _has_a_side(self) -> Self:
        if self.source is None and self.target is None:
            raise ValueError("a transform needs the SQL of the source, the target or both")
        return self

    def of(self, side: SideName) -> str | None:
        return self.source if side == "source" else self.target


def _parse_wait(text: str) -> Decimal:
    if (seconds := _parse_tolerance(text)) > _LONGEST_WAIT:
        raise ValueError(f"{text!r} is longer than the limit of 1 day")
    return seconds


class Recheck(Section):
    times: int = Field(default=3, ge=1, le=100)
    wait: Annotated[str, _kept_as_written(_parse_wait)] = "30 seconds"

    @property
    def seconds(self) -> float:
        return float(_parse_wait(self.wait))


class Spec(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    format: Literal[1] = 1
    key: Names = Field(default_factory=list)
    columns: Names | None = None
    exclude: Names = Field(default_factory=list)
    rename: dict[str, str] = Field(default_factory=dict)
    where: str | None = None
    source_where: str | None = None
    target_where: str | None = None
    source_and_where: str | None = None
    target_and_where: str | None = None
    source_latest: Latest | None = None
    target_latest: Latest | None = None
    transform: dict[str, Transform] = Field(default_factory=dict)
    recheck: Recheck | None = None
    aggregates: list[Aggregate] = Field(default_factory=list)
    rules: dict[str, Rule] = Field(default_factory=dict)
    partition_by: str | Partitioning | None = None
    min_rows: int = Field(default=0, ge=0)
    allow: dict[DifferenceKind, _Allowance] = Field(default_factory=dict)
    cutoff: Cutoff | None = None
    # Pydantic keeps the name `schema` for itself. None is `warn`, but refuses the columns that only one side has.
    schema_check: Literal["warn", "fail", "ignore"] | None = Field(default=None, alias="schema")
    max_keys: int = Field(default=1000, ge=0, le=10_000_000)
    max_rows_moved: int = Field(default=10_000_000, ge=0)
    source_read: ReadOptions | None = None
    target_read: ReadOptions | None = None

    @model_validator(mode="after")
    def _names_aggregates_once(self) -> Self:
        names = [aggregate.name for aggregate in self.aggregates]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two aggregates are named {repeated!r}")
        return self

    @property
    def partitioning(self) -> Partitioning | None:
        return Partitioning(column=self.partition_by) if isinstance(self.partition_by, str) else self.partition_by

    def latest(self, side: SideName) -> Latest | None:
        return self.source_latest if side == "source" else self.target_latest

    def allowance(self, kind: DifferenceKind, source_rows: int) -> int:
        """How many keys of this kind may differ in a match."""
        return int(parse_allowance(self.allow.get(kind, "0"), source_rows))


def load_spec(source: DocumentSource | Spec | None) -> Spec:
    return Spec() if source is None else load_document(source, Spec, "spec")
