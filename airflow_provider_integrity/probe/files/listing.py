"""Which files a location stands for, and whether they held still during the run."""

import glob
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

from ...model.errors import InputError, IntegrityError, TransientError, nearest, without_secrets
from ...model.locations import StoredFiles
from ..session import Session
from .limits import file_faults

CHUNK_BYTES = 4 * 2**20
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Such a folder also holds the files of earlier versions, which only its log tells from the live ones.
_TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}
# Tags come first, since a store may give a time more finely in a listing than for one object.
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime")


@dataclass(frozen=True)
class Part:
    name: str
    """What the user calls it."""
    path: Path
    """Its bytes on this machine, under a name that DuckDB takes for no glob."""
    partition: Mapping[str, str | None] = field(default_factory=dict)
    compression: str = "none"


def scratch_path(session: Session) -> Path:
    return session.workspace.folder / uuid4().hex


class _Disk:
    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def children(self, folder: str) -> dict[str, bool]:
        """Each entry, and whether it is a folder."""
        with os.scandir(folder) as entries:
            return {entry.path: entry.is_dir() for entry in entries}

    def matches(self, root: str, pattern: str) -> dict[str, bool]:
        paths = [Path(root, found) for found in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
        return {str(path): path.is_dir() for path in paths}

    def version(self, path: str) -> object:
        status = Path(path).stat()
        return (
            (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if Path(path).is_file()
            else "a pipe"
        )

    def name(self, path: str) -> str:
        return path

    def fetch(self, session: Session, path: str) -> Path:
        real = Path(path).absolute()
        if not real.is_file():  # a pipe can be read only once
            with real.open("rb") as source, (copy := scratch_path(session)).open("wb") as target:
                shutil.copyfileobj(source, target)
            return copy
        if glob.has_magic(str(real)) or not str(real).isprintable():
            (link := scratch_path(session)).symlink_to(real)
            return link
        return real

    @contextmanager
    def afresh(self) -> Iterator[None]:
        yield


class _Store(_Disk):
    """An fsspec file system. Each object is downloaded once, by the side's own credentials, and read from disk."""

    def __init__(self, files: StoredFiles) -> None:
        self._system = files.filesystem
        self._url = without_secrets(files.url)

    def exists(self, path: str) -> bool:
        try:
            self._system.info(path)  # `exists` would take a refusal or an outage for absence
        except FileNotFoundError:
            return False
        return True

    def is_folder(self, path: str) -> bool:
        return self.exists(path) and self._system.info(path)["type"] == "directory"

    def children(self, folder: str) -> dict[str, bool]:
        entries = _kinds(self._system.ls(folder, detail=True))
        return {path: is_folder for path, is_folder in entries.items() if path != folder.rstrip("/")}

    def matches(self, root: str, pattern: str) -> dict[str, bool]:
        return _kinds(self._system.glob(f"{glob.escape(root)}/{pattern}", detail=True).values())

    def version(self, path: str) -> object:
        info = self._system.info(path)
        return info["size"], next((str(info[name]).strip('"') for name in _VERSION_FIELDS if info.get(name)), None)

    def name(self, path: str) -> str:
        return f"{self._url.partition('://')[0]}://{path}" if "://" in self._url else path

    def fetch(self, session: Session, path: str) -> Path:
        with self._system.open(path, "rb") as source, (copy := scratch_path(session)).open("wb") as target:
            while chunk := source.read(4 * CHUNK_BYTES):
                session.pause(0)
                target.write(chunk)
        return copy

    @contextmanager
    def afresh(self) -> Iterator[None]:
        self._system.invalidate_cache()
        try:
            yield
        except (IntegrityError, OSError):
            raise
        except Exception as error:  # each store's client has errors of its own
            kind = InputError if "credentials" in type(error).__name__.lower() else TransientError
            raise kind(f"Cannot read {self._url}: {type(error).__name__}: {error}") from None


def _kinds(entries: Any) -> dict[str, bool]:
    return {entry["name"].rstrip("/"): entry["type"] == "directory" or entry["name"][-1] == "/" for entry in entries}


def find_parts(session: Session, location: str | os.PathLike[str] | StoredFiles, *, partitions: bool) -> list[Part]:
    if isinstance(location, StoredFiles):
        disk: _Disk = _Store(location)
        given = location.filesystem._strip_protocol(location.url)
    else:
        disk = _Disk()
        given = os.path.expanduser(os.fspath(location).removeprefix("file://"))  # noqa: PTH111
    if not given or "\0" in given:
        raise InputError("A location is empty or is no path. Give a file, a glob or a folder.")
    root = _fixed_folder(given)
    with disk.afresh():
        root = given if disk.exists(given) else root
        versions = _versions(disk, given, root)
        if not versions:
            raise _nothing_at(disk, given, root)
        parts = [
            Part(disk.name(path), disk.fetch(session, path), _partition(path, root) if partitions else {})
            for path in versions
        ]
    session.check_at_end(lambda: _check_unchanged(disk, given, root, versions))
    return parts


def _fixed_folder(pattern: str) -> str:
    """The folders before the first wildcard."""
    path = PurePosixPath(pattern)
    return str(next((parent for parent in path.parents if not glob.has_magic(str(parent))), path))


def _versions(disk: _Disk, given: str, root: str) -> dict[str, object]:
    if root == given:
        found = {given: disk.is_folder(given)} if disk.exists(given) else {}
    elif glob.has_magic(given):
        pattern = PurePosixPath(given).relative_to(root)
        asked = {step[0] for step in pattern.parts}
        found = {
            path: is_folder
            for path, is_folder in disk.matches(root, str(pattern)).items()
            if not any(_is_hidden(step) and step[0] not in asked for step in _steps(path, root))
        }
    else:
        found = {}
    paths = {path for top, is_folder in found.items() for path in (_walk(disk, top) if is_folder else [top])}
    return {path: disk.version(path) for path in sorted({str(PurePosixPath(path)) for path in paths})}


def _walk(disk: _Disk, folder: str) -> Iterator[str]:
    children = disk.children(folder)
    for path in children:
        name = PurePosixPath(path).name
        if table := _TABLE_LOGS.get(name) or ("an Iceberg" if name.endswith(".metadata.json") else None):
            raise InputError(
                f"{disk.name(folder)} belongs to {table} table, whose files may hold rows that were deleted."
                " Read it through an engine such as Trino, or export it."
            )
    for path, is_folder in children.items():
        if not _is_hidden(PurePosixPath(path).name):
            yield from _walk(disk, path) if is_folder else [path]


def _is_hidden(name: str) -> bool:
    """Markers and work in progress, as Hadoop, Spark and Excel name them."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _steps(path: str, root: str) -> tuple[str, ...]:
    return PurePosixPath(path).relative_to(root).parts


def _partition(path: str, root: str) -> dict[str, str | None]:
    pairs = (step.partition("=") for step in _steps(path, root)[:-1])
    return {
        unquote(name): None if value == _NULL_PARTITION else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def _nothing_at(disk: _Disk, given: str, root: str) -> InputError:
    if root == given:
        return InputError(f"The folder {disk.name(given)} holds no data files.")
    problem = "No file matches" if glob.has_magic(given) else "There is no file or folder at"
    path = PurePosixPath(given)
    for missing in (path, *path.parents):
        if missing != missing.parent and disk.is_folder(str(missing.parent)):
            names = sorted(PurePosixPath(child).name for child in disk.children(str(missing.parent)))
            hint = nearest(missing.name, names) if names else f"The folder {disk.name(str(missing.parent))} is empty."
            return InputError(f"{problem} {disk.name(given)}. {hint}")
    return InputError(f"{problem} {disk.name(given)}.")


def _check_unchanged(disk: _Disk, given: str, root: str, before: dict[str, object]) -> None:
    with file_faults(disk.name(given)), disk.afresh():
        try:
            after = _versions(disk, given, root)
        except FileNotFoundError:
            after = {}
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            what = "appeared" if path not in before else "changed" if path in after else "was removed"
            raise TransientError(
                f"{disk.name(path)} {what} during the run, so there is no verdict. Run again once it is written."
            )
