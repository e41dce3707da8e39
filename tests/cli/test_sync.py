import json
import shlex
from pathlib import Path

import duckdb
import pytest

SYNC = "sync --source source.csv --target shop.duckdb --target-table people --key id"
BEFORE = [(1, "ann"), (2, "rob"), (9, "extra")]


@pytest.fixture(autouse=True)
def _target(folder):
    with duckdb.connect("shop.duckdb") as database:
        database.execute("CREATE TABLE people (id INTEGER, name TEXT)")
        database.executemany("INSERT INTO people VALUES (?, ?)", BEFORE)


def rows():
    with duckdb.connect("shop.duckdb", read_only=True) as database:
        return database.sql("FROM people ORDER BY ALL").fetchall()


def test_each_step_prints_the_command_for_the_next(integrity, monkeypatch):
    def follow(outcome):
        interlock, _, command, *words = shlex.split(outcome.out.strip().splitlines()[-1])
        monkeypatch.setenv(*interlock.split("="))
        return integrity(command, *words)

    planned = integrity(
        f"{SYNC} --delete-extra --max-change 3 --out sync.sql --json-out plan.json --html-out plan.html"
    )
    report = json.loads(Path("plan.json").read_text())
    wanted = {
        "format": 1,
        "kind": "sync",
        "applied": False,
        "rows_changed": 3,
        "inserted": 1,
        "updated": 1,
        "deleted": 1,
    }
    assert (planned.code, {name: report[name] for name in wanted}, rows()) == (0, wanted, BEFORE)
    assert report["digest"] in Path("sync.sql").read_text() and report["digest"] in Path("plan.html").read_text()
    applied = follow(planned)
    assert (applied.code, rows()) == (0, [(1, "ann"), (2, "bob"), (3, "cy")])
    assert (follow(applied).code, rows()) == (0, BEFORE)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--apply", "INTEGRITY_ALLOW_APPLY"),
        ("--undo 0123456789ab", "undo:0123456789ab"),
        ("--max-change 1", "max_change"),
    ],
)
def test_a_refusal_exits_with_3_and_changes_nothing(integrity, flags, words):
    refused = integrity(f"{SYNC} {flags}")
    assert (refused.code, words in refused.err, rows()) == (3, True, BEFORE)


def test_a_plan_needs_a_source_and_no_output_replaces_an_input(integrity):
    assert integrity("sync --target shop.duckdb --target-table people").code == 2
    assert "is the input" in integrity(f"{SYNC} --out source.csv").err
    assert integrity(f"{SYNC} --rows-out rows.parquet").code == 0
    assert duckdb.sql("FROM 'rows.parquet' ORDER BY id").fetchall() == [(2, "bob"), (3, "cy")]
