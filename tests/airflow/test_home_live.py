"""The plugin's pages in a browser, on a real API server and scheduler behind a path prefix."""

import csv
import io
import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from airflow_provider_integrity.storage.expiry import expire
from tests.support.airflow_history import instance, outcome, seed
from tests.support.airflow_server import run_airflow

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

ROWS = "id,note\na,x\n=1+1,y\n"
MARKUP = "\"><b id=injected>x</b><script>document.title='ran'</script>"


def framed(page):
    return page.frame_locator("iframe").frame_locator("iframe")


def gate_url(server, run, **more):
    query = "".join(f"&{name}={value}" for name, value in more.items())
    return f"{server.url}/integrity/reports/home_gate?run_id={run.rpartition('/')[2]}&task_id=gate{query}"


def start(server, folder, run_id, target):
    (folder / "source.csv").write_text(ROWS)
    (folder / "orders.csv").write_text(target)
    return server.run("home_gate", run_id, folder=str(folder))


def clear(server, run, *task_ids):
    body = {"dry_run": False, "only_failed": False, "dag_run_id": run.rpartition("/")[2], "task_ids": task_ids}
    server.api("POST", "/dags/home_gate/clearTaskInstances", json=body)
    server.finish(run)


def heading(server, url, user="reader"):
    answer = server.get(url, user)
    return answer.status_code, re.search("<h1>(.*)</h1>", answer.text)[1]


@pytest.fixture(scope="module")
def story(live_server, tmp_path_factory):
    """Try 1 is divergent and try 2 a match. Then the run is cleared, and its load fails."""
    folder = tmp_path_factory.mktemp("load")
    run = start(live_server, folder, "story", ROWS.replace("y", "z"))
    (folder / "orders.csv").write_text(ROWS)
    clear(live_server, run, "gate")
    button = live_server.wait(
        lambda: live_server.api("GET", f"{run}/taskInstances/gate/links")["extra_links"]["Integrity report"]
    )
    assert heading(live_server, button) == (200, "Match")
    (folder / "broken").touch()
    clear(live_server, run, "load", "gate")
    assert live_server.states(run) == {"load": "failed", "gate": "upstream_failed"}
    return SimpleNamespace(run=run, button=button)


@pytest.fixture(scope="module")
def seeded(live_server):
    """Of each pair of DAGs, `outsider` may read only the open one."""
    bad = outcome("divergent", "ledger", differences=4, place="ledger in conn:w")
    seed(live_server.home, "home_open", [[instance(outcome("match", "ledger"))], [instance(bad)]])
    seed(live_server.home, "home_closed", [[instance(outcome("match", "salaries"))]])
    seed(live_server.home, "home_half_closed", [[instance(outcome("match", "salaries"))]])
    marked = outcome("divergent", MARKUP, summary=MARKUP, detail=MARKUP, place=MARKUP)
    seed(live_server.home, "home_edited", [[instance(marked, map_index=0), instance([1], task_id="other")]])
    change = {"kind": "sync", "action": "applied", "digest": "0123456789ab", "actor": "ana", "try_number": 1}
    retold = change | {"on_record_since": "2026-01-01T00:00:00Z"}
    undo = change | {"action": "undone", "actor": "bo"}
    for dag_id, values in {
        "home_open_repair": [change | {"places": ["ledger in conn:w"]}, retold, undo, undo | {"digest": "other"}, 7],
        "home_closed_repair": [change | {"digest": "secret", "places": ["ledger in conn:w"]}],
        "home_half_closed_repair": [change | {"digest": "private", "places": ["ledger in conn:w"]}],
    }.items():
        runs = [[instance(value, operator="SyncPlanOperator")] for value in values]
        seed(live_server.home, dag_id, runs, key="integrity_change")


