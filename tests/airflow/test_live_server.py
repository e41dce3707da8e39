"""The example DAGs on a real API server, DAG processor and scheduler."""

import json
from importlib.util import find_spec
from urllib.parse import quote

import httpx
import pytest

from tests.support.airflow_server import run_airflow
from tests.support.servers_launch import find_program

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    transport = {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
    with run_airflow(home, AIRFLOW__OPENLINEAGE__TRANSPORT=json.dumps(transport)) as server:
        yield server


@pytest.fixture(scope="module")
def damaged(airflow):
    return airflow.run("integrity_load_gate", damage="orders")


def link(airflow, run, task_id):
    links = f"{run}/taskInstances/{task_id}/links"
    return airflow.wait(lambda: airflow.api("GET", links)["extra_links"]["Integrity report"])


def get(airflow, url, user):
    return httpx.get(url, headers={"Cookie": f"_token={airflow.token(user)}"}, timeout=60)


def test_a_damaged_load_is_quarantined(airflow, damaged):
    ran = dict.fromkeys(("load", "reconcile_orders", "audit_history", "decide", "quarantine"), "success")

    assert airflow.states(damaged) == {**ran, "publish": "skipped"}


def test_a_logged_in_user_follows_the_link_in_a_browser(airflow, damaged):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = find_program("Chromium", "chromium", "chromium-browser")
    link(airflow, damaged, "reconcile_orders")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        airflow.log_in(page, "reader")
        page.goto(f"{airflow.url}{damaged.replace('dagRuns', 'runs')}/tasks/reconcile_orders/details")
        button = page.get_by_role("link", name="Integrity report")
        button.evaluate("link => link.removeAttribute('target')")  # Airflow 3.1 opens a new tab
        button.click()
        page.wait_for_url("**/integrity/reports/**")

        text = page.locator("body").inner_text()

    assert "divergent" in text.lower()
    assert "total_amount" in text


def test_the_link_needs_a_login_and_the_right_to_read_that_dag(airflow, damaged):
    url = link(airflow, damaged, "decide")
    page = get(airflow, url, "reader")

    assert page.status_code == 200
    assert "total_amount" in page.text
    assert "dim_customer" in page.text
    assert page.headers["Content-Security-Policy"].startswith("sandbox;")
    assert httpx.get(url).status_code == 401
    assert get(airflow, url, "outsider").status_code == 403
    for other_dag in ("integrity_repair", "~"):
        assert get(airflow, url.replace("integrity_load_gate", other_dag), "outsider").status_code == 404


def test_a_path_outside_the_reports_is_refused(airflow, damaged):
    url = link(airflow, damaged, "audit_history")
    assert get(airflow, url.replace("audit_history", quote("../../airflow.cfg", safe="")), "admin").status_code == 404

    xcom = f"{damaged}/taskInstances/audit_history/xcomEntries/integrity_outcome"
    real = airflow.api("GET", xcom)["value"]["report_path"]
    for path, status in [(str(airflow.home / "airflow.cfg"), 403), (real.replace("attempt=1", "attempt=9"), 404)]:
        airflow.api("PATCH", xcom, json={"value": {"report_path": path}})
        assert get(airflow, url, "admin").status_code == status


def test_only_a_match_starts_the_downstream_dag(airflow, damaged):
    def downstream():
        return airflow.api("GET", "/dags/integrity_after_match/dagRuns")["dag_runs"]

    assert airflow.api("GET", "/assets/events")["asset_events"] == downstream() == []

    clean = airflow.run("integrity_load_gate", damage="none")

    assert (airflow.states(clean)["publish"], airflow.states(clean)["quarantine"]) == ("success", "skipped")
    assert airflow.wait(lambda: [run["state"] for run in downstream() if run["end_date"]]) == ["success"]


@pytest.mark.skipif(not find_spec("openlineage"), reason="The OpenLineage provider is not installed")
def test_openlineage_hears_of_the_inputs_and_the_failed_assertion(airflow, damaged):
    def completed():
        events = map(json.loads, (airflow.home / "lineage.jsonl").read_text().splitlines())
        return [e for e in events if e["eventType"] == "COMPLETE" and e["job"]["name"].endswith(".reconcile_orders")]

    source, target = airflow.wait(completed)[0]["inputs"]

    assert (source["namespace"], target["name"]) == ("file", "orders")
    assertions = target["facets"]["dataQualityAssertions"]["assertions"]
    assert {check["assertion"]: check["success"] for check in assertions}["reconcile"] is False
