"""Fill and read `.duckdb` files through one DuckDB. To start one costs ten times as much as to attach a file."""

import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb

_instance = cache(duckdb.connect)
_lock = threading.RLock()


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _attached():
    return {name for (name,) in _instance().execute("SELECT database_name FROM duckdb_databases()").fetchall()}


@contextmanager
def open_duckdb(path=":memory:"):
    """As `with duckdb.connect(path)`, unless the file is open already. What is SET GLOBAL would outlive it."""
    catalog = _quoted(Path(path).stem)
    location = str(path).replace("'", "''")
    with _lock:
        before = _attached()
        _instance().execute(f"ATTACH '{location}' AS {catalog} (TYPE duckdb)")
        try:
            with _instance().cursor() as connection:
                yield connection.execute(f"USE {catalog}")
        finally:
            for name in _attached() - before:  # also those that the caller attached
                _instance().execute(f"DETACH {_quoted(name)}")
