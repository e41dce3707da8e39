import gc
import threading
import time
import weakref
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
from airflow_provider_integrity.api.reconcile import reconcile_pair
from airflow_provider_integrity.model.errors import TransientError
from airflow_provider_integrity.model.passwords import without_secrets
from airflow_provider_integrity.model.spec import load_spec
from airflow_provider_integrity.probe.engines.registry import open_connection
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import verbatim
from airflow_provider_integrity.sources.locations import open_database
from tests.support.servers_launch import HOST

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


# Many checks in one session

SLEEPING = "SELECT CAST(pg_sleep(300) AS text) AS id"
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
OTHERS += " AND pid <> pg_backend_pid()"


@dataclass
class Hook:
    """A third party's location, which is not hashable."""

    conn_type: str
    connect: object
    opened: list = field(default_factory=list, compare=False)

    def open_engine(self, session, writable=False):
        return open_connection(session, self.conn_type, self._connect, "the hook", writable=writable)

    def _connect(self):
        self.opened.append(self.connect())
        return self.opened[-1]


def with_tables(database):
    for name, rows in {"a": "(1), (2)", "b": "(1), (3)", "c": "(1), (1)", "d": "(1), (1), (2)"}.items():
        database.execute(f"CREATE TABLE {name} (id INTEGER);\nINSERT INTO {name} VALUES {rows}")
    return database


@pytest.fixture
def postgres(new_database):
    return with_tables(new_database("postgres"))


def sides(*locations):
    return [each if isinstance(each, Side) else Side(each) for each in locations]


def checked(session, source, target):
    with session.new_check() as check:
        return reconcile_pair(check, sides(source, target), load_spec({"key": "id"}))


def tables(location, source="a", target="a"):
    return Side(location, source), Side(location, target)


def untimed(result):
    tiers = {"__all__": {"seconds"}}
    return result.model_dump(exclude={"run_id": True, "started_at": True, "seconds": True, "tiers": tiers})


def backends(postgres, where="true"):
    return {pid for (pid,) in postgres.execute(f"SELECT pid {OTHERS} AND {where}")}


