"""A file's compression and format. Every stream is decompressed, and nothing after a stream is taken for granted."""

import bz2
import codecs
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO

from ..model.errors import InputError, RefusedError
from ..model.read_options import FileFormat, ReadOptions
from ..probe.session import Session
from .source_file import CHUNK_BYTES, MAX_ARRAY_BYTES, MAX_ROW_BYTES, SourceFile, scratch_path

_PACKED_CHUNK_BYTES = 2**16
_HEAD_BYTES = 512
# A bzip2 stream may be empty, and pzstd starts with a frame that is skipped.
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd", rb"\xfd7zXZ\x00": "xz",
    rb"BZh.(1AY&SY|\x17rE8P\x90)": "bzip2",
}  # fmt: skip
_WIDEST_CHARACTER = 4
_QUOTING_OPTIONS = {"quote", "escape", "skip_rows", "written_by"}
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


class _GzipDecompressor:
    """zlib's, with the interface of bzip2's and xz's."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        plain = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.eof, self.needs_input, self.unused_data = self._zlib.eof, len(plain) < max_length, self._zlib.unused_data
        return plain


_Decompressor = Callable[[], _GzipDecompressor | bz2.BZ2Decompressor | lzma.LZMADecompressor]
_DECOMPRESSORS: dict[str, _Decompressor] = {
    "gzip": _GzipDecompressor,
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
}


def decompressed(part: SourceFile, compression: str) -> Iterator[bytes]:
    """Chunks, of which some may be empty. DuckDB would miss a bad gzip checksum and a cut-off zstd frame."""
    try:
        if compression == "zstd":
            yield from _zstd_frames(part.path)
        else:
            with part.path.open("rb") as file:
                yield from _streams(file, _DECOMPRESSORS[compression])
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{part.name} is cut off or corrupt: its {compression} data is not whole ({error}).") from None


def _zstd_frames(path: Path) -> Iterator[bytes]:
    import pyarrow

    with pyarrow.input_stream(str(path), compression="zstd") as packed:
        while chunk := packed.read(CHUNK_BYTES):
            yield chunk


def _streams(file: IO[bytes], start: _Decompressor) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a later stream that starts badly for the end of the file."""
    packed = b""
    while packed := packed or file.read(_PACKED_CHUNK_BYTES):
        if not (packed := packed.lstrip(b"\0")):  # padding
            yield b""
            continue
        stream = start()
        yield stream.decompress(packed, CHUNK_BYTES)
        while not stream.eof:
            packed = file.read(_PACKED_CHUNK_BYTES) if stream.needs_input else b""
            if stream.needs_input and not packed:
                raise EOFError("it ends inside a stream")
            yield stream.decompress(packed, CHUNK_BYTES)
        packed = stream.unused_data


def unpacked(session: Session, part: SourceFile, read: ReadOptions) -> SourceFile:
    session.pause(0)
    head = first_bytes(part.path)
    found = next((name for start, name in _COMPRESSIONS.items() if re.match(start, head)), None)
    compression = read.compression or found or "none"
    if compression == "none":
        return part
    chunks, head = decompressed(part, compression), b""
    while len(head) < _HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        session.pause(0)
        head += chunk
    path = scratch_path(session)
    with path.open("wb") as plain:
        for chunk in _within_limits(part.name, head[:_HEAD_BYTES], chain([head], chunks), read):
            session.pause(0)
            plain.write(chunk)
    return replace(part, path=path, compression=compression)


def _within_limits(name: str, head: bytes, chunks: Iterator[bytes], read: ReadOptions) -> Iterator[bytes]:
    """Stop at what no reader would take, in any encoding, before it fills the disk. The readers' limits are exact."""
    if _binary_format(head) and read.format not in ("csv", "jsonl"):
        return chunks
    kind = read.format or _format(name, head)
    if kind == "jsonl" and head.lstrip(b"\0\xef\xbb\xbf\xfe\xff \t\r\n").startswith(b"["):
        return _one_array(name, chunks, MAX_ARRAY_BYTES * (_WIDEST_CHARACTER if b"\0" in head else 1))
    newline = "\n".encode(read.encoding or "utf-8")
    has_quotes = kind == "csv" and not read.model_dump(include=_QUOTING_OPTIONS, exclude_defaults=True)
    return _short_rows(name, chunks, {b"\n", b"\r", newline}, has_quotes)


def _one_array(name: str, chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = -len(codecs.BOM_UTF32)
    for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise RefusedError(
                f"{name} is one JSON array of more than {MAX_ARRAY_BYTES // 2**20} MiB. Write one object a line."
            )
        yield chunk


def _short_rows(name: str, chunks: Iterator[bytes], line_ends: set[bytes], has_quotes: bool) -> Iterator[bytes]:
    line = cell = quotes = 0  # bytes since the last line end, and since the last quote
    opens_cell, last = False, b"\n"
    for chunk in chunks:
        end = max(map(chunk.rfind, line_ends))
        line = len(chunk) - end - 1 + (line if end < 0 else 0)
        cell += len(chunk)
        if has_quotes and (quote := chunk.rfind(b'"')) >= 0:
            cell, quotes = len(chunk) - quote, quotes + chunk.count(b'"')
            opens_cell = bool(quotes % 2) and (chunk[quote - 1 : quote] or last) in b",;\t|\r\n"
        if max(line, cell * opens_cell) > _WIDEST_CHARACTER * (MAX_ROW_BYTES + 1):
            raise RefusedError(
                f"{name} has a row longer than the limit of {MAX_ROW_BYTES // 2**20} MiB."
                " A quote may have been left open, or the line ends lost."
            )
        last = chunk[-1:] or last
        yield chunk


def common_format(parts: Sequence[SourceFile], read: ReadOptions) -> FileFormat:
    first_of = {read.format or _format(part.name, first_bytes(part.path)): part for part in reversed(parts)}
    if len(first_of) > 1:
        kinds = " and ".join(f"{part.name} is {name}" for name, part in sorted(first_of.items()))
        raise InputError(f"The files are not of one format: {kinds}. Give a glob that picks the data files.")
    return next(iter(first_of))


def named_format(name: str) -> FileFormat | None:
    path = PurePosixPath(name.lower())
    return _SUFFIXES.get(path.with_suffix("").suffix if path.suffix in _PACKED_SUFFIXES else path.suffix)


def _binary_format(head: bytes) -> FileFormat | None:
    if head.startswith(b"PAR1") and not _is_text(head):
        return "parquet"
    return "xlsx" if head.startswith(b"PK\x03\x04") else None


def _is_text(head: bytes) -> bool:
    return head[:16].decode("latin-1").isprintable()


def _format(name: str, head: bytes) -> FileFormat:
    if binary := _binary_format(head):
        return binary
    named = named_format(name)
    if (what := by_start(head, _UNREAD_FORMATS)) and not (named == "csv" and _is_text(head)):
        raise InputError(f"{name} is {what}. The formats read are CSV, TSV, Parquet, JSON Lines and xlsx.")
    return named or ("jsonl" if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{"') else "csv")


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def by_start(head: bytes, known: dict[bytes, str]) -> str | None:
    return next((name for start, name in known.items() if head.startswith(start)), None)
