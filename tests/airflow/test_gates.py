"""Both gates in real DAG runs."""

import json
import os
import signal
import stat
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from airflow.sdk import Asset, task

from airflow_provider_integrity.api import reconcile as reconciling
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.operators import ReconcileOperator, Scd2AuditOperator
from tests.support.airflow_data import CONVENTIONS, SECRET_CELL, SECRET_KEY, damage_history, execute
from tests.support.airflow_runs import BRANCHES, RETRIES, alone, gated, new_dag

ENDLESS = "SELECT range AS id FROM range(100000000000000)"


@pytest.fixture(params=["reconcile", "scd2_audit"])
def gate(request, warehouse, orders):
    """Builds a DAG around either gate, over data that leads to the given ending."""

    def build(ending, **arguments):
        if request.param == "reconcile":
            table = {"match": "copy", "divergent": "damaged", "error": "cpoy"}[ending]
            return gated(ReconcileOperator, **orders(table), **arguments)
        if ending == "divergent":
            damage_history(warehouse)
        if ending == "error":
            execute(warehouse, "ALTER TABLE dim RENAME TO dims")
        return gated(Scd2AuditOperator, conn_id="warehouse", conventions=CONVENTIONS, **arguments)

    build.kind = request.param
    return build


@pytest.mark.parametrize(
    ("ending", "states"),
    [
        ("match", {"gate": "success", "publish": "success", "quarantine": "skipped"}),
        ("divergent", {"gate": "success", "publish": "skipped", "quarantine": "success"}),
        ("error", {"gate": "failed", "publish": "upstream_failed", "quarantine": "upstream_failed"}),
    ],
)
def test_a_gate_branches_on_a_verdict_and_takes_no_branch_on_an_error(run, gate, ending, states):
    called = []
    done = run(gate(ending, **BRANCHES, **RETRIES, on_divergence_callback=called.append))

    assert done.states == states
    assert done.tries["gate"] == 1
    assert len(called) == (ending == "divergent")
    stored = json.loads(Path(done.outcome()["report_path"]).read_text())
    for report in (done.xcom(), stored):
        if ending == "error":
            assert report["kind"] == "error"
            assert "Did you mean" in report["message"]
        else:
            assert (report["kind"], report["verdict"]) == (gate.kind, ending)


def test_without_branches_a_divergence_fails_once_and_still_pushes_its_report(run, gate):
    done = run(gate("divergent", **RETRIES))

    assert done.states == {"gate": "failed", "publish": "upstream_failed"}
    assert done.tries["gate"] == 1
    assert done.xcom()["verdict"] == "divergent"
    assert SECRET_KEY in json.dumps(done.xcom())
    assert SECRET_KEY not in done.log
    assert "DIVERGENT" in done.log
    assert done.outcome()["report_path"].replace(".json", ".html") in done.log


def test_fail_on_divergence_can_be_switched_off(run, orders):
    done = run(gated(ReconcileOperator, **orders("damaged"), fail_on_divergence=False))

    assert done.states == {"gate": "success", "publish": "success"}
    assert done.xcom()["totals"]["drifted"] == 1
    assert SECRET_CELL not in json.dumps(done.xcom()) + done.log


@pytest.mark.parametrize(("level", "shown"), [("counts", []), ("values", [SECRET_KEY, SECRET_CELL])])
def test_disclosure_limits_xcom_and_the_log_but_not_the_stored_report(run, orders, tmp_path, level, shown):
    folder = tmp_path / "reports" / "deep"
    done = run(alone(ReconcileOperator, **orders("damaged"), disclose=level, disclose_in_log=level, report_dir=folder))

    for text in (json.dumps([done.xcom(), done.outcome()]), done.log):
        assert [secret for secret in (SECRET_KEY, SECRET_CELL) if secret in text] == shown
    files = sorted(folder.rglob("attempt=1.*"))
    assert [(file.suffix, SECRET_CELL in file.read_text()) for file in files] == [(".html", True), (".json", True)]
    assert {stat.S_IMODE(level.stat().st_mode) for level in (folder, files[0].parent)} == {0o700}
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_an_engines_own_words_stay_out_of_the_log_and_xcom(run, orders):
    query = {"target_table": None, "target_query": "SELECT id, note, CAST(id AS INT) AS n FROM orders WHERE n = 3"}
    done = run(alone(ReconcileOperator, **orders("copy") | query))

    assert done.states == {"gate": "failed"}
    assert SECRET_KEY in Path(done.outcome()["report_path"]).read_text()
    assert SECRET_KEY not in done.log + json.dumps([done.xcom(), done.outcome()])


