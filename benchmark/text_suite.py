"""Reconciling text files, beside DuckDB's own read of them."""

import shutil
from pathlib import Path

import duckdb

from airflow_provider_integrity.lab import Simulation, simulate

from .answers import CLEAN
from .files_suite import KEY, planted_keys
from .measuring import Bench

ROWS = 1_000_000
_TITLE = ["Orders of all shops", ""]


def text(bench: Bench) -> None:
    rows = max(ROWS // bench.shrink, 4000)
    # Three timed runs, which keeps the suite under two minutes.
    few = Bench(bench.folder, min(bench.runs, 3), measurements=bench.measurements)
    for state, rate in (("clean", 0), ("with defects", 0.0005)):
        pair = simulate(bench.folder / "pair", rows, rate=rate)
        truth = planted_keys(pair) if rate else CLEAN
        for name, suffix, plain in (("CSV with a title", "titled.csv", "csv"), ("JSON Lines", "jsonl", "jsonl")):
            work, sides = f"{name}, 1M rows, {state}", _written(pair, suffix)
            few.measure(work, "integrity", "ours:reconcile", truth, spec=pair.spec, **sides)
            if not rate or suffix == "jsonl":
                few.measure(
                    work, "datacompy", "peers:datacompy_polars", truth, key=KEY, title_lines=len(_TITLE), **sides
                )
            if rate:
                continue
            plain_sides, one_side = _written(pair, plain), {**sides, "target": pair.target}
            few.measure(work, "DuckDB's own read", "text_suite:own_read", [rows, True], **plain_sides)
            few.measure(work, "integrity, against Parquet", "ours:reconcile", truth, spec=pair.spec, **one_side)
            if plain != suffix:
                few.measure(work, "integrity, no title", "ours:reconcile", truth, spec=pair.spec, **plain_sides)
        shutil.rmtree(pair.source.parent)


def _written(pair: Simulation, suffix: str) -> dict[str, Path]:
    sides = {}
    for side, parquet in (("source", pair.source), ("target", pair.target)):
        path = sides[side] = parquet.with_suffix(f".{suffix}")
        if not path.exists():
            copy = f"COPY (FROM read_parquet($rows)) TO $path (FORMAT {'json' if suffix == 'jsonl' else 'csv'})"
            duckdb.execute(copy, {"rows": str(parquet), "path": str(path)})
            if suffix.startswith("titled"):
                path.write_text("\n".join([*_TITLE, path.read_text()]))
    return sides


def own_read(source: str, target: str) -> list[object]:
    """`read_csv` or `read_json` with its defaults, and a hash of every column so that each is read."""
    reader = "read_json" if source.endswith(".jsonl") else "read_csv"
    query = f"SELECT COUNT(*), SUM(hash(COLUMNS(*))) FROM {reader}(?)"
    with duckdb.connect() as connection:
        one, other = (connection.execute(query, [path]).fetchone() for path in (source, target))
    return [one[0], one == other]
