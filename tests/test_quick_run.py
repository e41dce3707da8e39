"""A test that reaches a server in a quick run fails, even on a machine that has the server."""

import pytest

from tests.support import servers_launch
from tests.support.airflow_server import run_airflow
from tests.support.servers_launch import run_mysql, run_oracle_mysql, run_postgres, run_trino


@pytest.mark.slow
def test_no_server_starts(monkeypatch, tmp_path):
    monkeypatch.setattr(servers_launch, "quick_run", True)
    for server in (run_postgres(), run_mysql(), run_oracle_mysql(), run_trino(), run_airflow(tmp_path)):
        with pytest.raises(pytest.fail.Exception, match="A quick run reached"), server:
            pass
