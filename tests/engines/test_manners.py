"""How a run behaves on someone else's server."""

import time
from contextlib import closing

import pytest
from sqlglot import exp

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, InputError, TransientError
from airflow_provider_integrity.model.settings import Settings
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import sql, verbatim
from airflow_provider_integrity.sources.locations import open_database, open_side
from tests.support.cases import nonzero_totals
from tests.support.engines import PUSHDOWN

SERVERS = ["postgres", "mysql", "trino"]
EVERY = [*PUSHDOWN, "sqlite"]
SLOW = {
    "postgres": "SELECT CAST(pg_sleep(300) AS text) AS id",
    "mysql": "SELECT SUM(a.seq * b.seq) AS id FROM seq_1_to_1000000 a, seq_1_to_1000000 b",
    "trino": "SELECT max(comment) AS id FROM tpch.sf100000.orders",
    "sqlite": "WITH RECURSIVE n AS (SELECT 1 AS id UNION ALL SELECT id + 1 FROM n) SELECT max(id) AS id FROM n",
}
RUNNING = {
    "postgres": "SELECT query FROM pg_stat_activity WHERE state = 'active'",
    "mysql": "SELECT info FROM information_schema.processlist WHERE info IS NOT NULL",
    "trino": "SELECT query FROM system.runtime.queries WHERE state NOT IN ('FINISHED', 'FAILED')",
}
CONNECTED = {
    "postgres": "SELECT COUNT(*) - 1 FROM pg_stat_activity WHERE datname = current_database()",
    "mysql": "SELECT COUNT(*) - 1 FROM information_schema.processlist WHERE db = DATABASE()",
}


def eventually(condition):
    give_up = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return outcome


def with_two_tables(database):
    database.execute("CREATE TABLE a (id INTEGER);\nINSERT INTO a VALUES (1), (2)")
    database.execute("CREATE TABLE b (id INTEGER);\nINSERT INTO b VALUES (1), (3)")
    return database


def count(relation):
    return relation.engine.rows(relation.select([sql("COUNT(*)")]))[0][0]


@pytest.mark.parametrize("engine", SERVERS)
def test_a_query_is_tagged_and_a_cancel_stops_it_on_the_server(engine, new_database):
    database = new_database(engine)
    tags = {"dag_id": "nightly", "task_id": "x */ DROP TABLE a; /*! '\n"}

    def running():
        return [text for (text,) in database.execute(RUNNING[engine]) if "AS id" in text and "LIMIT 0" not in text]

    def give_up_once_it_runs():
        seen.extend(eventually(running))
        raise TimeoutError

    seen = []
    with Session(Settings(tags=tags, run_id="r1")) as session:
        relation = open_database(session, database.url).query(SLOW[engine])
        with pytest.raises(TimeoutError):
            session.together(lambda: relation.engine.rows(relation.select([sql("*")])), give_up_once_it_runs)
        eventually(lambda: not running())
    assert seen[0].startswith(
        "/* airflow-provider-integrity run=r1 dag_id=nightly task_id=x____DROP_TABLE_a________ */"
    )


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_a_time_out_is_retryable_and_leaves_no_connection(engine, new_database):
    database = new_database(engine)
    slow = Side(database.url, query=SLOW[engine])
    with pytest.raises(TransientError, match="time-out"):
        reconcile(slow, slow, settings=Settings(timeout=1))
    if engine in CONNECTED:
        eventually(lambda: database.execute(CONNECTED[engine]) == [(0,)])


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_the_server_itself_refuses_a_write(engine, new_database):
    database = with_two_tables(new_database(engine))
    with Session() as session:
        opened = open_database(session, database.url)
        for _ in range(2):  # also after the first failure has been recovered from
            with pytest.raises(EngineError, match=r"(?i)read.?only"):
                opened.rows(verbatim("INSERT INTO a VALUES (9)"))
    assert database.execute("SELECT COUNT(*) FROM a") == [(2,)]


@pytest.mark.parametrize("engine", EVERY)
def test_a_writable_engine_writes(engine, new_database):
    database = with_two_tables(new_database(engine))
    with Session() as session:
        list(open_database(session, database.url, writable=True).batches(verbatim("INSERT INTO a VALUES (9)")))
    assert database.execute("SELECT COUNT(*) FROM a") == [(3,)]


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_select_is_the_only_right_needed(engine, new_database):
    database = with_two_tables(new_database(engine))
    user = f"reader_{database.name}"
    if engine == "postgres":
        database.execute(f"CREATE ROLE {user} LOGIN; REVOKE TEMP ON DATABASE {database.name} FROM PUBLIC")
        database.execute(f"GRANT SELECT ON a TO {user}; GRANT SELECT (id) ON b TO {user}")
    else:
        database.execute(f"CREATE USER {user}; GRANT SELECT ON a TO {user}; GRANT SELECT ON b TO {user}")
    database.execute("CREATE TABLE secret (id INTEGER)")
    url = f"{engine}://{user}@{database.url.partition('@')[2]}"
    assert nonzero_totals(reconcile(Side(url, "a"), Side(url, "b"), key="id")) == {"missing": 1, "extra": 1}
    with pytest.raises(InputError, match="this role may not read it"):
        reconcile(Side(url, "a"), Side(url, "secret"))


