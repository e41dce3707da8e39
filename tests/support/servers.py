"""Fixtures that give a test fresh, empty databases on real servers. A server starts when it is first needed."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from uuid import uuid4

import duckdb
import pytest

from tests.support.duckdb_files import open_duckdb
from tests.support.servers_launch import (
    HOST,
    Server,
    connect_mysql,
    connect_postgres,
    connect_spark,
    connect_trino,
    refuse_in_quick_run,
    run_mysql,
    run_oracle_mysql,
    run_postgres,
    run_spark,
    run_trino,
)


@dataclass
class Database:
    engine: str
    name: str
    """The database; for Trino, the schema."""
    url: str
    """Its location, for the API and the command line."""
    connect: Callable
    """Opens a DB-API connection that commits each statement and has UTC as its zone."""
    port: int | None = None

    def execute(self, sql, rows=None):
        """Run statements and return the last one's rows. With `rows`, run one statement for each of them.

        For Trino, Spark, Snowflake and SQLite, the text is split at each semicolon that ends a line.
        """
        with self._cursor() as cursor:
            if rows is not None:
                cursor.executemany(sql, rows)
                return []
            found = []
            for statement in [sql] if self.engine in ("duckdb", "postgres", "mysql") else sql.split(";\n"):
                if statement.strip():
                    cursor.execute(statement.strip().removesuffix(";"))
                    while self.engine in ("postgres", "mysql") and cursor.nextset():
                        pass
                    found = [tuple(row) for row in cursor.fetchall()] if cursor.description else []
            return found

    @contextmanager
    def _cursor(self):
        if self.engine == "duckdb":
            with open_duckdb(self.url) as cursor:
                yield cursor
        else:
            with closing(self.connect()) as connection:
                yield connection.cursor()


def _fresh_name():
    return f"test_{uuid4().hex[:12]}"


def postgres_database(server, options=""):
    name, port = _fresh_name(), server.port
    with connect_postgres(port) as connection:
        strategy = "STRATEGY file_copy" * (connection.info.server_version >= 150000)  # all that earlier ones have
        connection.execute(f"CREATE DATABASE {name} {strategy} {options}")
    url = f"postgresql://postgres@{HOST}:{port}/{name}"
    return Database("postgres", name, url, lambda: connect_postgres(port, name), port)


def _drop_postgres_database(database):
    with connect_postgres(database.port) as connection:
        connection.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


def mysql_database(server):
    name, port = _fresh_name(), server.port
    with connect_mysql(port) as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return Database("mysql", name, f"mysql://root@{HOST}:{port}/{name}", lambda: connect_mysql(port, name), port)


def trino_database(server, catalog="memory"):
    name, port = _fresh_name(), server.port
    url = f"trino://test@{HOST}:{port}/{catalog}/{name}"
    database = Database("trino", name, url, lambda: connect_trino(port, name, catalog), port)
    database.execute(f"CREATE SCHEMA {catalog}.{name}")
    return database


def spark_database(server):
    name, port = _fresh_name(), server.port
    with closing(connect_spark(port)) as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return Database("spark", name, f"sc://{HOST}:{port}/{name}", lambda: connect_spark(port, name), port)


def databricks_database(server):
    """It is filled through Spark, and read as Databricks."""
    database = spark_database(server)
    url = f"databricks://token:dapi-hush@{HOST}:{server.port}/spark_catalog/{database.name}?http_path=/sql/test"
    return replace(database, url=url)


def snowflake_database(connector):
    name = _fresh_name().upper()
    url = f"snowflake://test:unused@emulated/{name}/PUBLIC"
    database = Database("snowflake", name, url, lambda: connector.connect(database=name, schema="PUBLIC"))
    database.connect().close()  # the emulator creates the database that a connection names
    return database


def file_database(engine, folder):
    path = folder / f"{_fresh_name()}.{engine}"
    opens = {"duckdb": lambda: duckdb.connect(path), "sqlite": lambda: sqlite3.connect(path, isolation_level=None)}
    database = Database(engine, path.stem, str(path), opens[engine])
    database.execute("")  # creates the file
    return database


@pytest.fixture(scope="session")
def postgres_server():
    with run_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with run_mysql() as server:
        yield server


@pytest.fixture(scope="session")
def mysql9_server():
    with run_oracle_mysql() as server:
        yield server


@pytest.fixture(scope="session")
def trino_server():
    """Set INTEGRITY_TEST_TRINO_PORT to use a Trino that you keep running on 127.0.0.1, and spare the JVM's start."""
    refuse_in_quick_run("Trino")
    with ExitStack() as stack:
        port = os.environ.get("INTEGRITY_TEST_TRINO_PORT")
        yield Server(int(port)) if port else stack.enter_context(run_trino())


