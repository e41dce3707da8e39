"""Run every check on one dimension."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from ...model.conventions import Severity
from ...model.result import Row
from ...probe.report_values import report_cell
from ...probe.sql import Node, sql
from ..binding.dimension import BoundDimension
from ..checks import CHECKS, Prefilter
from ..checks.selection import SelectedCheck, Selection
from ..finding_ids import FindingType, digest
from ..sql.key_tokens import texts_of
from ..sql.nodes import at, col
from ..sql.runner import QueryRunner, whole
from . import fact_joins, table_findings
from .checked_rows import CheckedRows, CheckInputs, checked_rows, fetch_violations
from .fact_joins import FactJoiner
from .incremental import IncrementalScope, find_scope, usable_since
from .key_subsets import Subset, distinct_keys
from .prefilters import KeySummary, Suspects, find_suspects, sample, summarise_keys
from .screens import ScreenedKeys, by_list, screen_across_keys, screen_keys, some_keys
from .table_findings import TableFinding
from .table_profile import Profile, count_members, mass_expiries, take_profile
from .violations import violations_table

_SAMPLED_KEYS = 500
_COUNTS = """
SELECT target, accepted, COUNT(DISTINCT id), MAX(size) FROM (
    SELECT target, accepted, id, COUNT(*) AS size FROM $violations GROUP BY target, accepted, id, member_no
) AS r GROUP BY target, accepted
"""


@dataclass(frozen=True)
class DetectedFinding:
    """A finding, without its impact or its rows."""

    id: str
    check: str
    severity: Severity
    key: Row | None
    column: str | None
    fact_table: str | None
    accepted: str | None
    signature: str
    """See `BaselineEntry.signature`."""
    member: str
    """The key's token. Empty for the whole table."""


@dataclass(frozen=True, eq=False)
class Detection:
    """What the checks found in one dimension. Most findings stay in SQL, as `violations`: there may be millions."""

    bound: BoundDimension
    """Under the convention that the table follows."""
    misdeclared: bool
    selection: Selection
    profile: Profile
    members: int
    rows: CheckedRows
    expiries: list[str]
    violations: Node | None
    longest_finding: int
    """The most violations that one member has in one finding."""
    targets: list[SelectedCheck]
    """Those that fired."""
    table_findings: dict[str, TableFinding]
    """By id."""
    totals: Counter[str]
    """Findings that are not accepted, by check."""
    accepted: int

    @property
    def inputs(self) -> CheckInputs:
        return self.rows.inputs

    @property
    def runner(self) -> QueryRunner:
        """For the violations. The dimension's own is that of `inputs`."""
        return self.rows.runner

    def findings(self) -> Iterator[DetectedFinding]:
        """Every finding, however many there are."""
        for id_, found in self.table_findings.items():
            yield self._finding(id_, found.finding_type, found.subject, digest(found.message))
        if self.violations is None:
            return
        runner, violations = self.runner.with_md5(self.violations)
        engine, id_of = runner.engine, self.runner.ids.id_of
        axis = replace(self.bound.axis, engine=engine)
        texts = [col("member"), col("pointer"), *(axis.text(col(edge)) for edge in ("from_at", "to_at"))]
        query = sql(
            "SELECT id, target, subject, $signature FROM $violations GROUP BY id, target, subject",
            signature=engine.hash_sum(engine.portable_hash(texts)),
            violations=at(violations, "d"),
        )
        for id_, target, subject, signature in runner.stream(query):
            finding_type = self.selection.targets[target].finding_type
            yield self._finding(id_of(id_), finding_type, subject, f"{whole(signature):x}")

    def key(self, finding_type: FindingType, subject: str) -> Row | None:
        """A subject as a report shows it, under the names that the conventions use."""
        if not subject:
            return None
        bound, texts = self.bound, texts_of(subject)
        if len(texts) > len(bound.key):  # an orphan, known only by its surrogate key
            link = next(link for link in bound.facts if link.name == finding_type.fact_table)
            assert link.surrogate and link.link.surrogate_key
            return {link.link.surrogate_key: report_cell(texts[-1], link.surrogate.type)}
        parts = zip(bound.conventions.business_key, texts, bound.key, strict=True)
        return {name: report_cell(text, described.type) for name, text, described in parts}

    def _finding(self, id_: str, of: FindingType, subject: str, signature: str) -> DetectedFinding:
        severity, accepted = self.selection.severity(of.check), self.selection.accepted.get(id_)
        key = self.key(of, subject)
        return DetectedFinding(id_, of.check, severity, key, of.column, of.fact_table, accepted, signature, subject)


