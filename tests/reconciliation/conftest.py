"""Small tables for tests, written as SQL."""

import itertools

import pytest

from airflow_provider_integrity import Side, reconcile
from tests.support.duckdb_files import open_duckdb


@pytest.fixture
def table(tmp_path):
    """A DuckDB table in a file of its own, from a query."""
    serial = itertools.count()

    def make(query):
        path = tmp_path / f"db{next(serial)}.duckdb"
        with open_duckdb(path) as connection:
            connection.execute(f"SET TimeZone = 'UTC'; CREATE TABLE t AS {query}")
        return Side(path, "t")

    return make


@pytest.fixture
def compare(table):
    """Reconcile two queries, by `id` unless the spec says otherwise."""
    return lambda source, target, **spec: reconcile(table(source), table(target), {"key": "id", **spec})
