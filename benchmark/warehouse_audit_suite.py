"""Auditing inside PostgreSQL and MariaDB, on servers that the benchmark starts, and one member's long history."""

from collections.abc import Callable
from functools import partial

from tests.support.servers import mysql_database, postgres_database
from tests.support.servers_launch import run_mysql, run_postgres

from .audit_data import Warehouse, write_warehouse
from .measuring import Bench
from .warehouse_audit_data import copy_to, write_long_history

SERVERS = {"PostgreSQL": (run_postgres, postgres_database), "MariaDB": (run_mysql, mysql_database)}
LONG_HISTORIES = {"2,000": 2_000, "20,000": 20_000}
_LINKS = {"healthy, by business key": "surrogate_key", "damaged, by both keys": None}
_MOST_RUNS = 3


def warehouse_audit(bench: Bench) -> None:
    bench.runs = min(bench.runs, _MOST_RUNS)
    size = max(40_000 // bench.shrink, 400), 8, max(75_000 // bench.shrink, 750)
    healthy = write_warehouse(bench.folder / "healthy.duckdb", *size)
    damaged = write_warehouse(bench.folder / "damaged.duckdb", *size, damaged=True)
    histories = {
        (label, state): write_long_history(
            bench.folder / f"{versions} {state}.duckdb", max(versions // bench.shrink, 20), damaged="damaged" in state
        )
        for label, versions in LONG_HISTORIES.items()
        for state in _LINKS
    }
    _long_histories(bench, "DuckDB", histories, lambda path: path)
    for name, (run, new_database) in SERVERS.items():
        with run() as server:
            load = partial(_loaded, partial(new_database, server))
            work, url = f"Audit in {name}, 320,000 versions", load(healthy.database)
            bench.measure(work, "integrity", "ours:audit", healthy.totals, database=url)
            bench.measure(work, "one LEAD window", "warehouse_audit_contenders:lead_window", [0, 0], url=url)
            bench.measure(work, "integrity, 1% damaged", "ours:audit", damaged.totals, database=load(damaged.database))
            _long_histories(bench, name, histories, load)


def _loaded(new_database: Callable, warehouse: object) -> str:
    return copy_to(new_database(), warehouse)


def _long_histories(bench: Bench, engine: str, histories: dict[tuple[str, str], Warehouse], load: Callable) -> None:
    for (label, state), warehouse in histories.items():
        bench.measure(
            f"Audit in {engine}, one member of {label} versions",
            f"integrity, {state}",
            "warehouse_audit_contenders:audit",
            warehouse.totals,
            database=load(warehouse.database),
            without=_LINKS[state],
        )
