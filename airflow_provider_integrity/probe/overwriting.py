"""Keep a run's outputs from overwriting its inputs."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ..model.errors import RefusedError
from ..model.locations import Side, StoredFiles
from ..model.storage import Location, address_of, is_stream, label, storage_faults

_DATABASE_COMPANIONS = ("", ".wal", "-wal", "-journal")


def refuse_overwrite(output: Location, inputs: Iterable[object]) -> None:
    """Refuse an output that is an input, or that an input's glob or folder would take in.

    Inputs that are no files (None, a dict, a DataFrame, a hook) are passed over, and a `Side` stands for its location.
    """
    for given in inputs:
        source = given.location if isinstance(given, Side) else given
        if not isinstance(source, str | os.PathLike | StoredFiles) or source == "":
            continue
        with storage_faults("write", output):
            taken_in = _takes_in(address_of(source), address_of(output))
        if taken_in:
            raise RefusedError(
                f"The output {label(output)} is the input {label(source)}, or part of it. Choose another output path."
            )


def _takes_in(source: Path | str, output: Path | str) -> bool:
    if isinstance(source, str) and isinstance(output, str):
        return _starts_like(_object_key(output), _object_key(source))
    if isinstance(source, str) or isinstance(output, str) or is_stream(output):
        return False
    pattern = os.path.realpath(source)
    spellings = {Path(os.path.realpath(output)), Path(os.path.realpath(output.parent), output.name)}
    if any(_starts_like(path.parts, Path(pattern + end).parts) for path in spellings for end in _DATABASE_COMPANIONS):
        return True
    # Only the files themselves tell of hard links, and of links inside a folder or a glob.
    return output.exists() and any(file.exists() and file.samefile(output) for file in _files(source))


def _object_key(url: str) -> list[str]:
    """The bucket and the key's parts, whichever scheme and connection reach them."""
    bucket, *key = url.rpartition("://")[2].strip("/").split("/")
    return [bucket.rpartition("@")[2], *filter(None, key)]


def _starts_like(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether the path, or a folder above it, fits the glob."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_starts_like(parts[skipped:], pattern[1:]) for skipped in range(len(parts)))
    fits = bool(parts) and (parts[0] == pattern[0] or fnmatchcase(parts[0], pattern[0]))
    return fits and _starts_like(parts[1:], pattern[1:])


def _files(source: Path) -> Iterator[Path]:
    for match in [str(source), *glob.iglob(str(source), recursive=True)]:  # noqa: PTH207 (the pattern is absolute)
        yield Path(match)
        for folder, _, names in os.walk(match, followlinks=True):
            yield from (Path(folder, name) for name in names)
