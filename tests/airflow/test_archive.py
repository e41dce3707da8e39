import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.model.result import ErrorResult
from airflow_provider_integrity.model.summary_result import SummaryResult, TableVerdict
from airflow_provider_integrity.plugin.archive import RunArchive, write_report
from airflow_provider_integrity.plugin.metadata import Instance, Try
from airflow_provider_integrity.plugin.outcome import Outcome
from airflow_provider_integrity.plugin.tries import load_try
from airflow_provider_integrity.report import render_html, render_json
from tests.report import samples
from tests.report.test_html import text_of


def store(root, dag_id="orders", run_id="manual__2026-03-08T00:00:00+00:00"):
    archive, result = RunArchive(dag_id, run_id), ErrorResult(message=dag_id)
    path = archive.prepare(root, SimpleNamespace(task_id="gate", map_index=-1, try_number=1))
    write_report(path, ".json", render_json(result))
    return archive, path


def test_a_run_id_cannot_climb_out_of_the_folder(tmp_path):
    archive, path = store(tmp_path / "reports", run_id="/../../../elsewhere")

    assert [file.name for file in tmp_path.iterdir()] == ["reports"]
    assert archive.read(path)[0].message == "orders"


def test_a_run_reads_no_other_dags_report_by_name_by_climbing_or_by_a_link(tmp_path):
    archive, own = store(tmp_path)
    _, other = store(tmp_path, "payroll")
    folder = own.rpartition("/")[0]
    climbing = f"{folder}/../../..{other.removeprefix(str(tmp_path))}"
    (tmp_path / folder / "attempt=2.json").symlink_to(other)

    for path in (other, climbing, f"{folder}/attempt=2.json", f"memory://{climbing}", own.replace(".json", ".html")):
        with pytest.raises(RefusedError):
            archive.read(path)
    table = TableVerdict(name="t", verdict="match", headline="MATCH", report_path=other)
    listed = archive.to_show(SummaryResult.of([table]))
    assert listed[0].message == "MATCH. Its report cannot be shown. That path is outside this run's reports."


def test_reports_are_kept_only_where_airflow_has_a_file_system(closed_port):
    root = f"ftp://ann:hunter2@127.0.0.1:{closed_port}"
    with pytest.raises(InputError, match=r"ftp://ann:\*\*\*@.* is no folder or object store"):
        store(root)
    with pytest.raises(InputError, match="is no folder or object store"):
        RunArchive("orders", "run").read(f"{root}/dag_id=orders/run_id=run/task_id=gate/attempt=1.json")


@pytest.mark.parametrize("cut", ["?versionId=", "#"])
def test_a_path_that_a_store_would_cut_short_is_refused(cut):
    other = "memory://reports/dag_id=payroll/run_id=run/task_id=gate/attempt=1.json"

    with pytest.raises(InputError, match=r"may hold no \? or #"):
        RunArchive("orders", "run").read(f"{other}{cut}/dag_id=orders/run_id=run/task_id=gate/attempt=1.json")


@pytest.mark.parametrize(("has_path", "words"), [(False, "could store no report"), (True, "another verdict")])
def test_a_try_that_failed_does_not_show_a_match_that_was_in_its_place(tmp_path, monkeypatch, has_path, words):
    monkeypatch.setenv("AIRFLOW__INTEGRITY__REPORT_DIR", str(tmp_path))
    _, path = store(tmp_path, run_id="run")
    write_report(path, ".json", render_json(samples.matching()))
    outcome = Outcome(headline="NO VERDICT: The disk is full.", try_number=1, report_path=path if has_path else None)
    ti = Instance("orders", "gate", "run", -1, "failed", 1, None, None, None, False, outcome)

    with pytest.raises(InputError, match=f"{words}.*The disk is full"):
        load_try(ti, Try(1, "failed", None), None)


def test_a_file_that_is_no_report_is_not_shown(tmp_path):
    archive, path = store(tmp_path)
    (tmp_path / path).write_text("[core]")

    with pytest.raises(InputError, match="is not a report"):
        archive.read(path)


