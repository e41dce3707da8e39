"""The findings that a plan leaves, grouped for the person who is to decide them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from .repair_result import LeftFinding
from .result import Row


class MemberRows(NamedTuple):
    versions: list[tuple[str, Row]]
    """Each with the name by which a decision refers to it."""
    more: int


@dataclass
class LeftGroup:
    dimension: str
    cause: str
    summary: str
    """Of the check of its first finding."""
    reasons: list[str] = field(default_factory=list)
    sample: list[MemberRows] = field(default_factory=list)
    findings: list[tuple[LeftFinding, str | None]] = field(default_factory=list)
    """Each with the stamps of its member's rows."""
