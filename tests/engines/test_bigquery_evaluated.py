"""BigQuery's SQL on Google's evaluator of GoogleSQL, through the real client."""

import math
import random
import struct
from datetime import date
from decimal import Decimal

import duckdb
import pytest
import sqlglot
import yaml
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from airflow_provider_integrity import Side, audit, doctor, infer, reconcile
from airflow_provider_integrity.model.errors import RefusedError
from airflow_provider_integrity.model.quantities import size
from airflow_provider_integrity.probe.engines.bigquery import BigQueryEngine
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column, numbered
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.report import render_html, render_text
from airflow_provider_integrity.scd2.detection import fact_joins
from airflow_provider_integrity.sources.locations import open_database
from tests.engines.test_shared_expressions import answers, bound
from tests.scd2.test_cases import EXPECTED, comparable, from_files
from tests.support.bigquery_server import PER_TABLE, URL
from tests.support.bigquery_tables import Dataset, copy_table, quoted
from tests.support.cases import CASES, LOCAL_ENGINES, check_case, engines_of, local_side, nonzero_totals, side_at
from tests.support.scd2_tables import Shape, load_case, random_tables
from tests.support.servers import file_database
from tests.support.shared_expressions import AGGREGATES, VALUES, listed, load
from tests.support.type_samples import FAMILIES

pytestmark = pytest.mark.slow

TYPES = {
    "boolean": "BOOL", "big": "INT64", "unsigned": "NUMERIC", "money": "NUMERIC", "share": "NUMERIC",
    "wide": "BIGNUMERIC", "double": "FLOAT64", "double_far": "FLOAT64", "double_infinite": "FLOAT64",
    "double_nan": "FLOAT64", "text": "STRING", "binary": "BYTES", "date": "DATE", "timestamp": "DATETIME",
    "zoned": "TIMESTAMP", "time": "TIME", "interval": "INTERVAL", "json": "JSON",
}  # fmt: skip
TOO_LONG = ("dbt_volatile_check_column", "dbt191_sentinel_never_closed")
"""The two largest audit cases, which keep the evaluator busy for minutes."""
each_family = pytest.mark.parametrize("family", [f for f in FAMILIES if f.name in TYPES], ids=lambda each: each.name)


@pytest.fixture
def dataset(bigquery):
    return Dataset(bigquery)


@pytest.fixture
def unchecked(monkeypatch):
    """The check before a run would mend wrong SQL by streaming, and so hide it."""
    monkeypatch.setattr(BigQueryEngine, "tried_on_a_real_server", True)


def values_query(values):
    return " UNION ALL ".join(f"SELECT {at} AS id, {value} AS v" for at, value in enumerate(values))


def written(family, text):
    """By other means than the engine's own `literal`."""
    if family.name == "interval":
        months, _, microseconds, _ = text.split()
        return f"INTERVAL {months} MONTH + INTERVAL {microseconds} MICROSECOND"
    forms = {"boolean": "{} = '1'", "binary": "FROM_HEX({})", "json": "JSON {}"}
    return forms.get(family.name, f"CAST({{}} AS {TYPES[family.name]})").format(quoted(text))


def texts(relation):
    columns = [relation.engine.text(column(each.name), each.type) for each in relation.columns]
    rows = relation.engine.rows(relation.select(numbered(columns)))
    return [text for _, text in sorted(rows, key=lambda row: int(row[0]))]


@each_family
def test_canonical_texts_are_computed_there_and_reach_the_workspace(family, bigquery):
    bigquery.create("t", values_query([*(written(family, text) for text in family.values), "NULL"]))
    with Session() as session:
        relation = open_database(session, URL).table("t")
        assert texts(relation) == texts(pull(relation)) == [*family.values, None]
        assert texts(pull(open_database(session, URL, stream=True).table("t"))) == [*family.values, None]
        engine, of = relation.engine, relation.column("v").type
        literals = values_query(engine.render(engine.literal(text, of)) for text in family.values)
        assert texts(engine.query(literals)) == family.values


