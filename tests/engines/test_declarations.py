"""An engine's declaration is all that the rest of the package knows of it."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import pytest

from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.probe.engines import DbApiEngine, Fault
from airflow_provider_integrity.probe.engines.base import Engine
from airflow_provider_integrity.probe.engines.declaration import declarations
from airflow_provider_integrity.probe.engines.postgres import PostgresEngine
from airflow_provider_integrity.probe.types import Column, ColumnType, Kind
from airflow_provider_integrity.probe.writing.writer import Writer
from tests.support.engines import ENGINES
from tests.support.repairs import REPAIRED, UNCLOSED, build, versions

ROOT = Path(__file__).parents[2]
PACKAGE = "airflow_provider_integrity"
each_declaration = pytest.mark.parametrize("declared", declarations(), ids=lambda declared: declared.name)


def last_line_of(program, **options):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_reading_them_loads_nothing_from_outside_the_standard_library():
    program = f"""
import json, sys
at_start = set(sys.modules)
from {PACKAGE}.probe.engines.declaration import declarations
assert declarations()
print(json.dumps([name.partition(".")[0] for name in set(sys.modules) - at_start]))
"""
    loaded = set(last_line_of(program, cwd=ROOT))
    assert loaded - (sys.stdlib_module_names - {"sqlite3"}) == {PACKAGE}


@each_declaration
def test_its_classes_load(declared):
    engine = resolve_name(declared.engine)
    assert issubclass(engine, Engine) and not engine.__abstractmethods__
    assert (engine.declaration, engine.name) == (declared, declared.name)
    assert declared.writer is None or issubclass(resolve_name(declared.writer), Writer)


def test_each_extra_can_be_installed():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {declared.extra for declared in declarations()} - {None} <= set(extras)


@pytest.mark.parametrize("field", ["schemes", "connection_types"])
def test_nothing_is_claimed_twice(field):
    claims = Counter(name for declared in declarations() for name in getattr(declared, field))
    assert [name for name, count in claims.items() if count > 1] == []


def test_every_engine_is_tested():
    assert {declared.name for declared in declarations()} == {
        *ENGINES,
        "bigquery",
        "databricks",
        "generic",
        "mssql",
        "odbc",
        "oracle",
        "redshift",
    }


NEW_FOLDER = {
    "__init__.py": """
from ..declaration import Declaration

DECLARATION = Declaration(
    name="acme",
    engine=f"{__name__}.engine:AcmeEngine",
    schemes=("acmedb",),
    connection_types=("acme",),
    extra="acme",
    default_schema="main",
    upper_case_names=True,
)
""",
    "engine.py": """
import sqlite3

from ..generic import GenericEngine
from . import DECLARATION


class AcmeEngine(GenericEngine):
    declaration = DECLARATION
    name = "acme"

    @classmethod
    def connector(cls, url):
        if url.path == ("driverless",):
            import acme_driver
        return lambda: sqlite3.connect(":memory:", check_same_thread=False)
""",
}
USING_IT = f"""
import contextlib, io, json
from {PACKAGE} import IntegrityError, Side, reconcile
from {PACKAGE}.cli import main
from {PACKAGE}.hooks import IntegrityHook
from {PACKAGE}.operators.lineage import reconciled_datasets

def refusal(call):
    try:
        call()
    except IntegrityError as error:
        return error.message

with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
    main(["reconcile", "--help"])
