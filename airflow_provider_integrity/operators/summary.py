"""The task that closes many gates, mapped or not, with one verdict."""

from __future__ import annotations

import json
from collections import Counter
from typing import TYPE_CHECKING, Any

from .. import __version__
from ..model.errors import InputError
from .gate import GateOperator

if TYPE_CHECKING:
    from airflow.sdk import Context

    from .publisher import Publisher

Table = dict[str, Any]
_LINES_IN_LOG = 50


class IntegritySummaryOperator(GateOperator):
    """Sum up the gates directly upstream. It is a match only if every one of them ran and matched."""

    def __init__(self, *, trigger_rule: str = "all_done", **kwargs: Any) -> None:
        super().__init__(trigger_rule=trigger_rule, **kwargs)

    def judge(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        gates = sorted(task.task_id for task in self.upstream_list if _is_gate(task))
        if not gates:
            raise InputError(f"{self.task_id!r} has no gate to sum up. Put it directly after the gates.")
        tables = [table for gate in gates for table in _tables(context["ti"], gate)]
        problems = [table for table in tables if table["verdict"] != "match"]
        counts = Counter(table["verdict"] or "no_verdict" for table in tables)
        totals = {name: counts[name] for name in ("match", "divergent", "no_verdict")}
        verdict = "divergent" if problems else "match"
        headline = (
            f"{verdict.upper()}: {totals['match']} of {len(tables)} match,"
            f" {totals['divergent']} divergent, {totals['no_verdict']} with no verdict"
        )
        summary = {"format": 1, "kind": "summary", "version": __version__, "verdict": verdict, "totals": totals}
        lines = [f"  {table['name']}: {table['headline']}" for table in problems[:_LINES_IN_LOG]]
        more = [f"  and {len(problems) - len(lines)} more"] if len(problems) > len(lines) else []
        publisher.log("\n".join([headline, *lines, *more]), good=not problems)
        document = json.dumps({**summary, "tables": tables}, indent=2)
        publisher.store(document, publisher.archive.read_tables(tables), headline)
        return publisher.push(capped(summary, problems, publisher.max_bytes), verdict, headline)


def _is_gate(task: Any) -> bool:
    kind = task.operator_class
    return isinstance(kind, type) and issubclass(kind, GateOperator)


def _tables(ti: Any, gate: str) -> list[Table]:
    """One entry for each instance of the gate, whether or not it left an outcome."""
    from ..plugin.archive import OUTCOME_KEY

    pulled = ti.xcom_pull(task_ids=[gate], key=OUTCOME_KEY) or []
    outcomes = {outcome["map_index"]: outcome for outcome in pulled if outcome}
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[gate], run_ids=[ti.run_id]).get(ti.run_id, {})
    by_index = {
        -1 if name == gate else int(name.rpartition("_")[2]): state
        for name, state in states.items()
        if state != "removed"
    }
    return [
        _table(gate, index, state, outcomes.get(index, {})) for index, state in sorted((by_index or {-1: None}).items())
    ]


def _table(gate: str, index: int, state: str | None, outcome: dict[str, Any]) -> Table:
    # An outcome outlives a cleared task, so it counts only beside a state that it could have led to.
    verdict = outcome.get("verdict")
    stands = bool(outcome) and (state == "success" or (state == "failed" and verdict != "match"))
    task = gate if index < 0 else f"{gate}[{index}]"
    return {
        "name": f"{outcome['subject']} ({task})" if outcome.get("subject") else task,
        "verdict": verdict if stands else None,
        "headline": outcome["headline"] if stands else f"No verdict: the task's state is {state or 'none'}.",
        "report_path": outcome["report_path"] if stands else None,
    }


def capped(summary: dict[str, Any], problems: list[Table], max_bytes: int) -> dict[str, Any]:
    listed = [{name: table[name] for name in ("name", "verdict", "headline")} for table in problems]
    while True:
        payload = {**summary, "problems": listed, "truncated": len(listed) < len(problems)}
        if not listed or len(json.dumps(payload)) <= max_bytes:
            return payload
        listed = listed[: len(listed) * 3 // 4]
