"""Prove that a load is right, audit Type 2 history, and repair it safely."""

from typing import TYPE_CHECKING

from .lazy import lazy_exports

__version__ = "1.1.0"
__all__ = [
    "DbApiEngine",
    "IntegrityError",
    "LakeTables",
    "NoPortableFormError",
    "Settings",
    "Side",
    "StoredFiles",
    "apply_repair",
    "apply_sync",
    "audit",
    "doctor",
    "explain",
    "infer",
    "pair_tables",
    "plan_repair",
    "plan_sync",
    "reconcile",
    "reconcile_database",
    "undo_repair",
    "undo_sync",
]

if TYPE_CHECKING:
    from .api.audit import audit, explain
    from .api.doctor import doctor
    from .api.infer import infer
    from .api.reconcile import reconcile
    from .api.reconcile_database import pair_tables, reconcile_database
    from .api.repair import apply_repair, plan_repair, undo_repair
    from .api.sync import apply_sync, plan_sync, undo_sync
    from .model.errors import IntegrityError
    from .model.locations import Side, StoredFiles
    from .model.settings import Settings
    from .probe.engines import DbApiEngine, NoPortableFormError
    from .sources.lakes.catalog import LakeTables

__getattr__ = lazy_exports(
    __name__,
    reconcile="api.reconcile",
    **dict.fromkeys(("audit", "explain"), "api.audit"),
    **dict.fromkeys(("reconcile_database", "pair_tables"), "api.reconcile_database"),
    doctor="api.doctor",
    infer="api.infer",
    **dict.fromkeys(("plan_repair", "apply_repair", "undo_repair"), "api.repair"),
    **dict.fromkeys(("plan_sync", "apply_sync", "undo_sync"), "api.sync"),
    IntegrityError="model.errors",
    LakeTables="sources.lakes.catalog",
    Settings="model.settings",
    **dict.fromkeys(("Side", "StoredFiles"), "model.locations"),
    **dict.fromkeys(("DbApiEngine", "NoPortableFormError"), "probe.engines"),
)
