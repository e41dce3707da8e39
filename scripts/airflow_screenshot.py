"""Redraw docs/images/airflow-task.png from a real Airflow that has just quarantined a load."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PROJECT = Path(__file__).resolve().parents[1]


def draw(picture=PROJECT / "docs" / "images" / "airflow-task.png"):
    sys.path.append(str(PROJECT))
    from tests.support.airflow_server import run_airflow
    from tests.support.servers_launch import find_program

    chromium = find_program("Chromium", "chromium", "chromium-browser")
    with tempfile.TemporaryDirectory(prefix="airflow-") as home, run_airflow(Path(home)) as airflow:
        run = airflow.run("integrity_load_gate", damage="both")
        with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
            page = browser.new_page(viewport={"width": 1900, "height": 1180})
            page.set_default_timeout(120_000)
            airflow.log_in(page, "admin")
            page.goto(f"{airflow.url}{run.replace('dagRuns', 'runs')}/tasks/reconcile_orders")
            page.get_by_text("Full report").wait_for()
            page.screenshot(path=picture)


if __name__ == "__main__":
    draw()
