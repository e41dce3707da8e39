"""`reconcile`: did every row arrive intact, and if not, which?"""

import os
from collections.abc import Sequence
from typing import Any

from ..model.documents import DocumentSource
from ..model.locations import StoredFiles
from ..model.reconcile_result import ReconcileResult
from ..model.settings import Settings
from ..model.spec import Spec, load_spec
from ..probe.opening import open_side
from ..probe.session import Session
from ..reconciliation import compare

Output = str | os.PathLike[str] | StoredFiles


def reconcile(
    source: Any,
    target: Any,
    spec: DocumentSource | Spec | None = None,
    *,
    key: str | Sequence[str] | None = None,
    max_keys: int | None = None,
    max_rows_moved: int | None = None,
    differences_out: Output | None = None,
    baseline: Output | None = None,
    update_baseline: bool = False,
    settings: Settings | None = None,
) -> ReconcileResult:
    applied = load_spec(spec)
    if overrides := {
        n: v
        for n, v in {"key": key or None, "max_keys": max_keys, "max_rows_moved": max_rows_moved}.items()
        if v is not None
    }:
        applied = load_spec({**applied.model_dump(mode="json", exclude_defaults=True), **overrides})

    def work() -> ReconcileResult:
        sides = open_side(session, source, applied.source_read), open_side(session, target, applied.target_read)
        return session.finish(compare(session, *sides, applied).result)

    with Session(settings) as session:
        return session.run(work)
