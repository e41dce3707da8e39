"""What a file's bytes are: their compression, format and encoding."""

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
from .listing import CHUNK_BYTES, Part, scratch_path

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
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16", codecs.BOM_UTF8: "utf-8-sig",
}  # fmt: skip


def unpacked(session: Session, part: Part, read: ReadOptions) -> Part:
    """The part, decompressed. DuckDB could do that, but it misses a bad gzip checksum and a cut-off zstd frame."""
    head = _head(part.path)
    found = "bzip2" if head[:3] == b"BZh" and head[4:10] == b"1AY&SY" else _by_start(head, _COMPRESSIONS)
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
    head, name = _head(part.path), PurePosixPath(part.name.lower())
    suffix = name.with_suffix("").suffix if name.suffix in _PACKED_SUFFIXES else name.suffix
    named = _SUFFIXES.get(suffix)
    is_text = head[:16].decode("latin-1").isprintable()
    if head.startswith(b"PAR1") and not is_text:
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if (what := _by_start(head, _UNREAD_FORMATS)) and not (named == "csv" and is_text):
        raise InputError(f"{part.name} is {what}. The formats read are CSV, TSV, Parquet, JSON Lines and xlsx.")
    return named or ("jsonl" if head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b'{"') else "csv")


def as_utf8(session: Session, part: Part, read: ReadOptions) -> tuple[Part, str]:
    """The part as UTF-8 with no byte order mark, and the encoding that it had. Every byte is checked."""
    head = _head(part.path)
    marked = _by_start(head, _BYTE_ORDER_MARKS)
    encoding = marked if marked and (read.encoding or "utf").startswith("utf") else read.encoding or _wide(head)
    if encoding in (None, "utf-8"):
        try:
            _check_utf8(session, part)
        except _UndecodableError as error:
            # Valid UTF-8 beside bytes that are not means damage, which Windows-1252 would turn into wrong text.
            if encoding or error.at_end or _holds_utf8(part.path):
                raise error.refusal(part, "utf-8") from None
            encoding = "windows-1252"
            session.warn(f"{part.name} is not UTF-8, and was read as Windows-1252. To change that, set encoding.")
        else:
            return part, "utf-8"
    path = scratch_path(session)
    try:
        with path.open("w", encoding="utf-8", newline="") as target:
            target.writelines(_decoded(session, part.path, encoding))
    except _UndecodableError as error:
        raise error.refusal(part, encoding) from None
    return replace(part, path=path), encoding


class _UndecodableError(Exception):
    def __init__(self, offset: int, at_end: bool) -> None:
        self.offset, self.at_end = offset, at_end

    def refusal(self, part: Part, encoding: str) -> InputError:
        line, left = 1, self.offset
        with part.path.open("rb") as file:
            while left > 0 and (chunk := file.read(min(left, CHUNK_BYTES))):
                line, left = line + chunk.count(b"\n"), left - len(chunk)
        if self.at_end:
            return InputError(
                f"{part.name}, line {line}: the file is cut off in the middle of a character, or is not {encoding}."
                " If it is whole, set encoding."
            )
        return InputError(
            f"{part.name}, line {line}: the text is not valid {encoding}. If the file is sound, set encoding."
        )


def _check_utf8(session: Session, part: Part) -> None:
    for _ in _decoded(session, part.path, "utf-8"):
        pass


def _decoded(session: Session, path: Path, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    with path.open("rb") as file:
        while True:
            session.pause(0)
            chunk = file.read(CHUNK_BYTES)
            try:
                yield decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                raise _UndecodableError(file.tell() - len(error.object) + error.start, at_end=not chunk) from None
            except UnicodeError:
                raise _UndecodableError(0, at_end=False) from None
            if not chunk:
                return


def _holds_utf8(path: Path) -> bool:
    """Whether most bytes past ASCII form UTF-8. In Windows-1252 text a few may, by chance."""
    sound = stray = 0
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            kept = len(chunk.decode("utf-8", "ignore").encode())
            sound += kept - len(chunk.decode("ascii", "ignore"))
            stray += len(chunk) - kept
    return sound > stray


def _wide(head: bytes) -> str | None:
    """UTF-16 with no mark shows in the zero byte of each ASCII character."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) <= max(len(head) // 8, 4 * min(even, odd)):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def _by_start(head: bytes, known: dict[bytes, str]) -> str | None:
    return next((name for start, name in known.items() if head.startswith(start)), None)
