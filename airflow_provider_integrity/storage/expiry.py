"""Delete the old reports that tasks have stored, and nothing else."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..model.errors import InputError, IntegrityError
from ..model.locations import StoredFiles
from .files import Location, label, read_bytes, resolved, storage_faults, write_atomically

_MARK = "expired_before.txt"
# Airflow's logs have the same folders, and end in .log.
_OURS = re.compile(r"dag_id=[^/]+/run_id=[^/]+/task_id=[^/]+(/map_index=\d+)?/attempt=\d+\.(json|html|sql)")


class ReportFile(NamedTuple):
    name: str
    """Below the reports' folder."""
    size: int


def expire(folder: Location, cutoff: datetime, *, dry_run: bool = False) -> list[ReportFile]:
    """Delete the files last written before `cutoff`, and return them."""
    root = resolved(folder)
    with storage_faults("expire the reports in", folder):
        if not (root.is_dir() if isinstance(root, Path) else root.filesystem.isdir(root.url)):
            raise InputError(f"There is no folder {label(folder)}.")
        ours = (file for file in _files(root) if _OURS.fullmatch(file.name))
        old = sorted(file for file in ours if modified(_below(root, file.name)) < cutoff)
        if old and not dry_run:
            # First, so that a page can tell an expired report from one that is out of reach.
            write_atomically(_below(root, _MARK), max(cutoff, expired_before(root) or cutoff).isoformat().encode())
            for file in old:
                _delete(root, file.name)
    return old


def expired_before(folder: Location) -> datetime | None:
    try:
        return datetime.fromisoformat(read_bytes(_below(resolved(folder), _MARK)).decode()).astimezone(UTC)
    except (IntegrityError, ValueError):
        return None


def modified(location: Location) -> datetime:
    with storage_faults("read", location):
        place = resolved(location)
        if isinstance(place, Path):
            return datetime.fromtimestamp(place.stat().st_mtime, UTC)
        moment: datetime = place.filesystem.modified(place.url)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _files(root: Path | StoredFiles) -> Iterator[ReportFile]:
    """No link is followed."""
    if isinstance(root, Path):
        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        yield from (
            ReportFile(path.relative_to(root).as_posix(), path.stat().st_size)
            for path in paths
            if not path.is_symlink()
        )
    else:
        prefix = root.filesystem.info(root.url)["name"].rstrip("/") + "/"
        for name, found in root.filesystem.find(root.url, detail=True).items():
            yield ReportFile(name.removeprefix(prefix), found["size"])


def _below(root: Path | StoredFiles, name: str) -> Path | StoredFiles:
    return root / name if isinstance(root, Path) else StoredFiles(f"{root.url.rstrip('/')}/{name}", root.filesystem)


def _delete(root: Path | StoredFiles, name: str) -> None:
    if isinstance(root, StoredFiles):
        root.filesystem.rm_file(f"{root.url.rstrip('/')}/{name}")
        return
    (root / name).unlink(missing_ok=True)
    with suppress(OSError):  # at the first folder that still holds something
        for folder in Path(name).parents[:-1]:
            (root / folder).rmdir()
