"""Which checks run on a dimension, on what, and at which severity."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...model.conventions import Severity
from ..binding.dimension import BoundDimension, BoundFacts
from ..finding_ids import FindingType
from . import CHECKS, Check, Condition, Reads


@dataclass(frozen=True)
class SelectedCheck:
    """A check's conditions, for one column or fact table where it needs one."""

    number: int
    """Stands for it in SQL, in the column `target`."""
    check: Check
    finding_type: FindingType
    conditions: Sequence[Condition]
    facts: BoundFacts | None = None


class Selection:
    def __init__(self, bound: BoundDimension) -> None:
        self._bound = bound
        self.not_run = {check.id: reason for check in CHECKS.values() if (reason := self._obstacle(check))}
        """Why, by check."""
        self.seconds: dict[str, float] = defaultdict(float)
        self.targets: list[SelectedCheck] = []
        for check in CHECKS.values():
            if self.runs(check.id) and check.conditions:
                for finding_type, conditions, facts in self._variants(check):
                    self.targets.append(SelectedCheck(len(self.targets), check, finding_type, conditions, facts))
        today = bound.engine.session.started_at.date()
        self.accepted = {
            acceptance.id: acceptance.reason
            for acceptance in bound.conventions.accept
            if acceptance.expires is None or today <= acceptance.expires
        }
        """The reasons, by finding id."""

    def runs(self, check: str) -> bool:
        return check not in self.not_run

    def severity(self, check: str) -> Severity:
        chosen = self._bound.conventions.checks.get(check, "on")
        return CHECKS[check].severity if chosen == "on" or chosen == "off" else chosen

    def links_left_out(self, check: Check) -> list[BoundFacts]:
        return [facts for facts in self._bound.facts if not all(getattr(facts.link, s) for s in check.link_needs)]

    @contextmanager
    def timing(self, checks: Iterable[str]) -> Iterator[None]:
        """Checks that share a pass over the data share its time equally."""
        sharing, started = {check for check in checks if self.runs(check)}, time.perf_counter()
        yield
        for check in sharing:
            self.seconds[check] += (time.perf_counter() - started) / len(sharing)

    def _obstacle(self, check: Check) -> str | None:
        if self._bound.conventions.checks.get(check.id) == "off":
            return "it is switched off"
        if check.link_needs and len(self.links_left_out(check)) == len(self._bound.facts):
            return f"no fact link has {' and '.join(check.link_needs)}"
        return next(filter(None, (need(self._bound) for need in check.needs)), None)

    def _variants(self, check: Check) -> Iterator[tuple[FindingType, Sequence[Condition], BoundFacts | None]]:
        if check.per_type1_column:
            for n, name in enumerate(self._bound.conventions.type1):
                yield FindingType(check.id, column=name), [each.for_column(n) for each in check.conditions], None
        elif check.reads is Reads.FACTS:
            left_out = {facts.name for facts in self.links_left_out(check)}
            for facts in self._bound.facts:
                if facts.name not in left_out:
                    yield FindingType(check.id, fact_table=facts.name), check.conditions, facts
        else:
            yield FindingType(check.id), check.conditions, None
