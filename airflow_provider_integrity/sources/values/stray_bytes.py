"""DuckDB takes only UTF-8, so a byte that is no text travels as a private-use character."""

import re

STRAY_BYTE = r"[\x{10ff00}-\x{10ffff}]"
"""For DuckDB's patterns."""
_FIRST = 0x10FF00
_ESCAPED_OR_TAKEN = re.compile("[\udc80-\udcff\U0010ff00-\U0010ffff]+")
_PRIVATE_USE = re.compile("([\U0010ff00-\U0010ffff]+)")


def with_stray_bytes(text: str, encoding: str) -> str:
    """Of a text that was decoded with `surrogateescape`."""

    def as_characters(run: re.Match[str]) -> str:
        return "".join(chr(_FIRST + byte) for byte in run[0].encode(encoding, "surrogateescape"))

    return text if text.isascii() else _ESCAPED_OR_TAKEN.sub(as_characters, text)


def original_hex(cell: str, encoding: str) -> str:
    """The bytes that the file held for a cell."""
    runs = enumerate(_PRIVATE_USE.split(cell))
    return b"".join(bytes(ord(c) - _FIRST for c in run) if at % 2 else run.encode(encoding) for at, run in runs).hex()
