"""A dimension and its facts as tables: where they are stored, and which steps their catalog allows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from ..changes.target_table import OpenTable, TargetTable, inspect_table, row_security
from ..changes.undo_records import UndoLog
from ..model.conventions import Conventions, Dimension, FactLink, Located
from ..model.errors import InputError
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.types import Column, Kind
from ..probe.user_sql import table_name
from ..probe.writing.edits import Table
from ..probe.writing.writer import LITERAL_KINDS
from ..scd2.binding.columns import bind
from ..scd2.binding.dimension import BoundDimension
from ..scd2.open_tables import WITH_HISTORY
from ..scd2.sql import key_casts
from ..storage.files import table_folder
from .rules import reasons
from .rules.steps import (
    CLEAR_FLAGS,
    CLOSE_GAPS,
    REMOVE_TWINS,
    REOPEN,
    REPOINT,
    RESPELL,
    SET_FLAGS,
    SHORTEN,
    STEPS,
    RuleStep,
)
from .rules.unconfirmed import STEP_KINDS, EditKind, barring


def written_name(place: Located, engine: Engine) -> tuple[str, ...]:
    """What a script calls a table or a file, without asking the database."""
    if place.table:
        return tuple(map(engine.stored_name, table_name(place.table, engine.dialect)))
    return (PurePath(table_folder(place.file or "")).name.split(".")[0].strip("*") or "dimension",)


def dimension_names(conventions: Conventions, database: Engine) -> set[tuple[str, ...]]:
    """The full name of each dimension that is a table of this database."""
    return {_full_name(dimension, database) for dimension in conventions.dimensions.values()} - {()}


def fact_names(conventions: Conventions, database: Engine, of: Collection[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """The same, of the fact tables of the dimensions that have these names."""
    dimensions = (one for one in conventions.dimensions.values() if one.facts and _full_name(one, database) in of)
    return {_full_name(link, database) for dimension in dimensions for link in dimension.facts} - {()}


def _full_name(place: Located, database: Engine) -> tuple[str, ...]:
    if place.table and (writer := database.writer):
        with suppress(InputError):  # a missing table matters only if it is in scope, and the audit then says so
            return inspect_table(database, writer, place.table)[1].full_name
    return ()


def look_up(place: Located, audited: Relation, database: Engine | None) -> OpenTable:
    writer = database.writer if database else None
    if database is None or writer is None or place.table is None:
        obstacle = "is in a database that repairs cannot write to" if place.table else "is a file"
        return audited, Table(written_name(place, audited.engine), audited.columns, obstacle=obstacle)
    if isinstance(place, Dimension) and audited.reading == WITH_HISTORY:
        kept = frozenset(audited.column(edge).name for edge in (place.valid_from, place.valid_to))
        obstacle = "is system-versioned, and only the server writes its history"
        return audited, Table(written_name(place, database), audited.columns, obstacle=obstacle, generated=kept)
    return inspect_table(database, writer, place.table)


def shared_links(conventions: Conventions, dimension: str, database: Engine | None) -> dict[int, str]:
    """By position, the dimension's fact links that must not be repointed, and why."""
    if database is None:
        return {}
    own, dialect = conventions.dimensions[dimension], database.dialect
    shared = {}
    for position, link in enumerate(own.facts):
        for name, other in conventions.dimensions.items():
            if _may_be_one_table(link, other, dialect):
                shared[position] = f"holds the dimension {name}, whose attributes no repair changes"
            for rival in (rival for rival in other.facts if _may_be_one_table(link, rival, dialect)):
                alike = (other is own or _may_be_one_table(own, other, dialect)) and _columns(rival) == _columns(link)
                if _columns(rival)[0] == _columns(link)[0] and not alike:
                    shared[position] = f"has another link by {link.surrogate_key}, which may want another version"
                if _columns(link)[0] in _cells_read(rival):
                    shared[position] = f"has a link that reads {link.surrogate_key} as a business_key or measure"
    return shared


