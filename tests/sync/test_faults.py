"""Whatever happens, the target is wholly as before or wholly synced."""

import itertools
import multiprocessing
import signal
from collections import Counter
from contextlib import closing

import pytest

from airflow_provider_integrity import Settings, Side, apply_sync, plan_sync, undo_sync
from airflow_provider_integrity.model.change_result import NotApprovedError
from airflow_provider_integrity.model.errors import RefusedError, TransientError
from tests.support.syncs import apply_until_killed, build

WANTED = "(1, 'new', 1), (2, 'missing', 2), (3, 'twice', 3), (5, 'same', 5)"
HELD = "(1, 'old', 1), (3, 'twice', 3), (3, 'twice', 3), (4, 'extra', 4), (5, 'same', 5)"
BEFORE = Counter([(1, "old", 1), (3, "twice", 3), (3, "twice", 3), (4, "extra", 4), (5, "same", 5)])
AFTER = Counter([(1, "new", 1), (2, "missing", 2), (3, "twice", 3), (5, "same", 5)])


def at(start, action):
    """Settings under which `action` runs just before the first statement that starts so."""
    done = []

    def on_sql(_, statement):
        if statement.startswith(start) and not done:
            done.append(action())

    return Settings(on_sql=on_sql, lock_wait=1)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "engine", ["postgres", *(pytest.param(e, marks=pytest.mark.slow) for e in ("duckdb", "mysql"))]
)
def test_a_sigkill_at_each_step(new_database, engine):
    database = new_database(engine)
    pair = build(database, database, WANTED, HELD)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support.syncs", "tests.support.repairs", "pandas", "pyarrow", "psycopg"])
    digest = pair.plan(delete_extra=True).digest
    for step in itertools.count():
        process = processes.Process(target=apply_until_killed, args=(pair.sides, pair.spec, digest, step))
        process.start()
        process.join()
        if process.exitcode == 0:
            break
        assert (process.exitcode, pair.rows()) == (-signal.SIGKILL, BEFORE)
    assert (step >= 8, pair.rows()) == (True, AFTER)
    assert pair.apply(digest, delete_extra=True).already_done
    pair.undo(digest)
    assert pair.rows() == BEFORE


@pytest.mark.parametrize(
    ("change", "is_stale"),
    [
        ("UPDATE src SET name = 'newer' WHERE id = 1", True),
        ("UPDATE src SET amount = 9 WHERE id = 2", True),
        ("UPDATE tgt SET name = 'older' WHERE id = 1", True),
        ("UPDATE tgt SET note = 'not compared' WHERE id = 1", True),
        ("INSERT INTO tgt VALUES (3, 'twice', 3, NULL)", True),
        ("UPDATE tgt SET note = 'not planned' WHERE id = 5", False),
    ],
)
def test_the_digest_covers_the_values_and_the_present_rows(duck, change, is_stale):
    pair = build(duck, duck, WANTED, HELD, exclude="note")
    duck.execute("ALTER TABLE tgt ADD COLUMN note TEXT")
    digest = pair.plan().digest
    duck.execute(change)
    if not is_stale:
        assert pair.apply(digest).applied
        return
    before = pair.rows()
    with pytest.raises(NotApprovedError, match="another plan or of older rows"):
        pair.apply(digest)
    assert pair.rows() == before