def eventually(condition):
    give_up = time.monotonic() + 30
    while not (outcome := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return outcome


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite", "duckdb", "files"])
def test_each_check_gives_what_it_gives_alone_in_turn_or_in_parallel(engine, new_database, tmp_path):
    names = ["cd", "ab", "aa"]
    if engine == "files":
        for name, rows in {"a": "1\n2", "b": "1\n3", "c": "1\n1", "d": "1\n1\n2"}.items():
            (tmp_path / f"{name}.csv").write_text(f"id\n{rows}\n")
        pairs = [[tmp_path / f"{name}.csv" for name in pair] for pair in names]
    else:
        url = with_tables(new_database(engine)).url
        pairs = [tables(url, *pair) for pair in names]
    alone = [untimed(reconcile(*pair, key="id")) for pair in pairs]
    assert alone[0]["warnings"] and not alone[1]["warnings"]

    with Session() as session:

        def each():
            return [untimed(checked(session, *pair)) for pair in pairs]

        assert each() == alone
        assert session.together(each, each, each) == [alone] * 3
        assert (session.warnings, session.engines) == ([], [])


def test_two_connections_serve_every_check_and_hold_nothing_in_between(postgres):
    with Session() as session:
        checked(session, *tables(postgres.url))
        eventually(lambda: len(backends(postgres)) == 2)
        first = backends(postgres)
        for _ in range(3):
            assert not checked(session, *tables(postgres.url, "a", "b")).passed
            assert backends(postgres, "state = 'idle'") == first
        postgres.execute("SET lock_timeout = '5s'; TRUNCATE b; INSERT INTO b SELECT * FROM a")
        assert checked(session, *tables(postgres.url, "a", "b")).passed
    eventually(lambda: not backends(postgres))


@pytest.mark.parametrize("kind", ["postgres", "psycopg2", "mysql", "odbc"])
@pytest.mark.server
def test_a_hook_is_asked_for_one_connection_a_side_and_each_check_sees_the_present(kind, new_database):
    database = with_tables(new_database("mysql" if kind == "mysql" else "postgres"))
    hook = Hook(kind, database.connect)
    if kind == "psycopg2":
        hook = Hook("postgres", lambda: pytest.importorskip("psycopg2").connect(database.url))
    with Session() as session:
        assert not checked(session, *tables(hook, "a", "b")).passed
        database.execute("TRUNCATE b;\nINSERT INTO b SELECT * FROM a")
        assert checked(session, *tables(hook, "a", "b")).passed
    assert len(hook.opened) == 2


@pytest.mark.server
def test_trino_hands_on_its_connection_and_starts_a_new_transaction(new_database):
    hook, transactions = Hook("trino", new_database("trino").connect), set()
    with Session() as session:
        for _ in range(3):
            with session.new_check() as check:
                engine = open_database(check, hook)
                assert engine.execute("SELECT 1") == [(1,)]
                transactions.add(engine.connection._client_session.transaction_id)
    assert (len(hook.opened), len(transactions - {None, "NONE"})) == (1, 3)


def test_a_check_reads_the_sqlite_file_that_has_replaced_an_earlier_checks(new_database):
    old, new = (with_tables(new_database("sqlite")) for _ in range(2))
    new.execute("DELETE FROM c")
    old.execute("DELETE FROM c;\nINSERT INTO c SELECT * FROM a")
    with Session() as session:
        assert checked(session, *tables(old.url, "a", "c")).passed
        Path(new.url).replace(old.url)
        assert not checked(session, *tables(old.url, "a", "c")).passed


def test_checks_in_parallel_never_share_a_connection(postgres):
    hook, all_open = Hook("postgres", postgres.connect), threading.Barrier(3, timeout=60)

    def work():
        with session.new_check() as check:
            engines = [open_database(check, hook) for _ in range(2)]
            all_open.wait()
            return [engine.execute("SELECT pg_backend_pid()")[0][0] for engine in engines]

    with Session() as session:
        rounds = [{pid for pids in session.together(work, work, work) for pid in pids} for _ in range(3)]
        assert rounds == [backends(postgres)] * 3
    assert len(rounds[0]) == len(hook.opened) == 6


def test_locations_with_one_label_and_writers_get_connections_of_their_own(postgres, new_database):
    one, other = Hook("postgres", postgres.connect), Hook("postgres", new_database("postgres").connect)
    with Session() as session:
        for hook, writable in [(one, False), (other, False), (one, True), (one, True), (one, False)]:
            with session.new_check() as check:
                open_database(check, hook, writable=writable)
    assert (len(one.opened), len(other.opened)) == (3, 1)


def test_idle_connections_do_not_grow_with_the_number_of_locations(postgres):
    hooks = [Hook("postgres", lambda: postgres.connect()) for _ in range(20)]
    with Session() as session:
        for hook in hooks:
            with session.new_check() as check:
                open_database(check, hook)
        assert [hook.opened[0].closed for hook in hooks] == [True] * 4 + [False] * 16


def test_a_warning_of_row_level_security_stays_with_its_table(postgres):
    role = f"{postgres.name}_reader"
    postgres.execute(
        f"CREATE ROLE {role} LOGIN; GRANT SELECT ON a, b TO {role}; ALTER TABLE b ENABLE ROW LEVEL SECURITY"
    )
    url = f"postgresql://{role}@{HOST}:{postgres.port}/{postgres.name}"
    with Session() as session:
        results = [checked(session, *tables(url, name, name)) for name in "bab"]
    assert ["Row-level security" in str(result.warnings) for result in results] == [True, False, True]


@pytest.mark.parametrize(
    ("query", "retryable"),
    [
        ("SELECT id FROM lost", False),
        ("SELECT 1 / (50000 - n) AS id FROM generate_series(1, 60000) AS n", False),
        (SLEEPING, True),
    ],
)
def test_a_table_that_fails_does_not_stop_the_next(postgres, query, retryable):
    def drop_the_connection():
        (pid,) = eventually(lambda: backends(postgres, "wait_event = 'PgSleep'"))
        postgres.execute(f"SELECT pg_terminate_backend({pid})")

    with Session() as session:
        before, pids = checked(session, *tables(postgres.url)), backends(postgres)
        if query == SLEEPING:
            threading.Thread(target=drop_the_connection).start()
        with pytest.raises(IntegrityError) as failure:
            checked(session, Side(postgres.url, "a"), Side(postgres.url, query=query))
        assert failure.value.retryable == retryable
        assert untimed(checked(session, *tables(postgres.url))) == untimed(before)
        eventually(lambda: len(backends(postgres)) == 2)
        assert "lost" not in query or backends(postgres) == pids


def test_a_failure_cancels_its_own_other_side_and_no_other_check(postgres):
    hook, failed = Hook("postgres", postgres.connect), threading.Event()
    postgres.execute("CREATE VIEW waiting AS SELECT id FROM a, pg_advisory_xact_lock_shared(7)")

    def failing():
        eventually(lambda: backends(postgres, "wait_event = 'advisory'"))
        broken = Side(hook, query="SELECT CAST(1 / (id - id) AS text) AS id FROM a")
        with pytest.raises(IntegrityError, match="failed"):
            checked(session, Side(hook, query=SLEEPING), broken)
        holder.close()
        failed.set()

    with postgres.connect() as holder, Session() as session:
        holder.execute("SELECT pg_advisory_lock(7)")
        result, _ = session.together(lambda: checked(session, *tables(postgres.url, "a", "waiting")), failing)
        assert result.passed and failed.is_set()
        assert [connection.closed for connection in hook.opened] == [True, True]


def test_a_connection_that_was_dropped_while_idle_is_replaced(postgres):
    with Session() as session:
        checked(session, *tables(postgres.url))
        postgres.execute(f"SELECT pg_terminate_backend(pid) {OTHERS}")
        eventually(lambda: not backends(postgres))
        assert checked(session, *tables(postgres.url)).passed


@pytest.mark.parametrize("closed", [False, True])
def test_a_connection_with_a_result_left_unread_is_not_handed_on(postgres, closed):
    hook = Hook("postgres", postgres.connect)
    with Session() as session:
        with session.new_check() as check:
            batches = open_database(check, hook).batches(verbatim("SELECT generate_series(1, 1000000)"))
            next(batches)
            if closed:
                batches.close()
        assert hook.opened[0].closed


@pytest.mark.parametrize("how", ["time-out", "cancel", "ctrl-c"])
def test_stopping_the_session_stops_every_check_and_starts_no_other(postgres, how):
    cancel, errors = threading.Event(), []

    def sleeping():
        for pair in ([Side(postgres.url, query=SLEEPING)] * 2, tables(postgres.url)):
            try:
                checked(session, *pair)
            except TransientError as error:
                errors.append(error.message)
        session.pause(60)

    def stopping():
        if how != "time-out":
            eventually(lambda: len(backends(postgres, "wait_event = 'PgSleep'")) == 4)
        if how == "cancel":
            cancel.set()
        if how == "ctrl-c":
            raise KeyboardInterrupt

    settings = Settings(cancel=cancel, timeout=2 if how == "time-out" else None)
    with Session(settings) as session, pytest.raises(KeyboardInterrupt if how == "ctrl-c" else TransientError):
        session.together(sleeping, sleeping, stopping)
    assert len(errors) == 4 and all(("time-out" if how == "time-out" else "cancelled") in each for each in errors)
    eventually(lambda: not backends(postgres))


def test_a_check_has_its_own_clock_and_inputs_and_leaves_nothing_behind(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    for name, row in {"a": 1, "b": 2, "c": 3}.items():
        (tmp_path / f"{name}.csv").write_text(f"id\n{row}\n")
    with Session(Settings(temp_directory=str(scratch))) as session:
        with session.new_check() as check:
            assert not reconcile_pair(check, sides(tmp_path / "a.csv", tmp_path / "b.csv"), load_spec(None)).passed
            assert list(scratch.iterdir()) and check.started_at > session.started_at
        assert not list(scratch.iterdir())
        ended = weakref.ref(check)
        del check
        (tmp_path / "a.csv").unlink()
        with pytest.raises(IntegrityError):
            checked(session, tmp_path / "a.csv", tmp_path / "b.csv")
        start = time.monotonic()
        assert checked(session, tmp_path / "c.csv", tmp_path / "c.csv").seconds <= time.monotonic() - start + 0.001
        gc.collect()
        assert ended() is None
