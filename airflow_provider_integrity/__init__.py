"""Prove that a load is right, audit Type 2 history, and repair it safely."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "1.0.0"

# Loaded on first use, so that parsing a DAG file imports no DuckDB, pandas or sqlglot.
_HOMES = {
    "reconcile": "api.reconciling",
    "audit": "api.auditing",
    "explain": "api.auditing",
    "infer": "api.inferring",
    "plan_repair": "api.repairing",
    "apply_repair": "api.repairing",
    "undo_repair": "api.repairing",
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
    from .api.auditing import audit, explain
    from .api.inferring import infer
    from .api.reconciling import reconcile
    from .api.repairing import apply_repair, plan_repair, undo_repair
    from .model.errors import IntegrityError
    from .model.locations import Side
    from .model.settings import Settings


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
