"""The people who may approve a plan, and what their answer in Airflow's form comes to."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Literal, TypedDict

from ..model.errors import RefusedError

APPROVE, REJECT = "Approve", "Reject"


class Approver(TypedDict):
    """Airflow knows a user by the id. Some auth managers use the login name as that, and others a number."""

    id: str
    name: str


class UnapprovedError(RefusedError):
    """How a request ended, if not with a write."""

    def __init__(self, state: Literal["rejected", "timed out", "stale", "refused"], message: str, by: str = "") -> None:
        super().__init__(message)
        self.state, self.by = state, by


def read_approvers(given: Any) -> list[Approver]:
    """Nobody for None. Airflow would take an empty list to mean anybody."""
    if given is None:
        return []
    people = [given] if isinstance(given, str | Mapping) else given
    if not isinstance(people, list | tuple):
        raise ValueError(f"approvers must be a list that is written in the DAG, not a {type(given).__name__}.")
    if not people:
        raise ValueError("approvers is empty. Name at least one user, or leave it out to approve by the Variable.")
    return [_approver(person) for person in people]


def _approver(person: Any) -> Approver:
    fields = {"id": person, "name": person} if isinstance(person, str) else person
    if not (
        isinstance(fields, Mapping)
        and fields.keys() == {"id", "name"}
        and all(type(text) in (str, int) and str(text).strip() for text in fields.values())
    ):
        raise ValueError(f'An approver is a user id, or {{"id": ..., "name": ...}}, not {person!r}.')
    if any(mark in str(text) for text in fields.values() for mark in ("{{", "{%")):
        raise ValueError("approvers takes no template, since whoever triggers the run could then choose them.")
    return Approver(id=str(fields["id"]), name=str(fields["name"]))


def read_timeout(given: Any) -> timedelta | None:
    timeout = timedelta(seconds=given) if type(given) in (int, float) else given
    if timeout is not None and not (isinstance(timeout, timedelta) and timeout > timedelta(0)):
        raise ValueError(f"approval_timeout must be a timedelta or a number of seconds, above zero, not {given!r}.")
    return timeout


def who_approved(event: Mapping[str, Any], approvers: list[Approver], what: str) -> str:
    """Raises unless the answer is an approval by one of them. An auth manager may have let anybody answer."""
    user = event.get("responded_by_user")
    if event.get("error_type") == "timeout" or event.get("timedout"):
        raise UnapprovedError("timed out", f"Nobody approved {what} within approval_timeout. Nothing was changed.")
    if "error" in event or not user:
        raise RefusedError(f"Airflow gave no user's answer about {what}. Nothing was changed.")
    name = user["name"] if user["name"] == user["id"] else f"{user['name']} (id {user['id']})"
    if str(user["id"]) not in {approver["id"] for approver in approvers}:
        raise UnapprovedError(
            "refused", f"{name} answered, but is not an approver of {what}. Nothing was changed.", name
        )
    if list(event["chosen_options"]) != [APPROVE]:
        raise UnapprovedError("rejected", f"{name} rejected {what}. Nothing was changed.", name)
    return str(name)
