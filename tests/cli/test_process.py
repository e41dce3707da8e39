"""What only a real process shows: signals, locks, a full disk, closed pipes, crowds and imports."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity import lab

pytestmark = pytest.mark.heavy

CLEAN = "reconcile --source source.csv --target copy.csv --key id"
ENDLESS = "reconcile --source endless.duckdb --source-table numbers --target endless.duckdb --target-table numbers"


@pytest.fixture(autouse=True)
def scratch(folder, monkeypatch):
    """The processes' temporary folder. Each test must leave it empty, and no draft beside an output."""
    (folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "scratch"))
    yield folder / "scratch"
    assert [*(folder / "scratch").iterdir(), *folder.glob(".integrity*")] == []


@pytest.fixture
def endless():
    with duckdb.connect("endless.duckdb") as database:
        database.execute("CREATE VIEW numbers AS FROM range(1000000000000000)")
    Path("r.json").write_text('{"verdict": "match"}')
    return f"{ENDLESS} --json-out r.json --threads 1"


@contextmanager
def started(line, *, python=(), **options):
    command = [sys.executable, *python, "-m", "airflow_provider_integrity", *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **{**pipes, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(line, **options):
    with started(line, **options) as process:
        out, err = process.communicate(timeout=120)
    return process.returncode, out, err


def wait_for_the_scan(process):
    assert any("SUM(" in line.upper() for line in process.stderr)
    time.sleep(0.3)


def report():
    return json.loads(Path("r.json").read_text())


@pytest.mark.parametrize(("number", "name"), [(signal.SIGTERM, "SIGTERM"), (signal.SIGINT, "Ctrl-C")])
def test_a_signal_in_the_middle_of_a_query(endless, number, name):
    with started(f"{endless} --show-sql") as process:
        wait_for_the_scan(process)
        process.send_signal(number)
        process.send_signal(number)  # an impatient second one must not cut the clean-up short
        assert process.wait(timeout=60) == 3
        out, err = process.stdout.read(), process.stderr.read()
    assert (out, "Traceback" in err) == ("", False)
    assert err.splitlines()[-1].startswith(f"error: Stopped by {name}")
    assert (report()["kind"], report()["retryable"]) == ("error", True)


def test_even_sigkill_leaves_no_earlier_verdict(endless):
    Path("own").mkdir()
    with started(f"{endless} --show-sql --temp-directory own") as process:
        wait_for_the_scan(process)
    assert (process.returncode, report()["kind"]) == (-signal.SIGKILL, "error")


def test_a_query_that_ignores_its_cancel_does_not_keep_the_process(folder):
    program = """
import threading, sys
from airflow_provider_integrity import IntegrityError
from airflow_provider_integrity.api import reconcile as reconciling
from airflow_provider_integrity.cli import main

def stuck(*_, **__):
    threading.Thread(target=threading.Event().wait).start()
    raise IntegrityError("The server does not answer.")

reconciling.reconcile = stuck
sys.exit(main())
"""
    ended = subprocess.run([sys.executable, "-c", program, *CLEAN.split(), "--quiet"], capture_output=True, timeout=60)
    message = b"error: The server does not answer. While checking: source.csv against copy.csv\n"
    assert (ended.returncode, ended.stderr) == (3, message)


def test_a_time_out(endless):
    code, _, err = finished(f"{endless} --timeout 0.5 --quiet")
    assert (code, report()["kind"]) == (3, "error")
    assert "time-out of 0.5 s" in err


def test_a_locked_database_is_waited_for_but_not_for_ever():
    line = "reconcile --source shop.duckdb --source-table people --target copy.csv"
    with duckdb.connect("shop.duckdb") as writer:
        writer.execute("CREATE TABLE people AS FROM 'source.csv'")
        code, _, err = finished(f"{line} --lock-wait 0.3")
        assert code == 3
        assert "locked by another process" in err
        with started(f"{line} --lock-wait 40") as process:
            assert process.stderr.readline().startswith("[")  # progress: it has waited for two seconds
            writer.close()
            assert process.wait(timeout=120) == 0


@pytest.mark.parametrize("flag", ["--json-out r.json", "--json-out r.json --max-keys 0 --differences-out keys.csv"])
def test_a_full_disk(flag):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    lab.simulate("pair", 5_000, rate=0.2)
    Path("r.json").write_text('{"verdict": "match"}')
    line = f"reconcile --source pair/source.parquet --target pair/target.parquet --key order_id --quiet {flag}"
    # The limit would also cut short the files of Python's cache and of coverage.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("COV")}
    code, out, err = finished(line, python=["-B"], env=plain, preexec_fn=limit_file_size)
    assert (code, out, err.count("\n"), report()["kind"]) == (3, "", 1, "error")
    assert "File too large" in err
    assert not Path("keys.csv").exists()


@pytest.mark.parametrize(("closed", "code"), [("stdout", 3), ("stderr", 0)])
def test_a_closed_pipe(closed, code):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        outcome = finished(f"{CLEAN} --show-sql --json-out r.json", **{closed: pipe})
    assert (outcome[0], report()["kind"]) == (code, "error" if code else "reconcile")
    assert "Traceback" not in (outcome[2] or "")


def test_a_verdict_on_standard_output_stands_when_standard_error_is_full():
    with Path("/dev/full").open("w") as full:
        code, out, _ = finished(f"{CLEAN} --json-out - --quiet", stderr=full)
    assert (code, json.loads(out)["verdict"]) == (0, "match")


@pytest.mark.slow
def test_twenty_gates_at_once_on_one_database():
    with duckdb.connect("shop.duckdb") as database:
        database.execute("CREATE TABLE people AS FROM 'source.csv'")
    line = "reconcile --source shop.duckdb --source-table people --key id --json-out r.json --target"
    with ExitStack() as stack:
        gates = [stack.enter_context(started(f"{line} {target}")) for target in ["copy.csv", "changed.csv"] * 10]
        verdicts = [(gate.communicate(timeout=300)[0].partition(":")[0], gate.returncode) for gate in gates]
    assert verdicts == [("MATCH", 0), ("DIVERGENT", 1)] * 10
    assert report()["kind"] == "reconcile"


@pytest.mark.parametrize(
    ("line", "unused"),
    [
        ("--help", {"duckdb", "sqlglot", "pydantic"}),
        (CLEAN, {"pandas", "pyarrow", "numpy", "jinja2", "rich", "fsspec"}),
        ("audit --conventions dim.yml --html-out r.html", {"pandas"}),
    ],
)
def test_a_command_imports_only_what_it_needs(dimension, line, unused):
    code, _, err = finished(line, python=["-X", "importtime"])
    imported = {row.rpartition("|")[2].strip().partition(".")[0] for row in err.splitlines()}
    assert (code, "argparse" in imported) == (0, True)
    assert imported & {"airflow", *unused} == set()


def test_an_airflow_connection(monkeypatch, tmp_path_factory, folder):
    with duckdb.connect("shop.duckdb") as database:
        database.execute("CREATE TABLE people AS FROM 'source.csv'")
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow")))
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "duckdb", "host": str(folder / "shop.duckdb")}))
    code, out, _ = finished(
        "reconcile --source conn:shop --source-table people --target changed.csv --key id --json-out -"
    )
    assert (code, json.loads(out)["totals"]["drifted"]) == (1, 1)