def other_names(conventions: Conventions, dimension: str, database: Engine) -> list[str]:
    """The dimensions that are the same table as this one, and have fact links that it lacks."""
    own = conventions.dimensions[dimension]
    return [
        name
        for name, other in conventions.dimensions.items()
        if _may_be_one_table(own, other, database.dialect) and any(link not in own.facts for link in other.facts)
    ]


def _columns(link: FactLink) -> list[str | None]:
    time = link.time.model_dump().values() if link.time else ()
    return [setting and setting.casefold() for setting in (link.surrogate_key or "", *time, link.timezone)]


def _cells_read(link: FactLink) -> list[str]:
    return [column.casefold() for column in (*link.business_key, link.measure) if column]


def _may_be_one_table(left: Located, right: Located, dialect: str) -> bool:
    """A name that leaves out its schema may mean the table of any schema."""
    if left.table is None or right.table is None:
        return False
    names = (reversed(table_name(table, dialect)) for table in (left.table, right.table))
    return all(one.name.casefold() == other.name.casefold() for one, other in zip(*names, strict=False))


@dataclass(frozen=True)
class DimensionTables:
    bound: BoundDimension
    """Over the tables themselves, even where the audit read copies of them."""
    target: TargetTable
    fact_tables: list[Table]
    shared: dict[int, str]
    """By fact link, what else depends on its surrogate key."""
    hidden_rows: list[str]
    """A sentence for each table of which this connection may not see every row."""
    conventions: Conventions
    """The whole file, which knows its lines."""
    source: Relation | None
    calendars: list[OpenTable | None]
    """By fact link, its date dimension."""

    def barred(self, kind: EditKind, link: int | None = None) -> str | None:
        """Why such an edit must wait for unconfirmed fields to be checked. With `link`, no other link counts."""
        fields = [one.located(self.bound, self.conventions) for one in barring(self.bound, kind, link)]
        return reasons.unconfirmed(fields) if fields else None

    def stored(self) -> list[OpenTable]:
        """The dimension, then each link's facts."""
        facts = zip((link.relation for link in self.bound.facts), self.fact_tables, strict=True)
        return [(self.bound.relation, self.target.table), *facts]

    def fact_target(self, link: int) -> TargetTable | None:
        """None unless the facts point at versions, and have a time to be checked by."""
        return self.pointer_target(link) if self.bound.facts[link].event_time else None

    def pointer_target(self, link: int) -> TargetTable | None:
        """None if the facts do not point at versions."""
        facts = self.bound.facts[link]
        if facts.surrogate is None:
            return None
        locator = (facts.surrogate, *filter(None, [facts.event_time]), *facts.key)
        return TargetTable(self.fact_tables[link], locator, locator, (facts.surrogate,))

    def can_hold(self, link: int, surrogate: str) -> bool:
        """Whether the facts' column can. A float would round a large key, perhaps to another member's."""
        ours, theirs = self.bound.surrogate, self.bound.facts[link].surrogate
        return not (ours and theirs) or key_casts.has_same_text(surrogate, ours.type, theirs.type)

    def must_stay_distinct(self, link: int) -> bool:
        """A fact that comes to look like another may break a unique index, and undoing it takes a delete."""
        table, pointer = self.fact_tables[link], self.bound.facts[link].surrogate
        return bool(table.delete_hazard or (pointer and pointer.name in table.unique))

    def fact_obstacle(self, link: int, *, by_time: bool = True) -> str | None:
        """Why these facts cannot be repointed. To follow a version that goes to its survivor takes no event time."""
        target = self.fact_target(link) if by_time else self.pointer_target(link)
        facts, table = self.bound.facts[link], self.fact_tables[link]
        if reason := self.barred(EditKind.REPOINT, link):
            return reason
        if target is None:
            return f"The link to {facts.name} needs a surrogate_key and an event_time to be repaired."
        if facts.link.file or (table.obstacle and not self.target.table.obstacle):
            return f"{facts.name} {table.obstacle}, so its facts cannot be repointed."
        if facts.surrogate in (*facts.key, facts.measure):
            return f"The surrogate_key of {facts.name} is also its business_key or measure, which no repair changes."
        if link in self.shared:
            return f"{facts.name} {self.shared[link]}, so its rows are not repointed."
        return cannot_name(target.locator, facts.name) or cannot_set(table, target.changeable[0])

    def obstacles(self) -> dict[RuleStep, str]:
        """Why some steps cannot be taken on the dimension."""
        bound, table = self.bound, self.target.table
        if reason := cannot_name(bound.key, bound.name):
            return dict.fromkeys(STEPS, reason)
        if Kind.NULL in (bound.valid_from.type.kind, bound.valid_to.type.kind):
            return dict.fromkeys(STEPS, "Its window's columns have no type, since they hold no values.")
        found: dict[RuleStep, str] = {}
        if table.delete_hazard:
            found[REMOVE_TWINS] = f"The table {table.delete_hazard}, so deleting or restoring a copy could do harm."
        if bound.conventions.open_end is None and bound.valid_to.name in table.required:
            found |= dict.fromkeys((RESPELL, REOPEN), f"{bound.valid_to.name} cannot be NULL, as an open end is.")
        if reason := cannot_set(table, bound.valid_to):
            found |= dict.fromkeys((SHORTEN, CLOSE_GAPS, REOPEN, RESPELL), reason)
        if bound.current_flag and (reason := cannot_set(table, bound.current_flag)):
            found |= dict.fromkeys((CLEAR_FLAGS, SET_FLAGS), reason)
        # Facts are barred link by link: see `fact_obstacle`.
        return found | {
            step: why for step, kind in STEP_KINDS.items() if step is not REPOINT and (why := self.barred(kind))
        }

    def on_connection(self, log: UndoLog) -> "DimensionTables":
        """The same tables on the connection that writes."""
        (relation, table), *facts = (log.reopen(*stored) for stored in self.stored())
        calendars = _relations([stored and log.reopen(*stored) for stored in self.calendars])
        bound = bind(self.bound.name, self.bound.conventions, relation, [link for link, _ in facts], calendars)
        target, fact_tables = replace(self.target, table=table), [one for _, one in facts]
        return replace(self, bound=bound, target=target, fact_tables=fact_tables, hidden_rows=_hidden_rows(bound))


