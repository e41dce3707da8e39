import threading

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
from airflow_provider_integrity.model.errors import TransientError, without_secrets
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import verbatim

ENDLESS = "SELECT range AS id FROM range(1000000000000)"


@pytest.fixture
def database(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute('CREATE SCHEMA raw; CREATE TABLE raw."Order Items" AS SELECT 1 AS id')
    return tmp_path / "shop.duckdb"


def test_a_time_out_stops_the_queries_and_leaves_no_files(database, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    side = Side(database, query=ENDLESS)
    with pytest.raises(TransientError, match=r"time-out of 0\.3 s"):
        reconcile(side, side, settings=Settings(timeout=0.3, temp_directory=str(scratch)))
    assert list(scratch.iterdir()) == []


def test_another_thread_can_cancel_a_run(database):
    cancel, side = threading.Event(), Side(database, query=ENDLESS)
    with pytest.raises(TransientError, match="cancelled"):
        reconcile(side, side, settings=Settings(cancel=cancel, on_sql=lambda *_: cancel.set()))


def test_ctrl_c_while_a_job_is_being_started_still_stops_it(monkeypatch):
    began, ended, start = threading.Event(), threading.Event(), threading.Thread.start

    def interrupted(thread):
        start(thread)
        began.wait()
        raise KeyboardInterrupt

    def job():
        try:
            session.workspace.engine.rows(verbatim(f"SELECT SUM(id) FROM ({ENDLESS})"))
        finally:
            ended.set()

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with Session(Settings(on_sql=lambda *_: began.set())) as session:
        with pytest.raises(KeyboardInterrupt):
            session.run(job)
        assert ended.is_set()


def test_a_job_that_will_not_stop_does_not_spoil_the_clean_up():
    inside, release = threading.Event(), threading.Event()

    def stuck() -> bool:
        inside.set()
        return release.wait()

    with Session() as session:
        connection = session.workspace.connection
        connection.create_function("stuck", stuck)
        job = threading.Thread(target=lambda: connection.execute("SELECT stuck()").fetchall(), daemon=True)
        job.start()
        assert inside.wait(20)
    release.set()
    job.join()
    assert not session.workspace.folder.exists()


def test_a_database_is_read_under_any_spelling_of_a_name_and_left_unchanged(database):
    before = database.read_bytes()
    assert reconcile(Side(database, "RAW.order items"), Side(database, 'shop.raw."Order Items"')).passed
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ({"table": "raw.order_items"}, "Did you mean 'raw.Order Items'"),
        ({}, "Name a table .* It has: raw.Order Items"),
        ({"table": "t", "query": "SELECT 1"}, "not both"),
        ({"table": "a.b.c.d"}, "not a table name"),
        ({"query": 'SELECT nope FROM raw."Order Items"'}, "nope"),
    ],
)
def test_a_bad_side_names_its_cause(database, side, message):
    with pytest.raises(IntegrityError, match=message) as refusal:
        reconcile(Side(database, **side), Side(database, **side))
    assert not refusal.value.retryable


def test_a_missing_or_broken_database_is_bad_input(tmp_path):
    side = Side(tmp_path / "shop.duckdb", "t")
    with pytest.raises(IntegrityError, match="no database file"):
        reconcile(side, side)
    assert list(tmp_path.iterdir()) == []
    side.location.write_text("junk" * 5000)
    with pytest.raises(IntegrityError, match="Cannot open"):
        reconcile(side, side)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory_limit": "lots"}, "memory_limit"),
        ({"threads": 0}, "threads"),
        ({"temp_directory": "/no/such"}, "temp_directory"),
    ],
)
def test_a_bad_setting_is_named(database, settings, message):
    side = Side(database, query="SELECT 1")
    with pytest.raises(IntegrityError, match=message):
        reconcile(side, side, settings=Settings(**settings))


@pytest.mark.parametrize(
    "text", ["postgresql://me:s3c@r/et@db/x", "mysql://me@db/x?password=s3c&ssl=1", "host=db password=s3c user=me"]
)
def test_passwords_are_blanked(text):
    assert "s3c" not in without_secrets(text)
    assert "db" in without_secrets(text)


def test_jobs_that_start_together_share_one_workspace():
    with Session() as session:
        assert len(set(session.together(*[lambda: session.workspace] * 4))) == 1
