"""What a file's bytes are: their compression and format."""

import codecs
import importlib
import lzma
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ...model.errors import InputError
from ...model.reading import FileFormat, ReadOptions
from ..session import Session
from .parts import CHUNK_BYTES, Part, scratch_path

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz"}
_MODULES = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}
_PACKED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_SUFFIXES: dict[str, FileFormat] = {
    ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet", ".xlsx": "xlsx", ".xlsm": "xlsx",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "csv",
}  # fmt: skip
_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook", b"Obj\x01": "an Avro file",
    b"ARROW1\0": "an Arrow file", b"%PDF-": "a PDF document", b"PARE": "an encrypted Parquet file",
    b"SQLite format 3": "a SQLite database, whose name must end in .sqlite",
}  # fmt: skip


def unpacked(session: Session, part: Part, read: ReadOptions) -> Part:
    """The part, decompressed. DuckDB could do that, but it misses a bad gzip checksum and a cut-off zstd frame."""
    head = first_bytes(part.path)
    found = "bzip2" if head[:3] == b"BZh" and head[4:10] == b"1AY&SY" else by_start(head, _COMPRESSIONS)
    compression = read.compression or found or "none"
    if compression == "none":
        return part
    path = scratch_path(session)
    with path.open("wb") as plain:
        for chunk in _decompressed(part, compression):
            session.pause(0)
            plain.write(chunk)
    return replace(part, path=path, compression=compression)


def _decompressed(part: Part, compression: str) -> Iterator[bytes]:
    try:
        with _open_packed(part.path, compression) as packed:
            while chunk := packed.read(CHUNK_BYTES):
                yield chunk
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{part.name} is cut off or corrupt: its {compression} data is not whole ({error}).") from None


def _open_packed(path: Path, compression: str) -> IO[bytes]:
    if compression == "zstd":
        import pyarrow

        return cast(IO[bytes], pyarrow.input_stream(str(path), compression="zstd"))
    return cast(IO[bytes], importlib.import_module(_MODULES[compression]).open(path, "rb"))


def common_format(parts: Sequence[Part], read: ReadOptions) -> FileFormat:
    first_of = {read.format or _format(part): part for part in reversed(parts)}
    if len(first_of) > 1:
        kinds = " and ".join(f"{part.name} is {name}" for name, part in sorted(first_of.items()))
        raise InputError(f"The files are not of one format: {kinds}. Give a glob that picks the data files.")
    return next(iter(first_of))


def _format(part: Part) -> FileFormat:
    head, name = first_bytes(part.path), PurePosixPath(part.name.lower())
    suffix = name.with_suffix("").suffix if name.suffix in _PACKED_SUFFIXES else name.suffix
    named = _SUFFIXES.get(suffix)
    is_text = head[:16].decode("latin-1").isprintable()
    if head.startswith(b"PAR1") and not is_text:
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if (what := by_start(head, _UNREAD_FORMATS)) and not (named == "csv" and is_text):
        raise InputError(f"{part.name} is {what}. The formats read are CSV, TSV, Parquet, JSON Lines and xlsx.")
    return named or ("jsonl" if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{"') else "csv")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def by_start(head: bytes, known: dict[bytes, str]) -> str | None:
    return next((name for start, name in known.items() if head.startswith(start)), None)
