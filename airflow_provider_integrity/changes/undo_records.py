"""The record in the database: who applied or undid what, and the before-images. Every later release must read it."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple, Self, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter
from sqlglot import exp

from ..model.change_result import Record
from ..model.errors import EngineError, InputError, RefusedError, TransientError
from ..probe.engines.base import Engine
from ..probe.relation import Relation
from ..probe.sql import Node, string, verbatim
from ..probe.types import NUMBERS, TEXT, Column, ColumnType, Kind
from ..probe.user_sql import table_name
from ..probe.writing.edits import Table, Texts
from ..probe.writing.writer import Writer
from .target_table import OpenTable, open_by_name

FORMAT = 1
"""It also covers how a state and a fingerprint are computed, and so the canonical texts."""
LOG = "integrity_repairs"
IMAGES = "integrity_repair_images"
_INTEGERS = ("format", "entry", "rows_changed", "part")
_COLUMNS = {
    LOG: ("format", "entry", "digest", "action", "actor", "database_user", "run_id", "at", "rows_changed", "details"),
    IMAGES: ("format", "digest", "part", "member", "state_before", "state_after", "watched", "before_images"),
}
_STORED_NAMES = {
    "group": "dimension",
    "full_name": "home",
    "read_by": "picks",
    "id_column": "surrogate",
    "claims_unique": "made_current",
    "stored_texts": "spelled",
}
"""The fields that the format knows by another name."""
_OPTIONAL = ("id_column", "stored_texts")
_AS_STORED = ConfigDict(alias_generator=lambda name: _STORED_NAMES.get(name, name))
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
T = TypeVar("T")


@dataclass(frozen=True)
class SavedTable:
    """All that an undo needs to know of a `TableChange`, so that it does not depend on the options of its day."""

    __pydantic_config__ = _AS_STORED
    group: str
    label: str
    full_name: tuple[str, str]
    columns: list[str]
    read_by: list[str]
    locator: list[str]
    changeable: list[str]
    id_column: str | None = None
    """Only of a table that loses rows."""


@dataclass(frozen=True)
class BeforeImage:
    """A set of identical rows as they were, and what the plan made of them. Of rows that it added, there were none."""

    __pydantic_config__ = _AS_STORED
    row: dict[str, str | None]
    fingerprint: str
    copies: int
    became: dict[str, str | None]
    copies_kept: int
    claims_unique: bool
    stored_texts: dict[str, str] = field(default_factory=dict)
    """The engine's own text of the lost cells whose canonical text does not say how they were stored."""

    def stored(self, column: str) -> str | None:
        return self.stored_texts.get(column, self.row[column])

    @property
    def changed_columns(self) -> list[str]:
        return [name for name, cell in self.became.items() if self.row[name] != cell]


@dataclass(frozen=True)
class SavedKey:
    """What one plan did to one key in one table."""

    part: int
    """The table's place in `ApplyDetails.parts`, from 1."""
    key: Texts
    state_before: str
    state_after: str
    watched: list[Texts]
    """The `read_by` cells of the rows that the two states are hashes of."""
    images: list[BeforeImage]

    def cells(self) -> tuple[object, ...]:
        states = (self.state_before, self.state_after)
        return self.part, _to_json(self.key), *states, _to_json(self.watched), _to_json(self.images)

    @classmethod
    def from_cells(cls, part: int, key: str, before: str, after: str, watched: str, images: str) -> Self:
        own, read = _from_json(Texts, key), _from_json(list[Texts], watched)
        return cls(int(part), own, before, after, read, _from_json(list[BeforeImage], images))

    def fits(self, table: SavedTable) -> bool:
        columns, changeable = set(table.columns), set(table.changeable)
        return all(image.row.keys() == columns and image.became.keys() == changeable for image in self.images)


@dataclass(frozen=True)
class ApplyDetails:
    parts: list[SavedTable]
    saved: int
    """How many `SavedKey`s there must be."""


@dataclass(frozen=True)
class UndoDetails:
    left_out: list[Texts]
    """Each is a group's name, then a key."""


def _fields_in_use(part: object) -> dict[str, object]:
    return {_STORED_NAMES.get(name, name): held for name, held in vars(part).items() if held or name not in _OPTIONAL}


_to_json = json.JSONEncoder(default=_fields_in_use).encode


def _from_json(shape: type[T], text: str) -> T:
    """Raises ValueError if the text has another shape."""
    return cast(T, _adapter(shape).validate_json(text))


class LogEntry(NamedTuple):
    number: int
    record: Record
    details: str
    """As JSON. Only an undo reads it."""


