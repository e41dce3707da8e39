"""Databricks' connector and session. Spark plays the warehouse, so this shows nothing of Databricks' own answers."""

import socket

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.model.errors import InputError, RefusedError, TransientError
from airflow_provider_integrity.model.settings import Settings
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import verbatim
from airflow_provider_integrity.sources.locations import open_database
from tests.support.servers_launch import HOST


def test_a_host_that_is_down_is_retryable_and_its_token_is_in_no_message(monkeypatch):
    pauses = []
    monkeypatch.setattr("databricks.sql.auth.retry.time.sleep", pauses.append)
    with socket.socket() as held, Session() as session:
        held.bind((HOST, 0))
        with pytest.raises(TransientError, match=f"^Cannot connect to databricks://{HOST}") as failure:
            open_database(session, f"databricks://token:dapi-hush@{HOST}:{held.getsockname()[1]}?http_path=/sql/test")
    assert "hush" not in str(failure.value)
    assert 0 < sum(pauses) < 60


@pytest.mark.parametrize("rest", ["127.0.0.1?http_path=/sql/test", "token:hush@127.0.0.1"])
def test_a_url_needs_a_token_and_a_path(rest):
    with Session() as session, pytest.raises(InputError, match="http_path=PATH"):
        open_database(session, f"databricks://{rest}")


@pytest.mark.parametrize("is_cluster", [False, True])
def test_a_session_is_pinned_tagged_and_closed_and_sends_no_telemetry(is_cluster, databricks, databricks_server):
    databricks_server.is_cluster, start = is_cluster, len(databricks_server.statements)
    try:
        with Session(Settings(run_id="r1")) as session:
            engine = open_database(session, databricks.url)
            skips = [text for text in databricks_server.statements[start:] if text.endswith("Files = false")]
            assert len(skips) == (2 if is_cluster else 1)  # a warehouse refuses the first
            assert engine.rows(verbatim("SELECT current_timezone(), CAST(0.00000000 AS STRING)")) == [
                ("UTC", "0.00000000")
            ]
    finally:
        databricks_server.is_cluster = False
    assert all(
        text.startswith("/* airflow-provider-integrity run=r1 */") for text in databricks_server.statements[start:]
    )
    assert (databricks_server.sessions, databricks_server.other_requests) == ({}, [])


def test_a_variable_in_a_query_is_refused(databricks):
    side = Side(databricks.url, query="SELECT '${spark.app.name}' AS text")
    with pytest.raises(RefusedError, match="variable"):
        reconcile(side, side)


@pytest.mark.parametrize("where", ["tiny + tiny > 0", "tiny * tiny > 0", "tiny > whole", "COALESCE(tiny, whole) > 0"])
def test_a_filter_that_would_round_wide_decimals_warns(where, databricks):
    query = "SELECT CAST(1e-10 AS DECIMAL(38, 10)) AS tiny, CAST(0 AS DECIMAL(38, 0)) AS whole"
    side = Side(databricks.url, query=query)
    assert any("on databricks" in warning for warning in reconcile(side, side, {"where": where}).warnings)


def test_a_map_with_nested_keys_passes_the_check_before_a_run(databricks):
    query = "SELECT 1 AS id, map(array({}), 1) AS a, map(struct(TIMESTAMP'2026-03-08' AS at), 1) AS b"
    result = reconcile(*(Side(databricks.url, query=query.format(n)) for n in (1, 2)), key="id")
    assert (list(result.differences[0].columns), result.target.path, result.warnings) == (["a"], "pushdown", [])
