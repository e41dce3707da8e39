"""The summary task's page, in a browser on a real API server."""

import re
from pathlib import Path

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.model.summary_result import SummaryResult, TableVerdict
from airflow_provider_integrity.report import load_report, render_json
from tests.report import samples


def add_clean_tables(summary, count):
    """To the stored summary, since as many tasks would take minutes."""
    clean = summary.parent.with_name("task_id=clean") / "attempt=1.json"
    clean.parent.mkdir()
    clean.write_text(render_json(samples.matching()))
    table = TableVerdict(name="clean", verdict="match", headline="", report_path=str(clean))
    summary.write_text(render_json(SummaryResult.of([table] * count + load_report(summary).tables)))


def test_it_names_each_table_says_why_and_leads_to_the_one_that_failed(live_server, page, tmp_path):
    source, target = tmp_path / "source.csv", tmp_path / "orders.csv"
    source.write_text("id,note\n" + "".join(f"{n},row {n}\n" for n in range(61)))
    target.write_text("id,note\n0,row 0\n")
    reconcile(str(source), str(target), key="id", baseline=tmp_path / "known.json", update_baseline=True)
    run = live_server.run("sign_off", folder=str(tmp_path))
    outcome = live_server.api("GET", f"{run}/taskInstances/summary/xcomEntries/integrity_outcome")["value"]
    add_clean_tables(Path(outcome["report_path"]), 197)
    live_server.log_in(page, "reader")
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(outcome["report_url"])

    never, damaged, known = page.locator(".results tbody tr:visible").all()
    assert " ".join(never.inner_text().split()) == "No verdict never The task's state is upstream_failed."
    assert re.match(r"Match on what is new\s+.*\(known\)", known.inner_text())
    assert "It counts 1 table as a match under only_new" in page.inner_text("main")
    assert page.locator(".badge").first.bounding_box()["x"] < 390
    own_report = known.get_by_role("link", name="Its own report").get_attribute("href")

    damaged.get_by_role("link", name="(damaged)").click()
    assert page.locator("#r2").get_by_text("'row 60'").is_visible()

    damaged.get_by_role("link", name="Its own report").click()
    page.wait_for_url(f"{live_server.url}/**task_id=damaged*")
    assert page.inner_text("h1") == "Divergent"

    page.goto(own_report)
    assert "only_new" in page.inner_text("main") and "ended as a match" in page.inner_text("main")
