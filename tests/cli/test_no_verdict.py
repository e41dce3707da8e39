"""Exit code 3: one message, no earlier verdict left behind, and no input written over."""

import errno
import json
import os
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity.api import reconcile as reconciling

CLEAN = "reconcile --source source.csv --target copy.csv --key id"


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def failing(monkeypatch):
    """Make the reconcile raise an error of the test's choice."""

    def install(error):
        def fail(*_, **__):
            raise error

        monkeypatch.setattr(reconciling, "reconcile", fail)

    return install


def test_an_error_replaces_the_earlier_verdict(integrity):
    line = f"{CLEAN} --json-out r.json --html-out r.html"
    assert integrity(line).code == 0
    outcome = integrity(f"{line} --key nmae")
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (3, "", 1)
    assert "Did you mean 'name'?" in outcome.err
    report = json.loads(Path("r.json").read_text())
    assert (report["kind"], "verdict" in report) == ("error", False)
    assert "nmae" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ZeroDivisionError("division by zero"), "Unexpected ZeroDivisionError"),
        (SystemExit(0), "Unexpected SystemExit"),
        (KeyboardInterrupt(), "Stopped by Ctrl-C"),
        (MemoryError(), "--memory-limit"),
        (OSError(errno.ENOSPC, "No space left on device", "spill"), "No space left on device: spill"),
    ],
)
def test_no_exception_passes_for_a_verdict(integrity, failing, error, message):
    failing(error)
    outcome = integrity(f"{CLEAN} --json-out -")
    assert (outcome.code, outcome.report["kind"], outcome.err.count("\n")) == (3, "error", 1)
    assert message in outcome.err
    assert message in outcome.report["message"]


def test_no_password_is_shown_even_in_a_traceback(integrity, failing):
    failing(ValueError("cannot log in with p@ss/word or p%40ss%2Fword"))
    outcome = integrity(
        "reconcile --target copy.csv --json-out - --traceback --source", "mysql://me:p%40ss%2Fword@127.0.0.1/shop"
    )
    assert "Traceback" in outcome.err
    assert "cannot log in with *** or ***" in outcome.err
    assert "word" not in outcome.out + outcome.err.replace("words", "")


@pytest.mark.parametrize("url", ["mysql:/me:horse-77@127.0.0.1/shop", "mysql://127.0.0.1/shop?access_token=horse-77"])
def test_a_password_is_blanked_wherever_its_url_holds_it(integrity, failing, url):
    failing(ValueError(f"{url} refused horse-77"))
    outcome = integrity("reconcile --target copy.csv --json-out - --source", url)
    assert "refused ***" in outcome.err
    assert "horse" not in outcome.out + outcome.err


def test_words_that_may_quote_data_follow_disclose(integrity, failing):
    failing(ValueError("cannot read 'bob'"))
    assert "bob" in integrity(CLEAN).err
    outcome = integrity(f"{CLEAN} --disclose keys --json-out - --traceback")
    assert "in fail" in outcome.err
    assert "bob" not in outcome.out + outcome.err


@pytest.mark.parametrize(("where", "code"), [("name = '{{ ds }}'", 3), ("name <> '{{ ds }}'", 1), ("name = 'ds'", 0)])
def test_a_template_that_selects_nothing_is_no_match(integrity, where, code):
    Path("spec.yml").write_text(f"where: {where}")
    outcome = integrity("reconcile --source source.csv --target changed.csv --spec spec.yml")
    assert (outcome.code, "only the operators render" in outcome.err) == (code, code == 3)


def test_a_message_cannot_drive_the_terminal(integrity):
    assert "\x1b" not in integrity("reconcile --target copy.csv --source", "\x1b[2Jgone.csv").err


@pytest.mark.parametrize("flag", ["--json-out", "--html-out", "--differences-out"])
@pytest.mark.parametrize(
    "output", ["source.csv", "./parts/../source.csv", "link.csv", "parts/new.csv", "spec.yml", "known"]
)
def test_an_output_that_is_an_input_is_refused(integrity, flag, output):
    Path("parts").mkdir()
    Path("copy.csv").rename("parts/1.csv")
    Path("link.csv").symlink_to("source.csv")
    Path("spec.yml").write_text("key: id")
    Path("known").write_text("{}")
    before = files()
    outcome = integrity(
        f"reconcile --source source.csv --target parts/*.csv --spec spec.yml --baseline known {flag} {output}"
    )
    assert (outcome.code, files()) == (3, before)
    assert "is the input" in outcome.err


