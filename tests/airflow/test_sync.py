"""SyncPlanOperator in real DAG runs. What it shares with a repair's task is in test_repair.py and test_approval.py."""

import json
from functools import partial
from pathlib import Path

import pytest
from airflow.models import TaskInstance, Variable
from airflow.utils.session import create_session
from sqlalchemy import select

from airflow_provider_integrity import Side, apply_repair, apply_sync, plan_repair, plan_sync
from airflow_provider_integrity.api.records import repair_records, sync_records
from airflow_provider_integrity.operators import SyncPlanOperator
from tests.airflow.test_repair import DONE, INTERLOCK, REFUSED, interlock
from tests.support.airflow_answers import Answer, answering
from tests.support.airflow_data import CONVENTIONS, SECRET_CELL, SECRET_KEY, damage_history, execute
from tests.support.airflow_runs import gated


@pytest.fixture
def rows(warehouse, airflow_home):
    """Reads a table. Against `orders`, `damaged` has one changed cell, one key missing and one extra."""
    execute(warehouse, "UPDATE damaged SET id = 'extra' WHERE id = 'a'")
    yield lambda table="damaged": execute(warehouse, f"FROM {table} ORDER BY ALL")
    Variable.delete(INTERLOCK)


@pytest.fixture
def sync(orders):
    return partial(gated, SyncPlanOperator, **orders("damaged"))


def edits(done):
    return [done.xcom()[name] for name in ("inserted", "updated", "deleted")]


def test_a_sync_is_refused_then_armed_applied_and_undone(run, sync, rows):
    before, options = rows(), {"apply": True, "delete_extra": "{{ true }}", "max_change": "{{ 3 }}"}
    refused = run(sync(**options))
    digest = refused.xcom()["digest"]
    assert (refused.states, edits(refused), rows()) == (REFUSED, [1, 1, 1], before)
    assert f"airflow variables set {INTERLOCK} {digest}" in refused.log
    assert SECRET_KEY not in refused.log
    assert SECRET_CELL not in json.dumps(refused.xcom())
    assert "INSERT" in Path(refused.outcome()["report_path"]).with_suffix(".sql").read_text()

    Variable.set(INTERLOCK, digest)
    assert (run(sync(**options)).states, rows(), interlock()) == (DONE, rows("orders"), None)

    Variable.set(INTERLOCK, f"undo:{digest}")
    assert (run(sync(undo="last", source_conn_id="gone")).states, rows()) == (DONE, before)


@pytest.mark.slow
def test_the_last_plan_is_the_last_of_the_tasks_own_tables(rows, warehouse):
    damage_history(warehouse)
    source, target, other = (Side(warehouse, table) for table in ("orders", "damaged", "copy"))
    repair = apply_repair(CONVENTIONS, warehouse, approval=plan_repair(CONVENTIONS, warehouse).digest)
    sync = apply_sync(source, target, key="id", approval=plan_sync(source, target, key="id").digest)

    found = repair_records(CONVENTIONS, warehouse), sync_records(target), sync_records(other)

    assert [[record.digest for record in each.records] for each in found] == [[repair.digest], [sync.digest], []]


@pytest.mark.slow
def test_an_undo_of_the_last_change_shows_its_record_whichever_kind_it_was(run, sync, rows, warehouse, monkeypatch):
    damage_history(warehouse)
    repair = apply_repair(CONVENTIONS, warehouse, approval=plan_repair(CONVENTIONS, warehouse).digest, actor="carol")
    forms = answering(monkeypatch, Answer("Reject"))

    assert run(sync(target_table="dim", undo="last", approvers="alice")).states == REFUSED
    assert f"{repair.digest} of dim in " in forms[0].subject
    assert "apply by carol" in forms[0].body


def test_a_plan_keeps_extra_keys_and_exports_the_sources_rows(run, sync, rows, warehouse, tmp_path):
    out = tmp_path / "rows.parquet"
    done = run(sync(delete_extra="{{ false }}", max_change="{{ none }}", rows_out=str(out)))

    assert (done.states, edits(done)) == (DONE, [1, 1, 0])
    assert execute(warehouse, f"SELECT id FROM '{out}' ORDER BY id") == [("a",), (SECRET_KEY,)]


