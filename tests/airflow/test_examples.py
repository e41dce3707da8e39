"""The DAGs in dags/, the demo that runs them, and the compose file that serves them."""

import json
import os
import re
import runpy
import subprocess
import sys

import pytest
from airflow.models import Variable

from tests.support.airflow_answers import Answer, answering
from tests.support.airflow_server import PROJECT, SERVICES
from tests.support.servers_launch import HOST, find_program

pytestmark = pytest.mark.heavy


@pytest.fixture
def example(monkeypatch, airflow_home):
    monkeypatch.syspath_prepend(PROJECT / "dags")
    return lambda name: runpy.run_path(str(PROJECT / "dags" / f"integrity_{name}.py"))["dag"]


def ended(done, state):
    return {name for name in done.states if done.states[name] == state}


def test_damaged_history_is_quarantined_planned_repaired_and_undone(run, example):
    def repair(**params):
        return run(example("repair"), run_conf=params)

    gate = run(example("load_gate"), run_conf={"damage": "history"})
    assert ended(gate, "success") == gate.states.keys() - {"publish"}
    assert [gate.outcome(task)["verdict"] for task in ("reconcile_orders", "audit_history")] == ["match", "divergent"]

    planned = repair(action="plan", only=["dim_customer", "dim_product"], exclude=["dim_product"])
    assert (ended(planned, "success"), ended(planned, "skipped")) == (
        {"choose", "plan", "go_on"},
        {"apply", "undo", "audit_again"},
    )
    assert {step["dimension"] for step in planned.xcom("plan")["steps"]} == {"dim_customer"}

    digest = planned.xcom("plan")["digest"]
    Variable.set("integrity_allow_apply", digest)
    applied = repair(only=["dim_customer"])
    assert ended(applied, "success") == applied.states.keys() - {"undo"}
    assert applied.xcom("audit_again")["totals"] != gate.xcom("audit_history")["totals"]

    Variable.set("integrity_allow_apply", f"undo:{digest}")
    undone = repair(action="undo", digest=digest)
    assert ended(undone, "success") == {"choose", "undo", "audit_again"}
    assert undone.xcom("audit_again")["totals"] == gate.xcom("audit_history")["totals"]


@pytest.mark.slow
def test_damaged_orders_are_quarantined_synced_published_and_undone(run, example):
    def sync(**params):
        return run(example("sync"), run_conf=params)

    gate = run(example("load_gate"), run_conf={"damage": "orders"})
    refused = sync(delete_extra=True)
    assert (gate.states["quarantine"], ended(refused, "failed")) == ("success", {"sync"})

    Variable.set("integrity_allow_apply", digest := refused.xcom("sync")["digest"])
    assert ended(sync(delete_extra=True), "success") == {"check_params", "sync", "reconcile_again", "publish"}

    Variable.set("integrity_allow_apply", f"undo:{digest}")
    undone = sync(action="undo", digest="last")
    assert ended(undone, "skipped") == {"publish"}
    assert undone.xcom("reconcile_again")["totals"] == gate.xcom("reconcile_orders")["totals"]


@pytest.mark.slow
def test_a_repair_and_its_undo_take_one_approval_each(run, example, monkeypatch):
    gate = run(example("load_gate"), run_conf={"damage": "history"})
    answering(monkeypatch, *[Answer(user={"id": "admin", "name": "admin"})] * 2)

    applied, undone = (run(example("approval"), run_conf=params) for params in ({}, {"undo": "last"}))

    assert (applied.xcom("repair")["applied"], undone.xcom("repair")["undone"]) == (True, True)
    assert applied.xcom("audit_again")["totals"] != gate.xcom("audit_history")["totals"]
    assert undone.xcom("audit_again")["totals"] == gate.xcom("audit_history")["totals"]


@pytest.mark.parametrize(
    ("name", "params", "said"),
    [
        ("repair", {"digest": "0123456789ab"}, "digest is given, but the action apply does not use it"),
        ("repair", {"action": "plan", "skip_changed": True}, "skip_changed is given, but the action plan"),
        ("repair", {"action": "undo", "digest": "last", "only": ["twin"]}, "only is given, but the action undo"),
        ("repair", {"action": "undo"}, "To undo, give the digest"),
        ("repair", {"only": ["twin"], "exclude": ["twin"]}, "exclude leaves out all that only names"),
        ("sync", {"digest": "last"}, "digest is given, but the action apply does not use it"),
        ("load_gate", {"damaged": "both"}, "no parameter 'damaged'. It takes: damage."),
    ],
)
def test_a_parameter_that_would_be_ignored_fails_the_run_at_once(run, example, name, params, said):
    done = run(example(name), run_conf=params)

    assert (len(ended(done, "failed")), ended(done, "success")) == (1, set())
    assert said in done.log


