"""Which format a file has, by its first bytes and its name."""

import codecs
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ..model.errors import InputError
from ..model.read_options import FileFormat, ReadOptions
from .source_file import SourceFile, first_bytes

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


def common_format(files: Sequence[SourceFile], read: ReadOptions) -> FileFormat:
    first_of = {read.format or detect_format(file.name, first_bytes(file.path)): file for file in reversed(files)}
    if len(first_of) > 1:
        kinds = " and ".join(f"{file.name} is {name}" for name, file in sorted(first_of.items()))
        raise InputError(f"The files are not of one format: {kinds}. Give a glob that picks the data files.")
    return next(iter(first_of))


def named_format(name: str) -> FileFormat | None:
    return _SUFFIXES.get(_unpacked_name(name).suffix.lower())


def without_suffixes(name: str) -> str:
    """`orders` for orders.csv.gz and for orders.snappy.parquet."""
    return re.sub(r"\.(snappy|zstd?|gz|gzip|lz4|brotli)$", "", _unpacked_name(name).stem)


def _unpacked_name(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.with_suffix("") if path.suffix.lower() in _PACKED_SUFFIXES else path


def binary_format(head: bytes) -> FileFormat | None:
    if head.startswith(b"PAR1") and not _is_text(head):
        return "parquet"
    return "xlsx" if head.startswith(b"PK\x03\x04") else None


def _is_text(head: bytes) -> bool:
    return head[:16].decode("latin-1").isprintable()


def detect_format(name: str, head: bytes) -> FileFormat:
    if binary := binary_format(head):
        return binary
    named = named_format(name)
    what = next((title for start, title in _UNREAD_FORMATS.items() if head.startswith(start)), None)
    if what and not (named == "csv" and _is_text(head)):
        raise InputError(f"{name} is {what}. The formats read are CSV, TSV, Parquet, JSON Lines and xlsx.")
    return named or ("jsonl" if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{"') else "csv")
