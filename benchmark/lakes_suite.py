"""The same rows as plain Parquet, as a Delta table and as an Iceberg table. Each is reconciled with a copy of itself."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq

from airflow_provider_integrity.lab import simulate

from .answers import CLEAN
from .measuring import Bench
from .targets import LAKES


def _delta(file: Path) -> str:
    from deltalake import write_deltalake

    write_deltalake(folder := file.with_suffix(".delta"), pq.read_table(file))
    return str(folder)


def _iceberg(file: Path) -> str:
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("bench", uri=f"sqlite:///{file.parent}/catalog.db", warehouse=str(file.parent))
    catalog.create_namespace_if_not_exists("db")
    rows = pq.read_table(file)
    # Snappy, like the other two. Its default, zstd, would measure the codec.
    table = catalog.create_table(
        f"db.{file.stem}", rows.schema, properties={"write.parquet.compression-codec": "snappy"}
    )
    table.append(rows)
    return table.metadata_location


def lakes(bench: Bench) -> None:
    pair = simulate(bench.folder / "lakes", max(5_000_000 // bench.shrink, 4000), rate=0)
    for name, stored in {"Parquet": str, "Delta": _delta, "Iceberg": _iceberg}.items():
        sides = {"source": stored(pair.source), "target": stored(pair.target)}
        bench.measure(LAKES, f"integrity, {name}", "ours:reconcile", CLEAN, spec=pair.spec, **sides)
    shutil.rmtree(bench.folder / "lakes")
