"""Match a decisions file to the members, and refuse the choices that their tables, facts or conventions forbid."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from ...model.decisions import Choice, DecidedFinding, Decisions
from ...model.errors import InputError
from ...probe.sql import sql
from ...probe.types import NESTED, Column, Kind
from ...probe.writing.edits import Texts
from ...probe.writing.writer import LITERAL_KINDS
from ...scd2.detection.detect import DetectedFinding
from ...scd2.sql.nodes import at
from ..evidence.objections import undeclared_references
from ..local_copy import LocalCopy, locator_texts
from ..rules.history import Histories, HistoryVersion, VersionReader, start_of, state_hash
from ..rules.loader_style import LoaderStyle, open_end_fits
from ..rules.scope import Findings, RepairScope
from ..rules.stored_times import FOREVER, TimeCodec
from ..rules.unconfirmed import EditKind
from ..tables import DimensionTables, cannot_name, cannot_set, other_names
from .choices import CannotDecideError, Chosen, DecidedHistory, Decider, Removal

_ABOUT_TOMBSTONES = {"repeated_tombstone": True, "redundant_version": False}
_STALE = "the member's rows have changed since the decisions were written. Write them again"
FactMoves = dict[int, dict[Texts, str]]
"""By link, each fact's new surrogate key."""


class MatchedChoice(NamedTuple):
    choice: Choice
    finding: DetectedFinding
    line: DecidedFinding
    place: tuple[str | int, ...]
    """Of the line, in the decisions."""


@dataclass
class MatchedChoices:
    by_member: dict[Texts, list[MatchedChoice]] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    """The findings that have a choice."""
    listed: set[str] = field(default_factory=set)
    gone: int = 0
    """Lines with a choice whose findings are no longer there."""


def match_decisions(dimension: str, findings: Findings, scope: RepairScope) -> MatchedChoices:
    matches = MatchedChoices()
    if scope.decisions is None:
        return matches
    known = {finding.id: (key, finding) for key, own in findings.items() for finding in own}
    for index, group in (pair for pair in enumerate(scope.decisions.groups) if pair[1].dimension == dimension):
        own_choice = [line for line in group.findings if line.choice]
        # The hash of its rows still names the member when the finding that was singled out has closed.
        members = {known[line.id][0] for line in own_choice if line.id in known}
        hashes = {line.seen for line in own_choice if line.seen}
        decided = set()
        for number, line in enumerate(group.findings):
            matches.listed.add(line.id)
            key, finding = known.get(line.id, (None, None))
            choice = line.choice or ("leave" if key in members or line.seen in hashes else group.choice)
            if choice != "leave" and finding is None:
                matches.gone += 1
            elif choice != "leave" and key and finding and scope.selects(finding):
                place = ("groups", index, "findings", number)
                matches.by_member.setdefault(key, []).append(MatchedChoice(choice, finding, line, place))
                decided.add(key)
        matches.ids.update(line.id for line in group.findings if line.id in known and known[line.id][0] in decided)
    return matches


@dataclass
class MemberDecision:
    """What is to be done to one member."""

    history: DecidedHistory
    moves: FactMoves
    on_survivors: dict[int, set[Texts]]
    """By link, the facts that point at the survivors already."""
    retired: set[str | None]
    """The surrogate keys that no fact may point at afterwards."""
    emptied: list[HistoryVersion] = field(default_factory=list)
    """Versions that lose their time and facts now, and can be deleted only by the next plan."""

    @property
    def changes_rows(self) -> bool:
        history = self.history
        return bool(history.removed or history.moved or history.overwritten or self.emptied)


def for_decisions(tables: DimensionTables) -> DimensionTables:
    """With starts and type 1 columns among the cells that may change."""
    bound, target = tables.bound, tables.target
    wanted = dict.fromkeys(one for one in (bound.valid_from, *bound.type1) if one not in (*bound.key, bound.surrogate))
    more = tuple(one for one in wanted if one not in target.changeable and not cannot_set(target.table, one))
    locator = dict.fromkeys((*target.locator, *filter(can_name_rows, more)))
    return replace(tables, target=replace(target, locator=tuple(locator), changeable=target.changeable + more))


