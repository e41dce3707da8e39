"""Read the record of the plans that were applied to some tables, or undone. It needs only SELECT."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from ..changes.undo import UndoScope
from ..changes.undo_records import ApplyDetails, LogEntry, open_undo_log
from ..model.change_result import Record
from ..model.conventions import Conventions, load_conventions
from ..model.documents import DocumentSource
from ..model.error_subjects import place
from ..model.errors import RefusedError
from ..model.locations import Side
from ..model.settings import Settings
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..repair.safeguards import undo_scope as repair_scope
from ..repair.tables import dimension_names
from ..sources.locations import is_database, open_database
from ..sync.safeguards import target_names
from ..sync.safeguards import undo_scope as sync_scope


class OnRecord(NamedTuple):
    database: str
    records: list[Record]
    """Oldest first."""
    undone: set[str]
    """The digests of which nothing is left to restore."""
    tables: dict[str, list[str]]
    """Those that each digest changed."""

    def latest(self, digest: str) -> Record | None:
        return next((record for record in reversed(self.records) if record.digest == digest), None)


def repair_records(
    conventions: DocumentSource | Conventions,
    database: Any,
    *,
    undo_schema: str | None = None,
    settings: Settings | None = None,
) -> OnRecord:
    declared = load_conventions(conventions)
    return _read(database, partial(dimension_names, declared), repair_scope(declared), undo_schema, settings)


def sync_records(target: Side, *, undo_schema: str | None = None, settings: Settings | None = None) -> OnRecord:
    if not is_database(target.location):
        return OnRecord(place(target.location), [], set(), {})
    return _read(target.location, partial(target_names, target.table), sync_scope(target.table), undo_schema, settings)


def _read(
    database: Any,
    tables: Callable[[Engine], Collection[tuple[str, ...]]],
    scope: UndoScope,
    undo_schema: str | None,
    settings: Settings | None,
) -> OnRecord:
    def read() -> OnRecord:
        engine = open_database(session, database)
        if (log := open_undo_log(engine, undo_schema, tables)) is None:
            return OnRecord(engine.label, [], set(), {})
        changed = _within(scope, engine, every := log.entries())
        entries = [entry for entry in every if entry.record.digest in changed]
        undone = {one.record.digest for one in entries if one.record.action == "undo" and not log.left_out(one)}
        return OnRecord(engine.label, [entry.record for entry in entries], undone, changed)

    with Session(settings) as session:
        return session.run(read)


def _within(scope: UndoScope, engine: Engine, entries: list[LogEntry]) -> dict[str, list[str]]:
    """Other tables share the record. These are the plans that an undo with this scope would take, and their tables."""
    details, verdicts, changed = TypeAdapter(ApplyDetails), dict[tuple[object, ...], bool](), dict[str, list[str]]()
    for entry in (entry for entry in entries if entry.record.action == "apply"):
        try:
            parts = details.validate_json(entry.details).parts
        except ValueError:
            changed[entry.record.digest] = []  # its undo says what is wrong with it
            continue
        # The check asks the catalog, so it is made once for each set of tables.
        if (tables := tuple((part.group, part.full_name) for part in parts)) not in verdicts:
            verdicts[tables] = False
            with suppress(RefusedError):
                scope.check(engine, entry.record.digest, parts)
                verdicts[tables] = True
        if verdicts[tables]:
            changed[entry.record.digest] = sorted({part.full_name[-1] for part in parts})
    return changed