@each_family
def test_a_type_matches_duckdbs_with_no_row_moved_and_each_neighbour_differs(family, bigquery, tmp_path):
    local, values = file_database("duckdb", tmp_path), family.values
    local.execute(f"CREATE TABLE t AS {values_query(family.literal('duckdb', text) for text in values)}")
    bigquery.create("same", values_query(written(family, text) for text in values))
    bigquery.create("shifted", values_query(written(family, text) for text in [*values[1:], values[0]]))
    for source in (Side(local.url, "t"), Side(URL, "same")):
        same, shifted = (reconcile(source, Side(URL, table), key="id") for table in ("same", "shifted"))
        assert (same.verdict, same.target.path, same.target.rows_moved) == ("match", "pushdown", 0)
        assert nonzero_totals(shifted) == {"drifted": len(values)}


def test_every_float_gets_its_shortest_decimal(bigquery):
    choose = random.Random(0)
    edges = [*(2.0**power for power in range(-1074, 1024)), *(float(f"1e{power}") for power in range(-323, 309))]
    floats = [near for edge in edges for near in (edge, -math.nextafter(edge, 0), math.nextafter(edge, math.inf))]
    floats += [struct.unpack("d", choose.randbytes(8))[0] for _ in range(1000)]
    floats += [choose.random() * 10 ** choose.randint(-6, 18) for _ in range(2000)]
    floats = [each for each in floats if math.isfinite(each) and each]
    listed = ", ".join(f"'{each!r}'" for each in floats)
    bigquery.create("t", f"SELECT id, CAST(v AS FLOAT64) AS v FROM UNNEST([{listed}]) AS v WITH OFFSET AS id")
    with Session() as session:
        assert texts(open_database(session, URL).table("t")) == [f"{Decimal(repr(x)).normalize():f}" for x in floats]


def expressible(case, role):
    """The side's rows, if BigQuery has types that hold them just so."""
    side = case[role]
    if side["engine"] not in ("duckdb", "parquet") or "query" in side or f"{role}_where" in case["spec"]:
        return None
    connection = duckdb.connect()
    connection.execute(f"SET TimeZone = 'UTC'; {side['setup']}")
    return connection.table("t")


@pytest.mark.parametrize(
    ("case", "role"),
    [
        pytest.param(case, role, id=f"{case['name']}-{role}")
        for case in CASES
        for role in ("source", "target")
        if engines_of(case) <= LOCAL_ENGINES | {"postgres", "mysql"} and case[role]["engine"] in ("duckdb", "parquet")
    ],
)
def test_a_shared_case_with_one_side_there(case, role, bigquery, unchecked, new_database, tmp_path):
    rows = expressible(case, role)
    if rows is None:
        pytest.skip("it has SQL of its own")
    try:
        copy_table(bigquery, "t", rows)
    except KeyError as lacking:
        pytest.skip(f"the type {lacking} cannot be copied there")

    def set_up(name):
        side = case[name]
        if name == role:
            return Side(URL, "t")
        if side["engine"] in LOCAL_ENGINES:
            return local_side(side, tmp_path / name)
        database = new_database(side["engine"])
        database.execute(side["setup"])
        return side_at(database.url, side)

    check_case(case, set_up("source"), set_up("target"))


def in_brief(result):
    """A NUMERIC measure is shown with all of its nine places."""
    result = result.model_copy(deep=True)
    for impact in (impact for finding in result.findings for impact in finding.impact):
        impact.measure = impact.measure and str(Decimal(impact.measure).normalize())
    return comparable(result)


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in TOO_LONG])
def test_an_audit_gives_the_report_that_files_do(name, dataset, bigquery, unchecked):
    result = audit(load_case(dataset, name), URL)
    assert in_brief(result) == in_brief(from_files(name))
    assert result.dimensions[0].path == "pushdown"
    assert (
        result.bytes_billed == sum(int(job["statistics"]["query"]["totalBytesBilled"]) for job in bigquery.billed) > 0
    )


