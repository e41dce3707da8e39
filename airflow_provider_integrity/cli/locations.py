"""Locations as they are typed, and as the API takes them."""

import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..model.errors import InputError
from ..model.locations import Side

_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "gcs", "abfs", "abfss", "adl", "az", "wasb", "wasbs", "oss", "sftp")
_FILE_FIELD = re.compile(
    r"""\b(?:file|lookup)["']?\s*:\s*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s,}][^\n,}]*))""", re.IGNORECASE
)
_MAX_BYTES = 16_000_000


def resolve(location: str | None) -> Any:
    """Airflow is slow to import, so it is asked only about the locations that are its own."""
    if location is None or not location.lower().startswith(("conn:", *(f"{store}://" for store in _OBJECT_STORES))):
        return location
    try:
        from ..hooks import resolve_location

        return resolve_location(location)
    except ModuleNotFoundError as error:
        raise InputError(f"{location} is reached through Airflow, and {error.name} is not installed.") from None


def sides(args: Namespace) -> tuple[Side, Side]:
    return (
        Side(resolve(args.source), args.source_table, args.source_query),
        Side(resolve(args.target), args.target_table, args.target_query),
    )


def files_mentioned(conventions: str) -> list[Path]:
    """The files that conventions seem to name, for when they could not be loaded."""
    from ..model.encoding import decode_document

    path = real_path(conventions)
    if not (os.access(path, os.R_OK) and path.is_file()):
        return []
    with path.open("rb") as file:
        text = decode_document(file.read(_MAX_BYTES), "replace").replace("\0", "")  # no path may hold a NUL
    names = ("".join(groups).partition(" #")[0].strip() for groups in _FILE_FIELD.findall(text))
    folders = {path.parent, Path(conventions).parent}  # they differ if the file is a link
    return [real_path(name) if name.startswith("~") else folder / name for name in names for folder in folders]


def real_path(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (pathlib raises on an unknown ~user)
