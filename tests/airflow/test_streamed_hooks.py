"""SQL Server, Oracle and Redshift through their real hooks. Only the driver's `connect` is replaced."""

import re
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import psycopg
import pytest

from airflow_provider_integrity import Side, audit, reconcile
from airflow_provider_integrity.hooks import IntegrityHook
from airflow_provider_integrity.model.errors import InputError, RefusedError, TransientError
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.support import canned
from tests.support.cases import nonzero_totals
from tests.support.scd2_tables import dimension
from tests.support.servers_launch import HOST

LOGIN = {"host": HOST, "login": "me", "password": "unused", "schema": "shop"}


def sql_server_by(kind, connect, monkeypatch):
    server = canned.SqlServer()
    if kind == "odbc":
        pytest.importorskip("pyodbc", exc_type=ImportError)
        monkeypatch.setattr("airflow.providers.odbc.hooks.odbc.connect", server.pyodbc)
    else:
        monkeypatch.setattr("pymssql.connect", server.pymssql)
    server.hook = IntegrityHook(connect("erp", conn_type=kind, **LOGIN))
    return server


@pytest.fixture(params=["mssql", "odbc"])
def either_driver(request, connect, monkeypatch):
    return sql_server_by(request.param, connect, monkeypatch)


@pytest.fixture
def sql_server(connect, monkeypatch):
    return sql_server_by("mssql", connect, monkeypatch)


@pytest.fixture
def oracle(connect, monkeypatch):
    server = canned.Oracle()
    monkeypatch.setattr("oracledb.connect", server.oracledb)
    server.hook = IntegrityHook(connect("erp", conn_type="oracle", **LOGIN))
    return server


def assert_arrives(server, samples):
    """Each sample is a type, a cell as the server holds it, and the kind and canonical text that it must have."""
    names = [f"V{at}" for at in range(len(samples))]
    types, cells, kinds, texts = zip(*samples, strict=True)
    server.create("T", dict(zip(names, types, strict=True)), [cells, [None] * len(cells)])
    with Session() as session:
        pulled = pull(open_database(session, server.hook).table("t"))
        rows = pulled.engine.rows(pulled.select([pulled.engine.text(column(c.name), c.type) for c in pulled.columns]))
    assert rows == [texts, (None,) * len(cells)]
    assert tuple(one.type.kind for one in pulled.columns) == kinds


def in_duckdb(tmp_path, query):
    duckdb.connect(tmp_path / "ours.duckdb").close()
    return Side(tmp_path / "ours.duckdb", query=query)


def test_sql_servers_values_arrive_exactly(either_driver):
    wide, uuid = "1234567890123456789012345678.0123456789", "0B6F3C1E-7A52-4D09-9C3E-5FA1D2E4B870"
    samples = [
        ("datetime2(7)", "2026-03-08 01:02:03.1234567", "timestamp", "2026-03-08 01:02:03.1234567"),
        ("datetime2(7)", "9999-12-31 23:59:59.9999999", "timestamp", "9999-12-31 23:59:59.9999999"),
        ("datetime2(0)", "0001-01-01 00:00:10", "timestamp", "0001-01-01 00:00:10"),
        ("datetime", "2026-03-08 23:59:59.997", "timestamp", "2026-03-08 23:59:59.997"),
        ("datetimeoffset(7)", "2026-03-08 23:00:00.0000001 -03:30", "timestamp", "2026-03-09 02:30:00.0000001"),
        ("time(7)", "10:20:30.0000001", "time", "10:20:30.0000001"),
        ("time(7)", "10:20:30.0000000", "time", "10:20:30"),
        ("date", "2026-03-10", "date", "2026-03-10"),
        ("money", "922337203685477.5807", "decimal", "922337203685477.5807"),
        ("decimal(38,10)", wide, "decimal", wide),
        ("bigint", "-9223372036854775808", "integer", "-9223372036854775808"),
        ("real", "0.1", "float", "0.1"),
        ("float", "0.30000000000000004", "float", "0.30000000000000004"),
        ("uniqueidentifier", uuid, "uuid", uuid.lower()),
        ("char(5)", "Жук  ", "text", "Жук"),
        ("nchar(3)", "a\t ", "text", "a\t"),
        ("varchar(4)", "Жук ", "text", "Жук "),
        ("varchar(8000)", "Ж" * 5000, "text", "Ж" * 5000),
        ("bit", "1", "boolean", "1"),
        ("varbinary(max)", "00ff", "binary", "00ff"),
    ]
    assert_arrives(either_driver, samples)


