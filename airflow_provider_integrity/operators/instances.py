"""The instances of a task in one DAG run: their states, and the files that each claims to write."""

import hashlib
import os
from pathlib import Path
from typing import Any

from ..model.errors import RefusedError
from ..plugin.link import is_mapped
from ..storage.files import Location, address_of, label

_NOT_STARTED = (None, "scheduled", "queued")


def instance_states(ti: Any, task_id: str) -> dict[int, str | None]:
    """By map index, which is -1 for a task that is not mapped, or not expanded yet."""
    states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id]).get(ti.run_id, {})
    return {
        -1 if name == task_id else int(name.rpartition("_")[2]): state
        for name, state in states.items()
        if state != "removed"
    }


def claim_output(ti: Any, argument: str, location: Location) -> None:
    """Only a rendered path can be told apart. Each instance claims before it looks, so one of two sees it."""
    if not is_mapped(ti):
        return
    address = address_of(location)
    path = os.path.realpath(address) if isinstance(address, Path) else address
    key = f"integrity_output_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
    ti.xcom_push(key=key, value={"map_index": ti.map_index})
    claims = ti.xcom_pull(task_ids=[ti.task_id], key=key) or []
    if not (others := {claim["map_index"] for claim in claims if claim} - {ti.map_index}):
        return
    # A claim outlives a cleared instance, until that one starts again.
    states = instance_states(ti, ti.task_id)
    if started := sorted(index for index in others if states.get(index) not in _NOT_STARTED):
        raise RefusedError(
            f"{ti.task_id}[{started[0]}] has the same {argument}, {label(location)}, and one would overwrite the other."
            " Give each instance a file of its own, as with {{ ti.map_index }} in the path."
        )
