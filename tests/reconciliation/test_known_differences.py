"""A baseline knows a difference only while it is the same, or is a part of what it was."""

import json

import duckdb
import pytest

from airflow_provider_integrity import IntegrityError, reconcile

SUM = {"aggregates": [{"name": "sum", "expr": "SUM(a)"}]}


def rows(*values):
    return f"FROM (VALUES (0, 0, 0){''.join(f', {row}' for row in values)}) AS t(id, a, b)"


A, B, C = (1, 1, 1), (1, 2, 1), (1, 2, 2)
OTHER = (2, 5, 5)


def table(query):
    return duckdb.sql(query).to_arrow_table()


@pytest.fixture
def again(tmp_path):
    """Records one pair of queries, and gives the standing of another."""

    def run(before, after, **spec):
        options = {"spec": {"key": "id", **spec}, "baseline": tmp_path / "known.json"}
        reconcile(*map(table, before), update_baseline=True, **options)
        return reconcile(*map(table, after), **options).baseline

    return run


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        pytest.param(([A], []), ([B], []), 1, id="a missing row changed"),
        pytest.param(([], [A]), ([], [B]), 1, id="an extra row changed"),
        pytest.param(([A], [A, A]), ([B], [B, B]), 1, id="a duplicate changed"),
        pytest.param(([A, B], [A, A, B, B]), ([A, C], [A, A, C, C]), 1, id="one of two duplicates changed"),
        pytest.param(([A], [A, A]), ([A], [A, A, A]), 1, id="another copy"),
        pytest.param(([A], [B]), ([A], [C]), 1, id="another cell drifted"),
        pytest.param(([A, C], [B, C]), ([B, C], [A, C]), 1, id="rows changed sides"),
        pytest.param(([A], [A, A, A]), ([A], [A, A]), 0, id="a copy fewer"),
        pytest.param(([A], [C]), ([A], [B]), 0, id="a cell mended"),
        pytest.param(([A, B], []), ([A, B], [B]), 0, id="one of two rows arrived"),
        pytest.param(([A], [B]), ([(1, 1, 9)], [(1, 2, 9)]), 0, id="a sound cell changed on both sides"),
    ],
)
def test_only_damage_that_grew_or_changed_is_new(again, before, after, new):
    standing = again([rows(*side) for side in before], [rows(*side) for side in after])
    assert (standing.new, standing.known) == (new, 1 - new)


@pytest.mark.parametrize(("copies", "new"), [(1, 0), (3, 1)])
def test_with_no_key_copies_are_counted(again, copies, new):
    assert again([rows(A, A), rows()], [rows(*[A] * copies), rows()], key=[]).new == new


def test_a_missing_row_is_known_in_any_order_of_columns_and_with_a_new_empty_one(again):
    later = [f"SELECT b, NULL::INT AS c, a, id {side}" for side in (rows(B), rows())]
    assert again([rows(B), rows()], later).new == 0


def test_an_aggregate_is_known_while_the_rows_that_explain_it_are(again):
    before, mended = [rows(A, OTHER), rows()], [rows(A, OTHER), rows(A)]
    assert again(before, mended, **SUM).verdict == "match"
    assert again(before, [rows(B, OTHER), rows()], **SUM).new == 2


@pytest.mark.parametrize("spec", [{"exclude": ["a"]}, {"rules": {"a": {"tolerance": 1}}}])
def test_an_aggregate_that_sees_more_than_the_rows_is_new_when_its_gap_moves(again, spec):
    assert again([rows(B, OTHER), rows(B)], [rows(B, OTHER), rows(A)], **SUM, **spec).new == 1


@pytest.mark.parametrize("extent", [5, "ab cd*x", "*"])
def test_a_damaged_extent_is_an_error(again, tmp_path, extent):
    group = {"scope": "s", "category": "missing", "entries": {"1": "a"}, "extents": {"1": extent}}
    document = {"format": 1, "kind": "baseline", "subject": "rows against rows by id", "groups": [group]}
    (tmp_path / "known.json").write_text(json.dumps(document))
    with pytest.raises(IntegrityError, match="is damaged"):
        again([rows(), rows()], [rows(), rows()])
