"""URLs, connection types and third-party engines."""

import sys
import traceback
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_integrity import IntegrityError, Side, reconcile
from airflow_provider_integrity.model.errors import EngineError, InputError
from airflow_provider_integrity.probe.engines.registry import open_connection, open_url
from airflow_provider_integrity.probe.engines.urls import parse_url
from airflow_provider_integrity.probe.session import Session
from tests.support.accepted import accepts

ODD_PASSWORDS = ["hush@hush", "hush/hush", "hush#hush?hush", "hush hush", "hush:[hush]'\"", "12/hush@hush/hush"]


def test_a_url_becomes_a_drivers_arguments():
    url = parse_url("PostgreSQL+psycopg2://me%40corp:p%2Fw@[::1]:6432/my%20db?sslmode=require&connect_timeout=3&a=true")
    assert url.label == "postgresql://[::1]:6432/my db"
    assert url.arguments("dbname", connect_timeout=20) == {
        **{"host": "::1", "port": 6432, "user": "me@corp", "password": "p/w", "dbname": "my db"},
        **{"sslmode": "require", "connect_timeout": 3, "a": True},
    }
    assert "p/w" not in repr(url)


@accepts(at_least=0.8)
@given(st.text("ab1@/?#:[]&= \\", min_size=1, max_size=12))
def test_no_part_of_an_unescaped_password_is_read_as_anything_else(password):
    try:
        url = parse_url(f"mysql://me:{password}@host:1/db")
    except InputError as refusal:
        assert str(refusal) == "The mysql URL can be read in two ways. In a password or an option, write @ as %40."
        return False
    assert (url.user, url.password, url.label, url.options) == ("me", password, "mysql://host:1/db", {})
    return True


@pytest.mark.parametrize("password", ODD_PASSWORDS)
def test_an_odd_password_works_and_is_in_no_report_or_error(password, mysql):
    user, place = f"user_{mysql.name}", mysql.url.partition("@")[2]
    mysql.execute(f"CREATE USER {user} IDENTIFIED BY %s", [(password,)])
    mysql.execute(f"CREATE TABLE t (id INT); GRANT SELECT ON t TO {user}")
    as_typed, escaped = (Side(f"mysql://{user}:{text}@{place}", "t") for text in (password, quote(password, safe="")))
    assert "hush" not in str(reconcile(as_typed, escaped).to_dict())
    for wrong in (
        Side(f"mysql://{user}:x{password}@{place}", "t"),
        Side(as_typed.location),
        Side(f"my://u:{password}@h"),
    ):
        with pytest.raises(IntegrityError) as failure:
            reconcile(wrong, escaped)
        assert "hush" not in "".join(traceback.format_exception(failure.value))
        assert not failure.value.retryable


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgress://127.0.0.1/db", "No engine opens postgress URLs. Did you mean 'postgres'"),
        ("postgresql://me:hush/db", "not valid"),
        ("mysql://127.0.0.1:99999/db", "not valid"),
        ("trino://127.0.0.1/a/b/c", "write /catalog/schema"),
    ],
)
def test_a_bad_url_is_refused_before_any_connection(url, words):
    with Session() as session, pytest.raises(InputError, match=words) as refusal:
        open_url(session, url)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("scheme", "extra", "modules"),
    [
        ("postgresql", "postgres", ["psycopg"]),
        ("mariadb", "mysql", ["MySQLdb", "pymysql"]),
        ("trino", "trino", ["trino"]),
        ("snowflake", "snowflake", ["snowflake.connector"]),
    ],
)
def test_a_missing_driver_names_the_extra(scheme, extra, modules, monkeypatch):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    with Session() as session, pytest.raises(InputError, match=rf"airflow-provider-integrity\[{extra}\]"):
        open_url(session, f"{scheme}://127.0.0.1/db")


@pytest.fixture
def third_party(tmp_path, monkeypatch):
    (tmp_path / "acme_engine.py").write_text(
        "from airflow_provider_integrity.probe.engines.postgres import PostgresEngine\n"
        "class Acme(PostgresEngine):\n    name = 'acme'\n"
        "class Talkative(Acme):\n"
        "    connector = classmethod(lambda cls, url: lambda: int(url.password))\n"
    )
    record = tmp_path / "acme-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "[airflow_provider_integrity.engines]\n"
        "acme = acme_engine:Acme\ntalkative = acme_engine:Talkative\nbroken = acme_engine\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_a_third_party_registers_an_engine(third_party, postgres):
    with Session() as session:
        assert open_url(session, postgres.url.replace("postgresql", "acme")).name == "acme"
        assert open_connection(session, "acme", postgres.connect, "the hook").name == "acme"
        with pytest.raises(InputError, match="not a subclass"):
            open_url(session, "broken://127.0.0.1")


def test_a_driver_that_quotes_the_password_is_not_repeated(third_party):
    with Session() as session, pytest.raises(EngineError, match=r"Cannot connect.*'\*\*\*'"):
        open_url(session, "talkative://me:hush hush@127.0.0.1")
