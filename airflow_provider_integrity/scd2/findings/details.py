"""Fill in the listed findings: their windows, their incident, and enough of each key's versions to draw it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any

from sqlglot import exp

from ...model.audit_result import Finding, Version, Window
from ...probe.report_values import report_cell
from ...probe.sql import Node, any_of, number, sql, string, verbatim
from ...probe.types import NUMBERS, Column, Kind
from ..binding.dimension import BoundDimension
from ..detection.detect import Detection
from ..sql.key_tokens import texts_of
from ..sql.nodes import at, col, cols, indicator, named, union_all
from ..sql.runner import QueryRunner, whole
from ..sql.values import INSTANT, cell
from .incidents import incident_id
from .ranking import DimensionFindings, RankedFinding

MOST_WINDOWS = 20
MOST_VERSIONS = 30
MOST_COLUMNS = 40
_BEFORE_THE_DAMAGE = 3
_INTEGER = re.compile(r"-?[0-9]+")

_WINDOWS = """
SELECT id, cause, $texts FROM (
    SELECT r.*, ROW_NUMBER() OVER (PARTITION BY id ORDER BY $order NULLS FIRST) AS nth
    FROM (SELECT DISTINCT id, cause, incident_at, from_at, to_at FROM $assigned WHERE $listed) AS r
) AS r WHERE nth <= $most ORDER BY id NULLS FIRST, nth NULLS FIRST
"""
_LATEST = """
SELECT member, total, $shown FROM (
    SELECT r.*, COUNT(*) OVER (PARTITION BY member) AS total,
        ROW_NUMBER() OVER (PARTITION BY member ORDER BY $order DESC) AS nth
    FROM $rows
) AS r WHERE nth <= $most ORDER BY nth DESC
"""
_FOCI = "SELECT id, subject, MIN(from_at) AS focus FROM $violations WHERE $wanted GROUP BY id, subject"
_AROUND_THE_DAMAGE = """
SELECT id, $shown FROM (
    SELECT r.*, ROW_NUMBER() OVER (PARTITION BY id, earlier
        ORDER BY CASE WHEN earlier = 1 THEN start_at END DESC, $order NULLS FIRST) AS nth
    FROM (
        SELECT v.*, d.id, CASE WHEN v.end_at < d.focus AND v.start_at < d.focus THEN 1 ELSE 0 END AS earlier
        FROM $rows JOIN $foci ON d.subject = v.member
    ) AS r
) AS r WHERE nth <= CASE WHEN earlier = 1 THEN $before ELSE $after END
"""


def fill_in(dimension: DimensionFindings, listed: Sequence[RankedFinding], *, every_version: bool) -> None:
    detection = dimension.detection
    in_sql = {each.finding.id: each for each in listed if each.finding.id not in detection.table_findings}
    if in_sql and dimension.assigned:
        _add_windows(dimension, {id_: each.finding for id_, each in in_sql.items()}, dimension.assigned)
    reader = _VersionReader(detection.bound, detection.inputs.runner, everything=every_version)
    with_rows = [each for each in listed if each.subject.count("|") == len(detection.bound.key)]
    suspects = detection.inputs.history if detection.inputs.runner.scratch else None
    latest = reader.latest({each.subject for each in with_rows}, suspects)
    for each in with_rows:
        each.finding.versions, each.finding.versions_total = latest.get(each.subject, ([], 0))
    cut = {
        id_: each.subject
        for id_, each in in_sql.items()
        if each.finding.windows and len(each.finding.versions) < each.finding.versions_total
    }
    if cut and detection.violations:
        foci = _foci(detection, cut, detection.violations)
        for id_, versions in reader.around_the_damage(set(cut.values()), foci).items():
            in_sql[detection.runner.ids.id_of(id_)].finding.versions = versions


def _foci(detection: Detection, ids: Iterable[str], violations: Node) -> Node:
    """A query on the dimension's engine, for where each finding's damage starts."""
    runner, axis = detection.runner, detection.bound.axis
    wanted = runner.engine.among(col("id"), [runner.ids.number_of(id_) for id_ in ids])
    foci = sql(_FOCI, violations=at(violations, "d"), wanted=wanted)
    if runner is detection.inputs.runner:
        return foci
    texts = sql(
        "SELECT id, subject, $focus FROM $foci", focus=detection.rows.axis.text(col("focus")), foci=at(foci, "d")
    )

    def point(text: str | None) -> Node:
        try:
            return axis.literal(text or "")
        except ValueError:  # outside the years 1 to 9999
            return axis.forever if text and text[0] != "-" and not text.endswith("(BC)") else axis.nowhere

    row = "SELECT $id AS id, $subject AS subject, $focus AS focus"
    return union_all(
        [
            sql(row, id=number(id_), subject=axis.engine.exact_text(string(subject)), focus=point(focus))
            for id_, subject, focus in runner.rows(texts)
        ]
    )


def _add_windows(dimension: DimensionFindings, findings: dict[str, Finding], assigned: Node) -> None:
    detection, incidents = dimension.detection, {incident.id for incident in dimension.incidents}
    runner, axis = detection.runner, detection.rows.axis
    query = sql(
        _WINDOWS,
        texts=[runner.engine.text(col("incident_at"), INSTANT), axis.text(col("from_at")), axis.text(col("to_at"))],
        order=cols(("from_at", "to_at", "cause", "incident_at")),
        assigned=at(assigned, "b"),
        listed=runner.engine.among(col("id"), [runner.ids.number_of(id_) for id_ in findings]),
        most=number(MOST_WINDOWS),
    )
    for id_, cause, moment, start, end in runner.stream(query):
        finding = findings[runner.ids.id_of(id_)]
        if start is not None:
            finding.windows.append(Window(start=axis.shown(start), end=axis.shown(end)))
        if finding.incident is None and (incident := incident_id(detection, cause, moment)) in incidents:
            finding.incident = incident


class _VersionReader:
    def __init__(self, bound: BoundDimension, runner: QueryRunner, *, everything: bool) -> None:
        self._bound, self._runner = bound, runner
        self._most = 2**31 - 1 if everything else MOST_VERSIONS
        self._columns = list(bound.relation.columns) if everything else _shown_columns(bound)
        self._names = [described.name for described in self._columns]
        # A report has thousands of versions, in which keys, flags and instants repeat.
        self._shown_as = cache(bound.axis.shown)
        self._converters = {
            described.name: cache(partial(report_cell, of=described.type))
            for described in self._columns
            if described.type.kind in NUMBERS
        }

    def latest(self, tokens: set[str], likely: BoundDimension | None) -> dict[str, tuple[list[Version], int]]:
        """By token: a key's last versions, and how many it has. `likely` is a smaller table to look in first."""
        found = self._latest_in(likely, tokens) if likely else {}
        return found | self._latest_in(self._bound, tokens - found.keys())

    def _latest_in(self, table: BoundDimension, tokens: set[str]) -> dict[str, tuple[list[Version], int]]:
        if not tokens:
            return {}
        rows = at(self._rows_of(table, tokens), "r")
        query = sql(_LATEST, shown=self._shown(), order=self._order(), rows=rows, most=number(self._most))
        found, totals = defaultdict(list), {}
        for row in self._runner.stream(query):
            found[row[0]].append(row[2:])
            totals[row[0]] = row[1]
        return {member: (self._versions(rows), totals[member]) for member, rows in found.items()}

    def around_the_damage(self, tokens: set[str], foci: Node) -> dict[int, list[Version]]:
        """By a finding's number, for keys with too many versions to show them all."""
        query = sql(
            _AROUND_THE_DAMAGE,
            shown=self._shown(),
            order=self._order(),
            rows=at(self._rows_of(self._bound, tokens), "v"),
            foci=at(foci, "d"),
            before=number(_BEFORE_THE_DAMAGE),
            after=number(self._most - _BEFORE_THE_DAMAGE),
        )
        found = defaultdict(list)
        for row in self._runner.stream(query):
            found[whole(row[0])].append(row[1:])
        return {id_: self._versions(rows) for id_, rows in found.items()}

    def _rows_of(self, bound: BoundDimension, tokens: Collection[str]) -> Node:
        cells = [named(cell(described), f"c{n}") for n, described in enumerate(self._columns)]
        rows = sql(
            "SELECT v.*, $token AS member FROM $versions WHERE $likely AND placeholder = 0",
            token=bound.token(),
            versions=at(bound.versions(named(indicator(bound.is_placeholder()), "placeholder"), *cells), "v"),
            likely=self._starts_like(tokens),
        )
        if len(bound.key) == 1:
            return rows
        return sql("SELECT * FROM $rows WHERE $wanted", rows=at(rows, "r"), wanted=self._among(col("member"), tokens))

    def _starts_like(self, tokens: Collection[str]) -> Node:
        """A test of the key's first column alone, which an index or a file's statistics can serve."""
        bound = self._bound
        firsts = {texts_of(token)[0] for token in tokens}
        texts = sorted(text for text in firsts if text is not None)
        tests = [sql("k0 IS NULL")] if None in firsts else []
        # A source's key may be text that is no number.
        if texts and bound.key_join.type(0).kind is Kind.INTEGER and all(map(_INTEGER.fullmatch, texts)):
            tests.append(bound.engine.among(col("k0"), [int(text) for text in texts]))
        elif texts:
            tests.append(self._among(bound.key_texts()[0], texts))
        return any_of(tests)

    def _among(self, value: Node, texts: Iterable[str]) -> Node:
        test = exp.In(this=value, expressions=[string(text) for text in sorted(texts)])
        return verbatim(f"({self._bound.engine.render(test)})")

    def _order(self) -> list[Node]:
        return [col("start_at"), col("end_at"), *[col("sk")] * bool(self._bound.surrogate)]

    def _shown(self) -> list[Node]:
        engine = self._bound.engine
        edges = [self._bound.axis.text(col(edge)) for edge in ("start_at", "end_at")]
        cells = [engine.transport(col(f"c{n}"), described.type) for n, described in enumerate(self._columns)]
        return [*edges, sql("is_open + flagged"), col("deleted"), *cells]

    def _versions(self, rows: list[tuple[Any, ...]]) -> list[Version]:
        versions, order = [], self._bound.axis.order
        for start, end, current, deleted, *texts in sorted(rows, key=lambda row: (order(row[0]), order(row[1]))):
            cells = dict(zip(self._names, texts, strict=True))
            for name, convert in self._converters.items():
                cells[name] = convert(cells[name])
            start, end = self._shown_as(start), self._shown_as(end)
            versions.append(Version(start=start, end=end, current=current > 0, deleted=deleted > 0, cells=cells))
        return versions


def _shown_columns(bound: BoundDimension) -> list[Column]:
    """Of a wide table, the columns that the conventions name come first."""
    declared = dict.fromkeys([*bound.type2, *bound.type1, *bound.attributes])
    left_out = set(list(declared)[MOST_COLUMNS:]) & set(bound.attributes)
    return [described for described in bound.relation.columns if described not in left_out]
