"""Where a declared table is stored, and what its database says about it."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePath

from ...model.conventions import Conventions, Dimension, Located
from ...model.errors import InputError, RefusedError
from ...probe.engines.base import Engine
from ...probe.engines.dbapi import DbApiEngine
from ...probe.relation import Relation
from ...probe.user_sql import table_name
from ...probe.writing.edits import Table
from ...probe.writing.writer import Writer
from ...scd2.binding.tables import WITH_HISTORY


def written_name(place: Located, engine: Engine) -> tuple[str, ...]:
    """What a script calls a table or a file, without asking the database."""
    if place.table:
        return tuple(map(engine.stored_name, table_name(place.table, engine.dialect)))
    return (PurePath(place.file or "").name.split(".")[0].strip("*") or "dimension",)


def dimension_homes(database: Engine, writer: Writer, conventions: Conventions) -> set[tuple[str, ...]]:
    """The schema and name of each dimension that is a table of this database."""
    homes = set()
    for name in filter(None, (dimension.table for dimension in conventions.dimensions.values())):
        with suppress(InputError):  # a missing table matters only if it is in scope, and the audit then says so
            homes.add(_inspected(database, writer, name)[1].home)
    return homes - {()}


def fact_homes(
    database: Engine, writer: Writer, conventions: Conventions, dimensions: Collection[tuple[str, ...]]
) -> set[tuple[str, ...]]:
    """The same, of the fact tables of the dimensions that are stored there."""
    homes = set()
    for dimension in conventions.dimensions.values():
        for link in dimension.facts:
            with suppress(InputError):
                if (
                    dimension.table
                    and link.table
                    and _inspected(database, writer, dimension.table)[1].home in dimensions
                ):
                    homes.add(_inspected(database, writer, link.table)[1].home)
    return homes - {()}


def look_up(place: Located, audited: Relation, database: Engine | None) -> tuple[Relation, Table]:
    writer = database.writer if database else None
    if database is None or writer is None or place.table is None:
        obstacle = "is in a database that repairs cannot write to" if place.table else "is a file"
        return audited, Table(written_name(place, audited.engine), audited.columns, obstacle=obstacle)
    if isinstance(place, Dimension) and audited.reading == WITH_HISTORY:
        kept = frozenset(audited.column(edge).name for edge in (place.valid_from, place.valid_to))
        obstacle = "is system-versioned, and only the server writes its history"
        return audited, Table(written_name(place, database), audited.columns, obstacle=obstacle, generated=kept)
    return _inspected(database, writer, place.table)


def _inspected(database: Engine, writer: Writer, name: str) -> tuple[Relation, Table]:
    relation = database.table(name)
    if relation.unreadable:
        raise RefusedError(
            f"A repair saves and confirms whole rows, but this role may not read {relation.unreadable} of"
            f" {name}. Grant it SELECT on the table."
        )
    parts = tuple(part.name for key in ("catalog", "db", "this") if (part := relation.source.args.get(key)))
    return relation, writer.inspect(database, Table(parts, relation.columns))


def blind_spot(relation: Relation) -> str | None:
    if isinstance(relation.engine, DbApiEngine) and relation.engine.may_hide_rows(relation.aliased()):
        return f"{relation.label} has row-level security, so this role may not see every row. Use one that does."
    return None
