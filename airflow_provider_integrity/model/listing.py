"""A long list in a sentence: its first few, and how many more there are."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int) -> list[str]:
    """As items, of which the last may be `and 3 more`."""
    return [*names[:most], *[f"and {len(names) - most:,} more"] * (len(names) > most)]


def listed(names: Sequence[str], most: int = 12) -> str:
    """As `a, b and 3 more`."""
    items = first_few(names, most)
    return " ".join([", ".join(items[:most]), *items[most:]])
