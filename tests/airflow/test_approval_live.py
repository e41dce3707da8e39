"""Approval on a real API server and scheduler, with Airflow's own form in a browser."""

import json
import re
from types import SimpleNamespace

import httpx
import pytest

from tests.support.airflow_data import CONVENTIONS, damage_history, execute

pytestmark = pytest.mark.server
HOSTILE = "dim ``` <img src=x> [here](x)"


@pytest.fixture
def ask(live_server, warehouse):
    """Damages the history, and gives a function that starts its repair and waits until the form is open."""
    damage_history(warehouse)
    execute(warehouse, f'ALTER TABLE dim RENAME TO "{HOSTILE}"')
    conventions = {"dimensions": {"dim": CONVENTIONS["dimensions"]["dim"] | {"table": f'"{HOSTILE}"'}}}
    warehouse.with_name("conventions.json").write_text(json.dumps(conventions))

    def start(dag_id="approval_repair", **params):
        run = live_server.trigger(dag_id, folder=str(warehouse.parent), **params)
        task = f"{run}/taskInstances/repair"
        asked = SimpleNamespace(run=run, task=task, form=f"{live_server.ui(run)}/tasks/repair/required_actions")
        if dag_id == "approval_repair":
            wait_in_form(live_server, asked)
        return asked

    return start


def wait_in_form(airflow, asked, attempt=1, index=-1):
    """Until the scheduler has heard that the task's process ended. It fails a task that is answered sooner."""
    run_id = re.escape(asked.run.rpartition("/")[2])
    ended = f"TaskInstance Finished: .*run_id={run_id}, map_index={index},.* try_number={attempt},"
    airflow.wait(lambda: re.search(ended, (airflow.home / "scheduler.log").read_text()))
    assert airflow.api("GET", f"{asked.task}/{index}")["state"] in ("awaiting_input", "deferred")


def answer(airflow, asked, index=-1):
    airflow.api("PATCH", f"{asked.task}/{index}/hitlDetails", "approver", json={"chosen_options": ["Approve"]})


def report_of(airflow, asked):
    url = airflow.api("GET", f"{asked.task}/xcomEntries/integrity_outcome")["value"]["report_url"]
    return airflow.get(url, "reader").text


def ending(airflow, asked):
    """The task's state, and its page."""
    (state,) = airflow.states(airflow.finish(asked.run)).values()
    return state, report_of(airflow, asked)


def overlaps(warehouse):
    return execute(warehouse, f"SELECT count(*) FROM \"{HOSTILE}\" WHERE valid_to = '2022-01-01'")[0][0]


def test_the_wrong_user_cannot_answer_and_an_approver_reads_the_plan_and_approves(live_server, page, ask, warehouse):
    asked = ask()
    live_server.log_in(page, "bystander")
    page.goto(asked.form)
    with page.expect_response(lambda response: response.request.method == "PATCH") as refusal:
        page.get_by_role("button", name="Approve", exact=True).click()
    assert (refusal.value.status, overlaps(warehouse)) == (403, 1)

    live_server.log_in(page, "approver")
    assert HOSTILE in " ".join(page.locator("code").inner_text().split())
    assert page.locator("img[src=x], a[href=x]").count() == 0
    plan = live_server.get(page.get_by_role("link", name="Open its page").get_attribute("href"), "approver")
    assert "would change 1 row" in plan.text
    page.get_by_role("button", name="Approve", exact=True).press("Enter")  # the refusal's message covers it

    state, report = ending(live_server, asked)
    assert (state, overlaps(warehouse), live_server.api("GET", asked.task)["try_number"]) == ("success", 0, 1)
    assert "changed 1 row" in report
    assert execute(warehouse, "SELECT actor FROM integrity_repairs")[0][0].startswith("approver in approval_repair/")


def test_a_rejection_writes_nothing(live_server, page, ask, warehouse):
    asked = ask()
    live_server.log_in(page, "approver")
    page.goto(asked.form)
    page.get_by_role("button", name="Reject", exact=True).click()

    state, report = ending(live_server, asked)
    assert (state, overlaps(warehouse)) == ("failed", 1)
    assert all(text in report for text in ("approver rejected repair", "Sample rows"))
    assert not any(text in report for text in ("Nothing was proved", "To apply it"))


def test_a_digest_with_the_action_left_at_apply_fails_and_says_why(live_server, page):
    run = live_server.run("integrity_repair", digest="0123456789ab")
    live_server.log_in(page, "approver")
    page.goto(f"{live_server.ui(run)}/tasks/choose")

    page.get_by_text("digest is given, but the action apply does not use it").first.wait_for()
    assert live_server.api("GET", run)["state"] == "failed"
    assert "success" not in live_server.states(run).values()