def test_an_unexpected_error_is_reported_without_its_words(run, orders, connect, warehouse, monkeypatch):
    def fail(*_, **__):
        raise ValueError(f"cannot read {SECRET_CELL} with {password}")

    password = "sesame-5521"
    connect("warehouse", conn_type="duckdb", host=str(warehouse), password=password)
    monkeypatch.setattr(reconciling, "reconcile", fail)
    done = run(gated(ReconcileOperator, **orders("copy"), **BRANCHES))

    assert done.states == {"gate": "failed", "publish": "upstream_failed", "quarantine": "upstream_failed"}
    assert done.xcom()["message"].startswith("Unexpected ValueError")
    assert SECRET_CELL not in done.log + json.dumps([done.xcom(), done.outcome()])
    assert "in fail" in done.log
    assert f"cannot read {SECRET_CELL} with ***" in Path(done.outcome()["report_path"]).read_text()


def test_xcom_is_capped_and_the_totals_are_not(run, orders):
    query = {"target_table": None, "target_query": "SELECT 'k' || range AS id, '' AS note, 0 AS n FROM range(5000)"}
    done = run(alone(ReconcileOperator, **orders("copy") | query))

    assert len(json.dumps(done.xcom())) <= 49152
    assert (done.xcom()["totals"]["extra"], done.xcom()["truncated"]) == (5000, True)


def test_a_locked_database_is_retried(run, orders, warehouse):
    hold = f"import duckdb; held = duckdb.connect({str(warehouse)!r}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        release = {"on_retry_callback": lambda context: writer.communicate(b"\n")}
        done = run(gated(ReconcileOperator, **orders("copy"), **BRANCHES, **RETRIES, **release, lock_wait=0))

    assert done.states == {"gate": "success", "publish": "success", "quarantine": "skipped"}
    assert done.tries["gate"] == 2


def test_a_report_dir_that_cannot_be_made_is_no_verdict(run, orders, warehouse):
    done = run(gated(ReconcileOperator, **orders("copy"), report_dir=warehouse / "reports"))

    assert done.states == {"gate": "failed", "publish": "upstream_failed"}
    assert "report_dir" in done.xcom()["message"]


def test_templates_reach_paths_sql_files_and_a_spec_beside_the_dag_file(run, warehouse, tmp_path):
    execute(warehouse, f"COPY orders TO '{tmp_path}/orders_2026-03-08.parquet'")
    (tmp_path / "orders.yml").write_text("key: id\nwhere: n < {{ params.below }}\n")
    (tmp_path / "target.sql").write_text("SELECT * FROM {{ params.table }}")
    dag = new_dag(params={"below": 3, "table": "damaged"})
    dag.fileloc = str(tmp_path / "dag.py")
    sides = {"source": f"{tmp_path}/orders_{{{{ ds }}}}.parquet", "target": "conn:warehouse"}

    done = run(
        alone(ReconcileOperator, dag=dag, **sides, target_query="target.sql", spec="orders.yml"),
        logical_date=datetime(2026, 3, 8, tzinfo=UTC),
    )

    assert (done.xcom()["verdict"], done.xcom()["target"]["rows"]) == ("match", 2)


def test_templates_reach_a_hooks_query(run, warehouse):
    hook = IntegrityHook("warehouse")
    source, target = (hook.query(f"FROM {name} WHERE note = '{{{{ 'z' }}}}'") for name in ("orders", "damaged"))

    assert run(alone(ReconcileOperator, source=source, target=target, key="id")).xcom()["totals"]["missing"] == 1


def test_an_undefined_name_in_a_spec_file_is_bad_input(run, orders, tmp_path):
    (tmp_path / "orders.yml").write_text("where: id = '{{ dss }}'")
    done = run(alone(ReconcileOperator, **orders("copy"), spec=tmp_path / "orders.yml", **RETRIES))

    assert (done.states["gate"], done.tries["gate"]) == ("failed", 1)
    assert "'dss' is undefined" in done.xcom()["message"]


@pytest.mark.parametrize("given_in", ["a param", "a task's output", "a UTF-16 file"])
def test_a_template_that_airflow_did_not_render_is_no_match(run, orders, tmp_path, given_in):
    where = "note = '{{ run_id }}'"
    arguments = orders("damaged")
    with new_dag(params={"where": where}) as dag:
        if given_in == "a param":
            for side in ("source", "target"):
                arguments[f"{side}_query"] = f"FROM {arguments.pop(f'{side}_table')} WHERE {{{{ params.where }}}}"
        elif given_in == "a task's output":
            arguments["spec"] = task(lambda: {"where": where}, task_id="spec")()
        else:
            arguments["spec"] = tmp_path / "orders.yml"
            arguments["spec"].write_text(f"where: {where}", encoding="utf-16")
    done = run(alone(ReconcileOperator, dag=dag, **arguments))

    assert done.states["gate"] == "failed"
    assert "{{ run_id ... }}, which was not rendered" in done.xcom()["message"]


@pytest.mark.parametrize(
    "where",
    [
        "note = '{% if params.last %}z{% endif %}'",
        "note NOT LIKE '{%'",
        "note <> '{% raw %}{{a,b},{{name}}{% endraw %}'",
    ],
)
def test_braces_in_a_spec_file_are_a_template_only_where_they_are_meant_as_one(run, orders, tmp_path, where):
    (tmp_path / "orders.yml").write_text(f"where: {where}")
    dag = new_dag(params={"last": True})

    done = run(alone(ReconcileOperator, dag=dag, **orders("damaged"), spec=tmp_path / "orders.yml"))

    assert done.xcom()["verdict"] == "divergent"


