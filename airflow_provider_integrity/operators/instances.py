"""The instances of another task in the same DAG run."""

from typing import Any


def instance_states(ti: Any, task_id: str) -> dict[int, str | None]:
    """By map index, which is -1 for a task that is not mapped, or not expanded yet."""
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id]).get(ti.run_id, {})
    return {
        -1 if name == task_id else int(name.rpartition("_")[2]): state
        for name, state in states.items()
        if state != "removed"
    }
