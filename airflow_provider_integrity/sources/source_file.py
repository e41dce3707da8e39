"""One of the files that a location stands for, and what is refused of any file or frame."""

import errno
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from ..model.errors import InputError, RefusedError, TransientError
from ..probe.session import Session

CHUNK_BYTES = 4 * 2**20
HEAD_BYTES = 512
MAX_COLUMNS = 5_000
MAX_ROW_BYTES = 16 * 2**20
MAX_ARRAY_BYTES = 64 * 2**20
"""Of a file that is one JSON array."""


@dataclass(frozen=True)
class SourceFile:
    name: str
    """What the user calls it."""
    path: Path
    """Its bytes on this machine, under a name that DuckDB takes for no glob."""
    partition: Mapping[str, str | None] = field(default_factory=dict)
    compression: str = "none"


def scratch_path(session: Session) -> Path:
    return session.workspace.folder / uuid4().hex


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def line_chunks(session: Session, path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES):
            session.pause(0)
            yield chunk


def check_names(names: Sequence[str], label: str, remedy: str = "Rename one of them.") -> None:
    """DuckDB would rename the second of two names that differ only by case, and so pair columns by their order."""
    if not names:
        raise InputError(f"{label} has no columns.")
    if len(names) > MAX_COLUMNS:
        raise RefusedError(f"{label} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    seen: dict[str, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise InputError(f"{label} has a column whose name is empty or holds a NUL character.")
        if (twin := seen.get(name.casefold())) is not None:
            both = repr(name) if twin == name else f"{twin!r} and {name!r}, which differ only by case"
            raise InputError(f"{label} has two columns named {both}. {remedy}")
        seen[name.casefold()] = name


def check_fields(names: Sequence[str], column: str, label: str) -> None:
    """DuckDB cannot tell a struct's `a` from its `A` either, and would leave one of them uncompared."""
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(
            f"The column {column!r} of {label} nests two fields whose names differ by case at most. Rename one of them."
        )


def row_too_long(label: str, line: int) -> RefusedError:
    return RefusedError(
        f"{label}, line {line}: the row is longer than the limit of {MAX_ROW_BYTES // 2**20} MiB."
        " A quote may have been left open."
    )


def array_too_large(label: str) -> RefusedError:
    limit = MAX_ARRAY_BYTES // 2**20
    return RefusedError(f"{label} is one JSON array of more than {limit} MiB. Write one object a line.")


@contextmanager
def file_faults(label: str) -> Iterator[None]:
    """Turn the operating system's errors into ours."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise TransientError(
                f"The disk filled up while reading {label}. Free some space, or set temp_directory."
            ) from None
        if isinstance(error, PermissionError | FileNotFoundError) or error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
            raise InputError(f"Cannot read {error.filename or label}: {cause}.") from None
        raise TransientError(f"Reading {label} failed: {cause}.") from None
