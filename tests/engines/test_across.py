"""Filters, aggregates, rules and drill-down between engines, and TPC-H from two independent generators."""

import subprocess
import sysconfig
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from airflow_provider_integrity import Side, reconcile
from tests.support.cases import nonzero_totals
from tests.support.engines import MIGRATION, PUSHDOWN, against_duckdb_and_itself
from tests.support.servers import trino_database
from tests.support.servers_launch import run_trino

TIMESTAMP = {"mysql": "DATETIME(6)", "trino": "timestamp(6)", "spark": "TIMESTAMP_NTZ"}


def orders(database, last_amount):
    def at(text):
        return f"'{text}'" if database.engine == "sqlite" else f"TIMESTAMP '{text}'"

    placed = TIMESTAMP.get(database.engine, "TIMESTAMP")
    database.execute(f"CREATE TABLE orders (id INTEGER, status VARCHAR(9), amount DECIMAL(12,2), placed {placed})")
    database.execute(
        f"INSERT INTO orders VALUES (1, 'old', {last_amount}, {at('2026-01-01 00:00:00.000001')}),"
        f" (2, 'paid', 0.10, {at('2026-01-01 00:00:00.000002')}), (3, 'Paid', 0.20, {at('2026-02-01 00:00:00')}),"
        f" (4, 'paid ', 1.00, {at('2026-02-01 00:00:00')}), (5, NULL, {last_amount}, {at('2026-07-01 12:00:00')})"
    )
    return Side(database.url, "orders")


@pytest.mark.parametrize(("source", "target"), [*against_duckdb_and_itself(), MIGRATION])
@pytest.mark.slow
def test_one_filter_and_one_set_of_aggregates_serve_both_sides(source, target, new_database):
    spec = {
        "key": "id",
        "where": "placed >= TIMESTAMP '2026-01-01 00:00:00.000002'",
        "aggregates": [
            {"name": "total", "expr": "SUM(CAST(amount AS DECIMAL(18,2)))"},
            {"name": "statuses", "expr": "COUNT(DISTINCT status)"},
            {"name": "first", "expr": "MIN(placed)"},
            {"name": "by_status", "expr": "SUM(amount)", "group_by": ["status"]},
        ],
    }
    result = reconcile(orders(new_database(source), "5.00"), orders(new_database(target), "5.01"), spec)
    assert (result.source.rows, result.target.rows, nonzero_totals(result)) == (4, 4, {"drifted": 1})
    found = {one.name: one for one in result.aggregates}
    assert {name: one.passed for name, one in found.items()} == {
        **{"total": False, "statuses": True, "first": True, "by_status": False}
    }
    assert (Decimal(found["total"].source), Decimal(found["total"].target)) == (Decimal("6.3"), Decimal("6.31"))
    assert (int(found["statuses"].source), found["first"].target) == (3, "2026-01-01 00:00:00.000002")


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET"])
@pytest.mark.parametrize("engine", PUSHDOWN)
def test_a_timezone_rule_reads_the_side_that_stores_none(engine, zone, new_database):
    local = new_database("duckdb")
    local.execute("CREATE TABLE t AS SELECT TIMESTAMPTZ '2026-07-01 10:00:00+00' AS placed")
    of = "TIMESTAMP_NTZ" if engine == "spark" else "TIMESTAMP"
    side = Side(new_database(engine).url, query=f"SELECT {of} '2026-07-01 12:00:00' AS placed")
    result = reconcile(side, Side(local.url, "t"), {"rules": {"placed": {"timezone": zone}}})
    assert (result.verdict, result.source.rows_moved) == ("match", int(engine == "mysql"))


# Two servers, by one engine's own hash and by the portable one: against DuckDB, only one side has rows to move.
@pytest.mark.parametrize(("target", "rows"), [("postgres", 100_000), ("mysql", 60_000)])
def test_a_hundred_defects_move_under_two_percent_of_the_rows(target, rows, new_database):
    sides, step = [], rows // 100
    for engine, damage in (("postgres", "0"), (target, f"CASE WHEN seq % {step} = 0 THEN 1 ELSE 0 END")):
        database = new_database(engine)
        numbers = f"generate_series(1, {rows}) AS seq" if engine == "postgres" else f"seq_1_to_{rows}"
        database.execute(f"CREATE TABLE t AS SELECT seq AS id, seq % 97 + {damage} AS n FROM {numbers}")
        sides.append(Side(database.url, "t"))
    result = reconcile(*sides, key="id")
    assert sorted(int(one.key["id"]) for one in result.differences) == list(range(step, rows + 1, step))
    assert max(result.source.rows_moved, result.target.rows_moved) < rows * 0.02
    assert result.source.queries == 3


@pytest.fixture(scope="module")
def tpch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tpch")
    program = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"
    subprocess.run(
        [program, "parquet", "-s", "0.1", "-T", "orders,lineitem", "-o", folder], check=True, capture_output=True
    )
    return folder


def reconcile_tpch(trino, table, file, key):
    """Trino's columns lack the prefix, and its decimals are doubles."""
    rename = {name[2:]: name for name in duckdb.read_parquet(str(file)).columns}
    return reconcile(Side(trino.url, f'tpch."sf0.1".{table}'), file, {"key": key, "rename": rename})


@pytest.mark.parametrize(
    ("table", "key", "rows"),
    [
        ("orders", ["orderkey"], 150_000),
        pytest.param("lineitem", ["orderkey", "linenumber"], 600_572, marks=pytest.mark.slow),
    ],
)
def test_trinos_tpch_matches_that_of_tpchgen(table, key, rows, trino, tpch):
    result = reconcile_tpch(trino, table, tpch / f"{table}.parquet", key)
    assert (result.verdict, result.source.rows, result.source.rows_moved) == ("match", rows, 0)


@pytest.fixture
def cluster():
    """A coordinator that leaves all the work to a second node."""
    with run_trino(separate_worker=True) as coordinator:
        yield trino_database(coordinator)


@pytest.mark.server
def test_defects_planted_in_tpch_are_named_by_a_trino_cluster(cluster, tpch, tmp_path):
    damaged = tmp_path / "damaged.parquet"
    original = duckdb.read_parquet(str(tpch / "orders.parquet"))
    original.query(
        "o",
        "SELECT * REPLACE (o_totalprice + if(o_orderkey = 7, 0.01, 0) AS o_totalprice,"
        " o_comment || if(o_orderkey = 32, ' ', '') AS o_comment) FROM o WHERE o_orderkey <> 600000"
        " UNION ALL SELECT * FROM o WHERE o_orderkey = 1",
    ).write_parquet(str(damaged))
    result = reconcile_tpch(cluster, "orders", damaged, "orderkey")
    assert {one.key["orderkey"]: (one.kind, list(one.columns)) for one in result.differences} == {
        1: ("duplicated", []),
        7: ("drifted", ["totalprice"]),
        32: ("drifted", ["comment"]),
        600000: ("missing", []),
    }
    assert result.source.rows_moved < 100