@dataclass(frozen=True)
class _FirstPass:
    """A dimension under one convention, cut to an incremental audit's scope and summarised for the prefilters."""

    bound: BoundDimension
    scope: IncrementalScope | None
    subset: Subset
    summary: KeySummary | None


def detect(
    bound: BoundDimension, *, since: datetime | None = None, scratch: bool = True, prefiltered: bool = True
) -> Detection:
    """Without `scratch`, a local table is audited as one on a server is: by SELECT alone."""
    runner = QueryRunner(bound.engine, scratch=scratch and bound.engine.is_local)
    selection, since, joiner = Selection(bound), usable_since(bound, since), FactJoiner(runner)
    with selection.timing(["empty_table", "convention_mismatch"]):
        profile = take_profile(bound, runner)

    with selection.timing(target.check.id for target in selection.targets):
        first, corrections = _first_pass(bound, profile, since, selection, runner, joiner, prefiltered)
        inputs, targets = _check_inputs(first, profile, selection, runner, joiner)
        rows = checked_rows(inputs, targets)
        expiries = _expiries(rows) if selection.runs("mass_expiry") else []
        targets = [target for target in targets if expiries or target.check.id != "mass_expiry"]
        violations = violations_table(rows, targets, expiries)
        if violations and prefiltered and not rows.runner.scratch:
            rows, violations = fetch_violations(rows, violations, partial(_violations_of, rows, targets, expiries))
        fired, counts, longest = _count(violations, rows.runner, selection)
        if fired and not rows.runner.scratch:
            # Every later query works the violations out again, so leave out the conditions that found none.
            violations = violations_table(rows, fired, expiries)
        members = first.summary.members if first.summary and not since else count_members(bound, runner)

    with selection.timing(["type2_column_never_changes"]):
        found = list(_table_findings(first, corrections, profile, selection, runner))
    with selection.timing(["source_mismatch"]):
        if bound.source and selection.runs("source_mismatch"):
            found += table_findings.source_differences(first.bound, bound.source)

    by_id: dict[str, TableFinding] = {}
    for each in found:
        by_id.setdefault(each.finding_type.finding_id(bound.name, each.subject), each)
    counts.update((each.finding_type.check, id_ in selection.accepted) for id_, each in by_id.items())
    totals = Counter({check: findings for (check, accepted), findings in counts.items() if not accepted})
    return Detection(
        bound=first.bound,
        misdeclared=bool(corrections),
        selection=selection,
        profile=profile,
        members=members,
        rows=rows,
        expiries=expiries,
        violations=violations if fired else None,
        longest_finding=longest,
        targets=fired,
        table_findings=by_id,
        totals=totals,
        accepted=counts.total() - totals.total(),
    )


def _first_pass(
    declared: BoundDimension,
    profile: Profile,
    since: datetime | None,
    selection: Selection,
    runner: QueryRunner,
    joiner: FactJoiner,
    prefiltered: bool,
) -> tuple[_FirstPass, list[str]]:
    """If the table follows another convention, go on under that one, and give the settings to declare."""

    def under(bound: BoundDimension) -> _FirstPass:
        scope = find_scope(bound, since, selection, runner, joiner) if since else None
        subset = scope.subset(bound) if scope else Subset(bound, list(map(bound.fact_rows, bound.facts)))
        if not prefiltered:
            return _FirstPass(bound, scope, subset, None)
        if runner.scratch:
            return _FirstPass(bound, scope, subset, summarise_keys(subset.dimension, selection.targets, runner))
        if (listed := by_list(bound, scope.with_partners, runner) if scope else bound) is None:
            return _FirstPass(bound, scope, subset, None)
        return _FirstPass(
            bound,
            scope,
            replace(subset, dimension=listed),
            screen_keys(listed, None if scope else profile.member_rows, selection.targets, runner),
        )

    if not selection.runs("convention_mismatch"):
        return under(declared), []
    open_end = table_findings.true_open_end(declared, profile, runner)
    first = under(open_end.bound if open_end else declared)
    interval = table_findings.true_interval(first.bound, first.summary, runner)
    return under(interval.bound) if interval else first, [each.setting for each in (open_end, interval) if each]


def _suspects(first: _FirstPass, targets: Sequence[SelectedCheck], runner: QueryRunner) -> Suspects | None:
    """None if every row must be looked at."""
    if isinstance(first.summary, ScreenedKeys):
        return screen_across_keys(first.subset, first.summary, targets, runner)
    return find_suspects(first.subset, first.summary, targets, runner) if first.summary else None