@dataclass(frozen=True)
class UndoLog:
    engine: Engine
    writer: Writer
    schema: str

    @property
    def label(self) -> str:
        return f"{self.schema}.{LOG}"

    def exists(self, table: str = LOG) -> bool:
        return self.writer.find(self.engine, self.schema, self._stored(table))

    def checked(self) -> Self:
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
        return self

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

    def reopen(self, relation: Relation, table: Table) -> OpenTable:
        """A table on this log's connection, whose role may have another default schema."""
        if not table.full_name:
            return relation, table
        parts, reopened = open_by_name(self.engine, self.writer, table.full_name, relation.label)
        return reopened, replace(table, parts=parts)

    def last(self, digest: str | None = None) -> LogEntry | None:
        """The last entry, or the last about one digest."""
        entries = self.entries(digest)
        return entries[-1] if entries else None

    def last_about(self, tables: Collection[tuple[str, ...]] | None) -> LogEntry | None:
        """The last entry of a plan that changed one of these tables. For None, of any plan."""
        entries = self.entries()
        if tables is not None:
            with self._decoding(LOG):
                applied = [(e, _from_json(ApplyDetails, e.details)) for e in entries if e.record.action == "apply"]
            digests = {e.record.digest for e, details in applied if any(p.full_name in tables for p in details.parts)}
            entries = [entry for entry in entries if entry.record.digest in digests]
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
            return _from_json(UndoDetails, undone.details).left_out

    def add(self, digest: str, action: str, actor: str, rows_changed: int, details: ApplyDetails | UndoDetails) -> None:
        last, session = self.last(), self.engine.session
        ((user,),) = self.writer.ask(self.engine, "SELECT CURRENT_USER")
        number, now = last.number + 1 if last else 1, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        cells = (number, digest, action, actor, user, session.settings.run_id, now, rows_changed, _to_json(details))
        try:
            self._write(LOG, [cells])
        except EngineError as error:
            if "duplicate" not in str(error).lower():
                raise
            raise TransientError(
                f"Another plan took the same place in {self.label}. Nothing was changed. Run it again."
            ) from None

    def save(self, digest: str, keys: Iterable[SavedKey]) -> None:
        self._write(IMAGES, ((digest, *key.cells()) for key in keys))

    def saved(self, applied: LogEntry) -> list[tuple[SavedTable, list[SavedKey]]]:
        """Each table of a plan, with its keys' before-images."""
        digest = applied.record.digest
        with self._decoding(LOG):
            details = _from_json(ApplyDetails, applied.details)
        rows = self._read(IMAGES, _COLUMNS[IMAGES][2:], digest) if self.exists(IMAGES) else []
        if len(rows) < details.saved:
            raise RefusedError(
                f"Before-images of {digest} have been removed from {self.schema}, so it cannot be undone."
            )
        with self._decoding(IMAGES):
            keys = [SavedKey.from_cells(*row) for row in rows]
            tables = [
                (table, [key for key in keys if key.part == number and key.fits(table)])
                for number, table in enumerate(details.parts, 1)
            ]
            if not len(keys) == details.saved == sum(len(own) for _, own in tables):
                raise ValueError("not the keys that were saved")
        return tables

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
        # Two plans for different tables cannot both follow the same entry.
        key = " PRIMARY KEY" if described.name.lower() == "entry" else ""
        return f"{self.writer.render(self.writer.column(described))} {kind} NOT NULL{key}"

    def _write(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        lines = [tuple(map(str, (FORMAT, *row))) for row in rows]
        self.writer.load(self.engine, self.table(table), self._columns(table), lines)

    def _read(self, table: str, wanted: Sequence[str], digest: str | None) -> list[tuple[Any, ...]]:
        names: list[Node] = [self.writer.name(self._stored(text)) for text in wanted]
        query = "SELECT {names} FROM {table}" + (" WHERE digest = {digest}" if digest else "")
        return self.writer.ask(self.engine, query, names=names, table=self.table(table), digest=string(digest or ""))


def open_undo_log(
    engine: Engine, undo_schema: str | None, tables: Callable[[Engine], Collection[tuple[str, ...]]]
) -> UndoLog | None:
    """In `undo_schema`, or else beside the tables. None if there are none, or the engine is only read."""
    if (writer := engine.writer) is None:
        return None
    if undo_schema is not None:
        parts = table_name(undo_schema, engine.dialect)
        if len(parts) != 1 or not parts[0].name.strip():
            raise InputError(f"The undo_schema must be the name of one schema, not {undo_schema!r}.")
        return UndoLog(engine, writer, engine.stored_name(parts[0])).checked()
    logs = [UndoLog(engine, writer, schema) for schema in sorted({schema for schema, _ in tables(engine)})]
    return next(filter(UndoLog.exists, logs), logs[0]).checked() if logs else None
