"""Keep the instances of a mapped gate from writing over each other's files."""

import hashlib
import os
from pathlib import Path
from typing import Any

from ..model.errors import RefusedError
from ..plugin.link import is_mapped
from ..storage.files import Location, address_of, label
from .instances import instance_states

_NOT_STARTED = (None, "scheduled", "queued")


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
    if rivals := sorted(index for index in others if states.get(index) not in _NOT_STARTED):
        raise RefusedError(
            f"{ti.task_id}[{rivals[0]}] has the same {argument}, {label(location)}, and one would overwrite the other."
            " Give each instance a file of its own, as with {{ ti.map_index }} in the path."
        )
