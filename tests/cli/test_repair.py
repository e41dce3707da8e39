"""`integrity repair`, driven by the commands that it prints."""

import json
import shlex
from argparse import Namespace
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity.cli.commands.repair import command_line
from airflow_provider_integrity.probe.session import Session


def rows():
    with duckdb.connect("shop.duckdb", read_only=True) as database:
        return database.sql("FROM dim_customer ORDER BY ALL").fetchall()


@pytest.fixture
def follow(integrity, monkeypatch):
    """Run the command on the last line of what was printed."""

    def run(outcome, *more):
        assignment, program, *words = shlex.split(outcome.out.splitlines()[-1])
        assert program == "integrity"
        monkeypatch.setenv(*assignment.split("="))
        return integrity("", *words, *more)

    return run


def test_ctrl_c_during_the_commit_says_that_it_may_have_taken_effect(integrity, warehouse, follow, monkeypatch):
    plan, before, run = integrity(f"repair {warehouse}"), rows(), Session.run

    def interrupted_at_the_end(session, work):
        run(session, work)
        raise KeyboardInterrupt

    monkeypatch.setattr(Session, "run", interrupted_at_the_end)
    stopped = follow(plan)
    assert stopped.code == 3
    assert "commit was not confirmed" in stopped.err
    assert rows() != before


def test_plan_apply_and_undo(integrity, warehouse, follow):
    before = rows()
    plan = integrity(f"repair {warehouse} --out plan.sql --json-out plan.json --html-out plan.html")
    digest = json.loads(Path("plan.json").read_text())["digest"]
    assert (plan.code, rows()) == (0, before)
    assert "UPDATE" in Path("plan.sql").read_text()
    assert digest in Path("plan.html").read_text()

    applied = follow(plan)
    assert applied.code == 0
    assert integrity(f"audit {warehouse} --fail-on info").code == 0
    assert "--apply" not in integrity(f"repair {warehouse}").out

    refused = integrity(f"repair {warehouse} --undo {digest}")  # the interlock still holds the plain digest
    assert refused.code == 3
    assert f"undo:{digest}. The interlock is the environment variable" in refused.err

    undone = follow(applied, "--only", "dim_customer")
    assert (undone.code, rows()) == (0, before)
    assert "had no effect" in undone.out


@pytest.mark.heavy
def test_only_a_run_that_applies_a_script_replaces_the_earlier_one(integrity, warehouse, follow, monkeypatch):
    plan, script = integrity(f"repair {warehouse} --out reviewed.sql"), Path("applied.sql")
    reviewed = Path("reviewed.sql").read_text()
    assert integrity(f"repair {warehouse} --apply --out reviewed.sql").code == 3
    applied = follow(plan, "--out", script)
    assert (Path("reviewed.sql").read_text(), script.read_text()) == (reviewed, reviewed)

    retried = follow(plan, "--out", script, "--json-out", "-")
    assert (retried.report["already_done"], script.read_text()) == (True, reviewed)
    monkeypatch.delenv("INTEGRITY_ALLOW_APPLY")
    nothing_left = integrity(f"repair {warehouse} --apply --out {script}")
    assert (nothing_left.code, script.read_text()) == (0, reviewed)
    assert (follow(applied, "--out", script).code, script.read_text()) == (0, reviewed)


def test_a_script_that_cannot_be_written_stops_an_apply_before_it_writes(integrity, warehouse, follow):
    before = rows()
    outcome = follow(integrity(f"repair {warehouse}"), "--out", "source.csv/plan.sql")
    assert (outcome.code, rows()) == (3, before)
    assert "Cannot write source.csv/plan.sql" in outcome.err


def test_the_printed_command_keeps_what_narrowed_the_plan(integrity, warehouse, follow):
    plan = integrity(f"repair {warehouse} --only current_flag_mismatch --undo-schema kept", "--actor", "Ann O'Neil")
    applied = follow(plan, "--json-out", "-")
    assert (applied.report["applied"], applied.report["rows_changed"]) == (True, 1)
    assert applied.report["actor"] == "Ann O'Neil"


@pytest.mark.parametrize("approval", [None, "true"])
def test_apply_is_refused_without_the_digest(integrity, warehouse, monkeypatch, approval):
    before = rows()
    if approval:
        monkeypatch.setenv("INTEGRITY_ALLOW_APPLY", approval)
    outcome = integrity(f"repair {warehouse} --apply --json-out -")
    assert (outcome.code, outcome.report["kind"], rows()) == (3, "error", before)
    assert "INTEGRITY_ALLOW_APPLY" in outcome.err


def test_a_plan_that_cannot_be_applied_offers_only_its_script(integrity, warehouse):
    with duckdb.connect("shop.duckdb") as database:
        database.execute("ALTER TABLE dim_customer RENAME TO stored; CREATE VIEW dim_customer AS FROM stored")
    plan = integrity(f"repair {warehouse} --out -")
    assert (plan.code, "UPDATE" in plan.out, "INTEGRITY_ALLOW_APPLY" in plan.err) == (0, True, False)
    assert "--out FILE writes the script" in integrity(f"repair {warehouse} --apply").err


def test_a_failure_after_the_commit_says_that_the_repair_was_applied(integrity, warehouse, follow):
    before = rows()
    outcome = follow(integrity(f"repair {warehouse}"), "--json-out", "/dev/full")
    assert outcome.code == 3
    assert "was applied, but" in outcome.err
    assert rows() != before


def test_the_printed_command_is_quoted_and_has_no_password():
    args = Namespace(
        database="postgresql://me:correct horse@127.0.0.1/shop", only=["-odd", "a b"], close_gaps=True, actor=None
    )
    assert command_line(args, vars(args)) == (
        "integrity repair --database 'postgresql://me:***@127.0.0.1/shop' --only=-odd --only 'a b' --close-gaps"
    )