@pytest.mark.parametrize(
    ("expressions", "warnings"),
    [(VALUES, {"round(x, 2)", "m * m - 0.001", "GREATEST(x, y)", "CAST(x AS INTEGER)"}), (AGGREGATES, set())],
    ids=["values", "aggregates"],
)
def test_a_shared_expression_warns_or_has_duckdbs_value(expressions, warnings, dataset, tmp_path):
    local = file_database("duckdb", tmp_path)
    for database in (local, dataset):
        load(database, like="snowflake")  # which has no 32-bit float either
    with Session() as session:
        relations = tuple(open_database(session, url).table("t") for url in (local.url, URL))
        cases = listed(expressions)
        warned = {text for text in cases if bound(relations, 1, text)[1]}
        assert warned == warnings
        texts = [text for text in cases if text not in warned]
        expected, found = (answers(relations, side, texts, expressions is VALUES) for side in (0, 1))
    assert found == expected


def both(dataset, tmp_path, statements):
    """The table `t`, in DuckDB and in BigQuery."""
    local = file_database("duckdb", tmp_path)
    for database in (local, dataset):
        database.execute(statements)
    return Side(local.url, "t"), Side(URL, "t")


@pytest.mark.parametrize("where", ["id >= 0", "id < 0"])
def test_a_clean_reconcile_reads_the_table_once_whatever_it_groups_by(where, dataset, bigquery, tmp_path):
    rows = "SELECT range AS id, range / 7 AS x, nullif(range % 3, 0)::TEXT AS t FROM range(40)"
    sides = both(dataset, tmp_path, f"CREATE TABLE t AS SELECT *, 9223372036854775807 AS big FROM ({rows})")
    aggregates = [
        {"name": "total", "expr": "SUM(big)"},
        {"name": "by_text", "expr": "COUNT(DISTINCT x)", "group_by": ["t"]},
        {"name": "by_both", "expr": "MAX(x)", "group_by": ["x", "t"]},
    ]
    result = reconcile(*sides, {"key": "id", "where": where, "aggregates": aggregates})
    groups = [0, 3, 40] if result.target.rows else [0, 0, 0]
    assert (result.verdict, [each.groups_total or 0 for each in result.aggregates]) == ("match", groups)
    if result.target.rows:
        assert int(result.aggregates[0].target) == 40 * (2**63 - 1)
        assert (len(bigquery.billed), result.target.bytes_billed) == (1, PER_TABLE)


@pytest.mark.parametrize("group_by", [[], ["x"]])
def test_partitions_share_the_one_scan_and_name_the_day_that_differs(group_by, bigquery):
    for table, damage in (("a", "0"), ("b", "IF(id = 7, 1, 0)")):
        day = "TIMESTAMP_ADD(TIMESTAMP '2026-03-01 12:00:00', INTERVAL 24 * MOD(id, 4) HOUR)"
        bigquery.create(table, f"SELECT id, {day} AS d, {damage} AS x FROM UNNEST(GENERATE_ARRAY(1, 20)) AS id")
    aggregates = [{"name": "rows", "expr": "COUNT(*)"}, {"name": "ids", "expr": "SUM(id)", "group_by": group_by}]
    spec = {"key": "id", "partition_by": "d", "aggregates": aggregates}
    clean = reconcile(Side(URL, "a"), Side(URL, "a"), spec)
    assert (clean.verdict, clean.partitions.total, len(bigquery.billed)) == ("match", 4, 2)
    result = reconcile(Side(URL, "a"), Side(URL, "b"), spec)
    assert (result.divergent_partitions, result.target.rows_moved) == (["2026-03-04"], 5)


@pytest.mark.parametrize("key", ["id", "name"])
def test_only_suspect_rows_move_even_when_their_buckets_go_as_a_parameter(key, bigquery, monkeypatch):
    monkeypatch.setattr("airflow_provider_integrity.probe.engines.bigquery.engine._MOST_LISTED", 2)
    for table, damage in (("a", "0"), ("b", "IF(MOD(id, 200) = 7, 1e-13, 0)")):
        rows = "UNNEST(GENERATE_ARRAY(-300, 700)) AS id"
        bigquery.create(table, f"SELECT id, FORMAT('n%d', id) AS name, id / 3 + {damage} AS x FROM {rows}")
    result = reconcile(Side(URL, "a"), Side(URL, "b"), key=key)
    assert (nonzero_totals(result), result.target.rows_moved < 100) == ({"drifted": 4}, True)
    assert bigquery.billed[-1]["configuration"]["query"]["queryParameters"]
    assert result.source.bytes_billed == result.target.bytes_billed == 3 * PER_TABLE


