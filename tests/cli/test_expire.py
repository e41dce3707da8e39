import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from airflow_provider_integrity.cli import main
from airflow_provider_integrity.model.locations import StoredFiles
from airflow_provider_integrity.storage.expiry import expire, expired_before

TASK = "dag_id=d/run_id=r/task_id=t"
OURS = [f"{TASK}/attempt=1.json", f"{TASK}/attempt=1.html", "dag_id=d/run_id=s/task_id=t/map_index=0/attempt=2.sql"]
OTHERS = [f"{TASK}/attempt=1.log", f"{TASK}/notes.json", "attempt=1.json", f"kept/{TASK}/attempt=1.json"]
NEW = f"{TASK}/attempt=2.json"


def files(root):
    return {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def reports(tmp_path):
    for name in (*OURS, *OTHERS, NEW):
        path = tmp_path / "reports" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
        os.utime(path, (time.time() - 86400 * (89 if name == NEW else 91),) * 2)
    return tmp_path / "reports"


def test_only_our_own_old_files_are_deleted(reports, capsys):
    (reports / "dag_id=linked").symlink_to(reports / "kept" / "dag_id=d")
    command, before = ["expire", "--older-than", "90 days", "--report-dir", str(reports)], files(reports)

    assert main([*command, "--dry-run"]) == 0
    assert files(reports) == before
    assert capsys.readouterr().out.splitlines()[:3] == sorted(OURS)

    assert main(command) == 0
    assert files(reports) == {*OTHERS, NEW, "expired_before.txt"}
    assert not (reports / "dag_id=d" / "run_id=s").exists()
    assert capsys.readouterr().out.startswith("Deleted 3 files (6 bytes)")


@pytest.mark.parametrize(("age", "folder", "code"), [("90", ".", 2), ("9" * 30 + " days", ".", 2), ("1 day", "no", 3)])
def test_a_wrong_age_or_folder_deletes_nothing(reports, age, folder, code):
    before = files(reports)

    assert main(["expire", "--older-than", age, "--report-dir", str(reports / folder)]) == code
    assert files(reports) == before


def test_on_an_object_store(tmp_path):
    store, url = MemoryFileSystem(), f"memory://{tmp_path.name}/reports"
    store.pipe({f"{url}/{name}": b"{}" for name in (*OURS, *OTHERS)})
    folder, now = StoredFiles(url, store), datetime.now(UTC)

    assert expire(folder, now - timedelta(hours=1)) == []
    assert [file.name for file in expire(folder, now)] == sorted(OURS)
    assert [name for name in (*OURS, *OTHERS) if store.exists(f"{url}/{name}")] == OTHERS
    assert expired_before(folder) == now


@pytest.mark.slow
def test_on_s3(s3):
    folder = StoredFiles(f"{s3.url}/reports", s3.filesystem)
    s3.filesystem.pipe({f"{folder.url}/{name}": b"{}" for name in (*OURS, *OTHERS)})

    assert expire(folder, datetime.now(UTC) - timedelta(hours=1)) == []
    assert [file.name for file in expire(folder, datetime.now(UTC) + timedelta(hours=1))] == sorted(OURS)
    assert [name for name in (*OURS, *OTHERS) if s3.filesystem.exists(f"{folder.url}/{name}")] == OTHERS
