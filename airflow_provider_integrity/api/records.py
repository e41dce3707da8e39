"""Read a database's record of applied and undone plans. It needs only SELECT."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from ..changes.undo_records import open_undo_log
from ..model.change_result import Record
from ..model.conventions import Conventions, load_conventions
from ..model.documents import DocumentSource
from ..model.error_subjects import place
from ..model.locations import Side
from ..model.settings import Settings
from ..probe.engines.base import Engine
from ..probe.session import Session
from ..repair.tables import dimension_names
from ..sources.locations import is_database, open_database
from ..sync.safeguards import target_names


class OnRecord(NamedTuple):
    database: str
    records: list[Record]
    """Oldest first."""
    undone: set[str]
    """The digests of which nothing is left to restore."""

    def latest(self, digest: str) -> Record | None:
        return next((record for record in reversed(self.records) if record.digest == digest), None)


def repair_records(
    conventions: DocumentSource | Conventions,
    database: Any,
    *,
    undo_schema: str | None = None,
    settings: Settings | None = None,
) -> OnRecord:
    return _read(database, partial(dimension_names, load_conventions(conventions)), undo_schema, settings)


def sync_records(target: Side, *, undo_schema: str | None = None, settings: Settings | None = None) -> OnRecord:
    if not is_database(target.location):
        return OnRecord(place(target.location), [], set())
    return _read(target.location, partial(target_names, target.table), undo_schema, settings)


def _read(
    database: Any,
    tables: Callable[[Engine], Collection[tuple[str, ...]]],
    undo_schema: str | None,
    settings: Settings | None,
) -> OnRecord:
    def read() -> OnRecord:
        engine = open_database(session, database)
        if (log := open_undo_log(engine, undo_schema, tables)) is None:
            return OnRecord(engine.label, [], set())
        entries = log.entries()
        undone = {one.record.digest for one in entries if one.record.action == "undo" and not log.left_out(one)}
        return OnRecord(engine.label, [entry.record for entry in entries], undone)

    with Session(settings) as session:
        return session.run(read)
