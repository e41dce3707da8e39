"""A long list in a sentence: its first few, and how many more there are."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int, *, of: int = 0) -> list[str]:
    """As items, of which the last may be `and 3 more`. `of` is how many there are, if `names` lacks some."""
    more = max(len(names), of) - len(names[:most])
    return [*names[:most], *[f"and {more:,} more"] * (more > 0)]


def listed(names: Sequence[str], most: int = 12) -> str:
    """As `a, b and 3 more`."""
    items = first_few(names, most)
    return " ".join([", ".join(items[:most]), *items[most:]])