query, table = Side("acmedb://127.0.0.1/shop", query="SELECT 1 AS id"), Side("acmedb://127.0.0.1/shop", "orders")
result = reconcile(query, query)
print(json.dumps(dict(
    help=shown.getvalue(),
    opened=[result.verdict, result.source.engine],
    no_driver=refusal(lambda: reconcile(Side("acmedb://127.0.0.1/driverless", "orders"), query)),
    no_hook=refusal(IntegrityHook("shop").look_up),
    lineage=[[dataset.namespace, dataset.name] for dataset in reconciled_datasets(table, table, result)],
)))
"""


def test_a_new_folder_needs_no_other_edit(tmp_path):
    shutil.copytree(ROOT / PACKAGE, tmp_path / PACKAGE)
    (folder := tmp_path / PACKAGE / "probe/engines/acme").mkdir()
    for name, source in NEW_FOLDER.items():
        (folder / name).write_text(source)
    airflow = {"AIRFLOW_HOME": str(tmp_path / "airflow"), "AIRFLOW_CONN_SHOP": json.dumps({"conn_type": "acme"})}

    seen = last_line_of(USING_IT, cwd=tmp_path, env=os.environ | airflow)

    assert "acmedb://" in seen["help"]
    assert seen["opened"] == ["match", "acme"]
    assert "pip install 'airflow-provider-integrity[acme]'" in seen["no_driver"]
    assert "Install airflow-provider-integrity[acme]" in seen["no_hook"]
    assert seen["lineage"] == [["acme://127.0.0.1", "SHOP.MAIN.ORDERS"]] * 2


class Subclass(PostgresEngine):
    name = "subclass"


class SameDialect(DbApiEngine):
    """A third party's engine for a database that speaks PostgreSQL's SQL, and may lock and commit in other ways."""

    name = "samedialect"
    dialect = "postgres"
    connector = PostgresEngine.connector

    def prepare(self):
        self.connection.read_only = not self.writable

    def diagnose(self, error):
        return Fault.STATEMENT, str(error)

    def recover(self):
        self.connection.rollback()

    def cancel(self):
        self.connection.cancel()

    def tables(self):
        return self.execute("SELECT table_schema, table_name FROM information_schema.tables")

    def columns(self, source):
        kinds = {23: Kind.INTEGER, 1043: Kind.TEXT, 1114: Kind.TIMESTAMP}
        with self.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {source} LIMIT 0")
            return [Column(found.name, ColumnType(kinds[found.type_code])) for found in cursor.description]

    def text(self, value, of):
        return self.exact_text(self.native("CAST({value} AS text)", value=value))

    def exact_text(self, value):
        return self.native('({value} COLLATE "C")', value=value)

    def digest(self, text):
        return self.native("('x' || substr(md5({text}), 1, 15))::bit(60)::bigint", text=text)

    def shift(self, instant, by):
        return self.native(f"({{instant}} + INTERVAL '{by.total_seconds():f} seconds')", instant=instant)


@pytest.fixture
def warehouse_on(postgres, tmp_path, monkeypatch):
    """A damaged dimension in PostgreSQL, reached through a third party's engine."""

    def install(engine):
        monkeypatch.setitem(sys.modules, "third_party", sys.modules[__name__])
        (record := tmp_path / "third_party-1.dist-info").mkdir()
        (record / "METADATA").write_text("Name: third_party\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[{PACKAGE}.engines]\n{engine.name} = third_party:{engine.__name__}")
        monkeypatch.syspath_prepend(tmp_path)
        return build(replace(postgres, url=postgres.url.replace("postgresql", engine.name)), UNCLOSED)

    return install


def test_a_dialect_alone_gets_a_plan_and_a_script_but_no_apply(warehouse_on):
    warehouse = warehouse_on(SameDialect)

    plan = warehouse.plan()

    assert (plan.rows_changed, plan.dialect, "UPDATE" in plan.sql) == (1, "postgres", True)
    for untested in (False, True):
        with pytest.raises(RefusedError, match="a database that repairs cannot write to"):
            warehouse.apply(plan.digest, allow_untested_engine=untested)
    assert warehouse.rows() == versions(UNCLOSED)
    assert warehouse.database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("dim",)]


def test_a_subclass_inherits_the_writer(warehouse_on):
    warehouse = warehouse_on(Subclass)
    assert warehouse.repair().applied
    assert warehouse.rows() == versions(REPAIRED[:2])