def test_the_seventh_digit_is_a_difference(either_driver):
    for table, digit in (("a", 1), ("b", 2)):
        either_driver.create(table, {"id": "int", "at": "datetime2(7)"}, [(1, f"2026-03-08 01:02:03.000000{digit}")])
    sides = either_driver.hook.table("a"), either_driver.hook.table("b")
    result = reconcile(*sides, key="id")
    assert (nonzero_totals(result), result.source.engine, result.source.path) == ({"drifted": 1}, "mssql", "streamed")
    either_driver.tells_types = False
    with pytest.raises(RefusedError, match=r"'at'.*finer than"):
        reconcile(*sides, key="id")


@pytest.mark.parametrize(
    ("side", "ids"),
    [
        ({"table": "[Order Lines]"}, "1, 2, 3"),
        ({"table": "[memory].main.[Order Lines]"}, "1, 2, 3"),
        ({"query": "SELECT TOP 2 id FROM [Order Lines] ORDER BY id DESC"}, "2, 3"),
        ({"query": "SELECT id FROM [Order Lines] WHERE [no]]te] <> N'it''s Ж' ORDER BY id;"}, "1, 3"),
        ({"query": "SELECT id FROM [Order Lines] ORDER BY id OFFSET 1 ROWS FETCH NEXT 1 ROWS ONLY"}, "2"),
        ({"query": "SELECT id FROM [Order Lines] WHERE id = 1 UNION SELECT 3 ORDER BY 1"}, "1, 3"),
        (
            {
                "query": ";WITH a (id) AS (SELECT id FROM [Order Lines]), b AS (SELECT TOP (1) id FROM a ORDER BY id)"
                " -- the first\nSELECT id FROM b ORDER BY id OPTION (MAXRECURSION 0)"
            },
            "1",
        ),
    ],
)
def test_sql_servers_names_and_queries(side, ids, sql_server, tmp_path):
    sql_server.create('"Order Lines"', {"id": "int", "no]te": "nvarchar(9)"}, [(1, "a"), (2, "it's Ж"), (3, "c")])
    ours = in_duckdb(tmp_path, f"SELECT unnest([{ids}]) AS id")
    assert reconcile(Side(sql_server.hook, **side), ours, {"key": "id", "columns": ["id"]}).verdict == "match"


def test_a_filter_on_a_query_that_starts_with_with(either_driver, tmp_path):
    either_driver.create("t", {"id": "int", "note": "nvarchar(9)"}, [(1, "a"), (2, "Ж")])
    side = either_driver.hook.query("WITH rows_ AS (SELECT * FROM t) SELECT * FROM rows_")
    spec = {"key": "id", "source_where": "[note] = N'Ж'"}
    result = reconcile(side, in_duckdb(tmp_path, "SELECT 2 AS id, 'Ж' AS note"), spec)
    assert (result.verdict, result.source.rows_moved) == ("match", 1)
    assert "N'Ж'" in either_driver.statements[-1]


def test_a_temporary_tables_name_is_kept(sql_server):
    with Session() as session, pytest.raises(InputError, match="no table '##staging'"):
        open_database(session, sql_server.hook).table("##staging")
    assert re.search(r"FROM \[?##staging", sql_server.statements[1])
    assert sql_server.statements[0].startswith("SET LOCK_TIMEOUT")


def test_sql_server_refuses_a_variant_only_if_it_is_compared(sql_server):
    sql_server.create("t", {"id": "int", "anything": "sql_variant"}, [(1, "7")])
    side = sql_server.hook.table("t")
    with pytest.raises(RefusedError, match=r"'anything'.*sql_variant"):
        reconcile(side, side, key="id")
    assert reconcile(side, side, {"key": "id", "exclude": ["anything"]}).verdict == "match"


def test_a_charset_that_loses_characters_is_refused(sql_server, connect):
    side = IntegrityHook(connect("narrow", conn_type="mssql", **LOGIN, extra={"charset": "cp1252"})).table("t")
    with pytest.raises(InputError, match="charset cp1252"):
        reconcile(side, side)


@pytest.mark.parametrize("end", [None, "9999-12-31 00:00:00.0000000", "9999-12-31 23:59:59.9999999"])
def test_an_audit_on_sql_server_sees_an_overlap(end, sql_server):
    columns = {"id": "int", "valid_from": "datetime2(7)", "valid_to": "datetime2(7)"}
    january, march, april = (f"2026-0{month}-01 00:00:00.0000000" for month in (1, 3, 4))
    rows = [(1, january, march), (1, march, end), (2, january, april), (2, march, end)]
    sql_server.create("dim", columns, rows)
    result = audit(dimension(open_end=end), sql_server.hook)
    assert [(one.check, one.key) for one in result.findings] == [("overlapping_windows", {"id": 2})]


