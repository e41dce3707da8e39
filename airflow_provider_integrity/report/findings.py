"""Views of an audit's findings that the text and the HTML report share: counts, columns and a timeline."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..model.audit_result import AuditResult, CheckResult, Finding, Incident, Version
from ..model.conventions import SEVERITIES, Severity
from ..model.result import Row

_INSTANT = re.compile(r"(-?\d{4,7})-(\d\d-\d\d(?:[T ][\d:.]+)?)")
_DAMAGE_NAMES = {"overlapping_windows": "overlap", "history_gap": "gap", "fact_fanout": "overlap"}

Shape = Literal["span", "empty", "inverted"]
_Order = tuple[int, str]


class FailedCheck(NamedTuple):
    name: str
    severity: Severity
    findings: int
    dimensions: list[str]


def split_columns(finding: Finding) -> tuple[list[str], Row]:
    """The columns that tell a finding's versions apart, and the cells that they share."""
    rows = [version.cells for version in finding.versions]
    names = dict.fromkeys(name for row in rows for name in row)
    varying = [name for name in names if len({repr(row.get(name)) for row in rows}) > 1]
    return varying, {name: rows[0].get(name) for name in names if name not in varying}


def failed_checks(result: AuditResult) -> list[FailedCheck]:
    """Each check that has findings, summed over the dimensions, worst first."""
    groups: dict[tuple[str, Severity], list[CheckResult]] = {}
    for check in result.checks:
        if check.findings:
            groups.setdefault((check.check, check.severity), []).append(check)
    failed = [
        FailedCheck(name, severity, sum(each.findings for each in checks), [each.dimension for each in checks])
        for (name, severity), checks in groups.items()
    ]
    return sorted(failed, key=lambda check: (SEVERITIES.index(check.severity), -check.findings))


def remedy(result: AuditResult, finding: Finding) -> str:
    return next((check.remedy for check in result.checks if check.check == finding.check and check.remedy), "")


def incident_of(result: AuditResult, finding: Finding) -> Incident | None:
    return next((incident for incident in result.incidents if incident.id == finding.incident), None)


def total(result: AuditResult) -> int:
    """Accepted findings are listed, but are not in the totals."""
    return max(sum(result.totals.values()) + result.accepted, len(result.findings))


def found_in(result: AuditResult, dimension: str) -> int:
    return sum(check.findings for check in result.checks if check.dimension == dimension)


@dataclass(frozen=True)
class Interval:
    """Positions run from 0 to 1, and those two stand for no start and no end."""

    left: float
    right: float


@dataclass(frozen=True)
class Bar(Interval):
    version: Version
    shape: Shape

    @property
    def notes(self) -> list[str]:
        applies = {
            "current": self.version.current,
            "deleted": self.version.deleted,
            "no start": self.version.start is None,
            "zero length": self.shape == "empty",
            "ends before it starts": self.shape == "inverted",
        }
        return [note for note, holds in applies.items() if holds]


@dataclass(frozen=True)
class Timeline:
    bars: list[Bar]
    damage: list[Interval]
    damage_name: str
    ticks: dict[float, str]

    def dates(self, interval: Interval) -> str:
        return dates(self.ticks.get(interval.left), self.ticks.get(interval.right))


def lay_out(finding: Finding) -> Timeline:
    """Instants are spaced evenly. To scale, a start in 1970 would shrink an overlap of a day to nothing."""
    spans = [(part.start, part.end) for parts in (finding.versions, finding.windows) for part in parts]
    instants = {order: text for span in spans for text in span if text and (order := _order(text))}
    lead_in = 0.25 if all(start for start, _ in spans) else 1
    positions: dict[_Order | None, float] = {
        order: (rank + lead_in) / (len(instants) + lead_in) for rank, order in enumerate(sorted(instants))
    }
    placed = [(positions.get(_order(start), 0.0), positions.get(_order(end), 1.0)) for start, end in spans]
    return Timeline(
        bars=[_bar(version, *ends) for version, ends in zip(finding.versions, placed, strict=False)],
        damage=_merged(placed[len(finding.versions) :]),
        damage_name=_DAMAGE_NAMES.get(finding.check, "affected"),
        ticks={positions[order]: moment(instants[order]) for order in sorted(instants)},
    )


def moment(instant: str) -> str:
    """An ISO time in UTC as people write it, and a midnight as its date."""
    return re.sub(r" 00:00:00(\.0+)?$", "", instant.replace("T", " ").removesuffix("Z").removesuffix("+00:00"))


def dates(start: str | None, end: str | None) -> str:
    return f"{moment(start) if start else 'no start'} to {moment(end) if end else 'open'}"


def _bar(version: Version, start: float, end: float) -> Bar:
    shape: Shape = "span" if start < end else "empty" if start == end else "inverted"
    return Bar(min(start, end), max(start, end), version, shape)


def _merged(windows: list[tuple[float, float]]) -> list[Interval]:
    intervals: list[Interval] = []
    for left, right in sorted(map(sorted, windows)):
        if intervals and left <= intervals[-1].right:
            intervals[-1] = Interval(intervals[-1].left, max(right, intervals[-1].right))
        else:
            intervals.append(Interval(left, right))
    return intervals


def _order(instant: str | None) -> _Order | None:
    """Not a datetime, which holds neither nanoseconds nor years past 9999."""
    if re.fullmatch(r"-?\d+", instant or ""):  # a place in a sequence
        return int(instant or 0), ""
    match = _INSTANT.match(instant or "")
    return (int(match[1]), re.sub(r"\D", "", match[2]).ljust(20, "0")) if match else None
