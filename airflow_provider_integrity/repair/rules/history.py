"""A member's versions on a line of nanoseconds."""

from dataclasses import dataclass, fields
from operator import attrgetter

from ...probe.writers.edits import Texts
from .instants import FOREVER


@dataclass(slots=True)
class Version:
    """A row, or a set of identical rows. Its window is half-open, whatever the table's convention."""

    start: int | None
    end: int
    valid_from: str | None
    valid_to: str | None
    flag: str | None = None
    flagged: bool = False
    misspelled: bool = False
    deleted: bool = False
    surrogate: str | None = None
    copies: int = 1
    image: Texts = ()
    """The row as it was read, whatever has become of the version since."""

    def clone(self) -> "Version":
        return Version(*_FIELDS(self))  # many times quicker than copy.copy

    @property
    def is_open(self) -> bool:
        return self.end == FOREVER

    @property
    def has_length(self) -> bool:
        return self.start is not None and self.start < self.end

    def covers(self, instant: int) -> bool:
        return self.start is not None and self.start <= instant < self.end

    def meets(self, first: int, last: int) -> bool:
        """Whether it covers any instant from the first to the last."""
        return self.start is not None and self.has_length and self.start <= last and first < self.end


_FIELDS = attrgetter(*(field.name for field in fields(Version)))

Histories = dict[Texts, list[Version]]
"""By business key."""
