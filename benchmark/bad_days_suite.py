"""Pairs in which every row differs: by a fault, or by less than its tolerance."""

import shutil
from pathlib import Path

import duckdb

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.lab import simulate
from tests.support.servers import trino_database
from tests.support.servers_launch import run_postgres, run_trino

from .answers import CLEAN, keys_answer
from .files_suite import COLUMNS, KEY
from .measuring import Bench
from .postgres_suite import key_only, load

_LISTED = 1000
_ONE_MORE = "order_id, customer_id, CAST(amount + 1 AS DECIMAL(18, 2)) AS amount, status, order_date"
# A column that is added to the orders, its noisy copy, and the rule that accepts that.
_NOISE = {
    "float noise": ("CAST(amount AS DOUBLE) / 7", "noisy * (1 + 1e-13 * (1 + order_id % 5))", "1e-6"),
    "times cut to milliseconds": (
        "order_date + TO_MICROSECONDS(order_id * 7919 % 86400000 * 1000 + 1 + order_id % 999)",
        "DATE_TRUNC('millisecond', noisy)",
        "1 millisecond",
    ),
}


def _drifted(rows: int, moved: int = 0) -> dict[str, object]:
    listed = keys_answer(range(1, _LISTED + 1))
    return {
        "totals": {"drifted": rows},
        "columns": {"amount": rows},
        "patterns": ["offset"],
        "listed": listed,
        "moved": moved,
    }


def _derived(parquet: Path, name: str, outputs: str) -> Path:
    duckdb.read_parquet(str(parquet)).select(outputs).write_parquet(str(path := parquet.with_name(f"{name}.parquet")))
    return path


def _one_column_wrong(bench: Bench, scale: str, rows: int, *, with_peers: bool) -> None:
    pair = simulate(bench.folder / "unlike", rows := max(rows // bench.shrink, 4000), rate=0)
    sides = {"source": pair.source, "target": _derived(pair.target, "changed", _ONE_MORE)}
    work = f"Parquet, {scale} rows, every row different"
    bench.measure(work, "integrity", "ours:findings", _drifted(rows), spec=key_only(bench), **sides)
    bench.measure(work, "one FULL JOIN", "ours:full_join", [0, 0, rows, 0, 0], columns=COLUMNS, **sides)
    if with_peers:
        every_key = keys_answer(range(1, rows + 1))
        bench.measure(work, "datacompy", "peers:datacompy_polars", every_key, key=KEY, **sides)
        bench.measure(work, "reladiff", "peers:reladiff_parquet", every_key, key=KEY, columns=COLUMNS, **sides)
    shutil.rmtree(pair.source.parent)


def mass_drift(bench: Bench) -> None:
    _one_column_wrong(bench, "2M", 2_000_000, with_peers=True)


def every_row_different(bench: Bench) -> None:
    _one_column_wrong(bench, "50M", 50_000_000, with_peers=False)


def tolerance(bench: Bench) -> None:
    """The clean run that they are held against has the same columns, and no tolerance."""
    files = simulate(bench.folder / "files", max(2_000_000 // bench.shrink, 4000), rate=0)
    table = simulate(bench.folder / "table", max(1_000_000 // bench.shrink, 4000), rate=0)
    with run_postgres() as server:
        for name, (added, noisy, size) in _NOISE.items():
            spec = bench.folder / "tolerant.yml"
            spec.write_text(f"key: order_id\nrules: {{noisy: {{tolerance: {size}}}}}\n")
            for pair, work in (
                (files, f"Parquet, 2M rows, {name}"),
                (table, f"PostgreSQL against Parquet, 1M rows, {name}"),
            ):
                exact = _derived(pair.source, "exact", f"*, {added} AS noisy")
                target = _derived(exact, "noisy", f"* REPLACE ({noisy} AS noisy)")
                source = exact if pair is files else load(server, exact)
                bench.measure(work, "integrity", "ours:reconcile", CLEAN, source=source, target=target, spec=spec)
                copy = {"source": source, "target": _derived(exact, "copy", "*"), "spec": key_only(bench)}
                bench.measure(work, "integrity, clean", "ours:reconcile", CLEAN, **copy)
                if pair is table:
                    moved = reconcile(Side(source, "orders"), target, spec).source.rows_moved
                    bench.notes.append(f"With {name}, {moved:,} rows ({moved / pair.rows:.2%}) left PostgreSQL.")
                elif "float" in name:  # datacompy has no tolerance for times, and reladiff has none
                    options = {"source": source, "target": target, "key": KEY, "abs_tol": float(size)}
                    bench.measure(work, "datacompy", "peers:datacompy_polars", CLEAN, **options)


def in_place(bench: Bench) -> None:
    """The limit on rows moved is a hundredth of the rows that differ."""
    pair = simulate(bench.folder / "one", rows := max(1_000_000 // bench.shrink, 30_000), rate=0)
    spec = bench.folder / "limited.yml"
    spec.write_text("key: order_id\nmax_rows_moved: 10000\n")

    def measure(engine: str, url: str) -> str:
        work, sides = f"Two tables of one {engine}, 1M rows, all different", {"source": url, "target": url}
        bench.measure(
            work, "integrity", "ours:findings", _drifted(rows, 2 * _LISTED), spec=spec, table="changed", **sides
        )
        bench.measure(work, "one FULL JOIN", "ours:full_join", [0, 0, rows, 0, 0], columns=COLUMNS, **sides)
        return work

    with run_postgres() as server:
        url = load(server, pair.source, changed=_derived(pair.source, "changed", _ONE_MORE))
        options = {"source": url, "target": url, "key": KEY, "columns": COLUMNS, "table": "changed"}
        work = measure("PostgreSQL database", url)
        bench.measure(work, "reladiff", "peers:reladiff_postgres", keys_answer(range(1, rows + 1)), **options)
    with run_trino(separate_worker=True) as server:
        database = trino_database(server)
        database.execute(
            f"""CREATE TABLE orders AS
                SELECT n AS order_id, CAST(n * 7919 % 100000 AS INTEGER) AS customer_id,
                       CAST(n * 31 % 99900 * 0.01 AS DECIMAL(18, 2)) AS amount,
                       ARRAY['placed', 'paid', 'shipped'][n % 3 + 1] AS status,
                       DATE_ADD('day', n % 365, DATE '2025-01-01') AS order_date
                FROM (SELECT a * 1000 + b AS n FROM UNNEST(SEQUENCE(0, {rows // 1000 - 1})) AS x(a),
                                                    UNNEST(SEQUENCE(1, 1000)) AS y(b));
                CREATE TABLE changed AS SELECT {_ONE_MORE} FROM orders"""
        )
        measure("Trino with a separate worker", database.url)
