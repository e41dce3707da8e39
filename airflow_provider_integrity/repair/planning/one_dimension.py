"""From one dimension's findings to its rehearsed changes, and the reason for each finding that is left."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...model.conventions import SEVERITIES
from ...model.repair_result import LeftFinding, RepairStep
from ...probe.writers.edits import Texts
from ...scd2.examining.examination import Subject
from ..evidence.objections import objections
from ..plan import DimensionPlan, Part
from ..rehearsal.local_copy import NOT_REHEARSED, LocalCopy, copy_members
from ..rehearsal.rehearsing import Outcome, Rehearsal
from ..rehearsal.repointing import movement
from ..rules import reasons
from ..rules.scope import Scope, Subjects
from ..rules.spelling import Spelling, learned_spelling, open_end_fits
from ..rules.steps import REMOVE_TWINS, REOPEN, REPOINT, RESPELL, STEPS, Step, steps_for
from ..tables.dimension import DimensionTables
from ..tables.forecast import PlannedEdit, forecast
from ..tables.rows import Images, Target


class Planner:
    def __init__(self, tables: DimensionTables, findings: Subjects, scope: Scope, misdeclared: bool) -> None:
        self._tables = tables
        self._findings = findings
        self._scope = scope
        self._misdeclared = misdeclared
        self._obstacles = tables.obstacles()
        self._member_obstacles: dict[Texts | None, dict[Step, str]] = {}
        self._setbacks: dict[Texts, str] = {}
        self._with_new_current_rows: set[Texts] = set()

    def plan(self) -> DimensionPlan:
        plan = DimensionPlan(self._tables)
        keys = [key for key in self._findings if key and not self._misdeclared and self._allowed(key)]
        if keys:
            self._rehearse(keys, plan)
        left = []
        for key, findings in self._findings.items():
            for finding in findings:
                if key in plan.changed and finding.id not in plan.remaining and finding.check not in NOT_REHEARSED:
                    plan.closed[finding.check] += 1
                else:
                    left.append((finding, self._reason(key, finding)))
        left.sort(key=lambda pair: (SEVERITIES.index(pair[0].severity), pair[0].check, pair[0].id))
        name = self._tables.bound.name
        plan.left = [
            LeftFinding(id=f.id, check=f.check, severity=f.severity, dimension=name, key=f.key, reason=why)
            for f, why in left
        ]
        return plan

    def _allowed(self, key: Texts) -> list[Step]:
        barred = self._obstacles | self._member_obstacles.get(key, {})
        return [step for step in self._scope.steps(self._findings[key]) if step not in barred]

    def _rehearse(self, keys: Collection[Texts], plan: DimensionPlan) -> None:
        spelling = self._spelling()
        local = copy_members(self._tables, keys)
        histories = local.histories(spelling)
        self._member_obstacles = {key: {REMOVE_TWINS: reasons.NEAR_TWINS} for key in local.near_twins()}
        for key in (key for key in keys if key not in histories):
            # A fact may name a member that has no rows at all.
            self._member_obstacles[key] = dict.fromkeys(set(STEPS) - {REPOINT}, reasons.UNREADABLE)
        allowed = {key: self._allowed(key) for key in keys if key in histories}
        for key, barred in objections(local, histories, spelling, allowed).items():
            self._member_obstacles[key] = barred | self._member_obstacles.get(key, {})
        rehearsal = Rehearsal(local, histories, spelling, self._findings, self._scope)
        outcome = rehearsal.settle({key: self._allowed(key) for key in keys if key in histories})
        self._setbacks = rehearsal.setbacks
        plan.changed = outcome.changed()
        self._with_new_current_rows = {key for key in plan.changed if rehearsal.changes_current_rows(key, outcome)}
        plan.remaining = {finding.id for key in plan.changed for finding in outcome.findings.get(key, [])}
        plan.parts = self._parts(local, outcome)
        if plan.parts:
            moved = (movement(local.bound, outcome.repaired, link) for link in range(len(local.bound.facts)))
            plan.moved = [facts for facts in moved if facts]

    def _spelling(self) -> Spelling:
        bound, table = self._tables.bound, self._tables.target.table
        spelling = learned_spelling(bound)
        if not open_end_fits(spelling, bound.conventions.open_end):
            self._obstacles |= dict.fromkeys((RESPELL, REOPEN), reasons.OPEN_END_DOES_NOT_FIT)
        if bound.current_flag and bound.current_flag.name in table.referenced:
            return replace(spelling, flags={})
        return spelling

    def _parts(self, local: LocalCopy, outcome: Outcome) -> list[Part]:
        bound, target, changed = self._tables.bound, self._tables.target, outcome.changed()
        if not changed:
            return []
        # The rehearsal made a generated flag follow its end. In the table itself, the engine does that.
        edits = [planned for planned in outcome.edits if set(planned.edit.sets) <= set(target.changeable)]
        key_of = target.getter(target.picks)
        images = Images({image: rows for image, rows in local.images.items() if key_of(image) in changed})
        parts = [self._part(None, target, edits, {key: key for key in changed}, images)]
        for link, (decided, planned) in outcome.repointings.items():
            # A link may be declared twice, for two measures, and its facts move once.
            repeated = any(part.edits == [planned] for part in parts)
            if decided.moves and not repeated and (facts := self._tables.fact_target(link)):
                members = {fact: member for fact, (member, _) in decided.moves.items()}
                members |= {(surrogate, *fact[1:]): member for fact, (member, surrogate) in decided.moves.items()}
                parts.append(
                    self._part(link, facts, [planned], members, facts.read(bound.facts[link].relation, members))
                )
        return parts

    def _part(
        self, link: int | None, target: Target, edits: Sequence[PlannedEdit], members: dict[Texts, Texts], rows: Images
    ) -> Part:
        bound, width = self._tables.bound, len(target.picks)
        label = bound.facts[link].name if link is not None else bound.conventions.table or target.table.parts[-1]
        expected = forecast(target, rows, edits)
        steps = [
            RepairStep(
                name=step.name,
                dimension=bound.name,
                table=label,
                description=step.description,
                rows=count,
                keys=len({members[line[:width]] for line in edit.lines}),
                guess=step.guess,
            )
            for (step, edit), count in zip(edits, expected.rows, strict=True)
        ]
        return Part(link, label, target, list(edits), steps, expected.rows_changed, members, target.state(rows))

    def _reason(self, key: Texts | None, finding: Subject) -> str:
        if self._misdeclared:
            return reasons.MISDECLARED
        if finding.accepted is not None:
            return reasons.ACCEPTED
        if finding.check == "source_mismatch" and key in self._with_new_current_rows:
            return reasons.MAY_MATCH_SOURCE
        if not self._scope.selects(finding):
            return reasons.OUT_OF_SCOPE
        return (key and self._hindrance(key, finding)) or reasons.usual_reason(finding.check)

    def _hindrance(self, key: Texts, finding: Subject) -> str | None:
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
        if steps and key in self._setbacks:
            return reasons.setback(self._setbacks[key])
        links = (link for link, facts in enumerate(self._tables.bound.facts) if facts.name == finding.fact_table)
        return next(filter(None, map(self._tables.fact_obstacle, links)), None) if REPOINT in steps else None
