"""The task that closes many gates, mapped or not, with one verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..model.errors import InputError
from ..plugin.link import instance_name
from .gate import GateOperator
from .instances import instance_states

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..model.summary_result import TableVerdict
    from .publisher import Publisher

_LINES_IN_LOG = 50


class IntegritySummaryOperator(GateOperator):
    """Sum up the gates directly upstream. It is a match only if each matched, and every other task there succeeded."""

    def __init__(self, *, trigger_rule: str = "all_done", **kwargs: Any) -> None:
        super().__init__(trigger_rule=trigger_rule, **kwargs)

    def decide(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        from .. import report
        from ..model.summary_result import SummaryResult

        if not any(map(_is_gate, self.upstream_list)):
            raise InputError(f"{self.task_id!r} has no gate to sum up. Put it directly after the gates.")
        upstream = sorted(self.upstream_list, key=lambda task: task.task_id)
        result = SummaryResult.of([table for task in upstream for table in self._tables(publisher, task)])
        headline, problems = report.headline(result), result.problems
        lines = [f"  {table.name}: {table.headline}" for table in problems[:_LINES_IN_LOG]]
        more = [f"  and {len(problems) - len(lines)} more"] if len(problems) > len(lines) else []
        publisher.log("\n".join([headline, *lines, *more]), good=result.passed)
        publisher.store(result, headline)
        return publisher.push(result, result.verdict, headline)

    def _tables(self, publisher: Publisher, task: Any) -> list[TableVerdict]:
        """One entry for each instance of a gate, outcome or not, and for each of another task that did not succeed."""
        from ..plugin.archive import OUTCOME_KEY

        ti = publisher.ti
        states = instance_states(ti, task.task_id) or {-1: None}
        group = self.get_closest_mapped_task_group()
        if group is not None and group is task.get_closest_mapped_task_group():
            states = {ti.map_index: states.get(ti.map_index)}
        if _is_gate(task):
            pulled = ti.xcom_pull(task_ids=[task.task_id], key=OUTCOME_KEY) or []
            outcomes = {outcome["map_index"]: outcome for outcome in pulled if outcome}
        else:
            states, outcomes = {index: state for index, state in states.items() if state != "success"}, {}
        tables = []
        for index in sorted(states):
            name, outcome = instance_name(task.task_id, index), outcomes.get(index, {})
            tables.append(table := _table(name, states[index], outcome))
            if table.verdict and "try_number" in outcome:
                publisher.counted[name] = outcome["try_number"]
        return tables


def _is_gate(task: Any) -> bool:
    kind = task.operator_class
    return isinstance(kind, type) and issubclass(kind, GateOperator)


def _table(task: str, state: str | None, outcome: dict[str, Any]) -> TableVerdict:
    from ..model.summary_result import TableVerdict

    # An outcome outlives a cleared task, so it counts only beside a state that it could have led to.
    # If the task is then marked successful, plugin/listener.py takes the outcome back.
    verdict = outcome.get("verdict")
    is_valid = bool(outcome) and (state == "success" or (state == "failed" and verdict != "match"))
    return TableVerdict(
        name=f"{outcome['subject']} ({task})" if outcome.get("subject") else task,
        verdict=verdict if is_valid else None,
        headline=outcome["headline"] if is_valid else f"No verdict: the task's state is {state or 'none'}.",
        report_path=outcome["report_path"] if is_valid else None,
    )
