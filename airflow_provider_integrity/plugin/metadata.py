"""Every query of Airflow's database. Users can edit XCom, so each value is checked as it is read."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.xcom import XComModel
from airflow.sdk.execution_time.xcom import XCom
from pydantic import BaseModel
from sqlalchemy import Text, and_, cast, delete, func, select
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
# Read as text, which pydantic parses with far fewer objects for the garbage collector to walk.
_JSON = cast(XComModel.value, Text)
_VERDICT_KEYS = (OUTCOME_KEY, "return_value", "verdict", "totals", "divergent_partitions")


class Run(NamedTuple):
    dag_id: str
    run_id: str
    at: datetime
    label: str
    """Its time, as the pages write it."""
    is_recent: bool
    """If not, it is an old date that was run after the newest, as by a backfill."""


class Dag(NamedTuple):
    is_paused: bool = False
    is_stale: bool = False
    """Its file no longer gives it, so it is not scheduled."""
    has_import_errors: bool = False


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
    started: datetime | None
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
    """The last runs of the tasks' DAGs, newest first, then any run since, and the tasks' instances in them.

    With `labels`, a mapped instance that is known to check something else is left out.
    """
    window: dict[str, Any] = {"partition_by": DagRun.dag_id, "order_by": (DagRun.run_after.desc(), DagRun.id.desc())}
    age = func.row_number().over(**window)
    is_late = DagRun.end_date > func.first_value(func.coalesce(DagRun.start_date, DagRun.run_after)).over(**window)
    is_late |= DagRun.state == "running"
    ranked = (
        select(DagRun.dag_id, DagRun.run_id, DagRun.run_after, age.label("age"), is_late.label("is_late"))
        .where(DagRun.dag_id.in_({dag_id for dag_id, _ in tasks}), DagRun.run_after <= datetime.now(UTC))
        .subquery()
    )
    is_wanted = (ranked.c.age <= depth) | ranked.c.is_late
    runs = session.execute(select(ranked).where(is_wanted).order_by(ranked.c.age)).all()
    query = _instances().join(ranked, _same(ranked.c, TaskInstance, "dag_id", "run_id")).where(is_wanted)
    query = query.where(TaskInstance.task_id.in_({task_id for _, task_id in tasks}))
    if labels:
        given = TaskInstance.__table__.c.rendered_map_index
        label = func.coalesce(func.nullif(given, ""), XComModel.value["subject"].as_string(), "")
        query = query.where((TaskInstance.map_index < 0) | label.in_(["", *labels]))
    return [Run(dag_id, run_id, at, f"{at:%Y-%m-%d %H:%M}", age <= depth) for dag_id, run_id, at, age, _ in runs], [
        each for each in _read(session, query) if each[:2] in tasks
    ]


def dags(session: Session, dag_ids: Collection[str]) -> dict[str, Dag]:
    query = select(DagModel.dag_id, *(getattr(DagModel, name) for name in Dag._fields))
    return {dag_id: Dag(*flags) for dag_id, *flags in session.execute(query.where(DagModel.dag_id.in_(dag_ids)))}


def of_run(session: Session, dag_id: str, run_id: str) -> list[Instance] | None:
    """Of our tasks. None if there is no such run."""
    if session.scalar(select(DagRun.id).filter_by(dag_id=dag_id, run_id=run_id)) is None:
        return None
    known = {task_id for _, task_id in find_tasks(session, [dag_id])}
    query = _instances().where(TaskInstance.dag_id == dag_id, TaskInstance.run_id == run_id)
    return _read(session, query.where(TaskInstance.task_id.in_(known) | TaskInstance.operator.in_(_ROLES)))


def instance(session: Session, *place: str | int) -> Instance | None:
    """By DAG, task, run and map index."""
    where = (getattr(TaskInstance, name) == value for name, value in zip(_PLACE, place, strict=True))
    return next(iter(_read(session, _instances().where(*where))), None)


def tries(session: Session, ti: Instance) -> list[Try]:
    """From the database, and not from the reports' folder, where a deleted run of the same id may have left some."""
    found: dict[int, Try] = {}
    for model in (TaskInstance, TaskInstanceHistory):
        query = select(model.try_number, model.state, model.start_date).where(_same(model, ti, *_PLACE))
        found |= {row[0]: Try(*row) for row in session.execute(query) if row[0]}
    return sorted(found.values())


def last_outcome(session: Session, ti: Instance) -> Outcome | None:
    """Of the same task, in any run."""
    query = select(_JSON).where(_same(XComModel, ti, "dag_id", "task_id"), XComModel.key == OUTCOME_KEY)
    return _parse(Outcome, session.scalar(query.order_by(XComModel.timestamp.desc()).limit(1)))


def changes(session: Session, dag_ids: Collection[str]) -> list[ChangeEntry]:
    """Newest first."""
    query = (
        select(*(getattr(XComModel, name) for name in _PLACE), XComModel.timestamp)
        .add_columns(DagRun.triggering_user_name, _JSON)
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


def withdraw_verdicts(session: Session, **place: str | int) -> None:
    """Of the gates and summaries there that are successful, with the outcome of a try that no longer counts."""
    where = (getattr(TaskInstance, name) == value for name, value in place.items())
    query = _instances().where(*where, TaskInstance.state == "success", XComModel.key == OUTCOME_KEY)
    session.flush()
    for ti in _read(session, query):
        if ti.role != "change" and ti.outcome and (ti.superseded or ti.outcome.of_try not in (None, ti.try_number)):
            session.execute(delete(XComModel).where(_same(XComModel, ti, *_PLACE), XComModel.key.in_(_VERDICT_KEYS)))


def _instances() -> Any:
    ti, past = TaskInstance, TaskInstanceHistory
    names = (*_PLACE, "state", "try_number", "operator", "rendered_map_index", "start_date")
    return (
        select(*(ti.__table__.c[name] for name in names), past.try_number.label("superseded"), _JSON)
        .select_from(ti)
        .outerjoin(past, _same(past, ti, *_PLACE, "try_number"))
        .outerjoin(XComModel, and_(_same(XComModel, ti, *_PLACE), XComModel.key == OUTCOME_KEY))
    )


def _read(session: Session, query: Any) -> list[Instance]:
    return [
        Instance._make((*fields, superseded is not None, text and (_parse(Outcome, text) or _UNREADABLE)))
        for *fields, superseded, text in session.connection().execute(query)
    ]


def _same(left: Any, right: Any, *names: str) -> Any:
    return and_(*(getattr(left, name) == getattr(right, name) for name in names))


def _parse(model: type[M], text: str | None) -> M | None:
    """A value that was set through the API is JSON in a text. Any other text is for the XCom backend to look up."""
    try:
        if text is None or not text.startswith('"'):
            return model.model_validate_json(text or "")
        value = json.loads(text)
        with suppress(ValueError):
            value = json.loads(value)
        if isinstance(value, str):
            value = XCom.deserialize_value(SimpleNamespace(value=value))
        return model.model_validate(value)
    except Exception:  # a backend may raise anything
        return None
