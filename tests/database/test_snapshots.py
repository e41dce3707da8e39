"""All of a side's tables are read as of one moment, and one table's failure leaves the others their verdicts."""

import threading
from uuid import uuid4

import pytest

from airflow_provider_integrity import IntegrityError, Settings, reconcile_database

NAMES = ("a", "b", "c")
IN_TURN = {"parallel": 1}


def filled(database):
    for name in NAMES:
        database.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY)")
        database.execute(f"INSERT INTO {name} VALUES (1), (2)")
    return database


def before(table, action):
    return Settings(on_progress=lambda stage: stage.endswith(f": {table}") and action())


def verdicts(result):
    return [table.verdict for table in result.tables]


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
@pytest.mark.parametrize(("snapshot", "last"), [("shared", "match"), ("per_table", "divergent")])
def test_a_write_during_the_run_is_seen_only_without_a_shared_snapshot(new_database, engine, snapshot, last):
    source, target = filled(new_database(engine)), filled(new_database("duckdb"))
    if engine == "sqlite":
        source.execute("PRAGMA journal_mode = WAL")

    write = before("c", lambda: source.execute("INSERT INTO c VALUES (3)"))
    result = reconcile_database(source.url, target.url, {**IN_TURN, "snapshot": snapshot}, settings=write)

    assert verdicts(result) == ["match", "match", last]
    assert result.source.one_snapshot == (snapshot == "shared")


def test_a_table_that_is_reloaded_during_the_run_does_not_look_empty(postgres, new_database):
    source = filled(new_database("duckdb"))
    source.execute("DELETE FROM c")

    reload = before("c", lambda: postgres.execute("TRUNCATE c; INSERT INTO c VALUES (1), (2)"))
    last = reconcile_database(source.url, filled(postgres).url, IN_TURN, settings=reload).tables[-1]

    assert (last.verdict, last.target_rows) == ("divergent", 2)
    assert "truncated or replaced" in last.warnings[0]


def test_tables_go_on_in_their_own_snapshots_when_postgresql_ends_the_shared_one(postgres, new_database):
    kill = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database()"
    drop = before("b", lambda: postgres.execute(f"{kill} AND pid <> pg_backend_pid()"))

    result = reconcile_database(filled(postgres).url, filled(new_database("duckdb")).url, IN_TURN, settings=drop)

    assert verdicts(result) == ["match"] * 3
    assert ["a snapshot of its own" in "".join(table.warnings) for table in result.tables] == [False, True, True]


def test_tables_go_on_in_a_new_snapshot_when_the_one_connection_is_lost(mysql, new_database):
    def kill():
        others = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"
        for (connection,) in mysql.execute(others):
            mysql.execute(f"KILL {connection}")

    result = reconcile_database(filled(mysql).url, filled(new_database("duckdb")).url, settings=before("b", kill))

    assert (result.verdict, verdicts(result)) == (None, ["match", "no_verdict", "match"])
    assert result.tables[1].error.retryable
    assert "new snapshot" in result.warnings[0]


def test_a_table_that_the_role_may_not_read_has_no_verdict(postgres, new_database):
    role = f"reader_{uuid4().hex[:8]}"
    filled(postgres).execute(f"CREATE ROLE {role} LOGIN; GRANT SELECT ON a, c TO {role}")

    result = reconcile_database(postgres.url.replace("postgres@", f"{role}@"), filled(new_database("duckdb")).url)

    assert (result.verdict, verdicts(result)) == (None, ["match", "no_verdict", "match"])


@pytest.mark.parametrize(("limit", "verdict"), [(2, "match"), (1, "no_verdict")])
def test_fewer_tables_run_at_a_time_on_a_server_that_is_full(postgres, new_database, limit, verdict):
    role = f"reader_{uuid4().hex[:8]}"
    filled(postgres).execute(f"CREATE ROLE {role} LOGIN CONNECTION LIMIT {limit}; GRANT SELECT ON a, b, c TO {role}")

    result = reconcile_database(postgres.url.replace("postgres@", f"{role}@"), filled(new_database("postgres")).url)

    assert verdicts(result) == [verdict] * 3


def test_tables_run_side_by_side(postgres):
    all_started = threading.Barrier(len(NAMES) * 2, timeout=60)
    settings = Settings(on_sql=lambda _, statement: "SUM(" in statement.upper() and all_started.wait())

    assert reconcile_database(filled(postgres).url, postgres.url, settings=settings).passed


def test_a_cancelled_run_gives_no_result_and_starts_no_more_tables(new_database):
    database, cancel, stages = filled(new_database("duckdb")), threading.Event(), []
    settings = Settings(cancel=cancel, on_progress=stages.append, on_sql=lambda *_: cancel.set())

    with pytest.raises(IntegrityError, match="cancelled"):
        reconcile_database(database.url, database.url, IN_TURN, settings=settings)
    assert "Table 3 of 3: c" not in stages