@pytest.fixture(scope="session")
def spark_server():
    """Set INTEGRITY_TEST_SPARK_PORT to use a Spark Connect server that you keep running on 127.0.0.1."""
    refuse_in_quick_run("Spark")
    with ExitStack() as stack:
        port = os.environ.get("INTEGRITY_TEST_SPARK_PORT")
        yield Server(int(port)) if port else stack.enter_context(run_spark())


@pytest.fixture(scope="module")
def databricks_server(spark_server):
    """Databricks' connector, patched to reach Spark. A subprocess does not see it."""
    from tests.support.databricks_on_spark import run_warehouse

    with run_warehouse(spark_server.port) as warehouse:
        yield warehouse


@pytest.fixture(scope="session")
def snowflake_server():
    """Snowflake's connector, patched to reach fakesnow in this process. A subprocess does not see it."""
    refuse_in_quick_run("fakesnow")
    import fakesnow
    import snowflake.connector

    with fakesnow.patch():
        yield snowflake.connector


@pytest.fixture(scope="session")
def s3_server():
    refuse_in_quick_run("moto")
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address=HOST, port=0, verbose=False)
    server.start()
    yield f"http://{HOST}:{server.get_host_and_port()[1]}"
    server.stop()


SERVER_DATABASES = {
    "postgres": postgres_database,
    "mysql": mysql_database,
    "mysql9": mysql_database,
    "trino": trino_database,
    "spark": spark_database,
    "databricks": databricks_database,
    "snowflake": snowflake_database,
}
"""Each makes a database on what the fixture `NAME_server` gives."""


def make_database(request, engine, folder):
    """For a fixture of any scope."""
    if engine not in SERVER_DATABASES:
        return file_database(engine, folder)
    database = SERVER_DATABASES[engine](request.getfixturevalue(f"{engine}_server"))
    if engine == "postgres":
        # Each has 300 files, which are slow to remove once they reach the disk, and autovacuum visits it every minute.
        request.addfinalizer(lambda: _drop_postgres_database(database))
    return database


@pytest.fixture
def new_database(request, tmp_path):
    """Call it with a name in SERVER_DATABASES (mysql is MariaDB), sqlite or duckdb, as often as needed."""
    return lambda engine: make_database(request, engine, tmp_path)


@pytest.fixture
def postgres(new_database):
    return new_database("postgres")


@pytest.fixture
def mysql(new_database):
    return new_database("mysql")


@pytest.fixture
def mysql9(new_database):
    return new_database("mysql9")


@pytest.fixture
def trino(new_database):
    return new_database("trino")


@pytest.fixture
def spark(new_database):
    return new_database("spark")


@pytest.fixture
def databricks(new_database):
    return new_database("databricks")


@pytest.fixture
def snowflake(new_database):
    return new_database("snowflake")


@dataclass
class Bucket:
    name: str
    url: str
    endpoint: str
    filesystem: object
    """An fsspec file system that reaches it."""


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty bucket. The AWS_ variables point any client, and any subprocess, at the emulator."""
    import s3fs

    variables = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
    for variable, value in {**variables, "ENDPOINT_URL": s3_server, "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    name = _fresh_name().replace("_", "-")
    filesystem = s3fs.S3FileSystem(endpoint_url=s3_server, key="test", secret="test", skip_instance_cache=True)
    filesystem.mkdir(name)
    return Bucket(name, f"s3://{name}", s3_server, filesystem)
