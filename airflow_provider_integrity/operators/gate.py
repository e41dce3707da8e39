"""What a task does with a verdict: tell its assets and callbacks, then branch or fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BranchMixIn
from airflow.sdk import Asset

from ..model.errors import InputError, nearest
from ..plugin.link import is_mapped
from .base import IntegrityOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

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
        if (follow_task_ids_if_match is None) != (follow_task_ids_if_divergent is None):
            raise ValueError(
                "Give both follow_task_ids_if_match and follow_task_ids_if_divergent, or neither. [] follows nothing."
            )
        self.follow_task_ids_if_match = follow_task_ids_if_match
        self.follow_task_ids_if_divergent = follow_task_ids_if_divergent
        self.fail_on_divergence = fail_on_divergence
        self.on_divergence_callback = on_divergence_callback
        self.outlets_on_match_only = outlets_on_match_only

    def judge(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        """Reach a verdict, publish it, and return the XCom value."""
        raise NotImplementedError

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        branches = self._branches(context)
        payload = self.judge(context, publisher)
        outcome = publisher.outcome
        self._tell_outlets(context, outcome, payload)
        if outcome["verdict"] != "match":
            self._call_back({**context, "integrity": {**outcome, "report": payload}})
        if branches:
            self.do_branch(context, branches[outcome["verdict"]])
        elif outcome["verdict"] != "match" and self.fail_on_divergence:
            raise AirflowFailException(outcome["headline"])
        return payload

    def _branches(self, context: Context) -> dict[str, list[str]]:
        """Both are checked on every run, so that a typo shows before the night that needs that branch."""
        given = {"match": self.follow_task_ids_if_match, "divergent": self.follow_task_ids_if_divergent}
        branches = {
            verdict: [ids] if isinstance(ids, str) else list(ids) for verdict, ids in given.items() if ids is not None
        }
        if branches and is_mapped(context["ti"]):
            raise InputError("A mapped task cannot branch. Put an IntegritySummaryOperator after it, and branch there.")
        downstream = self.get_flat_relative_ids(upstream=False)
        groups = self.dag.task_group_dict
        choices = downstream | {
            name for name, group in groups.items() if {t.task_id for t in group.roots} <= downstream
        }
        for verdict, ids in branches.items():
            if unknown := next((task_id for task_id in ids if task_id not in choices), None):
                raise InputError(
                    f"follow_task_ids_if_{verdict} names {unknown!r}, which is not downstream of {self.task_id!r}."
                    f" {nearest(unknown, sorted(choices))}"
                )
        return branches

    def _tell_outlets(self, context: Context, outcome: dict[str, Any], payload: dict[str, Any]) -> None:
        if self.outlets_on_match_only and outcome["verdict"] != "match":
            self.outlets = []
        facts = {name: outcome[name] for name in ("verdict", "headline", "report_url")}
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra.update(facts, totals=payload.get("totals", {}))

    def _call_back(self, context: dict[str, Any]) -> None:
        given = self.on_divergence_callback or []
        for callback in given if isinstance(given, Sequence) else [given]:
            try:
                callback(dict(context))
            except Exception:
                # As with Airflow's own callbacks: a pager that is down must not keep bad data out of quarantine.
                self.log.exception("on_divergence_callback failed")
