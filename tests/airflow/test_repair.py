"""The repair's interlock, in real DAG runs."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.models import Variable, dagrun
from airflow.providers.common.compat.sdk import AirflowTaskTimeout

from airflow_provider_integrity import apply_repair, plan_repair
from airflow_provider_integrity.model.errors import TransientError
from airflow_provider_integrity.operators import RepairPlanOperator, publisher
from airflow_provider_integrity.probe.session import Session
from tests.support.airflow_data import CONVENTIONS, SECRET_KEY, damage_history, execute
from tests.support.airflow_runs import RETRIES, gated

INTERLOCK = "integrity_allow_apply"
REFUSED = {"gate": "failed", "publish": "upstream_failed"}
DONE = {"gate": "success", "publish": "success"}


@pytest.fixture
def history(warehouse, airflow_home):
    """Damages the dimension, and gives its rows before and after and the digest of the plan that mends it."""
    rows = partial(execute, warehouse, "FROM dim ORDER BY ALL")
    healthy = rows()
    damage_history(warehouse)
    yield SimpleNamespace(rows=rows, healthy=healthy, damaged=rows(), digest=plan_repair(CONVENTIONS, warehouse).digest)
    Variable.delete(INTERLOCK)


@pytest.fixture
def scheduled(monkeypatch):
    """Makes the run a scheduled one."""
    create = dagrun.get_or_create_dagrun

    def create_scheduled(*, session, **options):
        created = create(session=session, **options)
        created.run_type = "scheduled"
        session.merge(created)
        session.commit()
        return created

    monkeypatch.setattr(dagrun, "get_or_create_dagrun", create_scheduled)


def repair(**arguments):
    return gated(RepairPlanOperator, conn_id="warehouse", conventions=CONVENTIONS, **RETRIES, **arguments)


def interlock():
    return Variable.get(INTERLOCK, None)


def test_a_plan_writes_nothing_even_when_armed(run, history):
    Variable.set(INTERLOCK, history.digest)
    done = run(repair(apply="{{ false }}"))

    assert done.states == DONE
    assert (done.xcom()["digest"], done.xcom()["applied"]) == (history.digest, False)
    assert f"airflow variables set {INTERLOCK} {history.digest}" in done.log
    assert "UPDATE" not in json.dumps(done.xcom()) + done.log
    assert "UPDATE" in Path(done.outcome()["report_path"]).with_suffix(".sql").read_text()
    assert SECRET_KEY not in done.log
    assert (history.rows(), interlock()) == (history.damaged, history.digest)


@pytest.mark.parametrize("approval", [None, "true", "0123456789ab"])
def test_anything_but_the_digest_is_refused_without_a_retry(run, history, approval):
    if approval:
        Variable.set(INTERLOCK, approval)
    done = run(repair(apply=True))

    assert (done.states, done.tries["gate"]) == (REFUSED, 1)
    assert (done.xcom()["digest"], done.xcom()["applied"]) == (history.digest, False)
    assert f"airflow variables set {INTERLOCK} {history.digest}" in done.log
    assert (history.rows(), interlock()) == (history.damaged, approval)


def test_an_armed_repair_is_applied_and_can_be_undone(run, history):
    Variable.set(INTERLOCK, history.digest)
    applied = run(repair(apply=True))
    assert (applied.states, applied.xcom()["applied"], applied.xcom()["rows_changed"]) == (DONE, True, 1)
    assert applied.run_id in applied.xcom()["actor"]
    assert (history.rows(), interlock()) == (history.healthy, None)

    Variable.set(INTERLOCK, "another plan")
    again = run(repair(apply=True))
    assert (again.states, again.xcom()["rows_changed"], interlock()) == (DONE, 0, "another plan")

    Variable.set(INTERLOCK, history.digest)
    refused = run(repair(undo=history.digest))
    assert (refused.states, history.rows()) == (REFUSED, history.healthy)
    assert f"airflow variables set {INTERLOCK} undo:{history.digest}" in refused.log

    Variable.set(INTERLOCK, f"undo:{history.digest}")
    assert run(repair(undo=history.digest)).states == DONE
    assert (history.rows(), interlock()) == (history.damaged, None)


@pytest.mark.parametrize("action", ["apply", "undo"])
def test_a_failure_after_the_commit_says_so_and_its_retry_reports_the_repair(run, history, monkeypatch, action):
    arguments, approval, past, rows = {"apply": True}, history.digest, "applied", history.healthy
    if action == "undo":
        Variable.set(INTERLOCK, approval)
        run(repair(apply=True))
        arguments, approval, past, rows = {"undo": history.digest}, f"undo:{approval}", "undone", history.damaged
    write = publisher.write_report

    def full_at_first(path, *rest):
        if "attempt=1" in path:
            raise TransientError("The disk is full.")
        return write(path, *rest)

    monkeypatch.setattr(publisher, "write_report", full_at_first)
    Variable.set(INTERLOCK, approval)
    done = run(repair(**arguments))

    assert f"Repair {history.digest} was {past}, but the task then failed. The disk is full." in done.log
    assert (done.states, done.tries["gate"]) == (DONE, 2)
    assert (done.xcom()["digest"], done.xcom()[past], done.xcom()["already_done"]) == (history.digest, True, True)
    assert (history.rows(), interlock()) == (rows, None)


def test_a_time_out_during_the_commit_says_that_it_may_have_taken_effect(run, history, monkeypatch):
    finish = Session.run

    def timed_out_at_the_end(session, work):
        finish(session, work)
        raise AirflowTaskTimeout

    monkeypatch.setattr(Session, "run", timed_out_at_the_end)
    Variable.set(INTERLOCK, history.digest)
    done = run(gated(RepairPlanOperator, conn_id="warehouse", conventions=CONVENTIONS, apply=True))

    assert (done.states, history.rows()) == (REFUSED, history.healthy)
    assert "commit was not confirmed" in done.xcom()["message"]


def test_a_scheduled_run_is_refused_even_when_armed(run, history, scheduled):
    Variable.set(INTERLOCK, history.digest)
    done = run(repair(apply=True))

    assert done.states == REFUSED
    assert "this run is scheduled" in done.xcom()["message"]
    assert (history.rows(), interlock()) == (history.damaged, history.digest)


def test_an_approval_in_the_environment_is_used_and_reported_as_still_there(run, history, warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_REPAIR_OK", history.digest)
    done = run(repair(apply=True, interlock_variable="repair_ok"))

    assert (done.states, history.rows()) == (DONE, history.healthy)
    assert "repair_ok could not be cleared" in done.log

    damage_history(warehouse)
    again = run(repair(apply=True, interlock_variable="repair_ok"))
    assert (again.states, again.xcom()["applied"], history.rows()) == (REFUSED, False, history.damaged)
    assert f"airflow variables set repair_ok {again.xcom()['digest']}" in again.log


def test_a_read_only_connection_plans_and_another_writes(run, history, warehouse, connect):
    connect("warehouse", conn_type="duckdb", host=str(warehouse), extra={"read_only": True})
    connect("writer", conn_type="duckdb", host=str(warehouse))
    Variable.set(INTERLOCK, history.digest)

    assert "marked read_only" in run(repair(apply=True)).xcom()["message"]
    assert run(repair(apply=True, write_conn_id="writer")).states == DONE
    assert history.rows() == history.healthy


def test_a_plan_that_cannot_be_applied_offers_its_script_and_no_command(run, history, warehouse):
    execute(warehouse, "ALTER TABLE dim RENAME TO kept; CREATE VIEW dim AS FROM kept")
    done = run(repair(apply=True))

    assert done.states == REFUSED
    assert done.xcom()["cannot_apply"]
    assert "attempt=1.sql" in done.log
    assert "airflow variables set" not in done.log


def test_apply_and_undo_together_are_refused(run, history):
    done = run(repair(apply=True, undo=history.digest))

    assert (done.states, done.xcom()["message"]) == (REFUSED, "Give apply or undo, not both.")


@pytest.mark.slow
def test_the_last_repair_is_undone_without_its_digest_being_copied(run, history, warehouse):
    assert "there is nothing to undo" in run(repair(undo="last")).xcom()["message"]
    apply_repair(CONVENTIONS, warehouse, approval=history.digest)
    assert f"airflow variables set {INTERLOCK} undo:{history.digest}" in run(repair(undo="last")).log

    Variable.set(INTERLOCK, f"undo:{history.digest}")
    assert (run(repair(undo="last")).states, history.rows(), interlock()) == (DONE, history.damaged, None)


def test_an_undo_of_what_is_no_digest_offers_no_command(run, history):
    done = run(repair(undo="5be0"))

    assert done.xcom()["message"] == "undo takes a digest of 12 hexadecimal digits, or `last`, not '5be0'."
