"""Give types to the columns of text files, and of engines that keep their dates as text."""

from collections.abc import Iterable
from dataclasses import replace

from ...model.conventions import Dimension, FactLink
from ...model.errors import InputError
from ...probe.engines.duckdb.text import read_text
from ...probe.relation import Relation
from ...probe.sql import column, sql
from ...probe.transfer import pull
from ...probe.types import Column, ColumnType, Kind
from ..queries.values import INSTANT

_NUMBER = ColumnType(Kind.DECIMAL)


def assume_types(relation: Relation, part: Dimension | FactLink) -> Relation:
    """The relation as if its text could be read as the conventions need it, so that the rest is checked first."""
    needed = _needed_types(relation, part) if _is_loose(relation, part) else {}
    columns = tuple(
        Column(described.name, needed.get(described.name, described.type)) for described in relation.columns
    )
    return replace(relation, columns=columns)


def with_types(
    local: Relation, part: Dimension | FactLink, original: Relation, spelled: Iterable[str | None]
) -> Relation:
    """A cell that cannot be read as its column's role needs is bad input. It never becomes NULL.

    The `spelled` columns get no type that would change how a cell is written: 1.1 and 1.10 are different keys.
    """
    needed = _needed_types(local, part) if _is_loose(original, part) else {}
    if local.untyped:
        inferred = local.untyped.infer([described.name for described in local.columns])
        kept = {local.column(name).name for name in spelled if name}
        lossless = {
            name: of
            for name, of in inferred.items()
            if not of.as_text and (name not in kept or of.kind in (Kind.INTEGER, Kind.DATE))
        }
        typed = local.untyped.read_as({**lossless, **needed})
        # Times with and without a zone stay text when they share a column.
        local = replace(typed, untyped=None)
        needed = {name: of for name, of in needed.items() if local.column(name).type.kind is Kind.TEXT}
        for name, of in needed.items():
            if of is not INSTANT:
                raise _unreadable(local, name, of)
        if not needed:
            return pull(local)
    return _with_dates(local, list(needed)) if needed else local


def _is_loose(relation: Relation, part: Dimension | FactLink) -> bool:
    return bool(part.file) or relation.engine.path == "streamed"


def _needed_types(relation: Relation, part: Dimension | FactLink) -> dict[str, ColumnType]:
    """The columns that hold text, but must be read as something else."""
    if isinstance(part, Dimension):
        roles = {role: (getattr(part, role), INSTANT) for role in ("valid_from", "valid_to", "loaded_at")}
    else:
        roles = {"event_time": (part.time_column, INSTANT)}
        roles |= {"measure": (part.measure, _NUMBER)} if relation.untyped else {}
    found = [(relation.column(name, role), of) for role, (name, of) in roles.items() if name]
    return {described.name: of for described, of in found if described.type.kind is Kind.TEXT}


def _with_dates(relation: Relation, names: list[str]) -> Relation:
    engine = relation.engine
    read = {name: sql("TRY_CAST($iso AS TIMESTAMP)", iso=read_text(engine, column(name), INSTANT)) for name in names}
    lost = [sql("COUNT($text) - COUNT($read)", text=column(name), read=read[name]) for name in names]
    for name, count in zip(names, engine.rows(relation.select(lost))[0], strict=True):
        if count:
            raise _unreadable(relation, name, INSTANT)
    columns = [
        (Column(described.name, INSTANT), read[described.name])
        if described.name in read
        else (described, column(described.name))
        for described in relation.columns
    ]
    return pull(relation.derive(columns))


def _unreadable(relation: Relation, name: str, meant: ColumnType) -> InputError:
    example = "a date or time such as 2026-03-08 14:00:00" if meant is INSTANT else "a number"
    return InputError(
        f"Some cells of {name!r} in {relation.label} cannot be read as {example}."
        " Correct them, or list them in null_values."
    )
