"""reconcile, audit, explain, infer and report."""

import json
from pathlib import Path

import duckdb
import pytest

CLEAN = "reconcile --source source.csv --target copy.csv --key id"
CHANGED = "reconcile --source source.csv --target changed.csv --key id"


def test_a_match(integrity):
    outcome = integrity(CLEAN)
    assert outcome.code == 0
    assert outcome.out.startswith("MATCH")


def test_a_divergence_in_every_report(integrity):
    outcome = integrity(f"{CHANGED} --json-out out/r.json --html-out out/r.html --differences-out out/keys.csv")
    assert outcome.code == 1
    assert outcome.out.startswith("DIVERGENT")
    (difference,) = json.loads(Path("out/r.json").read_text())["differences"]
    assert difference["columns"] == {"name": {"source": "bob", "target": "rob"}}
    assert "divergent" in Path("out/r.html").read_text().lower()
    assert "drifted" in Path("out/keys.csv").read_text()
    assert sorted(path.name for path in Path("out").iterdir()) == ["keys.csv", "r.html", "r.json"]


@pytest.mark.parametrize("output", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_holds_only_the_json(integrity, output):
    outcome = integrity(f"{CHANGED} --json-out {output} --show-sql --max-keys 0 --run-id nightly-7")
    assert outcome.code == 1
    assert outcome.report["totals"]["drifted"] == 1
    assert (outcome.report["differences"], outcome.report["run_id"]) == ([], "nightly-7")
    assert "SELECT" in outcome.err
    assert "DIVERGENT" in outcome.err


def test_tables_queries_and_a_spec(integrity):
    with duckdb.connect("shop.duckdb") as database:
        database.execute("CREATE TABLE people AS FROM 'source.csv'")
    Path("spec.yml").write_text("key: id\naggregates: [{name: ids, expr: SUM(id)}]")
    line = "reconcile --source shop.duckdb --source-table people --target shop.duckdb --spec spec.yml --json-out -"
    outcome = integrity(line, "--target-query", "SELECT * FROM people WHERE id < 3")
    assert (outcome.code, outcome.report["totals"]["missing"]) == (1, 1)
    assert [(each["name"], each["passed"]) for each in outcome.report["aggregates"]] == [("ids", False)]


@pytest.mark.parametrize(("level", "shown"), [("values", True), ("keys", False), ("counts", False)])
def test_disclose_holds_for_every_report(integrity, level, shown):
    Path("changed.csv").write_text("id,name\n1,ann\n2,bob\n3,xqzvw\n")
    outcome = integrity(f"{CHANGED} --disclose {level} --json-out r.json --html-out r.html")
    assert ["xqzvw" in text for text in (outcome.out, Path("r.json").read_text(), Path("r.html").read_text())] == [
        shown
    ] * 3


def test_only_what_is_new_decides(integrity):
    assert integrity(f"{CHANGED} --baseline known.json --only-new").code == 1
    assert not Path("known.json").exists()
    integrity(f"{CHANGED} --baseline known.json --update-baseline")
    assert integrity(f"{CHANGED} --baseline known.json").code == 1
    outcome = integrity(f"{CHANGED} --baseline known.json --only-new")
    assert outcome.code == 0
    assert "--only-new" in outcome.out
    Path("changed.csv").write_text("id,name\n1,ann\n2,rob\n")
    assert integrity(f"{CHANGED} --baseline known.json --only-new").code == 1


@pytest.mark.parametrize(("flags", "code"), [("", 0), ("--fail-on high", 1), ("--fail-on info", 1)])
def test_fail_on(integrity, dimension, flags, code):
    outcome = integrity(f"audit {dimension} --json-out - {flags}")
    assert (outcome.code, outcome.report["totals"]) == (code, {"history_gap": 1})


def test_audit_since_and_baseline(integrity, dimension):
    line = f"audit {dimension} --fail-on high"
    assert integrity(f"{line} --since 2025-02-15").code == 1
    assert integrity(f"{line} --since 2025-06-01").code == 0
    integrity(f"{line} --baseline known.json --update-baseline")
    assert integrity(f"{line} --baseline known.json --only-new").code == 0


def test_max_findings_caps_the_list_and_top_the_terminal(integrity, warehouse):
    outcome = integrity(f"audit {warehouse} --max-findings 2 --top 1 --json-out -")
    first, second = outcome.report["findings"]
    assert (outcome.code, outcome.report["truncated"]) == (1, True)
    assert first["id"] in outcome.err
    assert second["id"] not in outcome.err


def test_explain(integrity, warehouse):
    findings = integrity(f"audit {warehouse} --json-out -").report["findings"]
    finding = next(each for each in findings if each["check"] == "current_flag_mismatch")
    outcome = integrity(f"explain {finding['id']} {warehouse} --dialect mysql")
    assert outcome.code == 0
    assert "current_flag_mismatch" in outcome.out
    assert "`is_current`" in outcome.out
    assert integrity(f"explain 0000000000 {warehouse}").code == 3


def test_what_infer_prints_can_be_audited(integrity, warehouse):
    outcome = integrity("infer --database shop.duckdb --table dim_customer")
    assert outcome.code == 0
    Path("inferred.yml").write_text(outcome.out)
    audited = integrity("audit --conventions inferred.yml --database shop.duckdb --json-out -")
    assert audited.report["totals"]["multiple_current_rows"] == 1
    assert "manifest.json" in integrity("infer --database shop.duckdb --dbt-manifest manifest.json").err


def test_stored_reports_make_one_page(integrity, dimension):
    first = integrity(f"{CHANGED} --json-out first.json")
    second = integrity(f"audit {dimension} --json-out second.json")
    outcome = integrity("report first.json second.json --html-out all.html")
    overall = "NOT READY TO SIGN: 1 of 2 checks passed; 1 is divergent."
    assert (outcome.code, outcome.out) == (0, f"{first.out}\n{second.out}\n{overall}\n")
    page = Path("all.html").read_text()
    assert "changed.csv" in page
    assert "history_gap" in page


@pytest.mark.parametrize(
    ("tries", "code", "overall"),
    [
        ({"a/attempt=1": "copy", "b/attempt=1": "copy"}, 0, "ALL MATCH: 2 of 2 checks passed."),
        ({"a/attempt=1": "copy", "b/attempt=1": "absent"}, 3, "1 of 2 checks passed; 1 ended with no verdict."),
        ({"a/attempt=1": "changed", "b/attempt=1": "absent"}, 1, "1 is divergent and 1 ended with no verdict."),
        ({"a/attempt=10": "copy", "a/attempt=9": "absent"}, 0, "1 check passed. Earlier tries, which do not count: 1."),
        ({"a/attempt=2": "changed", "a/attempt=1": "copy"}, 1, "1 is divergent. Earlier tries, which do not count: 1."),
        ({"my_attempt=2": "copy", "my_attempt=1": "changed"}, 1, "1 of 2 checks passed; 1 is divergent."),
    ],
)
def test_stored_reports_can_exit_by_the_verdict_of_each_tasks_last_try(integrity, tries, code, overall):
    for name, target in tries.items():
        integrity(f"reconcile --source source.csv --target {target}.csv --json-out {name}.json")
    outcome = integrity("report --exit-by-verdict", *(f"{name}.json" for name in tries))
    assert outcome.code == code
    assert outcome.out.endswith(f"{overall}\n")


@pytest.mark.heavy
def test_the_demo_tells_the_whole_flow_and_leaves_nothing(integrity, folder):
    before = set(folder.iterdir())
    assert "no such folder" in integrity("demo --temp-directory absent").err
    outcome = integrity("demo --temp-directory .")
    assert outcome.code == 0
    verdicts = [line.partition(":")[0] for line in outcome.out.splitlines() if line.partition(": ")[0].isupper()]
    assert verdicts == [
        "MATCH",
        "DIVERGENT",
        "DIVERGENT",
        "PLANNED",
        "REFUSED",
        "REPAIRED",
        "MATCH",
        "UNDONE",
        "DIVERGENT",
    ]
    assert (Path.cwd(), set(folder.iterdir())) == (folder, before)
