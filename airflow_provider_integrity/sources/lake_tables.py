"""Delta Lake, Iceberg and Hudi keep the files of earlier versions, which only their log tells from the live ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from ..model.errors import InputError
from .file_formats import named_format
from .file_systems import LocalFileSystem

DELTA, ICEBERG, HUDI = "a Delta Lake", "an Iceberg", "a Hudi"
_LOG_FOLDERS = {"_delta_log": DELTA, ".hoodie": HUDI}
# For a role that may read a file but not list its folder.
_LOG_FILES = {
    f"_delta_log/{0:020}.json": DELTA, "_delta_log/_last_checkpoint": DELTA,
    ".hoodie/hoodie.properties": HUDI, "metadata/version-hint.text": ICEBERG,
}  # fmt: skip
# Each starts with a letter or digit, so that a store need not list all of a folder that is only called `metadata`.
_ICEBERG_GLOBS = ("snap-*.avro", "0*.metadata.json*", "v*.metadata.json*")
_ICEBERG_FILE = re.compile(r"snap-\d+-.*\.avro|(v\d+|\d{5})(-.*)?(\.gz)?\.metadata\.json(\.gz)?")


def refuse_log_among(fs: LocalFileSystem, folder: str, children: Iterable[str]) -> None:
    """For a folder that is read whole."""
    for path in children:
        name = PurePosixPath(path).name
        if table := _LOG_FOLDERS.get(name) or (ICEBERG if name.endswith(".metadata.json") else None):
            raise _refusal(fs, folder, table)
        if name == "_spark_metadata":
            fs.session.warn(
                f"{fs.name(folder)} is the output of a Spark stream. Spark reads only the files that its log lists,"
                " but all were read here, so those of a failed batch count too."
            )


def refuse_log_above(fs: LocalFileSystem, paths: Iterable[str], walked: set[str]) -> None:
    """Look for a log by its name in each folder above the files, but for those that were read whole."""
    seen: set[PurePosixPath] = set()
    closed: list[str] = []
    for path in paths:
        fs.pause()
        for place in fs.places(path):
            if named_format(place.name) not in (None, "parquet") or _LOG_FOLDERS.keys() & place.parts:
                continue  # no table keeps its rows there
            for folder in place.parents:
                if folder in seen or str(folder) == ".":
                    break
                seen.add(folder)
                try:
                    if str(folder) not in walked and (table := table_at(fs, folder)):
                        raise _refusal(fs, str(folder), table)
                except PermissionError:
                    closed.append(str(folder))
    if closed:
        fs.session.warn(
            f"This role may not look for a Delta Lake, Iceberg or Hudi log in {fs.name(closed[0])}."
            " If the files below it are such a table's, rows that it has deleted were read too."
        )


def table_at(fs: LocalFileSystem, folder: PurePosixPath) -> str | None:
    try:
        for name, table in _LOG_FOLDERS.items():
            if fs.is_folder(str(folder / name)):
                return table
        return ICEBERG if _is_iceberg_log(fs, str(folder / "metadata")) else None
    except PermissionError:
        for name, table in _LOG_FILES.items():
            with suppress(PermissionError):
                if fs.exists(str(folder / name)):
                    return table
        raise


def _is_iceberg_log(fs: LocalFileSystem, folder: str) -> bool:
    names = (PurePosixPath(path).name for pattern in _ICEBERG_GLOBS for path in fs.matches(folder, pattern))
    return fs.is_folder(folder) and any(map(_ICEBERG_FILE.fullmatch, names))


def _refusal(fs: LocalFileSystem, folder: str, table: str) -> InputError:
    remedy = {
        DELTA: "Give just the table's own folder, and choose its rows with where.",
        ICEBERG: "Give one of its metadata files or its name in an iceberg connection, and choose its rows with where.",
        HUDI: "Read it through Trino or Spark, or export it.",
    }[table]
    return InputError(
        f"{fs.name(folder)} belongs to {table} table, whose files may hold rows that were deleted. {remedy}"
    )
