"""One side of a whole database: the tables of a schema, or the files and subfolders of a folder."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from ..model.errors import InputError, IntegrityError
from ..model.locations import Side, StoredFiles
from ..model.read_options import ReadOptions
from ..probe.catalog import list_schema, unchosen_schemas, with_invisible_columns
from ..probe.engines.base import Engine, table_node
from ..probe.relation import Relation
from ..probe.session import Session
from ..storage.files import label
from .file_formats import without_suffixes
from .file_systems import file_system_of
from .locations import is_database, open_database, open_side
from .source_file import file_faults

# All else is taken for a table, since one that is passed over could be lost unseen.
_NO_TABLE = re.compile(
    r"(\.|~\$).*|_(SUCCESS|(common_)?metadata|started_.*|committed_.*)|.*_\$folder\$"
    r"|(?i:(readme|license)(\.txt)?|thumbs\.db|desktop\.ini|.*\.(sql|md|crc|md5|sha256|ya?ml))"
)
_NO_TABLES_FOLDER = re.compile(r"\..*|_temporary|__MACOSX")
_ONE_TABLES_PART = re.compile(r"_delta_log|\.hoodie|[^=]+=.*")


@dataclass(frozen=True)
class Table:
    name: str
    addresses: tuple[str, ...]
    """Its qualified name as SQL, or the name of each file that claims to be it."""
    is_view: bool = False


class TableSet(ABC):
    label: str
    engine_name: str
    tables: dict[str, Table]
    one_snapshot = False
    is_serial = False
    """Its snapshot lives on one connection, which the tables must take in turn."""

    @abstractmethod
    def side(self, table: Table) -> Side:
        """The table, for a reconcile of its own."""

    def table(self, name: str) -> Table:
        """The one of that name, whether or not it is there."""
        return Table(name, (name,))

    def other_schemas(self) -> list[str]:
        """Those that hold tables too, where this set's own is only the engine's default."""
        return []

    def open(self, check: Session, table: Table, read: ReadOptions) -> Relation:
        return open_side(check, self.side(table), read)

    def leave_snapshot(self) -> None:
        """From now on, each check reads the tables as they are when it opens them."""
        self.one_snapshot = self.is_serial = False

    @contextmanager
    def serving(self, check: Session) -> Iterator[None]:
        """Around all that a check does with a table of this set."""
        yield


def open_table_set(
    session: Session, location: Any, schema: str | None, *, one_snapshot: bool, stream: bool
) -> TableSet:
    if isinstance(location, Side):
        if location.table is not None or location.query is not None:
            raise InputError("A whole database takes no table or query. To pick tables, list them under only_tables.")
        location = location.location
    if is_database(location):
        return _Schema(session, location, schema, one_snapshot, stream)
    if not isinstance(location, StoredFiles | str) and not hasattr(type(location), "__fspath__"):
        raise InputError(f"A {type(location).__name__} holds no tables. Give a database or a folder.")
    if schema is not None:
        raise InputError(f"{label(location)} is a folder, so it has no schema {schema!r}. Give the subfolder itself.")
    return _Folder(session, location)


class _Schema(TableSet):
    def __init__(self, session: Session, location: Any, schema: str | None, one_snapshot: bool, stream: bool) -> None:
        self._session, self._location, self._stream = session, location, stream
        self._engine = engine = self._connect(session)
        # Before the listing, so that a table which is made later is in neither.
        self._snapshot = engine.share_snapshot() if one_snapshot else None
        self.is_serial = one_snapshot and engine.holds_one_snapshot and self._snapshot is None
        self.one_snapshot = one_snapshot and (engine.holds_one_snapshot or self._snapshot is not None)
        listed = list_schema(engine, schema)
        self.label = engine.label + f", schema {listed.name}" * (schema is not None)
        self.engine_name = engine.name
        self._prefix = listed.tables[0].parts[:-1] if listed.tables else (listed.name,)
        self.tables = {each.parts[-1]: self.table(each.parts[-1], each.is_view) for each in listed.tables}
        if listed.may_hide_tables:
            session.warn(
                f"{engine.label} does not tell this role of tables that it may not read, so any such are not checked."
                f" To be sure of them all, grant it SELECT on the whole of {listed.name}."
            )

    def table(self, name: str, is_view: bool = False) -> Table:
        return Table(name, (self._engine.render(table_node([*self._prefix, name])),), is_view)

    def side(self, table: Table) -> Side:
        return Side(self._location, table.addresses[0])

    def other_schemas(self) -> list[str]:
        return unchosen_schemas(self._engine)

    def open(self, check: Session, table: Table, read: ReadOptions) -> Relation:
        is_as_the_others = read.stream == self._stream
        if self.one_snapshot and not is_as_the_others:
            check.warn(
                f"This table has its own setting of stream, so it was read from {self.label} in its own snapshot."
            )
        relation = open_side(check, Side(self if is_as_the_others else self._location, table.addresses[0]), read)
        return replace(with_invisible_columns(relation), label=f"{table.name} in {self.label}")

    def open_engine(self, check: Session, writable: bool = False) -> Engine:
        if self.is_serial:
            return self._engine.hand_to(check)
        engine = self._connect(check)
        if self.one_snapshot and self._snapshot is not None:
            engine.join_snapshot(self._snapshot)
        return engine

    def _connect(self, session: Session) -> Engine:
        return open_database(session, self._location, stream=self._stream)

    @contextmanager
    def serving(self, check: Session) -> Iterator[None]:
        if self.is_serial and self._engine not in self._session.engines:
            self._engine = self._connect(self._session)
            self._session.warn(f"The connection to {self.label} was lost, so later tables were read in a new snapshot.")
        try:
            yield
        finally:
            # A connection that is lost stays with the check, which closes it.
            if self._engine.session is check and not _answers(self._engine.hand_to(self._session)):
                self._engine.hand_to(check)


def _answers(engine: Engine) -> bool:
    try:
        return bool(engine.fetch_all("SELECT 1"))
    except IntegrityError:
        return False


class _Folder(TableSet):
    engine_name = "files"

    def __init__(self, session: Session, location: Any) -> None:
        self._location, self.label = location, label(location)
        fs, self._path = file_system_of(session, location)
        with file_faults(self.label), fs.uncached():
            if not fs.is_folder(self._path):
                raise InputError(
                    f"{self.label} is no database or folder. A folder has a file or subfolder for each table."
                )
            children = {PurePosixPath(path).name: is_folder for path, is_folder in fs.children(self._path).items()}
        if any(is_folder and _ONE_TABLES_PART.fullmatch(name) for name, is_folder in children.items()):
            raise InputError(f"{self.label} is one table. Give the folder above it, or reconcile it alone.")
        claims: dict[str, list[str]] = {}
        for name, is_folder in sorted(children.items()):
            if not (_NO_TABLES_FOLDER if is_folder else _NO_TABLE).fullmatch(name):
                claims.setdefault(name if is_folder else without_suffixes(name), []).append(name)
        self.tables = {name: Table(name, tuple(files)) for name, files in claims.items()}

    def side(self, table: Table) -> Side:
        if table.addresses[1:]:
            raise InputError(
                f"{' and '.join(table.addresses[:4])} in {self.label} each claim to be the table {table.name!r}."
                " Remove all but one or, if they are parts of it, put them in a subfolder."
            )
        if isinstance(self._location, StoredFiles):
            return Side(replace(self._location, url=f"{self._location.url.rstrip('/')}/{table.addresses[0]}"))
        return Side(str(PurePosixPath(self._path, table.addresses[0])))
