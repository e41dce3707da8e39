"""The example DAGs on a real API server, DAG processor and scheduler."""

import json
from importlib.util import find_spec
from urllib.parse import quote

import httpx
import pytest


@pytest.fixture(scope="module")
def damaged(live_server):
    return live_server.run("integrity_load_gate", damage="orders")


def link(live_server, run, task_id):
    links = f"{run}/taskInstances/{task_id}/links"
    return live_server.wait(lambda: live_server.api("GET", links)["extra_links"]["Integrity report"])


def test_a_damaged_load_is_quarantined(live_server, damaged):
    ran = dict.fromkeys(("load", "reconcile_orders", "audit_history", "decide", "quarantine"), "success")

    assert live_server.states(damaged) == {**ran, "publish": "skipped"}


def test_a_logged_in_user_follows_the_link_in_a_browser(live_server, damaged, page):
    link(live_server, damaged, "reconcile_orders")
    live_server.log_in(page, "reader")
    page.goto(f"{live_server.ui(damaged)}/tasks/reconcile_orders/details")
    button = page.get_by_role("link", name="Integrity report")
    button.evaluate("link => link.removeAttribute('target')")  # Airflow 3.1 opens a new tab
    button.click()
    page.wait_for_url("**/integrity/reports/**")

    text = page.locator("body").inner_text()

    assert "divergent" in text.lower()
    assert "total_amount" in text


def test_the_link_needs_a_login_and_the_right_to_read_that_dag(live_server, damaged):
    url = link(live_server, damaged, "decide")
    page = live_server.get(url, "reader")

    assert page.status_code == 200
    assert "total_amount" in page.text
    assert "dim_customer" in page.text
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert "script" not in page.headers["Content-Security-Policy"]
    assert httpx.get(url).status_code == 401
    assert live_server.get(url, "outsider").status_code == 403
    for other_dag in ("integrity_repair", "~"):
        assert live_server.get(url.replace("integrity_load_gate", other_dag), "outsider").status_code == 404


def test_a_path_outside_the_reports_is_refused(live_server, damaged):
    url = link(live_server, damaged, "audit_history")
    assert (
        live_server.get(url.replace("audit_history", quote("../../airflow.cfg", safe="")), "admin").status_code == 404
    )

    xcom = f"{damaged}/taskInstances/audit_history/xcomEntries/integrity_outcome"
    real = live_server.api("GET", xcom)["value"]["report_path"]
    for path, status in [(str(live_server.home / "airflow.cfg"), 403), (real.replace("attempt=1", "attempt=9"), 404)]:
        live_server.api("PATCH", xcom, json={"value": {"report_path": path}})
        assert live_server.get(url, "admin").status_code == status


def test_only_a_match_starts_the_downstream_dag(live_server, damaged):
    def events(run):
        return live_server.api("GET", "/assets/events", params={"source_run_id": run.rpartition("/")[2]})[
            "asset_events"
        ]

    assert events(damaged) == []

    clean = live_server.run("integrity_load_gate", damage="none")

    assert (live_server.states(clean)["publish"], live_server.states(clean)["quarantine"]) == ("success", "skipped")
    (started,) = live_server.wait(lambda: events(clean)[0]["created_dagruns"])
    downstream = live_server.finish(f"/dags/integrity_after_match/dagRuns/{started['run_id']}")
    assert live_server.api("GET", downstream)["state"] == "success"


@pytest.mark.skipif(not find_spec("openlineage"), reason="The OpenLineage provider is not installed")
def test_openlineage_hears_of_the_inputs_and_the_failed_assertion(live_server, damaged):
    def completed():
        lines = (live_server.home / "lineage.jsonl").read_text().splitlines()
        events = (json.loads(line) for line in lines if f'"run_id": "{damaged.rpartition("/")[2]}"' in line)
        return [e for e in events if e["eventType"] == "COMPLETE" and e["job"]["name"].endswith(".reconcile_orders")]

    source, target = live_server.wait(completed)[0]["inputs"]

    assert (source["namespace"], target["name"]) == ("file", "orders")
    assertions = target["facets"]["dataQualityAssertions"]["assertions"]
    assert {check["assertion"]: check["success"] for check in assertions}["reconcile"] is False
