"""People who answer Airflow's human-in-the-loop form while a DAG runs in this process."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from airflow.models.hitl import HITLDetail
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.models.trigger import handle_event_submit
from airflow.sdk.definitions import dag as sdk_dag
from airflow.triggers.base import TriggerEvent
from airflow.utils.session import create_session
from sqlalchemy import select

ALICE = {"id": "alice", "name": "alice"}


@dataclass
class Answer:
    option: str | None = "Approve"
    """None is a time-out."""
    user: dict | None = field(default_factory=ALICE.copy)
    meanwhile: object = lambda: None
    """What happens while the task waits."""
    then_clear: bool = False
    """Clear the task once it has acted on this answer."""


@dataclass
class Form:
    subject: str
    body: str
    assigned: list
    map_index: int


def answering(monkeypatch, *answers):
    """Gives each answer in turn, as the API server would but for its check of the user. Returns the forms seen."""
    waiting, forms, given, run_task = list(answers), [], [], sdk_dag._run_task
    run_task = getattr(run_task, "unanswered", run_task)

    def run_and_answer(*, ti, **options):
        run_task(ti=ti, **options)
        place = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id, "map_index": ti.map_index}
        with create_session(scoped=False) as session:
            ti = session.scalars(select(TaskInstance).filter_by(**place)).one()
            if ti.state != "awaiting_input":
                if given and given.pop().then_clear:
                    clear_task_instances([ti], session, dag_run_state=False)
                return
            form = session.get(HITLDetail, ti.id)
            forms.append(Form(form.subject, form.body, form.assignees, ti.map_index))
            # A question that the test did not expect times out, or the run would never end.
            given[:] = [answer := waiting.pop(0) if waiting else Answer(None)]
            answer.meanwhile()
            event = {"error": "The time has passed.", "error_type": "timeout"}
            if answer.option:
                form.chosen_options, form.responded_by = [answer.option], answer.user
                form.responded_at = datetime.now(UTC)
                event = form.as_resume_event_payload()
            handle_event_submit(TriggerEvent(event), task_instance=ti, session=session)

    run_and_answer.unanswered = run_task
    monkeypatch.setattr(sdk_dag, "_run_task", run_and_answer)
    return forms
