"""The local disk and object stores, behind the few methods that listing and fetching need."""

import glob
import os
import re
import select
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from ..model.errors import InputError, IntegrityError, TransientError
from ..model.locations import StoredFiles
from ..probe.session import Session
from ..storage.files import Location, label
from .source_file import CHUNK_BYTES, scratch_path

T = TypeVar("T")
# Tags come first, since a store may give a time more finely in a listing than for one object.
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime")
_FORBIDDEN = re.compile(r"\bForbidden\b|\bnot authorized\b")  # as the clients for Google and Azure say it


class LocalFileSystem:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.stoppable = True

    def pause(self) -> None:
        if self.stoppable:
            self.session.pause(0)

    def exists(self, path: str) -> bool:
        return os.path.lexists(path)

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def children(self, folder: str) -> dict[str, bool]:
        """Each entry, and whether it is a folder."""
        with os.scandir(folder) as entries:
            return {entry.path: entry.is_dir() for entry in self._pausing(entries)}

    def matches(self, root: str, pattern: str) -> dict[str, bool]:
        found = glob.iglob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        return {str(Path(root, path)): Path(root, path).is_dir() for path in self._pausing(found)}

    def places(self, path: str) -> list[PurePosixPath]:
        """Where a file is, by its name and after following links."""
        return [PurePosixPath(place) for place in (os.path.abspath(path), os.path.realpath(path))]  # noqa: PTH100

    def version(self, path: str) -> object:
        status = Path(path).stat()
        if not Path(path).is_file():
            return "a pipe"
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def name(self, path: str) -> str:
        return path

    def fetch(self, path: str) -> Path:
        real = Path(path).absolute()
        if not real.is_file():
            return self._copy_pipe(real)
        if glob.has_magic(str(real)) or not str(real).isprintable():
            (link := scratch_path(self.session)).symlink_to(real)
            return link
        return real

    @contextmanager
    def uncached(self) -> Iterator[None]:
        yield

    def _copy_pipe(self, pipe: Path) -> Path:
        """It can be read only once, and a blocking open or read could outlast any time-out."""
        with (
            os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as source,
            (copy := scratch_path(self.session)).open("wb") as target,
        ):
            waiting = select.poll()
            waiting.register(source, select.POLLIN)
            while (chunk := source.read(CHUNK_BYTES) if waiting.poll(200) else None) != b"":
                self.pause()
                target.write(chunk or b"")
        return copy

    def _pausing(self, entries: Iterator[T]) -> Iterator[T]:
        for entry in entries:
            self.pause()
            yield entry


class ObjectStore(LocalFileSystem):
    """An fsspec file system. Each object is downloaded once, by the side's own credentials, and read from disk."""

    def __init__(self, session: Session, files: StoredFiles) -> None:
        super().__init__(session)
        self._system = files.filesystem
        self._url = label(files)

    def exists(self, path: str) -> bool:
        return self._kind(path) is not None

    def is_folder(self, path: str) -> bool:
        return self._kind(path) == "directory"

    def _kind(self, path: str) -> str | None:
        self.pause()
        try:
            return str(self._system.info(path)["type"])  # `exists` would take a refusal or an outage for absence
        except (FileNotFoundError, NotADirectoryError):
            return None
        except Exception as error:
            if not isinstance(error, PermissionError) and _FORBIDDEN.search(str(error)):
                raise PermissionError(str(error)) from None
            raise

    def children(self, folder: str) -> dict[str, bool]:
        entries = _kinds(self._system.ls(folder, detail=True))
        return {path: is_folder for path, is_folder in entries.items() if path != folder.rstrip("/")}

    def matches(self, root: str, pattern: str) -> dict[str, bool]:
        return _kinds(self._system.glob(f"{glob.escape(root)}/{pattern}", detail=True).values())

    def places(self, path: str) -> list[PurePosixPath]:
        return super().places(path) if getattr(self._system, "local_file", False) else [PurePosixPath(path)]

    def version(self, path: str) -> object:
        info = self._system.info(path)
        return info["size"], next((str(info[name]).strip('"') for name in _VERSION_FIELDS if info.get(name)), None)

    def name(self, path: str) -> str:
        return f"{self._url.partition('://')[0]}://{path}" if "://" in self._url else path

    def fetch(self, path: str) -> Path:
        with self._system.open(path, "rb") as source, (copy := scratch_path(self.session)).open("wb") as target:
            while chunk := source.read(16 * CHUNK_BYTES):
                self.pause()
                target.write(chunk)
        return copy

    @contextmanager
    def uncached(self) -> Iterator[None]:
        self._system.invalidate_cache()
        try:
            yield
        except (IntegrityError, OSError):
            raise
        except Exception as error:  # each store's client has errors of its own
            kind = InputError if "credentials" in type(error).__name__.lower() else TransientError
            raise kind(f"Cannot read {self._url}: {type(error).__name__}: {error}") from None


def file_system_of(session: Session, location: Location) -> tuple[LocalFileSystem, str]:
    """Where the location is, and its path there."""
    if isinstance(location, StoredFiles):
        fs: LocalFileSystem = ObjectStore(session, location)
        given = location.filesystem._strip_protocol(location.url)
    else:
        fs = LocalFileSystem(session)
        given = os.path.expanduser(os.fspath(location).removeprefix("file://"))  # noqa: PTH111
    if not given or "\0" in given:
        raise InputError("A location is empty or is no path. Give a file, a glob or a folder.")
    return fs, given


def _kinds(entries: Any) -> dict[str, bool]:
    return {entry["name"].rstrip("/"): entry["type"] == "directory" or entry["name"][-1] == "/" for entry in entries}
