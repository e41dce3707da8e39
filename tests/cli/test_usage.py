"""The command line itself: help, and exit code 2."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from airflow_provider_integrity import Settings, __version__
from airflow_provider_integrity.cli.command_line import build_parser, parse

DOCS = Path(__file__).parents[2] / "docs"
PAIR = "reconcile --source source.csv --target copy.csv"


def commands(parser):
    yield parser
    for action in parser._subparsers._group_actions if parser._subparsers else ():
        for command in action.choices.values():
            yield from commands(command)


COMMANDS = {command.prog.removeprefix("integrity").strip(): command for command in commands(build_parser())}


def test_version(integrity):
    outcome = integrity("--version")
    assert (outcome.code, outcome.out) == (0, f"integrity {__version__}\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_the_page_and_explains_every_flag(integrity, name):
    outcome = integrity(f"{name} --help")
    assert outcome.code == 0
    assert outcome.out.startswith(f"usage: integrity {name}")
    assert max(map(len, outcome.out.splitlines())) <= 100
    assert all(action.help for action in COMMANDS[name]._actions if action.option_strings)


@pytest.mark.parametrize(("line", "listed"), [("", "reconcile"), ("lab", "simulate")])
def test_no_command_lists_the_commands(integrity, line, listed):
    outcome = integrity(line)
    assert outcome.code == 2
    assert listed in outcome.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reconsile", "Did you mean 'reconcile'?"),
        ("--quiet demo", "Options follow the command"),
        ("reconcile --sorce a.csv --target b.csv", "Did you mean '--source'?"),
        ("reconcile --source a.csv", "required: --target"),
        ("reconcile --source a.csv b.csv --target c.csv", "Put a glob"),
        (f"{PAIR} --max-k 5", "Did you mean '--max-keys'?"),
        (f"{PAIR} --max-keys=-1", "not a whole number from 0 up"),
        (f"{PAIR} --max-keys 1,5", "not a whole number"),
        (f"{PAIR} --threads 0", "from 1 up"),
        (f"{PAIR} --timeout nan", "not a number"),
        (f"{PAIR} --timeout soon", "not a number"),
        (f"{PAIR} --spec=", "the value is empty"),
        (f"{PAIR} --source-table t --source-query q", "not allowed with"),
        (f"{PAIR} --target changed.csv", "--target: it was given twice"),
        ("audit --conventions a.yml --conventions b.yml", "--conventions: it was given twice"),
        (f"{PAIR} --only-new", "--only-new needs --baseline"),
        (f"{PAIR} --update-baseline", "--update-baseline needs --baseline"),
        (f"{PAIR} --json-out - --html-out -", "cannot both write to standard output"),
        (f"{PAIR} --differences-out -", "takes a .parquet or .csv file"),
        ("audit --conventions c.yml --fail-on hihg", "Did you mean 'high'?"),
        ("repair --conventions c.yml --database d.duckdb --apply --dry-run", "not allowed with"),
        ("repair --conventions c.yml --database d.duckdb --undo=", "the value is empty"),
        ("repair --conventions c.yml --database d.duckdb --skip-changed", "--skip-changed needs --undo"),
        ("repair --conventions c.yml --database d.duckdb --out - --json-out -", "--json-out and --out cannot"),
    ],
)
def test_a_wrong_command_line(integrity, line, message):
    outcome = integrity(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("password", ["hunter2", "correct horse", "a \\"])
def test_a_wrong_command_line_shows_no_password(integrity, password):
    outcome = integrity(PAIR, f"postgresql://me:{password}@127.0.0.1/shop")
    assert outcome.code == 2
    assert "me:***@" in outcome.err


def test_numbers_and_choices_as_people_type_them():
    assert parse(["lab", "simulate", "--rows", "5,000,000"]).rows == 5_000_000
    assert parse(["lab", "simulate", "--rate", "0.07%"]).rate == 0.0007
    assert parse(["audit", "--conventions", "c.yml", "--fail-on", "HIGH"]).fail_on == "high"


def test_a_flag_overrides_its_environment_variable(monkeypatch, integrity):
    monkeypatch.setenv("INTEGRITY_THREADS", "3")
    assert parse(["demo"]).threads == 3
    assert parse(["demo", "--threads", "1"]).threads == 1
    monkeypatch.setenv("INTEGRITY_THREADS", "many")
    assert integrity("demo").code == 2


def test_the_docs_name_every_flag_and_no_other():
    flags = {flag for command in COMMANDS.values() for flag in command._option_string_actions if flag != "-h"}
    pages = "".join((DOCS / page).read_text() for page in ("command.md", "lab.md", "settings.md"))
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", pages)) == flags


def test_the_docs_name_every_setting():
    page = (DOCS / "settings.md").read_text()
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in page] == []
