"""One of the files that a location stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from ..session import Session

CHUNK_BYTES = 4 * 2**20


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
