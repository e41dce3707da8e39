"""Which of PostgreSQL's errors are worth another try."""

import pytest

from airflow_provider_integrity import Settings, Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, TransientError
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import verbatim
from airflow_provider_integrity.sources.locations import open_database


def test_the_time_out_of_an_idle_transaction_may_be_retried(postgres):
    postgres.execute("CREATE TABLE a AS SELECT 1 AS id")
    side = Side(postgres.url + "?options=-c%20idle_in_transaction_session_timeout%3D500", "a")
    others = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"

    def wait_for_the_time_out(_):
        while postgres.execute(others):
            postgres.execute("SELECT pg_sleep(0.1)")

    with pytest.raises(TransientError) as failure:
        reconcile(side, side, settings=Settings(on_progress=wait_for_the_time_out))
    assert failure.value.retryable


@pytest.mark.parametrize(
    ("states", "retryable"),
    [(["25P03", "25P04", "40001", "55006", "55P03", "57P05", "72000"], True), (["25006", "42501", "55000"], False)],
)
def test_each_state(postgres, states, retryable):
    with Session() as session:
        engine = open_database(session, postgres.url)
        for state in states:
            with pytest.raises(EngineError) as failure:
                engine.rows(verbatim(f"DO $$ BEGIN RAISE SQLSTATE '{state}'; END $$"))
            assert failure.value.retryable is retryable, state
            assert ("raise idle_in_transaction_session_timeout" in failure.value.message) is (state == "25P03")