@pytest.mark.parametrize("mistake", ["", "    intervall: closed_open\n", "  [unclosed\n"])
@pytest.mark.parametrize("output", ["dim.csv", "dim.yml"])
def test_a_file_that_the_conventions_name_is_safe_even_if_they_are_wrong(integrity, dimension, mistake, output):
    Path("dim.yml").write_text(Path("dim.yml").read_text() + mistake)
    before = files()
    assert (integrity(f"audit {dimension} --json-out {output}").code, files()) == (3, before)


@pytest.mark.parametrize(
    "line",
    [
        "repair --conventions dim.yml --database shop.duckdb --out shop.duckdb",
        "report source.csv --html-out source.csv",
        "reconcile --source shop.duckdb --source-table lake --target copy.csv --json-out lake.parquet",
        "reconcile --source shop.duckdb --source-query FROM\t'source.csv' --target copy.csv --json-out source.csv",
    ],
)
def test_other_inputs_are_safe(integrity, dimension, line):
    with duckdb.connect("shop.duckdb") as database:
        database.execute("COPY (FROM 'source.csv') TO 'lake.parquet'; CREATE VIEW lake AS FROM 'lake.parquet'")
    before = files()
    outcome = integrity("", *line.split(" "))
    assert (outcome.code, files()) == (3, before)
    assert "Choose another output path" in outcome.err


def test_the_error_still_reaches_the_other_output(integrity):
    Path("r.json").write_text('{"verdict": "match"}')
    assert integrity(f"{CLEAN} --json-out r.json --html-out source.csv").code == 3
    assert json.loads(Path("r.json").read_text())["kind"] == "error"


@pytest.mark.parametrize("conventions", ["absent.yml", "~nobody-at-all/dim.yml", ".", "x" * 300])
def test_conventions_that_cannot_be_read_still_give_the_error_report(integrity, conventions):
    assert integrity(f"audit --conventions {conventions} --json-out -").report["kind"] == "error"


def test_two_outputs_cannot_share_a_file(integrity):
    assert "same path" in integrity(f"{CLEAN} --json-out r --html-out ./r").err


@pytest.mark.parametrize("flag", ["--json-out", "--html-out", "--differences-out", "--update-baseline --baseline"])
@pytest.mark.parametrize("output", ["changed.csv/out.csv", "folder.csv"])
def test_an_unwritable_output_is_found_before_the_scan(integrity, failing, flag, output):
    Path("folder.csv").mkdir()
    failing(AssertionError("the scan started"))
    outcome = integrity(f"{CLEAN} {flag} {output}")
    assert outcome.code == 3
    assert f"Cannot write {output}" in outcome.err


def test_no_report_keeps_a_verdict_that_another_could_not_take(integrity):
    outcome = integrity(f"{CLEAN} --json-out r.json --html-out /dev/full")
    assert (outcome.code, outcome.out) == (3, "")
    assert "No space left" in outcome.err
    assert json.loads(Path("r.json").read_text())["kind"] == "error"


def test_with_no_room_for_the_error_the_earlier_verdict_is_removed(integrity, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = files()
    Path("r.json").write_text('{"verdict": "match"}')
    monkeypatch.setattr(os, "fsync", full)
    assert (integrity(f"{CLEAN} --json-out r.json").code, files()) == (3, before)


def test_a_failed_plan_leaves_no_earlier_script(integrity, dimension):
    Path("plan.sql").write_text("UPDATE dim SET until = NULL;")
    assert integrity(f"repair {dimension} --database absent.duckdb --out plan.sql").code == 3
    assert Path("plan.sql").read_text() == "-- This run made no script.\n"


@pytest.mark.parametrize(
    ("flags", "message"), [("--memory-limit lots", "memory_limit"), ("--temp-directory source.csv", "temp_directory")]
)
def test_the_limits_reach_the_engine(integrity, flags, message):
    outcome = integrity(f"{CLEAN} {flags}")
    assert outcome.code == 3
    assert message in outcome.err
