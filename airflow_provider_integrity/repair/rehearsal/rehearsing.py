"""Run the steps on a copy, audit it again, and leave out whatever makes a new finding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

from ...probe.relation import Relation
from ...probe.transfer import pull
from ...probe.types import Column
from ...probe.writers import writer_for
from ...probe.writers.base import run
from ...probe.writers.edits import Edit, Table, Texts
from ...scd2.dimension import BoundDimension
from ...scd2.opening.binding import bind
from ..rules.history import Histories, Version
from ..rules.mending import Mended, mend
from ..rules.notation import now_of
from ..rules.scope import Scope, Subjects
from ..rules.spelling import Spelling
from ..rules.steps import CLEAR_FLAGS, REMOVE_TWINS, REPOINT, SET_FLAGS, STEPS, Step
from ..tables.forecast import PlannedEdit
from .local_copy import LocalCopy, audit_again
from .repointing import DISPLACED, Repointer, Repointing


@dataclass
class Attempt:
    """Some of the steps that are allowed on a member, and what they do to it."""

    mended: Mended
    repoints: bool


@dataclass
class Outcome:
    edits: list[PlannedEdit]
    """Of the dimension."""
    repointings: dict[int, tuple[Repointing, PlannedEdit]]
    """By the position of the fact link."""
    repaired: BoundDimension
    findings: Subjects
    attempts: Mapping[Texts, Attempt] = field(default_factory=dict)

    def changed(self) -> set[Texts]:
        moved = {member for decided, _ in self.repointings.values() for member, _ in decided.moves.values()}
        return moved | {key for key, attempt in self.attempts.items() if attempt.mended.changes}


class Rehearsal:
    def __init__(
        self, local: LocalCopy, histories: Histories, spelling: Spelling, findings: Subjects, scope: Scope
    ) -> None:
        self._local = local
        self._tables = local.tables
        self._histories = histories
        self._spelling = spelling
        self._findings = findings
        self._scope = scope
        self._now = now_of(local.bound)
        self._minds_windows = self._tables.bound.conventions.checks.get("fact_outside_window") != "off"
        self.setbacks: dict[Texts, str] = {}
        """For each member with a step left out, what that step would have done."""

    def settle(self, allowed: Mapping[Texts, Sequence[Step]]) -> Outcome:
        """Each member gets the largest set of its allowed steps that harms nothing, which may be none."""
        options = {key: self._options(key, steps) for key, steps in allowed.items()}
        attempts = {key: next(remaining) for key, remaining in options.items()}
        while True:
            outcome = self._play(attempts)
            harms = {key: harm for key in outcome.changed() if (harm := self._harm(key, outcome))}
            if not harms:
                return outcome
            self._discard(outcome.repaired)
            for key, harm in harms.items():
                self.setbacks.setdefault(key, harm)
                attempts[key] = next(options[key])

    def changes_current_rows(self, key: Texts, outcome: Outcome) -> bool:
        return _current(self._histories[key]) != _current(outcome.attempts[key].mended.versions)

    def _options(self, key: Texts, allowed: Sequence[Step]) -> Iterator[Attempt]:
        """From all the steps down to none, without repeats. Guesses are the first to go."""
        steps = sorted(allowed, key=lambda step: step.guess)
        tried = set()
        for size in range(len(steps), -1, -1):
            for chosen in combinations(steps, size):
                attempt = Attempt(mend(self._histories[key], self._spelling, chosen, self._now), REPOINT in chosen)
                if (effect := (*attempt.mended.changes, attempt.repoints)) not in tried:
                    tried.add(effect)
                    yield attempt

    def _harm(self, key: Texts, outcome: Outcome) -> str | None:
        before, after = self._findings[key], outcome.findings.get(key, [])
        known, remaining = {finding.id for finding in before}, {finding.id for finding in after}
        if new := sorted({finding.check for finding in after if finding.id not in known}):
            return f"make a new finding ({', '.join(new)})"
        # New twins would hide behind the old ones' finding, and a second run would delete one of them.
        taken = {change.step for change in outcome.attempts[key].mended.changes}
        if taken > {REMOVE_TWINS} and any(finding.check == "exact_duplicate_row" for finding in after):
            return "make different rows identical"
        if self._minds_windows and any(key in decided.stranded for decided, _ in outcome.repointings.values()):
            return "leave facts outside the version that they point at, and they cannot be repointed"
        rehearsed = outcome.repaired.conventions.checks
        if any(f.accepted is not None and f.id not in remaining and rehearsed.get(f.check) != "off" for f in before):
            return "change an accepted finding"
        # The source is not copied. A member that agrees with it goes on doing so if its current rows stay the same.
        agrees = self._tables.bound.conventions.source and all(finding.check != "source_mismatch" for finding in before)
        if agrees and self.changes_current_rows(key, outcome):
            return "make the member's current row differ from the source"
        return None

    def _play(self, attempts: Mapping[Texts, Attempt]) -> Outcome:
        copy = self._local.bound
        edits = self._dimension_edits(attempts)
        facts = [link.relation for link in copy.facts]
        repaired = bind(copy.name, copy.conventions, _edited(copy.relation, edits), facts, copy.calendars)
        after = self._histories | {key: attempt.mended.versions for key, attempt in attempts.items()}
        repointer, repointings = Repointer(self._local, self._histories, after), {}
        for link in range(len(facts)):
            if target := self._tables.fact_target(link):
                allowed = partial(self._may_move, attempts, link, self._tables.fact_obstacle(link) is None)
                decided = repointer.decide(repaired, link, allowed)
                lines = sorted(((*fact, surrogate) for fact, (_, surrogate) in decided.moves.items()), key=repr)
                planned = PlannedEdit(REPOINT, Edit("update", target.table, target.locator, target.changeable, lines))
                repointings[link] = (decided, planned)
                facts[link] = _edited(facts[link], [planned]) if lines else facts[link]
        repaired = bind(copy.name, copy.conventions, repaired.relation, facts, copy.calendars)
        return Outcome(edits, repointings, repaired, audit_again(repaired), dict(attempts))

    def _may_move(self, attempts: Mapping[Texts, Attempt], link: int, writable: bool, key: Texts, cause: str) -> bool:
        if key not in attempts or not writable:
            return False
        table, scope = self._tables.bound.facts[link].name, self._scope
        check = "fact_outside_window" if cause == DISPLACED else cause
        findings = [found for found in self._findings[key] if (found.check, found.fact_table) == (check, table)]
        if cause == DISPLACED:  # moving these is part of shortening their version
            barred = check in scope.exclude or any(map(scope.protects, findings))
            return self._minds_windows and bool(attempts[key].mended.changes) and not barred
        return attempts[key].repoints and any(map(scope.selects, findings))

    def _dimension_edits(self, attempts: Mapping[Texts, Attempt]) -> list[PlannedEdit]:
        bound, table = self._tables.bound, self._tables.target.table
        lines: dict[Step, list[Texts]] = {step: [] for step in STEPS}
        for key in sorted(attempts, key=_in_natural_order):
            for step, where, value in sorted(attempts[key].mended.changes, key=lambda change: repr(change.where)):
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
    relation, writer = pull(original), writer_for(None, "duckdb")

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


def _current(versions: list[Version]) -> list[int]:
    return [version.copies * (version.is_open or version.flagged) for version in versions]


def _in_natural_order(key: Texts) -> list[tuple[int, str]]:
    return [(len(text) if text.isdecimal() else 0, text) for text in (part or "" for part in key)]
