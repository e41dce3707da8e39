"""Which findings a plan is for, and which steps that allows on each member."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...model.conventions import Conventions
from ...model.decisions import Decisions, load_decisions
from ...model.documents import DocumentSource
from ...model.errors import InputError, nearest
from ...probe.writing.edits import Texts
from ...scd2.binding.dimension import BoundDimension
from ...scd2.checks import CHECKS
from ...scd2.detection.detect import DetectedFinding
from ...scd2.finding_ids import is_id
from ...scd2.sql.key_tokens import texts_of
from .steps import STEPS, RuleStep

Findings = dict[Texts | None, list[DetectedFinding]]
"""Findings by their member's key. Those that are about no member stand under None."""


@dataclass(frozen=True)
class RepairScope:
    """Names in `only` of one kind (checks, dimensions, ids) add up, and those of different kinds narrow each other."""

    only_checks: set[str]
    only_ids: set[str]
    exclude: set[str]
    """Checks and ids."""
    dimensions: list[str]
    """Those to be audited."""
    close_gaps: bool
    decisions: Decisions | None

    @property
    def ids(self) -> set[str]:
        return {name for name in self.only_ids | self.exclude if is_id(name)}

    def protects(self, finding: DetectedFinding) -> bool:
        """Whether the step that is meant for the finding must stay off its member."""
        return finding.accepted is not None or finding.check in self.exclude or finding.id in self.exclude

    def selects(self, finding: DetectedFinding) -> bool:
        checks, ids = self.only_checks, self.only_ids
        chosen = (not checks or finding.check in checks) and (not ids or finding.id in ids)
        return chosen and not self.protects(finding)

    def steps(self, findings: Collection[DetectedFinding]) -> list[RuleStep]:
        """The steps to try on a member with these findings."""
        present = {finding.check for finding in findings if not self.protects(finding)}
        chosen = {finding.check for finding in findings if self.selects(finding)}
        return [
            step
            for step in STEPS
            if (self.close_gaps or not step.guess)
            and present.intersection(step.checks)
            and chosen.intersection(step.checks + step.also_closes)
        ]


def read_scope(
    conventions: Conventions,
    only: Iterable[str],
    exclude: Iterable[str],
    close_gaps: bool,
    source: DocumentSource | Decisions | None,
) -> RepairScope:
    decisions = None if source is None else load_decisions(source)
    for index, group in enumerate(decisions.groups if decisions else ()):
        if decisions and group.dimension not in conventions.dimensions:
            raise InputError(
                f"In {decisions.place('groups', index, 'dimension')}: the conventions have no dimension"
                f" {group.dimension!r}. {nearest(group.dimension, conventions.dimensions)}"
            )
    checks, wanted, ids = _by_kind(conventions, only, "only")
    not_checks, unwanted, not_ids = _by_kind(conventions, exclude, "exclude")
    dimensions = [name for name in conventions.dimensions if name in (wanted or [name]) and name not in unwanted]
    return RepairScope(checks, ids, not_checks | not_ids, dimensions, close_gaps, decisions)


def by_member(findings: Iterable[DetectedFinding], bound: BoundDimension) -> Findings:
    grouped: Findings = {}
    for finding in findings:
        key = tuple(texts_of(finding.member))
        grouped.setdefault(key if len(key) == len(bound.key) and None not in key else None, []).append(finding)
    return grouped


def _by_kind(conventions: Conventions, names: Iterable[str], option: str) -> tuple[set[str], set[str], set[str]]:
    checks, dimensions, ids = set(), set(), set()
    for written in [names] if isinstance(names, str) else names:
        name = written.strip()
        matches = {known for known, declared in conventions.dimensions.items() if name in (known, declared.table)}
        if matches:
            dimensions |= matches
        elif name.lower() in CHECKS:
            checks.add(name.lower())
        elif is_id(name.lower()):
            ids.add(name.lower())
        else:
            hint = nearest(name, [*conventions.dimensions, *CHECKS])
            raise InputError(f"{option} takes a check, a dimension or a finding's id, and {name!r} is none. {hint}")
    return checks, dimensions, ids
