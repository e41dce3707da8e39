"""Airflow's human-in-the-loop form: what it shows of a plan, and how a task waits in it."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn

from airflow.providers.common.compat.sdk import redact
from airflow.sdk import BaseOperator, ObjectStoragePath, exceptions
from pydantic import BaseModel

from ..hooks import IntegrityHook
from ..model.errors import RefusedError
from ..model.locations import Side
from ..model.passwords import blanked
from ..plugin.link import Links, base_url
from .approvers import APPROVE, REJECT, Approver

_OPTIONS = [APPROVE, REJECT]
_MOST_LINES, _WIDEST_LINE = 60, 200  # MySQL keeps 64 KB of a form, and the buttons stand below it


@dataclass(frozen=True)
class Question:
    """What was asked. It waits with the task in Airflow's database, where no user can edit it as they can XCom."""

    digest: str
    what: str
    """Such as `the undo of repair 5be0c1d2a9f3`."""
    arguments: dict[str, str]
    """A hash of each, since they may hold data."""

    def require_same(self, arguments: dict[str, str]) -> None:
        if changed := [name for name, now in arguments.items() if self.arguments.get(name) != now]:
            raise RefusedError(
                f"{', '.join(changed)} changed while {self.what} waited for approval. Nothing was changed."
                " Templates are rendered again after the wait, and must give the same values. Trigger a new run."
            )


def hashed(value: Any) -> str:
    """The same in any process, for the same argument."""
    return hashlib.sha256(json.dumps(_described(value)).encode()).hexdigest()[:16]


def _described(value: Any) -> Any:
    if isinstance(value, BaseModel | Side):
        return _described(vars(value))
    if isinstance(value, IntegrityHook):
        return [value.conn_id, _described(value.hook_params)]
    if isinstance(value, Mapping):
        return sorted(([str(name), _described(item)] for name, item in value.items()), key=repr)
    if isinstance(value, set | frozenset):
        return sorted(map(_described, value), key=repr)
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    # Another object's text may hold its address in memory. The digest covers what is read from it.
    plain = isinstance(value, str | int | float | os.PathLike | ObjectStoragePath) or hasattr(value, "isoformat")
    return blanked(str(value)) if plain else type(value).__name__


def form_body(lead: str, page: str, summary: str) -> str:
    """Markdown. Only `summary` may hold users' text, and it stands in a fence that none of that text can close."""
    lines = [line[:_WIDEST_LINE] for line in str(redact(summary)).strip().splitlines()]
    shown = "\n".join(lines[:_MOST_LINES] + ["... The page has the rest."] * (len(lines) > _MOST_LINES))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    # Airflow runs the lines of a fence together unless it names a language.
    return f"{lead} **[Open its page](<{page}>)** before you answer.\n\n{fence}text\n{shown}\n{fence}"


def form_url(ti: Any) -> str:
    return f"{Links(base_url()).instance(ti)}/required_actions"


def page_url(ti: Any) -> str:
    """It names no try, since the form outlives this one."""
    return Links(base_url()).report(ti)


def open_form(ti: Any, question: Question, approvers: list[Approver], subject: str, body: str) -> None:
    """A task has one form for all its tries. Asking again wipes its answer, but up to Airflow 3.3 not its text."""
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import CreateHITLDetailPayload

    seal = f"\n\nRequest {hashed([asdict(question), approvers])}"
    request = {"subject": subject, "body": body + seal, "options": _OPTIONS, "assigned_users": approvers}
    # Not by `upsert_hitl_detail`, which drops the reply: the form as people will see it.
    message = CreateHITLDetailPayload(ti_id=ti.id, defaults=None, multiple=False, params={}, **request)
    shown: Any = task_runner.SUPERVISOR_COMMS.send(message)
    if not (shown.body or "").endswith(seal):
        raise RefusedError(
            f"Nobody can be asked about {question.what}: this task's form still shows an earlier try's request,"
            " and Airflow does not replace it. Nothing was changed. Trigger a new run."
        )


def wait_for_answer(operator: BaseOperator, ti: Any, question: Question, timeout: timedelta | None) -> NoReturn:
    """Frees the worker. Airflow then calls the operator's `answered`, with the question and an `event`."""
    resume: dict[str, Any] = {"method_name": "answered", "kwargs": {"question": asdict(question)}}
    if hasattr(exceptions, "TaskAwaitingInput"):
        raise exceptions.TaskAwaitingInput(**resume, timeout=timeout)
    # Before Airflow 3.3, the triggerer watches the form.
    from airflow.providers.standard.triggers.hitl import HITLTrigger

    deadline = datetime.now(UTC) + timeout if timeout else None
    operator.defer(trigger=HITLTrigger(ti_id=ti.id, options=_OPTIONS, params={}, timeout_datetime=deadline), **resume)
