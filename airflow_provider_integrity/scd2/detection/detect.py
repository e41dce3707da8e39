"""Run every check on one dimension."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from ...model.conventions import Severity
from ...model.result import Row
from ...probe.report_values import report_cell
from ...probe.sql import Node, Slot, sql
from ..binding.dimension import BoundDimension
from ..checks import CHECKS
from ..checks.selection import SelectedCheck, Selection
from ..finding_ids import FindingType, digest
from ..sql.key_tokens import texts_of
from ..sql.nodes import at, col
from ..sql.runner import QueryRunner, whole
from . import fact_joins, table_findings
from .incremental import IncrementalScope, find_scope, usable_since
from .key_subsets import Subset, distinct_keys
from .prefilters import KeySummary, find_suspects, sample, summarise_keys
from .table_findings import TableFinding
from .table_profile import Profile, count_members, mass_expiries, take_profile
from .violations import CheckInputs, violations_table

_SAMPLED_KEYS = 500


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
    runner: QueryRunner
    selection: Selection
    profile: Profile
    members: int
    inputs: CheckInputs
    violations: Node | None
    targets: list[SelectedCheck]
    """Those that fired."""
    table_findings: dict[str, TableFinding]
    """By id."""
    totals: Counter[str]
    """Findings that are not accepted, by check."""
    accepted: int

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
    """Without `scratch`, a local table is audited as one on a server is: by SELECT alone, and so with no prefilters."""
    runner = QueryRunner(bound.engine, scratch=scratch and bound.engine.is_local)
    selection, since = Selection(bound), usable_since(bound, since)
    with selection.timing(["empty_table", "convention_mismatch"]):
        profile = take_profile(bound, runner)

    with selection.timing(target.check.id for target in selection.targets):
        first, corrections = _first_pass(bound, profile, since, selection, runner, prefiltered and runner.scratch)
        inputs, may_fire = _check_inputs(first, profile, selection, runner)
        violations, fired, counts = _find_violations(inputs, may_fire, selection, runner)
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
        runner=runner,
        selection=selection,
        profile=profile,
        members=members,
        inputs=inputs,
        violations=violations,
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
    prefiltered: bool,
) -> tuple[_FirstPass, list[str]]:
    """If the table follows another convention, go on under that one, and give the settings to declare."""

    def under(bound: BoundDimension) -> _FirstPass:
        scope = find_scope(bound, since, selection, runner) if since else None
        subset = scope.subset(bound) if scope else Subset(bound, list(map(bound.fact_rows, bound.facts)))
        summary = summarise_keys(subset.dimension, selection.targets, runner) if prefiltered else None
        return _FirstPass(bound, scope, subset, summary)

    if not selection.runs("convention_mismatch"):
        return under(declared), []
    open_end = table_findings.true_open_end(declared, profile, runner)
    first = under(open_end.bound if open_end else declared)
    interval = table_findings.true_interval(first.bound, first.summary, runner)
    return under(interval.bound) if interval else first, [each.setting for each in (open_end, interval) if each]


def _check_inputs(
    first: _FirstPass, profile: Profile, selection: Selection, runner: QueryRunner
) -> tuple[CheckInputs, list[SelectedCheck]]:
    """The rows that the conditions must see, and the checks that may fire on them."""
    bound, summary, targets = first.bound, first.summary, selection.targets
    suspects, targets = find_suspects(first.subset, summary, targets, runner) if summary else (first.subset, targets)
    in_scope = first.scope.rows if first.scope else bound
    expiries = []
    if suspects and selection.runs("mass_expiry"):
        expiries = mass_expiries(bound, suspects.dimension if summary else in_scope, runner)
    joined = {}
    for index, link in enumerate(bound.facts):
        fact_joins.warn_about_cast_keys(bound, link, runner)
        if suspects:
            fact_joins.warn_about_unchecked(bound, link, suspects.facts[index], runner)
            if fact_joins.can_be_joined(link):
                joined[link.name] = fact_joins.join_facts(bound, link, suspects.facts[index], runner)
    unreferenced = None
    if selection.runs("unreferenced_member"):
        members = summary.table if summary else distinct_keys(bound, in_scope.members())
        unreferenced = fact_joins.unreferenced(in_scope, members, runner)
    slots: dict[str, Slot] = {**bound.time_slots, "expiries": list(map(bound.axis.literal, expiries))}
    history, facts = (suspects.dimension, suspects.facts) if suspects else (None, [])
    suffixes = {"mass_expiry": bound.axis.id_text(expiries[-1])} if expiries else {}
    has_keyless = profile.rows > profile.member_rows + profile.placeholders
    inputs = CheckInputs(
        bound, slots, first.scope, history, has_keyless, facts, joined, unreferenced, suffixes, selection.accepted
    )
    return inputs, [target for target in targets if expiries or target.check.id != "mass_expiry"]


def _find_violations(
    inputs: CheckInputs, targets: list[SelectedCheck], selection: Selection, runner: QueryRunner
) -> tuple[Node | None, list[SelectedCheck], Counter[tuple[str, bool]]]:
    """Their table, the checks that fired, and the number of findings by check and by whether they are accepted."""
    violations = violations_table(inputs, targets, runner)
    query = "SELECT target, accepted, COUNT(DISTINCT id) FROM $violations GROUP BY target, accepted"
    rows = runner.rows(sql(query, violations=at(violations, "d"))) if violations else []
    counts = Counter[tuple[str, bool]]()
    for target, accepted, findings in rows:
        counts[selection.targets[target].check.id, bool(accepted)] += findings
    fired = [selection.targets[target] for target in sorted({target for target, _, _ in rows})]
    if fired and not runner.scratch:
        # Every later query works the violations out again, so leave out the conditions that found none.
        violations = violations_table(inputs, fired, runner)
    return violations if fired else None, fired, counts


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
        samples = [first.scope.rows] if first.scope else []
        if first.summary and first.summary.members > _SAMPLED_KEYS:
            samples.insert(0, sample(first.subset.dimension, first.summary, _SAMPLED_KEYS, runner))
        yield from table_findings.unchanging_columns(first.bound, samples, runner)
