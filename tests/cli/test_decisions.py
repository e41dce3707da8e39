"""Finishing a repair with `--decisions-out` and `--decisions`, by the commands that are printed."""

import shlex
from pathlib import Path

import duckdb

WHERE = "--conventions star.yml --database star.duckdb"


def test_from_the_lab_to_a_healthy_star(integrity, monkeypatch):
    def follow(outcome, word):
        words = shlex.split(next(line for line in reversed(outcome.out.splitlines()) if word in line))
        if "=" in words[0]:
            monkeypatch.setenv(*words.pop(0).split("="))
        return integrity("", *words[1:])

    listed = follow(integrity("lab faults --database star.duckdb --copies 1 --only inserted_again"), "repair")
    file = Path("star.decisions.yml")
    file.write_text(edited := file.read_text().replace("    choice: leave", "    choice: keep_first"))
    for flag in ("--decisions-out", "--out", "--json-out"):
        refused = integrity(f"repair {WHERE} {flag} {file}")
        assert (refused.code, file.read_text()) == (3, edited)
        assert "decisions that have been edited" in refused.err

    assert follow(follow(listed, "--decisions "), "--apply").code == 0
    with duckdb.connect("star.duckdb", read_only=True) as database:
        for table in ("dim_customer", "fact_sales"):
            rows = (database.sql(f"FROM {schema}.{table} ORDER BY ALL").fetchall() for schema in ("main", "healthy"))
            assert next(rows) == next(rows)


def test_decisions_are_written_to_a_file_by_a_plan(integrity):
    assert integrity(f"repair {WHERE} --decisions-out -").code == 2
    assert integrity(f"repair {WHERE} --decisions-out left.yml --undo 0123456789ab").code == 2
