"""What a file's other columns tell of a number such as `1.234` or `1,234`."""

from collections.abc import Mapping
from typing import Any

from .iso import Facts


class DecimalMarks:
    def __init__(self, reading: Mapping[str, Any]) -> None:
        self.typed = reading["format"] != "csv"
        """The format has numbers of its own, which always have a decimal point."""
        self._delimiter = reading.get("delimiter", ",")
        self.mixed = isinstance(self._delimiter, list)
        """The files have different delimiters, so how one is written says nothing of another."""
        self._shown: set[str] = set()

    def see(self, facts: Facts) -> None:
        """Note the marks that only one reading of a column's cells fits."""
        self._shown |= {mark for mark in ".," if facts.get(mark) is not None}

    def is_doubtful(self, plain: Facts) -> bool:
        """Whether the points in a column of plain numbers could all mark thousands."""
        if plain["scale"] == 3 and plain["whole"] <= len("-999"):
            return True
        if plain["scale"]:
            self._shown.add(".")
        return False

    @property
    def trusts_points(self) -> bool:
        # Semicolons are the delimiter where the comma is the decimal mark.
        return "," not in self._shown and (";" not in self._delimiter or "." in self._shown)

    def settles(self, shown: str, facts: Facts) -> bool:
        """Whether cells that only one reading fits settle the others of their column."""
        if self.mixed or shown != ",":
            return not self.mixed
        # Where commas delimit, one stray `1,5` must not turn each 1.234 into 1234.
        return not self.typed and (
            self._delimiter != "," or facts["lone point"] is None or facts["grouped"] is not None
        )

    def mark(self, has_commas: bool) -> str | None:
        """The decimal mark for a column that both readings fit, if the file leaves no doubt."""
        if not has_commas and self.trusts_points:
            return "."
        if len(self._shown) != 1 or self.typed or self.mixed or (not has_commas and self._delimiter == ","):
            return None
        return next(iter(self._shown))
