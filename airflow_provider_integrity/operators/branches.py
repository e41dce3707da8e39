"""A gate's two branches, and the ways in which Airflow would take the wrong one, or none, without a word."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import DownstreamTasksSkipped

from ..model.errors import InputError, nearest
from ..plugin.link import is_mapped
from .instances import instance_states

if TYPE_CHECKING:
    from airflow.sdk import Context

    from .gate import GateOperator

Branches = dict[str, list[str]]
"""The task and task group ids to follow, by verdict. Empty for a gate that does not branch."""


def read_branches(if_match: Any, if_divergent: Any) -> Branches:
    if if_match is None and if_divergent is None:
        return {}
    if if_match is None or if_divergent is None:
        raise ValueError(
            "Give both follow_task_ids_if_match and follow_task_ids_if_divergent, or neither. [] follows nothing."
        )
    return {"match": _ids("match", if_match), "divergent": _ids("divergent", if_divergent)}


def check_branches(gate: GateOperator, context: Context, branches: Branches) -> None:
    """Both are checked on every run, so that a typo shows before the night that needs that branch."""
    if is_mapped(context["ti"]):
        raise InputError("A mapped task cannot branch. Put an IntegritySummaryOperator after it, and branch there.")
    for verdict, ids in branches.items():
        starts = {name: _first_tasks(gate, name) for name in ids}
        # Airflow skips each next task that is not named, and so whatever lies behind it.
        reached = set(gate.downstream_task_ids)
        for task_id in gate.downstream_task_ids & set().union(*starts.values()):
            reached |= gate.dag.get_task(task_id).get_flat_relative_ids(upstream=False)
        if stray := next((name for name in ids if not starts[name] <= reached), None):
            raise InputError(
                f"follow_task_ids_if_{verdict} names {stray!r}, which is not directly downstream of"
                f" {gate.task_id!r}. {nearest(stray, sorted(gate.downstream_task_ids))}"
            )


def follow(gate: GateOperator, context: Context, ids: list[str]) -> None:
    """Ends the task by raising, unless there is nothing to skip."""
    try:
        gate.do_branch(context, ids)
    except DownstreamTasksSkipped as skip:
        # Airflow 3.1 would still run the instances of a mapped task that is already expanded, so name each.
        mapped = {task.task_id for task in gate.downstream_list if task.get_needs_expansion()}
        skipped = {task if isinstance(task, str) else task[0] for task in skip.tasks}
        instances = [(name, index) for name in skipped & mapped for index in instance_states(context["ti"], name)]
        skip.tasks = [*skip.tasks, *instances]
        raise


def _ids(verdict: str, given: Any) -> list[str]:
    ids = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if not all(isinstance(name, str) and name for name in ids):
        raise ValueError(f"follow_task_ids_if_{verdict} takes a task's id, or a list of them, not {given!r}.")
    return ids


def _first_tasks(gate: GateOperator, name: str) -> set[str]:
    group = gate.dag.task_group_dict.get(name)
    return {name} if group is None else {task.task_id for task in group.roots}
