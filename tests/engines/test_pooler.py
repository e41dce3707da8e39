"""Through PgBouncer in transaction mode, where each transaction may run on another of the server's connections."""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from airflow_provider_integrity import Settings, Side, apply_repair, plan_repair, reconcile, undo_repair
from airflow_provider_integrity.model.errors import EngineError, TransientError
from airflow_provider_integrity.probe.engines.registry import open_connection
from tests.support.cases import nonzero_totals
from tests.support.pooler import POOL_SIZE, run_pgbouncer
from tests.support.repairs import DAMAGED, FACTS, REPAIRED, REPOINTED, build, sales, versions

LEFT_BEHIND = """
SELECT name || '=' || setting FROM pg_settings
UNION ALL SELECT 'table ' || relname FROM pg_class WHERE relpersistence = 't'
UNION ALL SELECT 'statement ' || name FROM pg_prepared_statements
UNION ALL SELECT 'cursor ' || name FROM pg_cursors WHERE name <> ''
UNION ALL SELECT 'advisory lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"""


@pytest.fixture
def pooled(postgres):
    with run_pgbouncer(postgres) as database:
        yield database


def state_of_the_pool(pooled):
    """What other clients find, on each of the pool's connections."""
    with ExitStack() as stack:
        clients = [stack.enter_context(pooled.connect()) for _ in range(POOL_SIZE)]
        for client in clients:
            client.execute("BEGIN")
        return {text for client in clients for (text,) in client.execute(LEFT_BEHIND)}


@dataclass
class Psycopg2Hook:
    url: str

    def open_engine(self, session, writable=False):
        connect = pytest.importorskip("psycopg2").connect
        return open_connection(session, "postgres", lambda: connect(self.url), "the hook", writable=writable)


@pytest.mark.parametrize("location_of", [str, Psycopg2Hook], ids=["psycopg", "psycopg2"])
def test_a_repair_and_its_undo_work_and_leave_nothing_on_any_connection(postgres, pooled, location_of):
    warehouse, location = build(postgres, DAMAGED, FACTS), location_of(pooled.url)
    conventions, damaged, clean = warehouse.conventions, warehouse.state(), state_of_the_pool(pooled)

    digest = plan_repair(conventions, location).digest
    assert apply_repair(conventions, location, approval=digest).applied
    assert warehouse.state() == [versions(REPAIRED), sales(REPOINTED)]
    assert state_of_the_pool(pooled) == clean

    undo_repair(digest, conventions, location, approval=f"undo:{digest}")
    assert warehouse.state() == damaged
    assert state_of_the_pool(pooled) == clean


def test_an_apply_that_fails_leaves_nothing_either(postgres, pooled):
    warehouse = build(postgres, DAMAGED[:2])
    postgres.execute("ALTER TABLE dim ADD CHECK (valid_to IS NULL)")
    clean = state_of_the_pool(pooled)
    with pytest.raises(EngineError, match="check constraint"):
        apply_repair(warehouse.conventions, pooled.url, approval=warehouse.plan().digest)
    assert state_of_the_pool(pooled) == clean


def test_a_reconcile_and_its_cancel(postgres, pooled):
    postgres.execute("CREATE TABLE a AS SELECT generate_series(1, 3) AS id; CREATE TABLE b AS TABLE a LIMIT 2")
    clean = state_of_the_pool(pooled)
    assert nonzero_totals(reconcile(Side(pooled.url, "a"), Side(pooled.url, "b"), key="id")) == {"missing": 1}
    slow = Side(pooled.url, query="SELECT CAST(pg_sleep(300) AS text) AS id")
    with pytest.raises(TransientError, match="time-out"):
        reconcile(slow, slow, settings=Settings(timeout=1))
    assert not postgres.execute(
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    )
    assert state_of_the_pool(pooled) == clean


def test_a_database_that_the_pooler_does_not_know_is_not_retried(pooled):
    side = Side(pooled.url + "_absent", "t")
    with pytest.raises(EngineError, match="no such database") as failure:
        reconcile(side, side)
    assert not failure.value.retryable
