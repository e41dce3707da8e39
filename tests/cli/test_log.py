"""Standard error: progress and JSON lines."""

import io
import json
import sys
import threading

import pytest

from airflow_provider_integrity.cli import console
from airflow_provider_integrity.cli.command_line import parse

CHANGED = "reconcile --source source.csv --target changed.csv --key id"


class Screen(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty, self.written = lambda: terminal, threading.Event()

    def flush(self):
        self.written.set()


@pytest.mark.parametrize(
    ("terminal", "ending"), [(False, " s] Comparing checksums\n"), (True, " s] Comparing checksums\r\x1b[K")]
)
def test_a_long_run_shows_its_stage(monkeypatch, capsys, terminal, ending):
    monkeypatch.setattr(console, "SILENT_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen(terminal))
    speaker = console.Console(parse(["demo"]), "run")
    with speaker.showing_progress():
        speaker.progress("comparing checksums")
        assert screen.written.wait(30)
    assert screen.getvalue().endswith(ending)
    assert capsys.readouterr().out == ""


def test_what_libraries_print_stays_off_standard_output(capsys):
    with console.Console(parse(["demo"]), "run").showing_progress():
        print("a library's log")
    assert capsys.readouterr() == ("", "a library's log\n")


def test_json_lines_share_the_reports_run_id(integrity):
    outcome = integrity(f"{CHANGED} --log-format json --show-sql --json-out -")
    lines = [json.loads(line) for line in outcome.err.splitlines()]
    assert {line["run_id"] for line in lines} == {outcome.report["run_id"]}
    assert {line["event"] for line in lines} == {"start", "progress", "sql", "verdict", "finish"}
    assert (lines[0]["command"], lines[-2]["verdict"], lines[-1]["exit_code"]) == ("reconcile", "divergent", 1)


def test_an_error_is_a_json_line_too(integrity):
    outcome = integrity(f"{CHANGED} --log-format json --quiet --spec absent.yml")
    start, error, finish = map(json.loads, outcome.err.splitlines())
    assert (start["event"], error["retryable"], finish["exit_code"]) == ("start", False, 3)
    assert "absent.yml" in error["message"]
