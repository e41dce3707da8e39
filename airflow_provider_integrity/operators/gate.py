"""What the gates share: acting on a verdict and, for those that read data, baselines and lineage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BranchMixIn, DownstreamTasksSkipped
from airflow.sdk import Asset, XComArg

from ..hooks import resolve_location
from ..model.errors import InputError
from .arguments import as_flag, true_or_false, unless_blank
from .base import IntegrityOperator
from .branches import Branches, check_branches, not_followed, read_branches, refuse_mapped_group, withheld
from .instances import claim_output, instance_states
from .partition_list import GateOutput, with_listing

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.audit_result import AuditResult
    from ..model.reconcile_result import ReconcileResult
    from .publisher import Publisher

Callback = Callable[[Any], object]


class GateOperator(IntegrityOperator, BranchMixIn):
    """A task that ends in `match` or `divergent`.

    :param follow_task_ids_if_match: the task or task group ids to run on a match; `[]` follows nothing.
    :param follow_task_ids_if_divergent: likewise. Give both or neither.
    :param fail_on_divergence: whether a divergent verdict fails a task that does not branch.
    :param on_divergence_callback: a callable or notifier, or a list of them. Its context holds `integrity`.
    :param outlets_on_match_only: emit the outlets' asset events only on a match.
    """

    inherits_from_skipmixin = True
    role = "gate"

    def __init__(
        self,
        *,
        follow_task_ids_if_match: str | Sequence[str] | None = None,
        follow_task_ids_if_divergent: str | Sequence[str] | None = None,
        fail_on_divergence: bool = True,
        on_divergence_callback: Callback | Sequence[Callback] | None = None,
        outlets_on_match_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Read here too, so that a mistake shows when the DAG is parsed.
        if read_branches(follow_task_ids_if_match, follow_task_ids_if_divergent):
            refuse_mapped_group(self)
        _read_callbacks(on_divergence_callback)
        self.follow_task_ids_if_match = follow_task_ids_if_match
        self.follow_task_ids_if_divergent = follow_task_ids_if_divergent
        self.fail_on_divergence = true_or_false("fail_on_divergence", fail_on_divergence)
        self.on_divergence_callback = on_divergence_callback
        self.outlets_on_match_only = true_or_false("outlets_on_match_only", outlets_on_match_only)

    @property
    def output(self) -> XComArg:
        return GateOutput(operator=self)

    def decide(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        """Reach a verdict, publish it, and return the XCom value."""
        raise NotImplementedError

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        if branches := read_branches(self.follow_task_ids_if_match, self.follow_task_ids_if_divergent):
            branches = with_listing(self, branches)
            check_branches(self, context["ti"], branches)
        payload = self.decide(context, publisher)
        outcome = publisher.outcome
        self._update_outlets(context, outcome, payload)
        if outcome["verdict"] != "match":
            self._run_callbacks({**context, "integrity": {**outcome, "report": payload}})
        if branches:
            self._follow(context, branches, outcome["verdict"])
        elif outcome["verdict"] != "match" and self.fail_on_divergence:
            raise AirflowFailException(outcome["headline"])
        return payload

    def _follow(self, context: Context, branches: Branches, verdict: str) -> None:
        """Ends the task by raising, unless there is nothing to skip."""
        skipped = [self.dag.get_task(name) for name in sorted(not_followed(self, branches, verdict))]
        try:
            if withheld(self, branches, verdict):
                self.log.info("Skipping tasks %s", [task.task_id for task in skipped])
                self.skip(context["ti"], skipped)
            else:
                self.do_branch(context, branches[verdict])
        except DownstreamTasksSkipped as skip:
            # Airflow 3.1 would still run the instances of a mapped task that is already expanded, so name each.
            mapped = [task.task_id for task in skipped if task.get_needs_expansion()]
            instances = [(name, index) for name in mapped for index in instance_states(context["ti"], name)]
            skip.tasks = [*skip.tasks, *instances]
            raise

    def _update_outlets(self, context: Context, outcome: dict[str, Any], payload: dict[str, Any]) -> None:
        if self.outlets_on_match_only and outcome["verdict"] != "match":
            self.outlets = []
        extra = {name: outcome[name] for name in ("verdict", "headline", "report_url")}
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra.update(extra, totals=payload.get("totals", {}))

    def _run_callbacks(self, context: dict[str, Any]) -> None:
        for callback in _read_callbacks(self.on_divergence_callback):
            try:
                callback(dict(context))
            except Exception:
                # As with Airflow's own callbacks: a pager that is down must not keep bad data out of quarantine.
                self.log.exception("on_divergence_callback failed")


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

    def decide(self, context: Context, publisher: Publisher) -> dict[str, Any]:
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
        if result.baseline:
            result.baseline.only_new = only_new
        if only_new and result.baseline and result.baseline.verdict != result.verdict:
            return publisher.publish(result, result.baseline.verdict, "MATCH on what is new. With what is known, ")
        return publisher.publish(result, result.verdict)

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """Called by the OpenLineage provider, where it is installed, on success and on failure."""
        from airflow.providers.openlineage.extractors import OperatorLineage

        return OperatorLineage(inputs=[] if self._result is None else self.lineage_inputs(self._result))


def _read_callbacks(given: Any) -> list[Callback]:
    callbacks = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(map(callable, callbacks)):
        raise ValueError("on_divergence_callback takes a callable or a notifier, or a list of them.")
    return callbacks
