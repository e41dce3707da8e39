"""Tell whether a location is a Delta or Iceberg table, and open it if so. The libraries load only then."""

import os
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from ...model.errors import InputError
from ...model.locations import StoredFiles, lake_address
from ...model.read_options import ReadOptions
from ...probe.engines.base import Engine
from ...probe.relation import Relation
from ...probe.session import Session
from ...storage.files import METADATA_SUFFIXES, Location, label, resolved
from ..file_systems import LocalFileSystem, file_system_of
from ..lake_tables import DELTA, ICEBERG, table_at
from ..source_file import file_faults
from .options import refuse_file_options
from .snapshot import Snapshot, needing_extra


def open_lake(engine: Engine, location: Any, read: ReadOptions, name: str | None = None) -> Relation | None:
    """None if it is no such table. The location is a path, `StoredFiles`, or either library's own table object."""
    session, snapshot = engine.session, None
    if address := lake_address(location):
        snapshot = _of_object(session, location, read, name or label(address))
    elif isinstance(location, str | os.PathLike | StoredFiles):
        with file_faults(label(location)):
            snapshot = _at_path(session, location, read, name or label(location))
    if snapshot is None:
        return None
    from .rows import open_snapshot

    return open_snapshot(engine, snapshot)


def _of_object(session: Session, table: Any, read: ReadOptions, name: str) -> Snapshot:
    refuse_file_options(read, name)
    if hasattr(table, "table_uri"):
        from .delta import delta_object

        return delta_object(session, table, read, name)
    from .iceberg import iceberg_object

    return iceberg_object(table, read, name)


def _at_path(session: Session, location: Location, read: ReadOptions, name: str) -> Snapshot | None:
    fs, path = file_system_of(session, location)
    with fs.uncached():
        is_metadata = path.endswith(METADATA_SUFFIXES) and read.format is None
        kind = ICEBERG if is_metadata else _table_in(fs, path)
        if kind not in (DELTA, ICEBERG):
            return None
        refuse_file_options(read, name)
        if is_metadata and not fs.exists(path):
            raise InputError(f"There is no file at {name}. Name one metadata file of an Iceberg table, with no glob.")
        if kind == DELTA:
            with needing_extra("delta", name):
                from .delta import delta_at
            return delta_at(session, resolved(location), read, name)
        with needing_extra("iceberg", name):
            from .iceberg import iceberg_at
        from fsspec.implementations.local import LocalFileSystem as Disk

        system = location.filesystem if isinstance(location, StoredFiles) else Disk()
        file = path if is_metadata else _hinted_file(fs, path)
        return iceberg_at(system, system.unstrip_protocol(file), read, name)


def _table_in(fs: LocalFileSystem, path: str) -> str | None:
    with suppress(PermissionError):  # the listing of files says what that means
        return table_at(fs, PurePosixPath(path)) if fs.is_folder(path) else None
    return None


def _hinted_file(fs: LocalFileSystem, folder: str) -> str:
    """The newest metadata file may be that of a commit that failed, so only a catalog or a hint can name one."""
    log = PurePosixPath(folder, "metadata")
    if not fs.exists(hint := str(log / "version-hint.text")):
        raise InputError(
            f"{fs.name(folder)} is an Iceberg table with no version hint, so only its catalog knows which version is"
            f" current. Give the table in an iceberg connection, or a .metadata.json file in {fs.name(str(log))}."
        )

    def file_of(stem: object) -> str | None:
        names = (f"{stem}{suffix}" for suffix in (".metadata.json", ".gz.metadata.json", ".metadata.json.gz"))
        return next((file for name in names if fs.exists(file := str(log / name))), None)

    text = fs.fetch(hint).read_text(errors="replace").strip().removesuffix(".metadata.json")
    found = file_of(f"v{text}" if text.isdecimal() else text)
    if text.isdecimal():  # a commit is the new file itself, and the hint may lag behind it
        version = int(text)
        while newer := file_of(f"v{(version := version + 1)}"):
            found = newer
    if not found:
        raise InputError(f"{fs.name(hint)} names a metadata file that is not there. Give one that is.")
    return found
