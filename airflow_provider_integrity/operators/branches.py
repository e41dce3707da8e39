"""A gate's two branches, and the ways in which Airflow would take the wrong one, or none, without a word."""

from typing import Any

from airflow.sdk import BaseOperator

from ..model.errors import InputError, nearest
from ..plugin.link import is_mapped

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


def refuse_mapped_group(gate: BaseOperator) -> None:
    if groups := list(gate.iter_mapped_task_groups()):
        raise ValueError(
            f"{gate.task_id!r} cannot branch, since it is in the mapped task group {groups[-1].group_id!r}. Leave out"
            " its follow_task_ids: a divergence then fails it, which stops the tasks after it for that table alone."
            " To branch on all the tables, end the group with the gate, and put an IntegritySummaryOperator after the"
            " group."
        )


def check_branches(gate: BaseOperator, ti: Any, branches: Branches) -> None:
    """Both are checked on every run, so that a typo shows before the night that needs that branch."""
    if is_mapped(ti):
        raise InputError("A mapped task cannot branch. Put an IntegritySummaryOperator after it, and branch there.")
    for verdict, ids in branches.items():
        if unknown := next((name for name in ids if not _tasks(gate, [name])), None):
            raise InputError(
                f"follow_task_ids_if_{verdict} names {unknown!r}, which is not downstream of {gate.task_id!r}."
                f" {nearest(unknown, sorted(gate.downstream_task_ids))}"
            )
    for verdict, ids in branches.items():
        for skipped in sorted(not_followed(gate, branches, verdict)):
            if lost := _tasks(gate, ids) & _skipped_with(gate, skipped):
                raise InputError(
                    f"follow_task_ids_if_{verdict} names {min(lost)!r}, which would never run: it waits for"
                    f" {skipped!r}, which that verdict skips. Name that task too, or give {min(lost)!r} a"
                    " trigger_rule such as none_failed_min_one_success."
                )


def _ids(verdict: str, given: Any) -> list[str]:
    ids = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if not all(isinstance(name, str) and name for name in ids):
        raise ValueError(f"follow_task_ids_if_{verdict} takes a task's id, or a list of them, not {given!r}.")
    return ids


def _tasks(gate: BaseOperator, ids: list[str]) -> set[str]:
    """The named tasks that are downstream of the gate. A group stands for its first tasks."""
    groups = gate.dag.task_group_dict
    roots = {task.task_id for name in ids if name in groups for task in groups[name].roots}
    return {*ids, *roots} & gate.get_flat_relative_ids(upstream=False)


def not_followed(gate: BaseOperator, branches: Branches, verdict: str) -> set[str]:
    named = _tasks(gate, branches[verdict])
    return (gate.downstream_task_ids - named - _downstream(gate, named)) | withheld(gate, branches, verdict)


def withheld(gate: BaseOperator, branches: Branches, verdict: str) -> set[str]:
    """The other verdict's tasks that wait for a task which both name. Airflow would run them on either verdict."""
    own = _tasks(gate, branches[verdict])
    other = _tasks(gate, branches["divergent" if verdict == "match" else "match"])
    # One that waits for this branch alone is where the two branches join.
    return (other - own - _downstream(gate, own - other)) & _downstream(gate, own & other)


def _downstream(gate: BaseOperator, ids: set[str]) -> set[str]:
    return {later for name in ids for later in gate.dag.get_task(name).get_flat_relative_ids(upstream=False)}


def _skipped_with(gate: BaseOperator, task_id: str) -> set[str]:
    """A skip spreads through each task that needs all of its upstream tasks to succeed."""
    found: set[str] = set()
    waiting = [gate.dag.get_task(task_id)]
    while waiting:
        for task in waiting.pop().downstream_list:
            if task.trigger_rule == "all_success" and task.task_id not in found:
                found.add(task.task_id)
                waiting.append(task)
    return found
