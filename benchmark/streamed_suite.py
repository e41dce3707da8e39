"""What a driver's Arrow saves on the streamed path. DuckDB's driver plays one that no engine knows."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace

import duckdb

import airflow_provider_integrity as integrity
from airflow_provider_integrity.lab import simulate
from airflow_provider_integrity.probe.engines.base import Engine
from airflow_provider_integrity.probe.engines.registry import open_connection
from airflow_provider_integrity.probe.session import Session

from .answers import keys_answer
from .files_suite import KEY, planted_keys
from .measuring import Bench


def streamed(bench: Bench) -> None:
    rows = max(500_000 // bench.shrink, 4000)
    pair = simulate(bench.folder / "streamed", rows, rate=20 / rows)
    sides = {"source": pair.source, "target": pair.target}
    work, truth = "A streamed side against Parquet, 500k rows", planted_keys(pair)
    arrow = bench.measure(work, "integrity", "streamed_suite:reconcile", truth, **sides, arrow=True)
    plain = bench.measure(work, "integrity, without Arrow", "streamed_suite:reconcile", truth, **sides, arrow=False)
    bench.notes.append(f"A driver's Arrow made a streamed run {plain.median / arrow.median:.1f} times as quick.")


def reconcile(source: str, target: str, arrow: bool) -> Callable[[], str]:
    result = integrity.reconcile(integrity.Side(_Driver(source, arrow), "orders"), target, key=KEY)
    return lambda: keys_answer(one.key[KEY[0]] for one in result.differences)


class _PlainCursor:
    def __init__(self, cursor: duckdb.DuckDBPyConnection) -> None:
        self._cursor = cursor

    def __getattr__(self, name: str) -> object:
        if name not in ("execute", "description", "fetchmany", "fetchall", "close"):
            raise AttributeError(name)
        return getattr(self._cursor, name)


@dataclass
class _Driver:
    file: str
    arrow: bool

    def open_engine(self, session: Session, writable: bool = False) -> Engine:
        connection = duckdb.connect()
        connection.read_parquet(self.file).create_view("orders")
        plain = SimpleNamespace(cursor=lambda: _PlainCursor(connection.cursor()), close=connection.close)
        return open_connection(session, "other", lambda: connection if self.arrow else plain, "the driver")
