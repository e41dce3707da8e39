"""The manual's examples run, and its links lead somewhere. The reference pages' DAGs are run in tests/airflow."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import pytest
import yaml

import airflow_provider_integrity
from airflow_provider_integrity import IntegrityError, Side, audit, reconcile, report
from airflow_provider_integrity.cli import main
from airflow_provider_integrity.lab import corrupt, seed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = {"README.md", "tutorial.md", "engine-guide.md", "architecture.md", "development.md"}
DIGEST = re.compile(r"(?<=Repair )[0-9a-f]{12}")
PROGRESS = re.compile(r"\[ *\d+ s\] ")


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
        connection.execute("ATTACH 'old.duckdb' AS old; CREATE TABLE old.orders AS FROM orders")


@pytest.mark.parametrize(
    ("page", "exits"),
    [
        ("README.md", [0, 0, 0, 0, 1]),
        ("docs/command.md", [0, 0, 1, 0]),
        pytest.param("docs/doctor.md", [0], marks=pytest.mark.slow),
        ("docs/baselines.md", [1, 0]),
        ("docs/runbook.md", [0, 0]),
        ("docs/sync.md", [0]),
        ("docs/reports.md", [0, 0]),
        ("docs/upgrading.md", [0]),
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
        pytest.param("docs/doctor.md", 0, "result.passed and not wrong", marks=pytest.mark.slow),
        ("docs/python.md", 0, "result.passed"),
        ("docs/python.md", 1, "result.passed and result.source.rows == 1"),
        ("docs/python.md", 2, "len(result.to_pandas()) == 2"),
        ("docs/python.md", 3, "worst.severity == 'critical' and len(versions) > 1"),
        ("docs/python.md", 4, "plan.closed['overlapping_windows'] and applied.applied and undone.undone"),
        ("docs/python.md", 5, "plan.inserted == 1 and applied.applied and undone.undone"),
        ("docs/python.md", 6, "report.load_report('audit.json').disclosure == 'counts'"),
        ("docs/python.md", 7, "message.startswith('There is no table')"),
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


def test_the_example_filter_and_aggregate_run(folder):
    result = reconcile("orders.csv", "orders.parquet", yaml.safe_load(blocks("docs/expressions.md", "yaml")[0]))
    assert [(total.name, total.target, total.passed) for total in result.aggregates] == [("revenue", "9.99", True)]


def test_the_api_page_has_every_exported_name():
    page = (ROOT / "docs/python.md").read_text()
    names = [*airflow_provider_integrity.__all__, *report.__all__, "IntegrityHook"]
    assert [name for name in names if not re.search(rf"`{name}[`(]", page)] == []


def test_the_readme_leads_to_every_page():
    index = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in index] == []


def test_each_reference_page_opens_with_an_example():
    openings = {page: page.read_text().partition("\n## ")[0] for page in PAGES if page.name not in GUIDES}
    assert [page.name for page, opening in openings.items() if "```" not in opening] == []


def test_the_architecture_page_names_each_package_and_only_files_that_exist():
    package = Path(airflow_provider_integrity.__file__).parent
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text()))
    assert {f"{file.parent.name}/" for file in package.glob("*/__init__.py")} <= paths
    assert [path for path in paths if not (package / path).exists() and not (ROOT / path).exists()] == []


# Pages that show a shell session


def follow(page):
    """Do as a reader would, in one shell: save each file, type each command, and compare what it prints."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "INTEGRITY"))}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    steps = re.findall(r"(?:as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    shown_digest = real_digest = ""
    statuses = []
    with subprocess.Popen(["bash"], env=environment, text=True, **pipes) as shell:
        for file, language, text in steps:
            if file:
                Path(file).write_text(text)
                continue
            assert language in ("console", "sh"), text  # sh installs the package, which `make check-install` tries
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                status, printed = type_in(shell, command.replace(shown_digest, real_digest))
                if not real_digest and (planned := DIGEST.search(printed)):  # it depends on the database's path
                    shown_digest, real_digest = DIGEST.search(shown)[0], planned[0]
                parts = re.split(r"\.\.\.\n", shown.replace(shown_digest, real_digest))
                assert re.fullmatch(".*".join(map(re.escape, parts)), printed, re.DOTALL), f"$ {command}\n{printed}"
                statuses.append(status)
    return statuses


def type_in(shell, command):
    """Its exit status, which stays in `$?`, and what it printed but for progress."""
    print(f'{{ {command}; }} </dev/null; status=$?; echo "exit status $status"; (exit $status)', file=shell.stdin)
    shell.stdin.flush()
    printed = ""
    for line in shell.stdout:
        if ended := re.fullmatch(r"(.*)exit status (\d+)\n", line):
            return int(ended[2]), printed + ended[1]
        printed += "" if PROGRESS.match(line) else line
    pytest.fail(f"The shell ended at: {command}\n{printed}")


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed = [status for status in follow("docs/tutorial.md") if status]
    # Two reconciles, the audit, the apply with no digest, the audit after the undo, and the migration.
    assert failed == [1, 1, 1, 3, 1, 1]


def test_the_example_failure_prints_what_it_shows(folder):
    assert follow("docs/failures.md") == [3, 0]


# The engine guide

ACME = "acme:///warehouse.duckdb"
# For each type that the guide claims, values of which no two are the same.
ACME_VALUES = {
    "BOOLEAN": ["true", "false"],
    "INTEGER": ["0", "-1", "2147483647"],
    "BIGINT": ["-9223372036854775808", "9223372036854775806", "9223372036854775807"],
    "DECIMAL(38, 0)": ["0", "10", "100", "9" * 38],
    "DECIMAL(10, 2)": ["0", "-0.5", "0.05", "1", "10", "100.10"],
    "DECIMAL(3, 3)": ["0", "-0.5", "0.5", "0.001"],
    "DOUBLE": ["0", "0.3", "0.30000000000000004", "1e20", "5e-324", "nan", "inf", "-inf"],
    "VARCHAR COLLATE NOCASE": ["", " ", "a", "A", "a ", "a|", "~N", "NULL", "\u00e9", "e\u0301"],
    "DATE": ["2026-03-08", "0044-03-15", "0044-03-15 (BC)", "12026-03-08", "infinity", "-infinity"],
    "TIMESTAMP": ["2026-03-08", "2026-03-08 00:00:00.000001", "2026-03-08 00:00:10.5", "0044-03-15 (BC)", "infinity"],
    "TIMESTAMPTZ": ["2026-03-08 01:00:00Z", "2026-03-08 01:00:00+01", "2026-03-08 01:00:00.25Z", "-infinity"],
}


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """The guide's engine, installed with the guide's entry point."""
    monkeypatch.chdir(tmp_path)
    Path("acme_integrity.py").write_text(blocks("docs/engine-guide.md", "python")[0])
    [(group, entries)] = tomllib.loads(blocks("docs/engine-guide.md", "toml")[0])["project"]["entry-points"].items()
    record = Path("acme_integrity-1.dist-info")
    record.mkdir()
    (record / "METADATA").write_text("Name: acme-integrity\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[{group}]\nacme = {entries['acme']}\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_the_guides_engine_imports_only_what_is_public():
    modules = re.findall(r"airflow_provider_integrity\S*", blocks("docs/engine-guide.md", "python")[0])
    assert {module.partition(".")[2] for module in modules} == {"probe.engines", "probe.sql", "probe.types"}


def test_the_guides_engine_audits_as_the_built_in_one_does(folder, acme):
    names = {}
    exec(blocks("docs/engine-guide.md", "python")[1], names)
    pushed_down, expected = names["history"], audit("conventions.yml", "warehouse.duckdb")

    assert {dimension.path for dimension in pushed_down.dimensions} == {"pushdown"}
    assert pushed_down.totals["overlapping_windows"]
    assert [(found.id, found.windows, found.impact) for found in pushed_down.findings] == [
        (found.id, found.windows, found.impact) for found in expected.findings
    ]


@pytest.mark.parametrize("native", ACME_VALUES)
def test_the_guides_engine_tells_every_value_from_every_other(acme, native):
    with duckdb.connect("warehouse.duckdb") as connection:
        connection.execute(f"CREATE TABLE t (id INTEGER, v {native}); CREATE TABLE changed (id INTEGER, v {native})")
        values = [*ACME_VALUES[native], None]
        pairs = list(enumerate((one, other) for one in values for other in values))
        connection.executemany("INSERT INTO t VALUES (?, ?)", [(id_, one) for id_, (one, _) in pairs])
        connection.executemany("INSERT INTO changed VALUES (?, ?)", [(id_, other) for id_, (_, other) in pairs])
        connection.execute("COPY t TO 't.parquet'")

    same = reconcile("t.parquet", Side(ACME, "t"), key="id")
    assert same.passed
    assert same.target.rows_moved == (len(pairs) if native == "DOUBLE" else 0)

    changed = reconcile("t.parquet", Side(ACME, "changed"), key="id")
    assert [found.key["id"] for found in changed.differences] == [id_ for id_, (one, other) in pairs if one != other]


def test_the_guides_engine_names_a_missing_table(folder, acme):
    with pytest.raises(IntegrityError, match="Did you mean 'orders'"):
        reconcile("orders.parquet", Side(ACME, "order"))


@pytest.mark.slow
def test_the_guides_engine_passes_the_guides_conformance_test(folder, acme):
    names = {}
    exec(blocks("docs/engine-guide.md", "python")[2], names)
    assert names["result"].engine == "acme"


def test_the_guides_declaration_is_valid():
    names = {"__name__": "acme"}
    exec(blocks("docs/engine-guide.md", "python")[3], names)
    assert names["DECLARATION"].engine == "acme.engine:AcmeEngine"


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
