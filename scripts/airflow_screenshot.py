"""Redraw the pictures that need a real Airflow: a task that has just quarantined a load, and the overview."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from playwright.sync_api import sync_playwright

PROJECT = Path(__file__).resolve().parents[1]
sys.path.append(str(PROJECT))

from tests.support.airflow_history import instance, outcome, seed  # noqa: E402
from tests.support.airflow_server import run_airflow  # noqa: E402
from tests.support.servers_launch import find_program  # noqa: E402

RUNS = 30
ROWS = {"payments": 1_840_512, "invoices": 412_077, "refunds": 38_950, "ledger_entries": 9_204_331}


def checked(table, run, rows, drifted=0, missing=0, columns=""):
    kinds = ", ".join(
        f"{number:,} {kind}" for kind, number in {"missing": missing, "drifted": drifted}.items() if number
    )
    total = drifted + missing
    return outcome(
        "divergent" if total else "match",
        table,
        differences=total,
        seconds=rows / 400_000 * (1 + run * 7 % 5 / 20 + bool(total)),
        summary=f"{total:,} keys differ ({kinds})." if total else f"The sides agree on {rows:,} rows.",
        detail=f"Differs in {columns}." if drifted else "",
        place=f"{table} in conn:warehouse",
    )


def add_history(home):
    """A month of made-up runs: a column that has begun to drift, a lost batch, and a load that broke."""

    def billing(run):
        faults = {
            "payments": {"drifted": max(run - 24, 0) * 243, "columns": "amount, currency"},
            "invoices": {"missing": 120 * (run in (17, 18))},
        }
        return [
            instance(checked(table, run, rows, **faults.get(table, {})), task_id="reconcile", map_index=index)
            for index, (table, rows) in enumerate(ROWS.items())
        ]

    def shipments(run):
        if run in (14, RUNS - 1):
            return [instance(None, "upstream_failed", "reconcile", try_number=0)]
        return [instance(checked("shipments", run, 96_214), task_id="reconcile")]

    with closing(sqlite3.connect(home / "airflow.db", timeout=60)) as database, database:
        for run_id, earlier in {"first": "-50 hours", "second": "-26 hours", "damaged": "-2 hours"}.items():
            database.execute(
                "UPDATE dag_run SET run_after = datetime(run_after, ?) WHERE run_id = ?", (earlier, run_id)
            )
    seed(home, "billing_to_lake", [billing(run) for run in range(RUNS)])
    seed(home, "logistics_hourly", [shipments(run) for run in range(RUNS)], every=timedelta(hours=1))


def draw(folder=PROJECT / "docs" / "images"):
    chromium = find_program("Chromium", "chromium", "chromium-browser")
    with tempfile.TemporaryDirectory(prefix="airflow-") as home, run_airflow(Path(home)) as airflow:
        for run_id in ("first", "second"):
            airflow.run("integrity_load_gate", run_id, damage="none")
        run = airflow.run("integrity_load_gate", "damaged", damage="both")
        add_history(airflow.home)
        with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
            page = browser.new_page(viewport={"width": 1900, "height": 1180})
            page.set_default_timeout(120_000)
            airflow.log_in(page, "admin")
            page.goto(f"{airflow.ui(run)}/tasks/reconcile_orders")
            page.get_by_text("Full report").wait_for()
            page.screenshot(path=folder / "airflow-task.png")
            page.set_viewport_size({"width": 1400, "height": 860})
            page.goto(f"{airflow.url}/plugin/integrity")
            page.frame_locator("iframe").frame_locator("iframe").locator(".overview").wait_for()
            page.screenshot(path=folder / "overview.png")


if __name__ == "__main__":
    draw()
