"""The doctor's suite is the conformance test of every engine."""

import pytest

from airflow_provider_integrity import doctor
from airflow_provider_integrity.report import render_text
from tests.support.engines import ENGINES
from tests.support.roles import as_role
from tests.support.wrong_engines import Acme, On

SLOW = ("trino", "snowflake", "mysql9")
# What may fall short of "works". SQLite is streamed, and has few types.
SHORT = {"mysql": {"JSON": "skipped"}, "mysql9": {"UUID": "skipped"}}
SHORT["snowflake"] = {"FLOAT": "slow"}


def short_of_working(result):
    assert result.passed, render_text(result)
    return {check.name: check.status for check in result.checks if check.status != "works"}


@pytest.mark.parametrize(
    "engine",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in (*ENGINES, "databricks", "mysql9")],
)
def test_every_answer_is_right(new_database, engine):
    database = new_database(engine)
    if engine == "postgres":
        database = as_role(database, "REVOKE ALL ON SCHEMA public FROM PUBLIC, {role}")
        database.execute(f"REVOKE TEMPORARY ON DATABASE {database.name} FROM PUBLIC")
    result = doctor(database.url)

    short = short_of_working(result)
    if engine == "sqlite":
        assert {short[name] for name in ("INTEGER", "REAL", "TEXT", "BLOB", "reconcile", "audit")} == {"slow"}
    else:
        assert short == SHORT.get(engine, {})
    assert result.versions["server"] != "unknown"


def test_a_third_partys_engine_needs_to_declare_nothing(new_database):
    result = doctor(On(Acme, new_database("duckdb").url))
    assert short_of_working(result) == {"DOUBLE": "slow", "SMALLINT": "skipped", "BLOB": "skipped", "TIME": "skipped"}
