"""Run the steps on a copy, audit it again, and leave out whatever makes a new finding."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, combinations

from ...changes.forecast import PlannedEdit
from ...probe.engines.registry import script_writer
from ...probe.relation import Relation
from ...probe.types import Column
from ...probe.workspace.transfer import pull
from ...probe.writing.edits import Edit, Table, Texts
from ...probe.writing.writer import run
from ...scd2.binding.columns import bind
from ...scd2.binding.dimension import BoundDimension
from ..decisions.choices import LOSE_CURRENT_VALUE
from ..decisions.edits import decided_edits
from ..decisions.validation import Ruling
from ..rules.history import Histories, HistoryVersion
from ..rules.loader_style import LoaderStyle
from ..rules.scope import RepairScope, Subjects
from ..rules.steps import CLEAR_FLAGS, REMOVE_TWINS, REPOINT, SET_FLAGS, STEPS, Mended, Step, mend
from ..rules.stored_times import now_of
from .local_copy import LocalCopy, audit_again
from .repointing import DISPLACED, Repointer, Repointing

_FOLLOW_CHOICES = ("redundant_version", "repeated_tombstone")
"""A choice may bring two like versions together, which harms no join."""
_FOLLOW_EMPTYING = ("zero_length_interval", "duplicate_valid_from", "current_not_latest")


@dataclass
class Attempt:
    """Some of the steps that are allowed on a member, and what they do to it."""

    mended: Mended
    repoints: bool
    ruling: Ruling | None = None
    """A person's choices, which come before the steps."""

    @property
    def changes_rows(self) -> bool:
        ruling = self.ruling
        return bool(self.mended.changes or (ruling and (ruling.decided.changes_rows or ruling.emptied)))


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
        return moved | {key for key, attempt in self.attempts.items() if attempt.changes_rows}


