"""An aggregate whose two results differ passes only if the values that it reads are the same."""

import pytest

from airflow_provider_integrity import reconcile


def aggregate(expression):
    return [{"name": "figure", "expr": expression}]


def test_a_column_read_by_position_is_not_excused(compare):
    rows = "SELECT 1 AS id, 5 AS amount", "SELECT 1 AS id, 6 AS amount"
    assert compare(*rows, exclude=["amount"], aggregates=aggregate("SUM(#2)")).verdict == "divergent"


@pytest.mark.parametrize("expression", ["AVG(LENGTH(CAST(zip AS VARCHAR)))", "SUM(LENGTH(zip || '')) / COUNT(*)"])
def test_a_mean_may_tell_007_from_7(table, tmp_path, expression):
    (tmp_path / "a.csv").write_text("zip\n007\n")
    result = reconcile(tmp_path / "a.csv", table("SELECT 7 AS zip"), {"aggregates": aggregate(expression)})
    assert result.reasons == ["Aggregate 'figure' differs."]


@pytest.mark.parametrize("value", ["NaN", "Infinity"])
def test_a_sum_that_one_value_swallows_is_warned_of(compare, value):
    source, target = (f"FROM (VALUES (1, '{value}'::DOUBLE), (2, {other})) t(id, x)" for other in (1, 2))
    warnings = compare(source, target, exclude=["x"], aggregates=aggregate("SUM(x)")).warnings
    assert any(f"is {value} on both sides" in warning for warning in warnings)
    finite = aggregate("SUM(x) FILTER (WHERE isfinite(x))")
    assert compare(source, target, exclude=["x"], aggregates=finite).verdict == "divergent"
