"""Run every check on one dimension."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from ...model.baseline_entries import extent_of
from ...model.conventions import Severity
from ...model.result import Row
from ...probe.report_values import report_cell
from ...probe.sql import Node, Slot, sql
from ..binding.dimension import BoundDimension
from ..checks import CHECKS
from ..checks.selection import Selection
from ..finding_ids import Topic, digest
from ..sql.runner import QueryRunner, whole
from ..sql.values import at, col, texts_of
from . import fact_joins, table_profile
from .conditions import time_slots
from .convention_mismatch import Correction, may_be_another, true_interval, true_open_end
from .incremental import IncrementalScope, find_scope, usable_since
from .key_subsets import Subset, distinct_keys, with_keys
from .prefilters import Screening
from .source_mismatch import source_differences
from .table_profile import mass_expiries
from .violations import Evidence, damage_table

_SAMPLED_KEYS = 500


@dataclass(frozen=True)
class BareFinding:
    """A finding, without its impact or its rows."""

    id: str
    check: str
    severity: Severity
    key: Row | None
    column: str | None
    fact_table: str | None
    accepted: str | None
    signature: str
    """See `Entry.signature`."""
    member: str
    """The key's token. Empty for the whole table."""


@dataclass(frozen=True)
class Note:
    """A finding that is not in the table of damage."""

    topic: Topic
    message: str
    subject: str = ""
    extent: str = ""
    """See `extent_of`. Empty where the message says it all."""