@pytest.mark.slow
def test_a_plan_past_max_change_asks_nobody(run, sync, rows, monkeypatch):
    forms = answering(monkeypatch)
    done = run(sync(apply=True, approvers=["alice"], max_change=1))

    assert (done.states, forms) == (REFUSED, [])
    assert "max_change" in done.log


def test_a_sync_and_its_undo_wait_for_an_approver(run, sync, rows, monkeypatch):
    before, forms = rows(), answering(monkeypatch, Answer(), Answer())

    applied = run(sync(apply=True, delete_extra=True, approvers=["alice"]))
    assert (applied.states, rows()) == (DONE, rows("orders"))
    assert applied.xcom()["actor"].startswith("alice in ")
    assert forms[0].subject.startswith(f"Apply sync {applied.xcom()['digest']} to damaged")
    assert SECRET_CELL not in forms[0].body

    assert (run(sync(undo="last", approvers=["alice"])).states, rows(), len(forms)) == (DONE, before, 2)


@pytest.mark.slow
def test_a_source_that_changes_during_the_wait_makes_the_plan_stale(run, sync, rows, warehouse, monkeypatch):
    before = rows()
    answering(monkeypatch, Answer(meanwhile=lambda: execute(warehouse, "UPDATE orders SET n = 9 WHERE id = 'a'")))
    done = run(sync(apply=True, approvers=["alice"]))

    assert (done.states, rows()) == (REFUSED, before)
    assert done.xcom()["warnings"][0].startswith(f"Request stale: alice approved sync {done.xcom()['digest']}, but")


@pytest.mark.slow
def test_a_source_file_that_is_replaced_during_the_wait_is_not_written(run, rows, warehouse, monkeypatch, tmp_path):
    source, before = tmp_path / "source.parquet", rows()
    export = partial(execute, warehouse)
    export(f"COPY orders TO '{source}'")
    answering(
        monkeypatch,
        Answer(meanwhile=lambda: export(f"COPY (SELECT * REPLACE (upper(note) AS note) FROM orders) TO '{source}'")),
    )
    target = {"target_conn_id": "warehouse", "target_table": "damaged", "key": "id"}
    done = run(gated(SyncPlanOperator, source=source, **target, apply=True, approvers="alice", disclose="counts"))

    assert (done.states, rows(), done.xcom(key="integrity_change")["action"]) == (REFUSED, before, "stale")
    assert SECRET_KEY not in json.dumps(done.xcom()) + done.log


@pytest.mark.slow
def test_a_urls_password_is_in_neither_the_form_nor_what_waits_with_it(run, postgres, monkeypatch):
    postgres.execute("CREATE TABLE s (id int PRIMARY KEY); CREATE TABLE t (LIKE s); INSERT INTO s VALUES (1)")
    url, kept = postgres.url.replace("postgres@", "postgres:pw-41c7e@"), []
    sides = {"source": url, "source_table": "s", "target": url, "target_table": "t", "key": "id"}

    def look():
        with create_session(scoped=False) as session:
            kept.extend(session.scalars(select(TaskInstance.next_kwargs).filter_by(state="awaiting_input")))

    forms = answering(monkeypatch, Answer(meanwhile=look), Answer("Reject", meanwhile=look))
    for action, states in ({"apply": True}, DONE), ({"undo": "last"}, REFUSED):
        done = run(gated(SyncPlanOperator, **sides, **action, approvers="alice"))
        assert done.states == states
        assert "pw-41c7e" not in str([forms, kept, done.xcom(), done.outcome(), done.xcom(key="integrity_change")])
    assert (len(kept), postgres.execute("SELECT id FROM t")) == (2, [(1,)])


@pytest.mark.slow
def test_a_sync_of_another_table_during_the_wait_leaves_the_plan_good(run, sync, rows, warehouse, monkeypatch):
    execute(warehouse, "DELETE FROM copy WHERE id = 'a'")
    sides = Side(warehouse, "orders"), Side(warehouse, "copy")
    digest = plan_sync(*sides, key="id").digest
    answering(monkeypatch, Answer(meanwhile=lambda: apply_sync(*sides, key="id", approval=digest)))
    done = run(sync(apply=True, delete_extra=True, approvers="alice"))

    assert (done.states, rows(), rows("copy")) == (DONE, rows("orders"), rows("orders"))
