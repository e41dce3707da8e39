"""What a check is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from ...model.conventions import Severity
from ...probe.types import Kind
from ..binding.dimension import BoundDimension
from .causes import IncidentCause


class Reads(Enum):
    """The rows that a check's conditions are applied to."""

    HISTORY = auto()
    """The versions of members: see `BoundDimension.versions`."""
    KEYLESS = auto()
    """The rows whose business key has a NULL."""
    FACTS = auto()
    """Facts, with what their keys find in the dimension: see `fact_joins`."""
    UNREFERENCED = auto()
    """The members that no fact refers to."""
    TABLE = auto()
    """The table as a whole. These have no conditions: see `table_findings`."""


class Prefilter(Enum):
    """The sort-free test that finds every key on which a history check could fire: see `prefilters`."""

    CONTINUITY = auto()
    """The versions are not one unbroken series that ends open, with the right flags and no tombstone."""
    OWN_CONDITION = auto()
    """The condition itself, since it looks at one row at a time."""
    SHARED_SURROGATE = auto()
    SIMILAR_KEY = auto()
    TYPE1_DIFFERS = auto()
    UNCHANGED_NEIGHBOUR = auto()


class Family(Enum):
    """Checks that one fault trips together. On one key, they share a cause."""

    TOO_MANY_VERSIONS = auto()
    TOO_FEW_VERSIONS = auto()


class ComparedCells(Enum):
    """What is wrong in a row beside its window. When it changes, a baseline no longer knows the finding."""

    SURROGATE = auto()
    TYPE1 = auto()
    """The row's own value, and the latest."""
    END = auto()
    ATTRIBUTES = auto()


@dataclass(frozen=True)
class Condition:
    """SQL over one row. `detection.violations` fills the `$slots`."""

    fires: str
    window: tuple[str, str] | None = None
    """Where the damage starts and ends. The facts inside it are the impact."""
    using: Mapping[str, str] = field(default_factory=dict)
    """Columns that look at other rows, by name."""
    cause: IncidentCause = IncidentCause.UNKNOWN
    unless: Sequence[tuple[str, IncidentCause]] = ()
    """Conditions under which the cause is another."""
    happened: str = "start_at"
    """The best guess at the load time, where the table records none."""
    loaded: str = "loaded"
    """The load time, where it does."""

    def for_column(self, n: int) -> "Condition":
        """The condition for the nth type 1 column."""
        using = {name.format(n=n): template.format(n=n) for name, template in self.using.items()}
        return replace(self, fires=self.fires.format(n=n), using=using)


Precondition = Callable[[BoundDimension], str | None]
"""Says what a dimension lacks, if anything."""


@dataclass(frozen=True)
class Check:
    id: str
    severity: Severity
    summary: str
    remedy: str
    conditions: Sequence[Condition] = ()
    reads: Reads = Reads.HISTORY
    prefilter: Prefilter = Prefilter.CONTINUITY
    needs: Sequence[Precondition] = ()
    link_needs: Sequence[str] = ()
    """The settings that a fact link must have."""
    family: Family | None = None
    per_type1_column: bool = False
    one_for_the_table: bool = False
    """However many keys its conditions fire on, it is one finding."""
    cells: ComparedCells | None = None
    weight: str = "1"
    """How many times each fact that it fires on is wrong."""


def declared(setting: str) -> Precondition:
    return lambda bound: f"no {setting} is declared" if getattr(bound.conventions, setting) in (None, []) else None


def unbroken_histories(bound: BoundDimension) -> str | None:
    return "it does not apply under deletes: closes_window" if bound.conventions.deletes == "closes_window" else None


def a_clock(bound: BoundDimension) -> str | None:
    return None if bound.axis.has_clock else "the windows are a sequence, which tells no time"


def text_key(bound: BoundDimension) -> str | None:
    return None if any(part.type.kind is Kind.TEXT for part in bound.key) else "the business key has no text column"
