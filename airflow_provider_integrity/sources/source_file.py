"""One of the files that a location stands for, and what is refused of any file or frame."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from ..model.errors import InputError, RefusedError, TransientError
from ..probe.session import Session

CHUNK_BYTES = 2**20
"""A larger one is read three times as slowly, since it falls out of the processor's cache."""
HEAD_BYTES = 512
MAX_ROW_BYTES = 16 * 2**20
USUAL_ROW_BYTES = 2_000_000
"""DuckDB reads a file in place only if no row is longer."""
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
        while chunk := stream.read(CHUNK_BYTES) + stream.readline(MAX_ROW_BYTES):
            session.pause(0)
            if not chunk.endswith(b"\n") and (end := chunk.rfind(b"\r")) > 0:  # its lines end in CR
                stream.seek(end - len(chunk), os.SEEK_CUR)
                chunk = chunk[:end]
            yield chunk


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
