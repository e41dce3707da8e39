"""`partition_by` names the partitions that differ, reads only those again, and changes no verdict."""

import json
import random
from collections import Counter

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile, reconcile_database, report
from airflow_provider_integrity.reconciliation import checksums
from airflow_provider_integrity.sources.lakes import rows as lake_rows
from tests.support.cases import nonzero_totals
from tests.support.lakes import lake_table
from tests.support.servers import postgres_database

BY_DAY = {"key": "id", "partition_by": "d"}
ORDERS = (
    "SELECT id, DATE '2026-03-01' + CAST(FLOOR(id / 100) AS INTEGER) AS d, id % 7 AS a"
    " FROM generate_series(0, 999) AS s(id)"
)
DAMAGED = f"SELECT id, d, a + CAST(id = 950 AS INTEGER) AS a FROM ({ORDERS}) AS o WHERE d <> DATE '2026-03-03'"
TWO_DAYS = ["2026-03-03", "2026-03-10"]
TOTALS = [{"name": "kinds", "expr": "COUNT(DISTINCT a)"}, {"name": "sum", "expr": "SUM(a)"}]


@pytest.fixture(scope="module")
def on_postgres(postgres_server):
    database = postgres_database(postgres_server)
    return lambda query: Side(database.url, query=query)


def values(rows, of="DATE"):
    cells = (", ".join("NULL" if cell is None else repr(cell) for cell in row) for row in rows)
    return (
        f"SELECT CAST(id AS INTEGER) AS id, CAST(d AS {of}) AS d, CAST(a AS INTEGER) AS a"
        f" FROM (VALUES ({'), ('.join(cells)})) AS v(id, d, a)"
    )