def test_every_example_refuses_parameters_that_it_does_not_know(example):
    for file in (PROJECT / "dags").glob("integrity_*.py"):
        hooks = [root._pre_execute_hook for root in example(file.stem.removeprefix("integrity_")).roots]

        assert [getattr(hook, "__name__", None) for hook in hooks] == ["refuse_unknown"], file.name


@pytest.mark.parametrize(("rows_lost", "skipped"), [(0, "quarantine"), (3, "register_partition")])
def test_postgres_is_reconciled_against_its_lake_export(run, example, postgres, connect, rows_lost, skipped):
    server = {"host": HOST, "port": postgres.port, "schema": postgres.name, "login": "postgres"}
    connect("integrity_postgres", conn_type="postgres", **server)
    done = run(example("postgres_to_lake"), run_conf={"rows_lost": rows_lost})

    assert (ended(done, "skipped"), len(ended(done, "success"))) == ({skipped}, 3)
    report = done.xcom("reconcile_export")
    assert (report["source"]["path"], report["totals"]["missing"]) == ("pushdown", rows_lost)


@pytest.mark.parametrize(
    ("damage", "failed"),
    [
        ("overwrites_all", {"rest_untouched"}),
        pytest.param("loses_a_row", {"day_arrived"}, marks=pytest.mark.slow),
        pytest.param("none", set(), marks=pytest.mark.slow),
    ],
)
def test_a_delta_load_is_held_against_its_batch_and_its_own_past(run, example, monkeypatch, damage, failed):
    with monkeypatch.context() as without_the_extra:
        without_the_extra.setitem(sys.modules, "deltalake", None)
        dag = example("delta_gate")
    done = run(dag, run_conf={"damage": damage})

    assert (ended(done, "failed"), done.states["publish"] == "success") == (failed, not failed)
    assert done.outcome("rest_untouched")["verdict"] == ("divergent" if damage == "overwrites_all" else "match")


def test_many_tables_are_summed_up(run, example):
    done = run(example("many_tables"), run_conf={"tables": 4, "damage": True})

    assert (ended(done, "failed"), ended(done, "skipped")) == ({"reconcile[0]", "reconcile[1]"}, {"cut_over"})
    assert done.xcom("sign_off")["totals"] == {"match": 2, "divergent": 1, "no_verdict": 1}


def test_only_the_days_that_differ_are_reloaded(run, example):
    done = run(example("reload_days"))

    assert done.xcom("check", "divergent_partitions") == ["2026-03-08", "2026-03-20", "2026-03-21"]
    assert ended(done, "success") == done.states.keys() >= {"reload[2]", "check_again"}
    assert "reload[3]" not in done.states
    assert done.xcom("check_again", "divergent_partitions") == []
    assert "3 of 30 partitions by day of order_date differ." in done.log


def test_a_notifiers_message_is_built_from_the_result(run, example):
    done = run(example("notify"))

    total = next(total for total in done.xcom("reconcile_orders")["aggregates"] if total["name"] == "total_amount")
    assert "integrity_notify.reconcile_orders: DIVERGENT" in done.log
    assert f"total_amount is {total['target']}, and should be {total['source']}." in done.log
    assert f"Report: {done.outcome('reconcile_orders')['report_url']}" in done.log


@pytest.mark.slow
def test_the_demo_service_tells_the_whole_story_without_noise_or_traces(tmp_path):
    _, script = SERVICES["demo"]["command"]
    command = [sys.executable, script.replace("/opt/integrity", str(PROJECT))]
    someone_elses = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{tmp_path}/real.db", "TMPDIR": str(tmp_path)}

    demo = subprocess.run(command, env=os.environ | someone_elses, capture_output=True, text=True)

    assert (demo.returncode, demo.stderr) == (0, "")
    endings = re.findall(r"^  (publish|quarantine|sync|apply) +(success|failed)$", demo.stdout, re.MULTILINE)
    assert endings == [
        *[("publish", "success"), ("quarantine", "success")],
        *[("apply", "failed"), ("apply", "success")],
        *[("sync", "failed"), ("sync", "success"), ("publish", "success")],
    ]
    assert "DIVERGENT" in demo.stdout
    assert not re.search(r"\[(info|warning|error) *\]|Traceback|DAG TEST", demo.stdout)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.server
def test_the_compose_file_is_valid_and_listens_on_loopback_only():
    command = [find_program("Docker Compose", "docker-compose"), "--profile", "demo", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, cwd=PROJECT, capture_output=True, check=True).stdout)["services"]

    ports = {
        name: [port["host_ip"] for port in service["ports"]] for name, service in services.items() if "ports" in service
    }
    assert ports == {"api-server": [HOST], "warehouse": [HOST]}
    for copied in re.findall(r"COPY \S+ (.+) \S+", services["demo"]["build"]["dockerfile_inline"]):
        assert all((PROJECT / name).exists() for name in copied.split())
