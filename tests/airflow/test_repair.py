"""The repair's interlock, in real DAG runs."""

import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from airflow.models import Variable, dagrun

from airflow_provider_integrity import plan_repair
from airflow_provider_integrity.operators import RepairPlanOperator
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


def test_a_scheduled_run_is_refused_even_when_armed(run, history, monkeypatch):
    create = dagrun.get_or_create_dagrun

    def create_scheduled(*, session, **options):
        created = create(session=session, **options)
        created.run_type = "scheduled"
        session.merge(created)
        session.commit()
        return created

    monkeypatch.setattr(dagrun, "get_or_create_dagrun", create_scheduled)
    Variable.set(INTERLOCK, history.digest)
    done = run(repair(apply=True))

    assert done.states == REFUSED
    assert "this run is scheduled" in done.xcom()["message"]
    assert (history.rows(), interlock()) == (history.damaged, history.digest)


def test_an_approval_in_the_environment_is_used_and_reported_as_still_there(run, history, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_REPAIR_OK", history.digest)
    done = run(repair(apply=True, interlock_variable="repair_ok"))

    assert (done.states, history.rows()) == (DONE, history.healthy)
    assert "repair_ok could not be cleared" in done.log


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
