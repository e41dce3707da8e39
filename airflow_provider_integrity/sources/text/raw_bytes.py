"""Bytes that are no text, in a text file. DuckDB takes only UTF-8, so each travels as a private-use character."""

import re

STRAY_BYTE = r"[\x{10ff00}-\x{10ffff}]"
"""For DuckDB's patterns."""

_FIRST = 0x10FF00
_ESCAPED_OR_TAKEN = re.compile("[\udc80-\udcff\U0010ff00-\U0010ffff]+")
_CARRIED = re.compile("([\U0010ff00-\U0010ffff]+)")


def carried(text: str, encoding: str) -> str:
    """Of a text that was decoded with `surrogateescape`."""

    def as_characters(run: re.Match[str]) -> str:
        return "".join(chr(_FIRST + byte) for byte in run[0].encode(encoding, "surrogateescape"))

    return text if text.isascii() else _ESCAPED_OR_TAKEN.sub(as_characters, text)


def original_hex(cell: str, encoding: str) -> str:
    """The bytes that the file held for a cell."""
    runs = enumerate(_CARRIED.split(cell))
    return b"".join(bytes(ord(c) - _FIRST for c in run) if at % 2 else run.encode(encoding) for at, run in runs).hex()
