"""Approval by digest, retries, the record, and undoing."""

import pickle
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from airflow_provider_integrity import apply_repair, plan_repair, undo_repair
from airflow_provider_integrity.model.errors import InputError, RefusedError
from airflow_provider_integrity.model.repair_result import NotApprovedError
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, UNCLOSED, build, versions


def test_only_the_plans_own_digest_approves_it(duck):
    warehouse = build(duck, UNCLOSED)
    digest = warehouse.plan().digest
    for approval in (None, "true", "0123456789ab", f"undo:{digest}"):
        with pytest.raises(NotApprovedError, match=f"set the interlock to {digest}") as refusal:
            warehouse.apply(approval)
    assert pickle.loads(pickle.dumps(refusal.value)).plan.digest == digest
    assert duck.execute("SHOW TABLES") == [("dim",)]
    assert warehouse.rows() == versions(UNCLOSED)


def test_a_stale_or_wrong_digest_is_refused(database):
    warehouse = build(database, UNCLOSED)
    digest = warehouse.plan().digest
    database.execute("UPDATE dim SET segment = 'OLD' WHERE sk = 1")
    before = warehouse.rows()
    for approval in (digest, "0123456789ab"):
        with pytest.raises(NotApprovedError, match=f"holds {approval}"):
            warehouse.apply(approval)
    assert warehouse.rows() == before


def test_a_digest_is_good_once_and_a_retry_changes_nothing(duck):
    warehouse = build(duck, UNCLOSED)
    digest = warehouse.repair().digest
    empty = warehouse.apply(None)
    assert (empty.applied, empty.rows_changed, empty.previous.digest) == (False, 0, digest)
    warehouse.insert("dim", list(versions([DAMAGED[7]])))
    retry = warehouse.apply(f" {digest.upper()}\n")
    assert (retry.applied, retry.already_done, retry.rows_changed) == (True, True, 0)

    duck.execute("DELETE FROM dim WHERE sk = 6")
    assert warehouse.undo(digest).rows_changed == 1
    again = warehouse.undo(digest)
    assert (again.undone, again.already_done, again.rows_changed) == (True, True, 0)
    with pytest.raises(NotApprovedError):
        warehouse.apply(digest)
    assert warehouse.rows() == versions(UNCLOSED)


def test_an_undo_needs_its_own_approval_and_a_whole_record(duck):
    warehouse = build(duck, UNCLOSED)
    digest = warehouse.repair(undo_schema="undo").digest
    with pytest.raises(RefusedError, match=f"undo:{digest}"):
        undo_repair(digest, warehouse.conventions, duck.url, approval=digest)
    with pytest.raises(InputError, match="not a plan's digest"):
        warehouse.undo("latest")
    with pytest.raises(InputError, match="Check undo_schema"):
        warehouse.undo(digest)
    with pytest.raises(InputError, match=f"Check undo_schema. The latest are: {digest}"):
        warehouse.undo("0123456789ab", undo_schema="undo")
    for damage, message in [
        ("ALTER TABLE dim ADD COLUMN more INTEGER", "columns of dim have changed"),
        ("DELETE FROM undo.integrity_repair_images", "have been removed"),
        ("UPDATE undo.integrity_repairs SET format = 2", r"format 2.*Upgrade"),
    ]:
        duck.execute(damage)
        with pytest.raises(RefusedError, match=message):
            warehouse.undo(digest, undo_schema="undo")


def test_an_undo_refuses_changed_keys_unless_told_to_leave_them_out(database):
    warehouse = build(database, DAMAGED, FACTS)
    before, digest = warehouse.state(), warehouse.repair().digest
    database.execute("UPDATE dim SET segment = 'NEW' WHERE sk = 2")
    changed = warehouse.state()
    with pytest.raises(RefusedError, match=r"1 key\(s\).*skip_changed"):
        warehouse.undo(digest)
    assert warehouse.state() == changed

    assert warehouse.undo(digest, skip_changed=True).keys_left_out == 1
    for now, repaired, damaged in zip(warehouse.state(), changed, before, strict=True):
        assert now == {
            row: n for rows in (repaired, damaged) for row, n in rows.items() if (row[1] == "a") == (rows is repaired)
        }

    database.execute("UPDATE dim SET segment = 'new' WHERE sk = 2")
    assert warehouse.undo(digest).rows_changed == 3
    assert warehouse.state() == before


