"""The local disk and object stores, behind the few methods that listing and fetching need."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...model.errors import InputError, IntegrityError, TransientError, without_secrets
from ...model.locations import StoredFiles
from ..session import Session
from .parts import CHUNK_BYTES, scratch_path

# Tags come first, since a store may give a time more finely in a listing than for one object.
_VERSION_FIELDS = ("ETag", "etag", "generation", "LastModified", "last_modified", "mtime")


class Disk:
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


class Store(Disk):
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
