"""Open the tables and files that a conventions file names, and put each dimension where it can meet its facts."""

from collections.abc import Sequence
from dataclasses import replace

from ...model.conventions import Conventions, Dimension, FactLink, Located
from ...model.errors import InputError, nearest
from ...probe.engines.base import Engine
from ...probe.opening import open_side
from ...probe.relation import Relation
from ...probe.session import Session
from ...probe.transfer import is_local, pull
from ...probe.types import Kind
from ..checks import CHECKS
from ..dimension import BoundDimension
from .binding import bind
from .source_columns import source_spec
from .text_cells import assume_types, with_types


def open_dimensions(session: Session, conventions: Conventions, database: Engine | None) -> list[BoundDimension]:
    """Every name is checked before any table is scanned."""
    for name, dimension in conventions.dimensions.items():
        for check in dimension.checks.keys() - CHECKS.keys():
            place = conventions.place("dimensions", name, "checks", check)
            raise InputError(f"In {place}: there is no check {check!r}. {nearest(check, CHECKS)}")
    opened = []
    for name, dimension in conventions.dimensions.items():
        parts: list[Dimension | FactLink] = [dimension, *dimension.facts]
        relations = [_open(session, database, part, name) for part in parts]
        if withheld := relations[0].unreadable:
            session.warn(
                f"This role may not read {withheld} of {relations[0].label}, so the checks that compare"
                " whole rows, or rows with their source, leave that out."
            )
        relations = [relation.readable() for relation in relations]
        table, *facts = map(assume_types, relations, parts)
        bound = bind(name, dimension, table, facts)
        source = _open(session, database, dimension.source, name) if dimension.source else None
        if source:
            source_spec(bound, source)
        opened.append((bound, relations, source))
    return [replace(_readable(bound, relations, database), source=source) for bound, relations, source in opened]


def _open(session: Session, database: Engine | None, part: Located, dimension: str) -> Relation:
    if part.file:
        return open_side(session, part.file, part.read)
    if database is None:
        raise InputError(f"{dimension} reads {part.table or 'a query'}, so give the database that holds it.")
    return database.table(part.table) if part.table else database.query(getattr(part, "query", ""))


def _readable(bound: BoundDimension, relations: Sequence[Relation], database: Engine | None) -> BoundDimension:
    """The dimension and its facts on one engine, with real types."""
    conventions, session = bound.conventions, bound.engine.session
    in_place = all(relation.engine.path == "pushdown" for relation in relations)
    table, *facts = relations
    if not in_place:
        if any(relation.engine.path == "pushdown" for relation in relations):
            session.warn(f"{bound.name} joins files to tables, so the tables were copied to this machine.")
        spelled = [*conventions.business_key, conventions.surrogate_key]
        if conventions.current_value is not None:
            spelled.append(conventions.current_flag)
        table = with_types(_local(table), conventions, table, spelled)
        facts = [
            with_types(_local(_linked_columns(relation, link)), link, relation, _text_keys(link, conventions, table))
            for relation, link in zip(facts, conventions.facts, strict=True)
        ]
        if database and any(relation.engine is database for relation in (table, *facts)):
            # Only the database's own cursor knows its tables by their short names. Any cursor can read a file.
            table, *facts = (replace(relation, engine=database) for relation in (table, *facts))
    return bind(bound.name, conventions, table, facts, [relation.untyped is not None for relation in relations])


def _text_keys(link: FactLink, conventions: Dimension, table: Relation) -> list[str | None]:
    """The facts' key columns that are joined to text. Joined to a number, 7.0 is 7."""
    pairs = zip(
        [link.surrogate_key, *link.business_key], [conventions.surrogate_key, *conventions.business_key], strict=False
    )
    return [theirs for theirs, ours in pairs if ours and table.column(ours).type.kind is Kind.TEXT]


def _local(relation: Relation) -> Relation:
    if is_local(relation):
        return relation
    relation.engine.session.progress(f"Streaming {relation.label}")
    return pull(relation)


def _linked_columns(relation: Relation, link: FactLink) -> Relation:
    if is_local(relation):
        return relation
    names = filter(None, [*link.business_key, link.surrogate_key, link.time_column, link.measure])
    return relation.only(list(dict.fromkeys(map(relation.column, names))))
