"""A Parquet file's minimums and maximums never change an answer."""

import math

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_integrity import Side, audit, reconcile
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.probe.sql import sql
from airflow_provider_integrity.probe.workspace.query_plans import planned_steps
from airflow_provider_integrity.sources.locations import open_side

NAN = math.nan
CONDITIONS = ["$x > 5", "$x > 5 OR id = 1", "$x <= 3.5", "$x <> 1", "$x = 'NaN'", "$x = 0", "$x NOT BETWEEN 0 AND 9"]
QUERIES = [
    *(f"SELECT id FROM $rows WHERE {condition} ORDER BY id" for condition in CONDITIONS),
    "SELECT CAST(MAX($x) + 0 AS TEXT), CAST(MIN($x) + 0 AS TEXT) FROM $rows",
    "SELECT id FROM $rows ORDER BY $x DESC, id LIMIT 1",
    "SELECT id FROM $rows JOIN (SELECT CAST('NaN' AS DOUBLE) AS y FROM range(2)) AS u ON $x = y ORDER BY id",
]
SHAPES = {
    "x": lambda values: values,
    "x.a": lambda values: pa.StructArray.from_arrays([values], ["a"]),
    "x[1]": lambda values: pa.ListArray.from_arrays(range(len(values) + 1), values),
}


@pytest.fixture
def parquet(tmp_path):
    def make(name, x, **options):
        pq.write_table(pa.table({"id": range(1, len(x) + 1), "x": x}), tmp_path / name, **options)
        return tmp_path / name

    return make


def answers(rows, queries, x="x"):
    return [rows.engine.rows(sql(query, rows=rows.aliased(), x=sql(x))) for query in queries]


@pytest.mark.parametrize("width", [pa.float64(), pa.float32(), pa.float16()], ids=str)
@pytest.mark.parametrize("x", SHAPES)
def test_queries_on_floats_answer_as_on_a_table(parquet, width, x):
    with Session() as session:
        for values in [1.5, 2.5, 3.5, NAN], [1, NAN, 1, 1], [-0.0, -0.0, 0.0, None]:
            cells = SHAPES[x](pa.array(values, pa.float64()).cast(width))
            file = open_side(session, parquet("a.parquet", cells, row_group_size=2, write_page_index=True))
            table = session.workspace.store(file.select([sql("*")]), "a table")
            assert answers(file, QUERIES, x) == answers(table, QUERIES, x)


def test_a_lost_nan_row_is_missing_under_a_filter(parquet):
    source, target = parquet("a.parquet", [1.5, 2.5, 3.5, NAN]), parquet("b.parquet", [1.5, 2.5, 3.5])
    result = reconcile(source, target, {"where": "x > 5 OR id = 1"}, key="id")
    assert [(one.kind, one.key["id"]) for one in result.differences] == [("missing", 4)]


def test_an_unchanged_nan_row_has_not_drifted(parquet):
    source, target = parquet("a.parquet", [1.5, 2.5, 3.5, NAN]), parquet("b.parquet", [1.5, 1e20, 3.5, NAN])
    assert [one.key["id"] for one in reconcile(source, target, key="id").differences] == [2]


def test_the_audit_tells_nan_from_the_only_other_value(tmp_path):
    days = pa.array([0, 1, 2], pa.date32())
    versions = {"sk": [1, 2], "id": [1, 1], "x": [1.0, NAN], "valid_from": days[:2], "valid_to": [days[1], None]}
    pq.write_table(pa.table(versions), tmp_path / "dim.parquet")
    duckdb.sql(f"COPY (FROM '{tmp_path}/dim.parquet') TO '{tmp_path}/plain.parquet'")  # with no bounds beside a NaN
    roles = {"surrogate_key": "sk", "business_key": "id", "valid_from": "valid_from", "valid_to": "valid_to"}
    found = [
        audit({"dimensions": {"dim": {"file": str(tmp_path / name), **roles, "type2": ["x"]}}}).findings
        for name in ("dim.parquet", "plain.parquet")
    ]
    assert found == [[], []]


def test_a_view_or_query_on_parquet_in_a_database_is_not_misled(parquet, tmp_path):
    source, target = parquet("a.parquet", [1.5, 2.5, 3.5, NAN]), parquet("b.parquet", [1.5, 2.5, 3.5])
    with duckdb.connect(database := tmp_path / "lake.duckdb") as connection:
        connection.execute(f"CREATE VIEW a AS FROM '{source}'")
    assert reconcile(Side(database, table="a"), target, {"where": "x > 5 OR id = 1"}, key="id").totals["missing"] == 1
    for file, most in (source, NAN), (target, 3.5):
        assert reconcile(Side(database, query=f"SELECT max(x) AS x FROM '{file}'"), pa.table({"x": [most]})).passed


@pytest.mark.parametrize(
    "bounds",
    [
        pytest.param(b"\x36\x00\x28\x01\xc4\x18\x01a\x12\x12", id="cut short"),
        pytest.param(b"\x36\x00\x28\x02\xc3\xaa\x18\x01a", id="cut short, and not marked so"),
        pytest.param(b"\x18\x03mmm\x18\x04\xc3\xa9\xc3\xa9\x16\x00", id="in signed order"),
    ],
)
def test_bounds_of_text_from_other_writers_do_not_mislead(parquet, bounds):
    path = parquet("a.parquet", ["aaa", "mmm", "éé"])
    whole = path.read_bytes()
    start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    before, exact, after = whole[start:-8].partition(b"\x36\x00\x28\x04\xc3\xa9\xc3\xa9\x18\x03aaa\x11\x11")
    if not exact:
        pytest.skip("this pyarrow lays out its statistics in another way")
    if bounds.startswith(b"\x18"):  # such a writer states no column orders either
        after = after[: after.rindex(b"\x19\x2c\x1c")] + b"\0"
    footer = before + bounds + after
    path.write_bytes(whole[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    queries = [
        "SELECT MIN(x), MAX(x) FROM $rows",
        *(f"SELECT id FROM $rows WHERE x {is_}" for is_ in ("< 'b'", "> 'z'")),
    ]
    with Session() as session:
        assert answers(open_side(session, path), queries) == [[("aaa", "éé")], [(1,)], [(3,)]]


def test_other_columns_still_prune(tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "name": ["a", "b"], "x": [1.5, NAN]}), tmp_path / "a.parquet")
    with Session() as session:
        rows = open_side(session, tmp_path / "a.parquet")
        for condition in "id > 2", "name > 'c'":
            steps = planned_steps(rows.engine, rows.where(sql(condition)).select([sql("*")]))
            assert [step["name"] for step in steps] == ["EMPTY_RESULT"]
