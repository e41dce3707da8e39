"""The table that a sync would change, and the targets that it refuses."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from ..changes.target_table import TargetTable, inspect_table, row_security
from ..model.error_subjects import place
from ..model.errors import EngineError, InputError, RefusedError
from ..model.locations import Side
from ..model.spec import Spec
from ..probe.catalog import is_view, opened_name
from ..probe.relation import Relation
from ..probe.sql import Node, all_of
from ..probe.types import Column, Kind
from ..probe.user_sql import table_name, tables_in
from ..probe.writing.edits import Table
from ..probe.writing.writer import BY_TEXT, LITERAL_KINDS, Writer
from ..reconciliation.columns.pairing import SOURCE, TARGET, Relations
from ..reconciliation.plan import ComparisonPlan
from ..storage.files import table_folder

NAMEABLE = LITERAL_KINDS | BY_TEXT | {Kind.TIME, Kind.INTERVAL}
"""The kinds of value by which a statement can name a row."""
FullName = tuple[str, ...]
_INSTEAD = "Sync the table whose rows it shows."


@dataclass(frozen=True)
class SyncTarget:
    plan: ComparisonPlan
    label: str
    opened: Relation
    """As the reconcile opened it, which is what the catalog is asked about."""
    rows: Relation
    """All of them, whatever the filters."""
    table: Table
    printer: Writer | None = None
    """Of the script, if no writer of the target's own engine has described the table."""

    @cached_property
    def compared(self) -> tuple[Column, ...]:
        """In the order of the plan's pairs."""
        return tuple(self.rows.column(pair.names[TARGET]) for pair in self.plan.pairs)

    @cached_property
    def uncompared(self) -> tuple[Column, ...]:
        return tuple(one for one in self.table.stored if one not in self.compared)

    @cached_property
    def written(self) -> tuple[Column, ...]:
        """The columns that a new row is given."""
        return tuple(one for one in self.compared if one.name not in self.table.generated)

    @cached_property
    def whole(self) -> TargetTable:
        """For reading rows that differ in any stored way as different images."""
        key = self.compared[: len(self.plan.keys)]
        if (writer := self.rows.engine.writer) and not writer.prints_floats:
            key = tuple(one for one in key if one.type.kind is not Kind.FLOAT)
        usable = (tuple(one for one in key if one.type.kind in kinds) for kinds in (LITERAL_KINDS, NAMEABLE))
        keys = next(filter(None, usable), ())
        if not keys:
            raise RefusedError(f"A statement cannot name the rows of {self.label} by a key of that type. Give another.")
        return TargetTable(self.table, keys, keys, ())

    @cached_property
    def condition(self) -> Node | None:
        """Its filters, as far as they can be put to other rows than its own."""
        filters = self.plan.filters[TARGET]
        return all_of(one.bind_filter(self.plan.relations) for one in filters) if filters else None

    def defaulted(self, columns: Iterable[Column]) -> str | None:
        """The name of one of these that the engine fills in a new row."""
        filled = self.table.defaulted | self.table.generated
        return next((one.name for one in columns if one.name in filled and one not in self.written), None)

    @property
    def obstacles(self) -> list[str]:
        return list(filter(None, [row_security(self.rows)]))


def refuse_computed(side: Side, spec: Spec) -> None:
    """Before anything is read. The source's values are not what such a target stores."""
    if side.query is not None:
        raise RefusedError(f"The target is a query, and a sync changes a table. {_INSTEAD} To narrow it, use where.")
    if spec.target_latest:
        raise RefusedError("The target is a change log, whose history a sync would rewrite. Append to it instead.")
    if changed := next((name for name, sides in spec.transform.items() if sides.target is not None), None):
        raise RefusedError(
            f"The spec transforms the target's {changed!r}, so a sync cannot tell what to store there."
            " Transform the source instead, or exclude the column."
        )


def check_sides(sides: tuple[Side, Side], given: Relations) -> set[FullName]:
    """Refuse a view, and a table that is its own source. Returns the source's tables in the target's database."""
    target = given[TARGET]
    if is_view(target):
        raise RefusedError(f"{target.label} is a view, and a sync changes a table. {_INSTEAD}")
    if target.unreadable:
        raise RefusedError(
            f"A sync saves and confirms whole rows, but this role may not read {target.unreadable} of {target.label}."
            " Grant it SELECT on the table."
        )
    read = _tables_behind(sides[SOURCE], given[SOURCE]) if _in_one_database(given) else set()
    if (read and read & _tables_behind(sides[TARGET], target)) or _is_named_twice(*sides):
        raise RefusedError(f"The source is {target.label} itself, or reads it. A sync never writes to its source.")
    return read


def _in_one_database(given: Relations) -> bool:
    """Whether both are in one database, by whatever address or role."""
    source, target = (relation.engine for relation in given)
    if not (source.writer and target.writer and source.dialect == target.dialect):
        return False
    return source.writer.identify(source) == target.writer.identify(target) != "memory"


def _is_named_twice(source: Side, target: Side) -> bool:
    """For the locations that have no catalog to ask."""
    one, other = source.location, target.location
    is_same = one is other or (isinstance(one, str | os.PathLike) and str(one) == str(other))
    return is_same and (source.table, source.query) == (target.table, target.query)


def _tables_behind(side: Side, relation: Relation) -> set[FullName]:
    engine, found = relation.engine, set[FullName]()
    pending = tables_in(side.query, engine.dialect) if side.query else [side.table or ""]
    while pending and (writer := engine.writer):
        # It may be the name of a WITH clause, or of a table that this role reads only through a view.
        with suppress(InputError, EngineError):
            parts = opened_name(engine.table(pending.pop())) or ()
            if (table := writer.inspect(engine, Table(parts, ()))).full_name and table.full_name not in found:
                found.add(table.full_name)
                pending += writer.made_of(engine, table)
    return found


def open_target(plan: ComparisonPlan, side: Side, opened: Relation, printer: Writer) -> SyncTarget:
    if hidden := next((pair.names[TARGET] for pair in plan.pairs if pair.names[TARGET] in opened.invisible), None):
        raise RefusedError(f"The target's {hidden!r} is invisible, and a sync cannot write it. Exclude the column.")
    engine = opened.engine
    if side.table and (writer := engine.writer):
        rows, table = inspect_table(engine, writer, side.table)
        if (table.obstacle or "").startswith("is a view"):
            raise RefusedError(f"{opened.label} {table.obstacle}, and a sync changes a table. {_INSTEAD}")
        return SyncTarget(plan, side.table, rows, rows, table)
    rows, names = plan.unfiltered[TARGET], {one.name for one in opened.columns}
    if side.table:
        parts = tuple(map(engine.stored_name, table_name(side.table, engine.dialect)))
        obstacle = "is in a database that a sync cannot write to"
        if plan.spec.target_read and plan.spec.target_read.stream:
            obstacle = "is read with stream: true, under which a sync does not write"
    else:
        stem = PurePath(table_folder(place(side.location))).name.split(".")[0].strip("*")
        parts, obstacle = (stem if stem and " " not in stem else "target",), "is no table of a database"
    table = Table(parts, tuple(one for one in rows.columns if one.name in names), obstacle=obstacle)
    if side.table and printer.dialect == engine.dialect and engine.declaration and engine.declaration.sync_writer:
        table = printer.inspect(engine, table)
    return SyncTarget(plan, side.table or opened.label, opened, rows, table, printer)
