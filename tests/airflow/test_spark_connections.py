"""Connections of the types `spark_connect` and `databricks`, through their providers' own hooks."""

import pytest

from airflow_provider_integrity import audit, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from tests.support.cases import nonzero_totals
from tests.support.scd2_tables import DATES, FEB, JAN, MAR, create, dimension, subjects
from tests.support.servers_launch import HOST


@pytest.fixture(params=["spark", "databricks"])
def connected(request, new_database, connect):
    database = new_database(request.param)
    if request.param == "spark":
        fields = {"conn_type": "spark_connect", "port": database.port, "login": "me@example.com"}
    else:
        extra = {"http_path": "/sql/test", "_port": database.port}
        fields = {"conn_type": "databricks", "password": "dapi-hush", "extra": extra}
    return database, IntegrityHook(connect("lake", host=HOST, **fields)), request.param


def test_two_sides_on_one_connection_have_a_session_each(connected, request):
    database, hook, engine = connected
    database.execute("CREATE TABLE a AS SELECT id, id / 3 AS share FROM range(5)")
    table = f"{database.name}.a"

    result = reconcile(hook.table(table), hook.query(f"SELECT * FROM {table} WHERE id <> 2"), key="id")

    assert (nonzero_totals(result), result.source.engine, result.source.path) == ({"missing": 1}, engine, "pushdown")
    first, second = hook.get_conn(), hook.get_conn()
    first.close()
    second.close()
    assert first is not second
    if engine == "databricks":
        warehouse = request.getfixturevalue("databricks_server")
        assert (warehouse.sessions, warehouse.other_requests) == ({}, [])


@pytest.mark.slow
def test_a_dimension_is_audited(connected):
    database, hook, _ = connected
    create(database, "dim", DATES, [(1, JAN, MAR), (1, FEB, None), (2, JAN, FEB), (2, FEB, None)])
    result = audit(dimension(table=f"{database.name}.dim"), hook)
    assert (subjects(result), result.dimensions[0].path) == ({("overlapping_windows", (1,))}, "pushdown")
