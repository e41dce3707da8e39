"""Run the steps on a copy, audit it again, and leave out whatever makes a new finding."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations

from ...changes.plan import PlannedEdit
from ...probe.relation import Relation
from ...probe.types import Column
from ...probe.workspace.transfer import pull
from ...probe.writing.edits import Edit, Table, Texts
from ...probe.writing.writer import run
from ...scd2.binding.columns import bind
from ...scd2.binding.dimension import BoundDimension
from ..decisions.choices import LOSE_CURRENT_VALUE
from ..decisions.edits import decided_edits
from ..decisions.validation import MemberDecision
from ..local_copy import LocalCopy, audit_again
from ..rules.history import Histories, HistoryVersion
from ..rules.loader_style import LoaderStyle
from ..rules.scope import Findings, RepairScope
from ..rules.steps import CLEAR_FLAGS, REMOVE_TWINS, REPOINT, SET_FLAGS, STEPS, Repaired, RuleStep, Steps, take_steps
from ..rules.stored_times import now_of
from .repointing import DISPLACED, Repointer, Repointing

_FOLLOW_CHOICES = ("redundant_version", "repeated_tombstone")
"""A choice may bring two like versions together, which harms no join."""
_FOLLOW_EMPTYING = ("zero_length_interval", "duplicate_valid_from", "current_not_latest")


@dataclass
class Attempt:
    """Some of the steps that are allowed on a member, and what they do to it."""

    repaired: Repaired
    repoints: bool
    decision: MemberDecision | None = None
    """A person's choices, which come before the steps."""

    @property
    def changes_rows(self) -> bool:
        return bool(self.repaired.changes or (self.decision and self.decision.changes_rows))


@dataclass
class Rehearsed:
    edits: list[PlannedEdit]
    """Of the dimension."""
    repointings: dict[int, tuple[Repointing, PlannedEdit]]
    """By the position of the fact link."""
    repaired: BoundDimension
    findings: Findings
    attempts: Mapping[Texts, Attempt]

    def changed(self) -> set[Texts]:
        moved = {member for decided, _ in self.repointings.values() for member, _ in decided.moves.values()}
        return moved | {key for key, attempt in self.attempts.items() if attempt.changes_rows}


