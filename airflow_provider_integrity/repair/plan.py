"""A rehearsed plan, and the digest by which it is approved."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from ..changes.forecast import PlannedEdit
from ..changes.rows import TargetTable
from ..model.repair_result import FactMovement, LeftFinding, Record, RepairStep, Sample
from ..probe.writing.edits import Texts
from .rules.history import Histories
from .tables.dimension import DimensionTables

_DIGEST_FORMAT = 1
DIGEST_DIGITS = 12


@dataclass(frozen=True)
class TableChange:
    """The changes to one table: a dimension, or the facts of one of its links."""

    link: int | None
    label: str
    target: TargetTable
    edits: list[PlannedEdit]
    steps: list[RepairStep]
    """One for each edit."""
    rows_changed: int
    members: dict[Texts, Texts]
    """The rows that it depends on, by their `picks`, and the member that each belongs to."""
    state: str
    """Of those rows, when the plan was made."""


@dataclass
class DimensionPlan:
    tables: DimensionTables
    parts: list[TableChange] = field(default_factory=list)
    changed: set[Texts] = field(default_factory=set)
    remaining: set[str] = field(default_factory=set)
    """The ids of the findings that the changed members still had after the rehearsal."""
    closed: Counter[str] = field(default_factory=Counter)
    left: list[LeftFinding] = field(default_factory=list)
    moved: list[FactMovement] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    members: dict[str, Texts | None] = field(default_factory=dict)
    """Of the findings that are left, by id."""
    afterwards: Histories = field(default_factory=dict)
    """The histories that change, as the plan leaves them."""
    decided: set[Texts] = field(default_factory=set)
    """The members whose rows a choice changes."""
    retired: set[Texts] = field(default_factory=set)
    """The surrogate keys that no row has afterwards."""


@dataclass(frozen=True)
class RepairPlan:
    database: str
    """Its identity, as its writer gives it."""
    dimensions: list[DimensionPlan]
    previous: tuple[int, Record] | None
    """The last entry on record, and its number."""

    @property
    def parts(self) -> list[TableChange]:
        return [part for dimension in self.dimensions for part in dimension.parts]

    @property
    def steps(self) -> list[RepairStep]:
        return [step for part in self.parts for step in part.steps]

    @property
    def rows_changed(self) -> int:
        return sum(part.rows_changed for part in self.parts)

    @property
    def obstacles(self) -> list[str]:
        found = [(part.label, part.target.table.obstacle) for part in self.parts]
        sentences = [f"{label} {obstacle}." for label, obstacle in found if obstacle]
        sentences += [spot for dimension in self.dimensions if dimension.parts for spot in dimension.tables.blind_spots]
        return list(dict.fromkeys(sentences))

    def digest(self) -> str:
        """Of the tables' identity, the changes, the state of the rows and the last repair. Of no SQL text."""
        last = self.previous and [self.previous[0], self.previous[1].digest, self.previous[1].at]
        content = [_DIGEST_FORMAT, self.database, last, *sorted(map(_essence, self.parts))]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:DIGEST_DIGITS]


def _essence(part: TableChange) -> str:
    table = part.target.table
    edits = [[edit.action, [one.name for one in edit.where + edit.sets], edit.lines] for _, edit in part.edits]
    columns = [[described.name, str(described.type)] for described in table.columns]
    return json.dumps([table.home or table.parts, columns, edits, part.state])