@pytest.mark.parametrize(
    "values",
    [
        ["[1, 2]", "[2, 1]", "[]", "NULL", "[NULL]", "[12]"],
        ["['a,b']", "['a', 'b']", "['a\",\"b']", "['null']", "[NULL]", "['é\\']"],
        ["{'a': 1 / 3, 'b': [TIMESTAMPTZ '2026-01-01 00:00:00.5+00']}", "{'a': NULL, 'b': NULL}", "NULL"],
        ["[{'d': DATE '2026-01-01', 'm': 1.50, 'f': true}]", "[{'d': NULL, 'm': NULL, 'f': NULL}]", "[NULL]"],
    ],
)
def test_nested_values_match_duckdbs(values, dataset, tmp_path):
    source, target = both(dataset, tmp_path, f"CREATE TABLE t AS {values_query(values)}")
    dataset.execute(f"CREATE TABLE shifted AS {values_query([*values[1:], values[0]])}")
    assert reconcile(source, target, key="id").passed
    assert reconcile(target, target, key="id").target.rows_moved == 0
    for side in (source, target):
        assert nonzero_totals(reconcile(side, Side(URL, "shifted"), key="id")) == {"drifted": len(values)}


@pytest.mark.parametrize(
    "values",
    [
        ["[b'a']", "[b'A']", "[]"],
        ["STRUCT(INTERVAL 1 MONTH AS i)", "STRUCT(INTERVAL 30 DAY AS i)"],
        ["INTERVAL '-1-1 2 -3:4:5.000006' YEAR TO SECOND", "INTERVAL '-1-1 2 -3:4:5.000007' YEAR TO SECOND"],
        ["RANGE<DATE> '[2026-01-01, UNBOUNDED)'", "RANGE<DATE> '[2026-01-01, 9999-12-31)'", "NULL"],
        [f"RANGE<TIMESTAMP> '[UNBOUNDED, 2026-01-01 00:00:00.00000{n})'" for n in (1, 2)],
        [f"BIGNUMERIC '{'5' * 39}.{'0' * 37}{n}'" for n in (1, 2)],
        ["COLLATE('a', 'und:ci')", "COLLATE('A', 'und:ci')"],
    ],
)
def test_the_values_of_its_own_types_are_told_apart(values, bigquery):
    own, shifted = (Side(URL, query=values_query(each)) for each in (values, [*values[1:], values[0]]))
    assert reconcile(own, own, key="id").passed
    assert nonzero_totals(reconcile(own, shifted, key="id")) == {"drifted": len(values)}


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("at_utc >= '2026-01-02'", 2),
        ("at_utc BETWEEN DATE '2026-01-01' AND TIMESTAMP '2026-01-02 00:00:00'", 2),
        ("at_utc = day AND date_trunc('day', at_utc) = at_utc", 3),
        ("at_utc + INTERVAL 1 DAY > TIMESTAMPTZ '2026-01-03 00:00:00'", 1),
        ("day = '2026-01-03'", 1),
        ("id * 0.1 = 0.3", 1),
    ],
)
def test_a_filter_may_mix_dates_and_times_with_and_without_a_zone(where, rows, dataset, tmp_path):
    days = "SELECT range AS id, DATE '2025-12-31' + range::INT AS day FROM range(1, 4)"
    sides = both(
        dataset, tmp_path, f"CREATE TABLE t AS SELECT *, timezone('UTC', day::TIMESTAMP) AS at_utc FROM ({days})"
    )
    result = reconcile(*sides, {"key": "id", "where": where})
    assert (result.verdict, result.target.rows, result.warnings) == ("match", rows, [])


def test_a_timezone_rule_reads_a_datetime(bigquery):
    source = Side(URL, query="SELECT DATETIME '2026-07-01 12:00:00' AS placed")
    target = Side(URL, query="SELECT TIMESTAMP '2026-07-01 10:00:00+00' AS placed")
    result = reconcile(source, target, {"rules": {"placed": {"timezone": "Europe/Berlin"}}})
    assert (result.verdict, result.source.rows_moved) == ("match", 0)


