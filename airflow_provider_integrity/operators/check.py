"""What the reconcile and audit gates share: baselines and lineage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..hooks import resolve_location
from ..model.errors import InputError
from .arguments import as_flag, unless_blank
from .gate import GateOperator
from .outputs import claim_output

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.audit_result import AuditResult
    from ..model.reconcile_result import ReconcileResult
    from .publisher import Publisher


class CheckOperator(GateOperator):
    """A gate that reads data.

    :param baseline: a file, local or on an object store, of the differences or findings that are known.
    :param only_new: decide on what is not in the baseline.
    :param update_baseline: replace the baseline with what this run finds.
    """

    template_fields: Sequence[str] = (*GateOperator.template_fields, "baseline", "only_new", "update_baseline")

    def __init__(
        self, *, baseline: Any = None, only_new: bool | str = False, update_baseline: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.baseline = baseline
        self.only_new = only_new
        self.update_baseline = update_baseline
        self._result: ReconcileResult | AuditResult | None = None

    @property
    def subject(self) -> str:
        """What is checked, for a summary to list."""
        raise NotImplementedError

    def check(self, context: Context, **options: Any) -> ReconcileResult | AuditResult:
        raise NotImplementedError

    def lineage_inputs(self, result: Any) -> list[Any]:
        raise NotImplementedError

    def judge(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        publisher.subject = self.subject
        only_new, update = as_flag("only_new", self.only_new), as_flag("update_baseline", self.update_baseline)
        baseline = resolve_location(unless_blank(self.baseline))
        if (only_new or update) and baseline is None:
            raise InputError("only_new and update_baseline need a baseline. Give the path of its file.")
        # An update keeps what it did not check, so instances that take turns lose nothing.
        if update and 1 not in (self.max_active_tis_per_dag, self.max_active_tis_per_dagrun):
            claim_output(context["ti"], "baseline", baseline)
        result = self._result = self.check(
            context, baseline=baseline, update_baseline=update, settings=self.settings(context)
        )
        if update:
            publisher.already_done = "The baseline was updated, but the task then failed."
        if only_new and result.baseline and result.baseline.verdict != result.verdict:
            return publisher.publish(result, result.baseline.verdict, "MATCH on what is new. With what is known, ")
        return publisher.publish(result, result.verdict)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Called by the OpenLineage provider, where it is installed, on success and on failure."""
        from airflow.providers.openlineage.extractors import OperatorLineage

        return OperatorLineage(inputs=[] if self._result is None else self.lineage_inputs(self._result))
