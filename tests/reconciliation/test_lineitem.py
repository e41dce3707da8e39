"""TPC-H `lineitem` at scale 1: six million rows that nobody here wrote."""

import subprocess
import sysconfig
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_integrity import Side, reconcile

KEY = ["l_orderkey", "l_linenumber"]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    generator, folder = Path(sysconfig.get_path("scripts")) / "tpchgen-cli", tmp_path_factory.mktemp("tpch")
    subprocess.run([generator, "parquet", "-s", "1", "-T", "lineitem", "-o", folder], check=True, capture_output=True)
    return folder / "lineitem.parquet"


def assert_names_one_cent(result):
    (difference,) = result.differences
    ((name, cells),) = difference.columns.items()
    assert (difference.key, name) == ({"l_orderkey": 7, "l_linenumber": 3}, "l_extendedprice")
    assert Decimal(cells.target) - Decimal(cells.source) == Decimal("0.01")


def test_a_delta_table_matches_and_one_cent_is_named(source, tmp_path):
    write_deltalake(tmp_path, duckdb.read_parquet(str(source)).to_arrow_reader(), partition_by="l_returnflag")
    clean = reconcile(source, tmp_path, key=KEY)
    assert (clean.verdict, clean.target.rows) == ("match", 6_001_215)

    one_cent_more = {"l_extendedprice": "l_extendedprice + CAST('0.01' AS DECIMAL(15, 2))"}
    DeltaTable(tmp_path).update(one_cent_more, predicate="l_orderkey = 7 AND l_linenumber = 3")
    assert_names_one_cent(reconcile(source, tmp_path, key=KEY))


def test_a_shuffled_copy_matches_and_one_cent_is_named(source, tmp_path):
    database = tmp_path / "copy.duckdb"
    with duckdb.connect(database) as connection:
        connection.execute("CREATE TABLE t AS FROM read_parquet(?) ORDER BY hash(l_partkey, l_suppkey)", [str(source)])

    clean = reconcile(source, Side(database, "t"), key=KEY)
    assert (clean.verdict, clean.target.rows) == ("match", 6_001_215)

    with duckdb.connect(database) as connection:
        connection.execute(
            "UPDATE t SET l_extendedprice = l_extendedprice + 0.01 WHERE (l_orderkey, l_linenumber) = (7, 3)"
        )
    assert_names_one_cent(reconcile(source, Side(database, "t"), key=KEY))
