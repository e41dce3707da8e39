"""Text cells that stand for bytes."""

from collections.abc import Mapping

from ...probe.sql import Node
from .format_detection import TextColumn
from .formats import fits
from .iso import Facts

_PAIRS = "([0-9a-fA-F]{2})*"
# The cells that each spelling fits, and their bytes. Most databases write a prefix, and DuckDB escapes.
_SPELLINGS = {
    "prefixed hex": (rf"(\\x|0x){_PAIRS}", "unhex(substr({v}, 3))"),
    "escaped": (r"([ -\[\]-~]|\\x[0-9A-F]{2})*", "CAST({v} AS BLOB)"),
    "hex": (rf"(\\x|0x)?{_PAIRS}", r"unhex(regexp_replace({v}, '^(\\x|0x)', ''))"),
    "base64": ("([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", "from_base64({v})"),
}


def binary_questions(cells: TextColumn) -> dict[str, Node]:
    engine, raw = cells.engine, cells.raw
    tests = {name: fits(engine, raw, pattern) for name, (pattern, _) in _SPELLINGS.items()}
    return {
        **{name: engine.native("bool_and({test})", test=test) for name, test in tests.items()},
        "example": engine.native("max({v})", v=raw),
        "escapes": engine.native(r"bool_or(contains({v}, '\x'))", v=raw),
        "padded": engine.native("bool_or(suffix({v}, '='))", v=raw),
    }


def as_bytes(cells: TextColumn, facts: Facts) -> tuple[Node, Mapping[str, str]]:
    """The cells as a BLOB, and how they were read."""
    spelling: str | None = cells.spelling.binary
    if spelling is None and facts["example"]:
        if facts["prefixed hex"] or (facts["escaped"] and facts["escapes"]):
            spelling = "prefixed hex" if facts["prefixed hex"] else "escaped"
        elif facts["hex"] or (facts["base64"] and facts["padded"]):
            problem = "the cells could be bytes as they stand, or spell them. Set binary to hex, base64 or text."
            raise cells.ambiguous(facts["example"], problem)
    value = cells.engine.native("encode({v})", v=cells.raw)
    if cells.raw_encoding:
        value = cells.engine.native("unhex({hex})", hex=cells.stored_hex())
    if spelling in _SPELLINGS:
        pattern, template = _SPELLINGS[spelling]
        value = cells.engine.native(
            "CASE WHEN {fits} THEN {read} ELSE {value} END",
            fits=fits(cells.engine, cells.raw, pattern),
            read=cells.engine.native(template, v=cells.raw),
            value=value,
        )
    return value, {"binary": spelling or "text"}