def inspect_tables(audited: BoundDimension, conventions: Conventions, database: Engine | None) -> DimensionTables:
    relation, table = look_up(audited.conventions, audited.relation, database)
    facts = [look_up(link.link, link.relation, database) for link in audited.facts]
    places = [link.time.calendar if link.time else None for link in audited.conventions.facts]
    calendars = [
        look_up(place, table, database) if place and table else None
        for place, table in zip(places, audited.calendars, strict=True)
    ]
    bound = bind(audited.name, audited.conventions, relation, [link for link, _ in facts], _relations(calendars))
    flag = bound.current_flag
    changeable = (bound.valid_to, flag) if flag and flag.name not in table.generated else (bound.valid_to,)
    target = TargetTable(table, tuple(bound.key), (*bound.key, bound.valid_from, *changeable), changeable)
    shared = shared_links(conventions, bound.name, database)
    hidden = _hidden_rows(replace(bound, source=audited.source))
    return DimensionTables(
        bound, target, [stored for _, stored in facts], shared, hidden, conventions, audited.source, calendars
    )


def _relations(calendars: Sequence[OpenTable | None]) -> list[Relation | None]:
    return [stored[0] if stored else None for stored in calendars]


def _hidden_rows(bound: BoundDimension) -> list[str]:
    relations = filter(
        None, [bound.relation, *(facts.relation for facts in bound.facts), *bound.calendars, bound.source]
    )
    return [sentence for relation in relations if (sentence := row_security(relation))]


def cannot_name(columns: Sequence[Column], table: str) -> str | None:
    odd = [described for described in columns if described.type.kind not in LITERAL_KINDS]
    return f"A script cannot name rows of {table} by {odd[0].name}, of type {odd[0].type}." if odd else None


def cannot_set(table: Table, described: Column) -> str | None:
    if described.name in table.generated:
        return f"{described.name} is a generated column."
    return f"A foreign key depends on {described.name}." if described.name in table.referenced else None