@pytest.mark.slow
def test_a_time_out_writes_nothing(live_server, ask, warehouse):
    state, report = ending(live_server, ask("approval_hurried"))

    assert (state, overlaps(warehouse)) == ("failed", 1)
    assert "within approval_timeout" in report


@pytest.mark.slow
def test_a_stale_plan_writes_nothing_and_a_cleared_task_does_not_ask_in_its_form(live_server, ask, warehouse):
    asked = ask()
    execute(warehouse, f"UPDATE \"{HOSTILE}\" SET valid_to = '2022-01-01' WHERE id = 'a' AND tier = 'old'")
    answer(live_server, asked)
    state, report = ending(live_server, asked)
    assert (state, "has gone stale" in report) == ("failed", True)

    live_server.api("POST", f"{asked.run}/clear", json={"dry_run": False})
    state, report = ending(live_server, asked)
    assert (state, "form still shows an earlier try" in report, overlaps(warehouse)) == ("failed", True, 2)


@pytest.mark.slow
def test_a_task_marked_successful_writes_nothing_even_if_approved_later(live_server, ask, warehouse):
    asked = ask()
    live_server.api("PATCH", asked.task, "bystander", json={"new_state": "success"})
    answer(live_server, asked)
    assert (ending(live_server, asked)[0], overlaps(warehouse)) == ("success", 1)

    # That answer is not taken when the task is cleared: it asks anew.
    live_server.api("POST", f"{asked.run}/clear", json={"dry_run": False})
    wait_in_form(live_server, asked, attempt=2)
    assert live_server.api("GET", f"{asked.task}/-1/hitlDetails")["response_received"] is False
    assert overlaps(warehouse) == 1
    answer(live_server, asked)
    assert (ending(live_server, asked)[0], overlaps(warehouse)) == ("success", 0)


@pytest.mark.slow
def test_an_undo_waits_for_its_own_approval(live_server, ask, warehouse):
    answer(live_server, applied := ask())
    live_server.finish(applied.run)
    asked = ask(undo="last")
    with pytest.raises(httpx.HTTPStatusError, match="403"):
        live_server.api("PATCH", f"{asked.task}/-1/hitlDetails", "admin", json={"chosen_options": ["Approve"]})
    assert overlaps(warehouse) == 0

    answer(live_server, asked)
    assert (ending(live_server, asked)[0], overlaps(warehouse)) == ("success", 1)


@pytest.mark.slow
def test_mapped_instances_that_take_turns_do_not_make_each_other_stale(live_server, warehouse):
    damage_history(warehouse)
    execute(warehouse, "CREATE TABLE one AS FROM dim; CREATE TABLE two AS FROM dim")
    dimensions = {name: CONVENTIONS["dimensions"]["dim"] | {"table": name} for name in ("one", "two")}
    warehouse.with_name("conventions.json").write_text(json.dumps({"dimensions": dimensions}))
    run = live_server.trigger("approval_mapped", folder=str(warehouse.parent))
    asked = SimpleNamespace(run=run, task=f"{run}/taskInstances/repair")

    for index in (0, 1):
        wait_in_form(live_server, asked, index=index)
        answer(live_server, asked, index)

    assert live_server.api("GET", live_server.finish(run))["state"] == "success"
    assert execute(warehouse, "SELECT right(actor, 3) FROM integrity_repairs ORDER BY entry") == [("[0]",), ("[1]",)]


@pytest.mark.slow
def test_a_sync_is_approved_in_the_form_and_its_undo_is_rejected(live_server, page, warehouse):
    def ask_and_click(button, **conf):
        run = live_server.trigger("approval_sync", folder=str(warehouse.parent), **conf)
        wait_in_form(live_server, asked := SimpleNamespace(run=run, task=f"{run}/taskInstances/sync"))
        waiting = report_of(live_server, asked)
        page.goto(f"{live_server.ui(run)}/tasks/sync/required_actions")
        page.get_by_role("button", name=button, exact=True).click()
        return waiting, *ending(live_server, asked)

    live_server.log_in(page, "approver")
    waiting, state, report = ask_and_click("Approve")
    assert ("would change 1 row" in waiting, state, "changed 1 row" in report) == (True, "success", True)

    waiting, state, report = ask_and_click("Reject", undo="last")
    assert all(text in waiting for text in ("The undo of sync", "nothing has been restored", "Open the form"))
    assert not any(text in waiting + report for text in ("Already applied", "To undo it"))
    assert (state, "approver rejected the undo of sync" in report) == ("failed", True)
    assert execute(warehouse, "FROM damaged EXCEPT ALL FROM orders") == []
    ((actor,),) = execute(warehouse, "SELECT actor FROM integrity_repairs")
    assert actor.startswith("approver in approval_sync/")
