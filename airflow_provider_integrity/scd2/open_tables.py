"""Open the tables and files that a conventions file names, and put each dimension where it can meet its facts."""

from collections.abc import Sequence
from dataclasses import replace

from ..model.conventions import Conventions, Dimension, FactLink, Located
from ..model.errors import InputError, nearest
from ..model.quantities import parse_instant
from ..model.read_options import ReadOptions
from ..probe.engines.base import Engine
from ..probe.relation import Relation, name_key
from ..probe.session import Session
from ..probe.sql import aliased
from ..probe.types import Kind
from ..probe.workspace.transfer import pull
from ..sources.lakes.catalog import at_version
from ..sources.locations import open_side
from ..storage.files import resolved
from .binding.columns import bind, source_spec
from .binding.dimension import BoundDimension
from .binding.text_types import assume_types, dimension_types, link_types, with_types
from .checked_types import check_types
from .checks import CHECKS

WITH_HISTORY = {"system_time": "all"}
"""The `reading` of a system-versioned table whose history is audited."""


def open_dimensions(session: Session, conventions: Conventions, database: Engine | None) -> list[BoundDimension]:
    """Every name is checked before any table is scanned."""
    for name, dimension in conventions.dimensions.items():
        for check in dimension.checks.keys() - CHECKS.keys():
            place = conventions.place("dimensions", name, "checks", check)
            raise InputError(f"In {place}: there is no check {check!r}. {nearest(check, CHECKS)}")
    opened, opener = [], _Opener(session, database)
    for name, declared in conventions.dimensions.items():
        parts: list[Dimension | FactLink] = [declared, *declared.facts]
        relations = [opener.open(part, name) for part in parts]
        if withheld := relations[0].unreadable:
            session.warn(
                f"This role may not read {withheld} of {relations[0].label}, so the checks that compare"
                " whole rows, or rows with their source, leave that out."
            )
        relations = [relation.readable() for relation in relations]
        dimension, relations[0] = _with_history(name, declared, relations[0])
        required = [link_types(link, dimension) for link in dimension.facts]
        table, *facts = map(assume_types, relations, [dimension_types(dimension), *(own for own, _ in required)])
        calendars = [opener.calendar(link, name) for link in dimension.facts]
        assumed = [table and assume_types(table, types) for table, (_, types) in zip(calendars, required, strict=True)]
        bound = bind(name, dimension, table, facts, assumed)
        source = opener.open(dimension.source, name) if dimension.source else None
        if source:
            source_spec(bound, source)
        opened.append((bound, relations, calendars, source))
    check_types(opened)
    dimensions = [
        replace(_on_one_engine(bound, tables, calendars, database), source=source)
        for bound, tables, calendars, source in opened
    ]
    for bound in dimensions:
        _refuse_timeless_facts(bound)
    return dimensions


def _with_history(name: str, dimension: Dimension, table: Relation) -> tuple[Dimension, Relation]:
    """The rows to audit, and the conventions with the open end that the server writes."""
    engine = table.engine
    if not dimension.table or (versions := engine.system_versions(table)) is None:
        return dimension, table
    if name_key(dimension.valid_to) != name_key(versions.end):
        engine.session.warn(
            f"{name} is system-versioned, and its history was not audited: only the rows that it holds now. To audit"
            f" that, declare valid_from: {versions.start} and valid_to: {versions.end}."
        )
        return dimension, table
    rows = replace(versions.rows(), reading=dict(WITH_HISTORY))
    end = rows.column(versions.end)
    current = engine.rows(table.select([aliased(engine.text(rows.cell(end.name), end.type), "written")]).limit(1))
    for (text,) in current:
        open_end = int(text) if end.type.kind is Kind.INTEGER else parse_instant(text)
        dimension = dimension.model_copy(update={"open_end": open_end})
    return dimension, rows


def _refuse_timeless_facts(bound: BoundDimension) -> None:
    """Under a wrong format or lookup no fact would be outside its window, and the audit would pass."""
    for link in bound.facts:
        if link.times and link.times.are_all_unreadable():
            raise InputError(f"No row of {link.name} has a {link.times.needs}. Correct the event_time of that link.")


