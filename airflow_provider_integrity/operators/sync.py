"""The task that plans, applies or undoes a sync of a target from its source."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..hooks import resolve_location
from .arguments import as_flag, as_text, unless_blank
from .instances import claim_output
from .plan import PlanOperator
from .sides import COMPARISON_FIELDS, TwoSidedOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..api.records import OnRecord
    from ..model.sync_result import SyncResult


class SyncPlanOperator(TwoSidedOperator, PlanOperator):
    """Plan the edits that make a target hold what its source holds, and apply or undo them once that is approved.

    `TwoSidedOperator` has the sides and the spec, and `PlanOperator` the arguments for approval and undo.

    :param delete_extra: also delete the keys that the source lacks.
    :param max_change: refuse a plan that changes more rows: a count, or a share of the target such as `50%`.
    :param keep_first: of copies that differ outside the compared columns, keep the one with the least in this column.
    :param keep_last: or the one with the greatest.
    :param rows_out: a `.parquet` file, local or on an object store, for the source's rows of the differing keys.
    """

    template_fields: Sequence[str] = (
        *COMPARISON_FIELDS,
        *("delete_extra", "max_change", "keep_first", "keep_last", "rows_out"),
        *PlanOperator.template_fields,
    )
    kind = "sync"

    def __init__(
        self,
        *,
        delete_extra: bool | str = False,
        max_change: int | str | None = None,
        keep_first: str | None = None,
        keep_last: str | None = None,
        rows_out: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.delete_extra = delete_extra
        self.max_change = max_change
        self.keep_first = keep_first
        self.keep_last = keep_last
        self.rows_out = rows_out

    def plan_change(self, context: Context, **options: Any) -> SyncResult:
        from ..api.sync import plan_sync

        return plan_sync(**self._request(context), **options)

    def apply_change(self, context: Context, **options: Any) -> SyncResult:
        from ..api.sync import apply_sync

        return apply_sync(**self._request(context), **options)

    def undo_change(self, digest: str, **options: Any) -> SyncResult:
        from ..api.sync import undo_sync

        return undo_sync(digest, self._target(), **options)

    def read_records(self, **options: Any) -> OnRecord:
        from ..api.records import sync_records

        return sync_records(self._target(), **options)

    def _target(self) -> Any:
        """Alone, since an undo needs no source."""
        return resolve_location(self.given_sides()[1])

    def _request(self, context: Context) -> dict[str, Any]:
        if (rows_out := resolve_location(unless_blank(self.rows_out))) is not None:
            claim_output(context["ti"], "rows_out", rows_out)
        return self.comparison(context) | {
            "delete_extra": as_flag("delete_extra", self.delete_extra),
            "max_change": unless_blank(self.max_change),
            "keep_first": as_text(self.keep_first),
            "keep_last": as_text(self.keep_last),
            "rows_out": rows_out,
        }
