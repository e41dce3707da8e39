"""Columns, filters, allowances, the cutoff and the listing."""

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, Settings, Side, reconcile
from tests.support.cases import nonzero_totals

TEN = "SELECT range AS id, range * 10 AS v FROM range(10)"


def test_a_drifted_row_shows_its_columns_and_both_values(compare):
    source = "SELECT 17 AS id, 9.99::DECIMAL(9,2) AS amount, 'x' AS same, 9007199254740993 AS big, true AS flag"
    target = "SELECT 17 AS id, 10::DECIMAL(9,2) AS amount, 'x' AS same, 1::BIGINT AS big, NULL::BOOLEAN AS flag"
    report = compare(source, target).to_dict()
    assert report["differences"][0]["key"] == {"id": 17}
    assert report["differences"][0]["columns"] == {
        "amount": {"source": "9.99", "target": "10.00"},
        "big": {"source": "9007199254740993", "target": 1},
        "flag": {"source": True, "target": None},
    }
    assert report["column_counts"] == {"amount": 1, "big": 1, "flag": 1}
    assert [tier["outcome"] for tier in report["tiers"]] == ["passed", "failed", "not_run", "failed"]


def test_max_keys_caps_the_list_in_key_order_and_never_the_totals(compare):
    result = compare("SELECT range - 2 AS id FROM range(20000)", "SELECT 0 AS id", max_keys=12)
    assert [difference.key["id"] for difference in result.differences] == [-2, -1, *range(1, 11)]
    assert (nonzero_totals(result), result.truncated) == ({"missing": 19999}, True)


def test_a_clean_pair_takes_one_query_a_side_even_with_groups(compare):
    aggregates = [{"name": "sum", "expr": "SUM(v)"}, {"name": "by", "expr": "COUNT(*)", "group_by": ["v"]}]
    result = compare(TEN, TEN, aggregates=aggregates)
    assert (result.passed, result.source.queries, result.target.queries) == (True, 1, 1)


def test_to_pandas_has_a_row_per_differing_cell(compare):
    frame = compare("SELECT 1 AS id, 1 AS a, 1 AS b UNION SELECT 2, 2, 2", "SELECT 1 AS id, 5 AS a, 6 AS b").to_pandas()
    assert frame.to_numpy().tolist() == [
        [1, "drifted", "a", 1, 5],
        [1, "drifted", "b", 1, 6],
        [2, "missing", *[None] * 3],
    ]


def test_filters_use_the_sources_names_and_excluded_columns(compare):
    source = "SELECT range AS id, range AS v, range % 2 AS batch FROM range(10)"
    target = "SELECT range AS id, IF(range < 5, range, -1) AS w, range % 2 AS batch FROM range(10)"
    spec = {"rename": {"v": "w"}, "exclude": ["batch"]}
    assert compare(source, target, where="v BETWEEN 0 AND 4 AND batch = 1", **spec).source.rows == 2
    assert compare(source, target, source_where="v < 5", target_where="w >= 0", **spec).passed


def test_swapped_names_pair_as_declared(compare):
    assert compare(
        "SELECT 1 AS id, 2 AS a, 3 AS b", "SELECT 1 AS id, 3 AS a, 2 AS b", rename={"a": "b", "b": "a"}
    ).passed


def test_filters_compare_text_by_code_point(compare):
    result = compare("SELECT 1 AS id, 'A' COLLATE NOCASE AS v", "SELECT 1 AS id, 'A' AS v", where="v = 'a'")
    assert result.passed
    assert "The filter selects no rows of the source." in result.warnings
    assert any("Both sides are empty" in warning for warning in result.warnings)