class Rehearsal:
    def __init__(
        self, local: LocalCopy, histories: Histories, spelling: LoaderStyle, findings: Subjects, scope: RepairScope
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
        self.harmful_rulings: dict[Texts, str] = {}
        """The same, for a member's choices."""

    def settle(
        self, allowed: Mapping[Texts, Sequence[Step]], rulings: Mapping[Texts, tuple[Ruling, Sequence[Step]]]
    ) -> Outcome:
        """Each member gets the largest set of its allowed steps that harms nothing, which may be none.

        A ruling comes with the steps that are allowed after it, and is taken whole or not at all.
        """
        options = {key: self._options(key, None, steps) for key, steps in allowed.items()}
        options |= {key: chain(self._options(key, *ruled), options[key]) for key, ruled in rulings.items()}
        attempts = {key: next(remaining) for key, remaining in options.items()}
        while True:
            outcome = self._play(attempts)
            harms = {key: harm for key in outcome.changed() if (harm := self._harm(key, outcome))}
            if not harms:
                return outcome
            self._discard(outcome.repaired)
            for key, harm in harms.items():
                failed, attempts[key] = attempts[key], next(options[key])
                self.setbacks.setdefault(key, harm)
                if failed.ruling and not attempts[key].ruling:
                    self.harmful_rulings[key] = self.setbacks.pop(key)

    def changes_current_rows(self, key: Texts, outcome: Outcome) -> bool:
        return _current(self._histories[key]) != _current(outcome.attempts[key].mended.versions)

    def _options(self, key: Texts, ruling: Ruling | None, allowed: Sequence[Step]) -> Iterator[Attempt]:
        """From all the steps down to none, without repeats. Guesses are the first to go."""
        steps = sorted(allowed, key=lambda step: step.guess)
        tried = set()
        for size in range(len(steps), -1, -1):
            for chosen in combinations(steps, size):
                attempt = Attempt(self._mend(key, ruling, chosen), REPOINT in chosen, ruling)
                if (effect := (*attempt.mended.changes, attempt.repoints)) not in tried:
                    tried.add(effect)
                    yield attempt

    def _mend(self, key: Texts, ruling: Ruling | None, steps: Sequence[Step]) -> Mended:
        if ruling is None:
            return mend(self._histories[key], self._spelling, steps, self._now)
        versions, was_open = ruling.decided.versions, {one.image: one.is_open for one in self._histories[key]}
        if any(version.is_open != was_open[version.image] for version in versions):
            steps = [*steps, CLEAR_FLAGS, SET_FLAGS]
        staying = mend(versions, self._spelling, steps, self._now)
        emptied = mend(ruling.emptied, self._spelling, [CLEAR_FLAGS], self._now)
        return Mended(staying.versions + emptied.versions, list(dict.fromkeys(staying.changes + emptied.changes)))

    def _harm(self, key: Texts, outcome: Outcome) -> str | None:
        ruling = outcome.attempts[key].ruling
        expected = () if ruling is None else _FOLLOW_CHOICES + _FOLLOW_EMPTYING * bool(ruling.emptied)
        before, after = self._findings[key], outcome.findings.get(key, [])
        known, remaining = {finding.id for finding in before}, {finding.id for finding in after}
        if new := sorted({finding.check for finding in after if finding.id not in known}.difference(expected)):
            return f"make a new finding ({', '.join(new)})"
        if ruling and ruling.decided.loses_current_value(outcome.attempts[key].mended.versions):
            return LOSE_CURRENT_VALUE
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
        if agrees and not ruling and self.changes_current_rows(key, outcome):
            return "make the member's current row differ from the source"
        return None

    def _play(self, attempts: Mapping[Texts, Attempt]) -> Outcome:
        copy = self._local.bound
        in_order = ((key, attempts[key].ruling) for key in sorted(attempts, key=_in_natural_order))
        rulings = {key: ruling for key, ruling in in_order if ruling}
        edits = decided_edits(self._tables, self._histories, rulings) + self._dimension_edits(attempts)
        facts = [link.relation for link in copy.facts]
        repaired = bind(copy.name, copy.conventions, _edited(copy.relation, edits), facts, copy.calendars)
        after = self._histories | {key: attempt.mended.versions for key, attempt in attempts.items()}
        repointer, repointings = Repointer(self._local, self._as_facts_knew_it(rulings), after), {}
        for link in range(len(facts)):
            if target := self._tables.pointer_target(link):
                allowed = partial(self._may_move, attempts, link, self._tables.fact_obstacle(link) is None)
                decided = self._repoint(repaired, link, rulings, partial(repointer.decide, link=link, allowed=allowed))
                lines = sorted(((*fact, surrogate) for fact, (_, surrogate) in decided.moves.items()), key=repr)
                planned = PlannedEdit(REPOINT, Edit("update", target.table, target.locator, target.changeable, lines))
                repointings[link] = (decided, planned)
                facts[link] = _edited(facts[link], [planned]) if lines else facts[link]
        repaired = bind(copy.name, copy.conventions, repaired.relation, facts, copy.calendars)
        return Outcome(edits, repointings, repaired, audit_again(repaired), dict(attempts))

    def _as_facts_knew_it(self, rulings: Mapping[Texts, Ruling]) -> Histories:
        """The versions that facts can still point at. One that had lost its window is judged by the one it is given."""
        histories = dict(self._histories)
        for key, ruling in rulings.items():
            sound = {version.image: version for version in histories[key] if version.has_length}
            histories[key] = [sound.get(version.image, version) for version in ruling.decided.versions]
        return histories

    def _repoint(
        self,
        repaired: BoundDimension,
        link: int,
        rulings: Mapping[Texts, Ruling],
        by_time: Callable[[BoundDimension], Repointing],
    ) -> Repointing:
        """A fact on a version that goes is handed to its heir, and then judged by its time like any other."""
        handed = {fact: (key, sk) for key, one in rulings.items() for fact, sk in one.handover.get(link, {}).items()}
        if (target := self._tables.fact_target(link)) is None:
            return Repointing(handed)
        if not handed:
            return by_time(repaired)
        lines = [(*fact, heir) for fact, (_, heir) in handed.items()]
        edit = Edit("update", target.table, target.locator, target.changeable, lines)
        facts = [one.relation for one in repaired.facts]
        facts[link] = _edited(facts[link], [PlannedEdit(REPOINT, edit)])
        decided = by_time(bind(repaired.name, repaired.conventions, repaired.relation, facts, repaired.calendars))
        repaired.engine.session.workspace.drop(facts[link])
        landings = {fact: (heir, *fact[1:]) for fact, (_, heir) in handed.items()}
        onward = {fact: decided.moves.get(landings[fact], move) for fact, move in handed.items()}
        for ruling in rulings.values():
            for landing in {landings[fact] for fact in ruling.handover.get(link, ())} - ruling.on_heirs.get(
                link, set()
            ):
                decided.moves.pop(landing, None)  # no fact has those cells before the repair
        decided.moves |= onward
        return decided

    def _may_move(self, attempts: Mapping[Texts, Attempt], link: int, writable: bool, key: Texts, cause: str) -> bool:
        if key not in attempts or not writable:
            return False
        table, scope = self._tables.bound.facts[link].name, self._scope
        ruling = attempts[key].ruling
        if cause == "fact_outside_window" and ruling and (ruling.decided.moved or ruling.retired):
            cause = DISPLACED
        check = "fact_outside_window" if cause == DISPLACED else cause
        findings = [found for found in self._findings[key] if (found.check, found.fact_table) == (check, table)]
        if cause == DISPLACED:  # moving these is part of shortening their version
            barred = check in scope.exclude or any(map(scope.protects, findings))
            return self._minds_windows and attempts[key].changes_rows and not barred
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
    relation, writer = pull(original), script_writer(None, "duckdb")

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
