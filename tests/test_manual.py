"""The manual's examples run, and its links lead somewhere. Those with a DAG are run in tests/airflow."""

import re
import shlex
from pathlib import Path

import duckdb
import pytest
import yaml

from airflow_provider_integrity import reconcile
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.lab import corrupt, seed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name: a damaged warehouse, its conventions, and one order three times over."""
    monkeypatch.chdir(tmp_path)
    lab = seed("warehouse.duckdb", members=60)
    corrupt(lab.database, copies=1, only=["overlap"])
    Path("conventions.yml").write_text(lab.conventions.read_text())
    with duckdb.connect(lab.database) as connection:
        connection.execute("CREATE TABLE orders AS SELECT 1 AS order_id, 9.99 AS amount")
        connection.execute("COPY orders TO 'orders.csv'; COPY orders TO 'orders.parquet'")


@pytest.mark.parametrize(
    ("page", "exits"),
    [
        ("README.md", [0, 0, 1]),
        ("docs/command.md", [0, 0, 1, 0]),
        ("docs/baselines.md", [1, 0]),
    ],
)
def test_a_pages_commands_run(folder, capsys, page, exits):
    lines = re.findall(r"^(?:\$ )?integrity (?!demo)(.*)", "".join(blocks(page, "sh|bash|console")), re.MULTILINE)
    codes = []
    for line in lines:
        command, _, redirected = line.partition(" > ")
        codes.append(main(shlex.split(command)))
        printed = capsys.readouterr().out
        if redirected:
            Path(redirected).write_text(printed)
    assert codes == exits


@pytest.mark.parametrize(
    ("page", "index", "holds"),
    [
        ("README.md", 1, "not result.passed"),
        ("docs/audit.md", 0, "result.totals['overlapping_windows']"),
        ("docs/repair.md", 0, "plan.closed['overlapping_windows']"),
        ("docs/settings.md", 0, "result.passed"),
    ],
)
def test_a_pages_python_runs(folder, page, index, holds):
    names = {}
    exec(blocks(page, "python")[index], names)
    assert eval(holds, names)


def test_the_example_spec_forgives_what_it_says():
    row = "SELECT 1 AS order_id, DATE '2026-02-01' AS order_date, 'paid' AS status, order_date AS updated_at, {}"
    source = "1.5 AS amount, 2.00 AS price, 'Ann' AS name, TIMESTAMP '2026-02-01 13:00:00' AS seen_at"
    target = "1.5 AS amount_usd, 2.01 AS price, ' ANN' AS name, TIMESTAMPTZ '2026-02-01 12:00:01Z' AS seen_at"
    target += ", order_date AS loaded_at"
    sides = [duckdb.sql(row.format(cells)).to_arrow_table() for cells in (source, target)]
    assert reconcile(*sides, yaml.safe_load(blocks("docs/spec.md", "yaml")[0])).passed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(link)
    assert broken == []