def _check_inputs(
    first: _FirstPass, profile: Profile, selection: Selection, runner: QueryRunner, joiner: FactJoiner
) -> tuple[CheckInputs, list[SelectedCheck]]:
    """The rows that the conditions must see, and the checks that may fire on them."""
    bound, summary, scope = first.bound, first.summary, first.scope
    every_fact = {link.name: rows for link, rows in zip(bound.facts, first.subset.facts, strict=True)}
    narrowed = _suspects(first, selection.targets, runner)
    suspects = narrowed or Suspects(first.subset.dimension, every_fact, passed=())
    if summary and not scope:
        joiner.learn(summary.longest, shares_surrogates=Prefilter.SHARED_SURROGATE not in suspects.passed)
    facts = {}
    for link in bound.facts:
        fact_joins.warn_about_cast_keys(bound, link, runner)
        if link.name in suspects.facts:
            # Either holds them all. A server would join the suspects anew.
            fact_joins.warn_about_unchecked(
                bound, link, (suspects.facts if runner.scratch else every_fact)[link.name], runner
            )
            if fact_joins.can_be_joined(link):
                facts[link.name] = suspects.facts[link.name]
    unreferenced = None
    if selection.runs("unreferenced_member") and not suspects.all_referenced:
        in_scope = scope.rows if scope else bound
        members = summary.table if summary and runner.scratch else distinct_keys(bound, in_scope.members())
        unreferenced = fact_joins.unreferenced(in_scope, members, runner)
    has_keyless = profile.rows > profile.member_rows + profile.placeholders
    inputs = CheckInputs(
        bound,
        runner,
        joiner,
        scope,
        suspects.history,
        has_keyless,
        facts,
        unreferenced,
        selection.accepted,
        bool(narrowed),
    )
    return inputs, [target for target in selection.targets if target.check.prefilter not in suspects.passed]


def _expiries(rows: CheckedRows) -> list[str]:
    inputs = rows.inputs
    if inputs.scope and not inputs.is_narrowed:
        return mass_expiries(rows, inputs.scope.rows.members(), is_whole=False)
    versions = rows.versions([])
    return mass_expiries(rows, versions, is_whole=not inputs.is_narrowed) if versions else []


def _violations_of(
    rows: CheckedRows, targets: list[SelectedCheck], expiries: Sequence[str], numbers: set[int]
) -> Node | None:
    return violations_table(rows, [target for target in targets if target.number in numbers], expiries)


def _count(
    violations: Node | None, runner: QueryRunner, selection: Selection
) -> tuple[list[SelectedCheck], Counter[tuple[str, bool]], int]:
    """The checks that fired, the findings by check and by whether they are accepted, and `longest_finding`."""
    found = runner.rows(sql(_COUNTS, violations=at(violations, "d"))) if violations else []
    counts = Counter[tuple[str, bool]]()
    for target, accepted, findings, _ in found:
        counts[selection.targets[target].check.id, bool(accepted)] += findings
    fired = [selection.targets[target] for target in sorted({target for target, *_ in found})]
    return fired, counts, max((longest for *_, longest in found), default=0)


def _table_findings(
    first: _FirstPass, corrections: Sequence[str], profile: Profile, selection: Selection, runner: QueryRunner
) -> Iterator[TableFinding]:
    if corrections:
        message = f"The table follows {' and '.join(corrections)}. Declare that in place of the present setting."
        yield TableFinding(FindingType("convention_mismatch"), message)
    if profile.rows == profile.placeholders:
        selection.not_run.setdefault("type2_column_never_changes", "the table is empty")
        if selection.runs("empty_table"):
            yield TableFinding(FindingType("empty_table"), CHECKS["empty_table"].summary)
    if selection.runs("duplicate_surrogate_key"):
        yield from table_findings.repeated_surrogates(first.bound, profile, runner)
    if selection.runs("type2_column_never_changes"):
        summary, samples = first.summary, [first.scope.rows] if first.scope else []
        if summary and summary.members > _SAMPLED_KEYS:
            if runner.scratch:
                samples.insert(0, sample(first.subset.dimension, summary, _SAMPLED_KEYS, runner))
            else:
                samples.insert(0, some_keys(first.subset.dimension, summary.members, _SAMPLED_KEYS))
        yield from table_findings.unchanging_columns(first.bound, samples, runner)
