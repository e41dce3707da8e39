"""This project, and the plain SQL that people write without it."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import duckdb

import airflow_provider_integrity as integrity
from airflow_provider_integrity.model.reconcile_result import ReconcileResult
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import verbatim
from airflow_provider_integrity.sources.locations import open_database

from . import audit_data
from .answers import CLEAN, keys_answer

SETTINGS = integrity.Settings(memory_limit="2GB")


def _side(location: str, table: str = "orders") -> integrity.Side:
    return integrity.Side(location, table if "://" in location else None)


def _reconciled(source: str, target: str, spec: str, max_keys: int | None = None) -> ReconcileResult:
    return integrity.reconcile(_side(source), _side(target), spec, max_keys=max_keys, settings=SETTINGS)


def reconcile(source: str, target: str, spec: str) -> Callable[[], str]:
    """The timed run counts every difference and lists 1,000. An untimed one lists them all, to be checked."""
    result = _reconciled(source, target, spec)

    def answer() -> str:
        whole = _with_every_key(source, target, spec) if result.truncated else result
        found = keys_answer(next(iter(difference.key.values())) for difference in whole.differences)
        return found if whole.totals == result.totals and result.passed == (found == CLEAN) else "inconsistent"

    return answer


@cache
def _with_every_key(source: str, target: str, spec: str) -> ReconcileResult:
    return _reconciled(source, target, spec, max_keys=1_000_000)


def findings(source: str, target: str, spec: str, table: str = "orders") -> dict[str, object]:
    result = integrity.reconcile(_side(source), _side(target, table), spec, settings=SETTINGS)
    return {
        "totals": {kind: count for kind, count in result.totals.items() if count and result.totals_complete},
        "columns": result.column_counts,
        "patterns": [pattern.name for pattern in result.patterns],
        "listed": keys_answer(difference.key["order_id"] for difference in result.differences),
        "moved": result.source.rows_moved + result.target.rows_moved,
    }


def sync(source: str, target: str, spec: str) -> Callable[[], dict[str, object]]:
    """Plan, and apply that plan. The check reconciles, and then undoes it for the next run."""
    sides, options = (_side(source), _side(target)), {"delete_extra": True, "settings": SETTINGS}
    digest = integrity.plan_sync(*sides, spec, **options).digest
    result = integrity.apply_sync(*sides, spec, approval=digest, **options)

    def answer() -> dict[str, object]:
        matches = _reconciled(source, target, spec).passed
        integrity.undo_sync(digest, sides[1], approval=f"undo:{digest}")
        return {"rows_changed": result.rows_changed, "matches": matches}

    return answer


def whole_database(source: str, target: str) -> int:
    """How many tables match."""
    return integrity.reconcile_database(source, target, settings=SETTINGS).totals["match"]


def table_by_table(source: str, target: str, count: int) -> int:
    sides = ["reconcile", "--source", source, "--target", target, "--key", "id"]
    return [command([*sides, "--source-table", f"t{n}", "--target-table", f"t{n}"]) for n in range(count)].count(0)


def audit(database: str, since: str | None = None) -> dict[str, int]:
    return integrity.audit(audit_data.conventions(), database, since=since, settings=SETTINGS).totals


def lead_window(database: str) -> list[int]:
    return list(audit_data.lead_window(Path(database)))


def three_queries(source: str, target: str, aggregates: str) -> str:
    """COUNT, a SUM(hash) per column, and the aggregates. It can say that two sides differ, but not where."""
    with duckdb.connect() as connection:
        source_side, target_side = (
            [
                connection.execute(f"SELECT {outputs} FROM read_parquet(?)", [path]).fetchall()
                for outputs in ("COUNT(*)", "SUM(hash(COLUMNS(*)))", aggregates)
            ]
            for path in (source, target)
        )
    return CLEAN if source_side == target_side else "differs"


def full_join(source: str, target: str, columns: list[str]) -> list[int]:
    """The keys on one side only, and the rows that differ in each column. It is wrong where a key repeats."""
    conditions = ["s.order_id IS NULL OR t.order_id IS NULL", *(f"s.{c} IS DISTINCT FROM t.{c}" for c in columns)]
    counts = ", ".join(f"COUNT(*) FILTER (WHERE {condition})" for condition in conditions)
    query = f"SELECT {counts} FROM {{}} AS s FULL JOIN {{}} AS t ON s.order_id = t.order_id"
    if "://" in source:
        return _on_server(source, query.format("orders", "changed"))
    with tempfile.TemporaryDirectory() as spill:
        limits = {"memory_limit": SETTINGS.memory_limit, "temp_directory": spill, "preserve_insertion_order": False}
        with duckdb.connect(config=limits) as connection:
            return list(connection.execute(query.format(*["read_parquet(?)"] * 2), [source, target]).fetchone())


def md5_sum(source: str) -> int:
    """Of one side, with no escapes, so that two rows can make the same text. The answer is the count."""
    text = "concat_ws('|', order_id, customer_id, amount, status, order_date)"
    return _on_server(source, f"SELECT COUNT(*), SUM(('x' || left(md5({text}), 15))::bit(60)::bigint) FROM orders")[0]


def _on_server(url: str, query: str) -> list[int]:
    """With the session's settings that integrity has, such as PostgreSQL's `work_mem`."""
    with Session(SETTINGS) as session:
        return list(open_database(session, url).rows(verbatim(query))[0])


def command(arguments: list[str]) -> int:
    return subprocess.run([Path(sys.executable).with_name("integrity"), *arguments], capture_output=True).returncode


def import_duckdb() -> int:
    return subprocess.run([sys.executable, "-c", "import duckdb"]).returncode
