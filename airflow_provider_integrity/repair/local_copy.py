"""A copy of some members, with their facts, in the run's own DuckDB."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..changes.target_table import Images, read_rows
from ..probe.relation import Relation
from ..probe.sql import Node, sql
from ..probe.types import INSTANTS, Column, Kind
from ..probe.workspace.transfer import load_texts, pull
from ..probe.writing.edits import Texts
from ..scd2.binding.columns import bind
from ..scd2.binding.dimension import BoundDimension, BoundFacts
from ..scd2.binding.time_columns import Lookup
from ..scd2.detection.detect import detect
from ..scd2.sql import key_casts
from ..scd2.sql.key_casts import read_as
from ..scd2.sql.nodes import at, named
from ..scd2.sql.values import cell, cell_text, exact
from .rules.history import Histories, HistoryVersion
from .rules.loader_style import LoaderStyle
from .rules.scope import Findings, by_member
from .tables import DimensionTables

_ZERO_DATE = re.compile(r"0000-|\d+-00|\d+-\d\d-00")
NOT_REHEARSED = (
    "business_key_variant",
    "convention_mismatch",
    "empty_table",
    "mass_expiry",
    "source_mismatch",
    "type2_column_never_changes",
)
"""Checks that need the whole table, and so say nothing about a copy of some members."""


@dataclass(frozen=True)
class LocalCopy:
    tables: DimensionTables
    images: Images
    """The members' rows."""
    others: Images
    """Rows of other members that share a surrogate key with these, or that these members' facts point at."""
    bound: BoundDimension
    """Over the copy, where `tables.bound` is over the user's own tables."""

    def histories(self, style: LoaderStyle) -> Histories:
        """Those of the members whose every row can be read and is theirs."""
        bound, target = self.tables.bound, self.tables.target
        states = self._states()
        key_of, window_of = target.getter(bound.key), target.getter([bound.valid_from, bound.valid_to])
        state_of = target.getter(_state_columns(bound))
        optional = (bound.current_flag, bound.surrogate, bound.loaded_at)
        places = [target.positions[described.name] if described else None for described in optional]
        placeholders = bound.placeholder_texts()
        histories: Histories = {}
        unreadable = set()
        for image, copies in self.images.items():
            valid_from, valid_to = window_of(image)
            try:
                is_open, odd_open_end, flagged, deleted = states[state_of(image)]
                version = HistoryVersion(
                    *style.window(valid_from, valid_to, is_open), valid_from, valid_to, copies=copies
                )
            except (KeyError, ValueError):
                unreadable.add(key_of(image))
                continue
            version.flagged, version.odd_open_end, version.deleted = flagged, odd_open_end, deleted
            version.image = image
            version.flag, version.surrogate, version.loaded_at = (None if n is None else image[n] for n in places)
            if version.surrogate in placeholders:
                unreadable.add(key_of(image))
            histories.setdefault(key_of(image), []).append(version)
        return {key: history for key, history in histories.items() if key not in unreadable}

    def near_duplicates(self) -> set[Texts]:
        """The members with rows that are equal in value but not stored alike."""
        key_of = self.tables.target.getter(self.tables.bound.key)
        return {key_of(cells) for cells, count in Counter(image[:-1] for image in self.images).items() if count > 1}

    @cached_property
    def members_by_surrogate(self) -> dict[str | None, set[Texts]]:
        bound, target = self.tables.bound, self.tables.target
        members = defaultdict(set)
        if bound.surrogate:
            key_of, place = target.getter(bound.key), target.positions[bound.surrogate.name]
            for image in self.images + self.others:
                members[image[place]].add(key_of(image))
        return members

    def _states(self) -> dict[Texts, tuple[bool, ...]]:
        """What the audit makes of each combination of end and flags."""
        copy = self.bound
        versions = copy.versions(*_texts(copy, _state_columns(copy)))
        query = "SELECT DISTINCT is_open, misspelled, flagged, deleted, COLUMNS('^text') FROM $versions"
        rows = copy.engine.rows(sql(query, versions=at(versions, "v")))
        return {row[4:]: tuple(map(bool, row[:4])) for row in rows}


def copy_members(tables: DimensionTables, keys: Collection[Texts]) -> LocalCopy:
    bound, target = tables.bound, tables.target
    images = target.read(bound.relation, keys)
    own = set(map(target.getter([bound.surrogate]), images)) - {(None,)} if bound.surrogate else set()
    pointed_at = set(own)
    facts = [_copy_facts(bound, link, keys, own, pointed_at) for link in bound.facts]
    others: Images = Counter()
    if bound.surrogate:
        holders = target.read(bound.relation, pointed_at - {(None,)}, by=[bound.surrogate])
        others.update({image: copies for image, copies in holders.items() if image not in images})
    rows = [image[:-1] for image in (images + others).elements()]
    relation = _stored_locally(bound.relation, target.table.columns, [rows], [bound.valid_from, bound.valid_to])
    switched_off = bound.conventions.checks | dict.fromkeys(NOT_REHEARSED, "off")
    conventions = bound.conventions.model_copy(update={"checks": switched_off, "source": None})
    calendars = [
        _copy_calendar(link.times.lookup) if link.times and link.times.lookup else None for link in bound.facts
    ]
    return LocalCopy(tables, images, others, bind(bound.name, conventions, relation, facts, calendars))


