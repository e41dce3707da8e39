"""Reconciling Parquet files."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from airflow_provider_integrity.lab import Simulation, simulate

from .answers import CLEAN, keys_answer
from .measuring import Bench

KEY, COLUMNS = ["order_id"], ["customer_id", "amount", "status", "order_date"]
SCALES = {"100k": 100_000, "1M": 1_000_000, "5M": 5_000_000, "50M": 50_000_000}
_PEERS_UP_TO = 5_000_000
_AGGREGATES = "SUM(CAST(amount AS DECIMAL(18,2))), COUNT(DISTINCT customer_id)"


def planted_keys(pair: Simulation, without: str = "") -> str:
    rows = duckdb.execute("SELECT order_id FROM read_csv(?) WHERE defect <> ?", [str(pair.truth), without]).fetchall()
    return keys_answer(key for (key,) in rows)


def parquet(bench: Bench) -> None:
    for scale, rows in SCALES.items():
        for state, rate in (("clean", 0), ("with defects", 0.0005)):
            folder = bench.folder / "pair"
            pair = simulate(folder, max(rows // bench.shrink, 4000), rate=rate)
            work, truth = f"Parquet, {scale} rows, {state}", planted_keys(pair) if rate else CLEAN
            sides = {"source": pair.source, "target": pair.target}
            bench.measure(work, "integrity", "ours:reconcile", truth, spec=pair.spec, **sides)
            if not rate:
                bench.measure(work, "three queries", "ours:three_queries", CLEAN, aggregates=_AGGREGATES, **sides)
            if rows <= _PEERS_UP_TO:
                bench.measure(work, "datacompy", "peers:datacompy_polars", truth, key=KEY, **sides)
                _reladiff(bench, work, pair, truth)
            shutil.rmtree(folder)


def _reladiff(bench: Bench, work: str, pair: Simulation, truth: str) -> None:
    """It must check that keys are unique to be right about duplicates, and then it refuses them."""
    options = {"source": pair.source, "key": KEY, "columns": COLUMNS}
    if bench.measure(work, "reladiff", "peers:reladiff_parquet", truth, target=pair.target, **options).problem:
        distinct = pair.target.with_name("distinct.parquet")
        duckdb.read_parquet(str(pair.target)).distinct().write_parquet(str(distinct))
        fewer = planted_keys(pair, without="duplicated")
        bench.measure(work, "reladiff, duplicates removed", "peers:reladiff_parquet", fewer, target=distinct, **options)


def lineitem(bench: Bench) -> None:
    folder = bench.folder / "tpch"
    generator = Path(sys.executable).with_name("tpchgen-cli")
    scale = f"{1 / bench.shrink:f}"
    subprocess.run(
        [generator, "parquet", "-s", scale, "--tables", "lineitem", "-o", folder], check=True, capture_output=True
    )
    sides = {"source": folder / "lineitem.parquet", "target": folder / "copy.parquet"}
    shutil.copy(sides["source"], sides["target"])
    key, aggregates = ["l_orderkey", "l_linenumber"], ["SUM(l_extendedprice)", "COUNT(DISTINCT l_suppkey)"]
    spec = folder / "spec.yml"
    listed = "".join(f"  - {{name: a{index}, expr: '{text}'}}\n" for index, text in enumerate(aggregates))
    spec.write_text(f"key: {key}\naggregates:\n{listed}")
    work = "TPC-H lineitem, clean"
    bench.measure(work, "integrity", "ours:reconcile", CLEAN, spec=spec, **sides)
    bench.measure(work, "three queries", "ours:three_queries", CLEAN, aggregates=", ".join(aggregates), **sides)
    bench.measure(work, "datacompy", "peers:datacompy_polars", CLEAN, key=key, **sides)


def start_up(bench: Bench) -> None:
    pair = simulate(bench.folder / "tiny", 10, rate=0)
    for suffix in ("parquet", "csv"):
        source, target = (path.with_suffix(f".{suffix}") for path in (pair.source, pair.target))
        if suffix == "csv":
            duckdb.read_parquet(str(pair.source)).write_csv(str(source))
            duckdb.read_parquet(str(pair.target)).write_csv(str(target))
        arguments = ["reconcile", "--source", source, "--target", target, "--key", "order_id"]
        bench.measure("Whole process, tiny files", f"integrity, {suffix}", "ours:command", 0, arguments=arguments)
    bench.measure("Whole process, tiny files", "import duckdb", "ours:import_duckdb", 0)