def test_a_param_that_is_not_set_leaves_its_argument_out(run, orders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unset = dict.fromkeys(("spec", "key", "baseline", "differences_out", "report_dir"), "{{ none }}")
    done = run(alone(ReconcileOperator, **orders("copy") | unset))

    assert (done.xcom()["verdict"], done.xcom()["baseline"]) == ("match", None)
    assert not Path("None").exists()


@pytest.mark.parametrize(("since", "verdict"), [("2020-06-01", "divergent"), ("2024-01-01", "match")])
def test_since_narrows_the_audit(run, warehouse, since, verdict):
    damage_history(warehouse)
    dag = alone(Scd2AuditOperator, database=warehouse, conventions=CONVENTIONS, since="{{ logical_date }}")

    assert run(dag, logical_date=datetime.fromisoformat(since + "T00:00Z")).xcom()["verdict"] == verdict


def test_only_new_publishes_known_damage_and_quarantines_new(run, gate, warehouse, tmp_path):
    baseline = tmp_path / "baseline.json"
    options = {"baseline": baseline, "only_new": True, "update_baseline": "{{ params.accept }}"}
    dag = gate("divergent", dag=new_dag(params={"accept": False}), **BRANCHES, **options)

    run(dag, run_conf={"accept": True})
    accepted = baseline.read_bytes()
    known = run(dag, run_conf={"accept": False})
    damage_history(warehouse, "a")
    execute(warehouse, "DELETE FROM damaged WHERE id = 'a'")
    new = run(dag, run_conf={"accept": False})

    assert known.states == {"gate": "success", "publish": "success", "quarantine": "skipped"}
    assert known.outcome()["headline"].startswith("MATCH")
    assert new.states == {"gate": "success", "publish": "skipped", "quarantine": "success"}
    assert baseline.read_bytes() == accepted


def test_only_new_needs_a_baseline(run, orders):
    assert "need a baseline" in run(alone(ReconcileOperator, **orders("copy"), only_new=True)).xcom()["message"]


@pytest.mark.parametrize(
    ("table", "match_only", "verdicts"),
    [("copy", True, ["match"]), ("damaged", True, []), ("damaged", False, ["divergent"])],
)
def test_asset_events_carry_the_verdict(run, orders, table, match_only, verdicts):
    outlets = {"outlets": [Asset("orders")], "outlets_on_match_only": match_only}
    done = run(gated(ReconcileOperator, **orders(table), **BRANCHES, **outlets))

    assert done.states["gate"] == "success"
    assert [event["verdict"] for event in done.asset_events()] == verdicts
    assert SECRET_KEY not in json.dumps(done.asset_events())


def test_a_failing_callback_stops_neither_the_next_one_nor_the_branch(run, orders):
    heard = []
    callbacks = [lambda context: 1 / 0, lambda context: heard.append(context["integrity"])]
    done = run(gated(ReconcileOperator, **orders("damaged"), **BRANCHES, on_divergence_callback=callbacks))

    assert done.states == {"gate": "success", "publish": "skipped", "quarantine": "success"}
    assert heard == [{**done.outcome(), "report": done.xcom()}]


def test_settings_come_from_the_operator_then_from_airflows_configuration(run, warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW__INTEGRITY__THREADS", "3")
    monkeypatch.setenv("AIRFLOW__INTEGRITY__MEMORY_LIMIT", "100MiB")
    sides = {
        "source_query": "SELECT 3 AS threads, '512.0 MiB' AS memory",
        "target_query": "SELECT current_setting('threads') AS threads, current_setting('memory_limit') AS memory",
    }
    dag = alone(ReconcileOperator, source=warehouse, target=warehouse, **sides, memory_limit="512MiB")

    assert run(dag).xcom()["verdict"] == "match"
    monkeypatch.setenv("AIRFLOW__INTEGRITY__THREADS", "many")
    assert "threads must be a number" in run(dag).xcom()["message"]


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("integrity")]


def terminate_once_working():
    while not workers():
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGTERM)


@pytest.mark.parametrize("stopped_by", ["execution_timeout", "on_kill"])
def test_a_stopped_task_stops_its_query(run, warehouse, stopped_by):
    if stopped_by == "on_kill":
        options = {"on_execute_callback": lambda context: threading.Thread(target=terminate_once_working).start()}
    else:
        options = {"execution_timeout": timedelta(seconds=2)}
    sides = {"source": warehouse, "source_query": ENDLESS, "target": warehouse, "target_query": ENDLESS}

    done = run(gated(ReconcileOperator, **sides, **BRANCHES, **options))

    assert done.states == {"gate": "failed", "publish": "upstream_failed", "quarantine": "upstream_failed"}
    assert done.xcom()["kind"] == "error"
    for thread in workers():
        thread.join(30)
    assert not workers()