def test_odbc_goes_by_the_database_that_the_driver_names(connect, monkeypatch):
    pytest.importorskip("pyodbc", exc_type=ImportError)
    hook = IntegrityHook(connect("erp", conn_type="odbc", **LOGIN))

    def dialect_for(product):
        connection = canned.Connection(None, getinfo={17: product, 29: "`" if product == "MySQL" else '"'}.get)
        monkeypatch.setattr("airflow.providers.odbc.hooks.odbc.connect", lambda *_, **__: connection)
        with Session() as session:
            engine = open_database(session, hook)
            assert session.engines == [engine]
            return engine.dialect

    assert [dialect_for(product) for product in ("Microsoft SQL Server", "MySQL", "DB2")] == ["tsql", "mysql", ""]
    with pytest.raises(InputError, match="type oracle"):
        dialect_for("Oracle")


def test_oracles_values_arrive_exactly(oracle):
    wide, vast = "1234567890123456789012345678.0123456789", "1" + "0" * 60
    samples = [
        (("NUMBER", 38, 10), wide, "decimal", wide),
        (("NUMBER", 0, -127), wide, "decimal", wide),
        (("NUMBER", None, None), "7", "integer", "7"),
        (("NUMBER", 126, -127), vast, "integer", vast),
        (("NUMBER", 19, 0), "9" * 19, "integer", "9" * 19),
        (("TIMESTAMP", 0, 9), "2026-03-08 01:02:03.123456789", "timestamp", "2026-03-08 01:02:03.123456789"),
        (("TIMESTAMP_TZ", 0, 6), "2026-03-08 01:00:00.5 +05:30", "timestamp", "2026-03-07 19:30:00.5"),
        (("TIMESTAMP_LTZ", 0, 6), "2026-03-08 01:00:00 -02:00", "timestamp", "2026-03-08 03:00:00"),
        (("DATE", None, None), "2026-03-08 01:02:30", "timestamp", "2026-03-08 01:02:30"),
        (("DATE", None, None), "-0044-03-15 00:00:00", "timestamp", "0044-03-15 (BC) 00:00:00"),
        (("BINARY_FLOAT", None, None), "0.1", "float", "0.1"),
        (("BINARY_DOUBLE", None, None), "nan", "float", "NaN"),
        (("CHAR", None, None), "a  ", "text", "a"),
        (("VARCHAR", None, None), "a  ", "text", "a  "),
        (("VARCHAR IS JSON", None, None), f"[{wide}]", "text", f"[{wide}]"),
        (("CLOB", None, None), "", "text", ""),
        (("BLOB", None, None), "00ff", "binary", "00ff"),
        (("RAW", None, None), "ab", "binary", "ab"),
        (("JSON", None, None), "null", "json", "null"),
        (("INTERVAL_DS", 2, 9), "-01 00:00:01.500000000", "interval", "0 months -86401500000 microseconds"),
        (("INTERVAL_YM", 2, 0), "-1 -2", "interval", "-14 months 0 microseconds"),
    ]
    assert_arrives(oracle, samples)
    assert oracle.statements[1].startswith("SET TRANSACTION READ ONLY")


@pytest.mark.parametrize(
    ("of", "cell", "words"),
    [(("INTERVAL_DS", 2, 9), "+00 00:00:00.000000001", "finer than"), (("BFILE", None, None), "a", "BFILE")],
)
def test_what_oracle_cannot_give_exactly_is_refused_by_name(of, cell, words, oracle):
    oracle.create("T", {"V": of}, [(cell,)])
    with pytest.raises(RefusedError, match=f"'V'.*{words}"):
        reconcile(oracle.hook.table("t"), oracle.hook.table("t"))


def test_oracles_names_and_queries(oracle, tmp_path):
    columns = {"ID": ("NUMBER", 10, 0), "_Amount": ("NUMBER", 20, 2)}
    oracle.create("ORDERS", columns, [(1, "100000000000000000.01"), (2, "5")])
    ours = in_duckdb(tmp_path, "SELECT 1 AS id, 100000000000000000.02 AS _amount")
    for side in (oracle.hook.table("orders"), oracle.hook.query("WITH o AS (SELECT * FROM orders) SELECT * FROM o")):
        result = reconcile(side, ours, {"key": "id", "source_where": "id = 1"})
        assert (nonzero_totals(result), result.source.path) == ({"drifted": 1}, "streamed")
    with pytest.raises(InputError, match="Did you mean 'ORDERS'"):
        reconcile(oracle.hook.table("orderz"), ours)


# PostgreSQL plays Redshift, behind a cursor that takes only what Redshift's SQL reference has.
REDSHIFT_TAKES = re.compile(
    r"BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY|ROLLBACK|CLOSE|DECLARE \w+ CURSOR FOR SELECT|SELECT"
    r"|FETCH FORWARD (\d{1,3}|1000) |SET LOCAL (timezone|datestyle|extra_float_digits TO 2)"
)
REDSHIFT_LACKS = re.compile(r"pg_(?!catalog'|internal')|COLLATE|trim_scale|set_config|hashtext|to_regclass|;")


