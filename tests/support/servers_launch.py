"""Start real servers on 127.0.0.1, each in a temporary folder, as root or not.

The databases' own time zones are deliberately not UTC, so that every test also shows that the zone does not matter.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

HOST = "127.0.0.1"
TOOLS = Path(os.environ.get("INTEGRITY_TEST_TOOLS") or Path(__file__).parents[2] / ".tools")
SECONDS_TO_START = 240
# For a short life on few cores: the quick compiler alone, the simplest collector, and no check of each class.
JAVA_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    " -XX:-BytecodeVerificationRemote -XX:+UseTransparentHugePages -XX:-UsePerfData"
)
quick_run = False


@dataclass
class Server:
    port: int
    process: subprocess.Popen | None = None
    stop_signal: int = signal.SIGKILL

    def stop(self):
        """Stop at once, as a crash would."""
        if self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)


def refuse_in_quick_run(what):
    if quick_run:
        pytest.fail(f"A quick run reached {what}. Take its fixture as an argument, or mark the test `server`.")


def missing(what):
    """Skip by name, except in CI, where every server must be there."""
    message = f"{what} is not installed"
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def find_program(what, *names):
    """Look on PATH, in Debian's places, and in the environments under .tools/."""
    refuse_in_quick_run(what)
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]]
    folders += [*TOOLS.glob("*/bin"), *TOOLS.glob("*/scripts")]
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
            return Path(found).resolve()
    return missing(what)


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def connect_postgres(port, database="postgres"):
    import psycopg

    return psycopg.connect(
        host=HOST, port=port, user="postgres", dbname=database, autocommit=True, options="-c TimeZone=UTC"
    )


def connect_mysql(port, database=None):
    import pymysql

    return pymysql.connect(
        host=HOST,
        port=port,
        user="root",
        database=database,
        autocommit=True,
        ssl_disabled=True,
        # MariaDB skips the comment. On MySQL it lets a test, though not the product, make a table with no key.
        init_command="SET time_zone = '+00:00' /*!80013 , sql_require_primary_key = OFF */",
        client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
    )


def connect_spark(port, database="default"):
    from airflow_provider_integrity.probe.engines.spark.connection import Connection

    connection = Connection(f"sc://{HOST}:{port}")
    connection.configure({"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"})
    connection.configure({"spark.sql.variable.substitute": "false", "spark.sql.timestampType": "TIMESTAMP_LTZ"})
    connection.cursor().execute(f"USE {database}")
    return connection


def connect_trino(port, schema="default", catalog="memory"):
    import trino

    return trino.dbapi.connect(host=HOST, port=port, user="test", catalog=catalog, schema=schema, timezone="UTC")


