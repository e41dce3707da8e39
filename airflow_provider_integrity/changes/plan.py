"""A plan of edits to some tables, what it must make of their rows, and the digest by which it is approved."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..probe.relation import Relation
from ..probe.types import Column
from ..probe.writing.edits import Edit, Table, Texts
from .target_table import Images, OpenTable, TargetTable
from .undo_records import LogEntry, UndoLog

_DIGEST_FORMAT = 1
DIGEST_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Step:
    """Why an edit is made."""

    name: str
    description: str
    _: KW_ONLY
    guess: bool = False
    decided: bool = False
    """A person chose it."""
    claims_unique: bool = False
    """Its rows take a value that a unique index may allow only once, so an undo reverts them first."""
    loses_cells: bool = False
    """It deletes a row, or overwrites a cell whose canonical text may not be enough to restore it."""
    opt_out: str = ""
    """Of a step that deletes, a sentence on how to plan without it."""


class PlannedEdit(NamedTuple):
    step: Step
    edit: Edit


@dataclass(slots=True)
class RowChange:
    """What becomes of a set of identical rows."""

    before: Texts
    rows_before: int
    after: Texts
    rows_after: int
    steps: list[Step] = field(default_factory=list)


class Forecast(NamedTuple):
    changes: list[RowChange]
    rows: list[int]
    """Changed by each edit."""
    added: Counter[Texts]
    """The new rows, in the columns that the plan gives them. The engine fills the others."""


@dataclass(frozen=True)
class TableChange:
    """The edits of one table. The lines of each begin with the cells of `target.read_by`."""

    group: str
    """An undo restores a key in all the tables of its group, or in none."""
    label: str
    relation: Relation
    target: TargetTable
    edits: list[PlannedEdit]
    keys: dict[Texts, Texts]
    """The rows that it depends on, by their `read_by` cells, and the key under which each is recorded."""
    rows: Images
    """Those rows, when the plan was made."""
    _: KW_ONLY
    id_column: Column | None = None
    """An undo does not bring back a deleted row whose value here has since been given to another key."""

    @cached_property
    def state(self) -> str:
        return self.target.state(self.rows)

    @cached_property
    def expected(self) -> Forecast:
        return self.forecast(self.rows)

    @cached_property
    def rows_changed(self) -> int:
        """Each row once, however many steps change it."""
        changed = sum(one.rows_before - one.rows_after * (one.after == one.before) for one in self.expected.changes)
        return changed + self.expected.added.total()

    @property
    def added_columns(self) -> tuple[Column, ...]:
        return next((edit.sets for _, edit in self.edits if edit.action == "add"), ())

    def read(self) -> Images:
        return self.target.read(self.relation, self.keys)

    def forecast(self, rows: Images) -> Forecast:
        """What the edits' SQL must do to these rows. Worked out apart from that SQL, so each checks the other."""
        changes = [RowChange(image, copies, image, copies) for image, copies in rows.items()]
        counts, added = [], Counter[Texts]()
        for step, edit in self.edits:
            if edit.action in ("insert", "copy"):
                raise NotImplementedError("Only an undo inserts or copies a row. A plan adds it.")
            locate, width = self.target.getter(edit.where), len(edit.where)
            if edit.action == "add":
                assert edit is self.edits[-1].edit, "no later edit could be forecast"
                added.update(line[width:-2] for line in edit.lines)
                counts.append(len(edit.lines))
                continue
            values = {line[:width]: line[width:] for line in edit.lines}
            counts.append(0)
            flags = {one: len(edit.sets) + place for place, one in enumerate(edit.optional)}
            places = [(self.target.positions[one.name], flags.get(one)) for one in edit.sets]
            for change in changes:
                if (new := values.get(locate(change.after))) is None:
                    continue
                kept = int(str(new[0])) if edit.action == "trim" else 0
                if change.rows_after <= kept:
                    continue
                change.steps.append(step)
                counts[-1] += change.rows_after - kept
                if edit.action == "update":
                    after = list(change.after)
                    for (place, flag), cell in zip(places, new, strict=False):
                        after[place] = cell if flag is None or new[flag] == "1" else after[place]
                    change.after = tuple(after)
                else:
                    change.rows_after = kept
        return Forecast(changes, counts, added)

    def by_key(self, changes: Sequence[RowChange]) -> dict[Texts, list[RowChange]]:
        read_by, grouped = self.target.getter(self.target.read_by), defaultdict(list)
        for change in changes:
            grouped[self.keys[read_by(change.before)]].append(change)
        return grouped


class Safeguards(NamedTuple):
    """What a kind of plan adds to its transaction. A callback raises RefusedError to roll it back."""

    verify: Callable[[], None]
    """Called after the last edit, and before the commit."""
    precheck: Callable[[], None] = lambda: None
    """Called once the tables are locked, and before the first edit."""
    locked: Sequence[Table] = ()
    """Other tables that nobody may write to meanwhile."""
    watched: Sequence[OpenTable] = ()
    """Other tables that no trigger may change."""
    deletes_parents: bool = False
    """It deletes rows that another writer must not come to refer to meanwhile."""


@dataclass(frozen=True)
class ChangePlan:
    database: str
    """Its identity, as its writer gives it."""
    previous: LogEntry | None
    """The last entry on record when planning began."""
    parts: Sequence[TableChange]
    safeguards: Callable[[UndoLog], Safeguards]
    """Given the log on the connection that writes, which alone sees the edits before the commit."""
    obstacles: list[str]
    """Why it can only be run by hand."""
    follows: Collection[tuple[str, ...]] | None = None
    """If given, `previous` is the last entry about these tables."""
    kind: str = "edit"

    @property
    def rows_changed(self) -> int:
        return sum(part.rows_changed for part in self.parts)

    @cached_property
    def digest(self) -> str:
        """Of the tables' identity, the edits, the state of the rows and the last entry on record. Of no SQL text."""
        last = self.previous and [self.previous.number, self.previous.record.digest, self.previous.record.at]
        content = [_DIGEST_FORMAT, self.database, last, *sorted(map(_digested, self.parts))]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:DIGEST_DIGITS]


def _digested(part: TableChange) -> str:
    table = part.target.table
    edits = [[e.action, [one.name for one in e.where + e.sets + e.optional], e.lines] for _, e in part.edits]
    columns = [[described.name, str(described.type)] for described in table.columns]
    return json.dumps([table.full_name or table.parts, columns, edits, part.state])
