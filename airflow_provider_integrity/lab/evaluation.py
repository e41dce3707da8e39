"""Score the audit against what was planted."""

import os
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..model.settings import Settings
from .warehouse import FindingIdentity, conventions_path, key_text, read_truth


@dataclass(frozen=True)
class Score:
    expected: int
    found: int
    missed: int
    unexplained: int

    @property
    def precision(self) -> float:
        return 1 - self.unexplained / self.found if self.found else 1.0

    @property
    def recall(self) -> float:
        return 1 - self.missed / self.expected if self.expected else 1.0

    def to_dict(self) -> dict[str, float]:
        return {**asdict(self), "precision": self.precision, "recall": self.recall}


@dataclass(frozen=True)
class Evaluation:
    """A finding is right only if its check, dimension, key, column and fact table are those expected, and only once."""

    defects: int
    expected: Counter[FindingIdentity]
    found: Counter[FindingIdentity]

    @property
    def missed(self) -> list[FindingIdentity]:
        return list((self.expected - self.found).elements())

    @property
    def unexplained(self) -> list[FindingIdentity]:
        return list((self.found - self.expected).elements())

    @property
    def passed(self) -> bool:
        return self.expected == self.found

    @property
    def total(self) -> Score:
        return Score(self.expected.total(), self.found.total(), len(self.missed), len(self.unexplained))

    @property
    def checks(self) -> dict[str, Score]:
        groups = (self.expected.elements(), self.found.elements(), self.missed, self.unexplained)
        counts = [Counter(subject.check for subject in group) for group in groups]
        return {check: Score(*(count[check] for count in counts)) for check in sorted(counts[0] + counts[1])}

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "kind": "lab_evaluation",
            "passed": self.passed,
            "defects": self.defects,
            **self.total.to_dict(),
            "checks": {check: score.to_dict() for check, score in self.checks.items()},
            "missed_findings": [subject.to_dict() for subject in self.missed],
            "unexplained_findings": [subject.to_dict() for subject in self.unexplained],
        }


def evaluate(database: str | os.PathLike[str], *, settings: Settings | None = None) -> Evaluation:
    """Audit the lab's warehouse by its conventions file, and compare all the findings with the truth."""
    from ..api.audit import audit

    path = Path(database)
    defects = read_truth(path, settings).defects
    result = audit(conventions_path(path), path, max_findings=sys.maxsize // 4, settings=settings)
    found = (
        FindingIdentity(one.check, one.dimension, key_text(one.key), one.column, one.fact_table)
        for one in result.findings
    )
    return Evaluation(len(defects), Counter(one for defect in defects for one in defect.findings), Counter(found))