def damaged_pair(seed):
    chance = random.Random(seed)
    days = [None, *(f"2026-03-{day:02}" for day in range(1, 12))]
    source = [(key, days[key // 4], 0) for key in range(48)]
    source += [(chance.choice([None, *range(48)]), chance.choice(days), chance.randrange(2)) for _ in range(6)]
    target = list(source)
    for _ in range(4):
        key, day, value = target.pop(chance.randrange(len(target)))
        other = chance.choice(days)
        target += chance.choice(
            [[], [(key, other, value)], [(key, day, value + 1)], [(key, day, value), (key, other, value)]]
        )
    return chance.sample([source, target], 2)


def check_against_the_plain_run(side, seed):
    source, target = damaged_pair(seed)
    spec = [{"key": "id"}, {"key": "id"}, {"key": ["a", "id"]}, {"key": ["id", "d"]}, {}, {"key": "id", "exclude": "d"}]
    spec, sides = spec[seed % len(spec)], [side(values(rows)) for rows in (source, target)]
    plain, parted = reconcile(*sides, spec), reconcile(*sides, {**spec, "partition_by": "d"})

    for field in ("verdict", "totals", "differences", "column_counts", "patterns"):
        assert getattr(parted, field) == getattr(plain, field)
    unmatched = (Counter(source) - Counter(target)) + (Counter(target) - Counter(source))
    keys = {difference.key["id"] for difference in plain.differences}
    assert parted.divergent_partitions == sorted({day or "NULL" for key, day, _ in unmatched if key in keys})


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 24))]


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_equal_those_without_partitions(table, seed):
    check_against_the_plain_run(table, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_equal_those_without_partitions_on_postgres(postgres_server, on_postgres, seed):
    check_against_the_plain_run(on_postgres, seed)


@pytest.mark.parametrize("key_type", ["INTEGER", pytest.param("TEXT", marks=pytest.mark.slow)])
def test_a_key_with_its_duplicate_in_another_partition_is_duplicated_there(compare, key_type):
    rows = [(1, "2026-03-01", 0), (2, "2026-03-02", 0), (3, "2026-03-03", 0)]
    sides = (
        f"SELECT * REPLACE (id::{key_type} AS id) FROM ({values(one)})" for one in (rows, [*rows, (1, "2026-03-09", 0)])
    )
    result = compare(*sides, **BY_DAY)
    assert (nonzero_totals(result), result.divergent_partitions) == ({"duplicated": 1}, ["2026-03-09"])
    assert (result.partitions.total, result.partitions.read_again) == (4, 2)


@pytest.mark.parametrize(
    "engine", ["postgres", "mysql", *(pytest.param(name, marks=pytest.mark.slow) for name in ("trino", "snowflake"))]
)
@pytest.mark.parametrize("unit", ["day", pytest.param("month", marks=pytest.mark.slow)])
def test_a_server_scans_once_and_then_reads_only_what_differs(new_database, table, engine, unit):
    rows = [(key, f"2026-{key % 5 + 1:02}-08 23:30:00" if key else None, key % 3) for key in range(20)]
    database = new_database(engine)
    cells = (f"({key}, " + (f"TIMESTAMP '{at}'" if at else "NULL") + f", {a})" for key, at, a in rows)
    of = "DATETIME" if engine == "mysql" else "TIMESTAMP"
    database.execute(f"CREATE TABLE t (id INTEGER, d {of}, a INTEGER);\nINSERT INTO t VALUES {', '.join(cells)}")
    spec = {"key": "id", "partition_by": {"column": "d", "unit": unit}, "aggregates": TOTALS}
    statements = []
    settings = Settings(on_sql=lambda _, statement: statements.append(statement))

    clean = reconcile(table(values(rows, "TIMESTAMP")), Side(database.url, "t"), spec, settings=settings)
    assert (clean.verdict, clean.divergent_partitions, clean.partitions.total) == ("match", [], 6)
    assert [int(one.target) for one in clean.aggregates] == [3, 19]
    assert sum("GROUP BY" in statement for statement in statements) == 2
    assert engine == "snowflake" or clean.target.queries == 1

    rows[0], rows[7] = (0, None, 1), (7, "2026-03-08 23:30:01", 1)
    result = reconcile(table(values(rows, "TIMESTAMP")), Side(database.url, "t"), spec)
    assert result.divergent_partitions == [{"day": "2026-03-08", "month": "2026-03"}[unit], "NULL"]
    assert (nonzero_totals(result), result.target.rows_moved) == ({"drifted": 2}, 5)


def test_postgres_is_never_asked_again_for_the_other_days(postgres_server, on_postgres):
    statements = []
    lost = f"SELECT * FROM ({ORDERS}) AS o WHERE d <> DATE '2026-03-03'"
    settings = Settings(on_sql=lambda _, statement: statements.append(statement))
    result = reconcile(on_postgres(ORDERS), on_postgres(lost), BY_DAY, settings=settings)
    assert (result.divergent_partitions, result.source.rows_moved) == (["2026-03-03"], 100)
    later = [statement for statement in statements if ORDERS in statement][2:]
    assert later
    assert all("\"d\" >= CAST('2026-03-03'" in statement or "FALSE" in statement for statement in later)


def test_past_max_rows_moved_every_partition_that_may_differ_is_listed(postgres_server, on_postgres):
    spec = {**BY_DAY, "rules": {"a": {"tolerance": 1}}}
    sides = on_postgres(ORDERS), on_postgres(DAMAGED)
    assert reconcile(*sides, spec).divergent_partitions == ["2026-03-03"]
    result = reconcile(*sides, spec, max_rows_moved=0)
    assert (result.verdict, result.divergent_partitions, result.partitions.confirmed) == ("divergent", TWO_DAYS, False)
    assert "may differ" in report.render_text(result)


@pytest.mark.slow
def test_a_column_that_cannot_be_hashed_leaves_the_naming_to_the_rows(postgres_server, on_postgres, table):
    source = on_postgres(f"SELECT *, CAST(ARRAY[0.5] AS REAL[]) AS x FROM ({ORDERS}) AS o")
    result = reconcile(source, table(f"SELECT *, [0.5::DOUBLE] AS x FROM ({DAMAGED})"), BY_DAY)
    assert (result.divergent_partitions, result.partitions.read_again) == (TWO_DAYS, 10)


BERLIN = {"rules": {"d": {"timezone": "Europe/Berlin"}}}


@pytest.mark.parametrize("on_server", [False, pytest.param(True, marks=[pytest.mark.server, pytest.mark.slow])])
@pytest.mark.parametrize(
    ("source", "target", "unit", "spec", "name"),
    [
        pytest.param(("TIMESTAMP", "2026-03-08 14:59:59.5"), None, None, {}, "2026-03-08", marks=pytest.mark.slow),
        (("TIMESTAMP", "2026-03-08 14:59:59.5"), None, "hour", {}, "2026-03-08 14"),
        pytest.param(("DATE", "2026-12-31"), None, "month", {}, "2026-12", marks=pytest.mark.slow),
        (("DATE", "2026-03-08"), ("TIMESTAMP", "2026-03-08"), "hour", {}, "2026-03-08 00"),
        (("TIMESTAMPTZ", "2026-03-08 23:30:00-05"), None, None, {}, "2026-03-09"),
        (("TIMESTAMP", "2026-03-08 00:30:00"), ("TIMESTAMPTZ", "2026-03-07 23:30:00Z"), None, BERLIN, "2026-03-07"),
        (("TEXT", "2026-03-08"), ("DATE", "2026-03-08"), None, {}, "2026-03-08"),
        (("TEXT", "2026-03-08T23:30:00-05:00"), None, "day", {}, "2026-03-09"),
        (("TEXT", " it's\\ "), ("TEXT", "it's\\"), None, {"rules": {"d": {"trim": True}}}, "it's\\"),
        pytest.param(("TEXT", "EU"), None, None, {}, "EU", marks=pytest.mark.slow),
        pytest.param(("INTEGER", "20260308"), None, None, {}, "20260308", marks=pytest.mark.slow),
        (("FLOAT8", "20260308"), ("INTEGER", "20260308"), None, {}, "20260308"),
        (("DATE", "infinity"), None, "month", {}, "infinity"),
        (("DATE", "9999-12-31"), None, None, {}, "9999-12-31"),
    ],
)
def test_a_partitions_name(request, table, on_server, source, target, unit, spec, name):
    def rows(of, text, value):
        cell = text.replace("'", "''")
        return f"SELECT 1 AS id, CAST('{cell}' AS {of}) AS d, {value} AS a UNION ALL SELECT 2, NULL, 0"

    side = request.getfixturevalue("on_postgres") if on_server else table
    spec = {"key": "id", "partition_by": {"column": "d", "unit": unit}, **spec}
    result = reconcile(side(rows(*source, 0)), table(rows(*(target or source), 1)), spec)
    assert (result.column_counts, result.divergent_partitions) == ({"a": 1}, [name])
    assert result.partitions.read_again < result.partitions.total


def test_a_csv_cell_that_is_no_date_is_a_partition_of_its_own(tmp_path, table):
    (tmp_path / "t.csv").write_text("id,d,a\n1,2026-03-01,0\n2,soon,0\n3,2026-03-03,0\n")
    target = table(values([(key, f"2026-03-0{key}", 0) for key in (1, 2, 3)]))
    assert reconcile(tmp_path / "t.csv", target, BY_DAY).divergent_partitions == ["2026-03-02", "soon"]


@pytest.mark.parametrize(
    ("spec", "verdict", "names"),
    [
        ({"cutoff": {"column": "d", "at": "2026-03-09"}}, "divergent", ["2026-03-03"]),
        ({"allow": {"missing": 100, "drifted": 1}}, "match", []),
    ],
)
def test_what_is_excused_is_not_listed(compare, spec, verdict, names):
    result = compare(ORDERS, DAMAGED, **BY_DAY, **spec)
    assert (result.verdict, result.divergent_partitions) == (verdict, names)


def test_an_empty_side_keeps_its_aggregates(postgres_server, on_postgres, table):
    result = reconcile(table(ORDERS), on_postgres(f"{ORDERS} WHERE FALSE"), {**BY_DAY, "aggregates": TOTALS})
    assert ([one.target for one in result.aggregates], len(result.divergent_partitions)) == ([0, None], 10)


@pytest.mark.parametrize("where", [pytest.param(None, marks=pytest.mark.slow), "id <> 951"])
def test_only_the_days_that_differ_are_read_again_from_delta(tmp_path, table, monkeypatch, where):
    lake_table("delta", tmp_path / "lake", duckdb.sql(DAMAGED).to_arrow_table(), partition_by="d")
    spec = {**BY_DAY, "where": where}
    assert reconcile(table(ORDERS), tmp_path / "lake", spec).divergent_partitions == TWO_DAYS

    monkeypatch.setattr(lake_rows.LakeRows, "_in_place", lambda *_: None)  # through the reader, rows can be counted
    read, held = [], lake_rows.as_held
    monkeypatch.setattr(lake_rows, "as_held", lambda batch, *rest: read.append(len(batch)) or held(batch, *rest))
    assert reconcile(table(ORDERS), tmp_path / "lake", spec).divergent_partitions == TWO_DAYS
    assert 900 < sum(read) < 2 * 900


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("dd", "partition column 'dd' is in neither"),
        ("x", "needs dates, timestamps, text or numbers"),
        ({"column": "a", "unit": "day"}, "unit needs dates or timestamps"),
        ({"column": "d", "unit": "week"}, "hour, day, month"),
        ("id", "over 50 partitions"),
    ],
)
def test_a_bad_partition_by_is_refused(compare, monkeypatch, by, message):
    monkeypatch.setattr(checksums, "MAX_PARTITIONS", 50)
    with pytest.raises(IntegrityError, match=message):
        compare(*[f"SELECT *, [1] AS x FROM ({ORDERS})"] * 2, partition_by=by)


