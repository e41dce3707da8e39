"""A shared filter or aggregate means the same on both sides."""

import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
from tests.support.cases import nonzero_totals
from tests.support.servers import make_database

ROWS = (
    "(1, 'a_b', 7, '2026-02-28 23:30:00', '2026-02-28', true),"
    " (2, 'axb', 1, '2026-03-01 00:30:00', '2026-03-01', false),"
    " (3, 'b!', 4, '2026-03-01 02:00:00', '2026-03-02', true)"
)
BERLIN = {"seen": {"timezone": "Europe/Berlin"}}


@pytest.fixture(scope="module", params=["postgres", "mysql"])
def sides(request, tmp_path_factory):
    made = []
    for engine in ("duckdb", request.param):
        database = make_database(request, engine, tmp_path_factory.mktemp("sides"))
        moment = "DATETIME" if engine == "mysql" else "TIMESTAMP"
        database.execute(f"CREATE TABLE t (id INTEGER, s VARCHAR(9), n INTEGER, seen {moment}, day DATE, paid BOOLEAN)")
        database.execute(f"INSERT INTO t VALUES {ROWS}")
        made.append(Side(database.url, "t"))
    return made


def aggregates(*expressions):
    return [{"name": text, "expr": text} for text in expressions]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (r"s LIKE 'a\_b' OR s LIKE 'b!'", 1),
        (r"s NOT LIKE 'a\_b'", 3),
        ("s LIKE 'a!_b' ESCAPE '!'", 1),
        ("seen >= TIMESTAMPTZ '2026-03-01 02:00:00+02'", 2),
        ("seen BETWEEN '2026-03-01T02:00:00+02:00' AND '2026-03-01T01:00:00Z'", 1),
        ("day IN ('2026-03-01', '2026-03-02')", 2),
        ("day > DATE '2026-03-01' - 1", 2),
        ("day + 1 = DATE '2026-03-01'", 1),
        ("paid = 1", 2),
    ],
)
def test_a_filter_selects_the_same_rows_on_each_engine(sides, where, rows):
    result = reconcile(*sides, {"key": "id", "where": where})
    assert (result.verdict, result.source.rows, result.target.rows) == ("match", rows, rows)


def test_aggregates_that_some_engines_lack_or_define_otherwise(sides):
    expected = {
        "SUM(paid)": 2,
        "COUNT_IF(n > 1)": 2,
        "COUNT(*) FILTER (WHERE n > 4)": 1,
        "COUNT(DISTINCT paid) FILTER (WHERE n > 1)": 1,
        "STDDEV(n)": 3,
    }
    result = reconcile(*sides, {"key": "id", "aggregates": aggregates(*expected)})
    assert {one.name: (float(one.source), float(one.target)) for one in result.aggregates} == {
        name: (value, value) for name, value in expected.items()
    }


def test_the_clock_stands_still_for_a_run(sides):
    statements = []
    settings = Settings(on_sql=lambda _, statement: statements.append(statement.lower()))
    where = "seen < now() + INTERVAL 900 YEAR AND seen <> current_timestamp AND day <> current_date + 90000"
    assert reconcile(*sides, {"where": where}, settings=settings).target.rows == 3
    assert not [statement for statement in statements if "now(" in statement or "current_" in statement]


@pytest.mark.parametrize("local", ["TIMESTAMP '2026-03-08 00:30:00'", "'2026-03-08 00:30:00'"])
def test_the_timezone_rule_holds_in_filters_and_aggregates(compare, local):
    rows = f"SELECT 1 AS id, {local} AS seen", "SELECT 1 AS id, TIMESTAMPTZ '2026-03-07 23:30:00+00' AS seen"
    result = compare(*rows, rules=BERLIN, where="seen < '2026-03-08'", aggregates=aggregates("MAX(seen)"))
    assert (result.verdict, result.source.rows, result.aggregates[0].source) == ("match", 1, "2026-03-07 23:30:00")


def test_an_engine_with_no_zones_is_told_to_write_its_own_filter(mysql, table):
    source = Side(mysql.url, query="SELECT TIMESTAMP '2026-03-08 00:30:00' AS seen")
    target = table("SELECT TIMESTAMPTZ '2026-03-07 23:30:00+00' AS seen")
    spec = {"rules": BERLIN, "where": "seen < '2026-03-08'"}
    with pytest.raises(IntegrityError, match="source_where"):
        reconcile(source, target, spec)
    assert reconcile(source, target, {**spec, "source_where": "seen < '2026-03-08 01:00:00'"}).passed


def test_text_is_read_as_the_other_sides_type(compare):
    texts = "FROM (VALUES (1, '9', '2026-01-01'), (2, '10', '2026-02-01'), (3, '', '2026-02-01')) v(id, n, day)"
    typed = f"SELECT id, TRY_CAST(n AS INTEGER) AS n, day::DATE AS day FROM ({texts})"
    spec = {"rules": {"n": {"empty_is_null": True}}, "aggregates": aggregates("MAX(n)")}
    result = compare(texts, typed, where="n > '5' AND day >= DATE '2026-01-01'", **spec)
    assert (result.verdict, result.source.rows, float(result.aggregates[0].source)) == ("match", 2, 10)
    assert compare(texts, typed, where="day || '/' || n = '2026-01-01/9'", **spec).source.rows == 1


def test_an_aggregate_may_tell_007_from_7(table, tmp_path):
    (tmp_path / "a.csv").write_text("zip\n007\n")
    spec = {"aggregates": aggregates("SUM(LENGTH(CAST(zip AS VARCHAR)))")}
    result = reconcile(tmp_path / "a.csv", table("SELECT 7 AS zip"), spec)
    assert (result.verdict, result.aggregates[0].source, result.aggregates[0].target) == ("divergent", 3, 1)


def test_columns_with_no_values_go_with_any_expression(tmp_path):
    import pandas

    (tmp_path / "empty.csv").write_text("n,day\n")
    (tmp_path / "one.csv").write_text("n,day\n2.5,2026-01-01\n")
    frame = pandas.DataFrame({"n": [None], "day": [None]})
    spec = {"where": "day >= DATE '2026-01-01'", "aggregates": aggregates("SUM(n)")}
    assert reconcile(tmp_path / "empty.csv", tmp_path / "empty.csv", spec).passed
    assert nonzero_totals(reconcile(tmp_path / "one.csv", frame, spec)) == {"missing": 1}


def test_a_group_label_that_is_no_number_is_shown_as_it_stands(compare):
    by_group = [{"name": "rows", "expr": "COUNT(*)", "group_by": "g"}]
    result = compare("SELECT 1 AS id, 'x1' AS g", "SELECT 1 AS id, 1::DOUBLE AS g", aggregates=by_group)
    assert [group.group["g"] for group in result.aggregates[0].groups] == [1, "x1"]
