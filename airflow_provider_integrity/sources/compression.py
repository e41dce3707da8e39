"""Decompress a file. Every stream is decompressed, and nothing after a stream is taken for granted."""

import bz2
import codecs
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

from ..model.errors import InputError, RefusedError
from ..model.read_options import ReadOptions
from ..probe.session import Session
from .file_formats import binary_format, detect_format
from .source_file import (
    CHUNK_BYTES,
    HEAD_BYTES,
    MAX_ARRAY_BYTES,
    MAX_ROW_BYTES,
    SourceFile,
    array_too_large,
    first_bytes,
    scratch_path,
)

_PACKED_CHUNK_BYTES = 2**16
# A bzip2 stream may be empty, and pzstd starts with a frame that is skipped.
_COMPRESSIONS = {
    rb"\x1f\x8b": "gzip", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd", rb"\xfd7zXZ\x00": "xz",
    rb"BZh.(1AY&SY|\x17rE8P\x90)": "bzip2",
}  # fmt: skip
_WIDEST_CHARACTER = 4
_QUOTING_OPTIONS = {"quote", "escape", "skip_rows", "written_by"}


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


def _decompressed(file: SourceFile, compression: str) -> Iterator[bytes]:
    """Chunks, of which some may be empty. DuckDB would miss a bad gzip checksum and a cut-off zstd frame."""
    try:
        if compression == "zstd":
            import pyarrow

            with pyarrow.input_stream(str(file.path), compression="zstd") as frames:
                yield from iter(lambda: frames.read(CHUNK_BYTES), b"")
        else:
            with file.path.open("rb") as stream:
                yield from _streams(stream, _DECOMPRESSORS[compression])
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{file.name} is cut off or corrupt: its {compression} data is not whole ({error}).") from None


def _streams(stream: IO[bytes], start: _Decompressor) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` take a later stream that starts badly for the end of the file."""
    packed = b""
    while packed := packed or stream.read(_PACKED_CHUNK_BYTES):
        if not (packed := packed.lstrip(b"\0")):  # padding
            yield b""
            continue
        decompressor = start()
        yield decompressor.decompress(packed, CHUNK_BYTES)
        while not decompressor.eof:
            packed = stream.read(_PACKED_CHUNK_BYTES) if decompressor.needs_input else b""
            if decompressor.needs_input and not packed:
                raise EOFError("it ends inside a stream")
            yield decompressor.decompress(packed, CHUNK_BYTES)
        packed = decompressor.unused_data


def unpacked(session: Session, file: SourceFile, read: ReadOptions) -> SourceFile:
    session.pause(0)
    head = first_bytes(file.path)
    found = next((name for start, name in _COMPRESSIONS.items() if re.match(start, head)), None)
    compression = read.compression or found or "none"
    if compression == "none":
        return file
    chunks, head = _decompressed(file, compression), b""
    while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        session.pause(0)
        head += chunk
    path = scratch_path(session)
    with path.open("wb") as plain:
        for chunk in _within_limits(file.name, head[:HEAD_BYTES], chain([head], chunks), read):
            session.pause(0)
            plain.write(chunk)
    return replace(file, path=path, compression=compression)


def _within_limits(name: str, head: bytes, chunks: Iterator[bytes], read: ReadOptions) -> Iterator[bytes]:
    """Stop at what no reader would take, in any encoding, before it fills the disk. The readers' limits are exact."""
    if binary_format(head) and read.format not in ("csv", "jsonl"):
        return chunks
    kind = read.format or detect_format(name, head)
    if kind == "jsonl" and head.lstrip(b"\0\xef\xbb\xbf\xfe\xff \t\r\n").startswith(b"["):
        return _one_array(name, chunks, MAX_ARRAY_BYTES * (_WIDEST_CHARACTER if b"\0" in head else 1))
    newline = "\n".encode(read.encoding or "utf-8")
    has_quotes = kind == "csv" and not read.model_dump(include=_QUOTING_OPTIONS, exclude_defaults=True)
    return _short_rows(name, chunks, {b"\n", b"\r", newline}, has_quotes)


def _one_array(name: str, chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = -len(codecs.BOM_UTF32)
    for chunk in chunks:
        if (size := size + len(chunk)) > limit:
            raise array_too_large(name)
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
