import pytest

from airflow_provider_integrity.cli import main
from airflow_provider_integrity.operators import DoctorOperator
from airflow_provider_integrity.probe.engines.duckdb.engine import DuckDBEngine
from tests.support.airflow_runs import gated


@pytest.fixture(autouse=True)
def one_type(monkeypatch):
    monkeypatch.setattr(DuckDBEngine, "sample_types", ["DATE"])


@pytest.mark.parametrize("sound", [pytest.param(True, marks=pytest.mark.slow), False])
def test_the_next_task_runs_only_if_every_answer_is_right(run, warehouse, monkeypatch, sound):
    if not sound:
        monkeypatch.setattr(DuckDBEngine, "sha256_digest", DuckDBEngine.digest)
    done = run(gated(DoctorOperator, conn_id="warehouse"))

    assert done.states["publish"] == ("success" if sound else "upstream_failed")
    assert (done.xcom()["kind"], done.xcom()["totals"]["wrong"]) == ("doctor", 0 if sound else 1)
    assert ("HEALTHY" if sound else "SHA-256") in done.log


@pytest.mark.slow
def test_the_command_takes_a_connection(airflow_home, warehouse):
    assert main(["doctor", "--database", "conn:warehouse"]) == 0


@pytest.mark.parametrize("arguments", [{}, {"conn_id": "a", "database": "b.duckdb"}])
def test_it_takes_one_database(arguments):
    with pytest.raises(ValueError, match="conn_id or database"):
        DoctorOperator(task_id="doctor", **arguments)