class Run:
    """Stores reports as a mapped gate does, and draws their summary's page."""

    def __init__(self, root):
        self.root, self.archive, self.tables = root, RunArchive("orders", "run"), []

    def add(self, result, verdict):
        index = len(self.tables)
        path = self.archive.prepare(self.root, SimpleNamespace(task_id="load.gate", map_index=index, try_number=1))
        write_report(path, ".json", render_json(result))
        self.tables.append(TableVerdict(name=f"t{index}", verdict=verdict, headline="It ended", report_path=path))
        return path

    def page(self):
        return render_html(self.archive.to_show(SummaryResult.of(self.tables)))


@pytest.fixture
def gates(tmp_path):
    return Run(tmp_path)


def test_a_table_with_no_report_has_its_name_and_no_time(gates):
    gates.add(samples.matching(), "match")
    gates.tables.append(TableVerdict(name="lost", verdict=None, headline="No verdict: the task's state is skipped."))
    page = text_of(gates.page())

    assert "No verdict lost The task's state is skipped." in page
    assert set(re.findall(r"\d{4}-\d\d-\d\d [\d:]+", page)) == {"2026-03-08 02:15:00"}
    assert "Failed run" not in page


def test_a_table_that_ended_in_an_error_has_that_errors_time_and_words(gates):
    gates.add(samples.error_result(), None)
    page = text_of(gates.page())

    assert "No verdict t0 2026-03-08 02:15:00 UTC Cannot read orders. Its own report" in page
    assert "Bad cell" in page


def test_a_table_that_only_new_let_through_says_so_even_in_an_old_report(gates):
    gates.add(samples.all_known(), "match")
    gates.add(samples.matching(), "match")
    page = text_of(gates.page())

    assert "Not ready to sign" in page and "Signed off by" not in page
    assert "The summary task ended as match: 2 of 2 match" in page
    assert "It counts 1 table as a match under only_new" in page
    assert "Match on what is new t0" in page


def test_a_baseline_that_the_task_did_not_go_by_lets_nothing_through(gates):
    gates.add(samples.all_known(), "divergent")

    assert "only_new" not in gates.page() and "Divergent t0" in text_of(gates.page())


@pytest.mark.parametrize("verdict", [None, "divergent"])
def test_a_report_that_contradicts_its_task_is_no_match(gates, verdict):
    gates.add(samples.matching(), verdict)

    assert "another verdict than the task" in gates.page() and "Not ready to sign" in gates.page()


def test_a_report_that_is_gone_is_told_from_a_task_with_no_verdict(gates):
    Path(gates.add(samples.matching(), "match")).unlink()
    page = text_of(gates.page())

    assert "No report t0 It ended. Its report cannot be shown." in page
    assert "ended as match" in page and "cannot vouch for 1 table" in page and "Not ready to sign" in page


def test_a_summary_that_lists_itself_ends(gates):
    path = gates.add(samples.matching(), "match")
    write_report(path, ".json", render_json(SummaryResult.of(gates.tables)))

    assert "Its report lists itself." in gates.page()


def test_among_200_tables_the_one_that_failed_is_first_whole_and_linked(gates):
    for index in range(200):
        gates.add(*(samples.drifted(*[(1, 2)] * 1000), "divergent") if index == 150 else (samples.matching(), "match"))
    page = gates.page()
    links = re.findall(r'href="([^#][^"]*)"', page.partition("<body>")[2])

    assert "Outcome Divergent t150" in text_of(page) and "Differences all 1,000" in text_of(page)
    assert "199 more with nothing to note" in text_of(page)
    assert "task_id=load.gate" in links[0] and "map_index=150" in links[0]
    assert len(set(links)) == 200 and all("/integrity/reports/orders?" in link for link in links)


def test_a_summary_of_the_first_release_opens():
    stored = json.loads((Path(samples.__file__).parent / "format_1" / "summary.json").read_text())
    page = text_of(render_html(RunArchive("orders", "run").to_show(SummaryResult.model_validate(stored))))

    assert all(name in page for name in ("lost (gate[2])", "damaged (gate[1])", "copy (gate[0])"))
