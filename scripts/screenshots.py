"""Redraw docs/images from real runs on made-up data. Needs Chromium on PATH."""

import argparse
import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import airflow_screenshot
import duckdb
from playwright.sync_api import sync_playwright

from airflow_provider_integrity import Side, audit, lab, plan_repair, reconcile
from airflow_provider_integrity.model.conventions import load_conventions
from airflow_provider_integrity.model.result import Result
from airflow_provider_integrity.report import render_html

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
WIDTH = 1120

# A migration with the usual faults: a lost batch, rounded amounts, clipped names and a trailing no-break space.
MIGRATION = """
CREATE TABLE orders AS
SELECT n AS order_id,
       ['Ana Silva', 'Bo Chen', 'Noor Haddad', 'Eva Novak'][n % 4 + 1]
           || CASE WHEN n % 9000 = 41 THEN ' & Partners Trading' ELSE '' END AS customer,
       ['paid', 'shipped', 'returned'][n % 3 + 1] AS status,
       CAST(n * 7919 % 50000 / 100 + 5 AS DECIMAL(12, 2)) AS amount,
       DATE '2026-01-01' + CAST(n // 2000 AS INTEGER) AS order_date
FROM range(1, 250001) AS numbers(n);
COPY orders TO 'orders.parquet';
COPY (SELECT order_id AS payment_id, amount FROM orders WHERE status <> 'returned') TO 'payments.parquet';
COPY (SELECT order_id AS refund_id, amount FROM orders WHERE status = 'returned') TO 'refunds.parquet';
CREATE TABLE payments AS FROM 'payments.parquet';
CREATE TABLE refunds AS FROM 'refunds.parquet';
DELETE FROM orders WHERE order_id BETWEEN 180001 AND 180120;
UPDATE orders SET customer = left(customer, 20);
UPDATE orders SET amount = round(amount) WHERE order_id % 6000 = 17;
UPDATE orders SET status = status || chr(160) WHERE order_id % 20000 = 29;
"""
# One load that closed no version, and a version that was closed early.
BAD_LOADS = """
UPDATE dim_customer SET valid_to = NULL, is_current = true WHERE valid_to = '2025-03-01 06:00:00';
UPDATE dim_customer SET valid_to = valid_to - INTERVAL 20 HOUR
WHERE customer_sk = (SELECT min(customer_sk) FROM dim_customer WHERE valid_to = '2025-01-22 06:00:00');
"""


def reconcile_table(table: str, key: str, total: str) -> Result:
    spec = {"key": key, "aggregates": [{"name": total, "expr": "SUM(amount)"}]}
    return reconcile(f"{table}.parquet", Side("migrated.duckdb", table=table), spec)


def run_everything() -> dict[str, tuple[list[Result], int]]:
    """Each picture's results, and how much of the page it shows."""
    with duckdb.connect("migrated.duckdb") as connection:
        connection.execute(MIGRATION)
    orders = reconcile_table("orders", "order_id", "revenue")
    others = [reconcile_table("payments", "payment_id", "paid"), reconcile_table("refunds", "refund_id", "refunded")]
    conventions = load_conventions(lab.seed("warehouse.duckdb").conventions)
    conventions.dimensions = {"dim_customer": conventions.dimensions["dim_customer"]}
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.execute(BAD_LOADS)
    findings = audit(conventions, "warehouse.duckdb")
    plan = plan_repair(conventions, "warehouse.duckdb")
    return {
        "reconcile": ([orders], 1270),
        "audit": ([findings], 1290),
        "repair": ([plan], 1100),
        "sign-off": ([orders, *others, findings], 985),
    }


def draw_reports(folder: Path) -> None:
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        sys.exit("No Chromium is on PATH. Install it, as with `apt-get install chromium`.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        pictures = run_everything()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for name, (results, height) in pictures.items():
            page = browser.new_page(viewport={"width": WIDTH, "height": height})
            page.set_content(render_html(results))
            page.screenshot(path=folder / f"{name}.png")
            print(folder / f"{name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=IMAGES)
    parser.add_argument("--no-airflow", action="store_true", help="leave out the pictures that need a running Airflow")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    draw_reports(args.folder.resolve())
    if not args.no_airflow:
        airflow_screenshot.draw(args.folder)


if __name__ == "__main__":
    main()