def can_name_rows(described: Column) -> bool:
    return described.type.kind in LITERAL_KINDS - {Kind.FLOAT}


class ChoiceValidator:
    def __init__(self, local: LocalCopy, histories: Histories, style: LoaderStyle, decisions: Decisions) -> None:
        self._tables, self._histories, self._style, self._decisions = local.tables, histories, style, decisions
        self._reader = VersionReader(local.tables.bound)
        self._mover = FactMover(local)
        self.refusals: dict[Texts, str] = {}
        """Why a member's choices are not taken."""

    def validate(self, matches: MatchedChoices) -> dict[Texts, MemberDecision]:
        decisions = {}
        for key, own in matches.by_member.items():
            try:
                decisions[key] = self._validate(key, own)
            except CannotDecideError as refusal:
                self.refusals[key] = str(refusal)
        losing = {key: versions for key, one in decisions.items() if (versions := self._losing_time(key, one))}
        for key, table, columns, _ in undeclared_references(self._tables, losing):
            link = f"{table} ({', '.join(columns)})"
            reason = f"the foreign key of {link} may refer to the version. Declare that link under facts"
            self.refusals.setdefault(key, reason)
        return {key: decision for key, decision in decisions.items() if key not in self.refusals}

    def _validate(self, key: Texts, matches: Sequence[MatchedChoice]) -> MemberDecision:
        bound, history = self._tables.bound, self._histories.get(key)
        if history is None:
            raise CannotDecideError("the member has no rows, a date outside the calendar, or the placeholder row")
        now = state_hash(history, self._tables.target.table)
        if any(match.line.seen is not None and now not in match.line.seen.split("-") for match in matches):
            raise CannotDecideError(_STALE)
        decided = Decider(history, self._style, self._reader, bound.type1).decide(list(map(self._chosen, matches)))
        if obstacle := next(filter(None, self._obstacles(history, decided, {one.choice for one in matches})), None):
            raise CannotDecideError(f"of this: {obstacle.removesuffix('.')}")
        if self._makes_duplicates(decided):
            raise CannotDecideError("two different rows would become the same. Keep one of them as well")
        mover, moves = self._mover, self._mover.moves(key, decided)
        there = {n: {fact for sk in set(moves[n].values()) for fact in mover.facts[n].get(sk, ())} for n in moves}
        retired = {gone.version.surrogate for gone in mover.retired(decided)}
        decision = MemberDecision(decided, moves, there, retired)
        self._put_off_deletes(decision)
        return decision

    def _chosen(self, match: MatchedChoice) -> Chosen:
        bound, line, style = self._tables.bound, match.line, self._style
        chosen = Chosen(match.choice, version=line.version)
        if match.choice == "take_current" and match.finding.check == "type1_column_varies" and match.finding.column:
            chosen = chosen._replace(column=bound.type1[bound.conventions.type1.index(match.finding.column)])
        if match.choice == "merge" and line.choice is None:
            chosen = chosen._replace(deleted=_ABOUT_TOMBSTONES.get(match.finding.check))
        if line.valid_from is not None:
            chosen = chosen._replace(start=self._point(match, "valid_from", line.valid_from, style.starts))
        if line.sets_end:
            text = (line.valid_to or "open").strip()
            end = FOREVER if text.lower() == "open" else self._point(match, "valid_to", text, style.ends)
            chosen = chosen._replace(end=end if end == FOREVER else end + style.step)
        return chosen

    def _point(self, match: MatchedChoice, name: str, text: str, codec: TimeCodec) -> int:
        """Written as the sample shows the column."""
        place = self._decisions.place(*match.place, name)
        try:
            if codec.format is None and datetime.fromisoformat(text).tzinfo:
                raise ValueError("an offset")
            point = codec.read(text)
        except (ValueError, ArithmeticError):
            raise InputError(f"In {place}: write {name} as the sample shows that column, with no offset.") from None
        if not codec.can_hold(point):
            hint = " For an open end, write: open." * (name == "valid_to")
            raise InputError(f"In {place}: a column of type {codec.type} cannot hold this {name} exactly.{hint}")
        return point

    def _obstacles(
        self, history: list[HistoryVersion], decided: DecidedHistory, choices: set[Choice]
    ) -> Iterator[str | None]:
        tables, bound, table = self._tables, self._tables.bound, self._tables.target.table
        was = {version.image: version for version in history}
        moved = [(was[version.image], version) for version in decided.versions if version.image in decided.moved]
        yield cannot_name(bound.key, bound.name)
        if moved or decided.removed or choices - {"take_current"}:
            yield tables.barred(EditKind.SET_WINDOW)
        if choices & {"extend_earlier", "extend_later", "reopen"}:
            yield tables.barred(EditKind.LENGTHEN)
        if "merge" in choices:
            yield tables.barred(EditKind.MERGE)
        if any(old.start != new.start for old, new in moved):
            yield cannot_set(table, bound.valid_from)
            if bound.valid_from not in tables.target.changeable:
                yield f"{bound.valid_from.name} is part of a key."
        if any(old.end != new.end for old, new in moved):
            yield cannot_set(table, bound.valid_to)
        if any(new.is_open and not old.is_open for old, new in moved) and not self._can_open:
            yield f"{bound.valid_to.name} cannot hold the declared open_end."
        for column in {column for _, column in decided.overwritten}:
            yield tables.barred(EditKind.SET_TYPE1) or cannot_set(table, column)
            if column not in tables.target.changeable or column.type.kind in NESTED:
                yield f"A script cannot set {column.name}, of type {column.type}."
        if decided.removed and table.delete_hazard:
            yield f"The table {table.delete_hazard}, so deleting or restoring a row could do harm."
        if decided.removed and (others := other_names(tables.conventions, bound.name, bound.engine)):
            yield f"The table is also declared as {others[0]}. Declare it once, with all of its fact links."
        columns = [described for described in table.stored if can_name_rows(described)]
        names = [self._reader.cells(version, [*columns, bound.valid_from, bound.valid_to]) for version in history]
        touched = {gone.version.image for gone in decided.removed} | set(decided.moved)
        alike = Counter(names)
        if any(one.image in touched and alike[name] > 1 for one, name in zip(history, names, strict=True)):
            yield "Two versions differ only in columns by which a script cannot name a row."

    def _makes_duplicates(self, decided: DecidedHistory) -> bool:
        bound, overwritten = self._tables.bound, decided.overwritten
        dating = (bound.valid_from, bound.valid_to, bound.current_flag)
        columns = [described for described in self._tables.target.table.stored if described not in dating]

        def row(version: HistoryVersion) -> tuple[object, ...]:
            cells = zip(columns, self._reader.cells(version, columns), strict=True)
            values = (overwritten.get((version.image, c), (None, was))[1] for c, was in cells)
            return version.start, version.end, *values

        rows, touched = Counter(map(row, decided.versions)), {*decided.moved, *(image for image, _ in overwritten)}
        return any(version.image in touched and rows[row(version)] > 1 for version in decided.versions)

    @property
    def _can_open(self) -> bool:
        bound = self._tables.bound
        if self._style.open_end is None:
            return bound.valid_to.name not in self._tables.target.table.required
        return open_end_fits(self._style, bound.conventions.open_end)

    def _put_off_deletes(self, decision: MemberDecision) -> None:
        """DuckDB's foreign keys go on seeing a repointed fact on its old version until the commit."""
        held = {fact[0] for link, moves in decision.moves.items() if link in self._enforced_links for fact in moves}
        for gone in [gone for gone in decision.history.removed if gone.version.surrogate in held]:
            version = gone.version.clone()
            if version.has_length:
                if not self._style.can_end_at(start_of(version)):
                    raise CannotDecideError("the column cannot hold the new end")
                version.end, version.valid_to = start_of(version), self._style.write_end(start_of(version))
            decision.history.removed.remove(gone)
            decision.emptied.append(version)

    @cached_property
    def _enforced_links(self) -> set[int]:
        tables, engine = self._tables, self._tables.bound.engine
        keys = engine.declared_keys() if engine.checks_foreign_keys_early and tables.target.table.full_name else []
        pointers = {(key.table[-2:], part.casefold()) for key in keys if key.kind == "foreign" for part in key.columns}
        links = enumerate(zip(tables.fact_tables, (facts.surrogate for facts in tables.bound.facts), strict=True))
        return {link for link, (table, own) in links if own and (table.full_name, own.name.casefold()) in pointers}

    def _losing_time(self, key: Texts, decision: MemberDecision) -> list[HistoryVersion]:
        """The versions that go, or that no longer cover all that they did."""
        after = {version.image: version for version in decision.history.versions}
        return [
            old
            for old in self._histories[key]
            if (new := after.get(old.image)) is None
            or (old.has_length and (start_of(new) > start_of(old) or new.end < old.end))
        ]