def test_reports_show_names_only_where_keys_may_show_and_xcom_never_shows_some(compare):
    result = compare(ORDERS, DAMAGED, **BY_DAY)
    for render in (report.render_text, report.render_html):
        assert "2 of 10 partitions by day of d differ: 2026-03-03, 2026-03-10." in render(result)
        hidden = render(report.disclosure.disclosed(result, "counts"))
        assert "2 of 10 partitions by day of d differ." in hidden
        assert "2026-03-10" not in hidden
    assert json.loads(report.render_json(result))["divergent_partitions"] == TWO_DAYS
    result.divergent_partitions *= 5000
    payload = report.xcom_payload(result)
    assert ("divergent_partitions" in payload, "divergent_partitions" in payload["cut"]) == (False, True)


def test_a_recheck_names_the_partitions_of_a_transformed_logs_state(compare):
    log = (
        f"SELECT id, d + 1 AS day, a, 2 AS lsn FROM ({DAMAGED})"
        f" UNION ALL SELECT id, DATE '2026-04-01', a, 1 FROM ({DAMAGED})"
    )
    spec = {"rename": {"d": "day"}, "transform": {"d": {"target": "day - 1"}}, "target_latest": {"by": "lsn"}}
    result = compare(ORDERS, log, **BY_DAY, **spec, recheck={"times": 1, "wait": 0})
    assert (result.divergent_partitions, result.partitions.total, result.recheck.looks) == (TWO_DAYS, 10, 1)


