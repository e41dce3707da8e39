"""The report of an error names what was being checked."""

import socket
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "subject"),
    [
        ("reconcile --source source.csv --target copy.csv --key absent", "source.csv against copy.csv"),
        (
            "reconcile --source a.duckdb --source-table orders --target b.duckdb --target-query SELECT'private'",
            "orders in a.duckdb against a query on b.duckdb",
        ),
        ("audit --conventions absent.yml", "the dimensions of absent.yml"),
        ("repair --conventions absent.yml --database a.duckdb", "the dimensions of absent.yml in a.duckdb"),
    ],
)
def test_in_every_form(integrity, line, subject):
    outcome = integrity(f"{line} --json-out - --html-out r.html --disclose counts")
    assert (outcome.code, outcome.report["subject"]) == (3, subject)
    assert f"While checking: {subject}" in outcome.err
    assert f'<p class="subject">{subject}</p>' in Path("r.html").read_text()
    Path("r.json").write_text(outcome.out)
    assert f"While checking: {subject}" in integrity("report r.json").out


@pytest.mark.parametrize(("login", "settings"), [("me:hun@t/er?2=@", ""), ("", "?password=hunter2&sslkey=hunter2")])
def test_with_no_password(integrity, login, settings):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{held.getsockname()[1]}/shop"
        source = f"postgresql://{login}{place}{settings}"
        outcome = integrity(
            "reconcile --target copy.csv --json-out - --source-table t --spec absent.yml --source", source
        )
    assert outcome.report["subject"] == f"t in postgresql://{place} against copy.csv"
    assert "hun" not in outcome.out + outcome.err