@contextmanager
def run_postgres():
    programs = find_program("PostgreSQL", "initdb").parent
    # PostgreSQL will not run as root.
    account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with _folder("postgres") as folder:
        if account:
            shutil.chown(folder, account["user"])
        data, port = folder / "data", free_port()
        setup = [programs / "initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **account)
        settings = ["unix_socket_directories=", "fsync=off", "timezone=Asia/Kathmandu"]
        command = [programs / "postgres", "-D", data, "-h", HOST, "-p", port, *(f"--{text}" for text in settings)]
        with _running(command, folder, port, signal.SIGQUIT, **account) as server:
            _wait(server, folder, lambda: connect_postgres(port).close())
            yield server


@contextmanager
def run_mysql():
    """MariaDB, or the MySQL whose `mysqld` INTEGRITY_TEST_MYSQLD names."""
    daemon = os.environ.get("INTEGRITY_TEST_MYSQLD")
    with run_oracle_mysql(Path(daemon)) if daemon else _run_mariadb() as server:
        yield server


@contextmanager
def run_oracle_mysql(daemon=TOOLS / "mysql/bin/mysqld"):
    """MySQL itself, set up as a managed server is. It is not looked for on PATH, where `mysqld` may be MariaDB."""
    refuse_in_quick_run("MySQL")
    if not daemon.exists():
        missing("MySQL")
    with _folder("mysql") as folder:
        port = free_port()
        shared = [daemon, "--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}"]
        shared += ["--innodb-redo-log-capacity=16M", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF"]
        shared += ["--performance-schema=OFF", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run([*shared, "--initialize-insecure"], check=True, capture_output=True, cwd=folder)
        command = [*shared, f"--bind-address={HOST}", f"--port={port}", f"--socket={folder / 'socket'}", "--mysqlx=OFF"]
        command += ["--default-time-zone=+05:45", "--sync-binlog=0", "--sql-require-primary-key=ON"]
        command += ["--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--character-set-server=utf8mb4"]
        with _running(command, folder, port) as server:
            _wait(server, folder, lambda: connect_mysql(port).close())
            yield server


@contextmanager
def _run_mariadb():
    daemon = find_program("MariaDB", "mariadbd")
    installer = find_program("MariaDB", "mariadb-install-db")
    with _folder("mysql") as folder:
        port = free_port()
        shared = ["--no-defaults", f"--datadir={folder / 'data'}", f"--tmpdir={folder}", "--innodb-log-file-size=16M"]
        shared += ["--innodb-flush-log-at-trx-commit=0", *["--user=root"] * (os.geteuid() == 0)]
        setup = [installer, *shared, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run([*setup, f"--basedir={daemon.parents[1]}"], check=True, capture_output=True, cwd=folder)
        command = [daemon, *shared, f"--bind-address={HOST}", f"--port={port}", f"--socket={folder / 'socket'}"]
        command += ["--character-set-server=utf8mb4", "--default-time-zone=+05:45", "--skip-name-resolve"]
        with _running(command, folder, port) as server:
            _wait(server, folder, lambda: connect_mysql(port).close())
            yield server


@contextmanager
def run_trino(*, separate_worker=False):
    """One node with the catalogs `memory`, `tpch` and `iceberg`, or the first two with a separate worker."""
    prefix = find_program("Trino", "trino-server").parents[1]
    port = free_port()
    nodes = [(port, ["coordinator=true", f"node-scheduler.include-coordinator={not separate_worker}".lower()])]
    nodes += [(free_port(), ["coordinator=false"])] * separate_worker
    with ExitStack() as stack:
        started = []
        for own_port, role in nodes:
            folder = stack.enter_context(_folder("trino"))
            settings = [*role, f"discovery.uri=http://{HOST}:{port}"]
            command = _trino_node(prefix, folder, own_port, settings, with_iceberg=not separate_worker)
            started.append((stack.enter_context(_running(command, folder, own_port)), folder))
        _wait(*started[-1], lambda: _trino_answers(port))
        yield started[0][0]


def _trino_node(prefix, folder, port, settings, *, with_iceberg):
    home = prefix / "opt" / "trino-server"
    (folder / "etc" / "catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    iceberg = ["iceberg.catalog.type=TESTING_FILE_METASTORE", f"hive.metastore.catalog.dir={folder.as_uri()}/iceberg"]
    iceberg += ["iceberg.dynamic-filtering.wait-timeout=1s"]  # as later releases do
    for connector, options in {"memory": [], "tpch": [], **({"iceberg": iceberg} if with_iceberg else {})}.items():
        (folder / "plugin" / connector).symlink_to(home / "plugin" / connector)
        properties = "\n".join([f"connector.name={connector}", *options])
        (folder / "etc" / "catalog" / f"{connector}.properties").write_text(properties)
    settings = [*settings, f"http-server.http.port={port}", "http-server.log.enabled=false", "node.environment=test"]
    settings += [f"node.bind-ip={HOST}", f"node.internal-address={HOST}", f"plugin.dir={folder / 'plugin'}"]
    (folder / "etc" / "config.properties").write_text("\n".join(settings))
    java = [prefix / "bin" / "java", "-Xms1G", "-Xmx2G", *JAVA_OPTIONS.split()]
    java += ["-XX:ReservedCodeCacheSize=256M", "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8"]
    return [*java, "-Dconfig=etc/config.properties", "-cp", home / "lib" / "*", "io.trino.server.TrinoServer"]


def _trino_answers(port):
    with closing(connect_trino(port)) as connection:
        connection.cursor().execute("SELECT max(name) FROM tpch.tiny.nation").fetchall()


@contextmanager
def run_spark():
    """Spark Connect, with defaults that would change an answer. A separate worker runs its tasks, in a second JVM."""
    prefix = find_program("Spark", "spark-submit").parents[1]
    home = next(prefix.glob("lib/*/site-packages/pyspark"), prefix)
    java = f"{JAVA_OPTIONS} -Duser.timezone=Asia/Kathmandu"
    with _folder("spark") as folder:
        port = free_port()
        settings = {
            "connect.grpc.binding.address": HOST,
            "connect.grpc.binding.port": port,
            "driver.host": HOST,
            "driver.bindAddress": HOST,
            "driver.memory": "2g",
            "driver.extraJavaOptions": java,
            "executor.extraJavaOptions": java,
            "ui.enabled": "false",
            "master.rest.enabled": "false",
            "local.dir": folder,
            "log.level": "ERROR",
            "sql.ansi.enabled": "false",
            "sql.timeType.enabled": "true",
            "sql.connect.serverStacktrace.enabled": "false",
            # For a few rows, it costs more to compile a query than to interpret it.
            "sql.codegen.wholeStage": "false",
            "sql.codegen.factoryMode": "NO_CODEGEN",
            "sql.adaptive.enabled": "false",
            "sql.artifact.isolation.enabled": "false",
            "sql.shuffle.partitions": 1,
            "buffer.pageSize": "1m",
            "shuffle.checksum.enabled": "false",
        }
        command = [home / "bin" / "spark-submit", "--master", "local-cluster[1,2,1024]"]
        command += [word for name, value in settings.items() for word in ("--conf", f"spark.{name}={value}")]
        command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
        (folder / "jars").symlink_to(home / "jars")  # a home of its own, since the worker writes there
        (folder / "bin").symlink_to(home / "bin")
        variables = {"SPARK_HOME": str(folder), "SPARK_LOCAL_IP": HOST, "SPARK_SCALA_VERSION": "2.13"}
        # On SIGTERM, the worker stops its executor.
        with _running(command, folder, port, signal.SIGTERM, env=os.environ | variables) as server:
            _wait(server, folder, lambda: connect_spark(port).close())
            yield server


@contextmanager
def _folder(name):
    # Not pytest's tmp_path: another account cannot enter it, and it is too long for a socket.
    with tempfile.TemporaryDirectory(prefix=f"test-{name}-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def _running(command, folder, port, stop_signal=signal.SIGKILL, **account):
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=folder, **account)
    server = Server(port, process, stop_signal)
    try:
        yield server
    finally:
        server.stop()


def _wait(server, folder, answers):
    give_up = time.monotonic() + SECONDS_TO_START
    while server.process.poll() is None and time.monotonic() < give_up:
        with suppress(Exception):
            return answers()
        time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{(folder / 'log').read_text()[-3000:]}")
