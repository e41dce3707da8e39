"""The record in the database: who applied or undid what and when, and the before-images that an undo needs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlglot import exp

from ..model.conventions import Conventions
from ..model.errors import InputError, RefusedError
from ..model.repair_result import Record
from ..probe.engines.base import Engine
from ..probe.sql import Node, string, verbatim
from ..probe.types import NUMBERS, TEXT, Column, ColumnType, Kind
from ..probe.user_sql import table_name
from ..probe.writing.edits import Texts
from ..probe.writing.writer import Writer
from ..repair.tables.catalog import dimension_homes
from .undo_record import FORMAT, ApplyDetails, SavedMember, SavedTable, UndoDetails, from_json, to_json

LOG = "integrity_repairs"
IMAGES = "integrity_repair_images"
_INTEGERS = ("format", "entry", "rows_changed", "part")
_COLUMNS = {
    LOG: ("format", "entry", "digest", "action", "actor", "database_user", "run_id", "at", "rows_changed", "details"),
    IMAGES: ("format", "digest", "part", "member", "state_before", "state_after", "watched", "before_images"),
}


class LogEntry(NamedTuple):
    number: int
    record: Record
    details: str
    """As JSON. Only an undo reads it."""


@dataclass(frozen=True)
class ChangeLog:
    engine: Engine
    writer: Writer
    schema: str

    @property
    def label(self) -> str:
        return f"{self.schema}.{LOG}"

    def exists(self, table: str = LOG) -> bool:
        return self.writer.find(self.engine, self.schema, self._stored(table))

    def check(self) -> None:
        """Refuse a record that a newer release has written to, and a table of the user's that has one of our names."""
        for table in filter(self.exists, _COLUMNS):
            relation = self.engine.relation(self.table(table), f"{self.schema}.{table}")
            # First, since a newer format may have other columns.
            if table == LOG and (marker := relation.find("format")) and marker.type.kind in NUMBERS:
                slots = {"format": self.writer.column(marker), "table": self.table(table)}
                ((newest,),) = self.writer.ask(self.engine, "SELECT MAX({format}) FROM {table}", **slots)
                if newest is not None and newest > FORMAT:
                    raise RefusedError(
                        f"{self.label} has entries of format {newest}, and this release reads up to format {FORMAT}."
                        " Upgrade airflow-provider-integrity."
                    )
            if missing := [name for name in _COLUMNS[table] if not relation.find(name)]:
                raise InputError(
                    f"{relation.label} is not a record of repairs: it has no column {missing[0]}."
                    " To keep the record in another schema, give undo_schema."
                )

    def create(self) -> None:
        """Whatever is missing. A role that finds it all there needs no right to create."""
        engine, writer = self.engine, self.writer
        for table in (table for table in _COLUMNS if not self.exists(table)):
            if not writer.has_schema(engine, self.schema):
                schema = writer.table(writer.qualified(engine, self.schema, table)[:-1])
                writer.ask(engine, "CREATE SCHEMA IF NOT EXISTS {schema}", schema=schema)
            columns = [verbatim(self._definition(described)) for described in self._columns(table)]
            if table == IMAGES and writer.serial_key:
                columns.append(verbatim(f"image {writer.serial_key}"))
            template = "CREATE TABLE IF NOT EXISTS {table} ({columns})" + writer.table_options
            writer.ask(engine, template, table=self.table(table), columns=columns)

    def table(self, table: str) -> exp.Table:
        return self.writer.table(self.writer.qualified(self.engine, self.schema, self._stored(table)))

    def last(self, digest: str | None = None) -> LogEntry | None:
        """The last entry, or the last about one digest."""
        entries = self.entries(digest)
        return entries[-1] if entries else None

    def entries(self, digest: str | None = None) -> list[LogEntry]:
        if not self.exists():
            return []
        rows = self._read(LOG, ("entry", "digest", "action", "actor", "at", "rows_changed", "details"), digest)
        with self._decoding(LOG):
            entries = [
                LogEntry(int(number), Record(digest=of, action=action, actor=by, at=at, rows_changed=count), details)
                for number, of, action, by, at, count, details in rows
            ]
        return sorted(entries, key=lambda entry: entry.number)

    def left_out(self, undone: LogEntry) -> list[Texts]:
        with self._decoding(LOG):
            return from_json(UndoDetails, undone.details).left_out

    def add(self, digest: str, action: str, actor: str, rows_changed: int, details: ApplyDetails | UndoDetails) -> None:
        last, session = self.last(), self.engine.session
        ((user,),) = self.writer.ask(self.engine, "SELECT CURRENT_USER")
        number, now = last.number + 1 if last else 1, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        cells = (number, digest, action, actor, user, session.settings.run_id, now, rows_changed, to_json(details))
        self._write(LOG, [cells])

    def save(self, digest: str, members: Iterable[SavedMember]) -> None:
        self._write(IMAGES, ((digest, *member.cells()) for member in members))

    def saved(self, applied: LogEntry) -> list[tuple[SavedTable, list[SavedMember]]]:
        """Each table of a repair, with its members' before-images."""
        digest = applied.record.digest
        with self._decoding(LOG):
            details = from_json(ApplyDetails, applied.details)
        rows = self._read(IMAGES, _COLUMNS[IMAGES][2:], digest) if self.exists(IMAGES) else []
        if len(rows) < details.saved:
            raise RefusedError(
                f"Before-images of {digest} have been removed from {self.schema}, so it cannot be undone."
            )
        with self._decoding(IMAGES):
            return details.with_members([SavedMember.from_cells(*row) for row in rows])

    @contextmanager
    def _decoding(self, table: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError):
            raise RefusedError(
                f"{self.schema}.{table} has a row that is not as it was written. Nothing was changed."
                " Restore the table from a backup."
            ) from None

    def _stored(self, text: str) -> str:
        return self.engine.stored_name(exp.to_identifier(text))

    def _columns(self, table: str) -> list[Column]:
        return [Column(self._stored(n), ColumnType(Kind.INTEGER) if n in _INTEGERS else TEXT) for n in _COLUMNS[table]]

    def _definition(self, described: Column) -> str:
        kind = self.writer.long_text if described.type is TEXT else "BIGINT"
        # Two repairs of different tables cannot both follow the same entry.
        key = " PRIMARY KEY" if described.name.lower() == "entry" else ""
        return f"{self.writer.render(self.writer.column(described))} {kind} NOT NULL{key}"

    def _write(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        lines = [tuple(map(str, (FORMAT, *row))) for row in rows]
        self.writer.load(self.engine, self.table(table), self._columns(table), lines)

    def _read(self, table: str, wanted: Sequence[str], digest: str | None) -> list[tuple[Any, ...]]:
        names: list[Node] = [self.writer.name(self._stored(text)) for text in wanted]
        query = "SELECT {names} FROM {table}" + (" WHERE digest = {digest}" if digest else "")
        return self.writer.ask(self.engine, query, names=names, table=self.table(table), digest=string(digest or ""))


def find_change_log(
    engine: Engine, writer: Writer, conventions: Conventions, undo_schema: str | None
) -> ChangeLog | None:
    """In `undo_schema`, or else beside the dimensions. None if no dimension is a table."""
    if undo_schema is not None:
        parts = table_name(undo_schema, engine.dialect)
        if len(parts) != 1 or not parts[0].name.strip():
            raise InputError(f"The undo_schema must be the name of one schema, not {undo_schema!r}.")
        return ChangeLog(engine, writer, engine.stored_name(parts[0]))
    schemas = {schema for schema, _ in dimension_homes(engine, writer, conventions)}
    books = [ChangeLog(engine, writer, schema) for schema in sorted(schemas)]
    return next((book for book in books if book.exists()), books[0] if books else None)
