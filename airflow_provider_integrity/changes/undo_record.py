"""What the logbook keeps as JSON for an undo. Later releases must read it, so the fields' names are fixed."""

import json
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter

from ..probe.writing.edits import Texts

FORMAT = 1
"""It also covers how a state and a fingerprint are computed, and so the canonical texts."""
T = TypeVar("T")


@dataclass(frozen=True)
class SavedTable:
    """All that an undo needs to know of a `Target`, so that it does not depend on the conventions of its day."""

    dimension: str
    label: str
    home: tuple[str, str]
    columns: list[str]
    picks: list[str]
    locator: list[str]
    changeable: list[str]
    surrogate: str | None = None
    """Of a dimension that loses rows. Their keys may be given out again."""


@dataclass(frozen=True)
class BeforeImage:
    """A set of identical rows as they were, and what the repair made of them."""

    row: dict[str, str | None]
    fingerprint: str
    copies: int
    became: dict[str, str | None]
    copies_kept: int
    made_current: bool
    spelled: dict[str, str] = field(default_factory=dict)
    """The engine's own text of the lost cells whose canonical text does not say how they were stored."""

    def stored(self, column: str) -> str | None:
        return self.spelled.get(column, self.row[column])

    @property
    def changed_columns(self) -> list[str]:
        return [name for name, cell in self.became.items() if self.row[name] != cell]


@dataclass(frozen=True)
class SavedMember:
    """What one repair did to one member in one table."""

    part: int
    """The table's place in `ApplyDetails.parts`, from 1."""
    member: Texts
    state_before: str
    state_after: str
    watched: list[Texts]
    """The `picks` of the rows that the two states are hashes of."""
    images: list[BeforeImage]

    def cells(self) -> tuple[object, ...]:
        states = (self.state_before, self.state_after)
        return self.part, to_json(self.member), *states, to_json(self.watched), to_json(self.images)

    @classmethod
    def from_cells(cls, part: int, member: str, before: str, after: str, watched: str, images: str) -> Self:
        key, keys = from_json(Texts, member), from_json(list[Texts], watched)
        return cls(int(part), key, before, after, keys, from_json(list[BeforeImage], images))

    def fits(self, table: SavedTable) -> bool:
        columns, changeable = set(table.columns), set(table.changeable)
        return all(image.row.keys() == columns and image.became.keys() == changeable for image in self.images)


@dataclass(frozen=True)
class ApplyDetails:
    parts: list[SavedTable]
    saved: int
    """How many `SavedMember`s there must be."""

    def with_members(self, members: list[SavedMember]) -> list[tuple[SavedTable, list[SavedMember]]]:
        """Raises ValueError unless they are the members that were saved with these details."""
        tables = [
            (table, [member for member in members if member.part == number and member.fits(table)])
            for number, table in enumerate(self.parts, 1)
        ]
        if not len(members) == self.saved == sum(len(own) for _, own in tables):
            raise ValueError("not the members that were saved")
        return tables


@dataclass(frozen=True)
class UndoDetails:
    left_out: list[Texts]
    """Each is a dimension's name, then a business key."""


def to_json(value: object) -> str:
    return json.dumps(value, default=_fields_in_use)


def _fields_in_use(part: object) -> dict[str, object]:
    return {name: held for name, held in vars(part).items() if held is not None and held != {}}


def from_json(shape: type[T], text: str) -> T:
    """Raises ValueError if the text has another shape."""
    value: T = _adapter(shape).validate_json(text)  # type: ignore[arg-type]
    return value


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