def test_a_digest_that_was_approved_without_deletes_deletes_nothing(duck):
    pair = build(duck, duck, WANTED, HELD)
    with pytest.raises(NotApprovedError):
        pair.apply(pair.plan().digest, delete_extra=True)
    assert pair.rows() == BEFORE


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_a_writer_that_gets_in_first(duck, new_database, engine):
    pair = build(duck, new_database(engine), WANTED, HELD)
    digest = pair.plan().digest
    with closing(pair.target.connect()) as other:
        other.cursor().execute("BEGIN")
        other.cursor().execute("INSERT INTO tgt VALUES (2, 'theirs', 2)")
        with pytest.raises(TransientError):
            pair.apply(digest, settings=Settings(lock_wait=0.1))
        with pytest.raises(RefusedError, match="changed after they were planned"):
            pair.apply(digest, settings=at(("BEGIN", "START"), lambda: other.cursor().execute("COMMIT")))
    assert pair.rows() == BEFORE + Counter([(2, "theirs", 2)])


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_no_child_can_arrive_for_a_row_that_goes(duck, new_database, engine):
    target = new_database(engine)
    columns = "id INTEGER PRIMARY KEY, name VARCHAR(9), amount INTEGER"
    pair = build(duck, target, "(1, 'a', 1)", "(1, 'a', 1), (4, 'extra', 4)", target_columns=columns)
    target.execute("CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES tgt (id) ON DELETE CASCADE)")
    digest, arrive = pair.plan(delete_extra=True).digest, "INSERT INTO child VALUES (4)"
    with pytest.raises(RefusedError, match=r"child now refer to"):
        pair.apply(digest, delete_extra=True, settings=at(("BEGIN", "START"), lambda: target.execute(arrive)))
    target.execute("DELETE FROM child")
    impatient = {"postgres": "SET lock_timeout = 20;", "mysql": "SET innodb_lock_wait_timeout = 0;"}[engine]
    refusals = []

    def on_sql(_, statement):
        if statement.startswith("DELETE") and not refusals:
            with pytest.raises(Exception, match=r"(?i)lock") as refusal:
                target.execute(impatient + arrive)
            refusals.append(refusal)

    assert pair.apply(digest, delete_extra=True, settings=Settings(on_sql=on_sql)).deleted == len(refusals) == 1


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE tgt SET amount = 9 WHERE id = 1",
        "UPDATE tgt SET amount = 9 WHERE id = 2",
        "DELETE FROM tgt WHERE id = 3",
        "INSERT INTO tgt VALUES (4, 'again', 4)",
    ],
)
def test_an_undo_refuses_a_key_that_has_changed_since(duck, change):
    pair = build(duck, duck, WANTED, HELD)
    digest = pair.sync(delete_extra=True).digest
    duck.execute(change)
    changed = pair.rows()
    with pytest.raises(RefusedError, match=r"1 key\(s\).*changed since"):
        pair.undo(digest)
    assert pair.rows() == changed
    assert pair.undo(digest, skip_changed=True).keys_left_out == 1
    key = int(change.split()[-1]) if "WHERE" in change else 4
    kept = [row for row in changed.elements() if row[0] == key]
    assert pair.rows() == Counter([*kept, *(row for row in BEFORE.elements() if row[0] != key)])


def test_an_undo_goes_only_to_the_table_that_was_synced(duck):
    pair = build(duck, duck, WANTED, HELD)
    digest = pair.sync(delete_extra=True).digest
    with pytest.raises(RefusedError, match=r"changed main\.tgt, which is not this target"):
        undo_sync(digest, Side(duck.url, "src"), approval=f"undo:{digest}")
    assert pair.rows() == AFTER


@pytest.mark.parametrize("engine", ["postgres", pytest.param("mysql", marks=pytest.mark.slow)])
def test_syncs_of_two_tables_do_not_make_each_other_stale_even_if_they_meet(duck, new_database, engine):
    pair = build(duck, new_database(engine), WANTED, HELD)
    pair.target.execute("CREATE TABLE other AS SELECT * FROM tgt")
    pair.undo(used := pair.sync(delete_extra=True).digest)
    sides, digest = (pair.sides[0], Side(pair.target.url, "other")), pair.plan(delete_extra=True).digest
    assert digest != used

    def sync_the_other():
        return apply_sync(*sides, pair.spec, approval=plan_sync(*sides, pair.spec).digest)

    entry = "INSERT INTO " + (
        '"public"."integrity_repairs"' if engine == "postgres" else f"`{pair.target.name}`.`integrity_repairs`"
    )
    with pytest.raises(TransientError, match="took the same place"):
        pair.apply(digest, delete_extra=True, settings=at(entry, sync_the_other))
    assert pair.rows() == BEFORE
    assert (pair.apply(digest, delete_extra=True).applied, pair.rows()) == (True, AFTER)