class Rehearsal:
    def __init__(
        self, local: LocalCopy, histories: Histories, style: LoaderStyle, findings: Findings, scope: RepairScope
    ) -> None:
        self._local = local
        self._tables = local.tables
        self._histories = histories
        self._style = style
        self._findings = findings
        self._scope = scope
        self._now = now_of(local.bound)
        self._minds_windows = self._tables.bound.conventions.checks.get("fact_outside_window") != "off"
        self.skip_reasons: dict[Texts, str] = {}
        """For each member with a step left out, what that step would have done."""
        self.harmful_decisions: dict[Texts, str] = {}
        """The same, for a member's choices."""

    def settle(
        self, allowed: Mapping[Texts, Steps], decisions: Mapping[Texts, tuple[MemberDecision, Steps]]
    ) -> Rehearsed:
        """Each member gets the largest set of its allowed steps that harms nothing, which may be none.

        A decision comes with the steps that are allowed after it, and is taken whole or not at all.
        """
        options = {key: self._options(key, None, steps) for key, steps in allowed.items()}
        options |= {key: chain(self._options(key, *decided), options[key]) for key, decided in decisions.items()}
        attempts = {key: next(remaining) for key, remaining in options.items()}
        while True:
            outcome = self._run(attempts)
            harms = {key: harm for key in outcome.changed() if (harm := self._harm(key, outcome))}
            if not harms:
                return outcome
            self._discard(outcome.repaired)
            for key, harm in harms.items():
                failed, attempts[key] = attempts[key], next(options[key])
                self.skip_reasons.setdefault(key, harm)
                if failed.decision and not attempts[key].decision:
                    self.harmful_decisions[key] = self.skip_reasons.pop(key)

    def changes_current_rows(self, key: Texts, outcome: Rehearsed) -> bool:
        return _current(self._histories[key]) != _current(outcome.attempts[key].repaired.versions)

    def _options(self, key: Texts, decision: MemberDecision | None, allowed: Steps) -> Iterator[Attempt]:
        """From all the steps down to none, without repeats. Guesses are the first to go."""
        steps = sorted(allowed, key=lambda step: step.guess)
        tried = set()
        for size in range(len(steps), -1, -1):
            for chosen in combinations(steps, size):
                attempt = Attempt(self._take_steps(key, decision, chosen), REPOINT in chosen, decision)
                if (effect := (*attempt.repaired.changes, attempt.repoints)) not in tried:
                    tried.add(effect)
                    yield attempt

    def _take_steps(self, key: Texts, decision: MemberDecision | None, steps: Steps) -> Repaired:
        if decision is None:
            return take_steps(self._histories[key], self._style, steps, self._now)
        versions, was_open = decision.history.versions, {one.image: one.is_open for one in self._histories[key]}
        if any(version.is_open != was_open[version.image] for version in versions):
            steps = [*steps, CLEAR_FLAGS, SET_FLAGS]
        staying = take_steps(versions, self._style, steps, self._now)
        emptied = take_steps(decision.emptied, self._style, [CLEAR_FLAGS], self._now)
        return Repaired(staying.versions + emptied.versions, list(dict.fromkeys(staying.changes + emptied.changes)))

    def _harm(self, key: Texts, outcome: Rehearsed) -> str | None:
        decision = outcome.attempts[key].decision
        expected = () if decision is None else _FOLLOW_CHOICES + _FOLLOW_EMPTYING * bool(decision.emptied)
        before, after = self._findings[key], outcome.findings.get(key, [])
        known, remaining = {finding.id for finding in before}, {finding.id for finding in after}
        if new := sorted({finding.check for finding in after if finding.id not in known}.difference(expected)):
            return f"make a new finding ({', '.join(new)})"
        if decision and decision.history.loses_current_value(outcome.attempts[key].repaired.versions):
            return LOSE_CURRENT_VALUE
        # New duplicates would hide behind the old ones' finding, and a second run would delete one of them.
        taken = {change.step for change in outcome.attempts[key].repaired.changes}
        if taken > {REMOVE_TWINS} and any(finding.check == "exact_duplicate_row" for finding in after):
            return "make different rows identical"
        if self._minds_windows and any(key in decided.stranded for decided, _ in outcome.repointings.values()):
            return "leave facts outside the version that they point at, and they cannot be repointed"
        rehearsed = outcome.repaired.conventions.checks
        if any(f.accepted is not None and f.id not in remaining and rehearsed.get(f.check) != "off" for f in before):
            return "change an accepted finding"
        # The source is not copied. A member that agrees with it goes on doing so if its current rows stay the same.
        agrees = self._tables.bound.conventions.source and all(finding.check != "source_mismatch" for finding in before)
        if agrees and not decision and self.changes_current_rows(key, outcome):
            return "make the member's current row differ from the source"
        return None

    def _run(self, attempts: Mapping[Texts, Attempt]) -> Rehearsed:
        copy = self._local.bound
        in_order = ((key, attempts[key].decision) for key in sorted(attempts, key=_in_natural_order))
        decisions = {key: decision for key, decision in in_order if decision}
        edits = decided_edits(self._tables, self._histories, decisions) + self._dimension_edits(attempts)
        facts = [link.relation for link in copy.facts]
        repaired = bind(copy.name, copy.conventions, _edited(copy.relation, edits), facts, copy.calendars)
        after = self._histories | {key: attempt.repaired.versions for key, attempt in attempts.items()}
        repointer, repointings = Repointer(self._local, self._before_repointing(decisions), after), {}
        for link in range(len(facts)):
            if target := self._tables.pointer_target(link):
                allowed = partial(self._may_move, attempts, link, self._tables.fact_obstacle(link) is None)
                by_time = partial(repointer.decide, link=link, allowed=allowed)
                decided = self._repoint(repaired, link, decisions, by_time)
                lines = sorted(((*fact, surrogate) for fact, (_, surrogate) in decided.moves.items()), key=repr)
                planned = PlannedEdit(REPOINT, Edit("update", target.table, target.locator, target.changeable, lines))
                repointings[link] = (decided, planned)
                facts[link] = _edited(facts[link], [planned]) if lines else facts[link]
        repaired = bind(copy.name, copy.conventions, repaired.relation, facts, copy.calendars)
        return Rehearsed(edits, repointings, repaired, audit_again(repaired), dict(attempts))

    def _before_repointing(self, decisions: Mapping[Texts, MemberDecision]) -> Histories:
        """The versions that facts can still point at. One that had lost its window counts with the one it is given."""
        histories = dict(self._histories)
        for key, decision in decisions.items():
            sound = {version.image: version for version in histories[key] if version.has_length}
            histories[key] = [sound.get(version.image, version) for version in decision.history.versions]
        return histories

    def _repoint(
        self,
        repaired: BoundDimension,
        link: int,
        decisions: Mapping[Texts, MemberDecision],
        by_time: Callable[[BoundDimension], Repointing],
    ) -> Repointing:
        """A fact on a version that goes moves to its survivor, and is then checked by its time like any other."""
        forced = {fact: (key, sk) for key, one in decisions.items() for fact, sk in one.moves.get(link, {}).items()}
        if (target := self._tables.fact_target(link)) is None:
            return Repointing(forced)
        if not forced:
            return by_time(repaired)
        lines = [(*fact, survivor) for fact, (_, survivor) in forced.items()]
        edit = Edit("update", target.table, target.locator, target.changeable, lines)
        facts = [one.relation for one in repaired.facts]
        facts[link] = _edited(facts[link], [PlannedEdit(REPOINT, edit)])
        decided = by_time(bind(repaired.name, repaired.conventions, repaired.relation, facts, repaired.calendars))
        repaired.engine.session.workspace.drop(facts[link])
        moved_to = {fact: (survivor, *fact[1:]) for fact, (_, survivor) in forced.items()}
        onward = {fact: decided.moves.get(moved_to[fact], move) for fact, move in forced.items()}
        for one in decisions.values():
            for moved in {moved_to[fact] for fact in one.moves.get(link, ())} - one.on_survivors.get(link, set()):
                decided.moves.pop(moved, None)  # no fact has those cells before the repair
        decided.moves |= onward
        return decided

    def _may_move(self, attempts: Mapping[Texts, Attempt], link: int, writable: bool, key: Texts, cause: str) -> bool:
        if key not in attempts or not writable:
            return False
        table, scope = self._tables.bound.facts[link].name, self._scope
        decision = attempts[key].decision
        if cause == "fact_outside_window" and decision and (decision.history.moved or decision.retired):
            cause = DISPLACED
        check = "fact_outside_window" if cause == DISPLACED else cause
        findings = [found for found in self._findings[key] if (found.check, found.fact_table) == (check, table)]
        if cause == DISPLACED:  # moving these is part of shortening their version
            barred = check in scope.exclude or any(map(scope.protects, findings))
            return self._minds_windows and attempts[key].changes_rows and not barred
        return attempts[key].repoints and any(map(scope.selects, findings))

    def _dimension_edits(self, attempts: Mapping[Texts, Attempt]) -> list[PlannedEdit]:
        bound, table = self._tables.bound, self._tables.target.table
        lines: dict[RuleStep, list[Texts]] = {step: [] for step in STEPS}
        for key in sorted(attempts, key=_in_natural_order):
            for step, where, value in sorted(attempts[key].repaired.changes, key=lambda change: repr(change.where)):
                lines[step].append((*key, *where, value))
        window = (*bound.key, bound.valid_from, bound.valid_to)
        edits = []
        for step in (step for step in STEPS if lines[step]):
            if step is REMOVE_TWINS:
                edit = Edit("trim", table, window, (), lines[step])
            elif step in (CLEAR_FLAGS, SET_FLAGS) and bound.current_flag:
                edit = Edit("update", table, (*window, bound.current_flag), (bound.current_flag,), lines[step])
            else:
                edit = Edit("update", table, window, (bound.valid_to,), lines[step])
            edits.append(PlannedEdit(step, edit))
        return edits

    def _discard(self, repaired: BoundDimension) -> None:
        workspace, copy = repaired.engine.session.workspace, self._local.bound
        workspace.drop(repaired.relation)
        for facts, original in zip(repaired.facts, copy.facts, strict=True):
            if facts.relation is not original.relation:
                workspace.drop(facts.relation)


def _edited(original: Relation, edits: Sequence[PlannedEdit]) -> Relation:
    """A new copy, on which the edits' own SQL has run."""
    relation, writer = pull(original), original.engine.writer
    assert writer

    def in_the_copy(columns: Sequence[Column]) -> tuple[Column, ...]:
        found = (relation.column(described.name) for described in columns)
        return tuple(replace(described, name=described.alias or described.name) for described in found)

    parts = tuple(relation.source.text(part) for part in ("catalog", "db", "this"))
    table = Table(parts, in_the_copy(relation.columns))
    for _, edit in edits:
        where, sets = in_the_copy(edit.where), in_the_copy(edit.sets)
        statements = writer.statements(replace(edit, table=table, where=where, sets=sets), "rehearsal")
        run(relation.engine, statements.prepare)
        writer.load(relation.engine, statements.work, statements.work_columns, edit.lines)
        run(relation.engine, statements.change + statements.clean)
    return relation


def _current(versions: list[HistoryVersion]) -> list[int]:
    return [version.copies * (version.is_open or version.flagged) for version in versions]


def _in_natural_order(key: Texts) -> list[tuple[int, str]]:
    return [(len(text) if text.isdecimal() else 0, text) for text in (part or "" for part in key)]
