import pytest

from airflow_provider_integrity import IntegrityError, reconcile
from airflow_provider_integrity.reconciliation import checksums

SALES = "FROM (VALUES (1, 'north', 10.10), (2, 'north', 5.00), (3, NULL, 1.00), (4, 'south', 2.00)) v(id, shop, amount)"
CENT_MORE = f"SELECT id, shop, IF(id = 2, 5.01, amount) AS amount {SALES}"
FLOATS = (
    "SELECT range AS id, range % 2 AS part, [1e16, 1.0, -1e16, 0.1][range // 2 % 4 + 1]::DOUBLE AS x FROM range(4000)"
)


def total(**more):
    return [{"name": "total", "expr": "SUM(amount)", **more}]


def test_values_are_exact_and_keep_their_scale(compare):
    (result,) = compare(SALES, CENT_MORE, aggregates=total()).aggregates
    assert (result.source, result.target, result.difference, result.passed) == ("18.10", "18.11", "0.01", False)


@pytest.mark.parametrize(
    ("limit", "passed"),
    [({"tolerance": 0.01}, True), ({"tolerance": 0.009}, False), ({"relative_tolerance": "0.1%"}, True)],
)
def test_an_aggregate_on_an_excluded_column_decides_the_verdict(compare, limit, passed):
    assert compare(SALES, CENT_MORE, exclude=["amount"], aggregates=total(**limit)).passed is passed


def test_groups_are_judged_one_by_one_and_null_is_a_group(compare):
    aggregates = [*total(group_by="shop"), {"name": "rows", "expr": "COUNT(*)"}]
    grouped, rows = compare(SALES, f"{CENT_MORE} WHERE id < 4", aggregates=aggregates).aggregates
    assert [(group.group, group.source, group.target, group.only_in, group.passed) for group in grouped.groups] == [
        ({"shop": "north"}, "15.10", "15.11", None, False),
        ({"shop": "south"}, "2.00", None, "source", False),
        ({"shop": None}, "1.00", "1.00", None, True),
    ]
    assert (grouped.groups_failed, rows.source, rows.target) == (2, 4, 3)


def test_rules_that_normalise_apply_to_group_labels(compare):
    upper = f"SELECT id, UPPER(shop) AS shop, amount {SALES}"
    assert compare(SALES, upper, rules={"shop": {"ignore_case": True}}, aggregates=total(group_by="shop")).passed


def test_each_side_may_have_its_own_expression(compare):
    cents = f"SELECT id, shop, (amount * 100)::INTEGER AS cents {SALES}"
    spec = {"exclude": ["amount", "cents"]}
    assert compare(SALES, cents, aggregates=total(target_expr="SUM(cents) * 0.01"), **spec).passed
    assert not compare(SALES, cents, aggregates=total(target_expr="SUM(cents)"), **spec).passed
    assert not compare(SALES, SALES, aggregates=total(target_expr="SUM(amount) + 1")).passed


@pytest.mark.parametrize("exclude", [[], ["x"]])
def test_a_float_sum_cannot_fail_on_the_same_rows(compare, exclude):
    result = compare(FLOATS, f"{FLOATS} ORDER BY x", exclude=exclude, aggregates=[{"name": "x", "expr": "SUM(x)"}])
    assert result.aggregates[0].source != result.aggregates[0].target
    assert result.passed
    assert "float with zero tolerance" in result.warnings[0]


def test_a_float_sum_fails_only_in_the_groups_whose_rows_differ(compare):
    changed = f"SELECT id, part, IF(id = 3, 1e18, x) AS x FROM ({FLOATS}) ORDER BY x"
    result = compare(FLOATS, changed, exclude=["x"], aggregates=[{"name": "x", "expr": "SUM(x)", "group_by": "part"}])
    assert {group.group["part"]: group.passed for group in result.aggregates[0].groups} == {1: False, 0: True}
    assert not result.passed


def test_text_and_dates_as_results(compare):
    aggregates = [{"name": "last", "expr": "MAX(day)"}, {"name": "code", "expr": "MAX(code)"}]
    source, target = (
        "SELECT 1 AS id, DATE '2026-01-01' AS day, '07' AS code",
        "SELECT 1 AS id, TIMESTAMP '2026-01-01' AS day, '7' AS code",
    )
    assert [one.passed for one in compare(source, target, aggregates=aggregates).aggregates] == [True, False]


def test_text_files_are_summed_as_exact_decimals(tmp_path):
    (tmp_path / "a.csv").write_text("id,amount\n1,0.1\n2,0.2\n")
    (tmp_path / "b.csv").write_text("id,amount\n1,0.10\n2,0.201\n")
    (result,) = reconcile(tmp_path / "a.csv", tmp_path / "b.csv", {"key": "id", "aggregates": total()}).aggregates
    assert result.difference == "0.001"


def test_too_many_groups_are_refused(compare, monkeypatch):
    monkeypatch.setattr(checksums, "MAX_GROUPS", 2)
    with pytest.raises(IntegrityError, match="over 2 groups"):
        compare(SALES, SALES, aggregates=total(group_by="id"))


def test_a_share_of_a_date_is_no_tolerance(compare):
    rows = "SELECT 1 AS id, DATE '2020-01-01' AS v", "SELECT 1 AS id, DATE '2021-01-01' AS v"
    with pytest.raises(IntegrityError, match="'last' is DATE, so its tolerance must be a duration"):
        compare(*rows, exclude=["v"], aggregates=[{"name": "last", "expr": "MAX(v)", "relative_tolerance": "0.1%"}])
