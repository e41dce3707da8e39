"""Give types to the columns of text files, and of engines that keep their dates as text."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ...model.conventions import Dimension, FactLink
from ...model.errors import InputError
from ...probe.relation import Relation
from ...probe.sql import Node, column, sql, string
from ...probe.types import INSTANTS, NO_VALUES, NUMBERS, Column, ColumnType, Kind
from ...probe.workspace.casts import read_text
from ...probe.workspace.transfer import pull
from ..sql.values import INSTANT

_NUMBER = ColumnType(Kind.DECIMAL)
_WHOLE = ColumnType(Kind.INTEGER, "BIGINT", 19, 0)
_DAY = ColumnType(Kind.DATE, "DATE")
"""Or an instant, if any cell has a time of day."""
_NAMES_A_ZONE = r"\d:\d\d.*(Z|UTC|[+-]\d\d)"


@dataclass(frozen=True)
class RequiredTypes:
    """The types that the conventions require of one table's text."""

    from_file: bool
    zone: str | None
    types: dict[str, tuple[str | None, ColumnType]] = field(default_factory=dict)
    """By role: a column, and what it must be read as."""
    numbered: dict[str, str | None] = field(default_factory=dict)
    """By role: a column that holds times as numbers. Those may stay text."""


def dimension_types(dimension: Dimension) -> RequiredTypes:
    roles = RequiredTypes(bool(dimension.file), dimension.timezone)
    for role in ("valid_from", "valid_to", "loaded_at"):
        if dimension.time_format:
            roles.numbered[role] = getattr(dimension, role)
        if not dimension.time_format or role == "loaded_at":
            roles.types[role] = getattr(dimension, role), INSTANT
    return roles


def link_types(link: FactLink, dimension: Dimension) -> tuple[RequiredTypes, RequiredTypes]:
    """Of the facts, and of their date dimension."""
    time = link.time
    own = RequiredTypes(bool(link.file), link.timezone, {"measure": (link.measure, _NUMBER)})
    calendar = RequiredTypes(bool(time and time.calendar and time.calendar.file), link.timezone)
    if time:
        roles, role, name = (calendar, "lookup value", time.value) if time.lookup else (own, "event_time", time.column)
        if time.format or dimension.time_format == "sequence":
            roles.numbered[role] = name
        else:
            roles.types[role] = name, _DAY
    return own, calendar


def assume_types(relation: Relation, roles: RequiredTypes) -> Relation:
    """The relation as if its text could be read as the conventions need it, so that the rest is checked first."""
    needed = _needed_types(relation, roles) if _may_hold_text(relation, roles) else {}
    if relation.engine.is_streamed:  # SQLite's DATETIME may well hold numbers
        needed |= dict.fromkeys(_numbered(relation, roles), NO_VALUES)
    columns = tuple(
        Column(described.name, needed.get(described.name, described.type)) for described in relation.columns
    )
    return replace(relation, columns=columns)


def with_types(local: Relation, roles: RequiredTypes, original: Relation, as_written: Iterable[str | None]) -> Relation:
    """A cell that cannot be read as its column's role needs is bad input. It never becomes NULL.

    The `as_written` columns get no type that would change how a cell is written: 1.1 and 1.10 are different keys.
    """
    needed = _needed_types(local, roles) if _may_hold_text(original, roles) else {}
    if original.engine.is_streamed:
        local = _with_empty_numbers(local, roles)
    if local.untyped:
        inferred = local.untyped.infer([described.name for described in local.columns])
        kept, numbered = {local.column(name).name for name in as_written if name}, _numbered(local, roles)
        lossless = {
            name: of
            for name, of in inferred.items()
            if not of.as_text and (name not in kept or of.kind in (Kind.INTEGER, Kind.DATE))
        }
        needed = {name: of for name, of in needed.items() if name not in numbered or inferred[name].kind not in NUMBERS}
        typed = local.untyped.read_as({**lossless, **needed})
        # Times with and without a zone stay text when they share a column.
        local = replace(typed, untyped=None)
        needed = {name: of for name, of in needed.items() if local.column(name).type.kind is Kind.TEXT}
        for name, of in needed.items():
            if of is _NUMBER:
                raise _unreadable(local, name, of)
        if not needed:
            return pull(local)
    dates = {name: _as_times(local, name, of, roles.zone) for name, of in needed.items()}
    return _replaced(local, dates) if dates else local


def _with_empty_numbers(local: Relation, roles: RequiredTypes) -> Relation:
    """SQLite's DATETIME is taken at its word while it holds only NULLs, though it is to hold numbers."""
    names = {local.column(name, role).name for role, name in roles.numbered.items() if name and role not in roles.types}
    timed = [name for name in names if local.column(name).type.kind in INSTANTS]
    if not timed:
        return local
    (counts,) = local.engine.rows(local.select([sql("COUNT($cell)", cell=column(name)) for name in timed]))
    nothing = sql("CAST(NULL AS BIGINT)")
    empty = {name: (Column(name, _WHOLE), nothing) for name, count in zip(timed, counts, strict=True) if not count}
    return _replaced(local, empty)


def _may_hold_text(relation: Relation, roles: RequiredTypes) -> bool:
    return roles.from_file or relation.engine.is_streamed


def _numbered(relation: Relation, roles: RequiredTypes) -> set[str]:
    return {relation.column(name, role).name for role, name in roles.numbered.items() if name}


def _needed_types(relation: Relation, roles: RequiredTypes) -> dict[str, ColumnType]:
    """The columns that hold text, but must be read as something else."""
    by_role = {role: wanted for role, wanted in roles.types.items() if relation.untyped or role != "measure"}
    found = [(relation.column(name, role), of) for role, (name, of) in by_role.items() if name]
    return {described.name: of for described, of in found if described.type.kind is Kind.TEXT}


def _replaced(relation: Relation, columns: dict[str, tuple[Column, Node]]) -> Relation:
    return pull(relation.derive([columns.get(one.name, (one, column(one.name))) for one in relation.columns]))


def _as_times(relation: Relation, name: str, meant: ColumnType, zone: str | None) -> tuple[Column, Node]:
    engine, text = relation.engine, column(name)
    read = sql("TRY_CAST($iso AS TIMESTAMP)", iso=read_text(engine, text, INSTANT))
    questions = [
        sql("COUNT($text) - COUNT($read)", text=text, read=read),
        sql("BOOL_OR($text LIKE '%:%')", text=text),
        engine.native("BOOL_OR(regexp_matches({text}, {pattern}))", text=text, pattern=string(_NAMES_A_ZONE)),
    ]
    ((lost, has_clock, has_zone),) = engine.rows(relation.select(questions))
    if lost:
        raise _unreadable(relation, name, INSTANT)
    if meant is _DAY and not has_clock:
        return Column(name, _DAY), sql("CAST($read AS DATE)", read=read)
    if zone and has_zone:  # the declared zone is only for the cells that name none
        zoned = replace(INSTANT, native="TIMESTAMP WITH TIME ZONE", zoned=True)
        return Column(name, zoned), sql("CAST($utc AS TIMESTAMPTZ)", utc=read_text(engine, text, INSTANT, zone))
    return Column(name, INSTANT), read


def _unreadable(relation: Relation, name: str, meant: ColumnType) -> InputError:
    example = "a number" if meant is _NUMBER else "a date or time such as 2026-03-08 14:00:00"
    return InputError(
        f"Some cells of {name!r} in {relation.label} cannot be read as {example}."
        " Correct them, or list them in null_values."
    )