def test_an_input_and_an_output_on_an_object_store(s3, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path_factory.mktemp("airflow")))
    s3.filesystem.pipe_file(f"{s3.name}/in/changed.csv", Path("changed.csv").read_bytes())
    bucket = f"s3://{s3.name}"
    code, out, _ = finished(f"reconcile --source source.csv --target {bucket}/in/ --key id --json-out {bucket}/r.json")
    assert (code, out.partition(":")[0]) == (1, "DIVERGENT")
    assert json.loads(s3.filesystem.cat_file(f"{s3.name}/r.json"))["totals"]["drifted"] == 1


HOST_PROGRAM = """
import gc, os, signal, sys

def state():
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "gc": (gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "streams": [(stream, stream.errors, os.fstat(stream.fileno()).st_ino) for stream in (sys.stdout, sys.stderr)],
    }

signal.signal(signal.SIGTERM, lambda *_: None)
before = state()
from airflow_provider_integrity.cli import main
codes = [main(line.split()) for line in sys.argv[1:]]
changed = [name for name, value in state().items() if value != before[name]]
os.write(2, f"{codes} {changed}".encode())
os._exit(0)
"""


@pytest.mark.parametrize(("output", "codes"), [("out.txt", [0, 3, 2]), ("/dev/full", [3, 3, 2])])
def test_a_program_that_calls_main_keeps_its_state(output, codes):
    with Path(output).open("w") as stdout:
        command = [sys.executable, "-c", HOST_PROGRAM, CLEAN, f"{CLEAN} --spec absent.yml", "reconsile"]
        ended = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)
    assert ended.stderr.splitlines()[-1] == f"{codes} []"