class Detection:
    """What the checks found in one dimension. Making one runs them.

    Most findings stay in SQL, as the table `damage`, since there may be millions. The others are `notes`.
    """

    def __init__(self, bound: BoundDimension, since: datetime | None, runner: QueryRunner, *, screened: bool) -> None:
        self.bound, self.runner, self.selection = bound, runner, Selection(bound)
        self.notes: dict[str, Note] = {}
        """By id."""
        self.scope: IncrementalScope | None = None
        self.totals: Counter[str] = Counter()
        """Findings that are not accepted, by check."""
        self.accepted = 0
        self.misdeclared = False
        self.targets = self.selection.targets
        """Those that may still fire. In the end, those that did."""
        since = usable_since(bound, since)
        self._since, self._screened = since, screened
        timing = self.selection.timing
        with timing(["empty_table", "convention_mismatch"]):
            self.profile = table_profile.take_profile(bound, runner)
        with timing(target.check.id for target in self.targets):
            subset, screening = self._settle_conventions()
            self.evidence = self._gather_evidence(subset, screening)
            self.damage = self._find_damage()
            self.members = screening.members if screening and not since else table_profile.count_members(bound, runner)
        with timing(["type2_column_never_changes"]):
            self._check_table(subset, screening)
        with timing(["source_mismatch"]):
            if bound.source and self.selection.runs("source_mismatch"):
                for subject, message, extent in source_differences(self.bound, bound.source):
                    self._note(Note(Topic("source_mismatch"), message, subject, extent))

    def subjects(self) -> Iterator[BareFinding]:
        """Every finding, however many there are."""
        for id_, note in self.notes.items():
            yield self._subject(id_, note.topic, note.subject, digest(note.message))
        if self.damage is None:
            return
        runner, damage = self.runner.with_md5(self.damage)
        engine, id_of = runner.engine, self.runner.ids.id_of
        axis = replace(self.bound.axis, engine=engine)
        place = [col("member"), col("pointer"), *(axis.text(col(edge)) for edge in ("from_at", "to_at"))]
        query = sql(
            "SELECT id, target, subject, $signature FROM $damage GROUP BY id, target, subject",
            signature=engine.hash_sum(engine.portable_hash(place)),
            damage=at(damage, "d"),
        )
        for id_, target, subject, signature in runner.stream(query):
            yield self._subject(id_of(id_), self.selection.targets[target].topic, subject, f"{whole(signature):x}")

    def key(self, topic: Topic, subject: str) -> Row | None:
        """A subject as a report shows it, under the names that the conventions use."""
        if not subject:
            return None
        bound, texts = self.bound, texts_of(subject)
        if len(texts) > len(bound.key):  # an orphan, known only by its surrogate key
            link = next(link for link in bound.facts if link.name == topic.fact_table)
            assert link.surrogate and link.link.surrogate_key
            return {link.link.surrogate_key: report_cell(texts[-1], link.surrogate.type)}
        parts = zip(bound.conventions.business_key, texts, bound.key, strict=True)
        return {name: report_cell(text, described.type) for name, text, described in parts}

    def _settle_conventions(self) -> tuple[Subset, Screening | None]:
        """Screen the table. If it follows another convention, say so once and go on under that one."""
        if not self.selection.runs("convention_mismatch"):
            return self._screen()
        profile, settings = self.profile, []
        if may_be_another(profile.open_as_declared, profile.open_rows):
            settings += self._adopt(true_open_end(self.bound, profile.open_rows, self.runner))
        subset, screening = self._screen()
        in_doubt = not screening or may_be_another(screening.clean_handovers, screening.handovers)
        if in_doubt and (interval := self._adopt(true_interval(self.bound, self.runner))):
            settings += interval
            subset, screening = self._screen()
        if settings:
            self.misdeclared = True
            message = f"The table follows {' and '.join(settings)}. Declare that in place of the present setting."
            self._note(Note(Topic("convention_mismatch"), message))
        return subset, screening

    def _adopt(self, correction: Correction | None) -> list[str]:
        if correction is None:
            return []
        self.bound = correction.bound
        return [correction.setting]

    def _screen(self) -> tuple[Subset, Screening | None]:
        if self._since:
            self.scope = find_scope(self.bound, self._since, self.selection, self.runner)
        subset = self.scope.subset(self.bound) if self.scope else Subset.whole(self.bound)
        return subset, Screening(subset, self.targets, time_slots(self.bound), self.runner) if self._screened else None

    def _gather_evidence(self, subset: Subset, screening: Screening | None) -> Evidence:
        bound, runner, runs = self.bound, self.runner, self.selection.runs
        suspects = screening.suspects() if screening else subset
        if screening:
            self.targets = [target for target in self.targets if target.check.screen not in screening.found_nothing]
        in_scope = self.scope.rows if self.scope else bound
        expiries = []
        if suspects and runs("mass_expiry"):
            expiries = mass_expiries(bound, suspects.dimension if screening else in_scope, runner)
        if not expiries:
            self.targets = [target for target in self.targets if target.check.id != "mass_expiry"]
        placed = self._place_facts(suspects)
        unreferenced = None
        if runs("unreferenced_member"):
            members = screening.keys if screening else distinct_keys(bound, in_scope.members())
            unreferenced = fact_joins.unreferenced(in_scope, members, runner)
        slots: dict[str, Slot] = {**time_slots(bound), "expiries": list(map(bound.axis.literal, expiries))}
        history = suspects.dimension if suspects else None
        has_keyless_rows = self.profile.keyless_rows > 0
        occasions = {"mass_expiry": bound.axis.occasion(expiries[-1])} if expiries else {}
        facts = suspects.facts if suspects else []
        return Evidence(bound, slots, self.scope, history, has_keyless_rows, facts, placed, unreferenced, occasions)

    def _place_facts(self, suspects: Subset | None) -> dict[str, Node]:
        bound, runner, placed = self.bound, self.runner, {}
        for index, link in enumerate(bound.facts):
            fact_joins.warn_about_respelled_keys(bound, link, runner)
            if suspects:
                fact_joins.warn_about_unchecked(bound, link, suspects.facts[index], runner)
                if fact_joins.can_be_placed(link):
                    placed[link.name] = fact_joins.place(bound, link, suspects.facts[index], runner)
        return placed

    def _find_damage(self) -> Node | None:
        damage = damage_table(self.evidence, self.targets, self.selection, self.runner)
        if damage is None:
            return None
        query = "SELECT target, accepted, COUNT(DISTINCT id) FROM $damage GROUP BY target, accepted"
        counts = self.runner.rows(sql(query, damage=at(damage, "d")))
        for target, accepted, findings in counts:
            self._count(self.selection.targets[target].check.id, findings, accepted=bool(accepted))
        fired = {target for target, _, _ in counts}
        self.targets = [target for target in self.targets if target.number in fired]
        if self.runner.scratch:
            return damage if fired else None
        # Every later query works the damage out again, so leave out the rules that found none.
        return damage_table(self.evidence, self.targets, self.selection, self.runner)

    def _check_table(self, subset: Subset, screening: Screening | None) -> None:
        bound, check = self.bound, "type2_column_never_changes"
        if self.profile.rows == self.profile.placeholders:
            self.selection.not_run.setdefault(check, "the table is empty")
            if self.selection.runs("empty_table"):
                self._note(Note(Topic("empty_table"), CHECKS["empty_table"].summary))
        if self.selection.runs("duplicate_surrogate_key") and (faults := dict(self._shared_surrogates())):
            extent = extent_of((int(digest(fault), 16), repeats) for fault, repeats in faults.items())
            self._note(Note(Topic("duplicate_surrogate_key"), " ".join(faults), extent=extent))
        if self.selection.runs(check):
            samples = [self.scope.rows] if self.scope else []
            if screening and screening.members > _SAMPLED_KEYS:
                samples.insert(0, with_keys(subset.dimension, screening.sample(_SAMPLED_KEYS), self.runner))
            for name in table_profile.unchanging_columns(bound, samples, self.runner):
                self._note(Note(Topic(check, column=name), f"The tracked column {name} changes for no key."))

    def _shared_surrogates(self) -> Iterator[tuple[str, int]]:
        """The repeats that the check's rule cannot see, and how many there are."""
        if self.profile.placeholders > 1 and (repeats := table_profile.repeated_placeholders(self.bound, self.runner)):
            yield "The placeholder member is on more than one row, so the facts that point at it are doubled.", repeats
        for link in self.bound.facts:
            if repeats := fact_joins.respelled_surrogates(self.bound, link, self.runner):
                fault = f"A surrogate key is spelled in two ways, as 7 and 007, and {link.name} cannot tell them apart."
                yield fault, repeats

    def _note(self, note: Note) -> None:
        id_ = note.topic.finding_id(self.bound.name, note.subject)
        if id_ not in self.notes:
            self.notes[id_] = note
            self._count(note.topic.check, 1, accepted=id_ in self.selection.accepted)

    def _count(self, check: str, findings: int, *, accepted: bool) -> None:
        if accepted:
            self.accepted += findings
        else:
            self.totals[check] += findings

    def _subject(self, id_: str, topic: Topic, subject: str, signature: str) -> BareFinding:
        severity, accepted = self.selection.severity(topic.check), self.selection.accepted.get(id_)
        key = self.key(topic, subject)
        return BareFinding(
            id_, topic.check, severity, key, topic.column, topic.fact_table, accepted, signature, subject
        )


def detect(
    bound: BoundDimension, *, since: datetime | None = None, scratch: bool = True, screened: bool = True
) -> Detection:
    """Without `scratch`, a local table is audited as one on a server is: by SELECT alone, and so with no screens."""
    runner = QueryRunner(bound.engine, scratch=scratch and bound.relation.engine.is_local)
    return Detection(bound, since, runner, screened=screened and runner.scratch)