class FactMover:
    """Moves the facts of a version that goes to one that stays. If a single one cannot follow, the version stays."""

    def __init__(self, local: LocalCopy) -> None:
        self._local, self._tables, self._members = local, local.tables, local.members_by_surrogate

    def retired(self, decided: DecidedHistory) -> list[Removal]:
        """The removals that take a surrogate key out of the member's history."""
        staying = {version.surrogate for version in decided.versions} | {None}
        return [gone for gone in decided.removed if gone.version.surrogate not in staying]

    def moves(self, key: Texts, decided: DecidedHistory) -> FactMoves:
        """Raises CannotDecideError."""
        moves: FactMoves = {}
        for gone in self.retired(decided):
            if self._members[gone.version.surrogate] != {key}:
                raise CannotDecideError("another member has the surrogate key of a version that would go")
            for link, by_pointer in self.facts.items():
                if facts := by_pointer.get(gone.version.surrogate):
                    survivor = self._new_surrogate(key, decided, gone, link)
                    if any(fact[0] != gone.version.surrogate for fact in facts):
                        raise CannotDecideError("facts spell a surrogate key in their own way, and cannot be repointed")
                    moves.setdefault(link, {}).update(dict.fromkeys(facts, survivor))
        for link, own in moves.items():
            self._refuse_collisions(link, own)
        return moves

    @cached_property
    def facts(self) -> dict[int, dict[str | None, set[Texts]]]:
        """By link, and by the surrogate key that they join to, the facts as a script names them."""
        copy, found = self._local.bound, dict[int, dict[str | None, set[Texts]]]()
        for link, facts in enumerate(copy.facts):
            if facts.surrogate:
                query = sql(
                    "SELECT DISTINCT $pointer, COLUMNS('^text') FROM $facts WHERE sk IS NOT NULL",
                    pointer=copy.surrogate_join.text(sql("sk"), 0, facts.surrogate_side),
                    facts=at(copy.fact_rows(facts).select(*locator_texts(copy, link)), "f"),
                )
                found[link] = defaultdict(set)
                for row in copy.engine.rows(query):
                    found[link][row[0]].add(row[1:])
        return found

    def _new_surrogate(self, key: Texts, decided: DecidedHistory, gone: Removal, link: int) -> str:
        survivor = gone.survivor
        if obstacle := self._tables.fact_obstacle(link, by_time=False):
            raise CannotDecideError(f"facts point at a version that would go. {obstacle.removesuffix('.')}")
        if survivor is None or (survivor.deleted and not gone.version.deleted):
            raise CannotDecideError("facts point at a version that would go, and no live version takes its place")
        surrogate = survivor.surrogate
        is_shared = sum(one.surrogate == surrogate for one in decided.versions) > 1 or self._members[surrogate] != {key}
        if surrogate is None or is_shared:
            raise CannotDecideError("the version that would take over facts has no surrogate key of its own")
        if not self._tables.can_hold(link, surrogate):
            raise CannotDecideError("the facts' column cannot hold the surrogate key of the version that stays")
        return surrogate

    def _refuse_collisions(self, link: int, moves: dict[Texts, str]) -> None:
        if self._tables.must_stay_distinct(link):
            moved_to = Counter((survivor, *fact[1:]) for fact, survivor in moves.items())
            if any(n > 1 or fact in self.facts[link].get(fact[0], ()) for fact, n in moved_to.items()):
                name = self._tables.bound.facts[link].name
                raise CannotDecideError(f"two facts of {name} would come to have the same keys and time")
