"""Prove that a load is right, audit Type 2 history, and repair it safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

# Loaded on first use, so that parsing a DAG file imports no DuckDB, pandas or sqlglot.
_HOMES = {
    "reconcile": "api.reconcile",
    "audit": "api.audit",
    "explain": "api.audit",
    "infer": "api.infer",
    "plan_repair": "api.repair",
    "apply_repair": "api.repair",
    "undo_repair": "api.repair",
    "IntegrityError": "model.errors",
    "Settings": "model.settings",
    "Side": "model.locations",
}

__all__ = [
    "IntegrityError",
    "Settings",
    "Side",
    "apply_repair",
    "audit",
    "explain",
    "infer",
    "plan_repair",
    "reconcile",
    "undo_repair",
]

if TYPE_CHECKING:
    from .api.audit import audit, explain
    from .api.infer import infer
    from .api.reconcile import reconcile
    from .api.repair import apply_repair, plan_repair, undo_repair
    from .model.errors import IntegrityError
    from .model.locations import Side
    from .model.settings import Settings


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
