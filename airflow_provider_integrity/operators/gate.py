"""What a task does with a verdict: tell its assets and callbacks, then branch or fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException, BranchMixIn
from airflow.sdk import Asset

from .arguments import true_or_false
from .base import IntegrityOperator
from .branches import check_branches, follow, read_branches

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
        # Read here too, so that a mistake shows when the DAG is parsed.
        read_branches(follow_task_ids_if_match, follow_task_ids_if_divergent)
        _read_callbacks(on_divergence_callback)
        self.follow_task_ids_if_match = follow_task_ids_if_match
        self.follow_task_ids_if_divergent = follow_task_ids_if_divergent
        self.fail_on_divergence = true_or_false("fail_on_divergence", fail_on_divergence)
        self.on_divergence_callback = on_divergence_callback
        self.outlets_on_match_only = true_or_false("outlets_on_match_only", outlets_on_match_only)

    def judge(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        """Reach a verdict, publish it, and return the XCom value."""
        raise NotImplementedError

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        if branches := read_branches(self.follow_task_ids_if_match, self.follow_task_ids_if_divergent):
            check_branches(self, context, branches)
        payload = self.judge(context, publisher)
        outcome = publisher.outcome
        self._tell_outlets(context, outcome, payload)
        if outcome["verdict"] != "match":
            self._call_back({**context, "integrity": {**outcome, "report": payload}})
        if branches:
            follow(self, context, branches, outcome["verdict"])
        elif outcome["verdict"] != "match" and self.fail_on_divergence:
            raise AirflowFailException(outcome["headline"])
        return payload

    def _tell_outlets(self, context: Context, outcome: dict[str, Any], payload: dict[str, Any]) -> None:
        if self.outlets_on_match_only and outcome["verdict"] != "match":
            self.outlets = []
        facts = {name: outcome[name] for name in ("verdict", "headline", "report_url")}
        for outlet in self.outlets:
            if isinstance(outlet, Asset):
                context["outlet_events"][outlet].extra.update(facts, totals=payload.get("totals", {}))

    def _call_back(self, context: dict[str, Any]) -> None:
        for callback in _read_callbacks(self.on_divergence_callback):
            try:
                callback(dict(context))
            except Exception:
                # As with Airflow's own callbacks: a pager that is down must not keep bad data out of quarantine.
                self.log.exception("on_divergence_callback failed")


def _read_callbacks(given: Any) -> list[Callback]:
    callbacks = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if not all(map(callable, callbacks)):
        raise ValueError("on_divergence_callback takes a callable or a notifier, or a list of them.")
    return callbacks