def test_a_cleared_run_whose_upstream_fails_does_not_show_its_old_match(live_server, story, page):
    live_server.log_in(page, "reader")
    page.goto(story.button)
    expect(page.locator(".verdict")).to_contain_text("Not run since it was cleared. A task upstream failed.")

    page.get_by_label("Try 2").click()
    expect(page.locator(".stale")).to_contain_text("not the task's current result")

    page.goto(f"{live_server.url}/integrity/dags/home_gate")
    expect(page.locator(".overview .badge")).to_have_text("Not run")


def test_the_link_in_a_log_leads_through_the_login_to_its_own_try(live_server, story, page):
    log = live_server.api("GET", f"{story.run}/taskInstances/gate/logs/1")["content"]
    page.goto(re.search(r"Full report: (\S+)", "\n".join(line["event"] for line in log))[1])
    live_server.fill_login_form(page, "reader")

    expect(page.locator("h1")).to_have_text("Divergent")
    expect(page.locator(".context dd")).to_have_text(["home_gate", "gate", "story", "12 Log"])
    expect(page.locator("[aria-current]")).to_have_text("1")
    for name in ("home_gate", "gate", "story"):
        target = page.locator(".context").get_by_role("link", name=name, exact=True).get_attribute("href")
        assert f"/team/airflow{story.run.replace('dagRuns', 'runs')}/tasks/gate".startswith(target)


def test_the_menu_and_tabs_follow_the_theme_and_lead_back_to_airflow(live_server, story, page):
    live_server.log_in(page, "reader")
    page.add_init_script("localStorage.setItem('theme', 'dark')")
    page.goto(f"{live_server.url}/plugin/integrity")
    inner = framed(page)
    inner.get_by_role("row").filter(has_text="home_gate").get_by_role("link").first.click()
    expect(inner.locator(".masthead")).to_contain_text("History of")
    expect(inner.locator("body")).to_have_css("background-color", "rgb(15, 19, 26)")

    inner.locator(".runs .when a").first.click()
    page.wait_for_url(live_server.ui(story.run))
    page.locator("a[href$='integrity-dag-run']").click()
    inner.locator(".run th a").click()
    inner.get_by_label("Try 1").click()
    with page.expect_download() as download:
        inner.get_by_role("link", name="Differing keys").click()

    keys = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(key["id"], key["differing_columns"]) for key in keys] == [("'=1+1", "note")]


def test_every_view_that_airflow_is_given_leads_to_its_page(live_server, story):
    (plugin,) = (one for one in live_server.api("GET", "/plugins")["plugins"] if one["name"] == "integrity")
    ids = {"DAG_ID": "home_gate", "RUN_ID": "story", "TASK_ID": "gate", "MAP_INDEX": "{MAP_INDEX}"}
    pages = {view["destination"]: view["href"].format(**ids).replace("frame/", "") for view in plugin["external_views"]}

    assert set(pages) == {"nav", "dag", "dag_run", "task", "task_instance"}
    for path in pages.values():
        assert "Not run since it was cleared" in live_server.get(f"{live_server.url}/{path}", "reader").text


def test_a_user_sees_only_the_dags_that_they_may_read(live_server, seeded, page):
    home = f"{live_server.url}/integrity"
    live_server.log_in(page, "outsider")
    page.goto(f"{home}/")
    expect(page.locator(".overview")).not_to_contain_text("salaries")
    page.get_by_label("Filter").fill("LEDGER")
    page.get_by_role("button").click()
    expect(page.locator(".overview tbody tr")).to_have_count(1)
    page.get_by_role("link", name="ledger", exact=True).click()

    expect(page.locator(".changes .badge")).to_have_text(["Sync undone", "Sync applied"])
    expect(page.locator(".changes [data-label=By]")).to_have_text(["bo", "ana"])
    assert "secret" in live_server.get(page.url, "reader").text
    assert "salaries" in live_server.get(f"{home}/", "reader").text
    for path in (
        *("dags/{}", "dags/{}/runs/r0", "dags/{}/tasks/gate", "dags/{}/runs/r0/tasks/gate", "tables/{}?task_id=gate"),
        *("reports/{}?run_id=r0&task_id=gate", "reports/{}?run_id=r0&task_id=gate&download=json"),
    ):
        url = f"{home}/{path}{'&' if '?' in path else '?'}dag_id=home_open"
        assert heading(live_server, url.format("home_closed"), "outsider") == (403, "Not allowed")
        assert "salaries" not in live_server.get(url.format("~"), "outsider").text


