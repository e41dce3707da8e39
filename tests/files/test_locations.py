"""Globs, folders and object stores, and files that change under a run."""

import errno
import os
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import Settings, reconcile
from airflow_provider_integrity.model.errors import InputError, TransientError
from airflow_provider_integrity.model.locations import StoredFiles
from tests.support.files import read


def test_a_folder_is_its_data_files(write, tmp_path):
    write("id,Full Name\n1,a\n", "t/day=01/part-0")
    write("FULL_NAME;id\nb;2\n", "t/day=02/part-0.csv")
    write("", "t/day=02/part-1.csv")
    for skipped in ("_SUCCESS", ".part-0.crc", "_temporary/0/part-9.csv", "~$open.xlsx"):
        write("id,Full Name\n9,z\n", f"t/{skipped}")
    for location in (tmp_path / "t", f"file://{tmp_path}/t/", tmp_path / "t" / "*", tmp_path / "t" / "**"):
        contents = read(location)
        assert contents.rows == [("1", "a", "01"), ("2", "b", "02")]
    assert contents.reading["delimiter"] == [",", ";"]
    assert "part-1.csv is empty" in contents.warnings[0]


def test_two_columns_spelled_alike_stay_two(write, tmp_path):
    write("a b,a_b\n1,2\n", "1.csv")
    write("a_b,a b\n4,3\n", "2.csv")
    assert read(tmp_path).rows == [("1", "2"), ("3", "4")]


def test_a_name_that_looks_like_a_glob_is_that_file(write, tmp_path, monkeypatch):
    write("id,v\n1,decoy\n", "x1/it's a.csv")
    path = write("id,v\n1,meant\n", "x[1]/it's [a].csv")
    monkeypatch.chdir(path.parent)
    for location in (path, path.parent, path.name, "*.csv", "."):
        assert read(location)["v"] == ["meant"]


def test_a_pipe_is_read_once(tmp_path, write):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["id,v\n1,a\n"], daemon=True).start()
    assert reconcile(pipe, write("id,v\n1,a\n")).verdict == "match"


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("exports/order.csv", "There is no file or folder at .*order.csv. Did you mean 'orders.csv'"),
        ("export/orders.csv", "Did you mean 'exports'"),
        ("exports/*.json", r"No file matches .*\*.json. .*orders.csv"),
        ("marked", "The folder .*marked holds no data files"),
        ("delta", "Delta Lake table"),
        ("mixed", "not of one format: .*a.csv is csv and .*b.jsonl is jsonl"),
        ("dangling", "Cannot read .*dangling: No such file"),
        ("", "A location is empty"),
    ],
)
def test_a_location_with_no_table_is_refused(write, tmp_path, location, words):
    for name in ("exports/orders.csv", "marked/_SUCCESS", "delta/_delta_log/0.json", "mixed/a.csv", "mixed/b.jsonl"):
        write("id\n1\n", name)
    (tmp_path / "dangling").symlink_to("nowhere")
    with pytest.raises(InputError, match=words):
        read(location and tmp_path / location)


def at_the_comparison(action):
    """Settings that run the action once, when the files are open and the first checksum starts."""
    pending = [action]

    def on_sql(_label, statement):
        if "hash(" in statement.lower() and pending:
            pending.pop()()

    return Settings(on_sql=on_sql, threads=1)


@pytest.mark.parametrize("fault", ["changed", "appeared", "was removed"])
def test_a_file_that_changes_during_the_run_gives_no_verdict(write, tmp_path, fault):
    part = write("id,v\n1,a\n", "t/1.csv")
    actions = {
        "changed": lambda: write("id,v\n1,b\n", "new.csv").replace(part),
        "appeared": lambda: write("id,v\n2,b\n", "t/2.csv"),
        "was removed": part.unlink,
    }
    with pytest.raises(TransientError, match=f"csv {fault} during the run"):
        reconcile(tmp_path / "t", write("id,v\n1,a\n"), settings=at_the_comparison(actions[fault]))


@pytest.mark.parametrize("columns", [{"id": [2]}, {"other": ["x"]}])
def test_a_parquet_file_that_is_replaced_gives_no_verdict_even_if_it_now_matches(write, tmp_path, columns):
    pq.write_table(pa.table({"id": [1]}), path := tmp_path / "t.parquet")
    pq.write_table(pa.table(columns), new := tmp_path / "new.parquet")
    with pytest.raises(TransientError, match=r"t.parquet changed during the run"):
        reconcile(path, write("id\n2\n"), settings=at_the_comparison(lambda: new.replace(path)))


def test_a_full_disk_is_named_and_leaves_nothing(write, tmp_path, monkeypatch):
    path, open_path = write("id,v\n1,é\n".encode("utf-16")), Path.open
    (scratch := tmp_path / "scratch").mkdir()

    def open_on_full_disk(self, mode="r", *arguments, **options):
        if "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(self, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_on_full_disk)
    with pytest.raises(TransientError, match=r"disk filled up .* temp_directory"):
        reconcile(path, path, settings=Settings(temp_directory=str(scratch)))
    assert list(scratch.iterdir()) == []


def test_an_object_store_is_read_like_a_disk(s3):
    for key, text in {
        "t/day=1/a.csv": "id\n1\n",
        "t/day=2/b.csv": "id\n2\n",
        "t/_SUCCESS": "x",
        "t2/c.csv": "id\n3\n",
    }.items():
        s3.filesystem.pipe(f"{s3.name}/{key}", text.encode())
    for path in ("t", "t/", "t/*/*.csv", "t/**"):
        assert read(StoredFiles(f"{s3.url}/{path}", s3.filesystem)).rows == [("1", "1"), ("2", "2")]
    folder = StoredFiles(f"{s3.url}/t", s3.filesystem)
    assert reconcile(folder, folder).verdict == "match"
    with pytest.raises(InputError, match=f"no file or folder at {s3.url}/t2/d.csv. Did you mean 'c.csv'"):
        read(StoredFiles(f"{s3.url}/t2/d.csv", s3.filesystem))
    stored = StoredFiles(f"{s3.url}/t2/c.csv", s3.filesystem)
    replace = at_the_comparison(lambda: s3.filesystem.pipe(stored.url, b"id\n4\n"))
    with pytest.raises(TransientError, match=f"{stored.url} changed during the run"):
        reconcile(stored, stored, settings=replace)


def test_each_side_reads_through_its_own_file_system(write, tmp_path):
    from fsspec.implementations.dirfs import DirFileSystem

    write("id,v\n1,a\n", "one/bucket/t.csv")
    write("id,v\n1,b\n", "other/bucket/t.csv")
    sides = [StoredFiles("dir://bucket/t.csv", DirFileSystem(str(tmp_path / account))) for account in ("one", "other")]
    assert reconcile(*sides, key="id").totals["drifted"] == 1


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (PermissionError("Forbidden"), InputError),
        (ConnectionResetError(), TransientError),
        (RuntimeError(), TransientError),
    ],
)
def test_a_store_that_fails_is_not_taken_for_a_missing_file(failure, kind):
    from fsspec import AbstractFileSystem

    class Failing(AbstractFileSystem):
        def info(self, path):
            raise failure

    with pytest.raises(kind, match=r"(Cannot read|Reading) store://bucket/t.csv"):
        read(StoredFiles("store://bucket/t.csv", Failing()))
