"""Which files a location stands for, and whether they held still during the run."""

import glob
from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import unquote_to_bytes

from ..model.errors import InputError, TransientError, nearest
from ..probe.session import Session
from ..storage.files import Location
from .file_systems import LocalFileSystem, file_system_of
from .lake_tables import refuse_log_above, refuse_log_among
from .source_file import SourceFile, file_faults

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def list_files(session: Session, location: Location, *, partitions: bool) -> list[SourceFile]:
    fs, given = file_system_of(session, location)
    with fs.uncached():
        root = given if fs.exists(given) else _fixed_folder(given)
        walked: set[str] = set()
        versions = _versions(fs, given, root, walked)
        if not versions:
            raise _nothing_at(fs, given, root)
        refuse_log_above(fs, versions, walked)
        files = [
            SourceFile(fs.name(path), fs.fetch(path), _partition(path, root) if partitions else {}) for path in versions
        ]
    session.check_at_end(lambda: _check_unchanged(fs, given, root, versions))
    return files


def _fixed_folder(pattern: str) -> str:
    """The folders before the first wildcard."""
    path = PurePosixPath(pattern)
    return str(next((parent for parent in path.parents if not glob.has_magic(str(parent))), path))


def _versions(fs: LocalFileSystem, given: str, root: str, walked: set[str]) -> dict[str, object]:
    """What tells each file from its next version. The folders that are read whole are added to `walked`."""
    if root == given:
        found = {given: fs.is_folder(given)} if fs.exists(given) else {}
    elif glob.has_magic(given):
        pattern = PurePosixPath(given).relative_to(root)
        asked = {step[0] for step in pattern.parts}
        found = {
            path: is_folder
            for path, is_folder in fs.matches(root, str(pattern)).items()
            if not any(_is_hidden(step) and step[0] not in asked for step in _steps(path, root))
        }
    else:
        found = {}
    paths = {path for top, is_folder in found.items() for path in (_walk(fs, top, walked) if is_folder else [top])}
    versions = {}
    for path in sorted({str(PurePosixPath(path)) for path in paths}):
        fs.pause()
        versions[path] = fs.version(path)
    return versions


def _walk(fs: LocalFileSystem, folder: str, walked: set[str]) -> Iterator[str]:
    fs.pause()
    children = fs.children(folder)
    refuse_log_among(fs, folder, children)
    if "metadata" not in (PurePosixPath(path).name for path in children):  # Iceberg's log can be told only from within
        walked.add(str(PurePosixPath(folder)))
    for path, is_folder in children.items():
        if not _is_hidden(PurePosixPath(path).name):
            yield from _walk(fs, path, walked) if is_folder else [path]


def _is_hidden(name: str) -> bool:
    """Markers and work in progress, as Hadoop, Spark and Excel name them."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name) or name.endswith("_$folder$")


def _steps(path: str, root: str) -> tuple[str, ...]:
    return PurePosixPath(path).relative_to(root).parts


def _partition(path: str, root: str) -> dict[str, str | None]:
    pairs = (step.partition("=") for step in _steps(path, root)[:-1])
    return {
        _unescaped(name, path): None if value == _NULL_PARTITION else _unescaped(value, path)
        for name, equals, value in pairs
        if name and equals
    }


def _unescaped(text: str, path: str) -> str:
    """By default every escape that is not UTF-8 would become the same character."""
    try:
        return unquote_to_bytes(text).decode()
    except UnicodeError:
        raise InputError(f"A folder's name in {path!r} is not UTF-8. Rename it, or set partitions to false.") from None


def _nothing_at(fs: LocalFileSystem, given: str, root: str) -> InputError:
    if root == given:
        return InputError(f"The folder {fs.name(given)} holds no data files.")
    problem = "No file matches" if glob.has_magic(given) else "There is no file or folder at"
    path = PurePosixPath(given)
    for missing in (path, *path.parents):
        if missing != missing.parent and fs.is_folder(str(missing.parent)):
            names = sorted(PurePosixPath(child).name for child in fs.children(str(missing.parent)))
            hint = nearest(missing.name, names) if names else f"The folder {fs.name(str(missing.parent))} is empty."
            return InputError(f"{problem} {fs.name(given)}. {hint}")
    return InputError(f"{problem} {fs.name(given)}.")


def _check_unchanged(fs: LocalFileSystem, given: str, root: str, before: dict[str, object]) -> None:
    fs.stoppable = not fs.session.is_stopping  # a run that has failed asks whether a change was the cause
    with file_faults(fs.name(given)), fs.uncached():
        try:
            after = _versions(fs, given, root, set())
        except FileNotFoundError:
            after = {}
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            what = "appeared" if path not in before else "changed" if path in after else "was removed"
            raise TransientError(
                f"{fs.name(path)} {what} during the run, so there is no verdict. Run again once it is written."
            )
