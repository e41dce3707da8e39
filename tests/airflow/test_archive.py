from types import SimpleNamespace

import pytest

from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.model.result import ErrorResult
from airflow_provider_integrity.model.summary_result import SummaryResult, TableVerdict
from airflow_provider_integrity.plugin.archive import RunArchive, write_report
from airflow_provider_integrity.report import render_json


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
    table = TableVerdict(name="t", verdict="match", headline="", report_path=other)
    listed = archive.to_show(SummaryResult.of([table]))
    assert listed[0].message == "t ended as match. That path is outside this run's reports."


def test_reports_are_kept_only_where_airflow_has_a_file_system(closed_port):
    root = f"ftp://ann:hunter2@127.0.0.1:{closed_port}"
    with pytest.raises(InputError, match=r"ftp://ann:\*\*\*@.* is no folder or object store"):
        store(root)
    with pytest.raises(InputError, match="is no folder or object store"):
        RunArchive("orders", "run").read(f"{root}/dag_id=orders/run_id=run/task_id=gate/attempt=1.json")


def test_a_file_that_is_no_report_is_not_shown(tmp_path):
    archive, path = store(tmp_path)
    (tmp_path / path).write_text("[core]")

    with pytest.raises(InputError, match="is not a report"):
        archive.read(path)
