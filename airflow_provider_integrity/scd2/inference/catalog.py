"""The tables of a database, or the files of a folder, each opened when it is first looked at."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import cast

from sqlglot import exp

from ...model.conventions import Dimension
from ...model.documents import expanded
from ...model.errors import EngineError, InputError, IntegrityError, nearest
from ...model.locations import StoredFiles, lake_address
from ...probe.declared_keys import DeclaredKey
from ...probe.engines.base import Engine
from ...probe.known_answers.before_a_run import check_engine, needs_checking, require_transport
from ...probe.relation import Relation
from ...probe.session import Session
from ...probe.sql import name
from ...probe.types import Column
from ...probe.workspace.transfer import pull
from ...sources.file_systems import LocalFileSystem
from ...sources.lake_tables import table_at
from ...sources.locations import is_database, open_database, open_side
from ...storage.files import table_folder
from ..binding.text_types import RequiredTypes, dimension_types, with_types
from ..checked_types import AUDIT_EXTRAS
from ..sql.values import INSTANT
from . import name_hints
from .window_statistics import Key, names

_OURS = "integrity_"
_DATA_FILE = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv|jsonl|ndjson|xlsx)(\.(gz|gzip|zst|zstd|bz2|xz))?$")
_PART = re.compile(r"(?i)(part|data|chunk)[-_.]?\d.*|[^=]+=.*|[\d_-]+|[0-9a-f-]{32,}.*")


@dataclass(eq=False)
class CatalogTable:
    name: str
    schema: str
    label: str
    opened: Callable[[], Relation]
    location: Callable[[], tuple[str, str]]
    """The field that says where it is in a conventions file, and its value."""
    is_file: bool = False
    parts: tuple[str, ...] = ()
    declared: Sequence[DeclaredKey] = ()
    """Its keys in the database's catalog."""
    referred: Collection[str] = ()
    """The columns that are each the target of a foreign key."""

    @cached_property
    def described(self) -> Relation:
        """Its columns' names, without a scan."""
        return self.opened().readable()

    @property
    def columns(self) -> Sequence[Column]:
        return self.described.columns

    @property
    def is_streamed(self) -> bool:
        return self.described.engine.is_streamed

    @cached_property
    def relation(self) -> Relation:
        """With types, ready to be probed. An engine that can run no probe hands over its rows, as for an audit."""
        require_transport(self.described, self.columns)
        relation = pull(self.described) if self.is_streamed else self.described
        if relation.is_read_anew:
            relation = pull(relation.only(relation.columns))
        if cells := relation.untyped:
            # A column with two readings, such as a birthday of 01/02/1990, stays text: it only has to be compared.
            certain = {column: of for column, of in cells.infer(names(self.columns)).items() if not of.as_text}
            relation = replace(cells.read_as(certain), untyped=None)
        return self._with_windows(relation) if self.is_streamed or self.is_file else relation

    def with_dates(self, is_likely: Callable[[Column], bool]) -> Relation:
        """Its rows. Where times may be held as text, each likely column is read as one if all its cells can be."""
        relation = self.relation
        for each in filter(is_likely, self.columns) if self.is_streamed or self.is_file else ():
            with suppress(InputError):
                required = RequiredTypes(self.is_file, None, {"event_time": (each.name, INSTANT)})
                relation = with_types(relation, required, self.described, as_written=())
        return relation

    def _with_windows(self, relation: Relation) -> Relation:
        """Files and SQLite may hold a window as text, which the audit reads as dates."""
        for start, end in name_hints.named_windows(relation.columns)[:1]:
            window = Dimension(file=self.label, business_key=[start.name], valid_from=start.name, valid_to=end.name)
            try:
                return with_types(relation, dimension_types(window), self.described, as_written=())
            except InputError:
                if name_hints.says_validity(start):
                    raise
        return relation

    def keys(self, *kinds: str) -> list[Key]:
        """The columns of each declared key of these kinds."""
        found = (self.find(key.columns) for key in self.declared if key.kind in kinds)
        return [key for key in found if key]

    def find(self, wanted: Sequence[str]) -> Key:
        """All of these columns, or none."""
        found = tuple(filter(None, map(self.relation.find, wanted)))
        return found if len(found) == len(wanted) else ()

    def unreadable(self, *, rows: bool = False) -> str | None:
        """Why its columns, or its rows too, cannot be read."""
        try:
            _ = self.relation if rows else self.described
        except IntegrityError as error:
            if error.retryable:
                raise
            return error.message
        return None