def test_a_databases_default_holds_for_the_tables_that_have_the_column(tmp_path):
    for name, orders, lost in (("a", ORDERS, "1 AS id, 2 AS d"), ("b", DAMAGED, "1 AS id")):
        with duckdb.connect(tmp_path / f"{name}.duckdb") as database:
            database.execute(f"CREATE TABLE orders AS {orders}; CREATE TABLE plain AS SELECT 1 AS id")
            database.execute(f"CREATE TABLE lost AS SELECT {lost}")
    result = reconcile_database(tmp_path / "a.duckdb", tmp_path / "b.duckdb", {"defaults": BY_DAY})
    assert {one.name: (one.verdict, one.divergent_partitions) for one in result.tables} == {
        "lost": ("divergent", []),
        "orders": ("divergent", TWO_DAYS),
        "plain": ("match", []),
    }
    assert "2026-03-03, 2026-03-10" in report.render_text(result)
    assert TWO_DAYS in [row.get("divergent_partitions") for row in report.xcom_payload(result)["tables"]]
    assert report.xcom.xcom_partitions(result, matched=False) == {"orders": TWO_DAYS}


@pytest.mark.parametrize("server", [False, True])
def test_an_aggregate_that_is_grouped_by_the_partitions_own_column(request, server):
    target = request.getfixturevalue("on_postgres")(DAMAGED) if server else duckdb.sql(DAMAGED).to_arrow_table()
    spec = BY_DAY | {"aggregates": [{"name": "sum", "expr": "SUM(a)", "group_by": "d"}]}
    result = reconcile(duckdb.sql(ORDERS).to_arrow_table(), target, spec)
    assert (result.source.rows, nonzero_totals(result)) == (1000, {"missing": 100, "drifted": 1})
    assert (result.divergent_partitions, result.aggregates[0].groups_failed) == (TWO_DAYS, 2)


def test_partitions_and_groups_by_an_integer_column_count_every_row():
    sides = [duckdb.sql(query).to_arrow_table() for query in (ORDERS, DAMAGED)]
    spec = {"key": "id", "partition_by": "a", "aggregates": [{"name": "rows", "expr": "COUNT(*)", "group_by": "a"}]}
    result = reconcile(*sides, spec)
    assert (result.verdict, result.source.rows, result.target.rows) == ("divergent", 1000, 900)
