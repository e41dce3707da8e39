"""Keep a run's outputs from overwriting its inputs."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path, PurePosixPath

from ..model.errors import RefusedError
from ..model.locations import Side, StoredFiles, lake_address
from .files import Location, address_of, is_stream, label, read_ends, remove, resolved, storage_faults, table_folder

SOURCE_ROWS_MARK = "integrity_source_rows"
"""In the metadata of the Parquet file that a sync exports."""
_DATABASE_COMPANIONS = ("", ".wal", "-wal", "-journal")
_KEY_FILE_COLUMNS = (b"difference_kind", b"differing_columns", b"source_rows", b"target_rows")
_LAKE_SUFFIXES = (".parquet", ".avro", ".puffin", ".bin", ".json", ".gz", ".text")
_LAKE_LOGS = ("_delta_log/0*.json", "metadata/snap-*.avro", "metadata/0*.metadata.json", "metadata/v*.metadata.json")
_HEADER_BYTES = 2**20
_FILE_IN_SQL = re.compile(r"""(?=['"]([^'"]+(?:\.[\w*]+|/\*+))['"])""")


def refuse_overwrite(output: Location, inputs: Iterable[object]) -> None:
    """Refuse an output that is an input, or that an input's glob, folder, query or DuckDB view would take in.

    Inputs that are no files (None, a dict, a DataFrame, a hook) are passed over, and a `Side` stands for what it reads.
    """
    for given in inputs:
        source = given.location if isinstance(given, Side) else given
        if isinstance(given, Side) and given.query:
            refuse_overwrite(output, _FILE_IN_SQL.findall(given.query))
        if hasattr(type(source), "open_engine") or (isinstance(source, str) and source.startswith("conn:")):
            _refuse_lake_file(output)
        source = lake_address(source) or source
        if not isinstance(source, str | os.PathLike | StoredFiles) or source == "":
            continue
        with storage_faults("write", output):
            read, written = _with_its_table(address_of(source)), address_of(output)
            taken_in = _takes_in(read, written) or any(_takes_in(file, written) for file in _in_views(read, written))
        if taken_in:
            raise RefusedError(
                f"The output {label(output)} is the input {label(source)}, or part of it. Choose another output path."
            )


def withdraw_keys(output: Location, inputs: Iterable[object]) -> None:
    """Remove an earlier run's differing keys or rows, so that they cannot pass for those of a run that fails.

    Any other file stays until there is something to put in its place.
    """
    refuse_overwrite(output, inputs)
    ends = read_ends(output, _HEADER_BYTES)  # a CSV file names its columns at the start, and Parquet at the end
    if all(name in ends for name in _KEY_FILE_COLUMNS) or SOURCE_ROWS_MARK.encode() in ends:
        remove(output)


def _with_its_table(address: Path | str) -> Path | str:
    return table_folder(address) if isinstance(address, str) else Path(table_folder(os.path.realpath(address)))


def _refuse_lake_file(output: Location) -> None:
    """Only a catalog knows where its tables are, so beside a connection no file of any lake table is replaced."""
    address = address_of(output)
    has_no_login = isinstance(address, str) and not isinstance(output, StoredFiles)
    if has_no_login or not str(address).endswith(_LAKE_SUFFIXES):
        return
    with storage_faults("write", output), suppress(PermissionError):
        if isinstance(place := resolved(output), Path):
            import fsspec

            place = StoredFiles(os.path.realpath(place), fsspec.filesystem("file"))
        system = place.filesystem
        for folder in PurePosixPath(system._strip_protocol(place.url)).parents if system.isfile(place.url) else ():
            logs = (f"{glob.escape(str(folder))}/{pattern}" for pattern in _LAKE_LOGS)
            if folder.name and any(map(system.glob, logs)):
                raise RefusedError(f"The output {label(output)} is a file of a lake table. Choose another output path.")


def _takes_in(source: Path | str, output: Path | str) -> bool:
    if isinstance(source, str) and isinstance(output, str):
        return _starts_like(_object_key(output), _object_key(source))
    if isinstance(source, str) or isinstance(output, str) or is_stream(output):
        return False
    pattern = os.path.realpath(source)
    paths = {Path(os.path.realpath(output)), Path(os.path.realpath(output.parent), output.name)}
    if any(_starts_like(path.parts, Path(pattern + end).parts) for path in paths for end in _DATABASE_COMPANIONS):
        return True
    # Only the files themselves tell of hard links, and of links inside a folder or a glob.
    return output.exists() and any(file.samefile(output) for file in _files(source))


def _in_views(database: Path | str, output: Path | str) -> list[Path | str]:
    """The files and globs that a DuckDB file's views name. It is opened only if there is a file to lose."""
    if isinstance(database, str) or isinstance(output, str) or not output.is_file() or not _is_duckdb(database):
        return []
    import duckdb

    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            quoted = str(database.absolute()).replace("'", "''")  # ATTACH takes no parameter
            connection.execute(f"ATTACH '{quoted}' AS input (TYPE duckdb, READ_ONLY)")
            views = connection.execute("SELECT sql FROM duckdb_views() WHERE database_name = 'input'").fetchall()
    except duckdb.Error:
        return []  # the run itself waits for a lock, or says what is wrong
    return [address_of(name) for (definition,) in views for name in _FILE_IN_SQL.findall(definition)]


def _is_duckdb(path: Path) -> bool:
    if not os.access(path, os.R_OK) or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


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
        below = (Path(folder, name) for folder, _, names in os.walk(match, followlinks=True) for name in names)
        # Unlike pathlib, this does not raise on text from a query that is too long to be a file's name.
        yield from filter(os.path.exists, chain([Path(match)], below))