def test_edited_outcomes_stay_text_and_every_page_fits_a_phone(live_server, seeded, story, page):
    live_server.log_in(page, "reader")
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("", "dags/home_edited/runs/r0", "dags/home_edited/tasks/gate"):
        page.goto(f"{live_server.url}/integrity/{path}")
        expect(page.locator(".list td").filter(has_text=MARKUP)).to_be_visible()
        assert page.locator("#injected, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    for url in (story.button, gate_url(live_server, story.run, try_number=1)):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_way_back_from_the_login_leads_only_to_our_pages(live_server):
    for path, expected in {"?": "?", "dags/d?q=a&page=2": "dags/d?q=a&page=2", "../x": "", "%2e%2e\\x": ""}.items():
        answer = live_server.get(f"{live_server.url}/integrity/back/{path.encode().hex()}", "reader")
        assert answer.headers["Location"] == f"/team/airflow/integrity/{expected}"


def test_each_refusal_is_a_page(live_server, story):
    home = f"{live_server.url}/integrity"
    for url, expected in {
        f"{home}/nowhere": (404, "Not found"),
        f"{home}/reports/home_gate": (400, "Not a valid address"),
        f"{home}/tables/home_gate?task_id=gate&name=other": (404, "Not found"),
        gate_url(live_server, "gone"): (404, "Not found"),
        gate_url(live_server, story.run, map_index=10**30): (400, "Not a valid address"),
        gate_url(live_server, story.run, try_number=3): (404, "No such try"),
        gate_url(live_server, story.run, try_number=1, download="sql"): (404, "Not found"),
        gate_url(live_server, story.run, download="json"): (404, "Not run"),
        gate_url(live_server, story.run).replace("=gate", "=load"): (404, "No report"),
    }.items():
        assert heading(live_server, url) == expected, url


def test_a_report_that_is_capped_damaged_left_by_a_deleted_run_or_expired_says_so(live_server, story, tmp_path):
    root, url = live_server.home / "integrity" / "reports", gate_url(live_server, story.run, try_number=1)
    stored = root / "dag_id=home_gate" / "run_id=story" / "task_id=gate" / "attempt=1.json"
    report = live_server.get(f"{url}&download=json", "reader").json()
    assert report == json.loads(stored.read_text())
    shutil.copytree(root, tmp_path / "kept")
    try:
        assert "capped" not in live_server.get(url, "reader").text
        stored.write_text(json.dumps(report | {"truncated": True}))
        assert "CSV, capped" in live_server.get(url, "reader").text
        assert ".partial.csv" in live_server.get(f"{url}&download=csv", "reader").headers["Content-Disposition"]
        stored.write_text("{")
        assert heading(live_server, url) == (404, "This report cannot be read")
        stored.write_text(json.dumps(report | {"started_at": "2020-01-01T00:00:00Z"}))
        assert heading(live_server, url) == (404, "No report")
        expire(root, datetime.now(UTC) + timedelta(seconds=1))
        assert heading(live_server, url) == (404, "This report has expired")
    finally:
        (root / "expired_before.txt").unlink(missing_ok=True)
        shutil.copytree(tmp_path / "kept", root, dirs_exist_ok=True)


def test_a_cleared_task_that_is_marked_successful_is_still_not_run(live_server, story):
    task = f"{story.run}/taskInstances/gate"
    live_server.api("PATCH", task, json={"new_state": "success"})

    assert live_server.api("GET", task)["state"] == "success"
    assert heading(live_server, story.button) == (404, "Not run")


@pytest.mark.parametrize("marked", ["/taskInstances/gate", pytest.param("", marks=pytest.mark.slow)])
def test_a_summary_does_not_count_a_gate_that_was_cleared_and_marked_successful(live_server, tmp_path, marked):
    for name in ("source.csv", "orders.csv"):
        (tmp_path / name).write_text(ROWS)
    run = live_server.run("home_summary", f"marked{len(marked)}", folder=str(tmp_path))
    sign_off = f"{live_server.url}/integrity{run.replace('dagRuns', 'runs')}/tasks/summary"
    assert heading(live_server, sign_off)[0] == 200

    live_server.api("PATCH", "/dags/home_summary", json={"is_paused": True})
    body = {"dry_run": False, "only_failed": False, "dag_run_id": run.rpartition("/")[2]}
    live_server.api("POST", "/dags/home_summary/clearTaskInstances", json=body | {"task_ids": ["gate"]})
    assert heading(live_server, sign_off) == (404, "Out of date")
    live_server.api("PATCH", run + marked, json={"new_state" if marked else "state": "success"})
    live_server.api("POST", "/dags/home_summary/clearTaskInstances", json=body | {"task_ids": ["summary"]})
    live_server.api("PATCH", "/dags/home_summary", json={"is_paused": False})

    states = live_server.states(live_server.finish(run))
    left = live_server.api("GET", f"{run}/taskInstances/gate/xcomEntries")["xcom_entries"]
    assert states["summary"] == "failed"
    if marked or states["gate"] != "skipped":  # as Airflow 3.3 leaves it when the whole run is marked
        assert (states["gate"], [one["key"] for one in left if not one["key"].startswith("_link")]) == ("success", [])


@pytest.mark.slow
def test_a_plan_says_how_to_arm_and_undo_it_and_its_table_shows_what_was_done(live_server, page):
    live_server.run("integrity_load_gate", damage="history")
    run = live_server.run("integrity_repair", action="plan")
    live_server.log_in(page, "reader")
    page.goto(f"{live_server.url}/integrity{run.replace('dagRuns', 'runs')}/tasks/plan")
    with page.expect_download() as download:
        page.get_by_role("link", name="Script").click()
    commands = [text.split() for text in page.locator(".approval pre").all_inner_texts()]
    digest = commands[0][-1]
    assert digest in download.value.path().read_text()

    for (*command, name, value), params in zip(commands, [{}, {"action": "undo", "digest": digest}], strict=True):
        assert command == ["airflow", "variables", "set"]
        live_server.api("POST", "/variables", json={"key": name, "value": value})
        live_server.run("integrity_repair", **params)
    page.goto(f"{live_server.url}/integrity/tables/integrity_load_gate?task_id=audit_history&name=dim_customer")

    rows = page.locator(".changes tbody tr").filter(has_text=digest)
    expect(rows.locator(".badge")).to_have_text(["Repair undone", "Repair applied", "Repair planned", "Repair planned"])
    expect(rows.locator("[data-label=By]")).to_have_text(["admin"] * 4)


@pytest.mark.slow
def test_on_postgres_with_no_prefix_a_new_run_does_not_show_the_reports_of_a_deleted_one(tmp_path, page, postgres):
    (tmp_path / "home").mkdir()
    metadata = postgres.url.replace("postgresql:", "postgresql+psycopg2:")
    with run_airflow(tmp_path / "home", AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=metadata) as server:
        run = start(server, tmp_path, "again", ROWS)
        page.goto(gate_url(server, run))
        server.fill_login_form(page, "reader")
        expect(page.locator("h1")).to_have_text("Match")
        for path in ("", "dags/home_gate", "dags/home_gate/runs/again", "dags/home_gate/tasks/gate"):
            assert "The sides agree on 2 rows." in server.get(f"{server.url}/integrity/{path}", "reader").text

        server.api("DELETE", run)
        (tmp_path / "broken").touch()
        start(server, tmp_path, "again", ROWS)
        page.goto(f"{server.ui(run)}/tasks/gate/plugin/integrity-task-instance")

        expect(framed(page).locator(".verdict")).to_contain_text("A task upstream failed.")
        assert heading(server, gate_url(server, run, try_number=1)) == (404, "No such try")
