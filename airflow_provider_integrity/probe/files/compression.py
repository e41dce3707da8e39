"""Decompress a file of any number of streams, and take nothing after a stream for granted."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from ...model.errors import InputError
from .parts import CHUNK_BYTES, Part

_PACKED_CHUNK_BYTES = 2**16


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


def decompressed(part: Part, compression: str) -> Iterator[bytes]:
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