class RedshiftCursor(psycopg.Cursor):
    def execute(self, statement):
        if not REDSHIFT_TAKES.match(statement) or REDSHIFT_LACKS.search(statement):
            raise psycopg.errors.FeatureNotSupported(statement)
        version = "'PostgreSQL 8.0.2 on i686-pc-linux-gnu, Redshift 1.0.77467'"
        return super().execute(statement.replace("version()", version))


class RedshiftConnection(psycopg.Connection):
    info = SimpleNamespace(server_version=80002)


class ConnectorCursor(canned.Cursor):
    """redshift_connector's: it describes no precision, and rounds a decimal in Python's default context."""

    def execute(self, statement):
        import redshift_connector

        try:
            cursor = self.answer.cursor().execute(statement)
        except psycopg.Error as error:
            raise redshift_connector.ProgrammingError({"C": error.sqlstate, "M": str(error)}) from None
        self.description = cursor.description and [(one[0], one[1], *[None] * 5) for one in cursor.description]
        rows = cursor.fetchall() if cursor.description else []
        self.rows = [[cell.scaleb(0) if isinstance(cell, Decimal) else cell for cell in row] for row in rows]


@pytest.fixture
def redshift(postgres, connect, monkeypatch):
    """A location of each kind that leads to it."""
    postgres.execute(
        "CREATE TABLE a (id int, n numeric(38,10), r real, d float8, c char(3), at timestamptz, day date, b bool);"
        " INSERT INTO a VALUES (1, 1234567890123456789012345678.0123456789, 16777216, 0.1::float8 + 0.2, 'a',"
        " '2026-03-08 01:02:03.000001+02', '0044-03-15 BC', true), (2, 0, 0.1, 'NaN', '', 'infinity', NULL, NULL);"
        " INSERT INTO a (id) SELECT generate_series(3, 2500);"
        " CREATE TABLE b AS TABLE a; UPDATE b SET n = n + 1e-10 WHERE id = 1"
    )
    connects = psycopg.Connection.connect.__func__

    def refusing(*_, **__):
        return connects(RedshiftConnection, postgres.url, cursor_factory=RedshiftCursor)

    def connector(**_):
        connection = connects(psycopg.Connection, postgres.url, cursor_factory=RedshiftCursor, autocommit=True)
        return SimpleNamespace(cursor=lambda: ConnectorCursor(connection), rollback=list, close=connection.close)

    def location(kind):
        if kind == "url":
            url = postgres.url.replace("postgres@", "redshift@")
            real = psycopg.connect
            monkeypatch.setattr("psycopg.connect", lambda **to: refusing() if to["user"] == "redshift" else real(**to))
            return url
        monkeypatch.setattr("redshift_connector.connect", connector)
        monkeypatch.setattr("psycopg.Connection.connect", refusing)
        return IntegrityHook(connect("dwh", conn_type=kind, port=postgres.port, **LOGIN))

    return location


@pytest.mark.parametrize("kind", ["url", "postgres", "redshift"])
def test_redshift_is_streamed_exactly(kind, redshift, postgres):
    location, spec = redshift(kind), {"key": "id", "source_read": {"stream": kind != "redshift"}}
    result = reconcile(Side(location, "A"), Side(postgres.url, "a"), spec)
    assert (result.verdict, result.source.engine, result.source.path) == ("match", "redshift", "streamed")
    result = reconcile(Side(location, "a"), Side(postgres.url, "b"), spec)
    assert [(one.key, list(one.columns)) for one in result.differences] == [({"id": 1}, ["n"])]
    with pytest.raises(InputError, match="Did you mean 'a'"):
        reconcile(Side(location, "aa"), Side(postgres.url, "a"), spec)
    with pytest.raises(RefusedError, match="'span'"):
        reconcile(
            *[Side(location, query="SELECT INTERVAL '1 month' AS span")] * 2,
            spec | {"key": None, "target_read": spec["source_read"]},
        )


def test_redshift_behind_a_postgres_connection_names_the_option(redshift):
    side = Side(redshift("postgres"), "a")
    with pytest.raises(InputError, match="'stream: true'"):
        reconcile(side, side)


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("mssql", Exception(1205, b"Transaction was chosen as the deadlock victim.")),
        ("oracle", Exception("ORA-01555: snapshot too old")),
    ],
)
def test_an_error_that_may_pass_is_retryable(kind, error, request):
    server = request.getfixturevalue("sql_server" if kind == "mssql" else kind)

    def fail(*_):
        raise error

    server.check = fail
    with pytest.raises(TransientError):
        reconcile(server.hook.table("t"), server.hook.table("t"))
