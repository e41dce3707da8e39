"""The `mysql` extra alone: PyMySQL, with neither Airflow's provider nor mysqlclient. An install check runs it so."""

import sys

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import InputError
from tests.support.servers_launch import HOST


@pytest.fixture(params=[["MySQLdb", "airflow.providers.mysql"], ["MySQLdb"]], ids=["no provider", "no driver"])
def shop(request, mysql9, connect, monkeypatch):
    """Defines the connection `shop`, for a user with a password."""
    for module in request.param:
        monkeypatch.setitem(sys.modules, module, None)
    user = f"user_{mysql9.name}"
    mysql9.execute(f"CREATE USER {user} IDENTIFIED BY 'p@ss/word'; GRANT SELECT ON {mysql9.name}.* TO {user}")
    mysql9.execute("CREATE TABLE a (id INT, note TEXT); INSERT INTO a VALUES (1, 'é'), (2, 'x')")
    mysql9.execute("CREATE TABLE b (id INT, note TEXT); INSERT INTO b VALUES (1, 'é'), (2, 'y')")
    login = {"host": HOST, "port": mysql9.port, "login": user, "password": "p@ss/word", "schema": mysql9.name}
    return lambda **fields: connect("shop", conn_type="mysql", **login | fields)


def test_a_connection_and_a_url_are_read_in_the_database(shop, mysql9):
    result = reconcile(IntegrityHook(shop()).table("a"), Side(mysql9.url, "b"), key="id")
    assert [(one.key, one.kind) for one in result.differences] == [({"id": 2}, "drifted")]
    assert (result.source.path, result.target.path) == ("pushdown", "pushdown")


def test_the_hooks_schema_and_the_connections_tls_are_used(shop, mysql9):
    hook = IntegrityHook(shop(schema="elsewhere", extra={"ssl": '{"verify_mode": false}'}), {"schema": mysql9.name})
    with hook.get_conn() as connection, connection.cursor() as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_version'")
        assert cursor.fetchone()[1].startswith("TLS")
        assert cursor.execute("SELECT * FROM a") == 2


@pytest.mark.parametrize("extra", [{"iam": True}, {"ssl_mode": "VERIFY_IDENTITY"}])
def test_a_way_to_log_in_that_needs_the_provider_is_refused_by_name(shop, extra):
    with pytest.raises(InputError, match=rf"sets {next(iter(extra))}.*Install apache-airflow-providers-mysql"):
        IntegrityHook(shop(extra=extra)).look_up()
