"""The gate that compares a source with a target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from ..hooks import IntegrityHook, resolve_location
from ..model.locations import Side
from .arguments import unless_blank
from .gate import CheckOperator
from .instances import claim_output
from .sides import COMPARISON_FIELDS, TwoSidedOperator

if TYPE_CHECKING:
    from ..model.reconcile_result import ReconcileResult


class ReconcileOperator(TwoSidedOperator, CheckOperator):
    """Prove that the target holds what the source holds. `TwoSidedOperator` has the sides and the spec.

    :param differences_out: a `.parquet` or `.csv` file for all the differing keys.
    """

    template_fields: Sequence[str] = (*COMPARISON_FIELDS, "differences_out", *CheckOperator.template_fields)

    def __init__(self, *, differences_out: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.differences_out = differences_out
        self._sides: list[Side] = []

    def check(self, context: Context, **options: Any) -> ReconcileResult:
        from ..api.reconcile import reconcile
        from ..storage.overwrite_guard import withdraw_keys

        if (differences_out := resolve_location(unless_blank(self.differences_out))) is not None:
            claim_output(context["ti"], "differences_out", differences_out)
            # Before any connection is looked up, since that may fail. Only files can be the output.
            files = [side if _is_connection(side.location) else resolve_location(side) for side in self.given_sides()]
            withdraw_keys(differences_out, [*files, self.spec_document, options["baseline"]])
        comparison = self.comparison(context)
        self._sides = [comparison["source"], comparison["target"]]
        return reconcile(**comparison, differences_out=differences_out, **options)

    def lineage_inputs(self, result: ReconcileResult) -> list[Any]:
        from .lineage import reconciled_datasets

        source, target = self._sides
        return reconciled_datasets(source, target, result)


def _is_connection(location: Any) -> bool:
    return isinstance(location, IntegrityHook) or (isinstance(location, str) and location.startswith("conn:"))