def audit_again(copy: BoundDimension) -> Findings:
    warnings = copy.engine.session.warnings
    said = len(warnings)
    findings = by_member(detect(copy, prefiltered=False).findings(), copy)
    del warnings[said:]  # they would repeat the first audit's, with the counts of the copy
    return findings


def locator_texts(copy: BoundDimension, link: int) -> list[Node]:
    """The cells by which a script names a fact."""
    facts = copy.facts[link]
    return _texts(copy, filter(None, (facts.surrogate, facts.event_time, *facts.key)))


def _texts(copy: BoundDimension, columns: Iterable[Column]) -> list[Node]:
    return [named(cell_text(copy.engine, one), f"text{index}") for index, one in enumerate(columns)]


def _state_columns(bound: BoundDimension) -> list[Column]:
    return [described for described in (bound.valid_to, bound.current_flag, bound.deleted_flag) if described]


def _copy_facts(
    bound: BoundDimension, facts: BoundFacts, keys: Collection[Texts], own: set[Texts], pointed_at: set[Texts]
) -> Relation:
    """The facts that name these members or point at their versions. What they point at is added to `pointed_at`."""
    linked = [facts.surrogate, *facts.key, facts.event_time, facts.measure]
    columns = list(dict.fromkeys(described for described in linked if described))
    all_facts = _joins_unlike_texts(bound, facts)

    def batches() -> Iterator[list[Texts]]:
        if facts.surrogate and not all_facts:
            yield from read_rows(facts.relation, columns, [facts.surrogate], own)
        if facts.key or all_facts:
            for batch in read_rows(facts.relation, columns, [] if all_facts else facts.key, keys):
                if facts.surrogate:
                    pointed_at.update(row[:1] for row in batch)
                yield [row for row in batch if all_facts or not facts.surrogate or row[:1] not in own]

    return _stored_locally(facts.relation, columns, batches(), [facts.event_time] if facts.event_time else [])


def _copy_calendar(lookup: Lookup) -> Relation:
    columns = list(dict.fromkeys([lookup.key, lookup.value.column]))
    return _stored_locally(lookup.table, columns, read_rows(lookup.table, columns, [], []), [lookup.value.column])


def _joins_unlike_texts(bound: BoundDimension, facts: BoundFacts) -> bool:
    """Whether keys join that are written differently, as 007 and 7 or a date and its midnight. Texts miss those."""
    pairs = [*zip(bound.key, facts.key, strict=False), (bound.surrogate, facts.surrogate)]
    if any(a and b and {a.type.kind, b.type.kind} == {Kind.DATE, Kind.TIMESTAMP} for a, b in pairs):
        return True
    for ours, theirs in pairs:
        if ours and theirs and key_casts.needs_conversion(ours.type, theirs.type):
            table, floats = (bound.relation, ours) if ours.type.kind is Kind.FLOAT else (facts.relation, theirs)
            large = key_casts.is_large(table.engine, cell(floats), floats.type)
            if table.engine.rows(table.select([sql("1")]).where(large).limit(1)):
                return True
    for key, side in ((bound.key_join, facts.key_side), (bound.surrogate_join, facts.surrogate_side)):
        for of_facts, described, meant in key.readings(side) if side.columns else ():
            table = facts.relation if of_facts else bound.relation
            text = exact(table.engine, described)
            unusual = sql("$text <> $read", text=text, read=read_as(table.engine, text, meant))
            if table.engine.rows(table.select([sql("1")]).where(unusual).limit(1)):
                return True
    return False


def _stored_locally(
    origin: Relation, columns: Sequence[Column], batches: Iterable[list[Texts]], times: Sequence[Column]
) -> Relation:
    """In the `times` columns, MySQL's zero dates become NULL, since DuckDB has no such instants."""

    def without_zero_dates(batch: list[Texts]) -> list[Texts]:
        for place in (columns.index(time) for time in times if time.type.kind in INSTANTS):
            batch = [
                (*row[:place], None, *row[place + 1 :]) if _ZERO_DATE.match(row[place] or "") else row for row in batch
            ]
        return batch

    return pull(load_texts(origin.engine.session, columns, map(without_zero_dates, batches), origin.label))
