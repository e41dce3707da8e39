"""Which members a decisions file has choices for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.decisions import Choice, DecidedFinding, Group
from ...probe.writing.edits import Texts
from ...scd2.detection.detect import BareFinding
from ..rules.scope import RepairScope, Subjects


class Wish(NamedTuple):
    choice: Choice
    finding: BareFinding
    line: DecidedFinding
    place: tuple[str | int, ...]
    """Of the line, in the decisions."""


@dataclass
class Wishes:
    by_member: dict[Texts, list[Wish]] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    """The findings that have a choice."""
    listed: set[str] = field(default_factory=set)
    gone: int = 0
    """Lines with a choice whose findings are no longer there."""


def match_decisions(dimension: str, findings: Subjects, scope: RepairScope) -> Wishes:
    wishes = Wishes()
    if scope.decisions:
        known = {finding.id: (key, finding) for key, own in findings.items() for finding in own}
        for index, group in enumerate(scope.decisions.groups):
            if group.dimension == dimension:
                _match_group(wishes, index, group, known, scope)
    return wishes


def _match_group(
    wishes: Wishes, index: int, group: Group, known: Mapping[str, tuple[Texts | None, BareFinding]], scope: RepairScope
) -> None:
    own_choice = [line for line in group.findings if line.choice]
    # The stamp still names the member when the finding that was singled out has closed.
    members = {known[line.id][0] for line in own_choice if line.id in known}
    stamps = {line.seen for line in own_choice if line.seen}
    decided = set()
    for number, line in enumerate(group.findings):
        wishes.listed.add(line.id)
        key, finding = known.get(line.id, (None, None))
        choice = line.choice or ("leave" if key in members or line.seen in stamps else group.choice)
        if choice != "leave" and finding is None:
            wishes.gone += 1
        elif choice != "leave" and key and finding and scope.selects(finding):
            wishes.by_member.setdefault(key, []).append(
                Wish(choice, finding, line, ("groups", index, "findings", number))
            )
            decided.add(key)
    wishes.ids.update(line.id for line in group.findings if line.id in known and known[line.id][0] in decided)
