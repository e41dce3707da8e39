"""Work out each member's choices, and refuse those that its tables, facts or conventions do not allow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from ...model.decisions import Decisions
from ...model.errors import InputError
from ...probe.types import NESTED, Column, Kind
from ...probe.writing.edits import Texts
from ...probe.writing.statements import LITERAL_KINDS
from ..evidence.references import referred_to, undeclared_keys
from ..rehearsal.local_copy import LocalCopy
from ..rules.history import Histories, HistoryVersion, Reader, stamp, start_of
from ..rules.loader_style import LoaderStyle, open_end_fits
from ..rules.stored_times import FOREVER, Notation
from ..rules.unconfirmed import EditKind
from ..tables.dimension import DimensionTables, cannot_name, cannot_set, other_names
from .choices import CannotDecideError, Chosen, Decided, Decider
from .matching import Wish, Wishes
from .moved_facts import Handover, Heirs

_ABOUT_TOMBSTONES = {"repeated_tombstone": True, "redundant_version": False}
_STALE = "the member's rows have changed since the decisions were written. Write them again"


@dataclass
class Ruling:
    """What is to be done to one member."""

    decided: Decided
    handover: Handover = field(default_factory=dict)
    on_heirs: dict[int, set[Texts]] = field(default_factory=dict)
    """By link, the facts that point at those versions already."""
    retired: set[str | None] = field(default_factory=set)
    """The surrogate keys that no fact may point at afterwards."""
    emptied: list[HistoryVersion] = field(default_factory=list)
    """Versions that lose their time and facts now, and can be deleted only by the next plan."""


def for_decisions(tables: DimensionTables) -> DimensionTables:
    """With starts and type 1 columns among the cells that may change."""
    bound, target = tables.bound, tables.target
    wanted = dict.fromkeys(one for one in (bound.valid_from, *bound.type1) if one not in (*bound.key, bound.surrogate))
    more = tuple(one for one in wanted if one not in target.changeable and not cannot_set(target.table, one))
    locator = dict.fromkeys((*target.locator, *filter(can_name_rows, more)))
    return replace(tables, target=replace(target, locator=tuple(locator), changeable=target.changeable + more))


def can_name_rows(described: Column) -> bool:
    return described.type.kind in LITERAL_KINDS - {Kind.FLOAT}


class Judge:
    def __init__(self, local: LocalCopy, histories: Histories, spelling: LoaderStyle, decisions: Decisions) -> None:
        self._tables, self._histories, self._spelling, self._decisions = local.tables, histories, spelling, decisions
        self._reader = Reader(local.tables.bound)
        self._heirs = Heirs(local)
        self.refusals: dict[Texts, str] = {}
        """Why a member's choices are not taken."""

    def rule(self, wishes: Wishes) -> dict[Texts, Ruling]:
        rulings = {}
        for key, own in wishes.by_member.items():
            try:
                rulings[key] = self._rule(key, own)
            except CannotDecideError as refusal:
                self.refusals[key] = str(refusal)
        for key, reason in list(self._through_undeclared_keys(rulings)):
            self.refusals.setdefault(key, reason)
        return {key: ruling for key, ruling in rulings.items() if key not in self.refusals}

    def _rule(self, key: Texts, wishes: Sequence[Wish]) -> Ruling:
        bound, history = self._tables.bound, self._histories.get(key)
        if history is None:
            raise CannotDecideError("the member has no rows, a date outside the calendar, or the placeholder row")
        now = stamp(history, self._tables.target.table)
        if any(wish.line.seen is not None and now not in wish.line.seen.split("-") for wish in wishes):
            raise CannotDecideError(_STALE)
        decided = Decider(history, self._spelling, self._reader, bound.type1).decide(list(map(self._chosen, wishes)))
        if obstacle := next(filter(None, self._obstacles(history, decided, wishes)), None):
            raise CannotDecideError(f"of this: {obstacle.removesuffix('.')}")
        if self._makes_twins(decided):
            raise CannotDecideError("two different rows would become the same. Keep one of them as well")
        ruling = Ruling(decided)
        ruling.handover = self._heirs.hand_over(key, decided)
        for link, moves in ruling.handover.items():
            ruling.on_heirs[link] = {fact for sk in set(moves.values()) for fact in self._heirs.facts[link].get(sk, ())}
        ruling.retired = {gone.version.surrogate for gone in self._heirs.retired(decided)}
        self._put_off_deletes(ruling)
        return ruling

    def _chosen(self, wish: Wish) -> Chosen:
        bound, line, spelling = self._tables.bound, wish.line, self._spelling
        of_its_finding = wish.finding.column if wish.finding.check == "type1_column_varies" else None
        chosen = Chosen(wish.choice, version=line.version)
        if wish.choice == "take_current" and of_its_finding:
            chosen = chosen._replace(column=bound.type1[bound.conventions.type1.index(of_its_finding)])
        if wish.choice == "merge" and line.choice is None:
            chosen = chosen._replace(deleted=_ABOUT_TOMBSTONES.get(wish.finding.check))
        if line.valid_from is not None:
            chosen = chosen._replace(start=self._point(wish, "valid_from", line.valid_from, spelling.starts))
        if line.sets_end:
            text = (line.valid_to or "open").strip()
            end = FOREVER if text.lower() == "open" else self._point(wish, "valid_to", text, spelling.ends)
            chosen = chosen._replace(end=end if end == FOREVER else end + spelling.step)
        return chosen

    def _point(self, wish: Wish, name: str, text: str, notation: Notation) -> int:
        """Written as the sample shows the column."""
        place = self._decisions.place(*wish.place, name)
        try:
            if notation.format is None and datetime.fromisoformat(text).tzinfo:
                raise ValueError("an offset")
            point = notation.read(text)
        except (ValueError, ArithmeticError):
            raise InputError(f"In {place}: write {name} as the sample shows that column, with no offset.") from None
        if not notation.can_hold(point):
            hint = " For an open end, write: open." * (name == "valid_to")
            raise InputError(f"In {place}: a column of type {notation.type} cannot hold this {name} exactly.{hint}")
        return point

    def _obstacles(
        self, history: list[HistoryVersion], decided: Decided, wishes: Sequence[Wish]
    ) -> Iterator[str | None]:
        tables, bound, table = self._tables, self._tables.bound, self._tables.target.table
        was = {version.image: version for version in history}
        moved = [(was[version.image], version) for version in decided.versions if version.image in decided.moved]
        yield cannot_name(bound.key, bound.name)
        if moved or decided.removed or any(wish.choice != "take_current" for wish in wishes):
            yield tables.barred(EditKind.SET_WINDOW)
        if any(wish.choice in ("extend_earlier", "extend_later", "reopen") for wish in wishes):
            yield tables.barred(EditKind.LENGTHEN)
        if any(wish.choice == "merge" for wish in wishes):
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

    def _makes_twins(self, decided: Decided) -> bool:
        bound, overwritten = self._tables.bound, decided.overwritten
        dating = (bound.valid_from, bound.valid_to, bound.current_flag)
        columns = [described for described in self._tables.target.table.stored if described not in dating]

        def row(version: HistoryVersion) -> tuple[object, ...]:
            cells = zip(columns, self._reader.cells(version, columns), strict=True)
            return (
                version.start,
                version.end,
                *(overwritten.get((version.image, c), (None, was))[1] for c, was in cells),
            )

        rows, touched = Counter(map(row, decided.versions)), {*decided.moved, *(image for image, _ in overwritten)}
        return any(version.image in touched and rows[row(version)] > 1 for version in decided.versions)

    @property
    def _can_open(self) -> bool:
        bound = self._tables.bound
        if self._spelling.open_end is None:
            return bound.valid_to.name not in self._tables.target.table.required
        return open_end_fits(self._spelling, bound.conventions.open_end)

    def _put_off_deletes(self, ruling: Ruling) -> None:
        """DuckDB's foreign keys go on seeing a repointed fact on its old version until the commit."""
        held = {fact[0] for link, moves in ruling.handover.items() if link in self._enforced_links for fact in moves}
        for gone in [gone for gone in ruling.decided.removed if gone.version.surrogate in held]:
            version = gone.version.clone()
            if version.has_length:
                if not self._spelling.can_end_at(start_of(version)):
                    raise CannotDecideError("the column cannot hold the new end")
                version.end, version.valid_to = start_of(version), self._spelling.spell_end(start_of(version))
            ruling.decided.removed.remove(gone)
            ruling.emptied.append(version)

    @cached_property
    def _enforced_links(self) -> set[int]:
        tables, engine = self._tables, self._tables.bound.engine
        keys = engine.declared_keys() if engine.checks_foreign_keys_early and tables.target.table.home else []
        pointers = {(key.table[-2:], part.casefold()) for key in keys if key.kind == "foreign" for part in key.columns}
        links = enumerate(zip(tables.fact_tables, (facts.surrogate for facts in tables.bound.facts), strict=True))
        return {link for link, (table, own) in links if own and (table.home, own.name.casefold()) in pointers}

    def _through_undeclared_keys(self, rulings: dict[Texts, Ruling]) -> Iterator[tuple[Texts, str]]:
        losing = {key: versions for key, ruling in rulings.items() if (versions := self._losing_time(key, ruling))}
        for foreign in undeclared_keys(self._tables) if losing else ():
            columns = [self._tables.bound.relation.column(part) for part in foreign.referred_columns]
            referred = referred_to(self._tables, foreign, list(losing))
            for key, versions in losing.items():
                if referred is None or any(self._reader.cells(one, columns) in referred for one in versions):
                    link = f"{'.'.join(foreign.table[-2:])} ({', '.join(foreign.columns)})"
                    yield key, f"the foreign key of {link} may refer to the version. Declare that link under facts"

    def _losing_time(self, key: Texts, ruling: Ruling) -> list[HistoryVersion]:
        """The versions that go, or that no longer cover all that they did."""
        after = {version.image: version for version in ruling.decided.versions}
        return [
            old
            for old in self._histories[key]
            if (new := after.get(old.image)) is None
            or (old.has_length and (start_of(new) > start_of(old) or new.end < old.end))
        ]
