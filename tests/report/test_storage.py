import errno
import os
import signal
import subprocess
import sys
import threading

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from airflow_provider_integrity.model.errors import InputError, TransientError
from airflow_provider_integrity.model.locations import StoredFiles
from airflow_provider_integrity.storage.files import MissingFileError, read_bytes, staged, write_atomically


@pytest.fixture
def old(tmp_path):
    (tmp_path / "report.json").write_bytes(b"old")
    return tmp_path / "report.json"


@pytest.fixture
def memory(tmp_path):
    return StoredFiles(f"memory://{tmp_path.name}/report.json", MemoryFileSystem())


def assert_untouched(old):
    assert list(old.parent.iterdir()) == [old]
    assert old.read_bytes() == b"old"


def test_makes_folders_and_leaves_only_the_file(tmp_path):
    write_atomically(tmp_path / "a" / "b" / "r.json", b"new")
    assert [path.name for path in tmp_path.rglob("*")] == ["a", "b", "r.json"]
    assert read_bytes(f"file://{tmp_path}/a/b/r.json") == b"new"


def test_the_old_file_stands_until_the_block_ends(old):
    with staged(old) as draft:
        draft.write_bytes(b"new")
        assert (draft.name, old.read_bytes()) == ("report.json", b"old")
    assert old.read_bytes() == b"new"


def test_writes_through_a_link_and_keeps_the_mode(old):
    old.chmod(0o600)
    (link := old.with_name("latest.json")).symlink_to(old)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    write_atomically(pipe, b"new")
    reader.join()
    assert received == [b"new"]
    assert pipe.is_fifo()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_error_in_the_block_passes_through_and_changes_nothing(old, error):
    with pytest.raises(error), staged(old) as draft:
        draft.write_bytes(b"half")
        raise error
    assert_untouched(old)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_full_disk_is_a_clear_error_that_may_be_retried(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TransientError, match=r"Cannot write .*report\.json: No space left on device"):
        write_atomically(old, b"new")
    assert_untouched(old)


def run_writer(old, body):
    program = f"import os, resource, sys\nfrom airflow_provider_integrity.storage.files import *\n{body}"
    return subprocess.run([sys.executable, "-c", program, old], capture_output=True, text=True, check=False)


def test_a_write_that_the_system_cuts_short_leaves_the_old_file(old):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))"
    assert "File too large" in run_writer(old, f"{limit}\nwrite_atomically(sys.argv[1], bytes(2**21))").stderr
    assert_untouched(old)


def test_sigterm_still_kills_and_leaves_nothing_behind(old):
    done = run_writer(old, "with staged(sys.argv[1]) as draft:\n draft.write_text('half'); os.kill(os.getpid(), 15)")
    assert done.returncode == -signal.SIGTERM
    assert_untouched(old)


def test_twenty_writers_at_once_leave_one_whole_file(old):
    writers = [threading.Thread(target=write_atomically, args=(old, bytes([n]) * 50_000)) for n in range(20)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert list(old.parent.iterdir()) == [old]
    assert (len(old.read_bytes()), len(set(old.read_bytes()))) == (50_000, 1)


@pytest.mark.parametrize(
    ("path", "message"),
    [(".", "it is a folder"), ("report.json/r.json", "is a file, not a folder"), ("x" * 300, "File name too long")],
)
def test_a_path_that_cannot_be_written_is_named(old, path, message):
    with pytest.raises(InputError, match=message):
        write_atomically(old.parent / path, b"new")
    assert_untouched(old)


def test_a_url_of_no_file_system_is_refused_without_its_password():
    with pytest.raises(InputError, match="no file system") as caught:
        write_atomically("postgresql://me:hunter2@127.0.0.1/db", b"new")
    assert "hunter2" not in str(caught.value)


def test_a_missing_file_differs_from_an_unreadable_one(tmp_path, memory):
    for location in (tmp_path / "none", memory):
        with pytest.raises(MissingFileError):
            read_bytes(location)
    with pytest.raises(InputError, match="Is a directory") as caught:
        read_bytes(tmp_path)
    assert not isinstance(caught.value, MissingFileError)


def test_an_object_store_takes_a_file_by_location_or_url(s3):
    write_atomically(StoredFiles(f"{s3.url}/reports/r.json", s3.filesystem), b"old")
    write_atomically(StoredFiles(f"{s3.url}/reports/r.json", s3.filesystem), b"new")
    assert s3.filesystem.find(s3.name) == [f"{s3.name}/reports/r.json"]
    assert read_bytes(f"{s3.url}/reports/r.json") == b"new"
    with pytest.raises(InputError, match="Cannot write"):
        write_atomically(StoredFiles(f"{s3.url}-none/r.json", s3.filesystem), b"new")


def test_a_broken_upload_leaves_the_old_file_where_uploads_are_not_atomic(memory, monkeypatch):
    def broken(_self, _local, remote):
        memory.filesystem.pipe_file(remote, b"ha")
        raise ConnectionError("the connection was lost")

    write_atomically(memory, b"old")
    monkeypatch.setattr(MemoryFileSystem, "put_file", broken)
    with pytest.raises(TransientError, match="connection was lost"):
        write_atomically(memory, b"half")
    assert read_bytes(memory) == b"old"
    assert len(memory.filesystem.find(memory.url.rpartition("/")[0])) == 1
