"""Read and write whole files, local or on an object store. A reader sees the old file or the new one, never a part."""

import errno
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..model.errors import InputError, IntegrityError, TransientError
from ..model.locations import StoredFiles
from ..model.passwords import without_secrets

Location = str | os.PathLike[str] | StoredFiles

METADATA_SUFFIXES = (".metadata.json", ".metadata.json.gz")
"""Of the file that stands for an Iceberg table."""
_ATOMIC_UPLOADS = {"s3", "s3a", "gs", "gcs", "abfs", "abfss", "az"}
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")
_TRANSIENT = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE}
_PATH_PREFIXES = ("file://", "sqlite:///", "duckdb:///")


class MissingFileError(InputError):
    """There is no file at the location."""


def label(location: Location) -> str:
    """The location as it may be shown."""
    return without_secrets(location.url if isinstance(location, StoredFiles) else os.fspath(location))


def read_bytes(location: Location) -> bytes:
    with storage_faults("read", location):
        place = resolved(location)
        try:
            return place.read_bytes() if isinstance(place, Path) else bytes(place.filesystem.cat_file(place.url))
        except FileNotFoundError:
            raise MissingFileError(f"There is no file {label(location)}.") from None


def read_ends(location: Location, size: int) -> bytes:
    """A file's first and last bytes. Empty if there is no such file."""
    with storage_faults("read", location):
        place = resolved(location)
        if not _is_file(place):
            return b""
        with place.open("rb") if isinstance(place, Path) else place.filesystem.open(place.url, "rb") as file:
            start = bytes(file.read(size))
            file.seek(max(file.seek(0, os.SEEK_END) - size, len(start)))
            return start + bytes(file.read())


def remove(location: Location) -> None:
    """Remove the file, if there is one. Of a link, it is what the link leads to, as that is what a write replaces."""
    with storage_faults("remove", location):
        place = resolved(location)
        if not _is_file(place):
            return
        if isinstance(place, Path):
            Path(os.path.realpath(place)).unlink(missing_ok=True)
        else:
            place.filesystem.rm_file(place.url)


def _is_file(place: Path | StoredFiles) -> bool:
    return place.is_file() and not is_stream(place) if isinstance(place, Path) else place.filesystem.isfile(place.url)


def write_atomically(location: Location, data: bytes) -> None:
    with staged(location) as draft:
        draft.write_bytes(data)


@contextmanager
def staged(location: Location) -> Iterator[Path]:
    """A local path to write, with the same file name. It is published when the block ends well, else removed."""
    with storage_faults("write", location):
        place = resolved(location)
        if isinstance(place, Path) and place.is_dir():
            raise InputError(f"Cannot write {label(location)}: it is a folder. Name a file in it.")
    if isinstance(place, Path) and not is_stream(place):
        with storage_faults("write", location, only=OSError):
            final = Path(os.path.realpath(place))
            final.parent.mkdir(parents=True, exist_ok=True)
            with _scratch_folder(final.parent) as folder:
                yield folder / place.name
                _replace(folder / place.name, final)
    else:
        with storage_faults("write", location, only=OSError), _scratch_folder(None) as folder:
            draft = folder / (place if isinstance(place, Path) else Path(place.url)).name
            yield draft
            with storage_faults("write", location):
                _send(draft, place)


def address_of(location: Location) -> Path | str:
    """A local path, or the URL of anything else."""
    text = location.url if isinstance(location, StoredFiles) else os.fspath(location)
    for prefix in _PATH_PREFIXES:
        text = text.removeprefix(prefix)
    if isinstance(location, StoredFiles) and not protocols(location.filesystem) & {"file", "local"}:
        return text
    return text if "://" in text else Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on ~nobody)


def table_folder(path: str) -> str:
    """The folder of the table that an Iceberg metadata file stands for. Any other path is its own."""
    table, _, folder = path.rpartition("/")[0].rpartition("/")
    return table if table and folder == "metadata" and path.endswith(METADATA_SUFFIXES) else path


def protocols(filesystem: Any) -> set[str]:
    protocol = getattr(filesystem, "protocol", ())
    return {protocol} if isinstance(protocol, str) else set(protocol)


def resolved(location: Location) -> Path | StoredFiles:
    """A bare URL gets the file system that fsspec has for it."""
    address = address_of(location)
    if isinstance(address, Path):
        return address
    if isinstance(location, StoredFiles):
        return location
    from fsspec.core import url_to_fs

    try:
        return StoredFiles(address, url_to_fs(address)[0])
    except (ImportError, ValueError) as error:
        raise InputError(f"{label(location)} is on no file system that is installed here: {error}.") from None


@contextmanager
def storage_faults(action: str, location: Location, only: type[Exception] = Exception) -> Iterator[None]:
    """Object stores' clients raise errors of their own, so any exception counts unless `only` narrows it."""
    try:
        yield
    except IntegrityError:
        raise
    except only as error:
        code = getattr(error, "errno", None)
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = "a part of its path is a file, not a folder"
        lasting = isinstance(error, PermissionError | FileNotFoundError | ValueError) or code not in {None, *_TRANSIENT}
        raise (InputError if lasting else TransientError)(f"Cannot {action} {label(location)}: {cause}.") from None


def is_stream(path: Path) -> bool:
    """A pipe or a device must be written to: replacing it would break it for everyone."""
    return str(path).startswith(_STREAMS) or (path.exists() and not path.is_file())


@contextmanager
def _scratch_folder(parent: Path | None) -> Iterator[Path]:
    """A hidden folder that is removed on any exit, even by a SIGTERM that nothing else handles."""
    folder = Path(parent or tempfile.gettempdir()) / f".integrity-{uuid4().hex[:12]}"

    def remove_and_die(number: int, _frame: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    guard = threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        if guard:
            signal.signal(signal.SIGTERM, remove_and_die)
        folder.mkdir(mode=0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if guard:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _replace(draft: Path, final: Path) -> None:
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError):
        shutil.copymode(final, draft)
    draft.replace(final)


def _send(draft: Path, place: Path | StoredFiles) -> None:
    if isinstance(place, Path):
        with draft.open("rb") as source, place.open("ab") as stream:
            shutil.copyfileobj(source, stream)
    elif protocols(place.filesystem) & _ATOMIC_UPLOADS:
        place.filesystem.put_file(str(draft), place.url)
    else:
        _upload_and_rename(draft, place)


def _upload_and_rename(draft: Path, place: StoredFiles) -> None:
    folder = place.url.rpartition("/")[0]
    partial = f"{folder}/.integrity-{uuid4().hex[:12]}"
    place.filesystem.makedirs(folder, exist_ok=True)
    try:
        place.filesystem.put_file(str(draft), partial)
        place.filesystem.mv(partial, place.url)
    except BaseException:
        with suppress(Exception):
            place.filesystem.rm_file(partial)
        raise