def test_a_filter_does_not_hide_a_cell_that_it_cannot_read(table, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,10\n2,oops\n3,1\n")
    result = reconcile(tmp_path / "a.csv", table("SELECT 1 AS id, 10 AS v"), {"key": "id", "where": "v > 5"})
    assert nonzero_totals(result) == {"missing": 1}


def test_min_rows_and_allow(compare):
    short = f"{TEN} WHERE range > 1"
    assert compare(TEN, TEN, min_rows=11).reasons[0] == "The source has 10 rows, and min_rows is 11."
    assert [compare(TEN, short, allow={"missing": n}).passed for n in (1, 2, "19%", "20%")] == [
        False,
        True,
        False,
        True,
    ]
    assert not compare(TEN, short, allow={"extra": 5}).passed
    assert not compare(TEN, short, allow={"missing": 2}, aggregates=[{"name": "sum", "expr": "SUM(v)"}]).passed
    assert len(compare(TEN, short, allow={"missing": 2}).differences) == 2


@pytest.mark.parametrize("key", ["id", []])
def test_an_allowance_counts_each_row_of_a_repeated_key(table, tmp_path, key):
    rows = "SELECT CASE WHEN range < 10 THEN range END AS id FROM range(100)"
    sides = table(rows), table(f"{rows} WHERE range < 11")
    for allowed, verdict in (("1%", "divergent"), (88, "divergent"), (89, "match")):
        result = reconcile(*sides, {"key": key, "allow": {"missing": allowed}}, baseline=tmp_path / "none.json")
        assert (result.verdict, result.baseline.verdict) == (verdict, verdict)
        assert result.passed or "is missing in 89 rows, and the spec allows" in result.reasons[0]


def test_keys_later_than_the_cutoff_are_in_flight(compare):
    source = "SELECT range AS id, TIMESTAMP '2026-03-08' + INTERVAL (range - 8) SECOND AS seen FROM range(10)"
    spec = {
        "cutoff": {"column": "seen", "at": "2026-03-08T01:00:00+01:00"},
        "exclude": ["seen"],
        "aggregates": [{"name": "rows", "expr": "COUNT(*)"}],
    }
    late = compare(source, f"{source} WHERE range < 9", **spec)
    assert (late.passed, late.in_flight, late.aggregates[0].passed, late.aggregates[0].decides) == (
        True,
        1,
        False,
        False,
    )
    on_the_dot = compare(source, f"{source} WHERE range < 8", **spec)
    assert (nonzero_totals(on_the_dot), on_the_dot.in_flight) == ({"missing": 1}, 1)


def test_warnings(compare, table):
    assert "007 equals 7" in compare("SELECT '007' AS id", "SELECT 7 AS id").warnings[0]
    assert compare("SELECT '0.5' AS id UNION SELECT '0'", "SELECT 0.5 AS id UNION SELECT 0").warnings == []
    twice = "SELECT 1 AS id UNION ALL SELECT 1"
    assert "not unique" in compare(twice, f"{twice} UNION ALL SELECT 2").warnings[0]
    side = table(TEN)
    assert reconcile(side, side).warnings == ["The source and the target are the same table."]


@pytest.mark.heavy
def test_a_thousand_columns_with_awkward_names(compare):
    columns = ", ".join(f'{i} AS "select ""{i}"" {{x}} $y"' for i in range(999))
    result = compare(f"SELECT 1 AS id, {columns}, 1 AS kind", f"SELECT 1 AS id, {columns}, 2 AS kind")
    assert result.column_counts == {"kind": 1}


def test_two_databases_with_one_name_never_read_each_others_tables(tmp_path):
    for folder, value in (("a", 1), ("b", 2)):
        (tmp_path / folder).mkdir()
        with duckdb.connect(tmp_path / folder / "shop.duckdb") as connection:
            connection.execute(f"CREATE TABLE t AS SELECT {value} AS v; CREATE VIEW plain AS FROM t")
            connection.execute("CREATE VIEW qualified AS FROM shop.main.t")
    paths = [tmp_path / folder / "shop.duckdb" for folder in "ab"]
    assert not reconcile(*(Side(path, "plain") for path in paths)).passed
    assert not reconcile(*(Side(path, "qualified") for path in paths)).passed
    assert not reconcile(*(Side(path, query="FROM shop.main.t") for path in paths)).passed


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"key": "idd"}, "key column 'idd' is in neither .* Did you mean 'id'"),
        ({"columns": ["amont"]}, "Did you mean 'amount'"),
        ({"exclude": ["id"]}, "part of the key"),
        ({"exclude": ["nope"]}, "excluded column 'nope'"),
        ({"key": [], "columns": []}, "no column to compare"),
        ({"rename": {"amount": "amount_usd"}}, "new name 'amount_usd' is not in"),
        ({"rename": {"amount": "name"}}, "Only the source has 'name'. Only the target has 'amount'"),
        ({"rename": {"amount": "id", "name": "id"}}, "renamed to 'id'"),
        ({"rules": {"id": {"tolerance": 1}}}, "cannot apply to a key"),
        ({"key": [], "rules": {"amount": {"tolerance": 1}}}, "needs a key"),
        ({"rules": {"name": {"tolerance": 1}}}, "needs numbers or times"),
        ({"rules": {"amount": {"tolerance": "1 day"}}}, "must be a number"),
        ({"rules": {"day": {"tolerance": 1}}}, "must be a duration"),
        ({"rules": {"amount": {"tolerance": -1}}}, "zero or more"),
        ({"rules": {"amount": {"timezone": "UTC"}}}, "needs dates or timestamps"),
        ({"rules": {"day": {"timezone": "Europe/Berln"}}}, "Did you mean 'Europe/Berlin'"),
        ({"rules": {"name": {"trim": True}, "NAME": {"trim": True}}}, "same column"),
        ({"allow": {"missing": 0.01}}, "neither a whole count nor a share"),
        ({"cutoff": {"column": "amount", "at": "2026-01-01"}}, "must hold dates"),
        ({"cutoff": {"column": "day", "at": "yesterday"}}, "not a date or time"),
        ({"where": "amont > 1"}, "Did you mean 'amount'"),
        ({"where": "amount >"}, "not valid SQL"),
        ({"where": "no_such_function(amount)"}, "no_such_function"),
        ({"where": "1 = 1; DROP TABLE t"}, "more than one statement"),
        ({"where": "1 = 1) OR (1 = 1"}, "not valid SQL"),
        ({"where": "DELETE FROM t"}, "one SQL expression"),
        ({"aggregates": [{"name": "a", "expr": "amount"}]}, "reduce its rows"),
        ({"aggregates": [{"name": "a", "expr": "1"}]}, "reduce its rows"),
        ({"aggregates": [{"name": "a", "expr": "SUM(amount) OVER ()"}]}, "window"),
        ({"aggregates": [{"name": "a", "expr": "SUM(name)"}]}, "sum"),
        ({"aggregates": [{"name": "a", "source_expr": "SUM(amount)"}]}, "needs expr"),
        ({"aggregates": [{"name": "a", "expr": "COUNT(*)"}] * 2}, "two aggregates"),
    ],
)
def test_a_bad_spec_stops_the_run_before_any_scan(spec, message):
    rows = duckdb.sql("SELECT 1 AS id, 1.5 AS amount, 'x' AS name, DATE '2026-01-01' AS day").to_arrow_table()
    statements = []
    with pytest.raises(IntegrityError, match=message):
        reconcile(rows, rows, {"key": "id", **spec}, settings=Settings(on_sql=lambda _, sql: statements.append(sql)))
    assert [statement for statement in statements if "COUNT(" in statement] == []


