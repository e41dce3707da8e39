"""Audit the dimensions in scope, and plan each: its rehearsed changes, and the reason for each finding that is left."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..changes.plan import TableChange
from ..changes.target_table import Images
from ..model.conventions import SEVERITIES, Conventions
from ..model.errors import InputError, nearest
from ..model.repair_result import FactMovement, LeftFinding, RepairStep
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..probe.writing.edits import Texts
from ..scd2.checks.unconfirmed_fields import warn_of_unconfirmed
from ..scd2.detection.detect import DetectedFinding, detect
from ..scd2.open_tables import open_dimensions
from .decisions.validation import ChoiceValidator, MemberDecision, for_decisions, match_decisions
from .evidence.objections import objections
from .local_copy import NOT_REHEARSED, LocalCopy, copy_members
from .rehearsal.rehearse import Rehearsal, Rehearsed
from .rehearsal.repointing import movement
from .rules import reasons
from .rules.history import Histories, VersionReader
from .rules.loader_style import LoaderStyle, observed_style, open_end_fits
from .rules.scope import Findings, RepairScope, by_member
from .rules.steps import REMOVE_TWINS, REOPEN, REPOINT, RESPELL, STEPS, RuleStep, Steps, steps_for
from .tables import DimensionTables, inspect_tables, other_names


@dataclass(frozen=True)
class RepairChange(TableChange):
    """The changes to a dimension, or to the facts of one of its links. Its group is the dimension, its keys members."""

    link: int | None = None

    @property
    def steps(self) -> list[RepairStep]:
        width = len(self.target.read_by)
        return [
            RepairStep(
                name=step.name,
                dimension=self.group,
                table=self.label,
                description=step.description,
                rows=count,
                keys=len({self.keys[line[:width]] for line in edit.lines}),
                guess=step.guess,
                decided=step.decided,
            )
            for (step, edit), count in zip(self.edits, self.expected.rows, strict=True)
        ]


@dataclass
class DimensionPlan:
    tables: DimensionTables
    parts: list[RepairChange] = field(default_factory=list)
    changed: set[Texts] = field(default_factory=set)
    remaining: set[str] = field(default_factory=set)
    """The ids of the findings that the changed members still had after the rehearsal."""
    closed: Counter[str] = field(default_factory=Counter)
    left: list[LeftFinding] = field(default_factory=list)
    moved: list[FactMovement] = field(default_factory=list)
    members: dict[str, Texts | None] = field(default_factory=dict)
    """Of the findings that are left, by id."""
    afterwards: Histories = field(default_factory=dict)
    """The histories that change, as the plan leaves them."""
    decided: set[Texts] = field(default_factory=set)
    """The members whose rows a choice changes."""
    retired: set[Texts] = field(default_factory=set)
    """The surrogate keys that no row has afterwards."""


class Planner:
    def __init__(self, tables: DimensionTables, findings: Findings, scope: RepairScope, misdeclared: bool) -> None:
        self._matches = match_decisions(tables.bound.name, findings, scope)
        self._tables = for_decisions(tables) if self._matches.by_member else tables
        self._findings = findings
        self._scope = scope
        self._misdeclared = misdeclared
        self._obstacles = tables.obstacles()
        self._member_obstacles: dict[Texts | None, dict[RuleStep, str]] = {}
        self._skip_reasons: dict[Texts, str] = {}
        self._refusals: dict[Texts, str] = {}
        self._with_new_current_rows: set[Texts] = set()
        self._new_findings: Findings = {}

    def plan(self) -> DimensionPlan:
        plan = DimensionPlan(self._tables)
        keys = [key for key in self._findings if key and (key in self._matches.by_member or self._allowed(key))]
        if keys and not self._misdeclared:
            self._rehearse(keys, plan)
        left = []
        for key, findings in self._findings.items():
            for finding in findings:
                if key in plan.changed and finding.id not in plan.remaining and finding.check not in NOT_REHEARSED:
                    plan.closed[finding.check] += 1
                else:
                    left.append((finding, self._reason(key, finding)))
                    plan.members[finding.id] = key
        self._warn_of_undecided([finding for finding, _ in left])
        for key, findings in self._new_findings.items():
            left += [(finding, reasons.FOLLOWS_A_CHOICE) for finding in findings]
            plan.members |= {finding.id: key for finding in findings}
        left.sort(key=lambda pair: (SEVERITIES.index(pair[0].severity), pair[0].check, pair[0].id))
        name = self._tables.bound.name
        plan.left = [
            LeftFinding(id=f.id, check=f.check, severity=f.severity, dimension=name, key=f.key, reason=why)
            for f, why in left
        ]
        return plan

    def _warn_of_undecided(self, left: Sequence[DetectedFinding]) -> None:
        if self._scope.decisions is None:
            return
        matches, name, warn = self._matches, self._tables.bound.name, self._tables.bound.engine.session.warn
        if matches.gone:
            warn(f"{matches.gone:,} decided finding(s) of {name} are no longer there. They may have been closed.")
        if stay := sum(finding.id in matches.ids for finding in left):
            warn(f"{stay:,} finding(s) of {name} are left in spite of a choice. Each has the reason.")
        open_ = (finding for finding in left if finding.severity != "info" and self._scope.selects(finding))
        if new := sum(finding.id not in matches.listed for finding in open_):
            warn(f"{new:,} finding(s) of {name} are not in the decisions, and no choice reaches them.")

    def _allowed(self, key: Texts) -> Steps:
        barred = self._obstacles | self._member_obstacles.get(key, {})
        return [step for step in self._scope.steps(self._findings[key]) if step not in barred]

    def _rehearse(self, keys: Collection[Texts], plan: DimensionPlan) -> None:
        style = self._loader_style()
        local = copy_members(self._tables, keys)
        histories = local.histories(style)
        self._member_obstacles = {key: {REMOVE_TWINS: reasons.NEAR_DUPLICATES} for key in local.near_duplicates()}
        for key in (key for key in keys if key not in histories):
            # A fact may name a member that has no rows at all.
            self._member_obstacles[key] = dict.fromkeys(set(STEPS) - {REPOINT}, reasons.UNREADABLE)
        allowed = {key: self._allowed(key) for key in keys if key in histories}
        decisions = self._decisions(local, histories, style, allowed)
        for key, barred in objections(local, histories, style, allowed).items():
            self._member_obstacles[key] = barred | self._member_obstacles.get(key, {})
        rehearsal = Rehearsal(local, histories, style, self._findings, self._scope)
        outcome = rehearsal.settle({key: self._allowed(key) for key in allowed}, decisions)
        self._skip_reasons = rehearsal.skip_reasons
        self._refusals |= {key: f"it would {harm}" for key, harm in rehearsal.harmful_decisions.items()}
        plan.changed = outcome.changed()
        self._with_new_current_rows = {key for key in plan.changed if rehearsal.changes_current_rows(key, outcome)}
        plan.remaining = {finding.id for key in plan.changed for finding in outcome.findings.get(key, [])}
        if plan.changed:
            plan.parts = self._parts(local, outcome, plan)
            self._note_choices(histories, outcome, plan)
            moved = (movement(local.bound, outcome.repaired, link) for link in range(len(local.bound.facts)))
            plan.moved = list(filter(None, moved))

    def _decisions(
        self, local: LocalCopy, histories: Histories, style: LoaderStyle, allowed: Mapping[Texts, Steps]
    ) -> dict[Texts, tuple[MemberDecision, Steps]]:
        """Each with the steps that may follow it. The evidence is weighed on the history that the choices leave."""
        if self._scope.decisions is None or not self._matches.by_member:
            return {}
        validator = ChoiceValidator(local, histories, style, self._scope.decisions)
        decisions, self._refusals = validator.validate(self._matches), validator.refusals
        decided = {key: decision.history.versions for key, decision in decisions.items()}
        settled = {key for key, decision in decisions.items() if decision.history.settles_order}
        barred = objections(local, decided, style, {key: allowed[key] for key in decisions}, settled)
        return {
            key: (decision, [step for step in allowed[key] if step not in barred.get(key, ())])
            for key, decision in decisions.items()
        }

    def _note_choices(self, histories: Histories, outcome: Rehearsed, plan: DimensionPlan) -> None:
        bound, reader, from_source = self._tables.bound, VersionReader(self._tables.bound), 0
        for key in plan.changed:
            if decision := outcome.attempts[key].decision:
                known = {finding.id for finding in self._findings[key]}
                self._new_findings[key] = [one for one in outcome.findings.get(key, []) if one.id not in known]
                if decision.changes_rows:
                    plan.decided.add(key)
                plan.retired |= {(surrogate,) for surrogate in decision.retired}
                was, now = ([reader.tracked(v) for v in h if v.is_open] for h in (histories[key], plan.afterwards[key]))
                from_source += was != now and all(one.check != "source_mismatch" for one in self._findings[key])
        if from_source and bound.conventions.source:
            bound.engine.session.warn(
                f"The choices change the current values of {from_source:,} member(s) of {bound.name} that agree with"
                " the source today."
            )

    def _loader_style(self) -> LoaderStyle:
        bound, table = self._tables.bound, self._tables.target.table
        style = observed_style(bound)
        if not open_end_fits(style, bound.conventions.open_end):
            self._obstacles |= dict.fromkeys((RESPELL, REOPEN), reasons.OPEN_END_DOES_NOT_FIT)
        if bound.current_flag and bound.current_flag.name in table.referenced:
            return replace(style, flags={})
        return style

    def _parts(self, local: LocalCopy, outcome: Rehearsed, plan: DimensionPlan) -> list[RepairChange]:
        bound, target, changed = self._tables.bound, self._tables.target, plan.changed
        # The rehearsal made a generated flag follow its end. In the table itself, the engine does that.
        edits = [one for one in outcome.edits if one.step.decided or set(one.edit.sets) <= set(target.changeable)]
        key_of = target.getter(target.read_by)
        images = Images({image: rows for image, rows in local.images.items() if key_of(image) in changed})
        label, own = bound.conventions.table or target.table.parts[-1], {key: key for key in changed}
        parts = [RepairChange(bound.name, label, bound.relation, target, edits, own, images, id_column=bound.surrogate)]
        became = {change.before: change.after for change in parts[0].expected.changes}
        for key in changed:
            plan.afterwards[key] = [replace(v, image=became[v.image]) for v in outcome.attempts[key].repaired.versions]
        for link, (decided, planned) in outcome.repointings.items():
            # A link may be declared twice, for two measures, and its facts move once.
            repeated = any(part.edits == [planned] for part in parts)
            if decided.moves and not repeated and (facts := self._tables.pointer_target(link)):
                members = {fact: member for fact, (member, _) in decided.moves.items()}
                members |= {(surrogate, *fact[1:]): member for fact, (member, surrogate) in decided.moves.items()}
                label, relation = bound.facts[link].name, bound.facts[link].relation
                rows = facts.read(relation, members)
                parts.append(RepairChange(bound.name, label, relation, facts, [planned], members, rows, link))
        # A foreign key lets a version go only once its facts have left it.
        return [*parts[1:], parts[0]] if any(edit.action == "delete" for _, edit in edits) else parts

    def _reason(self, key: Texts | None, finding: DetectedFinding) -> str:
        if self._misdeclared:
            return reasons.MISDECLARED
        if finding.accepted is not None:
            return reasons.ACCEPTED
        if finding.check == "source_mismatch" and key in self._with_new_current_rows:
            return reasons.MAY_MATCH_SOURCE
        if not self._scope.selects(finding):
            return reasons.OUT_OF_SCOPE
        if key and finding.id in self._matches.ids:
            refusal = self._refusals.get(key)
            return reasons.CHOICE_REFUSED.format(refusal) if refusal else reasons.CHOICE_FALLS_SHORT
        return (key and self._why_not_taken(key, finding)) or reasons.usual_reason(finding.check)

    def _why_not_taken(self, key: Texts, finding: DetectedFinding) -> str | None:
        """What kept a step that might have closed the finding from being taken."""
        findings = self._findings[key]
        present = {other.check for other in findings}
        steps = [step for step in steps_for(finding.check) if present.intersection(step.checks)]
        obstacles = self._obstacles | self._member_obstacles.get(key, {})
        for step in steps:
            if step in obstacles:
                return obstacles[step]
            if step.guess and not self._scope.close_gaps:
                return reasons.NEEDS_CLOSE_GAPS
            if step not in self._scope.steps(findings):
                return reasons.PROTECTED
        if steps and key in self._skip_reasons:
            return reasons.STEP_SKIPPED.format(self._skip_reasons[key])
        links = (link for link, facts in enumerate(self._tables.bound.facts) if facts.name == finding.fact_table)
        return next(filter(None, map(self._tables.fact_obstacle, links)), None) if REPOINT in steps else None


def plan_dimensions(
    session: Session, conventions: Conventions, database: Engine | None, scope: RepairScope
) -> list[DimensionPlan]:
    in_scope = {name: conventions.dimensions[name] for name in scope.dimensions}
    dimensions, ids = [], set[str]()
    for bound in open_dimensions(session, conventions.model_copy(update={"dimensions": in_scope}), database):
        session.progress(f"auditing {bound.name}")
        warn_of_unconfirmed(bound, conventions)
        detection = detect(bound)
        findings = by_member(detection.findings(), bound)
        ids.update(finding.id for own in findings.values() for finding in own)
        session.progress(f"rehearsing {bound.name}")
        tables = inspect_tables(bound, conventions, database)
        dimensions.append(Planner(tables, findings, scope, detection.misdeclared).plan())
    _warn_of_unknown_ids(session, scope, ids)
    _refuse_a_table_twice(dimensions)
    _warn_of_unrehearsed(session, conventions, database, dimensions)
    return dimensions


def _warn_of_unknown_ids(session: Session, scope: RepairScope, known: set[str]) -> None:
    # No error, since the same options must still work once the repair has closed the finding.
    for unknown in sorted(scope.ids - known):
        hint = nearest(unknown, known)
        session.warn(f"No finding has the id {unknown}. {hint if hint.startswith('Did') else 'It may be closed.'}")


def _warn_of_unrehearsed(
    session: Session, conventions: Conventions, database: Engine | None, dimensions: list[DimensionPlan]
) -> None:
    for part in (part for dimension in dimensions for part in dimension.parts):
        if part.edits and part.target.table.has_triggers:
            session.warn(f"{part.label} has triggers. They are not rehearsed, and an undo does not reverse their work.")
    for name in (dimension.tables.bound.name for dimension in dimensions if dimension.parts):
        for other in other_names(conventions, name, database) if database else ():
            session.warn(
                f"The table of {name} is also declared as {other}, whose facts are not rehearsed and may be left"
                " outside their versions. Declare the table once, with all of its fact links."
            )


def _refuse_a_table_twice(dimensions: list[DimensionPlan]) -> None:
    seen: dict[tuple[str, ...], str] = {}
    for dimension in dimensions:
        full_name, name = dimension.tables.target.table.full_name, dimension.tables.bound.name
        if dimension.parts and full_name and seen.setdefault(full_name, name) != name:
            raise InputError(f"{seen[full_name]} and {name} are the same table. Repair one at a time, with only.")
