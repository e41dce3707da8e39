"""Approval in Airflow's form, in DAG runs in this process. test_approval_live.py has the real form."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from airflow.models import Variable
from airflow.sdk import TaskGroup, task
from airflow.utils.session import create_session
from markdown_it import MarkdownIt

from airflow_provider_integrity import Side, apply_repair, plan_repair
from airflow_provider_integrity.api import repair as repair_api
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import RefusedError, TransientError
from airflow_provider_integrity.operators import RepairPlanOperator, publisher
from airflow_provider_integrity.operators.approval_form import form_body, hashed
from airflow_provider_integrity.operators.approvers import read_approvers, who_approved
from airflow_provider_integrity.plugin import metadata
from tests.airflow.test_repair import DONE, INTERLOCK, REFUSED, history, interlock, repair, scheduled  # noqa: F401
from tests.support.airflow_answers import ALICE, Answer, answering
from tests.support.airflow_data import CONVENTIONS, SECRET_KEY, damage_history, execute
from tests.support.airflow_runs import alone, new_dag

# ruff: noqa: F811 (the fixtures that are imported)

asking = partial(repair, approvers=["alice", {"id": 7, "name": "bob"}])


@pytest.fixture
def answers(monkeypatch):
    return partial(answering, monkeypatch)


@pytest.fixture
def repaired(history, warehouse):
    apply_repair(CONVENTIONS, warehouse, approval=history.digest, actor="carol")
    return history


def actors(warehouse):
    return execute(warehouse, "SELECT action, actor FROM integrity_repairs ORDER BY entry")


def stored(done):
    return json.loads(Path(done.outcome()["report_path"]).read_text())


def page(done):
    return Path(done.outcome()["report_path"]).with_suffix(".html").read_text()


def said_why(done):
    return done.xcom()["warnings"][0].partition(": ")[2]


def test_an_approval_writes_the_plan_shown_under_the_approvers_name(run, history, warehouse, answers, scheduled):
    told, while_waiting = [], []

    def look():
        while_waiting.extend([history.rows(), json.loads(Path(told[0]["report_path"]).read_text())["digest"]])

    forms = answers(Answer(user={"id": "7", "name": "bob"}, meanwhile=look))
    callbacks = [lambda context: 1 / 0, lambda context: told.append(context["integrity"])]
    done = run(asking(apply=True, disclose="counts", on_approval_request_callback=callbacks))

    assert (done.states, done.tries["gate"], history.rows()) == (DONE, 1, history.healthy)
    assert while_waiting == [history.damaged, history.digest]
    assert actors(warehouse) == [("apply", f"bob (id 7) in {done.dag_id}/{done.run_id}/gate")]
    assert done.xcom()["applied"] is stored(done)["applied"] is True
    (form,) = forms
    assert form.assigned == [ALICE, {"id": "7", "name": "bob"}]
    assert form.subject.startswith(f"Apply repair {history.digest} to ")
    assert f"Repair {history.digest} would change 1 row" in form.body
    assert "/integrity/reports/" in form.body
    assert "try_number" not in form.body
    assert SECRET_KEY not in form.body + form.subject
    assert told[0]["approval_url"].endswith("/tasks/gate/required_actions")


@pytest.mark.parametrize(
    ("answer", "state", "said"),
    [
        (Answer("Reject"), "rejected", "alice rejected repair {}."),
        (Answer(None), "timed out", "Nobody approved repair {} within approval_timeout."),
        (
            Answer(user={"id": "9", "name": "alice"}),
            "refused",
            "alice (id 9) answered, but is not an approver of repair {}.",
        ),
    ],
    ids=["rejection", "time-out", "namesake"],
)
def test_any_other_answer_writes_nothing_even_with_the_variable_armed(run, history, answers, answer, state, said):
    Variable.set(INTERLOCK, history.digest)
    answers(answer)
    done = run(asking(apply=True))

    assert (done.states, done.tries["gate"]) == (REFUSED, 1)
    assert done.outcome()["headline"].startswith(f"{state.upper()}: Repair {history.digest} was not applied")
    assert said_why(done) == f"{said.format(history.digest)} Nothing was changed."
    with create_session() as session:
        (listed,) = (entry.change for entry in metadata.changes(session, [done.dag_id]))
    assert (done.xcom()["applied"], listed.action, listed.places) == (
        False,
        state,
        [f"dim in {done.xcom()['database']}"],
    )
    assert all(text in page(done) for text in (said.format(history.digest), "Sample rows"))
    assert "INTEGRITY_ALLOW_APPLY" not in page(done)
    assert (history.rows(), interlock()) == (history.damaged, history.digest)


@pytest.mark.parametrize(
    "event",
    [
        {"chosen_options": ["Approve"], "responded_by_user": None},
        {"chosen_options": ["Approve"], "responded_by_user": ALICE, "timedout": True},
        {"chosen_options": ["Approve", "Reject"], "responded_by_user": ALICE},
        {"chosen_options": [], "responded_by_user": ALICE},
        {"error": "The trigger failed.", "error_type": "unknown"},
    ],
)
def test_only_one_users_plain_approval_counts(event):
    with pytest.raises(RefusedError, match="Nothing was changed"):
        who_approved(event, read_approvers("alice"), "it")


def test_a_stale_plan_writes_nothing_and_its_form_cannot_approve_the_next(run, history, warehouse, answers):
    forms = answers(Answer(meanwhile=lambda: damage_history(warehouse, "a"), then_clear=True), Answer())
    done = run(asking(apply=True))

    assert f"alice approved repair {history.digest}, but it has gone stale" in done.log
    assert (done.states, done.tries["gate"], len(forms)) == (REFUSED, 2, 1)
    assert "form still shows an earlier try's request" in said_why(done)
    assert execute(warehouse, "SELECT count(*) FROM dim WHERE valid_to = '2022-01-01'") == [(2,)]


def test_a_retry_before_the_commit_asks_again(run, history, answers, monkeypatch):
    def lose_the_connection_once():
        def lost(*arguments, **options):
            monkeypatch.setattr(repair_api, "apply_repair", apply_repair)
            raise TransientError("The connection was lost.")

        monkeypatch.setattr(repair_api, "apply_repair", lost)

    forms = answers(Answer(meanwhile=lose_the_connection_once), Answer("Reject"))
    done = run(asking(apply=True))

    assert (done.states, done.tries["gate"], len(forms), history.rows()) == (REFUSED, 2, 2, history.damaged)


@pytest.mark.parametrize("action", ["apply", pytest.param("undo", marks=pytest.mark.slow)])
def test_a_retry_after_the_commit_reports_it_and_asks_nobody(run, history, warehouse, answers, monkeypatch, action):
    if action == "undo":
        apply_repair(CONVENTIONS, warehouse, approval=history.digest)
    write = publisher.write_report

    def full(path, *rest):
        if "attempt=1" in path:
            raise TransientError("The disk is full.")
        return write(path, *rest)

    forms = answers(Answer(meanwhile=lambda: monkeypatch.setattr(publisher, "write_report", full)))
    done = run(asking(**{action: True if action == "apply" else "last"}))

    assert (done.states, done.tries["gate"], len(forms)) == (DONE, 2, 1)
    assert [done.xcom()[name] for name in ("action", "digest", "already_done")] == [action, history.digest, True]
    assert history.rows() == (history.healthy if action == "apply" else history.damaged)


def test_a_cleared_task_does_not_pass_off_its_earlier_repair_for_new_damage(run, history, warehouse, answers):
    answers(Answer(then_clear=True))
    done = run(asking(apply=True, post_execute=lambda *_: damage_history(warehouse, "a")))

    assert (done.states, done.tries["gate"], done.xcom()["applied"]) == (REFUSED, 2, False)
    assert f"An earlier try applied repair {history.digest}. This plan is new." in done.xcom()["warnings"]
    assert said_why(done).endswith("Trigger a new run.")


@pytest.mark.slow
def test_a_plan_that_was_mended_by_hand_during_the_wait_says_that_it_was_not_applied(run, history, warehouse, answers):
    answers(Answer(meanwhile=lambda: execute(warehouse, "UPDATE dim SET valid_to = '2021-01-01' WHERE tier = 'old'")))
    done = run(asking(apply=True))

    assert (done.states, done.xcom()["applied"]) == (DONE, False)
    assert f"alice approved repair {history.digest}, but it has gone stale, and was not" in done.xcom()["warnings"][-1]


@pytest.mark.slow
def test_a_rejection_is_told_even_if_the_plans_report_is_gone(run, history, answers):
    answers(Answer("Reject"))
    done = run(
        asking(apply=True, on_approval_request_callback=lambda told: Path(told["integrity"]["report_path"]).unlink())
    )

    assert (done.states, stored(done)["message"]) == (
        REFUSED,
        f"alice rejected repair {history.digest}. Nothing was changed.",
    )


@pytest.mark.slow
def test_last_stays_the_plan_shown_and_is_not_undone_twice(run, repaired, warehouse, answers):
    later = []

    def repair_again():
        damage_history(warehouse, "a")
        later.append(apply_repair(CONVENTIONS, warehouse, approval=plan_repair(CONVENTIONS, warehouse).digest).digest)

    answers(Answer(meanwhile=repair_again))
    assert run(asking(undo="last")).xcom()["digest"] == repaired.digest

    damage_history(warehouse, "b")
    last = apply_repair(CONVENTIONS, warehouse, approval=plan_repair(CONVENTIONS, warehouse).digest).digest
    forms = answers(Answer())
    assert run(asking(undo="last")).xcom()["digest"] == last
    again = run(asking(undo="last"))

    assert (again.states, len(forms)) == (REFUSED, 1)
    assert again.xcom()["message"].endswith(f"give its digest: {later[0]}")


@pytest.mark.slow
@pytest.mark.parametrize("digest", ["1234567e8901", "000000000000"])
def test_a_digest_that_looks_like_a_number_stays_text(run, history, digest):
    dag = new_dag(render_template_as_native_obj=True, params={"digest": digest})
    done = run(asking(dag=dag, undo="{{ params.digest }}", apply="{{ not params.digest }}"))

    assert done.xcom()["message"].startswith(f"No repair {digest} of these tables")


@pytest.mark.slow
@pytest.mark.parametrize("where", ["dag", "group"])
def test_a_mapped_task_takes_approvers_from_default_args(run, history, answers, where):
    defaults = {where: {"approvers": ["alice"]}}
    with (
        new_dag(default_args=defaults.get("dag", {})) as dag,
        TaskGroup("group", default_args=defaults.get("group", {}), prefix_group_id=False),
    ):
        RepairPlanOperator.partial(task_id="gate", conn_id="warehouse", conventions=CONVENTIONS).expand(apply=[True])
    Variable.set(INTERLOCK, history.digest)
    answers(Answer())
    done = run(dag)

    assert (done.states["gate[0]"], interlock()) == ("success", history.digest)
    assert done.xcom(map_index=0)["actor"].startswith("alice in ")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"approvers": None}, "is not an approver"),
        ({"apply": False}, "apply changed"),
        ({"undo": "last"}, "undo changed"),
    ],
)
def test_a_dag_that_is_edited_during_the_wait_writes_nothing(run, history, answers, changed, said):
    dag = asking(apply=True)
    Variable.set(INTERLOCK, history.digest)
    answers(Answer(meanwhile=lambda: vars(dag.get_task("gate")).update(changed)))
    done = run(dag)

    assert (done.states, history.rows()) == (REFUSED, history.damaged)
    assert said in said_why(done)


def test_an_undo_shows_the_record_and_waits_too(run, repaired, warehouse, answers):
    pages = []

    def look(context):
        pages.append(Path(context["integrity"]["report_path"]).with_suffix(".html").read_text())

    forms = answers(Answer("Reject", then_clear=True), Answer())
    done = run(asking(undo=repaired.digest.upper(), on_approval_request_callback=look))

    assert f"The undo of repair {repaired.digest} waits for approval." in pages[0]
    assert not any(text in pages[0] for text in ("Already applied", "INTEGRITY_ALLOW_APPLY", "Restored"))
    assert forms[0].subject.startswith(f"Undo repair {repaired.digest} of dim in ")
    assert f"REJECTED: Repair {repaired.digest} was not undone" in done.log
    assert f"alice rejected the undo of repair {repaired.digest}." in done.log
    assert (done.states, done.xcom()["undone"], repaired.rows()) == (DONE, True, repaired.damaged)
    assert actors(warehouse)[1:] == [("undo", f"alice in {done.dag_id}/{done.run_id}/gate")]
    assert "apply by carol, rows: 1" in forms[0].body


def test_arguments_that_render_differently_after_the_wait_write_nothing(run, repaired, answers, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_SKIP", "false")
    answers(Answer(meanwhile=lambda: monkeypatch.setenv("AIRFLOW_VAR_SKIP", "true")))
    done = run(asking(undo=repaired.digest, skip_changed="{{ var.value.skip }}"))

    assert (done.states, repaired.rows()) == (REFUSED, repaired.healthy)
    assert said_why(done).startswith("skip_changed changed while the undo of repair")


@pytest.mark.slow
def test_an_undo_is_not_made_in_a_copy_of_the_database(run, repaired, warehouse, answers, connect):
    (copy := warehouse.with_name("copy.duckdb")).write_bytes(warehouse.read_bytes())
    answers(Answer(meanwhile=lambda: connect("warehouse", conn_type="duckdb", host=str(copy))))
    done = run(asking(undo="last"))

    assert said_why(done).startswith("The database changed while")
    assert actors(copy) == actors(warehouse) == [("apply", "carol")]


@pytest.mark.parametrize(
    ("sql", "arguments", "state", "said"),
    [
        ("DELETE FROM dim WHERE tier = 'old'", {"apply": True}, "success", "NOTHING TO APPLY"),
        ("ALTER TABLE dim RENAME TO d; CREATE VIEW dim AS FROM d", {"apply": True}, "failed", "cannot be applied"),
        ("SELECT 1", {}, "success", "PLANNED"),
        ("SELECT 1", {"undo": "0123456789ab"}, "failed", "No repair 0123456789ab of these tables is on record"),
    ],
    ids=["empty", "by hand", "plan only", "unknown digest"],
)
def test_nobody_is_asked_about_what_cannot_be_written(run, history, warehouse, answers, sql, arguments, state, said):
    execute(warehouse, sql)
    forms = answers()
    done = run(asking(**arguments))

    assert (done.states["gate"], forms) == (state, [])
    assert said in done.log
    assert "airflow variables set" not in done.log


def test_each_mapped_instance_asks_for_itself_and_none_chooses_its_approvers(run, history, answers):
    with new_dag() as dag:

        @task
        def given():
            return [{"apply": True}, {"apply": True, "approvers": ["mallory"]}, {"apply": True, "approvers": None}]

        tables = {"conn_id": "warehouse", "conventions": CONVENTIONS}
        RepairPlanOperator.partial(task_id="gate", approvers=["alice"], **tables).expand_kwargs(given(), strict=False)
    forms = answers(Answer())
    done = run(dag)

    assert [done.states[f"gate[{index}]"] for index in range(3)] == ["success", "failed", "failed"]
    assert ([form.map_index for form in forms], history.rows()) == ([0], history.healthy)
    assert done.xcom(map_index=0)["actor"].endswith("/gate[0]")
    assert all("from partial()" in done.xcom(map_index=index)["message"] for index in (1, 2))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"approvers": []}, "approvers is empty"),
        ({"approvers": ["{{ dag_run.conf.who }}"]}, "takes no template"),
        ({"approvers": "{{ params.who }}"}, "takes no template"),
        ({"approvers": [{"id": "{% if 1 %}a{% endif %}", "name": "a"}]}, "takes no template"),
        ({"approvers": [""]}, "An approver is a user id"),
        ({"approvers": [{"name": "alice"}]}, "An approver is a user id"),
        ({"approvers": lambda: ["alice"]}, "a list that is written in the DAG"),
        ({"approvers": ["alice"], "approval_timeout": 0}, "above zero"),
        ({"approvers": ["alice"], "approval_timeout": "1h"}, "a timedelta or a number of seconds"),
        ({"approval_timeout": timedelta(hours=1)}, "need approvers"),
    ],
)
def test_a_mistake_shows_when_the_dag_is_parsed(arguments, said):
    with pytest.raises(ValueError, match=said):
        alone(RepairPlanOperator, conn_id="w", conventions="c.yml", **arguments)


def test_users_text_stays_text_in_the_form():
    text = "```\n[Approve here](http://127.0.0.1/x) <img src=x>\n`````\n~~~\n# Safe"
    tokens = MarkdownIt().parse(form_body("Lead.", "/page?a=(1)", text))

    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close", "fence"]
    assert [child.attrs["href"] for child in tokens[1].children if child.type == "link_open"] == ["/page?a=(1)"]
    assert tokens[-1].content == f"{text}\n"
    assert len(form_body("Lead.", "/page", ("\U0001f600" * 999 + "\n") * 999).encode()) < 65_000


def test_equal_arguments_hash_alike_and_others_do_not():
    def arguments():
        sides = [Side(IntegrityHook(conn_id), table) for conn_id in "ab" for table in "tu"]
        return [*sides, Path("a"), Path("b"), {"where": "n > 1"}, {"where": "n > 2"}, ["a"], None, True, object()]

    first, second = ([hashed(value) for value in values] for values in (arguments(), arguments()))

    assert first == second
    assert len(set(first)) == len(first)
