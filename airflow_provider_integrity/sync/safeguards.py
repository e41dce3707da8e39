"""What a sync adds to the safeguards of `changes/`, when it is applied or undone."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from ..changes.foreign_keys import referred_to
from ..changes.plan import Safeguards, TableChange
from ..changes.target_table import inspect_table, open_by_name, read_rows
from ..changes.undo import UndoScope
from ..changes.undo_records import SavedTable, UndoLog
from ..model.errors import RefusedError
from ..model.listing import listed
from ..probe.catalog import if_readable
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.writing.edits import Table
from ..reconciliation.columns.pairing import TARGET
from ..reconciliation.diff.differences import ExactKey
from ..reconciliation.diff.value_diff import diff_values
from ..reconciliation.differing_keys import only_keys
from .differing_rows import load_side
from .target import FullName, SyncTarget

_UNCHANGED = "Nothing was changed."


def safeguards(
    target: SyncTarget,
    part: TableChange,
    source: Relation,
    keys: Sequence[ExactKey],
    source_tables: Collection[FullName],
    log: UndoLog,
) -> Safeguards:
    """`source` holds the source's rows of the `keys` that are mended."""
    engine, writer = log.engine, log.writer
    rows, table = log.reopen(target.rows, target.table)
    table = writer.inspect(engine, table)  # the role that writes may see more of the catalog
    doomed = {change.before[:-1] for change in part.expected.changes if not change.rows_after}

    def precheck() -> None:
        if changed := sorted({one.name for one in part.target.changeable} & writer.inspect(engine, table).referenced):
            raise RefusedError(f"A foreign key refers to {changed[0]!r} of {part.label}. {_UNCHANGED} Plan again.")
        if parents := referred_to(rows, table, table.columns, part.target.read_by, doomed):
            raise RefusedError(
                f"Rows of {min(parents.values())} now refer to rows that the plan deletes. {_UNCHANGED} Plan again."
            )

    def verify() -> None:
        engine.session.progress("reconciling again")
        _confirm_match(target, part, rows, source, keys)

    # A trigger must not write to the source either.
    openers = [partial(open_by_name, engine, writer, name) for name in sorted(source_tables)]
    sources = [opener() for opener in openers if table.has_triggers]
    if writer.hides_triggers and not sources:
        sources = [found for found in map(if_readable, openers) if found and not found[1].unreadable]
    watched = [(relation, writer.inspect(engine, Table(parts, relation.columns))) for parts, relation in sources]
    return Safeguards(verify, precheck, watched=watched, deletes_parents=bool(doomed and table.referenced))


def _confirm_match(
    target: SyncTarget, part: TableChange, rows: Relation, source: Relation, keys: Sequence[ExactKey]
) -> None:
    rows = rows if target.condition is None else rows.where(target.condition)
    written = [row for batch in read_rows(rows, target.compared, part.target.read_by, part.keys) for row in batch]
    spec = target.plan.spec.model_copy(update={"cutoff": None})
    plan = replace(target.plan, spec=spec, cutoff=(None, None), partition=None)
    local = only_keys(plan, (source, load_side(plan, TARGET, written)), keys)
    counts = diff_values(plan, local, 2 * len(written)).counts
    if differing := sum(counts.totals.values()):
        columns = listed([repr(name) for name in counts.column_counts], 3)
        how = f"in {columns}" if columns else "so the target's filter may leave their new rows out"
        raise RefusedError(
            f"After the sync, {differing:,} key(s) of {part.label} still differed, {how}."
            f" The transaction was rolled back. {_UNCHANGED}"
        )


def target_names(name: str | None, database: Engine) -> set[FullName]:
    writer = database.writer
    return {inspect_table(database, writer, name)[1].full_name} - {()} if name and writer else set()


def undo_scope(name: str | None) -> UndoScope:
    def check(database: Engine, digest: str, tables: list[SavedTable]) -> None:
        if others := {table.full_name for table in tables} - target_names(name, database):
            raise RefusedError(
                f"The plan {digest} changed {'.'.join(min(others))}, which is not this target. {_UNCHANGED}"
                " To undo it there, give that table as the target."
            )

    return UndoScope(check)
