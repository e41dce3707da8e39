"""Whatever happens, the tables are wholly as before or wholly repaired."""

import itertools
import multiprocessing
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing

import pytest

from airflow_provider_integrity import Settings
from airflow_provider_integrity.changes import interlock, transaction
from airflow_provider_integrity.changes.apply import apply_plan
from airflow_provider_integrity.model.errors import EngineError, RefusedError, TransientError
from airflow_provider_integrity.probe.sql import verbatim
from tests.support.repairs import DAMAGED, apply_until_killed, build, interrupted, is_write, sales, versions

# One member that needs a delete, an update and a repointed fact.
ROWS = [(1, "a", "old", 0, None, None), *[(2, "a", "new", 10, None, "Y")] * 2]
BEFORE = [versions(ROWS), sales([(1, "a", 12, 5)])]
AFTER = [versions([(1, "a", "old", 0, 10, None), ROWS[1]]), sales([(2, "a", 12, 5)])]


@pytest.fixture
def warehouse(database):
    return build(database, ROWS, [(1, "a", 12, 5)])


def fail():
    raise EngineError("Injected.")


def test_a_failure_at_each_step(warehouse, monkeypatch):
    failures = []

    def apply_until_it_works(plan, undo_log, actor):
        """One plan serves every try. The rows are read on the connection that failed, which sees its own leftovers."""
        engine = undo_log.engine
        while True:
            engine.session.settings = interrupted(len(failures), fail)
            try:
                return apply_plan(plan, undo_log, actor)
            except EngineError as error:
                state = [Counter(engine.rows(verbatim(f"SELECT * FROM {table}"))) for table in ("dim", "sales")]
                failures.append((str(error), state, undo_log.entries()))

    monkeypatch.setattr(interlock, "apply_plan", apply_until_it_works)
    digest = warehouse.repair().digest
    assert len(failures) >= 7
    assert all(failure == ("Injected.", BEFORE, []) for failure in failures)
    assert warehouse.state() == AFTER
    for step in (1, 4):
        with pytest.raises(EngineError, match="Injected"):
            warehouse.undo(digest, settings=interrupted(step, fail))
        assert warehouse.state() == AFTER
    assert warehouse.database.execute("SELECT COUNT(*) FROM integrity_repairs") == [(1,)]


@pytest.mark.heavy
def test_a_sigkill_at_each_step(warehouse):
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support.repairs", "pandas", "pyarrow", "psycopg"])
    arguments = (warehouse.conventions, warehouse.database.url, warehouse.plan().digest)
    for step in itertools.count():
        process = processes.Process(target=apply_until_killed, args=(*arguments, step))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert (process.exitcode, warehouse.state()) == (-signal.SIGKILL, BEFORE)
    assert step >= 7
    assert warehouse.state() == AFTER


def test_a_retry_after_a_lost_answer_to_the_commit(warehouse, monkeypatch):
    digest, run = warehouse.plan().digest, transaction.run

    def losing_the_answer(engine, statements):
        run(engine, statements)
        if statements == ["COMMIT"]:
            raise TransientError("The connection was lost.")

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="commit was not confirmed"):
        patch.setattr(transaction, "run", losing_the_answer)
        warehouse.apply(digest)
    retry = warehouse.apply(digest)
    assert (retry.applied, retry.rows_changed, warehouse.state()) == (True, 0, AFTER)


def test_a_run_that_is_cancelled_as_it_commits_does_not_pass_for_rolled_back(duck, monkeypatch):
    warehouse, run, cancel = build(duck, ROWS, [(1, "a", 12, 5)]), transaction.run, threading.Event()

    def cancelled_meanwhile(engine, statements):
        run(engine, statements)
        if statements == ["COMMIT"]:
            cancel.set()
            engine.session.pause(60)

    monkeypatch.setattr(transaction, "run", cancelled_meanwhile)
    with pytest.raises(TransientError, match=r"cancelled\. The commit was not confirmed"):
        warehouse.repair(settings=Settings(cancel=cancel))
    assert warehouse.state() == AFTER


def just_before_the_transaction(action):
    def on_sql(_, statement):
        if statement.startswith(("BEGIN", "START TRANSACTION")):
            action()

    return Settings(on_sql=on_sql, lock_wait=1)


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_writer_that_gets_in_first(new_database, engine):
    database = new_database(engine)
    warehouse = build(database, DAMAGED[:2])
    digest = warehouse.plan().digest
    with closing(database.connect()) as other:
        other.cursor().execute("BEGIN")
        other.cursor().execute("UPDATE dim SET segment = 'theirs' WHERE sk = 2")
        with pytest.raises(TransientError):
            warehouse.apply(digest, settings=Settings(lock_wait=0.1))
        with pytest.raises(RefusedError, match="changed after they were planned"):
            warehouse.apply(digest, settings=just_before_the_transaction(lambda: other.cursor().execute("COMMIT")))
    assert warehouse.rows() == versions([DAMAGED[0], (2, "a", "theirs", 10, None, "Y")])


def test_of_two_runs_with_one_digest_the_slower_changes_nothing(postgres):
    warehouse = build(postgres, DAMAGED[:2])
    digest = warehouse.plan().digest
    slower = warehouse.apply(digest, settings=just_before_the_transaction(lambda: warehouse.apply(digest)))
    assert (slower.already_done, slower.rows_changed) == (True, 0)
    assert postgres.execute("SELECT COUNT(*) FROM integrity_repairs") == [(1,)]


def test_a_fact_that_arrives_in_the_part_to_be_cut_off_stops_the_repair(postgres):
    warehouse = build(postgres, DAMAGED[:2], [(1, "a", 3, 1)])
    arrive = just_before_the_transaction(lambda: warehouse.insert("sales", list(sales([(1, "a", 12, 1)]))))
    with pytest.raises(RefusedError, match=r"the rehearsal did not \(fact_outside_window\)"):
        warehouse.apply(warehouse.plan().digest, settings=arrive)
    assert warehouse.rows() == versions(DAMAGED[:2])


def test_other_writers_are_kept_out(warehouse):
    database, refusals = warehouse.database, []
    impatient = {"postgres": "SET lock_timeout = 20;", "mysql": "SET innodb_lock_wait_timeout = 0;"}

    def write(statement):
        if database.engine != "duckdb":
            return database.execute(impatient[database.engine] + statement)
        script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2])"
        raise OSError(
            subprocess.run([sys.executable, "-c", script, database.url, statement], capture_output=True).stderr
        )

    def on_sql(_, statement):
        if is_write(statement) and statement.startswith("INSERT") and not refusals:
            for intrusion in ("INSERT INTO dim (sk, id) VALUES (9, 'a')", "UPDATE sales SET amount = 0"):
                with pytest.raises(Exception, match=r"(?i)lock") as refusal:
                    write(intrusion)
                refusals.append(refusal)

    warehouse.apply(warehouse.plan().digest, settings=Settings(on_sql=on_sql))
    assert (len(refusals), warehouse.state()) == (2, AFTER)
