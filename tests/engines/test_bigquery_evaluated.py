"""BigQuery's SQL on Google's evaluator of GoogleSQL, through the real client."""

import math
import random
import struct
from decimal import Decimal

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Side, audit, reconcile
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import column, numbered
from airflow_provider_integrity.probe.workspace.transfer import pull
from airflow_provider_integrity.sources.locations import open_database
from tests.engines.test_shared_expressions import answers, bound
from tests.scd2.test_cases import EXPECTED, comparable, from_files
from tests.support.shared_expressions import AGGREGATES, VALUES, listed, load
from tests.support.bigquery_server import PER_TABLE, URL, bigquery, evaluator  # noqa: F401
from tests.support.bigquery_tables import Dataset, copy_table, quoted
from tests.support.cases import CASES, LOCAL_ENGINES, check_case, engines_of, local_side, nonzero_totals, side_at
from tests.support.scd2_tables import load_case
from tests.support.servers import file_database
from tests.support.type_samples import FAMILIES

pytestmark = pytest.mark.slow

TYPES = {
    "boolean": "BOOL", "big": "INT64", "unsigned": "NUMERIC", "money": "NUMERIC", "share": "NUMERIC",
    "wide": "BIGNUMERIC", "double": "FLOAT64", "double_far": "FLOAT64", "double_infinite": "FLOAT64",
    "double_nan": "FLOAT64", "text": "STRING", "binary": "BYTES", "date": "DATE", "timestamp": "DATETIME",
    "zoned": "TIMESTAMP", "time": "TIME", "interval": "INTERVAL", "json": "JSON",
}  # fmt: skip
each_family = pytest.mark.parametrize("family", [f for f in FAMILIES if f.name in TYPES], ids=lambda each: each.name)


@pytest.fixture
def dataset(bigquery):
    return Dataset(bigquery)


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
def test_a_shared_case_with_one_side_there(case, role, bigquery, new_database, tmp_path):
    rows = expressible(case, role)
    if rows is None:
        pytest.skip("it has SQL of its own")
    try:
        copy_table(bigquery, "t", rows)
    except KeyError as lacking:
        pytest.skip(f"BigQuery has no {lacking}")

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


@pytest.mark.parametrize("name", EXPECTED)
def test_an_audit_gives_the_report_that_files_do(name, dataset, bigquery):
    result = audit(load_case(dataset, name), URL)
    assert comparable(result) == comparable(from_files(name))
    assert result.dimensions[0].path == "pushdown"
    assert result.bytes_billed == sum(int(job["statistics"]["query"]["totalBytesBilled"]) for job in bigquery.billed) > 0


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