@pytest.mark.parametrize("engine", ["postgres", "mysql", "sqlite"])
def test_a_run_reads_one_snapshot_while_another_session_writes(engine, new_database):
    database = with_two_tables(new_database(engine))
    if engine == "sqlite":
        database.execute("PRAGMA journal_mode = WAL")
    reads = []

    def write_before_each_later_query(_, statement):
        if 'FROM "a"' in statement or "FROM `a`" in statement or "FROM a" in statement:
            reads.append(statement)
            if len(reads) > 1:
                database.execute("INSERT INTO a VALUES (7)")

    settings = Settings(on_sql=write_before_each_later_query)
    result = reconcile(Side(database.url, "a"), Side(database.url, "b"), key="id", settings=settings)
    assert (result.source.rows, nonzero_totals(result)) == (2, {"missing": 1, "extra": 1})
    assert database.execute("SELECT COUNT(*) FROM a")[0][0] > 2


@pytest.mark.parametrize("named", [{"table": "a"}, {"query": "SELECT id FROM a"}])
def test_a_table_that_is_reloaded_as_the_run_starts_does_not_look_empty(named, postgres):
    with_two_tables(postgres)

    def reload():
        eventually(lambda: postgres.execute("SELECT 1 FROM pg_locks WHERE NOT granted"))
        loader.execute("INSERT INTO a VALUES (1), (2), (3); COMMIT")

    with Session() as session, postgres.connect() as loader:
        loader.execute("BEGIN; TRUNCATE a")
        assert session.together(lambda: count(open_side(session, Side(postgres.url, **named))), reload)[0] == 3


@pytest.mark.parametrize(
    ("engine", "lock"), [("postgres", "BEGIN; LOCK a"), ("mysql", "LOCK TABLES a WRITE"), ("sqlite", "BEGIN EXCLUSIVE")]
)
def test_a_lock_is_waited_for_a_bounded_time(engine, lock, new_database):
    database = with_two_tables(new_database(engine))
    with closing(database.connect()) as holder:
        holder.cursor().execute(lock)
        with pytest.raises(TransientError, match=r"(?i)lock"):
            reconcile(Side(database.url, "a"), Side(database.url, "b"), settings=Settings(lock_wait=0.1))


@pytest.mark.parametrize("engine", EVERY)
def test_a_missing_table_names_the_nearest_and_spoils_nothing(engine, new_database):
    database = new_database(engine)
    database.execute("CREATE TABLE orders (id INTEGER)")
    with Session() as session:
        opened = open_database(session, database.url)
        with pytest.raises(InputError, match=r"(?i)no table 'order_s'.*Did you mean 'orders'"):
            opened.table("order_s")
        assert count(opened.table("Orders")) == 0


@pytest.mark.parametrize("engine", [*SERVERS, "sqlite"])
def test_describing_scans_nothing(engine, new_database):
    with Session(Settings(timeout=30)) as session:
        opened = open_database(session, new_database(engine).url)
        query = f"SELECT id, CAST(id AS CHAR(9)) AS word FROM ({SLOW[engine]}) AS slow"
        assert [one.name for one in session.run(lambda: opened.query(query)).columns] == ["id", "word"]


@pytest.mark.parametrize("engine", ["postgres", "trino"])
def test_an_error_that_quotes_a_cell_keeps_it_out_of_the_message(engine, new_database):
    database = new_database(engine)
    database.execute("CREATE TABLE a (word VARCHAR(9));\nINSERT INTO a VALUES ('hush')")
    side = Side(database.url, query="SELECT CAST(word AS INTEGER) AS n FROM a")
    with pytest.raises(IntegrityError) as failure:
        reconcile(side, side)
    error = failure.value
    assert ("hush" in error.message, "hush" in error.detail, error.retryable) == (False, True, False)


@pytest.mark.parametrize("engine", EVERY)
def test_awkward_names(engine, new_database):
    database = new_database(engine)
    names = ["select", "Unit Price", "it's", 'a"b', "c`d", "100%", "%(x)s", "{e}", "back\\slash", "größe", "?", "t"]
    if engine == "snowflake":
        names[2] = "it is"  # the emulator cannot create a text column with an apostrophe in its name

    def quoted(text):
        return exp.to_identifier(text, quoted=True).sql(engine)

    other = "Order_Items" if engine == "spark" else "Order Items"  # its own catalog takes no space there
    for table, last in (("order", 1), (other, 2)):
        database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(f'{quoted(name)} VARCHAR(5)' for name in names)})")
        database.execute(f"INSERT INTO {quoted(table)} VALUES ('x', {'NULL, ' * 10}'{last}')")
    spec = {"key": "select", "where": "\"select\" LIKE '%x%' AND \"select\" <> '\\'"}
    result = reconcile(Side(database.url, "order"), Side(database.url, other), spec)
    assert [(one.key, list(one.columns)) for one in result.differences] == [({"select": "x"}, ["t"])]


# The limits are each engine's own, so one run tries two engines.
@pytest.mark.parametrize(
    ("source", "target"), [("postgres", "mysql"), pytest.param("trino", "sqlite", marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_a_thousand_columns(source, target, new_database):
    sides = []
    for engine, last in ((source, 998), (target, 999)):
        database = new_database(engine)
        database.execute(f"CREATE TABLE t AS SELECT {', '.join(f'{at} AS c{at}' for at in range(999))}, {last} AS c999")
        sides.append(Side(database.url, "t"))
    assert [list(one.columns) for one in reconcile(*sides, key="c0").differences] == [["c999"]]
