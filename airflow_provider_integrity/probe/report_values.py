"""Canonical texts as the values of a report."""

import re

from ..model.result import Cell
from .types import ColumnType, Kind

_LARGEST_SAFE_INTEGER = 2**53
_FINITE = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def report_cell(text: str | None, of: ColumnType) -> Cell:
    """Decimals (at their column's scale), dates, NaN and integers past 2^53 stay strings."""
    if text is None or of.kind is Kind.NULL:
        return None
    if of.kind is Kind.BOOLEAN and text in ("0", "1"):
        return text == "1"
    finite = _FINITE.fullmatch(text)  # a group's label may be text that could not be read as a number
    if of.kind is Kind.INTEGER and finite and "." not in text and len(text) < 20:
        return int(text) if abs(int(text)) <= _LARGEST_SAFE_INTEGER else text
    if of.kind is Kind.FLOAT and finite:
        return float(text)
    if of.kind is Kind.DECIMAL and finite and (of.scale or 0) > 0:
        whole, _, fraction = text.partition(".")
        return f"{whole}.{fraction.ljust(of.scale or 0, '0')}"
    return text