class _Opener:
    """A lake table that is named twice is opened once, so that the whole run sees one version of it."""

    def __init__(self, session: Session, database: Engine | None) -> None:
        self._session, self._database = session, database
        self._pinned: dict[str, Relation] = {}

    def open(self, part: Located, dimension: str) -> Relation:
        place = part.model_dump_json(include={"table", "file", "read"})
        relation = self._pinned.get(place) or self._open(part, dimension)
        if relation.is_read_anew:
            self._pinned[place] = relation
        return relation

    def calendar(self, link: FactLink, dimension: str) -> Relation | None:
        calendar = link.time and link.time.calendar
        return self.open(calendar, dimension).readable() if calendar else None

    def _open(self, part: Located, dimension: str) -> Relation:
        if part.file:
            resolve = self._session.settings.resolve_url or str
            location = resolved(resolve(part.file)) if "://" in part.file else part.file
            return open_side(self._session, location, part.read)
        if self._database is None:
            raise InputError(f"{dimension} reads {part.table or 'a query'}, so give the database that holds it.")
        database = at_version(self._database, part.read or ReadOptions())
        return database.table(part.table) if part.table else database.query(getattr(part, "query", ""))


def _on_one_engine(
    bound: BoundDimension, relations: Sequence[Relation], calendars: Sequence[Relation | None], database: Engine | None
) -> BoundDimension:
    """The dimension and its facts on one engine, with real types."""
    conventions, session = bound.conventions, bound.engine.session
    on_a_server = [relation.engine.path == "pushdown" for relation in filter(None, [*relations, *calendars])]
    table, *facts = relations
    if not all(on_a_server):
        if any(on_a_server):
            session.warn(f"{bound.name} joins files to tables, so the tables were copied to this machine.")
        as_written = [*conventions.business_key, conventions.surrogate_key]
        if conventions.current_value is not None:
            as_written.append(conventions.current_flag)
        table = with_types(_local(table), dimension_types(conventions), table, as_written)
        facts = [
            _local_facts(relation, link, conventions, table)
            for relation, link in zip(facts, conventions.facts, strict=True)
        ]
        calendars = [
            calendar and _local_calendar(calendar, link, conventions)
            for calendar, link in zip(calendars, conventions.facts, strict=True)
        ]
        if database and any(relation and relation.engine is database for relation in (table, *facts, *calendars)):
            # Only the database's own cursor knows its tables by their short names. Any cursor can read a file.
            table, *facts = (replace(relation, engine=database) for relation in (table, *facts))
    return bind(
        bound.name, conventions, table, facts, calendars, [relation.untyped is not None for relation in relations]
    )


def _text_keys(link: FactLink, conventions: Dimension, table: Relation) -> list[str | None]:
    """The facts' key columns that are joined to text. Joined to a number, 7.0 is 7."""
    pairs = zip(
        [link.surrogate_key, *link.business_key], [conventions.surrogate_key, *conventions.business_key], strict=False
    )
    return [theirs for theirs, ours in pairs if ours and table.column(ours).type.kind is Kind.TEXT]


def _local(relation: Relation, columns: Sequence[str | None] = ()) -> Relation:
    """From a server or a lake table, only these columns are fetched, if any are named."""
    if relation.engine.is_local and not relation.is_read_anew:
        return relation
    if columns:
        relation = relation.only(list(dict.fromkeys(map(relation.column, filter(None, columns)))))
    relation.engine.session.progress(f"Streaming {relation.label}")
    return pull(relation)


def _local_facts(facts: Relation, link: FactLink, conventions: Dimension, table: Relation) -> Relation:
    as_written = [*_text_keys(link, conventions, table), *[link.time_column] * bool(link.time and link.time.lookup)]
    linked = [*link.business_key, link.surrogate_key, link.time_column, link.measure]
    return with_types(_local(facts, linked), link_types(link, conventions)[0], facts, as_written)


def _local_calendar(calendar: Relation, link: FactLink, conventions: Dimension) -> Relation:
    time = link.time
    assert time and time.key and time.value
    return with_types(_local(calendar, [time.key, time.value]), link_types(link, conventions)[1], calendar, [time.key])
