"""Every query of Airflow's database. Users can edit XCom, so each value is checked as it is read."""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.xcom import XComModel
from airflow.sdk.execution_time.xcom import XCom
from pydantic import BaseModel
from sqlalchemy import and_, func, select
from sqlalchemy.orm import Session

from .archive import OUTCOME_KEY
from .outcome import CHANGE_KEY, Change, Outcome

Task = tuple[str, str]
"""A DAG's id and a task's."""
M = TypeVar("M", bound=BaseModel)

# For a task that has left no outcome, or one from version 1.0.
_ROLES = {
    **dict.fromkeys(("ReconcileOperator", "ReconcileDatabaseOperator", "Scd2AuditOperator", "DoctorOperator"), "gate"),
    **dict.fromkeys(("RepairPlanOperator", "SyncPlanOperator"), "change"),
    "IntegritySummaryOperator": "summary",
}
_UNREADABLE = Outcome(headline="Its outcome in XCom cannot be read. It may have been edited.")
_PLACE = ("dag_id", "task_id", "run_id", "map_index")
_MOST_CHANGES = 5000


class Run(NamedTuple):
    dag_id: str
    run_id: str
    at: datetime
    label: str
    """Its time, as the pages write it."""


class Instance(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    state: str | None
    try_number: int
    operator: str | None
    label: str | None
    """What `map_index_template` gave."""
    superseded: bool
    """Airflow has put this try away, as it does when it clears a task or is about to try it again."""
    outcome: Outcome | None

    @property
    def role(self) -> str | None:
        return (self.outcome and self.outcome.role) or _ROLES.get(self.operator or "")


class Try(NamedTuple):
    number: int
    state: str | None
    started: datetime | None


class ChangeEntry(NamedTuple):
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    at: datetime
    triggered_by: str | None
    change: Change


def find_tasks(session: Session, dag_ids: Collection[str]) -> set[Task]:
    """Those that have ever left an outcome, and our operators in each DAG's last run, which may not have."""
    reported = select(XComModel.dag_id, XComModel.task_id).where(XComModel.key == OUTCOME_KEY).distinct()
    last_runs = select(func.max(DagRun.id)).where(DagRun.dag_id.in_(dag_ids)).group_by(DagRun.dag_id)
    ours = (
        select(TaskInstance.dag_id, TaskInstance.task_id)
        .join(DagRun, _same(DagRun, TaskInstance, "dag_id", "run_id"))
        .where(DagRun.id.in_(last_runs), TaskInstance.operator.in_(_ROLES))
        .distinct()
    )
    queries = reported.where(XComModel.dag_id.in_(dag_ids)), ours
    return {(dag_id, task_id) for query in queries for dag_id, task_id in session.execute(query)}


def recent(
    session: Session, tasks: Collection[Task], depth: int, labels: Collection[str] = ()
) -> tuple[list[Run], list[Instance]]:
    """The last runs of the tasks' DAGs, newest first, and the tasks' instances in them.

    With `labels`, a mapped instance that is known to check something else is left out.
    """
    age = func.row_number().over(partition_by=DagRun.dag_id, order_by=(DagRun.run_after.desc(), DagRun.id.desc()))
    ranked = (
        select(DagRun.dag_id, DagRun.run_id, DagRun.run_after, age.label("age"))
        .where(DagRun.dag_id.in_({dag_id for dag_id, _ in tasks}), DagRun.run_after <= datetime.now(UTC))
        .subquery()
    )
    runs = session.execute(select(ranked).where(ranked.c.age <= depth).order_by(ranked.c.age))
    query = _instances().join(ranked, _same(ranked.c, TaskInstance, "dag_id", "run_id")).where(ranked.c.age <= depth)
    query = query.where(TaskInstance.task_id.in_({task_id for _, task_id in tasks}))
    if labels:
        given = TaskInstance.__table__.c.rendered_map_index
        label = func.coalesce(func.nullif(given, ""), XComModel.value["subject"].as_string(), "")
        query = query.where((TaskInstance.map_index < 0) | label.in_(["", *labels]))
    return [Run(dag_id, run_id, at, f"{at:%Y-%m-%d %H:%M}") for dag_id, run_id, at, _ in runs], [
        each for each in _read(session, query) if each[:2] in tasks
    ]


def of_run(session: Session, dag_id: str, run_id: str) -> list[Instance] | None:
    """Of our tasks. None if there is no such run."""
    if session.scalar(select(DagRun.id).filter_by(dag_id=dag_id, run_id=run_id)) is None:
        return None
    known = {task_id for _, task_id in find_tasks(session, [dag_id])}
    query = _instances().where(TaskInstance.dag_id == dag_id, TaskInstance.run_id == run_id)
    return list(_read(session, query.where(TaskInstance.task_id.in_(known) | TaskInstance.operator.in_(_ROLES))))


def instance(session: Session, *place: str | int) -> Instance | None:
    """By DAG, task, run and map index."""
    where = (getattr(TaskInstance, name) == value for name, value in zip(_PLACE, place, strict=True))
    return next(_read(session, _instances().where(*where)), None)


def tries(session: Session, ti: Instance) -> list[Try]:
    """From the database, and not from the reports' folder, where a deleted run of the same id may have left some."""
    found: dict[int, Try] = {}
    for model in (TaskInstance, TaskInstanceHistory):
        query = select(model.try_number, model.state, model.start_date).where(_same(model, ti, *_PLACE))
        found |= {row[0]: Try(*row) for row in session.execute(query) if row[0]}
    return sorted(found.values())


def last_outcome(session: Session, ti: Instance) -> Outcome | None:
    """Of the same task, in any run."""
    query = select(XComModel.value).where(_same(XComModel, ti, "dag_id", "task_id"), XComModel.key == OUTCOME_KEY)
    return _parse(Outcome, session.scalar(query.order_by(XComModel.timestamp.desc()).limit(1)))


def changes(session: Session, dag_ids: Collection[str]) -> list[ChangeEntry]:
    """Newest first."""
    query = (
        select(*(getattr(XComModel, name) for name in _PLACE), XComModel.timestamp)
        .add_columns(DagRun.triggering_user_name, XComModel.value)
        .join(DagRun, DagRun.id == XComModel.dag_run_id)
        .where(XComModel.key == CHANGE_KEY, XComModel.dag_id.in_(dag_ids))
        .order_by(XComModel.timestamp.desc())
        .limit(_MOST_CHANGES)
    )
    rows = session.execute(query)
    entries = [ChangeEntry._make((*row[:-1], change)) for row in rows if (change := _parse(Change, row[-1]))]
    # A task that only found a change on record speaks for it where the task that made it no longer does.
    made = [entry for entry in entries if entry.change.on_record_since is None]
    told = {(entry.change.digest, entry.change.action) for entry in made}
    found = {
        what: entry._replace(at=since)
        for entry in entries
        if (since := entry.change.on_record_since) and (what := (entry.change.digest, entry.change.action)) not in told
    }
    return sorted([*made, *found.values()], key=lambda entry: entry.at, reverse=True)


def _instances() -> Any:
    ti, past = TaskInstance, TaskInstanceHistory
    names = (*_PLACE, "state", "try_number", "operator", "rendered_map_index")
    return (
        select(*(ti.__table__.c[name] for name in names), past.try_number.label("superseded"), XComModel.value)
        .select_from(ti)
        .outerjoin(past, _same(past, ti, *_PLACE, "try_number"))
        .outerjoin(XComModel, and_(_same(XComModel, ti, *_PLACE), XComModel.key == OUTCOME_KEY))
    )


def _read(session: Session, query: Any) -> Iterator[Instance]:
    for *fields, superseded, value in session.execute(query).all():
        outcome = None if value is None else _parse(Outcome, value) or _UNREADABLE
        yield Instance._make((*fields, superseded is not None, outcome))


def _same(left: Any, right: Any, *names: str) -> Any:
    return and_(*(getattr(left, name) == getattr(right, name) for name in names))


def _parse(model: type[M], value: Any) -> M | None:
    """A value that was set through the API is JSON in a text. Any other text is for the XCom backend to look up."""
    try:
        if isinstance(value, str):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, str):
            value = XCom.deserialize_value(SimpleNamespace(value=value))
        return model.model_validate(value)
    except Exception:  # a backend may raise anything
        return None