def test_a_filter_may_read_a_structs_field_named_like_a_column(compare):
    rows = "SELECT range AS id, {'v': range % 2} AS pos, 0 AS v FROM range(6)"
    assert compare(rows, rows, where="pos.v = 1").source.rows == 3
    assert compare(rows, rows, where="t.v = 0").source.rows == 6


def test_a_targets_column_that_a_rename_displaces_can_be_excluded(compare):
    spec = {"rename": {"amount": "amount_usd"}, "exclude": ["amount"]}
    result = compare("SELECT 1 AS id, 2 AS amount", "SELECT 1 AS id, 5 AS amount, 3 AS amount_usd", **spec)
    assert result.differences[0].columns["amount"].target == 3


def test_a_cutoff_column_that_cannot_be_read_is_never_passed_over_in_silence(compare, tmp_path):
    spec = {"cutoff": {"column": "seen", "at": "2026-03-08"}, "exclude": ["seen"]}
    result = compare("SELECT 1 AS id, 'soon' AS seen UNION SELECT 2, NULL", "SELECT 3 AS id", **spec)
    assert (result.totals["missing"], result.in_flight) == (2, 0)
    assert "source's 'seen' cannot be read as times" in result.warnings[0]
    (tmp_path / "a.csv").write_text("id,seen\n1,09/03/2026\n")
    with pytest.raises(IntegrityError, match="date_order"):
        reconcile(tmp_path / "a.csv", tmp_path / "a.csv", spec)


@pytest.mark.parametrize("source", ["0::DOUBLE", "0", "0.2::DOUBLE"])
def test_under_a_tolerance_a_narrow_float_is_its_shortest_decimal(compare, source):
    rows = f"SELECT 1 AS id, {source} AS v", "SELECT 1 AS id, 0.1::FLOAT AS v"
    assert [compare(*rows, rules={"v": {"tolerance": gap}}).passed for gap in ("0.1", "0.099999999")] == [True, False]


def test_a_year_of_five_digits_has_not_come_yet(compare):
    rows = "SELECT 1 AS id, DATE '10000-01-01' AS seen"
    for at in ("2026-01-01", "0999-01-01"):  # as text, it sorts between the second and today
        result = compare(rows, f"{rows} WHERE false", cutoff={"column": "seen", "at": at})
        assert (result.totals["missing"], result.in_flight) == (1, 0)


def test_an_unrendered_template_that_selects_nothing_is_no_match(compare):
    rows = "SELECT 1 AS id, '2026-01-01' AS day"
    with pytest.raises(IntegrityError, match="where holds a template"):
        compare(rows, rows, where="day = '{{ ds }}'")
    assert compare(rows, rows, where="day = '{{1,2}}'").passed
