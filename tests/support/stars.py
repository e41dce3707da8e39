"""Build a star in DuckDB's SQL, put it on an engine, and infer, audit and repair it as a new user would."""

from contextlib import suppress

import duckdb
import yaml

from airflow_provider_integrity import apply_repair, infer, plan_repair
from airflow_provider_integrity.model.errors import RefusedError

_KEYS = """
SELECT table_name, constraint_text FROM duckdb_constraints()
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY') ORDER BY constraint_type = 'FOREIGN KEY'
"""


def set_up(database, setup):
    """On PostgreSQL, the same tables with the same keys."""
    if database.engine == "duckdb":
        database.execute(setup)
        return
    with duckdb.connect() as local:
        local.execute(f"SET TimeZone = 'UTC'; {setup}")
        for name in _tables(local):
            rows = local.table(name)
            types = [str(each).replace("DOUBLE", "FLOAT8").replace("HUGEINT", "BIGINT") for each in rows.types]
            columns = ", ".join(f'"{column}" {of}' for column, of in zip(rows.columns, types, strict=True))
            texts = local.execute(f'SELECT COLUMNS(*)::TEXT FROM "{name}"').fetchall()
            database.execute(f'CREATE TABLE "{name}" ({columns}); INSERT INTO "{name}" VALUES {_values(texts)}')
        for name, key in local.execute(_KEYS).fetchall():
            database.execute(f'ALTER TABLE "{name}" ADD {key}')


def holds(database, setup, query):
    """Whether a query in DuckDB's SQL is true of the tables as they are now."""
    if database.engine == "duckdb":
        return database.execute(query) == [(True,)]
    with duckdb.connect() as local, duckdb.connect() as now:
        local.execute(setup)
        for name in _tables(local):
            rows = local.table(name)
            columns = ", ".join(f'"{column}" {of}' for column, of in zip(rows.columns, rows.types, strict=True))
            found = database.execute(f'SELECT * FROM "{name}"')
            now.execute(f'CREATE TABLE "{name}" ({columns}); INSERT INTO "{name}" VALUES {_values(found)}')
        return now.execute(query).fetchall() == [(True,)]


def inferred(location, *tables):
    return yaml.safe_load(infer(location, tables))


def repair(conventions, location):
    """Apply the default plan, unless it is empty or refused."""
    with suppress(RefusedError):
        plan = plan_repair(conventions, location)
        if plan.rows_changed:
            apply_repair(conventions, location, approval=plan.digest)


def literal(cell, engine):
    if isinstance(cell, int):
        return str(cell)
    keyword = {"date": "DATE", "datetime": "TIMESTAMP"}.get(type(cell).__name__, "")
    return f"{keyword * (engine != 'sqlite')} '{cell}'"


def _tables(connection):
    return [name for (name,) in connection.execute("SHOW TABLES").fetchall()]


def _values(rows):
    def quoted(cell):
        return "NULL" if cell is None else "'" + str(cell).replace("'", "''") + "'"

    return ", ".join(f"({', '.join(map(quoted, row))})" for row in rows)
