"""Names that a package exports but loads on first use, so that parsing a DAG imports no DuckDB, pandas or sqlglot."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str, **homes: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, given the module below it that defines each name."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{homes[name]}", package), name)

    return load
