"""Rows that point at a version, and that no rehearsal can follow. Shortening the version could strand them."""

from collections.abc import Iterator, Sequence

from ...changes.rows import read_rows
from ...model.errors import EngineError, InputError
from ...probe.declared_keys import DeclaredKey
from ...probe.engines.registry import script_writer
from ...probe.sql import column, sql
from ...probe.types import Column
from ...probe.writing.edits import Texts
from ...scd2.sql.values import at, col, equal
from ..rehearsal.local_copy import LocalCopy
from ..rules import reasons
from ..rules.unconfirmed import EditKind
from ..tables.catalog import blind_spot
from ..tables.dimension import DimensionTables
from .closings import Endings


def through_undeclared_keys(tables: DimensionTables, endings: Endings) -> Iterator[tuple[Texts, str]]:
    """Each member that would have a version shortened to which a foreign key refers, and the reason to leave it."""
    members = [key for key, ending in endings.items() if ending.closings]
    for foreign in undeclared_keys(tables) if members else ():
        columns = [tables.bound.relation.column(part) for part in foreign.referred_columns]
        referred = referred_to(tables, foreign, members)
        reason = reasons.undeclared_key(".".join(foreign.table[-2:]), foreign.columns, readable=referred is not None)
        for key in members:
            cut = {tuple(closing.old.cells[one.name] for one in columns) for closing in endings[key].closings}
            if referred is None or cut & referred:
                yield key, reason


def through_unconfirmed_links(local: LocalCopy, endings: Endings) -> Iterator[tuple[Texts, str]]:
    """The same for the facts of links that cannot be repointed until someone has checked them."""
    copy = local.bound
    for position, link in enumerate(copy.facts):
        if endings and link.surrogate and (reason := local.tables.barred(EditKind.REPOINT, position)):
            pointer = copy.surrogate_join.text(col("sk"), 0, link.surrogate_side)
            query = sql("SELECT DISTINCT $sk FROM $facts", sk=pointer, facts=at(copy.fact_rows(link), "f"))
            used = {surrogate for (surrogate,) in copy.engine.rows(query)} - {None}
            for key, ending in endings.items():
                if any(closing.old.version.surrogate in used for closing in ending.closings):
                    yield key, reason


def undeclared_keys(tables: DimensionTables) -> list[DeclaredKey]:
    """The catalog's foreign keys to single versions of the dimension, less those that are its fact links."""
    bound, home = tables.bound, tables.target.table.home
    pointers = zip(tables.fact_tables, (link.surrogate for link in bound.facts), strict=True)
    links = {(table.home, own.name, bound.surrogate.name) for table, own in pointers if own and bound.surrogate}
    member = {part.name for part in bound.key}
    return [
        key
        for key in (bound.engine.declared_keys() if home else ())
        if _folded(key.referred_table[-2:]) == _folded(home)
        and not {bound.relation.column(part).name for part in key.referred_columns} <= member
        and not any(
            (_folded(key.table[-2:]), _folded(pair)) == (_folded(table), _folded(columns))
            for pair in zip(key.columns, key.referred_columns, strict=True)
            for table, *columns in links
        )
    ]


def referred_to(tables: DimensionTables, foreign: DeclaredKey, members: Sequence[Texts]) -> set[Texts] | None:
    """The values that are referred to among these members' rows. None if this role cannot see all that refer."""
    bound, engine = tables.bound, tables.bound.engine
    if foreign.table[-2:] not in {parts[-2:] for parts in engine.tables()}:
        return None
    try:
        child = engine.relation(script_writer(None, engine.dialect).table(foreign.table), ".".join(foreign.table[-2:]))
        theirs = [column(child.readable().column(part).name, "child") for part in foreign.columns]
    except (EngineError, InputError):
        return None
    if blind_spot(child):
        return None
    ours: list[Column] = [bound.relation.column(part) for part in foreign.referred_columns]
    # Joined in the database, whose collation decides what a foreign key refers to.
    same = equal(theirs, [column(part.name, "t") for part in ours])
    referred = bound.relation.where(
        sql("EXISTS (SELECT 1 FROM $child WHERE $same)", child=child.aliased("child"), same=same)
    )
    batches = read_rows(referred, [*ours, *bound.key], bound.key, members)
    return {row[: len(ours)] for batch in batches for row in batch}


def _folded(names: Sequence[str]) -> tuple[str, ...]:
    """DuckDB's catalog spells a reference as it was typed."""
    return tuple(part.casefold() for part in names)
