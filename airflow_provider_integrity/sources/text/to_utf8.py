"""A text file as UTF-8, whatever encoding it was saved in."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...model.encoding import WITH_BOM, detect_encoding
from ...model.errors import InputError
from ...model.read_options import ReadOptions
from ...probe.session import Session
from ..source_file import CHUNK_BYTES, SourceFile, first_bytes, scratch_path
from ..values.stray_bytes import with_stray_bytes


def as_utf8(session: Session, file: SourceFile, read: ReadOptions) -> tuple[SourceFile, str]:
    """The file as UTF-8 with no byte order mark, and the encoding that it had. Every byte is checked."""
    head = first_bytes(file.path)
    found = detect_encoding(head, len(head))
    marked, encoding = found in WITH_BOM.values(), read.encoding
    if marked and (encoding or "utf").startswith("utf"):
        encoding = found
    elif found in ("utf-16-le", "utf-16-be") and not read.written_by:  # an export's zero bytes are data
        encoding = encoding or found
    raw_bytes = bool(read.tool and read.tool.raw_bytes and not marked)
    if raw_bytes:
        encoding = encoding or "utf-8"
    elif encoding in (None, "utf-8"):
        try:
            for _ in _decoded(session, file.path, "utf-8"):
                pass
        except _UndecodableError as error:
            # Valid UTF-8 beside bytes that are not means damage, which Windows-1252 would turn into wrong text.
            if encoding or error.at_end or _holds_utf8(file.path):
                raise error.refusal(file, "utf-8") from None
            encoding = "windows-1252"
            session.warn(f"{file.name} is not UTF-8, and was read as Windows-1252. To change that, set encoding.")
        else:
            return file, "utf-8"
    path = scratch_path(session)
    try:
        with path.open("w", encoding="utf-8", newline="") as target:
            texts = _decoded(session, file.path, encoding, "surrogateescape" if raw_bytes else "strict")
            target.writelines((with_stray_bytes(text, encoding) for text in texts) if raw_bytes else texts)
    except _UndecodableError as error:
        raise error.refusal(file, encoding) from None
    except UnicodeEncodeError:
        raise InputError(f"{file.name}, read as {encoding}, holds half of a surrogate pair.") from None
    return replace(file, path=path), encoding


def open_utf8(session: Session, path: Path, newline: str | None = "") -> io.TextIOWrapper:
    """Any loop over this file stops with the run, also one that passes over a million blank lines."""
    return io.TextIOWrapper(io.BufferedReader(_StoppableFile(session, path)), "utf-8", newline=newline)


class _StoppableFile(io.FileIO):
    def __init__(self, session: Session, path: Path) -> None:
        super().__init__(path)
        self._session = session

    def readinto(self, buffer: Any) -> int:
        self._session.pause(0)
        return super().readinto(buffer)


class _UndecodableError(Exception):
    def __init__(self, offset: int, at_end: bool) -> None:
        self.offset, self.at_end = offset, at_end

    def refusal(self, file: SourceFile, encoding: str) -> InputError:
        line, left = 1, self.offset
        with file.path.open("rb") as stream:
            while left > 0 and (chunk := stream.read(min(left, CHUNK_BYTES))):
                line, left = line + chunk.count(b"\n"), left - len(chunk)
        if self.at_end:
            return InputError(
                f"{file.name}, line {line}: the file is cut off in the middle of a character, or is not {encoding}."
                " If it is whole, set encoding."
            )
        return InputError(
            f"{file.name}, line {line}: the text is not valid {encoding}. If the file is sound, set encoding."
        )


def _decoded(session: Session, path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    with path.open("rb") as stream:
        while True:
            session.pause(0)
            chunk = stream.read(CHUNK_BYTES)
            try:
                yield decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                raise _UndecodableError(stream.tell() - len(error.object) + error.start, at_end=not chunk) from None
            except UnicodeError:
                raise _UndecodableError(0, at_end=False) from None
            if not chunk:
                return


def _holds_utf8(path: Path) -> bool:
    """Whether most bytes past ASCII form UTF-8. In Windows-1252 text a few may, by chance."""
    sound = stray = 0
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            kept = len(chunk.decode("utf-8", "ignore").encode())
            sound += kept - len(chunk.decode("ascii", "ignore"))
            stray += len(chunk) - kept
    return sound > stray