def list_tables(
    session: Session, location: object, wanted: Sequence[str], stream: bool = False
) -> tuple[list[CatalogTable], list[CatalogTable]]:
    """Every table at the location, and those of them that are wanted by name."""
    if is_database(location):
        return _in_database(open_database(session, location, stream=stream), wanted)
    if isinstance(location, StoredFiles):
        tables = [_file(session, location, location.url)]
    elif address := lake_address(location):
        tables = [_file(session, location, getattr(location, "metadata_location", address))]
    elif isinstance(location, str | os.PathLike):
        path = expanded(os.fspath(location).removeprefix("file://")).absolute()
        tables = [_file(session, each, str(each)) for each in _separate_tables(session, path) or [path]]
    else:
        raise InputError(f"Give a database, a file or a folder to infer from, not {type(location).__name__}.")
    if len(tables) == 1 and not wanted:
        return tables, tables
    return tables, list(dict.fromkeys(_file_named(text, tables) for text in wanted))


def _file(session: Session, location: object, text: str) -> CatalogTable:
    steps = reversed(Path(table_folder(text)).parts)
    named = next(step for step in (*steps, "dimension") if not re.match(r"[*?]", step))
    stem = _DATA_FILE.sub("", named)
    return CatalogTable(stem, "", named, partial(open_side, session, location), lambda: ("file", text), is_file=True)


def _separate_tables(session: Session, folder: Path) -> list[Path]:
    """A folder's files and subfolders, unless they are the parts or partitions of one table."""
    if not folder.is_dir() or table_at(LocalFileSystem(session), PurePosixPath(folder)):
        return []
    visible = [each for each in sorted(folder.glob("*")) if not each.name.startswith((".", "_", "~$", _OURS))]
    entries = [each for each in visible if each.is_dir() or _DATA_FILE.search(each.name)]
    stems = [_DATA_FILE.sub("", each.name) for each in entries]
    are_numbered = len(stems) > 1 and len({re.sub(r"(?<=[-_. ])\d+", "", stem) for stem in stems}) == 1
    return [] if are_numbered or all(map(_PART.fullmatch, stems)) else entries


def _file_named(text: str, tables: Sequence[CatalogTable]) -> CatalogTable:
    for table in tables:
        if text.casefold() in (table.name.casefold(), table.label.casefold()):
            return table
    raise InputError(f"There is no file for the table {text!r}. {nearest(text, (table.name for table in tables))}")


def _in_database(engine: Engine, wanted: Sequence[str]) -> tuple[list[CatalogTable], list[CatalogTable]]:
    listed = [tuple(parts) for parts in engine.tables()]
    tables = {parts: _table(engine, parts, listed) for parts in listed}
    asked_for = {}
    for text in wanted:
        relation = engine.table(text)
        parts = tuple(part.name for part in cast(exp.Table, relation.source).parts)
        alike = [known for known in listed if _folded(known[-len(parts) :]) == _folded(parts)]
        if len(alike) == 1:
            parts = alike[0]
            tables.pop(parts, None)
        asked_for[parts] = _named_table(relation, parts)
    theirs = [table for table in tables.values() if not (_is_ours(table.schema) or _is_ours(table.name))]
    declared, referred = defaultdict(list), defaultdict[tuple[str, ...], set[str]](set)
    for key in engine.declared_keys():
        declared[key.table].append(key)
        if len(key.referred_columns) == 1:
            referred[key.referred_table].update(key.referred_columns)
    for parts, table in (tables | asked_for).items():
        table.parts, table.declared, table.referred = parts, declared[parts], referred[parts]
    if needs_checking(engine):  # any of them may be read, as a dimension's facts
        readable = [table for table in (*asked_for.values(), *theirs) if not table.unreadable()]
        check_engine(engine, [described.type for table in readable for described in table.columns], AUDIT_EXTRAS)
    return [*asked_for.values(), *theirs], list(asked_for.values())


def _named_table(relation: Relation, parts: tuple[str, ...]) -> CatalogTable:
    return CatalogTable(
        parts[-1], "".join(parts[-2:-1]), relation.label, lambda: relation, lambda: ("table", relation.label)
    )


def _table(engine: Engine, parts: tuple[str, ...], listed: Sequence[tuple[str, ...]]) -> CatalogTable:
    def written(length: int) -> str:
        return ".".join(_quoted(engine, part) for part in parts[-length:])

    def shortest_name() -> tuple[str, str]:
        for length in range(1, len(parts)):
            if sum(_folded(other[-length:]) == _folded(parts[-length:]) for other in listed) == 1:
                with suppress(InputError, EngineError):
                    return "table", engine.table(written(length)).label
        return "table", written(len(parts))

    opened = partial(engine.table, written(len(parts)))
    return CatalogTable(parts[-1], "".join(parts[-2:-1]), ".".join(parts[-2:]), opened, shortest_name)


def _quoted(engine: Engine, part: str) -> str:
    stored = engine.stored_name(exp.Identifier(this=part, quoted=False))
    is_bare = re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) and stored == part
    return part if is_bare else engine.render(name(part))


def _folded(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in parts)


def _is_ours(part: str) -> bool:
    return part.casefold().startswith(_OURS)