def assert_real_bigquery_takes(statement):
    """Its planner rejects these, though the evaluator does not."""
    tree = sqlglot.parse_one(statement, "bigquery")
    for join in tree.find_all(exp.Join):
        if join.side:
            condition = join.args["on"].unnest()
            parts = condition.flatten() if isinstance(condition, exp.And) else [condition]
            assert any(isinstance(part.unnest(), exp.EQ) for part in parts), join.sql()
            assert not condition.find(exp.Select), join.sql()
    for scope in traverse_scope(tree):
        if scope.is_subquery and scope.expression.find(exp.Table):
            assert {column.table for column in scope.columns} <= {"", *scope.sources}, scope.expression.sql()


@pytest.mark.parametrize(
    ("shape", "since"),
    [
        (Shape(), "1970-01-05"),
        (Shape("closed_closed", date(9999, 12, 31), "tombstone", "DATE", ("VARCHAR", "BIGINT")), None),
        (Shape(key_types=("DOUBLE",), time_type="TIMESTAMPTZ", flag=("VARCHAR", "Y", "N")), None),
    ],
)
def test_random_damage_is_found_as_in_duckdb(shape, since, dataset, bigquery, tmp_path, monkeypatch):
    if shape.key_types == ("DOUBLE",):  # as for a long history
        monkeypatch.setattr(fact_joins, "MOST_PAIRED", 0)
    rows, facts = random_tables(shape, random.Random(1), members=12)
    local = file_database("duckdb", tmp_path)
    expected, found = (
        audit(shape.write(each, rows, facts), each.url, since=since, baseline=tmp_path / name, update_baseline=True)
        for name, each in (("local.json", local), ("there.json", dataset))
    )
    assert expected.findings and in_brief(found) == in_brief(expected)
    assert all(f"{size(found.bytes_billed)} billed" in render(found) for render in (render_text, render_html))
    for job in bigquery.billed:
        assert_real_bigquery_takes(job["configuration"]["query"]["query"])


def test_the_doctor_finds_every_answer_right_at_no_charge(bigquery):
    result = doctor(URL)
    assert {check.status for check in result.checks} == {"works"}, render_text(result)
    assert bigquery.billed == []


def test_a_float_text_that_rounds_is_caught_before_the_run(bigquery, monkeypatch):
    monkeypatch.setattr("airflow_provider_integrity.probe.engines.bigquery.types._FLOAT", "FORMAT('%.15g', {v})")
    bigquery.create("a", "SELECT 0.3 AS x")
    bigquery.create("b", "SELECT 0.30000000000000004 AS x")
    with pytest.raises(RefusedError, match=r"'x' .* FLOAT64"):
        reconcile(Side(URL, "a"), Side(URL, "b"))
    assert bigquery.billed == []


def test_a_side_that_is_told_to_stream_is_billed_too(dataset, tmp_path):
    rows = (
        "SELECT range AS id, range / 7 AS x, 1.50 AS m, 'é' AS s, 'a'::BLOB AS b, DATE '2026-01-01' AS d FROM range(9)"
    )
    sides = both(dataset, tmp_path, f"CREATE TABLE t AS {rows}")
    result = reconcile(*sides, {"key": "id", "target_read": {"stream": True}})
    assert (result.verdict, result.target.path, result.target.rows_moved) == ("match", "streamed", 9)
    assert result.target.bytes_billed >= PER_TABLE


def test_infer_drafts_what_it_does_in_duckdb(dataset, tmp_path):
    rows, facts = random_tables(Shape(), random.Random(1), members=12, damage=0)
    drafts = []
    for database in (file_database("duckdb", tmp_path), dataset):
        Shape().write(database, rows, facts)
        (found,) = yaml.safe_load(infer(database.url))["dimensions"].values()
        drafts.append({name: found[name] for name in ("business_key", "valid_from", "valid_to", "surrogate_key")})
    assert drafts[0] == drafts[1]
