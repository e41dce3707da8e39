"""Other tools, at the best of their ordinary settings. These run in the peers' own environment."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .answers import keys_answer


def datacompy_polars(
    source: str, target: str, key: list[str], title_lines: int = 0, abs_tol: float = 0
) -> Callable[[], str]:
    import datacompy
    import polars

    readers = {".csv": partial(polars.read_csv, skip_lines=title_lines), ".jsonl": polars.read_ndjson}
    read = readers.get(Path(source).suffix, polars.read_parquet)
    comparison = datacompy.PolarsCompare(read(source), read(target), join_columns=key, abs_tol=abs_tol)
    frames = (
        [] if comparison.matches() else [comparison.df1_unq_rows, comparison.df2_unq_rows, comparison.all_mismatch()]
    )
    keys = [frame[key[0]] for frame in frames]
    return lambda: keys_answer(value for column in keys for value in column)


def reladiff_parquet(source: str, target: str, key: list[str], columns: list[str], **tuning: bool) -> str:
    """Views over the files in one DuckDB database, so that it can use its faster, in-database join."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "pair.duckdb"
        with duckdb.connect(database) as connection:
            connection.read_parquet(source).create_view("source_rows")
            connection.read_parquet(target).create_view("target_rows")
        import reladiff

        opened = reladiff.connect({"driver": "duckdb", "filepath": str(database)}, shared=False)
        tables = [reladiff.connect_to_table(opened, name, key) for name in ("source_rows", "target_rows")]
        return _differing_keys(tables, columns, **tuning)


def reladiff_postgres(
    source: str, target: str, key: list[str], columns: list[str], table: str = "orders", **tuning: int
) -> str:
    """Two tables of one database share a connection, and it joins them there."""
    import reladiff

    sides = (source, "orders"), (target, table)
    tables = [reladiff.connect_to_table(url, name, key, thread_count=2) for url, name in sides]
    if source == target:
        return _differing_keys(tables, columns, max_threadpool_size=4)
    return _differing_keys(tables, columns, max_threadpool_size=4, skip_sort_results=True, **tuning)


def _differing_keys(tables: list, columns: list[str], **options: object) -> str:
    import reladiff

    with reladiff.diff_tables(*tables, extra_columns=tuple(columns), **options) as rows:
        return keys_answer(row[0] for _, row in rows)
