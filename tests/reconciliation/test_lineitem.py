"""TPC-H `lineitem` at scale 1: six million rows that nobody here wrote."""

import subprocess
import sysconfig
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity import Side, reconcile


@pytest.mark.slow
def test_a_shuffled_copy_matches_and_one_cent_is_named(tmp_path):
    generator = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    subprocess.run([generator, "parquet", "-s", "1", "-T", "lineitem", "-o", tmp_path], check=True, capture_output=True)
    source, database, key = tmp_path / "lineitem.parquet", tmp_path / "copy.duckdb", ["l_orderkey", "l_linenumber"]
    with duckdb.connect(database) as connection:
        connection.execute("CREATE TABLE t AS FROM read_parquet(?) ORDER BY hash(l_partkey, l_suppkey)", [str(source)])

    clean = reconcile(source, Side(database, "t"), key=key)
    assert (clean.verdict, clean.target.rows) == ("match", 6_001_215)

    with duckdb.connect(database) as connection:
        connection.execute(
            "UPDATE t SET l_extendedprice = l_extendedprice + 0.01 WHERE (l_orderkey, l_linenumber) = (7, 3)"
        )
    (difference,) = reconcile(source, Side(database, "t"), key=key).differences
    ((name, cells),) = difference.columns.items()
    assert (difference.key, name) == ({"l_orderkey": 7, "l_linenumber": 3}, "l_extendedprice")
    assert Decimal(cells.target) - Decimal(cells.source) == Decimal("0.01")
