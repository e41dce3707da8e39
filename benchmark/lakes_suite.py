"""The same rows as plain Parquet, as Delta and as Iceberg. Each is reconciled with a copy of itself."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq

from airflow_provider_integrity.lab import simulate

from .answers import CLEAN
from .measuring import Bench
from .targets import LAKES


def _delta(file: Path, suffix: str = ".delta", **configuration: str) -> str:
    from deltalake import write_deltalake

    write_deltalake(folder := file.with_suffix(suffix), pq.read_table(file), configuration=configuration)
    return str(folder)


def _mapped_delta(file: Path) -> str:
    """DuckDB cannot read it in place, so its rows stream from `deltalake`."""
    return _delta(file, ".mapped", **{"delta.columnMapping.mode": "name"})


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
    formats = {"Parquet": str, "Delta": _delta, "Iceberg": _iceberg, "column-mapped Delta": _mapped_delta}
    for name, stored in formats.items():
        sides = {"source": stored(pair.source), "target": stored(pair.target)}
        bench.measure(LAKES, f"integrity, {name}", "ours:reconcile", CLEAN, spec=pair.spec, **sides)
    shutil.rmtree(bench.folder / "lakes")
