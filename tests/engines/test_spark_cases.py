"""The cases with known answers, each with one side moved to Spark, and TPC-H between three kinds of store."""

import subprocess
import sysconfig
from decimal import Decimal
from pathlib import Path

import pytest

from airflow_provider_integrity import Side, reconcile
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import aliased, column, sql
from airflow_provider_integrity.probe.types import Kind
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_side
from tests.support.cases import CASES, LOCAL_ENGINES, check_case, local_side, side_at

NO_SUCH_TYPE = {
    "huge_number_last_digit": "source target",
    "uuid_key_vs_upper_case_text": "source",
    "mysql_zero_dates_vs_own_export": "source",
    "mysql_zero_date_vs_text": "source",
    "mysql_bits_vs_pg_bits": "target",
    "mysql_bits_vs_other_pg_bits": "target",
    "mysql_time_vs_pg_interval": "source",
    "mysql_bit1_outfile": "target",
    "pg_csv_intervals": "source",
    "parquet_utc_time_vs_time": "target",
}
MOVES = [
    pytest.param(case, role, id=f"{case['name']}-{role}")
    for case in CASES
    for role in ("source", "target")
    if case[role]["engine"] != "csv" and role not in NO_SUCH_TYPE.get(case["name"], "")
]
# For what DuckDB would write to Parquet in a form that Spark does not read: the SQL on the way out, and on the way in.
CARRIED = {
    Kind.INTEGER: ("CAST($v AS DECIMAL(38, 0))", "{}"),
    Kind.UUID: ("CAST($v AS TEXT)", "{}"),
    Kind.JSON: ("CAST($v AS TEXT)", "parse_json({})"),
    Kind.TIME: ("CAST($v AS TEXT)", "CAST({} AS TIME)"),
    Kind.INTERVAL: ("EPOCH_US(CAST($v AS INTERVAL))", "CAST({} / 1000000BD AS INTERVAL SECOND)"),
    Kind.TEXT: ("$v", "rpad({}, 20)"),
}


def copy_to_spark(side, spark, path):
    """The side's rows as Spark's table `t`, by way of a Parquet file."""
    with Session() as session:
        original = open_side(session, side)
        local, written, read, padded = pull(original), [], [], set()
        for one in original.columns:
            of = one.type
            is_plain = not of.padded if of.kind is Kind.TEXT else of.kind is Kind.INTEGER and (of.precision or 39) < 20
            out, back = ("$v", "{}") if is_plain else CARRIED.get(of.kind, ("$v", "{}"))
            out = "CAST($v AS BIGINT)" if of.native == "BIT" else out
            written.append(aliased(sql(out, v=column(one.name)), one.name))
            read.append(f"{back.format(f'`{one.name}`')} AS `{one.name}`")
            padded |= {one.name} if of.padded else set()
        local.engine.fetch_all(f"COPY ({local.engine.render(local.select(written))}) TO '{path}'")
    rows = f"SELECT {', '.join(read)} FROM parquet.`{path}`"
    columns = [f"`{name}` {'CHAR(20)' if name in padded else of}" for name, of, _ in spark.execute(f"DESCRIBE {rows}")]
    spark.execute(f"CREATE TABLE t ({', '.join(columns)});\nINSERT INTO t {rows}")


@pytest.mark.parametrize(("case", "moved"), MOVES)
def test_case(case, moved, spark, new_database, tmp_path):
    def set_up(side, role):
        if side["engine"] in LOCAL_ENGINES:
            return local_side(side, tmp_path / role)
        database = new_database(side["engine"])
        database.execute(side["setup"])
        return side_at(database.url, side)

    table = {key: value for key, value in case[moved].items() if key != "query"}
    copy_to_spark(set_up(table, moved), spark, tmp_path / "rows.parquet")
    source, target = (
        side_at(spark.url, case[role]) if role == moved else set_up(case[role], role) for role in ("source", "target")
    )
    if result := check_case(case, source, target):
        assert (getattr(result, moved).engine, getattr(result, moved).path) == ("spark", "pushdown")


@pytest.mark.parametrize("scale", [0.001, 0.1])
def test_lineitem_matches_between_parquet_delta_and_spark_and_one_cent_is_named(scale, spark, tmp_path):
    import pyarrow.parquet
    from deltalake import write_deltalake

    generator = [Path(sysconfig.get_path("scripts")) / "tpchgen-cli", "parquet", "-s", str(scale), "-T", "lineitem"]
    subprocess.run([*generator, "-o", tmp_path], check=True, capture_output=True)
    parquet, delta, key = tmp_path / "lineitem.parquet", tmp_path / "delta", ["l_orderkey", "l_linenumber"]
    rows = pyarrow.parquet.read_table(parquet)
    write_deltalake(delta, rows)
    cent = "CAST(l_extendedprice + if(l_orderkey = 7 AND l_linenumber = 3, 0.01, 0) AS DECIMAL(15, 2))"
    spark.execute(
        f"CREATE TABLE t AS SELECT /*+ REPARTITION(3) */ * FROM parquet.`{parquet}`;\n"
        f"CREATE VIEW damaged AS SELECT * EXCEPT (l_extendedprice), {cent} AS l_extendedprice FROM t"
    )

    assert reconcile(parquet, delta, key=key).verdict == "match"
    for source in (parquet, delta):
        clean = reconcile(source, Side(spark.url, "t"), key=key)
        assert (clean.verdict, clean.target.rows, clean.target.rows_moved) == ("match", len(rows), 0)

    result = reconcile(delta, Side(spark.url, "damaged"), key=key)
    (difference,) = result.differences
    ((name, cells),) = difference.columns.items()
    assert (difference.key, name) == ({"l_orderkey": 7, "l_linenumber": 3}, "l_extendedprice")
    assert Decimal(cells.target) - Decimal(cells.source) == Decimal("0.01")
    assert result.target.rows_moved < len(rows) / 10
