"""Reconciling PostgreSQL tables, in two databases of one server that the benchmark starts."""

from pathlib import Path

import duckdb

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.lab import simulate
from tests.support.servers import postgres_database
from tests.support.servers_launch import Server, run_postgres

from .answers import CLEAN
from .files_suite import COLUMNS, KEY, planted_keys
from .measuring import Bench

_TYPES = {"DOUBLE": "float8", "VARCHAR": "text"}
# reladiff's default, and the setting that its manual advises when many rows differ.
_RELADIFF = {"reladiff": {}, "reladiff, larger threshold": {"bisection_threshold": 100_000}}


def postgres(bench: Bench) -> None:
    rows = max(1_000_000 // bench.shrink, 4000)
    with run_postgres() as server:
        for state, rate in (("clean", 0), ("with 100 defects", 20 / rows), ("with defects", 0.0005)):
            pair = simulate(bench.folder / f"postgres {state}", rows, rate=rate)
            source, target = load(server, pair.source), load(server, pair.target)
            truth = planted_keys(pair) if rate else CLEAN
            work = f"PostgreSQL, 1M rows, {state}"
            bench.measure(
                work, "integrity", "ours:reconcile", truth, source=source, target=target, spec=key_only(bench)
            )
            for tool, tuning in _RELADIFF.items():
                sides = {"source": source, "target": target, "key": KEY, "columns": COLUMNS}
                bench.measure(work, tool, "peers:reladiff_postgres", truth, **sides, **tuning)
            lake = {"source": source, "target": pair.target, "spec": key_only(bench)}
            work = f"PostgreSQL against Parquet, 1M rows, {state}"
            bench.measure(work, "integrity", "ours:reconcile", truth, **lake)
            if not rate:
                bench.measure(work, "one MD5 sum", "ours:md5_sum", rows, source=source)
            if "100" in state:
                result = reconcile(Side(source, "orders"), Side(target, "orders"), key=KEY)
                moved = result.source.rows_moved + result.target.rows_moved
                summaries = result.source.summaries_moved + result.target.summaries_moved
                bench.notes.append(
                    f"With 100 defects in PostgreSQL, {moved:,} rows ({moved / rows / 2:.2%}) and {summaries:,} bucket"
                    " summaries left the server."
                )


def key_only(bench: Bench) -> Path:
    """reladiff has no aggregates, so both tools compare the rows alone."""
    spec = bench.folder / "key.yml"
    spec.write_text("key: order_id\n")
    return spec


def load(server: Server, orders: Path, **others: Path) -> str:
    """A new database, with a table for each Parquet file."""
    database = postgres_database(server)
    with database.connect() as connection:
        for table, parquet in {"orders": orders, **others}.items():
            rows, text = duckdb.read_parquet(str(parquet)), parquet.with_suffix(".csv")
            rows.write_csv(str(text), header=False)
            columns = (f"{name} {_TYPES.get(str(of), of)}" for name, of in zip(rows.columns, rows.types, strict=True))
            connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                copy.write(text.read_bytes())
            connection.execute(f"CREATE INDEX ON {table} (order_id)")  # reladiff's range queries need it
            connection.execute(f"VACUUM ANALYZE {table}")
    return database.url