@pytest.mark.heavy
def test_one_fact_table_of_two_dimensions_comes_back_exactly(duck):
    warehouse = build(duck, UNCLOSED, [(1, "a", 12, 5), (1, "a", 12, 5)])
    duck.execute("CREATE TABLE other AS FROM dim; ALTER TABLE sales ADD COLUMN other_sk INTEGER DEFAULT 1")
    warehouse.insert("sales", [(2, "a", "2026-01-13", 5, 1), (1, "a", "2026-01-13", 5, 2)])
    link = warehouse.dimension["facts"][0] | {"surrogate_key": "other_sk"}
    conventions = {
        "dimensions": {"dim": warehouse.dimension, "other": warehouse.dimension | {"table": "other", "facts": [link]}}
    }
    before, digest = warehouse.state(), plan_repair(conventions, duck.url).digest
    apply_repair(conventions, duck.url, approval=digest)
    assert duck.execute("SELECT sk, other_sk, COUNT(*) FROM sales GROUP BY ALL") == [(2, 2, 4)]
    undo_repair(digest, conventions, duck.url, approval=f"undo:{digest}")
    assert warehouse.state() == before


GRANTS = {
    "postgres": """
        CREATE ROLE {reader} LOGIN; CREATE ROLE {writer} LOGIN; CREATE SCHEMA {undo} AUTHORIZATION {writer};
        ALTER ROLE {writer} SET search_path = {undo};
        GRANT SELECT ON dim TO {reader}; GRANT SELECT, INSERT, UPDATE, DELETE ON dim TO {writer}""",
    "mysql": """
        CREATE USER {reader}@'127.0.0.1', {writer}@'127.0.0.1'; CREATE DATABASE {undo};
        GRANT SELECT ON dim TO {reader}@'127.0.0.1';
        GRANT SELECT, INSERT, UPDATE, DELETE ON dim TO {writer}@'127.0.0.1';
        GRANT ALL ON {undo}.* TO {writer}@'127.0.0.1'""",
}


@pytest.mark.parametrize("engine", GRANTS)
def test_one_role_plans_with_select_alone_and_another_writes(new_database, engine):
    database, names = new_database(engine), {role: f"{role}_{uuid4().hex[:8]}" for role in ("reader", "writer", "undo")}
    warehouse = build(database)
    database.execute(GRANTS[engine].format(**names))
    reader, writer = (
        database.url.replace(f"//{urlsplit(database.url).username}@", f"//{names[role]}@")
        for role in ("reader", "writer")
    )
    options = {"undo_schema": names["undo"], "write_database": writer}
    digest = plan_repair(warehouse.conventions, reader, undo_schema=names["undo"]).digest
    assert digest == warehouse.plan().digest

    assert apply_repair(warehouse.conventions, reader, approval=digest, **options).applied
    assert warehouse.rows() == versions(REPAIRED)
    ((user,),) = database.execute(f"SELECT database_user FROM {names['undo']}.integrity_repairs")
    assert user.startswith(names["writer"])
    undo_repair(digest, warehouse.conventions, reader, approval=f"undo:{digest}", **options)
    with pytest.raises(RefusedError, match="good once"):  # though the role that plans cannot see the record
        apply_repair(warehouse.conventions, reader, approval=digest, **options)
    assert warehouse.rows() == versions(DAMAGED)


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_the_writing_connection_must_reach_the_same_database(new_database, engine):
    warehouse, lookalike = (build(new_database(engine), UNCLOSED) for _ in range(2))
    with pytest.raises(RefusedError, match="not the database that is read"):
        warehouse.apply(warehouse.plan().digest, write_database=lookalike.database.url)
    assert warehouse.rows() == lookalike.rows() == versions(UNCLOSED)
