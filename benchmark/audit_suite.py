"""Auditing dimensions that grow in keys and in versions per key."""

from .audit_data import LAST_LOAD, write_warehouse
from .measuring import Bench

SHAPES = {
    "128k versions (16k keys of 8)": (16_000, 8, 30_000),
    "1.28M versions (160k keys of 8)": (160_000, 8, 300_000),
    "12.8M versions (1.6M keys of 8)": (1_600_000, 8, 3_000_000),
    "12.8M versions (160k keys of 80)": (160_000, 80, 3_000_000),
}


def audit(bench: Bench) -> None:
    database = bench.folder / "warehouse.duckdb"
    for shape, (keys, versions, facts) in SHAPES.items():
        size = max(keys // bench.shrink, 400), versions, max(facts // bench.shrink, 750)
        work = f"Audit, {shape}"
        healthy = write_warehouse(database, *size)
        bench.measure(work, "integrity", "ours:audit", healthy.totals, database=database)
        bench.measure(work, "one LEAD window", "ours:lead_window", [0, 0], database=database)
        bench.measure(work, "integrity, incremental", "ours:audit", healthy.totals, database=database, since=LAST_LOAD)
        database.unlink()
        damaged = write_warehouse(database, *size, damaged=True)
        bench.measure(work, "integrity, 1% damaged", "ours:audit", damaged.totals, database=database)
        database.unlink()
