"""The names that the workspace cannot hold side by side."""

from collections.abc import Sequence

from ...model.errors import InputError, RefusedError

MAX_COLUMNS = 5_000


def check_names(names: Sequence[str], label: str, remedy: str = "Rename one of them.") -> None:
    """DuckDB would rename the second of two names that differ only by case, and so pair columns by their order."""
    if not names:
        raise InputError(f"{label} has no columns.")
    if len(names) > MAX_COLUMNS:
        raise RefusedError(f"{label} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    seen: dict[str, str] = {}
    for name in names:
        if not name or "\0" in name:
            raise InputError(f"{label} has a column whose name is empty or holds a NUL character.")
        if (twin := seen.get(name.casefold())) is not None:
            both = repr(name) if twin == name else f"{twin!r} and {name!r}, which differ only by case"
            raise InputError(f"{label} has two columns named {both}. {remedy}")
        seen[name.casefold()] = name


def check_fields(names: Sequence[str], column: str, label: str) -> None:
    """DuckDB cannot tell a struct's `a` from its `A` either, and would leave one of them uncompared."""
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(
            f"The column {column!r} of {label} nests two fields whose names differ by case at most. Rename one of them."
        )
