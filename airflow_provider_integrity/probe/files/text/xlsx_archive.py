"""The XML inside an xlsx workbook, within limits: a small archive can unpack to any size."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse
from xml.parsers import expat

from ....model.errors import RefusedError
from ...session import Session
from ..limits import MAX_ROW_BYTES

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# For what is in memory at once: a row, a shared string, or a member that is parsed whole, such as the styles.
_MAX_BYTES = 2 * MAX_ROW_BYTES
_MAX_TAGS = 1_000_000
# All shared strings stay in memory. Those of real workbooks pack to a fifth or a tenth.
_MANY_STRING_BYTES = 64 * 2**20
_MAX_STRING_RATIO = 100
_CHUNK_BYTES = 2**14
_END_OF_ROWS = re.compile(rb"</(\w+:)?sheetData>")


class Archive(zipfile.ZipFile):
    def __init__(self, session: Session, file: IO[bytes], label: str) -> None:
        super().__init__(file)
        self._session, self._label = session, label
        if len(set(self.namelist())) < len(self.namelist()):
            raise zipfile.BadZipFile("two members have one name")

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        """How openpyxl gets the members that it parses whole."""
        with self._member(name) as member:
            return b"".join(iter(_Metered(self._session, member, f"{self._label}: its part {name}").read, b""))

    def strings(self, name: str) -> Iterator[Element]:
        size = self.getinfo(name)
        if size.file_size > max(_MANY_STRING_BYTES, _MAX_STRING_RATIO * size.compress_size):
            raise RefusedError(
                f"The text in the cells of {self._label} unpacks to {size.file_size // 2**20:,} MiB, past the limit of"
                f" {_MANY_STRING_BYTES // 2**20} MiB and {_MAX_STRING_RATIO} times its packed size. Export it as CSV."
            )
        return self._elements(name, "si", "sst", "a cell")

    def rows(self, name: str) -> Iterator[Element]:
        return self._elements(name, "row", "sheetData", "a row")

    def _elements(self, name: str, item: str, parent: str, what: str) -> Iterator[Element]:
        item, parent = MAIN + item, MAIN + parent
        with self._member(name) as member:
            source = _Metered(self._session, member, f"{self._label}: {what}")
            for _, element in iterparse(source):
                if element.tag == item:
                    yield element
                    element.clear()
                    source.reset()
                elif element.tag == parent:
                    break
            # The rest is formatting, but the checksum is tested only at its end.
            ends, rest = 0, source.last_chunk
            while rest:
                self._session.pause(0)
                ends, rest = ends + len(_END_OF_ROWS.findall(rest)), member.read(MAX_ROW_BYTES)
            if ends > 1:
                raise zipfile.BadZipFile("a sheet has two sets of rows")

    def _member(self, name: str) -> IO[bytes]:
        if self.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("xlsx allows no compression but deflate")  # zipfile unpacks the others unbounded
        return self.open(name)


class _Metered:
    """A stream that refuses to give more than the limits between two resets."""

    def __init__(self, session: Session, member: IO[bytes], what: str) -> None:
        self._session, self._member, self._what = session, member, what
        self.last_chunk = b""
        self._prolog = expat.ParserCreate()  # it watches until the first tag
        self._prolog.StartDoctypeDeclHandler = _refuse_entities
        self._prolog.StartElementHandler = lambda *_: setattr(self._prolog, "StartElementHandler", None)
        self.reset()

    def reset(self) -> None:
        self._bytes = self._tags = 0

    def read(self, _size: int = 0) -> bytes:
        self._session.pause(0)
        # Growing chunks, since the parser starts a long tag or comment anew with each.
        self.last_chunk = chunk = self._member.read(max(_CHUNK_BYTES, self._bytes // 16))
        self._bytes += len(chunk)
        self._tags += chunk.count(b"<")
        if self._bytes > _MAX_BYTES or self._tags > _MAX_TAGS:
            raise RefusedError(
                f"{self._what} is larger than the limit of {_MAX_BYTES // 2**20} MiB or {_MAX_TAGS:,} tags of XML."
                " Make it smaller, or export the sheet as CSV."
            )
        if self._prolog.StartElementHandler:
            self._prolog.Parse(chunk)
        return chunk


def _refuse_entities(*_: object) -> None:
    raise zipfile.BadZipFile("a document type can define entities of any size")
